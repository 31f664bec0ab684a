//! Arrows, rings and knobs that move, turn and size the selected node.

use std::f32::consts::TAU;

use eframe::egui::{self, Color32, Pos2, Rect, Sense, Shape, Stroke, Vec2};
use flotsam_graph::{Command, Gizmo};
use glam::{DQuat, DVec3, EulerRot, Vec3};

use super::projection::Projection;
use super::subject::{BoundParam, Subject};
use crate::editor::action::Tool;
use crate::editor::{theme, widgets};

/// The length of an arrow, and how near a handle the pointer must be, in points.
const HANDLE_LENGTH: f32 = 76.0;
const PICK_RADIUS: f32 = 8.0;
const SNAP_DEGREES: f64 = 15.0;
const AXIS_NAMES: [&str; 3] = ["X", "Y", "Z"];

#[derive(Clone, Copy, PartialEq)]
enum Motion {
    /// Moves along an axis, or else across the screen.
    Translate(Option<usize>),
    Rotate(usize),
    /// Scales along an axis, or else evenly.
    Scale(Option<usize>),
    /// Moves the tip of a direction.
    Aim,
    /// Moves the face of a box that has this axis and sign.
    MoveFace(usize, f32),
}

#[derive(Clone)]
pub struct Handle {
    label: String,
    motion: Motion,
    origin: Vec3,
    /// What it sets. With none, the shape needs a Transform first.
    slots: Vec<BoundParam>,
    /// Its line on the screen. It is held by its last point, or anywhere along it.
    outline: Vec<Pos2>,
    pivot_height: f64,
    /// It shows the parameters where a parent has carried them.
    pub projection: Projection,
}

/// The handles of the tool, and then those that the node always has.
pub fn handles(subject: Subject, tool: Tool, projection: &Projection) -> Vec<Handle> {
    let origin = subject.origin();
    let mut all = Vec::new();
    let length = HANDLE_LENGTH * projection.metres_per_point(origin);
    let pivot_height = subject.pivot_height();
    let mut add = |label: String, motion, slots: Vec<BoundParam>, origin: Vec3, points: &[Vec3]| {
        let outline: Option<Vec<Pos2>> = points.iter().map(|&point| projection.project(point)).collect();
        let is_end_on = |outline: &Vec<Pos2>| {
            outline.len() == 2 && motion != Motion::Aim && outline[0].distance(outline[1]) < 10.0
        };
        if let Some(outline) =
            outline.filter(|outline| !is_end_on(outline) && (!slots.is_empty() || subject.is_shape()))
        {
            all.push(Handle { label, motion, origin, slots, outline, pivot_height, projection: *projection });
        }
    };
    let direction = subject.slot(Gizmo::Direction).filter(|slot| slot.is_vector);
    let size = subject.size().filter(|slot| slot.value.x != 0.0).or_else(|| subject.slot(Gizmo::Scale));
    for (axis, unit) in Vec3::AXES.into_iter().enumerate() {
        let name = AXIS_NAMES[axis];
        let arrow = [origin + 0.2 * length * unit, origin + length * unit];
        match tool {
            Tool::Move => {
                let slot = subject.place().or_else(|| subject.slot(Gizmo::Level).filter(|_| axis == 1));
                add(
                    format!("Move {name}"),
                    Motion::Translate(Some(axis)),
                    Vec::from_iter(slot),
                    origin,
                    &arrow,
                );
            }
            Tool::Rotate => {
                let first = Vec3::AXES[(axis + 1) % 3];
                let second = Vec3::AXES[(axis + 2) % 3];
                let ring = (6..=54u8)
                    .map(|step| (TAU * f32::from(step) / 48.0).sin_cos())
                    .map(|(sin, cos)| origin + length * (cos * first + sin * second));
                let slot = subject.slot(Gizmo::Rotation).or(direction.clone());
                add(
                    format!("Rotate {name}"),
                    Motion::Rotate(axis),
                    Vec::from_iter(slot),
                    origin,
                    &ring.collect::<Vec<_>>(),
                );
            }
            Tool::Scale => {
                let slot = subject.slot(Gizmo::Height).filter(|_| axis == 1).or(size.clone());
                add(format!("Scale {name}"), Motion::Scale(Some(axis)), Vec::from_iter(slot), origin, &arrow);
            }
            Tool::Stir => return Vec::new(),
        }
    }
    match tool {
        Tool::Move => add(
            "Move freely".into(),
            Motion::Translate(None),
            Vec::from_iter(subject.place()),
            origin,
            &[origin],
        ),
        Tool::Scale => {
            let slots = size.iter().cloned().chain(subject.slot(Gizmo::Height)).collect();
            add("Scale evenly".into(), Motion::Scale(None), slots, origin, &[origin]);
        }
        _ => {}
    }
    for slot in subject.slots(Gizmo::Point).into_iter().filter(|slot| slot.is_vector) {
        add(
            format!("Move {}", slot.name),
            Motion::Translate(None),
            vec![slot.clone()],
            slot.value.as_vec3(),
            &[slot.value.as_vec3()],
        );
    }
    if let Some(slot) = direction {
        let tip = origin + 1.4 * length * slot.value.as_vec3().normalize_or_zero();
        add(format!("Aim {}", slot.name), Motion::Aim, vec![slot], origin, &[origin, tip]);
    }
    if let (Some(size), Some(place), Tool::Move) =
        (subject.size().filter(|slot| slot.is_vector), subject.place(), tool)
    {
        let middle = origin + Vec3::Y * ((0.5 - pivot_height) * size.value.y) as f32;
        for (axis, sign) in (0..3).flat_map(|axis| [(axis, -1.0), (axis, 1.0)]) {
            let face = middle + 0.5 * sign * size.value[axis] as f32 * Vec3::AXES[axis];
            let label = format!("Side {}{}", if sign < 0.0 { '-' } else { '+' }, AXIS_NAMES[axis]);
            if face.distance(origin) > 0.3 * length {
                add(label, Motion::MoveFace(axis, sign), vec![size.clone(), place.clone()], face, &[face]);
            }
        }
    }
    all
}

