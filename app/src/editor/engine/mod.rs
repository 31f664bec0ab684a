//! The editor's work, on four threads so that the window never waits: one builds programs from
//! documents, one simulates, one reads ahead, and one makes the picture of the frame at the playhead.
//!
//! They and the window meet at one board. Nobody holds its lock while working.

mod builder;
mod faults;
mod live;
mod reader;
mod simulator;
mod viewer;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use eframe::egui;
use faults::Faults;
use flotsam_formats::{SectionPlane, Shot};
use flotsam_graph::{
    Cache, Compiled, Diagnostic, Document, Label, Pipeline, Program, Registry, Resources, Retention, Timeline,
};
use flotsam_nodes::{Hand, Sight};
use live::Live;

/// What the viewport shows.
pub struct View {
    pub frame: i32,
    pub shot: Arc<Shot>,
    pub probes: Vec<(String, f64)>,
    pub particles: u64,
    pub foreign_maker: Option<String>,
    pub is_preview: bool,
    /// The litres of each simulate node that has a liquid, if they were asked for.
    pub ledgers: Vec<(String, [f64; 5])>,
}

/// What the window wants to see of a frame.
#[derive(Clone, Default, PartialEq)]
pub struct Interest {
    /// The node whose picture to show, if the user picked one.
    pub picture: Option<String>,
    pub sight: Sight,
    pub section: Option<SectionPlane>,
    pub ledgers: bool,
    /// Whether to measure every cached frame, and not only those that are shown.
    pub plots: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Bake {
    #[default]
    Idle,
    /// At this frame.
    Running(i32),
    Finished,
    Stopped,
}

/// What the workers have found so far.
#[derive(Clone, Default)]
pub struct Status {
    pub compiled: Option<Arc<Compiled>>,
    /// The last one that had no errors.
    pub program: Option<Arc<Program>>,
    /// Its stages, with their times so far.
    pub pipeline: Arc<Pipeline>,
    pub building: bool,
    /// Of the newest document.
    pub build_diagnostics: Vec<Diagnostic>,
    pub run_diagnostics: Vec<Diagnostic>,
    pub view_diagnostics: Vec<Diagnostic>,
    /// For each frame of the timeline; empty until the cache has been surveyed.
    pub held: Arc<Vec<Option<Retention>>>,
    /// Likewise.
    pub in_memory: Arc<Vec<bool>>,
    /// The frames that were held before some edit.
    pub outdated: Arc<BTreeSet<i32>>,
    /// The last frame that a bake, here or in another process, is on its way to.
    pub coming: Option<i32>,
    /// The frame that the simulation could not reach.
    pub failed_at: Option<i32>,
    pub view: Option<Arc<View>>,
    /// The picture of the first frame, once it has been made for what is simulated now.
    pub first_shot: Option<Arc<Shot>>,
    pub bake: Bake,
    /// The frame that a live preview began after, and its latest.
    pub preview: Option<(i32, i32)>,
    /// Of all probes, by frame.
    pub readings: Arc<BTreeMap<i32, Vec<f64>>>,
    /// About what a frame takes on disk.
    pub frame_bytes: Option<usize>,
    /// Whether the program leaves out nodes that have errors.
    pub is_salvaged: bool,
}

impl Status {
    pub fn timeline(&self) -> Timeline {
        self.program.as_ref().map_or_else(Timeline::default, |program| program.plan().timeline)
    }

    pub fn held_at(&self, frame: i32) -> Option<Retention> {
        *self.held.get(usize::try_from(frame - self.timeline().start).ok()?)?
    }

    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.build_diagnostics.iter().chain(&self.run_diagnostics).chain(&self.view_diagnostics)
    }

    /// The latest frame up to `frame` that the cache holds.
    fn last_held(&self, frame: i32) -> Option<i32> {
        (self.timeline().start..=frame.min(self.timeline().end))
            .rev()
            .find(|&frame| self.held_at(frame).is_some())
    }

    fn is_running(&self, program: &Arc<Program>) -> bool {
        self.program.as_ref().is_some_and(|current| Arc::ptr_eq(current, program))
    }
}

#[derive(Default)]
struct Board {
    status: Status,
    /// Waiting to be built.
    document: Option<Arc<Document>>,
    /// Whether the last one came from a slider that was moved during play.
    is_tweaked: bool,
    /// What the latest bake is to be recorded as.
    take: Option<(Arc<Document>, Label)>,
    live: Option<Live>,
    hand: Option<Hand>,
    playhead: i32,
    /// The last frame that is worth simulating, while a stroke is recorded.
    horizon: Option<i32>,
    interest: Interest,
    faults: Faults,
    closing: bool,
}

struct Shared {
    board: Mutex<Board>,
    changed: Condvar,
    cache: Arc<Cache>,
    window: Mutex<egui::Context>,
    /// Each is set under the board's lock, and cleared there by its worker when it takes new work.
    cancel_build: AtomicBool,
    cancel_run: AtomicBool,
    cancel_view: AtomicBool,
}

