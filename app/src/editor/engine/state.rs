//! The state that the window and the workers share under one lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flotsam_graph::{Data, Diagnostic, Document, Label, Program, Record};
use flotsam_nodes::Hand;

use super::status::{Bake, PreviewSpan, Status, ViewOptions};

/// How many faults to retry after a lost device. Each simulation's stepper
/// and cache writer may meet the old device once more.
const RETRIES: u32 = 8;

#[derive(Default)]
pub struct State {
    pub status: Status,
    /// The document that waits to be built.
    pub document: Option<Arc<Document>>,
    /// Whether the last document came from a slider that was moved during play.
    pub is_tweaked: bool,
    pub take: Option<PendingTake>,
    pub live: Option<LivePreview>,
    pub hand: Option<Hand>,
    pub playhead: i32,
    /// The last frame that is worth simulating, while a stroke is recorded.
    pub horizon: Option<i32>,
    pub options: ViewOptions,
    pub faults: Faults,
    pub closing: bool,
}

/// What the latest bake is to be recorded as.
#[derive(Clone)]
pub struct PendingTake {
    pub document: Arc<Document>,
    pub label: Label,
}

/// The failures of the GPU so far.
#[derive(Default)]
pub struct Faults {
    /// The epoch rises whenever frames that were shown or measured may have changed or gone.
    pub epoch: u32,
    has_lost_a_device: bool,
    /// How many more of the GPU's faults to answer by trying again.
    retries: u32,
    /// Whether the last fault stopped a bake.
    has_stopped_a_bake: bool,
}

/// A live preview: frames that go on from the playhead under the user's edits and hand, and are never cached.
pub struct LivePreview {
    /// What made the frames up to its start. No other preview has this very pointer.
    pub origin: Arc<PreviewOrigin>,
    /// The last two frames, each with a record for each simulation.
    pub frames: Vec<(i32, Vec<Record>)>,
}

pub struct PreviewOrigin {
    pub program: Arc<Program>,
    pub frame: i32,
    pub cancel: AtomicBool,
}

impl Drop for LivePreview {
    fn drop(&mut self) {
        self.origin.cancel.store(true, Ordering::Relaxed);
    }
}

/// One frame of a preview to simulate.
pub struct PreviewStep {
    pub origin: Arc<PreviewOrigin>,
    pub hand: Option<Data>,
}

impl State {
    /// Begins a preview from the frame at the playhead, if that is cached. Says whether it began.
    pub fn begin_preview(&mut self) -> bool {
        let status = &mut self.status;
        let frame = self.playhead;
        let can_begin = status.retention_at(frame).is_some()
            && frame < status.timeline().end
            && !matches!(status.bake, Bake::Running(_));
        let Some(program) = status.program.clone().filter(|_| can_begin) else { return false };
        self.live = Some(LivePreview {
            origin: Arc::new(PreviewOrigin { program, frame, cancel: false.into() }),
            frames: Vec::new(),
        });
        status.preview = Some(PreviewSpan { start: frame, latest: frame });
        true
    }

    pub fn end_preview(&mut self) {
        self.live = None;
        self.status.preview = None;
    }

    /// A preview keeps just one frame ahead, so that an edit shows at once.
    pub fn next_step(&self) -> Option<PreviewStep> {
        let live = self.live.as_ref()?;
        let latest = self.status.preview?.latest;
        let hand = self.hand.clone().map(|hand| Arc::new(hand) as Data);
        (latest <= self.playhead && latest < self.status.timeline().end)
            .then(|| PreviewStep { origin: live.origin.clone(), hand })
    }

    /// The CPU makes the frames since the last checkpoint again, so the plots and the picture are made again too.
    pub fn forget_frames(&mut self) {
        self.faults.epoch += 1;
        self.status.readings = Default::default();
        self.status.retention = Default::default();
        self.status.first_shot = None;
    }

    /// A simulation that may not fall back goes on with the new device. It does so only once, since it may be what loses them.
    pub fn take_new_device(&mut self) {
        self.forget_frames();
        if std::mem::replace(&mut self.faults.has_lost_a_device, true) {
            return;
        }
        self.faults.retries = RETRIES;
        if self.status.run_diagnostics.iter().any(Diagnostic::is_device_fault) {
            self.status.run_diagnostics.retain(|diagnostic| !diagnostic.is_device_fault());
            self.status.failed_at = None;
            if self.faults.has_stopped_a_bake && self.status.bake == Bake::Stopped {
                self.status.bake = Bake::Running(self.status.timeline().start);
            }
        }
    }

    /// Whether to try again after a fault of the GPU's.
    pub fn should_retry_after_fault(&mut self) -> bool {
        self.faults.has_stopped_a_bake = matches!(self.status.bake, Bake::Running(_));
        let should_retry = self.faults.retries > 0;
        if should_retry {
            self.faults.retries -= 1;
            self.forget_frames();
        }
        should_retry
    }
}
