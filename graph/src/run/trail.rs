//! The checkpoints of a per-frame node that has a memory.

use crate::context::Data;

/// Besides the latest result, that of every so many frames is kept, for playing backwards.
const SPACING: i32 = 8;
const MOST_KEPT: usize = 6;

#[derive(Clone)]
pub(super) struct Step {
    pub frame: i32,
    /// The first of the frames that went into it.
    pub since: i32,
    pub data: Data,
}

#[derive(Default)]
pub(super) struct Trail(Vec<Step>);

impl Trail {
    pub fn at(&self, frame: i32) -> Option<&Step> {
        self.0.iter().find(|step| step.frame == frame)
    }

    /// The latest from which `frame` can be reached with nothing left out from `needed` on.
    pub fn best(&self, needed: i32, frame: i32) -> Option<&Step> {
        self.0
            .iter()
            .filter(|step| step.since <= needed && (needed - 1..frame).contains(&step.frame))
            .max_by_key(|step| step.frame)
    }

    pub fn keep(&mut self, step: Step) {
        self.0.retain(|kept| {
            kept.frame != step.frame && (kept.frame % SPACING == 0 || kept.frame == step.frame - 1)
        });
        self.0.sort_by_key(|kept| (kept.frame - step.frame).abs());
        self.0.truncate(MOST_KEPT);
        self.0.push(step);
    }
}
