//! The node canvas. It draws the document as it is, and answers with commands.
//!
//! It is our own because no node-graph crate for egui can set the selection, tell which wire is under a node, or skip
//! the nodes that are out of view.

mod add_menu;
mod cards;
mod edits;
mod gestures;
mod layout;
mod orders;
mod paint;

use std::sync::Arc;

use eframe::egui::emath::TSTransform;
use eframe::egui::{self, Align2, FontId, Key, Pos2, Rect, Sense, Shape, Stroke, StrokeKind, Vec2, vec2};
use flotsam_graph::{Command, Document, Registry, Value, Wire};

use super::keymap::Action;
use super::scope::{Actions, Owner, Seen};
use super::search::Search;
use super::{theme, widgets};
use add_menu::Offer;
pub use cards::group_title;
use cards::{Cards, Form, HEADER, INPUT, Link, OUTPUT, Pin, WIDTH};
use gestures::Gesture;
use paint::Easel;

const ZOOM: (f32, f32) = (0.06, 2.0);
/// The height of the bar over the canvas.
const BAR: f32 = 28.0;

struct AddMenu {
    search: Search<Offer>,
    place: Pos2,
    /// The pin of the loose wire that it was opened by.
    from: Option<Pin>,
}

#[derive(Default)]
pub struct Canvas {
    cards: Cards,
    /// What the cards were made from.
    shown: Option<Arc<Document>>,
    area: Option<Rect>,
    to_screen: TSTransform,
    /// The size that the view was last fitted to, until the user moves it. It is fitted again when that changes.
    fitted_to: Option<Vec2>,
    has_been_fitted: bool,
    /// A button that is down, until that becomes a gesture.
    press: Option<(Pos2, egui::PointerButton)>,
    /// With the place where it began.
    gesture: Option<(Gesture, Pos2)>,
    menu: Option<AddMenu>,
    /// The node whose name or text is being typed, and that so far.
    renaming: Option<(String, String)>,
}

/// Below all the nodes of a graph, at their left.
pub fn free_corner(document: &Document, registry: &Registry) -> Pos2 {
    let all = Cards::new(document, registry).bounds(|_| true);
    if all.is_finite() { all.left_bottom() + vec2(0.0, 40.0) } else { Pos2::ZERO }
}

impl Canvas {
    /// Whether it has the keyboard.
    pub fn is_busy(&self) -> bool {
        self.menu.is_some() || self.gesture.is_some()
    }

    /// Fits the view to the nodes when they are next drawn.
    pub fn refit(&mut self) {
        self.has_been_fitted = false;
    }

    fn follow(&mut self, seen: Seen) {
        if !self
            .shown
            .replace(seen.scope.document.clone())
            .is_some_and(|shown| Arc::ptr_eq(&shown, &seen.scope.document))
        {
            // These hold the places of cards.
            self.gesture = None;
            self.menu.take_if(|menu| menu.from.is_some());
            self.cards = Cards::new(seen.document(), seen.registry);
        }
    }

    fn edit(&mut self, commands: impl IntoIterator<Item = Command>, seen: Seen, actions: &mut Actions) {
        actions.commands.extend(self.cards.pin_down(seen.document()).into_iter().chain(commands));
        // If the edit is refused, cards that a drag has moved go back.
        self.shown = None;
    }

