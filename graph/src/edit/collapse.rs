//! Nodes into a group, and a group back into nodes. Wires keep their order, so cached frames stay good.

use std::collections::HashMap;
use std::sync::Arc;

use crate::compile::has_cycle;
use crate::document::{Document, Layout, Node, Param, Wire, check_new_name, unique_name};
use crate::expression::substitute;
use crate::registry::Registry;
use crate::value::Value;

/// On the canvas, from a group's outermost nodes to its inputs and outputs.
const MARGIN: f32 = 210.0;
/// Limits on writing a group's controls into its expressions, which could double them at every level.
const MAX_INLINE_DEPTH: usize = 8;
const MAX_INLINE_BYTES: usize = 4096;

/// Makes `names` the contents of a new group, and puts a node called `name` in their place.
pub(crate) fn collapse(document: &mut Document, names: &[String], name: &str) -> Result<(), String> {
    let mut outer = document.clone();
    let mut inside = Document::default();
    let is_taken = |member: &String, node: &mut Node| names.contains(member) && !node.is_group_boundary();
    let index = outer.nodes.iter().position(|(member, _)| names.contains(member)).unwrap_or(0);
    inside.nodes = outer.nodes.extract_if(.., is_taken).collect();
    if inside.nodes.is_empty() {
        return Err("select the nodes to group first".into());
    }
    let members: Vec<String> = inside.nodes.keys().cloned().collect();
    let [inlets, outlets] = ["inputs", "outputs"].map(|wanted| inside.free_name(wanted));
    let group = outer.free_group_name(name);
    let mut instance = Node::new(&format!("{}{group}", Node::GROUP));
    let mut exits = Node::new(Node::OUTLETS);
    // Each wire that crosses the group's edge goes into a port of `boundary`, and then comes from `via`.
    let reroute = |wire: &mut Wire, boundary: &mut Node, via: &str| {
        let known = boundary.inputs.iter().find(|(_, wires)| wires[0] == *wire).map(|(port, _)| port.clone());
        let port = known.unwrap_or_else(|| {
            let wanted = if boundary.inputs.contains_key(&wire.port) { &wire.node } else { &wire.port };
            unique_name(wanted, |port| boundary.inputs.contains_key(port))
        });
        boundary.inputs.insert(port.clone(), vec![std::mem::replace(wire, Wire::new(via, &port))]);
    };
    inside
        .wires_mut()
        .filter(|wire| !members.contains(&wire.node))
        .for_each(|wire| reroute(wire, &mut instance, &inlets));
    outer
        .wires_mut()
        .filter(|wire| members.contains(&wire.node))
        .for_each(|wire| reroute(wire, &mut exits, name));

    let positions: Vec<[f32; 2]> = inside.nodes.values().filter_map(|node| node.at).collect();
    let mean =
        |axis: usize| (positions.iter().map(|at| at[axis]).sum::<f32>() / positions.len() as f32).round();
    let mut entries = Node::new(Node::INLETS);
    let edge = |pick: fn(f32, f32) -> f32, margin: f32| {
        Some([positions.iter().map(|at| at[0]).reduce(pick)? + margin, mean(1)])
    };
    entries.at = edge(f32::min, -MARGIN);
    exits.at = edge(f32::max, MARGIN);
    instance.at = entries.at.map(|_| [mean(0), mean(1)]);
    inside.nodes.shift_insert(0, inlets, entries);
    inside.nodes.insert(outlets, exits);
    for member in &members {
        let taken = Arc::make_mut(&mut outer.layout).take(&["nodes", member]);
        Arc::make_mut(&mut inside.layout).insert_under(&["nodes", member], &taken);
    }
    check_new_name(&outer, name)?;
    outer.nodes.shift_insert(index.min(outer.nodes.len()), name.to_owned(), instance);
    outer.set_group(&group, inside);
    if has_cycle(&outer) && !has_cycle(document) {
        return Err(
            "a wire leaves these nodes and comes back to them. Select the nodes on its way too".into()
        );
    }
    *document = outer;
    Ok(())
}

