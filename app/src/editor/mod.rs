//! The editor. Panels draw from the document and the engine's status, and answer with commands.

mod canvas;
mod chrome;
mod dialogs;
mod engine;
mod errand;
mod files;
mod fonts;
mod import;
mod inspector;
mod keymap;
mod keys;
mod moving;
mod panels;
mod perform;
mod playback;
mod preferences;
mod project;
mod recovery;
mod scene;
mod scope;
mod search;
mod start;
mod stirring;
mod supervisor;
mod takes;
mod theme;
mod timeline;
mod unpacking;
mod viewing;
mod viewport;
mod watcher;
mod widgets;
mod window;
mod writing;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use eframe::egui;
use flotsam_graph::{Cache, Command, Device, Diagnostic, Document, Registry, Resources, Unpacked};

use crate::machine::{self, GpuTrust};
use canvas::Canvas;
use dialogs::{Dialog, Request};
use engine::{Engine, Interest};
use keymap::Action;
use panels::{Curves, Dock, Pane, Panels};
use preferences::Preferences;
use project::Project;
use recovery::{Autosave, Leftover};
use scene::Scene;
use scope::{Actions, Seen};
use viewport::Viewport;
use watcher::Watcher;
pub(crate) use window::open;

/// The most bytes of frames in memory, unless a quarter of the budget is less.
const MEMORY_CACHE: u64 = 1 << 30;

pub struct Settings {
    /// `None` keeps frames in memory only.
    pub cache_folder: Option<PathBuf>,
    /// For preferences and unsaved work. `None` keeps neither.
    pub state_folder: Option<PathBuf>,
    /// The most bytes that simulations may take.
    pub memory_budget: u64,
    /// Unless it is `Auto`, it overrides every node.
    pub device: Device,
    /// The most bytes that simulations may keep on the GPU.
    pub gpu_memory: Option<u64>,
    pub gpu_trust: GpuTrust,
    /// Whether to use the desktop's file dialogs. A path can always be typed.
    pub system_dialogs: bool,
    /// Whether to begin with the start screen, unless the user has turned it off.
    pub start_screen: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            cache_folder: Some(machine::cache_folder()),
            state_folder: None,
            memory_budget: machine::memory_budget(),
            device: Device::Auto,
            gpu_memory: None,
            gpu_trust: GpuTrust::default(),
            system_dialogs: true,
            start_screen: false,
        }
    }
}

impl Settings {
    fn recovery_folder(&self) -> Option<PathBuf> {
        Some(self.state_folder.as_ref()?.join("recovery"))
    }
}

struct Notice {
    text: String,
    is_error: bool,
    since: f64,
}

/// What may change while the rest of the editor is [`Seen`].
struct Parts<'a> {
    window: &'a egui::Context,
    engine: &'a Engine,
    dock: &'a mut Dock,
    viewport: &'a mut Viewport,
    canvas: &'a mut Canvas,
    curves: &'a mut Curves,
    shelf: &'a mut takes::Shelf,
}

pub struct Editor {
    window: egui::Context,
    settings: Settings,
    preferences: Preferences,
    /// As they are on disk.
    saved_preferences: Preferences,
    registry: Arc<Registry>,
    cache: Arc<Cache>,
    resources: Resources,
    graphics: Arc<flotsam_nodes::Graphics>,
    errand: Option<errand::Errand>,
    shelf: takes::Shelf,
    project: Project,
    scene: Scene,
    dock: Dock,
    /// The panels that were drawn in the last pass, and the one under the pointer.
    shown: Vec<Pane>,
    hovered: Option<Pane>,
    viewport: Viewport,
    watcher: Watcher,
    fonts: fonts::Fonts,
    autosave: Option<Autosave>,
    dialog: Option<Dialog>,
    start_screen: Option<start::StartScreen>,
    palette: Option<search::Search<Action>>,
    after_saving: Option<Request>,
    waiting_files: VecDeque<PathBuf>,
    notice: Option<Notice>,
    /// Whether a field had the keyboard when the last pass ended. The key that ends its turn is still its own.
    was_typing: bool,
    quitting: bool,
}

