//! The Pipeline panel: stages in a CPU and a GPU lane, what crosses between them, and their times.

use eframe::egui::{self, Align2, FontId, Rect, RichText, Sense, Stroke, pos2, vec2};
use flotsam_graph::{Lane, Phase, Pipeline, Stage, Transfer};

use crate::editor::context::Actions;
use crate::editor::engine::Status;
use crate::editor::theme;
use flotsam_jobs::units;

const ROW: f32 = 21.0;
const GAP: f32 = 8.0;

pub(super) fn show(ui: &mut egui::Ui, status: &Status, actions: &mut Actions) {
    let pipeline = &*status.pipeline;
    if pipeline.stages.is_empty() {
        ui.weak("Nothing runs yet.");
        return;
    }
    let work = pipeline.frame_seconds(None);
    ui.weak(if work > 0.0 {
        format!("{} of work in a frame", units::milliseconds(work))
    } else {
        "Times appear as frames are made.".into()
    });
    egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 3.0;
        ui.columns(2, |columns| {
            for (ui, lane) in columns.iter_mut().zip([Lane::Cpu, Lane::Gpu]) {
                let title = format!(
                    "{}  ·  about {}",
                    lane.name().to_uppercase(),
                    units::bytes(pipeline.bytes_on(lane))
                );
                let is_used = pipeline.stages.iter().any(|stage| stage.placement.lane == lane);
                ui.label(if is_used {
                    RichText::new(title).color(theme::of_lane(lane)).strong()
                } else {
                    RichText::new("GPU  ·  not used").weak()
                });
            }
        });
        for (phase, title) in [
            (Phase::Once, "Once"),
            (Phase::Step, "Each substep"),
            (Phase::Frame, "Each frame, while the next is stepped"),
        ] {
            let header = egui::CollapsingHeader::new(title).default_open(phase != Phase::Once);
            header.show_unindented(ui, |ui| lanes(ui, pipeline, phase, actions));
        }
        egui::CollapsingHeader::new("Why").default_open(true).show_unindented(ui, |ui| {
            for (placement, names) in pipeline.reasons() {
                ui.label(RichText::new(names.join(", ")).color(theme::of_lane(placement.lane)));
                ui.weak(format!(
                    "On the {}, because {}.",
                    placement.lane.name().to_uppercase(),
                    placement.reason
                ));
                ui.add_space(3.0);
            }
        });
    });
}

fn lanes(ui: &mut egui::Ui, pipeline: &Pipeline, phase: Phase, actions: &mut Actions) {
    let longest =
        pipeline.stages.iter().filter(|stage| (stage.phase == Phase::Once) == (phase == Phase::Once));
    let longest = longest.filter_map(|stage| stage.seconds).fold(1e-9, f64::max);
    for (index, stage) in pipeline.stages.iter().enumerate() {
        let arriving =
            pipeline.transfers.iter().filter(|transfer| transfer.before == index && transfer.phase == phase);
        for transfer in arriving {
            transfer_arrow(ui, transfer);
        }
        let is_alone = || {
            !pipeline.stages.iter().any(|other| {
                other.node == stage.node && other.name != stage.name && other.phase != Phase::Once
            }) || stage.phase == Phase::Once && stage.writes.iter().any(|(buffer, _)| *buffer == stage.node)
        };
        if stage.phase == phase && stage_bar(ui, stage, is_alone(), longest).clicked() {
            actions.reveal = Some(stage.node.clone());
        }
    }
}

/// A stage in its lane, filled by its time as a share of `longest`.
fn stage_bar(ui: &mut egui::Ui, stage: &Stage, is_alone: bool, longest: f64) -> egui::Response {
    let (row, _) = ui.allocate_exact_size(vec2(ui.available_width(), ROW), Sense::hover());
    let lane = stage.placement.lane;
    let width = 0.5 * (row.width() - GAP);
    let rect = Rect::from_min_size(
        pos2(if lane == Lane::Gpu { row.right() - width } else { row.left() }, row.top()),
        vec2(width, ROW),
    );
    let response = ui.interact(rect, ui.id().with((&stage.node, &stage.name)), Sense::click());
    let time = stage.seconds.map_or(String::new(), units::milliseconds);
    let label = format!("{} of {} on the {} {time}", stage.name, stage.node, lane.name().to_uppercase());
    response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Button, true, label.trim_end()));

    let painter = ui.painter_at(rect);
    let font = FontId::proportional(12.0);
    painter.rect_filled(rect, 3.0, if response.hovered() { theme::line() } else { theme::raised() });
    let filled =
        rect.with_max_x(rect.left() + (width * (stage.seconds.unwrap_or(0.0) / longest) as f32).max(2.0));
    painter.rect_filled(filled, 3.0, theme::raised().lerp_to_gamma(theme::of_lane(lane), 0.45));
    let time_rect = painter.text(
        rect.right_center() - vec2(5.0, 0.0),
        Align2::RIGHT_CENTER,
        time,
        font.clone(),
        theme::text(),
    );
    // A node's only stage goes by the node's name, which is what the user knows.
    let name = if is_alone { &stage.node } else { &stage.name };
    let painter = painter.with_clip_rect(rect.with_max_x(time_rect.left() - 4.0));
    painter.text(rect.left_center() + vec2(6.0, 0.0), Align2::LEFT_CENTER, name, font, theme::strong());
    response.on_hover_ui(|ui| details(ui, stage))
}

fn details(ui: &mut egui::Ui, stage: &Stage) {
    ui.strong(format!("{}: {}", stage.node, stage.name));
    ui.label(format!(
        "On the {}, because {}.",
        stage.placement.lane.name().to_uppercase(),
        stage.placement.reason
    ));
    let writes: Vec<_> = stage.writes.iter().map(|(buffer, _)| buffer.clone()).collect();
    for (verb, buffers) in
        [("Reads", &stage.reads), ("Writes", &writes)].into_iter().filter(|(_, buffers)| !buffers.is_empty())
    {
        ui.weak(format!("{verb} {}", buffers.join(", ")));
    }
    if stage.bytes > 0 {
        ui.weak(format!("Holds about {}", units::bytes(stage.bytes)));
    }
}

fn transfer_arrow(ui: &mut egui::Ui, transfer: &Transfer) {
    let (row, response) = ui.allocate_exact_size(vec2(ui.available_width(), 15.0), Sense::hover());
    let each = if transfer.is_per_iteration { " an iteration" } else { "" };
    let text = format!("{}  {}{each}", transfer.buffer, units::bytes(transfer.bytes));
    response.widget_info(|| {
        egui::WidgetInfo::labeled(
            egui::WidgetType::Label,
            true,
            format!("{text} to the {}", transfer.to.name().to_uppercase()),
        )
    });
    let painter = ui.painter_at(row);
    let text_rect = painter
        .text(row.center(), Align2::CENTER_CENTER, text, FontId::proportional(11.0), theme::warning())
        .expand(5.0);
    let stroke = Stroke::new(1.0, theme::warning());
    let direction = if transfer.to == Lane::Gpu { 1.0 } else { -1.0 };
    let [tail, head] =
        [-direction, direction].map(|side| text_rect.center() + vec2(side * 0.5 * text_rect.width(), 0.0));
    painter.line_segment([tail - vec2(24.0 * direction, 0.0), tail], stroke);
    painter.arrow(head, vec2(24.0 * direction, 0.0), stroke);
}
