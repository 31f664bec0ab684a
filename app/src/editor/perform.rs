//! Carries out what the panels, the menus and the keys asked for.

use std::path::Path;

use eframe::egui::{self, vec2};
use flotsam_graph::{Diagnostic, Label, Node, Role};
use glam::Vec3;

use super::action::{Action, Pane, Tool};
use super::context::{Actions, PanelContext};
use super::keyframes::tracks;
use super::keymap::MENUS;
use super::panels::{Dock, Panels};
use super::preferences::Preferences;
use super::request::FileRequest;
use super::search::{Choice, Search};
use super::viewing::ViewedNode;
use super::workspace::Workspace;
use super::{stirring, theme};

/// Turns the key presses that no panel has taken into actions.
pub fn take_shortcuts(workspace: &Workspace, panels: &mut Panels, is_typing: bool, actions: &mut Actions) {
    let window = &workspace.services.window;
    let hovered = panels.hovered;
    // Delete works on what was picked in the viewport too.
    let deletes_picked = !is_typing
        && hovered == Some(Pane::Viewport)
        && window.input(|input| input.key_pressed(egui::Key::Delete));
    actions
        .chosen
        .extend(window.input_mut(|input| workspace.preferences.keymap.take(input, hovered, is_typing)));
    if deletes_picked {
        actions.chosen.push(Action::Delete);
    }
    if !actions.chosen.is_empty() {
        // What is being typed is taken before the command acts.
        window.memory_mut(egui::Memory::stop_text_input);
    }
    if is_typing {
        return;
    }
    for event in window.input(|input| input.events.clone()) {
        match event {
            egui::Event::Copy => actions.chosen.push(Action::Copy),
            egui::Event::Cut => actions.chosen.push(Action::Cut),
            egui::Event::Paste(text) => panels.canvas.paste(&text, window, workspace.context(), actions),
            _ => {}
        }
    }
}

/// Carries out all the `actions` but a request that involves files, which it returns.
pub fn perform(workspace: &mut Workspace, panels: &mut Panels, mut actions: Actions) -> Option<FileRequest> {
    // An action may add another, as Cut adds Delete.
    while !actions.chosen.is_empty() {
        run_action(actions.chosen.remove(0), workspace, panels, &mut actions);
    }
    if let Some(shows_all) = actions.shows_all_takes {
        workspace.takes.shows_all = shows_all;
    }
    for (take, command) in std::mem::take(&mut actions.takes) {
        actions.error = workspace.run_take_command(take, command).err().map(|error| error.to_string());
    }
    record_stroke(panels.viewport.stir_point.take(), workspace, &mut actions);
    apply_commands(workspace, &mut actions);
    if let Some(path) = actions.enter {
        workspace.enter(&path);
    }
    if let Some(frame) = actions.go_to {
        workspace.session.go_to(frame);
    }
    if let Some(node) = actions.reveal {
        reveal(&node, workspace, panels);
    }
    let context = workspace.context();
    if let Some((name, node)) = context.active() {
        if actions.follows_selection {
            panels.canvas.reveal(name, context);
        }
        if context
            .registry
            .find(&node.type_id)
            .is_some_and(|descriptor| descriptor.role == Some(Role::Picture))
        {
            workspace.session.picture = Some(context.scope.compiled_name(name));
        }
    }
    if let Some(why) = actions.error {
        workspace.show_error(why);
    }
    actions.request
}

/// Edits the document, and changes the selection unless the edit is refused.
fn apply_commands(workspace: &mut Workspace, actions: &mut Actions) {
    if actions.cancels_undo_step {
        workspace.project.history.abandon_step();
    }
    let scope = &workspace.session.scope;
    if scope.is_locked && !actions.commands.is_empty() {
        actions.commands.clear();
        actions.select = None;
        actions.error = Some(
            "This is an asset. Open its file to change it, or leave it and make it an editable copy".into(),
        );
    }
    let mut commands: Vec<_> = actions.commands.drain(..).map(|command| scope.wrap(command)).collect();
    commands.append(&mut actions.project_commands);
    let has_commands = !commands.is_empty();
    if (!has_commands || workspace.edit(commands))
        && let Some(selection) = actions.select.take()
    {
        workspace.session.selection = selection;
    }
    let session = &mut workspace.session;
    session.is_tweaked |=
        has_commands && actions.is_tweak && (session.playback.playing || session.status.preview.is_some());
    // All that one drag does is one step to undo.
    if !workspace.services.window.input(|input| input.pointer.any_down()) {
        workspace.project.history.end_step();
    }
    workspace.follow_document();
}

