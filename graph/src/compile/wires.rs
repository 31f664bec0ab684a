//! Checks that wires join ports that exist and fit, and that they make no cycle.

use std::collections::HashSet;

use crate::diagnostic::{Diagnostic, unknown};
use crate::document::{Document, MAX_GROUP_DEPTH, Wire};
use crate::port::PortType;
use crate::registry::Registry;

pub(super) fn check(document: &Document, registry: &Registry, diagnostics: &mut Vec<Diagnostic>) {
    if let Err(cycle) = sorted(document, 0..document.nodes.len()) {
        let names: Vec<&str> = cycle.iter().rev().map(|&node| name_of(document, node)).collect();
        let message = format!("the wires make a cycle: {} → {}", names.join(" → "), names[0]);
        return diagnostics.push(Diagnostic::error(message).on_node(names[0]).on_field("inputs"));
    }
    for (name, node) in &document.nodes {
        let Some(descriptor) = registry.find(&node.type_id) else { continue };
        for (port, wires) in &node.inputs {
            let problem = match descriptor.find_input(port) {
                None => Some(unknown("input", port, descriptor.inputs.iter().map(|input| input.name))),
                Some(input) if !input.many && wires.len() > 1 => {
                    Some(format!("this input takes one wire, and has {}", wires.len()))
                }
                Some(_) => wires.iter().find_map(|from| port_mismatch(document, registry, from, name, port)),
            };
            diagnostics.extend(problem.map(|why| Diagnostic::error(why).on_node(name).on_field(port)));
        }
    }
}

/// Says why `from` cannot be wired to an input of `node`, if it cannot.
pub fn wire_problem(
    document: &Document,
    registry: &Registry,
    from: &Wire,
    node: &str,
    input: &str,
) -> Option<String> {
    let upstream = sorted(document, document.nodes.get_index_of(&from.node)).unwrap_or_default();
    if upstream.iter().any(|&other| name_of(document, other) == node) {
        return Some(format!("`{}` depends on `{node}`, so this wire would make a cycle", from.node));
    }
    port_mismatch(document, registry, from, node, input)
}

/// What an output carries, looking through switches and into groups. It is [`PortType::ANY`] while they are unwired.
pub fn output_type(document: &Document, registry: &Registry, from: &Wire) -> Option<PortType> {
    document.carried_type(registry, from, MAX_GROUP_DEPTH)
}

pub(crate) fn has_cycle(document: &Document) -> bool {
    sorted(document, 0..document.nodes.len()).is_err()
}

fn port_mismatch(
    document: &Document,
    registry: &Registry,
    from: &Wire,
    node: &str,
    input: &str,
) -> Option<String> {
    let Some(source) = document.nodes.get(&from.node) else {
        return Some(unknown("node", &from.node, document.nodes.keys().map(String::as_str)));
    };
    if let Some(descriptor) =
        registry.find(&source.type_id).filter(|descriptor| descriptor.find_output(&from.port).is_none())
    {
        return Some(format!(
            "on `{}`, {}",
            from.node,
            unknown("output", &from.port, descriptor.outputs.iter().map(|output| output.name))
        ));
    }
    let target = document.nodes.get(node)?;
    let taken = match registry.find(&target.type_id) {
        Some(descriptor) => descriptor.find_input(input).map(|port| port.port_type),
        None => {
            let inlets = document.definition(registry, &target.type_id)?.ok()?.inlets(registry);
            inlets.iter().find(|port| port.name == input).map(|port| port.port_type)
        }
    };
    let wanted = match (taken, target.wires(input).first()) {
        (None, _) => return Some(format!("`{node}` has no input `{input}`")),
        (Some(PortType::ANY), Some(first)) => output_type(document, registry, first)?,
        (Some(taken), _) => taken,
    };
    let given = output_type(document, registry, from)?;
    let fits = given == wanted || given == PortType::ANY || wanted == PortType::ANY;
    (!fits).then(|| format!("`{from}` gives {}, but `{node}.{input}` takes {}", given.name, wanted.name))
}

pub(super) fn name_of(document: &Document, node: usize) -> &str {
    document.nodes.get_index(node).map_or("", |(name, _)| name)
}

/// The indices of `roots` and all that is wired into them, in topological order. The error lists a cycle.
pub(super) fn sorted(
    document: &Document,
    roots: impl IntoIterator<Item = usize>,
) -> Result<Vec<usize>, Vec<usize>> {
    let sources = |node: usize| {
        document.nodes[node]
            .inputs
            .values()
            .flatten()
            .filter_map(|wire| document.nodes.get_index_of(&wire.node))
            .collect()
    };
    depth_first(roots, sources)
}

/// A depth-first post-order, or a cycle. It is iterative, since a chain can be longer than the stack is deep.
pub(super) fn depth_first(
    roots: impl IntoIterator<Item = usize>,
    sources: impl Fn(usize) -> Vec<usize>,
) -> Result<Vec<usize>, Vec<usize>> {
    let mut order = Vec::new();
    let mut entered = HashSet::new();
    let mut done = HashSet::new();
    for root in roots {
        let mut path = Vec::from_iter(entered.insert(root).then(|| (root, sources(root).into_iter())));
        while let Some((node, rest)) = path.last_mut() {
            match rest.next() {
                None => {
                    done.insert(*node);
                    order.push(*node);
                    path.pop();
                }
                Some(source) if entered.insert(source) => path.push((source, sources(source).into_iter())),
                Some(source) if done.contains(&source) => {}
                Some(source) => {
                    return Err(path
                        .iter()
                        .map(|(node, _)| *node)
                        .skip_while(|&node| node != source)
                        .collect());
                }
            }
        }
    }
    Ok(order)
}
