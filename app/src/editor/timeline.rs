//! The bar with the transport, the ruler, the keys and the Bake button.

use eframe::egui::{self, Align2, FontId, Rect, Sense, Stroke, pos2, vec2};
use flotsam_graph::{Retention, Timeline};

use super::action::Action;
use super::context::{Actions, PanelContext};
use super::engine::{Bake, Engine, Status};
use super::keyframes::tracks;
use super::{theme, widgets};

const BAKE_WIDTH: f32 = 156.0;
/// How far the keys are below the ruler's top, in points.
const KEY_ROW_OFFSET: f32 = 19.0;

pub fn show(
    ui: &mut egui::Ui,
    context: PanelContext,
    engine: &Engine,
    has_disk_cache: bool,
    actions: &mut Actions,
) {
    let timeline = context.status.timeline();
    let mut frame = context.frame;
    ui.horizontal_centered(|ui| {
        let play =
            if context.is_playing { ("⏸", "Pause", Action::Play) } else { ("▶", "Play", Action::Play) };
        let buttons = [
            ("⏮", "First frame", Action::First),
            ("−1", "Previous frame", Action::Previous),
            play,
            ("+1", "Next frame", Action::Next),
            ("⏭", "Last frame", Action::Last),
        ];
        for (icon, name, action) in buttons {
            let response = ui.add_sized([30.0, 24.0], egui::Button::new(icon));
            response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Button, true, name));
            if response.on_hover_text(name).clicked() {
                actions.chosen.push(action);
            }
        }
        if ui
            .add_sized(
                [52.0, 24.0],
                egui::DragValue::new(&mut frame)
                    .range(timeline.start..=timeline.end)
                    .clamp_existing_to_range(false),
            )
            .changed()
        {
            actions.go_to = Some(frame);
        }
        ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
            // Always as wide, so that the ruler does not jump when a bake starts.
            ui.allocate_ui(vec2(BAKE_WIDTH, 24.0), |ui| {
                ui.set_min_width(BAKE_WIDTH);
                bake_button(ui, context.status, engine, has_disk_cache, actions);
            });
            ruler(ui, context, actions);
        });
    });
}

fn ruler(ui: &mut egui::Ui, context: PanelContext, actions: &mut Actions) {
    let status = context.status;
    let timeline = context.status.timeline();
    let (outer, response) =
        ui.allocate_exact_size(vec2(ui.available_width().max(40.0), 32.0), Sense::click_and_drag());
    response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Slider, true, "Timeline"));
    let rect = outer.shrink2(vec2(8.0, 0.0));
    let count = (timeline.end - timeline.start + 1) as f32;
    let x = |frame: f32| rect.left() + rect.width() * (frame - timeline.start as f32 + 0.5) / count;
    let frame_at = |x: f32| timeline.start + ((x - rect.left()) / rect.width() * count).floor() as i32;
    if let Some(pointer) = response.interact_pointer_pos() {
        actions.go_to = Some(frame_at(pointer.x));
    }

    let painter = ui.painter_at(outer);
    painter.rect_filled(outer, 4.0, theme::well());
    let cache_colours = |(frame, retention): (i32, &Option<Retention>)| match retention {
        Some(Retention::Baked) => Some(theme::baked()),
        Some(_) => Some(theme::accent().gamma_multiply(0.7)),
        None => status.stale.contains(&frame).then(|| theme::error().gamma_multiply(0.45)),
    };
    let cache_colours: Vec<_> = (timeline.start..).zip(status.retention.iter()).map(cache_colours).collect();
    let memory_colours: Vec<_> = status.in_memory.iter().map(|is_there| is_there.then(theme::text)).collect();
    for (colours, rows) in [(&cache_colours, [7.0, 3.0]), (&memory_colours, [2.0, 0.5])] {
        let mut first = timeline.start as f32;
        for run in colours.chunk_by(|a, b| a == b) {
            let across = x(first - 0.5)..=x(first + run.len() as f32 - 0.5);
            let [top, bottom] = rows.map(|height| rect.bottom() - height);
            if let Some(colour) = run[0] {
                painter.rect_filled(Rect::from_x_y_ranges(across, top..=bottom), 1.0, colour);
            }
            first += run.len() as f32;
        }
    }
    let counts = [
        (memory_colours.iter().flatten().count(), "in memory"),
        (baked_frames(status), "baked"),
        (
            cache_colours
                .iter()
                .zip(status.retention.iter())
                .filter(|(colour, retention)| colour.is_some() && retention.is_none())
                .count(),
            "stale",
        ),
    ];
    let counts = counts.map(|(count, kind)| format!("{count} {kind}")).join(", ");
    ui.interact(outer.with_min_y(rect.bottom() - 7.0), ui.id().with("frames"), Sense::hover()).widget_info(
        || egui::WidgetInfo::labeled(egui::WidgetType::Other, true, format!("Frames: {counts}")),
    );
    let steps = (0..7).flat_map(|power| [1, 2, 5].map(|step| step * 10i32.pow(power)));
    let step = steps.into_iter().find(|&step| step as f32 * rect.width() / count > 48.0).unwrap_or(i32::MAX);
    for frame in (timeline.start.div_euclid(step)..=timeline.end / step)
        .map(|i| i * step)
        .filter(|&frame| frame >= timeline.start)
    {
        painter.vline(
            x(frame as f32),
            rect.top() + 16.0..=rect.top() + 22.0,
            Stroke::new(1.0, theme::line()),
        );
        painter.text(
            pos2(x(frame as f32), rect.top() + 2.0),
            Align2::CENTER_TOP,
            frame,
            FontId::proportional(10.5),
            theme::faint(),
        );
    }
    if let Some(preview) = status.preview {
        painter.rect_filled(
            Rect::from_x_y_ranges(
                x(preview.start as f32)..=x(preview.latest as f32 + 0.5),
                rect.bottom() - 7.0..=rect.bottom() - 3.0,
            ),
            1.0,
            theme::preview(),
        );
    }
    if let Some(frame) = status.failed_at {
        painter.vline(x(frame as f32), rect.y_range(), Stroke::new(2.0, theme::error()));
    }
    painter.vline(x(context.frame as f32), rect.y_range(), Stroke::new(2.0, theme::strong()));
    keys(ui, context, outer, |frame| pos2(x(frame as f32), rect.top() + KEY_ROW_OFFSET), frame_at, actions);
    response.on_hover_text(format!(
        "Drag to scrub. Green frames are baked to disk, blue ones are cached, red ones are \
         stale since an edit, and orange ones are a live preview. The thin line is under those in \
         memory.\n{counts}."
    ));
}

