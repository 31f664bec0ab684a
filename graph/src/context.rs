//! What a node sees while it runs.

use std::any::Any;
use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::compile::{Sequence, Task};
use crate::diagnostic::Diagnostic;
use crate::param::Choice;
use crate::placement::{Demand, Placement, Resources, place};
use crate::port::{InputPort, OneInput, OptionalInput, Outlined};
use crate::run::Stage;
use crate::signal::Signal;
use crate::timeline::Timeline;
use crate::trace::Span;
use crate::value::Value;

/// A node's result. The type of its port says what is inside.
pub type Data = Arc<dyn Any + Send + Sync>;

/// Parameters are checked before a node runs. Asking for one that its descriptor lacks, or by the
/// wrong type, is a bug in the node and panics.
pub struct Context<'a> {
    task: &'a Task,
    values: Vec<Value>,
    inputs: Vec<Vec<Data>>,
    planned: Option<&'a Stage>,
    previous: Option<&'a Data>,
    notes: RefCell<Notes>,
    /// The bytes that the program holds before this node.
    taken: u64,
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

/// What a node runs in.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub resources: &'a Resources,
    pub planned: Option<&'a Stage>,
    pub previous: Option<&'a Data>,
    pub frame: i32,
    pub timeline: Timeline,
    pub memory_budget: u64,
    pub cancel: &'a AtomicBool,
}

/// What a node has to say besides its result.
#[derive(Default)]
pub(crate) struct Notes {
    pub warnings: Vec<Diagnostic>,
    pub spans: Vec<Span>,
    pub reserved: Reserved,
}

/// The bytes that a node has said it takes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reserved {
    /// For as long as its result lasts.
    pub held: u64,
    /// The most besides, while it runs.
    pub scratch: u64,
}

/// So many bytes on their way to the cache count as the program's own buffers, which the budget does not pay for.
pub(crate) const CACHE_BUFFERS: u64 = 20_000_000;

/// Refuses `needed` bytes if they are over the budget. `what` says what the last or the most of them are for.
pub(crate) fn afford(needed: u64, resources: &Resources, what: &str) -> Result<(), Diagnostic> {
    if needed <= resources.memory_budget {
        return Ok(());
    }
    let [needed, budget] = [needed, resources.memory_budget].map(|bytes| bytes as f64 / 1e6);
    Err(Diagnostic::error(format!(
        "with {what}, the project needs about {needed:.0} MB of memory, and the budget is {budget:.0} MB. Make it \
         smaller, or raise `--memory`"
    )))
}

impl<'a> Context<'a> {
    /// Runs `node` on the task's parameters at the setting's frame.
    pub(crate) fn run<T>(
        task: &'a Task,
        node: impl FnOnce(&Context) -> Result<T, Diagnostic>,
        inputs: Vec<Vec<Data>>,
        setting: Setting<'a>,
    ) -> Result<(T, Notes), Diagnostic> {
        Self::run_after(0, task, node, inputs, setting)
    }

    /// The same, when the program holds `taken` bytes already.
    pub(crate) fn run_after<T>(
        taken: u64,
        task: &'a Task,
        node: impl FnOnce(&Context) -> Result<T, Diagnostic>,
        inputs: Vec<Vec<Data>>,
        Setting { resources, planned, previous, frame, timeline, memory_budget, cancel }: Setting<'a>,
    ) -> Result<(T, Notes), Diagnostic> {
        let values = task.signals.iter().map(|signal| signal.at(frame.into())).collect::<Result<_, _>>()?;
        let context = Context {
            task,
            values,
            inputs,
            planned,
            previous,
            notes: RefCell::default(),
            taken,
            resources,
            frame,
            timeline,
            memory_budget,
            cancel,
        };
        let result = node(&context).map_err(|error| error.on_node(&task.name))?;
        let Notes { warnings, spans, reserved } = context.notes.take();
        let warnings = warnings.into_iter().map(|warning| warning.on_node(&task.name)).collect();
        Ok((result, Notes { warnings, spans, reserved }))
    }

