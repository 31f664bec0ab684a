//! One pass of the editor: read the disk and the engine, draw, and carry out what the user asked for.

use std::path::Path;

use eframe::egui;
use flotsam_graph::{Diagnostic, Document};

use super::action::Pane;
use super::context::Actions;
use super::files::FileManager;
use super::panels::Panels;
use super::preferences::Preferences;
use super::project::Project;
use super::request::FileRequest;
use super::services::Services;
use super::settings::Settings;
use super::start::StartScreen;
use super::viewport::Viewport;
use super::workspace::Workspace;
use super::{chrome, perform, timeline};

pub struct Editor {
    pub(super) workspace: Workspace,
    pub(super) panels: Panels,
    files: FileManager,
    /// Whether a text field had the keyboard when the last pass ended. The key that ends the typing is the
    /// field's, and no shortcut.
    was_typing: bool,
}

impl Editor {
    /// An editor for the project at `path`, or for the example.
    pub fn new(
        creation: &eframe::CreationContext,
        path: Option<&Path>,
        settings: Settings,
    ) -> Result<Self, Diagnostic> {
        let project =
            Project::at_startup(path, settings.cache_folder.as_deref(), &flotsam_nodes::registry())?;
        Ok(Self::with(creation, project, settings))
    }

    pub(super) fn with(creation: &eframe::CreationContext, project: Project, settings: Settings) -> Self {
        let preferences = Preferences::load(settings.state_folder.as_deref());
        let services = Services::new(creation.egui_ctx.clone(), settings);
        let files = FileManager::new(&services, preferences.clone());
        let viewport = Viewport::new(creation.wgpu_render_state.as_ref(), &services.graphics);
        let mut panels = Panels::new(viewport, &preferences.layout);
        if services.settings.start_screen && preferences.shows_start_screen && !files.has_dialog() {
            panels.start_screen = Some(StartScreen::default());
        }
        let workspace = Workspace::new(services, preferences, project);
        Self { workspace, panels, files, was_typing: false }
    }

    /// The project as it is now, unsaved edits included.
    pub fn document(&self) -> &Document {
        self.workspace.project.document()
    }

    /// Goes on in another window, on its device. The project, its history, the playhead and all running work stay.
    pub fn move_to(&mut self, creation: &eframe::CreationContext) {
        self.workspace.move_to(creation.egui_ctx.clone());
        self.panels.move_to(creation.wgpu_render_state.as_ref(), &self.workspace.services.graphics);
        self.files.move_to(creation.egui_ctx.clone());
        self.workspace
            .show_error("The GPU was lost, so the window was opened again. Your work is as you left it");
    }

    /// Tells the engines what the panels show, and takes their status.
    fn sync_engines(&mut self) {
        let workspace = &mut self.workspace;
        workspace.follow_document();
        workspace.session.engine.hold(self.panels.viewport.hand());
        workspace.session.sync_engine(self.panels.view_options(), workspace.takes.hides_project());
        workspace.sync_takes(self.panels.is_shown(Pane::Takes), self.panels.viewport.section);
    }

    fn draw(&mut self, ui: &mut egui::Ui, actions: &mut Actions) {
        let workspace = &mut self.workspace;
        let panels = &mut self.panels;
        egui::Panel::top("menu").show(ui, |ui| {
            chrome::menu_bar(ui, workspace, panels.viewport.tool, &mut self.files.jobs, actions);
        });
        chrome::banner(ui, &mut workspace.project);
        egui::Panel::bottom("status").show(ui, |ui| chrome::status_bar(ui, workspace, panels.hovered));
        let context = workspace.context();
        let has_disk_cache = workspace.services.settings.cache_folder.is_some();
        egui::Panel::bottom("timeline").exact_size(42.0).show(ui, |ui| {
            timeline::show(ui, context, &workspace.session.engine, has_disk_cache, actions);
        });
        egui::CentralPanel::no_frame().show(ui, |ui| panels.show(ui, context, actions));
        panels.show_popups(ui.ctx(), &mut workspace.preferences, actions);
        self.files.show_dialog(workspace, panels);
    }
}

impl eframe::App for Editor {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        let window = ui.ctx().clone();
        let mut actions = Actions::default();
        if !self.files.is_quitting
            && ui.input(|input| input.viewport().close_requested())
            && self.workspace.project.has_unsaved_edits()
        {
            window.send_viewport_cmd(egui::ViewportCommand::CancelClose);
            actions.request = Some(FileRequest::Quit);
        }
        self.files.follow_disk(&mut self.workspace);
        self.sync_engines();
        self.files.take_dropped_files(&mut self.workspace, &mut self.panels);
        self.workspace.fonts.cover_typing(&window);
        if !self.files.has_dialog() && !self.panels.has_keyboard() {
            perform::take_shortcuts(&self.workspace, &mut self.panels, self.was_typing, &mut actions);
        }
        self.workspace.advance_playback();
        self.files.finish_job(&mut self.workspace, &mut self.panels);
        self.draw(ui, &mut actions);
        self.workspace.follow_document();
        if let Some(request) = perform::perform(&mut self.workspace, &mut self.panels, actions) {
            self.files.request(request, &mut self.workspace, &mut self.panels);
        }
        self.sync_engines();
        self.files.save_state(&mut self.workspace, &self.panels);
        self.was_typing = window.text_edit_focused();
    }
}
