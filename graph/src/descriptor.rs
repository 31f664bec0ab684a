//! Node types. One descriptor yields a node's widgets, checks, file form and reference entry.

use std::path::Path;
use std::sync::Arc;

use crate::context::{Context, Data};
use crate::diagnostic::Diagnostic;
use crate::param::ParamSpec;
use crate::run::Stage;
use crate::simulation::Simulation;
use crate::value::Value;

/// What flows along a wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortType {
    pub name: &'static str,
    /// sRGB.
    pub colour: [u8; 3],
}

impl PortType {
    /// A switch's ports, which take the type of whatever is wired to them.
    pub const ANY: Self = Self { name: "anything", colour: [170, 175, 185] };
}

#[derive(Clone, Debug)]
pub struct Input {
    pub name: &'static str,
    pub port_type: PortType,
    pub help: &'static str,
    pub required: bool,
    /// Whether it takes any number of wires, in order.
    pub many: bool,
}

impl Input {
    /// Needs exactly one wire.
    pub fn one(name: &'static str, port_type: PortType, help: &'static str) -> Self {
        Self { name, port_type, help, required: true, many: false }
    }

    pub fn optional(name: &'static str, port_type: PortType, help: &'static str) -> Self {
        Self { required: false, ..Self::one(name, port_type, help) }
    }

    /// Takes any number of wires, or none.
    pub fn many(name: &'static str, port_type: PortType, help: &'static str) -> Self {
        Self { many: true, ..Self::optional(name, port_type, help) }
    }

    pub fn one_or_more(name: &'static str, port_type: PortType, help: &'static str) -> Self {
        Self { many: true, ..Self::one(name, port_type, help) }
    }
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: &'static str,
    pub port_type: PortType,
}

/// When a node runs, and what it does then.
#[derive(Clone, Copy, Debug)]
pub enum Behaviour {
    /// Makes a description, once for each change to it.
    Once(fn(&Context) -> Result<Data, Diagnostic>),
    /// Joins descriptions into one stepping loop, whose frames are cached.
    Simulate(fn(&Context) -> Result<Arc<dyn Simulation>, Diagnostic>),
    /// Runs for each frame that is asked for.
    Frame(fn(&Context) -> Result<Data, Diagnostic>),
    /// Resolved by the compiler; it never runs.
    Switch,
}

/// Why a node is wanted even though nothing reads it. The compiler drops what no such node needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Simulation,
    /// Gives an `f64` for each frame.
    Probe,
    Picture,
    /// Says what of its inputs to write to files, and how.
    Export,
}

#[derive(Clone, Debug)]
pub struct Descriptor {
    /// As files name it. It never changes.
    pub id: &'static str,
    /// Rises when the node's results change, so that older frames are not continued.
    pub version: u32,
    pub title: &'static str,
    pub category: &'static str,
    pub help: &'static str,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Output>,
    pub params: Vec<Arc<ParamSpec>>,
    pub behaviour: Behaviour,
    pub role: Option<Role>,
    /// For a per-frame node that is more than a small CPU stage reading its inputs.
    pub planner: Option<Planner>,
    pub companions: Option<Companions>,
    /// For a node that plays the animation in its file.
    pub clip: Option<ClipReader>,
    /// For a per-frame node that builds on its [`previous`](Context::previous) result: the parameter that gives the seconds
    /// after which a frame has left no trace in it.
    pub memory: Option<&'static str>,
    pub presets: Vec<Preset>,
}

/// A name, and the values of some parameters.
pub type Preset = (&'static str, Vec<(&'static str, Value)>);

/// Lists the files that a path parameter's file names in its turn.
pub type Companions = fn(&Path, &[u8]) -> Vec<Companion>;

/// Finds the times, in seconds, of the first and last keys of a file, which comes with its companions by name.
pub type ClipReader = for<'a> fn(&'a Path, &'a [u8], Vec<(&'a str, &'a [u8])>) -> Option<[f64; 2]>;

#[derive(Clone, Debug)]
pub struct Companion {
    /// Relative to the file that names it.
    pub name: String,
    /// Whether it can change a simulation. Colours cannot.
    pub is_keyed: bool,
}

/// Describes a per-frame node's stage before any frame exists. A simulation wired to it gives its
/// [`outline`](Simulation::outline), and another per-frame node gives nothing.
pub type Planner = fn(&Context) -> Result<Stage, Diagnostic>;

impl Descriptor {
    pub fn new(
        id: &'static str,
        title: &'static str,
        category: &'static str,
        behaviour: Behaviour,
        help: &'static str,
    ) -> Self {
        let role = matches!(behaviour, Behaviour::Simulate(_)).then_some(Role::Simulation);
        Self {
            id,
            version: 1,
            title,
            category,
            help,
            inputs: Vec::new(),
            outputs: Vec::new(),
            params: Vec::new(),
            behaviour,
            role,
            planner: None,
            companions: None,
            clip: None,
            memory: None,
            presets: Vec::new(),
        }
    }

    pub fn input(mut self, input: Input) -> Self {
        self.inputs.push(input);
        self
    }

    pub fn output(mut self, name: &'static str, port_type: PortType) -> Self {
        self.outputs.push(Output { name, port_type });
        self
    }

    pub fn param(mut self, spec: ParamSpec) -> Self {
        self.params.push(Arc::new(spec));
        self
    }

    pub fn role(self, role: Role) -> Self {
        Self { role: Some(role), ..self }
    }

    pub fn planner(self, planner: Planner) -> Self {
        Self { planner: Some(planner), ..self }
    }

    pub fn companions(self, companions: Companions) -> Self {
        Self { companions: Some(companions), ..self }
    }

    pub fn clip(self, reader: ClipReader) -> Self {
        Self { clip: Some(reader), ..self }
    }

    pub fn memory(self, param: &'static str) -> Self {
        Self { memory: Some(param), ..self }
    }

    pub fn find_param(&self, name: &str) -> Option<&Arc<ParamSpec>> {
        self.params.iter().find(|spec| spec.name == name)
    }

    pub fn find_input(&self, name: &str) -> Option<&Input> {
        self.inputs.iter().find(|input| input.name == name)
    }

    pub fn find_output(&self, name: &str) -> Option<&Output> {
        self.outputs.iter().find(|output| output.name == name)
    }
}
