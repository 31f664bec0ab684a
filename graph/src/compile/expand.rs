//! Puts the contents of groups in their place. A node `b` inside the node `a` becomes `a/b`, and so does a control.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;

use indexmap::IndexMap;

use crate::diagnostic::{Diagnostic, unknown};
use crate::document::{Document, MAX_GROUP_DEPTH, Node, Wire};
use crate::group::Port;
use crate::registry::Registry;

/// Limits on the expanded graph, which groups within groups could otherwise double at every level.
const MAX_EXPANDED_NODES: usize = 20_000;
const MAX_EXPANDED_WIRES: usize = 200_000;

/// For each node and control that came from a group, the start of the names of the controls that it sees first.
#[derive(Default)]
pub(super) struct Scopes {
    pub nodes: HashMap<String, String>,
    pub controls: HashMap<String, String>,
}

#[derive(PartialEq)]
struct Definition {
    /// The type of the asset that it is in, or empty for one in the project.
    asset: String,
    type_id: String,
}

struct Expansion<'a> {
    registry: &'a Registry,
    flat: Document,
    scopes: Scopes,
    /// The nodes that wires only pass through, and what each of their outputs stands for.
    pass_throughs: HashMap<String, IndexMap<String, Vec<Wire>>>,
    /// The definitions being expanded, outermost first.
    open: Vec<Definition>,
    nodes_seen: usize,
    assets: &'a mut Vec<PathBuf>,
    diagnostics: &'a mut Vec<Diagnostic>,
}

/// Adds the files of the assets that it needs to `assets`.
pub(super) fn groups<'a>(
    document: &'a Document,
    registry: &Registry,
    assets: &mut Vec<PathBuf>,
    diagnostics: &mut Vec<Diagnostic>,
) -> (Cow<'a, Document>, Scopes) {
    if !document.nodes.values().any(|node| node.is_group() || node.is_group_boundary()) {
        return (Cow::Borrowed(document), Scopes::default());
    }
    let flat = Document { nodes: IndexMap::new(), ..document.clone() };

    let mut expansion = Expansion {
        registry,
        flat,
        scopes: Scopes::default(),
        pass_throughs: HashMap::new(),
        open: Vec::new(),
        nodes_seen: 0,
        assets,
        diagnostics,
    };
    expansion.level(document, "", &IndexMap::new());
    expansion.join_wires();
    (Cow::Owned(expansion.flat), expansion.scopes)
}

fn prefixed(prefix: &str, wires: &[Wire]) -> Vec<Wire> {
    wires.iter().map(|wire| Wire::new(&format!("{prefix}{}", wire.node), &wire.port)).collect()
}

