//! The methods that work on our own rows: `impulse` outside piles, `xpbd` and `penalty`. They find contacts with a
//! margin for how far the bodies can get, so nothing passes through anything.

mod contact;
mod direct;
mod penalty;
mod substep;
mod sweeps;
mod xpbd;

use glam::{DMat3, DVec3, Vec3};
use serde::{Deserialize, Serialize};

use super::Method;
use super::attached_joint::JointState;
use super::collision::DPose;
use super::engine::{BodyMass, ContactPoint, Engine, Mode, Model, SLEEP_SECONDS, SLEEP_SPEED, State};
use super::rows::{DTwist, SolverBody};
use crate::error::Error;
use crate::geometry::Pose;
use crate::sets::Sets;
use contact::CachedContact;
use direct::RowForces;
use substep::Lags;

/// The Gauss-Seidel passes over the points of an impact, which share its impulse.
const IMPACT_PASSES: u32 = 8;
/// In metres or radians: a held body that is to move less is still. Rounding must not keep its sleeping load
/// awake.
const LEAST_MOTION: f64 = 1e-12;
/// A body is not still once it is faster than this many times the speed that it had, plus a share of the speed of sleep.
/// It may be starting to topple.
const GAIN_AT_REST: f64 = 2.0;
const NOISE_AT_REST: f64 = 0.01;

pub(super) struct Stepped {
    method: Method,
    substeps: u32,
    is_flat: bool,
    persistent: PersistentState,
    /// For each body, the places of its contacts among the cached ones.
    by_body: Vec<Vec<usize>>,
}

/// What a checkpoint holds.
#[derive(Serialize, Deserialize)]
struct PersistentState {
    /// One for each body, and then one for the world.
    solver_bodies: Vec<SolverBody>,
    modes: Vec<Mode>,
    masses: Vec<BodyMass>,
    rests: Vec<Rest>,
    /// The contacts of the last step, in the order of their pairs.
    contacts: Vec<CachedContact>,
    lags: Vec<Lags>,
    row_forces: Vec<RowForces>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Rest {
    /// How long the body has lain still.
    seconds: f32,
    /// Its speed when that time began.
    first_speed: f64,
    /// Its centre then. A body that is eased out of another moves with no speed.
    first_centre: DVec3,
    is_asleep: bool,
}

impl Stepped {
    pub fn new(model: &Model, method: Method, substeps: Option<u32>) -> Self {
        let still = |body: &super::Body| State { pose: body.pose, velocity: Vec3::ZERO, spin: Vec3::ZERO };
        let solver_bodies = model
            .bodies
            .iter()
            .zip(&model.inertias)
            .map(|(body, inertia)| still(body).solver_body(inertia, Mode::of(body), model.is_flat));
        let persistent = PersistentState {
            solver_bodies: solver_bodies.chain([SolverBody::WORLD]).collect(),
            modes: model.bodies.iter().map(Mode::of).collect(),
            masses: model.inertias.iter().copied().map(BodyMass::new).collect(),
            rests: vec![Rest::default(); model.bodies.len()],
            contacts: Vec::new(),
            lags: vec![Lags::default(); model.attached_joints.len()],
            row_forces: vec![RowForces::default(); model.attached_joints.len()],
        };
        let substeps = substeps.unwrap_or(match method {
            Method::Impulse => 1,
            Method::Xpbd => xpbd::SUBSTEPS,
            Method::Penalty => penalty::SUBSTEPS,
        });
        Self { method, substeps, is_flat: model.is_flat, persistent, by_body: Vec::new() }
    }

    /// Takes a body over from another engine.
    pub fn put(&mut self, body: usize, state: State, mode: Mode) {
        let inertia = &self.persistent.masses[body].inertia;
        self.persistent.solver_bodies[body] = state.solver_body(inertia, mode, self.is_flat);
        self.set_mode(body, mode);
    }

    fn place(&self, body: usize) -> DPose {
        DPose::of(&self.persistent.solver_bodies[body], &self.persistent.masses[body].inertia)
    }

    fn is_awake(&self, body: usize) -> bool {
        self.persistent.modes.get(body) == Some(&Mode::Free) && !self.persistent.rests[body].is_asleep
    }

    fn update_inverses(&mut self, body: usize) {
        let is_awake = self.is_awake(body);
        let solver_body = &mut self.persistent.solver_bodies[body];
        let inverses = is_awake
            .then(|| self.persistent.masses[body].inertia.inverses(solver_body.rotation, self.is_flat));
        (solver_body.inverse_mass, solver_body.inverse_inertia) =
            inverses.unwrap_or((DVec3::ZERO, DMat3::ZERO));
    }

    /// A bound on the speed of any point of a body.
    fn speed(&self, model: &Model, body: usize) -> f64 {
        self.persistent.solver_bodies[body].surface_speed(&self.persistent.masses[body].inertia)
            + model.colliders.deformation_speed(body)
    }

