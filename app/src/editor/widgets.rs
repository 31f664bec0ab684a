//! Small widgets that several panels use.

use eframe::egui::text::{CCursor, CCursorRange};
use eframe::egui::{self, Color32, Pos2, Stroke, vec2};

use super::action::{Action, Keymap};
use super::context::{Actions, PanelContext};

pub fn menu_item(ui: &mut egui::Ui, action: Action, keymap: Keymap, is_on: bool) -> bool {
    let (title, keys) = keymap.describe(action, ui.ctx());
    ui.add(egui::Button::new(title).selected(is_on).shortcut_text(keys)).clicked()
}

pub fn action_button(
    ui: &mut egui::Ui,
    text: &str,
    is_on: bool,
    action: Action,
    context: PanelContext,
    actions: &mut Actions,
) {
    let response = ui.add(egui::Button::new(text).selected(is_on)).on_hover_ui(|ui| {
        let (title, keys) = context.preferences.keymap.describe(action, ui.ctx());
        ui.label(format!("{title}   {keys}").trim_end());
    });
    if response.clicked() {
        actions.chosen.push(action);
    }
}

/// egui counts a double click that comes soon after another click as a triple click.
pub fn is_double_clicked(response: &egui::Response) -> bool {
    response.double_clicked() || response.triple_clicked()
}

/// Gives the text field `id` the focus, with all of its `text` selected.
pub fn start_typing(ui: &egui::Ui, id: egui::Id, text: &str) {
    let mut state = egui::text_edit::TextEditState::default();
    state.cursor.set_char_range(Some(CCursorRange::two(CCursor::new(0), CCursor::new(text.chars().count()))));
    state.store(ui.ctx(), id);
    ui.memory_mut(|memory| memory.request_focus(id));
}

/// Rounds to so many significant digits.
pub fn rounded(number: f64, digits: usize) -> f64 {
    format!("{number:.*e}", digits - 1).parse::<f64>().unwrap_or(number) + 0.0
}

/// The largest of 1, 2 and 5 times a power of ten that is at most `limit`.
pub fn round_step(limit: f64) -> f64 {
    let power = 10f64.powf(limit.log10().floor());
    [5.0, 2.0].into_iter().map(|factor| factor * power).find(|step| *step <= limit).unwrap_or(power)
}

/// A probe's value to four digits.
pub fn reading(value: f64) -> String {
    if value.is_finite() {
        format!("{value:.*}", (3.0 - value.abs().log10().floor()).clamp(0.0, 6.0) as usize)
    } else {
        "none".into()
    }
}

pub fn diamond(painter: &egui::Painter, centre: Pos2, radius: f32, colour: Color32, filled: bool) {
    let corners = [vec2(0.0, -1.0), vec2(1.0, 0.0), vec2(0.0, 1.0), vec2(-1.0, 0.0)]
        .map(|corner| centre + radius * corner);
    painter.add(egui::Shape::convex_polygon(
        corners.into(),
        if filled { colour } else { Color32::TRANSPARENT },
        Stroke::new(1.0, colour),
    ));
}

/// A line of text that gives its new value when the user has finished typing, so that half a path is never tried.
pub fn text_field(ui: &mut egui::Ui, text: &str, width: f32, label: Option<egui::Id>) -> Option<String> {
    abbreviated_field(ui, text, text, width, label)
}

/// A [`text_field`] that shows `short` until it has the focus.
pub fn abbreviated_field(
    ui: &mut egui::Ui,
    text: &str,
    short: &str,
    width: f32,
    label: Option<egui::Id>,
) -> Option<String> {
    let id = ui.next_auto_id().with("draft");
    let kept = ui.data(|data| data.get_temp::<String>(id));
    let mut draft = kept.clone().unwrap_or_else(|| short.to_owned());
    let response = ui.add_sized(
        [width, ui.spacing().interact_size.y],
        egui::TextEdit::singleline(&mut draft).vertical_align(egui::Align::Center),
    );
    let response = label.into_iter().fold(response, egui::Response::labelled_by);
    if kept.is_none() && draft == short {
        text.clone_into(&mut draft);
    }
    let finished = response.lost_focus() && !ui.input(|input| input.key_pressed(egui::Key::Escape));
    let focused = response.has_focus();
    ui.data_mut(|data| {
        if focused {
            data.insert_temp(id, draft.clone());
        } else {
            data.remove::<String>(id);
        }
    });
    (finished && draft != text).then_some(draft)
}
