//! A project made ready to run, as every command that takes one needs it.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use flotsam_graph::{
    Diagnostic, Document, Evaluator, Event, Files, Memo, Plan, Program, Purpose, Request, Role, Runner,
    Timeline, compile,
};
use serde_json::json;

use super::arguments::Project;
use super::signals::{self, CANCELLED, INTERRUPTED};
use super::site::Site;
use super::terminal::Terminal;
use super::{Failure, Outcome, perfetto};
use crate::export::{self, Export};
use crate::film::{self, Film, Stills};
use crate::gate::{Gate, Kind};
use crate::product::{Lineup, Product, wrote};
use crate::shot::Moment;

pub struct Job {
    pub site: Arc<Site>,
    pub document: Document,
    pub gate: Gate,
    pub program: Program,
    pub runner: Runner,
    pub frames: RangeInclusive<i32>,
    /// The task that `--node` picked.
    pub picked: Option<usize>,
    trace: Option<PathBuf>,
}

impl Job {
    pub(super) fn open(project: &Project, terminal: &mut Terminal) -> Result<Self, Failure> {
        let (site, document) = Site::open(&project.path, &project.options)?;
        Self::new(&site, document, (project.options.frames, project.node.as_deref()), terminal)
    }

    pub(super) fn new(
        site: &Arc<Site>,
        document: Document,
        (frames, node): (Option<(i32, i32)>, Option<&str>),
        terminal: &mut Terminal,
    ) -> Result<Self, Failure> {
        let (plan, inputs) = Self::plan(&document, site, terminal)?;
        let frames = Self::frames_of(&plan, frames)?;
        let picked = Self::pick(&plan, node)?;
        terminal.watch(&site.resources.trace);
        let program = Program::new(plan, &mut Memo::default(), &site.resources, &INTERRUPTED)
            .map_err(|error| document.locate(error))?;
        program.warnings().iter().for_each(|warning| terminal.say(document.locate(warning.clone())));
        let runner = Runner::new(site.cache.clone());
        let gate = site.gate.clone().sparing(inputs);
        Ok(Self { site: site.clone(), document, gate, program, runner, frames, picked, trace: None })
    }

    /// With the files that it needs.
    pub(super) fn plan(
        document: &Document,
        site: &Site,
        terminal: &mut Terminal,
    ) -> Result<(Plan, Vec<PathBuf>), Failure> {
        let compiled = compile(document, &site.registry, &mut Files::default());
        let (errors, warnings): (Vec<_>, Vec<_>) =
            compiled.diagnostics.into_iter().partition(Diagnostic::is_error);
        warnings.into_iter().for_each(|warning| terminal.say(warning));
        Ok((compiled.plan.ok_or(Failure(errors))?, compiled.files))
    }

    pub fn frames_of(plan: &Plan, asked: Option<(i32, i32)>) -> Result<RangeInclusive<i32>, Diagnostic> {
        let Timeline { start, end, .. } = plan.timeline;
        let limit = Timeline::LONGEST;
        let (first, last) = asked.unwrap_or((start, end));
        if first < start || first > last || i64::from(last) - i64::from(start) >= i64::from(limit) {
            return Err(Diagnostic::error(format!(
                "--frames {first}..{last}: the project starts at frame {start}, and a run has at most {limit} frames"
            )));
        }
        Ok(first..=last)
    }

    pub fn pick(plan: &Plan, name: Option<&str>) -> Result<Option<usize>, Diagnostic> {
        let Some(name) = name else { return Ok(None) };
        let outputs =
            [Role::Simulation, Role::Picture, Role::Export].map(|role| plan.with_role(role)).concat();
        outputs.iter().find(|&&task| plan.tasks[task].name == name).map(|&task| Some(task)).ok_or_else(|| {
            let names: Vec<_> = outputs.iter().map(|&task| format!("`{}`", plan.tasks[task].name)).collect();
            Diagnostic::error(format!(
                "--node {name}: the simulate, render and export nodes are {}",
                names.join(", ")
            ))
        })
    }

    /// The render nodes that are asked for.
    fn pictures(&self) -> Vec<usize> {
        let mut nodes = self.program.plan().with_role(Role::Picture);
        nodes.retain(|&node| self.picked.is_none_or(|picked| picked == node));
        nodes
    }

    pub fn film(&self, pattern: &str) -> Result<Film, Diagnostic> {
        let order = film::Order::new(self.program.plan(), &self.pictures(), pattern, self.frames.clone())
            .map_err(|why| Diagnostic::error(format!("--out {pattern}: {why}")))?;
        order.prepare(&self.gate)?;
        Film::new(order, self.gate.clone(), &self.site.graphics)
    }

    /// Without a graphics driver there are none, and the user is told so.
    pub fn stills(&self, frames: Vec<i32>, terminal: &mut Terminal) -> Option<Stills> {
        let stills =
            Stills::new(self.program.plan(), self.pictures().first().copied(), frames, &self.site.graphics);
        stills
            .map_err(|error| {
                terminal.say(Diagnostic::warning(format!("there are no pictures: {}", error.message())))
            })
            .ok()
    }

    pub fn export(&self, pattern: Option<&str>) -> Result<Export, Diagnostic> {
        self.simulations()?;
        let plan = self.program.plan();
        let frames = self.frames.clone();
        let folder = self.site.path.parent().unwrap_or(Path::new(""));
        Export::new(export::Order { plan, picked: self.picked, pattern, folder, frames, gate: &self.gate })
            .map_err(|error| self.document.locate(error))
    }