/// A diamond stands for all keys on its frame. It moves them when it is let go.
fn keys(
    ui: &egui::Ui,
    context: PanelContext,
    ruler: Rect,
    position: impl Fn(f64) -> egui::Pos2,
    frame_at: impl Fn(f32) -> i32,
    actions: &mut Actions,
) {
    let all = tracks(context);
    let mut frames: Vec<f64> = all
        .iter()
        .flat_map(|track| track.keys)
        .map(|key| key.frame)
        .filter(|&frame| ruler.contains(position(frame)))
        .collect();
    frames.sort_by(f64::total_cmp);
    frames.dedup_by(|a, b| position(*a).x - position(*b).x < 3.0);
    for frame in frames {
        let response = ui.interact(
            Rect::from_center_size(position(frame), vec2(9.0, 11.0)),
            ui.id().with(frame.to_bits()),
            Sense::click_and_drag(),
        );
        response.widget_info(|| {
            egui::WidgetInfo::labeled(egui::WidgetType::Button, true, format!("Keys at {frame}"))
        });
        let to = response
            .interact_pointer_pos()
            .filter(|_| response.dragged() || response.drag_stopped())
            .map(|at| f64::from(frame_at(at.x)));
        widgets::diamond(
            &ui.painter_at(ruler),
            position(to.unwrap_or(frame)),
            4.5,
            if response.hovered() { theme::strong() } else { theme::warning() },
            true,
        );
        if response.clicked() {
            actions.go_to = Some(frame.round() as i32);
        }
        let mut is_deleted = false;
        response.context_menu(|ui| is_deleted = ui.button("Delete these keys").clicked());
        for track in all.iter().filter(|_| is_deleted || response.drag_stopped()) {
            let Some(at) = track.keys.iter().position(|key| key.frame == frame) else { continue };
            let mut keys = track.keys.to_vec();
            match to {
                Some(to) => keys[at].frame = track.clamp_frame(at, to),
                None => {
                    keys.remove(at);
                }
            }
            actions.commands.push(track.set(keys));
        }
    }
}

fn bake_button(
    ui: &mut egui::Ui,
    status: &Status,
    engine: &Engine,
    has_disk_cache: bool,
    actions: &mut Actions,
) {
    let Timeline { start, end, .. } = status.timeline();
    if let Bake::Running(frame) = status.bake {
        if ui.button("Cancel").clicked() {
            engine.cancel_bake();
        }
        let bar = egui::ProgressBar::new((frame - start) as f32 / (end - start + 1) as f32)
            .desired_width(ui.available_width())
            .corner_radius(4);
        ui.add(bar.text(format!("{frame} / {end}")));
        return;
    }
    let ready = has_disk_cache
        && status.program.is_some()
        && !status.building
        && !status.build_diagnostics.iter().any(|found| found.is_error());
    let button = ui.add_enabled(
        ready,
        egui::Button::new("Bake").min_size(vec2(64.0, 24.0)).fill(ui.visuals().selection.bg_fill),
    );
    let button = button.on_hover_text("Simulate every frame and keep them on disk");
    if button.on_disabled_hover_text("A bake needs a project without errors, and a cache on disk").clicked() {
        actions.chosen.push(Action::Bake);
    }
    match status.bake {
        Bake::Finished => ui.colored_label(theme::baked(), "Baked"),
        Bake::Stopped => ui.colored_label(theme::warning(), "Bake stopped"),
        Bake::Idle if status.last_pending_frame.is_some() => ui
            .colored_label(theme::accent(), "Baking…")
            .on_hover_text("Another process is baking these frames, and they play as they come"),
        _ => ui.weak(format!("{} baked", baked_frames(status))),
    };
}

fn baked_frames(status: &Status) -> usize {
    status.retention.iter().filter(|retention| **retention == Some(Retention::Baked)).count()
}
