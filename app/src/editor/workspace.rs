//! The open project with all that works on it, apart from the panels that show it.

use std::path::Path;

use eframe::egui;
use flotsam_graph::{Command, Diagnostic, Node, Param, Role, Take};
use flotsam_jobs::gate::Kind;
use flotsam_scene::SectionPlane;

use super::action::TakeCommand;
use super::context::PanelContext;
use super::engine::ViewOptions;
use super::fonts::Fonts;
use super::preferences::Preferences;
use super::project::Project;
use super::scope::{Owner, Scope};
use super::services::Services;
use super::session::Session;
use super::takes::TakeList;
use super::{import, theme};

/// A message in the status bar.
pub struct Notice {
    pub text: String,
    pub is_error: bool,
    /// The window's time when it was posted, in seconds.
    pub since: f64,
}

pub struct Workspace {
    pub services: Services,
    pub preferences: Preferences,
    pub project: Project,
    pub session: Session,
    pub takes: TakeList,
    pub fonts: Fonts,
    pub notice: Option<Notice>,
}

fn configure_window(window: &egui::Context, preferences: &Preferences) {
    theme::install(window, preferences.is_light);
    window.set_zoom_factor(preferences.zoom);
    window.options_mut(|options| options.zoom_with_keyboard = false);
}

impl Workspace {
    pub fn new(services: Services, preferences: Preferences, project: Project) -> Self {
        configure_window(&services.window, &preferences);
        let mut workspace = Self {
            session: Session::new(&services),
            services,
            preferences,
            project,
            takes: TakeList::default(),
            fonts: Fonts::default(),
            notice: None,
        };
        workspace.register_project();
        workspace
    }

    pub fn switch_to(&mut self, project: Project) {
        self.project = project;
        self.register_project();
        self.takes = TakeList::default();
        self.session = Session::new(&self.services);
    }

    /// Lets the cache read the bake in the project's pack, and adds the project to the recent files.
    fn register_project(&mut self) {
        self.services.cache.borrow(self.project.unpacked());
        if let Some(file) = self.project.file() {
            self.preferences.remember(file);
        }
    }

    /// Goes on in a new window, after the old one's device was lost.
    pub fn move_to(&mut self, window: egui::Context) {
        configure_window(&window, &self.preferences);
        self.session.engine.move_to(window.clone());
        self.services.window = window;
        // The fonts were the old window's. Following the document anew finds those that it needs.
        self.fonts = Fonts::default();
        self.session.forget_files();
        for compared in std::mem::take(&mut self.takes.compared) {
            self.takes.toggle_comparison(compared.take, &self.services).ok();
        }
    }

