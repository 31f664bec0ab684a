//! Rigid bodies and joints, under one of three contact methods.
//! `docs/methods/rigid-bodies.md` describes them.

mod attached_joint;
pub(crate) mod bodies;
mod collision;
mod enclosure;
mod engine;
mod groups;
mod impulse;
mod island;
mod joint;
mod mixed;
mod mobility;
mod rows;
mod spatial;
mod stepped;
mod touch;
mod transmission;

use std::sync::Arc;

use glam::{DMat3, Vec3};

pub use bodies::Bodies;
pub(crate) use collision::collider_of;
pub use collision::{Colliders, Lining, Overlap};
pub use enclosure::Enclosure;
pub(crate) use enclosure::{Wall, tanks_met};
pub use island::{CoupledBody, Island, IslandContacts};
pub use joint::{Coordinate, Freedom, Joint, Motor};
pub use mobility::Mobility;
pub(crate) use spatial::SpatialVector;
pub use spatial::{Twist, Wrench};
pub use transmission::Transmission;

use crate::geometry::{Bounds, Pose, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    /// Moved by gravity, contacts, joints and liquid, as far as the [`Drive`](crate::Drive) does not hold it.
    Dynamic,
    Static,
    /// Follows the poses of the [`Drive`](crate::Drive), whatever is in the way.
    Keyframed,
}

/// What stands for a shape when bodies meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collider {
    /// A primitive itself. For a mesh, its own surface. Convex parts stand in for that of a lone dynamic one in a pile.
    Auto,
    /// These three are fitted to the shape's bounds. The cylinder stands along Y.
    Box,
    Sphere,
    Cylinder,
    Hull,
    ConvexParts,
    Triangles,
}

#[derive(Clone)]
pub struct Body {
    pub shape: Arc<Shape>,
    pub pose: Pose,
    pub motion: Motion,
    /// In kg/m³.
    pub density: f32,
    /// From the shape's centre of mass to the body's, along its own axes. Its inertia stays as it is.
    pub centre_offset: Vec3,
    /// In kg·m²: its moments of inertia about its own axes. Where one is 0, it has its shape's.
    pub moments: Vec3,
    /// Coulomb's coefficient. A contact uses the mean of its two bodies'; a tank takes the body's.
    pub friction: f32,
    /// The coefficient of rolling resistance. A contact uses the larger of its two bodies'.
    pub rolling_friction: f32,
    /// The share of the approach speed that a collision gives back, combined like friction.
    pub bounce: f32,
    /// The sand roughness of its surface in metres, by which it drags on a grid liquid. At 0 it has no such drag.
    pub roughness: f32,
    /// Its velocity at the start, in m/s.
    pub velocity: Vec3,
    /// Its angular velocity at the start, in rad/s.
    pub spin: Vec3,
    pub collider: Collider,
    /// A shape to collide with in place of its own, and where that is on the body.
    pub proxy: Option<(Arc<Shape>, Pose)>,
    /// Whether it keeps its angular momentum and tumbles. Otherwise it keeps its spin.
    pub gyroscopic: bool,
    /// Whether it stops being stepped once it and all that it touches lie still.
    pub can_sleep: bool,
    /// The collision groups that it is in, as bits. Two bodies collide if each is in a group that the other
    /// `meets`.
    pub groups: u32,
    pub meets: u32,
    /// The seconds before a dynamic body appears.
    pub birth: f64,
    /// Its [hold](crate::Drive::holds) at the start.
    pub hold: f32,
    /// Whether it takes its shape from the drive's [morphs](crate::Drive::morphs). It must be keyframed, and keep its pose.
    pub deforms: bool,
}

impl Body {
    /// The share of it that is under a liquid of some `density`, going by that liquid's `force` on it: the
    /// lift over `ρ g V`.
    pub(crate) fn borne_share(&self, force: Vec3, density: f32, gravity: Vec3) -> f32 {
        let lift = -force.dot(gravity) / gravity.length_squared().max(1e-9);
        (lift / (density * self.shape.mass().volume as f32)).clamp(0.0, 1.0)
    }

    /// A dynamic body at rest, half as dense as water.
    pub fn new(shape: Arc<Shape>, pose: Pose) -> Self {
        Self {
            shape,
            pose,
            motion: Motion::Dynamic,
            density: 500.0,
            centre_offset: Vec3::ZERO,
            moments: Vec3::ZERO,
            roughness: 0.0,
            friction: 0.5,
            rolling_friction: 0.0,
            bounce: 0.0,
            velocity: Vec3::ZERO,
            spin: Vec3::ZERO,
            collider: Collider::Auto,
            proxy: None,
            gyroscopic: true,
            can_sleep: true,
            groups: 1,
            meets: u32::MAX,
            birth: 0.0,
            hold: 0.0,
            deforms: false,
        }
    }

    pub fn mass(&self) -> f32 {
        self.density * self.shape.mass().volume as f32
    }

    /// Its inertia tensor about its centre of mass, along its own axes.
    pub fn inertia(&self) -> DMat3 {
        let mut tensor = self.shape.mass().inertia * f64::from(self.density);
        for axis in (0..3).filter(|&axis| self.moments[axis] > 0.0) {
            (0..3).for_each(|column| tensor.col_mut(column)[axis] = 0.0);
            *tensor.col_mut(axis) = glam::DVec3::AXES[axis] * f64::from(self.moments[axis]);
        }
        tensor
    }

    /// Its centre of mass, along its own axes.
    pub fn centre(&self) -> Vec3 {
        self.shape.mass().centre.as_vec3() + self.centre_offset
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Impulses, from a direct solve of each group of bodies. A pile gets rapier's sequential impulses.
    #[default]
    Impulse,
    /// Extended position-based dynamics (Müller et al. 2020).
    Xpbd,
    /// Springs with an integral term at every point of contact (Drumwright 2008).
    Penalty,
}

/// How bodies are stepped.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub method: Method,
    /// The substeps in each step, or the fewest where they are chosen for each group. `None` is the method's usual number.
    pub substeps: Option<u32>,
    /// The size of a typical body in metres, which sets the step and the tolerances. `None` picks it from the
    /// smallest.
    pub size: Option<f32>,
    /// A floor, and walls that go on upward, besides those of any liquid's tank.
    pub bin: Option<Bounds>,
}

/// All of a scene that the bodies know of.
pub struct Assembly<'a> {
    pub bodies: &'a [Body],
    pub joints: &'a [Joint],
    pub settings: &'a Settings,
    pub linings: &'a [Lining],
    /// The tanks of the fluids. One that several fluids share is listed once.
    pub tanks: Vec<Enclosure>,
    /// Whether the bodies keep to a plane of constant Z.
    pub is_flat: bool,
}
