//! The curve editor.

use eframe::egui::{self, Color32, Key, Rangef, Sense};
use flotsam_graph::{Ease, Keyframe, Value};

use super::chart::{Chart, range_of};
use crate::editor::keys::{Track, tracks, with_key};
use crate::editor::scope::{Actions, Seen};
use crate::editor::{theme, widgets};

/// In points: how near a key or a curve the pointer must be.
const REACH: f32 = 9.0;

#[derive(Default)]
pub struct Curves {
    /// The title of the parameter that is shown.
    shown: String,
    /// A key's place, and the part of its value.
    picked: Option<(usize, usize)>,
    /// The axes stay as they are during a drag.
    frozen: Option<[Rangef; 2]>,
    is_dragging_key: bool,
}

fn parts(value: &Value) -> Vec<f64> {
    match value {
        Value::Number(number) => vec![*number],
        Value::Vector(vector) => vector.to_vec(),
        other => vec![f64::from(*other == Value::Bool(true))],
    }
}

fn with_part(value: &Value, part: usize, to: f64) -> Value {
    match value {
        Value::Number(_) => Value::Number(to),
        Value::Vector(vector) => {
            Value::Vector([0, 1, 2].map(|axis| if axis == part { to } else { vector[axis] }))
        }
        other => other.clone(),
    }
}

