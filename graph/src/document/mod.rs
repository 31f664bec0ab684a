//! A project as the user wrote it, right or wrong.

mod layout;
mod paths;
mod written;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::diagnostic::Diagnostic;

pub(crate) use layout::{Comments, EntryPath, Layout};
pub(crate) use paths::BUILT_IN;
pub use written::Param;

/// The version of the files that this release writes.
pub const FORMAT_VERSION: u32 = 1;
pub(crate) const MAX_NODES: usize = 5000;
/// How deep groups may nest.
pub(crate) const MAX_GROUP_DEPTH: usize = 16;

/// An output of a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wire {
    pub node: String,
    pub port: String,
}

impl Wire {
    pub fn new(node: &str, port: &str) -> Self {
        Self { node: node.into(), port: port.into() }
    }
}

impl fmt::Display for Wire {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.node, self.port)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub type_id: String,
    /// Only the parameters that were set.
    pub params: IndexMap<String, Param>,
    pub inputs: IndexMap<String, Vec<Wire>>,
    pub bypass: bool,
    /// Its position on the canvas.
    pub at: Option<[f32; 2]>,
    /// Fields that this version does not know, as RON.
    pub(crate) unknown: IndexMap<String, String>,
}

impl Node {
    pub(crate) const FIELDS: [&str; 5] = ["type", "params", "inputs", "bypass", "at"];
    /// Starts the type of a node that stands for one of the project's groups, whose name follows.
    pub const GROUP: &str = "group:";
    /// Starts the type of a node that stands for an asset: a group in a file of its own, whose path follows.
    pub const ASSET: &str = "asset:";
    /// The types of the nodes through which wires enter and leave a group.
    pub const INLETS: &str = "group_inputs";
    pub const OUTLETS: &str = "group_outputs";

    pub fn new(type_id: &str) -> Self {
        Self { type_id: type_id.into(), ..Self::default() }
    }

    pub fn with_param(mut self, name: &str, param: impl Into<Param>) -> Self {
        self.params.insert(name.into(), param.into());
        self
    }

    pub fn with_wire(mut self, port: &str, from: Wire) -> Self {
        self.inputs.entry(port.into()).or_default().push(from);
        self
    }

    pub fn wires(&self, port: &str) -> &[Wire] {
        self.inputs.get(port).map_or(&[], Vec::as_slice)
    }

    pub fn is_group(&self) -> bool {
        self.type_id.starts_with(Self::GROUP) || self.type_id.starts_with(Self::ASSET)
    }

    /// Whether it is the node for a group's inputs or for its outputs.
    pub fn is_group_boundary(&self) -> bool {
        [Self::INLETS, Self::OUTLETS].contains(&self.type_id.as_str())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    pub(crate) timeline: IndexMap<String, Param>,
    pub(crate) controls: IndexMap<String, Param>,
    pub(crate) nodes: IndexMap<String, Node>,
    /// All of a project's group definitions are here, however they nest.
    pub(crate) groups: IndexMap<String, Arc<Document>>,
    pub(crate) unknown: IndexMap<String, String>,
    pub(crate) layout: Arc<Layout>,
    /// The file that it came from, which its paths are relative to.
    pub(crate) path: Option<PathBuf>,
    /// The folder that its paths are relative to while it has no file.
    pub(crate) unsaved_folder: PathBuf,
}

impl Document {
    /// A project with nothing in it, for a file at `path`.
    pub fn empty_at(path: &Path) -> Self {
        Self { path: Some(path.to_owned()), ..Self::default() }
    }

    /// The timeline's settings that were set.
    pub fn timeline(&self) -> &IndexMap<String, Param> {
        &self.timeline
    }

    pub fn controls(&self) -> &IndexMap<String, Param> {
        &self.controls
    }

    pub fn nodes(&self) -> &IndexMap<String, Node> {
        &self.nodes
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// What the document's paths are relative to. It is empty for the working folder.
    pub fn folder(&self) -> &Path {
        self.path().and_then(Path::parent).unwrap_or(&self.unsaved_folder)
    }

    /// `wanted`, or that with a number, so that no node has the name yet.
    pub fn free_name(&self, wanted: &str) -> String {
        unique_name(wanted, |name| self.nodes.contains_key(name))
    }

    /// The names of the groups that it defines.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.groups.keys().map(String::as_str)
    }

    /// One of its own groups, which can see the others.
    pub(crate) fn group(&self, name: &str) -> Option<Self> {
        Some(Self {
            groups: self.groups.clone(),
            path: self.path.clone(),
            ..Self::clone(self.groups.get(name)?)
        })
    }

    pub(crate) fn set_group(&mut self, name: &str, definition: Self) {
        self.groups
            .insert(name.to_owned(), Arc::new(Self { groups: Default::default(), path: None, ..definition }));
    }

    pub(crate) fn free_group_name(&self, wanted: &str) -> String {
        unique_name(wanted, |name| self.groups.contains_key(name))
    }

    pub(crate) fn wires_mut(&mut self) -> impl Iterator<Item = &mut Wire> {
        self.nodes.values_mut().flat_map(|node| node.inputs.values_mut().flatten())
    }

    pub(crate) fn retain_wires(&mut self, keep: impl Fn(&Wire) -> bool) {
        for node in self.nodes.values_mut() {
            node.inputs.values_mut().for_each(|wires| wires.retain(&keep));
            node.inputs.retain(|_, wires| !wires.is_empty());
        }
    }

    /// Adds the file, and the line and column there of what the diagnostic names.
    pub fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        let field = diagnostic.field().unwrap_or("type");
        let candidates: &[&[&str]] = match diagnostic.node() {
            Some(node) => &[
                &["nodes", node, "params", field],
                &["nodes", node, "inputs", field],
                &["nodes", node, field],
                &["nodes", node],
                &["nodes", node.split('/').next().unwrap_or(node)],
            ],
            None => &[&["controls", field], &["timeline", field], &[field]],
        };
        let position = candidates.iter().find_map(|path| self.layout.position(path));
        diagnostic.in_file(self.path(), position)
    }
}

/// `wanted` in letters, digits and `_`, with a number if it `is_used`.
pub(crate) fn unique_name(wanted: &str, is_used: impl Fn(&str) -> bool) -> String {
    let cleaned: String = wanted
        .chars()
        .map(|c| if c.is_alphanumeric() || !(c.is_ascii() || c.is_control()) { c } else { '_' })
        .collect();
    let stem = if cleaned.is_empty() { "node" } else { &cleaned };
    let numbered = (2..).map(|number| format!("{stem}_{number}"));
    std::iter::once(stem.to_owned()).chain(numbered).find(|name| !is_used(name)).unwrap_or_default()
}

/// Says why `name` cannot name a node, if it cannot.
pub(crate) fn check_node_name(name: &str) -> Result<(), String> {
    match name {
        _ if name.trim().is_empty() => Err("a node needs a name".into()),
        _ if name.contains(['.', '=']) || name.contains(char::is_control) => {
            Err(format!("{name:?} cannot name a node: it contains `.`, `=` or a line break"))
        }
        _ => Ok(()),
    }
}

/// Says why a new node cannot be called `name`, if it cannot.
pub(crate) fn check_new_name(document: &Document, name: &str) -> Result<(), String> {
    check_node_name(name)?;
    if document.nodes.contains_key(name) { Err(format!("there is a node `{name}` already")) } else { Ok(()) }
}
