//! A shape's signed distance, placed in the world.

use std::sync::Arc;

use glam::Vec3;

use super::distance::DistanceField;
use super::{Bounds, Pose, Primitive};

#[derive(Clone)]
pub struct Solid {
    pub distance: Distance,
    local_bounds: Bounds,
    /// From the world to the shape.
    pub inward: Pose,
    pub bounds: Bounds,
}

#[derive(Clone)]
pub enum Distance {
    Primitive(Primitive),
    /// The field of a shape that is this many times smaller.
    Field(Arc<DistanceField>, f32),
}

impl Solid {
    /// At the origin, with all of it within `bounds`.
    pub(super) fn new(distance: Distance, bounds: Bounds) -> Self {
        Self { distance, local_bounds: bounds, inward: Pose::IDENTITY, bounds }
    }

    pub fn at(&self, pose: Pose) -> Self {
        Self { inward: pose.inverse(), bounds: self.local_bounds.moved(pose), ..self.clone() }
    }

    /// In metres; negative inside.
    #[inline(always)]
    pub fn distance(&self, point: Vec3) -> f32 {
        let point = self.inward.apply(point);
        match &self.distance {
            Distance::Primitive(primitive) => primitive.distance(point),
            Distance::Field(field, scale) => field.distance(point / *scale) * scale,
        }
    }

    /// The outward normal, from differences over `step` metres.
    pub fn normal(&self, point: Vec3, step: f32) -> Vec3 {
        let slope = |axis: Vec3| self.distance(point + step * axis) - self.distance(point - step * axis);
        Vec3::from_array(Vec3::AXES.map(slope)).normalize_or_zero()
    }

    /// About how much of the solid is in `region`, from a lattice of points.
    pub fn volume_in(&self, region: Bounds) -> f32 {
        const SIDE: u32 = 12;
        let shared = self.bounds.intersection(region);
        let point =
            |i: u32| (glam::uvec3(i % SIDE, i / SIDE % SIDE, i / SIDE / SIDE).as_vec3() + 0.5) / SIDE as f32;
        let inside =
            (0..SIDE.pow(3)).filter(|&i| self.distance(shared.min + shared.size() * point(i)) < 0.0).count();
        shared.volume() * inside as f32 / SIDE.pow(3) as f32
    }

    /// Whether the solid may reach into `region`.
    pub fn nears(&self, region: Bounds) -> bool {
        !self.bounds.intersection(region).is_empty()
            && self.distance(region.centre()) < 0.55 * region.size().length()
    }
}
