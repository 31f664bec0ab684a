//! The `impulse` method's choice of solver. A few bodies are all solved directly. In a crowd, each step gives the hard
//! groups to the direct solver and the rest to rapier. Groups cannot touch, so the two solvers need no coupling.

use std::sync::Arc;

use glam::Vec3;

use super::attached_joint::JointState;
use super::collision::{BoxTree, DPose};
use super::engine::{ContactPoint, Engine, Mode, Model, State};
use super::groups::{Group, HARD_MASS_RATIO, Sighting, find_groups};
use super::impulse::Impulse;
use super::stepped::Stepped;
use super::{Body, Method, Motion};
use crate::error::Error;
use crate::geometry::{Morphing, Pose};

/// A scene with more dynamic bodies is a crowd.
const FEW_BODIES: usize = 24;
/// A group is a pile if its factor takes more products of blocks than that of a few bodies that all touch.
const PILE_FACTOR: usize = FEW_BODIES.pow(3) / 6;
/// It is also one if it has three or more concave bodies, with more triangles than this in all.
const PILE_TRIANGLES: usize = 20_000;
/// A mechanism among more loose bodies is left to rapier, since all of them would take its substeps.
const FEW_LOOSE_BODIES: usize = 8;
/// From this bounce up, a blow must pass along a row of three or more bodies.
const LIVELY_BOUNCE: f32 = 0.5;
/// The most by which a heavy body in a pile multiplies rapier's substeps and the frequency of its contacts.
const MOST_STIFFENING: f32 = 6.0;

pub(super) fn impulse_engine(model: &Model, substeps: Option<u32>) -> Result<Box<dyn Engine>, Error> {
    let is_dynamic = |body: &usize| model.bodies[*body].motion == Motion::Dynamic;
    let dynamic: Vec<usize> = (0..model.bodies.len()).filter(is_dynamic).collect();
    let direct = || Stepped::new(model, Method::Impulse, substeps);
    if dynamic.len() <= FEW_BODIES {
        return Ok(Box::new(direct()));
    }
    let crowd = Impulse::new(model, substeps)?;
    let has_concave = dynamic.iter().any(|&body| model.colliders.is_concave(body));
    if model.attached_joints.is_empty() && !has_concave && !are_hard(model, &dynamic) {
        return Ok(Box::new(crowd));
    }
    let mut direct = direct();
    dynamic.iter().for_each(|&body| direct.set_mode(body, Mode::Absent));
    let modes = model.bodies.iter().map(Mode::of).collect();
    let are_direct = vec![false; model.bodies.len()];
    Ok(Box::new(Mixed { crowd, direct, modes, are_direct, are_assembled: find_assembled(model) }))
}

/// Whether sweeps may fail on these bodies for their masses or their bounce.
fn are_hard(model: &Model, bodies: &[usize]) -> bool {
    let masses = || bodies.iter().map(|&body| model.inertias[body].mass);
    masses().fold(0.0, f32::max) > HARD_MASS_RATIO * masses().fold(f32::INFINITY, f32::min)
        || bodies.iter().filter(|&&body| model.bodies[body].bounce >= LIVELY_BOUNCE).count() > 2
}

/// Which concave bodies start within the bounding box and the bounding ball of another, as links and gears do.
fn find_assembled(model: &Model) -> Vec<bool> {
    let concave = || (0..model.bodies.len()).filter(|&body| model.colliders.is_concave(body));
    let mut balls = vec![(Vec3::ZERO, 0.0); model.bodies.len()];
    for index in concave() {
        let Body { shape, pose, .. } = &model.bodies[index];
        let centre = shape.bounds().centre();
        let radius = shape.mesh().positions.iter().map(|point| point.distance(centre)).fold(0.0, f32::max);
        balls[index] = (pose.apply(centre), radius);
    }
    let bounds = |body: usize| (body, model.colliders.bounds(body, DPose::from(model.bodies[body].pose)));
    let tree = BoxTree::new(concave().map(bounds).collect());
    let mut are_assembled = vec![false; model.bodies.len()];
    for &(body, bounds) in &tree.boxes {
        are_assembled[body] = tree.near(&bounds).any(|other| {
            other != body
                && model.bodies[other].birth == model.bodies[body].birth
                && balls[body].0.distance(balls[other].0) < balls[body].1 + balls[other].1
        });
    }
    are_assembled
}

/// A contact is a spring on the lighter body, so a load sinks by its mass ratio over the square of the frequency.
fn stiffening(model: &Model, pile: &Group) -> u32 {
    let mut masses: Vec<f32> = pile.members.iter().map(|&body| model.inertias[body].mass).collect();
    masses.sort_unstable_by(f32::total_cmp);
    let ratio = masses[masses.len() - 1] / masses[(masses.len() - 1) / 2];
    (ratio / HARD_MASS_RATIO).sqrt().ceil().min(MOST_STIFFENING) as u32
}

/// Both engines have the fixed and held bodies. A free one is absent from the engine that does not step it.
struct Mixed {
    crowd: Impulse,
    direct: Stepped,
    modes: Vec<Mode>,
    are_direct: Vec<bool>,
    are_assembled: Vec<bool>,
}

