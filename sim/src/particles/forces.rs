//! The explicit forces on the particles: artificial viscosity, gravity and the scene's force fields.

use glam::{Vec3, Vec4};

use super::ParticleSolver;
use super::cloud::{Tag, for_each_particle};
use super::neighbours::PairVector;
use crate::constants::{SPRAY_WINDAGE, STANDARD_GRAVITY, SURFACE_WINDAGE};
use crate::error::Error;
use crate::forces::{ForceField, Pull};

/// The most of its neighbours' motion that damping gives a particle in a step. More would overshoot.
const MAX_DAMPING: f32 = 2.5;
/// Pressure stirs the particles. Beyond a mean head of so many spacings, the square of the damping grows by the second of these
/// for each spacing more, or a deep pool would start to boil.
const CALM_HEAD: f32 = 15.0;
const DEPTH_DAMPING: f32 = 4.0;
/// The relative viscosity of a body's particle. It is next to nothing, but a harmonic mean may divide by it.
const INVISCID: f32 = 1e-12;
/// A particle starts to count as spray where it lacks one part in this many of its rest density, and does so in full
/// where it lacks two.
const SPRAY_ONSET: f32 = 3.0;

impl ParticleSolver {
    /// Adds damping and the [consistent force](super::consistency), gravity and the force fields.
    ///
    /// Damping is the fits' noise times `ν Δt × 2 d (d + 2) / Σ (r W′)²`, in `d` dimensions. The sum is over a lattice at rest.
    /// `ν` includes a viscosity that is too small for the implicit solve, and only that part acts on smooth flow. It acts for the
    /// seconds of the step's [upkeep](super::upkeep).
    pub(super) fn apply_explicit_forces(
        &mut self,
        dt: f32,
        upkeep: Option<f32>,
        gravity: Vec3,
        force_fields: &[ForceField],
    ) -> Result<(), Error> {
        let scale = self.scale;
        let kernel = self.kernel;
        let thin_viscosity =
            if self.viscous_kernel.is_some() { 0.0 } else { self.materials[0].viscosity(0.0) };
        let tension = self.materials.iter().map(|material| material.tension).fold(0.0, f32::max);
        let squared_rate = STANDARD_GRAVITY / scale.spacing + tension;
        let of_depth = DEPTH_DAMPING * (self.state.rms_pressure - CALM_HEAD * squared_rate).max(0.0);
        let artificial = self.liquid.damping * (squared_rate + of_depth).sqrt();
        let viscosity = artificial + thin_viscosity;
        let lattice_sum = kernel.over_lattice(|distance| (kernel.slope(distance) * distance).powi(2));
        let lightest = self.materials.iter().map(|material| material.mass).fold(1.0, f32::min);
        let damping = lightest
            * (upkeep.unwrap_or(0.0) * viscosity * 2.0 * kernel.dimensions() * (kernel.dimensions() + 2.0)
                / lattice_sum)
                .min(MAX_DAMPING);
        if self.is_published_mph {
            // The particles of bodies have no velocities yet, and take no part in damping.
            let cloud = &self.state.cloud;
            let with_viscosity = |(velocity, tag): (&Vec4, &Tag)| {
                velocity.with_w(if tag.body().is_none() { 1.0 } else { INVISCID })
            };
            let marked: Vec<Vec4> = cloud.velocities.iter().zip(&cloud.tags).map(with_viscosity).collect();
            self.scratch.fits.noise.resize(cloud.count(), Vec4::ZERO);
            self.kernels.viscous_laplacian(
                PairVector::Gradient,
                true,
                &marked,
                &mut self.scratch.fits.noise,
            )?;
        } else if upkeep.is_some() {
            self.fit(artificial / viscosity.max(f32::MIN_POSITIVE))?;
        }

        let cloud = &self.state.cloud;
        let fall = scale.vector(dt * gravity).extend(0.0);
        let neighbourhood = &self.neighbourhood;
        let noise = &self.scratch.fits.noise;
        self.state.cloud.velocities = for_each_particle(cloud.count(), |at| {
            let damped = if upkeep.is_some() { damping * noise[at] } else { Vec4::ZERO };
            let pressed = if self.is_published_mph { Vec3::ZERO } else { dt * self.consistent_force(at) };
            let mut velocity = cloud.velocities[at]
                + fall
                + (damped + Vec4::from((pressed, 0.0))) * neighbourhood.inverse_mass(at);
            if !force_fields.is_empty() {
                let deficit = -neighbourhood.excesses[at];
                let windage = SURFACE_WINDAGE * neighbourhood.exposure(at)
                    + SPRAY_WINDAGE * (SPRAY_ONSET * deficit - 1.0).max(0.0);
                let windage =
                    windage * neighbourhood.inverse_mass(at) / (self.liquid.density * scale.spacing);
                let pull = Pull::at(force_fields, scale.world(cloud.positions[at].truncate()));
                velocity =
                    scale.vector(pull.apply(velocity.truncate() * scale.spacing, windage, dt)).extend(0.0);
            }
            velocity
        });
        Ok(())
    }
}
