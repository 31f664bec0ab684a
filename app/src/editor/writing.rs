//! Render, Export and Pack.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use flotsam_graph::{Bundle, Diagnostic, Program, Purpose, Role, Runner};
use flotsam_jobs::export::{self, Export};
use flotsam_jobs::gate::{Gate, Kind};
use flotsam_jobs::names::Pattern;
use flotsam_jobs::product::{Product, wrote};
use flotsam_jobs::render::{self, Render};
use flotsam_jobs::{Listener, Pass};

use super::background::{JobOutcome, JobRunner, Progress};
use super::pack::{self, Pack};
use super::request::FileRequest;
use super::viewing;
use super::workspace::Workspace;

/// Starts the jobs that write files from the project.
pub struct OutputWriter<'a> {
    pub workspace: &'a mut Workspace,
    pub jobs: &'a mut JobRunner,
}

impl OutputWriter<'_> {
    /// Starts to render, export or pack. Unless it `may_replace` files, it returns the first that it would replace
    /// instead of starting.
    pub fn start(
        &mut self,
        request: &FileRequest,
        path: &Path,
        may_replace: bool,
    ) -> Result<Option<PathBuf>, Diagnostic> {
        let status = &self.workspace.session.status;
        let is_current = !status.building && !status.build_diagnostics.iter().any(Diagnostic::is_error);
        let program = status.program.clone().filter(|_| is_current);
        let program = program.ok_or_else(|| {
            Diagnostic::error("the project is not ready, or has errors").in_file(Some(path), None)
        })?;
        let needed = status.compiled.iter().flat_map(|compiled| &compiled.files);
        let gate = self.workspace.project.gate(&self.workspace.services.registry).sparing(needed);
        match request {
            FileRequest::Render => self.render(program, path, gate, may_replace),
            FileRequest::Pack { with_bake } => {
                self.pack(with_bake.then_some(program), path, gate, may_replace)
            }
            _ => self.export(program, path, gate, may_replace),
        }
    }

    /// The render node that the viewport shows.
    fn picture(&self, program: &Program) -> Option<usize> {
        let plan = program.plan();
        let mut pictures = program.plan().with_role(Role::Picture);
        pictures.retain(|&task| !viewing::is_viewer_node(&plan.tasks[task].name));
        let shown = pictures
            .iter()
            .find(|&&task| Some(&plan.tasks[task].name) == self.workspace.session.picture.as_ref());
        shown.or(pictures.first()).copied()
    }

    /// The whole timeline, and the frame at the playhead for a name that cannot hold that.
    fn ranges(&self, program: &Program) -> [std::ops::RangeInclusive<i32>; 2] {
        let timeline = program.plan().timeline;
        let playhead = self.workspace.session.playback.frame.max(timeline.start);
        [timeline.start..=timeline.end, playhead..=playhead]
    }

    fn render(
        &mut self,
        program: Arc<Program>,
        path: &Path,
        gate: Gate,
        may_replace: bool,
    ) -> Result<Option<PathBuf>, Diagnostic> {
        let [all, one] = self.ranges(&program);
        let node = self.picture(&program);
        let order = |frames| {
            render::RenderRequest::new(program.plan(), node.as_slice(), &path.to_string_lossy(), frames)
        };
        let order = order(all)
            .or_else(|_| order(one))
            .map_err(|why| Diagnostic::error(why).in_file(Some(path), None))?;
        order.prepare(&gate)?;
        if let Some(existing) = order.paths().find(|path| !may_replace && path.exists()) {
            return Ok(Some(existing));
        }
        let graphics = self.workspace.services.graphics.clone();
        let runner = Runner::new(self.workspace.services.cache.clone());
        self.jobs.start("Rendering", Some(order.needed.clone()), move |progress| {
            let mut render = Render::new(order, gate, &graphics)?;
            let kind = render.kind();
            produce(&mut render, kind, runner, &program, progress)
        })?;
        self.workspace.session.playback.playing = false;
        Ok(None)
    }

    /// Exports the selected export node, or else all of them. With none, it exports what the viewport's render node shows.
    fn export(
        &mut self,
        program: Arc<Program>,
        path: &Path,
        gate: Gate,
        may_replace: bool,
    ) -> Result<Option<PathBuf>, Diagnostic> {
        let plan = program.plan();
        let pattern = path.to_string_lossy();
        let [all, one] = self.ranges(&program);
        let exports = plan.with_role(Role::Export);
        let session = &self.workspace.session;
        let selected = session.selection.last().map(|name| session.scope.compiled_name(name));
        let picked = exports.iter().copied().find(|&task| Some(&plan.tasks[task].name) == selected.as_ref());
        let picked = picked.or_else(|| self.picture(&program).filter(|_| exports.is_empty()));
        let folder = self.workspace.project.file().and_then(Path::parent).unwrap_or(Path::new(""));
        let export = |frames| {
            Export::new(export::ExportRequest {
                plan,
                picked,
                pattern: Some(&pattern),
                folder,
                frames,
                gate: &gate,
            })
        };
        let holds_all = export::Format::of(&Pattern::new(&pattern), &all).is_ok();
        let mut export = export(if holds_all { all } else { one })?;
        if let Some(existing) = export.paths().find(|path| !may_replace && path.exists()) {
            return Ok(Some(existing));
        }
        let runner = Runner::new(self.workspace.services.cache.clone());
        self.jobs.start("Exporting", Some(export.needed()), move |progress| {
            produce(&mut export, "files", runner, &program, progress)
        })?;
        self.workspace.session.playback.playing = false;
        Ok(None)
    }

    /// Packs the project, with the baked frames of `program` if there is one.
    fn pack(
        &mut self,
        program: Option<Arc<Program>>,
        path: &Path,
        gate: Gate,
        may_replace: bool,
    ) -> Result<Option<PathBuf>, Diagnostic> {
        gate.prepare(path, Kind::Pack)?;
        let path = path.to_owned();
        if !may_replace && path.exists() {
            return Ok(Some(path));
        }
        let document = self.workspace.project.at_source_path(&self.workspace.services.registry);
        let registry = self.workspace.services.registry.clone();
        let cache = self.workspace.services.cache.clone();
        self.jobs.start("Packing", None, move |progress| {
            let mut bundle = Bundle::of(&document, &registry);
            let frames = program.map(|program| {
                let timeline = program.plan().timeline;
                bundle.add_bake(&program, &cache, timeline.start..=timeline.end)
            });
            if frames == Some(0) {
                return Err(Diagnostic::error("Nothing is baked yet. Bake first, or pack without the bake"));
            }
            let pack = Pack { outside: bundle.outside(), bundle, frames, path, gate };
            if pack.outside.is_empty() {
                pack.write(&progress.cancel).map(JobOutcome::Message)
            } else {
                Ok(JobOutcome::NeedsConsent(Box::new(pack)))
            }
        })?;
        Ok(None)
    }
}

/// Shows the frame in the menu bar, and keeps the warnings for the closing notice.
struct Reporter<'a> {
    progress: &'a Progress,
    warnings: Vec<Diagnostic>,
}

impl Listener for Reporter<'_> {
    fn diagnostic(&mut self, diagnostic: Diagnostic) {
        self.warnings.diagnostic(diagnostic);
    }

    fn progress(&mut self, progress: flotsam_jobs::Progress) {
        if let flotsam_jobs::Progress::Frame(frame) = progress {
            self.progress.frame.store(frame, Ordering::Relaxed);
        }
    }
}

fn produce(
    product: &mut dyn Product,
    kind: &str,
    mut runner: Runner,
    program: &Program,
    progress: &Progress,
) -> Result<JobOutcome, Diagnostic> {
    let pass = Pass {
        program,
        runner: &mut runner,
        simulations: program.plan().with_role(Role::Simulation),
        purpose: Purpose::Play,
        verb: "writing",
        cancel: &progress.cancel,
    };
    let mut reporter = Reporter { progress, warnings: Vec::new() };
    let files = pass.write(product, &mut reporter)?;
    Ok(JobOutcome::Message(wrote(&files, kind) + &pack::remarks(&reporter.warnings)))
}
