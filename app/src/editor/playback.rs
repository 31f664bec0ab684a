//! The playhead, and the timeline panel that shows it.

use eframe::egui::{self, Align2, Color32, FontId, Key, Rect, Sense, Stroke, pos2, vec2};
use flotsam_graph::{Held, Timeline};

use super::engine::{Bake, Engine, Status};
use super::theme;

const BAKE_WIDTH: f32 = 156.0;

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
    pub fn tick(&mut self, status: &Status, window: &egui::Context, horizon: Option<i32>) {
        let Timeline { start, end, fps, .. } = status.timeline();
        if status.program.is_none() {
            return;
        }
        self.frame = self.frame.clamp(start, end);
        if !self.playing || status.held.is_empty() {
            return;
        }
        // After an edit, play goes on from the frames that are still good.
        while self.frame > start && status.held_at(self.frame).is_none() {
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
            if status.held_at(next).is_none() || horizon.is_some_and(|last| next > last) {
                self.owed = 1.0;
                return;
            }
            (self.frame, self.owed) = (next, self.owed - 1.0);
        }
        window.request_repaint_after_secs(((1.0 - self.owed) / fps) as f32);
    }

    fn go_to(&mut self, frame: i32, timeline: Timeline) {
        (self.frame, self.playing) = (frame.clamp(timeline.start, timeline.end), false);
    }

    pub fn keys(&mut self, input: &mut egui::InputState, timeline: Timeline) {
        let mut pressed = |key| input.consume_key(egui::Modifiers::NONE, key);
        self.playing ^= pressed(Key::Space);
        let frame = self.frame;
        for (key, to) in [
            (Key::ArrowLeft, frame.saturating_sub(1)),
            (Key::ArrowRight, frame + 1),
            (Key::Home, timeline.start),
            (Key::End, timeline.end),
        ] {
            if pressed(key) {
                self.go_to(to, timeline);
            }
        }
    }

    /// `keyed` are the frames that the selected node has keys on.
    pub fn show(
        &mut self,
        ui: &mut egui::Ui,
        status: &Status,
        engine: &Engine,
        keyed: &[f64],
        can_bake: bool,
    ) {
        let timeline = status.timeline();
        let mut frame = self.frame.clamp(timeline.start, timeline.end);
        ui.horizontal_centered(|ui| {
            for (icon, name, to) in
                [("⏮", "First frame", timeline.start), ("−1", "Previous frame", frame - 1)]
            {
                transport(ui, icon, name).then(|| self.go_to(to, timeline));
            }
            self.playing ^=
                if self.playing { transport(ui, "⏸", "Pause") } else { transport(ui, "▶", "Play") };
            for (icon, name, to) in [("+1", "Next frame", frame + 1), ("⏭", "Last frame", timeline.end)] {
                transport(ui, icon, name).then(|| self.go_to(to, timeline));
            }
            if ui
                .add_sized(
                    [52.0, 24.0],
                    egui::DragValue::new(&mut frame).range(timeline.start..=timeline.end),
                )
                .changed()
            {
                self.go_to(frame, timeline);
            }
            ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
                // Always as wide, so that the ruler does not jump when a bake starts.
                ui.allocate_ui(vec2(BAKE_WIDTH, 24.0), |ui| {
                    ui.set_min_width(BAKE_WIDTH);
                    bake_button(ui, status, engine, can_bake);
                });
                self.ruler(ui, status, keyed);
            });
        });
    }

    fn ruler(&mut self, ui: &mut egui::Ui, status: &Status, keyed: &[f64]) {
        let timeline = status.timeline();
        let (outer, response) =
            ui.allocate_exact_size(vec2(ui.available_width().max(40.0), 32.0), Sense::click_and_drag());
        response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Slider, true, "Timeline"));
        let (rect, count) = (outer.shrink2(vec2(8.0, 0.0)), (timeline.end - timeline.start + 1) as f32);
        let x = |frame: f32| rect.left() + rect.width() * (frame - timeline.start as f32 + 0.5) / count;
        if let Some(pointer) = response.interact_pointer_pos() {
            self.go_to(
                timeline.start + ((pointer.x - rect.left()) / rect.width() * count).floor() as i32,
                timeline,
            );
        }

        let painter = ui.painter_at(outer);
        painter.rect_filled(outer, 4.0, theme::WELL);
        let mut first = timeline.start as f32;
        for run in status.held.chunk_by(|a, b| a == b) {
            let span = Rect::from_x_y_ranges(
                x(first - 0.5)..=x(first + run.len() as f32 - 0.5),
                rect.bottom() - 7.0..=rect.bottom() - 3.0,
            );
            run[0].map(|held| {
                painter.rect_filled(
                    span,
                    1.0,
                    if held == Held::Baked { theme::BAKED } else { theme::ACCENT.gamma_multiply(0.7) },
                )
            });
            first += run.len() as f32;
        }
        let steps = (0..7).flat_map(|power| [1, 2, 5].map(|step| step * 10i32.pow(power)));
        let step =
            steps.into_iter().find(|&step| step as f32 * rect.width() / count > 48.0).unwrap_or(i32::MAX);
        for frame in (timeline.start.div_euclid(step)..=timeline.end / step)
            .map(|i| i * step)
            .filter(|&frame| frame >= timeline.start)
        {
            painter.vline(
                x(frame as f32),
                rect.top() + 16.0..=rect.top() + 22.0,
                Stroke::new(1.0, theme::LINE),
            );
            painter.text(
                pos2(x(frame as f32), rect.top() + 2.0),
                Align2::CENTER_TOP,
                frame,
                FontId::proportional(10.5),
                theme::FAINT,
            );
        }
        for &frame in keyed {
            super::widgets::diamond(
                &painter,
                pos2(x(frame as f32), rect.top() + 19.0),
                4.0,
                theme::WARNING,
                true,
            );
        }
        status
            .failed_at
            .map(|frame| painter.vline(x(frame as f32), rect.y_range(), Stroke::new(2.0, theme::ERROR)));
        painter.vline(x(self.frame as f32), rect.y_range(), Stroke::new(2.0, Color32::WHITE));
        response.on_hover_text("Drag to scrub. Blue frames are cached, green ones are baked.");
    }
}