impl Mixed {
    fn is_for_direct(&self, model: &Model, group: &Group) -> bool {
        let has_transmission = |&joint: &usize| model.attached_joints[joint].joint.transmission.is_some();
        let may_interlock = |pair: &[usize; 2]| pair.iter().all(|&body| self.are_assembled[body]);
        if group.joints.iter().any(has_transmission) || group.links.iter().any(may_interlock) {
            return true;
        }
        let concave = || group.members.iter().filter(|&&body| model.colliders.is_concave(body));
        let triangles: usize = concave().map(|&body| model.bodies[body].shape.mesh().triangles.len()).sum();
        let joined = || group.joints.iter().flat_map(|&joint| model.attached_joints[joint].bodies);
        let is_loose = |body: &usize| joined().all(|other| other != *body);
        let is_mechanism = !group.joints.is_empty()
            && group.members.iter().copied().filter(is_loose).nth(FEW_LOOSE_BODIES).is_none();
        let is_heavy =
            |pair: &[usize; 2]| model.mass_ratio(*pair) > HARD_MASS_RATIO && pair.iter().any(is_loose);
        let has_heavy_pair = group.links.iter().any(is_heavy);
        let is_uneven =
            if group.joints.is_empty() { are_hard(model, &group.members) } else { has_heavy_pair };
        let is_hard = is_mechanism || triangles > 0 || is_uneven;
        let is_pile = (concave().count() > 2 && triangles > PILE_TRIANGLES)
            || !group.can_factor(group.links.iter().copied(), PILE_FACTOR);
        is_hard && !is_pile
    }

    fn owner(&self, body: usize) -> &dyn Engine {
        if self.are_direct[body] { &self.direct } else { &self.crowd }
    }

    fn owner_mut(&mut self, body: usize) -> &mut dyn Engine {
        if self.are_direct[body] { &mut self.direct } else { &mut self.crowd }
    }

    /// For a free body.
    fn hand_over(&mut self, body: usize, is_direct: bool) {
        if self.are_direct[body] == is_direct {
            return;
        }
        let state = self.state(body);
        self.owner_mut(body).set_mode(body, Mode::Absent);
        self.are_direct[body] = is_direct;
        if is_direct { self.direct.put(body, state, Mode::Free) } else { self.crowd.put(body, state) }
    }

    fn sightings(&self, model: &Model, dt: f32, targets: &[(usize, Pose)]) -> Vec<Option<Sighting>> {
        let sighting = |body: usize, target: Option<Pose>| {
            let State { pose, velocity, spin } = self.state(body);
            let velocity = target.map_or(velocity, |to| (to.position - pose.position) / dt);
            let spin = target.map_or(spin, |to| pose.turn_to(to) / dt);
            let inertia = &model.inertias[body];
            let speed = velocity.length() + spin.length() * (inertia.reach + inertia.centre.length());
            (self.modes[body] != Mode::Absent).then(|| Sighting {
                bounds: model.colliders.bounds(body, pose.into()),
                speed: f64::from(speed) + model.colliders.deformation_speed(body),
                is_free: self.modes[body] == Mode::Free,
            })
        };
        let mut sightings: Vec<_> = (0..self.modes.len()).map(|body| sighting(body, None)).collect();
        targets.iter().for_each(|&(body, to)| sightings[body] = sighting(body, Some(to)));
        sightings
    }
}

impl Engine for Mixed {
    fn threads(&self) -> Option<Arc<rayon::ThreadPool>> {
        self.crowd.threads()
    }

    fn state(&self, body: usize) -> State {
        self.owner(body).state(body)
    }

    fn set_velocity(&mut self, body: usize, velocity: Vec3, spin: Vec3) {
        self.owner_mut(body).set_velocity(body, velocity, spin);
    }

    fn set_mode(&mut self, body: usize, mode: Mode) {
        self.hand_over(body, false);
        self.modes[body] = mode;
        self.crowd.set_mode(body, mode);
        self.direct.put(body, self.crowd.state(body), if mode == Mode::Free { Mode::Absent } else { mode });
    }

    fn set_gravity(&mut self, body: usize, is_felt: bool) {
        self.crowd.set_gravity(body, is_felt);
        self.direct.set_gravity(body, is_felt);
    }

    fn wake(&mut self, body: usize) {
        self.owner_mut(body).wake(body);
    }

    fn follow(&mut self, model: &Model, morphing: &Morphing, seconds: f32) -> bool {
        self.crowd.follow(model, morphing, seconds) && self.direct.follow(model, morphing, seconds)
    }

    fn step(
        &mut self,
        model: &Model,
        dt: f32,
        gravity: Vec3,
        targets: &[(usize, Pose)],
        joints: &mut [JointState],
    ) {
        let sightings = self.sightings(model, dt, targets);
        let mut in_crowd = joints.to_vec();
        let mut most_stiffening = 1;
        for group in find_groups(model, &sightings, joints, dt.into(), gravity.length().into()) {
            let is_direct = self.is_for_direct(model, &group);
            group.members.iter().for_each(|&body| self.hand_over(body, is_direct));
            if is_direct {
                group.joints.iter().for_each(|&joint| in_crowd[joint].is_active = false);
            } else {
                most_stiffening = most_stiffening.max(stiffening(model, &group));
            }
        }
        self.crowd.stiffen(model, most_stiffening, &in_crowd);
        self.crowd.step(model, dt, gravity, targets, &mut in_crowd);
        for (joint, stepped) in joints.iter_mut().zip(in_crowd).filter(|(_, stepped)| stepped.is_active) {
            *joint = stepped;
        }
        self.direct.step(model, dt, gravity, targets, joints);
    }

    fn contact_points(&self, body: usize) -> Vec<ContactPoint> {
        self.owner(body).contact_points(body)
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&(&self.modes, &self.are_direct, self.crowd.save(), self.direct.save()))
            .expect("solver state holds only plain data")
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Error> {
        let (modes, are_direct, crowd, direct) =
            postcard::from_bytes(saved).map_err(|_| Error::ForeignCheckpoint)?;
        self.crowd.restore(crowd)?;
        self.direct.restore(direct)?;
        (self.modes, self.are_direct) = (modes, are_direct);
        Ok(())
    }

    fn retune(&mut self, model: &Model) {
        self.crowd.retune(model);
        self.direct.retune(model);
    }
}
