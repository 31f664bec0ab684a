//! A plot of each probe over the cached frames. The plots zoom and pan together.

use eframe::egui::{self, Rect, vec2};
use egui_plot::{HoverPosition, Line, PlotUi, Points};

use super::chart;
use crate::editor::context::{Actions, PanelContext};
use crate::editor::engine::Status;
use crate::editor::{theme, widgets};

/// The most points that a plot draws. Frames are skipped evenly beyond that, until the user zooms in.
const MAX_POINTS: usize = 2000;
/// The heights of a plot's title and of the smallest plot, in points.
const TITLE_HEIGHT: f32 = 26.0;
const MIN_HEIGHT: f32 = 70.0;

struct Probe<'a> {
    /// Its index in each frame's readings.
    column: usize,
    name: &'a str,
    /// Its value in the frame that the viewport shows.
    current: f64,
}

pub fn show(ui: &mut egui::Ui, context: PanelContext, actions: &mut Actions) {
    let probes = context.status.view.as_ref().map_or(&[][..], |view| &view.probes);
    if probes.is_empty() {
        ui.weak("Wire a probe to Simulate's frames, and it is plotted here.");
        return;
    }
    let height = (ui.available_height() / probes.len() as f32 - TITLE_HEIGHT).max(MIN_HEIGHT);
    egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        for (column, (name, current)) in probes.iter().enumerate() {
            ui.label(format!("{name} = {}", widgets::reading(*current)));
            let size = vec2(ui.available_width(), height);
            if ui.is_rect_visible(Rect::from_min_size(ui.cursor().min, size)) {
                Probe { column, name, current: *current }.plot(ui, height, context, actions);
            } else {
                ui.allocate_space(size);
            }
        }
    });
}

impl Probe<'_> {
    fn plot(&self, ui: &mut egui::Ui, height: f32, context: PanelContext, actions: &mut Actions) {
        let status = context.status;
        let timeline = status.timeline();
        // The timeline is in the id, so that another timeline starts out fitted.
        let group = egui::Id::new(("probe plots", timeline.start, timeline.end));
        let frames_only = [true, false];
        let plot = chart::plot(ui, group.with(self.column))
            .height(height)
            .default_x_bounds(timeline.start.into(), timeline.end.max(timeline.start + 1).into())
            .allow_zoom(frames_only)
            .allow_drag(frames_only)
            .allow_axis_zoom_drag(frames_only)
            .link_axis(group, frames_only)
            .link_cursor(group, frames_only)
            .show_y(false)
            .label_formatter(|hover| self.readout(hover, status));
        let shown = plot.show(ui, |plot| {
            if widgets::is_double_clicked(plot.response()) {
                plot.set_auto_bounds(true);
            }
            self.draw(plot, context);
            plot.plot_bounds().range_x()
        });
        // The points were chosen for the frames of the last pass.
        if shown.inner != shown.transform.bounds().range_x() {
            ui.ctx().request_repaint();
        }
        let label = || format!("Plot of {}, {} frames", self.name, status.readings.len());
        shown.response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Slider, true, label()));
        if let Some(pointer) = chart::primary_pointer(&shown.response) {
            actions.go_to = Some(shown.transform.value_from_position(pointer).x.round() as i32);
        }
    }

    /// Draws the frames that are in view, and fits the value axis to them.
    fn draw(&self, plot: &mut PlotUi, context: PanelContext) {
        let frames = plot.plot_bounds().range_x();
        let in_view =
            context.status.readings.range(frames.start().floor() as i32..=frames.end().ceil() as i32);
        let stride = in_view.clone().count().div_ceil(MAX_POINTS).max(1);
        let points: Vec<[f64; 2]> = in_view
            .step_by(stride)
            .filter_map(|(frame, row)| Some([f64::from(*frame), *row.get(self.column)?]))
            .collect();
        let playhead = f64::from(context.frame);
        let current = Some(self.current).filter(|value| value.is_finite() && frames.contains(&playhead));
        plot.set_plot_bounds_y(chart::padded_range(points.iter().map(|[_, value]| *value).chain(current)));
        // The line breaks where the probe has no value.
        for run in points.split(|[_, value]| !value.is_finite()) {
            plot.line(Line::new(self.name, run.to_vec()).color(theme::accent()).width(chart::LINE_WIDTH));
        }
        plot.vline(chart::playhead(context.frame));
        if let Some(value) = current {
            let colour = if context.status.preview.is_some() { theme::preview() } else { theme::accent() };
            plot.points(Points::new(self.name, vec![[playhead, value]]).radius(3.5).color(colour));
        }
    }

    /// The tooltip, with the probe's value at the frame under the pointer.
    fn readout(&self, hover: &HoverPosition, status: &Status) -> Option<String> {
        let (HoverPosition::NearDataPoint { position, .. } | HoverPosition::Elsewhere { position }) = hover;
        let frame = position.x.round() as i32;
        let value = widgets::reading(*status.readings.get(&frame)?.get(self.column)?);
        Some(format!("{} at frame {frame} ({:.2} s): {value}", self.name, status.timeline().time(frame)))
    }
}
