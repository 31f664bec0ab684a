//! Constraint rows: the one description of joints and contacts that solvers work on. It is in 64 bits,
//! since a substep's corrections are far smaller than the positions that they are added to.

use std::ops::{Add, Mul};

use glam::{DMat3, DQuat, DVec3};
use serde::{Deserialize, Serialize};

use super::Coordinate;
use super::engine::Inertia;

/// A row is dropped once the locks before it leave less than this share of its mobility: the rest is rounding.
const REDUNDANT_SHARE: f64 = 1e-12;

/// A [`Twist`](super::Twist) in 64 bits. It also stands for a small displacement, which is a twist times a time.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct DTwist {
    pub linear: DVec3,
    pub angular: DVec3,
}

impl DTwist {
    pub const ZERO: Self = Self { linear: DVec3::ZERO, angular: DVec3::ZERO };

    /// `v + ω × r`, the velocity of the point at `lever` from the centre.
    pub fn velocity_at(self, lever: DVec3) -> DVec3 {
        self.linear + self.angular.cross(lever)
    }
}

impl Add for DTwist {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self { linear: self.linear + other.linear, angular: self.angular + other.angular }
    }
}

impl Mul<DTwist> for f64 {
    type Output = DTwist;

    #[inline]
    fn mul(self, twist: DTwist) -> DTwist {
        DTwist { linear: self * twist.linear, angular: self * twist.angular }
    }
}

/// A [`Wrench`](super::Wrench) in 64 bits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DWrench {
    pub force: DVec3,
    pub torque: DVec3,
}

/// A body as the constraint rows see it. The inverse mass and inertia are zero for one that nothing can push.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct SolverBody {
    /// The centre of mass.
    pub centre: DVec3,
    pub rotation: DQuat,
    pub twist: DTwist,
    /// Along each of the world's axes, so that a flat scene can rule out Z.
    pub inverse_mass: DVec3,
    pub inverse_inertia: DMat3,
}

impl SolverBody {
    pub const WORLD: Self = Self {
        centre: DVec3::ZERO,
        rotation: DQuat::IDENTITY,
        twist: DTwist::ZERO,
        inverse_mass: DVec3::ZERO,
        inverse_inertia: DMat3::ZERO,
    };

    /// A bound on the speed of any of its points.
    pub(super) fn surface_speed(&self, inertia: &Inertia) -> f64 {
        self.twist.linear.length() + self.twist.angular.length() * f64::from(inertia.reach)
    }

    /// After `dt` with no force on it, but for its inverse inertia.
    pub(super) fn drifted(mut self, inertia: &Inertia, dt: f64, tumbles: bool) -> Self {
        self.centre += dt * self.twist.linear;
        (self.rotation, self.twist.angular) = inertia.turn(self.rotation, self.twist.angular, dt, tumbles);
        self
    }
}

/// The row `J` of a constraint `C` between two bodies with the twists `v`, such that `dC/dt = J v`. A force `λ` along
/// the constraint gives the bodies the wrenches `Jᵀ λ`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Jacobian(pub [DWrench; 2]);

impl Jacobian {
    /// For the second body's point less the first's, along `direction`. The `levers` go from the centres to the points.
    pub fn along(direction: DVec3, levers: [DVec3; 2]) -> Self {
        Self([
            DWrench { force: -direction, torque: direction.cross(levers[0]) },
            DWrench { force: direction, torque: levers[1].cross(direction) },
        ])
    }

    /// For the second body's angle about `axis` less the first's.
    pub fn about(axis: DVec3) -> Self {
        Self([-axis, axis].map(|torque| DWrench { force: DVec3::ZERO, torque }))
    }

    /// `J v`.
    #[inline]
    pub fn dot(&self, twists: [&DTwist; 2]) -> f64 {
        let [first, second] = &self.0;
        first.force.dot(twists[0].linear)
            + first.torque.dot(twists[0].angular)
            + second.force.dot(twists[1].linear)
            + second.torque.dot(twists[1].angular)
    }

    /// `self + scale × other`.
    pub fn plus(self, scale: f64, other: &Self) -> Self {
        Self([0, 1].map(|side| DWrench {
            force: self.0[side].force + scale * other.0[side].force,
            torque: self.0[side].torque + scale * other.0[side].torque,
        }))
    }
}

