//! The editor. Panels draw from the document and the engine's status, and answer with commands.

mod canvas;
mod chrome;
mod dialogs;
mod engine;
mod files;
mod import;
mod inspector;
mod markers;
mod pipeline;
mod playback;
mod project;
mod rendering;
mod stirring;
mod theme;
mod viewport;
mod watcher;
mod widgets;
mod window;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use eframe::egui;
use flotsam_formats::Shot;
use flotsam_graph::{Cache, Command, Device, Diagnostic, Document, Param, Registry, Resources, Role};

use crate::machine;
use canvas::Canvas;
use dialogs::{Dialog, Request};
use engine::{Engine, Status};
use inspector::Inspector;
use playback::Playback;
use project::Project;
use viewport::Viewport;
use watcher::Watcher;
pub(crate) use window::open;

/// The most bytes of frames in memory, unless a quarter of the budget is less.
const MEMORY_CACHE: u64 = 1 << 30;

#[non_exhaustive]
pub struct Settings {
    /// `None` keeps frames in memory only.
    pub cache_folder: Option<PathBuf>,
    /// The most bytes that simulations may take.
    pub memory_budget: u64,
    /// Unless it is `Auto`, it overrides every node.
    pub device: Device,
    /// The most bytes that simulations may keep on the GPU.
    pub gpu_memory: Option<u64>,
    /// Whether to use the desktop's file dialogs. A path can always be typed.
    pub system_dialogs: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            cache_folder: Some(machine::cache_folder()),
            memory_budget: machine::memory_budget(),
            device: Device::Auto,
            gpu_memory: None,
            system_dialogs: true,
        }
    }
}

impl Settings {
    fn examples_folder(&self) -> PathBuf {
        self.cache_folder.clone().unwrap_or_else(machine::cache_folder).join("examples")
    }
}

/// What the panels asked for during one pass.
#[derive(Default)]
struct Actions {
    commands: Vec<Command>,
    select: Option<Option<String>>,
    request: Option<Request>,
}

struct Notice {
    text: String,
    is_error: bool,
    since: f64,
}

/// All that starts afresh with each project.
struct Scene {
    engine: Engine,
    status: Status,
    submitted: Option<Arc<Document>>,
    playback: Playback,
    stirring: stirring::Stirring,
    canvas: Canvas,
    selected: Option<String>,
    /// The render node that was selected last.
    picture: Option<String>,
    sight: flotsam_nodes::Sight,
    /// The first frame's picture, which says where a new body has room.
    first_shot: Option<Arc<Shot>>,
}

impl Scene {
    fn new(
        registry: &Arc<Registry>,
        cache: &Arc<Cache>,
        resources: &Resources,
        window: &egui::Context,
    ) -> Self {
        let mut resources = resources.clone();
        resources.trace = Arc::default();
        Self {
            engine: Engine::new(registry.clone(), cache.clone(), resources, window.clone()),
            status: Status::default(),
            submitted: None,
            playback: Playback::playing(),
            stirring: Default::default(),
            canvas: Canvas::default(),
            selected: None,
            picture: None,
            sight: Default::default(),
            first_shot: None,
        }
    }

    /// Hands the engine the document and the playhead, and takes its news.
    fn exchange(&mut self, document: &Arc<Document>) {
        if !self
            .submitted
            .replace(document.clone())
            .is_some_and(|submitted| Arc::ptr_eq(&submitted, document))
        {
            self.engine.submit(document.clone());
        }
        self.engine.stop_at(self.stirring.keyed);
        self.engine.look_at(self.playback.frame, self.picture.as_deref(), self.sight);
        self.status = self.engine.status();
        self.first_shot = self.status.first_shot.clone().or(self.first_shot.take());
    }

    /// Whether the first frame of `document` is known, or will never be.
    fn is_settled(&self, document: &Arc<Document>) -> bool {
        let is_built = !self.status.building
            && self.submitted.as_ref().is_some_and(|submitted| Arc::ptr_eq(submitted, document));
        let has_left_the_cache =
            self.status.held.first() == Some(&None) && self.status.held.iter().any(Option::is_some);
        is_built
            && (self.status.first_shot.is_some()
                || has_left_the_cache
                || self.status.diagnostics().any(Diagnostic::is_error))
    }
}

pub struct Editor {
    window: egui::Context,
    settings: Settings,
    registry: Arc<Registry>,
    cache: Arc<Cache>,
    resources: Resources,
    graphics: Arc<flotsam_nodes::Graphics>,
    rendering: Option<rendering::Rendering>,
    shows_pipeline: bool,
    project: Project,
    scene: Scene,
    viewport: Viewport,
    watcher: Watcher,
    dialog: Option<Dialog>,
    after_saving: Option<Request>,
    waiting_files: VecDeque<PathBuf>,
    notice: Option<Notice>,
    quitting: bool,
}

fn first_project(
    path: Option<&Path>,
    settings: &Settings,
    registry: &Registry,
) -> Result<Project, Diagnostic> {
    path.map_or_else(|| Project::example(&settings.examples_folder(), registry), Project::open)
}

impl Editor {
    /// An editor for the project at `path`, or for the example.
    pub fn new(
        creation: &eframe::CreationContext,
        path: Option<&Path>,
        settings: Settings,
    ) -> Result<Self, Diagnostic> {
        Ok(Self::with(creation, first_project(path, &settings, &flotsam_nodes::registry())?, settings))
    }

