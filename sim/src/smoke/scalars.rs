//! The scalar fields that the gas carries: their advection, decay, combustion and emission.

use super::flow::{Flow, Step};
use super::kernels::{Advection, Characteristics, Kernels};
use super::lattice::Kind;
use super::liquid_wall::{Budget, Outlets};
use super::sources::Emission;
use super::{GasMaterial, Smoke};
use crate::error::{Error, Part};
use crate::report::{Report, Stage};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scalar {
    Smoke,
    Heat,
    Fuel,
    /// The smoke times a component of its colour.
    Colour(usize),
}

impl Scalar {
    /// Those that a gas needs.
    pub fn all(smoke: &Smoke) -> impl Iterator<Item = Self> {
        let colours = (0..3).filter(|_| smoke.one_colour().is_none()).map(Self::Colour);
        let others = [
            Some(Self::Smoke),
            smoke.has_heat().then_some(Self::Heat),
            smoke.has_fuel().then_some(Self::Fuel),
        ];
        others.into_iter().flatten().chain(colours)
    }

    fn value_in(self, material: GasMaterial) -> f32 {
        match self {
            Self::Smoke => material.smoke,
            Self::Heat => material.heat,
            Self::Fuel => material.fuel,
            Self::Colour(component) => material.smoke * material.colour[component],
        }
    }

    /// In 1/s.
    fn decay_rate(self, smoke: &Smoke) -> f32 {
        match self {
            Self::Smoke | Self::Colour(_) => smoke.fading,
            Self::Heat => smoke.cooling,
            Self::Fuel => 0.0,
        }
    }

    /// How much it gains from a unit of burnt fuel.
    fn combustion_yield(self, smoke: &Smoke) -> f32 {
        match self {
            Self::Smoke => smoke.fire.soot,
            Self::Heat => smoke.fire.heat,
            Self::Fuel => -1.0,
            Self::Colour(_) => 0.0,
        }
    }
}

impl<K: Kernels> Flow<K> {
    pub fn index_of(&self, scalar: Scalar) -> Option<usize> {
        self.scalars.iter().position(|(stored, _)| *stored == scalar)
    }

    /// Advects the scalars and the tracers, and then lets the scalars decay, burn and be emitted.
    pub fn step_scalars(
        &mut self,
        paths: &Characteristics<K::Field>,
        advection: Advection,
        step: &mut Step,
    ) -> Result<(), Error> {
        let dt = step.dt;
        let Self { kernels, lattice, solids, scalars, .. } = self;
        let outlets =
            solids.has_liquid.then(|| Outlets::new(kernels, lattice, paths.velocity, dt)).transpose()?;
        for (_, field) in scalars {
            let advected = kernels.advect(field, Kind::Scalar, paths, dt, advection);
            let before = std::mem::replace(field, advected);
            if let Some(outlets) = &outlets {
                let budget = kernels.read(&before, |values| Budget::of(lattice, outlets, values))?;
                kernels.stamp(field, &solids.solid_cells);
                budget.restore(kernels, lattice, outlets, field)?;
            }
        }
        self.kernels.advect_points(&mut self.tracers, paths.velocity, dt);
        self.kernels.lap(Stage::Advection, step.report);
        self.decay_and_burn(dt);
        self.emit(step.emissions);
        self.kernels.lap(Stage::Emission, step.report);
        Ok(())
    }

    fn decay_and_burn(&mut self, dt: f32) {
        let fire = self.smoke.fire;
        let fuel_and_heat = self.index_of(Scalar::Fuel).zip(self.index_of(Scalar::Heat));
        let mut burnt = fuel_and_heat
            .map(|(fuel, heat)| self.kernels.burn(&self.scalars[fuel].1, &self.scalars[heat].1, fire, dt));
        for (scalar, field) in &mut self.scalars {
            let rate = scalar.decay_rate(&self.smoke);
            if rate > 0.0 {
                self.kernels.scale(field, (-rate * dt).exp());
            }
            if let Some(burnt) = &burnt {
                self.kernels.scale_add(field, 1.0, burnt, scalar.combustion_yield(&self.smoke));
            }
        }
        if let Some(burnt) = &mut burnt {
            self.kernels.scale(burnt, fire.expansion / dt);
        }
        self.expansion_source = burnt;
    }

    pub fn emit(&mut self, emissions: &[Emission]) {
        if emissions.is_empty() {
            return;
        }
        for (scalar, field) in &mut self.scalars {
            for emission in emissions {
                let value = emission.material.map_or(0.0, |material| scalar.value_in(material));
                self.kernels.stamp(field, &emission.stamps_toward(value));
            }
            if self.solids.has_liquid {
                self.kernels.stamp(field, &self.solids.solid_cells);
            }
            self.kernels.fill_ghosts(field, Kind::Scalar);
        }
    }

    /// Warns of each inflow that is wholly under a liquid, which makes no bubbles.
    pub fn warn_of_submerged(&self, emissions: &[Emission], report: &mut Report) {
        if !self.solids.has_liquid {
            return;
        }
        let is_solid = |&(cell, _): &(u32, f32)| {
            self.solids.solid_cells.binary_search_by_key(&cell, |stamp| stamp.index).is_ok()
        };
        for (index, emission) in emissions.iter().enumerate() {
            if emission.material.is_some()
                && !emission.cells.is_empty()
                && emission.cells.iter().all(is_solid)
            {
                report.warn(
                    Part::Inflow(index),
                    "it is under a liquid or inside a body, where it gives no smoke",
                );
            }
        }
    }
}
