//! The 3D view.

mod gizmo;
mod halves;
mod lens;
mod markers;
mod overlays;
mod screen;
mod subject;
mod toolbar;

use eframe::egui::{self, Align2, Color32, FontId, Key, PointerButton, Pos2, Rect, Sense, pos2, vec2};
use eframe::egui_wgpu::RenderState;
use flotsam_formats::{Camera, SectionPlane, Shot};
use flotsam_gpu::Gpu;
use flotsam_graph::{Command, Node, Value, Wire};
use flotsam_nodes::{Graphics, Hand, Sight};
use flotsam_sim::geometry::Bounds;
use glam::Vec3;

use super::keymap::Action;
use super::scope::{Actions, Owner, Seen};
use super::takes::Rival;
use super::{canvas, theme, widgets};
use gizmo::Handle;
pub use gizmo::Tool;
use lens::Lens;
pub use lens::Side;
use overlays::Overlays;
use screen::Screen;
use subject::Subject;

const BAR: f32 = 28.0;

/// What a drag does.
enum Drag {
    View,
    /// A handle as it was, the lens then, where the drag began, and how far it has gone round.
    Handle(Box<Handle>, Lens, Pos2, f32),
    /// The handle of this name, once the Transform that it needs is there.
    Waiting(String, Pos2),
    Body(Hand),
    Spoon,
    Cancelled,
}

#[derive(Default)]
pub struct Viewport {
    screen: Option<Screen>,
    /// For the second of two things that are compared.
    twin: Option<Screen>,
    /// The user's own view; `None` looks through the project's camera.
    pub camera: Option<Camera>,
    pub sight: Sight,
    pub section: Option<SectionPlane>,
    pub tool: Tool,
    snaps: bool,
    overlays: Overlays,
    drag: Option<Drag>,
    /// Where the pointer stirs, if it does.
    pub spoon: Option<Vec3>,
}

impl Viewport {
    pub fn new(state: Option<&RenderState>, graphics: &Graphics) -> Self {
        Self { screen: state.map(|state| Screen::new(state, graphics)), ..Self::default() }
    }

    /// Draws in another window from now on.
    pub fn move_to(&mut self, state: Option<&RenderState>, graphics: &Graphics) {
        self.screen = state.map(|state| Screen::new(state, graphics));
        self.twin = None;
        self.drag = None;
    }

    pub fn gpu(&self) -> Option<&Gpu> {
        self.screen.as_ref().map(|screen| &screen.gpu)
    }

    /// The user's hold on a body.
    pub fn hand(&self) -> Option<&Hand> {
        if let Some(Drag::Body(hand)) = &self.drag { Some(hand) } else { None }
    }

