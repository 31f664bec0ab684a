//! Rewrites the paths in a project, when it or its files move.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::document::{Document, Node, Param};
use crate::filesystem::normal_path;
use crate::param::{Kind, ParamSpec};
use crate::registry::Registry;
use crate::value::Value;

/// What a path in a project names.
#[derive(Clone, Copy)]
pub(crate) enum PathKind<'a> {
    File(&'a ParamSpec),
    Asset,
}

type Rename<'a> = &'a mut dyn FnMut(&Path, PathKind) -> String;

impl Document {
    /// The same project as a file at `path`, or as an unsaved one, with its paths still naming the same files.
    pub fn moved_to(&self, path: Option<&Path>, registry: &Registry) -> Self {
        let target = Self { path: path.map(Path::to_owned), ..Self::default() };
        let mut moved = Self { path: target.path.clone(), unsaved_folder: PathBuf::new(), ..self.clone() };
        if path.is_none() {
            Arc::make_mut(&mut moved.layout).positions.clear();
        }
        if path.is_some() && self.path.is_some() && normal_path(self.folder()) == normal_path(target.folder())
        {
            return moved;
        }
        self.rewrite_paths(&mut moved, registry, &mut |file, _| target.relative(file));
        moved
    }

    /// The same project, unsaved. The paths that its expressions give still start from its folder.
    pub fn detached(&self, registry: &Registry) -> Self {
        Self { unsaved_folder: normal_path(self.folder()), ..self.moved_to(None, registry) }
    }

    /// The same project, with each path as `rename` writes the file that it names.
    pub(crate) fn with_paths(&self, registry: &Registry, rename: Rename) -> Self {
        let mut copy = self.clone();
        self.rewrite_paths(&mut copy, registry, rename);
        copy
    }

    /// The same project, with the files in the folder `from` looked for in `to`.
    pub fn with_folder_moved(&self, from: &Path, to: &Path, registry: &Registry) -> Self {
        let from = normal_path(from);
        self.with_paths(registry, &mut |file, _| {
            self.relative(
                &normal_path(file).strip_prefix(&from).map_or(file.to_owned(), |inside| to.join(inside)),
            )
        })
    }

    fn rewrite_paths(&self, copy: &mut Self, registry: &Registry, rename: Rename) {
        self.rewrite_own_paths(copy, registry, rename);
        for (name, group) in &mut copy.groups {
            if let Some(original) = self.group(name) {
                original.rewrite_own_paths(Arc::make_mut(group), registry, rename);
            }
        }
    }

    /// Rewrites the paths in the controls and nodes of `copy`, but not in its groups.
    fn rewrite_own_paths(&self, copy: &mut Self, registry: &Registry, rename: Rename) {
        self.each_path_param(copy, registry, |param, spec| {
            if let Param::Value(Value::Text(written)) = param
                && !written.is_empty()
            {
                *written = rename(&self.resolve(written), PathKind::File(spec));
            }
        });
        for node in copy.nodes.values_mut() {
            if let Some(asset) = node.type_id.strip_prefix(Node::ASSET) {
                node.type_id = format!("{}{}", Node::ASSET, rename(&self.resolve(asset), PathKind::Asset));
            }
        }
    }

    /// Visits each control and parameter of `copy` that is text or an expression, and stands for a path.
    fn each_path_param(
        &self,
        copy: &mut Self,
        registry: &Registry,
        mut visit: impl FnMut(&mut Param, &ParamSpec),
    ) {
        let mut offer = |param: &mut Param, spec: &dyn Fn() -> Option<Arc<ParamSpec>>| {
            if matches!(param, Param::Value(Value::Text(_)) | Param::Expr(_))
                && let Some(spec) = spec().filter(|spec| matches!(spec.kind, Kind::Path(_)))
            {
                visit(param, &spec);
            }
        };
        for (name, param) in &mut copy.controls {
            offer(param, &|| self.control_spec(registry, name));
        }
        for (node, original) in copy.nodes.values_mut().zip(self.nodes.values()) {
            for (name, param) in &mut node.params {
                offer(param, &|| self.param_spec(registry, original, name));
            }
        }
    }

    /// What an expression gives cannot be rewritten, so the expression is wrapped: where it gave the first of a pair in
    /// `moves`, it now gives the second. `original` is what this is a copy of.
    pub fn with_computed_paths_moved(
        mut self,
        original: &Self,
        registry: &Registry,
        moves: &[(String, String)],
    ) -> Self {
        if moves.is_empty() {
            return self;
        }
        let wrap_in = |graph: &Self, copy: &mut Self| {
            graph.each_path_param(copy, registry, |param, _| {
                let Param::Expr(source) = param else { return };
                // A control that stands for a path is rewritten, or wrapped, in its own right.
                let is_name = source.trim().chars().all(|letter| letter.is_alphanumeric() || letter == '_');
                let control = is_name.then(|| graph.control_spec(registry, source.trim())).flatten();
                if control.is_none_or(|spec| !matches!(spec.kind, Kind::Path(_))) {
                    *source = moves.iter().fold(source.clone(), |otherwise, (from, to)| {
                        format!("if(({source}) == {}, {}, {otherwise})", literal(from), literal(to))
                    });
                }
            });
        };
        wrap_in(original, &mut self);
        for (name, group) in &mut self.groups {
            if let Some(graph) = original.group(name) {
                wrap_in(&graph, Arc::make_mut(group));
            }
        }
        self
    }
}

/// Text as an expression, which has no escapes.
fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', r#"' + "'" + '"#))
}
