//! The keys of tasks and frames. Stored bakes are found by these, so what goes into them must never change.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::plan::{Plan, Task};
use crate::expression::Term;
use crate::key::{Hasher, Key};
use crate::param::{Kind, ParamSpec};
use crate::sequence::Sequence;
use crate::signal::Signal;
use crate::simulation::Interval;
use crate::timeline::Timeline;
use crate::value::Value;

impl Hasher {
    fn text(&mut self, text: &str) {
        self.bytes(text.as_bytes());
    }

    fn number(&mut self, number: f64) {
        // Adding zero makes −0 the same as 0.
        self.bytes(&(number + 0.0).to_le_bytes());
    }

    fn value(&mut self, value: Option<&Value>) {
        match value {
            Some(Value::Bool(flag)) => self.number(f64::from(*flag)),
            Some(Value::Number(number)) => self.number(*number),
            Some(Value::Vector(vector)) => vector.iter().for_each(|&number| self.number(number)),
            Some(Value::Text(text)) => self.text(text),
            Some(Value::Words(words)) => words.iter().for_each(|word| self.text(word)),
            None => self.text("invalid"),
        }
    }

    /// Hashes the expression of a per-copy or per-place parameter, which cannot change over time.
    fn term(&mut self, term: &Term) {
        match term {
            Term::Constant(value) => self.value(Some(value)),
            Term::Call { function, arguments, .. } => {
                self.text(function);
                self.number(arguments.len() as f64);
                arguments.iter().for_each(|argument| self.term(argument));
            }
            _ => self.text("index"),
        }
    }
}

/// Gives each task the key under which its result is remembered within one process.
pub(super) fn identify(tasks: &mut [Task], timeline: Timeline) {
    for index in 0..tasks.len() {
        let task = &tasks[index];
        tasks[index].identity = Key::of(|hasher| {
            [task.descriptor.id, &task.name].iter().for_each(|text| hasher.text(text));
            task.signals.iter().for_each(|signal| hasher.text(&format!("{:?}", signal.term)));
            task.files.iter().for_each(|(_, file)| hasher.bytes(&file.hash.0));
            task.companions.iter().for_each(|(_, file)| hasher.bytes(&file.hash.0));
            for file in task.sequences.iter().flat_map(|(_, sequence)| sequence.files()) {
                hasher.bytes(&file.hash.0);
                hasher.text(&file.path.to_string_lossy());
            }
            // A file may hold animation, and a node may count seconds from a frame.
            let has_frame = !task.sequences.is_empty()
                || task.signals.iter().any(|signal| signal.spec.unit == ParamSpec::FRAME);
            if !task.files.is_empty() || has_frame {
                hasher.number(timeline.frame_seconds());
            }
            if let Some(clock) = task.clock(timeline) {
                hasher.bytes(&clock.0);
            }
            for wires in &task.inputs {
                hasher.bytes(&wires.iter().flat_map(|&input| tasks[input].identity.0).collect::<Vec<_>>());
            }
            if !task.files.is_empty() || has_frame || task.signals.iter().any(|signal| signal.is_animated()) {
                hasher.number(timeline.start.into());
            }
        });
    }
}

/// The keys of one simulation's frames. Each chains the one before with all that acts in between.
///
/// Names, layout and downstream nodes are left out. So are default values and unwired inputs, so
/// that a node can gain parameters and inputs without orphaning bakes.
pub(crate) struct KeyChain {
    /// The tasks upstream of the simulation.
    pub members: Vec<usize>,
    /// The parameters that can change over time, with their node's index among the members.
    animated: Vec<(usize, Signal)>,
    sequences: Vec<Arc<Sequence>>,
    timeline: Timeline,
    keys: Mutex<Vec<Key>>,
}

