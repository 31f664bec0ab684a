//! Axis-aligned boxes.

use glam::{Mat3, Vec3};
use serde::{Deserialize, Serialize};

use crate::Pose;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    pub min: Vec3,
    pub max: Vec3,
}

impl Bounds {
    /// Contains nothing, and leaves any union unchanged.
    pub const EMPTY: Self = Self { min: Vec3::INFINITY, max: Vec3::NEG_INFINITY };

    #[inline]
    pub fn new(min: Vec3, max: Vec3) -> Self {
        Self { min, max }
    }

    #[inline]
    pub fn around(points: impl IntoIterator<Item = Vec3>) -> Self {
        points.into_iter().fold(Self::EMPTY, |bounds, point| bounds.union(Self::new(point, point)))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.min.cmpgt(self.max).any()
    }

    #[inline]
    pub fn size(&self) -> Vec3 {
        self.max - self.min
    }

    #[inline]
    pub fn centre(&self) -> Vec3 {
        0.5 * (self.min + self.max)
    }

    #[inline]
    pub fn volume(&self) -> f32 {
        self.size().max(Vec3::ZERO).element_product()
    }

    #[inline]
    pub fn union(&self, other: Self) -> Self {
        Self::new(self.min.min(other.min), self.max.max(other.max))
    }

    #[inline]
    pub fn intersection(&self, other: Self) -> Self {
        Self::new(self.min.max(other.min), self.max.min(other.max))
    }

    #[inline]
    pub fn grown(&self, margin: f32) -> Self {
        Self::new(self.min - margin, self.max + margin)
    }

    #[inline]
    pub fn contains(&self, point: Vec3) -> bool {
        self.min.cmple(point).all() && point.cmple(self.max).all()
    }

    /// The box around this one once it is moved by `pose`.
    #[inline]
    pub fn moved(&self, pose: Pose) -> Self {
        let half = Mat3::from_quat(pose.rotation).abs() * (0.5 * self.size());
        let centre = pose.apply(self.centre());
        Self::new(centre - half, centre + half)
    }

    #[inline]
    pub fn distance_squared(&self, point: Vec3) -> f32 {
        point.distance_squared(point.max(self.min).min(self.max))
    }
}
