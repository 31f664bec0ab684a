//! Every problem, errors first. A click goes to its frame, its node and that node's place in the scene.

use eframe::egui::{self, RichText};

use crate::editor::dialogs::Request;
use crate::editor::scope::{Actions, Seen};
use crate::editor::theme;

const MOST_SHOWN: usize = 100;

pub fn show(ui: &mut egui::Ui, seen: Seen, actions: &mut Actions) {
    let mut problems: Vec<_> = seen.status.diagnostics().collect();
    problems.sort_by_key(|problem| !problem.is_error());
    problems.is_empty().then(|| ui.weak("Nothing is wrong."));
    egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        for problem in problems.into_iter().take(MOST_SHOWN) {
            let text = RichText::new(seen.project.locate(problem.clone()).brief().to_string())
                .color(theme::of_diagnostic(problem));
            if ui
                .add(egui::Label::new(text).wrap().sense(egui::Sense::click()))
                .on_hover_cursor(egui::CursorIcon::PointingHand)
                .clicked()
            {
                actions.reveal = problem.node().map(str::to_owned);
                actions.go_to = problem.frame();
            }
            if let Some(request) = Request::to_relink(problem, seen) {
                ui.button("Find the file…").clicked().then(|| actions.request = Some(request));
            }
        }
    });
}
