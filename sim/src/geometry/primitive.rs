//! Shapes with closed-form distance and mass, centred on the origin.

use std::f32::consts::{PI, TAU};

use glam::{Mat3, Vec2, Vec3, Vec3Swizzles};

use super::{MassProperties, Mesh};

/// The segments round the mesh of a sphere or a cylinder.
const SEGMENTS: u32 = 48;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Primitive {
    Box {
        size: Vec3,
    },
    Sphere {
        radius: f32,
    },
    /// Its axis is Y.
    Cylinder {
        radius: f32,
        height: f32,
    },
}

impl Primitive {
    #[inline(always)]
    pub(crate) fn distance(&self, point: Vec3) -> f32 {
        match *self {
            Self::Box { size } => {
                let past = point.abs() - 0.5 * size;
                past.max(Vec3::ZERO).length() + past.max_element().min(0.0)
            }
            Self::Sphere { radius } => point.length() - radius,
            Self::Cylinder { radius, height } => {
                let past = Vec2::new(point.xz().length() - radius, point.y.abs() - 0.5 * height);
                past.max(Vec2::ZERO).length() + past.max_element().min(0.0)
            }
        }
    }

    pub(crate) fn mass(&self) -> MassProperties {
        let (volume, gyration) = match *self {
            Self::Box { size } => {
                (size.element_product(), (Vec3::splat(size.length_squared()) - size * size) / 12.0)
            }
            Self::Sphere { radius } => (4.0 / 3.0 * PI * radius.powi(3), Vec3::splat(0.4 * radius * radius)),
            Self::Cylinder { radius, height } => {
                let across = (3.0 * radius * radius + height * height) / 12.0;
                (PI * radius * radius * height, Vec3::new(across, 0.5 * radius * radius, across))
            }
        };
        let volume = f64::from(volume);
        MassProperties {
            volume,
            centre: glam::DVec3::ZERO,
            inertia: Mat3::from_diagonal(gyration).as_dmat3() * volume,
        }
    }

    /// The primitive stretched along the axes, if that is still a primitive.
    pub(crate) fn scaled(&self, scale: Vec3) -> Option<Self> {
        let scale = scale.abs();
        match *self {
            Self::Box { size } => Some(Self::Box { size: size * scale }),
            Self::Sphere { radius } if scale == Vec3::splat(scale.x) => {
                Some(Self::Sphere { radius: radius * scale.x })
            }
            Self::Cylinder { radius, height } if scale.x == scale.z => {
                Some(Self::Cylinder { radius: radius * scale.x, height: height * scale.y })
            }
            _ => None,
        }
    }

    pub(crate) fn mesh(&self) -> Mesh {
        match *self {
            Self::Box { size } => Mesh::cuboid(size),
            Self::Sphere { radius } => {
                let rings = SEGMENTS / 2;
                let ring = |i| radius * Vec2::from_angle(PI * (i as f32 / rings as f32 - 0.5));
                revolve(&(1..rings).map(ring).collect::<Vec<_>>(), radius)
            }
            Self::Cylinder { radius, height } => {
                revolve(&[Vec2::new(radius, -0.5 * height), Vec2::new(radius, 0.5 * height)], 0.5 * height)
            }
        }
    }
}

/// Turns a rising profile of `(radius, y)` about Y, and closes it with poles at `±pole`.
fn revolve(profile: &[Vec2], pole: f32) -> Mesh {
    let mut positions = Vec::new();
    for ring in profile {
        positions.extend((0..SEGMENTS).map(|i| {
            let (sin, cos) = (TAU * i as f32 / SEGMENTS as f32).sin_cos();
            Vec3::new(ring.x * sin, ring.y, ring.x * cos)
        }));
    }
    let bottom = positions.len() as u32;
    let last_ring = positions.len() as u32 - SEGMENTS;
    positions.extend([Vec3::NEG_Y * pole, Vec3::Y * pole]);
    let mut triangles = Vec::new();
    for (i, next) in (0..SEGMENTS).map(|i| (i, (i + 1) % SEGMENTS)) {
        triangles.extend([[bottom, next, i], [bottom + 1, last_ring + i, last_ring + next]]);
        for ring in (0..last_ring).step_by(SEGMENTS as usize) {
            let upper = ring + SEGMENTS;
            triangles.extend([[ring + i, ring + next, upper + next], [ring + i, upper + next, upper + i]]);
        }
    }
    Mesh::new(positions, triangles)
}
