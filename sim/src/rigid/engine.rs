//! What every contact method does, and what it is given to work on.

use glam::{DMat3, DQuat, DVec3, Mat3, Quat, Vec3};
use serde::{Deserialize, Serialize};

use super::attached_joint::{AttachedJoint, JointState};
use super::collision::Colliders;
use super::rows::{DTwist, SolverBody};
use super::{Body, Motion};
use crate::error::Error;
use crate::geometry::{MassProperties, Morphing, Pose};

/// The size, in metres, that steps and tolerances are stated for.
pub(super) const REFERENCE_SIZE: f32 = 0.2;
/// The longest step in seconds at the reference size, unless a crowd is calm.
const REFERENCE_STEP: f32 = 1.0 / 240.0;
/// A step may be longer than the longest by this share, so that rounding adds no step.
const STEP_SLACK: f32 = 1e-3;
/// In m/s at the reference size: the least closing speed that counts as an impact.
const IMPACT_SPEED: f32 = 0.15;
/// In sizes a second at the reference size: how fast our own methods ease an overlap apart.
const DEPENETRATION_SPEED: f32 = 1.5;
/// In sizes: how far a point of contact may move in a step and still inherit the last step's values.
pub(super) const SAME_POINT: f64 = 0.1;
/// The least cosine between the normals of such a point in the two steps.
pub(super) const SAME_NORMAL: f64 = 0.9;
/// A body sleeps once no point of it has moved faster than this, in sizes a second, for [`SLEEP_SECONDS`].
pub(super) const SLEEP_SPEED: f32 = 0.005;
/// How long a body must lie still before it sleeps, at the reference size.
pub(super) const SLEEP_SECONDS: f32 = 0.5;

/// The whole number of steps for a time that is `ratio` times the longest.
pub(super) fn step_count(ratio: f32) -> f32 {
    (ratio - STEP_SLACK).ceil().max(1.0)
}

/// All that stays the same through a run.
pub(super) struct Model {
    pub bodies: Vec<Body>,
    pub inertias: Vec<Inertia>,
    pub attached_joints: Vec<AttachedJoint>,
    pub colliders: Colliders,
    /// The size of a typical body in metres, which is the unit of the tolerances.
    pub size: f32,
    /// Whether dynamic bodies keep to a plane of constant Z.
    pub is_flat: bool,
    /// Whether three joints meet at a dynamic body. A sweep through those in one direction turns their errors
    /// as it shrinks them, and a method that carries its corrections on to the next substep then winds up.
    pub has_branches: bool,
}

impl Model {
    pub fn has_dynamic(&self) -> bool {
        self.bodies.iter().any(|body| body.motion == Motion::Dynamic)
    }

    /// What times that are stated for the reference size are multiplied by. Under gravity, time goes with the
    /// root of length.
    pub fn time_scale(&self) -> f32 {
        (self.size / REFERENCE_SIZE).sqrt()
    }

    /// In seconds.
    pub fn usual_step(&self) -> f32 {
        REFERENCE_STEP * self.time_scale()
    }

    /// The heavier of two dynamic bodies over the lighter.
    pub fn mass_ratio(&self, pair: [usize; 2]) -> f32 {
        let [first, second] = pair.map(|body| self.inertias[body].mass);
        first.max(second) / first.min(second)
    }

    /// In m/s.
    pub fn depenetration_speed(&self) -> f64 {
        (DEPENETRATION_SPEED * self.size / self.time_scale()).into()
    }