/// Gives the project a Stroke node if it has none, and plays. Says whether there was a picture to size it by.
fn begin_stirring(workspace: &mut Workspace, actions: &mut Actions) -> bool {
    let session = &mut workspace.session;
    let Some(view) = &session.status.view else { return false };
    let start = session.status.timeline().start;
    let document = workspace.project.document();
    actions.project_commands.extend(stirring::add_stroke(
        document,
        &workspace.services.registry,
        &view.shot,
        start,
    ));
    session.playback.playing = true;
    true
}

/// Keys the stroke at the `point` where the pointer stirs, or ends the stroke.
fn record_stroke(point: Option<Vec3>, workspace: &mut Workspace, actions: &mut Actions) {
    if point.is_some() && begin_stirring(workspace, actions) && workspace.session.status.preview.is_some() {
        workspace.session.engine.end_preview();
    }
    let session = &mut workspace.session;
    let start = session.status.timeline().start;
    let commands = session.stroke.record(workspace.project.document(), start, session.playback.frame, point);
    actions.project_commands.extend(commands);
}

/// Enters the groups around a node, which is given by the compiler's name, selects it and brings it into view.
fn reveal(node: &str, workspace: &mut Workspace, panels: &mut Panels) {
    let mut path = Vec::new();
    loop {
        workspace.enter(&path);
        let scope = &workspace.session.scope;
        let Some(name) = scope.holder(node).map(str::to_owned) else { return };
        let is_inside = scope.compiled_name(&name) != node
            && scope.document.nodes()[&name].type_id.starts_with(Node::GROUP);
        if !is_inside || scope.path != path {
            workspace.session.selection = vec![name.clone()];
            panels.dock.bring_up(Pane::Inspector);
            panels.canvas.reveal(&name, workspace.context());
            panels.viewport.reveal(workspace.context());
            return;
        }
        path.push(name);
    }
}

fn run_action(action: Action, workspace: &mut Workspace, panels: &mut Panels, actions: &mut Actions) {
    let request = match action {
        Action::New => FileRequest::Example("tank"),
        Action::NewEmpty => FileRequest::NewEmpty,
        Action::Open => FileRequest::Open,
        Action::Import => FileRequest::Import,
        Action::AddAsset => FileRequest::AddAsset,
        Action::Save => FileRequest::Save,
        Action::SaveAs => FileRequest::SaveAs,
        Action::Render => FileRequest::Render,
        Action::Export => FileRequest::Export,
        Action::Pack(with_bake) => FileRequest::Pack { with_bake },
        Action::Quit => FileRequest::Quit,

        Action::SaveAsset => {
            let context = workspace.context();
            match context.active() {
                Some((name, node)) if !context.scope.is_locked && node.type_id.starts_with(Node::GROUP) => {
                    FileRequest::SaveAsset(name.clone())
                }
                _ => return actions.error = Some("Select one of the project's groups first".into()),
            }
        }
        _ => {
            run_time_action(action, workspace, actions);
            run_window_action(action, &workspace.services.window, &mut workspace.preferences, panels);
            return run_edit_action(action, workspace, panels, actions);
        }
    };
    actions.request = Some(request);
}

fn keyed_frames(context: PanelContext) -> Vec<i32> {
    tracks(context).iter().flat_map(|track| track.keys).map(|key| key.frame.round() as i32).collect()
}

fn run_time_action(action: Action, workspace: &mut Workspace, actions: &mut Actions) {
    let frame = workspace.session.playback.frame;
    let target = match action {
        Action::Play => return workspace.session.playback.playing ^= true,
        Action::Bake => return start_bake(workspace, actions),
        Action::Previous => Some(frame.saturating_sub(1)),
        Action::Next => Some(frame + 1),
        Action::First => Some(i32::MIN),
        Action::Last => Some(i32::MAX),
        Action::PreviousKey => keyed_frames(workspace.context()).into_iter().filter(|key| *key < frame).max(),
        Action::NextKey => keyed_frames(workspace.context()).into_iter().filter(|key| *key > frame).min(),
        _ => None,
    };
    if let Some(frame) = target {
        workspace.session.go_to(frame);
    }
}

