//! The gas's fields, and the parts of a step that every scheme shares: forces, viscosity, pressure, and what it carries.

use std::sync::atomic::AtomicBool;

use glam::Vec3;

use super::kernels::{Kernels, Measure, Stamp, Vector, Vectors, Yielding};
use super::lattice::{Kind, Lattice};
use super::liquid_wall::{Budget, Outlets};
use super::solids::Solids;
use super::sources::Emission;
use super::{GasMaterial, Smoke};
use crate::coupling::Movers;
use crate::error::{Error, Part};
use crate::forces::ForceField;
use crate::report::{Report, Stage};
use crate::rigid::{Twist, Wrench};

/// The viscous sweeps leave one part in this many of the change undone.
const VISCOUS_PRECISION: f32 = 100.0;

/// Something that the gas carries.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Load {
    Smoke,
    Heat,
    Fuel,
    /// Smoke times a part of its colour.
    Colour(usize),
}

impl Load {
    pub fn all(smoke: &Smoke) -> impl Iterator<Item = Self> {
        let colours = (0..3).filter(|_| smoke.one_colour().is_none()).map(Self::Colour);
        let others = [
            Some(Self::Smoke),
            smoke.has_heat().then_some(Self::Heat),
            smoke.has_fuel().then_some(Self::Fuel),
        ];
        others.into_iter().flatten().chain(colours)
    }

    pub fn of(self, vapour: GasMaterial) -> f32 {
        match self {
            Self::Smoke => vapour.smoke,
            Self::Heat => vapour.heat,
            Self::Fuel => vapour.fuel,
            Self::Colour(part) => vapour.smoke * vapour.colour[part],
        }
    }
}

pub(super) struct Flow<K: Kernels> {
    pub kernels: K,
    pub smoke: Smoke,
    pub lattice: Lattice,
    pub solids: Solids,
    pub velocity: Vector<K>,
    pub measure: Measure,
    /// Over the density. Each solve starts from the last.
    pub pressure: K::Field,
    pub loads: Vec<(Load, K::Field)>,
    /// The volume that fire adds in a second.
    pub swelling: Option<K::Field>,
    /// The tracers' coordinates, if there are any.
    pub tracers: Vec<K::Field>,
    /// What small bodies add to the velocity in this step.
    pub reactions: [Vec<Stamp>; 3],
}

/// What acts during one step.
pub(super) struct Step<'a> {
    pub dt: f32,
    pub gravity: Vec3,
    pub force_fields: &'a [ForceField],
    pub emissions: &'a [Emission],
    pub movers: &'a mut Movers,
    /// The speed that no velocity may pass.
    pub fastest: f32,
    pub report: &'a mut Report,
    pub cancel: &'a AtomicBool,
}

impl Step<'_> {
    fn twists(&self) -> Vec<Twist> {
        self.movers.all.iter().map(|mover| mover.twist).collect()
    }
}

/// Whether a solve is the one that moves the bodies and gives the step's pressure.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Leading,
    Estimate,
}

impl<K: Kernels> Flow<K> {
    /// In cells² a second.
    pub fn viscosity(&self) -> f32 {
        self.smoke.viscosity / (self.smoke.density * self.smoke.cell * self.smoke.cell)
    }

    fn position(&self, load: Load) -> Option<usize> {
        self.loads.iter().position(|(own, _)| *own == load)
    }

    /// Adds buoyancy.
    pub fn lift(&mut self, velocity: &mut [K::Field], span: f32, gravity: Vec3) {
        for (load, share) in [(Load::Heat, -self.smoke.expansion), (Load::Smoke, self.smoke.weight)] {
            if let Some(at) = self.position(load) {
                self.kernels.lift(velocity, &self.loads[at].1, span * share * gravity);
            }
        }
    }

    /// Adds the gradient of kinetic energy, which is all that an impulse's stretching adds to a velocity's advection.
    pub fn unstretch(&mut self, impulse: &mut [K::Field], velocity: &[K::Field], span: f32) {
        let kinetic = self.kernels.kinetic(velocity);
        self.kernels.slope(impulse, &kinetic, span);
    }

