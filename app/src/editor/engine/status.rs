//! What the window asks the engine to show, and what the engine reports.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flotsam_graph::{Compiled, Diagnostic, Pipeline, Program, Retention, Timeline};
use flotsam_nodes::ViewMode;
use flotsam_scene::{SectionPlane, Shot};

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
pub struct ViewOptions {
    /// The node whose picture to show, if the user picked one.
    pub picture: Option<String>,
    pub view_mode: ViewMode,
    pub section: Option<SectionPlane>,
    pub ledgers: bool,
    /// Whether to measure every cached frame, and not only those that are shown.
    pub plots: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Bake {
    #[default]
    Idle,
    /// The bake is at this frame.
    Running(i32),
    Finished,
    Stopped,
}

/// The frames of a live preview.
#[derive(Clone, Copy)]
pub struct PreviewSpan {
    /// The cached frame that it went on from.
    pub start: i32,
    pub latest: i32,
}

/// What the workers have found so far.
#[derive(Clone, Default)]
pub struct Status {
    pub compiled: Option<Arc<Compiled>>,
    /// The latest program that had no errors.
    pub program: Option<Arc<Program>>,
    /// The program's stages, with their times so far.
    pub pipeline: Arc<Pipeline>,
    pub building: bool,
    /// The problems of the newest document.
    pub build_diagnostics: Vec<Diagnostic>,
    pub run_diagnostics: Vec<Diagnostic>,
    pub view_diagnostics: Vec<Diagnostic>,
    /// How the cache keeps each frame of the timeline. It is empty until the cache has been scanned.
    pub retention: Arc<Vec<Option<Retention>>>,
    /// Whether each frame of the timeline is in memory.
    pub in_memory: Arc<Vec<bool>>,
    /// The frames that were cached before some edit.
    pub stale: Arc<BTreeSet<i32>>,
    /// The last frame that a bake, here or in another process, is on its way to.
    pub last_pending_frame: Option<i32>,
    /// The frame that the simulation could not reach.
    pub failed_at: Option<i32>,
    pub view: Option<Arc<View>>,
    /// The picture of the first frame, once it has been made for what is simulated now.
    pub first_shot: Option<Arc<Shot>>,
    pub bake: Bake,
    pub preview: Option<PreviewSpan>,
    /// The values of all probes, by frame.
    pub readings: Arc<BTreeMap<i32, Vec<f64>>>,
    /// About what a frame takes on disk.
    pub frame_bytes: Option<usize>,
    /// Whether the program leaves out nodes that have errors.
    pub is_partial: bool,
}

impl Status {
    pub fn timeline(&self) -> Timeline {
        self.program.as_ref().map_or_else(Timeline::default, |program| program.plan().timeline)
    }

    pub fn retention_at(&self, frame: i32) -> Option<Retention> {
        *self.retention.get(usize::try_from(frame - self.timeline().start).ok()?)?
    }

    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.build_diagnostics.iter().chain(&self.run_diagnostics).chain(&self.view_diagnostics)
    }

    /// The latest frame up to `frame` that the cache holds.
    pub(super) fn last_cached(&self, frame: i32) -> Option<i32> {
        (self.timeline().start..=frame.min(self.timeline().end))
            .rev()
            .find(|&frame| self.retention_at(frame).is_some())
    }

    pub(super) fn is_running(&self, program: &Arc<Program>) -> bool {
        self.program.as_ref().is_some_and(|current| Arc::ptr_eq(current, program))
    }
}