/// Puts the contents of the group node `name` in its place.
pub(crate) fn ungroup(document: &mut Document, registry: &Registry, name: &str) -> Result<(), String> {
    let instance = document.nodes.get(name).ok_or_else(|| format!("there is no node `{name}`"))?.clone();
    let inside =
        document.definition(registry, &instance.type_id).ok_or_else(|| format!("`{name}` is not a group"))?;
    let mut inside = inside.map_err(|error| error.to_string())?;
    let mut outer = document.clone();
    for (member, node) in inside.nodes.iter().filter(|(_, node)| node.type_id.starts_with(Node::GROUP)) {
        let mut needs = Document::default();
        needs.nodes.insert(member.clone(), Node::new(&node.type_id));
        inside.copy_dependencies_to(&mut needs);
        if let Some(control) = needs.controls.keys().next() {
            return Err(format!(
                "the group `{member}` in it uses its parameter `{control}`. Ungroup that one first"
            ));
        }
    }
    let index = outer.nodes.shift_remove_full(name).map_or(0, |(index, ..)| index);
    outer.adopt_groups(&mut inside);
    let mut renamed: HashMap<&str, String> = HashMap::new();
    for (member, _) in inside.nodes.iter().filter(|(_, node)| !node.is_group_boundary()) {
        let is_used = |wanted: &str| {
            wanted == name
                || outer.nodes.contains_key(wanted)
                || renamed.values().any(|known| known == wanted)
        };
        renamed.insert(member, if is_used(member) { unique_name(member, is_used) } else { member.clone() });
    }
    let outward = |wires: &[Wire]| -> Vec<Wire> {
        let follow = |wire: &Wire| match renamed.get(wire.node.as_str()) {
            Some(node) => vec![Wire::new(node, &wire.port)],
            None => instance.wires(&wire.port).to_vec(),
        };
        wires.iter().flat_map(follow).collect()
    };
    for wires in outer.nodes.values_mut().flat_map(|node| node.inputs.values_mut()) {
        let follow = |wire: &Wire| match inside.outgoing_wires().find(|(port, _)| **port == wire.port) {
            _ if wire.node != name => vec![wire.clone()],
            found => found.map_or_else(Vec::new, |(_, wires)| outward(wires)),
        };
        *wires = wires.iter().flat_map(follow).collect();
    }
    let members: Vec<_> = inside.nodes.iter().filter(|(_, node)| !node.is_group_boundary()).collect();
    let positions: Vec<[f32; 2]> = members.iter().filter_map(|(_, node)| node.at).collect();
    let mean =
        |axis: usize| (positions.iter().map(|at| at[axis]).sum::<f32>() / positions.len() as f32).round();
    for (count, (member, node)) in members.into_iter().enumerate() {
        let mut node = node.clone();
        node.inputs.values_mut().for_each(|wires| *wires = outward(wires));
        for param in node.params.values_mut() {
            *param = inline_controls(param, &inside, &instance, 0)?;
        }
        node.at = node
            .at
            .zip(instance.at)
            .map(|(position, at)| [0, 1].map(|axis| position[axis] - mean(axis) + at[axis]));
        node.bypass |= instance.bypass;
        let comments = Layout::clone(&inside.layout).take(&["nodes", member]);
        Arc::make_mut(&mut outer.layout).insert_under(&["nodes", &renamed[member.as_str()]], &comments);
        outer.nodes.shift_insert(index + count, renamed[member.as_str()].clone(), node);
    }
    outer.nodes.values_mut().for_each(|node| node.inputs.retain(|_, wires| !wires.is_empty()));
    let successor = outer.nodes.get_index(index).map(|(successor, _)| successor.clone());
    Arc::make_mut(&mut outer.layout).hand_over_comments(name, successor.as_deref());
    *document = outer;
    Ok(())
}

/// A parameter from inside a group, with the group's own controls replaced by what they are for `instance`.
fn inline_controls(param: &Param, inside: &Document, instance: &Node, depth: usize) -> Result<Param, String> {
    let Param::Expr(source) = param else { return Ok(param.clone()) };
    if depth > MAX_INLINE_DEPTH || source.len() > MAX_INLINE_BYTES {
        return Err("the group's parameters build on each other too deeply to be written out".into());
    }
    let given = |control: &str| {
        let default = inside.controls.get(control)?;
        Some(
            instance
                .params
                .get(control)
                .cloned()
                .map_or_else(|| inline_controls(default, inside, instance, depth + 1), Ok),
        )
    };
    if let Some(whole) = given(source.trim()) {
        return whole;
    }
    let text = |control: &str| {
        given(control).map(|param| match param? {
            Param::Value(value @ Value::Number(0.0..)) => Ok(value.to_string()),
            Param::Value(value) => Ok(format!("({value})")),
            Param::Expr(source) => Ok(format!("({source})")),
            _ => Err(format!("`{control}` has keys, which cannot be written into `{source}`")),
        })
    };
    let mut failure = None;
    let written = substitute(source, |control| text(control)?.map_err(|why| failure = Some(why)).ok());
    failure.map_or(Ok(Param::Expr(written)), Err)
}
