//! Edits to a document, with undo and redo.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::compile::wire_problem;
use crate::document::{Document, Node, Wire, check_node_name};
use crate::expression::check_control_name;
use crate::file::MOST_NODES;
use crate::group::{collapse, ungroup};
use crate::registry::Registry;
use crate::value::Param;

const MOST_UNDO_STEPS: usize = 500;

/// A `param` of `None` goes back to the default, or removes a control.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    AddNode {
        name: String,
        node: Node,
    },
    RemoveNode {
        name: String,
    },
    RenameNode {
        name: String,
        to: String,
    },
    MoveNode {
        name: String,
        to: [f32; 2],
    },
    SetBypass {
        name: String,
        bypass: bool,
    },
    SetParam {
        node: String,
        name: String,
        param: Option<Param>,
    },
    SetControl {
        name: String,
        param: Option<Param>,
    },
    SetTimeline {
        name: String,
        param: Option<Param>,
    },
    /// Replaces the wire of an input that takes only one.
    Connect {
        from: Wire,
        node: String,
        input: String,
    },
    Disconnect {
        from: Wire,
        node: String,
        input: String,
    },
    /// All of an input's wires, in order.
    SetWires {
        node: String,
        input: String,
        wires: Vec<Wire>,
    },
    SetType {
        name: String,
        type_id: String,
    },
    /// Adds the nodes, controls and groups of `part`. [`Document::paste`] makes their names free.
    Merge {
        part: Box<Document>,
    },
    /// Makes a group of `nodes`, and puts a node of it in their place.
    Collapse {
        nodes: Vec<String>,
        name: String,
    },
    Ungroup {
        name: String,
    },
    /// Makes the group or the asset of a node a group of its own.
    Detach {
        name: String,
    },
    /// Edits the definition of one of the project's groups.
    Within {
        group: String,
        command: Box<Command>,
    },
}

impl Command {
    /// Edits `document`, or says why not and leaves it alone.
    pub fn apply(self, document: &mut Document, registry: &Registry) -> Result<(), String> {
        match self {
            Self::AddNode { name, node } => {
                check_free(document, &name)?;
                check_room(document, 1)?;
                document.nodes.insert(name, node);
            }
            Self::RemoveNode { name } => {
                document.nodes.shift_remove(&name).ok_or_else(|| missing(&name))?;
                document.retain_wires(|wire| wire.node != name);
                Arc::make_mut(&mut document.layout).move_node(&name, None);
            }
            Self::RenameNode { name, to } => {
                check_free(document, &to)?;
                let (place, _, node) =
                    document.nodes.shift_remove_full(&name).ok_or_else(|| missing(&name))?;
                document.nodes.shift_insert(place, to.clone(), node);
                let wires = document.wires_mut();
                wires.filter(|wire| wire.node == name).for_each(|wire| wire.node.clone_from(&to));
                Arc::make_mut(&mut document.layout).move_node(&name, Some(&to));
            }
            Self::MoveNode { name, to } => node_mut(document, &name)?.at = Some(to.map(f32::round)),
            Self::SetBypass { name, bypass } => node_mut(document, &name)?.bypass = bypass,
            Self::SetParam { node, name, param } => {
                let node = node_mut(document, &node)?;
                let spec = registry.find(&node.type_id).and_then(|descriptor| descriptor.find_param(&name));
                let is_default =
                    |param: &Param| spec.is_some_and(|spec| *param == Param::Value(spec.default.clone()));
                set(&mut node.params, name.clone(), param.filter(|param| !is_default(param)));
            }
            Self::SetControl { name, param } => {
                param.as_ref().map_or(Ok(()), |_| check_control_name(&name))?;
                set(&mut document.controls, name, param);
            }
            Self::SetTimeline { name, param } => set(&mut document.timeline, name, param),
            Self::Connect { from, node, input } => {
                if let Some(problem) = wire_problem(document, registry, &from, &node, &input) {
                    return Err(problem);
                }
                let [inputs, _] = document.ports(registry, &node);
                let many = inputs.iter().any(|port| port.name == input && port.many);
                let wires = node_mut(document, &node)?.inputs.entry(input).or_default();
                if !wires.contains(&from) {
                    wires.retain(|_| many);
                    wires.push(from);
                }
            }
            Self::Disconnect { from, node, input } => {
                let node = node_mut(document, &node)?;
                node.inputs.entry(input).or_default().retain(|wire| *wire != from);
                node.inputs.retain(|_, wires| !wires.is_empty());
            }
            Self::SetWires { node, input, wires } => {
                if let Some(problem) =
                    wires.iter().find_map(|from| wire_problem(document, registry, from, &node, &input))
                {
                    return Err(problem);
                }
                let node = node_mut(document, &node)?;
                node.inputs.insert(input, wires);
                node.inputs.retain(|_, wires| !wires.is_empty());
            }
            Self::SetType { name, type_id } => node_mut(document, &name)?.type_id = type_id,
            Self::Merge { part } => {
                part.nodes.keys().try_for_each(|name| check_free(document, name))?;
                check_room(document, part.nodes.len())?;
                document.merge(*part);
            }
            Self::Collapse { nodes, name } => collapse(document, &nodes, &name)?,
            Self::Ungroup { name } => ungroup(document, registry, &name)?,
            Self::Detach { name } => {
                let type_id = node_mut(document, &name)?.type_id.clone();
                let inside = document
                    .definition(registry, &type_id)
                    .ok_or_else(|| format!("`{name}` is not a group"))?;
                let mut inside = inside.map_err(|error| error.to_string())?;
                document.adopt_groups(&mut inside);
                let group = document.free_group_name(&name);
                document.set_group(&group, Document { timeline: IndexMap::new(), ..inside });
                node_mut(document, &name)?.type_id = format!("{}{group}", Node::GROUP);
            }
            Self::Within { group, command } => {
                let mut inside =
                    document.group(&group).ok_or_else(|| format!("there is no group `{group}`"))?;
                command.apply(&mut inside, registry)?;
                document.groups = std::mem::take(&mut inside.groups);
                document.set_group(&group, inside);
            }
        }
        Ok(())
    }
}

