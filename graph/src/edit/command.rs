//! Edits to a document.

use std::sync::Arc;

use indexmap::IndexMap;

use super::collapse::{collapse, ungroup};
use crate::compile::wire_problem;
use crate::document::{Document, MAX_NODES, Node, Param, Wire, check_new_name};
use crate::expression::check_control_name;
use crate::registry::Registry;

/// A `param` of `None` goes back to the default, or removes a control.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    AddNode {
        name: String,
        node: Node,
    },
    RemoveNode {
        name: String,
    },
    RenameNode {
        name: String,
        to: String,
    },
    MoveNode {
        name: String,
        to: [f32; 2],
    },
    SetBypass {
        name: String,
        bypass: bool,
    },
    SetParam {
        node: String,
        name: String,
        param: Option<Param>,
    },
    SetControl {
        name: String,
        param: Option<Param>,
    },
    SetTimeline {
        name: String,
        param: Option<Param>,
    },
    /// Replaces the wire of an input that takes only one.
    Connect {
        from: Wire,
        node: String,
        input: String,
    },
    Disconnect {
        from: Wire,
        node: String,
        input: String,
    },
    /// All of an input's wires, in order.
    SetWires {
        node: String,
        input: String,
        wires: Vec<Wire>,
    },
    SetType {
        name: String,
        type_id: String,
    },
    /// Adds the nodes, controls and groups of `part`. [`Document::paste`] makes their names free.
    Merge {
        part: Box<Document>,
    },
    /// Makes a group of `nodes`, and puts a node of it in their place.
    Collapse {
        nodes: Vec<String>,
        name: String,
    },
    Ungroup {
        name: String,
    },
    /// Makes the group or the asset of a node a group of its own.
    Detach {
        name: String,
    },
    /// Edits the definition of one of the project's groups.
    Within {
        group: String,
        command: Box<Command>,
    },
}

impl Command {
    /// Edits `document`, or says why not and leaves it alone.
    pub fn apply(self, document: &mut Document, registry: &Registry) -> Result<(), String> {
        match self {
            Self::AddNode { name, node } => {
                check_new_name(document, &name)?;
                check_node_count(document, 1)?;
                document.nodes.insert(name, node);
            }
            Self::RemoveNode { name } => {
                document.nodes.shift_remove(&name).ok_or_else(|| missing(&name))?;
                document.retain_wires(|wire| wire.node != name);
                Arc::make_mut(&mut document.layout).move_node(&name, None);
            }
            Self::RenameNode { name, to } => {
                check_new_name(document, &to)?;
                let (index, _, node) =
                    document.nodes.shift_remove_full(&name).ok_or_else(|| missing(&name))?;
                document.nodes.shift_insert(index, to.clone(), node);
                let wires = document.wires_mut();
                wires.filter(|wire| wire.node == name).for_each(|wire| wire.node.clone_from(&to));
                Arc::make_mut(&mut document.layout).move_node(&name, Some(&to));
            }
            Self::MoveNode { name, to } => node_mut(document, &name)?.at = Some(to.map(f32::round)),
            Self::SetBypass { name, bypass } => node_mut(document, &name)?.bypass = bypass,
            Self::SetParam { node, name, param } => {
                let node = node_mut(document, &node)?;
                let spec = registry.find(&node.type_id).and_then(|descriptor| descriptor.find_param(&name));
                let is_default =
                    |param: &Param| spec.is_some_and(|spec| *param == Param::Value(spec.default.clone()));
                set(&mut node.params, name.clone(), param.filter(|param| !is_default(param)));
            }
            Self::SetControl { name, param } => {
                if param.is_some() {
                    check_control_name(&name)?;
                }
                set(&mut document.controls, name, param);
            }
            Self::SetTimeline { name, param } => set(&mut document.timeline, name, param),
            Self::Connect { from, node, input } => {
                if let Some(problem) = wire_problem(document, registry, &from, &node, &input) {
                    return Err(problem);
                }
                let [inputs, _] = document.ports(registry, &node);
                let many = inputs.iter().any(|port| port.name == input && port.many);
                let wires = node_mut(document, &node)?.inputs.entry(input).or_default();
                if !wires.contains(&from) {
                    if !many {
                        wires.clear();
                    }
                    wires.push(from);
                }
            }
            Self::Disconnect { from, node, input } => {
                let node = node_mut(document, &node)?;
                node.inputs.entry(input).or_default().retain(|wire| *wire != from);
                node.inputs.retain(|_, wires| !wires.is_empty());
            }
            Self::SetWires { node, input, wires } => {
                if let Some(problem) =
                    wires.iter().find_map(|from| wire_problem(document, registry, from, &node, &input))
                {
                    return Err(problem);
                }
                let node = node_mut(document, &node)?;
                node.inputs.insert(input, wires);
                node.inputs.retain(|_, wires| !wires.is_empty());
            }
            Self::SetType { name, type_id } => node_mut(document, &name)?.type_id = type_id,
            Self::Merge { part } => {
                part.nodes.keys().try_for_each(|name| check_new_name(document, name))?;
                check_node_count(document, part.nodes.len())?;
                document.merge(*part);
            }
            Self::Collapse { nodes, name } => collapse(document, &nodes, &name)?,
            Self::Ungroup { name } => ungroup(document, registry, &name)?,
            Self::Detach { name } => {
                let type_id = node_mut(document, &name)?.type_id.clone();
                let inside = document
                    .definition(registry, &type_id)
                    .ok_or_else(|| format!("`{name}` is not a group"))?;
                let mut inside = inside.map_err(|error| error.to_string())?;
                document.adopt_groups(&mut inside);
                let group = document.free_group_name(&name);
                document.set_group(&group, Document { timeline: IndexMap::new(), ..inside });
                node_mut(document, &name)?.type_id = format!("{}{group}", Node::GROUP);
            }
            Self::Within { group, command } => {
                let mut inside =
                    document.group(&group).ok_or_else(|| format!("there is no group `{group}`"))?;
                command.apply(&mut inside, registry)?;
                document.groups = std::mem::take(&mut inside.groups);
                document.set_group(&group, inside);
            }
        }
        Ok(())
    }
}

fn missing(name: &str) -> String {
    format!("there is no node `{name}`")
}

fn node_mut<'a>(document: &'a mut Document, name: &str) -> Result<&'a mut Node, String> {
    document.nodes.get_mut(name).ok_or_else(|| missing(name))
}

/// Refuses more nodes than a saved project could be opened with.
fn check_node_count(document: &Document, more: usize) -> Result<(), String> {
    let fits = document.nodes.len() + more <= MAX_NODES;
    fits.then_some(()).ok_or_else(|| format!("a project may have at most {MAX_NODES} nodes"))
}

fn set(params: &mut IndexMap<String, Param>, name: String, param: Option<Param>) {
    match param {
        Some(param) => params.insert(name, param),
        None => params.shift_remove(&name),
    };
}
