//! New, open, save, import and reload: the steps between a request and the disk.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use eframe::egui;
use flotsam_graph::{Command, Diagnostic, Document, Node, Registry, Unpacked, Value};

use super::background::{JobOutcome, JobRunner};
use super::context::Actions;
use super::dialogs::{Dialog, DialogResponse, PathDialog};
use super::panels::Panels;
use super::perform;
use super::preferences::Preferences;
use super::project::Project;
use super::recovery::{Autosave, RecoveredWork};
use super::request::FileRequest;
use super::services::Services;
use super::watcher::Watcher;
use super::workspace::Workspace;
use super::writing::OutputWriter;

pub struct FileManager {
    dialog: Option<Dialog>,
    /// The request that waits for the project to be saved.
    after_saving: Option<FileRequest>,
    /// The files that were dropped on the window and have not been opened yet.
    dropped: VecDeque<PathBuf>,
    pub jobs: JobRunner,
    watcher: Watcher,
    autosave: Option<Autosave>,
    /// The preferences as they are on disk.
    saved_preferences: Preferences,
    pub is_quitting: bool,
}

fn switch_to(project: Project, workspace: &mut Workspace, panels: &mut Panels) {
    workspace.switch_to(project);
    panels.reset_for_new_project();
}

fn import_mesh(path: &Path, workspace: &mut Workspace, panels: &mut Panels) {
    workspace.import(path);
    panels.canvas.refit();
}

impl FileManager {
    /// It begins by offering any unsaved work that an editor died with.
    pub fn new(services: &Services, saved_preferences: Preferences) -> Self {
        let recovery_folder = services.settings.recovery_folder();
        let recovered = recovery_folder.as_deref().and_then(RecoveredWork::find);
        Self {
            dialog: recovered.map(|work| Dialog::Recover(Box::new(work))),
            after_saving: None,
            dropped: VecDeque::new(),
            jobs: JobRunner::new(services.window.clone()),
            watcher: Watcher::new(services.window.clone()),
            autosave: recovery_folder.map(|folder| Autosave::new(folder, None)),
            saved_preferences,
            is_quitting: false,
        }
    }

    pub fn move_to(&mut self, window: egui::Context) {
        self.watcher = Watcher::new(window.clone());
        self.jobs.window = window;
    }

    pub fn has_dialog(&self) -> bool {
        self.dialog.is_some()
    }

    /// Carries out a request, or first asks about the unsaved edits that it would drop.
    pub fn request(&mut self, request: FileRequest, workspace: &mut Workspace, panels: &mut Panels) {
        if request.replaces_project() && workspace.project.has_unsaved_edits() {
            self.dialog = Some(Dialog::Unsaved(request));
        } else {
            self.carry_out(request, workspace, panels);
        }
    }

    fn carry_out(&mut self, request: FileRequest, workspace: &mut Workspace, panels: &mut Panels) {
        let services = &workspace.services;
        let result = match (request, workspace.project.document().path().map(Path::to_owned)) {
            (FileRequest::NewEmpty, _) => {
                return switch_to(Project::from(Document::default()), workspace, panels);
            }
            (FileRequest::Example(name), _) => {
                return switch_to(Project::example(name, &services.registry), workspace, panels);
            }
            (FileRequest::OpenPath(path), _) => self.use_path(&FileRequest::Open, path, workspace, panels),
            (FileRequest::Save, Some(path)) => self.use_path(&FileRequest::Save, path, workspace, panels),
            (FileRequest::Quit, _) => {
                self.is_quitting = true;
                return services.window.send_viewport_cmd(egui::ViewportCommand::Close);
            }
            (request, _) => {
                let request = if request == FileRequest::Save { FileRequest::SaveAs } else { request };
                let folder = workspace.project.file().and_then(Path::parent).unwrap_or(Path::new(""));
                let dialog =
                    PathDialog::new(request, folder, services.settings.system_dialogs, &services.window);
                self.dialog = Some(Dialog::Path(dialog));
                Ok(())
            }
        };
        if let Err(error) = result {
            workspace.show_error(error);
        }
    }

    pub fn show_dialog(&mut self, workspace: &mut Workspace, panels: &mut Panels) {
        let Some(dialog) = &mut self.dialog else { return };
        let Some(response) = dialog.show(&workspace.services.window, &workspace.project.name()) else {
            return;
        };
        if let Err(error) = self.respond(response, workspace, panels) {
            workspace.show_error(error);
        }
    }

