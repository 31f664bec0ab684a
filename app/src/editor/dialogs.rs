//! Questions that stop the editor until they are answered: which file, and whether work may be lost.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use eframe::egui;

use flotsam_graph::{Diagnostic, Kind, Node, Param};

use super::recovery::Leftover;
use super::scope::{Owner, Scope, Seen};
use super::theme;
use super::writing::Pack;
use crate::{packing, units};

/// A system dialog that gives up sooner than this was never shown: the desktop has none.
const TOO_QUICK: Duration = Duration::from_millis(800);

/// Something that the user asked for which involves files.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    NewEmpty,
    Example(&'static str),
    Open,
    OpenPath(PathBuf),
    Save,
    SaveAs,
    Import,
    Render,
    Export,
    Pack {
        with_bake: bool,
    },
    /// For a parameter, in the graph that the group nodes `within` lead to.
    ChooseFile {
        within: Vec<String>,
        owner: Owner,
        name: String,
        extensions: &'static [&'static str],
    },
    AddAsset,
    /// For the node of this name.
    FindAsset {
        within: Vec<String>,
        name: String,
    },
    SaveAsset(String),
    Quit,
}

impl Request {
    /// Whether it is for files that are made from the project.
    pub fn writes_out(&self) -> bool {
        matches!(self, Self::Render | Self::Export | Self::Pack { .. })
    }

    /// What would mend a problem that is a missing mesh, image or asset.
    pub fn to_relink(problem: &Diagnostic, seen: Seen) -> Option<Self> {
        let mut within: Vec<String> =
            problem.node().filter(|_| problem.is_error())?.split('/').map(str::to_owned).collect();
        let name = within.pop()?;
        let scope = Scope::new(seen.project, &within, seen.registry);
        let node = scope.document.nodes().get(&name).filter(|_| !scope.is_locked)?;
        let field = problem.field()?;
        if field == "type" && node.type_id.starts_with(Node::ASSET) {
            return Some(Self::FindAsset { within, name });
        }
        let Kind::Path(extensions) = scope.document.param_spec(seen.registry, node, field)?.kind else {
            return None;
        };
        // If a control gives the path, that is mended, for all that use it.
        Some(match node.params.get(field) {
            Some(Param::Expr(control)) if scope.document.controls().contains_key(control.trim()) => {
                Self::ChooseFile {
                    within,
                    owner: Owner::Controls,
                    name: control.trim().to_owned(),
                    extensions,
                }
            }
            _ => Self::ChooseFile { within, owner: Owner::Node(name), name: field.to_owned(), extensions },
        })
    }
}

pub enum Dialog {
    Path(PathDialog),
    /// The request would drop unsaved edits.
    Unsaved(Request),
    Overwrite(Request, PathBuf),
    Recover(Box<Leftover>),
    /// A pack has files from outside the project's folder.
    Outside(Box<Pack>),
}

pub enum Answer {
    Cancel,
    /// Whether to take the work back, or drop it for good.
    Recover(bool),
    Chose(Request, PathBuf),
    SaveFirst(Request),
    Discard(Request),
    Overwrite(Request, PathBuf),
    /// With the files from outside.
    Pack,
}

impl Dialog {
    pub fn show(&mut self, window: &egui::Context, project_name: &str) -> Option<Answer> {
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
                            ("Save", Answer::SaveFirst(request.clone())),
                            ("Don't save", Answer::Discard(request.clone())),
                        ],
                    )
                }
                Self::Recover(leftover) => {
                    let name = leftover.document.path().map_or("an untitled project".into(), |path| path.display().to_string());
                    ui.heading("Take your unsaved work back?");
                    let age = units::duration(leftover.written.elapsed().unwrap_or_default().as_secs_f64());
                    ui.label(format!("Flotsam stopped with edits to {name}, made {age} ago. With Cancel, they are offered again next time."));
                    buttons(ui, [("Recover", Answer::Recover(true)), ("Discard", Answer::Recover(false))])
                }
                Self::Outside(pack) => {
                    ui.heading("Pack these files too?");
                    ui.label("They are not in the project's folder. Whoever gets the pack can read them.");
                    egui::ScrollArea::vertical().max_height(240.0).show(ui, |ui| {
                        ui.spacing_mut().item_spacing.y = 4.0;
                        pack.outside.iter().for_each(|file| _ = ui.monospace(packing::shown(file)));
                    });
                    buttons(ui, [("Pack them", Answer::Pack)])
                }
                Self::Overwrite(request, path) => {
                    ui.heading("Replace the file?");
                    ui.label(format!("{} has other contents, which would be lost.", path.display()));
                    buttons(ui, [("Replace", Answer::Overwrite(request.clone(), path.clone()))])
                }
            }
        });
        let dismissed = shown.should_close();
        shown.inner.or(dismissed.then_some(Answer::Cancel))
    }
}

