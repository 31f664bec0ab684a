//! Axes of frames and values with the playhead, for the curve editor and the probe plots.

use eframe::egui::emath::RectTransform;
use eframe::egui::{self, Align2, Color32, FontId, Painter, Pos2, Rangef, Rect, Shape, Stroke, pos2, vec2};

use crate::editor::{theme, widgets};

pub struct Chart {
    pub rect: Rect,
    pub painter: Painter,
    pub to_screen: RectTransform,
}

/// With a margin, and never empty.
pub fn range_of(values: impl Iterator<Item = f64>) -> Rangef {
    let (low, high) = values
        .filter(|own| own.is_finite())
        .fold((f64::MAX, f64::MIN), |(low, high), own| (low.min(own), high.max(own)));
    let (low, high) = if low <= high { (low, high) } else { (0.0, 1.0) };
    let margin =
        if high - low > 1e-5 * high.abs() { 0.1 * (high - low) } else { (0.1 * high.abs()).max(0.1) };
    Rangef::new((low - margin) as f32, (high + margin) as f32)
}

impl Chart {
    pub fn new(ui: &egui::Ui, outer: Rect, frames: Rangef, values: Rangef) -> Self {
        let rect = Rect::from_min_max(outer.min + vec2(54.0, 2.0), outer.max - vec2(8.0, 15.0));
        let painter = ui.painter_at(outer);
        let to_screen = RectTransform::from_to(
            Rect::from_min_max(pos2(frames.min, values.max), pos2(frames.max, values.min)),
            rect,
        );
        painter.rect_filled(rect, 3.0, theme::well());
        let grid = Stroke::new(1.0, theme::line().gamma_multiply(0.5));
        let font = FontId::proportional(10.5);
        let ticks = |range: Rangef, count: f32, least: f64| {
            let step = widgets::round_step(f64::from(range.span() / count.max(1.0))).max(least);
            let first = (f64::from(range.min) / step).ceil();
            (0..100)
                .map(move |tick| widgets::rounded((first + f64::from(tick)) * step, 9))
                .take_while(move |own| *own <= range.max.into())
        };
        for frame in ticks(frames, rect.width() / 130.0, 1.0) {
            let x = (to_screen * pos2(frame as f32, 0.0)).x;
            painter.vline(x, rect.y_range(), grid);
            painter.text(
                pos2(x, rect.bottom() + 1.0),
                Align2::CENTER_TOP,
                frame,
                font.clone(),
                theme::faint(),
            );
        }
        for value in ticks(values, rect.height() / 45.0, 0.0) {
            let y = (to_screen * pos2(0.0, value as f32)).y;
            painter.hline(rect.x_range(), y, grid);
            painter.text(
                pos2(rect.left() - 4.0, y),
                Align2::RIGHT_CENTER,
                value,
                font.clone(),
                theme::faint(),
            );
        }
        Self { rect, painter: ui.painter_at(rect), to_screen }
    }

    pub fn place(&self, frame: f64, value: f64) -> Pos2 {
        self.to_screen * pos2(frame as f32, value as f32)
    }

    /// The frame and the value at a place.
    pub fn read(&self, place: Pos2) -> [f64; 2] {
        let own = self.to_screen.inverse() * place;
        [own.x.into(), own.y.into()]
    }

    /// It breaks where a value is not a number.
    pub fn line(&self, points: impl Iterator<Item = (f64, f64)>, colour: Color32) {
        let places: Vec<Pos2> = points.map(|(frame, value)| self.place(frame, value)).collect();
        for part in places.split(|place| !place.is_finite()).filter(|part| part.len() > 1) {
            self.painter.add(Shape::line(part.to_vec(), Stroke::new(1.5, colour)));
        }
    }

    pub fn playhead(&self, frame: i32) {
        self.painter.vline(
            self.place(frame.into(), 0.0).x,
            self.rect.y_range(),
            Stroke::new(1.5, theme::strong()),
        );
    }
}
