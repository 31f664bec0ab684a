//! Takes switches and bypassed nodes out of the wires.

use std::collections::HashMap;

use super::wires::{name_of, sorted};
use crate::descriptor::Behaviour;
use crate::diagnostic::{Diagnostic, unknown};
use crate::document::Document;
use crate::port::PortType;
use crate::registry::Registry;
use crate::signal::Signal;
use crate::value::Value;

/// For each node of a sound document and each of its descriptor's inputs, the nodes that really feed it.
pub(super) fn inputs(
    document: &Document,
    registry: &Registry,
    signals: &HashMap<String, Vec<Signal>>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Vec<Vec<usize>>> {
    let mut inputs = vec![Vec::new(); document.nodes.len()];
    // What stands in for each node downstream: itself, something upstream of it, or nothing.
    let mut replacement: Vec<Option<usize>> = vec![None; document.nodes.len()];
    for index in sorted(document, 0..document.nodes.len()).unwrap_or_default() {
        let name = name_of(document, index);
        let node = &document.nodes[index];
        let Some(descriptor) = registry.find(&node.type_id) else { continue };
        let sources = |port: &str| -> Vec<Option<usize>> {
            node.wires(port)
                .iter()
                .map(|wire| replacement[document.nodes.get_index_of(&wire.node)?])
                .collect()
        };
        inputs[index] = descriptor
            .inputs
            .iter()
            .map(|input| sources(input.name).into_iter().flatten().collect())
            .collect();
        let passes =
            |port_type: PortType| descriptor.outputs.iter().any(|output| output.port_type == port_type);
        let through = descriptor
            .inputs
            .iter()
            .find(|input| passes(input.port_type))
            .map(|input| sources(input.name))
            .unwrap_or_default();
        replacement[index] = match descriptor.behaviour {
            _ if node.bypass => through.first().copied().flatten(),
            Behaviour::Switch if through.is_empty() => None,
            Behaviour::Switch => match chosen(&signals[name], through.len()) {
                Ok(wire) => through[wire],
                Err(error) => {
                    diagnostics.push(error.on_node(name));
                    through[0]
                }
            },
            _ => Some(index),
        };
    }
    inputs
}

fn chosen(signals: &[Signal], wires: usize) -> Result<usize, Diagnostic> {
    let Value::Words(cases) = signals[1].at(0.0)? else { unreachable!("`cases` is a list of words") };
    let wrong = |why: String| Diagnostic::error(why).on_field("select");
    let wire = match signals[0].at(0.0)? {
        Value::Text(case) => {
            let index = cases.iter().position(|known| *known == case);
            index.ok_or_else(|| wrong(unknown("case", &case, cases.iter().map(String::as_str))))? as f64
        }
        Value::Number(index) => index,
        _ => unreachable!("`select` is text or a number"),
    };
    match (0.0..wires as f64).contains(&wire) {
        true => Ok(wire as usize),
        false => Err(wrong(format!("this chooses wire {wire}, counting from 0, and there are {wires}"))),
    }
}
