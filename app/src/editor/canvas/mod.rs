//! The node canvas. It draws the document as it is, and answers with commands.
//!
//! It is our own because no node-graph crate for egui can set the selection, tell which wire is under a node, or skip
//! the nodes that are out of view.

mod add_menu;
mod cards;
mod commands;
mod edits;
mod gestures;
mod layout;
mod paint;
mod state;

use eframe::egui::{self, Align2, FontId, Key, Rect, Sense, Shape, Stroke, StrokeKind, Vec2, vec2};
use flotsam_graph::{Command, Value, Wire};

use super::action::Action;
use super::context::{Actions, PanelContext};
use super::scope::Owner;
use super::{theme, widgets};
use add_menu::NodeChoice;
pub use cards::group_title;
use cards::{HEADER, Link, OUTPUT, WIDTH};
pub use layout::free_corner;
use paint::GraphPainter;
pub use state::Canvas;
use state::{Gesture, Renaming};

const BAR_HEIGHT: f32 = 28.0;

impl Canvas {
    pub fn show(&mut self, ui: &mut egui::Ui, context: PanelContext, actions: &mut Actions) {
        self.follow(context);
        let whole = ui.available_rect_before_wrap();
        let area = whole.with_min_y(whole.top() + BAR_HEIGHT);
        self.to_screen.translation += area.min - self.area.replace(area).unwrap_or(area).min;
        if !self.has_been_fitted || self.fitted_to.is_some_and(|size| size != area.size()) {
            self.fit(self.cards.bounds(|_| true));
            self.has_been_fitted = true;
            self.fitted_to = Some(area.size());
        }
        let response = ui.interact(area, ui.id().with("canvas"), Sense::click_and_drag());
        response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Other, true, "Canvas"));
        self.navigate(ui, &response, context);
        self.follow_pointer(ui, &response, context, actions);
        self.paint(ui, area, context);
        self.context_menu(&response, context, actions);
        self.bar(
            &mut ui.new_child(
                egui::UiBuilder::new().max_rect(whole.with_max_y(area.top()).shrink2(vec2(6.0, 0.0))),
            ),
            context,
            actions,
        );
        self.name_field(ui, context, actions);
        self.add_menu(ui.ctx(), context, actions);
    }

    fn paint(&self, ui: &egui::Ui, area: Rect, context: PanelContext) {
        let graph = GraphPainter::new(ui, area, self.to_screen, &self.cards, context);
        let painter = ui.painter_at(area);
        let gesture = self.drag.as_ref().map(|drag| &drag.gesture);
        let marked: Vec<Link> = match gesture {
            Some(Gesture::Move(moving, _)) => {
                self.insertion(moving).map(|insertion| insertion.link).into_iter().collect()
            }
            Some(Gesture::Cut(_, crossed)) => crossed.clone(),
            Some(Gesture::Wire(_, held)) => held.iter().copied().collect(),
            _ => Vec::new(),
        };
        graph.paint(&marked);
        if self.cards.all.is_empty() {
            painter.text(
                area.center(),
                Align2::CENTER_CENTER,
                "Press Tab here to add a node",
                FontId::proportional(15.0),
                theme::faint(),
            );
        }
        let pointer = ui.input(|input| input.pointer.latest_pos()).unwrap_or_default();
        match gesture {
            Some(&Gesture::Wire(from, _)) => {
                let at = self.to_screen.inverse() * pointer;
                let ends = [
                    self.target_pin(from, at).map_or(at, |pin| self.cards.pin_position(pin)),
                    self.cards.pin_position(from),
                ];
                graph.wire(
                    ends[from.side],
                    ends[1 - from.side],
                    theme::of_port(self.cards.port(from).port_type),
                );
            }
            Some(&Gesture::Box(origin)) => {
                let rect = Rect::from_two_pos(self.to_screen * origin, pointer);
                let colour = theme::accent();
                painter.rect(
                    rect,
                    0.0,
                    colour.gamma_multiply(0.12),
                    Stroke::new(1.0, colour),
                    StrokeKind::Inside,
                );
            }
            Some(Gesture::Cut(stroke, _)) => {
                painter.add(Shape::line(
                    stroke.iter().map(|&at| self.to_screen * at).collect(),
                    Stroke::new(1.5, theme::error()),
                ));
            }
            _ => {}
        }
    }

    /// The breadcrumbs of the groups that have been entered, and the commonest commands.
    fn bar(&self, ui: &mut egui::Ui, context: PanelContext, actions: &mut Actions) {
        ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
            for (text, action) in
                [("Fit", Action::FitNodes), ("Tidy", Action::Tidy), ("Add node", Action::AddNode)]
            {
                widgets::action_button(ui, text, false, action, context, actions);
            }
            ui.with_layout(egui::Layout::left_to_right(egui::Align::Center), |ui| {
                ui.set_clip_rect(ui.max_rect());
                let path = &context.scope.path;
                for (depth, name) in
                    ["Project"].into_iter().chain(path.iter().map(String::as_str)).enumerate()
                {
                    if depth > 0 {
                        ui.weak("›");
                    }
                    if ui.add(egui::Button::new(name).frame(depth < path.len())).clicked() {
                        actions.enter = Some(path[..depth].to_vec());
                    }
                }
                if context.scope.is_locked {
                    ui.weak("An asset, which is read-only here");
                }
            });
        });
    }

    fn context_menu(&mut self, response: &egui::Response, context: PanelContext, actions: &mut Actions) {
        if let Some(pointer) = response.interact_pointer_pos().filter(|_| response.secondary_clicked()) {
            let at = self.to_screen.inverse() * pointer;
            let pick_radius = 6.0 / self.to_screen.scaling;
            let wire = [Vec2::X, Vec2::Y].into_iter().find_map(|direction| {
                self.cards.crossed([at - pick_radius * direction, at + pick_radius * direction]).next()
            });
            match (self.cards.card_at(at), wire) {
                (Some(_), _) => {}
                (None, Some(link)) => return self.edit([self.cards.cut(link)], context, actions),
                (None, None) => return self.open_add_menu(pointer, None, context),
            }
        }
        response.context_menu(|ui| {
            use Action::{
                Bypass, Copy, Delete, Detach, Duplicate, Enter, Frame, Group, Rename, SaveAsset, Ungroup,
                View,
            };
            let of_group = [Enter, Ungroup, SaveAsset, Detach]
                .into_iter()
                .filter(|_| context.active().is_some_and(|(_, node)| node.is_group()));
            for action in
                [View, Bypass, Rename, Duplicate, Copy, Delete, Frame, Group].into_iter().chain(of_group)
            {
                if widgets::menu_item(ui, action, context.preferences.keymap, false) {
                    actions.chosen.push(action);
                }
            }
        });
    }

    fn name_field(&mut self, ui: &mut egui::Ui, context: PanelContext, actions: &mut Actions) {
        let Some(Renaming { name, mut typed }) = self.renaming.take() else { return };
        let Some(card) = self.cards.all.iter().find(|card| card.name == name) else { return };
        let id = ui.id().with(("rename", &name));
        let corner = self.to_screen * card.rect.min;
        if ui.ctx().read_response(id).is_none() {
            // The click that asked for the field would take its focus away.
            if ui.input(|input| input.pointer.any_click()) {
                self.renaming = Some(Renaming { name, typed });
                return ui.ctx().request_repaint();
            }
            widgets::start_typing(ui, id, &typed);
        }
        let rect = Rect::from_min_size(
            corner,
            vec2((card.rect.width() * self.to_screen.scaling).clamp(WIDTH, 400.0), HEADER),
        );
        if !ui.place(rect, egui::TextEdit::singleline(&mut typed).id(id)).lost_focus() {
            self.renaming = Some(Renaming { name, typed });
        } else if ui.input(|input| input.key_pressed(Key::Escape)) {
            // Escape drops what was typed.
        } else if card.is_annotation() {
            actions.commands.push(Owner::Node(name).set("text", Some(Value::Text(typed).into())));
        } else if typed != name {
            actions.select = Some(vec![typed.clone()]);
            self.edit([Command::RenameNode { name, to: typed }], context, actions);
        }
    }

    fn add_menu(&mut self, window: &egui::Context, context: PanelContext, actions: &mut Actions) {
        let Some(choice) = self.menu.as_mut().and_then(|menu| menu.search.show(window)) else { return };
        let Some(menu) = self.menu.take() else { return };
        let Some(NodeChoice { type_id, port }) = choice else { return };
        let (add, name) = edits::add(context.document(), &type_id, self.cards.free_spot_near(menu.place));
        let wire = menu.from.zip(port).map(|(pin, port)| {
            let other = self.cards.all[pin.card].name.clone();
            let other_port = self.cards.port_name(pin, &port);
            match pin.side {
                OUTPUT => {
                    Command::Connect { from: Wire::new(&other, &other_port), node: name.clone(), input: port }
                }
                _ => Command::Connect { from: Wire::new(&name, &port), node: other, input: other_port },
            }
        });
        self.edit([add].into_iter().chain(wire), context, actions);
        actions.select = Some(vec![name]);
        self.fitted_to = None;
    }
}
