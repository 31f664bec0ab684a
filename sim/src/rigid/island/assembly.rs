//! How an island is given its members' masses, and its rows.

use glam::DVec3;
use rapier3d::na::Matrix6;

use super::{CachedContact, Constraint, Island, Role, SpatialVector};
use crate::rigid::engine::Inertia;
use crate::rigid::rows::{DTwist, DWrench, Jacobian, SolverBody};
use crate::rigid::touch::Touch;

/// A row is left out if less than this share of its Jacobian acts on motions that the members are free to make.
const LEAST_MOVABLE_SHARE: f64 = 1e-5;

/// One of the two bodies of a row.
#[derive(Clone, Copy)]
pub(in crate::rigid) enum End {
    Member(usize),
    /// One that nothing can push, with its twist.
    Driven(DTwist),
}

/// What a joint's row asks for.
#[derive(Clone, Copy)]
pub(in crate::rigid) struct Demand {
    /// The rate that it is after.
    pub goal: f64,
    /// The least and the most impulse.
    pub bounds: [f64; 2],
    /// The impulse for a unit of rate short of the goal.
    pub stiffness: f64,
    /// A guess of its impulse, if it is to reach its goal in spite of a finite stiffness.
    pub guess: Option<f64>,
}

impl Demand {
    pub const UNBOUNDED: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
    pub const PUSHING: [f64; 2] = [0.0, f64::INFINITY];

    pub fn rigid(goal: f64, bounds: [f64; 2]) -> Self {
        Self { goal, bounds, stiffness: f64::INFINITY, guess: None }
    }

    pub fn soft(goal: f64, stiffness: f64) -> Self {
        Self { stiffness, ..Self::rigid(goal, Self::UNBOUNDED) }
    }
}

fn column(linear: DVec3, angular: DVec3) -> SpatialVector {
    SpatialVector::from_iterator(linear.to_array().into_iter().chain(angular.to_array()))
}

fn twist_column(twist: DTwist) -> SpatialVector {
    column(twist.linear, twist.angular)
}

impl Island {
    pub(in crate::rigid) fn new(is_flat: bool) -> Self {
        Self { is_flat, ..Self::default() }
    }

    /// `kick` is the velocity that gravity adds in the step.
    pub(in crate::rigid) fn add_member(
        &mut self,
        body: usize,
        inertia: &Inertia,
        state: &SolverBody,
        kick: DVec3,
    ) {
        let axes = glam::DMat3::from_quat(state.rotation * inertia.axes.as_dquat().normalize());
        let tensor = axes * glam::DMat3::from_diagonal(inertia.moments.as_dvec3()) * axes.transpose();
        let mass = Matrix6::from_fn(|i, j| match (i, j) {
            (3.., 3..) => tensor.col(j - 3)[i - 3],
            _ if i == j => f64::from(inertia.mass),
            _ => 0.0,
        });
        let twist = twist_column(state.twist);
        self.members.push(body);
        self.twists.push(twist);
        self.start_twists.push(twist);
        self.momenta.push(mass * (twist + column(kick, DVec3::ZERO)));
        self.masses.push(mass);
    }

    /// Returns the row's number. One that cannot move anything is left out.
    fn add_row(&mut self, pair: [End; 2], jacobian: Jacobian, demand: Demand, role: Role) -> Option<usize> {
        let Demand { mut goal, bounds, stiffness, guess } = demand;
        let mut ends = Vec::new();
        let mut whole = 0.0;
        for (end, gradient) in pair.into_iter().zip(jacobian.0.map(|part| column(part.force, part.torque))) {
            whole += gradient.norm();
            match end {
                End::Member(member) => ends.push((member, self.in_plane(gradient))),
                End::Driven(twist) => goal -= gradient.dot(&twist_column(twist)),
            }
        }
        if ends.iter().map(|(_, gradient)| gradient.norm()).sum::<f64>() <= LEAST_MOVABLE_SHARE * whole {
            return None;
        }
        let multiplier = guess.map(|_| 0.0);
        let impulse = guess.map_or(0.0, |guess| guess.max(bounds[0]).min(bounds[1]));
        self.rows.push(Constraint { ends, goal, stiffness, bounds, multiplier, impulse, role });
        Some(self.rows.len() - 1)
    }

    pub(in crate::rigid) fn add_joint_row(
        &mut self,
        ends: [End; 2],
        joint: usize,
        jacobian: Jacobian,
        demand: Demand,
    ) -> Option<usize> {
        let unit = column(jacobian.0[1].force, jacobian.0[1].torque);
        self.add_row(ends, jacobian, demand, Role::Joint { joint, unit })
    }

    /// Adds the rows of a point whose surfaces are to part at `parting` or more: one along its normal, two of friction
    /// and two of rolling resistance. `guess` is of the impulse on the second body. Returns the contact's number.
    pub(in crate::rigid) fn add_contact(
        &mut self,
        ends: [End; 2],
        touch: &Touch,
        parting: f64,
        guess: DVec3,
    ) -> Option<usize> {
        let Touch { point, friction, rolling_arm, .. } = *touch;
        let normal = point.normal;
        let contact = self.contacts.len();
        let pressure = guess.dot(normal).max(0.0);
        let demand = |direction: DVec3, goal: f64, bounds| Demand {
            guess: Some(guess.dot(direction)),
            ..Demand::rigid(goal - point.deformation_velocity.dot(direction), bounds)
        };
        let role = Role::Normal { contact, direction: normal };
        let normal_row =
            self.add_row(ends, touch.along(normal), demand(normal, parting, Demand::PUSHING), role)?;
        self.contacts.push(CachedContact {
            pair: point.bodies,
            point: point.points[0],
            normal,
            force: DVec3::ZERO,
            approach: 0.0,
        });

        let in_plane = normal.cross(DVec3::Z).try_normalize().filter(|_| self.is_flat);
        let tangent = in_plane.unwrap_or_else(|| normal.any_orthonormal_vector());
        for (coefficient, is_torque) in [(friction, false), (rolling_arm, true)] {
            for axis in [tangent, normal.cross(tangent)].into_iter().filter(|_| coefficient > 0.0) {
                let (direction, jacobian) =
                    if is_torque { (DVec3::ZERO, Jacobian::about(axis)) } else { (axis, touch.along(axis)) };
                let role = Role::Friction { contact, direction, normal_row, coefficient, is_torque };
                let most = coefficient * pressure;
                self.add_row(ends, jacobian, demand(direction, 0.0, [-most, most]), role);
            }
        }
        Some(contact)
    }

    /// The members' twists, if they get these `impulses` and there is no fluid.
    pub(in crate::rigid) fn solve_alone(&mut self, impulses: &[DWrench]) -> Vec<DTwist> {
        self.respond(
            &impulses.iter().map(|impulse| column(impulse.force, impulse.torque)).collect::<Vec<_>>(),
        );
        let twist = |twist: &SpatialVector| {
            let [linear, angular] = [0, 3].map(|first| DVec3::from_slice(&twist.as_slice()[first..]));
            DTwist { linear, angular }
        };
        self.twists.iter().map(twist).collect()
    }

    /// As of the last response.
    pub(in crate::rigid) fn row_impulse(&self, row: usize) -> f64 {
        self.rows[row].impulse
    }
}
