//! How frames map to simulated time.

use std::sync::Arc;

use crate::param::ParamSpec;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timeline {
    pub start: i32,
    /// Inclusive.
    pub end: i32,
    pub fps: f64,
    pub time_scale: f64,
}

impl Default for Timeline {
    fn default() -> Self {
        Self { start: 1, end: 240, fps: 24.0, time_scale: 1.0 }
    }
}

impl Timeline {
    /// The most frames in a run.
    pub const LONGEST: i32 = 1_000_000;

    /// The timeline's settings, in the order of its fields.
    pub fn specs() -> [Arc<ParamSpec>; 4] {
        let default = Self::default();
        [
            ParamSpec::integer("start", default.start, "The first frame, at time 0.").range(-1e7, 1e7),
            ParamSpec::integer("end", default.end, "The last frame.").range(-1e7, 1e7),
            ParamSpec::number("fps", default.fps, "frames/s", "Frames in a second of playback.")
                .range(0.01, 1e5),
            ParamSpec::number(
                "time_scale",
                default.time_scale,
                "",
                "Simulated seconds in a second of playback.",
            )
            .range(1e-6, 1e4),
        ]
        .map(Arc::new)
    }

    /// Whether a clip lies wholly before or after the timeline. `clip` has the times of its first and last keys, on
    /// the clock of animation files, where frame N is at N / fps seconds.
    pub fn misses(&self, clip: [f64; 2]) -> bool {
        // Files round their times, so less than half a frame off is no miss.
        let [first, last] = clip.map(|time| (time * self.fps).round());
        last < f64::from(self.start) || first > f64::from(self.end)
    }

    /// The simulated seconds between two frames.
    pub fn frame_seconds(&self) -> f64 {
        self.time_scale / self.fps
    }

    /// The simulated seconds from the first frame to `frame`.
    pub fn time(&self, frame: i32) -> f64 {
        (f64::from(frame) - f64::from(self.start)) * self.time_scale / self.fps
    }
}
