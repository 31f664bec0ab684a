//! The swell at evenly spaced instants. A transform for each substep would cost too much, so substeps interpolate.

use glam::{Vec2, Vec4};

use super::{Sea, Swell, Transform};
use crate::error::Error;
use crate::report::{Report, Stage};

/// The keyframes in the shortest peak period.
const KEYFRAMES_PER_PERIOD: f32 = 40.0;
/// The longest interval between two keyframes, in seconds.
const MAX_INTERVAL: f32 = 0.05;

struct Keyframe {
    /// Its time, in intervals.
    number: i64,
    swell: Swell,
}

/// The two keyframes around the time that was last sought, or none if there are no waves.
#[derive(Default)]
pub(super) struct Keyframes {
    frames: Vec<Keyframe>,
    /// In seconds.
    interval: f32,
    /// The share of the way from the first to the second that this time is at.
    blend: f32,
}

impl Keyframes {
    /// Works out the keyframes around `time`, unless they are known.
    pub fn seek(
        &mut self,
        sea: &Sea,
        transform: &mut dyn Transform,
        time: f64,
        report: &mut Report,
    ) -> Result<(), Error> {
        self.interval = (sea.shortest_period() / KEYFRAMES_PER_PERIOD).min(MAX_INTERVAL);
        let interval = f64::from(self.interval);
        let first = (time / interval).floor() as i64;
        self.blend = (time / interval).rem_euclid(1.0) as f32;
        self.frames.retain(|frame| (first..=first + 1).contains(&frame.number));
        if sea.water().waves.is_empty() {
            return Ok(());
        }
        for number in [first, first + 1] {
            if self.frames.iter().all(|frame| frame.number != number) {
                self.frames.push(Keyframe { number, swell: sea.at(number as f64 * interval, transform)? });
                self.frames.sort_by_key(|frame| frame.number);
                report.lap_on(Stage::Waves, transform.is_on_gpu());
            }
        }
        Ok(())
    }

    /// The surface's velocity and its elevation at a place along X and Z, unless there are no waves.
    pub fn surface(&self, place: Vec2) -> Option<Vec4> {
        let [early, late] = &self.frames[..] else { return None };
        let rest = early.swell.origin(place);
        let from = early.swell.displacement(rest);
        let to = late.swell.displacement(rest);
        let elevation = from.y + self.blend * (late.swell.elevation(place) - from.y);
        Some(((to - from) / self.interval).extend(elevation))
    }
}
