//! The `impulse` method for piles and loose bodies in a crowd: sequential impulses with substeps, by rapier.

mod contacts;
mod joints;
mod patches;
mod rolling;
mod spinning;
mod walls;

use std::sync::Arc;

use glam::Vec3;
use rapier3d::prelude as rapier;
use serde::{Deserialize, Serialize};

use super::Motion;
use super::attached_joint::JointState;
use super::collision::to_parry;
use super::engine::{
    BodyMass, ContactPoint, Engine, Inertia, Mode, Model, SLEEP_SECONDS, SLEEP_SPEED, State, step_count,
};
use crate::error::{Error, Part};
use crate::geometry::{Morphing, Pose};
use joints::Parts;
use patches::Patches;

/// The usual substeps in each step.
const SUBSTEPS: u32 = 4;
/// In sizes: the overlap that rapier does not correct.
const ALLOWED_OVERLAP: f32 = 0.001;
/// In sizes a second at the reference size: the fastest that it pushes an overlap apart.
const DEPENETRATION_SPEED: f32 = 3.0;
/// In sizes: the gap within which it makes speculative contacts.
const PREDICTION_DISTANCE: f32 = 0.03;
/// In sizes: how far a pair may move before its contacts are found anew.
const RECYCLE_DISTANCE: f32 = 0.02;
/// In sizes: the farthest along its path that a body looks for contacts, if it is fast or the scene has triangles.
const SOFT_CCD_DISTANCE: f32 = 1000.0;
/// The stiffness of contacts, in Hz at the reference size. Rapier's default leaves a pile of cubes 12 mm deep
/// in each other.
const CONTACT_FREQUENCY: f32 = 120.0;
/// The most usual steps that a calm crowd takes as one. A body that starts to fall stays within the prediction distance.
const MOST_CALM_STEPS: f32 = 5.0;

/// With fewer, a further thread costs more than it gains.
const BODIES_PER_THREAD: usize = 150;

#[derive(Serialize, Deserialize)]
pub(super) struct Impulse {
    physics: rapier::PhysicsWorld,
    /// Rapier's handle of each body, and then that of a fixed body that stands for the world.
    handles: Vec<rapier::RigidBodyHandle>,
    masses: Vec<BodyMass>,
    modes: Vec<Mode>,
    joints: Vec<Parts>,
    /// In a usual step.
    substeps: u32,
    /// What heavy loads multiply those by.
    stiffening: u32,
    substeps_with_joints: u32,
    /// The patches of each body. Only one that deforms has any.
    patches: Vec<Patches>,
}

fn mass_properties(inertia: &Inertia) -> rapier::MassProperties {
    rapier::MassProperties::with_principal_inertia_frame(
        inertia.centre,
        inertia.mass,
        inertia.moments,
        inertia.axes,
    )
}

/// Rapier blocks a thread on a task that it has queued, so worlds that shared a pool could block all of it for good.
fn private_pool(model: &Model) -> Result<Arc<rayon::ThreadPool>, Error> {
    let count = (model.bodies.len() / BODIES_PER_THREAD).clamp(1, rayon::current_num_threads());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build();
    pool.map(Arc::new)
        .map_err(|error| Error::Invalid(Part::Body(0), format!("cannot start its thread: {error}")))
}

impl Impulse {
    pub fn new(model: &Model, substeps: Option<u32>) -> Result<Self, Error> {
        let mut physics = rapier::PhysicsWorld::new();
        let substeps = substeps.unwrap_or(SUBSTEPS);
        physics.set_thread_pool((!model.bodies.is_empty()).then(|| private_pool(model)).transpose()?);
        let parameters = &mut physics.integration_parameters;
        parameters.length_unit = model.size;
        parameters.normalized_allowed_linear_error = ALLOWED_OVERLAP;
        parameters.normalized_max_linear_velocity = f32::MAX;
        parameters.normalized_max_corrective_velocity = DEPENETRATION_SPEED / model.time_scale();
        parameters.normalized_prediction_distance = PREDICTION_DISTANCE;
        parameters.normalized_contact_recycle_distance = RECYCLE_DISTANCE;
        parameters.warmstart_joints = true;

        // A sweep stops a thin body halfway through a triangle, so contacts must see it coming.
        let has_triangles = spinning::has_triangles(model);
        let mut handles: Vec<_> =
            (0..model.bodies.len()).map(|body| insert(&mut physics, model, body, has_triangles)).collect();
        handles.push(physics.insert_body(rapier::RigidBodyBuilder::fixed()));
        walls::insert(&mut physics, model);
        let mut engine = Self {
            physics,
            handles,
            masses: model.inertias.iter().copied().map(BodyMass::new).collect(),
            modes: model.bodies.iter().map(Mode::of).collect(),
            joints: model.attached_joints.iter().map(|_| Parts::default()).collect(),
            substeps,
            stiffening: 1,
            substeps_with_joints: substeps,
            patches: model.bodies.iter().map(|_| Patches::default()).collect(),
        };
        engine.choose_gyroscopes(model);
        engine.stiffen(model, 1, &[]);
        Ok(engine)
    }

