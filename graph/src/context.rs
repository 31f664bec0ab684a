//! What a node sees while it runs.

use std::any::Any;
use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::device::Placement;
use crate::diagnostic::Diagnostic;
use crate::input_file::{Companion, File};
use crate::param::Choice;
use crate::placement::{Demand, Resources, place};
use crate::port::{InputPort, OneInput, OptionalInput, Outlined};
use crate::sequence::Sequence;
use crate::signal::Signal;
use crate::simulation::Data;
use crate::stage::Stage;
use crate::timeline::Timeline;
use crate::trace::Span;
use crate::value::Value;

/// Parameters are checked before a node runs. Asking for one that its descriptor lacks, or by the
/// wrong type, is a bug in the node and panics.
pub struct Context<'a> {
    arguments: Arguments<'a>,
    /// The value of each parameter at `frame`.
    values: Vec<Value>,
    planned: Option<&'a Stage>,
    previous: Option<&'a Data>,
    report: RefCell<Report>,
    /// The bytes that the program holds before this node.
    bytes_held: u64,
    pub resources: &'a Resources,
    /// The frame that is wanted; for a node that runs once, the first.
    pub frame: i32,
    /// Only a node with a file or a parameter that is a frame is run again when this changes.
    pub timeline: Timeline,
    /// The most bytes that the node's work may take.
    pub memory_budget: u64,
    /// Set when the result is no longer wanted.
    pub cancel: &'a AtomicBool,
}

/// What a task gives its node. The node cannot see the task itself, or the rest of the plan.
pub(crate) struct Arguments<'a> {
    pub name: &'a str,
    pub type_id: &'static str,
    /// One for each parameter, in the descriptor's order.
    pub signals: &'a [Signal],
    /// Each input's name, with what is wired to it.
    pub inputs: Vec<(&'static str, Vec<Data>)>,
    pub files: &'a [(&'static str, Arc<File>)],
    pub sequences: &'a [(&'static str, Arc<Sequence>)],
    pub companions: &'a [(Companion, Arc<File>)],
}

/// What the executor gives a node besides its arguments. The fields become those of its [`Context`].
#[derive(Clone, Copy)]
pub(crate) struct Environment<'a> {
    pub resources: &'a Resources,
    pub planned: Option<&'a Stage>,
    pub previous: Option<&'a Data>,
    pub bytes_held: u64,
    pub frame: i32,
    pub timeline: Timeline,
    pub memory_budget: u64,
    pub cancel: &'a AtomicBool,
}

/// What a node reports besides its result.
#[derive(Default)]
pub(crate) struct Report {
    pub warnings: Vec<Diagnostic>,
    pub spans: Vec<Span>,
    pub reserved: Reserved,
}

/// The bytes that a node has said it takes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reserved {
    /// The bytes that it holds for as long as its result lasts.
    pub held: u64,
    /// The most bytes that it takes besides, while it runs.
    pub scratch: u64,
}

/// So many bytes on their way to the cache count as the program's own buffers, which the budget does not pay for.
pub(crate) const CACHE_BUFFERS: u64 = 20_000_000;

/// Refuses `needed` bytes if they are over the budget. `what` says what the last or the most of them are for.
pub(crate) fn check_budget(needed: u64, resources: &Resources, what: &str) -> Result<(), Diagnostic> {
    if needed <= resources.memory_budget {
        return Ok(());
    }
    let [needed, budget] = [needed, resources.memory_budget].map(|bytes| bytes as f64 / 1e6);
    Err(Diagnostic::error(format!(
        "with {what}, the project needs about {needed:.0} MB of memory, and the budget is {budget:.0} MB. \
         Make it smaller, or raise `--memory`"
    )))
}

