//! What follows from where the particles are: their order, their neighbours, their walls and their densities.

use glam::{Vec3, Vec4};

use super::ParticleSolver;
use super::cloud::{Rows, STRETCH};
use super::floes::Floes;
use super::kernel::SmoothingKernel;
use super::kernels::PressureSystem;
use super::neighbours::{NeighbourSums, PairVector};
use super::walls::Wet;
use crate::crew;
use crate::error::Error;
use crate::report::{Report, Stage};
use crate::rigid::Bodies;

pub(super) struct Neighbourhood {
    /// Whether it is of the particles as they are now.
    pub is_fresh: bool,
    pub rows: Rows,
    pub sums: Vec<NeighbourSums>,
    pub wets: Vec<Wet>,
    /// How far each particle is over its rest density, as a share of that; and the mean of those that are.
    pub excesses: Vec<f32>,
    pub density_error: f32,
    pub floes: Floes,
    pub system: PressureSystem,
    /// Of density, at a flat surface.
    pub surface_gradient: f32,
    pub stiffest: f32,
}

impl Neighbourhood {
    pub fn new(kernel: &SmoothingKernel) -> Self {
        let (sums, wets, excesses, floes, system) = Default::default();
        Self {
            is_fresh: false,
            rows: Rows::new(kernel.radius),
            stiffest: kernel.stiffest(),
            surface_gradient: -kernel.layer(1.0)[1] - kernel.layer(2.0)[1],
            sums,
            wets,
            excesses,
            density_error: 0.0,
            floes,
            system,
        }
    }

    /// The gradient of density at a particle, which points away from the air.
    pub fn lopsidedness(&self, particle: usize) -> Vec3 {
        // A wall's part of the system's gradient counts its mirror image, and so twice.
        0.5 * (Vec3::from(self.sums[particle].vector) + self.system.gradients[particle].truncate())
    }

    /// How far a particle is in the air: 0 with neighbours or walls all round, 1 at a flat surface.
    pub fn exposure(&self, particle: usize) -> f32 {
        let lopsided = self.lopsidedness(particle).length();
        (2.0 * lopsided / self.surface_gradient - 0.6)
            .max(-5.0 * self.excesses[particle] - 1.0)
            .clamp(0.0, 1.0)
    }

    pub fn inverse_mass(&self, particle: usize) -> f32 {
        self.system.gradients[particle].w
    }
}

impl ParticleSolver {
    /// It depends on nothing but the state, so a run that is resumed finds the same.
    pub(super) fn survey(&mut self, bodies: &Bodies, report: &mut Report) -> Result<(), Error> {
        if std::mem::replace(&mut self.survey.is_fresh, true) {
            return Ok(());
        }
        self.walls.place(bodies);
        self.interiors.place(&mut self.state.cloud, bodies);
        self.survey.rows.sort(&mut self.state.cloud);
        report.lap(Stage::Binning);
        let Self { survey: Neighbourhood { rows, sums, .. }, state, kernel, .. } = self;
        self.kernels.search((rows, &state.cloud), (*kernel, PairVector::Gradient), sums)?;
        self.kernels.lap(Stage::Neighbours, report);
        self.survey.wets = self.walls.wets(&self.state.cloud, |body| !self.interiors.has(body));
        self.weigh();
        report.lap(Stage::Walls);
        Ok(())
    }

    /// Finds the densities and their gradients. Do it again when particles freeze or melt.
    pub(super) fn weigh(&mut self) {
        let Self { survey: Neighbourhood { sums, wets, excesses, system, floes, .. }, state, stuffs, .. } =
            self;
        let cloud = &state.cloud;
        let rest = self.kernel.rest();
        excesses.resize(cloud.count(), 0.0);
        system.gradients.resize(cloud.count(), Vec4::ZERO);
        let stretches = excesses.chunks_mut(STRETCH).zip(system.gradients.chunks_mut(STRETCH));
        crew::map(stretches, 1, |part, (excesses, gradients)| {
            let particles = sums[part * STRETCH..].iter().zip(&cloud.tags[part * STRETCH..]);
            for ((excess, gradient), (sums, tag)) in excesses.iter_mut().zip(gradients).zip(particles) {
                *excess = sums.weight - rest - tag.allowance;
                // The particles of a body move only with it.
                let inverse_mass = f32::from(tag.body().is_none()) / stuffs[tag.source as usize].mass;
                *gradient = Vec3::from(sums.vector).extend(inverse_mass);
            }
        });
        *floes = Floes::new(cloud, &system.gradients);
        if let Some(cpu) = self.kernels.on_cpu() {
            floes.reweigh(cloud, (&cpu.gradients, &self.kernel), excesses);
        }
        for wet in wets.iter() {
            excesses[wet.particle as usize] += wet.weight;
            system.gradients[wet.particle as usize] += Vec4::from((wet.gradient, 0.0));
        }
        let of_block = |_, block: &[f32]| f64::from(block.iter().map(|excess| excess.max(0.0)).sum::<f32>());
        let blocks = crew::map(excesses.chunks(STRETCH), 1, of_block);
        self.survey.density_error = (blocks.iter().sum::<f64>() / cloud.count().max(1) as f64) as f32;
    }
}