    /// Multiplies the substeps and the frequency of contacts by `factor`. Bodies with active `joints` get more still.
    pub fn stiffen(&mut self, model: &Model, factor: u32, joints: &[JointState]) {
        let parameters = &mut self.physics.integration_parameters;
        let frequency = factor as f32 * CONTACT_FREQUENCY / model.time_scale();
        parameters.contact_softness.natural_frequency = frequency;
        parameters.static_contact_softness.natural_frequency = 2.0 * frequency;
        self.stiffening = factor;
        self.substeps_with_joints = joints::substep_factor(model, joints).max(factor) * self.substeps;
        let more = (self.substeps_with_joints - factor * self.substeps) as usize;
        for body in model.attached_joints.iter().flat_map(|attached| attached.bodies) {
            if self.physics.bodies[self.handles[body]].additional_solver_iterations() != more {
                self.body(body).set_additional_solver_iterations(more);
            }
        }
    }

    /// Takes a free body over from another engine.
    pub fn put(&mut self, body: usize, state: State) {
        self.set_mode(body, Mode::Free);
        self.body(body).set_position(to_parry(state.pose), true);
        self.set_velocity(body, state.velocity, state.spin);
    }

    /// Has each body that moves further than it is thick in a step look for contacts all along its way.
    fn look_ahead(&mut self, model: &Model, dt: f32, targets: &[(usize, Pose)]) {
        let has_triangles = spinning::has_triangles(model);
        let free = (0..model.bodies.len()).filter(|&body| self.modes[body] == Mode::Free && !has_triangles);
        let free = free.map(|body| (body, dt * self.state(body).velocity.length()));
        let held = targets.iter().map(|&(body, to)| {
            let from = self.state(body).pose;
            (
                body,
                from.position.distance(to.position) + from.turn_to(to).length() * model.inertias[body].reach,
            )
        });
        for (body, travel) in free.chain(held).collect::<Vec<_>>() {
            let is_fast = travel > model.colliders.shapes[body].ccd_thickness();
            let distance = if is_fast { SOFT_CCD_DISTANCE * model.size } else { 0.0 };
            if self.physics.bodies[self.handles[body]].soft_ccd_prediction() != distance {
                self.body(body).set_soft_ccd_prediction(distance);
            }
        }
    }

    fn body(&mut self, body: usize) -> &mut rapier::RigidBody {
        &mut self.physics.bodies[self.handles[body]]
    }
}

fn collider(model: &Model, index: usize, shape: rapier::SharedShape) -> rapier::ColliderBuilder {
    let body = &model.bodies[index];
    let [groups, meets] = [body.groups, body.meets].map(rapier::Group::from_bits_retain);
    rapier::ColliderBuilder::new(shape)
        .friction(body.friction)
        .restitution(body.bounce)
        .collision_groups(rapier::InteractionGroups::new(groups, meets, rapier::InteractionTestMode::And))
        .user_data(index as u128)
}

fn insert(
    physics: &mut rapier::PhysicsWorld,
    model: &Model,
    index: usize,
    has_triangles: bool,
) -> rapier::RigidBodyHandle {
    let body = &model.bodies[index];
    let free = !model.is_flat;
    let builder = match body.motion {
        Motion::Static => rapier::RigidBodyBuilder::fixed(),
        Motion::Keyframed => rapier::RigidBodyBuilder::kinematic_position_based(),
        Motion::Dynamic => rapier::RigidBodyBuilder::dynamic()
            .enabled_translations(true, true, free)
            .enabled_rotations(free, free, true)
            .allow_fast_rotation(true)
            .soft_ccd_prediction(if has_triangles { SOFT_CCD_DISTANCE * model.size } else { 0.0 }),
    };
    let collider = collider(model, index, model.colliders.shapes[index].clone())
        .mass_properties(mass_properties(&model.inertias[index]));
    let (handle, _) = physics.insert(builder.pose(to_parry(body.pose)).can_sleep(body.can_sleep), collider);
    if body.can_sleep {
        let activation = physics.bodies[handle].activation_mut();
        activation.normalized_linear_threshold = SLEEP_SPEED / model.time_scale();
        activation.time_until_sleep = SLEEP_SECONDS * model.time_scale();
    }
    handle
}

impl Engine for Impulse {
    fn threads(&self) -> Option<Arc<rayon::ThreadPool>> {
        self.physics.thread_pool()
    }

    /// Its substeps stay as short. It only looks for contacts less often, as far as they would be kept anyway.
    fn calm_steps(&self, model: &Model) -> f32 {
        let speed = |body: usize| match self.modes[body] {
            Mode::Fixed => 0.0,
            Mode::Free => {
                let rigid = &self.physics.bodies[self.handles[body]];
                rigid.linvel().length() + rigid.angvel().length() * self.masses[body].inertia.reach
            }
            Mode::Absent | Mode::Held => f32::INFINITY,
        };
        let travel = model.usual_step() * (0..self.modes.len()).map(speed).fold(0.0, f32::max);
        (RECYCLE_DISTANCE * model.size / travel).floor().clamp(1.0, MOST_CALM_STEPS)
    }

