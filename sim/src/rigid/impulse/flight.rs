//! What rapier gets wrong of spinning bodies: they drift in momentum or energy, and a whirling needle can slip
//! through triangles.

use glam::Vec3;
use rapier3d::prelude as rapier;

use super::Impulse;
use crate::geometry::Pose;
use crate::rigid::collision::to_parry;
use crate::rigid::engine::{Engine, Mode, Model, State};

/// In radians. Where rapier's turn differs by more, it has stopped the body at an impact.
const SAME_TURN: f32 = 0.1;

pub(super) fn has_triangles(model: &Model) -> bool {
    model.colliders.shapes.iter().any(|shape| shape.as_trimesh().is_some())
}

impl Impulse {
    /// Of the bodies that may need mending.
    pub(super) fn starts(&self, model: &Model) -> Vec<(usize, State)> {
        let has_triangles = has_triangles(model);
        let moves = |&body: &usize| {
            self.modes[body] == Mode::Free && !self.physics.bodies[self.handles[body]].is_sleeping()
        };
        let bodies = (0..model.bodies.len()).filter(|&body| has_triangles || self.is_lopsided(body));
        bodies.filter(moves).map(|body| (body, self.state(body))).collect()
    }

    /// Rapier's gyroscopic torque is for lopsided bodies alone, and those that are joined have [`Self::precess`].
    pub(super) fn choose_gyroscopes(&mut self, model: &Model) {
        for (body, described) in model.bodies.iter().enumerate() {
            let tumbles = described.gyroscopic && !model.is_flat && self.is_lopsided(body);
            self.body(body).enable_gyroscopic_forces(tumbles);
        }
        for body in model.linkages.iter().flat_map(|linkage| linkage.bodies) {
            self.body(body).enable_gyroscopic_forces(false);
        }
    }

    /// Half a step of gyroscopic torque on joined bodies. Rapier's own feeds energy to the slender links of a chain.
    pub(super) fn precess(&mut self, model: &Model) {
        let dt = 0.5 * f64::from(self.physics.integration_parameters.dt);
        for body in (0..model.bodies.len()).filter(|_| !model.linkages.is_empty() && !model.is_flat) {
            let own = &self.physics.bodies[self.handles[body]];
            if own.additional_solver_iterations() > 0
                && model.bodies[body].gyroscopic
                && self.modes[body] == Mode::Free
                && self.is_lopsided(body)
                && !own.is_sleeping()
            {
                let start = own.rotation().as_dquat().normalize();
                let (end, spin) = self.loads[body].inertia.tumble(start, own.angvel().as_dvec3(), dt);
                self.body(body).set_angvel((start * (end.inverse() * spin)).as_vec3(), false);
            }
        }
    }

    fn is_lopsided(&self, body: usize) -> bool {
        let moments = self.loads[body].inertia.moments;
        moments.max_element() > 1.001 * moments.min_element()
    }

    pub(super) fn mend_flight(&mut self, model: &Model, body: usize, start: State) {
        let own = &self.physics.bodies[self.handles[body]];
        let load = self.loads[body];
        let end = self.state(body);
        let [from, to] = [start, end].map(|state| state.pose.apply(load.inertia.centre));
        let is_touching =
            self.physics.contact_pairs_with(own.colliders()[0]).any(|pair| pair.has_any_active_contact());
        if let Some(normal) = self.pierced(model, body, [from, to]) {
            self.body(body).set_position(to_parry(start.pose), true);
            self.set_velocity(body, end.velocity.reject_from_normalized(normal), Vec3::ZERO);
        } else if self.is_lopsided(body) && own.gyroscopic_forces_enabled() && !is_touching {
            let dt = self.physics.integration_parameters.dt.into();
            let (rotation, spin) =
                load.inertia.tumble(start.pose.rotation.as_dquat().normalize(), start.spin.as_dvec3(), dt);
            let rotation = rotation.as_quat();
            if rotation.angle_between(end.pose.rotation) < SAME_TURN {
                self.body(body).set_position(
                    to_parry(Pose { position: to - rotation * load.inertia.centre, rotation }),
                    false,
                );
                self.body(body).set_angvel(spin.as_vec3(), false);
            }
        }
    }

    /// The normal of a static triangle that the middle of a fast convex body has gone through.
    fn pierced(&self, model: &Model, body: usize, [from, to]: [Vec3; 2]) -> Option<Vec3> {
        let shape = &model.colliders.shapes[body];
        if !shape.is_convex()
            || from.distance(to) <= 0.5 * shape.ccd_thickness()
            || model.bodies[body].centre_offset != Vec3::ZERO
        {
            return None;
        }
        let own = self.physics.bodies[self.handles[body]].colliders()[0];
        let near = self.physics.contact_pairs_with(own).map(|pair| {
            &self.physics.colliders[if pair.collider1 == own { pair.collider2 } else { pair.collider1 }]
        });
        let is_floor = |other: &&rapier::Collider| {
            let place = usize::try_from(other.user_data).unwrap_or(usize::MAX);
            other.shape().as_trimesh().is_some()
                && self.modes.get(place) == Some(&Mode::Fixed)
                && model.colliders.can_meet([body, place])
        };
        let path = rapier::Ray::new(from, to - from);
        near.filter(is_floor)
            .find_map(|other| other.shape().cast_ray_and_get_normal(other.position(), &path, 1.0, false))
            .map(|hit| hit.normal)
    }
}
