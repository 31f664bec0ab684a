//! Clicks and drags on the canvas. A drag changes the document only when it ends, so it is one step to undo.

use eframe::egui::{self, Key, PointerButton, Pos2, Rect, Response, Vec2};
use flotsam_graph::Command;

use super::cards::{Form, INPUT, Link, Pin};
use super::{Canvas, edits};
use crate::editor::scope::{Actions, Seen};
use crate::editor::widgets;

/// In points: the most that the pointer moves in a click.
const CLICK: f32 = 6.0;

/// Places are the canvas's own.
pub enum Gesture {
    Pan,
    Box(Pos2),
    /// Whether each card moves, and how far they have.
    Move(Vec<bool>, Vec2),
    Resize(usize),
    /// From a pin, and the wire that was picked up for it.
    Wire(Pin, Option<Link>),
    Cut(Vec<Pos2>, Vec<Link>),
}

impl Canvas {
    /// How near a pin or a corner the pointer must be.
    fn reach(&self) -> f32 {
        (7.0 / self.to_screen.scaling).clamp(10.0, 16.0)
    }

    pub(super) fn navigate(&mut self, ui: &egui::Ui, response: &Response, seen: Seen) {
        let (scroll, pinch, pointer) =
            ui.input(|input| (input.smooth_scroll_delta, input.zoom_delta(), input.pointer.latest_pos()));
        let (Some(pointer), true) =
            (pointer, response.contains_pointer() && (scroll != Vec2::ZERO || pinch != 1.0))
        else {
            return;
        };
        let (pan, wheel) =
            if seen.preferences.has_trackpad { (scroll, 0.0) } else { (scroll * Vec2::X, scroll.y) };
        let under = self.to_screen.inverse() * pointer;
        let view = &mut self.to_screen;
        view.scaling = (view.scaling * pinch * (0.003 * wheel).exp()).clamp(super::ZOOM.0, super::ZOOM.1);
        view.translation = pointer.to_vec2() - view.scaling * under.to_vec2() + pan;
        self.fitted_to = None;
    }

    pub(super) fn follow_pointer(
        &mut self,
        ui: &egui::Ui,
        response: &Response,
        seen: Seen,
        actions: &mut Actions,
    ) {
        let Some(at) = ui.input(|input| input.pointer.latest_pos()).map(|at| self.to_screen.inverse() * at)
        else {
            return;
        };
        // Not by egui's own account of a drag, which misses one that begins and ends between two slow passes.
        let press = |event: &egui::Event| match *event {
            egui::Event::PointerButton { pos, button, pressed: true, .. } => {
                Some((self.to_screen.inverse() * pos, button))
            }
            _ => None,
        };
        if let Some((origin, button)) = ui.input(|input| input.events.iter().find_map(press)) {
            let is_ours = response.rect.contains(self.to_screen * origin)
                && ui.ctx().layer_id_at(self.to_screen * origin) == Some(ui.layer_id());
            self.press = (is_ours && self.renaming.is_none()).then_some((origin, button));
        }
        let is_down = ui.input(|input| input.pointer.any_down());
        let is_other = ui.ctx().dragged_id().is_some_and(|id| id != response.id);
        let has_moved = |(origin, _): &mut (Pos2, _)| {
            origin.distance(at) * self.to_screen.scaling > CLICK && !response.clicked()
        };
        if let Some((origin, button)) = self.press.take_if(has_moved).filter(|_| !is_other) {
            self.gesture = Some((self.begin(ui, button, origin, seen, actions), origin));
        }
        self.press.take_if(|_| !is_down);
        if self.gesture.is_some() && ui.input(|input| input.key_pressed(Key::Escape)) {
            self.gesture = None;
            self.shown = None;
        }
        if let Some((mut gesture, origin)) = self.gesture.take() {
            self.drag(&mut gesture, [origin, at], response);
            match is_down {
                true => self.gesture = Some((gesture, origin)),
                false => self.end(gesture, at, (ui, seen), actions),
            }
        }
        let under = self.cards.card_at(at).map(|card| &self.cards.all[card]);
        if response.clicked()
            || response.secondary_clicked() && under.is_some_and(|card| !seen.selection.contains(&card.name))
        {
            let mut selection =
                if ui.input(|input| input.modifiers.shift) { seen.selection.to_vec() } else { Vec::new() };
            if let Some(card) =
                under.filter(|card| selection.extract_if(.., |name| *name == card.name).count() == 0)
            {
                selection.push(card.name.clone());
            }
            actions.select = Some(selection);
        }
        match under.filter(|_| widgets::is_double_clicked(response)) {
            Some(card) if card.form == Form::Group => {
                actions.enter = Some([&seen.scope.path[..], std::slice::from_ref(&card.name)].concat())
            }
            Some(card) => self.rename(&card.name.clone()),
            None => {}
        }
    }