    /// Bodies that meet slower than this, in m/s, rest on each other and do not bounce.
    pub fn impact_speed(&self) -> f32 {
        IMPACT_SPEED * self.time_scale()
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Inertia {
    pub mass: f32,
    /// The centre of mass, along the body's own axes.
    pub centre: Vec3,
    /// The principal moments of inertia, about the principal `axes`.
    pub moments: Vec3,
    pub axes: Quat,
    /// From the centre to the farthest corner of the body's bounds.
    pub reach: f32,
}

impl Inertia {
    /// The rotation and the spin after `dt` with no torque, by splitting (Touma & Wisdom 1994). It keeps the
    /// angular momentum `L`, and even a needle gains no energy.
    ///
    /// With the principal moments `I₁ ≤ I₂ ≤ I₃`, the energy is `|L|² / 2I₂ + Σ (1/Iᵢ − 1/I₂) Lᵢ² / 2` over
    /// `i` = 1 and 3. The first term alone turns the body about `L`, and each of the others about its
    /// principal axis.
    pub fn rotate_freely(&self, rotation: DQuat, spin: DVec3, dt: f64) -> (DQuat, DVec3) {
        let moments = self.moments.as_dvec3();
        let principal = self.axes.as_dquat().normalize();
        let least = moments.min_position();
        let most = moments.max_position();
        let middle = moments.element_sum() - moments[least] - moments[most];
        let mut axes = rotation * principal;
        let momentum = axes * (moments * (axes.inverse() * spin));
        for (axis, share) in [(least, 0.5), (most, 1.0), (least, 0.5)].into_iter().filter(|_| least != most) {
            let rate = (axes * DVec3::AXES[axis]).dot(momentum) * (1.0 / moments[axis] - 1.0 / middle);
            axes *= DQuat::from_axis_angle(DVec3::AXES[axis], share * dt * rate);
        }
        axes = (DQuat::from_scaled_axis(dt / middle * momentum) * axes).normalize();
        (axes * principal.inverse(), axes * (axes.inverse() * momentum / moments))
    }

    /// The rotation and the spin after `dt` of a body that either `tumbles` or keeps its spin.
    pub fn turn(&self, rotation: DQuat, spin: DVec3, dt: f64, tumbles: bool) -> (DQuat, DVec3) {
        match tumbles && spin != DVec3::ZERO {
            true => self.rotate_freely(rotation, spin, dt),
            false => ((DQuat::from_scaled_axis(dt * spin) * rotation).normalize(), spin),
        }
    }

    pub fn of(body: &Body) -> Self {
        let (moments, axes) = MassProperties { inertia: body.inertia(), ..*body.shape.mass() }.principal();
        let centre = body.centre();
        let bounds = body.shape.bounds();
        Self {
            mass: body.mass(),
            centre,
            moments: moments.as_vec3(),
            axes: Quat::from_mat3(&axes.as_mat3()).normalize(),
            reach: (bounds.max - centre).max(centre - bounds.min).length(),
        }
    }

    /// The inertia tensor along the world's axes, for a body at `rotation`.
    pub fn tensor(&self, rotation: Quat) -> Mat3 {
        let axes = Mat3::from_quat(rotation * self.axes);
        axes * Mat3::from_diagonal(self.moments) * axes.transpose()
    }

    /// The inverse mass and inertia in the world.
    pub fn inverses(&self, rotation: DQuat, is_flat: bool) -> (DVec3, DMat3) {
        let axes = DMat3::from_quat(rotation * self.axes.as_dquat().normalize());
        let linear = DVec3::splat(f64::from(self.mass).recip());
        match is_flat {
            true => (
                linear.with_z(0.0),
                DMat3::from_diagonal(DVec3::Z / (axes.row(2) * axes.row(2)).dot(self.moments.as_dvec3())),
            ),
            false => {
                (linear, axes * DMat3::from_diagonal(self.moments.as_dvec3().recip()) * axes.transpose())
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Mode {
    /// Not born yet.
    Absent,
    Fixed,
    /// It goes where it is told.
    Held,
    Free,
}

impl Mode {
    /// The mode that an engine starts a body in.
    pub fn of(body: &Body) -> Self {
        match body.motion {
            Motion::Static => Self::Fixed,
            Motion::Keyframed => Self::Held,
            Motion::Dynamic => Self::Free,
        }
    }
}

/// Where a body is and how it moves. The velocity is that of its centre of mass.
#[derive(Clone, Copy, Debug)]
pub(super) struct State {
    pub pose: Pose,
    pub velocity: Vec3,
    pub spin: Vec3,
}

impl State {
    pub fn solver_body(&self, inertia: &Inertia, mode: Mode, is_flat: bool) -> SolverBody {
        let rotation = self.pose.rotation.as_dquat().normalize();
        let (inverse_mass, inverse_inertia) =
            if mode == Mode::Free { inertia.inverses(rotation, is_flat) } else { (DVec3::ZERO, DMat3::ZERO) };
        let centre = self.pose.position.as_dvec3() + rotation * inertia.centre.as_dvec3();
        SolverBody {
            centre,
            rotation,
            twist: DTwist { linear: self.velocity.as_dvec3(), angular: self.spin.as_dvec3() },
            inverse_mass,
            inverse_inertia,
        }
    }
}

/// A body's inertia, and whether the engine applies gravity to it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct BodyMass {
    pub inertia: Inertia,
    /// False while a fluid's solve gives the body its velocity.
    pub feels_gravity: bool,
}

impl BodyMass {
    pub fn new(inertia: Inertia) -> Self {
        Self { inertia, feels_gravity: true }
    }
}

/// A point where a body presses on another, or on a wall.
pub(super) struct ContactPoint {
    pub point: Vec3,
    /// Into the body.
    pub normal: Vec3,
    pub other: Option<usize>,
}

/// A contact method. It holds the poses and velocities of the bodies, and steps them.
pub(super) trait Engine: Send + Sync {
    /// The pool that its steps run on, if it has one of its own.
    fn threads(&self) -> Option<std::sync::Arc<rayon::ThreadPool>> {
        None
    }

    /// How many usual steps it can take as one, as its bodies move now.
    fn calm_steps(&self, _model: &Model) -> f32 {
        1.0
    }

    /// It is not finite for a body that has blown up.
    fn state(&self, body: usize) -> State;

    /// It also wakes the body.
    fn set_velocity(&mut self, body: usize, velocity: Vec3, spin: Vec3);

    /// Dynamic bodies start free. A body keeps its velocity through a change.
    fn set_mode(&mut self, body: usize, mode: Mode);

    fn set_gravity(&mut self, body: usize, is_felt: bool);

    fn wake(&mut self, body: usize);

    /// Follows a body's change of shape for the `seconds` of a frame, and returns whether it can. If not, the
    /// model's colliders are reshaped before each step.
    fn follow(&mut self, _model: &Model, _morphing: &Morphing, _seconds: f32) -> bool {
        false
    }

    /// Steps by `dt` seconds. It takes the held bodies to their `targets`, and sets the force and torque of each active joint.
    fn step(
        &mut self,
        model: &Model,
        dt: f32,
        gravity: Vec3,
        targets: &[(usize, Pose)],
        joints: &mut [JointState],
    );

    /// The points where a body pressed on something in the last step.
    fn contact_points(&self, body: usize) -> Vec<ContactPoint>;

    /// At most `most` of the contact points of all the bodies. `wanted` is asked with the body and what it
    /// touches.
    fn some_contact_points(
        &self,
        model: &Model,
        most: usize,
        wanted: &dyn Fn(usize, Option<usize>) -> bool,
    ) -> Vec<ContactPoint> {
        let of_body =
            |body| self.contact_points(body).into_iter().filter(move |contact| wanted(body, contact.other));
        (0..model.bodies.len()).flat_map(of_body).take(most).collect()
    }

    fn save(&self) -> Vec<u8>;

    fn restore(&mut self, saved: &[u8]) -> Result<(), Error>;

    /// Takes masses, friction and bounce from `model`, after restoring a state that had others.
    fn retune(&mut self, model: &Model);
}
