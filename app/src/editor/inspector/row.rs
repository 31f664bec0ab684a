//! One parameter: its name, its value, its keys, and what is wrong with it.

use eframe::egui::{self, Color32, RichText, Sense, Stroke, vec2};
use flotsam_graph::{Command, Diagnostic, Ease, Keyframe, Kind, Param, ParamSpec, Value};

use super::value;
use crate::editor::context::{Actions, PanelContext};
use crate::editor::keyframes::with_key;
use crate::editor::request::FileRequest;
use crate::editor::scope::Owner;
use crate::editor::{theme, widgets};

const BUTTON_WIDTH: f32 = 16.0;

pub struct Row<'a> {
    pub owner: &'a Owner,
    pub name: &'a str,
    /// The parameter as it is written, or else its default.
    pub param: Param,
    pub is_set: bool,
    pub spec: Option<&'a ParamSpec>,
}

pub fn caption(ui: &mut egui::Ui, text: &str, colour: Color32) -> egui::Response {
    let size = vec2((0.3 * ui.available_width()).clamp(70.0, 130.0), ui.spacing().interact_size.y);
    let label = egui::Label::new(RichText::new(text).color(colour))
        .truncate()
        .show_tooltip_when_elided(false)
        .sense(Sense::click());
    let shown = ui.allocate_ui_with_layout(size, egui::Layout::left_to_right(egui::Align::Center), |ui| {
        ui.set_min_size(size);
        ui.add(label)
    });
    shown.inner
}

pub fn value_width(ui: &egui::Ui) -> f32 {
    (ui.available_width() - 2.0 * BUTTON_WIDTH - 8.0).max(60.0)
}

fn small_button(ui: &mut egui::Ui, label: String, help: &str) -> (egui::Response, Color32) {
    let response = ui.allocate_response(vec2(BUTTON_WIDTH, BUTTON_WIDTH + 4.0), Sense::CLICK);
    response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Button, true, &label));
    let colour = if response.hovered() { theme::strong() } else { theme::faint().gamma_multiply(0.8) };
    (response.on_hover_text(help), colour)
}

/// Draws rows, and turns their edits into commands.
pub struct RowEditor<'a> {
    pub context: PanelContext<'a>,
    pub actions: &'a mut Actions,
}

