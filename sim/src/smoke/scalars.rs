//! The scalar fields that the gas carries: their advection, decay, combustion and emission.

use super::flow::{Flow, Step};
use super::kernels::Kernels;
use super::lattice::Kind;
use super::sources::{CoveredCell, Emission};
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
    /// Those that a gas needs. Smoke is the first, and any heat the second.
    pub fn all(smoke: &Smoke) -> impl Iterator<Item = Self> {
        let colours = (0..3).filter(|_| smoke.one_colour().is_none()).map(Self::Colour);
        let others = [
            Some(Self::Smoke),
            smoke.has_heat().then_some(Self::Heat),
            smoke.has_fuel().then_some(Self::Fuel),
        ];
        others.into_iter().flatten().chain(colours)
    }

    pub fn value_in(self, material: GasMaterial) -> f32 {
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

    /// Carries the scalars and the tracers by a projected `velocity`, and then lets the scalars decay, burn and be emitted.
    pub fn step_scalars(&mut self, velocity: &[K::Field], step: &mut Step) -> Result<(), Error> {
        self.transport(velocity, step)?;
        self.kernels.advect_points(&mut self.tracers, velocity, step.dt);
        self.kernels.lap(Stage::Advection, step.report);
        self.decay_and_burn(step.dt)?;
        self.emit(step.emissions)?;
        self.kernels.lap(Stage::Emission, step.report);
        Ok(())
    }

    fn decay_and_burn(&mut self, dt: f32) -> Result<(), Error> {
        let fire = self.smoke.fire;
        let fuel_and_heat = self.index_of(Scalar::Fuel).zip(self.index_of(Scalar::Heat));
        let mut burnt = fuel_and_heat
            .map(|(fuel, heat)| self.kernels.burn(&self.scalars[fuel].1, &self.scalars[heat].1, fire, dt));
        let burnt_total =
            burnt.as_ref().map(|burnt| self.kernels.sums(burnt)).transpose()?.unwrap_or_default().total;
        for ((scalar, field), account) in self.scalars.iter_mut().zip(&mut self.accounts) {
            let kept = (-scalar.decay_rate(&self.smoke) * dt).exp();
            if kept < 1.0 {
                self.kernels.scale(field, kept);
            }
            let gain = scalar.combustion_yield(&self.smoke);
            if let Some(burnt) = &burnt {
                self.kernels.scale_add(field, 1.0, burnt, gain);
            }
            let faded = f64::from(1.0 - kept) * account.held;
            let made = f64::from(gain) * burnt_total;
            account.held += made - faded;
            account.ledger.emitted += made.max(0.0);
            account.ledger.drained += faded - made.min(0.0);
        }
        if let Some(burnt) = &mut burnt {
            self.kernels.scale(burnt, fire.expansion / dt);
        }
        self.expansion_source = burnt;
        Ok(())
    }

    pub fn emit(&mut self, emissions: &[Emission]) -> Result<(), Error> {
        let is_drain = |emission: &Emission| emission.material.is_none();
        for ((scalar, field), account) in self.scalars.iter_mut().zip(&mut self.accounts) {
            let is_pilot =
                |emission: &Emission| *scalar == Scalar::Heat && emission.is_burner(self.smoke.fire);
            let acts = |emission: &&Emission| {
                !emission.cells.is_empty() && (!emission.is_metered || is_pilot(emission))
            };
            let acting: Vec<&Emission> = emissions.iter().filter(acts).collect();
            for alike in acting.chunk_by(|a, b| is_drain(a) == is_drain(b)) {
                for emission in alike {
                    let value = emission.material.map_or(0.0, |material| scalar.value_in(material));
                    self.kernels.stamp(field, &emission.stamps_toward(value, !is_pilot(emission)));
                }
                self.kernels.stamp(field, &self.solids.solid_cells);
                self.kernels.fill_ghosts(field, Kind::Scalar);
                let gain = account.recount(&mut self.kernels, field)?;
                if is_drain(alike[0]) {
                    account.ledger.drained -= gain;
                } else {
                    account.ledger.emitted += gain;
                }
            }
        }
        Ok(())
    }

    /// Warns of each inflow that is wholly under a liquid, which makes no bubbles.
    pub fn warn_of_submerged(&self, emissions: &[Emission], report: &mut Report) {
        if !self.solids.has_liquid {
            return;
        }
        let is_solid = |cell: &CoveredCell| self.solids.is_solid(cell.index);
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