    pub fn show(&mut self, ui: &mut egui::Ui, seen: Seen, rivals: &[Rival], actions: &mut Actions) {
        let whole = ui.available_rect_before_wrap();
        let rect = whole.with_min_y(whole.top() + BAR);
        let status = seen.status;
        let bar = egui::UiBuilder::new().max_rect(whole.with_max_y(rect.top()).shrink2(vec2(6.0, 0.0)));
        self.toolbar(
            &mut ui.new_child(bar.layout(egui::Layout::left_to_right(egui::Align::Center))),
            seen,
            actions,
        );
        if !rivals.is_empty() {
            return self.compare(ui, rect, rivals, seen, actions);
        }
        self.twin = None;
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
        let mut lens = Lens { camera: self.camera.unwrap_or_else(|| view.shot.view()), rect };
        let subject =
            seen.selection.last().and_then(|name| Subject::of(seen, name)).filter(|_| !seen.scope.is_locked);
        let handles =
            |lens: &Lens, tool| subject.map_or_else(Vec::new, |own| gizmo::handles(own, tool, lens));
        self.begin((ui, &response), &lens, &handles(&lens, self.tool), seen, actions);
        let moved = lens.navigate(
            &response,
            ui,
            matches!(self.drag, Some(Drag::View)),
            seen.preferences.has_trackpad,
        );
        if moved != lens.camera {
            self.camera = Some(moved);
            lens.camera = moved;
        }
        let is_busy = ui.ctx().text_edit_focused()
            || ui.input(|input| input.pointer.any_down() || input.pointer.time_since_last_click() < 0.5);
        let is_elsewhere = is_busy && self.drag.is_none() && status.preview.is_none() && seen.is_playing;
        let pace = [seen.is_playing || self.drag.is_some(), is_elsewhere];
        let pixels = (rect.size() * ui.pixels_per_point()).round();
        if let Some(texture) = self.screen.as_mut().and_then(|own| {
            own.draw(ui.ctx(), (&view.shot, lens.camera), [pixels.x as u32, pixels.y as u32], pace)
        }) {
            painter.image(texture, rect, Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)), Color32::WHITE);
        }
        if self.camera.is_none() && view.shot.camera.is_some() {
            overlays::mask(&painter, rect, view.shot.size);
        }
        markers::paint(&painter, &lens, &view.shot.markers);
        self.overlays.paint(&painter, &lens, &view.shot, seen);
        let handles = handles(&lens, self.tool);
        let hot = match &self.drag {
            Some(Drag::Handle(held, ..)) => Some(held.label()),
            Some(_) => None,
            None => response.hover_pos().and_then(|at| gizmo::nearest(&handles, at)).map(Handle::label),
        };
        handles.iter().for_each(|handle| handle.paint(ui, &painter, hot == Some(handle.label())));
        self.follow((ui, &response, &painter), &lens, &view.shot, seen, actions);
        if let Some(at) =
            response.interact_pointer_pos().filter(|_| response.clicked() && self.tool != Tool::Stir)
        {
            self.select((at, ui.input(|input| input.modifiers.shift)), &lens, &view.shot, seen, actions);
        }
        let ui = &mut ui.new_child(egui::UiBuilder::new().max_rect(rect.shrink(8.0)));
        ui.set_clip_rect(rect);
        overlays::captions(ui, view, seen, self.overlays.figures);
    }

    fn begin(
        &mut self,
        (ui, response): (&egui::Ui, &egui::Response),
        lens: &Lens,
        handles: &[Handle],
        seen: Seen,
        actions: &mut Actions,
    ) {
        let (modifiers, origin) = ui.input(|input| (input.modifiers, input.pointer.press_origin()));
        let is_plain = ui.input(|input| input.pointer.button_down(PointerButton::Primary))
            && !modifiers.alt
            && !modifiers.shift;
        if !response.is_pointer_button_down_on() {
            self.drag = None;
        } else if let Some(Drag::Waiting(label, from)) = &self.drag {
            let ready = handles.iter().find(|own| own.label() == label && !own.needs_transform());
            self.drag =
                ready.map(|own| Drag::Handle(Box::new(own.clone()), *lens, *from, 0.0)).or(self.drag.take());
        } else if self.tool == Tool::Stir && is_plain && self.drag.is_none() {
            self.drag = Some(Drag::Spoon);
        } else if let Some(from) = origin.filter(|_| response.drag_started() && self.drag.is_none()) {
            let shot =
                seen.status.view.as_ref().map(|view| &*view.shot).filter(|_| is_plain && seen.is_playing);
            let hand = || lens.pick(from, shot?).and_then(|(prop, point)| Hand::on(prop, point));
            self.drag = Some(match gizmo::nearest(handles, from).filter(|_| is_plain) {
                Some(handle) => Self::take_hold(handle, (from, lens), seen, actions),
                None => hand().map_or(Drag::View, Drag::Body),
            });
        }
    }

    fn take_hold(handle: &Handle, (from, lens): (Pos2, &Lens), seen: Seen, actions: &mut Actions) -> Drag {
        let Some(subject) = seen.selection.last().and_then(|name| Subject::of(seen, name)) else {
            return Drag::View;
        };
        let is_live = seen
            .registry
            .find(&subject.node.type_id)
            .is_some_and(|own| own.params.iter().any(|spec| spec.live && spec.unit == "m"));
        if !is_live {
            // It says where something starts, so the start is what to look at.
            actions.go_to = Some(if handle.is_keyed() { seen.frame } else { seen.status.timeline().start });
        }
        if !handle.needs_transform() {
            return Drag::Handle(Box::new(handle.clone()), *lens, from, 0.0);
        }
        let (commands, name) = subject.with_transform();
        actions.commands.extend(commands);
        actions.select = seen.selection.iter().any(|own| own == subject.name).then(|| vec![name]);
        Drag::Waiting(handle.label().to_owned(), from)
    }

    fn follow(
        &mut self,
        (ui, response, painter): (&egui::Ui, &egui::Response, &egui::Painter),
        lens: &Lens,
        shot: &Shot,
        seen: Seen,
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
            Some(Drag::Handle(..)) if ui.input(|input| input.key_pressed(Key::Escape)) => {
                self.drag = Some(Drag::Cancelled);
                actions.abandons_step = true;
            }
            Some(Drag::Handle(handle, then, from, turned)) => {
                let middle = then.project(handle.origin()).unwrap_or(*from);
                let swept = (at - middle).angle() - (*from - middle).angle();
                *turned += (swept - *turned + std::f32::consts::PI).rem_euclid(std::f32::consts::TAU)
                    - std::f32::consts::PI;
                let snaps = self.snaps != ui.input(|input| input.modifiers.command);
                if let Some((commands, words)) = handle.drag(then, [*from, at], *turned, snaps, seen.frame) {
                    actions.commands.extend(commands);
                    actions.is_tweak = true;
                    overlays::tag(painter, at + vec2(16.0, 14.0), &words);
                }
            }
            Some(Drag::Body(hand)) => {
                hand.target = lens.on_plane(at, hand.target, lens.axes()[2]).unwrap_or(hand.target);
                let held = shot.props.iter().find(|prop| prop.owner.as_ref() == Some(&hand.body));
                held.and_then(|prop| lens.project(prop.pose.apply(hand.point)))
                    .map(|own| painter.line_segment([own, at], (2.0, theme::preview())));
                ui.ctx().set_cursor_icon(egui::CursorIcon::Grabbing);
            }
            Some(Drag::Spoon) => {
                // The middle plane of the scene that faces the eye best, or open water.
                let axis = if shot.ocean.is_some() { 1 } else { lens.axes()[2].abs().max_position() };
                self.spoon = lens.on_plane(at, shot.stage().centre(), Vec3::AXES[axis]);
            }
            _ => {}
        }
    }

    /// An icon, or else a body, or else the tank.
    fn select(&self, (at, adds): (Pos2, bool), lens: &Lens, shot: &Shot, seen: Seen, actions: &mut Actions) {
        let icons = if self.overlays.icons { overlays::icons(lens, seen) } else { Vec::new() };
        let icon = icons.into_iter().find(|(_, place, _)| place.distance(at) < 8.0).map(|(name, ..)| name);
        let body = || seen.scope.holder(&lens.pick(at, shot)?.0.owner.as_ref()?.0);
        let tank = || {
            let tasks = seen
                .status
                .program
                .iter()
                .flat_map(|program| &program.plan().tasks)
                .filter(|task| task.descriptor.id == "tank");
            tasks
                .zip(&shot.tanks)
                .find(|(_, tank)| lens.is_over(at, **tank))
                .and_then(|(task, _)| seen.scope.holder(&task.name))
        };
        let found = icon.or_else(body).or_else(tank);
        let kept = seen.selection.iter().map(String::as_str).filter(|name| adds && Some(*name) != found);
        actions.select = Some(kept.chain(found).map(str::to_owned).collect());
        actions.follows_selection = true;
    }

    /// The box round what is selected, or round its place.
    fn selection_bounds(shot: &Shot, seen: Seen) -> Option<Bounds> {
        let bodies = overlays::selected(shot, seen)
            .into_iter()
            .map(|(bounds, pose)| bounds.moved(pose))
            .reduce(|a, b| a.union(b));
        let place = || Subject::of(seen, seen.selection.last()?).map(|own| own.origin());
        bodies.or_else(|| {
            place().map(|own| Bounds::new(own, own).grown(0.2 * shot.stage().size().max_element()))
        })
    }

    /// Turns to the selection, if it has a place.
    pub fn reveal(&mut self, seen: Seen) {
        let Some(shot) = seen.status.view.as_ref().map(|view| &view.shot) else { return };
        if let Some(bounds) = Self::selection_bounds(shot, seen) {
            let room = bounds.grown(0.15 * shot.stage().size().max_element());
            self.camera = Some(lens::framing(self.camera.unwrap_or_else(|| shot.view()), room));
        }
    }

    pub fn obey(&mut self, action: Action, seen: Seen, actions: &mut Actions) {
        if let Action::Use(tool) = action {
            self.tool = if tool == Tool::Stir && self.tool == tool { Tool::Move } else { tool };
        }
        let Some(shot) = seen.status.view.as_ref().map(|view| &view.shot) else { return };
        let camera = self.camera.unwrap_or_else(|| shot.view());
        self.camera = match action {
            Action::ThroughCamera => None,
            Action::Look(side) => Some(lens::from_side(camera, side)),
            Action::Orthographic => Some(lens::with_projection(camera, !lens::is_orthographic(camera))),
            Action::SeeAll => Some(lens::framing(camera, shot.bounds())),
            Action::SeeSelection => Some(lens::framing(
                camera,
                Self::selection_bounds(shot, seen).unwrap_or_else(|| shot.bounds()),
            )),
            Action::CameraFromView => {
                actions.project_commands.extend(place_camera(camera, seen));
                None
            }
            _ => return,
        };
    }
}

/// The commands that put the project's camera where `view` is, and add one if there is none.
fn place_camera(view: Camera, seen: Seen) -> Vec<Command> {
    let project = seen.project;
    let view = if lens::is_orthographic(view) { lens::with_projection(view, false) } else { view };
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
        node.at = Some(canvas::free_corner(project, seen.registry).into());
        commands.push(Command::AddNode { name: name.clone(), node });
        commands.extend(of_type("render").map(|node| Command::Connect {
            from: Wire::new(&name, "camera"),
            node,
            input: "camera".into(),
        }));
    }
    for (param, point) in [("position", view.position), ("target", view.target)] {
        let value = Value::Vector(point.to_array().map(|own| widgets::rounded(own.into(), 5)));
        let keyed = match project.nodes().get(&name).and_then(|node| node.params.get(param)) {
            Some(flotsam_graph::Param::Keys(keys)) => {
                flotsam_graph::Param::Keys(super::keys::with_key(keys, seen.frame.into(), value))
            }
            _ => value.into(),
        };
        commands.push(Owner::Node(name.clone()).set(param, Some(keyed)));
    }
    commands
}
