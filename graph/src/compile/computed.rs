//! The paths that expressions give, found without reading any file but the assets.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{expand, values};
use crate::document::{Document, Param};
use crate::filesystem::normal_path;
use crate::param::{Kind, ParamSpec};
use crate::registry::Registry;
use crate::value::Value;

/// Each path as the project would write it, with its parameter. Nodes that no output needs count too, and so does a file
/// that a branch which is not taken names in full.
pub(crate) fn computed_paths(document: &Document, registry: &Registry) -> Vec<(String, Arc<ParamSpec>)> {
    let mut ignored = Vec::new();
    let (flat, scopes) = expand::groups(document, registry, &mut Vec::new(), &mut ignored);
    let signals = values::check(&flat, &scopes, registry, &mut ignored).signals;
    let mut paths = Vec::new();
    for (name, node) in &flat.nodes {
        for signal in signals.get(name).into_iter().flatten() {
            let Kind::Path(_) = signal.spec.kind else { continue };
            let Some(Param::Expr(source)) = node.params.get(signal.spec.name) else { continue };
            let quoted = source.split(['\'', '"']).skip(1).step_by(2);
            let branches = quoted.filter(|text| flat.resolve(text).is_file()).map(str::to_owned);
            let value = match signal.at(0.0) {
                Ok(Value::Text(written)) if !written.is_empty() => Some(written),
                _ => None,
            };
            paths.extend(value.into_iter().chain(branches).map(|written| (written, signal.spec.clone())));
        }
    }
    paths.sort_by(|a, b| (&a.0, a.1.name, a.1.shift).cmp(&(&b.0, b.1.name, b.1.shift)));
    paths.dedup();
    paths
}

impl Document {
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
            let now = follow(normal_path(&file));
            (normal_path(&saved.resolve(&written)) != now).then(|| (written, saved.relative(&now)))
        };
        computed_paths(self, registry).into_iter().filter_map(moved).collect()
    }

    /// All that its paths name, whether it needs them now or not.
    pub fn named_files(&self, registry: &Registry) -> Vec<PathBuf> {
        let mut files = Vec::new();
        self.with_paths(registry, &mut |file, _| {
            files.push(normal_path(file));
            String::new()
        });
        files.extend(
            computed_paths(self, registry)
                .into_iter()
                .map(|(written, _)| normal_path(&self.resolve(&written))),
        );
        files
    }
}
