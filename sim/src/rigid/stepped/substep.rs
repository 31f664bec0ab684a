//! What the two methods share in a substep: the bodies' motion, and the joints' bookkeeping.

use glam::DVec3;
use serde::{Deserialize, Serialize};

use super::contact::Contact;
use crate::rigid::Coordinate;
use crate::rigid::attached_joint::JointState;
use crate::rigid::engine::{BodyMass, Model};
use crate::rigid::rows::{DTwist, Jacobian, Law, Row, SolverBody};

/// How far one coordinate's motor and friction have fallen behind. It anchors them, so that they do not creep.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Lag {
    motor: f64,
    friction: f64,
}

pub(super) type Lags = [Lag; Coordinate::COUNT];

/// One step's work. Lists by body end with the world.
pub(super) struct Substeps<'a> {
    pub model: &'a Model,
    pub solver_bodies: &'a mut [SolverBody],
    pub masses: &'a [BodyMass],
    /// The bodies that forces move, and those that are held.
    pub free: Vec<usize>,
    pub held: Vec<usize>,
    /// They stand in for the twists of `solver_bodies` during the step.
    pub twists: Vec<DTwist>,
    /// Each body's displacement since the step began.
    pub moved: Vec<DTwist>,
    pub contacts: Vec<Contact>,
    pub joints: Vec<ActiveJoint<'a>>,
    pub gravity: DVec3,
    /// The length of a substep, in seconds.
    pub h: f64,
    /// The time from the start of the step to the present poses.
    pub elapsed: f64,
}

/// A joint that holds in this step.
pub(super) struct ActiveJoint<'a> {
    pub index: usize,
    pub state: &'a JointState,
    pub lags: &'a mut Lags,
    pub rows: Vec<Row>,
    /// The sum of its impulses in this step.
    pub total_impulse: Jacobian,
}

impl ActiveJoint<'_> {
    pub fn apply_impulse(&mut self, row: &Row, impulse: f64, twists: &mut [DTwist]) {
        row.axis.apply_impulse(impulse, twists);
        self.total_impulse = self.total_impulse.plus(impulse, &row.axis.jacobian);
    }

    pub fn lag(&mut self, row: &Row) -> &mut f64 {
        let lag = &mut self.lags[row.coordinate as usize];
        match row.law {
            Law::Drive { is_friction: true, .. } => &mut lag.friction,
            _ => &mut lag.motor,
        }
    }
}

/// The impulse of a spring and damper by backward Euler: `λ = −h (k C + c Ċ) / (1 + h (h k + c) w)`.
///
/// `k` is the stiffness, `c` the damping and `w` the row's mobility. `C` and `Ċ` are the `error` and the
/// `rate` that the substep of `h` seconds would end with if nothing else acted.
pub(super) fn spring_impulse(row: &Row, stiffness: f64, damping: f64, error: f64, rate: f64, h: f64) -> f64 {
    -h * (stiffness * error + damping * rate) / (1.0 + h * (h * stiffness + damping) * row.axis.mobility())
}

impl Substeps<'_> {
    pub fn apply_forces(&mut self) {
        for &body in &self.free {
            let solver_body = &self.solver_bodies[body];
            let BodyMass { inertia, feels_gravity } = &self.masses[body];
            let force = self.gravity * f64::from(inertia.mass * f32::from(*feels_gravity));
            self.twists[body].linear += self.h * solver_body.inverse_mass * force;
        }
    }

    /// Moves every body for a substep.
    pub fn advance(&mut self) {
        for (&body, is_free) in
            self.free.iter().map(|body| (body, true)).chain(self.held.iter().map(|body| (body, false)))
        {
            let solver_body = &mut self.solver_bodies[body];
            let DTwist { linear: velocity, angular: spin } = &mut self.twists[body];
            let inertia = &self.masses[body].inertia;
            let start = *spin;
            let tumbles = is_free && self.model.bodies[body].gyroscopic && !self.model.is_flat;
            let rotation;
            (rotation, *spin) = inertia.turn(solver_body.rotation, start, self.h, tumbles);
            let turn = 0.5 * self.h * (start + *spin);
            solver_body.centre += self.h * *velocity;
            solver_body.rotation = rotation;
            if is_free {
                solver_body.inverse_inertia = inertia.inverses(solver_body.rotation, self.model.is_flat).1;
            }

            self.moved[body] = self.moved[body] + DTwist { linear: self.h * *velocity, angular: turn };
        }
        self.elapsed += self.h;
    }

    pub fn update_joint_rows(&mut self) {
        for joint in &mut self.joints {
            let attached = &self.model.attached_joints[joint.index];
            attached
                .kinematics(attached.bodies.map(|body| &self.solver_bodies[body]))
                .rows(joint.state, &mut joint.rows);
        }
    }
}
