//! What the flow maps share: the midpoint's velocity, and how an impulse becomes the next velocity.

use crate::error::Error;
use crate::report::Stage;
use crate::smoke::flow::{Flow, MAX_FINITE_SPEED, Projection, Step};
use crate::smoke::kernels::{Kernels, Vector, VectorKernels};
use crate::smoke::lattice::Kind;
use crate::smoke::sources::Emission;

/// A flow map's result is discarded if it is this many times as fast as plain advection's.
const MAX_SPEED_RATIO: f32 = 1.5;
/// In cells a step. It is added to that limit, so that nearly still gas passes.
const SPEED_SLACK: f32 = 0.05;

impl<K: Kernels> Flow<K> {
    /// Whether anything but buoyancy needs the true velocity or the true pressure. An impulse is then turned
    /// into a velocity, through the path integrals of Chen et al. 2024.
    pub(super) fn needs_conversion(&self, step: &Step) -> bool {
        let has_jets = step.emissions.iter().any(Emission::drives_flow);
        let is_driven = has_jets
            || !step.force_fields.is_empty()
            || self.reactions.iter().any(|stamps| !stamps.is_empty());
        let is_bounded = self.smoke.has_open_side() || !self.solids.is_empty();
        is_driven
            || is_bounded
            || self.smoke.viscosity > 0.0
            || self.smoke.confinement > 0.0
            || self.expansion_source.is_some()
    }

    /// The velocity halfway through the step, along which it also carries the smoke.
    pub(super) fn midpoint_velocity(&mut self, step: &mut Step) -> Result<Vector<K>, Error> {
        let mut midpoint = self.kernels.advect_maccormack(&self.velocity, &self.velocity, 0.5 * step.dt);
        self.kernels.lap(Stage::Advection, step.report);
        let projection = if self.needs_conversion(step) { Projection::Predictor } else { Projection::Main };
        self.force_and_project(&mut midpoint, 0.5 * step.dt, projection, step)?;
        self.step_scalars(&midpoint, step)?;
        Ok(midpoint)
    }

    /// Makes the step's velocity from the `impulse` that a map has brought to its end. `blend_fallback`
    /// replaces what the map cannot know with plain advection. Returns the increment of the path integrals,
    /// or `None` if the map has failed.
    pub(super) fn finish_step(
        &mut self,
        impulse: Vector<K>,
        midpoint: Vector<K>,
        blend_fallback: impl FnOnce(&mut K, &mut [K::Field], &[K::Field]),
        step: &mut Step,
    ) -> Result<Option<Vector<K>>, Error> {
        let mut velocity = self.kernels.copy_all(&impulse);
        let dt = step.dt;
        if !self.needs_conversion(step) {
            let increment = self.buoyancy_increment(dt, step);
            self.kernels.scale_add_all(&mut velocity, 1.0, &increment, 1.0);
            self.kernels.clamp_all(&mut velocity, MAX_FINITE_SPEED);
            self.project(&mut velocity, step)?;
            return Ok(self.accept(velocity, midpoint, step)?.then_some(increment));
        }
        self.add_kinetic_gradient(&mut velocity, &midpoint, dt);
        let fallback = self.kernels.advect_maccormack(&self.velocity, &midpoint, dt);
        blend_fallback(&mut self.kernels, &mut velocity, &fallback);
        // The choice comes before the solve, which moves the bodies and cannot be taken back.
        let is_accepted = self.accept(velocity, fallback, step)?;
        let mut velocity = std::mem::take(&mut self.velocity);
        self.force_and_project(&mut velocity, dt, Projection::Main, step)?;
        let mut increment = impulse;
        self.kernels.scale_add_all(&mut increment, -1.0, &velocity, 1.0);
        self.kernels.fill_all_ghosts(&mut increment, Kind::Increment);
        self.velocity = velocity;
        Ok(is_accepted.then_some(increment))
    }

    /// What buoyancy adds in `dt` seconds.
    pub(super) fn buoyancy_increment(&mut self, dt: f32, step: &Step) -> Vector<K> {
        let mut increment: Vector<K> = self.lattice.axes().map(|_| self.kernels.zeros()).collect();
        self.add_buoyancy(&mut increment, dt, step.gravity);
        self.kernels.fill_all_ghosts(&mut increment, Kind::Increment);
        increment
    }

    /// Makes a map's result the velocity and returns true, unless it is far faster than the `fallback`, which
    /// is then used instead.
    pub(super) fn accept(
        &mut self,
        mapped: Vector<K>,
        fallback: Vector<K>,
        step: &Step,
    ) -> Result<bool, Error> {
        let mapped_speed = self.kernels.norms(&mapped)?.top_speed;
        let fallback_speed = self.kernels.norms(&fallback)?.top_speed;
        // The fallback may be half a step behind, which matters in gas that starts from rest.
        let speed_gain = (fallback_speed - self.norms.top_speed).max(0.0);
        let is_accepted =
            mapped_speed <= MAX_SPEED_RATIO * fallback_speed + speed_gain + SPEED_SLACK / step.dt;
        self.velocity = if is_accepted { mapped } else { fallback };
        Ok(is_accepted)
    }
}
