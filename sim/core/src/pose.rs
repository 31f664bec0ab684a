//! Where a rigid thing is.

use glam::{Quat, Vec3};
use serde::{Deserialize, Serialize};

/// A rotation, and then a translation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pose {
    pub position: Vec3,
    pub rotation: Quat,
}

impl Pose {
    pub const IDENTITY: Self = Self { position: Vec3::ZERO, rotation: Quat::IDENTITY };

    #[inline]
    pub fn at(position: Vec3) -> Self {
        Self { position, rotation: Quat::IDENTITY }
    }

    #[inline(always)]
    pub fn apply(&self, point: Vec3) -> Vec3 {
        self.rotation * point + self.position
    }

    #[inline]
    pub fn inverse(&self) -> Self {
        let rotation = self.rotation.inverse();
        Self { position: rotation * -self.position, rotation }
    }

    /// This pose applied after `inner`.
    #[inline]
    pub fn after(&self, inner: Self) -> Self {
        Self { position: self.apply(inner.position), rotation: (self.rotation * inner.rotation).normalize() }
    }

    #[inline]
    pub fn lerp(&self, other: Self, fraction: f32) -> Self {
        if *self == other {
            return other;
        }
        Self {
            position: self.position.lerp(other.position, fraction),
            rotation: self.rotation.slerp(other.rotation, fraction).normalize(),
        }
    }

    /// The axis and angle of the shortest turn from this pose to `other`.
    #[inline]
    pub fn turn_to(&self, other: Self) -> Vec3 {
        let turn = other.rotation * self.rotation.inverse();
        if turn.w < 0.0 { -turn } else { turn }.to_scaled_axis()
    }

    /// A bound on how far a point within `reach` of the origin moves between this pose and `other`.
    #[inline]
    pub fn travel_to(&self, other: Self, reach: f32) -> f32 {
        self.position.distance(other.position) + reach * self.turn_to(other).length()
    }

    #[inline]
    pub fn is_finite(&self) -> bool {
        self.position.is_finite() && self.rotation.is_finite()
    }
}
