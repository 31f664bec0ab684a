//! Constraint rows: the one description of joints and contacts that solvers work on. It is in 64 bits,
//! since a substep's corrections are far smaller than the positions that they are added to.

use glam::{DMat3, DQuat, DVec3};
use serde::{Deserialize, Serialize};

use super::Coordinate;

/// A velocity and a spin, or a small shift and turn.
pub(crate) type DTwist = [DVec3; 2];

/// A body as rows see it. One that nothing can push has no inverse mass.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Mover {
    /// Of mass.
    pub centre: DVec3,
    pub rotation: DQuat,
    pub twist: DTwist,
    /// Along each of the world's axes, and about them.
    pub inverse_mass: DVec3,
    pub inverse_inertia: DMat3,
}

impl Mover {
    pub const WORLD: Self = Self {
        centre: DVec3::ZERO,
        rotation: DQuat::IDENTITY,
        twist: [DVec3::ZERO; 2],
        inverse_mass: DVec3::ZERO,
        inverse_inertia: DMat3::ZERO,
    };
}

/// How a quantity changes with each of two bodies' twists. It is also the force and torque on each, for a
/// unit of force along the quantity.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Jacobian(pub [DTwist; 2]);

impl Jacobian {
    /// Of the second body's point less the first's, along `direction`. `levers` go from their centres.
    pub fn along(direction: DVec3, levers: [DVec3; 2]) -> Self {
        Self([[-direction, direction.cross(levers[0])], [direction, levers[1].cross(direction)]])
    }

    pub fn about(axis: DVec3) -> Self {
        Self([[DVec3::ZERO, -axis], [DVec3::ZERO, axis]])
    }

    #[inline]
    pub fn dot(&self, [first, second]: [&DTwist; 2]) -> f64 {
        let [own_first, own_second] = &self.0;
        own_first[0].dot(first[0])
            + own_first[1].dot(first[1])
            + own_second[0].dot(second[0])
            + own_second[1].dot(second[1])
    }

    pub fn plus(self, scale: f64, other: &Self) -> Self {
        Self([0, 1].map(|body| [0, 1].map(|part| self.0[body][part] + scale * other.0[body][part])))
    }

    /// The twists that a unit impulse gives.
    pub fn response(&self, movers: [&Mover; 2]) -> Self {
        Self([0, 1].map(|body| {
            [movers[body].inverse_mass * self.0[body][0], movers[body].inverse_inertia * self.0[body][1]]
        }))
    }
}

/// A direction to push two bodies in, and how they give way to that.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handle {
    pub bodies: [usize; 2],
    pub jacobian: Jacobian,
    pub response: Jacobian,
    /// Each body's part of the change in rate that a unit impulse gives.
    pub mobilities: [f64; 2],
}

impl Handle {
    pub fn new(bodies: [usize; 2], jacobian: Jacobian, movers: [&Mover; 2]) -> Self {
        let response = jacobian.response(movers);
        let mobilities =
            [0, 1].map(|body| (0..2).map(|part| jacobian.0[body][part].dot(response.0[body][part])).sum());
        Self { bodies, jacobian, response, mobilities }
    }

    #[inline]
    pub fn mobility(&self) -> f64 {
        self.mobilities[0] + self.mobilities[1]
    }

    /// `twists` has one for each body.
    #[inline]
    pub fn rate(&self, twists: &[DTwist]) -> f64 {
        self.jacobian.dot(self.bodies.map(|body| &twists[body]))
    }

    #[inline]
    pub fn push(&self, impulse: f64, twists: &mut [DTwist]) {
        for (body, response) in self.bodies.into_iter().zip(&self.response.0) {
            twists[body] = [twists[body][0] + impulse * response[0], twists[body][1] + impulse * response[1]];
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
    pub handle: Handle,
    pub error: f64,
    /// As it was before that.
    pub plain: Jacobian,
}

/// Gram-Schmidt in the metric of the inverse masses: adds a row, less its parts along the locks before it.
/// A row that is left with nothing to move is dropped.
pub(crate) fn add_row(
    rows: &mut Vec<Row>,
    (coordinate, law): (Coordinate, Law),
    plain: Jacobian,
    mut error: f64,
    (bodies, movers): ([usize; 2], [&Mover; 2]),
) {
    let mut jacobian = plain;
    for lock in rows.iter().filter(|row| row.law == Law::Lock) {
        let share = jacobian.dot(lock.handle.response.0.each_ref()) / lock.handle.mobility();
        jacobian = jacobian.plus(-share, &lock.handle.jacobian);
        error -= share * lock.error;
    }
    let handle = Handle::new(bodies, jacobian, movers);
    if handle.mobility() > 1e-12 * Handle::new(bodies, plain, movers).mobility() {
        rows.push(Row { coordinate, law, handle, error, plain });
    }
}
