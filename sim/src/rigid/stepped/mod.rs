//! The methods that work on our own rows in many small substeps. Contacts are found once a step, with a
//! margin for how far the bodies can get, so nothing passes through anything.

mod contact;
mod penalty;
mod substep;
mod xpbd;

use glam::{DMat3, DVec3, Vec3};
use serde::{Deserialize, Serialize};

use super::Method;
use super::collision::{Place, Touch};
use super::engine::{ContactPoint, Engine, Load, Mode, Model, SLEEP_SECONDS, SLEEP_SPEED, State};
use super::linkage::JointState;
use super::rows::{Jacobian, Mover};
use crate::error::Error;
use crate::geometry::Pose;
use crate::sets::Sets;
use contact::{Contact, Memory};
use substep::{Lags, Substeps, Working};

/// Over the points of an impact, which share it.
const IMPACT_PASSES: u32 = 8;
/// In sizes: the margin for what forces add to a body's speed within a step.
const MARGIN: f64 = 0.02;

pub(super) struct Stepped {
    method: Method,
    substeps: u32,
    is_flat: bool,
    lasting: Lasting,
    /// For each body, the places of its contacts among the lasting ones.
    by_body: Vec<Vec<usize>>,
}

#[derive(Serialize, Deserialize)]
struct Lasting {
    /// The bodies', and then the world's.
    movers: Vec<Mover>,
    modes: Vec<Mode>,
    loads: Vec<Load>,
    /// How long each body has lain still, and whether it sleeps.
    rests: Vec<(f32, bool)>,
    /// In the order of their pairs.
    contacts: Vec<Memory>,
    lags: Vec<Lags>,
}

impl Stepped {
    pub fn new(model: &Model, method: Method, substeps: Option<u32>) -> Self {
        let still = |body: &super::Body| State { pose: body.pose, velocity: Vec3::ZERO, spin: Vec3::ZERO };
        let movers = model
            .bodies
            .iter()
            .zip(&model.inertias)
            .map(|(body, inertia)| still(body).mover(inertia, Mode::of(body), model.is_flat));
        let lasting = Lasting {
            movers: movers.chain([Mover::WORLD]).collect(),
            modes: model.bodies.iter().map(Mode::of).collect(),
            loads: model.inertias.iter().copied().map(Load::dry).collect(),
            rests: vec![(0.0, false); model.bodies.len()],
            contacts: Vec::new(),
            lags: vec![Lags::default(); model.linkages.len()],
        };
        let substeps =
            substeps.unwrap_or(if method == Method::Penalty { penalty::SUBSTEPS } else { xpbd::SUBSTEPS });
        Self { method, substeps, is_flat: model.is_flat, lasting, by_body: Vec::new() }
    }

    fn place(&self, body: usize) -> Place {
        let Mover { centre, rotation, .. } = self.lasting.movers[body];
        (centre - rotation * self.lasting.loads[body].inertia.centre.as_dvec3(), rotation)
    }

    fn is_awake(&self, body: usize) -> bool {
        self.lasting.modes.get(body) == Some(&Mode::Free) && !self.lasting.rests[body].1
    }

    fn update_inverses(&mut self, body: usize) {
        let is_awake = self.is_awake(body);
        let mover = &mut self.lasting.movers[body];
        let inverses =
            is_awake.then(|| self.lasting.loads[body].inertia.inverses(mover.rotation, self.is_flat));
        (mover.inverse_mass, mover.inverse_inertia) = inverses.unwrap_or((DVec3::ZERO, DMat3::ZERO));
    }

    /// A bound on the speed of any point of a body.
    fn speed(&self, model: &Model, body: usize) -> f64 {
        let [velocity, spin] = self.lasting.movers[body].twist;
        let reach = self.lasting.loads[body].inertia.reach;
        velocity.length() + spin.length() * f64::from(reach) + model.colliders.flexing(body)
    }