/// A Jacobian `J` with what follows from it and the bodies' mass matrix `M`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ConstraintAxis {
    pub bodies: [usize; 2],
    pub jacobian: Jacobian,
    /// `M⁻¹ Jᵀ`: the twists that a unit impulse gives.
    response: [DTwist; 2],
    /// Each body's part of [`Self::mobility`].
    pub mobilities: [f64; 2],
}

impl ConstraintAxis {
    pub fn new(bodies: [usize; 2], jacobian: Jacobian, solver_bodies: [&SolverBody; 2]) -> Self {
        let response = [0, 1].map(|side| DTwist {
            linear: solver_bodies[side].inverse_mass * jacobian.0[side].force,
            angular: solver_bodies[side].inverse_inertia * jacobian.0[side].torque,
        });
        let mobilities = [0, 1].map(|side| {
            let DWrench { force, torque } = jacobian.0[side];
            force.dot(response[side].linear) + torque.dot(response[side].angular)
        });
        Self { bodies, jacobian, response, mobilities }
    }

    /// `J M⁻¹ Jᵀ`: the change in rate that a unit impulse gives, which is one over the effective mass.
    #[inline]
    pub fn mobility(&self) -> f64 {
        self.mobilities[0] + self.mobilities[1]
    }

    /// `J v`, where `twists` has one for each body of the scene.
    #[inline]
    pub fn rate(&self, twists: &[DTwist]) -> f64 {
        self.jacobian.dot(self.bodies.map(|body| &twists[body]))
    }

    /// `v ← v + M⁻¹ Jᵀ λ`, for the impulse `λ`.
    #[inline]
    pub fn apply_impulse(&self, impulse: f64, twists: &mut [DTwist]) {
        for (body, &response) in self.bodies.into_iter().zip(&self.response) {
            twists[body] = twists[body] + impulse * response;
        }
    }
}

/// What a row asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Law {
    /// Its error is zero.
    Lock,
    /// Its error is zero or more. For an upper limit, the row faces the other way from its coordinate.
    Limit {
        is_upper: bool,
    },
    Spring {
        stiffness: f64,
        damping: f64,
    },
    /// Its rate is `speed`, as far as a force of `strength` can make it. Friction has a speed of zero.
    Drive {
        speed: f64,
        strength: f64,
        is_friction: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub coordinate: Coordinate,
    pub law: Law,
    /// With the joint's locks taken out, so that pushing on it disturbs none of them. That solves one joint
    /// exactly in one pass, however small a body's inertia is beside its lever.
    pub axis: ConstraintAxis,
    /// The value of the constraint, in metres or radians.
    pub error: f64,
    /// The Jacobian and the error before the locks were taken out.
    pub raw_jacobian: Jacobian,
    pub raw_error: f64,
}

/// The rows of one joint while they are listed.
pub(crate) struct RowBuilder<'a> {
    pub rows: &'a mut Vec<Row>,
    pub bodies: [usize; 2],
    pub solver_bodies: [&'a SolverBody; 2],
}

impl RowBuilder<'_> {
    /// Adds a row, less its parts along the locks before it. A row that is left with nothing to move is dropped.
    ///
    /// This is Gram-Schmidt in the metric `M⁻¹`. For each lock `k`, `J ← J − s Jₖ` and `C ← C − s Cₖ`, with
    /// `s = J M⁻¹ Jₖᵀ / (Jₖ M⁻¹ Jₖᵀ)`.
    pub fn add(&mut self, coordinate: Coordinate, law: Law, raw_jacobian: Jacobian, raw_error: f64) {
        let mut error = raw_error;
        let mut jacobian = raw_jacobian;
        for lock in self.rows.iter().filter(|row| row.law == Law::Lock) {
            let share = jacobian.dot(lock.axis.response.each_ref()) / lock.axis.mobility();
            jacobian = jacobian.plus(-share, &lock.axis.jacobian);
            error -= share * lock.error;
        }
        let axis = ConstraintAxis::new(self.bodies, jacobian, self.solver_bodies);
        if axis.mobility()
            > REDUNDANT_SHARE * ConstraintAxis::new(self.bodies, raw_jacobian, self.solver_bodies).mobility()
        {
            self.rows.push(Row { coordinate, law, axis, error, raw_jacobian, raw_error });
        }
    }
}
