//! Paths in a project are relative to its file, with `/`.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::compile::computed_paths;
use crate::document::{Document, Node};
use crate::param::{Kind, ParamSpec};
use crate::registry::Registry;
use crate::value::{Param, Value};

/// What a path in a project is of.
#[derive(Clone, Copy)]
pub(crate) enum Named<'a> {
    File(&'a ParamSpec),
    Asset,
}

type Rename<'a> = &'a mut dyn FnMut(&Path, Named) -> String;

impl Document {
    /// The file that a path in the project names.
    pub fn resolve(&self, written: &str) -> PathBuf {
        let written = PathBuf::from(written.replace('\\', "/"));
        let path =
            if written.starts_with(Registry::BUILT_IN) { written } else { self.folder().join(written) };
        if !path.starts_with(Registry::BUILT_IN) {
            return path;
        }
        // No file system is there to follow `..`.
        path.components().fold(PathBuf::new(), |mut path, part| {
            if part == Component::ParentDir {
                _ = path.pop()
            } else {
                path.push(part)
            }
            path
        })
    }

    /// How the project should write the path of `file`. An unsaved project has no folder, so it is absolute.
    pub fn relative(&self, file: &Path) -> String {
        if file.starts_with(Registry::BUILT_IN) {
            return file.to_string_lossy().replace('\\', "/");
        }
        let file = real(file);
        let folder = real(self.folder());
        let shared = file.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
        // Across drives, or with only the root in common, a relative path would help nobody.
        if self.path.is_none()
            || !file.components().take(shared).any(|part| matches!(part, Component::Normal(_)))
        {
            return file.to_string_lossy().replace('\\', "/");
        }
        let up = folder.components().skip(shared).map(|_| "..".into());
        up.chain(file.iter().skip(shared).map(|part| part.to_string_lossy())).collect::<Vec<_>>().join("/")
    }

    /// The same project as a file at `path`, or as an unsaved one, with its paths still naming the same files.
    pub fn moved_to(&self, path: Option<&Path>, registry: &Registry) -> Self {
        let target = Self { path: path.map(Path::to_owned), ..Self::default() };
        let mut moved = Self { path: target.path.clone(), unsaved_folder: PathBuf::new(), ..self.clone() };
        if path.is_none() {
            Arc::make_mut(&mut moved.layout).positions.clear();
        }
        if path.is_some() && self.path.is_some() && real(self.folder()) == real(target.folder()) {
            return moved;
        }
        self.rewrite_paths(&mut moved, registry, &mut |file, _| target.relative(file));
        moved
    }

    /// The same project, unsaved. The paths that its expressions give still start from its folder.
    pub fn detached(&self, registry: &Registry) -> Self {
        Self { unsaved_folder: real(self.folder()), ..self.moved_to(None, registry) }
    }

    /// For [`Self::with_computed_paths_moved`], when the project is saved as `path`: each path that an expression
    /// gives, and what it must then give. `follow` says where a file will be.
    pub fn computed_moves(
        &self,
        path: &Path,
        registry: &Registry,
        follow: impl Fn(PathBuf) -> PathBuf,
    ) -> Vec<(String, String)> {
        let saved = Self::empty_at(path);
        let moved = |(written, _): (String, _)| {
            let file = self.resolve(&written);
            if file.starts_with(Registry::BUILT_IN) {
                return None;
            }
            let now = follow(real(&file));
            (real(&saved.resolve(&written)) != now).then(|| (written, saved.relative(&now)))
        };
        computed_paths(self, registry).into_iter().filter_map(moved).collect()
    }

    /// The same project, with each path as `rename` writes the file that it names.
    pub(crate) fn with_paths(&self, registry: &Registry, rename: Rename) -> Self {
        let mut copy = self.clone();
        self.rewrite_paths(&mut copy, registry, rename);
        copy
    }

    /// All that its paths name, whether it needs them now or not.
    pub fn named_files(&self, registry: &Registry) -> Vec<PathBuf> {
        let mut files = Vec::new();
        self.with_paths(registry, &mut |file, _| {
            files.push(real(file));
            String::new()
        });
        files.extend(
            computed_paths(self, registry).into_iter().map(|(written, _)| real(&self.resolve(&written))),
        );
        files
    }

    /// The same project, with the files in the folder `from` looked for in `to`.
    pub fn with_folder_moved(&self, from: &Path, to: &Path, registry: &Registry) -> Self {
        let from = real(from);
        self.with_paths(registry, &mut |file, _| {
            self.relative(&real(file).strip_prefix(&from).map_or(file.to_owned(), |inside| to.join(inside)))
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

    /// In the controls and nodes of `copy`.
    fn rewrite_own_paths(&self, copy: &mut Self, registry: &Registry, rename: Rename) {
        self.each_path_param(copy, registry, |param, spec| {
            if let Param::Value(Value::Text(written)) = param
                && !written.is_empty()
            {
                *written = rename(&self.resolve(written), Named::File(spec));
            }
        });
        for node in copy.nodes.values_mut() {
            if let Some(asset) = node.type_id.strip_prefix(Node::ASSET) {
                node.type_id = format!("{}{}", Node::ASSET, rename(&self.resolve(asset), Named::Asset));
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
            original.group(name).inspect(|graph| wrap_in(graph, Arc::make_mut(group)));
        }
        self
    }
}

/// Text as an expression, which has no escapes.
fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', r#"' + "'" + '"#))
}

/// Absolute, and without links or `..` as far as it exists.
pub(super) fn real(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    let through_parent = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let whole = || if path.is_dir() { path.canonicalize().ok() } else { None };
    whole().or_else(through_parent).or_else(|| std::path::absolute(&path).ok()).unwrap_or(path)
}
