//! A point of contact with what its two bodies make of it: its levers, its friction and its bounce.

use glam::DVec3;

use super::Motion;
use super::collision::ManifoldPoint;
use super::engine::{Model, SAME_NORMAL};
use super::rows::{Jacobian, SolverBody};

#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub point: ManifoldPoint,
    /// Here a wall has the world's number.
    pub bodies: [usize; 2],
    /// From each body's centre of mass to its point.
    pub levers: [DVec3; 2],
    pub friction: f64,
    pub bounce: f64,
    /// In metres: the most torque against rolling for a unit of normal force. It is `μᵣ R`, for the smaller radius `R`.
    pub rolling_arm: f64,
}

impl Touch {
    /// `solver_bodies` has one for each body, and then one for the world.
    pub fn new(model: &Model, point: ManifoldPoint, solver_bodies: &[SolverBody]) -> Self {
        let bodies = point.bodies.map(|body| body.min(model.bodies.len()));
        let levers = [0, 1].map(|side| point.points[side] - solver_bodies[bodies[side]].centre);
        let first = &model.bodies[bodies[0]];
        let second = model.bodies.get(bodies[1]).unwrap_or(first);
        let rolls =
            |side: &usize| model.bodies.get(bodies[*side]).is_some_and(|body| body.motion == Motion::Dynamic);
        let radius = (0..2).filter(rolls).map(|side| levers[side].dot(point.normal).abs()).reduce(f64::min);
        Self {
            point,
            bodies,
            levers,
            friction: 0.5 * f64::from(first.friction + second.friction),
            bounce: 0.5 * f64::from(first.bounce + second.bounce),
            rolling_arm: f64::from(first.rolling_friction.max(second.rolling_friction))
                * radius.unwrap_or(0.0),
        }
    }

    pub fn along(&self, direction: DVec3) -> Jacobian {
        Jacobian::along(direction, self.levers)
    }

    /// The second surface's velocity less the first's.
    pub fn velocity(&self, solver_bodies: &[SolverBody]) -> DVec3 {
        let [from, to] =
            [0, 1].map(|side| solver_bodies[self.bodies[side]].twist.velocity_at(self.levers[side]));
        to - from + self.point.deformation_velocity
    }

    /// How fast the bodies close.
    pub fn approach(&self, solver_bodies: &[SolverBody]) -> f64 {
        -self.velocity(solver_bodies).dot(self.point.normal)
    }

    /// The nearest of the pair's `earlier` contacts that face the same way, and its distance. `place` gives the point
    /// and the normal of one.
    pub fn nearest<T: Copy>(
        &self,
        earlier: impl Iterator<Item = T>,
        place: impl Fn(T) -> (DVec3, DVec3),
    ) -> Option<(T, f64)> {
        let alike = earlier.filter(|&old| place(old).1.dot(self.point.normal) > SAME_NORMAL);
        alike.map(|old| (old, place(old).0.distance(self.point.points[0]))).min_by(|a, b| a.1.total_cmp(&b.1))
    }
}
