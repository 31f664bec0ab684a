//! Questions that stop the editor until they are answered: which file, and whether work may be lost.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use eframe::egui;
use flotsam_jobs::{packing, units};

use super::pack::Pack;
use super::recovery::RecoveredWork;
use super::request::FileRequest;
use super::theme;

/// A system dialog that gives up sooner than this was never shown: the desktop has none.
const TOO_QUICK: Duration = Duration::from_millis(800);

pub enum Dialog {
    Path(PathDialog),
    /// The request would drop unsaved edits.
    Unsaved(FileRequest),
    Overwrite(FileRequest, PathBuf),
    Recover(Box<RecoveredWork>),
    /// A pack has files from outside the project's folder.
    Outside(Box<Pack>),
}

pub enum DialogResponse {
    Cancel,
    /// Whether to take the work back, or drop it for good.
    Recover(bool),
    Chose(FileRequest, PathBuf),
    SaveFirst(FileRequest),
    Discard(FileRequest),
    Overwrite(FileRequest, PathBuf),
    /// Write the pack, with the files from outside.
    Pack,
}

impl Dialog {
    pub fn show(&mut self, window: &egui::Context, project_name: &str) -> Option<DialogResponse> {
        let modal = egui::Modal::new(egui::Id::new("dialog"))
            .frame(egui::Frame::popup(&window.global_style()).inner_margin(16));
        let shown = modal.show(window, |ui| {
            ui.set_width(460.0);
            ui.spacing_mut().item_spacing.y = 10.0;
            match self {
                Self::Path(dialog) => dialog.show(ui),
                Self::Unsaved(request) => {
                    ui.heading(format!("Save the changes to {project_name}?"));
                    buttons(
                        ui,
                        [
                            ("Save", DialogResponse::SaveFirst(request.clone())),
                            ("Don't save", DialogResponse::Discard(request.clone())),
                        ],
                    )
                }
                Self::Recover(recovered) => {
                    let path = recovered.document.path();
                    let name = path.map_or("an untitled project".into(), |path| path.display().to_string());
                    ui.heading("Take your unsaved work back?");
                    let age = units::duration(recovered.written.elapsed().unwrap_or_default().as_secs_f64());
                    ui.label(format!(
                        "Flotsam stopped with edits to {name}, made {age} ago. With \
                        Cancel, they are offered again next time."
                    ));
                    buttons(
                        ui,
                        [
                            ("Recover", DialogResponse::Recover(true)),
                            ("Discard", DialogResponse::Recover(false)),
                        ],
                    )
                }
                Self::Outside(pack) => {
                    ui.heading("Pack these files too?");
                    ui.label("They are not in the project's folder. Whoever gets the pack can read them.");
                    egui::ScrollArea::vertical().max_height(240.0).show(ui, |ui| {
                        ui.spacing_mut().item_spacing.y = 4.0;
                        for file in &pack.outside {
                            ui.monospace(packing::shown(file));
                        }
                    });
                    buttons(ui, [("Pack them", DialogResponse::Pack)])
                }
                Self::Overwrite(request, path) => {
                    ui.heading("Replace the file?");
                    ui.label(format!("{} has other contents, which would be lost.", path.display()));
                    buttons(ui, [("Replace", DialogResponse::Overwrite(request.clone(), path.clone()))])
                }
            }
        });
        let dismissed = shown.should_close();
        shown.inner.or(dismissed.then_some(DialogResponse::Cancel))
    }
}

