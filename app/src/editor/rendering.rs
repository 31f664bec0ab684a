//! The Render button: the timeline's frames written to files, on a thread of their own.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::thread::JoinHandle;

use eframe::egui;
use flotsam_graph::{Diagnostic, Evaluator, Event, Program, Purpose, Role, Runner};

use super::Editor;
use super::dialogs::{Dialog, Request};
use super::scope::Actions;
use crate::film::{Film, Order};
use crate::shot::Moment;

/// Dropping it cancels the work.
pub struct Rendering {
    thread: Option<JoinHandle<Result<String, Diagnostic>>>,
    progress: Arc<Progress>,
    last: i32,
}

#[derive(Default)]
struct Progress {
    frame: AtomicI32,
    cancel: AtomicBool,
}

impl Drop for Rendering {
    fn drop(&mut self) {
        self.progress.cancel.store(true, Ordering::Relaxed);
    }
}

impl Editor {
    /// Renders what the viewport's render node shows. A still name with no `#` gets the frame at the playhead.
    pub(super) fn render(&mut self, path: &Path, may_replace: bool) -> Result<(), Diagnostic> {
        let refuse = |why: &str| Diagnostic::error(why).in_file(Some(path), None);
        let status = &self.scene.status;
        let is_current = !status.building && !status.build_diagnostics.iter().any(Diagnostic::is_error);
        let program = status
            .program
            .clone()
            .filter(|_| is_current)
            .ok_or_else(|| refuse("the project is not ready, or has errors"))?;
        let (plan, pattern) = (program.plan(), path.to_string_lossy());
        let mut pictures = plan.with_role(Role::Picture);
        pictures.retain(|&task| !super::viewing::is_eye(&plan.tasks[task].name));
        let node = pictures
            .iter()
            .find(|&&task| Some(&plan.tasks[task].name) == self.scene.picture.as_ref())
            .or(pictures.first());
        let (nodes, playhead) =
            (Vec::from_iter(node.copied()), self.scene.playback.frame.max(plan.timeline.start));
        let order = Order::new(plan, &nodes, &pattern, plan.timeline.start..=plan.timeline.end)
            .or_else(|_| Order::new(plan, &nodes, &pattern, playhead..=playhead))
            .map_err(refuse)?;
        let own = self.project.document().path().map(Path::to_owned);
        let inputs: Vec<PathBuf> =
            status.compiled.iter().flat_map(|compiled| compiled.files.clone()).chain(own).collect();
        order.prepare(&inputs)?;
        if !may_replace && order.paths().any(|path| path.exists()) {
            self.dialog = Some(Dialog::Overwrite(Request::Render, path.to_owned()));
            return Ok(());
        }
        let (progress, last) = (Arc::new(Progress::default()), *order.needed.end());
        progress.frame.store(*order.needed.start(), Ordering::Relaxed);
        let (shared, graphics, runner) =
            (progress.clone(), self.graphics.clone(), Runner::new(self.cache.clone()));
        let thread = std::thread::spawn(move || {
            let request = flotsam_graph::Request::new(
                program.plan().with_role(Role::Simulation),
                order.needed.clone(),
                Purpose::Play,
            );
            shoot(Film::new(order, &graphics)?, runner, (&program, &request), &shared)
        });
        self.rendering = Some(Rendering { thread: Some(thread), progress, last });
        self.scene.playback.playing = false;
        Ok(())
    }

    pub(super) fn render_button(&mut self, ui: &mut egui::Ui, actions: &mut Actions) {
        let has_ended = |own: &mut Rendering| own.thread.as_ref().is_some_and(JoinHandle::is_finished);
        match self.rendering.take_if(has_ended).and_then(|mut own| own.thread.take()).map(JoinHandle::join) {
            Some(Ok(Ok(text))) => self.notify(text, false),
            Some(Ok(Err(error))) => self.notify(self.project.document().locate(error).to_string(), true),
            Some(Err(_)) => {
                self.notify("Flotsam hit a bug of its own; the terminal has the details".into(), true)
            }
            None => {}
        }
        let Some(rendering) = &self.rendering else {
            let help = "Write PNG or EXR pictures, or an MP4 movie, through the project's camera";
            ui.button("Render…")
                .on_hover_text(help)
                .clicked()
                .then(|| actions.request = Some(Request::Render));
            return;
        };
        let is_stopped = ui.button("Stop rendering").clicked();
        ui.label(format!(
            "Rendering frame {} of {}",
            rendering.progress.frame.load(Ordering::Relaxed),
            rendering.last
        ));
        ui.ctx().request_repaint_after_secs(0.25);
        if is_stopped {
            self.rendering = None;
            self.notify("Stopped rendering. Finished pictures are kept".into(), false);
        }
    }
}

fn shoot(
    mut film: Film,
    mut runner: Runner,
    (program, request): (&Program, &flotsam_graph::Request),
    progress: &Progress,
) -> Result<String, Diagnostic> {
    let (mut evaluator, cancel) = (Evaluator::default(), &progress.cancel);
    runner.run(program, request, cancel, &mut |event| {
        let Event::Frame(frame, records) = event else { return Ok(()) };
        progress.frame.store(frame, Ordering::Relaxed);
        let added = film.add(&mut Moment {
            program,
            evaluator: &mut evaluator,
            frame,
            records,
            cancel,
            warnings: &mut Vec::new(),
        });
        // What it remembers may be on a device that has failed.
        added.inspect_err(|_| evaluator = Evaluator::default())
    })?;
    film.finish().map(|(_, text)| text)
}
