//! The shapes of nodes and wires on the canvas, worked out once for each state of the document.

use eframe::egui::{Color32, Pos2, Rect, Vec2, pos2, vec2};
use flotsam_graph::{Document, Node, Port, PortType, Registry, Value};

pub const WIDTH: f32 = 138.0;
pub const HEADER: f32 = 25.0;
pub const ROW: f32 = 18.0;
/// The name of the spare pin through which a group gains an input or an output.
pub const SPARE_PIN: &str = "+";
pub const INPUT: usize = 0;
pub const OUTPUT: usize = 1;

#[derive(Clone, PartialEq)]
pub enum CardKind {
    Node,
    Group,
    /// An annotation, with its text and its tint. So is a frame.
    Note(String, Color32),
    Frame(String, Color32),
}

pub struct Card {
    pub name: String,
    pub title: String,
    pub help: &'static str,
    pub kind: CardKind,
    pub rect: Rect,
    /// Inputs and outputs. Those that its type lacks are there too, if wires name them.
    pub ports: [Vec<Port>; 2],
    pub is_bypassed: bool,
}

impl Card {
    pub fn is_frame(&self) -> bool {
        matches!(self.kind, CardKind::Frame(..))
    }

    pub fn is_annotation(&self) -> bool {
        matches!(self.kind, CardKind::Frame(..) | CardKind::Note(..))
    }

