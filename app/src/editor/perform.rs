//! Carries out what the panels, the menus and the keys asked for.

use eframe::egui::{self, vec2};
use flotsam_graph::{Diagnostic, Node, Role};

use super::dialogs::Request;
use super::keymap::{Action, MENUS};
use super::panels::{Dock, Pane};
use super::scope::Actions;
use super::search::{Choice, Search};
use super::viewing::Viewed;
use super::viewport::Tool;
use super::{Editor, keys, stirring, theme};

impl Editor {
    /// The keys that no panel has taken.
    pub(super) fn take_keys(&mut self, is_typing: bool, actions: &mut Actions) {
        let keymap = self.preferences.keymap;
        let hovered = self.hovered;
        // Delete works on what was picked in the viewport too.
        let is_deleted = !is_typing
            && hovered == Some(Pane::Viewport)
            && self.window.input(|input| input.key_pressed(egui::Key::Delete));
        actions.chosen.extend(
            self.window
                .input_mut(|input| keymap.take(input, hovered, is_typing))
                .into_iter()
                .chain(is_deleted.then_some(Action::Delete)),
        );
        if !actions.chosen.is_empty() {
            // What is being typed is taken before the command acts.
            self.window.memory_mut(egui::Memory::stop_text_input);
        }
        for event in self.window.input(|input| input.events.clone()).into_iter().filter(|_| !is_typing) {
            match event {
                egui::Event::Copy => actions.chosen.push(Action::Copy),
                egui::Event::Cut => actions.chosen.push(Action::Cut),
                egui::Event::Paste(text) => {
                    self.with_scene(|seen, parts| parts.canvas.paste(&text, parts.window, seen, actions))
                }
                _ => {}
            }
        }
    }

    pub(super) fn perform(&mut self, mut actions: Actions) {
        while !actions.chosen.is_empty() {
            self.obey(actions.chosen.remove(0), &mut actions);
        }
        for (take, wish) in std::mem::take(&mut actions.takes) {
            actions.complaint = self.grant(take, wish).err().map(|error| error.to_string());
        }
        self.stir(&mut actions);
        if actions.abandons_step {
            self.project.history.abandon_step();
        }
        let scope = self.scene.scope.clone();
        if scope.is_locked && !actions.commands.is_empty() {
            actions.commands = Vec::new();
            actions.select = None;
            actions.complaint = Some(
                "This is an asset. Open its file to change it, or leave it and make it an editable copy"
                    .into(),
            );
        }
        let commands: Vec<_> =
            actions.commands.into_iter().map(|own| scope.wrap(own)).chain(actions.project_commands).collect();
        let has_commands = !commands.is_empty();
        if (!has_commands || self.edit(commands))
            && let Some(selection) = actions.select
        {
            self.scene.selection = selection;
        }
        self.scene.is_tweaked |= has_commands
            && actions.is_tweak
            && (self.scene.playback.playing || self.scene.status.preview.is_some());
        // All that one drag does is one step to undo.
        if !self.window.input(|input| input.pointer.any_down()) {
            self.project.history.end_step();
        }
        self.follow_document();
        actions
            .enter
            .into_iter()
            .for_each(|path| self.scene.enter(self.project.document(), &path, &self.registry));
        actions.go_to.into_iter().for_each(|frame| self.scene.go_to(frame));
        actions.reveal.into_iter().for_each(|node| self.reveal(&node));
        if let Some(name) = self.scene.selection.last().cloned() {
            let role = self
                .scene
                .scope
                .document
                .nodes()
                .get(&name)
                .and_then(|node| self.registry.find(&node.type_id)?.role);
            self.scene.picture = (role == Some(Role::Picture))
                .then(|| self.scene.scope.compiled_name(&name))
                .or(self.scene.picture.take());
            actions
                .follows_selection
                .then(|| self.with_scene(|seen, parts| parts.canvas.reveal(&name, seen)));
        }
        actions.complaint.into_iter().for_each(|why| self.notify(why, true));
        actions.request.into_iter().for_each(|request| self.request(request));
    }

