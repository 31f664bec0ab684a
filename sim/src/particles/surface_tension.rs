//! Surface tension and adhesion, as the gradient of an energy.
//!
//! The area is the total variation of the density: the sum of its gradient's size over the particles. So the force keeps
//! both momenta and adds no energy. Unlike an attraction it leaves the inside alone, where it would lock particles together.

use glam::Vec4;
use rayon::prelude::*;

use super::ParticleSolver;
use super::cloud::BLOCK;
use super::walls::REST_DISTANCE;
use crate::constants::INTERFACE_CONTRAST;
use crate::coupling::Movers;
use crate::error::Error;
use crate::rigid::Wrench;

/// Up to this share of its size at a flat surface, a gradient of density is only disorder.
const DISORDER_GRADIENT: f32 = 0.1;
/// From this share on, it counts in full as a surface.
const SURFACE_GRADIENT: f32 = 0.4;

/// The suction on a particle for each share of density that it lacks, in tensions over a spacing. A lone particle has no
/// gradient, so without this the surface would boil away.
const COHESION: f32 = 24.0;
/// That suction stops growing at this lack of density.
const MAX_COHESIVE_DEFICIT: f32 = 0.5;
/// In spacings. A wall does not attract a particle that is nearer than this.
const MIN_ADHESION_DISTANCE: f32 = 0.4;
/// Less adhesion than this is the rounding of a right contact angle.
const MIN_ADHESION: f32 = 1e-5;

impl ParticleSolver {
    /// The energy is `γ Σ |∇ρᵢ| / |∇ρ|₀` for the tension `γ` and a flat surface's gradient `|∇ρ|₀`, plus a cost for the
    /// density that each particle lacks. Liquids of different masses have different colours.
    pub(super) fn apply_surface_tension(&mut self, dt: f32, movers: &mut Movers) -> Result<(), Error> {
        let cloud = &mut self.state.cloud;
        let materials = &self.materials;
        let neighbourhood = &self.neighbourhood;
        if materials.iter().all(|material| material.tension == 0.0) {
            return Ok(());
        }
        let material = |at: usize| &materials[cloud.tags[at].source as usize];
        let mut sums = vec![Vec4::ZERO; cloud.count()];
        let colours: Vec<f32> = (0..cloud.count()).map(|at| material(at).mass).collect();
        if materials.iter().any(|material| material.mass != materials[0].mass) {
            self.kernels.colour_gradient(&colours, &mut sums)?;
        }

        let flat_gradient = neighbourhood.surface_gradient;
        let tension = |at: usize| if cloud.tags[at].solid == 0 { dt * material(at).tension } else { 0.0 };
        let derivative = |at: usize| {
            let gradient = neighbourhood.density_gradient(at) - INTERFACE_CONTRAST * sums[at].truncate();
            let (normal, size) = gradient.normalize_and_length();
            let share = ((size / flat_gradient - DISORDER_GRADIENT) / (SURFACE_GRADIENT - DISORDER_GRADIENT))
                .clamp(0.0, 1.0);
            (normal * (tension(at) * share / flat_gradient)).extend(
                tension(at) * COHESION * (-neighbourhood.excesses[at]).clamp(0.0, MAX_COHESIVE_DEFICIT),
            )
        };
        let derivatives: Vec<Vec4> =
            (0..cloud.count()).into_par_iter().with_min_len(BLOCK).map(derivative).collect();
        self.kernels.surface_tension(self.kernel, &colours, &derivatives, &mut sums)?;

        // By Young's law, wetting a wall gains `cos(angle)` of the tension.
        let adhesion = self.liquid.contact_angle.cos() / self.solids.walls.weight.at(REST_DISTANCE)[0];
        for wall in neighbourhood
            .wall_neighbours
            .iter()
            .filter(|wall| adhesion.abs() > MIN_ADHESION && wall.distance > MIN_ADHESION_DISTANCE)
        {
            let at = wall.particle as usize;
            let mover = &mut movers.all[wall.body as usize];
            let impulse = adhesion * tension(at) * wall.gradient;
            sums[at] += impulse.extend(0.0);
            mover.taken =
                mover.taken.plus(-1.0, Wrench::at(cloud.positions[at].truncate() - mover.centre, impulse));
        }
        let particles = cloud.velocities.par_iter_mut().zip(sums).enumerate().with_min_len(4 * BLOCK);
        particles.for_each(|(at, (velocity, impulse))| *velocity += impulse * neighbourhood.inverse_mass(at));
        Ok(())
    }
}
