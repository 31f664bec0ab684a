//! Long work with files, on another thread, with its progress.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::thread::JoinHandle;

use eframe::egui;
use flotsam_graph::Diagnostic;

use super::pack::Pack;
use super::project::Project;

pub enum JobOutcome {
    /// A message for the status bar.
    Message(String),
    Opened(Box<Project>),
    /// The pack has files from outside the project's folder, and is written only if the user agrees.
    NeedsConsent(Box<Pack>),
}

#[derive(Default)]
pub struct Progress {
    pub frame: AtomicI32,
    pub cancel: AtomicBool,
}

pub struct BackgroundJob {
    thread: JoinHandle<Result<JobOutcome, Diagnostic>>,
    progress: Arc<Progress>,
    /// What it is doing, such as "Rendering".
    pub verb: &'static str,
    /// Its last frame, if it goes by frames.
    last_frame: Option<i32>,
}

impl BackgroundJob {
    pub fn progress_text(&self) -> String {
        let verb = self.verb;
        let frame = self.progress.frame.load(Ordering::Relaxed);
        self.last_frame.map_or(format!("{verb}…"), |last| format!("{verb} frame {frame} of {last}"))
    }
}

/// Runs one job at a time. Dropping it cancels that job.
pub struct JobRunner {
    running: Option<BackgroundJob>,
    pub window: egui::Context,
}

impl JobRunner {
    pub fn new(window: egui::Context) -> Self {
        Self { running: None, window }
    }

    pub fn running(&self) -> Option<&BackgroundJob> {
        self.running.as_ref()
    }

    pub fn start(
        &mut self,
        verb: &'static str,
        frames: Option<RangeInclusive<i32>>,
        work: impl FnOnce(&Progress) -> Result<JobOutcome, Diagnostic> + Send + 'static,
    ) -> Result<(), Diagnostic> {
        if let Some(other) = &self.running {
            let doing = other.verb.to_lowercase();
            return Err(Diagnostic::error(format!("Flotsam is still {doing}. Wait for that, or stop it")));
        }
        let first_frame = frames.as_ref().map_or(0, |frames| *frames.start());
        let last_frame = frames.map(|frames| *frames.end());
        let progress = Arc::new(Progress { frame: first_frame.into(), ..Progress::default() });
        let shared = progress.clone();
        let thread = std::thread::spawn(move || work(&shared));
        self.running = Some(BackgroundJob { thread, progress, verb, last_frame });
        self.window.request_repaint();
        Ok(())
    }

    /// The result of the job, if it has ended. The outer error is a panic.
    pub fn take_result(&mut self) -> Option<std::thread::Result<Result<JobOutcome, Diagnostic>>> {
        Some(self.running.take_if(|job| job.thread.is_finished())?.thread.join())
    }

    pub fn cancel(&mut self) {
        if let Some(job) = self.running.take() {
            job.progress.cancel.store(true, Ordering::Relaxed);
        }
    }
}

impl Drop for JobRunner {
    fn drop(&mut self) {
        self.cancel();
    }
}
