//! What rapier gets wrong of spinning bodies: they drift in momentum or energy, and a whirling needle can slip
//! through triangles.

use glam::Vec3;
use rapier3d::prelude as rapier;

use super::Impulse;
use crate::geometry::Pose;
use crate::rigid::collision::to_parry;
use crate::rigid::engine::{Engine, Mode, Model, State};

/// A body has no gyroscopic torque to speak of unless its greatest moment of inertia is this many times its
/// least.
const ANISOTROPY: f32 = 1.001;
/// In radians. Where rapier's turn differs by more, it has stopped the body at an impact.
const SAME_TURN: f32 = 0.1;

pub(super) fn has_triangles(model: &Model) -> bool {
    model.colliders.shapes.iter().any(|shape| shape.as_trimesh().is_some())
}

impl Impulse {
    /// The states of the bodies that may need correcting after the step.
    pub(super) fn starts(&self, model: &Model) -> Vec<(usize, State)> {
        let has_triangles = has_triangles(model);
        let moves = |&body: &usize| {
            self.modes[body] == Mode::Free && !self.physics.bodies[self.handles[body]].is_sleeping()
        };
        let bodies = (0..model.bodies.len()).filter(|&body| has_triangles || self.is_anisotropic(body));
        bodies.filter(moves).map(|body| (body, self.state(body))).collect()
    }

    /// Rapier's gyroscopic torque is for anisotropic bodies alone, and those that are joined have [`Self::precess`].
    pub(super) fn choose_gyroscopes(&mut self, model: &Model) {
        for (body, described) in model.bodies.iter().enumerate() {
            let tumbles = described.gyroscopic && !model.is_flat && self.is_anisotropic(body);
            self.body(body).enable_gyroscopic_forces(tumbles);
        }
        for body in model.attached_joints.iter().flat_map(|attached| attached.bodies) {
            self.body(body).enable_gyroscopic_forces(false);
        }
    }

    /// Half a step of gyroscopic torque on joined bodies. Rapier's own feeds energy to the slender links of a chain.
    pub(super) fn precess(&mut self, model: &Model) {
        let dt = 0.5 * f64::from(self.physics.integration_parameters.dt);
        for body in (0..model.bodies.len()).filter(|_| !model.attached_joints.is_empty() && !model.is_flat) {
            let rigid = &self.physics.bodies[self.handles[body]];
            if !rigid.gyroscopic_forces_enabled()
                && model.bodies[body].gyroscopic
                && self.modes[body] == Mode::Free
                && self.is_anisotropic(body)
                && !rigid.is_sleeping()
            {
                let start = rigid.rotation().as_dquat().normalize();
                let (end, spin) =
                    self.masses[body].inertia.rotate_freely(start, rigid.angvel().as_dvec3(), dt);
                self.body(body).set_angvel((start * (end.inverse() * spin)).as_vec3(), false);
            }
        }
    }

    fn is_anisotropic(&self, body: usize) -> bool {
        let moments = self.masses[body].inertia.moments;
        moments.max_element() > ANISOTROPY * moments.min_element()
    }

    /// Takes back the step of a body that has tunnelled, and gives one that flies freely its torque-free
    /// rotation.
    pub(super) fn correct_flight(&mut self, model: &Model, body: usize, start: State) {
        let rigid = &self.physics.bodies[self.handles[body]];
        let body_mass = self.masses[body];
        let end = self.state(body);
        let [from, to] = [start, end].map(|state| state.pose.apply(body_mass.inertia.centre));
        let is_touching =
            self.physics.contact_pairs_with(rigid.colliders()[0]).any(|pair| pair.has_any_active_contact());
        if let Some(normal) = self.tunnelled(model, body, [from, to]) {
            self.body(body).set_position(to_parry(start.pose), true);
            self.set_velocity(body, end.velocity.reject_from_normalized(normal), Vec3::ZERO);
        } else if self.is_anisotropic(body) && rigid.gyroscopic_forces_enabled() && !is_touching {
            let dt = self.physics.integration_parameters.dt.into();
            let (rotation, spin) = body_mass.inertia.rotate_freely(
                start.pose.rotation.as_dquat().normalize(),
                start.spin.as_dvec3(),
                dt,
            );
            let rotation = rotation.as_quat();
            if rotation.angle_between(end.pose.rotation) < SAME_TURN {
                self.body(body).set_position(
                    to_parry(Pose { position: to - rotation * body_mass.inertia.centre, rotation }),
                    false,
                );
                self.body(body).set_angvel(spin.as_vec3(), false);
            }
        }
    }

    /// The normal of a static triangle that the middle of a fast convex body has gone through.
    fn tunnelled(&self, model: &Model, body: usize, [from, to]: [Vec3; 2]) -> Option<Vec3> {
        let shape = &model.colliders.shapes[body];
        if !shape.is_convex()
            || from.distance(to) <= 0.5 * shape.ccd_thickness()
            || model.bodies[body].centre_offset != Vec3::ZERO
        {
            return None;
        }
        let collider = self.physics.bodies[self.handles[body]].colliders()[0];
        let near = self.physics.contact_pairs_with(collider).map(|pair| {
            &self.physics.colliders[if pair.collider1 == collider { pair.collider2 } else { pair.collider1 }]
        });
        let is_static_mesh = |other: &&rapier::Collider| {
            let place = usize::try_from(other.user_data).unwrap_or(usize::MAX);
            other.shape().as_trimesh().is_some()
                && self.modes.get(place) == Some(&Mode::Fixed)
                && model.colliders.can_meet([body, place])
        };
        let path = rapier::Ray::new(from, to - from);
        near.filter(is_static_mesh)
            .find_map(|other| other.shape().cast_ray_and_get_normal(other.position(), &path, 1.0, false))
            .map(|hit| hit.normal)
    }
}
