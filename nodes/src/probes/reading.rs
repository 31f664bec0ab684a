//! How a probe sums up a force or a pressure over a frame's substeps.

use flotsam_graph::{Choice, Context, Diagnostic, ParamSpec};

use crate::warn_unused;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Mean,
    Peak,
    Impulse,
}

const READING: Choice<Reading> = Choice::new(
    "reading",
    &[("mean", Reading::Mean), ("peak", Reading::Peak), ("impulse", Reading::Impulse)],
);

pub(super) fn param() -> ParamSpec {
    ParamSpec::choice(
        READING,
        "For a force or a torque: its mean over the frame's substeps, its peak in any of them, or the mean times the \
         frame's seconds.",
    )
}

impl Reading {
    pub fn chosen(context: &Context) -> Self {
        context.choice(READING)
    }

    /// A frame that no step has led to, or that an older release baked, has no `peak` but its one value.
    pub fn of(self, context: &Context, mean: f32, peak: Option<f32>) -> f64 {
        match self {
            Self::Mean => mean.into(),
            Self::Peak => peak.unwrap_or(mean).into(),
            Self::Impulse if context.frame == context.timeline.start => 0.0,
            Self::Impulse => f64::from(mean) * context.timeline.frame_seconds(),
        }
    }
}

/// Warns of a `reading` that a body's or a joint's probe cannot give.
pub(super) fn check(context: &Context, is_force: bool) {
    if !is_force {
        warn_unused(context, &["reading"], &format!("on `{}`", context.text("quantity")));
    }
}

pub(super) fn several_peaks() -> Diagnostic {
    Diagnostic::error("the peaks of several fluids do not add up. Wire one to `fluid`").on_field("reading")
}