impl Shared {
    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn window(&self) -> MutexGuard<'_, egui::Context> {
        self.window.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn post(&self, change: impl FnOnce(&mut Board)) {
        change(&mut self.board());
        self.changed.notify_all();
        self.window().request_repaint();
    }

    /// Posts the latest times of `program`, if it is still running.
    fn post_times(&self, program: &Arc<Program>) {
        let pipeline = Arc::new(program.pipeline(None, &self.cache));
        self.post(|board| {
            if board.status.is_running(program) {
                board.status.pipeline = pipeline;
            }
        });
    }

    /// Waits until `pick` finds work. `None` means that the editor has closed.
    fn next<T>(&self, cancel: &AtomicBool, mut pick: impl FnMut(&mut Board) -> Option<T>) -> Option<T> {
        let mut board = self.board();
        while !board.closing {
            if let Some(work) = pick(&mut board) {
                cancel.store(false, Ordering::Relaxed);
                return Some(work);
            }
            board = self
                .changed
                .wait_timeout(board, Duration::from_millis(250))
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
        None
    }
}

/// A bug in a worker must not take the user's unsaved work down with it.
fn guarded<T>(work: impl FnOnce() -> Result<T, Diagnostic>) -> Result<T, Diagnostic> {
    let caught = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    caught.unwrap_or_else(|_| {
        Err(Diagnostic::error("Flotsam hit a bug of its own; the terminal has the details"))
    })
}

/// Its threads end soon after it is dropped.
pub struct Engine(Arc<Shared>);

impl Engine {
    pub fn new(
        registry: Arc<Registry>,
        cache: Arc<Cache>,
        resources: Resources,
        window: egui::Context,
    ) -> Self {
        let [cancel_build, cancel_run, cancel_view] = Default::default();
        let shared = Arc::new(Shared {
            board: Mutex::default(),
            changed: Condvar::new(),
            cache,
            window: Mutex::new(window),
            cancel_build,
            cancel_run,
            cancel_view,
        });
        let [building, simulating, reading, viewing] = [(); 4].map(|()| shared.clone());
        let own = registry.clone();
        std::thread::spawn(move || builder::run(&building, &registry, &resources));
        std::thread::spawn(move || simulator::run(&simulating, &own));
        std::thread::spawn(move || reader::run(&reading));
        std::thread::spawn(move || viewer::run(&viewing));
        Self(shared)
    }

    /// Goes on for a new window, after the old one's device was lost.
    pub fn move_to(&self, window: egui::Context) {
        *self.0.window() = window;
        self.0.post(Board::take_new_device);
    }

    pub fn status(&self) -> Status {
        self.0.board().status.clone()
    }

    /// Builds `document`, in place of any that is waiting or being built.
    pub fn submit(&self, document: Arc<Document>, is_tweaked: bool) {
        self.0.post(|board| {
            board.document = Some(document);
            board.is_tweaked = is_tweaked;
            board.status.building = true;
            // A slider sends a document in every pass, and would leave no build to finish.
            self.0.cancel_build.store(!is_tweaked, Ordering::Relaxed);
        });
    }

    pub fn look_at(&self, playhead: i32, interest: Interest) {
        let mut board = self.0.board();
        if (board.playhead, &board.interest) != (playhead, &interest) {
            board.playhead = playhead;
            board.interest = interest;
            self.0.changed.notify_all();
        }
    }

    /// Holding a body starts a live preview.
    pub fn hold(&self, hand: Option<&Hand>) {
        let mut board = self.0.board();
        board.hand = hand.cloned();
        if hand.is_some() && board.live.is_none() && board.begin_preview() {
            self.0.changed.notify_all();
        }
    }

    pub fn end_preview(&self) {
        self.0.post(Board::end_preview);
    }

    pub fn stop_at(&self, horizon: Option<i32>) {
        if std::mem::replace(&mut self.0.board().horizon, horizon) != horizon {
            self.0.changed.notify_all();
        }
    }

    pub fn start_bake(&self, document: Arc<Document>, label: Label) {
        self.0.post(|board| {
            board.take = Some((document, label));
            board.end_preview();
            board.status.bake = Bake::Running(board.status.timeline().start);
            board.status.failed_at = None;
        });
    }

    pub fn cancel_bake(&self) {
        self.0.post(|board| {
            board.status.bake = Bake::Stopped;
            self.0.cancel_run.store(true, Ordering::Relaxed);
        });
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.0.post(|board| {
            board.closing = true;
            [&self.0.cancel_build, &self.0.cancel_run, &self.0.cancel_view]
                .iter()
                .for_each(|cancel| cancel.store(true, Ordering::Relaxed));
        });
    }
}
