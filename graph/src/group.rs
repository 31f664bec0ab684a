//! Groups: graphs that stand as one node. A definition is a document whose controls are the node's parameters.

use std::sync::Arc;

use crate::descriptor::{Descriptor, Input, Output, PortType};
use crate::diagnostic::{Diagnostic, unknown};
use crate::document::{DEEPEST, Document, Node, Wire};
use crate::registry::Registry;

/// An input or an output of a node of any kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    pub name: String,
    pub port_type: PortType,
    pub many: bool,
    pub help: &'static str,
}

impl Port {
    /// One that takes anything.
    pub fn loose(name: &str, help: &'static str) -> Self {
        Self { name: name.to_owned(), port_type: PortType::ANY, many: true, help }
    }
}

impl Document {
    /// What is inside a node of `type_id`, with paths as this document would write them. `None` if that is no group's type.
    pub fn definition(&self, registry: &Registry, type_id: &str) -> Option<Result<Self, Diagnostic>> {
        if let Some(path) = type_id.strip_prefix(Node::ASSET) {
            return Some(
                registry.asset(&self.resolve(path)).map(|asset| asset.moved_to(self.path(), registry)),
            );
        }
        let name = type_id.strip_prefix(Node::GROUP)?;
        Some(self.group(name).ok_or_else(|| Diagnostic::error(unknown("group", name, self.groups()))))
    }

    /// The inputs and the outputs of a node.
    pub fn ports(&self, registry: &Registry, name: &str) -> [Vec<Port>; 2] {
        let Some(node) = self.nodes.get(name) else { return Default::default() };
        let declared = |descriptor: &Arc<Descriptor>| {
            let input = |input: &Input| Port {
                name: input.name.into(),
                port_type: input.port_type,
                many: input.many,
                help: input.help,
            };
            let output = |output: &Output| self.outlet(registry, output.name, &Wire::new(name, output.name));
            [descriptor.inputs.iter().map(input).collect(), descriptor.outputs.iter().map(output).collect()]
        };
        match (registry.find(&node.type_id), node.type_id.as_str()) {
            (Some(descriptor), _) => declared(descriptor),
            (_, Node::INLETS) => [Vec::new(), self.inlets(registry)],
            (_, Node::OUTLETS) => [self.outlets(registry), Vec::new()],
            _ => match self.definition(registry, &node.type_id) {
                Some(Ok(inside)) => [inside.inlets(registry), inside.outlets(registry)],
                _ => Default::default(),
            },
        }
    }

    /// Each wire that comes in from outside, with the node and the input that it feeds.
    fn arrivals(&self) -> impl Iterator<Item = (&Wire, &Node, &str)> {
        let is_inlet =
            |wire: &Wire| self.nodes.get(&wire.node).is_some_and(|from| from.type_id == Node::INLETS);
        let wires = self.nodes.values().flat_map(|node| {
            node.inputs
                .iter()
                .flat_map(move |(input, wires)| wires.iter().map(move |wire| (wire, node, input.as_str())))
        });
        wires.filter(move |(wire, ..)| is_inlet(wire))
    }

    /// Of a definition, as its node's inputs.
    pub fn inlets(&self, registry: &Registry) -> Vec<Port> {
        let mut ports: Vec<Port> = Vec::new();
        for (wire, ..) in self.arrivals() {
            if ports.iter().all(|known| known.name != wire.port) {
                ports.push(self.inlet(registry, &wire.port, DEEPEST));
            }
        }
        ports
    }

    /// It is like the first input that it feeds.
    fn inlet(&self, registry: &Registry, name: &str, depth: usize) -> Port {
        let fed = self.arrivals().find(|(wire, ..)| wire.port == name).filter(|_| depth > 0);
        let like = fed.and_then(|(_, node, input)| match registry.find(&node.type_id) {
            Some(descriptor) => {
                descriptor.find_input(input).map(|input| (input.port_type, input.many, input.help))
            }
            None => {
                let port = self.definition(registry, &node.type_id)?.ok()?.inlet(registry, input, depth - 1);
                Some((port.port_type, port.many, port.help))
            }
        });
        like.map_or(Port::loose(name, ""), |(port_type, many, help)| Port {
            name: name.into(),
            port_type,
            many,
            help,
        })
    }

    /// The wires that leave a definition, by the outputs of its node.
    pub(crate) fn departures(&self) -> impl Iterator<Item = (&String, &Vec<Wire>)> {
        self.nodes.values().filter(|node| node.type_id == Node::OUTLETS).flat_map(|node| &node.inputs)
    }

    /// Of a definition, as its node's outputs.
    pub fn outlets(&self, registry: &Registry) -> Vec<Port> {
        self.departures()
            .filter_map(|(name, wires)| Some(self.outlet(registry, name, wires.first()?)))
            .collect()
    }

    fn outlet(&self, registry: &Registry, name: &str, from: &Wire) -> Port {
        let port_type = self.carried(registry, from, DEEPEST).unwrap_or(PortType::ANY);
        Port { name: name.into(), port_type, many: false, help: "" }
    }

    /// What an output carries, looking through switches and into groups.
    pub(crate) fn carried(&self, registry: &Registry, from: &Wire, depth: usize) -> Option<PortType> {
        let mut from = from;
        for _ in 0..=self.nodes.len() {
            let node = self.nodes.get(&from.node)?;
            let port_type = match registry.find(&node.type_id) {
                Some(descriptor) => descriptor.find_output(&from.port)?.port_type,
                None if node.type_id == Node::INLETS => {
                    return Some(self.inlet(registry, &from.port, depth).port_type);
                }
                None => {
                    let inside = self.definition(registry, &node.type_id)?.ok()?;
                    let (_, wires) = inside.departures().find(|(name, _)| **name == from.port)?;
                    return inside.carried(registry, wires.first()?, depth.checked_sub(1)?);
                }
            };
            match node.inputs.values().flatten().next() {
                Some(first) if port_type == PortType::ANY => from = first,
                _ => return Some(port_type),
            }
        }
        None
    }
}
