//! The gas's fields, and the stages of a step that every scheme shares: forces, viscosity and projection.

use std::sync::atomic::AtomicBool;

use glam::Vec3;

use super::Smoke;
use super::buoyancy::Displacement;
use super::far_field::FarField;
use super::footprint::Footprint;
use super::kernels::{
    BodyTerms, Kernels, PressureSolution, PressureSystem, Stamp, Vector, VectorKernels, VelocityNorms,
};
use super::lattice::{Kind, Lattice};
use super::mapped_scalars::ScalarOrigin;
use super::pockets::Pockets;
use super::scalars::Scalar;
use super::solids::Solids;
use super::sources::Emission;
use super::transport::Account;
use crate::coupling::Movers;
use crate::error::{Error, Part};
use crate::forces::ForceField;
use crate::report::{Report, Stage};
use crate::rigid::Twist;

/// As a share of `ρ u²`, the pressure's error may be this many times the solve's tolerance.
const PRESSURE_ALLOWANCE: f32 = 20.0;
/// The same among solids, whose forces show it.
const FORCE_ALLOWANCE: f32 = 5.0;
/// In cells a second. It keeps the squares of a starting velocity, or of a failed map's impulse, finite.
pub(super) const MAX_FINITE_SPEED: f32 = 1e9;

pub(super) struct Flow<K: Kernels> {
    pub kernels: K,
    pub smoke: Smoke,
    pub lattice: Lattice,
    pub solids: Solids,
    pub footprint: Footprint,
    /// In this step.
    pub do_solids_move: bool,
    pub pockets: Pockets,
    pub displacement: Displacement,
    pub velocity: Vector<K>,
    /// Of the air beyond the open sides. It is still, unless a wind blows on a gas with no tank.
    pub far_velocity: Vec3,
    pub far_field: FarField,
    pub norms: VelocityNorms,
    /// Divided by the density. It warm-starts the next solve.
    pub pressure: K::Field,
    pub scalars: Vec<(Scalar, K::Field)>,
    /// Of each scalar.
    pub accounts: Vec<Account>,
    /// Of each scalar, while a flow map carries them.
    pub origins: Vec<ScalarOrigin<K::Field>>,
    /// For as long as the heat has been this multiple of the smoke everywhere. It then needs no transport of its own.
    pub heat_per_smoke: Option<f32>,
    /// Whether the last transport took the axes from last to first.
    pub sweeps_backward: bool,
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
    pub report: &'a mut Report,
    pub cancel: &'a AtomicBool,
}

