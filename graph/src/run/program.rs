//! A plan whose once-only tasks have run, and whose stages have been placed.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::foreign::ForeignBake;
use super::pipeline::Pipeline;
use super::provenance::{Branch, Provenance};
use super::writer::WRITE_FRAME;
use crate::cache::{Cache, Content, Record, Retention, RunId};
use crate::compile::{Plan, Task};
use crate::context::{Context, Environment, Reserved, check_budget};
use crate::descriptor::{Behaviour, Role};
use crate::device::{Lane, Placement};
use crate::diagnostic::Diagnostic;
use crate::key::Key;
use crate::placement::Resources;
use crate::simulation::{Data, Simulation};
use crate::stage::{Phase, Stage};
use crate::timeline::Timeline;
use crate::trace::Span;

/// What a node takes in the document and the plan, with a small result.
const NODE_BYTES: u64 = 5000;

#[derive(Clone)]
enum TaskResult {
    Description(Data),
    Simulation(Arc<dyn Simulation>, Arc<OnceLock<Branch>>),
    PerFrame(Stage),
}

/// All that building one task gave.
#[derive(Clone)]
struct Memoised {
    built: TaskResult,
    warnings: Vec<Diagnostic>,
    reserved: Reserved,
}

/// The results of the last program, so that an edit reruns only what it changed.
#[derive(Default)]
pub struct Memo(HashMap<Key, Memoised>);

pub struct Program {
    plan: Plan,
    built: Vec<TaskResult>,
    /// The memory of each task, with its files.
    reserved: Vec<Reserved>,
    provenances: HashMap<usize, Provenance>,
    warnings: Vec<Diagnostic>,
    resources: Resources,
}

impl Program {
    /// Imports meshes, builds descriptions, picks devices, and refuses what `resources` cannot run. A
    /// `memo` is for one set of resources.
    pub fn new(
        plan: Plan,
        memo: &mut Memo,
        resources: &Resources,
        cancel: &AtomicBool,
    ) -> Result<Self, Diagnostic> {
        let mut program = Self {
            plan,
            built: Vec::new(),
            reserved: Vec::new(),
            provenances: HashMap::new(),
            warnings: Vec::new(),
            resources: resources.clone(),
        };
        let simulations = program.plan.tasks.iter().filter(|task| task.phase() == Phase::Step).count();
        let frame = program.plan.timeline.start;
        let memory_budget = resources.memory_budget / simulations.max(1) as u64;
        let environment = Environment {
            resources,
            planned: None,
            previous: None,
            bytes_held: 0,
            frame,
            timeline: program.plan.timeline,
            memory_budget,
            cancel,
        };
        let mut bytes_held = NODE_BYTES * program.plan.tasks.len() as u64;
        let mut counted_files = HashSet::new();
        for (index, task) in program.plan.tasks.iter().enumerate() {
            let companions = task.companions.iter().map(|(_, file)| file);
            let files = task.files.iter().map(|(_, file)| file).chain(companions);
            let new_files = files.filter(|file| counted_files.insert(Arc::as_ptr(file)));
            let file_bytes: u64 = new_files.map(|file| file.bytes.len() as u64).sum();
            bytes_held += file_bytes;
            let result = match memo.0.get(&task.identity) {
                Some(known) => known.clone(),
                None => {
                    let environment = Environment { bytes_held, ..environment };
                    match program.build(task, environment, file_bytes) {
                        Ok(result) => result,
                        Err(error) => return Err(error.with_others(program.later_errors(index, environment))),
                    }
                }
            };
            memo.0.insert(task.identity, result.clone());
            let Memoised { built, warnings, reserved } = result;
            bytes_held = bytes_held.saturating_add(reserved.held);
            program.reserved.push(Reserved { held: NODE_BYTES + file_bytes + reserved.held, ..reserved });
            if let TaskResult::Simulation(simulation, branch) = &built {
                program
                    .provenances
                    .insert(index, Provenance::new(&program.plan, index, simulation.clone(), branch.clone()));
            }
            program.built.push(built);
            program.warnings.extend(warnings);
        }
        let identities: HashSet<Key> = program.plan.tasks.iter().map(|task| task.identity).collect();
        memo.0.retain(|identity, _| identities.contains(identity));
        program.check_initial_budget()?;
        Ok(program)
    }

