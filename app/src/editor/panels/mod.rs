//! The panels that dock.

mod chart;
mod curves;
mod dock;
mod ledger;
mod pipeline;
mod plots;
mod problems;
mod takes;

use eframe::egui::{self, Color32, RichText, Visuals};
use egui_tiles::{SimplificationOptions, TabState, TileId, Tiles, UiResponse};

use super::canvas::Canvas;
use super::inspector::Inspector;
use super::scope::{Actions, Seen};
use super::takes::Shelf;
use super::theme;
use super::viewport::Viewport;
pub use curves::Curves;
pub use dock::Dock;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pane {
    Viewport,
    Canvas,
    Inspector,
    Curves,
    Plots,
    Ledger,
    Problems,
    Pipeline,
    Takes,
}

impl Pane {
    const ALL: [Self; 9] = [
        Self::Viewport,
        Self::Canvas,
        Self::Inspector,
        Self::Curves,
        Self::Plots,
        Self::Ledger,
        Self::Problems,
        Self::Pipeline,
        Self::Takes,
    ];

    /// Saved layouts go by it.
    fn title(self) -> &'static str {
        ["Viewport", "Nodes", "Inspector", "Curves", "Plots", "Ledger", "Problems", "Pipeline", "Takes"]
            [self as usize]
    }
}

/// The panels during one pass.
pub struct Panels<'a> {
    pub seen: Seen<'a>,
    pub actions: &'a mut Actions,
    pub viewport: &'a mut Viewport,
    pub canvas: &'a mut Canvas,
    pub curves: &'a mut Curves,
    pub shelf: &'a mut Shelf,
    /// Those that were drawn, and the one under the pointer.
    pub shown: Vec<Pane>,
    pub hovered: Option<Pane>,
}

impl egui_tiles::Behavior<Pane> for Panels<'_> {
    fn pane_ui(&mut self, ui: &mut egui::Ui, _: TileId, pane: &mut Pane) -> UiResponse {
        let seen = self.seen;
        let whole = ui.max_rect();
        self.shown.push(*pane);
        self.hovered = ui.rect_contains_pointer(whole).then_some(*pane).or(self.hovered);
        ui.set_clip_rect(whole);
        ui.painter().rect_filled(whole, 0.0, theme::panel());
        let margin = if matches!(pane, Pane::Viewport | Pane::Canvas) { 0.0 } else { 7.0 };
        let ui = &mut ui.new_child(egui::UiBuilder::new().max_rect(whole.shrink(margin)));
        match pane {
            Pane::Viewport => self.viewport.show(ui, seen, &self.shelf.rivals, self.actions),
            Pane::Canvas => self.canvas.show(ui, seen, self.actions),
            Pane::Inspector => Inspector { seen, actions: self.actions }.show(ui),
            Pane::Curves => self.curves.show(ui, seen, self.actions),
            Pane::Plots => plots::show(ui, seen, self.actions),
            Pane::Ledger => ledger::show(ui, seen),
            Pane::Problems => problems::show(ui, seen, self.actions),
            Pane::Takes => takes::show(ui, self.shelf, self.actions),
            Pane::Pipeline => pipeline::show(ui, seen.status, self.actions),
        }
        UiResponse::None
    }

    fn tab_title_for_pane(&mut self, pane: &Pane) -> egui::WidgetText {
        let status = self.seen.status;
        match status
            .diagnostics()
            .max_by_key(|problem| problem.severity())
            .filter(|_| *pane == Pane::Problems)
        {
            Some(worst) => RichText::new(format!("Problems ({})", status.diagnostics().count()))
                .color(theme::of_diagnostic(worst))
                .into(),
            None => pane.title().into(),
        }
    }

    fn on_tab_button(
        &mut self,
        tiles: &mut Tiles<Pane>,
        tile: TileId,
        response: egui::Response,
    ) -> egui::Response {
        response.context_menu(|ui| _ = ui.button("Close").clicked().then(|| tiles.remove(tile)));
        response
    }

    fn simplification_options(&self) -> SimplificationOptions {
        SimplificationOptions { all_panes_must_have_tabs: true, ..Default::default() }
    }

    fn tab_bar_height(&self, _: &egui::Style) -> f32 {
        22.0
    }

    fn gap_width(&self, _: &egui::Style) -> f32 {
        3.0
    }

    fn min_size(&self) -> f32 {
        70.0
    }

    fn tab_bar_color(&self, _: &Visuals) -> Color32 {
        theme::well()
    }

    fn tab_outline_stroke(&self, _: &Visuals, _: &Tiles<Pane>, _: TileId, _: &TabState) -> egui::Stroke {
        egui::Stroke::NONE
    }

    fn tab_text_color(&self, _: &Visuals, _: &Tiles<Pane>, _: TileId, state: &TabState) -> Color32 {
        if state.active { theme::strong() } else { theme::faint() }
    }
}
