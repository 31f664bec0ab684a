//! A live preview: frames that go on from the playhead under the user's edits and hand. They are shown and dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flotsam_graph::{Data, Diagnostic, Preview, Program, Record, Runner};

use super::{Bake, Board, Shared, guarded};

/// The board's side of it.
pub(super) struct Live {
    /// What made the frames up to its start. No other preview has this very pointer.
    origin: Arc<Origin>,
    /// The last two, each with a record for each simulation.
    pub frames: Vec<(i32, Vec<Record>)>,
}

struct Origin {
    program: Arc<Program>,
    frame: i32,
    cancel: AtomicBool,
}

impl Drop for Live {
    fn drop(&mut self) {
        self.origin.cancel.store(true, Ordering::Relaxed);
    }
}

/// One frame to make.
pub(super) struct Step {
    origin: Arc<Origin>,
    hand: Option<Data>,
}

impl Board {
    /// From the frame at the playhead, if that is cached. Says whether it began.
    pub(super) fn begin_preview(&mut self) -> bool {
        let status = &mut self.status;
        let frame = self.playhead;
        let can = status.held_at(frame).is_some()
            && frame < status.timeline().end
            && !matches!(status.bake, Bake::Running(_));
        let Some(program) = status.program.clone().filter(|_| can) else { return false };
        self.live = Some(Live {
            origin: Arc::new(Origin { program, frame, cancel: false.into() }),
            frames: Vec::new(),
        });
        status.preview = Some((frame, frame));
        true
    }

    pub(super) fn end_preview(&mut self) {
        self.live = None;
        self.status.preview = None;
    }

    /// It keeps just one frame ahead, so that an edit shows at once.
    pub(super) fn next_step(&self) -> Option<Step> {
        let live = self.live.as_ref()?;
        let (_, latest) = self.status.preview?;
        let hand = self.hand.clone().map(|hand| Arc::new(hand) as Data);
        (latest <= self.playhead && latest < self.status.timeline().end)
            .then(|| Step { origin: live.origin.clone(), hand })
    }
}

/// The simulator's side.
#[derive(Default)]
pub(super) struct Previewer(Option<(Arc<Origin>, Preview)>);

impl Previewer {
    pub fn step(
        &mut self,
        Step { origin, hand }: Step,
        program: &Program,
        runner: &mut Runner,
        shared: &Shared,
    ) {
        let kept = self.0.take().filter(|(own, _)| Arc::ptr_eq(own, &origin));
        let made: Result<_, Diagnostic> = guarded(|| {
            let mut preview = kept.map_or_else(
                || runner.preview(&origin.program, origin.frame, &origin.cancel),
                |(_, own)| Ok(own),
            )?;
            let records = preview.advance(program, hand.as_ref(), &origin.cancel)?;
            Ok((preview, records.into_iter().map(|(_, record)| record).collect()))
        });
        shared.post(|board| {
            match (board.live.as_mut().filter(|live| Arc::ptr_eq(&live.origin, &origin)), made) {
                (Some(live), Ok((preview, records))) => {
                    live.frames.drain(..live.frames.len().saturating_sub(1));
                    live.frames.push((preview.frame(), records));
                    board.status.preview = Some((origin.frame, preview.frame()));
                    self.0 = Some((origin, preview));
                }
                // The project's own run starts again, and reports any fault that is really there.
                (Some(_), Err(_)) => board.end_preview(),
                (None, _) => {}
            }
        });
    }
}
