//! The views that passes draw from.

use std::f32::consts::TAU;

use flotsam_core::Bounds;
use flotsam_scene::Camera;
use glam::{Mat3, Mat4, Vec2, Vec3, Vec4, vec2, vec4};

use crate::constants::{LAMP_NEAR, R2_STEP, SUN_MAP_DEPTH};
use crate::uniforms::View;

/// The step of a second low-discrepancy sequence, for the lens: the fractions of √2 and of the golden ratio.
const LENS_STEP: Vec2 = vec2(0.414_213_56, 0.618_034);
/// The side of the box filter that a pixel's samples are spread over, in pixels.
const FILTER_WIDTH: f32 = 1.2;
/// The near plane, as a share of the scene's size or of the distance to the target, whichever is less.
const CAMERA_NEAR: f32 = 0.01;
/// The depth of a region's centre in a sun's map. Most of the map lies behind the region.
const SUN_CENTRE_DEPTH: f32 = 0.7;
/// How much less the top view scales heights than widths, so that its depths reach far above and below.
const TOP_DEPTH_SCALE: f32 = 0.1;

/// An up vector that is not parallel to a direction.
fn safe_up(direction: Vec3) -> Vec3 {
    if direction.y.abs() > 0.9999 { Vec3::NEG_Z } else { Vec3::Y }
}

impl View {
    /// A projection with reversed depth and no far plane. The picture spans `right` and `up` either way from
    /// `forward`.
    fn perspective(eye: Vec3, right: Vec3, up: Vec3, forward: Vec3, near: f32) -> Self {
        let projection = Mat4::from_cols(Vec4::X, Vec4::Y, Vec4::W, near * Vec4::Z);
        let to_clip = projection
            * Mat4::from_mat3(Mat3::from_cols(right, up, forward).inverse())
            * Mat4::from_translation(-eye);
        Self { to_clip, eye, near, forward, right, up, ..Self::default() }
    }

    /// A thin lens. Each sample looks through another point of the pixel and of the lens, and the first
    /// through the middle of both.
    pub fn of_camera(camera: Camera, [width, height]: [u32; 2], scene_size: f32, sample: u32) -> Self {
        let forward = (camera.target - camera.position).normalize_or(Vec3::NEG_Z);
        let distance = camera.position.distance(camera.target).max(1e-6);
        let rough_up = if forward.cross(camera.up).length() > 0.01 { camera.up } else { safe_up(forward) };
        let right = forward.cross(rough_up).normalize();
        let up = right.cross(forward);
        let pixel_angle = 2.0 * (0.5 * camera.field_of_view).to_radians().tan() / height as f32;
        let in_pixel = FILTER_WIDTH * pixel_angle * ((0.5 + sample as f32 * R2_STEP).fract() - 0.5);
        let in_square = (sample as f32 * LENS_STEP).fract();
        let in_lens = 0.5 * camera.aperture * in_square.x.sqrt() * Vec2::from_angle(TAU * in_square.y);
        // The view is sheared so that the plane in focus stays put.
        let shear = in_pixel - in_lens / camera.focus.unwrap_or(distance);
        let view = Self::perspective(
            camera.position + in_lens.x * right + in_lens.y * up,
            right * 0.5 * pixel_angle * width as f32,
            up * 0.5 * pixel_angle * height as f32,
            forward + shear.x * right + shear.y * up,
            CAMERA_NEAR * scene_size.min(distance),
        );
        Self { dither_offset: (sample as f32 * LENS_STEP.y).fract(), pixel_angle, ..view }
    }

    /// The view from as far under a level as this one is over it. A pixel shows what flat water would
    /// reflect.
    pub fn mirrored(&self, level: f32) -> Self {
        let flip = |vector: Vec3| vector.with_y(-vector.y);
        let eye = flip(self.eye) + 2.0 * level * Vec3::Y;
        let view = Self::perspective(eye, flip(self.right), flip(self.up), flip(self.forward), self.near);
        Self { dither_offset: self.dither_offset, is_mirrored: 1, pixel_angle: self.pixel_angle, ..view }
    }

    /// An orthographic view of a ball, from the direction `to_sun`.
    pub fn of_sun(to_sun: Vec3, centre: Vec3, radius: f32) -> Self {
        let right = safe_up(to_sun).cross(to_sun).normalize();
        let up = to_sun.cross(right);
        let row = |axis: Vec3, at_centre: f32| axis.extend(at_centre - axis.dot(centre));
        let depth_row = row(to_sun / (2.0 * SUN_MAP_DEPTH * radius), SUN_CENTRE_DEPTH);
        let rows = Mat4::from_cols(row(right / radius, 0.0), row(up / radius, 0.0), depth_row, Vec4::W);
        Self { to_clip: rows.transpose(), right, up, ..Self::default() }
    }

    /// The faces of a cube map, along +X, -X, +Y, -Y, +Z and -Z.
    pub fn of_lamp(position: Vec3, scene_size: f32) -> impl Iterator<Item = Self> {
        (0..3).flat_map(move |axis| {
            let right = Vec3::AXES[(axis + 1) % 3];
            let up = Vec3::AXES[(axis + 2) % 3];
            let near = LAMP_NEAR * scene_size;
            [1.0, -1.0].map(|sign| Self::perspective(position, right, up, sign * Vec3::AXES[axis], near))
        })
    }

    /// An orthographic view straight down on a cube, with X to the right.
    pub fn from_above(Bounds { min, max }: Bounds) -> Self {
        let centre = 0.5 * (min + max);
        let scale = 2.0 / (max.x - min.x);
        let depth_scale = TOP_DEPTH_SCALE * scale;
        let rows = Mat4::from_cols(
            vec4(scale, 0.0, 0.0, -scale * centre.x),
            vec4(0.0, 0.0, -scale, scale * centre.z),
            vec4(0.0, depth_scale, 0.0, 0.5 - depth_scale * centre.y),
            Vec4::W,
        );
        Self { to_clip: rows.transpose(), ..Self::default() }
    }
}