fn missing(name: &str) -> String {
    format!("there is no node `{name}`")
}

fn node_mut<'a>(document: &'a mut Document, name: &str) -> Result<&'a mut Node, String> {
    document.nodes.get_mut(name).ok_or_else(|| missing(name))
}

/// Or the saved project would not open.
fn check_room(document: &Document, more: usize) -> Result<(), String> {
    let fits = document.nodes.len() + more <= MOST_NODES;
    fits.then_some(()).ok_or_else(|| format!("a project may have at most {MOST_NODES} nodes"))
}

pub(crate) fn check_free(document: &Document, name: &str) -> Result<(), String> {
    check_node_name(name)?;
    if document.nodes.contains_key(name) { Err(format!("there is a node `{name}` already")) } else { Ok(()) }
}

fn set(params: &mut IndexMap<String, Param>, name: String, param: Option<Param>) {
    match param {
        Some(param) => params.insert(name, param),
        None => params.shift_remove(&name),
    };
}

/// A document and its earlier and later states.
pub struct History {
    current: Arc<Document>,
    earlier: Vec<Arc<Document>>,
    later: Vec<Arc<Document>>,
    /// Whether the next edit joins the last undo step, as the parts of one drag do.
    joining: bool,
}

impl History {
    pub fn new(document: Document) -> Self {
        Self { current: Arc::new(document), earlier: Vec::new(), later: Vec::new(), joining: false }
    }

    pub fn document(&self) -> &Arc<Document> {
        &self.current
    }

    /// Applies all of `commands` or none. Edits are one undo step until [`Self::end_step`].
    pub fn apply(
        &mut self,
        commands: impl IntoIterator<Item = Command>,
        registry: &Registry,
    ) -> Result<(), String> {
        let mut edited = Document::clone(&self.current);
        commands.into_iter().try_for_each(|command| command.apply(&mut edited, registry))?;
        if edited != *self.current {
            self.push(edited);
        }
        Ok(())
    }

    pub fn end_step(&mut self) {
        self.joining = false;
    }

    /// Takes a whole new state, such as a reloaded file, as an undo step of its own.
    pub fn replace(&mut self, document: Document) {
        self.end_step();
        self.push(document);
        self.end_step();
    }

    /// Swaps the present state for one that says the same, with no undo step.
    pub fn refresh(&mut self, document: Document) {
        self.current = Arc::new(document);
    }

    /// Changes every state in the same way, as moving the file does.
    pub fn rewrite(&mut self, change: impl Fn(&Document) -> Document) {
        for state in self.earlier.iter_mut().chain([&mut self.current]).chain(&mut self.later) {
            *state = Arc::new(change(state));
        }
    }

    fn push(&mut self, document: Document) {
        let before = std::mem::replace(&mut self.current, Arc::new(document));
        if !std::mem::replace(&mut self.joining, true) {
            self.earlier.push(before);
            self.earlier.drain(..self.earlier.len().saturating_sub(MOST_UNDO_STEPS));
        }
        self.later.clear();
    }

    /// Takes back the step that is under way, as if it had never begun.
    pub fn abandon_step(&mut self) {
        if self.joining {
            self.undo();
            self.later.clear();
        }
    }

    pub fn can_undo(&self) -> bool {
        !self.earlier.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.later.is_empty()
    }

    pub fn undo(&mut self) {
        self.end_step();
        self.later.extend(self.earlier.pop().map(|state| std::mem::replace(&mut self.current, state)));
    }

    pub fn redo(&mut self) {
        self.end_step();
        self.earlier.extend(self.later.pop().map(|state| std::mem::replace(&mut self.current, state)));
    }
}
