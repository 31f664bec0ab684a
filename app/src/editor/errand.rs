//! Long work with files, on a thread of its own, with its progress and its Stop button in the menu bar.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::thread::JoinHandle;

use eframe::egui;
use flotsam_graph::Diagnostic;

use super::Editor;
use super::dialogs::{Dialog, Request};
use super::project::Project;
use super::scope::Actions;

pub enum Done {
    Said(String),
    Opened(Box<Project>),
    /// It goes on only if the user agrees.
    Asks(Dialog),
}

/// Dropping it cancels the work.
pub struct Errand {
    thread: Option<JoinHandle<Result<Done, Diagnostic>>>,
    progress: Arc<Progress>,
    /// Such as "Rendering".
    verb: &'static str,
    /// Its last frame, if it goes by frames.
    last: Option<i32>,
}

#[derive(Default)]
pub struct Progress {
    pub frame: AtomicI32,
    pub cancel: AtomicBool,
}

impl Drop for Errand {
    fn drop(&mut self) {
        self.progress.cancel.store(true, Ordering::Relaxed);
    }
}

impl Editor {
    /// One runs at a time.
    pub(super) fn send(
        &mut self,
        (verb, frames): (&'static str, Option<(i32, i32)>),
        work: impl FnOnce(&Progress) -> Result<Done, Diagnostic> + Send + 'static,
    ) -> Result<(), Diagnostic> {
        if let Some(other) = &self.errand {
            return Err(Diagnostic::error(format!(
                "Flotsam is still {}. Wait for that, or stop it",
                other.verb.to_lowercase()
            )));
        }
        let progress =
            Arc::new(Progress { frame: frames.map_or(0, |own| own.0).into(), ..Progress::default() });
        let shared = progress.clone();
        let thread = Some(std::thread::spawn(move || work(&shared)));
        self.errand = Some(Errand { thread, progress, verb, last: frames.map(|own| own.1) });
        self.window.request_repaint();
        Ok(())
    }

    pub(super) fn errand_bar(&mut self, ui: &mut egui::Ui, actions: &mut Actions) {
        // Its question must not take the place of another.
        let is_free = self.dialog.is_none();
        let has_ended =
            |errand: &mut Errand| is_free && errand.thread.as_ref().is_some_and(JoinHandle::is_finished);
        match self.errand.take_if(has_ended).and_then(|mut own| own.thread.take()).map(JoinHandle::join) {
            Some(Ok(Ok(Done::Said(text)))) => self.notify(text, false),
            Some(Ok(Ok(Done::Opened(project)))) => self.switch_to(*project),
            Some(Ok(Ok(Done::Asks(dialog)))) => self.dialog = Some(dialog),
            Some(Ok(Err(error))) => self.notify(self.project.document().locate(error).to_string(), true),
            Some(Err(_)) => {
                self.notify("Flotsam hit a bug of its own; the terminal has the details".into(), true)
            }
            None => {}
        }
        let Some(errand) = &self.errand else {
            let buttons = [
                (
                    "Render…",
                    "Write PNG or EXR pictures, or an MP4 movie, through the project's camera",
                    Request::Render,
                ),
                (
                    "Export…",
                    "Write USD, OpenVDB, glTF, PLY, OBJ, VTK or CSV for other programs",
                    Request::Export,
                ),
            ];
            for (title, help, request) in buttons {
                ui.button(title).on_hover_text(help).clicked().then(|| actions.request = Some(request));
            }
            return;
        };
        let verb = errand.verb;
        let frame = errand.progress.frame.load(Ordering::Relaxed);
        let is_stopped = ui.button(format!("Stop {}", verb.to_lowercase())).clicked();
        ui.label(errand.last.map_or(format!("{verb}…"), |last| format!("{verb} frame {frame} of {last}")));
        ui.ctx().request_repaint_after_secs(0.1);
        if is_stopped {
            self.errand = None;
            self.notify(format!("Stopped {}", verb.to_lowercase()), false);
        }
    }
}