    /// Closes the dialog, and does what the user answered.
    fn respond(
        &mut self,
        response: DialogResponse,
        workspace: &mut Workspace,
        panels: &mut Panels,
    ) -> Result<(), Diagnostic> {
        let dialog = self.dialog.take();
        match response {
            DialogResponse::Cancel => self.after_saving = None,
            DialogResponse::Recover(is_wanted) => {
                match (dialog, workspace.services.settings.recovery_folder()) {
                    (Some(Dialog::Recover(work)), Some(folder)) if is_wanted => {
                        switch_to(Project::recovered(work.document.clone(), work.written), workspace, panels);
                        self.autosave = Some(Autosave::new(folder, Some(*work)));
                    }
                    (Some(Dialog::Recover(work)), _) => work.discard(),
                    _ => {}
                }
            }
            DialogResponse::Discard(request) => self.carry_out(request, workspace, panels),
            DialogResponse::SaveFirst(request) => {
                self.after_saving = Some(request);
                self.carry_out(FileRequest::Save, workspace, panels);
            }
            DialogResponse::Overwrite(request, path) => match &request {
                _ if request.writes_out() => self.write_output(&request, &path, true, workspace)?,
                FileRequest::SaveAsset(node) => workspace.save_asset(node, &path)?,
                _ => self.save(&path, workspace, panels)?,
            },
            DialogResponse::Pack => {
                if let Some(Dialog::Outside(pack)) = dialog {
                    self.jobs.start("Packing", None, move |progress| {
                        pack.write(&progress.cancel).map(JobOutcome::Message)
                    })?;
                }
            }
            DialogResponse::Chose(request, path) => {
                // A path that does not work leaves the dialog open, to be corrected.
                if let Err(error) = self.use_path(&request, path, workspace, panels)
                    && let Some(Dialog::Path(mut dialog)) = dialog
                {
                    dialog.problem = Some(error.to_string());
                    self.dialog = Some(Dialog::Path(dialog));
                }
            }
        }
        Ok(())
    }

    /// Carries out a request whose file is known.
    fn use_path(
        &mut self,
        request: &FileRequest,
        mut path: PathBuf,
        workspace: &mut Workspace,
        panels: &mut Panels,
    ) -> Result<(), Diagnostic> {
        if request.writes_out() {
            return self.write_output(request, &path, false, workspace);
        }
        let saving = matches!(request, FileRequest::Save | FileRequest::SaveAs | FileRequest::SaveAsset(_));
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
        if saving && *request != FileRequest::Save && !is_ron {
            path.add_extension("ron");
        }
        if saving {
            let (gate, kind) = workspace.project.save_gate(&path, &workspace.services.registry);
            gate.check(&path, kind)?;
        }
        let asset = format!("{}{}", Node::ASSET, workspace.project.document().relative(&path));
        match request {
            FileRequest::SaveAsset(_)
                if workspace
                    .project
                    .document()
                    .path()
                    .is_some_and(|file| file.canonicalize().ok() == path.canonicalize().ok()) =>
            {
                return Err(Diagnostic::error("this is the project's own file").in_file(Some(&path), None));
            }
            FileRequest::SaveAsset(node) if !path.exists() => workspace.save_asset(node, &path)?,
            FileRequest::AddAsset => {
                workspace.services.registry.asset(&path)?;
                let mut actions = Actions::default();
                panels.canvas.add(&asset, &workspace.services.window, workspace.context(), &mut actions);
                perform::perform(workspace, panels, actions);
            }
            FileRequest::FindAsset { within, name } => {
                workspace.edit_within(within, Command::SetType { name: name.clone(), type_id: asset })
            }
            _ if saving && workspace.project.would_overwrite(&path) => {
                self.dialog = Some(Dialog::Overwrite(request.clone(), path))
            }
            _ if saving => self.save(&path, workspace, panels)?,
            FileRequest::Import if !is_mesh(&path) => {
                return Err(Diagnostic::error(
                    "Flotsam reads OBJ, STL, PLY and glTF meshes. Export it as one of those",
                )
                .in_file(Some(&path), None));
            }
            FileRequest::Import => import_mesh(&path, workspace, panels),
            FileRequest::ChooseFile { within, owner, name, .. } => {
                workspace.edit_within(
                    within,
                    owner.set(name, Some(Value::Text(workspace.project.document().relative(&path)).into())),
                );
            }
            _ if Unpacked::is_pack(&path) => {
                let cache = workspace.services.settings.cache_folder.clone();
                let registry = workspace.services.registry.clone();
                self.jobs.start("Unpacking", None, move |progress| {
                    let project = Project::unpack(&path, cache.as_deref(), &registry, &progress.cancel)?;
                    Ok(JobOutcome::Opened(Box::new(project)))
                })?
            }
            _ => switch_to(Project::open(&path)?, workspace, panels),
        }
        Ok(())
    }

    fn write_output(
        &mut self,
        request: &FileRequest,
        path: &Path,
        may_replace: bool,
        workspace: &mut Workspace,
    ) -> Result<(), Diagnostic> {
        let path = match request {
            FileRequest::Pack { .. } if !Unpacked::is_pack(path) => path.with_added_extension("zip"),
            _ => path.to_owned(),
        };
        let existing = OutputWriter { workspace, jobs: &mut self.jobs }.start(request, &path, may_replace)?;
        self.dialog = existing.map(|_| Dialog::Overwrite(request.clone(), path));
        Ok(())
    }