    /// Bodies that touch or are joined fall asleep together.
    fn let_sleep(&mut self, model: &Model, dt: f32, pairs: impl Iterator<Item = [usize; 2]>) {
        let count = model.bodies.len();
        let slow = f64::from(SLEEP_SPEED * model.size / model.time_scale());
        let mut islands = Sets::new(count);
        let mut is_restless = vec![false; count];
        pairs
            .filter(|pair| {
                pair.iter().all(|&body| body < count && self.persistent.modes[body] != Mode::Fixed)
            })
            .for_each(|[a, b]| islands.join(a, b));
        for body in 0..count {
            let speed = self.speed(model, body);
            let centre = self.persistent.solver_bodies[body].centre;
            let rest = &mut self.persistent.rests[body];
            let has_stayed = centre.distance(rest.first_centre) <= slow * f64::from(rest.seconds + dt);
            let is_still = match self.persistent.modes[body] {
                Mode::Free if !model.bodies[body].can_sleep => false,
                // Nothing stops a body that drifts, however slowly.
                Mode::Free if !self.by_body[body].is_empty() => {
                    speed < slow.min(GAIN_AT_REST * rest.first_speed + NOISE_AT_REST * slow)
                }
                _ => speed < NOISE_AT_REST * slow,
            };
            if is_still && has_stayed {
                rest.seconds += dt;
            } else {
                (rest.seconds, rest.first_speed, rest.first_centre) = (0.0, speed, centre);
            }
            is_restless[islands.find(body)] |= rest.seconds < SLEEP_SECONDS * model.time_scale();
        }
        for body in 0..count {
            if self.is_awake(body) && !is_restless[islands.find(body)] {
                self.persistent.rests[body].is_asleep = true;
                self.persistent.solver_bodies[body].twist = Default::default();
                self.update_inverses(body);
            }
        }
    }

    fn index_contacts(&mut self) {
        self.by_body = vec![Vec::new(); self.persistent.modes.len()];
        for (index, cached) in
            self.persistent.contacts.iter().enumerate().filter(|(_, cached)| cached.presses)
        {
            for &body in &cached.pair {
                if let Some(contacts) = self.by_body.get_mut(body) {
                    contacts.push(index);
                }
            }
        }
    }
}

impl Engine for Stepped {
    fn state(&self, body: usize) -> State {
        let DPose { origin, rotation } = self.place(body);
        let DTwist { linear: velocity, angular: spin } = self.persistent.solver_bodies[body].twist;
        State {
            pose: Pose { position: origin.as_vec3(), rotation: rotation.as_quat() },
            velocity: velocity.as_vec3(),
            spin: spin.as_vec3(),
        }
    }

    fn set_velocity(&mut self, body: usize, velocity: Vec3, spin: Vec3) {
        self.persistent.solver_bodies[body].twist =
            DTwist { linear: velocity.as_dvec3(), angular: spin.as_dvec3() };
        self.wake(body);
    }

    fn set_mode(&mut self, body: usize, mode: Mode) {
        self.persistent.modes[body] = mode;
        self.wake(body);
    }

    fn set_gravity(&mut self, body: usize, is_felt: bool) {
        self.persistent.masses[body].feels_gravity = is_felt;
        self.wake(body);
    }

    fn wake(&mut self, body: usize) {
        self.persistent.rests[body] = Rest::default();
        self.update_inverses(body);
    }

    fn step(
        &mut self,
        model: &Model,
        dt: f32,
        gravity: Vec3,
        targets: &[(usize, Pose)],
        states: &mut [JointState],
    ) {
        let seconds = f64::from(dt);
        for &(body, pose) in targets {
            let goal = State { pose, velocity: Vec3::ZERO, spin: Vec3::ZERO }.solver_body(
                &model.inertias[body],
                Mode::Held,
                false,
            );
            let solver_body = &mut self.persistent.solver_bodies[body];
            let turn = goal.rotation * solver_body.rotation.inverse();
            let shift = goal.centre - solver_body.centre;
            let turn = if turn.w < 0.0 { -turn } else { turn }.to_scaled_axis();

            let rate =
                |change: DVec3| if change.length() > LEAST_MOTION { change / seconds } else { DVec3::ZERO };
            solver_body.twist = DTwist { linear: rate(shift), angular: rate(turn) };
        }
        let held: Vec<usize> = targets.iter().map(|(body, _)| *body).collect();
        let pairs = match self.method {
            Method::Impulse => self.step_groups(model, seconds, gravity.as_dvec3(), &held, states),
            Method::Xpbd | Method::Penalty => {
                self.step_by_sweeps(model, seconds, gravity.as_dvec3(), &held, states)
            }
        };
        self.index_contacts();
        self.let_sleep(model, dt, pairs.into_iter());
    }

    fn contact_points(&self, body: usize) -> Vec<ContactPoint> {
        let point_of = |&index: &usize| {
            let CachedContact { pair: [first, second], point, normal, .. } = self.persistent.contacts[index];
            let (other, sign) = if first == body { (second, -1.0) } else { (first, 1.0) };
            ContactPoint {
                point: point.as_vec3(),
                normal: sign * normal.as_vec3(),
                other: Some(other).filter(|&other| other < self.by_body.len()),
            }
        };
        self.by_body.get(body).into_iter().flatten().map(point_of).collect()
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.persistent).expect("solver state holds only plain data")
    }

    fn retune(&mut self, model: &Model) {
        self.persistent
            .masses
            .iter_mut()
            .zip(&model.inertias)
            .for_each(|(body_mass, inertia)| body_mass.inertia = *inertia);
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Error> {
        let fits = |saved: &PersistentState| {
            (saved.modes.len(), saved.lags.len()) == (self.persistent.modes.len(), self.persistent.lags.len())
        };
        self.persistent = postcard::from_bytes(saved).ok().filter(fits).ok_or(Error::ForeignCheckpoint)?;
        self.index_contacts();
        Ok(())
    }
}