fn first_project(
    path: Option<&Path>,
    settings: &Settings,
    registry: &Registry,
) -> Result<Project, Diagnostic> {
    match path {
        None => Ok(Project::example("duck", registry)),
        Some(path) if Unpacked::is_pack(path) => {
            Project::unpack(path, settings.cache_folder.as_deref(), registry, &false.into())
        }
        Some(path) => Project::open(path),
    }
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
        let window = creation.egui_ctx.clone();
        let registry = Arc::new(flotsam_nodes::registry());
        let saved_preferences = Preferences::load(settings.state_folder.as_deref());
        let mut preferences = saved_preferences.clone();
        project.file().into_iter().for_each(|path| preferences.remember(path));
        moving::furnish(&window, &preferences);
        let folders = settings.cache_folder.as_deref().map(machine::open_cache);
        let cache = Arc::new(Cache::in_folders(MEMORY_CACHE.min(settings.memory_budget / 4), folders));
        let (mut resources, graphics) =
            settings.gpu_trust.resources(settings.memory_budget, settings.device, settings.gpu_memory);
        resources.cache = Some(cache.clone());
        cache.borrow(project.unpacked());
        let leftover = settings.recovery_folder().and_then(|folder| Leftover::find(&folder));
        Self {
            scene: Scene::new(&registry, &cache, &resources, &window),
            resources,
            dock: Dock::new(&preferences.layout),
            shown: Vec::new(),
            hovered: None,
            viewport: Viewport::new(creation.wgpu_render_state.as_ref(), &graphics),
            graphics,
            errand: None,
            shelf: Default::default(),
            watcher: Watcher::new(window.clone()),
            fonts: Default::default(),
            autosave: settings.recovery_folder().map(|folder| Autosave::new(folder, None)),
            start_screen: (settings.start_screen && preferences.shows_start_screen && leftover.is_none())
                .then(Default::default),
            dialog: leftover.map(|own| Dialog::Recover(Box::new(own))),
            palette: None,
            window,
            settings,
            preferences,
            saved_preferences,
            registry,
            cache,
            project,
            after_saving: None,
            waiting_files: VecDeque::new(),
            notice: None,
            was_typing: false,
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

    fn with_scene<T>(&mut self, work: impl FnOnce(Seen, Parts) -> T) -> T {
        let Scene { engine, status, playback, canvas, curves, scope, selection, viewed, .. } =
            &mut self.scene;
        let viewed = viewed
            .as_ref()
            .map(|own| own.path.iter().chain([&own.name]).cloned().collect::<Vec<_>>().join("/"));
        let seen = Seen {
            project: self.project.document(),
            scope,
            registry: &self.registry,
            status,
            preferences: &self.preferences,
            selection,
            viewed: viewed.as_deref(),
            frame: playback.frame.max(status.timeline().start),
            is_playing: playback.playing,
        };
        work(
            seen,
            Parts {
                window: &self.window,
                engine,
                dock: &mut self.dock,
                viewport: &mut self.viewport,
                canvas,
                curves,
                shelf: &mut self.shelf,
            },
        )
    }

    fn follow_document(&mut self) {
        if self.scene.follow(self.project.document(), &self.registry) {
            self.fonts.cover_document(&self.scene.scope.document, &self.window);
            self.window.request_repaint();
        }
        self.scene.is_tweaked = false;
    }

    fn exchange(&mut self) {
        self.follow_document();
        let [ledgers, plots] = [Pane::Ledger, Pane::Plots].map(|pane| self.shown.contains(&pane));
        self.scene.engine.hold(self.viewport.hand());
        self.scene.is_hidden = self.shelf.rivals.len() == 2;
        self.scene.exchange(Interest {
            picture: None,
            sight: self.viewport.sight,
            section: self.viewport.section,
            ledgers,
            plots,
        });
        self.follow_takes(self.shown.contains(&Pane::Takes));
    }

    fn panels(&mut self, ui: &mut egui::Ui, actions: &mut Actions) {
        egui::Panel::top("menu").show(ui, |ui| self.menu_bar(ui, actions));
        self.banner(ui);
        egui::Panel::bottom("status").show(ui, |ui| self.status_bar(ui));
        let can_bake = self.settings.cache_folder.is_some();
        (self.shown, self.hovered) =
            self.with_scene(|seen, Parts { engine, dock, viewport, canvas, curves, shelf, .. }| {
                egui::Panel::bottom("timeline")
                    .exact_size(42.0)
                    .show(ui, |ui| timeline::show(ui, seen, (engine, can_bake), actions));
                let mut panels = Panels {
                    seen,
                    actions,
                    viewport,
                    canvas,
                    curves,
                    shelf,
                    shown: Vec::new(),
                    hovered: None,
                };
                egui::CentralPanel::no_frame().show(ui, |ui| dock.0.ui(&mut panels, ui));
                (panels.shown, panels.hovered)
            });
    }

    fn pop_ups(&mut self, actions: &mut Actions) {
        if let Some(chosen) = self.palette.as_mut().and_then(|palette| palette.show(&self.window)) {
            self.palette = None;
            actions.chosen.extend(chosen);
        }
        if let Some(request) =
            self.start_screen.as_mut().and_then(|screen| screen.show(&self.window, &mut self.preferences))
        {
            self.start_screen = None;
            actions.request = request;
        }
        self.show_dialog();
    }

    /// Unsaved work at once, and preferences when nothing is being dragged.
    fn keep_state(&mut self) {
        let Some((folder, autosave)) = self.settings.state_folder.as_ref().zip(self.autosave.as_mut()) else {
            return;
        };
        autosave.keep(
            Some(self.project.document()).filter(|_| !self.quitting && self.project.has_unsaved_edits()),
        );
        let mut failure = autosave
            .failures
            .try_iter()
            .last()
            .map(|error| format!("Unsaved work is not being kept in {}: {error}", folder.display()));
        self.preferences.layout = self.dock.layout();
        if self.preferences != self.saved_preferences && !self.window.input(|input| input.pointer.any_down())
        {
            self.saved_preferences = self.preferences.clone();
            failure = failure.or(self
                .preferences
                .save(folder)
                .err()
                .map(|error| format!("Preferences are not being kept in {}: {error}", folder.display())));
        }
        failure.into_iter().for_each(|why| self.notify(why, true));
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
        self.exchange();
        self.take_dropped_files();
        self.fonts.cover_typing(&self.window);
        if self.dialog.is_none()
            && self.start_screen.is_none()
            && self.palette.is_none()
            && !self.scene.canvas.is_busy()
        {
            self.take_keys(self.was_typing, &mut actions);
        }
        // What is cached past a stroke's last key is about to change.
        let Scene { playback, status, engine, stirring, .. } = &mut self.scene;
        if stirring.keyed.is_none() || !status.building {
            // Between two takes, the first sets the pace.
            let pace = self.shelf.rivals.first().filter(|own| {
                self.shelf.rivals.len() == 2 && own.status.timeline().start == status.timeline().start
            });
            playback.tick((pace.map_or(status, |own| &own.status), engine), &self.window, stirring.keyed);
        }
        self.panels(ui, &mut actions);
        self.pop_ups(&mut actions);
        self.follow_document();
        self.perform(actions);
        self.exchange();
        self.keep_state();
        self.was_typing = self.window.text_edit_focused();
    }
}
