//! A project made ready to run.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flotsam_graph::{Cache, Diagnostic, Memo, Plan, Program, Purpose, Role, RunStats, Runner, Timeline};

use crate::FrameContext;
use crate::export::{self, Export};
use crate::gate::Kind;
use crate::listener::Locating;
use crate::probes::Table;
use crate::product::{EachFrame, Product, ProductSet, wrote};
use crate::render::{self, Render, Stills};
use crate::{CANCELLED, Failure, Listener, Pass, Progress, Project, perfetto};

/// The part of a project to run. The default is all of it.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Earlier frames are simulated as needed. These may pass the timeline's end.
    pub frames: Option<RangeInclusive<i32>>,
    /// The name of one simulate, render or export node.
    pub node: Option<String>,
}

impl Scope {
    pub(crate) fn frames_in(&self, plan: &Plan) -> Result<RangeInclusive<i32>, Diagnostic> {
        let Timeline { start, end, .. } = plan.timeline;
        let limit = Timeline::LONGEST;
        let (first, last) = self.frames.clone().unwrap_or(start..=end).into_inner();
        if first < start || first > last || i64::from(last) - i64::from(start) >= i64::from(limit) {
            return Err(Diagnostic::error(format!(
                "--frames {first}..{last}: the project starts at frame {start}, \
                 and a run has at most {limit} frames"
            )));
        }
        Ok(first..=last)
    }

    pub(crate) fn task_in(&self, plan: &Plan) -> Result<Option<usize>, Diagnostic> {
        let Some(name) = &self.node else { return Ok(None) };
        let outputs =
            [Role::Simulation, Role::Picture, Role::Export].map(|role| plan.with_role(role)).concat();
        if let Some(&task) = outputs.iter().find(|&&task| plan.tasks[task].name == *name) {
            return Ok(Some(task));
        }
        let names: Vec<_> = outputs.iter().map(|&task| format!("`{}`", plan.tasks[task].name)).collect();
        Err(Diagnostic::error(format!(
            "--node {name}: the simulate, render and export nodes are {}",
            names.join(", ")
        )))
    }
}

/// The result of a render or an export.
#[derive(Clone, Debug)]
pub struct Written {
    pub files: Vec<PathBuf>,
    /// What the files are, in the plural.
    pub kind: &'static str,
    pub stats: RunStats,
}

impl Written {
    /// A sentence that says what was written.
    pub fn summary(&self) -> String {
        wrote(&self.files, self.kind)
    }
}

/// A compiled project with its meshes loaded. It can be baked, rendered and exported any number of times.
pub struct Job {
    pub(crate) project: Project,
    pub(crate) program: Program,
    pub(crate) runner: Runner,
    pub(crate) frames: RangeInclusive<i32>,
    picked: Option<usize>,
    trace_file: Option<PathBuf>,
}

impl Job {
    pub fn new(project: &Project, scope: &Scope, listener: &mut dyn Listener) -> Result<Self, Failure> {
        let (plan, inputs) = project.compile(listener)?;
        let frames = scope.frames_in(&plan)?;
        let picked = scope.task_in(&plan)?;
        listener.progress(Progress::Preparing(&project.resources.trace));
        let program = Program::new(plan, &mut Memo::default(), &project.resources, project.cancel.flag())
            .map_err(|error| {
                for other in error.others() {
                    listener.diagnostic(project.document.locate(other.clone()));
                }
                project.document.locate(error)
            })?;
        for warning in program.warnings() {
            listener.diagnostic(project.document.locate(warning.clone()));
        }
        let runner = Runner::new(project.cache.clone());
        Ok(Self {
            project: project.clone().sparing(inputs),
            program,
            runner,
            frames,
            picked,
            trace_file: None,
        })
    }

    /// Writes PNG or EXR pictures or an MP4 movie. In `pattern`, `####` becomes the frame's number.
    pub fn render(&mut self, pattern: &str, listener: &mut dyn Listener) -> Result<Written, Diagnostic> {
        self.simulations()?;
        let mut render = self.render_product(pattern)?;
        let files = self.produce(Purpose::Play, "rendering", vec![&mut render], listener)?;
        Ok(Written { files, kind: render.kind(), stats: self.runner.stats })
    }

    /// Writes the format of `pattern`'s extension. With no pattern, each export node writes to its own path.
    pub fn export(
        &mut self,
        pattern: Option<&str>,
        listener: &mut dyn Listener,
    ) -> Result<Written, Diagnostic> {
        let mut export = self.export_product(pattern)?;
        let files = self.produce(Purpose::Play, "exporting", vec![&mut export], listener)?;
        Ok(Written { files, kind: "files", stats: self.runner.stats })
    }

    /// Calls `visit` with each frame in order. After a fault of the GPU's, it may get the same frame again,
    /// or all of them from the first.
    pub fn each_frame(
        &mut self,
        purpose: Purpose,
        verb: &'static str,
        listener: &mut dyn Listener,
        visit: impl FnMut(&mut FrameContext) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let mut visitor = EachFrame { frames: self.frames.clone(), visit };
        self.produce(purpose, verb, vec![&mut visitor], listener).map(drop)
    }

    /// Makes each later run write a trace for Perfetto, even if it fails.
    pub fn trace_to(&mut self, path: &Path) -> Result<(), Diagnostic> {
        self.project.gate.prepare(path, Kind::Json)?;
        self.program.resources().trace.keep_spans();
        self.trace_file = Some(path.to_owned());
        Ok(())
    }

