//! A step of `xpbd` or `penalty`: many small substeps on contacts that are found once, or a few times if bodies are fast.

use glam::DVec3;

use super::contact::Contact;
use super::substep::{ActiveJoint, Substeps};
use super::{PersistentState, Stepped, penalty, xpbd};
use crate::rigid::Method;
use crate::rigid::attached_joint::JointState;
use crate::rigid::collision::ManifoldPoint;
use crate::rigid::engine::{Engine, Mode, Model};
use crate::rigid::rows::Jacobian;

/// In sizes: the margin for what forces add to a body's speed within a step.
const MARGIN: f64 = 0.02;
/// In radians: how far a held body may turn between two searches for contacts.
const TURN: f64 = 0.1;
const MOST_SEARCHES: f64 = 256.0;

impl Stepped {
    /// Returns the pairs of bodies that must sleep together.
    pub(super) fn step_by_sweeps(
        &mut self,
        model: &Model,
        dt: f64,
        gravity: DVec3,
        held: &[usize],
        states: &mut [JointState],
    ) -> Vec<[usize; 2]> {
        let searches = self.searches(model, dt, held);
        let substeps = self.substeps.div_ceil(searches);
        let mut impulses = vec![None; states.len()];
        let mut pairs = Vec::new();
        for _ in 0..searches {
            let seconds = dt / f64::from(searches);
            let touches = self.find_contacts(model, seconds, states);
            let stretch = Stretch { model, seconds, substeps, gravity, held, states };
            for (joint, impulse) in self.sweep(&stretch, &touches) {
                let sum: &mut Jacobian = impulses[joint].get_or_insert_default();
                *sum = sum.plus(1.0, &impulse);
            }
            pairs = touches.iter().map(|touch| touch.bodies).collect();
        }
        for (state, impulse) in states.iter_mut().zip(impulses) {
            if let Some(Jacobian([_, on_second])) = impulse {
                state.force = (on_second.force / dt).as_vec3();
                state.torque = (on_second.torque / dt).as_vec3();
            }
        }
        let joined = model.attached_joints.iter().zip(&*states).filter(|(_, state)| state.is_active);
        pairs.extend(joined.map(|(attached, _)| attached.bodies));
        pairs
    }

    /// How often a step of `dt` must search for contacts.
    fn searches(&self, model: &Model, dt: f64, held: &[usize]) -> u32 {
        let bodies = 0..model.bodies.len();
        let stride = bodies.clone().filter_map(|body| model.colliders.stride(body)).reduce(f64::min);
        let top_speed = || bodies.map(|body| self.speed(model, body)).fold(0.0, f64::max);
        let spins = held.iter().map(|&body| self.persistent.solver_bodies[body].twist.angular.length());
        let rate =
            spins.map(|spin| spin / TURN).fold(stride.map_or(0.0, |stride| top_speed() / stride), f64::max);
        (dt * rate).ceil().clamp(1.0, MOST_SEARCHES) as u32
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
                    counts.then(|| reaches[first] + reaches.get(second).unwrap_or(&0.0))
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

    /// Returns the impulse of each joint that has rows.
    fn sweep(&mut self, stretch: &Stretch, touches: &[ManifoldPoint]) -> Vec<(usize, Jacobian)> {
        let Stretch { model, seconds, substeps, gravity, held, states } = *stretch;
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
            held: held.to_vec(),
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
            gravity,
            h: seconds / f64::from(substeps),
            elapsed: 0.0,
            solver_bodies,
        };
        let split_counts = penalty::split_counts(&work);
        for _ in 0..substeps {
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

        let acting = work.joints.iter().filter(|joint| !joint.rows.is_empty());
        acting.map(|joint| (joint.index, joint.total_impulse)).collect()
    }
}

/// The time between two searches for contacts.
#[derive(Clone, Copy)]
struct Stretch<'a> {
    model: &'a Model,
    seconds: f64,
    substeps: u32,
    gravity: DVec3,
    held: &'a [usize],
    states: &'a [JointState],
}