fn buttons(
    ui: &mut egui::Ui,
    choices: impl IntoIterator<Item = (&'static str, DialogResponse)>,
) -> Option<DialogResponse> {
    let choices = choices.into_iter().chain([("Cancel", DialogResponse::Cancel)]);
    ui.horizontal(|ui| {
        choices.fold(None, |chosen, (text, answer)| ui.button(text).clicked().then_some(answer).or(chosen))
    })
    .inner
}

struct SystemDialog {
    chosen: Receiver<Option<PathBuf>>,
    opened: Instant,
}

/// The system's file dialog, with a typed path for desktops that have none.
pub struct PathDialog {
    request: FileRequest,
    typed: String,
    system: Option<SystemDialog>,
    pub problem: Option<String>,
}

impl PathDialog {
    pub fn new(request: FileRequest, folder: &Path, use_system: bool, window: &egui::Context) -> Self {
        let folder = std::path::absolute(Path::new(".").join(folder)).unwrap_or_default();
        let system = use_system.then(|| {
            let (sender, receiver) = channel();
            let extensions = match &request {
                FileRequest::Import => flotsam_formats::MESH_EXTENSIONS,
                FileRequest::Render => flotsam_jobs::render::EXTENSIONS,
                FileRequest::Export => flotsam_jobs::export::EXTENSIONS,
                FileRequest::Pack { .. } => &["zip"],
                FileRequest::Open => &["ron", "zip"],
                FileRequest::ChooseFile { extensions, .. } => *extensions,
                _ => &["ron"],
            };
            let dialog = rfd::AsyncFileDialog::new()
                .set_title(title(&request))
                .set_directory(&folder)
                .add_filter(extensions.join(", "), &filter_patterns(extensions));
            // macOS merges the filters, and knows no wildcard.
            let dialog =
                if cfg!(target_os = "macos") { dialog } else { dialog.add_filter("All files", &["*"]) };
            let chosen: std::pin::Pin<Box<dyn Future<Output = _> + Send>> = match new_name(&request) {
                Some(name) => Box::pin(dialog.set_file_name(name).save_file()),
                None => Box::pin(dialog.pick_file()),
            };
            let window = window.clone();
            std::thread::spawn(move || {
                sender.send(pollster::block_on(chosen).map(|file| file.path().to_owned())).ok();
                window.request_repaint();
            });
            SystemDialog { chosen: receiver, opened: Instant::now() }
        });
        let name = new_name(&request).filter(|_| request.writes_out()).unwrap_or("");
        Self { request, typed: folder.join(name).to_string_lossy().into_owned(), system, problem: None }
    }

    fn show(&mut self, ui: &mut egui::Ui) -> Option<DialogResponse> {
        if let Some(system) = &self.system
            && let Ok(chosen) = system.chosen.try_recv()
        {
            let opened = system.opened;
            self.system = None;
            match chosen {
                Some(path) => return Some(DialogResponse::Chose(self.request.clone(), path)),
                None if opened.elapsed() > TOO_QUICK => return Some(DialogResponse::Cancel),
                None => {}
            }
        }
        ui.heading(title(&self.request));
        if self.request == FileRequest::Render {
            ui.label(
                "End the name in .png, .exr or .mp4. #### becomes the frame's number. A picture \
                without it is the frame at the playhead.",
            );
        }
        if self.request == FileRequest::Export {
            ui.label(
                "A .usd, .glb or .csv holds the whole shot. A .vdb, .ply, .obj or .vtk holds one \
                frame: each, with #### in its name, or else the one at the playhead.",
            );
        }
        let label = ui.weak("Path of the file").id;
        let entered = ui.input(|input| input.key_pressed(egui::Key::Enter));
        ui.add(egui::TextEdit::singleline(&mut self.typed).desired_width(f32::INFINITY))
            .labelled_by(label)
            .request_focus();
        if let Some(problem) = self.problem.as_ref() {
            ui.colored_label(theme::error(), problem);
        }
        let typed = self.typed.trim().trim_matches(['"', '\'']);
        let path = typed
            .strip_prefix("~/")
            .zip(dirs::home_dir())
            .map_or_else(|| PathBuf::from(typed), |(rest, home)| home.join(rest));
        let chose = || DialogResponse::Chose(self.request.clone(), path.clone());
        buttons(ui, [("OK", chose())]).or(entered.then(chose))
    }
}

/// The extensions for the system's dialog. On Linux they are patterns that mind the case, and CAD tools write `PART.STL`.
fn filter_patterns(extensions: &[&str]) -> Vec<String> {
    let either_case = |letter: char| {
        if letter.is_ascii_alphabetic() && !cfg!(any(windows, target_os = "macos")) {
            format!("[{}{}]", letter.to_ascii_lowercase(), letter.to_ascii_uppercase())
        } else {
            letter.to_string()
        }
    };
    extensions.iter().map(|extension| extension.chars().map(either_case).collect()).collect()
}

/// The name to suggest, if the request writes a file.
fn new_name(request: &FileRequest) -> Option<&'static str> {
    match request {
        FileRequest::SaveAs => Some("project.ron"),
        FileRequest::SaveAsset(_) => Some("asset.ron"),
        FileRequest::Render => Some("shot.####.png"),
        FileRequest::Export => Some("shot.usd"),
        FileRequest::Pack { .. } => Some("project.zip"),
        _ => None,
    }
}

fn title(request: &FileRequest) -> &'static str {
    match request {
        FileRequest::SaveAs => "Save the project as",
        FileRequest::Render => "Render to",
        FileRequest::Export => "Export to",
        FileRequest::Pack { .. } => "Pack the project and its files into",
        FileRequest::Import => "Import a mesh",
        FileRequest::SaveAsset(_) => "Save the group as",
        FileRequest::AddAsset | FileRequest::FindAsset { .. } => "Choose an asset",
        FileRequest::ChooseFile { .. } => "Choose a file",
        _ => "Open a project",
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn the_file_dialog_lists_extensions_in_any_case() {
        assert_eq!(super::filter_patterns(&["stl", "mp4"]), ["[sS][tT][lL]", "[mM][pP]4"]);
    }
}
