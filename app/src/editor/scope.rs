//! The graph that is being edited, and the places that a parameter can live in.

use std::sync::Arc;

use flotsam_graph::{Command, Document, Node, Param, Registry};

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
    /// Enters the groups along `path`, and stops at the first that no longer exists.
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

    /// Turns a command for this graph into one for the project.
    pub fn wrap(&self, command: Command) -> Command {
        match &self.group {
            Some(group) => Command::Within { group: group.clone(), command: Box::new(command) },
            None => command,
        }
    }

    pub fn compiled_name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// The node of this graph that is the `compiled` node, or the group that contains it.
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
