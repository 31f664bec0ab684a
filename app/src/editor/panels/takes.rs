//! The project's bakes: to name, pin, compare, go back to and delete.

use eframe::egui;

use crate::editor::scope::Actions;
use crate::editor::takes::{Listed, Shelf, Wish};
use crate::editor::{theme, widgets};
use crate::units;

pub fn show(ui: &mut egui::Ui, shelf: &mut Shelf, actions: &mut Actions) {
    ui.checkbox(&mut shelf.shows_all, "Of all projects");
    let listed = shelf.listed.as_deref().unwrap_or_default();
    if listed.is_empty() {
        ui.weak("Each bake is listed here. Compare one with the scene, or two with each other.");
    }
    egui::ScrollArea::both().auto_shrink(false).show(ui, |ui| {
        egui::Grid::new("takes").striped(true).spacing([10.0, 4.0]).show(ui, |ui| {
            for own in listed {
                let is_compared = shelf.rivals.iter().any(|rival| rival.take.id == own.take.id);
                let wish = row(ui, own, is_compared, shelf.shows_all);
                actions.takes.extend(wish.map(|wish| (own.take.clone(), wish)));
                ui.end_row();
            }
        });
    });
}

fn row(ui: &mut egui::Ui, own: &Listed, is_compared: bool, shows_project: bool) -> Option<Wish> {
    let take = &own.take;
    let frames = own.take.frames();
    let label = ui.monospace(&take.id).id;
    let mut wish = ui
        .push_id(&take.id, |ui| widgets::text_field(ui, &take.name, 150.0, Some(label)))
        .inner
        .map(Wish::Name);
    let mut button =
        |ui: &mut egui::Ui, (title, help): (&str, &str), [is_on, is_enabled]: [bool; 2], own: Wish| {
            let response = ui.add_enabled(is_enabled, egui::Button::new(title).selected(is_on));
            response.widget_info(|| {
                egui::WidgetInfo::labeled(
                    egui::WidgetType::Button,
                    is_enabled,
                    format!("{title} {}", take.title()),
                )
            });
            response.on_hover_text(help).clicked().then(|| wish = Some(own));
        };
    button(ui, ("Pin", "A pinned take is never pruned"), [take.is_pinned, true], Wish::Pin(!take.is_pinned));
    button(
        ui,
        ("Compare", "Show it in the viewport, beside the scene or another take"),
        [is_compared, true],
        Wish::Compare,
    );
    button(
        ui,
        ("Restore", "Give the project the nodes and values that it had then"),
        [false, true],
        Wish::Restore,
    );
    let count = frames.clone().count();
    match (own.is_busy, own.frames_on_disk < count) {
        (true, _) => ui.colored_label(theme::accent(), format!("baking, {} of {count}", own.frames_on_disk)),
        (_, true) => ui.colored_label(theme::warning(), format!("{} of {count} frames", own.frames_on_disk)),
        _ => ui.label(format!("frames {} to {}", frames.start(), frames.end())),
    };
    ui.weak(units::bytes(own.bytes));
    ui.weak(format!("{} ago", units::duration(take.made().elapsed().unwrap_or_default().as_secs_f64())));
    ui.add_enabled_ui(!take.is_pinned && !own.is_busy, |ui| {
        let menu = ui.menu_button("Delete…", |ui| ui.button("Delete its frames for good").clicked());
        menu.response.widget_info(|| {
            egui::WidgetInfo::labeled(egui::WidgetType::Button, true, format!("Delete {}", take.title()))
        });
        (menu.inner == Some(true)).then(|| wish = Some(Wish::Delete));
    });
    shows_project.then(|| ui.weak(&take.project));
    wish
}
