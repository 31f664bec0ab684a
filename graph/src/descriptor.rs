//! Node types. One descriptor yields a node's widgets, checks, file form and reference entry.

use std::any::Any;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::context::Context;
use crate::diagnostic::Diagnostic;
use crate::input_file::Companion;
use crate::param::ParamSpec;
use crate::port::{InputPort, PortType, WireType};
use crate::simulation::{Data, Simulation};
use crate::stage::Stage;
use crate::value::Value;

#[derive(Clone, Debug)]
pub struct Input {
    pub name: &'static str,
    pub port_type: PortType,
    pub help: &'static str,
    pub required: bool,
    /// Whether it takes any number of wires, in order.
    pub many: bool,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: &'static str,
    pub port_type: PortType,
}

/// A node's function, as it is written.
pub type NodeFn<T> = fn(&Context) -> Result<T, Diagnostic>;

/// A node's function with the type of its result erased, as the executor calls it.
pub type ErasedFn = dyn Fn(&Context) -> Result<Data, Diagnostic> + Send + Sync;

/// When a node runs, and what it does then.
#[derive(Clone)]
pub enum Behaviour {
    /// Makes a description, once for each change to it.
    Once(Arc<ErasedFn>),
    /// Joins descriptions into one stepping loop, whose frames are cached.
    Simulate(NodeFn<Arc<dyn Simulation>>),
    /// Runs for each frame that is asked for.
    Frame(Arc<ErasedFn>),
    /// Resolved by the compiler; it never runs.
    Switch,
}

impl fmt::Debug for Behaviour {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Once(_) => "Once",
            Self::Simulate(_) => "Simulate",
            Self::Frame(_) => "Frame",
            Self::Switch => "Switch",
        })
    }
}

/// A node's function together with the output that gets its result. The two must be of one type:
///
/// ```compile_fail
/// # use flotsam_graph::{Operation, WireType};
/// const RATE: WireType<f64> = WireType::new("a rate", [0; 3]);
/// Operation::once(|_| Ok("fast"), "rate", RATE);
/// ```
pub struct Operation {
    behaviour: Behaviour,
    output: Option<Output>,
    role: Option<Role>,
}

fn erase<T: Any + Send + Sync>(run: NodeFn<T>) -> Arc<ErasedFn> {
    Arc::new(move |context| Ok(Arc::new(run(context)?)))
}

impl Operation {
    /// Makes a description, once for each change to it.
    pub fn once<T: Any + Send + Sync>(run: NodeFn<T>, output: &'static str, wire: WireType<T>) -> Self {
        Self::with_output(Behaviour::Once(erase(run)), output, wire)
    }

    /// Runs for each frame that is asked for.
    pub fn per_frame<T: Any + Send + Sync>(run: NodeFn<T>, output: &'static str, wire: WireType<T>) -> Self {
        Self::with_output(Behaviour::Frame(erase(run)), output, wire)
    }

    /// Builds a simulation, which must [present](Simulation) its frames as `T`.
    pub fn simulate<T>(run: NodeFn<Arc<dyn Simulation>>, output: &'static str, wire: WireType<T>) -> Self {
        Self { role: Some(Role::Simulation), ..Self::with_output(Behaviour::Simulate(run), output, wire) }
    }

    /// Measures one number in each frame.
    pub fn probe(run: NodeFn<f64>) -> Self {
        Self::sink(run, Role::Probe)
    }

    /// Runs for each frame and has no output: whoever asks for the `role` takes the result.
    pub fn sink<T: Any + Send + Sync>(run: NodeFn<T>, role: Role) -> Self {
        Self { behaviour: Behaviour::Frame(erase(run)), output: None, role: Some(role) }
    }

    pub(crate) fn switch(output: &'static str) -> Self {
        Self::with_output(Behaviour::Switch, output, WireType::ANY)
    }

    /// For a node that only shows on the canvas.
    pub(crate) fn nothing() -> Self {
        Self { behaviour: Behaviour::Once(erase(|_| Ok(()))), output: None, role: None }
    }

    fn with_output<T>(behaviour: Behaviour, name: &'static str, wire: WireType<T>) -> Self {
        Self { behaviour, output: Some(Output { name, port_type: wire.port_type }), role: None }
    }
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
    /// For a per-frame node that has no planner: refuses what cannot work, before any frame exists. It can read what
    /// a planner can.
    pub checker: Option<NodeFn<()>>,
    /// For a per-frame node: the input whose description the planners and checkers after it get in place of its result.
    pub outline_input: Option<&'static str>,
}

/// Values for some of a node's parameters, which the editor sets with one click.
#[derive(Clone, Debug)]
pub struct Preset {
    pub title: &'static str,
    /// By parameter name.
    pub values: Vec<(&'static str, Value)>,
}

/// Lists the files that a path parameter's file names in its turn.
pub type Companions = fn(&Path, &[u8]) -> Vec<Companion>;

/// Finds the times, in seconds, of the first and last keys of a file, which comes with its companions by name.
pub type ClipReader = for<'a> fn(&'a Path, &'a [u8], Vec<(&'a str, &'a [u8])>) -> Option<[f64; 2]>;

/// Describes a per-frame node's stage before any frame exists. It can read only the [outline](Context::outline) of a
/// simulation that is wired to it, and nothing of another per-frame node.
pub type Planner = NodeFn<Stage>;

impl Descriptor {
    pub fn new(
        id: &'static str,
        title: &'static str,
        category: &'static str,
        operation: Operation,
        help: &'static str,
    ) -> Self {
        let Operation { behaviour, output, role } = operation;
        Self {
            id,
            version: 1,
            title,
            category,
            help,
            inputs: Vec::new(),
            outputs: Vec::from_iter(output),
            params: Vec::new(),
            behaviour,
            role,
            planner: None,
            companions: None,
            clip: None,
            memory: None,
            presets: Vec::new(),
            checker: None,
            outline_input: None,
        }
    }

    pub fn input<T, Count>(mut self, input: InputPort<T, Count>, help: &'static str) -> Self {
        let InputPort { name, port_type, required, many, .. } = input;
        self.inputs.push(Input { name, port_type, help, required, many });
        self
    }

    pub fn param(mut self, spec: ParamSpec) -> Self {
        self.params.push(Arc::new(spec));
        self
    }

    pub fn preset<V: Into<Value>, const N: usize>(
        mut self,
        title: &'static str,
        values: [(&'static str, V); N],
    ) -> Self {
        let values = values.into_iter().map(|(param, value)| (param, value.into())).collect();
        self.presets.push(Preset { title, values });
        self
    }

    pub fn version(self, version: u32) -> Self {
        Self { version, ..self }
    }

    pub fn planner(self, planner: Planner) -> Self {
        Self { planner: Some(planner), ..self }
    }

    pub fn checker(self, checker: NodeFn<()>) -> Self {
        Self { checker: Some(checker), ..self }
    }

    pub fn outlined_by(self, input: &'static str) -> Self {
        Self { outline_input: Some(input), ..self }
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