impl KeyChain {
    pub fn new(plan: &Plan, simulation: usize) -> Self {
        let members = plan.upstream(simulation);
        let indices: HashMap<usize, usize> = members.iter().copied().zip(0..).collect();
        let start = f64::from(plan.timeline.start);
        let first = Key::of(|hasher| {
            for task in members.iter().map(|&task| &plan.tasks[task]) {
                hasher.text("node");
                hasher.text(task.descriptor.id);
                let mut fields: Vec<(&str, Key)> =
                    task.files.iter().map(|(name, file)| (*name, file.hash)).collect();
                fields
                    .extend(task.sequences.iter().map(|(name, sequence)| (*name, sequence.key([start; 2]))));
                let keyed = task.companions.iter().filter(|(companion, _)| companion.is_keyed);
                fields.extend(keyed.map(|(_, file)| ("companion", file.hash)));
                let is_keyed =
                    |spec: &ParamSpec| !matches!(spec.kind, Kind::Path(_)) && spec.name != ParamSpec::DEVICE;
                for signal in task.signals.iter().filter(|signal| is_keyed(&signal.spec)) {
                    let value = signal.at(start).ok();
                    let unkeyed = signal.spec.former_default.as_ref().unwrap_or(&signal.spec.default);
                    if (signal.spec.per_copy || signal.spec.per_place) && !signal.term.is_constant() {
                        fields.push((signal.spec.name, Key::of(|hasher| hasher.term(&signal.term))));
                    } else if signal.is_written && value.as_ref() != Some(unkeyed) {
                        fields.push((signal.spec.name, Key::of(|hasher| hasher.value(value.as_ref()))));
                        if signal.spec.unit == ParamSpec::FRAME {
                            fields.push(("start", Key::of(|hasher| hasher.number(start))));
                        }
                    }
                }
                for (input, wires) in
                    task.descriptor.inputs.iter().zip(&task.inputs).filter(|(_, wires)| !wires.is_empty())
                {
                    fields.push((
                        input.name,
                        Key::of(|hasher| wires.iter().for_each(|wire| hasher.number(indices[wire] as f64))),
                    ));
                }
                fields.sort_by_key(|(name, _)| *name);
                for (name, key) in fields {
                    hasher.text(name);
                    hasher.bytes(&key.0);
                }
            }
        });
        let signals = |(index, &task): (usize, &usize)| {
            plan.tasks[task].signals.iter().map(move |signal| (index, signal.clone()))
        };
        let mut animated: Vec<_> =
            members.iter().enumerate().flat_map(signals).filter(|(_, signal)| signal.is_animated()).collect();
        animated.sort_by_key(|(index, signal)| (*index, signal.spec.name));
        let sequences = members.iter().flat_map(|&task| &plan.tasks[task].sequences);
        let sequences = sequences.map(|(_, sequence)| sequence.clone()).collect();
        Self { members, animated, sequences, timeline: plan.timeline, keys: Mutex::new(vec![first]) }
    }

    pub fn interval(&self, frame: i32) -> Interval {
        Interval { frame, seconds: self.timeline.frame_seconds() }
    }

    /// The key of the first frame, which names the run.
    pub fn run(&self) -> Key {
        self.key(self.timeline.start)
    }

    pub fn covers(&self, frame: i32) -> bool {
        (self.timeline.start..self.timeline.start + Timeline::LONGEST).contains(&frame)
    }

    /// `frame` must not be before the timeline's start.
    pub fn key(&self, frame: i32) -> Key {
        let mut keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        let index = (frame - self.timeline.start) as usize;
        while keys.len() <= index {
            let next =
                self.after(keys[keys.len() - 1], self.interval(self.timeline.start + keys.len() as i32));
            keys.push(next);
        }
        keys[index]
    }

    /// A signal counts only once it has left its first value, so keying a later change keeps the frames before it.
    fn after(&self, before: Key, interval: Interval) -> Key {
        Key::of(|hasher| {
            hasher.bytes(&before.0);
            hasher.number(interval.seconds);
            let end = f64::from(interval.frame);
            self.sequences.iter().for_each(|sequence| hasher.bytes(&sequence.key([end - 1.0, end]).0));
            for (index, signal) in &self.animated {
                let first = signal.at(self.timeline.start.into()).ok();
                let values: Vec<_> = interval.instants().map(|instant| signal.at(instant).ok()).collect();
                if values.iter().any(|value| *value != first) {
                    hasher.number(*index as f64);
                    hasher.text(signal.spec.name);
                    values.iter().for_each(|value| hasher.value(value.as_ref()));
                }
            }
        })
    }
}