    fn stir(&mut self, actions: &mut Actions) {
        let scene = &mut self.scene;
        let document = self.project.document();
        let spoon = self.viewport.spoon.take();
        let start = scene.status.timeline().start;
        if let Some(view) = scene.status.view.as_ref().filter(|_| spoon.is_some()) {
            actions.project_commands.extend(stirring::prepare(document, &self.registry, &view.shot, start));
            scene.playback.playing = true;
            if scene.status.preview.is_some() {
                scene.engine.end_preview();
            }
        }
        actions.project_commands.extend(scene.stirring.follow(
            document,
            [start, scene.playback.frame],
            spoon,
        ));
    }

    /// `node` is the compiler's name for it.
    fn reveal(&mut self, node: &str) {
        let mut path = Vec::new();
        loop {
            self.scene.enter(self.project.document(), &path, &self.registry);
            let Some(name) = self.scene.scope.holder(node).map(str::to_owned) else { return };
            let is_inside = self.scene.scope.compiled_name(&name) != node
                && self.scene.scope.document.nodes()[&name].type_id.starts_with(Node::GROUP);
            if !is_inside || self.scene.scope.path != path {
                self.scene.selection = vec![name.clone()];
                self.dock.bring_up(Pane::Inspector);
                return self.with_scene(|seen, parts| {
                    parts.canvas.reveal(&name, seen);
                    parts.viewport.reveal(seen);
                });
            }
            path.push(name);
        }
    }

    fn obey(&mut self, action: Action, actions: &mut Actions) {
        let request = match action {
            Action::New => Request::Example("tank"),
            Action::NewEmpty => Request::NewEmpty,
            Action::Open => Request::Open,
            Action::Import => Request::Import,
            Action::AddAsset => Request::AddAsset,
            Action::Save => Request::Save,
            Action::SaveAs => Request::SaveAs,
            Action::Render => Request::Render,
            Action::Export => Request::Export,
            Action::Pack(with_bake) => Request::Pack { with_bake },
            Action::Quit => Request::Quit,
            Action::SaveAsset => match self.with_scene(|seen, _| {
                seen.active()
                    .filter(|(_, node)| !seen.scope.is_locked && node.type_id.starts_with(Node::GROUP))
                    .map(|own| own.0.clone())
            }) {
                Some(name) => Request::SaveAsset(name),
                None => return actions.complaint = Some("Select one of the project's groups first".into()),
            },
            _ => {
                self.obey_in_time(action, actions);
                self.obey_in_window(action);
                return self.obey_in_scene(action, actions);
            }
        };
        actions.request = Some(request);
    }

    fn obey_in_time(&mut self, action: Action, actions: &mut Actions) {
        let keyed = |editor: &mut Self| -> Vec<i32> {
            editor.with_scene(|seen, _| {
                keys::tracks(seen)
                    .iter()
                    .flat_map(|track| track.keys)
                    .map(|key| key.frame.round() as i32)
                    .collect()
            })
        };
        let frame = self.scene.playback.frame;
        let to = match action {
            Action::Play => return self.scene.playback.playing ^= true,
            Action::Bake
                if self.settings.cache_folder.is_none()
                    || self.scene.status.build_diagnostics.iter().any(Diagnostic::is_error) =>
            {
                return actions.complaint =
                    Some("A bake needs a project without errors, and a cache on disk".into());
            }
            Action::Bake => {
                let label = flotsam_graph::Label {
                    project: self.project.file().map(std::path::Path::to_owned),
                    ..flotsam_graph::Label::default()
                };
                return self.scene.engine.start_bake(self.project.document().clone(), label);
            }
            Action::Previous => Some(frame.saturating_sub(1)),
            Action::Next => Some(frame + 1),
            Action::First => Some(i32::MIN),
            Action::Last => Some(i32::MAX),
            Action::PreviousKey => keyed(self).into_iter().filter(|own| *own < frame).max(),
            Action::NextKey => keyed(self).into_iter().filter(|own| *own > frame).min(),
            _ => return,
        };
        to.into_iter().for_each(|frame| self.scene.go_to(frame));
    }

