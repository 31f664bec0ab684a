//! Paths in a project are relative to its file, with `/`.

use std::path::{Component, Path, PathBuf};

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
        let (file, folder) = (real(file), real(self.folder()));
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
        let mut moved = Self { path: target.path.clone(), ..self.clone() };
        if path.is_none() {
            std::sync::Arc::make_mut(&mut moved.layout).positions.clear();
        }
        if path.is_some() && self.path.is_some() && real(self.folder()) == real(target.folder()) {
            return moved;
        }
        self.rewrite_paths(&mut moved, registry, &mut |file, _| target.relative(file));
        moved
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
        files
    }

    /// The same project, with the files in the folder `from` looked for in `to`.
    pub fn following(&self, [from, to]: [&Path; 2], registry: &Registry) -> Self {
        let from = real(from);
        self.with_paths(registry, &mut |file, _| {
            self.relative(&real(file).strip_prefix(&from).map_or(file.to_owned(), |inside| to.join(inside)))
        })
    }

    fn rewrite_paths(&self, copy: &mut Self, registry: &Registry, rename: Rename) {
        self.rewrite_own_paths(copy, registry, rename);
        for (name, group) in &mut copy.groups {
            self.group(name)
                .inspect(|own| own.rewrite_own_paths(std::sync::Arc::make_mut(group), registry, rename));
        }
    }

    /// In the controls and nodes of `copy`.
    fn rewrite_own_paths(&self, copy: &mut Self, registry: &Registry, rename: Rename) {
        let mut rewrite = |param: &mut Param, spec: &dyn Fn() -> Option<std::sync::Arc<ParamSpec>>| {
            if let Param::Value(Value::Text(written)) = param
                && let Some(spec) =
                    spec().filter(|spec| !written.is_empty() && matches!(spec.kind, Kind::Path(_)))
            {
                *written = rename(&self.resolve(written), Named::File(&spec));
            }
        };
        for (name, param) in &mut copy.controls {
            rewrite(param, &|| self.control_spec(registry, name));
        }
        for (node, own) in copy.nodes.values_mut().zip(self.nodes.values()) {
            for (name, param) in &mut node.params {
                rewrite(param, &|| self.param_spec(registry, own, name));
            }
        }
        for node in copy.nodes.values_mut() {
            if let Some(asset) = node.type_id.strip_prefix(Node::ASSET) {
                node.type_id = format!("{}{}", Node::ASSET, rename(&self.resolve(asset), Named::Asset));
            }
        }
    }
}

/// Absolute, and without links or `..` as far as it exists.
pub(super) fn real(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    let through_parent = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let whole = || if path.is_dir() { path.canonicalize().ok() } else { None };
    whole().or_else(through_parent).or_else(|| std::path::absolute(&path).ok()).unwrap_or(path)
}