    /// Also wakes what moving bodies touch or are joined to, and what that touches in turn.
    fn find_touches(&mut self, model: &Model, dt: f64, joints: &[JointState]) -> Vec<Touch> {
        let count = model.bodies.len();
        let margin = MARGIN * f64::from(model.size);
        let places: Vec<_> = (0..count)
            .map(|body| (self.lasting.modes[body] != Mode::Absent).then(|| self.place(body)))
            .collect();
        let reaches: Vec<f64> = (0..count).map(|body| margin + dt * self.speed(model, body)).collect();
        loop {
            let force_fields =
                |body: usize| body < count && (self.is_awake(body) || self.speed(model, body) > 0.0);
            let touches = model.colliders.touches(&places, &reaches, false, |pair @ [first, second]| {
                let counts = (force_fields(first) || force_fields(second))
                    && !model.colliders.is_joined(pair, |joint| joints[joint].is_active);
                let is_swept = pair.iter().any(|&body| {
                    body >= count
                        || self.lasting.modes[body] == Mode::Fixed
                        || model.bodies[body].continuous
                        || model.bodies[body].deforms
                });
                let reach = reaches[first] + reaches.get(second).unwrap_or(&0.0);
                counts.then_some(if is_swept { reach } else { reach.min(12.0 * margin) })
            });
            let joined = model
                .linkages
                .iter()
                .zip(joints)
                .filter(|(_, state)| state.is_active)
                .map(|(linkage, _)| linkage.bodies);
            let pairs =
                touches.iter().map(|touch| touch.bodies).chain(joined).flat_map(|[a, b]| [[a, b], [b, a]]);
            let woken: Vec<usize> = pairs
                .filter(|&[a, b]| force_fields(a) && b < count && self.lasting.rests[b].1)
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
        let slow = f64::from(SLEEP_SPEED * model.size / model.slowness());
        let mut islands = Sets::new(count);
        let mut is_restless = vec![false; count];
        pairs
            .filter(|pair| pair.iter().all(|&body| body < count && self.lasting.modes[body] != Mode::Fixed))
            .for_each(|[a, b]| islands.join(a, b));
        for body in 0..count {
            let is_still = self.speed(model, body) < slow
                && (model.bodies[body].can_sleep || self.lasting.modes[body] != Mode::Free);
            let (still, _) = &mut self.lasting.rests[body];
            *still = if is_still { *still + dt } else { 0.0 };
            is_restless[islands.find(body)] |= *still < SLEEP_SECONDS * model.slowness();
        }
        for body in 0..count {
            if self.is_awake(body) && !is_restless[islands.find(body)] {
                self.lasting.rests[body].1 = true;
                self.lasting.movers[body].twist = Default::default();
                self.update_inverses(body);
            }
        }
    }

    fn index_contacts(&mut self) {
        self.by_body = vec![Vec::new(); self.lasting.modes.len()];
        for (index, memory) in self.lasting.contacts.iter().enumerate().filter(|(_, memory)| memory.presses) {
            memory
                .pair
                .iter()
                .for_each(|&body| self.by_body.get_mut(body).into_iter().for_each(|own| own.push(index)));
        }
    }
}

impl Engine for Stepped {
    fn state(&self, body: usize) -> State {
        let (position, rotation) = self.place(body);
        let [velocity, spin] = self.lasting.movers[body].twist;
        State {
            pose: Pose { position: position.as_vec3(), rotation: rotation.as_quat() },
            velocity: velocity.as_vec3(),
            spin: spin.as_vec3(),
        }
    }

    fn set_velocity(&mut self, body: usize, velocity: Vec3, spin: Vec3) {
        self.lasting.movers[body].twist = [velocity.as_dvec3(), spin.as_dvec3()];
        self.wake(body);
    }

    fn set_mode(&mut self, body: usize, mode: Mode) {
        self.lasting.modes[body] = mode;
        self.wake(body);
    }

    fn set_gravity(&mut self, body: usize, is_felt: bool) {
        self.lasting.loads[body].feels_gravity = is_felt;
        self.wake(body);
    }

