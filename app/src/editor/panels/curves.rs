//! The curve editor.

use eframe::egui::{self, Color32, Key, Pos2, Rect, Sense};
use egui_plot::{Line, PlotBounds, PlotPoint, PlotResponse, PlotTransform};
use flotsam_graph::{Ease, Keyframe, Timeline, Value};

use super::chart;
use crate::editor::context::{Actions, PanelContext};
use crate::editor::keyframes::{Track, tracks, with_key};
use crate::editor::scope::Owner;
use crate::editor::{theme, widgets};

/// How near a key the pointer must be to pick it, in points.
const PICK_RADIUS: f32 = 9.0;
/// The distance between the samples that a curve is drawn through, in points.
const SAMPLE_SPACING: f32 = 3.0;

/// One component of one key.
#[derive(Clone, Copy, PartialEq)]
struct KeyHandle {
    index: usize,
    component: usize,
}

#[derive(Default)]
pub struct CurveEditor {
    /// The title of the track that is shown.
    shown: String,
    picked: Option<KeyHandle>,
    /// The bounds that were fitted when a drag began. They do not follow the keys until it ends.
    frozen_bounds: Option<PlotBounds>,
}

fn components(value: &Value) -> Vec<f64> {
    match value {
        Value::Number(number) => vec![*number],
        Value::Vector(vector) => vector.to_vec(),
        other => vec![if *other == Value::Bool(true) { 1.0 } else { 0.0 }],
    }
}

fn with_component(value: &Value, component: usize, to: f64) -> Value {
    match value {
        Value::Number(_) => Value::Number(to),
        Value::Vector(vector) => {
            Value::Vector([0, 1, 2].map(|axis| if axis == component { to } else { vector[axis] }))
        }
        other => other.clone(),
    }
}

/// The bounds that show the whole timeline and every key.
fn fitted_bounds(keys: &[Keyframe], timeline: Timeline) -> PlotBounds {
    let ends = [timeline.start, timeline.end].map(f64::from);
    let frames = chart::padded_range(keys.iter().map(|key| key.frame).chain(ends));
    let values = chart::padded_range(keys.iter().flat_map(|key| components(&key.value)));
    // The frames need less of a margin than the values.
    let excess = 0.07 * (frames.end() - frames.start());
    PlotBounds::from_min_max(
        [frames.start() + excess, *values.start()],
        [frames.end() - excess, *values.end()],
    )
}

fn component_count(keys: &[Keyframe]) -> usize {
    keys.first().map_or(0, |key| components(&key.value).len())
}

fn curve_colour(keys: &[Keyframe], component: usize) -> Color32 {
    if component_count(keys) == 3 { theme::AXES[component] } else { theme::warning() }
}

/// Every handle, and its position on the screen.
fn handles(keys: &[Keyframe], transform: &PlotTransform) -> Vec<(KeyHandle, Pos2)> {
    let mut handles = Vec::new();
    for (index, key) in keys.iter().enumerate() {
        for (component, value) in components(&key.value).into_iter().enumerate().take(component_count(keys)) {
            let position = transform.position_from_point(&PlotPoint::new(key.frame, value));
            handles.push((KeyHandle { index, component }, position));
        }
    }
    handles
}

