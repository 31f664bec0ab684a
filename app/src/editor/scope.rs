//! What the panels draw from, and what they answer with.

use std::sync::Arc;

use flotsam_graph::{Command, Diagnostic, Document, Keyframe, Node, Param, Registry, Value};

use super::dialogs::Request;
use super::engine::Status;
use super::keymap::Action;
use super::preferences::Preferences;

/// The graph that is being edited: the project's own, or the inside of a group.
#[derive(Clone, Default)]
pub struct Scope {
    /// The group nodes that have been entered, outermost first.
    pub path: Vec<String>,
    pub document: Arc<Document>,
    /// What the compiler puts before the names of its nodes and controls.
    pub prefix: String,
    group: Option<String>,
    /// Whether it is in an asset, which is edited in its own file.
    pub is_locked: bool,
}

impl Scope {
    /// It goes as far along `path` as that still leads.
    pub fn new(project: &Arc<Document>, path: &[String], registry: &Registry) -> Self {
        let mut scope = Self { document: project.clone(), ..Self::default() };
        for name in path {
            let Some(type_id) = scope.document.nodes().get(name).map(|node| node.type_id.clone()) else {
                break;
            };
            let Some(Ok(inside)) = scope.document.definition(registry, &type_id) else { break };
            scope.group = type_id.strip_prefix(Node::GROUP).map(str::to_owned);
            scope.is_locked |= scope.group.is_none();
            scope.document = Arc::new(inside);
            scope.prefix = format!("{}{name}/", scope.prefix);
            scope.path.push(name.clone());
        }
        scope
    }

    /// A command for this graph, as one for the project.
    pub fn wrap(&self, command: Command) -> Command {
        match &self.group {
            Some(group) => Command::Within { group: group.clone(), command: Box::new(command) },
            None => command,
        }
    }

    pub fn compiled_name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// The node here that the compiler's node is, or is inside.
    pub fn holder<'a>(&self, compiled: &'a str) -> Option<&'a str> {
        let rest = compiled.strip_prefix(&self.prefix)?;
        let starts = rest.match_indices('/').map(|(at, _)| &rest[..at]);
        [rest].into_iter().chain(starts).find(|name| self.document.nodes().contains_key(*name))
    }
}

/// Where a parameter lives.
#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    Node(String),
    Controls,
    Timeline,
}

impl Owner {
    pub fn set(&self, name: &str, param: Option<Param>) -> Command {
        let name = name.to_owned();
        match self {
            Self::Node(node) => Command::SetParam { node: node.clone(), name, param },
            Self::Controls => Command::SetControl { name, param },
            Self::Timeline => Command::SetTimeline { name, param },
        }
    }
}

#[derive(Clone, Copy)]
pub struct Seen<'a> {
    pub project: &'a Arc<Document>,
    pub scope: &'a Scope,
    pub registry: &'a Registry,
    pub status: &'a Status,
    pub preferences: &'a Preferences,
    /// Of nodes in the scope. The last is the one that the inspector shows.
    pub selection: &'a [String],
    pub viewed: Option<&'a str>,
    pub frame: i32,
    pub is_playing: bool,
}

impl<'a> Seen<'a> {
    pub fn document(&self) -> &'a Document {
        &self.scope.document
    }

    pub fn active(&self) -> Option<(&'a String, &'a Node)> {
        self.document().nodes().get_key_value(self.selection.last()?)
    }

    /// Those of a node, and of all inside it.
    pub fn problems_of(self, name: &str) -> impl Iterator<Item = &'a Diagnostic> {
        let scope = self.scope;
        self.status
            .diagnostics()
            .filter(move |found| found.node().and_then(|node| scope.holder(node)) == Some(name))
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
    pub fn value(&self, (owner, name): (&Owner, &str), param: &Param, frame: f64) -> Option<Value> {
        match (param, owner) {
            (Param::Value(value), _) => Some(value.clone()),
            (Param::Keys(keys), _) => Keyframe::curve_at(keys, frame),
            (_, Owner::Node(node)) => {
                let compiled = self.status.compiled.as_ref()?;
                let node = self.scope.compiled_name(node);
                compiled.signal(&node, name).map_or_else(
                    || compiled.control(&format!("{node}/{name}"), frame),
                    |own| own.at(frame).ok(),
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
    /// For the scope's graph.
    pub commands: Vec<Command>,
    pub project_commands: Vec<Command>,
    /// Whether those only change values, which a playing scene should take up without starting again.
    pub is_tweak: bool,
    pub select: Option<Vec<String>>,
    /// Whether the canvas should bring that into view.
    pub follows_selection: bool,
    /// Whether to take back what the drag under way has done.
    pub abandons_step: bool,
    /// A new path for the scope.
    pub enter: Option<Vec<String>>,
    /// A node by the compiler's name, to be selected and brought into view.
    pub reveal: Option<String>,
    pub go_to: Option<i32>,
    pub request: Option<Request>,
    pub chosen: Vec<Action>,
    pub takes: Vec<(flotsam_graph::Take, super::takes::Wish)>,
    pub complaint: Option<String>,
}
