//! The widget for each kind of value.

use eframe::egui;
use flotsam_graph::{Kind, Param, ParamSpec, Value};

use super::number::{Entry, NumberField};
use crate::editor::theme;
use crate::editor::widgets::{abbreviated_field, text_field};

/// Shows `value` in `width` points, and returns what the user made of it. `spec` is missing for a control that no
/// parameter uses directly.
pub fn show(
    ui: &mut egui::Ui,
    value: &Value,
    spec: Option<&ParamSpec>,
    width: f32,
    name: &str,
    label: egui::Id,
) -> Option<Param> {
    let mut edited = value.clone();
    let text = |ui: &mut egui::Ui, text: &str| text_field(ui, text, width, Some(label));
    let typed = |text: String| {
        text.strip_prefix('=')
            .map_or_else(|| Value::Text(text.clone()).into(), |source| Param::Expr(source.into()))
    };
    match (spec.map(|spec| &spec.kind), &mut edited) {
        (_, Value::Bool(flag)) => {
            ui.add(egui::Checkbox::without_text(flag)).labelled_by(label);
        }
        (Some(Kind::Label), Value::Number(_) | Value::Text(_)) => {
            let shown = if let Value::Text(label) = value { label.clone() } else { value.to_string() };
            return text(ui, &shown).map(|entry| {
                entry.parse().map_or_else(|_| typed(entry), |number| Value::Number(number).into())
            });
        }
        (_, Value::Number(number)) => {
            match (NumberField { number: *number, spec, label: format!("{name} value"), width, axis: None })
                .show(ui)?
            {
                Entry::Number(entered) => *number = entered,
                Entry::Expression(source) => return Some(Param::Expr(source)),
            }
        }
        (Some(Kind::Colour), Value::Vector(colour)) => {
            let mut bytes = colour.map(|part| (part * 255.0).round() as u8);
            ui.spacing_mut().interact_size.x = width;
            if ui.color_edit_button_srgb(&mut bytes).changed() {
                *colour = bytes.map(|part| (f64::from(part) / 0.255).round() / 1000.0);
            }
        }
        (_, Value::Vector(vector)) => return parts(ui, *vector, spec, width, name),
        (Some(Kind::Choice(choices)), Value::Text(chosen)) => {
            let menu = egui::ComboBox::from_id_salt(label)
                .width(width)
                .height(320.0)
                .selected_text(theme::title(chosen));
            let shown = menu.show_ui(ui, |ui| {
                for choice in choices.iter() {
                    ui.selectable_value(chosen, (*choice).to_owned(), theme::title(choice));
                }
            });
            shown.response.widget_info(|| {
                egui::WidgetInfo::labeled(egui::WidgetType::ComboBox, true, format!("{name} value"))
            });
        }
        (Some(Kind::Path(_)), Value::Text(path)) => {
            // The end of a path says the most.
            let hidden = path.chars().count().saturating_sub((width / 7.5) as usize);
            let tail: String = "…".chars().take(hidden).chain(path.chars().skip(hidden)).collect();
            return abbreviated_field(ui, path, &tail, width, Some(label))
                .map(|path| Value::Text(path).into());
        }
        (_, Value::Text(words)) => return text(ui, words).map(typed),
        (_, Value::Words(words)) => {
            let split = |all: String| {
                all.split(',').map(str::trim).filter(|word| !word.is_empty()).map(str::to_owned).collect()
            };
            return text(ui, &words.join(", ")).map(|all| Value::Words(split(all)).into());
        }
    }
    (edited != *value).then(|| edited.into())
}

fn parts(
    ui: &mut egui::Ui,
    vector: [f64; 3],
    spec: Option<&ParamSpec>,
    width: f32,
    name: &str,
) -> Option<Param> {
    ui.spacing_mut().item_spacing.x = 3.0;
    let part = |axis: usize| {
        let label = format!("{name} {}", ["x", "y", "z"][axis]);
        let entry =
            NumberField { number: vector[axis], spec, label, width: (width - 6.0) / 3.0, axis: Some(axis) }
                .show(ui)?;
        let mut numbers = vector;
        let mut texts = vector.map(|part| part.to_string());
        Some(match entry {
            Entry::Number(number) => {
                numbers[axis] = number;
                Value::Vector(numbers).into()
            }
            Entry::Expression(source) => {
                texts[axis] = source;
                Param::Expr(format!("({})", texts.join(", ")))
            }
        })
    };
    [0, 1, 2].map(part).into_iter().flatten().next()
}