impl Curves {
    pub fn show(&mut self, ui: &mut egui::Ui, seen: Seen, actions: &mut Actions) {
        let all = tracks(seen);
        let Some(track) = all.iter().find(|track| track.title() == self.shown).or(all.first()) else {
            ui.weak("Click the diamond beside a parameter to key it. Its curve is then edited here.");
            return;
        };
        self.picked.take_if(|(place, _)| *place >= track.keys.len());
        self.bar(ui, &all, track, actions);
        let (rect, response) = ui.allocate_exact_size(ui.available_size(), Sense::click_and_drag());
        response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Other, true, "Curve editor"));
        let timeline = seen.status.timeline();
        let keys = track.keys;
        let span =
            range_of(keys.iter().map(|key| key.frame).chain([timeline.start, timeline.end].map(f64::from)));
        let fitted =
            [span.shrink(0.07 * span.span()), range_of(keys.iter().flat_map(|key| parts(&key.value)))];
        let [frames, values] = *self
            .frozen
            .insert(self.frozen.filter(|_| response.is_pointer_button_down_on()).unwrap_or(fitted));
        let chart = Chart::new(ui, rect, frames, values);
        self.paint(ui, &chart, keys);
        chart.playhead(seen.frame);
        self.edit(ui, (&chart, &response), track, seen, actions);
    }

    fn bar(&mut self, ui: &mut egui::Ui, all: &[Track], track: &Track, actions: &mut Actions) {
        ui.horizontal(|ui| {
            egui::ComboBox::from_id_salt("curve").selected_text(track.title()).show_ui(ui, |ui| {
                all.iter().for_each(|own| _ = ui.selectable_value(&mut self.shown, own.title(), own.title()));
            });
            let Some((place, part)) = self.picked else {
                ui.weak("Drag a key, or double-click to add one.");
                return;
            };
            let mut keys = track.keys.to_vec();
            for (title, ease) in [("Smooth", Ease::Smooth), ("Linear", Ease::Linear), ("Step", Ease::Step)] {
                ui.selectable_value(&mut keys[place].ease, ease, title)
                    .on_hover_text("How the curve leaves this key");
            }
            ui.weak(format!(
                "Frame {}: {}",
                keys[place].frame,
                parts(&keys[place].value).get(part).unwrap_or(&0.0)
            ));
            let is_asked = ui.rect_contains_pointer(ui.clip_rect());
            let is_pressed = is_asked
                && !ui.ctx().text_edit_focused()
                && ui.input(|input| {
                    [Key::Delete, Key::Backspace, Key::X].iter().any(|key| input.key_pressed(*key))
                });
            if ui.button("Delete key").clicked() || is_pressed {
                keys.remove(place);
                self.picked = None;
            }
            actions.commands.extend((keys != track.keys).then(|| track.set(keys)));
        });
    }

    fn paint(&self, ui: &egui::Ui, chart: &Chart, keys: &[Keyframe]) {
        let count = keys.first().map_or(0, |key| parts(&key.value).len());
        let colour =
            |part: usize| -> Color32 { if count == 3 { theme::AXES[part] } else { theme::warning() } };
        let frames = (0..=(chart.rect.width() / 3.0) as usize)
            .map(|step| chart.read(chart.rect.min + egui::vec2(3.0 * step as f32, 0.0))[0]);
        let samples: Vec<_> =
            frames.filter_map(|frame| Some((frame, parts(&Keyframe::curve_at(keys, frame)?)))).collect();
        (0..count).for_each(|part| {
            chart.line(samples.iter().map(|(frame, own)| (*frame, own[part])), colour(part))
        });
        for (place, key) in keys.iter().enumerate() {
            for (part, value) in parts(&key.value).into_iter().enumerate().take(count) {
                let at = chart.place(key.frame, value);
                let is_picked = self.picked == Some((place, part));
                widgets::diamond(
                    &chart.painter,
                    at,
                    5.0,
                    if is_picked { theme::strong() } else { colour(part) },
                    true,
                );
                let response = ui.interact(
                    egui::Rect::from_center_size(at, egui::Vec2::splat(REACH)),
                    ui.id().with((place, part)),
                    Sense::hover(),
                );
                response.widget_info(|| {
                    egui::WidgetInfo::labeled(
                        egui::WidgetType::Other,
                        true,
                        format!("Point {part} at {}", key.frame),
                    )
                });
            }
        }
    }

    fn edit(
        &mut self,
        ui: &egui::Ui,
        (chart, response): (&Chart, &egui::Response),
        track: &Track,
        seen: Seen,
        actions: &mut Actions,
    ) {
        let Some(pointer) = response.interact_pointer_pos() else { return };
        let [frame, value] = chart.read(pointer);
        let keys = track.keys;
        if response.drag_started() || response.clicked() {
            let at = ui.input(|input| input.pointer.press_origin()).unwrap_or(pointer);
            let gaps = keys.iter().enumerate().flat_map(|(place, key)| {
                parts(&key.value)
                    .into_iter()
                    .enumerate()
                    .map(move |(part, own)| (chart.place(key.frame, own).distance(at), (place, part)))
            });
            self.picked = gaps
                .filter(|(gap, _)| *gap < REACH)
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .map(|(_, picked)| picked);
            self.is_dragging_key = self.picked.is_some();
        }
        let spec = match &track.owner {
            crate::editor::scope::Owner::Node(node) => {
                seen.document().param_spec(seen.registry, &seen.document().nodes()[node], track.name)
            }
            _ => seen.document().control_spec(seen.registry, track.name),
        };
        let step =
            widgets::round_step(f64::from(chart.to_screen.from().height().abs() / chart.rect.height()));
        let value = widgets::rounded((value / step).round() * step, 9);
        let value = spec.map_or(value, |spec| value.clamp(spec.range.0, spec.range.1));
        match self.picked {
            Some((place, part)) if response.drag_delta() != egui::Vec2::ZERO && self.is_dragging_key => {
                let mut moved = keys.to_vec();
                // Shift keeps the key on its frame.
                moved[place].frame = if ui.input(|input| input.modifiers.shift) {
                    keys[place].frame
                } else {
                    track.room(place, frame)
                };
                moved[place].value = with_part(&keys[place].value, part, value);
                actions.commands.push(track.set(moved));
            }
            None if widgets::is_double_clicked(response) => {
                let Some(now) = Keyframe::curve_at(keys, frame.round()) else { return };
                let nearest = parts(&now)
                    .into_iter()
                    .enumerate()
                    .min_by(|a, b| (a.1 - value).abs().total_cmp(&(b.1 - value).abs()));
                actions.commands.push(track.set(with_key(
                    keys,
                    frame.round(),
                    with_part(&now, nearest.map_or(0, |(part, _)| part), value),
                )));
            }
            None if response.dragged() => actions.go_to = Some(frame.round() as i32),
            _ => {}
        }
    }
}
