//! What the two methods share in a substep: the bodies' motion, and the joints' bookkeeping.

use glam::{DQuat, DVec3};

use super::contact::Contact;
use crate::rigid::Coordinate;
use crate::rigid::engine::{Load, Model};
use crate::rigid::linkage::JointState;
use crate::rigid::rows::{DTwist, Jacobian, Law, Mover, Row};

/// How far each coordinate's motor and friction have fallen behind. It anchors them, so that they do not creep.
pub(super) type Lags = [[f64; 2]; Coordinate::COUNT];

/// One step's work. Lists by body end with the world.
pub(super) struct Substeps<'a> {
    pub model: &'a Model,
    pub movers: &'a mut [Mover],
    pub loads: &'a [Load],
    /// The bodies that forces move, and those that are held.
    pub free: Vec<usize>,
    pub held: Vec<usize>,
    /// They stand in for the movers' own during the step.
    pub twists: Vec<DTwist>,
    /// Since the step began.
    pub moved: Vec<DTwist>,
    pub contacts: Vec<Contact>,
    pub joints: Vec<Working<'a>>,
    pub gravity: DVec3,
    /// The length of a substep, and the time from the start of the step to where the movers are.
    pub h: f64,
    pub elapsed: f64,
}

pub(super) struct Working<'a> {
    pub index: usize,
    pub state: &'a JointState,
    pub lags: &'a mut Lags,
    pub rows: Vec<Row>,
    /// The sum of its impulses in this step.
    pub given: Jacobian,
}

impl Working<'_> {
    pub fn push(&mut self, row: &Row, impulse: f64, twists: &mut [DTwist]) {
        row.handle.push(impulse, twists);
        self.given = self.given.plus(impulse, &row.handle.jacobian);
    }

    pub fn lag(&mut self, row: &Row) -> &mut f64 {
        &mut self.lags[row.coordinate as usize]
            [usize::from(matches!(row.law, Law::Drive { is_friction: true, .. }))]
    }
}

/// The impulse of a spring that is stretched by `error` at the end of a substep if nothing else acts.
pub(super) fn spring_impulse(
    row: &Row,
    (stiffness, damping): (f64, f64),
    error: f64,
    rate: f64,
    h: f64,
) -> f64 {
    -h * (stiffness * error + damping * rate) / (1.0 + h * (h * stiffness + damping) * row.handle.mobility())
}

impl Substeps<'_> {
    pub fn apply_forces(&mut self) {
        for &body in &self.free {
            let mover = &self.movers[body];
            let Load { inertia, feels_gravity } = &self.loads[body];
            let force = self.gravity * f64::from(inertia.mass * f32::from(*feels_gravity));
            self.twists[body][0] += self.h * mover.inverse_mass * force;
        }
    }

    /// Moves every body for a substep.
    pub fn advance(&mut self) {
        for (&body, is_free) in
            self.free.iter().map(|body| (body, true)).chain(self.held.iter().map(|body| (body, false)))
        {
            let mover = &mut self.movers[body];
            let [velocity, spin] = &mut self.twists[body];
            let inertia = &self.loads[body].inertia;
            let start = *spin;
            let tumbles =
                is_free && self.model.bodies[body].gyroscopic && !self.model.is_flat && start != DVec3::ZERO;
            let rotation;
            (rotation, *spin) = match tumbles {
                true => inertia.tumble(mover.rotation, start, self.h),
                false => ((DQuat::from_scaled_axis(self.h * start) * mover.rotation).normalize(), start),
            };
            let turn = 0.5 * self.h * (start + *spin);
            mover.centre += self.h * *velocity;
            mover.rotation = rotation;
            if is_free {
                mover.inverse_inertia = inertia.inverses(mover.rotation, self.model.is_flat).1;
            }

            self.moved[body] = [self.moved[body][0] + self.h * *velocity, self.moved[body][1] + turn];
        }
        self.elapsed += self.h;
    }

    pub fn update_joint_rows(&mut self) {
        for joint in &mut self.joints {
            let linkage = &self.model.linkages[joint.index];
            linkage.stance(linkage.bodies.map(|body| &self.movers[body])).rows(joint.state, &mut joint.rows);
        }
    }
}
