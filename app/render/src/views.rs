//! The places that passes draw from.

use std::f32::consts::TAU;

use flotsam_formats::Camera;
use flotsam_sim::geometry::Bounds;
use glam::{Mat3, Mat4, Vec2, Vec3, Vec4, vec2, vec4};

use crate::uniforms::View;

/// The steps of Roberts's sequences, which fill a square evenly however soon they stop.
const IN_PIXEL: Vec2 = vec2(0.754_877_7, 0.569_840_3);
const IN_LENS: Vec2 = vec2(0.414_213_56, 0.618_034);

fn upright(direction: Vec3) -> Vec3 {
    if direction.y.abs() > 0.9999 { Vec3::NEG_Z } else { Vec3::Y }
}

impl View {
    /// The picture spans `right` and `up` either way from `forward`.
    fn perspective(eye: Vec3, [right, up, forward]: [Vec3; 3], near: f32) -> Self {
        let swap = Mat4::from_cols(Vec4::X, Vec4::Y, Vec4::W, near * Vec4::Z);
        let to_clip = swap
            * Mat4::from_mat3(Mat3::from_cols(right, up, forward).inverse())
            * Mat4::from_translation(-eye);
        Self {
            to_clip,
            eye: eye.extend(near),
            forward: forward.extend(0.0),
            right: right.extend(0.0),
            up: up.extend(0.0),
        }
    }

    /// Each sample looks through another point of the pixel and of the lens. The first is in the middle of both.
    pub fn of_camera(camera: Camera, [width, height]: [u32; 2], scene_size: f32, sample: u32) -> Self {
        let forward = (camera.target - camera.position).normalize_or(Vec3::NEG_Z);
        let reach = camera.position.distance(camera.target).max(1e-6);
        let right = forward
            .cross(if forward.cross(camera.up).length() > 0.01 { camera.up } else { upright(forward) })
            .normalize();
        let up = right.cross(forward);
        let pixel = 2.0 * (0.5 * camera.field_of_view).to_radians().tan() / height as f32;
        let jitter = 1.2 * pixel * ((0.5 + sample as f32 * IN_PIXEL).fract() - 0.5);
        let lens = (sample as f32 * IN_LENS).fract();
        let lens = 0.5 * camera.aperture * lens.x.sqrt() * Vec2::from_angle(TAU * lens.y);
        let aside = jitter - lens / camera.focus.unwrap_or(reach);
        let axes = [
            right * 0.5 * pixel * width as f32,
            up * 0.5 * pixel * height as f32,
            forward + aside.x * right + aside.y * up,
        ];
        let mut view = Self::perspective(
            camera.position + lens.x * right + lens.y * up,
            axes,
            0.01 * scene_size.min(reach),
        );
        view.forward.w = (sample as f32 * IN_LENS.y).fract();
        view.up.w = pixel;
        view
    }

    /// From as far under a level as it is over it. A pixel shows what flat water would reflect there.
    pub fn mirrored(&self, level: f32) -> Self {
        let flip = |own: Vec4| own.truncate().with_y(-own.y);
        let mut view = Self::perspective(
            flip(self.eye) + 2.0 * level * Vec3::Y,
            [self.right, self.up, self.forward].map(flip),
            self.eye.w,
        );
        view.forward.w = self.forward.w;
        view.right.w = 1.0;
        view.up.w = self.up.w;
        view
    }

    /// It is five times as deep as it is wide, and most of that is behind the region.
    pub fn of_sun(way: Vec3, (centre, radius): (Vec3, f32)) -> Self {
        let right = upright(way).cross(way).normalize();
        let up = way.cross(right);
        let row = |axis: Vec3, offset: f32| axis.extend(offset - axis.dot(centre));
        let rows = Mat4::from_cols(
            row(right / radius, 0.0),
            row(up / radius, 0.0),
            row(way / (10.0 * radius), 0.7),
            Vec4::W,
        );
        Self { to_clip: rows.transpose(), right: right.extend(0.0), up: up.extend(0.0), ..Self::default() }
    }

    /// Along +X, -X, +Y, -Y, +Z and -Z.
    pub fn of_lamp(position: Vec3, scene_size: f32) -> impl Iterator<Item = Self> {
        let axes = |face: usize| {
            [
                Vec3::AXES[(face / 2 + 1) % 3],
                Vec3::AXES[(face / 2 + 2) % 3],
                [1.0, -1.0][face % 2] * Vec3::AXES[face / 2],
            ]
        };
        (0..6).map(move |face| Self::perspective(position, axes(face), 1e-3 * scene_size))
    }

    /// Straight down on a cube, with X to the right.
    pub fn from_above(Bounds { min, max }: Bounds) -> Self {
        let middle = 0.5 * (min + max);
        let scale = 2.0 / (max.x - min.x);
        let rows = [
            vec4(scale, 0.0, 0.0, -scale * middle.x),
            vec4(0.0, 0.0, -scale, scale * middle.z),
            vec4(0.0, 0.1 * scale, 0.0, 0.5 - 0.1 * scale * middle.y),
        ];
        Self { to_clip: Mat4::from_cols(rows[0], rows[1], rows[2], Vec4::W).transpose(), ..Self::default() }
    }
}
