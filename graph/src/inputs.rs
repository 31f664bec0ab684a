//! The files that a project is made of, whether it needs them now or not. No output may replace one.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::compile::computed_paths;
use crate::document::{Document, Param};
use crate::filesystem::real_path;
use crate::numbering::Numbering;
use crate::param::ParamSpec;
use crate::registry::Registry;
use crate::relocate::PathKind;
use crate::sequence::Sequence;
use crate::value::Value;

/// A set of files, kept by their real paths.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    files: HashSet<PathBuf>,
    /// Each folder, and how a sequence in it is numbered. A new file of such a name would join the sequence.
    sequences: Vec<(PathBuf, Numbering)>,
}

impl Inputs {
    /// The project's own file, and all that it and its assets name.
    pub fn add_project(&mut self, document: &Document, registry: &Registry) {
        self.add_files(document.path());
        self.add_named(document, registry, &mut HashSet::new());
        for (written, spec) in computed_paths(document, registry) {
            self.add_value(&document.resolve(&written), &spec);
        }
    }

    pub fn add_files(&mut self, files: impl IntoIterator<Item = impl AsRef<Path>>) {
        self.files.extend(files.into_iter().filter_map(|file| real_path(file.as_ref()).ok()));
    }

    /// `real` has been through [`real_path`].
    pub fn contains(&self, real: &Path) -> bool {
        let name = real.file_name().unwrap_or_default().to_string_lossy();
        let joins = |(folder, numbering): &(PathBuf, Numbering)| {
            real.parent() == Some(folder) && numbering.frame_of(&name).is_some()
        };
        self.files.contains(real) || self.sequences.iter().any(joins)
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(PathBuf::as_path)
    }

    fn add_named(&mut self, document: &Document, registry: &Registry, assets: &mut HashSet<PathBuf>) {
        document.with_paths(registry, &mut |file, named| {
            match named {
                PathKind::File(spec) => self.add_value(file, spec),
                PathKind::Asset => {
                    self.add_files([file]);
                    let is_new = assets.insert(real_path(file).unwrap_or_else(|_| file.to_owned()));
                    if is_new && let Ok(asset) = registry.asset(file) {
                        self.add_named(&asset, registry, assets);
                    }
                }
            }
            String::new()
        });
        let possible = texts_of_unknown_use(document, registry).into_iter();
        self.add_files(possible.map(|text| document.resolve(&text)).filter(|file| file.is_file()));
    }

    fn add_value(&mut self, file: &Path, spec: &ParamSpec) {
        self.add_files([file]);
        if spec.shift.is_none() {
            return;
        }
        self.add_files(Sequence::list(file).into_iter().flatten().map(|(_, member)| member));
        let numbering = Numbering::guess(&file.file_name().unwrap_or_default().to_string_lossy());
        let folder = file.parent().and_then(|folder| real_path(folder).ok());
        let sequence = folder.zip(numbering).filter(|sequence| !self.sequences.contains(sequence));
        self.sequences.extend(sequence);
    }
}

/// Texts that may be paths: those of nodes and parameters that this version does not know, and of controls that
/// nothing uses.
fn texts_of_unknown_use(document: &Document, registry: &Registry) -> Vec<String> {
    let groups: Vec<Document> = document.groups.keys().filter_map(|name| document.group(name)).collect();
    let graphs = || [document].into_iter().chain(&groups);
    let is_used = |control: &str| {
        let nodes = graphs().flat_map(|graph| graph.nodes.values());
        let controls = graphs().flat_map(|graph| graph.controls.values());
        let mut params = nodes.flat_map(|node| node.params.values()).chain(controls);
        params.any(|param| matches!(param, Param::Expr(source) if source.contains(control)))
    };
    let mut texts = Vec::new();
    for graph in graphs() {
        for (name, param) in &graph.controls {
            if let Param::Value(Value::Text(text)) = param
                && !is_used(name)
            {
                texts.push(text.clone());
            }
        }
        for node in graph.nodes.values().filter(|node| !node.is_group()) {
            for (name, param) in &node.params {
                if let Param::Value(Value::Text(text)) = param
                    && graph.param_spec(registry, node, name).is_none()
                {
                    texts.push(text.clone());
                }
            }
        }
    }
    texts
}
