//! The commands of the menus and the keymap that act on nodes.

use eframe::egui::{self, Pos2, vec2};
use flotsam_graph::{Command, Document, FORMAT_VERSION};

use super::state::{Canvas, Renaming};
use super::{edits, layout};
use crate::editor::action::Action;
use crate::editor::context::{Actions, PanelContext};

const NEED_SELECTION: [Action; 12] = {
    use Action::{
        Bypass, Copy, Cut, Delete, Detach, Duplicate, Enter, FitSelection, Frame, Group, Rename, Ungroup,
    };
    [Bypass, Copy, Cut, Delete, Detach, Duplicate, Enter, FitSelection, Frame, Group, Rename, Ungroup]
};

impl Canvas {
    /// Where new nodes go, on the screen: at the pointer if it is over the canvas, or else near the middle.
    fn insertion_point(&self, window: &egui::Context) -> Pos2 {
        let area = self.area.unwrap_or(window.content_rect());
        let pointer = window.input(|input| input.pointer.latest_pos()).filter(|at| area.contains(*at));
        pointer.unwrap_or(area.center() - vec2(80.0, 0.25 * area.height()))
    }

    /// A document of the selected nodes, at the positions where they are shown.
    fn excerpt(&self, context: PanelContext) -> Document {
        let mut part = context.document().excerpt(context.selection);
        for command in self.cards.store_positions(&part) {
            command.apply(&mut part, context.registry).ok();
        }
        part
    }

    pub fn add(
        &mut self,
        type_id: &str,
        window: &egui::Context,
        context: PanelContext,
        actions: &mut Actions,
    ) -> String {
        self.follow(context);
        let (add, name) = edits::add(
            context.document(),
            type_id,
            self.cards.free_spot_near(self.to_screen.inverse() * self.insertion_point(window)),
        );
        self.edit([add], context, actions);
        actions.select = Some(vec![name.clone()]);
        name
    }

    pub fn paste(
        &mut self,
        text: &str,
        window: &egui::Context,
        context: PanelContext,
        actions: &mut Actions,
    ) {
        self.follow(context);
        let project_path = context.project.path();
        // Lines that were copied from between a file's `nodes` brackets do too.
        let as_bare_nodes =
            || Document::parse(&format!("(version: {FORMAT_VERSION}, nodes: {{{text}\n}})"), project_path);
        let mut part =
            match Document::parse(text, project_path).or_else(|error| as_bare_nodes().map_err(|_| error)) {
                // Its paths may be absolute or the project's own; pasting then makes all relative.
                Ok(part) if !part.nodes().is_empty() => part.moved_to(None, context.registry),
                Ok(_) => return actions.error = Some("What was pasted has no nodes".into()),
                Err(error) => {
                    return actions.error = Some(format!("What was pasted is not a graph of nodes: {error}"));
                }
            };
        let cards = layout::placed_cards(&part, context.registry);
        // In a group, a copy of one of the project's controls would hide it.
        let known = context
            .project
            .controls()
            .keys()
            .map(|name| Command::SetControl { name: name.clone(), param: None });
        for command in cards.store_positions(&part).into_iter().chain(known) {
            command.apply(&mut part, context.registry).ok();
        }
        let offset = self.cards.free_spot_near(self.to_screen.inverse() * self.insertion_point(window))
            - cards.bounds(|_| true).min;
        let (merge, names) = context.document().paste(&part, offset.into(), context.registry);
        self.edit([merge], context, actions);
        actions.select = Some(names);
    }

    /// Copies keep their wires from nodes that were not copied.
    fn duplicate(&self, context: PanelContext, actions: &mut Actions) -> Vec<Command> {
        let part = self.excerpt(context);
        let all = self.cards.bounds(|card| context.selection.contains(&card.name));
        let (merge, names) = context.document().paste(&part, [30.0, all.height() + 26.0], context.registry);
        let mut commands = vec![merge];
        for (old, new) in part.nodes().keys().zip(&names) {
            for (input, mut wires) in context.document().nodes()[old].inputs.clone() {
                for wire in &mut wires {
                    if let Some(copied) = part.nodes().get_index_of(&wire.node) {
                        wire.node.clone_from(&names[copied]);
                    }
                }
                commands.push(Command::SetWires { node: new.clone(), input, wires });
            }
        }
        actions.select = Some(names);
        commands
    }

