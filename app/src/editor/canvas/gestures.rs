//! Clicks and drags on the canvas. A drag changes the document only when it ends, so it is one step to undo.

use eframe::egui::{self, Key, PointerButton, Pos2, Rect, Response, Vec2};
use flotsam_graph::Command;

use super::cards::{Card, CardKind, INPUT, Pin};
use super::edits::{self, Insertion};
use super::state::{Canvas, Drag, Gesture, MAX_ZOOM, MIN_ZOOM, Press};
use crate::editor::context::{Actions, PanelContext};
use crate::editor::widgets;

/// The most that the pointer moves in a click, in points.
const CLICK_TOLERANCE: f32 = 6.0;

/// The natural logarithm of the zoom for each point that the wheel scrolls.
const WHEEL_ZOOM_RATE: f32 = 0.003;

impl Canvas {
    /// How near a pin or a corner the pointer must be.
    fn pick_radius(&self) -> f32 {
        (7.0 / self.to_screen.scaling).clamp(10.0, 16.0)
    }

    pub(super) fn navigate(&mut self, ui: &egui::Ui, response: &Response, context: PanelContext) {
        let scroll = ui.input(|input| input.smooth_scroll_delta);
        let pinch = ui.input(egui::InputState::zoom_delta);
        let Some(pointer) = ui.input(|input| input.pointer.latest_pos()) else { return };
        if !response.contains_pointer() || (scroll == Vec2::ZERO && pinch == 1.0) {
            return;
        }
        let has_trackpad = context.preferences.has_trackpad;
        let pan = if has_trackpad { scroll } else { scroll * Vec2::X };
        let wheel = if has_trackpad { 0.0 } else { scroll.y };
        let under = self.to_screen.inverse() * pointer;
        let view = &mut self.to_screen;
        view.scaling = (view.scaling * pinch * (WHEEL_ZOOM_RATE * wheel).exp()).clamp(MIN_ZOOM, MAX_ZOOM);
        view.translation = pointer.to_vec2() - view.scaling * under.to_vec2() + pan;
        self.fitted_to = None;
    }

    pub(super) fn follow_pointer(
        &mut self,
        ui: &egui::Ui,
        response: &Response,
        context: PanelContext,
        actions: &mut Actions,
    ) {
        let Some(at) = ui.input(|input| input.pointer.latest_pos()).map(|at| self.to_screen.inverse() * at)
        else {
            return;
        };
        // This reads raw events, because egui's drag detection misses one that begins and ends between two slow passes.
        let press = |event: &egui::Event| match *event {
            egui::Event::PointerButton { pos, button, pressed: true, .. } => {
                Some(Press { origin: self.to_screen.inverse() * pos, button })
            }
            _ => None,
        };
        if let Some(Press { origin, button }) = ui.input(|input| input.events.iter().find_map(press)) {
            let is_on_canvas = response.rect.contains(self.to_screen * origin)
                && ui.ctx().layer_id_at(self.to_screen * origin) == Some(ui.layer_id());
            self.press = (is_on_canvas && self.renaming.is_none()).then_some(Press { origin, button });
        }
        let is_down = ui.input(|input| input.pointer.any_down());
        let is_dragging_another_widget = ui.ctx().dragged_id().is_some_and(|id| id != response.id);
        let has_moved = |press: &mut Press| {
            press.origin.distance(at) * self.to_screen.scaling > CLICK_TOLERANCE && !response.clicked()
        };
        if let Some(Press { origin, button }) =
            self.press.take_if(has_moved).filter(|_| !is_dragging_another_widget)
        {
            self.drag =
                Some(Drag { gesture: self.begin_gesture(ui, button, origin, context, actions), origin });
        }
        self.press.take_if(|_| !is_down);
        if self.drag.is_some() && ui.input(|input| input.key_pressed(Key::Escape)) {
            self.drag = None;
            self.shown = None;
        }
        if let Some(Drag { mut gesture, origin }) = self.drag.take() {
            self.continue_gesture(&mut gesture, origin, at, response);
            if is_down {
                self.drag = Some(Drag { gesture, origin })
            } else {
                self.end_gesture(ui, gesture, at, context, actions)
            }
        }
        let under = self.cards.card_at(at).map(|card| &self.cards.all[card]);
        if response.clicked()
            || response.secondary_clicked()
                && under.is_some_and(|card| !context.selection.contains(&card.name))
        {
            let mut selection =
                if ui.input(|input| input.modifiers.shift) { context.selection.to_vec() } else { Vec::new() };
            if let Some(card) =
                under.filter(|card| selection.extract_if(.., |name| *name == card.name).count() == 0)
            {
                selection.push(card.name.clone());
            }
            actions.select = Some(selection);
        }
        match under.filter(|_| widgets::is_double_clicked(response)) {
            Some(card) if card.kind == CardKind::Group => {
                actions.enter = Some([&context.scope.path[..], std::slice::from_ref(&card.name)].concat())
            }
            Some(card) => self.rename(&card.name.clone()),
            None => {}
        }
    }

