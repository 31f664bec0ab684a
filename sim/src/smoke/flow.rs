//! The gas's fields, and the stages of a step that every scheme shares: forces, viscosity and projection.

use std::sync::atomic::AtomicBool;

use glam::Vec3;

use super::Smoke;
use super::buoyancy::Displacement;
use super::kernels::{
    BodyTerms, Kernels, PressureSolution, PressureSystem, Stamp, Vector, VectorKernels, VelocityNorms,
};
use super::lattice::{Kind, Lattice};
use super::scalars::Scalar;
use super::solids::Solids;
use super::sources::Emission;
use crate::coupling::Movers;
use crate::error::{Error, Part, check_cancel};
use crate::forces::ForceField;
use crate::report::{Report, Stage};
use crate::rigid::{Twist, Wrench};

/// The viscous sweeps reduce the error by this factor.
const VISCOUS_ERROR_REDUCTION: f32 = 100.0;

pub(super) struct Flow<K: Kernels> {
    pub kernels: K,
    pub smoke: Smoke,
    pub lattice: Lattice,
    pub solids: Solids,
    pub displacement: Displacement,
    pub velocity: Vector<K>,
    pub norms: VelocityNorms,
    /// Divided by the density. It warm-starts the next solve.
    pub pressure: K::Field,
    pub scalars: Vec<(Scalar, K::Field)>,
    /// The volume that fire adds in a second.
    pub expansion_source: Option<K::Field>,
    /// The tracers' coordinates, if there are any.
    pub tracers: Vec<K::Field>,
    /// What sub-grid bodies add to the velocity in this step.
    pub reactions: [Vec<Stamp>; 3],
}

/// What acts during one step.
pub(super) struct Step<'a> {
    pub dt: f32,
    pub gravity: Vec3,
    pub force_fields: &'a [ForceField],
    pub emissions: &'a [Emission],
    pub movers: &'a mut Movers,
    /// In cells a second.
    pub speed_limit: f32,
    pub report: &'a mut Report,
    pub cancel: &'a AtomicBool,
}

