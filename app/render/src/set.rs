//! How a tank is drawn: a tiled floor and a thin frame, all from one cube.

use flotsam_core::Bounds;
use flotsam_scene::Material;
use glam::{Mat4, Quat, Vec3};

use crate::uniforms::Object;

/// The thickness of the floor and of the frame's bars, as shares of the tank's diagonal.
pub(crate) const FLOOR_THICKNESS: f32 = 0.012;
const BAR_THICKNESS: f32 = 0.0028;
/// The diagonal is at least this many tiles long.
const TILES_PER_DIAGONAL: f32 = 12.0;
const FLOOR_COLOUR: Vec3 = Vec3::new(0.84, 0.85, 0.85);
const BAR_COLOUR: Vec3 = Vec3::new(0.72, 0.76, 0.8);
const ROUGHNESS: f32 = 0.6;

/// The nearest of 1, 2 or 5 times a power of ten that is not above `length`.
pub(crate) fn round_length(length: f32) -> f32 {
    let power = 10f32.powf(length.log10().floor());
    power * [5.0, 2.0].into_iter().find(|step| step * power <= length).unwrap_or(1.0)
}

fn block(centre: Vec3, size: Vec3, colour: Vec3, tile_size: f32) -> Object {
    let material = Material { colour, roughness: ROUGHNESS, ..Material::default() };
    Object::solid(Mat4::from_scale_rotation_translation(size, Quat::IDENTITY, centre), material, tile_size)
}

/// The uniforms that place a unit cube as each part. The bars that would cross the view from `eye` are left
/// out.
pub(crate) fn tank_parts(tank: Bounds, eye: Vec3) -> Vec<Object> {
    let size = tank.size();
    let diagonal = size.length();
    let bar = BAR_THICKNESS * diagonal;
    let thickness = FLOOR_THICKNESS * diagonal;
    let floor_centre = tank.centre().with_y(tank.min.y - 0.5 * thickness);
    let tile_size = round_length(diagonal / TILES_PER_DIAGONAL);
    let mut parts = vec![block(floor_centre, (size + 2.0 * bar).with_y(thickness), FLOOR_COLOUR, tile_size)];

    let to_bars = 0.5 * (size + bar);
    let faces_eye = |side: Vec3| (eye - tank.centre() - to_bars * side).dot(side) > 0.0;
    // Each corner has an upright, and one of the four rails along the top.
    for [x, z] in [[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0]] {
        if !(faces_eye(x * Vec3::X) && faces_eye(z * Vec3::Z)) {
            let centre = tank.centre() + to_bars * Vec3::new(x, 0.0, z);
            parts.push(block(centre, Vec3::splat(bar).with_y(size.y), BAR_COLOUR, 0.0));
        }
        let along = if z < 0.0 { Vec3::X } else { Vec3::Z };
        let side = x * if z < 0.0 { Vec3::Z } else { Vec3::X };
        if !faces_eye(side) {
            let centre = tank.centre() + to_bars * (Vec3::Y + side);
            parts.push(block(centre, (size + bar) * along + bar, BAR_COLOUR, 0.0));
        }
    }
    parts
}
