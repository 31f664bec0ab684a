//! Reads the frames that the playhead is heading for from disk into memory, and finds out which are there.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use flotsam_graph::{Program, Retention, Role};

use super::shared::Shared;
use super::state::State;

const MAX_READ_AHEAD: i32 = 96;
/// For each frame that is read behind the playhead, so many are read ahead.
const AHEAD_PER_BEHIND: i32 = 4;
const SCAN_INTERVAL: Duration = Duration::from_millis(200);

/// What the last round of reading was for.
struct Round {
    program: Weak<Program>,
    playhead: i32,
    retention: Arc<Vec<Option<Retention>>>,
}

impl Round {
    /// The next round, with its program, if anything has changed since this one.
    fn next(&self, state: &State) -> Option<(Arc<Program>, Self)> {
        let program = state.status.program.clone().filter(|_| state.live.is_none())?;
        let next = Self {
            program: Arc::downgrade(&program),
            playhead: state.playhead,
            retention: state.status.retention.clone(),
        };
        let is_same = self.program.ptr_eq(&next.program)
            && self.playhead == next.playhead
            && self.retention == next.retention;
        (!is_same).then_some((program, next))
    }
}

pub(super) fn run(shared: &Shared) {
    let mut last = Round { program: Weak::new(), playhead: i32::MIN, retention: Arc::default() };
    let mut direction = 1;
    let mut last_scan = Instant::now();
    while let Some((program, round)) = shared.wait_for_work(&AtomicBool::default(), |state| last.next(state))
    {
        let playhead = round.playhead;
        if playhead != last.playhead {
            direction = if playhead > last.playhead { 1 } else { -1 };
        }
        last = round;
        let timeline = program.plan().timeline;
        let simulations = program.plan().with_role(Role::Simulation);
        let offsets = (1..=MAX_READ_AHEAD).flat_map(|offset| {
            [offset].into_iter().chain((offset % AHEAD_PER_BEHIND == 0).then_some(-offset / AHEAD_PER_BEHIND))
        });
        let frames = offsets.map(|offset| playhead.saturating_add(direction * offset));
        let is_cached = |frame: &i32| {
            usize::try_from(frame.saturating_sub(timeline.start))
                .is_ok_and(|at| matches!(last.retention.get(at), Some(Some(_))))
        };
        // It fills half of the cache's memory, so that what it reads does not push out what was just played, or each other.
        let mut bytes_left = shared.cache.memory_limit() / 2;
        for frame in frames.filter(is_cached) {
            let records = simulations.iter().filter_map(|&task| program.cached(&shared.cache, task, frame));
            let bytes: u64 = records.map(|record| record.bytes_in_memory()).sum();
            bytes_left = bytes_left.saturating_sub(bytes);
            if bytes_left <= bytes || shared.state().playhead != playhead {
                break;
            }
        }
        if last_scan.elapsed() > SCAN_INTERVAL || last.next(&shared.state()).is_none() {
            let in_memory = program.in_memory(&shared.cache, timeline.start..=timeline.end);
            last_scan = Instant::now();
            if *shared.state().status.in_memory != in_memory {
                shared.update(|state| state.status.in_memory = Arc::new(in_memory));
            }
        }
    }
}
