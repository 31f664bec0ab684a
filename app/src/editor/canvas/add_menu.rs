//! The nodes that can be added, and those of them that fit a loose wire.

use flotsam_graph::{Document, Node, Port, PortType, Registry};

use super::cards::{OUTPUT, are_compatible, group_title};
use crate::editor::search::Choice;

/// A type of node, and the port of it that takes the loose wire.
#[derive(Clone)]
pub struct NodeChoice {
    pub type_id: String,
    pub port: Option<String>,
}

/// A wire that was dropped on empty canvas.
#[derive(Clone, Copy)]
pub struct LooseWire {
    pub port_type: PortType,
    /// The side of the new node that it needs.
    pub side: usize,
}

pub fn node_choices(
    document: &Document,
    registry: &Registry,
    loose: Option<LooseWire>,
) -> Vec<Choice<NodeChoice>> {
    let choice = |type_id: &str, title: String, category: &str, help: String| {
        let port = match loose {
            Some(wire) => Some(port_for(document, registry, type_id, wire.port_type, wire.side)?),
            None => None,
        };
        let value = NodeChoice { type_id: type_id.to_owned(), port };
        Some(Choice { title, aside: category.to_owned(), help, value })
    };
    let plain = registry.iter().filter_map(|descriptor| {
        let help = format!("{} ({})", descriptor.help, descriptor.id);
        choice(descriptor.id, descriptor.title.to_owned(), descriptor.category, help)
    });
    let shipped =
        registry.files().filter(|path| path.parent().is_some_and(|folder| folder.ends_with("assets")));
    let mut groups: Vec<String> =
        shipped.map(|path| format!("{}{}", Node::ASSET, document.relative(&path))).collect();
    groups.extend(document.groups().map(|name| format!("{}{name}", Node::GROUP)));
    for node in document.nodes().values().filter(|node| node.is_group()) {
        if !groups.contains(&node.type_id) {
            groups.push(node.type_id.clone());
        }
    }
    let groups = groups.iter().filter_map(|type_id| {
        let category = if type_id.starts_with(Node::ASSET) { "Assets" } else { "Groups" };
        choice(type_id, group_title(type_id), category, format!("A group of nodes ({type_id})"))
    });
    plain.chain(groups).collect()
}

fn port_for(
    document: &Document,
    registry: &Registry,
    type_id: &str,
    carried_type: PortType,
    side: usize,
) -> Option<String> {
    let ports: Vec<(String, PortType)> = match registry.find(type_id) {
        Some(descriptor) if side == OUTPUT => {
            descriptor.outputs.iter().map(|port| (port.name.into(), port.port_type)).collect()
        }
        Some(descriptor) => descriptor.inputs.iter().map(|port| (port.name.into(), port.port_type)).collect(),
        None => {
            let inside = document.definition(registry, type_id)?.ok()?;
            let ports = if side == OUTPUT { inside.outlets(registry) } else { inside.inlets(registry) };
            ports.into_iter().map(|Port { name, port_type, .. }| (name, port_type)).collect()
        }
    };
    let mut fitting = ports
        .into_iter()
        .filter(|(_, port_type)| are_compatible(*port_type, carried_type))
        .map(|(name, _)| name);
    // A joint's `first` may be left to the world, and its `second` may not.
    let first = fitting.next()?;
    Some(fitting.next().filter(|next| next == "second").unwrap_or(first))
}