impl Step<'_> {
    fn twists(&self) -> Vec<Twist> {
        self.movers.all.iter().map(|mover| mover.twist).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Projection {
    /// The one solve of a step that moves the bodies and gives the pressure.
    Main,
    /// It leaves the bodies and the pressure as they are.
    Predictor,
}

impl<K: Kernels> Flow<K> {
    /// In cells² a second.
    pub fn kinematic_viscosity(&self) -> f32 {
        self.smoke.viscosity / (self.smoke.density * self.smoke.cell * self.smoke.cell)
    }

    /// Boussinesq buoyancy: `u += dt g (weight × smoke − expansion × heat)`.
    pub fn add_buoyancy(&mut self, velocity: &mut [K::Field], dt: f32, gravity: Vec3) {
        for (scalar, coefficient) in
            [(Scalar::Heat, -self.smoke.expansion), (Scalar::Smoke, self.smoke.weight)]
        {
            if let Some(index) = self.index_of(scalar) {
                self.kernels.add_buoyancy(velocity, &self.scalars[index].1, dt * coefficient * gravity);
            }
        }
    }

    /// Adds `dt ∇(|u|² / 2)`, which cancels what stretching adds to an advected impulse.
    pub fn add_kinetic_gradient(&mut self, impulse: &mut [K::Field], velocity: &[K::Field], dt: f32) {
        let energy = self.kernels.kinetic_energy(velocity);
        self.kernels.add_gradient(impulse, &energy, dt);
    }

    /// Takes a velocity that has been advected for `interval` seconds through forces, viscosity and pressure.
    pub fn force_and_project(
        &mut self,
        velocity: &mut Vector<K>,
        interval: f32,
        projection: Projection,
        step: &mut Step,
    ) -> Result<(), Error> {
        self.apply_forces(velocity, interval, step);
        let energy = self.smoke.has_open_side().then(|| self.kernels.kinetic_energy(velocity));
        // With the last pressure applied first, viscosity acts on what is nearly the final velocity.
        self.kernels.add_gradient(velocity, &self.pressure, -interval);
        self.kernels.lap(Stage::Forces, step.report);
        let impulse_scale = match projection {
            Projection::Main => step.dt / interval,
            Projection::Predictor => 0.0,
        };
        if self.smoke.viscosity > 0.0 {
            self.diffuse(velocity, interval, impulse_scale, step)?;
            self.kernels.lap(Stage::Viscosity, step.report);
        }
        // Gas is drawn in from still air, so by Bernoulli's law the pressure there is minus its kinetic
        // energy. With none, a draught through the box would feed itself. That pressure acts over half a
        // cell.
        if let Some(energy) = energy {
            self.kernels.apply_inlet_pressure(velocity, &energy, 2.0 * interval);
        }
        if projection == Projection::Predictor {
            return self.project(velocity, step).map(drop);
        }
        push_bodies(&mut self.kernels, &self.solids, &self.pressure, step.dt, step.movers)?;
        step.movers.release();
        let potential = self.project_with_bodies(velocity, impulse_scale, step)?;
        self.kernels.scale_add(&mut self.pressure, 1.0, &potential, interval.recip());
        Ok(())
    }

    fn apply_forces(&mut self, velocity: &mut [K::Field], interval: f32, step: &Step) {
        self.add_buoyancy(velocity, interval, step.gravity);
        if self.smoke.confinement > 0.0 {
            self.kernels.confine_vorticity(velocity, interval * self.smoke.confinement);
        }
        if !step.force_fields.is_empty() {
            self.kernels.apply_force_fields(velocity, step.force_fields, interval);
        }
        let scaled = |stamp: &Stamp| Stamp { add: stamp.add * interval / step.dt, ..*stamp };
        for (axis, field) in velocity.iter_mut().enumerate() {
            let reactions: Vec<Stamp> = self.reactions[axis].iter().map(scaled).collect();
            self.kernels.stamp(field, &reactions);
            for emission in step.emissions {
                self.kernels.stamp(field, &emission.jets[axis]);
            }
            self.kernels.clamp(field, step.speed_limit);
            self.kernels.fill_ghosts(field, Kind::Velocity(axis));
        }
    }

    /// Removes a field's divergence, with the bodies' motion as it is. Returns the potential that it took
    /// away.
    pub fn project(&mut self, velocity: &mut [K::Field], step: &mut Step) -> Result<K::Field, Error> {
        self.project_with_bodies(velocity, 0.0, step)
    }

    /// The net inflow of each cell, from the gas, the bodies' surfaces, the emitters and fire.
    fn pressure_rhs(&mut self, velocity: &[K::Field], step: &Step) -> K::Field {
        let Self { kernels, solids, .. } = self;
        let mut rhs = if solids.cuts.is_empty() {
            kernels.convergence(velocity)
        } else {
            let mut flux = kernels.copy_all(velocity);
            let twists = step.twists();
            for (axis, field) in flux.iter_mut().enumerate() {
                kernels.stamp(field, &solids.stamps(axis, &twists, Some));
            }
            kernels.fill_all_ghosts(&mut flux, Kind::Projected);
            kernels.convergence(&flux)
        };
        for emission in step.emissions {
            kernels.stamp(&mut rhs, &emission.volumes);
        }
        if let Some(source) = &self.expansion_source {
            kernels.scale_add(&mut rhs, 1.0, source, 1.0);
        }
        kernels.stamp(&mut rhs, &solids.solid_cells);
        rhs
    }

    /// Bodies take `impulse_scale` times the potential's impulse.
    fn project_with_bodies(
        &mut self,
        velocity: &mut [K::Field],
        impulse_scale: f32,
        step: &mut Step,
    ) -> Result<K::Field, Error> {
        let rhs = self.pressure_rhs(velocity, step);
        let Self { kernels, solids, .. } = self;
        let blocks = if impulse_scale > 0.0 { step.movers.blocks(impulse_scale) } else { Vec::new() };
        let system = PressureSystem {
            rhs: &rhs,
            bodies: BodyTerms { jacobian: &solids.jacobian, blocks: &blocks },
            method: self.smoke.pressure,
            reference_energy: self.norms.sum_of_squares,
        };
        let PressureSolution { potential, iterations, has_converged } =
            kernels.solve_pressure(system, step.cancel)?;
        step.report.pressure_iterations += iterations;
        if !has_converged {
            step.report.warn(
                Part::Fluid,
                "the solve stopped short of `tolerance`: gas may be trapped between bodies",
            );
        }
        kernels.add_gradient(velocity, &potential, -1.0);
        if impulse_scale > 0.0 {
            push_bodies(kernels, solids, &potential, impulse_scale, step.movers)?;
        }
        if !solids.cuts.is_empty() {
            let twists = step.twists();
            for (axis, field) in velocity.iter_mut().enumerate() {
                kernels.stamp(field, &solids.stamps(axis, &twists, |open| (open == 0.0).then_some(0.0)));
                kernels.fill_ghosts(field, Kind::Projected(axis));
            }
        }
        kernels.lap(Stage::Pressure, step.report);
        Ok(potential)
    }

    /// A backward Euler step, `u − ν dt ∇²u = u₀`, by Jacobi sweeps with Chebyshev acceleration. For their
    /// spectral radius `r`, each sweep's weight is `1 / (1 − r² w / 4)` of the weight `w` before it.
    ///
    /// Bodies take `impulse_scale` times the viscous impulse.
    fn diffuse(
        &mut self,
        velocity: &mut [K::Field],
        dt: f32,
        impulse_scale: f32,
        step: &mut Step,
    ) -> Result<(), Error> {
        // At the cap, momentum has diffused across the whole box.
        let diffusion = (dt * self.kinematic_viscosity()).min(self.lattice.cells.as_vec3().length_squared());
        let Self { kernels, solids, lattice, .. } = self;
        let twists = step.twists();
        let diagonal = 1.0 + 2.0 * lattice.dimensions as f32 * diffusion;
        let radius = 1.0 - f64::from(diagonal).recip();
        let sweeps =
            (f64::from(VISCOUS_ERROR_REDUCTION).acosh() / radius.recip().acosh()).ceil().max(1.0) as u32;
        for (axis, field) in velocity.iter_mut().enumerate() {
            // Every cut face moves with its body: their centres are as often outside it as inside.
            let no_slip = solids.stamps(axis, &twists, |_| Some(0.0));
            let loaded: Vec<u32> = if impulse_scale > 0.0 {
                no_slip.iter().map(|stamp| stamp.index).collect()
            } else {
                Vec::new()
            };
            let constrain = |kernels: &mut K, mut field: K::Field| {
                kernels.stamp(&mut field, &no_slip);
                kernels.fill_ghosts(&mut field, Kind::Velocity(axis));
                field
            };
            let before = kernels.gather(field, &loaded)?;
            let copy = kernels.copy(field);
            let rhs = constrain(kernels, copy);
            let first = kernels.diffuse(&rhs, &rhs, &rhs, diffusion, 1.0);
            let mut latest = constrain(kernels, first);
            let mut earlier = None;
            let mut weight = 2.0;
            for _ in 1..sweeps {
                check_cancel(step.cancel)?;
                weight = 1.0 / (1.0 - 0.25 * radius * radius * weight);
                let next = kernels.diffuse(
                    &rhs,
                    &latest,
                    earlier.as_ref().unwrap_or(&rhs),
                    diffusion,
                    weight as f32,
                );
                earlier = Some(std::mem::replace(&mut latest, constrain(kernels, next)));
            }
            if !loaded.is_empty() {
                // The body takes what its faces would have gained if they were free.
                let unconstrained = kernels.diffuse(&rhs, &latest, &latest, diffusion, 1.0);
                let free = kernels.gather(&unconstrained, &loaded)?;
                for (face, cut) in solids.cuts.iter().filter(|cut| cut.axis == axis).enumerate() {
                    let wall_speed = no_slip[face].add;
                    let impulse =
                        diagonal * (free[face] - wall_speed) + cut.open * (before[face] - wall_speed);
                    let taken = &mut step.movers.all[cut.body].taken;
                    *taken = taken.plus(impulse_scale, Wrench::at(cut.lever, impulse * Vec3::AXES[axis]));
                }
            }
            *field = latest;
        }
        Ok(())
    }
}

/// Gives the bodies the impulse `scale × J pressure`.
fn push_bodies<K: Kernels>(
    kernels: &mut K,
    solids: &Solids,
    pressure: &K::Field,
    scale: f32,
    movers: &mut Movers,
) -> Result<(), Error> {
    for (entry, pressure) in solids.jacobian.iter().zip(kernels.gather(pressure, &solids.jacobian_cells)?) {
        let taken = &mut movers.all[entry.body].taken;
        *taken = taken.plus(scale * pressure, entry.wrench);
    }
    movers.respond();
    Ok(())
}
