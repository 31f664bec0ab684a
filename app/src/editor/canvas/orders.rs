//! The commands of the menus and the keymap that act on nodes.

use eframe::egui::{self, Pos2, vec2};
use flotsam_graph::{Command, Document, FORMAT_VERSION};

use super::cards::Cards;
use super::{Canvas, edits};
use crate::editor::keymap::Action;
use crate::editor::scope::{Actions, Seen};

const NEED_NODES: [Action; 12] = {
    use Action::{
        Bypass, Copy, Cut, Delete, Detach, Duplicate, Enter, FitSelection, Frame, Group, Rename, Ungroup,
    };
    [Bypass, Copy, Cut, Delete, Detach, Duplicate, Enter, FitSelection, Frame, Group, Rename, Ungroup]
};

impl Canvas {
    /// On the screen: the pointer if it is over the canvas, or else a place near the middle.
    fn spot(&self, window: &egui::Context) -> Pos2 {
        let area = self.area.unwrap_or(window.content_rect());
        let pointer = window.input(|input| input.pointer.latest_pos()).filter(|at| area.contains(*at));
        pointer.unwrap_or(area.center() - vec2(80.0, 0.25 * area.height()))
    }

    /// The selected nodes, where they are shown.
    fn excerpt(&self, seen: Seen) -> Document {
        let mut part = seen.document().excerpt(seen.selection);
        for command in self.cards.pin_down(&part) {
            command.apply(&mut part, seen.registry).ok();
        }
        part
    }

    pub fn add(
        &mut self,
        type_id: &str,
        window: &egui::Context,
        seen: Seen,
        actions: &mut Actions,
    ) -> String {
        self.follow(seen);
        let (add, name) = edits::add(
            seen.document(),
            type_id,
            self.cards.room_near(self.to_screen.inverse() * self.spot(window)),
        );
        self.edit([add], seen, actions);
        actions.select = Some(vec![name.clone()]);
        name
    }

    pub fn paste(&mut self, text: &str, window: &egui::Context, seen: Seen, actions: &mut Actions) {
        self.follow(seen);
        let home = seen.project.path();
        // Lines that were copied from between a file's `nodes` brackets do too.
        let bare = || Document::parse(&format!("(version: {FORMAT_VERSION}, nodes: {{{text}\n}})"), home);
        let mut part = match Document::parse(text, home).or_else(|error| bare().map_err(|_| error)) {
            // Its paths may be absolute or the project's own; pasting then makes all relative.
            Ok(part) if !part.nodes().is_empty() => part.moved_to(None, seen.registry),
            Ok(_) => return actions.complaint = Some("What was pasted has no nodes".into()),
            Err(error) => {
                return actions.complaint = Some(format!("What was pasted is not a graph of nodes: {error}"));
            }
        };
        let cards = Cards::new(&part, seen.registry);
        // In a group, a copy of one of the project's controls would hide it.
        let known = seen
            .project
            .controls()
            .keys()
            .map(|name| Command::SetControl { name: name.clone(), param: None });
        for command in cards.pin_down(&part).into_iter().chain(known) {
            command.apply(&mut part, seen.registry).ok();
        }
        let offset =
            self.cards.room_near(self.to_screen.inverse() * self.spot(window)) - cards.bounds(|_| true).min;
        let (merge, names) = seen.document().paste(&part, offset.into(), seen.registry);
        self.edit([merge], seen, actions);
        actions.select = Some(names);
    }

    /// Copies keep their wires from nodes that were not copied.
    fn duplicate(&self, seen: Seen, actions: &mut Actions) -> Vec<Command> {
        let part = self.excerpt(seen);
        let all = self.cards.bounds(|card| seen.selection.contains(&card.name));
        let (merge, names) = seen.document().paste(&part, [30.0, all.height() + 26.0], seen.registry);
        let mut commands = vec![merge];
        for (old, new) in part.nodes().keys().zip(&names) {
            for (input, mut wires) in seen.document().nodes()[old].inputs.clone() {
                for wire in &mut wires {
                    part.nodes()
                        .get_index_of(&wire.node)
                        .into_iter()
                        .for_each(|copied| wire.node.clone_from(&names[copied]));
                }
                commands.push(Command::SetWires { node: new.clone(), input, wires });
            }
        }
        actions.select = Some(names);
        commands
    }

