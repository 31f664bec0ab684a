//! The editor's work, on four threads so that the window never waits: one builds programs from
//! documents, one simulates, one reads ahead, and one makes the picture of the frame at the playhead.
//!
//! They and the window share one [`State`]. Nobody holds its lock while working.

mod builder;
mod previewer;
mod reader;
mod shared;
mod simulator;
mod state;
mod status;
mod viewer;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Condvar, Mutex};

use eframe::egui;
use flotsam_graph::{Cache, Document, Label, Registry, Resources};
use flotsam_nodes::Hand;

use shared::Shared;
use state::{PendingTake, State};
pub use status::{Bake, Status, View, ViewOptions};

/// Its threads end soon after it is dropped.
pub struct Engine(Arc<Shared>);

impl Engine {
    pub fn new(
        registry: Arc<Registry>,
        cache: Arc<Cache>,
        resources: Resources,
        window: egui::Context,
    ) -> Self {
        let shared = Arc::new(Shared {
            state: Mutex::default(),
            changed: Condvar::new(),
            cache,
            window: Mutex::new(window),
            cancel_build: false.into(),
            cancel_run: false.into(),
            cancel_view: false.into(),
        });
        let [building, simulating, reading, viewing] = [(); 4].map(|()| shared.clone());
        let simulator_registry = registry.clone();
        std::thread::spawn(move || builder::run(&building, &registry, &resources));
        std::thread::spawn(move || simulator::run(&simulating, &simulator_registry));
        std::thread::spawn(move || reader::run(&reading));
        std::thread::spawn(move || viewer::run(&viewing));
        Self(shared)
    }

    /// Goes on for a new window, after the old one's device was lost.
    pub fn move_to(&self, window: egui::Context) {
        *self.0.window() = window;
        self.0.update(State::take_new_device);
    }

    pub fn status(&self) -> Status {
        self.0.state().status.clone()
    }

    /// Builds `document`, in place of any that is waiting or being built.
    pub fn submit(&self, document: Arc<Document>, is_tweaked: bool) {
        self.0.update(|state| {
            state.document = Some(document);
            state.is_tweaked = is_tweaked;
            state.status.building = true;
            // A slider sends a document in every pass, and would leave no build to finish.
            self.0.cancel_build.store(!is_tweaked, Ordering::Relaxed);
        });
    }

    pub fn look_at(&self, playhead: i32, options: ViewOptions) {
        let mut state = self.0.state();
        if (state.playhead, &state.options) != (playhead, &options) {
            state.playhead = playhead;
            state.options = options;
            self.0.changed.notify_all();
        }
    }

    /// Holding a body starts a live preview.
    pub fn hold(&self, hand: Option<&Hand>) {
        let mut state = self.0.state();
        state.hand = hand.cloned();
        if hand.is_some() && state.live.is_none() && state.begin_preview() {
            self.0.changed.notify_all();
        }
    }

    pub fn end_preview(&self) {
        self.0.update(State::end_preview);
    }

    /// Simulates no frame past `horizon`.
    pub fn stop_at(&self, horizon: Option<i32>) {
        if std::mem::replace(&mut self.0.state().horizon, horizon) != horizon {
            self.0.changed.notify_all();
        }
    }

    pub fn start_bake(&self, document: Arc<Document>, label: Label) {
        self.0.update(|state| {
            state.take = Some(PendingTake { document, label });
            state.end_preview();
            state.status.bake = Bake::Running(state.status.timeline().start);
            state.status.failed_at = None;
        });
    }

    pub fn cancel_bake(&self) {
        self.0.update(|state| {
            state.status.bake = Bake::Stopped;
            self.0.cancel_run.store(true, Ordering::Relaxed);
        });
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.0.update(|state| {
            state.closing = true;
            for cancel in [&self.0.cancel_build, &self.0.cancel_run, &self.0.cancel_view].iter() {
                cancel.store(true, Ordering::Relaxed);
            }
        });
    }
}
