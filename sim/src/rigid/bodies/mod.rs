//! The bodies and joints of a run, around whichever engine steps them.

mod payload;
mod readings;
mod steering;

use std::sync::atomic::AtomicBool;

use glam::Vec3;
use serde::{Deserialize, Serialize};

use super::attached_joint::{AttachedJoint, JointKinematics, JointState};
use super::collision::Colliders;
use super::engine::{Engine, Inertia, Mode, Model, REFERENCE_SIZE, State, step_count};
use super::island::{CachedContact, Island};
use super::mixed::impulse_engine;
use super::rows::SolverBody;
use super::stepped::Stepped;
use super::{Body, Method, Motion, Overlap, Twist, Wall, Wrench};
use crate::drive::Drive;
use crate::error::{Error, Part, check_cancel};
use crate::frame::{BodyFrame, Contact};
use crate::geometry::Morphing;
use crate::rigid::Assembly;

/// In sizes: bodies that start deeper than this in each other are reported.
const REPORTED_OVERLAP: f32 = 0.01;
/// In radians: how far a held body may turn in a step. Contacts look ahead along straight lines.
const HELD_TURN: f32 = 0.2;
/// The most steps into which such a turn divides a usual one.
const MOST_FOR_TURNING: f32 = 16.0;
/// What a checkpoint holds of the bodies, besides the engine's state.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PersistentState {
    /// In seconds. It is negative during a pre-roll.
    time: f64,
    has_started: bool,
    /// Whether each body has melted.
    are_removed: Vec<bool>,
    gravity: Vec3,
    pub modes: Vec<Mode>,
    /// Whether a fluid's solve gave each body its velocity in the last step.
    are_coupled: Vec<bool>,
    /// The contacts of that solve, in the order of their pairs.
    pub island_contacts: Vec<CachedContact>,
    pub joints: Vec<JointState>,
    /// What acted on each body in the last step, besides gravity.
    forces: Vec<Wrench>,
}

/// The bodies and joints of a run. Solvers read it, and only the world changes it.
pub struct Bodies {
    pub(super) model: Model,
    pub(super) engine: Box<dyn Engine>,
    pub(super) persistent: PersistentState,
    /// Where bodies were struck since the last frame.
    impacts: Vec<Contact>,
    /// Whether the engine needs the colliders reshaped in each of this frame's steps.
    must_reshape: bool,
}

/// A power of ten from the reference size, so that the step does not shift with every body that is added.
fn typical_size(bodies: &[Body]) -> f32 {
    let sizes = bodies
        .iter()
        .filter(|body| body.motion == Motion::Dynamic)
        .map(|body| body.shape.bounds().size().max_element());
    let decades = sizes.reduce(f32::min).map_or(0.0, |smallest| (smallest / REFERENCE_SIZE).log10().trunc());
    REFERENCE_SIZE * 10f32.powf(decades.clamp(-2.0, 2.0))
}

impl Bodies {
    pub(crate) fn new(assembly: &Assembly, cancel: &AtomicBool) -> Result<Self, Error> {
        let is_massless = |body: &Body| {
            body.motion == Motion::Dynamic && !(body.shape.has_volume() && body.mass().is_normal())
        };
        if let Some(index) = assembly.bodies.iter().position(is_massless) {
            return Err(Error::Invalid(Part::Body(index), "it has no mass, so it cannot be dynamic".into()));
        }
        if let Some(index) =
            assembly.bodies.iter().position(|body| body.deforms && body.motion != Motion::Keyframed)
        {
            return Err(Error::Invalid(Part::Body(index), "only a keyframed body can deform".into()));
        }
        let count = assembly.bodies.len();
        if let Some(index) = assembly.joints.iter().position(|joint| {
            joint.second >= count || joint.first.is_some_and(|first| first >= count || first == joint.second)
        }) {
            return Err(Error::Invalid(
                Part::Joint(index),
                "it needs two different bodies of the scene".into(),
            ));
        }
        let model = Model {
            bodies: assembly.bodies.to_vec(),
            inertias: assembly.bodies.iter().map(Inertia::of).collect(),
            attached_joints: assembly
                .joints
                .iter()
                .map(|joint| AttachedJoint::new(joint, assembly))
                .collect(),
            colliders: Colliders::new(assembly, cancel)?,
            size: assembly.settings.size.unwrap_or_else(|| typical_size(assembly.bodies)),
            is_flat: assembly.is_flat,
            has_branches: has_branches(assembly),
        };
        let engine: Box<dyn Engine> = match assembly.settings.method {
            Method::Impulse => impulse_engine(&model, assembly.settings.substeps)?,
            method => Box::new(Stepped::new(&model, method, assembly.settings.substeps)),
        };
        let persistent = PersistentState {
            time: 0.0,
            gravity: Vec3::ZERO,
            modes: assembly.bodies.iter().map(Mode::of).collect(),
            has_started: false,
            are_removed: vec![false; count],
            are_coupled: vec![false; count],
            island_contacts: Vec::new(),
            joints: vec![JointState::default(); assembly.joints.len()],
            forces: vec![Wrench::default(); count],
        };
        let mut bodies = Self { model, engine, persistent, impacts: Vec::new(), must_reshape: false };
        for (index, body) in
            assembly.bodies.iter().enumerate().filter(|(_, body)| body.motion == Motion::Dynamic)
        {
            bodies.set_velocity(index, Twist { linear: body.velocity, angular: body.spin });
        }
        bodies.set_modes(&assembly.bodies.iter().map(|body| body.hold).collect::<Vec<_>>());
        bodies.update_joints();
        Ok(bodies)
    }

