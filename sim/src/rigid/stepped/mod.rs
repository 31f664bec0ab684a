//! The methods that work on our own rows in many small substeps. Contacts are found once a step, with a
//! margin for how far the bodies can get, so nothing passes through anything.

mod contact;
mod penalty;
mod substep;
mod xpbd;

use glam::{DMat3, DVec3, Vec3};
use serde::{Deserialize, Serialize};

use super::Method;
use super::attached_joint::JointState;
use super::collision::{DPose, ManifoldPoint};
use super::engine::{BodyMass, ContactPoint, Engine, Mode, Model, SLEEP_SECONDS, SLEEP_SPEED, State};
use super::rows::{DTwist, Jacobian, SolverBody};
use crate::error::Error;
use crate::geometry::Pose;
use crate::sets::Sets;
use contact::{CachedContact, Contact};
use substep::{ActiveJoint, Lags, Substeps};

/// The Gauss-Seidel passes over the points of an impact, which share its impulse.
const IMPACT_PASSES: u32 = 8;
/// Two moving bodies that are not swept look for contacts at most so many margins away.
const UNSWEPT_MARGINS: f64 = 12.0;
/// In metres or radians: a held body that is to move less is still. Rounding must not keep its sleeping load
/// awake.
const LEAST_MOTION: f64 = 1e-12;
/// In sizes: the margin for what forces add to a body's speed within a step.
const MARGIN: f64 = 0.02;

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
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Rest {
    /// How long the body has lain still.
    seconds: f32,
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
        };
        let substeps =
            substeps.unwrap_or(if method == Method::Penalty { penalty::SUBSTEPS } else { xpbd::SUBSTEPS });
        Self { method, substeps, is_flat: model.is_flat, persistent, by_body: Vec::new() }
    }

    fn place(&self, body: usize) -> DPose {
        let SolverBody { centre, rotation, .. } = self.persistent.solver_bodies[body];
        DPose { origin: centre - rotation * self.persistent.masses[body].inertia.centre.as_dvec3(), rotation }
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
        let DTwist { linear: velocity, angular: spin } = self.persistent.solver_bodies[body].twist;
        let reach = self.persistent.masses[body].inertia.reach;
        velocity.length() + spin.length() * f64::from(reach) + model.colliders.deformation_speed(body)
    }

    /// Finds the contacts of a step. It also wakes what moving bodies touch or are joined to, and what that
    /// touches in turn.
    fn find_contacts(&mut self, model: &Model, dt: f64, joints: &[JointState]) -> Vec<ManifoldPoint> {
        let count = model.bodies.len();
        let margin = MARGIN * f64::from(model.size);
        let places: Vec<_> = (0..count)
            .map(|body| (self.persistent.modes[body] != Mode::Absent).then(|| self.place(body)))
            .collect();
        let reaches: Vec<f64> = (0..count).map(|body| margin + dt * self.speed(model, body)).collect();
        loop {
            let is_active =
                |body: usize| body < count && (self.is_awake(body) || self.speed(model, body) > 0.0);
            let touches =
                model.colliders.find_contacts(&places, &reaches, false, |pair @ [first, second]| {
                    let counts = (is_active(first) || is_active(second))
                        && !model.colliders.is_joined(pair, |joint| joints[joint].is_active);
                    let is_swept = pair.iter().any(|&body| {
                        body >= count
                            || self.persistent.modes[body] == Mode::Fixed
                            || model.bodies[body].continuous
                            || model.bodies[body].deforms
                    });
                    let reach = reaches[first] + reaches.get(second).unwrap_or(&0.0);
                    counts.then_some(if is_swept { reach } else { reach.min(UNSWEPT_MARGINS * margin) })
                });
            let joined = model
                .attached_joints
                .iter()
                .zip(joints)
                .filter(|(_, state)| state.is_active)
                .map(|(attached, _)| attached.bodies);
            let pairs =
                touches.iter().map(|touch| touch.bodies).chain(joined).flat_map(|[a, b]| [[a, b], [b, a]]);
            let woken: Vec<usize> = pairs
                .filter(|&[a, b]| is_active(a) && b < count && self.persistent.rests[b].is_asleep)
                .map(|[_, b]| b)
                .collect();
            if woken.is_empty() {
                return touches;
            }
            woken.into_iter().for_each(|body| self.wake(body));
        }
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
            let is_still = self.speed(model, body) < slow
                && (model.bodies[body].can_sleep || self.persistent.modes[body] != Mode::Free);
            let still = &mut self.persistent.rests[body].seconds;
            *still = if is_still { *still + dt } else { 0.0 };
            is_restless[islands.find(body)] |= *still < SLEEP_SECONDS * model.time_scale();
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
        let touches = self.find_contacts(model, seconds, states);
        let free: Vec<usize> = (0..model.bodies.len()).filter(|&body| self.is_awake(body)).collect();
        let PersistentState { solver_bodies, masses, contacts: cache, lags, .. } = &mut self.persistent;
        let contact = |touch: &ManifoldPoint| {
            let first = cache.partition_point(|old| old.pair < touch.bodies);
            Contact::new(
                model,
                *touch,
                solver_bodies,
                &cache[first..first + cache[first..].partition_point(|old| old.pair == touch.bodies)],
            )
        };
        let joints = states.iter().zip(lags).enumerate().filter(|(_, (state, _))| state.is_active);
        let mut work = Substeps {
            model,
            masses,
            free,
            held: targets.iter().map(|(body, _)| *body).collect(),
            twists: solver_bodies.iter().map(|solver_body| solver_body.twist).collect(),
            moved: vec![Default::default(); solver_bodies.len()],
            contacts: touches.iter().map(contact).filter(|contact| contact.normal.mobility() > 0.0).collect(),
            joints: joints
                .map(|(index, (state, lags))| ActiveJoint {
                    index,
                    state,
                    lags,
                    rows: Vec::new(),
                    total_impulse: Jacobian::default(),
                })
                .collect(),
            gravity: gravity.as_dvec3(),
            h: seconds / f64::from(self.substeps),
            elapsed: 0.0,
            solver_bodies,
        };
        let split_counts = penalty::split_counts(&work);
        for _ in 0..self.substeps {
            if self.method == Method::Penalty {
                penalty::substep(&mut work, &split_counts)
            } else {
                xpbd::substep(&mut work)
            }
        }

        work.solver_bodies
            .iter_mut()
            .zip(&work.twists)
            .for_each(|(solver_body, twist)| solver_body.twist = *twist);
        // Sleeping bodies keep their contacts, to wake up on.
        cache.retain(|old| {
            old.pair.iter().all(|body| work.free.binary_search(body).is_err())
                && touches.binary_search_by_key(&old.pair, |touch| touch.bodies).is_err()
        });
        cache.extend(work.contacts.iter().map(|contact| {
            contact.cached(&work.moved, seconds, &work.solver_bodies[contact.normal.bodies[0]])
        }));
        cache.sort_by_key(|cached| cached.pair);
        let impulses: Vec<_> = work
            .joints
            .iter()
            .filter(|joint| !joint.rows.is_empty())
            .map(|joint| (joint.index, joint.total_impulse.0[1]))
            .collect();
        for (joint, impulse) in impulses {
            states[joint].force = (impulse.force / seconds).as_vec3();
            states[joint].torque = (impulse.torque / seconds).as_vec3();
        }
        let joined = model
            .attached_joints
            .iter()
            .zip(&*states)
            .filter(|(_, state)| state.is_active)
            .map(|(attached, _)| attached.bodies);
        self.let_sleep(model, dt, touches.iter().map(|touch| touch.bodies).chain(joined));
        self.index_contacts();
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
