//! What the panels draw from, and what they answer with.

use std::sync::Arc;

use flotsam_graph::{Command, Diagnostic, Document, Keyframe, Kind, Node, Param, Registry, Take, Value};

use super::action::{Action, TakeCommand};
use super::engine::Status;
use super::preferences::Preferences;
use super::request::FileRequest;
use super::scope::{Owner, Scope};
use super::takes::TakeList;

/// The read-only state that the panels draw from during one pass.
#[derive(Clone, Copy)]
pub struct PanelContext<'a> {
    pub project: &'a Arc<Document>,
    pub scope: &'a Scope,
    pub registry: &'a Registry,
    pub status: &'a Status,
    pub takes: &'a TakeList,
    pub preferences: &'a Preferences,
    /// The selected nodes of the scope. The inspector shows the last.
    pub selection: &'a [String],
    /// The compiler's name for the node that "View this node" shows.
    pub viewed: Option<&'a str>,
    pub frame: i32,
    pub is_playing: bool,
}

impl<'a> PanelContext<'a> {
    pub fn document(&self) -> &'a Document {
        &self.scope.document
    }

    /// The node that was selected last.
    pub fn active(&self) -> Option<(&'a String, &'a Node)> {
        self.document().nodes().get_key_value(self.selection.last()?)
    }

    /// The problems of a node and, if it is a group, of the nodes inside it.
    pub fn problems_of(self, name: &str) -> impl Iterator<Item = &'a Diagnostic> {
        let scope = self.scope;
        self.status
            .diagnostics()
            .filter(move |found| found.node().and_then(|node| scope.holder(node)) == Some(name))
    }

    /// The request that would mend a problem that is a missing mesh, image or asset.
    pub fn relink_request(&self, problem: &Diagnostic) -> Option<FileRequest> {
        let mut within: Vec<String> =
            problem.node().filter(|_| problem.is_error())?.split('/').map(str::to_owned).collect();
        let name = within.pop()?;
        let scope = Scope::new(self.project, &within, self.registry);
        let node = scope.document.nodes().get(&name).filter(|_| !scope.is_locked)?;
        let field = problem.field()?;
        if field == "type" && node.type_id.starts_with(Node::ASSET) {
            return Some(FileRequest::FindAsset { within, name });
        }
        let Kind::Path(extensions) = scope.document.param_spec(self.registry, node, field)?.kind else {
            return None;
        };
        // If a control gives the path, that is mended, for all that use it.
        Some(match node.params.get(field) {
            Some(Param::Expr(control)) if scope.document.controls().contains_key(control.trim()) => {
                FileRequest::ChooseFile {
                    within,
                    owner: Owner::Controls,
                    name: control.trim().to_owned(),
                    extensions,
                }
            }
            _ => FileRequest::ChooseFile {
                within,
                owner: Owner::Node(name),
                name: field.to_owned(),
                extensions,
            },
        })
    }

    /// A node's parameter as it is written, or else its default.
    pub fn param(&self, node: &Node, name: &str) -> Option<Param> {
        node.params.get(name).cloned().or_else(|| match self.registry.find(&node.type_id) {
            Some(descriptor) => Some(descriptor.find_param(name)?.default.clone().into()),
            None => {
                self.document().definition(self.registry, &node.type_id)?.ok()?.controls().get(name).cloned()
            }
        })
    }

    /// What a parameter comes to at `frame`. An expression's value is as old as the last compilation.
    pub fn value(&self, owner: &Owner, name: &str, param: &Param, frame: f64) -> Option<Value> {
        match (param, owner) {
            (Param::Value(value), _) => Some(value.clone()),
            (Param::Keys(keys), _) => Keyframe::curve_at(keys, frame),
            (_, Owner::Node(node)) => {
                let compiled = self.status.compiled.as_ref()?;
                let node = self.scope.compiled_name(node);
                compiled.signal(&node, name).map_or_else(
                    || compiled.control(&format!("{node}/{name}"), frame),
                    |signal| signal.at(frame).ok(),
                )
            }
            (_, Owner::Controls) => {
                self.status.compiled.as_ref()?.control(&self.scope.compiled_name(name), frame)
            }
            (_, Owner::Timeline) => None,
        }
    }
}

/// What the panels asked for during one pass.
#[derive(Default)]
pub struct Actions {
    /// Commands for the scope's graph.
    pub commands: Vec<Command>,
    pub project_commands: Vec<Command>,
    /// Whether the commands only change values, which a playing scene should take up without starting again.
    pub is_tweak: bool,
    pub select: Option<Vec<String>>,
    /// Whether the canvas should bring the selection into view.
    pub follows_selection: bool,
    /// Whether to take back what the drag under way has done.
    pub cancels_undo_step: bool,
    /// A new path for the scope.
    pub enter: Option<Vec<String>>,
    /// A node by the compiler's name, to be selected and brought into view.
    pub reveal: Option<String>,
    pub go_to: Option<i32>,
    pub request: Option<FileRequest>,
    pub chosen: Vec<Action>,
    pub takes: Vec<(Take, TakeCommand)>,
    /// Whether to list the takes of every project, if the user has just switched that.
    pub shows_all_takes: Option<bool>,
    /// Why something that was asked for cannot be done.
    pub error: Option<String>,
}