    /// Takes a velocity that has been advected for `span` seconds through forces, viscosity and pressure.
    pub fn settle(
        &mut self,
        velocity: &mut Vector<K>,
        (span, role): (f32, Role),
        step: &mut Step,
    ) -> Result<(), Error> {
        self.lift(velocity, span, step.gravity);
        if self.smoke.confinement > 0.0 {
            self.kernels.confine(velocity, span * self.smoke.confinement);
        }
        if !step.force_fields.is_empty() {
            self.kernels.stir(velocity, step.force_fields, span);
        }
        for (axis, field) in velocity.iter_mut().enumerate() {
            let scaled = |own: &Stamp| Stamp { add: own.add * span / step.dt, ..*own };
            self.kernels.stamp(field, &self.reactions[axis].iter().map(scaled).collect::<Vec<_>>());
            step.emissions.iter().for_each(|emission| self.kernels.stamp(field, &emission.jets[axis]));
            self.kernels.limit(field, step.fastest);
            self.kernels.close(field, Kind::Velocity(axis));
        }
        let kinetic = self.smoke.has_open_side().then(|| self.kernels.kinetic(velocity));
        // With the last pressure out of the way, viscosity acts on what is nearly the final velocity.
        self.kernels.slope(velocity, &self.pressure, -span);
        self.kernels.lap(Stage::Forces, step.report);
        let share = f32::from(role == Role::Leading) * step.dt / span;
        if self.smoke.viscosity > 0.0 {
            self.diffuse(velocity, span, share, step)?;
            self.kernels.lap(Stage::Viscosity, step.report);
        }
        // Gas is drawn in from still air, so by Bernoulli's law the pressure there is minus its kinetic energy. With
        // none, a draught through the box would feed itself. That pressure acts over half a cell.
        if let Some(kinetic) = kinetic {
            self.kernels.throttle(velocity, &kinetic, 2.0 * span);
        }
        if role == Role::Estimate {
            return self.project(velocity, step).map(drop);
        }
        press(&mut self.kernels, &self.solids, (&self.pressure, step.dt), step.movers)?;
        step.movers.release();
        let change = self.solve(velocity, share, step)?;
        self.kernels.mix(&mut self.pressure, 1.0, &change, span.recip());
        Ok(())
    }

    /// Removes a field's divergence, with the bodies' motion as it is. Returns the potential that it took away.
    pub fn project(&mut self, velocity: &mut [K::Field], step: &mut Step) -> Result<K::Field, Error> {
        self.solve(velocity, 0.0, step)
    }

    /// Bodies take `share` times the potential's impulse.
    fn solve(&mut self, velocity: &mut [K::Field], share: f32, step: &mut Step) -> Result<K::Field, Error> {
        let Self { kernels, solids, .. } = self;
        let mut excess = if solids.cuts.is_empty() {
            kernels.convergence(velocity)
        } else {
            let mut flux = kernels.copies(velocity);
            let twists = step.twists();
            flux.iter_mut()
                .enumerate()
                .for_each(|(axis, own)| kernels.stamp(own, &solids.stamps(axis, &twists, Some)));
            kernels.close_all(&mut flux, Kind::Projected);
            kernels.convergence(&flux)
        };
        step.emissions.iter().for_each(|emission| kernels.stamp(&mut excess, &emission.volumes));
        self.swelling.iter().for_each(|swelling| kernels.mix(&mut excess, 1.0, swelling, 1.0));
        kernels.stamp(&mut excess, &solids.buried);
        let blocks = if share > 0.0 { step.movers.blocks(share) } else { Vec::new() };
        let yielding = Yielding { touches: &solids.touches, blocks: &blocks };
        let limits = (self.smoke.pressure, self.measure.squares);
        let (potential, iterations, is_enough) = kernels.solve(&excess, yielding, limits, step.cancel)?;
        step.report.pressure_iterations += iterations;
        if !is_enough {
            step.report.warn(
                Part::Fluid,
                "the solve stopped short of `tolerance`: gas may be trapped between bodies",
            );
        }
        kernels.slope(velocity, &potential, -1.0);
        if share > 0.0 {
            press(kernels, solids, (&potential, share), step.movers)?;
        }
        if !solids.cuts.is_empty() {
            let twists = step.twists();
            for (axis, field) in velocity.iter_mut().enumerate() {
                kernels.stamp(field, &solids.stamps(axis, &twists, |open| (open == 0.0).then_some(0.0)));
                kernels.close(field, Kind::Projected(axis));
            }
        }
        kernels.lap(Stage::Pressure, step.report);
        Ok(potential)
    }

    /// A backward Euler step, by Chebyshev's acceleration of Jacobi sweeps. Bodies take `share` times their impulse.
    fn diffuse(
        &mut self,
        velocity: &mut [K::Field],
        span: f32,
        share: f32,
        step: &mut Step,
    ) -> Result<(), Error> {
        // By then it has spread across the whole box.
        let spread = (span * self.viscosity()).min(self.lattice.cells.as_vec3().length_squared());
        let Self { kernels, solids, lattice, .. } = self;
        let twists = step.twists();
        let diagonal = 1.0 + 2.0 * lattice.dimensions as f32 * spread;
        let radius = 1.0 - f64::from(diagonal).recip();
        let sweeps = (f64::from(VISCOUS_PRECISION).acosh() / radius.recip().acosh()).ceil().max(1.0) as u32;
        for (axis, field) in velocity.iter_mut().enumerate() {
            // Their centres are as often outside the body as inside it.
            let held = solids.stamps(axis, &twists, |_| Some(0.0));
            let places: Vec<u32> = held.iter().filter(|_| share > 0.0).map(|stamp| stamp.at).collect();
            let hold = |kernels: &mut K, mut field: K::Field| {
                kernels.stamp(&mut field, &held);
                kernels.close(&mut field, Kind::Velocity(axis));
                field
            };
            let before = kernels.pick(field, &places)?;
            let copy = kernels.copy(field);
            let start = hold(kernels, copy);
            let first = kernels.diffuse([&start; 3], spread, 1.0);
            let mut latest = hold(kernels, first);
            let mut earlier = None;
            let mut weight = 2.0;
            for _ in 1..sweeps {
                crate::error::check_cancel(step.cancel)?;
                weight = 1.0 / (1.0 - 0.25 * radius * radius * weight);
                let next = kernels.diffuse(
                    [&start, &latest, earlier.as_ref().unwrap_or(&start)],
                    spread,
                    weight as f32,
                );
                earlier = Some(std::mem::replace(&mut latest, hold(kernels, next)));
            }
            if !places.is_empty() {
                // What a free face would have gained is what the body takes.
                let free = kernels.diffuse([&start, &latest, &latest], spread, 1.0);
                let cuts = solids.cuts.iter().filter(|cut| cut.axis == axis);
                for (((cut, stamp), free), before) in
                    cuts.zip(&held).zip(kernels.pick(&free, &places)?).zip(before)
                {
                    let impulse = diagonal * (free - stamp.add) + cut.open * (before - stamp.add);
                    let taken = &mut step.movers.all[cut.body].taken;
                    *taken = taken.plus(share, Wrench::at(cut.lever, impulse * Vec3::AXES[axis]));
                }
            }
            *field = latest;
        }
        Ok(())
    }