    /// For messages only: results must not depend on it.
    pub fn name(&self) -> &str {
        &self.task.name
    }

    pub fn warn(&self, warning: Diagnostic) {
        let warnings = &mut self.notes.borrow_mut().warnings;
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Reports time that the executor cannot see: the GPU's.
    pub fn spent(&self, span: Span) {
        self.notes.borrow_mut().spans.push(span);
    }

    /// Counts `bytes` that the node's result will hold, or refuses them if they do not fit the budget. Call it before they
    /// are taken. `what` completes "with …", as in "its 500 copies".
    pub fn reserve(&self, bytes: u64, what: &str) -> Result<(), Diagnostic> {
        self.afford(bytes, what).map(|()| self.notes.borrow_mut().reserved.held += bytes)
    }

    /// The same for bytes that the node needs only while it runs.
    pub fn reserve_scratch(&self, bytes: u64, what: &str) -> Result<(), Diagnostic> {
        self.afford(bytes, what)?;
        let scratch = &mut self.notes.borrow_mut().reserved.scratch;
        *scratch = bytes.max(*scratch);
        Ok(())
    }

    fn afford(&self, bytes: u64, what: &str) -> Result<(), Diagnostic> {
        afford(self.held().saturating_add(bytes), self.resources, what)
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
        self.taken.saturating_add(self.notes.borrow().reserved.held)
    }

    /// Picks a device for a node that has [`ParamSpec::device`].
    pub fn place(&self, demand: Demand) -> Result<Placement, Diagnostic> {
        let wish = self.choice(Choice::DEVICE);
        let share = self.memory_budget as f64 / self.resources.memory_budget as f64;
        let (placement, warning) = place(self.resources, wish, share, demand)?;
        warning.into_iter().for_each(|warning| self.warn(warning));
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
        let place = self.task.descriptor.params.iter().position(|spec| spec.name == name);
        place.unwrap_or_else(|| panic!("`{}` has no parameter `{name}`", self.task.descriptor.id))
    }

    pub fn signal(&self, name: &str) -> Signal {
        self.task.signals[self.index_of(name)].clone()
    }

    /// Whether the parameter differs from its default.
    pub fn is_set(&self, name: &str) -> bool {
        let place = self.index_of(name);
        !self.task.signals[place].term.is_constant()
            || self.values[place] != self.task.descriptor.params[place].default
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
            .task
            .files
            .iter()
            .find(|(param, _)| *param == name)
            .unwrap_or_else(|| panic!("`{name}` is not a path"));
        (&file.path, &file.bytes)
    }

    /// The files of a path parameter that is a [sequence](ParamSpec::sequence).
    pub fn sequence(&self, name: &str) -> Arc<Sequence> {
        let found = self.task.sequences.iter().find(|(param, _)| *param == name);
        found.unwrap_or_else(|| panic!("`{name}` is not a sequence")).1.clone()
    }

    /// The [companions](crate::Descriptor::companions) of its files that could be read, by name.
    pub fn companions(&self) -> Vec<(&str, &[u8])> {
        self.task
            .companions
            .iter()
            .map(|(companion, file)| (companion.name.as_str(), &file.bytes[..]))
            .collect()
    }

    fn wires(&self, name: &str) -> &[Data] {
        let descriptor = &self.task.descriptor;
        let index = descriptor.inputs.iter().position(|input| input.name == name);
        &self.inputs[index.unwrap_or_else(|| panic!("`{}` has no input `{name}`", descriptor.id))]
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

    /// The outline of the simulation that is wired to an input. A planner can read this, and so can a run.
    pub fn outline<T: Outlined>(&self, input: OneInput<T>) -> Arc<T::Outline> {
        let planned = self.wires(input.name).first().and_then(|data| data.clone().downcast().ok());
        planned.unwrap_or_else(|| self.input(input).outline())
    }
}
