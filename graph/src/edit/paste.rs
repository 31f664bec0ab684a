//! Pasting: an excerpt gets free names and becomes a command.

use std::collections::HashMap;
use std::sync::Arc;

use super::command::Command;
use crate::document::{Document, unique_name};
use crate::registry::Registry;

impl Document {
    /// The command that adds the nodes of `part`, moved by `offset`, and the names that they get.
    pub fn paste(&self, part: &Self, offset: [f32; 2], registry: &Registry) -> (Command, Vec<String>) {
        let mut part = part.moved_to(self.path(), registry);
        let mut renamed = HashMap::<String, String>::new();
        let mut layout = Arc::unwrap_or_clone(std::mem::take(&mut part.layout));
        for (name, mut node) in
            std::mem::take(&mut part.nodes).into_iter().filter(|(_, node)| !node.is_group_boundary())
        {
            let is_used = |wanted: &str| self.nodes.contains_key(wanted) || part.nodes.contains_key(wanted);
            let stem = name
                .rsplit_once('_')
                .filter(|(_, end)| end.parse::<u32>().is_ok())
                .map_or(&*name, |(stem, _)| stem);
            let new = if is_used(&name) { unique_name(stem, is_used) } else { name.clone() };
            node.at = node.at.map(|at| [0, 1].map(|axis| (at[axis] + offset[axis]).round()));
            Arc::make_mut(&mut part.layout).insert_under(&["nodes", &new], &layout.take(&["nodes", &name]));
            renamed.insert(name, new.clone());
            part.nodes.insert(new, node);
        }
        part.retain_wires(|wire| renamed.contains_key(&wire.node));
        part.wires_mut().for_each(|wire| wire.node = renamed[&wire.node].clone());
        let names = part.nodes.keys().cloned().collect();
        (Command::Merge { part: Box::new(part) }, names)
    }
}