    fn wake(&mut self, body: usize) {
        self.lasting.rests[body] = (0.0, false);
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
            let goal = State { pose, velocity: Vec3::ZERO, spin: Vec3::ZERO }.mover(
                &model.inertias[body],
                Mode::Held,
                false,
            );
            let mover = &mut self.lasting.movers[body];
            let turn = goal.rotation * mover.rotation.inverse();
            let shift = goal.centre - mover.centre;
            let turn = if turn.w < 0.0 { -turn } else { turn }.to_scaled_axis();
            // What is left of rounding must not keep a sleeping load awake.
            mover.twist = [shift, turn]
                .map(|change| if change.length() > 1e-12 { change / seconds } else { DVec3::ZERO });
        }
        let touches = self.find_touches(model, seconds, states);
        let free: Vec<usize> = (0..model.bodies.len()).filter(|&body| self.is_awake(body)).collect();
        let Lasting { movers, loads, contacts: memories, lags, .. } = &mut self.lasting;
        let contact = |touch: &Touch| {
            let first = memories.partition_point(|old| old.pair < touch.bodies);
            Contact::new(
                model,
                *touch,
                movers,
                &memories[first..first + memories[first..].partition_point(|old| old.pair == touch.bodies)],
            )
        };
        let joints = states.iter().zip(lags).enumerate().filter(|(_, (state, _))| state.is_active);
        let mut work = Substeps {
            model,
            loads,
            free,
            held: targets.iter().map(|(body, _)| *body).collect(),
            twists: movers.iter().map(|mover| mover.twist).collect(),
            moved: vec![Default::default(); movers.len()],
            contacts: touches.iter().map(contact).filter(|contact| contact.normal.mobility() > 0.0).collect(),
            joints: joints
                .map(|(index, (state, lags))| Working {
                    index,
                    state,
                    lags,
                    rows: Vec::new(),
                    given: Jacobian::default(),
                })
                .collect(),
            gravity: gravity.as_dvec3(),
            h: seconds / f64::from(self.substeps),
            elapsed: 0.0,
            movers,
        };
        let sharers = penalty::sharers(&work);
        for _ in 0..self.substeps {
            if self.method == Method::Penalty {
                penalty::substep(&mut work, &sharers)
            } else {
                xpbd::substep(&mut work)
            }
        }

        work.movers.iter_mut().zip(&work.twists).for_each(|(mover, twist)| mover.twist = *twist);
        // Sleeping bodies keep their contacts, to wake up on.
        memories.retain(|old| {
            old.pair.iter().all(|body| work.free.binary_search(body).is_err())
                && touches.binary_search_by_key(&old.pair, |touch| touch.bodies).is_err()
        });
        memories.extend(
            work.contacts
                .iter()
                .map(|contact| contact.memory(&work.moved, seconds, &work.movers[contact.normal.bodies[0]])),
        );
        memories.sort_by_key(|memory| memory.pair);
        let given: Vec<_> = work
            .joints
            .iter()
            .filter(|joint| !joint.rows.is_empty())
            .map(|joint| (joint.index, joint.given.0[1]))
            .collect();
        for (joint, impulses) in given {
            [states[joint].force, states[joint].torque] =
                impulses.map(|impulse| (impulse / seconds).as_vec3());
        }
        let joined = model
            .linkages
            .iter()
            .zip(&*states)
            .filter(|(_, state)| state.is_active)
            .map(|(linkage, _)| linkage.bodies);
        self.let_sleep(model, dt, touches.iter().map(|touch| touch.bodies).chain(joined));
        self.index_contacts();
    }

    fn pressures(&self, body: usize) -> Vec<ContactPoint> {
        let pressure = |&index: &usize| {
            let Memory { pair: [first, second], point, normal, .. } = self.lasting.contacts[index];
            let (other, sign) = if first == body { (second, -1.0) } else { (first, 1.0) };
            ContactPoint {
                point: point.as_vec3(),
                normal: sign * normal.as_vec3(),
                other: Some(other).filter(|&other| other < self.by_body.len()),
            }
        };
        self.by_body.get(body).into_iter().flatten().map(pressure).collect()
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.lasting).expect("solver state holds only plain data")
    }

    fn retune(&mut self, model: &Model) {
        self.lasting
            .loads
            .iter_mut()
            .zip(&model.inertias)
            .for_each(|(load, inertia)| load.inertia = *inertia);
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Error> {
        let fits = |saved: &Lasting| {
            (saved.modes.len(), saved.lags.len()) == (self.lasting.modes.len(), self.lasting.lags.len())
        };
        self.lasting = postcard::from_bytes(saved).ok().filter(fits).ok_or(Error::ForeignCheckpoint)?;
        self.index_contacts();
        Ok(())
    }
}
