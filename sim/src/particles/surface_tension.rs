//! Surface tension and adhesion, by an attraction between pairs that reaches farther than the pressure does (Tartakovsky and
//! Meakin 2005; Kondo et al. 2007).
//!
//! A pair has the energy `−A W(r)`, for a wide kernel `W`. So the force keeps both momenta, and holds sheets and spray together.
//! The pressure that it makes inside the liquid locks nothing, since that is uniform.

use glam::Vec4;

use super::ParticleSolver;
use super::cloud::for_each_particle;
use super::kernel::SmoothingKernel;
use super::neighbours::PairVector;
use super::walls::REST_DISTANCE;
use crate::coupling::Movers;
use crate::error::Error;
use crate::rigid::Wrench;

/// In spacings: how much farther than the pressure's kernel the attraction reaches.
const EXTRA_RADIUS: f32 = 2.0;
/// A wall's attraction is multiplied by this, which is fitted to sessile drops of 30° to 90°.
const ADHESION_GAIN: f32 = 1.35;
/// The attraction is costly. Where it is weak, it waits until this share of its own longest step has passed, and then acts
/// for all of that time.
const LEAST_CAPILLARY_SHARE: f32 = 0.3;
/// The entries for each spacing in the table of a wall's attraction.
const WALL_SAMPLES: f32 = 32.0;

pub(super) struct Cohesion {
    kernel: SmoothingKernel,
    /// `A`, for a unit of tension.
    strength: f32,
    /// By distance: the attraction of a wall that is made of liquid, for a unit of `A`.
    wall: Vec<f32>,
}

impl Cohesion {
    /// Parting a lattice costs `A Σ k Lₖ` for each unit of area, where `Lₖ` is the weight of the layer at the distance `k`.
    /// That makes two surfaces. `pressure` is the solver's own kernel.
    pub fn new(pressure: &SmoothingKernel) -> Self {
        let kernel = SmoothingKernel::wendland(pressure.radius + EXTRA_RADIUS, pressure.is_flat);
        let layers = || (1..=kernel.radius as u32).map(|layer| layer as f32);
        let parting: f32 = layers().map(|layer| layer * kernel.layer(layer)[0]).sum();
        let wall_at = |entry: u32| {
            let first = (entry as f32 / WALL_SAMPLES).max(REST_DISTANCE) - REST_DISTANCE;
            layers().map(|layer| kernel.layer(first + layer)[1]).sum()
        };
        let wall = (0..=(WALL_SAMPLES * kernel.reach) as u32).map(wall_at).collect();
        Self { kernel, strength: 2.0 / parting, wall }
    }
}

impl ParticleSolver {
    /// Liquids of different masses have different colours, and attract each other less.
    pub(super) fn apply_surface_tension(&mut self, dt: f32, movers: &mut Movers) -> Result<(), Error> {
        let Some(kernel) = self.cohesion.as_ref().map(|cohesion| cohesion.kernel) else { return Ok(()) };
        self.state.tension_due += dt;
        if self.state.tension_due * self.capillary_rate() < LEAST_CAPILLARY_SHARE {
            return Ok(());
        }
        let dt = std::mem::take(&mut self.state.tension_due);
        self.list_pairs(kernel, PairVector::Cohesive)?;
        let Cohesion { strength, wall, .. } = self.cohesion.as_ref().expect("it has a kernel");
        let cloud = &mut self.state.cloud;
        let neighbourhood = &self.neighbourhood;
        let attracted = for_each_particle(cloud.count(), |at| {
            let tag = &cloud.tags[at];
            let material = &self.materials[tag.source as usize];
            [(dt * strength * material.tension).sqrt(), material.mass]
        });
        let mut impulses = vec![Vec4::ZERO; cloud.count()];
        self.kernels.cohesion(&attracted, &mut impulses)?;

        // By Young and Dupré's law, a wall attracts `(1 + cos θ) / 2` times as much as more liquid would.
        let adhesion = ADHESION_GAIN * 0.5 * (1.0 + self.liquid.contact_angle.cos());
        let reach = kernel.reach - REST_DISTANCE;
        for near in self.solids.walls.within(cloud, reach, |body| !self.solids.interiors.has(body)) {
            let at = near.particle as usize;
            let slope = wall[(WALL_SAMPLES * near.distance.max(0.0)).round() as usize];
            let impulse = adhesion * attracted[at][0].powi(2) * near.share * slope * near.normal;
            let mover = &mut movers.all[near.body as usize];
            impulses[at] += impulse.extend(0.0);
            mover.taken =
                mover.taken.plus(-1.0, Wrench::at(cloud.positions[at].truncate() - mover.centre, impulse));
        }
        cloud.velocities = for_each_particle(cloud.count(), |at| {
            cloud.velocities[at] + impulses[at] * neighbourhood.inverse_mass(at)
        });
        Ok(())
    }
}
