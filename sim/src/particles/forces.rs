//! The explicit forces on the particles: artificial viscosity, gravity and the scene's force fields.

use glam::{Vec3, Vec4};
use rayon::prelude::*;

use super::ParticleSolver;
use super::cloud::{BLOCK, Tag, for_each_particle};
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
    /// Adds damping and the [consistent force](super::consistency), gravity and the force fields.
    ///
    /// Damping is the fits' noise times `ν Δt × 2 d (d + 2) / Σ (r W′)²`, in `d` dimensions. The sum is over a lattice at rest.
    /// `ν` includes a viscosity that is too small for the implicit solve, and only that part acts on smooth flow.
    pub(super) fn apply_explicit_forces(
        &mut self,
        dt: f32,
        gravity: Vec3,
        force_fields: &[ForceField],
    ) -> Result<(), Error> {
        let scale = self.scale;
        let kernel = self.kernel;
        let thin_viscosity =
            if self.viscous_kernel.is_some() { 0.0 } else { self.materials[0].viscosity(0.0) };
        let tension = self.materials.iter().map(|material| material.tension).fold(0.0, f32::max);
        let artificial = self.liquid.damping * (STANDARD_GRAVITY / scale.spacing + tension).sqrt();
        let viscosity = artificial + thin_viscosity;
        let lattice_sum = kernel.over_lattice(|distance| (kernel.slope(distance) * distance).powi(2));
        let lightest = self.materials.iter().map(|material| material.mass).fold(1.0, f32::min);
        let damping = lightest
            * (dt * viscosity * 2.0 * kernel.dimensions() * (kernel.dimensions() + 2.0) / lattice_sum)
                .min(MAX_DAMPING);
        let mut impulses = std::mem::take(&mut self.scratch.vectors);
        if !self.is_adrift_mph {
            self.fit(artificial / viscosity.max(f32::MIN_POSITIVE))?;
            let impulse = |at| {
                damping * self.scratch.fits.noise[at] + Vec4::from((dt * self.consistent_force(at), 0.0))
            };
            impulses = for_each_particle(self.state.cloud.count(), impulse);
        } else {
            // The particles of bodies have no velocities yet, and take no part in damping.
            let cloud = &self.state.cloud;
            let with_viscosity = |(velocity, tag): (&Vec4, &Tag)| {
                velocity.with_w(if tag.body().is_none() { damping } else { INVISCID })
            };
            let marked: Vec<Vec4> = cloud.velocities.iter().zip(&cloud.tags).map(with_viscosity).collect();
            impulses.resize(cloud.count(), Vec4::ZERO);
            self.kernels.viscous_laplacian(PairVector::Gradient, true, &marked, &mut impulses)?;
        }
        self.scratch.vectors = impulses;

        let cloud = &mut self.state.cloud;
        let fall = scale.vector(dt * gravity).extend(0.0);
        let neighbourhood = &self.neighbourhood;
        let particles =
            cloud.velocities.par_iter_mut().zip(&self.scratch.vectors).enumerate().with_min_len(BLOCK);
        particles.for_each(|(at, (velocity, impulse))| {
            *velocity += fall + impulse * neighbourhood.inverse_mass(at);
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
