//! Works out per-frame tasks from simulated frames.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::history::{PastResult, ResultHistory};
use super::program::Program;
use crate::cache::Record;
use crate::context::{Context, Environment};
use crate::descriptor::{Behaviour, ErasedFn};
use crate::diagnostic::Diagnostic;
use crate::key::Key;
use crate::simulation::Data;
use crate::timeline::Timeline;
use crate::trace::Span;

struct Evaluated {
    data: Data,
    warnings: Vec<Diagnostic>,
}

/// Remembers one frame's results, so that moving a light does not mesh the water again.
#[derive(Default)]
pub struct Evaluator {
    results: HashMap<Key, Evaluated>,
    /// The frame, and the state hashes, that `results` belong to.
    frame: i32,
    state_hashes: Vec<String>,
    /// The earlier results of the tasks that have a memory, and the timeline that they hold for.
    histories: HashMap<Key, ResultHistory>,
    timeline: Timeline,
    /// Whether those tasks go on from the results that they have, without looking for earlier frames.
    is_leading_in: bool,
}

impl Evaluator {
    /// Its name in a trace.
    pub const WORKER: &str = "frames";

    /// The result of `task` at `frame`. `records` must hold that frame of every simulation upstream of it. Earlier frames
    /// that a node with a memory has not seen are taken from the program's cache.
    pub fn evaluate(
        &mut self,
        program: &Program,
        task: usize,
        frame: i32,
        records: &[(usize, Record)],
        cancel: &AtomicBool,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Data, Diagnostic> {
        let tasks = &program.plan().tasks;
        let timeline = program.plan().timeline;
        let state_hashes: Vec<String> = records.iter().map(|(_, record)| record.state_hash()).collect();
        let is_same_frame = self.frame == frame && self.state_hashes == state_hashes;
        let is_current =
            |identity: &Key| self.timeline == timeline && tasks.iter().any(|task| task.identity == *identity);
        self.results.retain(|identity, _| is_same_frame && is_current(identity));
        self.histories.retain(|identity, _| is_current(identity));
        self.frame = frame;
        self.state_hashes = state_hashes;
        self.timeline = timeline;

        let mut needed = program.plan().upstream(task);
        needed.sort_unstable();
        for index in needed {
            let task = &tasks[index];
            if !self.results.contains_key(&task.identity) {
                let result = match (&task.descriptor.behaviour, program.description(index)) {
                    (_, Some(data)) => Ok(Evaluated { data, warnings: Vec::new() }),
                    (Behaviour::Frame(node), _) if task.descriptor.memory.is_some() => {
                        self.run_with_memory(program, index, frame, node.as_ref(), cancel)
                    }
                    (Behaviour::Frame(node), _) => {
                        self.run(program, index, frame, node.as_ref(), None, cancel)
                    }
                    _ => {
                        let record = records.iter().find(|(simulation, _)| *simulation == index);
                        let (_, record) = record.expect("the caller gives every record");
                        record
                            .open(&*program.provenance(index).primary.simulation, frame)
                            .map(|data| Evaluated { data, warnings: Vec::new() })
                    }
                };
                self.results.insert(
                    task.identity,
                    result.map_err(|error| error.on_node(&task.name).at_frame(frame))?,
                );
            }
            warnings.extend(self.results[&task.identity].warnings.iter().cloned());
        }
        Ok(self.results[&tasks[task].identity].data.clone())
    }

    /// Shows one of the frames of [`Plan::lead_in`](crate::Plan::lead_in) to the nodes upstream of `task` that have a memory.
    pub fn lead_in(
        &mut self,
        program: &Program,
        task: usize,
        frame: i32,
        records: &[(usize, Record)],
        cancel: &AtomicBool,
    ) -> Result<(), Diagnostic> {
        let plan = program.plan();
        let was = std::mem::replace(&mut self.is_leading_in, true);
        let mut remembering = plan
            .upstream(task)
            .into_iter()
            .filter(|&upstream| plan.tasks[upstream].descriptor.memory.is_some());
        let outcome = remembering.try_for_each(|upstream| {
            self.evaluate(program, upstream, frame, records, cancel, &mut Vec::new()).map(drop)
        });
        // What has seen too few frames must not be taken for the frame's own result.
        self.results.clear();
        self.is_leading_in = was;
        outcome
    }

    /// Runs a node that has a memory, after those of the frames before that it needs.
    fn run_with_memory(
        &mut self,
        program: &Program,
        index: usize,
        frame: i32,
        node: &ErasedFn,
        cancel: &AtomicBool,
    ) -> Result<Evaluated, Diagnostic> {
        let plan = program.plan();
        let task = &program.plan().tasks[index];
        let needed = (frame - plan.lead_in(&[index])).max(plan.timeline.start);
        if !self.is_leading_in {
            let first = self
                .histories
                .get(&task.identity)
                .and_then(|history| history.latest_usable(needed, frame))
                .map_or(needed, |past| past.frame + 1);
            self.replay(program, index, first..frame, cancel)?;
        }
        let before = self.histories.get(&task.identity).and_then(|history| history.at(frame - 1)).cloned();
        let Evaluated { data, mut warnings } =
            self.run(program, index, frame, node, before.as_ref().map(|past| &past.data), cancel)?;
        let since = before.map_or(frame, |past| past.since);
        if since > needed {
            let message = "some of it is missing, since the frames before are not in the cache. \
                 Play from the start, or bake";
            warnings.push(Diagnostic::warning(message).on_node(&task.name));
        }
        self.histories.entry(task.identity).or_default().keep(PastResult {
            frame,
            since,
            data: data.clone(),
        });
        Ok(Evaluated { data, warnings })
    }

    /// Leads in through those of `frames` that come after the last one that the cache lacks.
    fn replay(
        &mut self,
        program: &Program,
        index: usize,
        frames: std::ops::Range<i32>,
        cancel: &AtomicBool,
    ) -> Result<(), Diagnostic> {
        let Some(cache) = program.resources().cache.as_ref().filter(|_| !frames.is_empty()) else {
            return Ok(());
        };
        let cached = program
            .retention(cache, frames.start..=frames.end - 1)
            .iter()
            .rev()
            .take_while(|cached| cached.is_some())
            .count();
        let simulations = program.plan().simulations_for(&[index]);
        let mut earlier = Self {
            histories: std::mem::take(&mut self.histories),
            timeline: self.timeline,
            ..Self::default()
        };
        let outcome = (frames.end - cached as i32..frames.end).try_for_each(|frame| {
            if cancel.load(Ordering::Relaxed) {
                return Err(Diagnostic::error("cancelled"));
            }
            let records: Option<Vec<_>> = simulations
                .iter()
                .map(|&simulation| Some((simulation, program.cached(cache, simulation, frame)?)))
                .collect();
            records.map_or(Ok(()), |records| earlier.lead_in(program, index, frame, &records, cancel))
        });
        self.histories = earlier.histories;
        outcome
    }

    fn run(
        &self,
        program: &Program,
        index: usize,
        frame: i32,
        node: &ErasedFn,
        previous: Option<&Data>,
        cancel: &AtomicBool,
    ) -> Result<Evaluated, Diagnostic> {
        let tasks = &program.plan().tasks;
        let resources = program.resources();
        let stage = program.frame_stage(index);
        let results = |wires: &Vec<usize>| {
            wires.iter().map(|&input| self.results[&tasks[input].identity].data.clone()).collect()
        };
        let environment = Environment {
            timeline: program.plan().timeline,
            resources,
            planned: Some(stage),
            previous,
            bytes_held: 0,
            frame,
            memory_budget: resources.memory_budget,
            cancel,
        };
        let arguments = tasks[index].arguments(tasks[index].inputs.iter().map(results).collect());
        let began = Instant::now();
        let (data, mut report) = Context::run(node, arguments, environment)?;
        report.spans.push(Span::since(&stage.node, &stage.name, began));
        resources.trace.record(Self::WORKER, frame, report.spans);
        Ok(Evaluated { data, warnings: report.warnings })
    }
}
