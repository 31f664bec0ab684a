//! What the canvas remembers from pass to pass.

use std::sync::Arc;

use eframe::egui::emath::TSTransform;
use eframe::egui::{self, Pos2, Rect, Vec2, vec2};
use flotsam_graph::{Command, Document};

use super::add_menu::{self, LooseWire, NodeChoice};
use super::cards::{CardKind, Cards, HEADER, INPUT, Link, Pin, WIDTH};
use super::layout;
use crate::editor::context::{Actions, PanelContext};
use crate::editor::search::Search;

/// The limits of the canvas's scale, in points on the screen for each unit of the canvas.
pub const MIN_ZOOM: f32 = 0.06;
pub const MAX_ZOOM: f32 = 2.0;

/// What a drag does. Its positions are in canvas coordinates.
pub enum Gesture {
    Pan,
    /// Selects with a box from this corner.
    Box(Pos2),
    /// Whether each card moves, and how far they have moved.
    Move(Vec<bool>, Vec2),
    Resize(usize),
    /// The pin that the wire hangs from, and the link that was picked up for it.
    Wire(Pin, Option<Link>),
    /// The cutting stroke so far, and the links that it has crossed.
    Cut(Vec<Pos2>, Vec<Link>),
}

pub struct Drag {
    pub gesture: Gesture,
    pub origin: Pos2,
}

#[derive(Clone, Copy)]
pub struct Press {
    pub origin: Pos2,
    pub button: egui::PointerButton,
}

/// A node's name, or an annotation's text, while it is being typed.
pub struct Renaming {
    pub name: String,
    pub typed: String,
}

pub struct AddMenu {
    pub search: Search<NodeChoice>,
    pub place: Pos2,
    /// The pin of the loose wire that it was opened by.
    pub from: Option<Pin>,
}

#[derive(Default)]
pub struct Canvas {
    pub(super) cards: Cards,
    /// The path of the scope that was shown last.
    scope_path: Vec<String>,
    /// The graph that the cards were made from.
    pub(super) shown: Option<Arc<Document>>,
    pub(super) area: Option<Rect>,
    pub(super) to_screen: TSTransform,
    /// The size that the view was last fitted to, until the user moves it. It is fitted again when that changes.
    pub(super) fitted_to: Option<Vec2>,
    pub(super) has_been_fitted: bool,
    /// A button that is down, until that becomes a gesture.
    pub(super) press: Option<Press>,
    pub(super) drag: Option<Drag>,
    pub(super) menu: Option<AddMenu>,
    pub(super) renaming: Option<Renaming>,
}

impl Canvas {
    /// Whether it has the keyboard.
    pub fn is_busy(&self) -> bool {
        self.menu.is_some() || self.drag.is_some()
    }

    /// Fits the view to the nodes when they are next drawn.
    pub fn refit(&mut self) {
        self.has_been_fitted = false;
    }

    /// Makes the cards again if the graph has changed, and fits the view to another scope.
    pub(super) fn follow(&mut self, context: PanelContext) {
        let scope = context.scope;
        if self.scope_path != scope.path {
            self.scope_path.clone_from(&scope.path);
            self.refit();
        }
        if !self.shown.as_ref().is_some_and(|shown| Arc::ptr_eq(shown, &scope.document)) {
            self.shown = Some(scope.document.clone());
            // Gestures and loose wires hold indices of cards, which are about to change.
            self.drag = None;
            self.menu.take_if(|menu| menu.from.is_some());
            self.cards = layout::placed_cards(context.document(), context.registry);
        }
    }

    pub(super) fn edit(
        &mut self,
        commands: impl IntoIterator<Item = Command>,
        context: PanelContext,
        actions: &mut Actions,
    ) {
        actions.commands.extend(self.cards.store_positions(context.document()).into_iter().chain(commands));
        // If the edit is refused, cards that a drag has moved go back.
        self.shown = None;
    }

    pub(super) fn fit(&mut self, rect: Rect) {
        let Some(area) = self.area else { return };
        let all =
            if rect.is_finite() { rect.expand(26.0) } else { Rect::from_min_size(Pos2::ZERO, area.size()) };
        let scale = (area.size() / all.size()).min_elem().clamp(MIN_ZOOM, 1.0);
        self.to_screen = TSTransform::new(area.center().to_vec2() - scale * all.center().to_vec2(), scale);
        self.fitted_to = None;
    }

    pub(super) fn rename(&mut self, name: &str) {
        self.renaming = self.cards.all.iter().find(|card| card.name == name).map(|card| match &card.kind {
            CardKind::Note(text, _) | CardKind::Frame(text, _) => {
                Renaming { name: name.to_owned(), typed: text.clone() }
            }
            _ => Renaming { name: name.to_owned(), typed: name.to_owned() },
        });
    }

    /// `place` is on the screen.
    pub(super) fn open_add_menu(&mut self, place: Pos2, from: Option<Pin>, context: PanelContext) {
        let loose =
            from.map(|pin| LooseWire { port_type: self.cards.port(pin).port_type, side: 1 - pin.side });
        let prompt = if from.is_some() { "Nodes that fit" } else { "Search nodes" };
        let search =
            Search::new(prompt, place, add_menu::node_choices(context.document(), context.registry, loose));
        // A node that is to feed the pin ends where the wire was dropped.
        let shift =
            from.map_or(Vec2::ZERO, |pin| vec2(if pin.side == INPUT { WIDTH } else { 0.0 }, HEADER + 12.0));
        self.menu = Some(AddMenu { search, place: self.to_screen.inverse() * place - shift, from });
    }
}
