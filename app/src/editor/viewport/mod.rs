//! The 3D view.

mod comparison;
mod gizmo;
mod markers;
mod overlays;
mod projection;
mod render_target;
mod state;
mod subject;
mod toolbar;

use std::f32::consts::{PI, TAU};

use eframe::egui::{
    self, Align2, Color32, FontId, Key, PointerButton, Pos2, Rect, Sense, Stroke, pos2, vec2,
};
use flotsam_graph::{Command, Node, Value, Wire};
use flotsam_nodes::Hand;
use flotsam_scene::{Camera, Shot};
use flotsam_sim::geometry::Bounds;
use glam::Vec3;

use super::action::{Action, Tool};
use super::context::{Actions, PanelContext};
use super::keyframes::with_key;
use super::scope::Owner;
use super::{canvas, theme, widgets};
use gizmo::Handle;
use projection::Projection;
use render_target::Activity;
use state::Drag;
pub use state::Viewport;
use subject::Subject;

const BAR_HEIGHT: f32 = 28.0;

impl Viewport {
    pub fn show(&mut self, ui: &mut egui::Ui, context: PanelContext, actions: &mut Actions) {
        let whole = ui.available_rect_before_wrap();
        let rect = whole.with_min_y(whole.top() + BAR_HEIGHT);
        let status = context.status;
        let bar = egui::UiBuilder::new().max_rect(whole.with_max_y(rect.top()).shrink2(vec2(6.0, 0.0)));
        self.toolbar(
            &mut ui.new_child(bar.layout(egui::Layout::left_to_right(egui::Align::Center))),
            context,
            actions,
        );
        if !context.takes.compared.is_empty() {
            return self.compare(ui, rect, context, actions);
        }
        self.second_target = None;
        let response = ui.interact(rect, ui.id().with("scene"), Sense::click_and_drag());
        let painter = ui.painter_at(rect);
        response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Image, true, "Scene"));
        painter.rect_filled(rect, 0.0, theme::well());
        let Some(view) = status.view.as_ref().filter(|_| rect.is_positive()) else {
            let is_coming = status.building || status.program.is_some() && status.failed_at.is_none();
            let message = if is_coming { "Preparing the scene…" } else { "Nothing to show yet" };
            painter.text(
                rect.center(),
                Align2::CENTER_CENTER,
                message,
                FontId::proportional(15.0),
                theme::faint(),
            );
            return;
        };
        let mut projection = Projection { camera: self.camera.unwrap_or_else(|| view.shot.view()), rect };
        let subject = context
            .selection
            .last()
            .and_then(|name| Subject::of(context, name))
            .filter(|_| !context.scope.is_locked);
        let handles = |projection: &Projection, tool| {
            subject.map_or_else(Vec::new, |subject| {
                gizmo::handles(subject, tool, &projection.after(subject.motion()))
            })
        };
        self.begin_drag(&response, &projection, &handles(&projection, self.tool), context, actions);
        let moved = projection.navigate(
            &response,
            ui,
            matches!(self.drag, Some(Drag::View)),
            context.preferences.has_trackpad,
        );
        if moved != projection.camera {
            self.camera = Some(moved);
            projection.camera = moved;
        }
        let is_busy = ui.ctx().text_edit_focused()
            || ui.input(|input| input.pointer.any_down() || input.pointer.time_since_last_click() < 0.5);
        let is_elsewhere = is_busy && self.drag.is_none() && status.preview.is_none() && context.is_playing;
        let activity = Activity {
            is_moving: context.is_playing || self.drag.is_some(),
            is_user_elsewhere: is_elsewhere,
        };
        let pixels = (rect.size() * ui.pixels_per_point()).round();
        if let Some(texture) = self.target.as_mut().and_then(|target| {
            target.draw(ui.ctx(), &view.shot, projection.camera, [pixels.x as u32, pixels.y as u32], activity)
        }) {
            painter.image(texture, rect, Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)), Color32::WHITE);
        }
        if self.camera.is_none() && view.shot.camera.is_some() {
            overlays::mask(&painter, rect, view.shot.size);
        }
        markers::paint(&painter, &projection, &view.shot.markers);
        self.overlays.paint(&painter, &projection, &view.shot, context);
        let handles = handles(&projection, self.tool);
        let hot = match &self.drag {
            Some(Drag::Handle(drag)) => Some(drag.handle.label()),
            Some(_) => None,
            None => response.hover_pos().and_then(|at| gizmo::nearest(&handles, at)).map(Handle::label),
        };
        for handle in handles.iter() {
            handle.paint(ui, &painter, hot == Some(handle.label()));
        }
        self.continue_drag(&response, &painter, &projection, &view.shot, context, actions);
        if let Some(at) =
            response.interact_pointer_pos().filter(|_| response.clicked() && self.tool != Tool::Stir)
        {
            self.select(
                at,
                ui.input(|input| input.modifiers.shift),
                &projection,
                &view.shot,
                context,
                actions,
            );
        }
        let ui = &mut ui.new_child(egui::UiBuilder::new().max_rect(rect.shrink(8.0)));
        ui.set_clip_rect(rect);
        overlays::captions(ui, view, context, self.overlays.figures);
    }

    fn begin_drag(
        &mut self,
        response: &egui::Response,
        projection: &Projection,
        handles: &[Handle],
        context: PanelContext,
        actions: &mut Actions,
    ) {
        let modifiers = response.ctx.input(|input| input.modifiers);
        let origin = response.ctx.input(|input| input.pointer.press_origin());
        let is_plain = response.ctx.input(|input| input.pointer.button_down(PointerButton::Primary))
            && !modifiers.alt
            && !modifiers.shift;
        if !response.is_pointer_button_down_on() {
            self.drag = None;
        } else if let Some(Drag::Waiting(label, from)) = &self.drag {
            let ready = handles.iter().find(|handle| handle.label() == label && !handle.needs_transform());
            if let Some(handle) = ready {
                self.drag = Some(Drag::of_handle(handle, *from));
            }
        } else if self.tool == Tool::Stir && is_plain && self.drag.is_none() {
            self.drag = Some(Drag::Stir);
        } else if let Some(from) = origin.filter(|_| response.drag_started() && self.drag.is_none()) {
            let shot = context
                .status
                .view
                .as_ref()
                .map(|view| &*view.shot)
                .filter(|_| is_plain && context.is_playing);
            let hand = || projection.pick(from, shot?).and_then(|(prop, point)| Hand::on(prop, point));
            self.drag = Some(match gizmo::nearest(handles, from).filter(|_| is_plain) {
                Some(handle) => Self::grab_handle(handle, from, context, actions),
                None => hand().map_or(Drag::View, Drag::Body),
            });
        }
    }

    fn grab_handle(handle: &Handle, from: Pos2, context: PanelContext, actions: &mut Actions) -> Drag {
        let Some(subject) = context.selection.last().and_then(|name| Subject::of(context, name)) else {
            return Drag::View;
        };
        let is_live = context
            .registry
            .find(&subject.node.type_id)
            .is_some_and(|descriptor| descriptor.params.iter().any(|spec| spec.live && spec.unit == "m"));
        if !is_live {
            // The parameter says where something starts, so the start is what to look at.
            actions.go_to =
                Some(if handle.is_keyed() { context.frame } else { context.status.timeline().start });
        }
        if !handle.needs_transform() {
            return Drag::of_handle(handle, from);
        }
        let (commands, name) = subject.with_transform();
        actions.commands.extend(commands);
        actions.select =
            context.selection.iter().any(|selected| selected == subject.name).then(|| vec![name]);
        Drag::Waiting(handle.label().to_owned(), from)
    }

    fn continue_drag(
        &mut self,
        response: &egui::Response,
        painter: &egui::Painter,
        projection: &Projection,
        shot: &Shot,
        context: PanelContext,
        actions: &mut Actions,
    ) {
        let Some(at) = response.interact_pointer_pos().or(response.hover_pos()) else { return };
        if self.tool == Tool::Stir {
            painter.circle_stroke(
                at,
                12.0,
                egui::Stroke::new(if self.drag.is_some() { 3.0 } else { 1.5 }, theme::accent()),
            );
        }
        match &mut self.drag {
            Some(Drag::Handle(..)) if response.ctx.input(|input| input.key_pressed(Key::Escape)) => {
                self.drag = Some(Drag::Cancelled);
                actions.cancels_undo_step = true;
            }
            Some(Drag::Handle(drag)) => {
                let centre = drag.projection.project(drag.handle.origin()).unwrap_or(drag.origin);
                let swept = (at - centre).angle() - (drag.origin - centre).angle();
                // The angle is unwrapped, so that it can pass half a turn.
                drag.angle += (swept - drag.angle + PI).rem_euclid(TAU) - PI;
                let snaps = self.snaps != response.ctx.input(|input| input.modifiers.command);
                if let Some((commands, readout)) =
                    drag.handle.drag(&drag.projection, drag.origin, at, drag.angle, snaps, context.frame)
                {
                    actions.commands.extend(commands);
                    actions.is_tweak = true;
                    overlays::tag(painter, at + vec2(16.0, 14.0), &readout);
                }
            }
            Some(Drag::Body(hand)) => {
                hand.target =
                    projection.on_plane(at, hand.target, projection.axes()[2]).unwrap_or(hand.target);
                let held = shot.props().find(|prop| prop.owner.as_ref() == Some(&hand.body));
                if let Some(grip) = held.and_then(|prop| projection.project(prop.pose.apply(hand.point))) {
                    painter.line_segment([grip, at], Stroke::new(2.0, theme::preview()));
                }
                response.ctx.set_cursor_icon(egui::CursorIcon::Grabbing);
            }
            Some(Drag::Stir) => {
                // The middle plane of the scene that faces the eye best, or open water.
                let axis = if shot.ocean().is_some() { 1 } else { projection.axes()[2].abs().max_position() };
                self.stir_point = projection.on_plane(at, shot.stage().centre(), Vec3::AXES[axis]);
            }
            _ => {}
        }
    }

    /// Selects the icon under the pointer, or else the body, or else the tank.
    fn select(
        &self,
        at: Pos2,
        adds: bool,
        projection: &Projection,
        shot: &Shot,
        context: PanelContext,
        actions: &mut Actions,
    ) {
        let icons = if self.overlays.icons { overlays::icons(projection, context) } else { Vec::new() };
        let icon = icons.into_iter().find(|(_, place, _)| place.distance(at) < 8.0).map(|(name, ..)| name);
        let body = || context.scope.holder(&projection.pick(at, shot)?.0.owner.as_ref()?.0);
        let tank = || {
            let tasks = context
                .status
                .program
                .iter()
                .flat_map(|program| &program.plan().tasks)
                .filter(|task| task.descriptor.id == "tank");
            tasks
                .zip(&shot.tanks)
                .find(|(_, tank)| projection.is_over(at, **tank))
                .and_then(|(task, _)| context.scope.holder(&task.name))
        };
        let found = icon.or_else(body).or_else(tank);
        let kept = context.selection.iter().map(String::as_str).filter(|name| adds && Some(*name) != found);
        actions.select = Some(kept.chain(found).map(str::to_owned).collect());
        actions.follows_selection = true;
    }

    /// The box round what is selected, or round its place.
    fn selection_bounds(shot: &Shot, context: PanelContext) -> Option<Bounds> {
        let bodies = overlays::selected(shot, context)
            .into_iter()
            .map(|(bounds, pose)| bounds.moved(pose))
            .reduce(|a, b| a.union(b));
        let place = || {
            Subject::of(context, context.selection.last()?)
                .map(|subject| subject.motion().apply(subject.origin()))
        };
        bodies.or_else(|| {
            place().map(|origin| Bounds::new(origin, origin).grown(0.2 * shot.stage().size().max_element()))
        })
    }

    /// Frames the selection, if it has a place.
    pub fn reveal(&mut self, context: PanelContext) {
        let Some(shot) = context.status.view.as_ref().map(|view| &view.shot) else { return };
        if let Some(bounds) = Self::selection_bounds(shot, context) {
            let room = bounds.grown(0.15 * shot.stage().size().max_element());
            self.camera = Some(projection::framing(self.camera.unwrap_or_else(|| shot.view()), room));
        }
    }

    pub fn run_action(&mut self, action: Action, context: PanelContext, actions: &mut Actions) {
        if let Action::Use(tool) = action {
            self.tool = if tool == Tool::Stir && self.tool == tool { Tool::Move } else { tool };
        }
        let Some(shot) = context.status.view.as_ref().map(|view| &view.shot) else { return };
        let camera = self.camera.unwrap_or_else(|| shot.view());
        self.camera = match action {
            Action::ThroughCamera => None,
            Action::Look(side) => Some(projection::from_side(camera, side)),
            Action::Orthographic => {
                Some(projection::with_projection(camera, !projection::is_orthographic(camera)))
            }
            Action::SeeAll => Some(projection::framing(camera, shot.bounds())),
            Action::SeeSelection => Some(projection::framing(
                camera,
                Self::selection_bounds(shot, context).unwrap_or_else(|| shot.bounds()),
            )),
            Action::CameraFromView => {
                actions.project_commands.extend(place_camera(camera, context));
                None
            }
            _ => return,
        };
    }
}