    /// Makes later runs read and write their frames there, and not in the project's cache.
    pub fn use_cache(&mut self, cache: Arc<Cache>) {
        self.runner = Runner::new(cache);
    }

    /// Drops the frames after `last`, but never the first.
    pub fn end_by(&mut self, last: i32) {
        self.frames = *self.frames.start()..=last.clamp(*self.frames.start(), *self.frames.end());
    }

    pub fn frames(&self) -> RangeInclusive<i32> {
        self.frames.clone()
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn cache(&self) -> &Cache {
        self.runner.cache()
    }

    /// The task of the scope's node.
    pub fn picked(&self) -> Option<usize> {
        self.picked
    }

    /// The simulations that the scope's node needs, or else all.
    pub fn simulations(&self) -> Result<Vec<usize>, Diagnostic> {
        let plan = self.program.plan();
        let simulations = match self.picked {
            Some(picked) => plan.simulations_for(&[picked]),
            None => plan.with_role(Role::Simulation),
        };
        if simulations.is_empty() {
            return Err(self.project.document.locate(Diagnostic::error("the project has no simulate node")));
        }
        Ok(simulations)
    }

    /// The tasks of `role` that need no simulation but the job's.
    pub fn outputs(&self, role: Role) -> Result<Vec<usize>, Diagnostic> {
        let simulations = self.simulations()?;
        let plan = self.program.plan();
        let is_served =
            |&task: &usize| plan.simulations_for(&[task]).iter().all(|needed| simulations.contains(needed));
        Ok(plan.with_role(role).into_iter().filter(is_served).collect())
    }

    /// The render nodes that are in scope.
    fn render_nodes(&self) -> Vec<usize> {
        let mut nodes = self.program.plan().with_role(Role::Picture);
        nodes.retain(|&node| self.picked.is_none_or(|picked| picked == node));
        nodes
    }

    pub(crate) fn render_product(&self, pattern: &str) -> Result<Render, Diagnostic> {
        let request =
            render::RenderRequest::new(self.program.plan(), &self.render_nodes(), pattern, self.frames())
                .map_err(|why| Diagnostic::error(format!("--out {pattern}: {why}")))?;
        request.prepare(&self.project.gate)?;
        Render::new(request, self.project.gate.clone(), &self.project.graphics)
    }

    /// Without a graphics driver there are no stills, and the listener is told so.
    pub(crate) fn stills_product(&self, frames: Vec<i32>, listener: &mut dyn Listener) -> Option<Stills> {
        let node = self.render_nodes().first().copied();
        match Stills::new(self.program.plan(), node, frames, &self.project.graphics) {
            Ok(stills) => Some(stills),
            Err(error) => {
                listener
                    .diagnostic(Diagnostic::warning(format!("there are no pictures: {}", error.message())));
                None
            }
        }
    }

    pub(crate) fn export_product(&self, pattern: Option<&str>) -> Result<Export, Diagnostic> {
        self.simulations()?;
        let request = export::ExportRequest {
            plan: self.program.plan(),
            picked: self.picked,
            pattern,
            folder: self.project.path.parent().unwrap_or(Path::new("")),
            frames: self.frames(),
            gate: &self.project.gate,
        };
        Export::new(request).map_err(|error| self.project.document.locate(error))
    }

    pub(crate) fn probes_product(&self) -> Result<Table, Diagnostic> {
        Ok(Table::new(self.program.plan(), self.outputs(Role::Probe)?, self.frames()))
    }

    /// Gives each product the frames that it needs, in one pass, and returns their files. The runner's tally
    /// is then that of this pass.
    pub(crate) fn produce(
        &mut self,
        purpose: Purpose,
        verb: &'static str,
        products: Vec<&mut dyn Product>,
        listener: &mut dyn Listener,
    ) -> Result<Vec<PathBuf>, Diagnostic> {
        let simulations = self.simulations()?;
        let Project { document, cancel, .. } = &self.project;
        let mut products = ProductSet::new(products);
        let partial_results = cancel.guard(products.salvages());
        self.runner.stats = RunStats::default();
        let pass = Pass {
            program: &self.program,
            runner: &mut self.runner,
            simulations,
            purpose,
            verb,
            cancel: cancel.flag(),
        };
        let fed = match pass.feed(&mut products, &mut Locating { document, listener }) {
            Err(_) if cancel.is_set() => Err(Diagnostic::error(CANCELLED)),
            fed => fed.map_err(|error| document.locate(error)),
        };
        let traced = self.write_trace(listener);
        if let Err(error) = fed.and(traced) {
            for warning in partial_results.salvage() {
                listener.diagnostic(warning);
            }
            return Err(error);
        }
        products.finish()
    }

    fn write_trace(&self, listener: &mut dyn Listener) -> Result<(), Diagnostic> {
        let Some(path) = &self.trace_file else { return Ok(()) };
        let (spans, is_whole) = self.program.resources().trace.spans();
        if !is_whole {
            let message = format!("the trace has only the first {} spans", spans.len());
            listener.diagnostic(Diagnostic::warning(message).in_file(Some(path), None));
        }
        self.project.gate.draft(path, Kind::Json, |out| perfetto::write(out, spans))?.finish()
    }
}