    /// What a click must hit. A frame leaves its inside to the nodes there.
    pub fn hit_rect(&self) -> Rect {
        if self.is_frame() { self.rect.with_max_y(self.rect.top() + HEADER) } else { self.rect }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pin {
    pub card: usize,
    /// [`INPUT`] or [`OUTPUT`].
    pub side: usize,
    pub port: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Link {
    pub from: Pin,
    pub to: Pin,
}

/// Cards are in the order of the document's nodes.
#[derive(Default)]
pub struct Cards {
    pub all: Vec<Card>,
    pub links: Vec<Link>,
}

pub fn are_compatible(a: PortType, b: PortType) -> bool {
    a == b || a == PortType::ANY || b == PortType::ANY
}

/// What a group node's type is called.
pub fn group_title(type_id: &str) -> String {
    let name = type_id.split_once(':').map_or(type_id, |(_, rest)| rest.rsplit('/').next().unwrap_or(rest));
    crate::editor::theme::title(name.trim_end_matches(".ron"))
}

fn card(name: &str, node: &Node, document: &Document, registry: &Registry) -> Card {
    let descriptor = registry.find(&node.type_id);
    let mut ports = document.ports(registry, name);
    if let [[input], [output]] = ports.each_mut().map(Vec::as_mut_slice)
        && input.port_type == PortType::ANY
    {
        input.port_type = output.port_type;
    }
    let value = |param: &str| match node.params.get(param) {
        Some(flotsam_graph::Param::Value(value)) => Some(value.clone()),
        _ => Some(descriptor?.find_param(param)?.default.clone()),
    };
    let (title, help) = match (descriptor, node.type_id.as_str()) {
        (Some(found), _) => (found.title.to_owned(), found.help),
        (_, Node::INLETS) => ("Group inputs".into(), "Wire + to a node to give the group another input."),
        (_, Node::OUTLETS) => ("Group outputs".into(), "Wire a node to + to give the group another output."),
        _ if node.is_group() => (group_title(&node.type_id), "A group. Double-click it to go inside."),
        (_, other) => (other.to_owned(), "There is no such type of node."),
    };
    if node.is_group_boundary() {
        let side = if node.type_id == Node::INLETS { OUTPUT } else { INPUT };
        ports[side].push(Port::loose(SPARE_PIN, help));
    }
    let mut kind = if node.is_group() { CardKind::Group } else { CardKind::Node };
    let mut size = Vec2::ZERO;
    if descriptor.is_some_and(|found| found.category == Registry::LAYOUT) {
        let text = value("text").map_or_else(String::new, |value| {
            if let Value::Text(text) = value { text } else { value.to_string() }
        });
        let parts = if let Some(Value::Vector(parts)) = value("colour") { parts } else { [0.6; 3] };
        let [red, green, blue] = parts.map(|part| (255.0 * part) as u8);
        kind = if node.type_id == "frame" { CardKind::Frame } else { CardKind::Note }(
            text,
            Color32::from_rgb(red, green, blue),
        );
        size = ["width", "height"]
            .map(|side| {
                if let Some(Value::Number(length)) = value(side) {
                    length.clamp(40.0, 1e6) as f32
                } else {
                    100.0
                }
            })
            .into();
    }
    Card {
        name: name.to_owned(),
        title,
        help,
        kind,
        rect: Rect::from_min_size(Pos2::ZERO, size),
        ports,
        is_bypassed: node.bypass,
    }
}

impl Cards {
    /// Every card has its size, and its top left corner at the origin.
    pub fn at_origin(document: &Document, registry: &Registry) -> Self {
        let nodes = document.nodes();
        let mut cards = Self {
            all: nodes.iter().map(|(name, node)| card(name, node, document, registry)).collect(),
            links: Vec::new(),
        };
        for (target, node) in nodes.values().enumerate() {
            for (input, wires) in &node.inputs {
                let to = cards.pin_named(target, INPUT, input);
                for (source, wire) in
                    wires.iter().filter_map(|wire| Some((nodes.get_index_of(&wire.node)?, wire)))
                {
                    let from = cards.pin_named(source, OUTPUT, &wire.port);
                    cards.links.push(Link { from, to });
                }
            }
        }
        for card in cards.all.iter_mut().filter(|card| !card.is_annotation()) {
            let rows = card.ports[INPUT].len().max(card.ports[OUTPUT].len()).max(1);
            card.rect.max = pos2(WIDTH, HEADER + ROW * rows as f32 + 6.0);
        }
        cards
    }

    fn pin_named(&mut self, card: usize, side: usize, name: &str) -> Pin {
        let ports = &mut self.all[card].ports[side];
        let port = ports.iter().position(|port| port.name == name).unwrap_or_else(|| {
            ports.push(Port::loose(name, "This node has no such port."));
            ports.len() - 1
        });
        Pin { card, side, port }
    }

    pub fn port(&self, pin: Pin) -> &Port {
        &self.all[pin.card].ports[pin.side][pin.port]
    }

    pub fn pins(&self, card: usize) -> impl Iterator<Item = Pin> {
        [INPUT, OUTPUT].into_iter().flat_map(move |side| {
            (0..self.all[card].ports[side].len()).map(move |port| Pin { card, side, port })
        })
    }

    pub fn pin_position(&self, pin: Pin) -> Pos2 {
        let rect = self.all[pin.card].rect;
        pos2(
            if pin.side == INPUT { rect.left() } else { rect.right() },
            rect.top() + HEADER + 3.0 + ROW * (pin.port as f32 + 0.5),
        )
    }

    pub fn path(&self, link: Link) -> impl Iterator<Item = Pos2> {
        curve(self.pin_position(link.from), self.pin_position(link.to), 16)
    }

    pub fn card_at(&self, at: Pos2) -> Option<usize> {
        let hit = |is_frame: bool| {
            self.all.iter().rposition(|card| card.is_frame() == is_frame && card.hit_rect().contains(at))
        };
        hit(false).or_else(|| hit(true))
    }

    pub fn pin_near(&self, at: Pos2, pick_radius: f32) -> Option<Pin> {
        let near = (0..self.all.len())
            .filter(|&card| self.all[card].rect.expand(pick_radius).contains(at))
            .flat_map(|card| self.pins(card));
        let gap = |pin: &Pin| self.pin_position(*pin).distance(at);
        near.filter(|pin| gap(pin) < pick_radius).min_by(|a, b| gap(a).total_cmp(&gap(b)))
    }

    /// The wires that cross the line between two points.
    pub fn crossed(&self, [a, b]: [Pos2; 2]) -> impl Iterator<Item = Link> {
        let side = |from: Pos2, to: Pos2, point: Pos2| (to - from).rot90().dot(point - from) > 0.0;
        let crosses = move |pair: &[Pos2]| {
            side(a, b, pair[0]) != side(a, b, pair[1])
                && side(pair[0], pair[1], a) != side(pair[0], pair[1], b)
        };
        self.links
            .iter()
            .copied()
            .filter(move |&link| self.path(link).collect::<Vec<_>>().windows(2).any(crosses))
    }

    pub fn bounds(&self, wanted: impl Fn(&Card) -> bool) -> Rect {
        self.all.iter().filter(|card| wanted(card)).fold(Rect::NOTHING, |all, card| all.union(card.rect))
    }
}

/// The points of a wire: a cubic Bézier curve that leaves to the right and arrives from the left.
pub fn curve(from: Pos2, to: Pos2, pieces: usize) -> impl Iterator<Item = Pos2> {
    let lead = vec2((0.5 * (to.x - from.x).abs()).max(0.25 * (to.y - from.y).abs()).min(120.0), 0.0);
    (0..=pieces).map(move |piece| {
        let share = piece as f32 / pieces as f32;
        let [a, b, c] =
            [[from, from + lead], [from + lead, to - lead], [to - lead, to]].map(|[a, b]| a.lerp(b, share));
        a.lerp(b, share).lerp(b.lerp(c, share), share)
    })
}
