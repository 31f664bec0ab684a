//! A project made ready to run, as every command that takes one needs it.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flotsam_graph::{
    Cache, Diagnostic, Document, Evaluator, Event, Files, Memo, Program, Purpose, Request, Role, Runner,
    Timeline, compile,
};
use flotsam_nodes::Graphics;

use super::Failure;
use super::arguments::Project;
use super::perfetto;
use super::terminal::Terminal;
use crate::machine;
use crate::outputs::{self, cannot_write};
use crate::shot::Moment;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub struct Job {
    document: Document,
    /// The project's file, and those that it names.
    pub inputs: Vec<PathBuf>,
    pub program: Program,
    pub runner: Runner,
    pub graphics: Arc<Graphics>,
    pub frames: RangeInclusive<i32>,
    /// The task that `--node` picked.
    pub picked: Option<usize>,
    trace: Option<PathBuf>,
}

impl Job {
    pub(super) fn open(project: &Project, terminal: &mut Terminal) -> Result<Self, Failure> {
        let (options, registry) = (&project.options, flotsam_nodes::registry());
        let loaded = options.prepare().and_then(|()| Document::load(&project.path));
        let document = loaded
            .and_then(|mut document| options.apply(&mut document, &registry).map(|()| document))
            .map_err(|error| vec![error])?;
        let compiled = compile(&document, &registry, &mut Files::default());
        let (errors, warnings): (Vec<_>, Vec<_>) =
            compiled.diagnostics.into_iter().partition(Diagnostic::is_error);
        warnings.into_iter().for_each(|warning| terminal.say(warning));
        let plan = compiled.plan.ok_or(errors)?;

        let Timeline { start, end, .. } = plan.timeline;
        let (first, last) = options.frames.unwrap_or((start, end));
        if first < start || i64::from(last) - i64::from(start) >= i64::from(Timeline::LONGEST) {
            let limit = Timeline::LONGEST;
            return Err(vec![Diagnostic::error(format!(
                "--frames {first}..{last}: the project starts at frame {start}, and a run has at most {limit} frames"
            ))]);
        }
        let outputs = [Role::Simulation, Role::Picture].map(|role| plan.with_role(role)).concat();
        let pick = |name: &String| {
            let names = || {
                outputs
                    .iter()
                    .map(|&task| format!("`{}`", plan.tasks[task].name))
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            let found = outputs.iter().copied().find(|&task| plan.tasks[task].name == *name);
            found.ok_or_else(|| {
                vec![Diagnostic::error(format!(
                    "--node {name}: the simulate and render nodes are {}",
                    names()
                ))]
            })
        };
        let picked = project.node.as_ref().map(pick).transpose()?;

        let (mut resources, graphics) =
            machine::resources(options.memory_budget(), options.device(), options.gpu_memory());
        // Frames are used once and in order, so keeping them in memory would gain nothing.
        let cache = Arc::new(Cache::new(0, options.cache_folder()));
        resources.cache = Some(cache.clone());
        let program = Program::new(plan, &mut Memo::default(), &resources, &INTERRUPTED)
            .map_err(|error| vec![document.locate(error)])?;
        program.warnings().iter().for_each(|warning| terminal.say(document.locate(warning.clone())));
        let runner = Runner::new(cache);
        Ok(Self {
            document,
            inputs: [compiled.files, vec![project.path.clone()]].concat(),
            program,
            runner,
            graphics,
            frames: first..=last,
            picked,
            trace: None,
        })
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
            outputs::prepare(path, &self.inputs)?;
            self.program.resources().trace.keep_spans();
            self.trace = Some(path.to_owned());
        }
        Ok(())
    }

    /// Calls `visit` with each asked-for frame of `simulations`, in order, until Ctrl-C. After a fault of the
    /// GPU's, it may get the same frame again.
    pub fn each_frame(
        &mut self,
        simulations: &[usize],
        (purpose, verb): (Purpose, &'static str),
        terminal: &mut Terminal,
        mut visit: impl FnMut(&mut Moment) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        ctrlc::set_handler(|| {
            // A second Ctrl-C does not wait for the solver.
            if INTERRUPTED.swap(true, Ordering::Relaxed) {
                std::process::exit(1);
            }
        })
        .ok();
        let (program, start, mut evaluator) =
            (&self.program, self.program.plan().timeline.start, Evaluator::default());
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
                    let (evaluator, warnings) = (&mut evaluator, &mut warnings);
                    let visited = visit(&mut Moment {
                        program,
                        evaluator,
                        frame,
                        records,
                        cancel: &INTERRUPTED,
                        warnings,
                    });
                    // What it remembers may be on a device that has failed.
                    visited.inspect_err(|_| *evaluator = Evaluator::default())?;
                }
                _ => {}
            }
            warnings.into_iter().for_each(|warning| terminal.say(self.document.locate(warning)));
            Ok(())
        };
        let request = Request::new(simulations.to_vec(), self.frames.clone(), purpose);
        let outcome = match self.runner.run(program, &request, &INTERRUPTED, &mut listen) {
            Err(_) if INTERRUPTED.load(Ordering::Relaxed) => {
                Err(Diagnostic::error("cancelled; finished frames are kept"))
            }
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
        perfetto::write(path, spans).map_err(|error| cannot_write(path, &error))
    }
}
