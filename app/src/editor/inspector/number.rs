//! A number to drag or to type, with its unit.

use eframe::egui::{self, Align2, FontId, Key, Sense, vec2};
use flotsam_graph::{Kind, ParamSpec, read_quantity};

use crate::editor::{theme, widgets};

/// What Shift multiplies a drag by.
const FINE_DRAG: f64 = 0.1;
/// A logarithmic slider whose range starts at zero spans at least this many powers of ten.
const DECADES: f64 = 6.0;
/// How much a drag of one point changes an integer, an angle, the logarithm of a logarithmic number, and any
/// other number as a share of its size.
const INTEGERS_PER_POINT: f64 = 0.15;
const DEGREES_PER_POINT: f64 = 0.5;
const LOG_RATE_PER_POINT: f64 = 0.008;
const SHARE_PER_POINT: f64 = 0.004;
const USUAL_UNITS: [&str; 10] = ["m", "s", "kg", "°", "°/s", "m/s", "kg/m³", "L/s", "Pa·s", "N"];

pub enum Entry {
    Number(f64),
    /// What was typed after `=`.
    Expression(String),
}

#[derive(Clone)]
struct Draft {
    text: String,
    problem: Option<String>,
}

pub struct NumberField<'a> {
    pub number: f64,
    pub spec: Option<&'a ParamSpec>,
    /// The name that screen readers give it.
    pub label: String,
    pub width: f32,
    /// The axis of a vector's part.
    pub axis: Option<usize>,
}

