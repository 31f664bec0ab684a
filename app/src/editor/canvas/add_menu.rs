//! The nodes that can be added, and those of them that fit a loose wire.

use flotsam_graph::{Document, Node, Port, PortType, Registry};

use super::cards::{OUTPUT, fits, group_title};
use crate::editor::search::Choice;

/// A type of node, and the port of it that takes the loose wire.
pub type Offer = (String, Option<String>);

/// `loose` is what the wire carries, and the side of the new node that it needs.
pub fn offers(
    document: &Document,
    registry: &Registry,
    loose: Option<(PortType, usize)>,
) -> Vec<Choice<Offer>> {
    let plain = registry.iter().map(|own| {
        (own.id.to_owned(), own.title.to_owned(), own.category, format!("{} ({})", own.help, own.id))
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
    let groups = groups.into_iter().map(|type_id| {
        let category = if type_id.starts_with(Node::ASSET) { "Assets" } else { "Groups" };
        (type_id.clone(), group_title(&type_id), category, format!("A group of nodes ({type_id})"))
    });
    let choice = |(type_id, title, category, help): (String, String, &str, String)| {
        let port = match loose {
            Some((carried, side)) => Some(port_for(document, registry, &type_id, carried, side)?),
            None => None,
        };
        Some(Choice { title, aside: category.to_owned(), help, value: (type_id, port) })
    };
    plain.chain(groups).filter_map(choice).collect()
}

fn port_for(
    document: &Document,
    registry: &Registry,
    type_id: &str,
    carried: PortType,
    side: usize,
) -> Option<String> {
    let ports: Vec<(String, PortType)> = match registry.find(type_id) {
        Some(own) if side == OUTPUT => {
            own.outputs.iter().map(|port| (port.name.into(), port.port_type)).collect()
        }
        Some(own) => own.inputs.iter().map(|port| (port.name.into(), port.port_type)).collect(),
        None => {
            let inside = document.definition(registry, type_id)?.ok()?;
            let ports = if side == OUTPUT { inside.outlets(registry) } else { inside.inlets(registry) };
            ports.into_iter().map(|Port { name, port_type, .. }| (name, port_type)).collect()
        }
    };
    let mut fitting = ports.into_iter().filter(|(_, own)| fits(*own, carried)).map(|(name, _)| name);
    // A joint's `first` may be left to the world, and its `second` may not.
    let first = fitting.next()?;
    Some(fitting.next().filter(|next| next == "second").unwrap_or(first))
}