    fn begin(
        &self,
        ui: &egui::Ui,
        button: PointerButton,
        at: Pos2,
        seen: Seen,
        actions: &mut Actions,
    ) -> Gesture {
        let (modifiers, is_cutting) =
            ui.input(|input| (input.modifiers, input.modifiers.command || input.key_down(Key::Y)));
        let is_corner =
            |card: &super::cards::Card| card.is_layout() && card.rect.max.distance(at) < 1.5 * self.reach();
        if is_cutting {
            Gesture::Cut(vec![at], Vec::new())
        } else if modifiers.alt || button != PointerButton::Primary {
            Gesture::Pan
        } else if let Some(pin) = self.cards.pin_near(at, self.reach()) {
            let is_single = pin.side == INPUT && !self.cards.port(pin).many;
            let held = self.cards.links.iter().copied().find(|link| is_single && link.to == pin);
            Gesture::Wire(held.map_or(pin, |link| link.from), held)
        } else if let Some(card) = self.cards.all.iter().rposition(is_corner) {
            Gesture::Resize(card)
        } else if let Some(card) = self.cards.card_at(at) {
            let name = &self.cards.all[card].name;
            let others = seen
                .selection
                .iter()
                .filter(|own| *own != name && (modifiers.shift || seen.selection.contains(name)));
            let selection: Vec<String> = others.chain([name]).cloned().collect();
            Gesture::Move(self.cards.carried(actions.select.insert(selection)), Vec2::ZERO)
        } else {
            Gesture::Box(at)
        }
    }

    fn drag(&mut self, gesture: &mut Gesture, [origin, at]: [Pos2; 2], response: &Response) {
        match gesture {
            Gesture::Pan => {
                self.to_screen.translation += response.drag_delta();
                self.fitted_to = None;
            }
            Gesture::Move(moving, so_far) => {
                let step = (at - origin).round() - std::mem::replace(so_far, (at - origin).round());
                self.cards
                    .all
                    .iter_mut()
                    .zip(moving)
                    .filter(|(_, moves)| **moves)
                    .for_each(|(card, _)| card.rect = card.rect.translate(step));
            }
            Gesture::Resize(card) => {
                let rect = &mut self.cards.all[*card].rect;
                rect.max = at.max(rect.min + egui::vec2(60.0, 40.0));
            }
            Gesture::Cut(stroke, crossed) if stroke.last() != Some(&at) => {
                crossed.extend(self.cards.crossed([stroke[stroke.len() - 1], at]));
                stroke.push(at);
            }
            _ => {}
        }
    }

    /// The only card that a gesture moves, and the wire that it would be put into.
    pub(super) fn insertion(&self, moving: &[bool]) -> Option<(Link, [Pin; 2])> {
        let card = moving.iter().position(|moves| *moves)?;
        self.cards.insertion(card).filter(|_| !moving[card + 1..].contains(&true))
    }

    /// The pin that a wire from `from` would end on.
    pub(super) fn landing(&self, from: Pin, at: Pos2) -> Option<Pin> {
        let pin = self.cards.pin_near(at, self.reach()).filter(|pin| pin.side != from.side);
        pin.or_else(|| self.cards.pin_for(self.cards.card_at(at)?, from)).filter(|pin| pin.card != from.card)
    }

    fn end(&mut self, gesture: Gesture, at: Pos2, (ui, seen): (&egui::Ui, Seen), actions: &mut Actions) {
        let cards = &self.cards;
        let mut commands = Vec::new();
        match gesture {
            Gesture::Pan => {}
            Gesture::Box(origin) => {
                let area = Rect::from_two_pos(origin, at);
                let kept = seen.selection.iter().filter(|_| ui.input(|input| input.modifiers.shift));
                let caught = cards.all.iter().filter(|card| {
                    if card.is_frame() { area.contains_rect(card.rect) } else { area.intersects(card.rect) }
                });
                let caught: Vec<&String> = caught.map(|card| &card.name).collect();
                actions.select = Some(
                    kept.filter(|name| !caught.contains(name))
                        .chain(caught.iter().copied())
                        .cloned()
                        .collect(),
                );
            }
            Gesture::Move(moving, _) => {
                let moved = cards.all.iter().zip(&moving).filter(|(_, moves)| **moves);
                commands.extend(moved.map(|(card, _)| Command::MoveNode {
                    name: card.name.clone(),
                    to: card.rect.min.into(),
                }));
                commands.extend(
                    self.insertion(&moving).into_iter().flat_map(|own| cards.insert(seen.document(), own)),
                );
            }
            Gesture::Resize(card) => {
                commands.extend(edits::resize(&cards.all[card].name, cards.all[card].rect))
            }
            Gesture::Cut(_, crossed) => commands.extend(crossed.into_iter().map(|link| cards.cut(link))),
            Gesture::Wire(from, held) => {
                let landing = self.landing(from, at);
                let card = cards.card_at(at).filter(|&card| !cards.all[card].is_layout());
                commands.extend(held.filter(|link| Some(link.to) != landing).map(|link| cards.cut(link)));
                match (landing, card) {
                    (Some(to), _) => commands.push(cards.connect(from, to)),
                    (None, Some(card)) if card != from.card => {
                        let name = &cards.all[card].name;
                        let carried = cards.port(from).port_type.name;
                        actions.complaint = Some(format!("`{name}` has no port for {carried}"));
                    }
                    (None, None) if held.is_none() => self.offer_nodes(self.to_screen * at, Some(from), seen),
                    _ => {}
                }
            }
        }
        if !commands.is_empty() {
            self.edit(commands, seen, actions);
        }
    }
}
