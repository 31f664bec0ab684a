//! How a tank is drawn: a tiled floor and a thin frame, all from one cube.

use flotsam_formats::Material;
use flotsam_sim::geometry::Bounds;
use glam::{Mat4, Quat, Vec3};

use crate::uniforms::Object;

/// As shares of the tank's diagonal.
pub(crate) const FLOOR_THICKNESS: f32 = 0.012;
const BAR: f32 = 0.0028;

/// The nearest of 1, 2 or 5 times a power of ten that is not above `length`.
pub(crate) fn round_length(length: f32) -> f32 {
    let power = 10f32.powf(length.log10().floor());
    power * [5.0, 2.0].into_iter().find(|step| step * power <= length).unwrap_or(1.0)
}

/// Unit cubes, placed. The bars that would cross the view from `eye` are left out.
pub(crate) fn tank_parts(tank: Bounds, eye: Vec3) -> Vec<Object> {
    let size = tank.size();
    let diagonal = tank.size().length();
    let bar = BAR * diagonal;
    let thickness = FLOOR_THICKNESS * diagonal;
    let part = |centre: Vec3, size: Vec3, colour: Vec3, tile: f32| {
        let material = Material { colour, roughness: 0.6, ..Material::default() };
        Object::solid(Mat4::from_scale_rotation_translation(size, Quat::IDENTITY, centre), material, tile)
    };
    let floor_centre = tank.centre().with_y(tank.min.y - 0.5 * thickness);
    let mut parts = vec![part(
        floor_centre,
        (size + 2.0 * bar).with_y(thickness),
        Vec3::new(0.84, 0.85, 0.85),
        round_length(diagonal / 12.0),
    )];
    let frame = Vec3::new(0.72, 0.76, 0.8);
    let out = 0.5 * (size + bar);
    let faces_eye = |side: Vec3| (eye - tank.centre() - out * side).dot(side) > 0.0;
    for (a, b) in [(-1.0, -1.0), (-1.0, 1.0), (1.0, -1.0), (1.0, 1.0)] {
        if !(faces_eye(a * Vec3::X) && faces_eye(b * Vec3::Z)) {
            parts.push(part(
                tank.centre() + out * Vec3::new(a, 0.0, b),
                Vec3::splat(bar).with_y(size.y),
                frame,
                0.0,
            ));
        }
        let (along, across) = if b < 0.0 { (Vec3::X, Vec3::Z) } else { (Vec3::Z, Vec3::X) };
        if !faces_eye(a * across) {
            parts.push(part(
                tank.centre() + out * (Vec3::Y + a * across),
                (size + bar) * along + bar,
                frame,
                0.0,
            ));
        }
    }
    parts
}
