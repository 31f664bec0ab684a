//! Groups: graphs that stand as one node. A definition is a document whose controls are the node's parameters.

use std::sync::Arc;

use crate::descriptor::{Descriptor, Input, Output};
use crate::diagnostic::{Diagnostic, unknown};
use crate::document::{Document, MAX_GROUP_DEPTH, Node, Wire};
use crate::port::PortType;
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
    /// A port that takes any number of wires of any type.
    pub fn loose(name: &str, help: &'static str) -> Self {
        Self { name: name.to_owned(), port_type: PortType::ANY, many: true, help }
    }

    fn of_input(input: &Input) -> Self {
        Self { name: input.name.into(), port_type: input.port_type, many: input.many, help: input.help }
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
            let output = |output: &Output| self.outlet(registry, output.name, &Wire::new(name, output.name));
            [
                descriptor.inputs.iter().map(Port::of_input).collect(),
                descriptor.outputs.iter().map(output).collect(),
            ]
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
    fn incoming_wires(&self) -> impl Iterator<Item = (&Wire, &Node, &str)> {
        let is_inlet =
            |wire: &Wire| self.nodes.get(&wire.node).is_some_and(|from| from.type_id == Node::INLETS);
        let wires = self.nodes.values().flat_map(|node| {
            node.inputs
                .iter()
                .flat_map(move |(input, wires)| wires.iter().map(move |wire| (wire, node, input.as_str())))
        });
        wires.filter(move |(wire, ..)| is_inlet(wire))
    }

    /// The inputs of a node that stands for this definition.
    pub fn inlets(&self, registry: &Registry) -> Vec<Port> {
        let mut ports: Vec<Port> = Vec::new();
        for (wire, ..) in self.incoming_wires() {
            if ports.iter().all(|known| known.name != wire.port) {
                ports.push(self.inlet(registry, &wire.port, MAX_GROUP_DEPTH));
            }
        }
        ports
    }

    /// An inlet takes its type and its help from the first input that it feeds.
    fn inlet(&self, registry: &Registry, name: &str, depth: usize) -> Port {
        let fed = self.incoming_wires().find(|(wire, ..)| wire.port == name).filter(|_| depth > 0);
        let like = fed.and_then(|(_, node, input)| match registry.find(&node.type_id) {
            Some(descriptor) => descriptor.find_input(input).map(Port::of_input),
            None => Some(self.definition(registry, &node.type_id)?.ok()?.inlet(registry, input, depth - 1)),
        });
        like.map_or(Port::loose(name, ""), |port| Port { name: name.into(), ..port })
    }

    /// The wires that leave a definition, by the outputs of its node.
    pub(crate) fn outgoing_wires(&self) -> impl Iterator<Item = (&String, &Vec<Wire>)> {
        self.nodes.values().filter(|node| node.type_id == Node::OUTLETS).flat_map(|node| &node.inputs)
    }

    /// The outputs of a node that stands for this definition.
    pub fn outlets(&self, registry: &Registry) -> Vec<Port> {
        self.outgoing_wires()
            .filter_map(|(name, wires)| Some(self.outlet(registry, name, wires.first()?)))
            .collect()
    }

    fn outlet(&self, registry: &Registry, name: &str, from: &Wire) -> Port {
        let port_type = self.carried_type(registry, from, MAX_GROUP_DEPTH).unwrap_or(PortType::ANY);
        Port { name: name.into(), port_type, many: false, help: "" }
    }

    /// What an output carries, looking through switches and into groups.
    pub(crate) fn carried_type(&self, registry: &Registry, from: &Wire, depth: usize) -> Option<PortType> {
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
                    let (_, wires) = inside.outgoing_wires().find(|(name, _)| **name == from.port)?;
                    return inside.carried_type(registry, wires.first()?, depth.checked_sub(1)?);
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