impl CurveEditor {
    pub fn show(&mut self, ui: &mut egui::Ui, context: PanelContext, actions: &mut Actions) {
        let all = tracks(context);
        let Some(track) = all.iter().find(|track| track.title() == self.shown).or(all.first()) else {
            ui.weak("Click the diamond beside a parameter to key it. Its curve is then edited here.");
            return;
        };
        let keys = track.keys;
        self.picked.take_if(|picked| picked.index >= keys.len());
        let bar = ui.horizontal(|ui| {
            egui::ComboBox::from_id_salt("curve").selected_text(track.title()).show_ui(ui, |ui| {
                for other in &all {
                    ui.selectable_value(&mut self.shown, other.title(), other.title());
                }
            });
            let fit = ui.button("Fit").on_hover_text("Show the whole curve");
            self.key_controls(ui, track, actions);
            fit.clicked()
        });
        let should_fit = bar.inner;
        let timeline = context.status.timeline();
        let bounds = self.frozen_bounds.unwrap_or_else(|| fitted_bounds(keys, timeline));
        let samples = (ui.available_width() / SAMPLE_SPACING).max(2.0) as usize;
        let plot = chart::plot(ui, egui::Id::new((track.title(), timeline.start, timeline.end)))
            .default_x_bounds(bounds.min()[0], bounds.max()[0])
            .default_y_bounds(bounds.min()[1], bounds.max()[1])
            .show_x(false)
            .show_y(false);
        let shown = plot.show(ui, |plot| {
            if should_fit {
                plot.set_auto_bounds(true);
            }
            for component in 0..component_count(keys) {
                let value_at = move |frame| {
                    let value = Keyframe::curve_at(keys, frame);
                    value.and_then(|value| components(&value).get(component).copied()).unwrap_or(0.0)
                };
                let curve =
                    Line::new("Curve", egui_plot::PlotPoints::from_explicit_callback(value_at, .., samples));
                plot.line(curve.color(curve_colour(keys, component)).width(chart::LINE_WIDTH));
            }
            plot.vline(chart::playhead(context.frame));
        });
        shown
            .response
            .widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Other, true, "Curve editor"));
        self.frozen_bounds = shown.response.is_pointer_button_down_on().then_some(bounds);
        self.paint_keys(ui, &shown.transform, keys);
        self.edit(&shown, track, context, actions);
    }

    /// The ease and the value of the picked key, and the button that deletes it.
    fn key_controls(&mut self, ui: &mut egui::Ui, track: &Track, actions: &mut Actions) {
        let Some(KeyHandle { index, component }) = self.picked else {
            ui.weak("Drag a key, or double-click to add one.");
            return;
        };
        let mut keys = track.keys.to_vec();
        let key = &mut keys[index];
        for (title, ease) in [("Smooth", Ease::Smooth), ("Linear", Ease::Linear), ("Step", Ease::Step)] {
            ui.selectable_value(&mut key.ease, ease, title).on_hover_text("How the curve leaves this key");
        }
        ui.weak(format!("Frame {}: {}", key.frame, components(&key.value).get(component).unwrap_or(&0.0)));
        let is_delete_pressed = ui.rect_contains_pointer(ui.clip_rect())
            && !ui.ctx().text_edit_focused()
            && ui.input(|input| {
                [Key::Delete, Key::Backspace, Key::X].iter().any(|key| input.key_pressed(*key))
            });
        if ui.button("Delete key").clicked() || is_delete_pressed {
            keys.remove(index);
            self.picked = None;
        }
        if keys != track.keys {
            actions.commands.push(track.set(keys));
        }
    }

    fn paint_keys(&self, ui: &egui::Ui, transform: &PlotTransform, keys: &[Keyframe]) {
        let painter = ui.painter_at(*transform.frame());
        for (handle, position) in handles(keys, transform) {
            let KeyHandle { index, component } = handle;
            let colour =
                if self.picked == Some(handle) { theme::strong() } else { curve_colour(keys, component) };
            widgets::diamond(&painter, position, 5.0, colour, true);
            if transform.frame().contains(position) {
                let rect = Rect::from_center_size(position, egui::Vec2::splat(PICK_RADIUS));
                let label = || format!("Point {component} at {}", keys[index].frame);
                ui.interact(rect, ui.id().with((index, component)), Sense::hover())
                    .widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Other, true, label()));
            }
        }
    }

    /// Picks, moves and adds keys. A drag that begins on no key scrubs.
    fn edit(&mut self, plot: &PlotResponse<()>, track: &Track, context: PanelContext, actions: &mut Actions) {
        let PlotResponse { response, transform, .. } = plot;
        let Some(pointer) = chart::primary_pointer(response) else { return };
        let keys = track.keys;
        if response.drag_started() || response.clicked() {
            let origin = response.ctx.input(|input| input.pointer.press_origin()).unwrap_or(pointer);
            self.picked = handles(keys, transform)
                .into_iter()
                .filter(|(_, position)| position.distance(origin) < PICK_RADIUS)
                .min_by(|(_, a), (_, b)| a.distance(origin).total_cmp(&b.distance(origin)))
                .map(|(handle, _)| handle);
        }
        let document = context.document();
        let spec = match &track.owner {
            Owner::Node(node) => document.param_spec(context.registry, &document.nodes()[node], track.name),
            _ => document.control_spec(context.registry, track.name),
        };
        let PlotPoint { x: frame, y: value } = transform.value_from_position(pointer);
        // The value gets no more digits than one point of the screen can tell apart.
        let step = widgets::round_step(transform.dvalue_dpos()[1].abs());
        let value = widgets::rounded((value / step).round() * step, 9);
        let value = spec.map_or(value, |spec| value.clamp(spec.range.0, spec.range.1));
        match self.picked {
            Some(KeyHandle { index, component }) if response.drag_delta() != egui::Vec2::ZERO => {
                let mut moved = keys.to_vec();
                // Shift keeps the key on its frame.
                if !response.ctx.input(|input| input.modifiers.shift) {
                    moved[index].frame = track.clamp_frame(index, frame);
                }
                moved[index].value = with_component(&keys[index].value, component, value);
                actions.commands.push(track.set(moved));
            }
            None if widgets::is_double_clicked(response) => {
                let Some(on_curve) = Keyframe::curve_at(keys, frame.round()) else { return };
                let nearest = components(&on_curve)
                    .into_iter()
                    .enumerate()
                    .min_by(|(_, a), (_, b)| (a - value).abs().total_cmp(&(b - value).abs()))
                    .map_or(0, |(component, _)| component);
                let new_value = with_component(&on_curve, nearest, value);
                actions.commands.push(track.set(with_key(keys, frame.round(), new_value)));
            }
            None if response.dragged() => actions.go_to = Some(frame.round() as i32),
            _ => {}
        }
    }
}