impl NumberField<'_> {
    fn range(&self) -> (f64, f64) {
        self.spec.map_or((-1e12, 1e12), |spec| spec.range)
    }

    fn unit(&self) -> &'static str {
        self.spec.map_or("", |spec| spec.unit)
    }

    fn is_integer(&self) -> bool {
        self.spec.is_some_and(|spec| spec.kind == Kind::Integer)
    }

    fn is_logarithmic(&self) -> bool {
        self.spec.map_or(self.number > 0.0, |spec| {
            spec.is_logarithmic() || spec.kind == Kind::Vector && spec.range.0 > 0.0
        })
    }

    /// How full its bar is, if its range has two ends.
    fn fill_fraction(&self) -> Option<f64> {
        let (min, max) = self.range();
        let lowest = if min > 0.0 { min } else { max * 10f64.powf(-DECADES) };
        match self.is_logarithmic() {
            _ if max >= 1e12 || self.axis.is_some() || self.is_integer() => None,
            true => Some((self.number.max(lowest) / lowest).ln() / (max / lowest).ln()),
            false => (max - min <= 1e3).then(|| (self.number - min) / (max - min)),
        }
    }

    /// Where a drag of so many points takes `from`.
    fn dragged(&self, from: f64, points: f64) -> f64 {
        let (min, max) = self.range();
        let moved = match self.unit() {
            _ if self.is_integer() => from + INTEGERS_PER_POINT * points,
            "°" | "°/s" => from + DEGREES_PER_POINT * points,
            _ if self.is_logarithmic() => {
                from.max(if points > 0.0 && from == 0.0 { 1e-3 } else { 0.0 })
                    * (LOG_RATE_PER_POINT * points).exp()
            }
            _ if self.fill_fraction().is_some() => from + points * (max - min) / f64::from(self.width),
            _ => from + SHARE_PER_POINT * points * from.abs().max(1.0),
        };
        moved.clamp(min, max)
    }

    /// Rounds a dragged value to three digits: one with Ctrl, and four with Shift.
    fn rounded(&self, number: f64, modifiers: egui::Modifiers) -> f64 {
        let digits = if modifiers.command {
            1
        } else if modifiers.shift {
            4
        } else {
            3
        };
        let places = if self.is_logarithmic() { number } else { (number * 1e4).round() / 1e4 };
        let rounded = if self.is_integer() { number.round() } else { widgets::rounded(places, digits) };
        rounded.clamp(self.range().0, self.range().1)
    }

    fn text(&self) -> String {
        let short = widgets::rounded(self.number, if self.axis.is_some() { 4 } else { 6 });
        let digits = if short != 0.0 && !(1e-4..1e7).contains(&short.abs()) && !self.is_integer() {
            format!("{short:e}")
        } else {
            short.to_string()
        };
        // A quantity that starts at zero and cannot be less is one that zero turns off.
        let is_off = self.number == 0.0
            && self
                .spec
                .is_some_and(|spec| spec.range.0 == 0.0 && spec.default == flotsam_graph::Value::Number(0.0));
        match self.unit() {
            _ if self.is_integer() => self.number.to_string(),
            "" => digits,
            _ if is_off => "off".into(),
            _ if self.axis.is_some()
                && digits.len() + self.unit().chars().count() > (self.width / 8.0) as usize =>
            {
                digits
            }
            "°" => format!("{digits}°"),
            unit => format!("{digits} {unit}"),
        }
    }

    fn read(&self, text: &str) -> Result<Entry, String> {
        if let Some(source) = text.trim().strip_prefix('=') {
            return Ok(Entry::Expression(source.trim().to_owned()));
        }
        // A control that only formulas use has no known unit, so it is taken to be in the usual one of what was typed.
        let guessed = || {
            USUAL_UNITS.iter().filter(|_| self.spec.is_none()).find_map(|unit| read_quantity(text, unit).ok())
        };
        let number = if text.trim() == "off" {
            0.0
        } else {
            read_quantity(text, self.unit()).or_else(|why| guessed().ok_or(why))?
        };
        self.spec.map_or(Ok(()), |spec| spec.accept(flotsam_graph::Value::Number(number)).map(drop))?;
        Ok(Entry::Number(number))
    }

    pub fn show(&self, ui: &mut egui::Ui) -> Option<Entry> {
        let id = ui.id().with(&self.label);
        let size = vec2(self.width, ui.spacing().interact_size.y);
        let (_, rect) = ui.allocate_space(size);
        if let Some(draft) = ui.data_mut(|data| data.remove_temp::<Option<Draft>>(id)).flatten() {
            return self.typing(ui, id, rect, draft);
        }
        let response = ui
            .interact(rect, id, Sense::click_and_drag())
            .on_hover_cursor(egui::CursorIcon::ResizeHorizontal);
        response.widget_info(|| egui::WidgetInfo {
            value: Some(self.number),
            ..egui::WidgetInfo::labeled(egui::WidgetType::DragValue, true, &self.label)
        });
        let painter = ui.painter_at(rect);
        let visuals = ui.style().interact(&response);
        painter.rect_filled(rect, 4.0, visuals.weak_bg_fill);
        if let Some(fill_fraction) = self.fill_fraction() {
            painter.rect_filled(
                rect.with_max_x(rect.left() + rect.width() * fill_fraction.clamp(0.0, 1.0) as f32),
                4.0,
                theme::chosen().gamma_multiply(0.6),
            );
        }
        if let Some(axis) = self.axis {
            painter.rect_filled(
                rect.with_max_x(rect.left() + 2.0).shrink2(vec2(0.0, 3.0)),
                1.0,
                theme::AXES[axis],
            );
        }
        painter.text(
            rect.center(),
            Align2::CENTER_CENTER,
            self.text(),
            FontId::proportional(12.5),
            visuals.text_color(),
        );
        if response.clicked() || response.gained_focus() && !response.is_pointer_button_down_on() {
            let text = self.number.to_string();
            widgets::start_typing(ui, id, &text);
            ui.data_mut(|data| data.insert_temp(id, Some(Draft { text, problem: None })));
        }
        // The exact value is kept apart, or rounding would swallow a slow drag.
        let exact = id.with("exact");
        let modifiers = ui.input(|input| input.modifiers);
        let from =
            ui.data(|data| data.get_temp(exact)).filter(|_| !response.drag_started()).unwrap_or(self.number);
        let points = f64::from(response.drag_delta().x) * if modifiers.shift { FINE_DRAG } else { 1.0 };
        let moved = response.dragged().then(|| self.dragged(from, points))?;
        ui.data_mut(|data| data.insert_temp(exact, moved));
        Some(self.rounded(moved, modifiers))
            .filter(|number| points != 0.0 && *number != self.number)
            .map(Entry::Number)
    }

    fn typing(&self, ui: &mut egui::Ui, id: egui::Id, rect: egui::Rect, mut draft: Draft) -> Option<Entry> {
        let response = ui.place(
            rect,
            egui::TextEdit::singleline(&mut draft.text).id(id).vertical_align(egui::Align::Center),
        );
        if let Some(problem) = &draft.problem {
            response.show_tooltip_ui(|ui| {
                ui.colored_label(theme::error(), problem);
            });
        }
        let [is_entered, is_escaped] =
            [Key::Enter, Key::Escape].map(|key| ui.input(|input| input.key_pressed(key)));
        match self.read(&draft.text) {
            _ if response.has_focus() => {}
            Ok(entry) if !is_escaped => {
                return Some(entry)
                    .filter(|entry| !matches!(entry, Entry::Number(number) if *number == self.number));
            }
            Err(problem) if is_entered => {
                draft.problem = Some(problem);
                response.request_focus();
            }
            _ => return None,
        }
        ui.data_mut(|data| data.insert_temp(id, Some(draft)));
        None
    }
}
