//! Simulates the frames of a live preview, which are shown and dropped.

use std::sync::Arc;

use flotsam_graph::{Diagnostic, Preview, Program, Runner};

use super::shared::{Shared, catch_panic};
use super::state::{PreviewOrigin, PreviewStep};
use super::status::PreviewSpan;

/// Keeps the stepper of the current preview, with the origin that it belongs to.
#[derive(Default)]
pub(super) struct Previewer(Option<(Arc<PreviewOrigin>, Preview)>);

impl Previewer {
    pub fn step(
        &mut self,
        PreviewStep { origin, hand }: PreviewStep,
        program: &Program,
        runner: &mut Runner,
        shared: &Shared,
    ) {
        let kept = self.0.take().filter(|(kept, _)| Arc::ptr_eq(kept, &origin));
        let result: Result<_, Diagnostic> = catch_panic(|| {
            let mut preview = match kept {
                Some((_, preview)) => preview,
                None => runner.preview(&origin.program, origin.frame, &origin.cancel)?,
            };
            let records = preview.advance(program, hand.as_ref(), &origin.cancel)?;
            Ok((preview, records.into_iter().map(|(_, record)| record).collect()))
        });
        shared.update(|state| {
            match (state.live.as_mut().filter(|live| Arc::ptr_eq(&live.origin, &origin)), result) {
                (Some(live), Ok((preview, records))) => {
                    live.frames.drain(..live.frames.len().saturating_sub(1));
                    live.frames.push((preview.frame(), records));
                    state.status.preview = Some(PreviewSpan { start: origin.frame, latest: preview.frame() });
                    self.0 = Some((origin, preview));
                }
                // The project's own run starts again, and reports any fault that is really there.
                (Some(_), Err(_)) => state.end_preview(),
                (None, _) => {}
            }
        });
    }
}
