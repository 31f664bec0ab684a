//! Each probe over the frames that are cached.

use eframe::egui::{self, Rangef, Sense, vec2};

use super::chart::{Chart, range_of};
use crate::editor::scope::{Actions, Seen};
use crate::editor::{theme, widgets};

pub fn show(ui: &mut egui::Ui, seen: Seen, actions: &mut Actions) {
    let status = seen.status;
    let timeline = seen.status.timeline();
    let Some(probes) = status.view.as_ref().map(|view| &view.probes).filter(|probes| !probes.is_empty())
    else {
        ui.weak("Wire a probe to Simulate's frames, and it is plotted here.");
        return;
    };
    let height = (ui.available_height() / probes.len() as f32 - 26.0).max(70.0);
    egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        for (place, (name, now)) in probes.iter().enumerate() {
            ui.label(format!("{name} = {}", widgets::reading(*now)));
            let (rect, response) =
                ui.allocate_exact_size(vec2(ui.available_width(), height), Sense::click_and_drag());
            if !ui.is_rect_visible(rect) {
                continue;
            }
            let every = status.readings.len().div_ceil(2000).max(1);
            let points = || {
                status
                    .readings
                    .iter()
                    .step_by(every)
                    .filter_map(|(frame, row)| Some((f64::from(*frame), *row.get(place)?)))
            };
            let label = || format!("Plot of {name}, {} frames", status.readings.len());
            response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Slider, true, label()));
            let frames = Rangef::new(timeline.start as f32, timeline.end.max(timeline.start + 1) as f32);
            let chart =
                Chart::new(ui, rect, frames, range_of(points().map(|(_, value)| value).chain([*now])));
            chart.line(points(), theme::accent());
            chart.playhead(seen.frame);
            if now.is_finite() {
                chart.painter.circle_filled(
                    chart.place(seen.frame.into(), *now),
                    3.5,
                    if status.preview.is_some() { theme::preview() } else { theme::accent() },
                );
            }
            actions.go_to =
                response.interact_pointer_pos().map(|at| chart.read(at)[0].round() as i32).or(actions.go_to);
        }
    });
}