fn buttons(ui: &mut egui::Ui, choices: impl IntoIterator<Item = (&'static str, Answer)>) -> Option<Answer> {
    let choices = choices.into_iter().chain([("Cancel", Answer::Cancel)]);
    ui.horizontal(|ui| {
        choices.fold(None, |chosen, (text, answer)| ui.button(text).clicked().then_some(answer).or(chosen))
    })
    .inner
}

/// The system's file dialog, with a typed path for desktops that have none.
pub struct PathDialog {
    request: Request,
    typed: String,
    system: Option<(Receiver<Option<PathBuf>>, Instant)>,
    pub problem: Option<String>,
}

impl PathDialog {
    pub fn new(request: Request, folder: &Path, use_system: bool, window: &egui::Context) -> Self {
        let folder = std::path::absolute(Path::new(".").join(folder)).unwrap_or_default();
        let system = use_system.then(|| {
            let (sender, receiver) = channel();
            let extensions = match &request {
                Request::Import => flotsam_formats::MESH_EXTENSIONS,
                Request::Render => crate::film::EXTENSIONS,
                Request::Export => crate::export::EXTENSIONS,
                Request::Pack { .. } => &["zip"],
                Request::Open => &["ron", "zip"],
                Request::ChooseFile { extensions, .. } => *extensions,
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
            (receiver, Instant::now())
        });
        let name = new_name(&request).filter(|_| request.writes_out()).unwrap_or("");
        Self { request, typed: folder.join(name).to_string_lossy().into_owned(), system, problem: None }
    }

    fn show(&mut self, ui: &mut egui::Ui) -> Option<Answer> {
        if let Some((chosen, opened)) =
            self.system.as_ref().and_then(|(receiver, opened)| Some((receiver.try_recv().ok()?, *opened)))
        {
            self.system = None;
            match chosen {
                Some(path) => return Some(Answer::Chose(self.request.clone(), path)),
                None if opened.elapsed() > TOO_QUICK => return Some(Answer::Cancel),
                None => {}
            }
        }
        ui.heading(title(&self.request));
        if self.request == Request::Render {
            ui.label("End the name in .png, .exr or .mp4. #### becomes the frame's number. A picture without it is the frame at the playhead.");
        }
        if self.request == Request::Export {
            ui.label("A .usd, .glb or .csv holds the whole shot. A .vdb, .ply, .obj or .vtk holds one frame: each, with #### in its name, or else the one at the playhead.");
        }
        let label = ui.weak("Path of the file").id;
        let entered = ui.input(|input| input.key_pressed(egui::Key::Enter));
        ui.add(egui::TextEdit::singleline(&mut self.typed).desired_width(f32::INFINITY))
            .labelled_by(label)
            .request_focus();
        self.problem.as_ref().map(|problem| ui.colored_label(theme::error(), problem));
        let typed = self.typed.trim().trim_matches(['"', '\'']);
        let path = typed
            .strip_prefix("~/")
            .zip(dirs::home_dir())
            .map_or_else(|| PathBuf::from(typed), |(rest, home)| home.join(rest));
        let chose = || Answer::Chose(self.request.clone(), path.clone());
        buttons(ui, [("OK", chose())]).or(entered.then(chose))
    }
}

/// The extensions for the system's dialog. On Linux they are patterns that mind the case, and CAD tools write `PART.STL`.
fn filter_patterns(extensions: &[&str]) -> Vec<String> {
    let either_case =
        |letter: char| match letter.is_ascii_alphabetic() && !cfg!(any(windows, target_os = "macos")) {
            true => format!("[{}{}]", letter.to_ascii_lowercase(), letter.to_ascii_uppercase()),
            false => letter.to_string(),
        };
    extensions.iter().map(|extension| extension.chars().map(either_case).collect()).collect()
}

/// For a file that is to be written.
fn new_name(request: &Request) -> Option<&'static str> {
    match request {
        Request::SaveAs => Some("project.ron"),
        Request::SaveAsset(_) => Some("asset.ron"),
        Request::Render => Some("shot.####.png"),
        Request::Export => Some("shot.usd"),
        Request::Pack { .. } => Some("project.zip"),
        _ => None,
    }
}

fn title(request: &Request) -> &'static str {
    match request {
        Request::SaveAs => "Save the project as",
        Request::Render => "Render to",
        Request::Export => "Export to",
        Request::Pack { .. } => "Pack the project and its files into",
        Request::Import => "Import a mesh",
        Request::SaveAsset(_) => "Save the group as",
        Request::AddAsset | Request::FindAsset { .. } => "Choose an asset",
        Request::ChooseFile { .. } => "Choose a file",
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
