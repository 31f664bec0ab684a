//! Contacts, joints and centres of mass, drawn over the viewport with their legend.

use eframe::egui::{Align2, Color32, FontId, Painter, Pos2, Stroke, vec2};
use flotsam_scene::Marker;
use glam::Vec3;

use super::projection::Projection;

const CENTRE: Color32 = Color32::WHITE;
const RESTING: Color32 = Color32::from_rgb(70, 200, 255);
const COLLIDING: Color32 = Color32::from_rgb(255, 70, 60);
const JOINT: Color32 = Color32::from_rgb(255, 225, 60);

pub fn paint(painter: &Painter, projection: &Projection, markers: &[Marker]) {
    let rect = projection.rect;
    let [right, down, _] = projection.axes();
    let project = |point| projection.project(point);
    let mark = |point, colour| {
        if let Some(at) = project(point) {
            dot(painter, at, colour);
        }
    };
    let flat = |offset: Vec3| vec2(offset.dot(right), offset.dot(down));
    for &marker in markers {
        match marker {
            Marker::Centre(point) => mark(point, CENTRE),
            Marker::Resting(point) => mark(point, RESTING),
            Marker::Colliding(point) => mark(point, COLLIDING),
            Marker::Joint { anchors, axis } => {
                let [Some(first), Some(second)] = anchors.map(project) else { continue };
                let half = if first.distance(second) < 2.0 { 14.0 * flat(axis) } else { vec2(0.0, 0.0) };
                painter.line_segment([first - half, second + half], Stroke::new(1.5, JOINT));
                for at in [first, second] {
                    dot(painter, at, JOINT);
                }
            }
        }
    }
    let legend =
        [(JOINT, "Joint"), (COLLIDING, "Colliding"), (RESTING, "Resting"), (CENTRE, "Centre of mass")];
    for (row, (colour, name)) in legend.into_iter().enumerate().filter(|_| !markers.is_empty()) {
        let at = rect.left_bottom() + vec2(18.0, -16.0 - 17.0 * row as f32);
        dot(painter, at, colour);
        painter.text(
            at + vec2(11.0, 0.0),
            Align2::LEFT_CENTER,
            name,
            FontId::proportional(12.0),
            Color32::WHITE,
        );
    }
}

/// Each kind has its own size, so that they differ in more than colour.
fn dot(painter: &Painter, at: Pos2, colour: Color32) {
    let edge = Stroke::new(1.0, Color32::from_black_alpha(180));
    match colour {
        RESTING => painter.circle(at, 2.2, colour, edge),
        COLLIDING => painter.circle(at, 5.0, colour, edge),
        JOINT => painter.circle_stroke(at, 4.5, Stroke::new(1.5, colour)),
        _ => painter.circle(at, 3.2, colour, edge),
    };
}