impl Step<'_> {
    pub fn twists(&self) -> Vec<Twist> {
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
    /// Returns the potential that the solve adds to that of the last pressure.
    pub fn force_and_project(
        &mut self,
        velocity: &mut Vector<K>,
        interval: f32,
        projection: Projection,
        step: &mut Step,
    ) -> Result<K::Field, Error> {
        self.apply_forces(velocity, interval, step);
        let energy = self.smoke.has_open_side().then(|| self.energy_over_far_air(velocity));
        // With the last pressure applied first, viscosity acts on what is nearly the final velocity.
        self.kernels.add_gradient(velocity, &self.pressure, -interval);
        self.kernels.lap(Stage::Forces, step.report);
        let impulse_scale = match projection {
            Projection::Main => step.dt / interval,
            Projection::Predictor => 0.0,
        };
        if self.smoke.viscosity > 0.0 {
            self.diffuse(velocity, interval, impulse_scale, step)?;
            if self.smoke.has_open_side() {
                // An open side's faces now repeat the next ones in. They must get back their own drop in pressure, or
                // nothing would hold the pressure there to that of the air outside.
                self.kernels.add_gradient(velocity, &self.pressure, interval);
                self.kernels.fill_all_ghosts(velocity, Kind::Velocity);
                self.kernels.add_gradient(velocity, &self.pressure, -interval);
            }
            self.kernels.lap(Stage::Viscosity, step.report);
        }
        // Gas is drawn in from still air, so by Bernoulli's law the pressure there is minus its kinetic
        // energy. With none, a draught through the box would feed itself. That pressure acts over half a
        // cell.
        if let Some(energy) = energy {
            self.kernels.apply_inlet_pressure(velocity, &energy, 2.0 * interval);
        }
        self.kick_far_sides(velocity, interval / step.dt);
        if projection == Projection::Predictor {
            return self.project(velocity, step);
        }
        push_bodies(&mut self.kernels, &self.solids, &self.pressure, step.dt, step.movers)?;
        step.movers.release();
        self.pockets.resist(step.movers, step.dt);
        let potential = self.project_with_bodies(velocity, impulse_scale, step)?;
        self.kernels.scale_add(&mut self.pressure, 1.0, &potential, interval.recip());
        Ok(potential)
    }

    /// Adds a `share` of the far field's kicks.
    pub fn kick_far_sides(&mut self, velocity: &mut [K::Field], share: f32) {
        for (field, kicks) in velocity.iter_mut().zip(&self.far_field.kicks) {
            let scaled: Vec<Stamp> =
                kicks.iter().map(|kick| Stamp { add: share * kick.add, ..*kick }).collect();
            self.kernels.stamp(field, &scaled);
        }
    }

    /// `|u − U|² / 2`, for the velocity `U` of the far air.
    fn energy_over_far_air(&mut self, velocity: &[K::Field]) -> K::Field {
        if self.far_velocity == Vec3::ZERO {
            return self.kernels.kinetic_energy(velocity);
        }
        let mut relative: Vector<K> =
            self.lattice.axes().map(|axis| self.kernels.filled(-self.far_velocity[axis])).collect();
        self.kernels.scale_add_all(&mut relative, 1.0, velocity, 1.0);
        self.kernels.kinetic_energy(&relative)
    }

    /// Gives the closed faces their bodies' velocities, and the ghost cells those of a `kind`.
    pub fn hold_closed_faces(&mut self, velocity: &mut [K::Field], kind: fn(usize) -> Kind, step: &Step) {
        let twists = step.twists();
        for (axis, field) in velocity.iter_mut().enumerate() {
            self.kernels
                .stamp(field, &self.solids.stamps(axis, &twists, |open| (open == 0.0).then_some(0.0)));
            self.kernels.fill_ghosts(field, kind(axis));
        }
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

    /// What a solve's error is measured against. An error `δu` across the box `L` stands for a pressure `ρ δu L / dt`, so
    /// short steps need a smaller one.
    fn reference_energy(&self, dt: f32) -> f64 {
        let allowance = if self.solids.is_empty() { PRESSURE_ALLOWANCE } else { FORCE_ALLOWANCE };
        let crossed = dt * self.norms.top_speed / self.lattice.cells.max_element() as f32;
        self.norms.sum_of_squares * f64::from(allowance * crossed).min(1.0).powi(2)
    }

    /// Bodies take `impulse_scale` times the potential's impulse.
    fn project_with_bodies(
        &mut self,
        velocity: &mut [K::Field],
        impulse_scale: f32,
        step: &mut Step,
    ) -> Result<K::Field, Error> {
        let rhs = self.pressure_rhs(velocity, step);
        let reference_energy = self.reference_energy(step.dt);
        let Self { kernels, solids, .. } = self;
        let blocks = if impulse_scale > 0.0 { step.movers.blocks(impulse_scale) } else { Vec::new() };
        let system = PressureSystem {
            rhs: &rhs,
            bodies: BodyTerms { jacobian: &solids.jacobian, blocks: &blocks },
            method: self.smoke.pressure,
            reference_energy,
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
            self.hold_closed_faces(velocity, Kind::Projected, step);
        }
        self.kernels.lap(Stage::Pressure, step.report);
        Ok(potential)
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