    fn begin_gesture(
        &self,
        ui: &egui::Ui,
        button: PointerButton,
        at: Pos2,
        context: PanelContext,
        actions: &mut Actions,
    ) -> Gesture {
        let modifiers = ui.input(|input| input.modifiers);
        let is_cutting = modifiers.command || ui.input(|input| input.key_down(Key::Y));
        let is_corner =
            |card: &Card| card.is_annotation() && card.rect.max.distance(at) < 1.5 * self.pick_radius();
        if is_cutting {
            Gesture::Cut(vec![at], Vec::new())
        } else if modifiers.alt || button != PointerButton::Primary {
            Gesture::Pan
        } else if let Some(pin) = self.cards.pin_near(at, self.pick_radius()) {
            let is_single = pin.side == INPUT && !self.cards.port(pin).many;
            let held = self.cards.links.iter().copied().find(|link| is_single && link.to == pin);
            Gesture::Wire(held.map_or(pin, |link| link.from), held)
        } else if let Some(card) = self.cards.all.iter().rposition(is_corner) {
            Gesture::Resize(card)
        } else if let Some(card) = self.cards.card_at(at) {
            let name = &self.cards.all[card].name;
            let others = context
                .selection
                .iter()
                .filter(|other| *other != name && (modifiers.shift || context.selection.contains(name)));
            let selection: Vec<String> = others.chain([name]).cloned().collect();
            Gesture::Move(self.cards.moved_with(actions.select.insert(selection)), Vec2::ZERO)
        } else {
            Gesture::Box(at)
        }
    }

    fn continue_gesture(&mut self, gesture: &mut Gesture, origin: Pos2, at: Pos2, response: &Response) {
        match gesture {
            Gesture::Pan => {
                self.to_screen.translation += response.drag_delta();
                self.fitted_to = None;
            }
            Gesture::Move(moving, so_far) => {
                let step = (at - origin).round() - std::mem::replace(so_far, (at - origin).round());
                for (card, _) in self.cards.all.iter_mut().zip(moving).filter(|(_, moves)| **moves) {
                    card.rect = card.rect.translate(step);
                }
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

    /// The link that a moved card would be spliced into, if only one card moves.
    pub(super) fn insertion(&self, moving: &[bool]) -> Option<Insertion> {
        let card = moving.iter().position(|moves| *moves)?;
        self.cards.insertion(card).filter(|_| !moving[card + 1..].contains(&true))
    }

    /// The pin that a wire from `from` would end on.
    pub(super) fn target_pin(&self, from: Pin, at: Pos2) -> Option<Pin> {
        let pin = self.cards.pin_near(at, self.pick_radius()).filter(|pin| pin.side != from.side);
        pin.or_else(|| self.cards.pin_for(self.cards.card_at(at)?, from)).filter(|pin| pin.card != from.card)
    }

    fn end_gesture(
        &mut self,
        ui: &egui::Ui,
        gesture: Gesture,
        at: Pos2,
        context: PanelContext,
        actions: &mut Actions,
    ) {
        let cards = &self.cards;
        let mut commands = Vec::new();
        match gesture {
            Gesture::Pan => {}
            Gesture::Box(origin) => {
                let area = Rect::from_two_pos(origin, at);
                let kept = context.selection.iter().filter(|_| ui.input(|input| input.modifiers.shift));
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
                    self.insertion(&moving)
                        .into_iter()
                        .flat_map(|insertion| cards.insert(context.document(), insertion)),
                );
            }
            Gesture::Resize(card) => {
                commands.extend(edits::resize(&cards.all[card].name, cards.all[card].rect))
            }
            Gesture::Cut(_, crossed) => commands.extend(crossed.into_iter().map(|link| cards.cut(link))),
            Gesture::Wire(from, held) => {
                let target_pin = self.target_pin(from, at);
                let card = cards.card_at(at).filter(|&card| !cards.all[card].is_annotation());
                commands.extend(held.filter(|link| Some(link.to) != target_pin).map(|link| cards.cut(link)));
                match (target_pin, card) {
                    (Some(to), _) => commands.push(cards.connect(from, to)),
                    (None, Some(card)) if card != from.card => {
                        let name = &cards.all[card].name;
                        let carried_type = cards.port(from).port_type.name;
                        actions.error = Some(format!("`{name}` has no port for {carried_type}"));
                    }
                    (None, None) if held.is_none() => {
                        self.open_add_menu(self.to_screen * at, Some(from), context)
                    }
                    _ => {}
                }
            }
        }
        if !commands.is_empty() {
            self.edit(commands, context, actions);
        }
    }
}