fn start_bake(workspace: &Workspace, actions: &mut Actions) {
    let Workspace { services, session, project, .. } = workspace;
    if services.settings.cache_folder.is_none()
        || session.status.build_diagnostics.iter().any(Diagnostic::is_error)
    {
        actions.error = Some("A bake needs a project without errors, and a cache on disk".into());
        return;
    }
    let label = Label { project: project.file().map(Path::to_owned), ..Label::default() };
    session.engine.start_bake(project.document().clone(), label);
}

fn run_window_action(
    action: Action,
    window: &egui::Context,
    preferences: &mut Preferences,
    panels: &mut Panels,
) {
    match action {
        Action::StartScreen => panels.start_screen = Some(Default::default()),
        Action::Palette => {
            let choice = |(menu, action): (&str, Action)| {
                let (title, aside) = preferences.keymap.describe(action, window);
                Choice { title: title.into(), aside, help: format!("In the {menu} menu"), value: action }
            };
            let all = MENUS
                .iter()
                .flat_map(|menu| menu.entries.iter().map(|entry| (menu.title, entry.0)))
                .filter(|(_, other)| *other != action);
            let place = window.content_rect().center_top() + vec2(-0.5 * Search::<Action>::WIDTH, 60.0);
            panels.palette = Some(Search::new("Find a command", place, all.map(choice).collect()));
        }
        Action::Paste => window.send_viewport_cmd(egui::ViewportCommand::RequestPaste),
        Action::Show(pane) => panels.dock.bring_up(pane),
        Action::AddNode | Action::Note | Action::Rename | Action::Frame => panels.dock.bring_up(Pane::Canvas),
        Action::ResetLayout => panels.dock = Dock::new(&serde_json::Value::Null),
        Action::Light(is_light) => {
            preferences.is_light = is_light;
            theme::install(window, is_light);
        }
        Action::Keys(keymap) => preferences.keymap = keymap,
        Action::Trackpad(has_trackpad) => preferences.has_trackpad = has_trackpad,
        Action::Zoom(tenths) => {
            let zoom =
                if tenths == 0 { 1.0 } else { (10.0 * preferences.zoom + f32::from(tenths)).round() / 10.0 };
            preferences.zoom = zoom.clamp(0.5, 3.0);
            window.set_zoom_factor(preferences.zoom);
        }
        _ => {}
    }
}

/// Runs the actions on the history, the canvas and the viewport.
fn run_edit_action(action: Action, workspace: &mut Workspace, panels: &mut Panels, actions: &mut Actions) {
    match action {
        Action::Undo => workspace.project.history.undo(),
        Action::Redo => workspace.project.history.redo(),
        Action::View => {
            let session = &mut workspace.session;
            let selected = session
                .selection
                .last()
                .map(|name| ViewedNode { path: session.scope.path.clone(), name: name.clone() });
            session.viewed = selected.filter(|node| session.viewed.as_ref() != Some(node));
            let document = workspace.project.document();
            actions.error = session
                .viewed
                .as_ref()
                .and_then(|node| node.apply(document, &workspace.services.registry).err());
        }
        _ => {
            // Adding the stroke starts the scene again, which is better now than in the middle of a drag.
            let picks_stir_tool = action == Action::Use(Tool::Stir) && panels.viewport.tool != Tool::Stir;
            if picks_stir_tool
                && begin_stirring(workspace, actions)
                && workspace.project.document().nodes().values().all(|node| node.type_id != "simulate")
            {
                actions.error = Some("Wire the `stir` node to the forces of a Simulate node".into());
            }
            panels.viewport.run_action(action, workspace.context(), actions);
            panels.canvas.run_action(action, &workspace.services.window, workspace.context(), actions);
        }
    }
    // The next action must see what an undo has left.
    workspace.follow_document();
}