impl Expansion<'_> {
    /// `given` are the wires into the node that `level` is the inside of.
    fn level(&mut self, level: &Document, prefix: &str, given: &IndexMap<String, Vec<Wire>>) {
        for (local_name, node) in &level.nodes {
            let name = format!("{prefix}{local_name}");
            let mut node = node.clone();
            self.nodes_seen += 1;
            if self.nodes_seen > MAX_EXPANDED_NODES {
                if self.nodes_seen == MAX_EXPANDED_NODES + 1 {
                    let message =
                        format!("with its groups, the project has more than {MAX_EXPANDED_NODES} nodes");
                    self.diagnostics.push(Diagnostic::error(message).on_node(&name));
                }
                return;
            }
            if self.flat.nodes.contains_key(&name) || self.pass_throughs.contains_key(&name) {
                self.diagnostics
                    .push(Diagnostic::error("a node inside a group has this name too").on_node(&name));
            }
            self.check_outputs(level, &node, &name);
            node.inputs.values_mut().for_each(|wires| *wires = prefixed(prefix, wires));
            if node.is_group_boundary() {
                self.pass_throughs.insert(name, given.clone());
            } else if let Some(inside) = level.definition(self.registry, &node.type_id) {
                self.assets.extend(node.type_id.strip_prefix(Node::ASSET).map(|path| level.resolve(path)));
                self.pass_throughs.insert(name.clone(), IndexMap::new());
                let inside = inside.map_err(|why| Diagnostic::error(why.to_string()));
                if let Err(error) = inside.and_then(|inside| self.instance(&inside, &name, &node, prefix)) {
                    self.diagnostics.push(error.on_node(&name).on_field("type"));
                }
            } else {
                self.scopes.nodes.insert(name.clone(), prefix.to_owned());
                self.flat.nodes.insert(name, node);
            }
        }
    }

    /// Checks the outputs of the groups that feed `node`. Other outputs are checked with the rest of the wires.
    fn check_outputs(&mut self, level: &Document, node: &Node, name: &str) {
        for (input, wire) in
            node.inputs.iter().flat_map(|(input, wires)| wires.iter().map(move |wire| (input, wire)))
        {
            let inside = level
                .nodes
                .get(&wire.node)
                .and_then(|from| level.definition(self.registry, &from.type_id)?.ok());
            if let Some(inside) =
                inside.filter(|inside| inside.outgoing_wires().all(|(port, _)| *port != wire.port))
            {
                let why =
                    unknown("output", &wire.port, inside.outgoing_wires().map(|(port, _)| port.as_str()));
                self.diagnostics.push(
                    Diagnostic::error(format!("on `{}`, {why}", wire.node)).on_node(name).on_field(input),
                );
            }
        }
    }

    fn instance(
        &mut self,
        inside: &Document,
        name: &str,
        node: &Node,
        outer: &str,
    ) -> Result<(), Diagnostic> {
        let asset = match self.open.last() {
            Some(outer) if node.type_id.starts_with(Node::GROUP) => outer.asset.clone(),
            None if node.type_id.starts_with(Node::GROUP) => String::new(),
            _ => node.type_id.clone(),
        };
        let definition = Definition { asset, type_id: node.type_id.clone() };
        if let Some(first) = self.open.iter().position(|open| *open == definition) {
            let chain: Vec<&str> = self.open[first..].iter().map(|open| open.type_id.as_str()).collect();
            return Err(Diagnostic::error(format!(
                "a group cannot contain itself: {} → {}",
                chain.join(" → "),
                chain[0]
            )));
        }
        if self.open.len() == MAX_GROUP_DEPTH {
            return Err(Diagnostic::error(format!("groups nest more than {MAX_GROUP_DEPTH} deep")));
        }
        let inlets = inside.inlets(self.registry);
        if let Some(param) = node.params.keys().find(|param| !inside.controls.contains_key(*param)) {
            let why = unknown("parameter", param, inside.controls.keys().map(String::as_str));
            return Err(Diagnostic::error(why).on_field(param));
        }
        if let Some(input) = node.inputs.keys().find(|input| inlets.iter().all(|port| port.name != **input)) {
            let why = unknown("input", input, inlets.iter().map(|port| port.name.as_str()));
            return Err(Diagnostic::error(why).on_field(input));
        }
        if let Some(field) = node.unknown.keys().next() {
            return Err(Diagnostic::error(unknown("field", field, Node::FIELDS)).on_field(field));
        }
        if node.bypass {
            let pass = |outlet: Port| {
                let inlet = inlets.iter().find(|inlet| inlet.port_type == outlet.port_type);
                (
                    outlet.name,
                    Vec::from_iter(inlet.and_then(|inlet| node.wires(&inlet.name).first().cloned())),
                )
            };
            self.pass_throughs
                .insert(name.to_owned(), inside.outlets(self.registry).into_iter().map(pass).collect());
            return Ok(());
        }
        let prefix = format!("{name}/");
        for (control, default) in &inside.controls {
            let (param, scope) = node.params.get(control).map_or((default, &*prefix), |given| (given, outer));
            self.flat.controls.insert(format!("{prefix}{control}"), param.clone());
            self.scopes.controls.insert(format!("{prefix}{control}"), scope.to_owned());
        }
        let outgoing_wires =
            inside.outgoing_wires().map(|(port, wires)| (port.clone(), prefixed(&prefix, wires)));
        self.pass_throughs.insert(name.to_owned(), outgoing_wires.collect());
        self.open.push(definition);
        self.level(inside, &prefix, &node.inputs);
        self.open.pop();
        Ok(())
    }

    fn join_wires(&mut self) {
        let mut followed = 0;
        for (name, node) in &mut self.flat.nodes {
            for (input, wires) in &mut node.inputs {
                let mut pending: Vec<Wire> = wires.drain(..).rev().collect();
                while let Some(wire) = pending.pop() {
                    followed += 1;
                    match self.pass_throughs.get(&wire.node) {
                        _ if followed > MAX_EXPANDED_WIRES => {
                            let message = format!(
                                "wires through groups make a cycle, or more than {MAX_EXPANDED_WIRES} wires"
                            );
                            return self
                                .diagnostics
                                .push(Diagnostic::error(message).on_node(name).on_field(input));
                        }
                        Some(ports) => {
                            pending.extend(ports.get(&wire.port).into_iter().flatten().rev().cloned())
                        }
                        None => wires.push(wire),
                    }
                }
            }
        }
    }
}