    /// Brings a node into view, if it is not.
    pub fn reveal(&mut self, name: &str, seen: Seen) {
        self.follow(seen);
        let rect = self.cards.bounds(|card| card.name == name);
        if rect.is_finite() && !self.area.is_some_and(|area| area.contains_rect(self.to_screen * rect)) {
            self.fit(rect.expand(120.0));
            self.has_been_fitted = self.area.is_some();
        }
    }

    pub fn obey(&mut self, action: Action, window: &egui::Context, seen: Seen, actions: &mut Actions) {
        self.follow(seen);
        let document = seen.document();
        let selected = || seen.selection.iter().cloned();
        let bounds = self.cards.bounds(|card| seen.selection.contains(&card.name));
        let active = selected().next_back().unwrap_or_default();
        let commands: Vec<Command> = match action {
            Action::AddNode => return self.offer_nodes(self.spot(window), None, seen),
            Action::FitNodes => return self.refit(),
            Action::SelectAll => return actions.select = Some(document.nodes().keys().cloned().collect()),
            Action::Leave => {
                return actions.enter = seen.scope.path.split_last().map(|(_, rest)| rest.to_vec());
            }
            Action::Note => {
                return self.renaming = Some((self.add("note", window, seen, actions), String::new()));
            }
            Action::Tidy => {
                self.has_been_fitted &= seen.selection.len() > 1;
                self.cards.tidy(seen.selection)
            }
            _ if !NEED_NODES.contains(&action) => return,
            _ if seen.selection.is_empty() => return actions.complaint = Some("Select a node first".into()),
            Action::FitSelection => return self.fit(bounds.expand(60.0)),
            Action::Rename => return self.rename(&active),
            Action::Enter if !document.nodes()[&active].is_group() => {
                return actions.complaint = Some(format!("`{active}` is not a group"));
            }
            Action::Enter => return actions.enter = Some([seen.scope.path.clone(), vec![active]].concat()),
            Action::Copy | Action::Cut => {
                let mut part = self.excerpt(seen);
                for name in part.controls().keys().cloned().collect::<Vec<_>>() {
                    // What a group's parameter is for the node that was entered, and not its default.
                    let given = seen.status.compiled.as_ref().filter(|_| !seen.scope.path.is_empty());
                    if let Some(value) =
                        given.and_then(|own| own.control(&seen.scope.compiled_name(&name), seen.frame.into()))
                    {
                        Command::SetControl { name, param: Some(value.into()) }
                            .apply(&mut part, seen.registry)
                            .ok();
                    }
                }
                seen.project.copy_dependencies_to(&mut part);
                window.copy_text(part.moved_to(None, seen.registry).to_ron());
                return actions.chosen.extend((action == Action::Cut).then_some(Action::Delete));
            }
            Action::Duplicate => self.duplicate(seen, actions),
            Action::Delete => selected()
                .filter(|name| seen.scope.path.is_empty() || !document.nodes()[name].is_group_boundary())
                .map(|name| Command::RemoveNode { name })
                .collect(),
            Action::Bypass => {
                let bypass = !document.nodes()[&active].bypass;
                return actions.commands.extend(selected().map(|name| Command::SetBypass { name, bypass }));
            }
            Action::Frame => {
                let (add, name) = edits::add(document, "frame", bounds.min);
                self.renaming = Some((name.clone(), String::new()));
                actions.select = Some(vec![name.clone()]);
                [add].into_iter().chain(edits::resize(&name, edits::surround(bounds))).collect()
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
        self.edit(commands, seen, actions);
    }
}