/// The commands that put the project's camera where `view` is, and add one if there is none.
fn place_camera(view: Camera, context: PanelContext) -> Vec<Command> {
    let project = context.project;
    let view =
        if projection::is_orthographic(view) { projection::with_projection(view, false) } else { view };
    let of_type = |type_id: &str| {
        project
            .nodes()
            .iter()
            .find(|(_, node)| node.type_id == type_id && !node.bypass)
            .map(|(name, _)| name.clone())
    };
    let name = of_type("camera").unwrap_or_else(|| project.free_name("camera"));
    let mut commands = Vec::new();
    if of_type("camera").is_none() {
        let mut node = Node::new("camera");
        node.at = Some(canvas::free_corner(project, context.registry).into());
        commands.push(Command::AddNode { name: name.clone(), node });
        commands.extend(of_type("render").map(|node| Command::Connect {
            from: Wire::new(&name, "camera"),
            node,
            input: "camera".into(),
        }));
    }
    let back = Subject::named(context, &name).map(|camera| camera.motion()).unwrap_or_default().inverse();
    for (param, point) in [("position", back.apply(view.position)), ("target", back.apply(view.target))] {
        let value = Value::Vector(point.to_array().map(|part| widgets::rounded(part.into(), 5)));
        let keyed = match project.nodes().get(&name).and_then(|node| node.params.get(param)) {
            Some(flotsam_graph::Param::Keys(keys)) => {
                flotsam_graph::Param::Keys(with_key(keys, context.frame.into(), value))
            }
            _ => value.into(),
        };
        commands.push(Owner::Node(name.clone()).set(param, Some(keyed)));
    }
    commands
}