impl<'a> Context<'a> {
    /// Runs `node` with its parameters at the environment's frame.
    pub(crate) fn run<T>(
        node: impl FnOnce(&Context) -> Result<T, Diagnostic>,
        arguments: Arguments<'a>,
        environment: Environment<'a>,
    ) -> Result<(T, Report), Diagnostic> {
        let Environment { resources, planned, previous, bytes_held, frame, timeline, memory_budget, cancel } =
            environment;
        let name = arguments.name;
        let values =
            arguments.signals.iter().map(|signal| signal.at(frame.into())).collect::<Result<_, _>>()?;
        let context = Context {
            arguments,
            values,
            planned,
            previous,
            report: RefCell::default(),
            bytes_held,
            resources,
            frame,
            timeline,
            memory_budget,
            cancel,
        };
        let result = node(&context).map_err(|error| error.on_node(name))?;
        let Report { warnings, spans, reserved } = context.report.take();
        let warnings = warnings.into_iter().map(|warning| warning.on_node(name)).collect();
        Ok((result, Report { warnings, spans, reserved }))
    }

    /// The node's name, for messages only: results must not depend on it.
    pub fn name(&self) -> &str {
        self.arguments.name
    }

    pub fn warn(&self, warning: Diagnostic) {
        let warnings = &mut self.report.borrow_mut().warnings;
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Reports time that the executor cannot see: the GPU's.
    pub fn spent(&self, span: Span) {
        self.report.borrow_mut().spans.push(span);
    }

    /// Counts `bytes` that the node's result will hold, or refuses them if they do not fit the budget. Call it before they
    /// are taken. `what` completes "with …", as in "its 500 copies".
    pub fn reserve(&self, bytes: u64, what: &str) -> Result<(), Diagnostic> {
        self.check_budget(bytes, what)?;
        self.report.borrow_mut().reserved.held += bytes;
        Ok(())
    }

    /// Like [`Self::reserve`], for bytes that the node needs only while it runs.
    pub fn reserve_scratch(&self, bytes: u64, what: &str) -> Result<(), Diagnostic> {
        self.check_budget(bytes, what)?;
        let scratch = &mut self.report.borrow_mut().reserved.scratch;
        *scratch = bytes.max(*scratch);
        Ok(())
    }

    fn check_budget(&self, bytes: u64, what: &str) -> Result<(), Diagnostic> {
        check_budget(self.held().saturating_add(bytes), self.resources, what)
    }

    /// This simulation's share of the bytes that stages may take besides what the program holds so far.
    pub fn memory_left(&self) -> u64 {
        let share = self.memory_budget as f64 / self.resources.memory_budget as f64;
        (share * self.resources.memory_budget.saturating_sub(self.held()) as f64) as u64
    }

    /// The bytes that frames and checkpoints may take besides the budget; `None` if no cache will be written.
    pub fn cache_buffers(&self) -> Option<u64> {
        self.resources.cache.as_ref().filter(|cache| cache.keeps_anything()).map(|_| CACHE_BUFFERS)
    }

    fn held(&self) -> u64 {
        self.bytes_held.saturating_add(self.report.borrow().reserved.held)
    }

    /// Picks a device for a node that has [`ParamSpec::device`](crate::ParamSpec::device).
    pub fn place(&self, demand: Demand) -> Result<Placement, Diagnostic> {
        let requested = self.choice(Choice::DEVICE);
        let share = self.memory_budget as f64 / self.resources.memory_budget as f64;
        let (placement, warning) = place(self.resources, requested, share, demand)?;
        if let Some(warning) = warning {
            self.warn(warning);
        }
        Ok(placement)
    }

    /// The stage that a per-frame node's planner gave.
    pub fn planned(&self) -> &Stage {
        self.planned.expect("only a per-frame node has a planned stage")
    }

    /// The result of a node with a [memory](crate::Descriptor::memory) at the frame before, unless it starts here.
    pub fn previous<T: Any>(&self) -> Option<&T> {
        self.previous?.downcast_ref()
    }

    fn index_of(&self, name: &str) -> usize {
        let index = self.arguments.signals.iter().position(|signal| signal.spec.name == name);
        index.unwrap_or_else(|| panic!("`{}` has no parameter `{name}`", self.arguments.type_id))
    }

    pub fn signal(&self, name: &str) -> Signal {
        self.arguments.signals[self.index_of(name)].clone()
    }

    /// Whether the parameter differs from its default.
    pub fn is_set(&self, name: &str) -> bool {
        let index = self.index_of(name);
        let signal = &self.arguments.signals[index];
        !signal.term.is_constant() || self.values[index] != signal.spec.default
    }

    pub fn number(&self, name: &str) -> f64 {
        let Value::Number(number) = self.values[self.index_of(name)] else {
            panic!("`{name}` is not a number")
        };
        number
    }

    pub fn vector(&self, name: &str) -> [f64; 3] {
        let Value::Vector(vector) = self.values[self.index_of(name)] else {
            panic!("`{name}` is not a vector")
        };
        vector
    }

    pub fn flag(&self, name: &str) -> bool {
        self.values[self.index_of(name)] == Value::Bool(true)
    }

    pub fn text(&self, name: &str) -> &str {
        let Value::Text(text) = &self.values[self.index_of(name)] else { panic!("`{name}` is not text") };
        text
    }

    /// The value that goes with the chosen name.
    pub fn choice<T: Copy>(&self, choice: Choice<T>) -> T {
        let chosen = self.text(choice.name);
        let option = choice.options.iter().find(|(name, _)| *name == chosen);
        option.unwrap_or_else(|| panic!("`{}` was declared with other choices", choice.name)).1
    }

    /// A path parameter's file, with the very bytes that the cache key was made from.
    pub fn file(&self, name: &str) -> (&Path, &[u8]) {
        let (_, file) = self
            .arguments
            .files
            .iter()
            .find(|(param, _)| *param == name)
            .unwrap_or_else(|| panic!("`{name}` is not a path"));
        (&file.path, &file.bytes)
    }

    /// The files of a path parameter that is a [sequence](crate::ParamSpec::sequence).
    pub fn sequence(&self, name: &str) -> Arc<Sequence> {
        let found = self.arguments.sequences.iter().find(|(param, _)| *param == name);
        found.unwrap_or_else(|| panic!("`{name}` is not a sequence")).1.clone()
    }

    /// The [companions](crate::Descriptor::companions) of its files that could be read, by name.
    pub fn companions(&self) -> Vec<(&str, &[u8])> {
        self.arguments
            .companions
            .iter()
            .map(|(companion, file)| (companion.name.as_str(), &file.bytes[..]))
            .collect()
    }

    fn wires(&self, name: &str) -> &[Data] {
        let input = self.arguments.inputs.iter().find(|(input, _)| *input == name);
        let (_, wires) =
            input.unwrap_or_else(|| panic!("`{}` has no input `{name}`", self.arguments.type_id));
        wires
    }

    /// What is wired to an input, in wire order.
    pub fn inputs<T: Any + Send + Sync, Count>(&self, input: InputPort<T, Count>) -> Vec<Arc<T>> {
        let read = |data: &Data| {
            let typed = data.clone().downcast();
            typed.unwrap_or_else(|_| panic!("`{}` carries another type. Is this a planner?", input.name))
        };
        self.wires(input.name).iter().map(read).collect()
    }

    pub fn optional<T: Any + Send + Sync>(&self, input: OptionalInput<T>) -> Option<Arc<T>> {
        self.inputs(input).pop()
    }

    pub fn input<T: Any + Send + Sync>(&self, input: OneInput<T>) -> Arc<T> {
        self.inputs(input).pop().unwrap_or_else(|| panic!("`{}` has no result yet", input.name))
    }

    /// For a planner or a checker: those outlines on an input's wires that have this type.
    pub fn outlines<T: Any + Send + Sync>(&self, input: &str) -> Vec<Arc<T>> {
        self.wires(input).iter().filter_map(|data| data.clone().downcast().ok()).collect()
    }

    /// The outline of the simulation that is wired to an input. A planner can read this, and so can a run.
    pub fn outline<T: Outlined>(&self, input: OneInput<T>) -> Arc<T::Outline> {
        let planned = self.wires(input.name).first().and_then(|data| data.clone().downcast().ok());
        planned.unwrap_or_else(|| self.input(input).outline())
    }
}
