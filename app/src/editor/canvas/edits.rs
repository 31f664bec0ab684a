//! What gestures on the canvas mean, as commands.

use eframe::egui::{Pos2, Rect, Vec2, vec2};
use flotsam_graph::{Command, Document, Node, Value, Wire};

use super::cards::{
    Card, Cards, HEADER, INPUT, Link, OUTPUT, Pin, SPARE_PIN, WIDTH, are_compatible, group_title,
};
use super::layout;
use crate::editor::scope::Owner;

/// The space between a frame and its nodes.
const PADDING: f32 = 22.0;

/// Makes a note or a frame cover `rect`.
pub fn resize(name: &str, rect: Rect) -> [Command; 3] {
    let side = |side: &str, length: f32| {
        Owner::Node(name.to_owned()).set(side, Some(Value::Number(length.round().into()).into()))
    };
    [
        Command::MoveNode { name: name.to_owned(), to: rect.min.into() },
        side("width", rect.width().max(60.0)),
        side("height", rect.height().max(40.0)),
    ]
}

/// A frame for the nodes in `rect`.
pub fn frame_around(rect: Rect) -> Rect {
    Rect::from_min_max(rect.min - vec2(PADDING, PADDING + HEADER), rect.max + Vec2::splat(PADDING))
}

/// A link that a loose card could be spliced into.
pub struct Insertion {
    pub link: Link,
    /// The card's input and output that would take the two halves.
    pub pins: [Pin; 2],
}

impl Cards {
    /// Gives every node the place that it is shown at, so that an edit does not lay them out afresh.
    pub fn store_positions(&self, document: &Document) -> Vec<Command> {
        let unplaced = self
            .all
            .iter()
            .filter(|card| document.nodes().get(&card.name).is_some_and(|node| node.at.is_none()));
        unplaced.map(|card| Command::MoveNode { name: card.name.clone(), to: card.rect.min.into() }).collect()
    }

    /// The nearest place to `wanted` where a new node covers no other.
    pub fn free_spot_near(&self, wanted: Pos2) -> Pos2 {
        let is_free = |place: &Pos2| {
            let rect = Rect::from_min_size(*place, vec2(WIDTH, 60.0));
            self.all.iter().all(|card| card.is_frame() || !card.rect.expand(6.0).intersects(rect))
        };
        let shifts =
            (0..60u8).map(|step| 20.0 * f32::from(step.div_ceil(2)) * if step % 2 == 0 { -1.0 } else { 1.0 });
        shifts.map(|shift| wanted + vec2(0.0, shift)).find(is_free).unwrap_or(wanted).round()
    }

    /// The name of a port. A spare one gets a new name, after the port that it is wired to.
    pub fn port_name(&self, pin: Pin, partner: &str) -> String {
        let current = &self.port(pin).name;
        let ports = &self.all[pin.card].ports[pin.side];
        let names = [partner.to_owned()].into_iter().chain((2..).map(|number| format!("{partner}_{number}")));
        let free = || {
            names
                .clone()
                .find(|name| name != SPARE_PIN && ports.iter().all(|port| port.name != *name))
                .unwrap_or_default()
        };
        if current == SPARE_PIN { free() } else { current.clone() }
    }

    /// The source, and the node and the input that it feeds.
    fn ends(&self, Link { from, to }: Link) -> (Wire, String, String) {
        let source = Wire::new(&self.all[from.card].name, &self.port_name(from, &self.port(to).name));
        (source, self.all[to.card].name.clone(), self.port_name(to, &self.port(from).name))
    }

    pub fn connect(&self, a: Pin, b: Pin) -> Command {
        let (from, node, input) =
            self.ends(if a.side == OUTPUT { Link { from: a, to: b } } else { Link { from: b, to: a } });
        Command::Connect { from, node, input }
    }

    pub fn cut(&self, link: Link) -> Command {
        let (from, node, input) = self.ends(link);
        Command::Disconnect { from, node, input }
    }

    /// The pin of `card` that a wire from `other` should go to: one that fits, and is free if any is.
    pub fn pin_for(&self, card: usize, other: Pin) -> Option<Pin> {
        let fitting = || {
            self.pins(card).filter(move |pin| {
                pin.side != other.side
                    && are_compatible(self.port(*pin).port_type, self.port(other).port_type)
            })
        };
        fitting()
            .find(|pin| self.port(*pin).many || self.links.iter().all(|link| link.to != *pin))
            .or_else(|| fitting().next())
    }

    /// The nearest link that an unwired card lies across and fits into.
    pub fn insertion(&self, card: usize) -> Option<Insertion> {
        let rect = self.all[card].rect;
        let is_loose = self.links.iter().all(|link| link.from.card != card && link.to.card != card);
        let crossed = self.crossed([rect.center_top(), rect.center_bottom()]).filter(|_| is_loose);
        let gap =
            |link: Link| self.path(link).map(|point| point.distance(rect.center())).fold(f32::MAX, f32::min);
        let fitting = crossed.filter_map(|link| {
            Some(Insertion { link, pins: [self.pin_for(card, link.from)?, self.pin_for(card, link.to)?] })
        });
        fitting.min_by(|a, b| gap(a.link).total_cmp(&gap(b.link)))
    }

    /// The new wire takes the old one's place among those of its input.
    pub fn insert(&self, document: &Document, Insertion { link, pins }: Insertion) -> [Command; 2] {
        let (old, node, input) = self.ends(link);
        let (new, ..) = self.ends(Link { from: pins[OUTPUT], to: link.to });
        let wires = document.nodes()[&node]
            .wires(&input)
            .iter()
            .map(|wire| if *wire == old { &new } else { wire }.clone())
            .collect();
        [self.connect(link.from, pins[INPUT]), Command::SetWires { node, input, wires }]
    }

    /// Whether each card is selected, or lies in a frame that is.
    pub fn moved_with(&self, selection: &[String]) -> Vec<bool> {
        let frames: Vec<Rect> = self
            .all
            .iter()
            .filter(|card| card.is_frame() && selection.contains(&card.name))
            .map(|card| card.rect)
            .collect();
        self.all
            .iter()
            .map(|card| {
                selection.contains(&card.name) || frames.iter().any(|frame| frame.contains_rect(card.rect))
            })
            .collect()
    }

    /// Lays out several selected nodes, or else all. Frames follow the nodes that they held.
    pub fn tidy(&self, selection: &[String]) -> Vec<Command> {
        let is_included =
            |card: &Card| !card.is_annotation() && (selection.len() < 2 || selection.contains(&card.name));
        let included: Vec<bool> = self.all.iter().map(is_included).collect();
        let places = layout::tidy(self, &included, self.bounds(is_included).min);
        let moved = || self.all.iter().zip(&places).filter(|(card, _)| is_included(card));
        let mut commands: Vec<_> = moved()
            .map(|(card, to)| Command::MoveNode { name: card.name.clone(), to: (*to).into() })
            .collect();
        for frame in self.all.iter().filter(|card| card.is_frame()) {
            let held = moved().filter(|(card, _)| frame.rect.contains_rect(card.rect));
            let all = held.map(|(card, to)| Rect::from_min_size(*to, card.rect.size())).reduce(Rect::union);
            commands.extend(all.into_iter().flat_map(|all| resize(&frame.name, frame_around(all))));
        }
        commands
    }
}

/// The command that adds a node of a type, and its name.
pub fn add(document: &Document, type_id: &str, place: Pos2) -> (Command, String) {
    let mut node = Node::new(type_id);
    let name = document.free_name(&group_title(type_id).to_lowercase());
    node.at = Some(place.into());
    (Command::AddNode { name: name.clone(), node }, name)
}
