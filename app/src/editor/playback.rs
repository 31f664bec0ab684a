//! The playhead.

use std::ops::RangeInclusive;

use eframe::egui;
use flotsam_graph::Timeline;

use super::engine::{Engine, Status};

/// The most real time that one pass makes up for, in seconds, so that play does not race after a stall.
const MAX_CATCH_UP: f32 = 0.25;

pub struct Playback {
    pub frame: i32,
    pub playing: bool,
    /// The frames that play loops over, if not all.
    pub loop_range: Option<RangeInclusive<i32>>,
    /// Frames of real time that have passed and not been shown yet.
    frames_due: f64,
}

impl Playback {
    pub fn playing() -> Self {
        Self { frame: i32::MIN, playing: true, loop_range: None, frames_due: 0.0 }
    }

    /// Keeps to real time through cached frames, and to the solver's pace beyond them. It does not pass the `horizon`.
    pub fn tick(&mut self, status: &Status, engine: &Engine, window: &egui::Context, horizon: Option<i32>) {
        let Timeline { start, end, fps, .. } = status.timeline();
        if status.program.is_none() {
            return;
        }
        self.frame = self.frame.clamp(start, end);
        if !self.playing || status.retention.is_empty() && status.preview.is_none() {
            return;
        }
        let is_ready = |frame: i32| {
            status.preview.map_or(status.retention_at(frame).is_some(), |preview| frame <= preview.latest)
        };
        // After an edit, play goes on from the frames that are still good.
        while self.frame > start && !is_ready(self.frame) {
            self.frame -= 1;
        }
        let elapsed = window.input(|input| input.unstable_dt).min(MAX_CATCH_UP);
        self.frames_due =
            (self.frames_due + f64::from(elapsed) * fps).min(1.0 + f64::from(MAX_CATCH_UP) * fps);
        let first = self.loop_range.as_ref().map_or(start, |range| (*range.start()).clamp(start, end));
        let last = self.loop_range.as_ref().map_or(end, |range| (*range.end()).clamp(start, end));
        while self.frames_due >= 1.0 {
            let is_at_end = self.frame >= last || status.failed_at == Some(self.frame + 1);
            let next = if is_at_end { first.min(self.frame) } else { self.frame + 1 };
            if is_at_end && status.preview.is_some() {
                self.frame = next;
                return engine.end_preview();
            }
            if !is_ready(next) || horizon.is_some_and(|last| next > last) {
                self.frames_due = 1.0;
                return;
            }
            self.frame = next;
            self.frames_due -= 1.0;
        }
        window.request_repaint_after_secs(((1.0 - self.frames_due) / fps) as f32);
    }
}