/// The handle under the pointer. Knobs come before lines.
pub fn nearest(handles: &[Handle], at: Pos2) -> Option<&Handle> {
    let gap = |handle: &Handle| {
        let to_line = |pair: &[Pos2]| {
            let along = ((at - pair[0]).dot(pair[1] - pair[0]) / pair[0].distance_sq(pair[1]).max(1e-6))
                .clamp(0.0, 1.0);
            pair[0].lerp(pair[1], along).distance(at)
        };
        let lines = handle.outline.windows(2).filter(|_| handle.motion != Motion::Aim).map(to_line);
        lines.fold(handle.tip().distance(at) - 3.0, f32::min)
    };
    handles.iter().filter(|handle| gap(handle) < PICK_RADIUS).min_by(|a, b| gap(a).total_cmp(&gap(b)))
}

impl Handle {
    fn tip(&self) -> Pos2 {
        self.outline[self.outline.len() - 1]
    }

    pub fn origin(&self) -> Vec3 {
        self.origin
    }

    pub fn label(&self) -> &str {
        &self.label
    }

    pub fn needs_transform(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn is_keyed(&self) -> bool {
        self.slots.iter().any(BoundParam::is_keyed)
    }

    pub fn paint(&self, ui: &egui::Ui, painter: &egui::Painter, is_hot: bool) {
        let colour = match self.motion {
            _ if is_hot => Color32::WHITE,
            Motion::Translate(Some(axis))
            | Motion::Rotate(axis)
            | Motion::Scale(Some(axis))
            | Motion::MoveFace(axis, _) => theme::AXES[axis],
            _ => Color32::from_rgb(255, 214, 80),
        };
        let tip = self.tip();
        let edge = Stroke::new(1.0, Color32::from_black_alpha(170));
        painter.add(Shape::line(self.outline.clone(), Stroke::new(4.0, edge.color)));
        painter.add(Shape::line(self.outline.clone(), Stroke::new(2.2, colour)));
        match self.motion {
            Motion::Rotate(_) => {}
            Motion::Translate(Some(_)) => {
                let unit = (tip - self.outline[0]).normalized();
                painter.add(Shape::convex_polygon(
                    vec![tip + 11.0 * unit, tip + 5.0 * unit.rot90(), tip - 5.0 * unit.rot90()],
                    colour,
                    edge,
                ));
            }
            Motion::Scale(_) | Motion::MoveFace(..) => {
                painter.rect(
                    Rect::from_center_size(tip, Vec2::splat(9.0)),
                    1.0,
                    colour,
                    edge,
                    egui::StrokeKind::Outside,
                );
            }
            _ => {
                painter.circle(tip, 5.5, colour, edge);
            }
        }
        let response = ui.interact(
            Rect::from_center_size(tip, Vec2::splat(PICK_RADIUS)),
            ui.id().with(&self.label),
            Sense::hover(),
        );
        response.widget_info(|| egui::WidgetInfo::labeled(egui::WidgetType::Other, true, &self.label));
    }

    /// What a drag between two points of the screen does, and a read-out of it. `angle` is how far it has swept
    /// round the handle's middle, clockwise.
    pub fn drag(
        &self,
        projection: &Projection,
        from: Pos2,
        to: Pos2,
        angle: f32,
        snaps: bool,
        frame: i32,
    ) -> Option<(Vec<Command>, String)> {
        let slot = self.slots.first()?;
        let forward = projection.axes()[2];
        let metres_per_point = f64::from(projection.metres_per_point(self.origin));
        let step = widgets::round_step(metres_per_point * if snaps { 40.0 } else { 1.0 });
        let stepped = |value: f64, step: f64| (value / step).round() * step;
        let shift = |normal: Vec3| {
            Some(
                (projection.on_plane(to, self.origin, normal)?
                    - projection.on_plane(from, self.origin, normal)?)
                .as_dvec3(),
            )
        };
        let along = |axis: usize| Some(shift(forward.reject_from_normalized(Vec3::AXES[axis]))?[axis]);
        let only = |axis: usize, slot: &BoundParam, to: f64| {
            if slot.is_vector {
                slot.value + DVec3::AXES[axis] * (to - slot.value[axis])
            } else {
                DVec3::splat(to)
            }
        };
        let values: Vec<DVec3> = match self.motion {
            Motion::Translate(Some(axis)) => {
                vec![only(axis, slot, stepped(slot.value[axis] + along(axis)?, step))]
            }
            Motion::Translate(None) => vec![(slot.value + shift(forward)?).map(|part| stepped(part, step))],
            Motion::Aim => {
                let unit = (projection.on_plane(to, self.origin, forward)? - self.origin)
                    .as_dvec3()
                    .try_normalize()?;
                vec![unit.map(|part| stepped(part, if snaps { 1.0 } else { 0.01 }))]
            }
            Motion::Rotate(axis) => {
                let degrees = stepped(
                    f64::from(angle.to_degrees() * forward[axis].signum()),
                    if snaps { SNAP_DEGREES } else { 0.1 },
                );
                vec![rotated(slot, axis, degrees)]
            }
            Motion::Scale(axis) => {
                let pull = axis.map_or(Some(f64::from((to - from).x - (to - from).y)), |axis| {
                    Some(along(axis)? / metres_per_point)
                })?;
                let factor =
                    stepped(2f64.powf(pull / f64::from(HANDLE_LENGTH)), if snaps { 0.25 } else { 0.01 })
                        .max(0.01);
                let sized = |slot: &BoundParam| {
                    axis.map_or(slot.value * factor, |axis| only(axis, slot, slot.value[axis] * factor))
                };
                self.slots.iter().map(|slot| sized(slot).map(|part| widgets::rounded(part, 4))).collect()
            }
            Motion::MoveFace(axis, sign) => {
                let size = stepped(slot.value[axis] + f64::from(sign) * along(axis)?, step).max(step);
                // The opposite side stays where it is.
                let pivot_height = if axis == 1 { self.pivot_height } else { 0.5 };
                let place = self.slots.get(1)?;
                let moved =
                    (size - slot.value[axis]) * if sign > 0.0 { pivot_height } else { pivot_height - 1.0 };
                vec![only(axis, slot, size), only(axis, place, place.value[axis] + moved)]
            }
        };
        let parts = values[0].to_array().map(|part| widgets::rounded(part, 4).to_string());
        let readout = format!("{}  {}", slot.name, parts[..if slot.is_vector { 3 } else { 1 }].join(", "));
        Some((self.slots.iter().zip(values).map(|(slot, value)| slot.set(value, frame)).collect(), readout))
    }
}

/// A direction or three angles, after a turn about one of the world's axes.
fn rotated(slot: &BoundParam, axis: usize, degrees: f64) -> DVec3 {
    let turn = DQuat::from_axis_angle(DVec3::AXES[axis], degrees.to_radians());
    let old = slot.value;
    if slot.gizmo != Gizmo::Rotation {
        return (turn * old).map(|part| (part * 1e3).round() / 1e3);
    }
    // Where the turn simply adds, it may pass half a turn, which keys need.
    if (axis + 1..3).all(|later| old[later] == 0.0) {
        return old + degrees * DVec3::AXES[axis];
    }
    let [x, y, z] = old.to_array().map(f64::to_radians);
    let (z, y, x) = (turn * DQuat::from_euler(EulerRot::ZYX, z, y, x)).to_euler(EulerRot::ZYX);
    DVec3::new(x, y, z).map(|angle| (angle.to_degrees() * 100.0).round() / 100.0)
}
