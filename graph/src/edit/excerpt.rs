//! Parts of one document for use in another: what is copied and pasted, and assets.

use std::collections::HashMap;
use std::sync::Arc;

use crate::document::{Document, Layout, Node, Param, unique_name};
use crate::expression::substitute;

impl Document {
    /// Some nodes and their comments, with the wires among them and the controls and groups that they need.
    pub fn excerpt(&self, names: &[String]) -> Self {
        let mut part = Self { path: self.path.clone(), ..Self::default() };
        let mut layout = Layout::clone(&self.layout);
        for (name, node) in
            self.nodes.iter().filter(|(name, node)| names.contains(name) && !node.is_group_boundary())
        {
            part.nodes.insert(name.clone(), node.clone());
            Arc::make_mut(&mut part.layout).insert_under(&["nodes", name], &layout.take(&["nodes", name]));
        }
        let kept: Vec<String> = part.nodes.keys().cloned().collect();
        part.retain_wires(|wire| kept.contains(&wire.node));
        self.copy_dependencies_to(&mut part);
        part
    }

    /// One of its groups as a document that stands alone.
    pub fn as_asset(&self, group: &str) -> Option<Self> {
        let mut asset = Self { path: self.path.clone(), ..Self::clone(self.groups.get(group)?) };
        self.copy_dependencies_to(&mut asset);
        Some(asset)
    }

    /// Gives `part` those of its controls and groups that `part` names and lacks.
    pub fn copy_dependencies_to(&self, part: &mut Self) {
        loop {
            let mut controls = Vec::new();
            let mut groups = Vec::new();
            for level in [&*part].into_iter().chain(part.groups.values().map(|group| &**group)) {
                for param in
                    level.nodes.values().flat_map(|node| node.params.values()).chain(level.controls.values())
                {
                    if let Param::Expr(source) = param {
                        substitute(source, |name| {
                            controls.extend((!level.controls.contains_key(name)).then(|| name.to_owned()));
                            None
                        });
                    }
                }
                groups.extend(
                    level
                        .nodes
                        .values()
                        .filter_map(|node| Some(node.type_id.strip_prefix(Node::GROUP)?.to_owned())),
                );
            }
            let before = part.controls.len() + part.groups.len();
            for (name, param) in self.controls.iter().filter(|(name, _)| controls.contains(name)) {
                part.controls.entry(name.clone()).or_insert_with(|| param.clone());
            }
            for (name, group) in self.groups.iter().filter(|(name, _)| groups.contains(name)) {
                part.groups.entry(name.clone()).or_insert_with(|| group.clone());
            }
            if part.controls.len() + part.groups.len() == before {
                return;
            }
        }
    }

    /// Adds the nodes, controls and groups of `part`. Controls that it has already keep their values.
    pub(crate) fn merge(&mut self, mut part: Self) {
        self.adopt_groups(&mut part);
        for (name, param) in part.controls {
            self.controls.entry(name).or_insert(param);
        }
        for (name, node) in part.nodes {
            let comments = Arc::make_mut(&mut part.layout).take(&["nodes", &name]);
            Arc::make_mut(&mut self.layout).insert_under(&["nodes", &name], &comments);
            self.nodes.insert(name, node);
        }
    }

    /// Takes over the groups of `other`, whose nodes follow any that must be renamed.
    pub(crate) fn adopt_groups(&mut self, other: &mut Self) {
        let mut groups = std::mem::take(&mut other.groups);
        if groups.iter().all(|(name, group)| self.groups.get(name).is_none_or(|existing| existing == group)) {
            return self.groups.extend(groups);
        }
        // An equal group may contain an unequal one, so every group whose name clashes is renamed.
        let mut renamed = HashMap::<String, String>::new();
        for name in groups.keys().filter(|name| self.groups.contains_key(*name)) {
            let is_used = |wanted: &str| {
                self.groups.contains_key(wanted)
                    || groups.contains_key(wanted)
                    || renamed.values().any(|new_name| new_name == wanted)
            };
            renamed.insert(name.clone(), unique_name(name, is_used));
        }
        let levels = groups.values_mut().map(Arc::make_mut).chain([other]);
        for node in levels.flat_map(|level| level.nodes.values_mut()) {
            if let Some(name) = node.type_id.strip_prefix(Node::GROUP).and_then(|name| renamed.get(name)) {
                node.type_id = format!("{}{name}", Node::GROUP);
            }
        }
        self.groups
            .extend(groups.into_iter().map(|(name, group)| (renamed.remove(&name).unwrap_or(name), group)));
    }
}
