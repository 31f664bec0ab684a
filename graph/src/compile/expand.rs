//! Puts the contents of groups in their place. A node `b` inside the node `a` becomes `a/b`, and so does a control.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;

use indexmap::IndexMap;

use crate::diagnostic::{Diagnostic, unknown};
use crate::document::{DEEPEST, Document, Node, Wire};
use crate::group::Port;
use crate::registry::Registry;

/// Groups within groups could otherwise double them at every level.
const MOST_NODES: usize = 20_000;
const MOST_WIRES: usize = 200_000;

/// For each node and control that came from a group, the start of the names of the controls that it sees first.
#[derive(Default)]
pub(super) struct Scopes {
    pub nodes: HashMap<String, String>,
    pub controls: HashMap<String, String>,
}

struct Expansion<'a> {
    registry: &'a Registry,
    flat: Document,
    scopes: Scopes,
    /// The nodes that wires only pass through, and what each of their outputs stands for.
    passages: HashMap<String, IndexMap<String, Vec<Wire>>>,
    /// The definitions being expanded, outermost first, each with the asset that it is in.
    open: Vec<(String, String)>,
    met: usize,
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
    let (scopes, passages, open) = Default::default();
    let mut expansion = Expansion { registry, flat, scopes, passages, open, met: 0, assets, diagnostics };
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
            self.met += 1;
            if self.met > MOST_NODES {
                let message = format!("with its groups, the project has more than {MOST_NODES} nodes");
                return self
                    .diagnostics
                    .extend((self.met == MOST_NODES + 1).then(|| Diagnostic::error(message).on_node(&name)));
            }
            if self.flat.nodes.contains_key(&name) || self.passages.contains_key(&name) {
                self.diagnostics
                    .push(Diagnostic::error("a node inside a group has this name too").on_node(&name));
            }
            self.check_outputs(level, &node, &name);
            node.inputs.values_mut().for_each(|wires| *wires = prefixed(prefix, wires));
            if node.is_group_boundary() {
                self.passages.insert(name, given.clone());
            } else if let Some(inside) = level.definition(self.registry, &node.type_id) {
                self.assets.extend(node.type_id.strip_prefix(Node::ASSET).map(|path| level.resolve(path)));
                self.passages.insert(name.clone(), IndexMap::new());
                let inside = inside.map_err(|why| Diagnostic::error(why.to_string()));
                if let Err(error) = inside.and_then(|inside| self.instance(&inside, (&name, &node), prefix)) {
                    self.diagnostics.push(error.on_node(&name).on_field("type"));
                }
            } else {
                self.scopes.nodes.insert(name.clone(), prefix.to_owned());
                self.flat.nodes.insert(name, node);
            }
        }
    }

    /// Of the groups that feed `node`. Other nodes' are checked with the rest of the wires.
    fn check_outputs(&mut self, level: &Document, node: &Node, name: &str) {
        for (input, wire) in
            node.inputs.iter().flat_map(|(input, wires)| wires.iter().map(move |wire| (input, wire)))
        {
            let inside = level
                .nodes
                .get(&wire.node)
                .and_then(|from| level.definition(self.registry, &from.type_id)?.ok());
            if let Some(inside) =
                inside.filter(|inside| inside.departures().all(|(port, _)| *port != wire.port))
            {
                let why = unknown("output", &wire.port, inside.departures().map(|(port, _)| port.as_str()));
                self.diagnostics.push(
                    Diagnostic::error(format!("on `{}`, {why}", wire.node)).on_node(name).on_field(input),
                );
            }
        }
    }

    fn instance(
        &mut self,
        inside: &Document,
        (name, node): (&str, &Node),
        outer: &str,
    ) -> Result<(), Diagnostic> {
        let home = match self.open.last() {
            Some((home, _)) if node.type_id.starts_with(Node::GROUP) => home.clone(),
            None if node.type_id.starts_with(Node::GROUP) => String::new(),
            _ => node.type_id.clone(),
        };
        let identity = (home, node.type_id.clone());
        if let Some(first) = self.open.iter().position(|open| *open == identity) {
            let chain: Vec<&str> = self.open[first..].iter().map(|(_, type_id)| type_id.as_str()).collect();
            return Err(Diagnostic::error(format!(
                "a group cannot contain itself: {} → {}",
                chain.join(" → "),
                chain[0]
            )));
        }
        if self.open.len() == DEEPEST {
            return Err(Diagnostic::error(format!("groups nest more than {DEEPEST} deep")));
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
            self.passages
                .insert(name.to_owned(), inside.outlets(self.registry).into_iter().map(pass).collect());
            return Ok(());
        }
        let prefix = format!("{name}/");
        for (control, usual) in &inside.controls {
            let (param, scope) = node.params.get(control).map_or((usual, &*prefix), |given| (given, outer));
            self.flat.controls.insert(format!("{prefix}{control}"), param.clone());
            self.scopes.controls.insert(format!("{prefix}{control}"), scope.to_owned());
        }
        let departures = inside.departures().map(|(port, wires)| (port.clone(), prefixed(&prefix, wires)));
        self.passages.insert(name.to_owned(), departures.collect());
        self.open.push(identity);
        self.level(inside, &prefix, &node.inputs);
        self.open.pop();
        Ok(())
    }

    fn join_wires(&mut self) {
        let mut followed = 0;
        for (name, node) in &mut self.flat.nodes {
            for (input, wires) in &mut node.inputs {
                let mut waiting: Vec<Wire> = wires.drain(..).rev().collect();
                while let Some(wire) = waiting.pop() {
                    followed += 1;
                    match self.passages.get(&wire.node) {
                        _ if followed > MOST_WIRES => {
                            let message =
                                format!("wires through groups make a cycle, or more than {MOST_WIRES} wires");
                            return self
                                .diagnostics
                                .push(Diagnostic::error(message).on_node(name).on_field(input));
                        }
                        Some(ports) => {
                            waiting.extend(ports.get(&wire.port).into_iter().flatten().rev().cloned())
                        }
                        None => wires.push(wire),
                    }
                }
            }
        }
    }
}
