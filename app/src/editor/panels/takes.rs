//! The project's bakes: to name, pin, compare, go back to and delete.

use eframe::egui;

use crate::editor::action::TakeCommand;
use crate::editor::context::Actions;
use crate::editor::takes::{TakeList, TakeSummary};
use crate::editor::{theme, widgets};
use flotsam_jobs::units;

pub fn show(ui: &mut egui::Ui, takes: &TakeList, actions: &mut Actions) {
    let mut shows_all = takes.shows_all;
    if ui.checkbox(&mut shows_all, "Of all projects").changed() {
        actions.shows_all_takes = Some(shows_all);
    }
    let listed = takes.listed.as_deref().unwrap_or_default();
    if listed.is_empty() {
        ui.weak("Each bake is listed here. Compare one with the scene, or two with each other.");
    }
    egui::ScrollArea::both().auto_shrink(false).show(ui, |ui| {
        egui::Grid::new("takes").striped(true).spacing([10.0, 4.0]).show(ui, |ui| {
            for summary in listed {
                let is_compared = takes.compared.iter().any(|other| other.take.id == summary.take.id);
                let command = row(ui, summary, is_compared, takes.shows_all);
                actions.takes.extend(command.map(|command| (summary.take.clone(), command)));
                ui.end_row();
            }
        });
    });
}

fn row(
    ui: &mut egui::Ui,
    summary: &TakeSummary,
    is_compared: bool,
    shows_project: bool,
) -> Option<TakeCommand> {
    let take = &summary.take;
    let frames = summary.take.frames();
    let label = ui.monospace(&take.id).id;
    let mut command = ui
        .push_id(&take.id, |ui| widgets::text_field(ui, &take.name, 150.0, Some(label)))
        .inner
        .map(TakeCommand::Name);
    let mut button = |title: &str, help: &str, is_on: bool, on_click: TakeCommand| {
        let response = ui.add(egui::Button::new(title).selected(is_on));
        let label = || format!("{title} {}", take.title());
        response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Button, true, label()));
        if response.on_hover_text(help).clicked() {
            command = Some(on_click);
        }
    };
    button("Pin", "A pinned take is never pruned", take.is_pinned, TakeCommand::Pin(!take.is_pinned));
    button(
        "Compare",
        "Show it in the viewport, beside the scene or another take",
        is_compared,
        TakeCommand::Compare,
    );
    button("Restore", "Give the project the nodes and values that it had then", false, TakeCommand::Restore);
    let count = frames.clone().count();
    match (summary.is_busy, summary.frames_on_disk < count) {
        (true, _) => {
            ui.colored_label(theme::accent(), format!("baking, {} of {count}", summary.frames_on_disk))
        }
        (_, true) => {
            ui.colored_label(theme::warning(), format!("{} of {count} frames", summary.frames_on_disk))
        }
        _ => ui.label(format!("frames {} to {}", frames.start(), frames.end())),
    };
    ui.weak(units::bytes(summary.bytes));
    ui.weak(format!("{} ago", units::duration(take.made().elapsed().unwrap_or_default().as_secs_f64())));
    ui.add_enabled_ui(!take.is_pinned && !summary.is_busy, |ui| {
        let menu = ui.menu_button("Delete…", |ui| ui.button("Delete its frames for good").clicked());
        menu.response.widget_info(|| {
            egui::WidgetInfo::labeled(egui::WidgetType::Button, true, format!("Delete {}", take.title()))
        });
        if menu.inner == Some(true) {
            command = Some(TakeCommand::Delete);
        }
    });
    if shows_project {
        ui.weak(&take.project);
    }
    command
}