    /// What is wrong with the per-frame tasks after the one that `failed`, of those whose inputs are built.
    fn later_errors(&self, failed: usize, environment: Environment) -> Vec<Diagnostic> {
        let can_be_planned = |task: &&Task| {
            task.phase() == Phase::Frame && task.inputs.iter().flatten().all(|&input| input < failed)
        };
        let later = self.plan.tasks[failed + 1..].iter().filter(can_be_planned);
        later.filter_map(|task| self.build(task, environment, 0).err()).collect()
    }

    /// Refuses what is over the budget before the first step. A fluid is held to its share as it grows, and a node that
    /// runs for each frame looks at the budget when it does.
    fn check_initial_budget(&self) -> Result<(), Diagnostic> {
        let needed =
            (0..self.built.len()).filter(|&task| !matches!(self.built[task], TaskResult::PerFrame(_)));
        let is_cached = self.resources.cache.as_ref().is_some_and(|cache| cache.keeps_anything());
        let first_frame = Timeline { end: self.plan.timeline.start, ..self.plan.timeline };
        let pipeline = self.pipeline_of(needed.collect(), is_cached, first_frame);
        let on_cpu = pipeline.stages.iter().filter(|stage| stage.placement.lane == Lane::Cpu);
        let Some(largest) = on_cpu.max_by_key(|stage| stage.bytes) else { return Ok(()) };
        let what = format!("{:.0} MB for its stage \"{}\"", largest.bytes as f64 / 1e6, largest.name);
        check_budget(pipeline.charged_bytes(), &self.resources, &what)
            .map_err(|error| error.on_node(&largest.node))
    }

    /// Of the bytes that the program holds so far, `file_bytes` are the task's files.
    fn build(&self, task: &Task, environment: Environment, file_bytes: u64) -> Result<Memoised, Diagnostic> {
        if file_bytes > 0 {
            // What a file holds is at least as large again, once it is parsed.
            check_budget(environment.bytes_held.saturating_add(file_bytes), &self.resources, "its file")
                .map_err(|error| error.on_node(&task.name))?;
        }
        let known = |&input: &usize| match &self.built[input] {
            TaskResult::Description(data) => Some(data.clone()),
            TaskResult::Simulation(simulation, _) => Some(simulation.outline()),
            TaskResult::PerFrame(_) => {
                let task = &self.plan.tasks[input];
                self.description(*task.wired_to(task.descriptor.outline_input?).first()?)
            }
        };
        let inputs = task.inputs.iter().map(|wires| wires.iter().filter_map(known).collect()).collect();
        let arguments = task.arguments(inputs);
        let trace = &self.resources.trace;
        let began = Instant::now();
        trace.forget(&task.name);
        let _activity =
            trace.begin(&task.name, if task.files.is_empty() { "setting up" } else { "reading its file" });
        let (built, report) = match (&task.descriptor.behaviour, task.descriptor.planner) {
            (Behaviour::Once(node), _) => {
                let (data, report) = Context::run(node.as_ref(), arguments, environment)?;
                trace.record(
                    "setup",
                    environment.frame,
                    vec![Span::since(&task.name, task.descriptor.id, began)],
                );
                (TaskResult::Description(data), report)
            }
            (Behaviour::Simulate(node), _) => Context::run(node, arguments, environment)
                .map(|(made, report)| (TaskResult::Simulation(made, Arc::default()), report))?,
            (_, Some(planner)) => Context::run(planner, arguments, environment)
                .map(|(stage, report)| (TaskResult::PerFrame(stage), report))?,
            (_, None) => {
                let check =
                    |checker| Context::run(checker, arguments, environment).map(|((), report)| report);
                let report = task.descriptor.checker.map(check).transpose()?;
                (TaskResult::PerFrame(self.plain_stage(task)), report.unwrap_or_default())
            }
        };
        Ok(Memoised { built, warnings: report.warnings, reserved: report.reserved })
    }

