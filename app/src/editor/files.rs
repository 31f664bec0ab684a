//! New, open, save, import and reload: the steps between a request and the disk.

use std::path::{Path, PathBuf};

use eframe::egui;
use flotsam_graph::{Command, Diagnostic, Node, Param, Role, Unpacked, Value};

use super::dialogs::{Answer, Dialog, PathDialog, Request};
use super::errand::Done;
use super::project::Project;
use super::recovery::Autosave;
use super::scene::Scene;
use super::scope::{Actions, Owner, Scope};
use super::{Editor, import};
use crate::gate::Kind;

impl Editor {
    pub(super) fn request(&mut self, request: Request) {
        let replaces_project = matches!(
            request,
            Request::NewEmpty | Request::Example(_) | Request::Open | Request::OpenPath(_) | Request::Quit
        );
        if replaces_project && self.project.has_unsaved_edits() {
            self.dialog = Some(Dialog::Unsaved(request));
        } else {
            self.carry_out(request);
        }
    }

    fn carry_out(&mut self, request: Request) {
        let done = match (request, self.project.document().path().map(Path::to_owned)) {
            (Request::NewEmpty, _) => return self.switch_to(Project::from(Default::default())),
            (Request::Example(name), _) => return self.switch_to(Project::example(name, &self.registry)),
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
                    self.project.file().and_then(Path::parent).unwrap_or(Path::new("")),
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
            Answer::Recover(is_wanted) => match (asked, self.settings.recovery_folder()) {
                (Some(Dialog::Recover(leftover)), Some(folder)) if is_wanted => {
                    self.switch_to(Project::recovered(leftover.document.clone(), leftover.written));
                    self.autosave = Some(Autosave::new(folder, Some(*leftover)));
                }
                (Some(Dialog::Recover(leftover)), _) => leftover.discard(),
                _ => {}
            },
            Answer::Discard(request) => self.carry_out(request),
            Answer::SaveFirst(request) => {
                self.after_saving = Some(request);
                self.carry_out(Request::Save);
            }
            Answer::Overwrite(request, path) => {
                let done = match &request {
                    _ if request.writes_out() => self.write_out(&request, &path, true),
                    Request::SaveAsset(node) => self.save_asset(node, &path),
                    _ => self.save(&path),
                };
                self.report(done);
            }
            Answer::Pack => {
                if let Some(Dialog::Outside(pack)) = asked {
                    let done = self.send(("Packing", None), move |progress| pack.write(&progress.cancel));
                    self.report(done);
                }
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
        if request.writes_out() {
            return self.write_out(request, &path, false);
        }
        let saving = matches!(request, Request::Save | Request::SaveAs | Request::SaveAsset(_));
        if path.is_dir() || path.file_name().is_none() || !(saving || path.exists()) {
            return Err(Diagnostic::error(if path.is_dir() {
                "this is a folder; name a file"
            } else {
                "there is no such file"
            })
            .in_file(Some(&path), None));
        }
        if saving && Unpacked::is_pack(&path) {
            return Err(Diagnostic::error("a project is saved as .ron. File > Pack writes a zip")
                .in_file(Some(&path), None));
        }
        let is_ron = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ron"));
        if saving && *request != Request::Save && !is_ron {
            path.add_extension("ron");
        }
        if saving {
            let (gate, kind) = self.project.way_to(&path, &self.registry);
            gate.check(&path, kind)?;
        }
        let asset = format!("{}{}", Node::ASSET, self.project.document().relative(&path));
        match request {
            Request::SaveAsset(_)
                if self
                    .project
                    .document()
                    .path()
                    .is_some_and(|own| own.canonicalize().ok() == path.canonicalize().ok()) =>
            {
                return Err(Diagnostic::error("this is the project's own file").in_file(Some(&path), None));
            }
            Request::SaveAsset(node) if !path.exists() => self.save_asset(node, &path)?,
            Request::AddAsset => {
                self.registry.asset(&path)?;
                let mut actions = Actions::default();
                self.with_scene(|seen, parts| parts.canvas.add(&asset, parts.window, seen, &mut actions));
                self.perform(actions);
            }
            Request::FindAsset { within, name } => {
                self.edit_within(within, Command::SetType { name: name.clone(), type_id: asset })
            }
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
            Request::ChooseFile { within, owner, name, .. } => {
                self.edit_within(
                    within,
                    owner.set(name, Some(Value::Text(self.project.document().relative(&path)).into())),
                );
            }
            _ if Unpacked::is_pack(&path) => {
                let cache = self.settings.cache_folder.clone();
                let registry = self.registry.clone();
                self.send(("Unpacking", None), move |progress| {
                    Ok(Done::Opened(Box::new(Project::unpack(
                        &path,
                        cache.as_deref(),
                        &registry,
                        &progress.cancel,
                    )?)))
                })?
            }
            _ => self.switch_to(Project::open(&path)?),
        }
        Ok(())
    }

    fn edit_within(&mut self, within: &[String], command: Command) {
        self.edit([Scope::new(self.project.document(), within, &self.registry).wrap(command)]);
    }

    /// The node then stands for the asset, and follows its file.
    fn save_asset(&mut self, name: &str, path: &Path) -> Result<(), Diagnostic> {
        let project = self.project.document().clone();
        let scope = self.scene.scope.clone();
        let group = scope
            .document
            .nodes()
            .get(name)
            .and_then(|node| project.as_asset(node.type_id.strip_prefix(Node::GROUP)?));
        let asset = group.ok_or_else(|| Diagnostic::error(format!("`{name}` is not a group")))?;
        let bytes = asset.moved_to(Some(path), &self.registry).to_bytes();
        self.project.gate(&self.registry).write(path, Kind::Project, &bytes)?;
        // The project's controls that it used are its own parameters now, and must go on following them.
        let before = project
            .definition(&self.registry, &scope.document.nodes()[name].type_id)
            .and_then(Result::ok)
            .unwrap_or_default();
        let gained = asset.controls().keys().filter(|control| !before.controls().contains_key(*control));
        let links = gained
            .map(|control| Owner::Node(name.to_owned()).set(control, Some(Param::Expr(control.clone()))));
        let retype = Command::SetType {
            name: name.to_owned(),
            type_id: format!("{}{}", Node::ASSET, project.relative(path)),
        };
        self.edit([retype].into_iter().chain(links).map(|command| scope.wrap(command)));
        self.notify(format!("Saved {}", path.display()), false);
        Ok(())
    }

    fn save(&mut self, path: &Path) -> Result<(), Diagnostic> {
        let waiting = self.after_saving.take();
        self.project.save(path, self.settings.cache_folder.as_deref(), &self.registry)?;
        self.preferences.remember(path);
        self.notify(format!("Saved {}", path.display()), false);
        waiting.into_iter().for_each(|request| self.carry_out(request));
        Ok(())
    }

    fn import(&mut self, path: &Path) {
        let document = self.project.document().clone();
        let start = self.scene.first_shot.as_deref();
        let simulates = self
            .scene
            .status
            .program
            .as_ref()
            .is_some_and(|own| !own.plan().with_role(Role::Simulation).is_empty());
        let (mut commands, body) = import::add_body(&document, &self.registry, path, start);
        if simulates && document.nodes().values().all(|node| node.type_id != "simulate") {
            // A second Simulate would not have the water of the one in a group.
            commands.retain(|own| matches!(own, Command::AddNode { node, .. } if node.type_id != "simulate"));
            self.notify(
                format!("Simulate is inside a group. Give that an input for bodies, and wire `{body}` to it"),
                true,
            );
        }
        self.edit(commands);
        self.scene.enter(self.project.document(), &[], &self.registry);
        self.scene.selection = vec![body];
        self.scene.canvas.refit();
    }

    pub(super) fn switch_to(&mut self, project: Project) {
        self.cache.borrow(project.unpacked());
        self.shelf = Default::default();
        project.file().into_iter().for_each(|path| self.preferences.remember(path));
        self.start_screen = None;
        self.viewport.section = None;
        self.project = project;
        self.scene = Scene::new(&self.registry, &self.cache, &self.resources, &self.window);
        self.viewport.camera = None;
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
            Some("ron") if self.is_asset(&path) => {
                let done = self.chose(&Request::AddAsset, path);
                self.report(done);
            }
            Some("ron" | "zip") => self.request(Request::OpenPath(path)),
            _ if is_mesh(&path) => self.import(&path),
            _ => self.notify(
                format!("{}: drop an OBJ, STL, PLY or glTF mesh, or a RON project or a pack", path.display()),
                true,
            ),
        }
    }

    fn is_asset(&self, path: &Path) -> bool {
        self.registry.asset(path).is_ok_and(|own| own.nodes().values().any(Node::is_group_boundary))
    }

    pub(super) fn follow_disk(&mut self) {
        if self.watcher.take_change() {
            if self.project.reload() {
                self.notify(format!("Reloaded {}", self.project.name()), false);
            }
            // A mesh may have changed though the document did not.
            self.scene.forget_files();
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
