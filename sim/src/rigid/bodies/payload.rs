//! Bodies that carry a supply of fluid, and are pushed back as they give it off.

use super::Bodies;
use crate::rigid::engine::Inertia;
use crate::rigid::{Twist, Wrench};

impl Bodies {
    /// Spreads so many kg through a body as its own mass is spread. [`Self::update_masses`] tells the engine.
    pub(crate) fn set_mass(&mut self, body: usize, mass: f32) {
        let empty = Inertia::of(&self.model.bodies[body]);
        self.model.inertias[body] = Inertia { mass, moments: empty.moments * (mass / empty.mass), ..empty };
    }

    pub(crate) fn update_masses(&mut self) {
        self.engine.retune(&self.model);
    }

    /// Gives a free body an impulse about its centre, as part of the step of `dt` that has just ended.
    pub(crate) fn apply_impulse(&mut self, body: usize, impulse: Wrench, dt: f32) {
        if !self.is_free(body) {
            return;
        }
        let state = self.engine.state(body);
        let rotation = state.pose.rotation.as_dquat().normalize();
        let (inverse_mass, inverse_inertia) =
            self.model.inertias[body].inverses(rotation, self.model.is_flat);
        let linear = state.velocity + (inverse_mass * impulse.linear.as_dvec3()).as_vec3();
        let angular = state.spin + (inverse_inertia * impulse.angular.as_dvec3()).as_vec3();
        self.set_velocity(body, Twist { linear, angular });
        self.persistent.forces[body] = self.persistent.forces[body].plus(dt.recip(), impulse);
    }
}
