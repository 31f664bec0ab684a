//! A project as the user wrote it, right or wrong.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::diagnostic::Diagnostic;
use crate::file::Layout;
use crate::group::DEEPEST;
use crate::param::ParamSpec;
use crate::registry::Registry;
use crate::value::Param;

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
    /// Only those that were set.
    pub params: IndexMap<String, Param>,
    pub inputs: IndexMap<String, Vec<Wire>>,
    pub bypass: bool,
    /// Its place on the canvas.
    pub at: Option<[f32; 2]>,
    /// Fields that this version does not know, as RON.
    pub(crate) unknown: IndexMap<String, String>,
}

impl Node {
    pub(crate) const FIELDS: [&str; 5] = ["type", "params", "inputs", "bypass", "at"];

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
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    pub(crate) timeline: IndexMap<String, Param>,
    pub(crate) controls: IndexMap<String, Param>,
    pub(crate) nodes: IndexMap<String, Node>,
    /// Those of a project are all here, however they nest.
    pub(crate) groups: IndexMap<String, Arc<Document>>,
    pub(crate) unknown: IndexMap<String, String>,
    pub(crate) layout: Arc<Layout>,
    /// The file that it came from, which its paths are relative to.
    pub(crate) path: Option<PathBuf>,
    /// What they are relative to while it has no file.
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
        free(wanted, |name| self.nodes.contains_key(name))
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

    /// The description of the first parameter that is simply `control`. It gives the control its widget.
    pub fn control_spec(&self, registry: &Registry, control: &str) -> Option<Arc<ParamSpec>> {
        let is_control = |param: &Param| matches!(param, Param::Expr(source) if source.trim() == control);
        let on_timeline = || {
            let (name, _) = self.timeline.iter().find(|(_, param)| is_control(param))?;
            crate::Timeline::specs().into_iter().find(|spec| spec.name == name)
        };
        let in_group = |name: &String| {
            self.group(name)
                .filter(|own| !own.controls.contains_key(control))?
                .spec_of_use(registry, control, DEEPEST)
        };
        self.spec_of_use(registry, control, DEEPEST)
            .or_else(on_timeline)
            .or_else(|| self.groups.keys().find_map(in_group))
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
pub(crate) fn free(wanted: &str, is_used: impl Fn(&str) -> bool) -> String {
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