    /// Brings a node into view, if it is not.
    pub fn reveal(&mut self, name: &str, context: PanelContext) {
        self.follow(context);
        let rect = self.cards.bounds(|card| card.name == name);
        if rect.is_finite() && !self.area.is_some_and(|area| area.contains_rect(self.to_screen * rect)) {
            self.fit(rect.expand(120.0));
            self.has_been_fitted = self.area.is_some();
        }
    }

    pub fn run_action(
        &mut self,
        action: Action,
        window: &egui::Context,
        context: PanelContext,
        actions: &mut Actions,
    ) {
        self.follow(context);
        let document = context.document();
        let selected = || context.selection.iter().cloned();
        let bounds = self.cards.bounds(|card| context.selection.contains(&card.name));
        let active = selected().next_back().unwrap_or_default();
        let commands: Vec<Command> = match action {
            Action::AddNode => return self.open_add_menu(self.insertion_point(window), None, context),
            Action::FitNodes => return self.refit(),
            Action::SelectAll => return actions.select = Some(document.nodes().keys().cloned().collect()),
            Action::Leave => {
                return actions.enter = context.scope.path.split_last().map(|(_, rest)| rest.to_vec());
            }
            Action::Note => {
                return self.renaming = Some(Renaming {
                    name: self.add("note", window, context, actions),
                    typed: String::new(),
                });
            }
            Action::Tidy => {
                self.has_been_fitted &= context.selection.len() > 1;
                self.cards.tidy(context.selection)
            }
            _ if !NEED_SELECTION.contains(&action) => return,
            _ if context.selection.is_empty() => return actions.error = Some("Select a node first".into()),
            Action::FitSelection => return self.fit(bounds.expand(60.0)),
            Action::Rename => return self.rename(&active),
            Action::Enter if !document.nodes()[&active].is_group() => {
                return actions.error = Some(format!("`{active}` is not a group"));
            }
            Action::Enter => {
                return actions.enter = Some([context.scope.path.clone(), vec![active]].concat());
            }
            Action::Copy | Action::Cut => {
                let mut part = self.excerpt(context);
                for name in part.controls().keys().cloned().collect::<Vec<_>>() {
                    // What a group's parameter is for the node that was entered, and not its default.
                    let given = context.status.compiled.as_ref().filter(|_| !context.scope.path.is_empty());
                    if let Some(value) = given.and_then(|compiled| {
                        compiled.control(&context.scope.compiled_name(&name), context.frame.into())
                    }) {
                        Command::SetControl { name, param: Some(value.into()) }
                            .apply(&mut part, context.registry)
                            .ok();
                    }
                }
                context.project.copy_dependencies_to(&mut part);
                window.copy_text(part.moved_to(None, context.registry).to_ron());
                return actions.chosen.extend((action == Action::Cut).then_some(Action::Delete));
            }
            Action::Duplicate => self.duplicate(context, actions),
            Action::Delete => selected()
                .filter(|name| context.scope.path.is_empty() || !document.nodes()[name].is_group_boundary())
                .map(|name| Command::RemoveNode { name })
                .collect(),
            Action::Bypass => {
                let bypass = !document.nodes()[&active].bypass;
                return actions.commands.extend(selected().map(|name| Command::SetBypass { name, bypass }));
            }
            Action::Frame => {
                let (add, name) = edits::add(document, "frame", bounds.min);
                self.renaming = Some(Renaming { name: name.clone(), typed: String::new() });
                actions.select = Some(vec![name.clone()]);
                [add].into_iter().chain(edits::resize(&name, edits::frame_around(bounds))).collect()
            }
            Action::Group => {
                let name = document.free_name("group");
                actions.select = Some(vec![name.clone()]);
                vec![Command::Collapse { nodes: selected().collect(), name }]
            }
            Action::Ungroup => vec![Command::Ungroup { name: active }],
            Action::Detach => vec![Command::Detach { name: active }],
            _ => return,
        };
        self.edit(commands, context, actions);
    }
}