    /// Moves smoke, heat, fuel and tracers through the step, and lets them fade, burn and be emitted.
    pub fn carry(
        &mut self,
        path: [&[K::Field]; 2],
        is_corrected: bool,
        step: &mut Step,
    ) -> Result<(), Error> {
        let dt = step.dt;
        let fire = self.smoke.fire;
        let Self { kernels, lattice, solids, loads, .. } = self;
        let outlets = solids.has_liquid.then(|| Outlets::new(kernels, lattice, path[0], dt)).transpose()?;
        for (_, field) in loads {
            let moved = kernels.advect((field, Kind::Carried), path, dt, is_corrected);
            let before = std::mem::replace(field, moved);
            if let Some(outlets) = &outlets {
                let budget = kernels.read(&before, |values| Budget::of(lattice, outlets, values))?;
                kernels.stamp(field, &solids.buried);
                budget.restore(kernels, lattice, outlets, field)?;
            }
        }
        self.kernels.carry(&mut self.tracers, path[0], dt);
        self.kernels.lap(Stage::Advection, step.report);
        let fuel_and_heat = self.position(Load::Fuel).zip(self.position(Load::Heat));
        let mut burnt = fuel_and_heat
            .map(|(fuel, heat)| self.kernels.burn(&self.loads[fuel].1, &self.loads[heat].1, fire, dt));
        for (load, field) in &mut self.loads {
            let (fading, yielded) = match load {
                Load::Smoke => (self.smoke.fading, fire.soot),
                Load::Heat => (self.smoke.cooling, fire.heat),
                Load::Fuel => (0.0, -1.0),
                Load::Colour(_) => (self.smoke.fading, 0.0),
            };
            if fading > 0.0 {
                self.kernels.scale(field, (-fading * dt).exp());
            }
            burnt.iter().for_each(|burnt| self.kernels.mix(field, 1.0, burnt, yielded));
        }
        burnt.iter_mut().for_each(|burnt| self.kernels.scale(burnt, fire.expansion / dt));
        self.swelling = burnt;
        self.emit(step.emissions);
        self.kernels.lap(Stage::Emission, step.report);
        Ok(())
    }

    /// Warns of each inflow that is wholly under a liquid, which makes no bubbles.
    pub fn warn_of_drowned(&self, emissions: &[Emission], report: &mut Report) {
        let is_buried = |&(cell, _): &(u32, f32)| {
            self.solids.buried.binary_search_by_key(&cell, |stamp| stamp.at).is_ok()
        };
        for (index, emission) in emissions.iter().enumerate().filter(|_| self.solids.has_liquid) {
            if emission.vapour.is_some() && !emission.cells.is_empty() && emission.cells.iter().all(is_buried)
            {
                report.warn(
                    Part::Inflow(index),
                    "it is under a liquid or inside a body, where it gives no smoke",
                );
            }
        }
    }

    pub fn emit(&mut self, emissions: &[Emission]) {
        for (load, field) in self.loads.iter_mut().filter(|_| !emissions.is_empty()) {
            for emission in emissions {
                self.kernels.stamp(field, &emission.holding(emission.vapour.map_or(0.0, |own| load.of(own))));
            }
            if self.solids.has_liquid {
                self.kernels.stamp(field, &self.solids.buried);
            }
            self.kernels.close(field, Kind::Carried);
        }
    }
}

/// Hands the bodies `share` times the push of a pressure.
fn press<K: Kernels>(
    kernels: &mut K,
    solids: &Solids,
    (pressure, share): (&K::Field, f32),
    movers: &mut Movers,
) -> Result<(), Error> {
    for (touch, pressure) in solids.touches.iter().zip(kernels.pick(pressure, &solids.touched)?) {
        movers.all[touch.body].taken = movers.all[touch.body].taken.plus(share * pressure, touch.push);
    }
    movers.respond();
    Ok(())
}