    fn obey_in_window(&mut self, action: Action) {
        match action {
            Action::StartScreen => self.start_screen = Some(Default::default()),
            Action::Palette => {
                let choice = |(menu, action): (&str, Action)| {
                    let (title, aside) = self.preferences.keymap.describe(action, &self.window);
                    Choice { title: title.into(), aside, help: format!("In the {menu} menu"), value: action }
                };
                let all = MENUS
                    .iter()
                    .flat_map(|menu| menu.entries.iter().map(|entry| (menu.title, entry.0)))
                    .filter(|own| own.1 != action);
                let place =
                    self.window.content_rect().center_top() + vec2(-0.5 * Search::<Action>::WIDTH, 60.0);
                self.palette = Some(Search::new("Find a command", place, all.map(choice).collect()));
            }
            Action::Paste => self.window.send_viewport_cmd(egui::ViewportCommand::RequestPaste),
            Action::Show(pane) => self.dock.bring_up(pane),
            Action::AddNode | Action::Note | Action::Rename | Action::Frame => {
                self.dock.bring_up(Pane::Canvas)
            }
            Action::ResetLayout => self.dock = Dock::new(&serde_json::Value::Null),
            Action::Light(is_light) => {
                self.preferences.is_light = is_light;
                theme::install(&self.window, is_light);
            }
            Action::Keys(keymap) => self.preferences.keymap = keymap,
            Action::Trackpad(has_one) => self.preferences.has_trackpad = has_one,
            Action::Zoom(tenths) => {
                let zoom = if tenths == 0 {
                    1.0
                } else {
                    (10.0 * self.preferences.zoom + f32::from(tenths)).round() / 10.0
                };
                self.preferences.zoom = zoom.clamp(0.5, 3.0);
                self.window.set_zoom_factor(self.preferences.zoom);
            }
            _ => {}
        }
    }

    fn obey_in_scene(&mut self, action: Action, actions: &mut Actions) {
        match action {
            Action::Undo => self.project.history.undo(),
            Action::Redo => self.project.history.redo(),
            Action::View => {
                let viewed = self
                    .scene
                    .selection
                    .last()
                    .map(|name| Viewed { path: self.scene.scope.path.clone(), name: name.clone() });
                self.scene.viewed = viewed.filter(|own| self.scene.viewed.as_ref() != Some(own));
                actions.complaint = self
                    .scene
                    .viewed
                    .as_ref()
                    .and_then(|own| own.apply(self.project.document(), &self.registry).err());
            }
            _ => {
                if let Some(view) = self
                    .scene
                    .status
                    .view
                    .as_ref()
                    .filter(|_| action == Action::Use(Tool::Stir) && self.viewport.tool != Tool::Stir)
                {
                    // Adding the stroke starts the scene again, which is better now than in the middle of a drag.
                    let start = self.scene.status.timeline().start;
                    actions.project_commands.extend(stirring::prepare(
                        self.project.document(),
                        &self.registry,
                        &view.shot,
                        start,
                    ));
                    self.scene.playback.playing = true;
                    if self.project.document().nodes().values().all(|node| node.type_id != "simulate") {
                        actions.complaint =
                            Some("Wire the `stir` node to the forces of a Simulate node".into());
                    }
                }
                self.with_scene(|seen, parts| {
                    parts.viewport.obey(action, seen, actions);
                    parts.canvas.obey(action, parts.window, seen, actions);
                });
            }
        }
        // The next command must see what an undo has left.
        self.follow_document();
    }
}