impl RowEditor<'_> {
    pub fn show(&mut self, ui: &mut egui::Ui, row: &Row) {
        let current = self.context.value(row.owner, row.name, &row.param, self.context.frame.into());
        let current =
            current.map(|value| row.spec.and_then(|spec| spec.accept(value.clone()).ok()).unwrap_or(value));
        let edited =
            ui.push_id(row.name, |ui| ui.horizontal(|ui| self.fields(ui, row, current.as_ref())).inner).inner;
        self.actions.is_tweak |= edited.is_some();
        self.actions.commands.extend(edited.map(|param| row.owner.set(row.name, Some(param))));
        // A control of the graph that is being edited is a parameter of the node that the graph is in.
        let holder = match row.owner {
            Owner::Node(node) => Some(self.context.scope.compiled_name(node)),
            _ => self.context.scope.prefix.strip_suffix('/').map(str::to_owned),
        };
        let is_about_row =
            |problem: &&Diagnostic| problem.node() == holder.as_deref() && problem.field() == Some(row.name);
        for problem in self.context.status.diagnostics().filter(is_about_row).take(3) {
            ui.colored_label(theme::of_diagnostic(problem), problem.message());
            if let Some(request) = self.context.relink_request(problem)
                && ui.button("Relink…").clicked()
            {
                self.actions.request = Some(request);
            }
        }
    }

    fn fields(&mut self, ui: &mut egui::Ui, row: &Row, current: Option<&Value>) -> Option<Param> {
        let label =
            caption(ui, &theme::title(row.name), if row.is_set { theme::text() } else { theme::faint() });
        let label = label.on_hover_ui(|ui| {
            ui.strong(theme::title(row.name));
            if let Some(spec) = row.spec {
                ui.label(spec.help);
                let liveness = if spec.live { "It acts at once while the scene plays." } else { "" };
                ui.weak([spec.range_text().as_str(), spec.unit, liveness].join("  ").trim());
            }
            ui.weak("Right-click to reset. Start a value with = for an expression.");
        });
        label.context_menu(|ui| self.menu(ui, row, current));
        let width = value_width(ui);
        let right = ui.cursor().left() + value_width(ui) + 4.0;
        let edited = ui.scope(|ui| match (&row.param, current) {
            (Param::Expr(source), _) => {
                ui.visuals_mut().override_text_color = Some(theme::accent());
                let shown = current
                    .map_or(format!("= {source}"), |current| format!("= {source}   ({})", brief(current)));
                let typed = widgets::abbreviated_field(ui, source, &shown, width, Some(label.id))?;
                let source = typed.trim().trim_start_matches('=').trim();
                let plain = flotsam_graph::read_quantity(source, row.spec.map_or("", |spec| spec.unit));
                Some(
                    plain.map_or_else(
                        |_| Param::Expr(source.to_owned()),
                        |number| Value::Number(number).into(),
                    ),
                )
            }
            (_, Some(current)) => value::show(ui, current, row.spec, width, row.name, label.id),
            _ => ui
                .add(egui::Label::new(row.param.to_string()).truncate())
                .clicked()
                .then(|| row.param.clone()),
        });
        ui.spacing_mut().item_spacing.x = 0.0;
        ui.add_space(right - ui.cursor().left());
        self.side_buttons(ui, row, current);
        match (edited.inner?, &row.param) {
            (Param::Value(value), Param::Keys(keys)) => {
                Some(Param::Keys(with_key(keys, self.context.frame.into(), value)))
            }
            (edited, _) => Some(edited),
        }
    }

    fn side_buttons(&mut self, ui: &mut egui::Ui, row: &Row, current: Option<&Value>) {
        match (row.spec, current) {
            (Some(&ParamSpec { kind: Kind::Path(extensions), .. }), _) => {
                let (response, colour) = small_button(ui, format!("Choose {}", row.name), "Choose a file");
                ui.painter().text(
                    response.rect.center(),
                    egui::Align2::CENTER_CENTER,
                    "…",
                    egui::FontId::proportional(14.0),
                    colour,
                );
                let request = FileRequest::ChooseFile {
                    within: self.context.scope.path.clone(),
                    owner: row.owner.clone(),
                    name: row.name.to_owned(),
                    extensions,
                };
                if response.clicked() {
                    self.actions.request = Some(request);
                }
            }
            (spec, Some(current))
                if spec.map_or(*row.owner != Owner::Timeline, |spec| spec.animated)
                    && !matches!(row.param, Param::Expr(_)) =>
            {
                let keyed = key_button(ui, row, self.context.frame.into(), current.clone());
                self.actions.commands.extend(keyed.map(|param| row.owner.set(row.name, Some(param))));
            }
            _ => ui.add_space(BUTTON_WIDTH),
        }
        let controls = self.context.document().controls();
        let is_linked = matches!(&row.param, Param::Expr(source) if controls.contains_key(source.trim()));
        if *row.owner != Owner::Controls && !is_linked {
            let help = if self.context.scope.path.is_empty() {
                "Make it a control of the project"
            } else {
                "Expose it on the group"
            };
            let (response, colour) = small_button(ui, format!("Promote {}", row.name), help);
            ui.painter().arrow(
                response.rect.center() + vec2(0.0, 5.0),
                vec2(0.0, -10.0),
                Stroke::new(1.2, colour),
            );
            if response.clicked() {
                self.actions.commands.extend(self.promotion(row));
            }
        }
    }

    /// The commands that make a parameter's value a new control, and link the parameter to it.
    fn promotion(&self, row: &Row) -> [Command; 2] {
        let names =
            [row.name.to_owned()].into_iter().chain((2..).map(|number| format!("{}_{number}", row.name)));
        // A group's control must not hide one of the project's that the group uses.
        let is_free = |name: &String| {
            [self.context.document(), self.context.project]
                .iter()
                .all(|graph| !graph.controls().contains_key(name))
        };
        let control = names.into_iter().find(is_free).unwrap_or_default();
        [
            Owner::Controls.set(&control, Some(row.param.clone())),
            row.owner.set(row.name, Some(Param::Expr(control))),
        ]
    }

    fn menu(&mut self, ui: &mut egui::Ui, row: &Row, current: Option<&Value>) {
        let mut menu_item = |text: &str, param: Option<Param>| {
            if ui.button(text).clicked() {
                self.actions.commands.push(row.owner.set(row.name, param));
            }
        };
        menu_item(if *row.owner == Owner::Controls { "Remove" } else { "Reset" }, None);
        match (&row.param, current) {
            (Param::Value(value), _) => {
                menu_item("Write an expression", Some(Param::Expr(value.to_string())))
            }
            (_, Some(current)) => menu_item("Keep only the present value", Some(current.clone().into())),
            _ => {}
        }
        if let Param::Keys(keys) = &row.param {
            for (text, ease) in [
                ("Make keys linear", Ease::Linear),
                ("Make keys smooth", Ease::Smooth),
                ("Make keys step", Ease::Step),
            ] {
                menu_item(
                    text,
                    Some(Param::Keys(
                        keys.iter().map(|key| Keyframe::new(key.frame, key.value.clone(), ease)).collect(),
                    )),
                );
            }
        }
    }
}

fn brief(value: &Value) -> String {
    match value {
        Value::Number(number) => widgets::rounded(*number, 4).to_string(),
        Value::Vector(parts) => parts.map(|part| widgets::rounded(part, 3).to_string()).join(", "),
        other => other.to_string(),
    }
}

/// Adds a key at `frame`, or takes away the one that is there.
fn key_button(ui: &mut egui::Ui, row: &Row, frame: f64, value: Value) -> Option<Param> {
    let keys = if let Param::Keys(keys) = &row.param { keys.as_slice() } else { &[] };
    let is_keyed_here = keys.iter().any(|key| key.frame == frame);
    let (response, colour) = small_button(
        ui,
        format!("Key {}", row.name),
        if is_keyed_here { "Remove the key on this frame" } else { "Set a key on this frame" },
    );
    widgets::diamond(
        ui.painter(),
        response.rect.center(),
        4.5,
        if keys.is_empty() { colour } else { theme::warning() },
        is_keyed_here,
    );
    response.clicked().then(|| match keys.len() {
        _ if !is_keyed_here => Param::Keys(with_key(keys, frame, value)),
        1 => value.into(),
        _ => Param::Keys(keys.iter().filter(|key| key.frame != frame).cloned().collect()),
    })
}