    fn save(
        &mut self,
        path: &Path,
        workspace: &mut Workspace,
        panels: &mut Panels,
    ) -> Result<(), Diagnostic> {
        let waiting = self.after_saving.take();
        let services = &workspace.services;
        workspace.project.save(path, services.settings.cache_folder.as_deref(), &services.registry)?;
        workspace.preferences.remember(path);
        workspace.show_message(format!("Saved {}", path.display()));
        if let Some(request) = waiting {
            self.carry_out(request, workspace, panels);
        }
        Ok(())
    }

    /// Takes the outcome of the background job, if that has ended.
    pub fn finish_job(&mut self, workspace: &mut Workspace, panels: &mut Panels) {
        // The job's question must not take the place of another.
        if self.has_dialog() {
            return;
        }
        let Some(result) = self.jobs.take_result() else { return };
        match result {
            Ok(Ok(JobOutcome::Message(text))) => workspace.show_message(text),
            Ok(Ok(JobOutcome::Opened(project))) => switch_to(*project, workspace, panels),
            Ok(Ok(JobOutcome::NeedsConsent(pack))) => self.dialog = Some(Dialog::Outside(pack)),
            Ok(Err(error)) => workspace.show_error(workspace.project.document().locate(error)),
            Err(_) => workspace.show_error("Flotsam hit a bug of its own; the terminal has the details"),
        }
    }

    /// Opens a project that was dropped on the window, or makes a body of a mesh.
    pub fn take_dropped_files(&mut self, workspace: &mut Workspace, panels: &mut Panels) {
        workspace.services.window.input(|input| {
            self.dropped.extend(input.raw.dropped_files.iter().map(|file| file.path().to_owned()));
        });
        // Each body is placed clear of the one before, so that one must be in the picture first.
        if self.has_dialog() || !workspace.session.is_settled(workspace.project.document()) {
            return;
        }
        let Some(path) = self.dropped.pop_front() else { return };
        match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            Some("ron") if is_asset(&path, &workspace.services.registry) => {
                if let Err(error) = self.use_path(&FileRequest::AddAsset, path, workspace, panels) {
                    workspace.show_error(error);
                }
            }
            Some("ron" | "zip") => self.request(FileRequest::OpenPath(path), workspace, panels),
            _ if is_mesh(&path) => import_mesh(&path, workspace, panels),
            _ => workspace.show_error(format!(
                "{}: drop an OBJ, STL, PLY or glTF mesh, or a RON project or a pack",
                path.display()
            )),
        }
    }

    /// Reloads the project and its files when they change on disk.
    pub fn follow_disk(&mut self, workspace: &mut Workspace) {
        if self.watcher.take_change() {
            if workspace.project.reload() {
                workspace.show_message(format!("Reloaded {}", workspace.project.name()));
            }
            // A mesh may have changed though the document did not.
            workspace.session.forget_files();
        }
        let project_file = workspace.project.document().path().map(Path::to_owned);
        let named =
            workspace.session.status.compiled.iter().flat_map(|compiled| compiled.files.iter().cloned());
        if let Err(why) = self.watcher.watch(project_file.into_iter().chain(named).collect()) {
            workspace.show_error(format!("Changes on disk will not reload: {why}"));
        }
    }

    /// Keeps unsaved work at once, and the preferences when nothing is being dragged.
    pub fn save_state(&mut self, workspace: &mut Workspace, panels: &Panels) {
        let Workspace { services, project, preferences, .. } = workspace;
        let Some(folder) = &services.settings.state_folder else { return };
        let Some(autosave) = &mut self.autosave else { return };
        autosave.keep(Some(project.document()).filter(|_| !self.is_quitting && project.has_unsaved_edits()));
        let mut failure = autosave
            .failures
            .try_iter()
            .last()
            .map(|error| format!("Unsaved work is not being kept in {}: {error}", folder.display()));
        preferences.layout = panels.dock.layout();
        if *preferences != self.saved_preferences && !services.window.input(|input| input.pointer.any_down())
        {
            self.saved_preferences = preferences.clone();
            if let Err(error) = preferences.save(folder) {
                failure.get_or_insert(format!(
                    "Preferences are not being kept in {}: {error}",
                    folder.display()
                ));
            }
        }
        if let Some(why) = failure {
            workspace.show_error(why);
        }
    }
}

fn is_asset(path: &Path, registry: &Registry) -> bool {
    registry.asset(path).is_ok_and(|asset| asset.nodes().values().any(Node::is_group_boundary))
}

fn is_mesh(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        flotsam_formats::MESH_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
    })
}