    fn state(&self, body: usize) -> State {
        let rigid = &self.physics.bodies[self.handles[body]];
        // Rapier disables a body whose state stops being finite.
        let velocity =
            if rigid.is_enabled() || self.modes[body] == Mode::Absent { rigid.linvel() } else { Vec3::NAN };
        State {
            pose: Pose { position: rigid.translation(), rotation: *rigid.rotation() },
            velocity,
            spin: rigid.angvel(),
        }
    }

    fn set_velocity(&mut self, body: usize, velocity: Vec3, spin: Vec3) {
        self.body(body).set_linvel(velocity, true);
        self.body(body).set_angvel(spin, true);
    }

    fn set_mode(&mut self, body: usize, mode: Mode) {
        let State { velocity, spin, .. } = self.state(body);
        self.modes[body] = mode;
        self.body(body).set_enabled(mode != Mode::Absent);
        match mode {
            Mode::Held => self.body(body).set_body_type(rapier::RigidBodyType::KinematicPositionBased, true),
            Mode::Free => {
                self.body(body).set_body_type(rapier::RigidBodyType::Dynamic, true);
                self.set_velocity(body, velocity, spin);
            }
            Mode::Absent | Mode::Fixed => {}
        }
    }

    fn set_gravity(&mut self, body: usize, is_felt: bool) {
        self.masses[body].feels_gravity = is_felt;
        self.body(body).set_gravity_scale(if is_felt { 1.0 } else { 0.0 }, true);
    }

    fn wake(&mut self, body: usize) {
        self.physics.wake_up(self.handles[body], true);
    }

    fn follow(&mut self, model: &Model, morphing: &Morphing, seconds: f32) -> bool {
        self.patch(model, morphing, seconds);
        true
    }

    fn step(
        &mut self,
        model: &Model,
        dt: f32,
        gravity: Vec3,
        targets: &[(usize, Pose)],
        joints: &mut [JointState],
    ) {
        self.physics.gravity = gravity;
        self.physics.integration_parameters.dt = dt;
        self.physics.integration_parameters.num_solver_iterations =
            step_count(dt / model.usual_step()) as usize * (self.stiffening * self.substeps) as usize;
        for &(body, pose) in targets {
            self.body(body).set_next_kinematic_position(to_parry(pose));
        }
        self.look_ahead(model, dt, targets);
        self.precess(model);
        let rows = self.prepare_joints(model, joints);
        let starts = self.starts(model);
        self.physics.step_with_events(&walls::WallFilter(&model.colliders), &());
        self.read_joints(model, joints, &rows);
        self.resist_rolling(model);
        self.precess(model);
        for (body, start) in starts {
            self.correct_flight(model, body, start);
        }
    }

    fn contact_points(&self, body: usize) -> Vec<ContactPoint> {
        let collider = self.physics.bodies[self.handles[body]].colliders()[0];
        let mut contacts = Vec::new();
        for pair in self.physics.contact_pairs_with(collider) {
            self.add_contact_points(pair, pair.collider1 == collider, &mut contacts);
        }
        contacts
    }

    /// Going by pairs reads each once, and in order.
    fn some_contact_points(
        &self,
        _model: &Model,
        most: usize,
        wanted: &dyn Fn(usize, Option<usize>) -> bool,
    ) -> Vec<ContactPoint> {
        let mut contacts = Vec::new();
        for pair in self.physics.narrow_phase.contact_pairs() {
            let [first, second] = [pair.collider1, pair.collider2].map(|collider| self.owner(collider));
            for (body, other, is_first) in [(first, second, true), (second, first, false)] {
                if body.is_some_and(|body| wanted(body, other)) {
                    self.add_contact_points(pair, is_first, &mut contacts);
                }
            }
            if contacts.len() >= most {
                break;
            }
        }
        contacts.truncate(most);
        contacts
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("solver state holds only plain data")
    }

    fn retune(&mut self, model: &Model) {
        for (index, (body, inertia)) in model.bodies.iter().zip(&model.inertias).enumerate() {
            let handle = self.physics.bodies[self.handles[index]].colliders()[0];
            let collider = &mut self.physics.colliders[handle];
            collider.set_mass_properties(mass_properties(inertia));
            collider.set_friction(body.friction);
            collider.set_restitution(body.bounce);
            self.masses[index].inertia = *inertia;
        }
        self.choose_gyroscopes(model);
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), Error> {
        let fits = |saved: &Self| saved.handles == self.handles && saved.joints.len() == self.joints.len();
        let threads = self.physics.thread_pool();
        *self = postcard::from_bytes(saved).ok().filter(fits).ok_or(Error::ForeignCheckpoint)?;
        self.physics.set_thread_pool(threads);
        Ok(())
    }
}
