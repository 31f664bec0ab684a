//! Surface tension and adhesion, as the gradient of an energy.
//!
//! The area is the total variation of the density: the sum of its gradient's size over the particles. So the force keeps
//! both momenta and adds no energy. Unlike an attraction it leaves the inside alone, where it would lock particles together.

use glam::Vec4;
use rayon::prelude::*;

use super::ParticleSolver;
use super::cloud::BLOCK;
use crate::constants::INTERFACE_CONTRAST;
use crate::coupling::Movers;
use crate::error::Error;
use crate::rigid::Wrench;

/// As shares of its size at a flat surface: a gradient of density up to the first is only disorder, and from the second on
/// it counts in full.
const DISORDER: [f32; 2] = [0.1, 0.4];

/// The suction on a particle for each share of density that it lacks, in tensions over a spacing. A lone particle has no
/// gradient, so without this the surface would boil away.
const COHESION: f32 = 24.0;

impl ParticleSolver {
    pub(super) fn cohere(&mut self, dt: f32, movers: &mut Movers) -> Result<(), Error> {
        let cloud = &mut self.state.cloud;
        let stuffs = &self.stuffs;
        let survey = &self.survey;
        if stuffs.iter().all(|stuff| stuff.tension == 0.0) {
            return Ok(());
        }
        let stuff = |at: usize| &stuffs[cloud.tags[at].source as usize];
        let mut sums = vec![Vec4::ZERO; cloud.count()];
        let kinds: Vec<f32> = (0..cloud.count()).map(|at| stuff(at).mass).collect();
        if stuffs.iter().any(|stuff| stuff.mass != stuffs[0].mass) {
            self.kernels.contrast(&kinds, &mut sums)?;
        }
        let [least, full] = DISORDER;
        let whole = survey.surface_gradient;
        let tension = |at: usize| dt * stuff(at).tension * f32::from(cloud.tags[at].solid == 0);
        let pull = |at: usize| {
            let (normal, size) =
                (survey.lopsidedness(at) - INTERFACE_CONTRAST * sums[at].truncate()).normalize_and_length();
            let share = ((size / whole - least) / (full - least)).clamp(0.0, 1.0);
            (normal * (tension(at) * share / whole))
                .extend(tension(at) * COHESION * (-survey.excesses[at]).clamp(0.0, 0.5))
        };
        let pulls: Vec<Vec4> = (0..cloud.count()).into_par_iter().with_min_len(BLOCK).map(pull).collect();
        self.kernels.shrink(self.kernel, (&cloud.positions, &kinds), &pulls, &mut sums)?;

        // By Young's law, wetting a wall gains `cos(angle)` of the tension.
        let gain = self.liquid.contact_angle.cos() / self.walls.weight.at(0.5)[0];
        for wet in survey.wets.iter().filter(|wet| gain.abs() > 1e-5 && wet.distance > 0.4) {
            let at = wet.particle as usize;
            let mover = &mut movers.all[wet.body as usize];
            let pull = gain * tension(at) * wet.gradient;
            sums[at] += pull.extend(0.0);
            mover.taken =
                mover.taken.plus(-1.0, Wrench::at(cloud.positions[at].truncate() - mover.centre, pull));
        }
        let particles = cloud.velocities.par_iter_mut().zip(sums).enumerate().with_min_len(4 * BLOCK);
        particles.for_each(|(at, (velocity, pull))| *velocity += pull * survey.inverse_mass(at));
        Ok(())
    }
}
