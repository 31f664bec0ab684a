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
use eframe::egui_wgpu::RenderState;
use egui_tiles::{SimplificationOptions, TabState, TileId, Tiles, UiResponse};
use flotsam_nodes::Graphics;

use super::action::{Action, Pane};
use super::canvas::Canvas;
use super::context::{Actions, PanelContext};
use super::engine::ViewOptions;
use super::inspector::Inspector;
use super::preferences::Preferences;
use super::search::Search;
use super::start::StartScreen;
use super::theme;
use super::viewport::Viewport;
use curves::CurveEditor;
pub use dock::Dock;

/// The state of the docked panels, and of the pop-ups over them.
pub struct Panels {
    pub dock: Dock,
    pub viewport: Viewport,
    pub canvas: Canvas,
    curves: CurveEditor,
    pub start_screen: Option<StartScreen>,
    pub palette: Option<Search<Action>>,
    /// The panels that were drawn in the last pass.
    shown: Vec<Pane>,
    pub hovered: Option<Pane>,
}

impl Panels {
    pub fn new(viewport: Viewport, layout: &serde_json::Value) -> Self {
        Self {
            dock: Dock::new(layout),
            viewport,
            canvas: Canvas::default(),
            curves: CurveEditor::default(),
            start_screen: None,
            palette: None,
            shown: Vec::new(),
            hovered: None,
        }
    }

    pub fn reset_for_new_project(&mut self) {
        self.canvas = Canvas::default();
        self.curves = CurveEditor::default();
        self.viewport.camera = None;
        self.viewport.section = None;
        self.start_screen = None;
    }

    /// Draws in another window from now on. The old window's textures are dropped.
    pub fn move_to(&mut self, state: Option<&RenderState>, graphics: &Graphics) {
        self.viewport.move_to(state, graphics);
        if let Some(screen) = &mut self.start_screen {
            *screen = StartScreen::default();
        }
    }

    pub fn is_shown(&self, pane: Pane) -> bool {
        self.shown.contains(&pane)
    }

    /// Whether a pop-up or a gesture has the keyboard, so that keys are no shortcuts.
    pub fn has_keyboard(&self) -> bool {
        self.start_screen.is_some() || self.palette.is_some() || self.canvas.is_busy()
    }

    /// What the panels that are shown need from the engine.
    pub fn view_options(&self) -> ViewOptions {
        ViewOptions {
            picture: None,
            view_mode: self.viewport.view_mode,
            section: self.viewport.section,
            ledgers: self.is_shown(Pane::Ledger),
            plots: self.is_shown(Pane::Plots),
        }
    }

    pub fn show(&mut self, ui: &mut egui::Ui, context: PanelContext, actions: &mut Actions) {
        let mut behavior = DockBehavior {
            context,
            actions,
            viewport: &mut self.viewport,
            canvas: &mut self.canvas,
            curves: &mut self.curves,
            shown: Vec::new(),
            hovered: None,
        };
        self.dock.0.ui(&mut behavior, ui);
        self.shown = behavior.shown;
        self.hovered = behavior.hovered;
    }

    pub fn show_popups(
        &mut self,
        window: &egui::Context,
        preferences: &mut Preferences,
        actions: &mut Actions,
    ) {
        if let Some(chosen) = self.palette.as_mut().and_then(|palette| palette.show(window)) {
            self.palette = None;
            actions.chosen.extend(chosen);
        }
        if let Some(request) = self.start_screen.as_mut().and_then(|screen| screen.show(window, preferences))
        {
            self.start_screen = None;
            actions.request = request;
        }
    }
}

/// Draws the panes for `egui_tiles`, during one pass.
struct DockBehavior<'a> {
    context: PanelContext<'a>,
    actions: &'a mut Actions,
    viewport: &'a mut Viewport,
    canvas: &'a mut Canvas,
    curves: &'a mut CurveEditor,
    shown: Vec<Pane>,
    hovered: Option<Pane>,
}

impl egui_tiles::Behavior<Pane> for DockBehavior<'_> {
    fn pane_ui(&mut self, ui: &mut egui::Ui, _: TileId, pane: &mut Pane) -> UiResponse {
        let context = self.context;
        let whole = ui.max_rect();
        self.shown.push(*pane);
        if ui.rect_contains_pointer(whole) {
            self.hovered = Some(*pane);
        }
        ui.set_clip_rect(whole);
        ui.painter().rect_filled(whole, 0.0, theme::panel());
        let margin = if matches!(pane, Pane::Viewport | Pane::Canvas) { 0.0 } else { 7.0 };
        let ui = &mut ui.new_child(egui::UiBuilder::new().max_rect(whole.shrink(margin)));
        match pane {
            Pane::Viewport => self.viewport.show(ui, context, self.actions),
            Pane::Canvas => self.canvas.show(ui, context, self.actions),
            Pane::Inspector => Inspector { context, actions: self.actions }.show(ui),
            Pane::Curves => self.curves.show(ui, context, self.actions),
            Pane::Plots => plots::show(ui, context, self.actions),
            Pane::Ledger => ledger::show(ui, context),
            Pane::Problems => problems::show(ui, context, self.actions),
            Pane::Takes => takes::show(ui, context.takes, self.actions),
            Pane::Pipeline => pipeline::show(ui, context.status, self.actions),
        }
        UiResponse::None
    }

    fn tab_title_for_pane(&mut self, pane: &Pane) -> egui::WidgetText {
        let status = self.context.status;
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
        response.context_menu(|ui| {
            if ui.button("Close").clicked() {
                tiles.remove(tile);
            }
        });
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