    pub fn show(&mut self, ui: &mut egui::Ui, seen: Seen, actions: &mut Actions) {
        self.follow(seen);
        let whole = ui.available_rect_before_wrap();
        let area = whole.with_min_y(whole.top() + BAR);
        self.to_screen.translation += area.min - self.area.replace(area).unwrap_or(area).min;
        if !self.has_been_fitted || self.fitted_to.is_some_and(|size| size != area.size()) {
            self.fit(self.cards.bounds(|_| true));
            self.has_been_fitted = true;
            self.fitted_to = Some(area.size());
        }
        let response = ui.interact(area, ui.id().with("canvas"), Sense::click_and_drag());
        response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Other, true, "Canvas"));
        self.navigate(ui, &response, seen);
        self.follow_pointer(ui, &response, seen, actions);
        self.paint(ui, area, seen);
        self.context_menu(&response, seen, actions);
        self.bar(
            &mut ui.new_child(
                egui::UiBuilder::new().max_rect(whole.with_max_y(area.top()).shrink2(vec2(6.0, 0.0))),
            ),
            seen,
            actions,
        );
        self.name_field(ui, seen, actions);
        self.add_menu(ui.ctx(), seen, actions);
    }

    fn fit(&mut self, rect: Rect) {
        let Some(area) = self.area else { return };
        let all =
            if rect.is_finite() { rect.expand(26.0) } else { Rect::from_min_size(Pos2::ZERO, area.size()) };
        let scale = (area.size() / all.size()).min_elem().clamp(ZOOM.0, 1.0);
        self.to_screen = TSTransform::new(area.center().to_vec2() - scale * all.center().to_vec2(), scale);
        self.fitted_to = None;
    }

    fn paint(&self, ui: &egui::Ui, area: Rect, seen: Seen) {
        let easel = Easel::new(ui, (area, self.to_screen), &self.cards, seen);
        let painter = ui.painter_at(area);
        let gesture = self.gesture.as_ref().map(|(gesture, _)| gesture);
        let marked: Vec<Link> = match gesture {
            Some(Gesture::Move(moving, _)) => {
                self.insertion(moving).map(|(link, _)| link).into_iter().collect()
            }
            Some(Gesture::Cut(_, crossed)) => crossed.clone(),
            Some(Gesture::Wire(_, held)) => held.iter().copied().collect(),
            _ => Vec::new(),
        };
        easel.paint(&marked);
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
                let ends =
                    [self.landing(from, at).map_or(at, |pin| self.cards.place(pin)), self.cards.place(from)];
                easel.wire(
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

    /// The way into the groups, and the commonest commands.
    fn bar(&self, ui: &mut egui::Ui, seen: Seen, actions: &mut Actions) {
        ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
            for (text, action) in
                [("Fit", Action::FitNodes), ("Tidy", Action::Tidy), ("Add node", Action::AddNode)]
            {
                widgets::action_button(ui, text, false, action, seen, actions);
            }
            ui.with_layout(egui::Layout::left_to_right(egui::Align::Center), |ui| {
                ui.set_clip_rect(ui.max_rect());
                let path = &seen.scope.path;
                for (depth, name) in
                    ["Project"].into_iter().chain(path.iter().map(String::as_str)).enumerate()
                {
                    (depth > 0).then(|| ui.weak("›"));
                    ui.add(egui::Button::new(name).frame(depth < path.len()))
                        .clicked()
                        .then(|| actions.enter = Some(path[..depth].to_vec()));
                }
                seen.scope.is_locked.then(|| ui.weak("An asset, which is read-only here"));
            });
        });
    }

    fn context_menu(&mut self, response: &egui::Response, seen: Seen, actions: &mut Actions) {
        if let Some(pointer) = response.interact_pointer_pos().filter(|_| response.secondary_clicked()) {
            let at = self.to_screen.inverse() * pointer;
            let reach = 6.0 / self.to_screen.scaling;
            let wire = [Vec2::X, Vec2::Y]
                .into_iter()
                .find_map(|way| self.cards.crossed([at - reach * way, at + reach * way]).next());
            match (self.cards.card_at(at), wire) {
                (Some(_), _) => {}
                (None, Some(link)) => return self.edit([self.cards.cut(link)], seen, actions),
                (None, None) => return self.offer_nodes(pointer, None, seen),
            }
        }
        response.context_menu(|ui| {
            use Action::{
                Bypass, Copy, Delete, Detach, Duplicate, Enter, Frame, Group, Rename, SaveAsset, Ungroup,
                View,
            };
            let of_group = [Enter, Ungroup, SaveAsset, Detach]
                .into_iter()
                .filter(|_| seen.active().is_some_and(|(_, node)| node.is_group()));
            for action in
                [View, Bypass, Rename, Duplicate, Copy, Delete, Frame, Group].into_iter().chain(of_group)
            {
                widgets::menu_item(ui, action, seen.preferences.keymap, false)
                    .then(|| actions.chosen.push(action));
            }
        });
    }

    fn rename(&mut self, name: &str) {
        self.renaming = self.cards.all.iter().find(|card| card.name == name).map(|card| match &card.form {
            Form::Note(text, _) | Form::Frame(text, _) => (name.to_owned(), text.clone()),
            _ => (name.to_owned(), name.to_owned()),
        });
    }

    fn name_field(&mut self, ui: &mut egui::Ui, seen: Seen, actions: &mut Actions) {
        let Some((name, mut typed)) = self.renaming.take() else { return };
        let Some(card) = self.cards.all.iter().find(|card| card.name == name) else { return };
        let id = ui.id().with(("rename", &name));
        let corner = self.to_screen * card.rect.min;
        if ui.ctx().read_response(id).is_none() {
            // The click that asked for the field would take its focus away.
            if ui.input(|input| input.pointer.any_click()) {
                self.renaming = Some((name, typed));
                return ui.ctx().request_repaint();
            }
            widgets::start_typing(ui, id, &typed);
        }
        let rect = Rect::from_min_size(
            corner,
            vec2((card.rect.width() * self.to_screen.scaling).clamp(WIDTH, 400.0), HEADER),
        );
        if !ui.place(rect, egui::TextEdit::singleline(&mut typed).id(id)).lost_focus() {
            self.renaming = Some((name, typed));
        } else if ui.input(|input| input.key_pressed(Key::Escape)) {
        } else if card.is_layout() {
            actions.commands.push(Owner::Node(name).set("text", Some(Value::Text(typed).into())));
        } else if typed != name {
            actions.select = Some(vec![typed.clone()]);
            self.edit([Command::RenameNode { name, to: typed }], seen, actions);
        }
    }

    /// `place` is on the screen.
    fn offer_nodes(&mut self, place: Pos2, from: Option<Pin>, seen: Seen) {
        let loose = from.map(|pin| (self.cards.port(pin).port_type, 1 - pin.side));
        let prompt = if from.is_some() { "Nodes that fit" } else { "Search nodes" };
        let search = Search::new(prompt, place, add_menu::offers(seen.document(), seen.registry, loose));
        // A node that is to feed the pin ends where the wire was dropped.
        let shift =
            from.map_or(Vec2::ZERO, |pin| vec2(if pin.side == INPUT { WIDTH } else { 0.0 }, HEADER + 12.0));
        self.menu = Some(AddMenu { search, place: self.to_screen.inverse() * place - shift, from });
    }

    fn add_menu(&mut self, window: &egui::Context, seen: Seen, actions: &mut Actions) {
        let Some(choice) = self.menu.as_mut().and_then(|menu| menu.search.show(window)) else { return };
        let (Some(menu), Some((type_id, port))) = (self.menu.take(), choice) else { return };
        let (add, name) = edits::add(seen.document(), &type_id, self.cards.room_near(menu.place));
        let wire = menu.from.zip(port).map(|(pin, port)| {
            let other = self.cards.all[pin.card].name.clone();
            let own = self.cards.port_name(pin, &port);
            match pin.side {
                OUTPUT => Command::Connect { from: Wire::new(&other, &own), node: name.clone(), input: port },
                _ => Command::Connect { from: Wire::new(&name, &port), node: other, input: own },
            }
        });
        self.edit([add].into_iter().chain(wire), seen, actions);
        actions.select = Some(vec![name]);
        self.fitted_to = None;
    }
}
