//! The selected node's parameters, or else the project's controls and timeline.

mod number;
mod quality;
mod row;
mod value;

use eframe::egui::{self, RichText};
use flotsam_graph::{Command, Descriptor, Document, Node, Param, ParamSpec, Timeline, Value};

use super::action::Action;
use super::canvas::group_title;
use super::context::{Actions, PanelContext};
use super::scope::Owner;
use super::{theme, widgets};
use row::{Row, RowEditor, caption, value_width};

pub struct Inspector<'a> {
    pub context: PanelContext<'a>,
    pub actions: &'a mut Actions,
}

fn section(ui: &mut egui::Ui, title: &str, open: bool, contents: impl FnOnce(&mut egui::Ui)) {
    egui::CollapsingHeader::new(RichText::new(title).strong())
        .default_open(open)
        .show_unindented(ui, contents);
}

impl Inspector<'_> {
    pub fn show(&mut self, ui: &mut egui::Ui) {
        quality::show(ui, self.context, self.actions);
        ui.separator();
        egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            if self.context.scope.is_locked {
                ui.disable();
            }
            if let Some((name, node)) = self.context.active() {
                ui.push_id(name, |ui| self.node(ui, name, node));
                ui.separator();
            }
            let document = self.context.document();
            let is_project = self.context.scope.path.is_empty();
            section(ui, if is_project { "Controls" } else { "The group's parameters" }, true, |ui| {
                self.controls(ui, document)
            });
            if is_project {
                section(ui, "Timeline settings", self.context.selection.is_empty(), |ui| {
                    for spec in Timeline::specs() {
                        let set = document.timeline().get(spec.name);
                        let default = if spec.name == "end" {
                            Value::Number(self.context.status.timeline().end.into())
                        } else {
                            spec.default.clone()
                        };
                        let param = set.cloned().unwrap_or(default.into());
                        self.row(
                            ui,
                            &Row {
                                owner: &Owner::Timeline,
                                name: spec.name,
                                param,
                                is_set: set.is_some(),
                                spec: Some(&spec),
                            },
                        );
                    }
                });
            }
        });
    }

    fn row(&mut self, ui: &mut egui::Ui, row: &Row) {
        RowEditor { context: self.context, actions: self.actions }.show(ui, row);
    }

    fn controls(&mut self, ui: &mut egui::Ui, document: &Document) {
        for (name, param) in document.controls().iter().filter(|(name, _)| *name != quality::CONTROL) {
            let spec = document.control_spec(self.context.registry, name);
            self.row(
                ui,
                &Row {
                    owner: &Owner::Controls,
                    name,
                    param: param.clone(),
                    is_set: true,
                    spec: spec.as_deref(),
                },
            );
        }
        if document.controls().keys().all(|name| name == quality::CONTROL) {
            ui.weak("The arrow beside a parameter brings it here.");
        }
    }

    fn node(&mut self, ui: &mut egui::Ui, name: &str, node: &Node) {
        let registry = self.context.registry;
        let owner = Owner::Node(name.to_owned());
        let descriptor = registry.find(&node.type_id);
        ui.horizontal(|ui| {
            ui.label(
                RichText::new(
                    descriptor.map_or_else(|| group_title(&node.type_id), |found| found.title.into()),
                )
                .size(16.0)
                .strong(),
            );
            ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
                if ui
                    .selectable_label(node.bypass, "Bypass")
                    .on_hover_text("Leaves the node out. One that changes a shape passes it on unchanged.")
                    .clicked()
                {
                    self.actions
                        .commands
                        .push(Command::SetBypass { name: name.to_owned(), bypass: !node.bypass });
                }
                if let Some(descriptor) = descriptor {
                    self.presets(ui, &owner, descriptor);
                }
                if node.is_group() {
                    widgets::action_button(ui, "Enter", false, Action::Enter, self.context, self.actions);
                }
            });
        });
        if let Some(descriptor) = descriptor {
            ui.weak(descriptor.help);
        }
        ui.horizontal(|ui| {
            let label = caption(ui, "Name", theme::faint()).id;
            if let Some(to) = widgets::text_field(ui, name, value_width(ui), Some(label)) {
                self.actions.commands.push(Command::RenameNode { name: name.to_owned(), to: to.clone() });
                self.actions.select = Some(vec![to]);
            }
        });
        let inside = self
            .context
            .document()
            .definition(registry, &node.type_id)
            .and_then(Result::ok)
            .unwrap_or_default();
        let declared = descriptor
            .iter()
            .flat_map(|descriptor| &descriptor.params)
            .map(|spec| (spec.name, Some(spec.clone())));
        let exposed =
            inside.controls().keys().map(|name| (name.as_str(), inside.control_spec(registry, name)));
        let mut params: Vec<_> = declared.chain(exposed).collect();
        let unknown: Vec<_> =
            node.params.keys().filter(|set| params.iter().all(|(name, _)| name != set)).collect();
        params.extend(unknown.into_iter().map(|name| (name.as_str(), None)));
        params.retain(|(name, spec)| {
            node.params.contains_key(*name)
                || node.is_group()
                || spec.as_ref().is_none_or(|spec| self.is_relevant(&owner, node, spec))
        });
        let is_advanced = |spec: &Option<std::sync::Arc<ParamSpec>>| {
            descriptor.is_some() && spec.as_ref().is_some_and(|spec| spec.advanced)
        };
        let mut rows = |ui: &mut egui::Ui, advanced: bool| {
            for (name, spec) in params.iter().filter(|(_, spec)| is_advanced(spec) == advanced) {
                let Some(param) = self.context.param(node, name) else { continue };
                self.row(
                    ui,
                    &Row {
                        owner: &owner,
                        name,
                        param,
                        is_set: node.params.contains_key(*name),
                        spec: spec.as_deref(),
                    },
                );
            }
        };
        rows(ui, false);
        if params.iter().any(|(_, spec)| is_advanced(spec)) {
            let changed = params
                .iter()
                .filter(|(name, spec)| is_advanced(spec) && node.params.contains_key(*name))
                .count();
            let title =
                if changed == 0 { "Advanced".into() } else { format!("Advanced ({changed} changed)") };
            egui::CollapsingHeader::new(title).id_salt("advanced").show_unindented(ui, |ui| rows(ui, true));
        }
        self.wire_order(ui, name, node);
        let shown: Vec<&str> =
            params.iter().filter(|(_, spec)| !is_advanced(spec)).map(|(name, _)| *name).collect();
        self.other_problems(ui, name, &shown);
    }

    /// Whether a parameter has any effect, given the node's other parameters.
    fn is_relevant(&self, owner: &Owner, node: &Node, spec: &ParamSpec) -> bool {
        let value = |other: &str| {
            self.context.value(owner, other, &self.context.param(node, other)?, self.context.frame.into())
        };
        spec.only_if.as_ref().is_none_or(|(other, needed)| value(other).is_none_or(|value| value == *needed))
    }

    fn presets(&mut self, ui: &mut egui::Ui, owner: &Owner, descriptor: &Descriptor) {
        ui.menu_button("Presets", |ui| {
            for flotsam_graph::Preset { title, values } in &descriptor.presets {
                if ui.button(*title).clicked() {
                    self.actions.commands.extend(
                        values.iter().map(|(name, value)| owner.set(name, Some(Param::from(value.clone())))),
                    );
                }
            }
            // Some nodes have their presets as a parameter, so that the file says what was meant.
            for spec in descriptor.params.iter().filter(|spec| ["preset", "material"].contains(&spec.name)) {
                let flotsam_graph::Kind::Choice(choices) = &spec.kind else { continue };
                for choice in choices
                    .iter()
                    .filter(|choice| **choice != "custom")
                    .filter(|choice| ui.button(theme::title(choice)).clicked())
                {
                    let preset_params =
                        ["density", "viscosity", "surface_tension", "colour", "friction", "bounce"];
                    self.actions.commands.extend(preset_params.map(|name| owner.set(name, None)));
                    self.actions
                        .commands
                        .push(owner.set(spec.name, Some(Value::Text((*choice).into()).into())));
                }
            }
            if ui.button("Reset all").clicked() {
                self.actions.commands.extend(descriptor.params.iter().map(|spec| owner.set(spec.name, None)));
            }
        });
    }

    /// Lets the user reorder the wires of each input that has several.
    fn wire_order(&mut self, ui: &mut egui::Ui, name: &str, node: &Node) {
        for (input, wires) in node.inputs.iter().filter(|(_, wires)| wires.len() > 1) {
            egui::CollapsingHeader::new(format!("Order of {input} ({})", wires.len())).id_salt(input).show(
                ui,
                |ui| {
                    for (index, wire) in wires.iter().enumerate().take(100) {
                        ui.horizontal(|ui| {
                            let raise = ui.add_enabled(index > 0, egui::Button::new("⏶").small());
                            raise.widget_info(|| {
                                egui::WidgetInfo::labeled(
                                    egui::WidgetType::Button,
                                    true,
                                    format!("Raise {wire}"),
                                )
                            });
                            ui.label(wire.to_string());
                            if raise.clicked() {
                                let mut wires = wires.clone();
                                wires.swap(index - 1, index);
                                self.actions.commands.push(Command::SetWires {
                                    node: name.to_owned(),
                                    input: input.clone(),
                                    wires,
                                });
                            }
                        });
                    }
                },
            );
        }
    }

    /// Lists the node's problems that are not under one of the `shown` rows.
    fn other_problems(&mut self, ui: &mut egui::Ui, name: &str, shown: &[&str]) {
        let context = self.context;
        let compiled_name = self.context.scope.compiled_name(name);
        for problem in context.problems_of(name).take(20) {
            if problem.node() != Some(&compiled_name)
                || problem.field().is_none_or(|field| !shown.contains(&field))
            {
                let inner =
                    problem.node().and_then(|node| node.strip_prefix(&compiled_name)?.strip_prefix('/'));
                let prefix = [inner, problem.field()]
                    .into_iter()
                    .flatten()
                    .fold(String::new(), |all, part| format!("{all}{part}: "));
                ui.colored_label(theme::of_diagnostic(problem), format!("{prefix}{}", problem.message()));
                if let Some(request) = context.relink_request(problem)
                    && ui.button("Relink…").clicked()
                {
                    self.actions.request = Some(request);
                }
            }
        }
    }
}
