//! Render, Export and Pack.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flotsam_graph::{Bundle, Diagnostic, Program, Purpose, Role, Runner, Unpacked};
use flotsam_jobs::{Listener, Pass};

use super::Editor;
use super::dialogs::{Dialog, Request};
use super::errand::{Done, Progress};
use crate::export::{self, Export};
use crate::film::{self, Film};
use crate::gate::{Gate, Kind};
use crate::names::Pattern;
use crate::packing;
use crate::product::{Product, wrote};

impl Editor {
    /// Carries out one of those three requests, or first asks whether files may be replaced.
    pub(super) fn write_out(
        &mut self,
        request: &Request,
        path: &Path,
        may_replace: bool,
    ) -> Result<(), Diagnostic> {
        let status = &self.scene.status;
        let is_current = !status.building && !status.build_diagnostics.iter().any(Diagnostic::is_error);
        let program = status.program.clone().filter(|_| is_current);
        let program = program.ok_or_else(|| {
            Diagnostic::error("the project is not ready, or has errors").in_file(Some(path), None)
        })?;
        let needed = status.compiled.iter().flat_map(|compiled| &compiled.files);
        let gate = self.project.gate(&self.registry).sparing(needed);
        let path = match request {
            Request::Pack { .. } if !Unpacked::is_pack(path) => &path.with_added_extension("zip"),
            _ => path,
        };
        let existing = match request {
            Request::Render => self.render(program, path, gate, may_replace)?,
            Request::Pack { with_bake } => {
                self.pack(with_bake.then_some(program), path, gate, may_replace)?
            }
            _ => self.export(program, path, gate, may_replace)?,
        };
        self.dialog = existing.map(|_| Dialog::Overwrite(request.clone(), path.to_owned()));
        Ok(())
    }

    /// The render node that the viewport shows.
    fn picture(&self, program: &Program) -> Option<usize> {
        let plan = program.plan();
        let mut pictures = program.plan().with_role(Role::Picture);
        pictures.retain(|&task| !super::viewing::is_eye(&plan.tasks[task].name));
        let shown =
            pictures.iter().find(|&&task| Some(&plan.tasks[task].name) == self.scene.picture.as_ref());
        shown.or(pictures.first()).copied()
    }

    /// The whole timeline, and the frame at the playhead for a name that cannot hold that.
    fn ranges(&self, program: &Program) -> [std::ops::RangeInclusive<i32>; 2] {
        let timeline = program.plan().timeline;
        let playhead = self.scene.playback.frame.max(timeline.start);
        [timeline.start..=timeline.end, playhead..=playhead]
    }

    /// Like the next two, it returns a file that it would replace, instead of starting, unless it `may_replace`.
    fn render(
        &mut self,
        program: Arc<Program>,
        path: &Path,
        gate: Gate,
        may_replace: bool,
    ) -> Result<Option<PathBuf>, Diagnostic> {
        let [all, one] = self.ranges(&program);
        let node = self.picture(&program);
        let order =
            |frames| film::Order::new(program.plan(), node.as_slice(), &path.to_string_lossy(), frames);
        let order = order(all)
            .or_else(|_| order(one))
            .map_err(|why| Diagnostic::error(why).in_file(Some(path), None))?;
        order.prepare(&gate)?;
        if let Some(existing) = order.paths().find(|path| !may_replace && path.exists()) {
            return Ok(Some(existing));
        }
        let graphics = self.graphics.clone();
        let runner = Runner::new(self.cache.clone());
        self.send(("Rendering", Some(order.needed.clone().into_inner())), move |progress| {
            let mut film = Film::new(order, gate, &graphics)?;
            let kind = film.kind();
            produce(&mut film, kind, runner, &program, progress)
        })?;
        self.scene.playback.playing = false;
        Ok(None)
    }

    /// Of the selected export node, or else all; with none, of what the viewport's render node shows.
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
        let selected = self.scene.selection.last().map(|own| self.scene.scope.compiled_name(own));
        let picked = exports.iter().copied().find(|&own| Some(&plan.tasks[own].name) == selected.as_ref());
        let picked = picked.or_else(|| self.picture(&program).filter(|_| exports.is_empty()));
        let folder = self.project.file().and_then(Path::parent).unwrap_or(Path::new(""));
        let export = |frames| {
            Export::new(export::Order { plan, picked, pattern: Some(&pattern), folder, frames, gate: &gate })
        };
        let holds_all = export::Format::of(&Pattern::new(&pattern), &all).is_ok();
        let mut export = export(if holds_all { all } else { one })?;
        if let Some(existing) = export.paths().find(|path| !may_replace && path.exists()) {
            return Ok(Some(existing));
        }
        let runner = Runner::new(self.cache.clone());
        self.send(("Exporting", Some(export.needed().into_inner())), move |progress| {
            produce(&mut export, "files", runner, &program, progress)
        })?;
        self.scene.playback.playing = false;
        Ok(None)
    }

    /// With what is baked of `program`, if there is one.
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
        let document = self.project.at_home(&self.registry);
        let registry = self.registry.clone();
        let cache = self.cache.clone();
        self.send(("Packing", None), move |progress| {
            let mut bundle = Bundle::of(&document, &registry);
            let frames = program.map(|program| {
                let timeline = program.plan().timeline;
                bundle.add_bake(&program, &cache, timeline.start..=timeline.end)
            });
            if frames == Some(0) {
                return Err(Diagnostic::error("Nothing is baked yet. Bake first, or pack without the bake"));
            }
            let pack = Pack { outside: bundle.outside(), bundle, frames, path, gate };
            match pack.outside.is_empty() {
                true => pack.write(&progress.cancel),
                false => Ok(Done::Asks(Dialog::Outside(Box::new(pack)))),
            }
        })?;
        Ok(None)
    }
}

/// A pack that is ready to be written.
pub struct Pack {
    bundle: Bundle,
    /// The real paths of its files that are not in the project's folder.
    pub outside: Vec<PathBuf>,
    /// How many are baked, if it has the bake.
    frames: Option<usize>,
    path: PathBuf,
    gate: Gate,
}

impl Pack {
    pub(super) fn write(&self, cancel: &AtomicBool) -> Result<Done, Diagnostic> {
        packing::write(&self.bundle, &self.path, &self.gate, cancel)?;
        let baked = self.frames.map_or_else(String::new, |count| format!(" with {count} baked frames"));
        Ok(Done::Said(format!("Packed {}{baked}{}", self.path.display(), remarks(&self.bundle.warnings))))
    }
}

fn remarks(warnings: &[Diagnostic]) -> String {
    warnings.iter().map(|own| format!(". {}", own.clone().brief())).collect()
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
) -> Result<Done, Diagnostic> {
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
    Ok(Done::Said(wrote(&files, kind) + &remarks(&reporter.warnings)))
}
