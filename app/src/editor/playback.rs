//! The playhead.

use eframe::egui;
use flotsam_graph::Timeline;

use super::engine::{Engine, Status};

pub struct Playback {
    pub frame: i32,
    pub playing: bool,
    /// The frames that play loops over, if not all.
    pub part: Option<(i32, i32)>,
    /// Frames of real time that have passed and not been shown yet.
    owed: f64,
}

impl Playback {
    pub fn playing() -> Self {
        Self { frame: i32::MIN, playing: true, part: None, owed: 0.0 }
    }

    /// Keeps to real time through cached frames, and to the solver's pace beyond them. It does not pass the `horizon`.
    pub fn tick(
        &mut self,
        (status, engine): (&Status, &Engine),
        window: &egui::Context,
        horizon: Option<i32>,
    ) {
        let Timeline { start, end, fps, .. } = status.timeline();
        if status.program.is_none() {
            return;
        }
        self.frame = self.frame.clamp(start, end);
        if !self.playing || status.held.is_empty() && status.preview.is_none() {
            return;
        }
        let is_there = |frame: i32| {
            status.preview.map_or(status.held_at(frame).is_some(), |(_, latest)| frame <= latest)
        };
        // After an edit, play goes on from the frames that are still good.
        while self.frame > start && !is_there(self.frame) {
            self.frame -= 1;
        }
        self.owed = (self.owed + f64::from(window.input(|input| input.unstable_dt).min(0.25)) * fps)
            .min(1.0 + 0.25 * fps);
        while self.owed >= 1.0 {
            let (first, last) = self
                .part
                .map_or((start, end), |(first, last)| (first.clamp(start, end), last.clamp(start, end)));
            let is_over = self.frame >= last || status.failed_at == Some(self.frame + 1);
            let next = if is_over { first.min(self.frame) } else { self.frame + 1 };
            if is_over && status.preview.is_some() {
                self.frame = next;
                return engine.end_preview();
            }
            if !is_there(next) || horizon.is_some_and(|last| next > last) {
                self.owed = 1.0;
                return;
            }
            self.frame = next;
            self.owed -= 1.0;
        }
        window.request_repaint_after_secs(((1.0 - self.owed) / fps) as f32);
    }
}
