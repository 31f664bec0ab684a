//! The explicit forces on the particles: artificial viscosity, gravity and the scene's force fields.

use glam::{Vec3, Vec4};
use rayon::prelude::*;

use super::ParticleSolver;
use super::cloud::{BLOCK, Tag};
use super::neighbours::PairVector;
use crate::constants::{SPRAY_WINDAGE, STANDARD_GRAVITY, SURFACE_WINDAGE};
use crate::error::Error;
use crate::forces::{ForceField, Pull};

/// The most of its neighbours' motion that damping gives a particle in a step. More would overshoot.
const MAX_DAMPING: f32 = 2.5;
/// The relative viscosity of a body's particle. It is next to nothing, but a harmonic mean may divide by it.
const INVISCID: f32 = 1e-12;
/// A particle starts to count as spray where it lacks one part in this many of its rest density, and does so in full
/// where it lacks two.
const SPRAY_ONSET: f32 = 3.0;

impl ParticleSolver {
    /// Damping adds `ν Δt × 2 d (d + 2) / Σ (r W′)² × Σ ∇Wᵢⱼ (∇Wᵢⱼ · (vⱼ − vᵢ))` to `vᵢ`, in `d` dimensions. The sum in
    /// the divisor is over a lattice at rest. `ν` includes a viscosity that is too small for the implicit solve.
    pub(super) fn apply_explicit_forces(
        &mut self,
        dt: f32,
        gravity: Vec3,
        force_fields: &[ForceField],
    ) -> Result<(), Error> {
        let cloud = &mut self.state.cloud;
        let scale = self.scale;
        let kernel = self.kernel;
        let thin_viscosity =
            if self.viscous_kernel.is_some() { 0.0 } else { self.materials[0].viscosity(0.0) };
        let tension = self.materials.iter().map(|material| material.tension).fold(0.0, f32::max);
        let viscosity =
            self.liquid.damping * (STANDARD_GRAVITY / scale.spacing + tension).sqrt() + thin_viscosity;
        let lattice_sum = kernel.over_lattice(|distance| (kernel.slope(distance) * distance).powi(2));
        let lightest = self.materials.iter().map(|material| material.mass).fold(1.0, f32::min);
        let damping = lightest
            * (dt * viscosity * 2.0 * kernel.dimensions() * (kernel.dimensions() + 2.0) / lattice_sum)
                .min(MAX_DAMPING);
        self.scratch.vectors.resize(cloud.count(), Vec4::ZERO);
        // The particles of bodies have no velocities yet, and walls take no part in damping.
        if self.solids.interiors.is_empty() {
            self.kernels.viscous_laplacian(
                PairVector::Gradient,
                false,
                &cloud.velocities,
                &mut self.scratch.vectors,
            )?;
        } else {
            let with_viscosity = |(velocity, tag): (&Vec4, &Tag)| {
                velocity.with_w(if tag.body().is_none() { 1.0 } else { INVISCID })
            };
            let marked: Vec<Vec4> = cloud.velocities.iter().zip(&cloud.tags).map(with_viscosity).collect();
            self.kernels.viscous_laplacian(PairVector::Gradient, true, &marked, &mut self.scratch.vectors)?;
        }

        let fall = scale.vector(dt * gravity).extend(0.0);
        let neighbourhood = &self.neighbourhood;
        let particles =
            cloud.velocities.par_iter_mut().zip(&self.scratch.vectors).enumerate().with_min_len(BLOCK);
        particles.for_each(|(at, (velocity, laplacian))| {
            *velocity += fall + laplacian * (damping * neighbourhood.inverse_mass(at));
            if !force_fields.is_empty() {
                let deficit = -neighbourhood.excesses[at];
                let windage = SURFACE_WINDAGE * neighbourhood.exposure(at)
                    + SPRAY_WINDAGE * (SPRAY_ONSET * deficit - 1.0).max(0.0);
                let windage =
                    windage * neighbourhood.inverse_mass(at) / (self.liquid.density * scale.spacing);
                let pull = Pull::at(force_fields, scale.world(cloud.positions[at].truncate()));
                *velocity =
                    scale.vector(pull.apply(velocity.truncate() * scale.spacing, windage, dt)).extend(0.0);
            }
        });
        Ok(())
    }
}
