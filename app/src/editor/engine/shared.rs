//! The lock around the shared state, and how a worker waits for work.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use eframe::egui;
use flotsam_graph::{Cache, Diagnostic, Program};

use super::state::State;

pub struct Shared {
    pub state: Mutex<State>,
    pub changed: Condvar,
    pub cache: Arc<Cache>,
    pub window: Mutex<egui::Context>,
    /// Each is set under the state's lock, and cleared there by its worker when it takes new work.
    pub cancel_build: AtomicBool,
    pub cancel_run: AtomicBool,
    pub cancel_view: AtomicBool,
}

impl Shared {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn window(&self) -> MutexGuard<'_, egui::Context> {
        self.window.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the state, and wakes the workers and the window.
    pub fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.changed.notify_all();
        self.window().request_repaint();
    }

    /// Publishes the latest times of `program`, if it is still running.
    pub fn update_timings(&self, program: &Arc<Program>) {
        let pipeline = Arc::new(program.pipeline(None, &self.cache));
        self.update(|state| {
            if state.status.is_running(program) {
                state.status.pipeline = pipeline;
            }
        });
    }

    /// Waits until `pick` finds work. `None` means that the editor has closed.
    pub fn wait_for_work<T>(
        &self,
        cancel: &AtomicBool,
        mut pick: impl FnMut(&mut State) -> Option<T>,
    ) -> Option<T> {
        let mut state = self.state();
        while !state.closing {
            if let Some(work) = pick(&mut state) {
                cancel.store(false, Ordering::Relaxed);
                return Some(work);
            }
            state = self
                .changed
                .wait_timeout(state, Duration::from_millis(250))
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
        None
    }
}

/// A bug in a worker must not take the user's unsaved work down with it.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T, Diagnostic>) -> Result<T, Diagnostic> {
    let caught = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    caught.unwrap_or_else(|_| {
        Err(Diagnostic::error("Flotsam hit a bug of its own; the terminal has the details"))
    })
}
