//! What a runner is asked for, and what it reports.

use std::ops::RangeInclusive;

use crate::cache::{Record, Retention};
use crate::diagnostic::Diagnostic;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Any maker's bake will do, and new frames are scratch.
    Play,
    /// Only this maker's frames count, and they are kept.
    Bake,
}

impl Purpose {
    pub(super) fn retention(self) -> Retention {
        if self == Self::Bake { Retention::Baked } else { Retention::Cached }
    }
}

/// What a runner has done so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunStats {
    pub frames_simulated: u64,
    pub frames_reused: u64,
    pub steps: u64,
    pub iterations: u64,
    /// Wall time in the solvers. Of those that run side by side, the longest counts.
    pub seconds: f64,
}

#[derive(Clone)]
pub struct Request {
    pub simulations: Vec<usize>,
    pub frames: RangeInclusive<i32>,
    pub purpose: Purpose,
    /// Whether to end with a checkpoint, and with everything written. Otherwise writing goes on in the background.
    pub is_final: bool,
}

impl Request {
    pub fn new(simulations: Vec<usize>, frames: RangeInclusive<i32>, purpose: Purpose) -> Self {
        Self { simulations, frames, purpose, is_final: true }
    }
}

pub enum Event<'a> {
    /// A simulation has got this far, perhaps only on its way to the frames that are asked for.
    Reached(i32),
    Warning(Diagnostic),
    /// One of the frames asked for, of each simulation. If handling it ends in a device fault and the CPU
    /// takes over, it comes again.
    Frame(i32, &'a [(usize, Record)]),
    /// The CPU has taken over from a checkpoint before the last frame that was given. What was made of those frames
    /// would not fit the rest, so they all come again, from the first.
    Restart,
}
