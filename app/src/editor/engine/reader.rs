//! Reads the frames that the playhead is heading for from disk into memory, and finds out which are there.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use flotsam_graph::{Program, Retention, Role};

use super::Shared;

const MOST_AHEAD: i32 = 96;
/// For each frame behind the playhead, it reads so many ahead.
const BIAS: i32 = 4;
const SURVEY_INTERVAL: Duration = Duration::from_millis(200);

pub(super) fn run(shared: &Shared) {
    let mut done = (Weak::new(), i32::MIN, Arc::default());
    let mut direction = 1;
    let mut surveyed = Instant::now();
    let is_new = |done: &(Weak<Program>, i32, Arc<Vec<Option<Retention>>>), board: &super::Board| {
        let program = board.status.program.clone().filter(|_| board.live.is_none())?;
        let is_same = done.0.as_ptr() == Arc::as_ptr(&program)
            && (done.1, &done.2) == (board.playhead, &board.status.held);
        (!is_same).then(|| (program, board.playhead, board.status.held.clone()))
    };
    while let Some((program, playhead, held)) =
        shared.next(&AtomicBool::default(), |board| is_new(&done, board))
    {
        direction = if playhead == done.1 { direction } else { playhead.cmp(&done.1) as i32 };
        done = (Arc::downgrade(&program), playhead, held.clone());
        let timeline = program.plan().timeline;
        let simulations = program.plan().with_role(Role::Simulation);
        let offsets = (1..=MOST_AHEAD)
            .flat_map(|own| [own].into_iter().chain((own % BIAS == 0).then_some(-own / BIAS)));
        let frames = offsets.map(|own| playhead.saturating_add(direction * own));
        let is_held = |frame: &i32| {
            usize::try_from(frame.saturating_sub(timeline.start))
                .is_ok_and(|at| matches!(held.get(at), Some(Some(_))))
        };
        // Half, so that what it reads does not push out what was just played, or each other.
        let mut room = shared.cache.memory_limit() / 2;
        for frame in frames.filter(is_held) {
            let records = simulations.iter().filter_map(|&own| program.cached(&shared.cache, own, frame));
            let bytes: u64 = records.map(|record| record.bytes_in_memory()).sum();
            room = room.saturating_sub(bytes);
            if room <= bytes || shared.board().playhead != playhead {
                break;
            }
        }
        if surveyed.elapsed() > SURVEY_INTERVAL || is_new(&done, &shared.board()).is_none() {
            let in_memory = program.in_memory(&shared.cache, timeline.start..=timeline.end);
            surveyed = Instant::now();
            if *shared.board().status.in_memory != in_memory {
                shared.post(|board| board.status.in_memory = Arc::new(in_memory));
            }
        }
    }
}
