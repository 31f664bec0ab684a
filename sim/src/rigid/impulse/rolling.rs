//! Rolling resistance, which rapier lacks. After each step, a pair that presses gets a torque against its rolling.

use glam::Vec3;

use super::Impulse;
use crate::rigid::engine::{Engine, Mode, Model};

impl Impulse {
    pub(super) fn resist_rolling(&mut self, model: &Model) {
        if model.bodies.iter().all(|body| body.rolling_friction == 0.0) {
            return;
        }
        let mut pressing = Vec::new();
        for pair in self.physics.narrow_phase.contact_pairs().filter(|pair| pair.has_any_active_contact()) {
            let owners = [pair.collider1, pair.collider2].map(|collider| self.owner(collider));
            let coefficient =
                owners.iter().flatten().map(|&body| model.bodies[body].rolling_friction).fold(0.0, f32::max);
            for manifold in pair.solver_manifolds() {
                let Some(contact) = manifold.data.solver_contacts.first() else { continue };
                let point = manifold.data.solver_contact_world_points(contact, &self.physics.bodies).0;
                let impulse: f32 = manifold.points.iter().map(|point| point.data.impulse).sum();
                pressing.push((owners, point, manifold.data.normal, coefficient * impulse));
            }
        }
        for (owners, point, normal, resistance) in pressing.into_iter().filter(|contact| contact.3 > 0.0) {
            let is_awake = |body: &usize| {
                self.modes[*body] == Mode::Free && !self.physics.bodies[self.handles[*body]].is_sleeping()
            };
            let movers = owners.map(|owner| owner.filter(is_awake));
            let spins = owners.map(|owner| owner.map_or(Vec3::ZERO, |body| self.state(body).spin));
            let rolling = (spins[1] - spins[0]).reject_from_normalized(normal);
            let Some(axis) = rolling.try_normalize() else { continue };
            let mut radius = f32::INFINITY;
            let mut mobility = 0.0;
            for &body in movers.iter().flatten() {
                let inertia = &self.masses[body].inertia;
                let pose = self.state(body).pose;
                radius = radius.min((point - pose.apply(inertia.centre)).dot(normal).abs());
                mobility += axis.dot(inertia.tensor(pose.rotation) * axis).recip();
            }
            let impulse = (resistance * radius).min(rolling.length() / mobility);
            for (body, sign) in movers.into_iter().zip([1.0, -1.0]) {
                if let Some(body) = body {
                    self.body(body).apply_torque_impulse(sign * impulse * axis, false);
                }
            }
        }
    }
}
