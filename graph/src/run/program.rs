//! A plan whose once-only tasks have run, and whose stages have been placed.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::foreign::ForeignBake;
use super::lineage::{Branch, Lineage};
use super::pipeline::{Pipeline, Stage};
use super::writer::WRITE_FRAME;
use crate::cache::{Cache, Content, Held, Record, Run};
use crate::compile::{Key, Phase, Plan, Task};
use crate::context::{Context, Data, Notes, Setting};
use crate::descriptor::Behaviour;
use crate::diagnostic::Diagnostic;
use crate::placement::{Lane, Placement, Resources};
use crate::simulation::Simulation;
use crate::trace::Span;

#[derive(Clone)]
enum Built {
    Description(Data),
    Simulation(Arc<dyn Simulation>, Arc<OnceLock<Branch>>),
    PerFrame(Stage),
}

/// The results of the last program, so that an edit reruns only what it changed.
#[derive(Default)]
pub struct Memo(HashMap<Key, (Built, Vec<Diagnostic>)>);

pub struct Program {
    plan: Plan,
    built: Vec<Built>,
    lineages: HashMap<usize, Lineage>,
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
            lineages: HashMap::new(),
            warnings: Vec::new(),
            resources: resources.clone(),
        };
        let simulations = program.plan.tasks.iter().filter(|task| task.phase() == Phase::Step).count();
        let (frame, memory_budget) =
            (program.plan.timeline.start, resources.memory_budget / simulations.max(1) as u64);
        let setting = Setting {
            resources,
            planned: None,
            previous: None,
            frame,
            timeline: program.plan.timeline,
            memory_budget,
            cancel,
        };
        for (place, task) in program.plan.tasks.iter().enumerate() {
            let (built, warnings) = match memo.0.get(&task.identity) {
                Some(known) => known.clone(),
                None => program.build(task, setting)?,
            };
            memo.0.insert(task.identity, (built.clone(), warnings.clone()));
            if let Built::Simulation(simulation, branch) = &built {
                program
                    .lineages
                    .insert(place, Lineage::new(&program.plan, place, simulation.clone(), branch.clone()));
            }
            program.built.push(built);
            program.warnings.extend(warnings);
        }
        memo.0.retain(|identity, _| program.plan.tasks.iter().any(|task| task.identity == *identity));
        Ok(program)
    }

    fn build(&self, task: &Task, setting: Setting) -> Result<(Built, Vec<Diagnostic>), Diagnostic> {
        let known = |&input: &usize| match &self.built[input] {
            Built::Description(data) => Some(data.clone()),
            Built::Simulation(simulation, _) => Some(simulation.outline()),
            Built::PerFrame(_) => None,
        };
        let inputs = task.inputs.iter().map(|wires| wires.iter().filter_map(known).collect()).collect();
        let (trace, began) = (&self.resources.trace, Instant::now());
        trace.forget(&task.name);
        let (built, notes) = match (task.descriptor.behaviour, task.descriptor.planner) {
            (Behaviour::Once(node), _) => {
                let (data, notes) = Context::run(task, node, inputs, setting)?;
                trace.record(
                    "setup",
                    setting.frame,
                    vec![Span::since(&task.name, task.descriptor.id, began)],
                );
                (Built::Description(data), notes)
            }
            (Behaviour::Simulate(node), _) => Context::run(task, node, inputs, setting)
                .map(|(made, notes)| (Built::Simulation(made, Arc::default()), notes))?,
            (_, Some(planner)) => Context::run(task, planner, inputs, setting)
                .map(|(stage, notes)| (Built::PerFrame(stage), notes))?,
            (_, None) => (Built::PerFrame(self.plain_stage(task)), Notes::default()),
        };
        Ok((built, notes.warnings))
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

    /// The result of a task that runs once.
    pub fn description(&self, task: usize) -> Option<Data> {
        if let Built::Description(data) = &self.built[task] { Some(data.clone()) } else { None }
    }

    /// The stages of `task` and all that it needs, or else of every task, with their times so far.
    pub fn pipeline(&self, task: Option<usize>, cache: &Cache) -> Pipeline {
        let mut needed =
            task.map_or_else(|| (0..self.plan.tasks.len()).collect(), |task| self.plan.upstream(task));
        needed.sort_unstable();
        let mut stages = Vec::new();
        for place in needed {
            let task = &self.plan.tasks[place];
            match &self.built[place] {
                Built::Description(_) => stages.push(self.plain_stage(task)),
                Built::PerFrame(stage) => stages.push(stage.clone()),
                Built::Simulation(..) => {
                    let own = self.stepped(place).latest().simulation.stages();
                    let published = own
                        .iter()
                        .filter(|stage| stage.phase == Phase::Frame)
                        .flat_map(|stage| &stage.writes);
                    let write = Stage::new(
                        WRITE_FRAME,
                        &task.name,
                        Phase::Frame,
                        Placement::cpu("the cache is in main memory and on disk"),
                    );
                    let write = published.fold(write, |write, (buffer, _)| write.reading(buffer));
                    stages.extend(own.into_iter().chain(cache.keeps_anything().then_some(write)));
                }
            }
        }
        for stage in &mut stages {
            let measured = |lane| self.resources.trace.mean(&stage.node, &stage.name, lane);
            stage.seconds = measured(stage.placement.lane).or_else(|| measured(Lane::Cpu));
        }
        Pipeline::new(stages)
    }

    /// Splits `simulations` into groups that can step side by side, since no two touch one buffer.
    pub fn independent(&self, simulations: &[usize]) -> Vec<Vec<usize>> {
        let mut groups: Vec<(Vec<usize>, Vec<Stage>)> = Vec::new();
        for &simulation in simulations {
            let own = self.stepped(simulation).latest().simulation.stages();
            let conflicts = |(_, others): &mut (_, Vec<Stage>)| {
                own.iter().any(|stage| others.iter().any(|other| stage.conflicts_with(other)))
            };
            let (members, stages): (Vec<_>, Vec<_>) = groups.extract_if(.., conflicts).unzip();
            groups.push(([members.concat(), vec![simulation]].concat(), [stages.concat(), own].concat()));
        }
        groups.into_iter().map(|(members, _)| members).collect()
    }

    pub(super) fn stepped(&self, simulation: usize) -> &Lineage {
        self.lineages.get(&simulation).expect("the task is a simulation")
    }

    pub(super) fn frame_stage(&self, task: usize) -> &Stage {
        let Built::PerFrame(stage) = &self.built[task] else { panic!("the task runs for each frame") };
        stage
    }

    /// A simulation's frame as playback would show it, if the cache has it from any maker.
    pub fn cached(&self, cache: &Cache, simulation: usize, frame: i32) -> Option<Record> {
        let lineage = self.stepped(simulation);
        lineage.adopt_branch(cache);
        let key = lineage.chain.key(frame);
        let own = lineage
            .makers(frame)
            .into_iter()
            .find_map(|maker| cache.frame(&maker.run, key, Held::Cached).ok()?);
        own.or_else(|| cache.get_foreign(&lineage.maker(frame).run, key))
    }

    /// How lastingly each of `frames` is held, for all simulations at once.
    pub fn held(&self, cache: &Cache, frames: RangeInclusive<i32>) -> Vec<Option<Held>> {
        self.held_of(&self.plan.with_role(crate::Role::Simulation), cache, frames)
    }

    /// The same for some.
    pub fn held_of(
        &self,
        simulations: &[usize],
        cache: &Cache,
        frames: RangeInclusive<i32>,
    ) -> Vec<Option<Held>> {
        let survey = |lineage: &Lineage| {
            lineage.adopt_branch(cache);
            let runs = |frame| lineage.makers(frame).into_iter().map(|maker| &maker.run).collect();
            cache.survey(frames.clone().map(|frame| (lineage.chain.key(frame), runs(frame))))
        };
        let weakest = |a: Vec<Option<Held>>, b: Vec<Option<Held>>| {
            a.into_iter().zip(b).map(|(a, b)| a.min(b)).collect()
        };
        simulations
            .iter()
            .map(|&own| survey(self.stepped(own)))
            .reduce(weakest)
            .unwrap_or_else(|| frames.map(|_| Some(Held::Cached)).collect())
    }

    /// Whether each of `frames` can be had without reading a file.
    pub fn in_memory(&self, cache: &Cache, frames: RangeInclusive<i32>) -> Vec<bool> {
        let mut found = vec![true; frames.clone().count()];
        for lineage in self.lineages.values() {
            let bakers = cache.bakers(&lineage.own.run).into_iter();
            let bakers: Vec<Run> = bakers.map(|maker| Run { key: lineage.chain.run(), maker }).collect();
            for (frame, is_found) in frames.clone().zip(&mut found) {
                let mut runs = lineage.makers(frame).into_iter().map(|maker| &maker.run).chain(&bakers);
                *is_found &= runs.any(|run| cache.is_in_memory(run, lineage.chain.key(frame)));
            }
        }
        found
    }

    pub(crate) fn frame_key(&self, simulation: usize, frame: i32) -> Key {
        self.stepped(simulation).chain.key(frame)
    }

    /// What the cache files a simulation's frame under. It is the same wherever the frame must be.
    pub fn key(&self, simulation: usize, frame: i32) -> String {
        self.frame_key(simulation, frame).to_string()
    }

    /// The baked files of `frames` and each simulation's last checkpoint among them, each with its place in a cache's
    /// shelf; and the number of frames that are whole.
    pub(crate) fn baked_files(
        &self,
        cache: &Cache,
        frames: RangeInclusive<i32>,
    ) -> (Vec<(String, PathBuf)>, usize) {
        let (mut files, mut are_whole) =
            (Vec::new(), vec![!self.lineages.is_empty(); frames.clone().count()]);
        for lineage in self.lineages.values() {
            lineage.adopt_branch(cache);
            let shot = self.plan.timeline.start..=self.plan.timeline.end.max(*frames.end());
            let foreign = ForeignBake::longest(lineage, cache, frames.clone(), shot, Held::Baked);
            let find = |frame: i32, content: Content| {
                let run = foreign.as_ref().map_or(&lineage.makers(frame)[0].run, |bake| bake.run_at(frame));
                let (maker, path) = cache.baked_file(run, lineage.chain.key(frame), content)?;
                Some((format!("{}/{maker}/{}", lineage.chain.run(), path.file_name()?.to_str()?), path))
            };
            for (frame, is_whole) in frames.clone().zip(&mut are_whole) {
                *is_whole &= find(frame, Content::Frame).map(|file| files.push(file)).is_some();
            }
            files.extend(frames.clone().rev().find_map(|frame| find(frame, Content::Checkpoint)));
        }
        (files, are_whole.into_iter().filter(|own| *own).count())
    }

    /// How many bytes a frame takes in the cache, before compression.
    pub fn stored_bytes(&self, simulation: usize, record: &Record) -> Result<usize, Diagnostic> {
        Ok(record.to_bytes(&*self.stepped(simulation).own.simulation)?.len())
    }

    /// What a simulation warned of while it made `record`.
    pub fn frame_warnings(&self, simulation: usize, frame: i32, record: &Record) -> Vec<Diagnostic> {
        let members = &self.stepped(simulation).chain.members;
        let named = |(member, message): &(usize, String)| {
            Diagnostic::warning(message)
                .on_node(&self.plan.tasks[*members.get(*member).unwrap_or(&simulation)].name)
                .at_frame(frame)
        };
        record.warnings().iter().map(named).collect()
    }
}
