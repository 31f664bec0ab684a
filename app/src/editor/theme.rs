//! Colours and spacing, dark and light.

use std::cell::Cell;

use eframe::egui::{self, Color32, CornerRadius, Stroke};
use flotsam_graph::{Diagnostic, Lane, PortType};

thread_local! {
    /// Whether the window that this thread draws has the light theme.
    static IS_LIGHT: Cell<bool> = const { Cell::new(false) };
}

macro_rules! colours {
    ($($name:ident: $dark:expr, $light:expr;)*) => {$(
        pub fn $name() -> Color32 {
            let [red, green, blue] = if IS_LIGHT.get() { $light } else { $dark };
            Color32::from_rgb(red, green, blue)
        }
    )*};
}

colours! {
    accent: [86, 176, 240], [16, 102, 186];
    error: [244, 112, 104], [190, 36, 32];
    warning: [238, 190, 88], [150, 98, 0];
    baked: [98, 196, 136], [24, 128, 72];
    preview: [250, 140, 60], [204, 84, 0];
    strong: [255, 255, 255], [0, 0, 0];
    text: [222, 226, 233], [32, 36, 44];
    faint: [146, 153, 166], [92, 99, 112];
    panel: [33, 36, 42], [238, 240, 244];
    well: [23, 25, 30], [214, 218, 225];
    raised: [47, 51, 60], [253, 253, 255];
    line: [62, 67, 78], [184, 190, 200];
    chosen: [44, 100, 148], [158, 200, 240];
}

/// The colours of the X, Y and Z axes.
pub const AXES: [Color32; 3] =
    [Color32::from_rgb(240, 84, 84), Color32::from_rgb(104, 200, 72), Color32::from_rgb(72, 140, 250)];

pub fn of_port(port_type: PortType) -> Color32 {
    let [red, green, blue] = port_type.colour;
    Color32::from_rgb(red, green, blue).lerp_to_gamma(Color32::BLACK, if IS_LIGHT.get() { 0.22 } else { 0.0 })
}

pub fn of_lane(lane: Lane) -> Color32 {
    if lane == Lane::Gpu { baked() } else { accent() }
}

pub fn of_diagnostic(diagnostic: &Diagnostic) -> Color32 {
    if diagnostic.is_error() { error() } else { warning() }
}

pub fn install(window: &egui::Context, is_light: bool) {
    IS_LIGHT.set(is_light);
    let theme = if is_light { egui::Theme::Light } else { egui::Theme::Dark };
    window.set_theme(theme);
    window.style_mut_of(theme, |style| {
        style.spacing.item_spacing = egui::vec2(6.0, 5.0);
        style.spacing.button_padding = egui::vec2(8.0, 3.0);
        style.spacing.interact_size.y = 21.0;
        style.spacing.scroll = egui::style::ScrollStyle::solid();
        style.interaction.selectable_labels = false;
        let visuals = &mut style.visuals;
        visuals.panel_fill = panel();
        visuals.window_fill = panel();
        visuals.extreme_bg_color = well();
        visuals.window_stroke = Stroke::new(1.0, line());
        visuals.weak_text_color = Some(faint());
        visuals.selection.bg_fill = chosen();
        visuals.selection.stroke = Stroke::new(1.0, strong());
        visuals.error_fg_color = error();
        visuals.warn_fg_color = warning();
        let widgets = &mut visuals.widgets;
        widgets.noninteractive.bg_stroke = Stroke::new(1.0, well());
        let fills = [panel(), raised(), line(), line().lerp_to_gamma(text(), 0.1), raised()];
        let states = [
            &mut widgets.noninteractive,
            &mut widgets.inactive,
            &mut widgets.hovered,
            &mut widgets.active,
            &mut widgets.open,
        ];
        for (state, fill) in states.into_iter().zip(fills) {
            state.bg_fill = fill;
            state.weak_bg_fill = fill;
            state.corner_radius = CornerRadius::same(4);
            state.fg_stroke.color = text();
        }
        widgets.active.fg_stroke.color = strong();
    });
}

/// A name from a descriptor or a file, as a label: `flip_ratio` becomes "Flip ratio".
pub fn title(name: &str) -> String {
    let mut letters = name.chars().map(|c| if c == '_' { ' ' } else { c });
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
