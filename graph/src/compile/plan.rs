//! The compiler's result: tasks in an order that they can run in.

use std::path::Path;
use std::sync::Arc;

use crate::context::Arguments;
use crate::descriptor::{Behaviour, Descriptor, Role};
use crate::input_file::{Companion, File};
use crate::key::Key;
use crate::sequence::Sequence;
use crate::signal::Signal;
use crate::simulation::Data;
use crate::stage::Phase;
use crate::timeline::Timeline;
use crate::value::Value;

/// A node that some output needs, with switches and bypasses resolved.
#[derive(Clone)]
pub struct Task {
    pub name: String,
    pub descriptor: Arc<Descriptor>,
    /// For each of the descriptor's inputs, the earlier tasks that feed it.
    pub inputs: Vec<Vec<usize>>,
    /// For each of the descriptor's parameters.
    pub(crate) signals: Vec<Signal>,
    pub(crate) files: Vec<(&'static str, Arc<File>)>,
    pub(crate) sequences: Vec<(&'static str, Arc<Sequence>)>,
    /// The companions of its files that could be read.
    pub(crate) companions: Vec<(Companion, Arc<File>)>,
    /// Equal for two tasks only if they give the same results and the same messages.
    pub(crate) identity: Key,
}

impl Task {
    /// The tasks that are wired to an input, if it has one of that name.
    pub fn wired_to(&self, input: &str) -> &[usize] {
        let index = self.descriptor.inputs.iter().position(|spec| spec.name == input);
        index.map_or(&[], |index| &self.inputs[index])
    }

    /// The value of a parameter at `frame`, if the task has that parameter.
    pub fn value(&self, param: &str, frame: i32) -> Option<Value> {
        self.signals.iter().find(|signal| signal.spec.name == param)?.at(frame.into()).ok()
    }

    /// Each file that it has read, with [`Key::of_file`].
    pub(crate) fn hashed_files(&self) -> impl Iterator<Item = (&Path, Key)> {
        let named = self.files.iter().map(|(_, file)| file);
        let whole = named.chain(self.companions.iter().map(|(_, file)| file));
        let numbered = self.sequences.iter().flat_map(|(_, sequence)| sequence.files());
        let whole = whole.map(|file| (file.path.as_path(), file.hash));
        whole.chain(numbered.map(|file| (file.path.as_path(), file.hash)))
    }

    /// `inputs` has the results that are wired to each of its descriptor's inputs.
    pub(crate) fn arguments(&self, inputs: Vec<Vec<Data>>) -> Arguments<'_> {
        Arguments {
            name: &self.name,
            type_id: self.descriptor.id,
            signals: &self.signals,
            inputs: self.descriptor.inputs.iter().map(|input| input.name).zip(inputs).collect(),
            files: &self.files,
            sequences: &self.sequences,
            companions: &self.companions,
        }
    }

    pub fn phase(&self) -> Phase {
        match self.descriptor.behaviour {
            Behaviour::Simulate(_) => Phase::Step,
            Behaviour::Frame(_) => Phase::Frame,
            Behaviour::Once(_) | Behaviour::Switch => Phase::Once,
        }
    }
}

#[derive(Clone)]
pub struct Plan {
    pub timeline: Timeline,
    pub tasks: Vec<Task>,
}

impl Plan {
    /// The tasks with `role`, in the order of the file.
    pub fn with_role(&self, role: Role) -> Vec<usize> {
        (0..self.tasks.len()).filter(|&task| self.tasks[task].descriptor.role == Some(role)).collect()
    }

    /// `task` and all that it depends on, in an order that follows only from the wires.
    pub fn upstream(&self, task: usize) -> Vec<usize> {
        let mut found = vec![task];
        let mut seen = vec![false; self.tasks.len()];
        let mut next = 0;
        while let Some(&task) = found.get(next) {
            next += 1;
            found.extend(
                self.tasks[task]
                    .inputs
                    .iter()
                    .flatten()
                    .filter(|&&input| !std::mem::replace(&mut seen[input], true)),
            );
        }
        found
    }

    /// The simulations that any of `tasks` depends on or is, in order.
    pub fn simulations_for(&self, tasks: &[usize]) -> Vec<usize> {
        let needed: Vec<usize> = tasks.iter().flat_map(|&task| self.upstream(task)).collect();
        self.with_role(Role::Simulation)
            .into_iter()
            .filter(|simulation| needed.contains(simulation))
            .collect()
    }

    /// The frames before one of `tasks` that its result depends on, through nodes that have a memory.
    pub fn lead_in(&self, tasks: &[usize]) -> i32 {
        let frames = |task: &Task| {
            let signal =
                task.signals.iter().find(|signal| Some(signal.spec.name) == task.descriptor.memory)?;
            Some((signal.number(self.timeline.start.into()).ok()? / self.timeline.frame_seconds()).ceil())
        };
        let needed = tasks.iter().flat_map(|&task| self.upstream(task));
        needed.filter_map(|task| frames(&self.tasks[task])).fold(0.0, f64::max).min(Timeline::LONGEST.into())
            as i32
    }

    /// Whether the two plans would simulate exactly the same.
    pub fn simulates_as(&self, other: &Self) -> bool {
        let simulations = |plan: &Self| {
            plan.with_role(Role::Simulation).iter().map(|&task| plan.tasks[task].identity).collect::<Vec<_>>()
        };
        self.timeline == other.timeline && simulations(self) == simulations(other)
    }

    /// Whether its simulations differ from those of `other` only in [live](crate::ParamSpec::live) parameters.
    pub fn continues(&self, other: &Self) -> bool {
        let members = |plan: &Self| -> Vec<usize> {
            plan.with_role(Role::Simulation).into_iter().flat_map(|task| plan.upstream(task)).collect()
        };
        let ours = members(self);
        let others = members(other);
        let is_alike = |(&a, &b): (&usize, &usize)| {
            let a = &self.tasks[a];
            let b = &other.tasks[b];
            let feeds = |plan: &Self, task: &Task| -> Vec<Vec<String>> {
                task.inputs
                    .iter()
                    .map(|wires| wires.iter().map(|&from| plan.tasks[from].name.clone()).collect())
                    .collect()
            };
            (&a.name, a.descriptor.id, feeds(self, a)) == (&b.name, b.descriptor.id, feeds(other, b))
                && a.files.iter().map(|(_, file)| file.hash).eq(b.files.iter().map(|(_, file)| file.hash))
                && a.sequences == b.sequences
                && a.signals.iter().zip(&b.signals).all(|(a, b)| a.spec.live || a.term == b.term)
        };
        self.timeline == other.timeline
            && ours.len() == others.len()
            && ours.iter().zip(&others).all(is_alike)
    }

    /// Whether the two plans would do and say exactly the same.
    pub fn is_same(&self, other: &Self) -> bool {
        self.timeline == other.timeline
            && self.tasks.iter().map(|task| task.identity).eq(other.tasks.iter().map(|task| task.identity))
    }
}