fn transport(ui: &mut egui::Ui, icon: &str, name: &str) -> bool {
    let response = ui.add_sized([30.0, 24.0], egui::Button::new(icon));
    response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Button, true, name));
    response.on_hover_text(name).clicked()
}

fn bake_button(ui: &mut egui::Ui, status: &Status, engine: &Engine, can_bake: bool) {
    let Timeline { start, end, .. } = status.timeline();
    if let Bake::Running(frame) = status.bake {
        ui.button("Cancel").clicked().then(|| engine.cancel_bake());
        let bar = egui::ProgressBar::new((frame - start) as f32 / (end - start + 1) as f32)
            .desired_width(ui.available_width())
            .corner_radius(4);
        ui.add(bar.text(format!("{frame} / {end}")));
        return;
    }
    let ready = can_bake
        && status.program.is_some()
        && !status.building
        && !status.build_diagnostics.iter().any(|found| found.is_error());
    let button = ui.add_enabled(
        ready,
        egui::Button::new("Bake").min_size(vec2(64.0, 24.0)).fill(ui.visuals().selection.bg_fill),
    );
    let button = button.on_hover_text("Simulate every frame and keep them on disk");
    button
        .on_disabled_hover_text("A bake needs a project without errors, and a cache on disk")
        .clicked()
        .then(|| engine.start_bake());
    match status.bake {
        Bake::Finished => drop(ui.colored_label(theme::BAKED, "Baked")),
        Bake::Stopped => drop(ui.colored_label(theme::WARNING, "Bake stopped")),
        _ => drop(ui.weak(format!(
            "{} baked",
            status.held.iter().filter(|&&held| held == Some(Held::Baked)).count()
        ))),
    }
}
