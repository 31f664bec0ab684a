//! Spatial vectors: a linear and an angular quantity together, about a body's centre of mass.

use glam::Vec3;
use rapier3d::na::Vector6;
use serde::{Deserialize, Serialize};

/// A [`Twist`] or a [`Wrench`] as a column, for double-precision linear algebra.
pub(crate) type SpatialVector = Vector6<f64>;

/// A velocity and an angular velocity, or their rates of change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Twist {
    pub linear: Vec3,
    pub angular: Vec3,
}

/// A force and a torque, or their impulses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wrench {
    pub linear: Vec3,
    pub angular: Vec3,
}

impl Twist {
    /// `v + ω × r`, the velocity of the point at `lever` from the centre.
    #[inline]
    pub fn velocity_at(self, lever: Vec3) -> Vec3 {
        self.linear + self.angular.cross(lever)
    }
}

impl Wrench {
    /// Of `force` at the end of `lever`.
    pub fn at(lever: Vec3, force: Vec3) -> Self {
        Self { linear: force, angular: lever.cross(force) }
    }

    /// `f · v + τ · ω`, the rate at which it does work on a body that moves at `twist`.
    #[inline]
    pub fn power(self, twist: Twist) -> f32 {
        self.linear.dot(twist.linear) + self.angular.dot(twist.angular)
    }
}

/// The arithmetic that the two have in common.
macro_rules! vector_space {
    ($vector:ty) => {
        impl $vector {
            /// `self + scale × other`.
            #[inline]
            pub fn plus(self, scale: f32, other: Self) -> Self {
                Self {
                    linear: self.linear + scale * other.linear,
                    angular: self.angular + scale * other.angular,
                }
            }

            pub fn times(self, scale: f32) -> Self {
                Self::default().plus(scale, self)
            }

            /// The sum of the squares of all six numbers.
            pub fn length_squared(self) -> f32 {
                self.linear.length_squared() + self.angular.length_squared()
            }

            pub fn to_array(self) -> [f32; 6] {
                bytemuck::cast([self.linear, self.angular])
            }

            pub fn from_array(parts: [f32; 6]) -> Self {
                let [linear, angular] = bytemuck::cast(parts);
                Self { linear, angular }
            }

            pub(crate) fn to_column(self) -> SpatialVector {
                self.to_array().map(f64::from).into()
            }

            pub(crate) fn from_column(column: &SpatialVector) -> Self {
                Self::from_array(std::array::from_fn(|at| column[at] as f32))
            }
        }
    };
}

vector_space!(Twist);
vector_space!(Wrench);