    pub(crate) fn save(&self) -> Vec<u8> {
        let engine = self.engine.save();
        [
            postcard::to_stdvec(&(&self.persistent, engine.len()))
                .expect("solver state holds only plain data"),
            engine,
        ]
        .concat()
    }

    /// Takes what [`Self::save`] gave off the front of `saved`, and returns the rest.
    pub(crate) fn restore<'a>(&mut self, saved: &'a [u8]) -> Result<&'a [u8], Error> {
        let ((persistent, engine), rest): ((PersistentState, &[u8]), _) =
            postcard::take_from_bytes(saved).map_err(|_| Error::ForeignCheckpoint)?;
        if (persistent.modes.len(), persistent.joints.len())
            != (self.persistent.modes.len(), self.persistent.joints.len())
        {
            return Err(Error::ForeignCheckpoint);
        }
        self.engine.restore(engine)?;
        self.persistent = persistent;
        Ok(rest)
    }

    /// See [`Engine::retune`].
    pub(crate) fn retune(&mut self) {
        self.engine.retune(&self.model);
        self.wake_all();
    }

    fn wake_all(&mut self) {
        for body in self.free().collect::<Vec<_>>() {
            self.engine.wake(body);
        }
    }

    /// Work that takes many steps is faster on these, since each step then starts without waking a thread.
    pub(crate) fn threads(&self) -> Option<std::sync::Arc<rayon::ThreadPool>> {
        self.engine.threads()
    }

    pub fn longest_step(&self) -> f32 {
        self.model.usual_step()
    }

    /// The longest step while no force but gravity acts. It is longer for a crowd that has nearly come to rest.
    pub(crate) fn longest_unforced_step(&self) -> f32 {
        self.longest_step() * self.engine.calm_steps(&self.model)
    }

    /// How a body moves now, if it has been born.
    pub fn motion(&self, body: usize) -> Option<Motion> {
        match self.persistent.modes[body] {
            Mode::Absent => None,
            Mode::Fixed => Some(Motion::Static),
            Mode::Held => Some(Motion::Keyframed),
            Mode::Free => Some(Motion::Dynamic),
        }
    }

    /// Call it before a frame's steps. At the very start, it returns the bodies that overlap more than contacts let them.
    pub(crate) fn start_frame(&mut self) -> Vec<Overlap> {
        self.impacts.clear();
        let has_started = std::mem::replace(&mut self.persistent.has_started, true);
        let mut overlaps =
            if has_started { Vec::new() } else { self.model.colliders.overlaps(&self.frame()) };
        overlaps.retain(|overlap| overlap.depth > REPORTED_OVERLAP * self.model.size);
        overlaps
    }

    /// Call it before the steps of a frame of `seconds`, with the shapes at its start.
    pub(crate) fn follow(&mut self, morphs: &[Morphing], seconds: f32) {
        for morphing in morphs.iter().filter(|_| self.model.has_dynamic()) {
            self.must_reshape = !self.engine.follow(&self.model, morphing, seconds);
        }
    }

    /// Gives deforming bodies their present colliders.
    pub(crate) fn reshape(&mut self, morphs: &[Morphing]) {
        if !morphs.is_empty() && self.model.has_dynamic() {
            morphs.iter().for_each(|morphing| self.model.colliders.reshape(morphing));
        }
    }

    /// The walls that a body meets, each with its number among all the walls.
    pub(crate) fn walls(&self, body: usize) -> impl Iterator<Item = (usize, Wall)> {
        let colliders = &self.model.colliders;
        colliders.walls.iter().copied().enumerate().filter(move |&(wall, _)| colliders.meets_wall(body, wall))
    }

    pub(crate) fn impact_speed(&self) -> f32 {
        self.model.impact_speed()
    }

    /// Takes a dynamic body out for good.
    pub(crate) fn remove(&mut self, body: usize) {
        self.persistent.are_removed[body] = true;
        self.persistent.modes[body] = Mode::Absent;
        self.engine.set_mode(body, Mode::Absent);
        self.wake_all();
        self.update_joints();
    }

    pub fn time(&self) -> f64 {
        self.persistent.time
    }

    pub(crate) fn set_time(&mut self, time: f64) {
        self.persistent.time = time;
    }

    /// Gives each free body the velocity that `changed` makes of its number and its state.
    pub(crate) fn kick(&mut self, changed: impl Fn(usize, &BodyFrame) -> Twist) {
        for index in self.free().collect::<Vec<_>>() {
            let body = self.body(index);
            let after = changed(index, &body);
            if (after.linear, after.angular) != (body.velocity, body.spin) {
                self.set_velocity(index, after);
            }
        }
    }

    pub(crate) fn add_velocity(&mut self, body: usize, change: Vec3) {
        let State { velocity, spin, .. } = self.engine.state(body);
        if velocity + change != velocity {
            self.set_velocity(body, Twist { linear: velocity + change, angular: spin });
        }
    }

    fn free(&self) -> impl Iterator<Item = usize> {
        (0..self.model.bodies.len()).filter(|&body| self.persistent.modes[body] == Mode::Free)
    }

    fn with_kinematics<T>(&self, joint: usize, read: impl FnOnce(&JointKinematics) -> T) -> T {
        let attached = &self.model.attached_joints[joint];
        read(&attached.kinematics(attached.bodies.map(|body| self.solver_body(body)).each_ref()))
    }

    /// A body as the constraint rows see it. The number after the last body stands for the world.
    pub(super) fn solver_body(&self, body: usize) -> SolverBody {
        self.model.inertias.get(body).map_or(SolverBody::WORLD, |inertia| {
            self.engine.state(body).solver_body(inertia, self.persistent.modes[body], self.model.is_flat)
        })
    }

    fn set_velocity(&mut self, body: usize, Twist { linear, angular }: Twist) {
        let (linear, angular) =
            if self.model.is_flat { (linear.with_z(0.0), Vec3::Z * angular.z) } else { (linear, angular) };
        self.engine.set_velocity(body, linear, angular);
    }

    /// The bodies of `islands` have their velocities from a fluid's solve. The contact method only moves them, and
    /// mends what that solve did not foresee.
    pub(crate) fn step(
        &mut self,
        dt: f32,
        gravity: Vec3,
        [before, after]: [&Drive; 2],
        islands: &[Island],
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        if let Some(threads) = self.threads().filter(|pool| pool.current_thread_index().is_none()) {
            return threads.install(|| self.step(dt, gravity, [before, after], islands, cancel));
        }
        let starts: Vec<State> = (0..self.model.bodies.len()).map(|body| self.engine.state(body)).collect();
        self.persistent.time += f64::from(dt);
        if starts.is_empty() {
            return Ok(());
        }
        self.apply_islands(dt, islands)?;

        let held: Vec<usize> =
            (0..starts.len()).filter(|&body| self.persistent.modes[body] == Mode::Held).collect();
        let turn = |&body: &usize| starts[body].pose.turn_to(after.poses[body]).length();
        let for_turning = held.iter().map(turn).fold(0.0, f32::max) / HELD_TURN;
        let usual = dt / self.longest_unforced_step();
        let substeps = step_count(for_turning.clamp(usual, MOST_FOR_TURNING * usual));
        let mut loads = vec![[Vec3::ZERO; 2]; self.persistent.joints.len()];
        for substep in 0..substeps as u32 {
            check_cancel(cancel)?;
            let shares = [substep, substep + 1].map(|done| done as f32 / substeps);
            self.steer_joints(dt / substeps, [before, after], shares);
            if self.must_reshape {
                self.reshape(&before.morphs_toward(after, shares[0]));
            }
            let targets: Vec<_> = held
                .iter()
                .map(|&body| (body, starts[body].pose.lerp(after.poses[body], shares[1])))
                .collect();
            for joint in self.persistent.joints.iter_mut().filter(|joint| joint.solved.is_some()) {
                (joint.force, joint.torque) = Default::default();
            }
            self.engine.step(&self.model, dt / substeps, gravity, &targets, &mut self.persistent.joints);
            for (joint, load) in self.persistent.joints.iter_mut().zip(&mut loads) {
                let [force, torque] = joint.solved.unwrap_or_default();
                joint.force += force;
                joint.torque += torque;
                *load = [load[0] + joint.force, load[1] + joint.torque];
            }
            self.update_joints();
        }
        // The means, so that a blow in any substep counts.
        for (joint, load) in self.persistent.joints.iter_mut().zip(loads).filter(|(joint, _)| joint.is_active)
        {
            [joint.force, joint.torque] = load.map(|sum| sum / substeps);
        }

        if let Some(body) = (0..starts.len())
            .find(|&body| !(self.engine.state(body).pose.is_finite() && self.surface_speed(body).is_finite()))
        {
            return Err(Error::NotFinite(Part::Body(body)));
        }
        self.measure_forces(dt, gravity, &starts);
        self.set_modes(&before.holds);
        Ok(())
    }

    /// Gives the bodies of the `islands` the velocities of a fluid's solve, and keeps its contacts and joint
    /// forces. That solve included gravity, so the engine leaves it out for them.
    fn apply_islands(&mut self, dt: f32, islands: &[Island]) -> Result<(), Error> {
        let mut are_coupled = vec![false; self.model.bodies.len()];
        self.persistent.island_contacts =
            islands.iter().flat_map(|island| island.cached_contacts(dt.into())).collect();
        self.persistent.island_contacts.sort_by_key(|contact| contact.pair);
        for island in islands {
            for (&body, twist) in island.members.iter().zip(&island.twists) {
                let twist = Twist::from_column(twist);
                if !twist.length_squared().is_finite() {
                    return Err(Error::NotFinite(Part::Body(body)));
                }
                are_coupled[body] = true;
                self.set_velocity(body, twist);
            }
            for (joint, impulse) in island.joint_impulses() {
                let [force, torque] = self.persistent.joints[joint].solved.get_or_insert_default();
                let Wrench { linear, angular } = Wrench::from_column(&impulse);
                *force += linear / dt;
                *torque += angular / dt;
            }
        }
        for body in
            (0..are_coupled.len()).filter(|&body| are_coupled[body] != self.persistent.are_coupled[body])
        {
            self.engine.set_gravity(body, !are_coupled[body]);
        }
        self.persistent.are_coupled = are_coupled;
        Ok(())
    }

    /// Counts turns, and breaks what carries too much.
    fn update_joints(&mut self) {
        for (index, AttachedJoint { joint, bodies, .. }) in self.model.attached_joints.iter().enumerate() {
            let mut state = self.persistent.joints[index].clone();
            self.with_kinematics(index, |kinematics| {
                kinematics.update_coordinates(&mut state);
                state.is_broken |= state.force.length() > joint.break_force
                    || kinematics.torque(&state).length() > joint.break_torque;
            });
            state.is_active = !state.is_broken
                && bodies.iter().all(|&body| self.persistent.modes.get(body) != Some(&Mode::Absent));
            if !state.is_active {
                (state.force, state.torque) = Default::default();
            }
            self.persistent.joints[index] = state;
        }
    }
}

fn has_branches(assembly: &Assembly) -> bool {
    let mut counts = vec![0; assembly.bodies.len()];
    let ends = assembly.joints.iter().flat_map(|joint| joint.first.into_iter().chain([joint.second]));
    ends.filter(|&body| assembly.bodies[body].motion == Motion::Dynamic).for_each(|body| counts[body] += 1);
    counts.into_iter().any(|count| count > 2)
}
