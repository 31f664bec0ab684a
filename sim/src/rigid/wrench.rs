//! A linear and an angular quantity together.

use glam::Vec3;
use rapier3d::na::Vector6;
use serde::{Deserialize, Serialize};

/// An impulse, a force or a velocity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wrench {
    pub linear: Vec3,
    pub angular: Vec3,
}

impl Wrench {
    /// Of `force` at the end of `lever`.
    pub fn at(lever: Vec3, force: Vec3) -> Self {
        Self { linear: force, angular: lever.cross(force) }
    }

    #[inline]
    pub fn plus(self, scale: f32, other: Self) -> Self {
        Self { linear: self.linear + scale * other.linear, angular: self.angular + scale * other.angular }
    }

    pub fn times(self, scale: f32) -> Self {
        Self::default().plus(scale, self)
    }

    #[inline]
    pub fn dot(self, other: Self) -> f32 {
        self.linear.dot(other.linear) + self.angular.dot(other.angular)
    }

    pub fn to_array(self) -> [f32; 6] {
        bytemuck::cast([self.linear, self.angular])
    }

    pub fn from_array(parts: [f32; 6]) -> Self {
        let [linear, angular] = bytemuck::cast(parts);
        Self { linear, angular }
    }

    pub(crate) fn wide(self) -> Vector6<f64> {
        self.to_array().map(f64::from).into()
    }

    pub(crate) fn narrow(wide: &Vector6<f64>) -> Self {
        Self::from_array(std::array::from_fn(|at| wide[at] as f32))
    }
}