    fn plain_stage(&self, task: &Task) -> Stage {
        let stage = Stage::new(task.descriptor.id, &task.name, task.phase(), Placement::without_kernel())
            .writing(&task.name, 0);
        task.inputs.iter().flatten().fold(stage, |stage, &input| stage.reading(&self.plan.tasks[input].name))
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    /// What the once-only tasks and the planners warned of.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// What a simulate node made.
    pub fn simulation(&self, task: usize) -> Option<&Arc<dyn Simulation>> {
        if let TaskResult::Simulation(simulation, _) = &self.built[task] { Some(simulation) } else { None }
    }

    /// The result of a task that runs once.
    pub fn description(&self, task: usize) -> Option<Data> {
        if let TaskResult::Description(data) = &self.built[task] { Some(data.clone()) } else { None }
    }

    /// The stages of `task` and all that it needs, or else of every task, with their times so far.
    pub fn pipeline(&self, task: Option<usize>, cache: &Cache) -> Pipeline {
        let mut needed =
            task.map_or_else(|| (0..self.plan.tasks.len()).collect(), |task| self.plan.upstream(task));
        needed.sort_unstable();
        self.pipeline_of(needed, cache.keeps_anything(), self.plan.timeline)
    }

    fn pipeline_of(&self, tasks: Vec<usize>, is_cached: bool, timeline: Timeline) -> Pipeline {
        let scratch = tasks.iter().map(|&task| self.reserved[task].scratch).max().unwrap_or(0);
        let mut stages = Vec::new();
        let mut growth = 0u64;
        for index in tasks {
            let task = &self.plan.tasks[index];
            let first_stage = stages.len();
            match &self.built[index] {
                TaskResult::Description(_) => stages.push(self.plain_stage(task)),
                TaskResult::PerFrame(stage) => stages.push(stage.clone()),
                TaskResult::Simulation(..) => {
                    let simulation = &self.provenance(index).latest().simulation;
                    let steps = simulation.stages();
                    let published = steps
                        .iter()
                        .filter(|stage| stage.phase == Phase::Frame)
                        .flat_map(|stage| &stage.writes);
                    let mut write = Stage::new(
                        WRITE_FRAME,
                        &task.name,
                        Phase::Frame,
                        Placement::cpu("the cache is in main memory and on disk"),
                    );
                    write.bytes = simulation.writing_bytes(timeline);
                    let write = published.fold(write, |write, (buffer, _)| write.reading(buffer));
                    stages.extend(steps.into_iter().chain(is_cached.then_some(write)));
                    growth = growth.saturating_add(simulation.growth_bytes(timeline));
                }
            }
            if let Some(stage) =
                stages[first_stage..].iter_mut().find(|stage| stage.placement.lane == Lane::Cpu)
            {
                stage.bytes = stage.bytes.saturating_add(self.reserved[index].held);
            }
        }
        for stage in &mut stages {
            let measured = |lane| self.resources.trace.mean(&stage.node, &stage.name, lane);
            stage.seconds = measured(stage.placement.lane).or_else(|| measured(Lane::Cpu));
        }
        let mut pipeline = Pipeline::new(stages);
        pipeline.growth = growth;
        pipeline
            .count_overhead(scratch, || self.resources.adapter().is_some_and(|adapter| adapter.is_software));
        pipeline
    }

    pub(super) fn provenance(&self, simulation: usize) -> &Provenance {
        self.provenances.get(&simulation).expect("the task is a simulation")
    }

    pub(super) fn frame_stage(&self, task: usize) -> &Stage {
        let TaskResult::PerFrame(stage) = &self.built[task] else { panic!("the task runs for each frame") };
        stage
    }

    /// A simulation's frame as playback would show it, if the cache has it from any maker.
    pub fn cached(&self, cache: &Cache, simulation: usize, frame: i32) -> Option<Record> {
        let provenance = self.provenance(simulation);
        provenance.adopt_branch(cache);
        let key = provenance.chain.key(frame);
        let ours = provenance
            .makers(frame)
            .into_iter()
            .find_map(|maker| cache.frame(&maker.run, key, Retention::Cached).ok()?);
        ours.or_else(|| cache.get_foreign(&provenance.maker(frame).run, key))
    }

    /// How lastingly each of `frames` is held, for all simulations at once.
    pub fn retention(&self, cache: &Cache, frames: RangeInclusive<i32>) -> Vec<Option<Retention>> {
        self.retention_of(&self.plan.with_role(Role::Simulation), cache, frames)
    }

    /// How lastingly each of `frames` is held, for all of `simulations` at once.
    pub fn retention_of(
        &self,
        simulations: &[usize],
        cache: &Cache,
        frames: RangeInclusive<i32>,
    ) -> Vec<Option<Retention>> {
        let retention_of = |provenance: &Provenance| {
            provenance.adopt_branch(cache);
            let runs = |frame| provenance.makers(frame).into_iter().map(|maker| &maker.run).collect();
            cache.retention_of(frames.clone().map(|frame| (provenance.chain.key(frame), runs(frame))))
        };
        let weakest = |a: Vec<Option<Retention>>, b: Vec<Option<Retention>>| {
            a.into_iter().zip(b).map(|(a, b)| a.min(b)).collect()
        };
        simulations
            .iter()
            .map(|&simulation| retention_of(self.provenance(simulation)))
            .reduce(weakest)
            .unwrap_or_else(|| frames.map(|_| Some(Retention::Cached)).collect())
    }

    /// Whether each of `frames` can be had without reading a file.
    pub fn in_memory(&self, cache: &Cache, frames: RangeInclusive<i32>) -> Vec<bool> {
        let mut found = vec![true; frames.clone().count()];
        for provenance in self.provenances.values() {
            let baked_makers = cache.baked_makers(&provenance.primary.run).into_iter();
            let baked_makers: Vec<RunId> =
                baked_makers.map(|maker| RunId { key: provenance.chain.run(), maker }).collect();
            for (frame, is_found) in frames.clone().zip(&mut found) {
                let mut runs =
                    provenance.makers(frame).into_iter().map(|maker| &maker.run).chain(&baked_makers);
                *is_found &= runs.any(|run| cache.is_in_memory(run, provenance.chain.key(frame)));
            }
        }
        found
    }

    /// A simulation's run with the name of its own maker, and with that of the one that makes its frames now.
    pub(crate) fn makers(&self, simulation: usize) -> [(Key, String); 2] {
        let provenance = self.provenance(simulation);
        [&provenance.primary, provenance.latest()].map(|maker| (maker.run.key, maker.run.maker.clone()))
    }

    /// A hash of what tells apart simulations whose keys are the same, if anything does.
    pub fn variant(&self, simulation: usize) -> Option<String> {
        self.plan().variant(&[simulation]).map(|variant| variant.to_string())
    }

    pub(crate) fn frame_key(&self, simulation: usize, frame: i32) -> Key {
        self.provenance(simulation).chain.key(frame)
    }

    /// What the cache files a simulation's frame under. It is the same wherever the frame must be.
    pub fn key(&self, simulation: usize, frame: i32) -> String {
        self.frame_key(simulation, frame).to_string()
    }

    /// The baked files of `frames` and each simulation's last checkpoint among them, each with its path below a cache's
    /// `baked/`; and the number of frames that are whole.
    pub(crate) fn baked_files(
        &self,
        cache: &Cache,
        frames: RangeInclusive<i32>,
    ) -> (Vec<(String, PathBuf)>, usize) {
        let mut files = Vec::new();
        let mut are_whole = vec![!self.provenances.is_empty(); frames.clone().count()];
        for provenance in self.provenances.values() {
            provenance.adopt_branch(cache);
            let shot = self.plan.timeline.start..=self.plan.timeline.end.max(*frames.end());
            let foreign = ForeignBake::longest(provenance, cache, frames.clone(), shot, Retention::Baked);
            let find = |frame: i32, content: Content| {
                let run =
                    foreign.as_ref().map_or(&provenance.makers(frame)[0].run, |bake| bake.run_at(frame));
                let (maker, path) = cache.baked_file(run, provenance.chain.key(frame), content)?;
                Some((format!("{}/{maker}/{}", provenance.chain.run(), path.file_name()?.to_str()?), path))
            };
            for (frame, is_whole) in frames.clone().zip(&mut are_whole) {
                match find(frame, Content::Frame) {
                    Some(file) => files.push(file),
                    None => *is_whole = false,
                }
            }
            files.extend(frames.clone().rev().find_map(|frame| find(frame, Content::Checkpoint)));
        }
        (files, are_whole.into_iter().filter(|is_whole| *is_whole).count())
    }

    /// How many bytes a frame takes in the cache, before compression.
    pub fn stored_bytes(&self, simulation: usize, record: &Record) -> Result<usize, Diagnostic> {
        Ok(record.to_bytes(&*self.provenance(simulation).primary.simulation)?.len())
    }

    /// What a simulation warned of while it made `record`.
    pub fn frame_warnings(&self, simulation: usize, frame: i32, record: &Record) -> Vec<Diagnostic> {
        let members = &self.provenance(simulation).chain.members;
        let named = |(member, message): &(usize, String)| {
            Diagnostic::warning(message)
                .on_node(&self.plan.tasks[*members.get(*member).unwrap_or(&simulation)].name)
                .at_frame(frame)
        };
        record.warnings().iter().map(named).collect()
    }
}
