//! New, open, save, import and reload: the steps between a request and the disk.

use std::path::{Path, PathBuf};

use eframe::egui;
use flotsam_graph::{Diagnostic, Value};

use super::dialogs::{Answer, Dialog, PathDialog, Request};
use super::project::Project;
use super::{Editor, Scene, import};

impl Editor {
    pub(super) fn request(&mut self, request: Request) {
        let replaces_project = matches!(
            request,
            Request::New | Request::OpenExample | Request::Open | Request::OpenPath(_) | Request::Quit
        );
        if replaces_project && self.project.has_unsaved_edits() {
            self.dialog = Some(Dialog::Unsaved(request));
        } else {
            self.carry_out(request);
        }
    }

    fn carry_out(&mut self, request: Request) {
        let done = match (request, self.project.document().path().map(Path::to_owned)) {
            (Request::New, _) => return self.switch_to(Project::starter(&self.registry)),
            (Request::OpenExample, _) => Project::example(&self.settings.examples_folder(), &self.registry)
                .map(|project| self.switch_to(project)),
            (Request::OpenPath(path), _) => self.chose(&Request::Open, path),
            (Request::Save, Some(path)) => self.chose(&Request::Save, path),
            (Request::Quit, _) => {
                self.quitting = true;
                return self.window.send_viewport_cmd(egui::ViewportCommand::Close);
            }
            (request, _) => {
                let request = if request == Request::Save { Request::SaveAs } else { request };
                let dialog = PathDialog::new(
                    request,
                    self.project.document().folder(),
                    self.settings.system_dialogs,
                    &self.window,
                );
                self.dialog = Some(Dialog::Path(dialog));
                Ok(())
            }
        };
        self.report(done);
    }

    pub(super) fn show_dialog(&mut self) {
        let Some(answer) =
            self.dialog.as_mut().and_then(|dialog| dialog.show(&self.window, &self.project.name()))
        else {
            return;
        };
        let asked = self.dialog.take();
        match answer {
            Answer::Cancel => self.after_saving = None,
            Answer::Discard(request) => self.carry_out(request),
            Answer::SaveFirst(request) => {
                self.after_saving = Some(request);
                self.carry_out(Request::Save);
            }
            Answer::Overwrite(request, path) => {
                let done =
                    if request == Request::Render { self.render(&path, true) } else { self.save(&path) };
                self.report(done);
            }
            Answer::Chose(request, path) => {
                // A path that does not work leaves the dialog open, to be corrected.
                if let (Err(error), Some(Dialog::Path(mut dialog))) = (self.chose(&request, path), asked) {
                    dialog.problem = Some(error.to_string());
                    self.dialog = Some(Dialog::Path(dialog));
                }
            }
        }
    }

    fn chose(&mut self, request: &Request, mut path: PathBuf) -> Result<(), Diagnostic> {
        if *request == Request::Render {
            return self.render(&path, false);
        }
        let saving = matches!(request, Request::Save | Request::SaveAs);
        if path.is_dir() || path.file_name().is_none() || !(saving || path.exists()) {
            return Err(Diagnostic::error(if path.is_dir() {
                "this is a folder; name a file"
            } else {
                "there is no such file"
            })
            .in_file(Some(&path), None));
        }
        if *request == Request::SaveAs && path.extension().is_none() {
            path.set_extension("ron");
        }
        match request {
            _ if saving && self.project.would_overwrite(&path) => {
                self.dialog = Some(Dialog::Overwrite(request.clone(), path))
            }
            _ if saving => self.save(&path)?,
            Request::Import if !is_mesh(&path) => {
                return Err(Diagnostic::error(
                    "Flotsam reads OBJ, STL, PLY and glTF meshes. Export it as one of those",
                )
                .in_file(Some(&path), None));
            }
            Request::Import => self.import(&path),
            Request::ChooseFile { owner, name, .. } => {
                self.edit([
                    owner.set(name, Some(Value::Text(self.project.document().relative(&path)).into()))
                ]);
            }
            _ => self.switch_to(Project::open(&path)?),
        }
        Ok(())
    }

    fn save(&mut self, path: &Path) -> Result<(), Diagnostic> {
        let waiting = self.after_saving.take();
        self.project.save(path, &self.registry)?;
        self.notify(format!("Saved {}", path.display()), false);
        waiting.into_iter().for_each(|request| self.carry_out(request));
        Ok(())
    }

    fn import(&mut self, path: &Path) {
        let (commands, body) =
            import::add_body(self.project.document(), path, self.scene.first_shot.as_deref());
        self.edit(commands);
        self.scene.selected = Some(body);
        self.scene.canvas.refit();
    }

    fn switch_to(&mut self, project: Project) {
        (self.project, self.scene, self.viewport.camera) =
            (project, Scene::new(&self.registry, &self.cache, &self.resources, &self.window), None);
    }

    fn report(&mut self, done: Result<(), Diagnostic>) {
        if let Err(error) = done {
            self.notify(error.to_string(), true);
        }
    }

    /// Projects open, and meshes become bodies.
    pub(super) fn take_dropped_files(&mut self) {
        let dropped: Vec<PathBuf> = self
            .window
            .input(|input| input.raw.dropped_files.iter().map(|file| file.path().to_owned()).collect());
        self.waiting_files.extend(dropped);
        // Each body is placed clear of the one before, so that one must be in the picture first.
        if self.dialog.is_some() || !self.scene.is_settled(self.project.document()) {
            return;
        }
        let Some(path) = self.waiting_files.pop_front() else { return };
        match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            Some("ron") => self.request(Request::OpenPath(path)),
            _ if is_mesh(&path) => self.import(&path),
            _ => self.notify(
                format!("{}: drop an OBJ, STL, PLY or glTF mesh, or a RON project", path.display()),
                true,
            ),
        }
    }

    pub(super) fn follow_disk(&mut self) {
        if self.watcher.take_change() {
            if self.project.reload() {
                self.notify(format!("Reloaded {}", self.project.name()), false);
            }
            // A mesh may have changed though the document did not.
            self.scene.submitted = None;
        }
        let meshes = self.scene.status.compiled.iter().flat_map(|compiled| compiled.files.iter().cloned());
        if let Err(why) = self
            .watcher
            .watch(self.project.document().path().map(Path::to_owned).into_iter().chain(meshes).collect())
        {
            self.notify(format!("Changes on disk will not reload: {why}"), true);
        }
    }
}

fn is_mesh(path: &Path) -> bool {
    path.extension().is_some_and(|own| {
        flotsam_formats::MESH_EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known))
    })
}