    pub fn context(&self) -> PanelContext<'_> {
        let session = &self.session;
        PanelContext {
            project: self.project.document(),
            scope: &session.scope,
            registry: &self.services.registry,
            status: &session.status,
            takes: &self.takes,
            preferences: &self.preferences,
            selection: &session.selection,
            viewed: session.viewed_name.as_deref(),
            frame: session.playback.frame.max(session.status.timeline().start),
            is_playing: session.playback.playing,
        }
    }

    pub fn show_message(&mut self, text: impl ToString) {
        self.post_notice(text.to_string(), false);
    }

    pub fn show_error(&mut self, error: impl ToString) {
        self.post_notice(error.to_string(), true);
    }

    fn post_notice(&mut self, text: String, is_error: bool) {
        let window = &self.services.window;
        self.notice = Some(Notice { text, is_error, since: window.input(|input| input.time) });
        window.request_repaint();
    }

    /// Says whether the commands were applied. If they were not, the user is told why.
    pub fn edit(&mut self, commands: impl IntoIterator<Item = Command>) -> bool {
        match self.project.history.apply(commands, &self.services.registry) {
            Ok(_) => true,
            Err(why) => {
                self.show_error(why);
                false
            }
        }
    }

    /// Applies a command to the graph that the group nodes `within` lead to.
    pub fn edit_within(&mut self, within: &[String], command: Command) {
        self.edit([Scope::new(self.project.document(), within, &self.services.registry).wrap(command)]);
    }

    /// Makes the graph that the group nodes of `path` lead to the one that is edited.
    pub fn enter(&mut self, path: &[String]) {
        self.session.enter(self.project.document(), path, &self.services.registry);
    }

    /// Brings the scope, the engine and the fonts in line with the document.
    pub fn follow_document(&mut self) {
        if self.session.follow(self.project.document(), &self.services.registry) {
            self.fonts.cover_document(&self.session.scope.document, &self.services.window);
            self.services.window.request_repaint();
        }
        self.session.is_tweaked = false;
    }

    pub fn advance_playback(&mut self) {
        let Session { playback, status, engine, stroke, .. } = &mut self.session;
        // What is cached past a stroke's last key is about to change.
        if stroke.keyed.is_some() && status.building {
            return;
        }
        // When two takes are compared, the first sets the pace.
        let pace = match &self.takes.compared[..] {
            [first, _] if first.status.timeline().start == status.timeline().start => &first.status,
            _ => &*status,
        };
        playback.tick(pace, engine, &self.services.window, stroke.keyed);
    }

    /// Keeps the list of takes fresh while it `is_shown`, and the compared takes at the playhead.
    pub fn sync_takes(&mut self, is_shown: bool, section: Option<SectionPlane>) {
        if let Some(problems) = self.takes.receive() {
            self.show_error(problems);
        }
        if is_shown {
            self.takes.refresh(&self.services, &self.project);
        }
        let session = &self.session;
        let elapsed = session.playback.frame.saturating_sub(session.status.timeline().start).max(0);
        let options = ViewOptions { picture: session.picture.clone(), section, ..ViewOptions::default() };
        self.takes.sync_engines(elapsed, &options);
    }

    pub fn run_take_command(&mut self, take: Take, command: TakeCommand) -> Result<(), Diagnostic> {
        let Self { takes, services, project, .. } = self;
        match command {
            TakeCommand::Name(name) => takes.label(take, Some(name), None, services, project),
            TakeCommand::Pin(is_pinned) => takes.label(take, None, Some(is_pinned), services, project),
            TakeCommand::Delete => takes.delete(take, services, project),
            TakeCommand::Compare => takes.toggle_comparison(take, services)?,
            TakeCommand::Restore => self.restore(&take)?,
        }
        Ok(())
    }

    /// Gives the project the nodes and the values that it had when `take` was baked.
    fn restore(&mut self, take: &Take) -> Result<(), Diagnostic> {
        let Some(takes) = self.services.cache.takes() else { return Ok(()) };
        let registry = &self.services.registry;
        let unsaved = takes.settings(take)?.moved_to(None, registry);
        let document = unsaved.moved_to(self.project.document().path(), registry);
        self.project.history.replace(document);
        self.show_message(format!(
            "The project is as it was for take {}. Undo takes that back",
            take.title()
        ));
        Ok(())
    }

    /// Saves the group node `name` as an asset. The node then stands for the asset, and follows its file.
    pub fn save_asset(&mut self, name: &str, path: &Path) -> Result<(), Diagnostic> {
        let project = self.project.document().clone();
        let scope = self.session.scope.clone();
        let group = scope
            .document
            .nodes()
            .get(name)
            .and_then(|node| project.as_asset(node.type_id.strip_prefix(Node::GROUP)?));
        let asset = group.ok_or_else(|| Diagnostic::error(format!("`{name}` is not a group")))?;
        let bytes = asset.moved_to(Some(path), &self.services.registry).to_bytes();
        self.project.gate(&self.services.registry).write(path, Kind::Project, &bytes)?;
        // The project's controls that it used are its own parameters now, and must go on following them.
        let before = project
            .definition(&self.services.registry, &scope.document.nodes()[name].type_id)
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
        self.show_message(format!("Saved {}", path.display()));
        Ok(())
    }

    /// Adds a mesh file as a body, and selects the body.
    pub fn import(&mut self, path: &Path) {
        let document = self.project.document().clone();
        let start = self.session.first_shot.as_deref();
        let simulates = self
            .session
            .status
            .program
            .as_ref()
            .is_some_and(|program| !program.plan().with_role(Role::Simulation).is_empty());
        let (mut commands, body) = import::add_body(&document, &self.services.registry, path, start);
        if simulates && document.nodes().values().all(|node| node.type_id != "simulate") {
            // A second Simulate would not have the water of the one in a group.
            commands.retain(
                |command| matches!(command, Command::AddNode { node, .. } if node.type_id != "simulate"),
            );
            self.show_error(format!(
                "Simulate is inside a group. Give that an input for bodies, and wire `{body}` to it"
            ));
        }
        self.edit(commands);
        self.enter(&[]);
        self.session.selection = vec![body];
    }
}
