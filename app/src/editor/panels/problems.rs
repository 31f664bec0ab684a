//! Every problem, errors first. A click goes to its frame, its node and that node's place in the scene.

use eframe::egui::{self, RichText};

use crate::editor::context::{Actions, PanelContext};
use crate::editor::theme;

const MAX_SHOWN: usize = 100;

pub fn show(ui: &mut egui::Ui, context: PanelContext, actions: &mut Actions) {
    let mut problems: Vec<_> = context.status.diagnostics().collect();
    problems.sort_by_key(|problem| !problem.is_error());
    if problems.is_empty() {
        ui.weak("Nothing is wrong.");
    }
    egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        for problem in problems.into_iter().take(MAX_SHOWN) {
            let text = RichText::new(context.project.locate(problem.clone()).brief().to_string())
                .color(theme::of_diagnostic(problem));
            if ui
                .add(egui::Label::new(text).wrap().sense(egui::Sense::click()))
                .on_hover_cursor(egui::CursorIcon::PointingHand)
                .clicked()
            {
                actions.reveal = problem.node().map(str::to_owned);
                actions.go_to = problem.frame();
            }
            if let Some(request) = context.relink_request(problem)
                && ui.button("Find the file…").clicked()
            {
                actions.request = Some(request);
            }
        }
    });
}
