//! What the curve editor and the probe plots share: an `egui_plot` of values over frames, with the playhead.

use std::ops::RangeInclusive;

use eframe::egui::{self, FontId, PointerButton, Pos2, Rangef};
use egui_plot::{AxisHints, Plot, VLine};

use crate::editor::{theme, widgets};

/// The largest distances between grid lines, in points.
const FRAME_GRID_SPACING: f64 = 130.0;
const VALUE_GRID_SPACING: f64 = 45.0;
/// The least width of the value axis, in points, so that stacked plots line up.
const VALUE_AXIS_WIDTH: f32 = 54.0;
pub const LINE_WIDTH: f32 = 1.5;

/// The range of the finite `values`, with a margin of a tenth on each side. It is never empty.
pub fn padded_range(values: impl Iterator<Item = f64>) -> RangeInclusive<f64> {
    let mut low = f64::MAX;
    let mut high = f64::MIN;
    for value in values.filter(|value| value.is_finite()) {
        low = low.min(value);
        high = high.max(value);
    }
    if low > high {
        return -0.1..=1.1;
    }
    // Rounding noise on a constant is not magnified.
    let is_constant = high - low <= 1e-5 * high.abs();
    let margin = if is_constant { (0.1 * high.abs()).max(0.1) } else { 0.1 * (high - low) };
    low - margin..=high + margin
}

/// A plot that pans with the middle button or with Alt, as the canvas does. A plain drag and the plain wheel
/// are left to the caller.
pub fn plot<'a>(ui: &egui::Ui, id: egui::Id) -> Plot<'a> {
    let is_panning = ui.input(|input| input.pointer.primary_down()) && was_pressed_with_alt(ui.ctx());
    // With this spacing, grid lines and labels never fade, and `base_step_size` is the span of one point.
    let unfaded = Rangef::new(1.0, 2.0);
    let styled = |axis: AxisHints<'a>| {
        axis.label_spacing(unfaded)
            .tick_label_color(theme::faint())
            .tick_label_font(FontId::proportional(10.5))
            .formatter(|mark, _| widgets::rounded(mark.value, 9).to_string())
    };
    let grid = |spacing: f64, min_step: f64| {
        egui_plot::uniform_grid_spacer(move |input| {
            [widgets::round_step(spacing * input.base_step_size).max(min_step); 3]
        })
    };
    Plot::new(id)
        .pan_pointer_button(if is_panning { PointerButton::Primary } else { PointerButton::Middle })
        .allow_scroll(false)
        .allow_double_click_reset(false)
        .custom_x_axes(vec![styled(AxisHints::new_x())])
        .custom_y_axes(vec![styled(AxisHints::new_y()).min_thickness(VALUE_AXIS_WIDTH)])
        .grid_spacing(unfaded)
        .grid_color(theme::line().gamma_multiply(0.5))
        .x_grid_spacer(grid(FRAME_GRID_SPACING, 1.0))
        .y_grid_spacer(grid(VALUE_GRID_SPACING, f64::MIN_POSITIVE))
        .cursor_color(theme::faint())
}

pub fn playhead(frame: i32) -> VLine {
    VLine::new("Playhead", frame).color(theme::strong()).width(LINE_WIDTH)
}

/// Where the pointer is during a click or a drag that neither pans nor zooms.
pub fn primary_pointer(response: &egui::Response) -> Option<Pos2> {
    let is_primary =
        response.ctx.input(|input| input.pointer.primary_down() || input.pointer.primary_released());
    let is_plain = is_primary && !was_pressed_with_alt(&response.ctx);
    response.interact_pointer_pos().filter(|_| is_plain)
}

/// Whether Alt was down when the primary button was last pressed. A pan stays a pan if Alt is let go first.
fn was_pressed_with_alt(window: &egui::Context) -> bool {
    let id = egui::Id::new("plot press had Alt");
    if let Some(has_alt) =
        window.input(|input| input.pointer.primary_pressed().then_some(input.modifiers.alt))
    {
        window.data_mut(|data| data.insert_temp(id, has_alt));
    }
    window.data(|data| data.get_temp(id)).unwrap_or(false)
}