    /// Gives each product the frames that it needs, in one run. Returns their files.
    pub fn produce(
        &mut self,
        purpose: (Purpose, &'static str),
        products: &mut [&mut dyn Product],
        terminal: &mut Terminal,
    ) -> Result<Vec<PathBuf>, Diagnostic> {
        let mut lineup = Lineup::new(products);
        let Some(needed) = lineup.needed() else { return Ok(Vec::new()) };
        let simulations = self.simulations()?;
        let asked = std::mem::replace(&mut self.frames, needed);
        signals::on_interruption(lineup.salvages());
        let outcome = self.run(&simulations, purpose, terminal, |moment| match moment {
            Some(moment) => lineup.add(moment),
            None => {
                lineup.restart();
                Ok(())
            }
        });
        self.frames = asked;
        if outcome.is_err() {
            signals::salvage(|remark| terminal.say(remark));
        }
        let files = outcome.and_then(|()| lineup.finish());
        signals::on_interruption(Vec::new());
        files
    }

    /// Of a command that has written `files`, which are `kind`.
    pub(super) fn outcome(&self, files: &[PathBuf], kind: &str) -> Outcome {
        let names: Vec<_> = files.iter().map(|own| own.to_string_lossy()).collect();
        let stats = self.runner.stats;
        let json = json!({ "files": names, "frames_simulated": stats.frames_simulated, "frames_reused": stats.frames_reused });
        Outcome { text: wrote(files, kind), json }
    }

    /// The simulations that the picked node needs, or else all.
    pub fn simulations(&self) -> Result<Vec<usize>, Diagnostic> {
        let plan = self.program.plan();
        match self
            .picked
            .map_or_else(|| plan.with_role(Role::Simulation), |picked| plan.simulations_for(&[picked]))
        {
            none if none.is_empty() => {
                Err(self.document.locate(Diagnostic::error("the project has no simulate node")))
            }
            simulations => Ok(simulations),
        }
    }

    /// Those of `role` that need no simulation but `simulations`.
    pub fn outputs(&self, role: Role, simulations: &[usize]) -> Vec<usize> {
        let plan = self.program.plan();
        let is_served =
            |&task: &usize| plan.simulations_for(&[task]).iter().all(|needed| simulations.contains(needed));
        plan.with_role(role).into_iter().filter(is_served).collect()
    }

    /// Makes the run write a trace, even if it fails.
    pub fn trace_to(&mut self, path: Option<&Path>) -> Result<(), Diagnostic> {
        if let Some(path) = path {
            self.gate.prepare(path, Kind::Json)?;
            self.program.resources().trace.keep_spans();
            self.trace = Some(path.to_owned());
        }
        Ok(())
    }

    /// Calls `visit` with each asked-for frame of `simulations`, in order, until Ctrl-C. After a fault of the
    /// GPU's, it may get the same frame again, or all from the first.
    pub fn each_frame(
        &mut self,
        simulations: &[usize],
        purpose: (Purpose, &'static str),
        terminal: &mut Terminal,
        mut visit: impl FnMut(&mut Moment) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        self.run(simulations, purpose, terminal, |moment| moment.map_or(Ok(()), &mut visit))
    }

    /// The same, but `visit` gets `None` before the frames start again.
    fn run(
        &mut self,
        simulations: &[usize],
        (purpose, verb): (Purpose, &'static str),
        terminal: &mut Terminal,
        mut visit: impl FnMut(Option<&mut Moment>) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let program = &self.program;
        let start = self.program.plan().timeline.start;
        let mut evaluator = Evaluator::default();
        terminal.start(verb, (self.frames.end() - start + 1) as u64);
        let mut listen = |event: Event| {
            let mut warnings = Vec::new();
            match event {
                Event::Reached(frame) => terminal.advance_to((frame - start + 1) as u64),
                Event::Warning(warning) => warnings.push(warning),
                Event::Frame(frame, records) => {
                    for (simulation, record) in records {
                        let message = |maker| {
                            format!("using frames that another release, device or machine baked ({maker})")
                        };
                        let warning = record.foreign_maker().map(message).map(Diagnostic::warning);
                        warnings.extend(
                            warning.map(|warning| warning.on_node(&program.plan().tasks[*simulation].name)),
                        );
                    }
                    let evaluator = &mut evaluator;
                    let warnings = &mut warnings;
                    let visited = visit(Some(&mut Moment {
                        program,
                        evaluator,
                        frame,
                        records,
                        cancel: &INTERRUPTED,
                        warnings,
                    }));
                    // What it remembers may be on a device that has failed.
                    visited.inspect_err(|_| *evaluator = Evaluator::default())?;
                }
                Event::Restart => {
                    evaluator = Evaluator::default();
                    visit(None)?;
                }
            }
            warnings.into_iter().for_each(|warning| terminal.say(self.document.locate(warning)));
            Ok(())
        };
        let request = Request::new(simulations.to_vec(), self.frames.clone(), purpose);
        let outcome = match self.runner.run(program, &request, &INTERRUPTED, &mut listen) {
            Err(_) if INTERRUPTED.load(Ordering::Relaxed) => Err(Diagnostic::error(CANCELLED)),
            result => result.map_err(|error| self.document.locate(error)),
        };
        outcome.and(self.write_trace(terminal))
    }

    fn write_trace(&self, terminal: &mut Terminal) -> Result<(), Diagnostic> {
        let Some(path) = &self.trace else { return Ok(()) };
        let (spans, is_whole) = self.program.resources().trace.spans();
        if !is_whole {
            terminal.say(
                Diagnostic::warning(format!("the trace has only the first {} spans", spans.len()))
                    .in_file(Some(path), None),
            );
        }
        self.gate.draft(path, Kind::Json, |out| perfetto::write(out, spans))?.finish()
    }
}
