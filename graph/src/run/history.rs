//! The earlier results of a per-frame node that has a memory, from which it can go on.

use crate::simulation::Data;

/// Besides the latest result, that of every so many frames is kept, for playing backwards.
const SPACING: i32 = 8;
const MAX_KEPT: usize = 6;

#[derive(Clone)]
pub(super) struct PastResult {
    pub frame: i32,
    /// The first of the frames that went into it.
    pub since: i32,
    pub data: Data,
}

#[derive(Default)]
pub(super) struct ResultHistory(Vec<PastResult>);

impl ResultHistory {
    pub fn at(&self, frame: i32) -> Option<&PastResult> {
        self.0.iter().find(|result| result.frame == frame)
    }

    /// The latest result from which `frame` can be reached with no frame left out from `needed` on.
    pub fn latest_usable(&self, needed: i32, frame: i32) -> Option<&PastResult> {
        self.0
            .iter()
            .filter(|result| result.since <= needed && (needed - 1..frame).contains(&result.frame))
            .max_by_key(|result| result.frame)
    }

    pub fn keep(&mut self, result: PastResult) {
        self.0.retain(|kept| {
            kept.frame != result.frame && (kept.frame % SPACING == 0 || kept.frame == result.frame - 1)
        });
        self.0.sort_by_key(|kept| (kept.frame - result.frame).abs());
        self.0.truncate(MAX_KEPT);
        self.0.push(result);
    }
}