    fn with(creation: &eframe::CreationContext, project: Project, settings: Settings) -> Self {
        let (window, registry) = (creation.egui_ctx.clone(), Arc::new(flotsam_nodes::registry()));
        theme::install(&window);
        let cache =
            Arc::new(Cache::new(MEMORY_CACHE.min(settings.memory_budget / 4), settings.cache_folder.clone()));
        let (mut resources, graphics) =
            machine::resources(settings.memory_budget, settings.device, settings.gpu_memory);
        resources.cache = Some(cache.clone());
        Self {
            scene: Scene::new(&registry, &cache, &resources, &window),
            resources,
            shows_pipeline: false,
            viewport: Viewport::new(creation.wgpu_render_state.as_ref(), &graphics),
            graphics,
            rendering: None,
            watcher: Watcher::new(window.clone()),
            window,
            settings,
            registry,
            cache,
            project,
            dialog: None,
            after_saving: None,
            waiting_files: VecDeque::new(),
            notice: None,
            quitting: false,
        }
    }

    /// The project as it is now, unsaved edits included.
    pub fn document(&self) -> &Document {
        self.project.document()
    }

    /// Says whether the commands were applied; if not, the user is told why.
    fn edit(&mut self, commands: impl IntoIterator<Item = Command>) -> bool {
        self.project.history.apply(commands, &self.registry).map_err(|why| self.notify(why, true)).is_ok()
    }

    fn notify(&mut self, text: String, is_error: bool) {
        self.notice = Some(Notice { text, is_error, since: self.window.input(|input| input.time) });
        self.window.request_repaint();
    }

    fn panels(&mut self, ui: &mut egui::Ui, actions: &mut Actions) {
        let (document, height) = (self.project.document().clone(), ui.available_height());
        egui::Panel::top("menu").show(ui, |ui| self.menu_bar(ui, actions));
        self.banner(ui);
        egui::Panel::bottom("status").show(ui, |ui| self.status_bar(ui));
        let Scene { engine, status, playback, canvas, selected, stirring, .. } = &mut self.scene;
        let (registry, selected) = (&*self.registry, selected.as_deref());
        egui::Panel::right("inspector").default_size(340.0).size_range(300.0..=560.0).show(ui, |ui| {
            chrome::problems(ui, status, &document, actions);
            Inspector {
                document: &document,
                registry,
                status,
                frame: playback.frame.max(status.timeline().start),
                actions,
            }
            .show(ui, selected);
        });
        if self.shows_pipeline {
            let panel = egui::Panel::left("pipeline").default_size(400.0).size_range(340.0..=640.0);
            panel.show(ui, |ui| pipeline::show(ui, status, actions));
        }
        let canvas_panel =
            egui::Panel::bottom("canvas").frame(egui::Frame::NONE).resizable(true).default_size(0.4 * height);
        canvas_panel
            .size_range(100.0..=(height - 220.0).max(100.0))
            .show(ui, |ui| canvas.show(ui, &document, (registry, status), selected, actions));
        egui::Panel::bottom("timeline").exact_size(44.0).show(ui, |ui| {
            let params = selected
                .and_then(|name| document.nodes().get(name))
                .into_iter()
                .flat_map(|node| node.params.values());
            let keys =
                params.flat_map(|param| if let Param::Keys(keys) = param { keys.as_slice() } else { &[] });
            playback.show(
                ui,
                status,
                engine,
                &keys.map(|key| key.frame).collect::<Vec<_>>(),
                self.settings.cache_folder.is_some(),
            );
        });
        let (stirred, timeline) = (self.viewport.stirs, status.timeline());
        let spoon = egui::CentralPanel::no_frame()
            .show(ui, |ui| self.viewport.show(ui, status, playback.frame))
            .inner;
        if let Some(view) =
            status.view.as_ref().filter(|_| (self.viewport.stirs && !stirred) || spoon.is_some())
        {
            actions.commands.extend(stirring::prepare(&document, &view.shot, timeline.start));
            playback.playing = true;
        }
        actions.commands.extend(stirring.follow(&document, [timeline.start, playback.frame], spoon));
    }

    fn perform(&mut self, Actions { commands, select, request }: Actions) {
        if (commands.is_empty() || self.edit(commands))
            && let Some(selected) = select
        {
            self.scene.selected = selected;
        }
        let document = self.project.document();
        self.scene.selected.take_if(|name| !document.nodes().contains_key(name));
        let role = |name: &&String| {
            self.registry
                .find(&document.nodes()[*name].type_id)
                .is_some_and(|found| found.role == Some(Role::Picture))
        };
        self.scene.sight = self.viewport.sight;
        self.scene.picture = self.scene.selected.as_ref().filter(role).cloned().or(self.scene.picture.take());
        // All that one drag does is one step to undo.
        if !self.window.input(|input| input.pointer.any_down()) {
            self.project.history.end_step();
        }
        request.into_iter().for_each(|request| self.request(request));
    }
}

impl eframe::App for Editor {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        let mut actions = Actions::default();
        if !self.quitting
            && ui.input(|input| input.viewport().close_requested())
            && self.project.has_unsaved_edits()
        {
            self.window.send_viewport_cmd(egui::ViewportCommand::CancelClose);
            actions.request = Some(Request::Quit);
        }
        self.follow_disk();
        self.scene.exchange(self.project.document());
        self.take_dropped_files();
        if self.dialog.is_none() {
            self.shortcuts(&mut actions);
        }
        // What is cached past a stroke's last key is about to change.
        if self.scene.stirring.keyed.is_none() || !self.scene.status.building {
            self.scene.playback.tick(&self.scene.status, &self.window, self.scene.stirring.keyed);
        }
        self.panels(ui, &mut actions);
        self.show_dialog();
        self.perform(actions);
        self.scene.exchange(self.project.document());
    }
}
