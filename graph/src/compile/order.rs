//! Drops what no output needs, and puts the rest in an order that it can run in.

use std::collections::HashMap;

use super::plan::Task;
use super::wires::{depth_first, name_of};
use crate::diagnostic::Diagnostic;
use crate::document::Document;
use crate::key::Key;
use crate::registry::Registry;
use crate::signal::Signal;

pub(super) fn needed_tasks(
    document: &Document,
    registry: &Registry,
    inputs: &[Vec<Vec<usize>>],
    signals: &HashMap<String, Vec<Signal>>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Task> {
    let descriptor =
        |node: usize| registry.find(&document.nodes[node].type_id).expect("node types were checked");
    let unwired = |node: usize| {
        descriptor(node)
            .inputs
            .iter()
            .zip(&inputs[node])
            .filter(|(input, wires)| input.required && wires.is_empty())
            .map(|(input, _)| input)
    };
    // An output that is still being wired up must not stop the rest of the scene.
    let mut outputs = Vec::new();
    for node in
        (0..inputs.len()).filter(|&node| descriptor(node).role.is_some() && !document.nodes[node].bypass)
    {
        match unwired(node).next() {
            Some(input) => diagnostics.push(
                Diagnostic::warning(format!("this does nothing until `{}` is wired", input.name))
                    .on_node(name_of(document, node)),
            ),
            None => outputs.push(node),
        }
    }

    let order = depth_first(outputs, |node| inputs[node].concat()).unwrap_or_default();
    let indices: HashMap<usize, usize> = order.iter().copied().zip(0..).collect();
    let task = |&node: &usize| {
        let name = name_of(document, node);
        for input in unwired(node) {
            let message =
                format!("this input needs {} from a node that is not bypassed", input.port_type.name);
            diagnostics.push(Diagnostic::error(message).on_node(name).on_field(input.name));
        }
        Task {
            name: name.to_owned(),
            descriptor: descriptor(node).clone(),
            inputs: inputs[node]
                .iter()
                .map(|wires| wires.iter().map(|source| indices[source]).collect())
                .collect(),
            signals: signals[name].clone(),
            files: Vec::new(),
            sequences: Vec::new(),
            companions: Vec::new(),
            identity: Key::default(),
        }
    };
    order.iter().map(task).collect()
}
