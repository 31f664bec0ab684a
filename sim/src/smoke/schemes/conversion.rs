//! What the flow maps share: the midpoint's velocity, and how an impulse becomes the next velocity.

use crate::error::Error;
use crate::report::Stage;
use crate::smoke::flow::{Flow, Role, Step};
use crate::smoke::kernels::{Kernels, Vector, Vectors};
use crate::smoke::lattice::Kind;

/// A flow map's result is thrown away if it is this many times as fast as the plain estimate.
const WILD: f32 = 1.5;

impl<K: Kernels> Flow<K> {
    /// Whether anything but buoyancy needs the true velocity or the true pressure. An impulse is then turned into a
    /// velocity, through the path integrals of Chen et al. 2024.
    pub(super) fn converts(&self, step: &Step) -> bool {
        let has_jets =
            step.emissions.iter().any(|own| !(own.jets.iter().all(Vec::is_empty) && own.volumes.is_empty()));
        let is_driven =
            has_jets || !step.force_fields.is_empty() || self.reactions.iter().any(|own| !own.is_empty());
        let is_bounded = self.smoke.has_open_side() || !self.solids.is_empty();
        is_driven
            || is_bounded
            || self.smoke.viscosity > 0.0
            || self.smoke.confinement > 0.0
            || self.swelling.is_some()
    }

    /// The velocity halfway through the step, along which it also carries the smoke.
    pub(super) fn midpoint(&mut self, step: &mut Step) -> Result<Vector<K>, Error> {
        let mut middle = self.kernels.transport(&self.velocity, &self.velocity, 0.5 * step.dt);
        self.kernels.lap(Stage::Advection, step.report);
        let role = if self.converts(step) { Role::Estimate } else { Role::Leading };
        self.settle(&mut middle, (0.5 * step.dt, role), step)?;
        let bend = self.kernels.bend(&middle, step.dt);
        self.carry([&middle, &bend], true, step)?;
        Ok(middle)
    }

    /// Makes the step's velocity from the `impulse` that a map has brought to its end. `mend` replaces what the map
    /// cannot know with a plain estimate. Returns what the path integrals gain, or `None` if the map has failed.
    pub(super) fn arrive(
        &mut self,
        (impulse, middle): (Vector<K>, Vector<K>),
        mend: impl FnOnce(&mut K, &mut [K::Field], &[K::Field]),
        step: &mut Step,
    ) -> Result<Option<Vector<K>>, Error> {
        let mut velocity = self.kernels.copies(&impulse);
        let dt = step.dt;
        if !self.converts(step) {
            let gained = self.buoyancy(dt, step);
            self.kernels.mix_all(&mut velocity, 1.0, &gained, 1.0);
            velocity.iter_mut().for_each(|field| self.kernels.limit(field, 100.0 * step.fastest));
            self.project(&mut velocity, step)?;
            return Ok(self.accept(velocity, middle, step)?.then_some(gained));
        }
        self.unstretch(&mut velocity, &middle, dt);
        let plain = self.kernels.transport(&self.velocity, &middle, dt);
        mend(&mut self.kernels, &mut velocity, &plain);
        // The choice comes before the solve, which moves the bodies and cannot be taken back.
        let is_sane = self.accept(velocity, plain, step)?;
        let mut velocity = std::mem::take(&mut self.velocity);
        self.settle(&mut velocity, (dt, Role::Leading), step)?;
        let mut gained = impulse;
        self.kernels.mix_all(&mut gained, -1.0, &velocity, 1.0);
        self.kernels.close_all(&mut gained, Kind::Change);
        self.velocity = velocity;
        Ok(is_sane.then_some(gained))
    }

    /// What buoyancy adds in `span` seconds.
    pub(super) fn buoyancy(&mut self, span: f32, step: &Step) -> Vector<K> {
        let mut gained: Vector<K> = self.lattice.axes().map(|_| self.kernels.zeros()).collect();
        self.lift(&mut gained, span, step.gravity);
        self.kernels.close_all(&mut gained, Kind::Change);
        gained
    }

    /// Makes a map's result the velocity, and says so; or else the `plain` estimate, if the map is too tangled.
    pub(super) fn accept(&mut self, mapped: Vector<K>, plain: Vector<K>, step: &Step) -> Result<bool, Error> {
        let [own, usual] =
            [self.kernels.measure(&mapped)?, self.kernels.measure(&plain)?].map(|own| own.top_speed);
        // From rest, half a step's speed is only half.
        let is_sane = own <= WILD * usual + (usual - self.measure.top_speed).max(0.0) + 0.05 / step.dt;
        self.velocity = if is_sane { mapped } else { plain };
        Ok(is_sane)
    }
}
