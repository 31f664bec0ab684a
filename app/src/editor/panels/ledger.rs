//! Where every litre is, at the playhead.

use eframe::egui::{self, vec2};

use crate::editor::context::PanelContext;
use crate::editor::theme;

const ENTRIES: [(&str, &str); 5] = [
    ("Emitted", "By fills, inflows and nozzles. The other four add up to it"),
    ("Drained", "Taken by drains"),
    ("Escaped", "Gone through open sides"),
    ("Held", "The space that the rest takes up"),
    ("Lost", "What that space is short of, which is the solver's error"),
];

pub fn show(ui: &mut egui::Ui, context: PanelContext) {
    let ledgers = context.status.view.as_ref().map_or(&[][..], |view| &view.ledgers);
    if ledgers.is_empty() {
        ui.weak("The litres of a liquid are accounted for here.");
    }
    egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        for (node, litres) in ledgers {
            ui.strong(node);
            let emitted = litres[0].max(1e-12);
            let width = (ui.available_width() - 260.0).max(20.0);
            egui::Grid::new(node).min_col_width(70.0).show(ui, |ui| {
                for ((title, help), amount) in ENTRIES.iter().zip(litres) {
                    ui.label(*title).on_hover_text(*help);
                    ui.monospace(format!(
                        "{amount:.*} L",
                        (3.0 - emitted.log10().floor()).clamp(0.0, 9.0) as usize
                    ));
                    ui.weak(format!("{:.1}%", 100.0 * amount / emitted));
                    let (_, rect) =
                        ui.allocate_space(vec2(width * (amount / emitted).abs().min(1.0) as f32, 10.0));
                    ui.painter().rect_filled(
                        rect,
                        2.0,
                        if *title == "Lost" { theme::warning() } else { theme::accent() },
                    );
                    ui.end_row();
                }
            });
        }
    });
}
