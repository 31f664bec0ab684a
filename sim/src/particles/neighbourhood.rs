//! What follows from where the particles are: their order, their neighbours, their walls and their densities.

use glam::{DVec2, Vec2, Vec3, Vec4};

use super::ParticleSolver;
use super::cloud::{CHUNK, Rows, Tag};
use super::conjugate_gradient::combine;
use super::consistency::burial;
use super::floes::Floes;
use super::kernel::SmoothingKernel;
use super::kernels::PressureSystem;
use super::neighbours::{NeighbourSums, PairVector};
use super::walls::WallNeighbour;
use crate::crew;
use crate::error::Error;
use crate::report::{Report, Stage};
use crate::rigid::Bodies;

/// A particle starts to count as exposed where twice its `|∇ρ|` is this share of a flat surface's. Less is disorder.
const EXPOSURE_GRADIENT_ONSET: f32 = 0.6;
/// A particle that lacks one part in this many of its rest density starts to count as exposed, whatever its gradient.
const EXPOSURE_DEFICIT_ONSET: f32 = 5.0;

pub(super) struct Neighbourhood {
    /// Whether it was found for the particles as they are now.
    pub is_fresh: bool,
    pub rows: Rows,
    pub sums: Vec<NeighbourSums>,
    pub wall_neighbours: Vec<WallNeighbour>,
    /// `ρᵢ − 1`: how far each particle is over its rest density.
    pub excesses: Vec<f32>,
    /// The mean of those excesses, with the negative ones taken as 0.
    pub density_error: f32,
    /// How far the buried particles together are under their rest density, as a mean over all.
    pub dilation: f32,
    pub floes: Floes,
    pub system: PressureSystem,
    /// `|∇ρ|` at a flat surface.
    pub surface_gradient: f32,
    /// See [`SmoothingKernel::spectral_radius`].
    pub spectral_radius: f32,
}

impl Neighbourhood {
    pub fn new(kernel: &SmoothingKernel) -> Self {
        Self {
            is_fresh: false,
            rows: Rows::new(kernel.radius),
            spectral_radius: kernel.spectral_radius(),
            surface_gradient: -kernel.layer(1.0)[1] - kernel.layer(2.0)[1],
            sums: Vec::new(),
            wall_neighbours: Vec::new(),
            excesses: Vec::new(),
            density_error: 0.0,
            dilation: 0.0,
            floes: Floes::default(),
            system: PressureSystem::default(),
        }
    }

    /// `∇ρ` at a particle, which points away from the air.
    pub fn density_gradient(&self, particle: usize) -> Vec3 {
        // A wall's part of the system's gradient counts its mirror image, and so twice.
        0.5 * (Vec3::from(self.sums[particle].vector) + self.system.gradients[particle].truncate())
    }

    /// How far a particle is in the air: 0 with neighbours or walls all round, 1 at a flat surface.
    pub fn exposure(&self, particle: usize) -> f32 {
        let gradient = self.density_gradient(particle).length();
        (2.0 * gradient / self.surface_gradient - EXPOSURE_GRADIENT_ONSET)
            .max(-EXPOSURE_DEFICIT_ONSET * self.excesses[particle] - 1.0)
            .clamp(0.0, 1.0)
    }

    pub fn inverse_mass(&self, particle: usize) -> f32 {
        self.system.gradients[particle].w
    }

    /// Sets `out` to the changes of velocity that `impulses` give to liquid and to floes.
    pub fn apply_inverse_mass(&self, positions: &[Vec4], impulses: &[Vec4], out: &mut [Vec4]) {
        out.copy_from_slice(impulses);
        combine(out, &self.system.gradients, |impulse, gradient| impulse * gradient.w);
        self.floes.make_rigid(positions, out);
    }
}

impl ParticleSolver {
    /// Sorts the particles and finds their neighbourhood, unless it is fresh. It depends on nothing but the state, so
    /// a run that is resumed finds the same.
    pub(super) fn update_neighbourhood(&mut self, bodies: &Bodies, report: &mut Report) -> Result<(), Error> {
        if std::mem::replace(&mut self.neighbourhood.is_fresh, true) {
            return Ok(());
        }
        self.solids.walls.place(bodies);
        self.solids.interiors.place(&mut self.state.cloud, bodies);
        self.neighbourhood.rows.sort(&mut self.state.cloud);
        report.lap(Stage::Binning);
        let Self { neighbourhood: Neighbourhood { rows, sums, .. }, state, kernel, .. } = self;
        self.kernels.search(rows, &state.cloud, *kernel, PairVector::Gradient, sums)?;
        self.kernels.lap(Stage::Neighbours, report);
        self.neighbourhood.wall_neighbours =
            self.solids.walls.neighbours_of(&self.state.cloud, |body| !self.solids.interiors.has(body));
        self.part_neighbours()?;
        self.update_densities();
        report.lap(Stage::Walls);
        Ok(())
    }

    /// Finds the densities and their gradients. Do it again when particles freeze or melt.
    pub(super) fn update_densities(&mut self) {
        let Self {
            neighbourhood: Neighbourhood { sums, wall_neighbours, excesses, system, floes, .. },
            state,
            materials,
            ..
        } = self;
        let cloud = &state.cloud;
        let rest = self.kernel.rest();
        excesses.resize(cloud.count(), 0.0);
        system.gradients.resize(cloud.count(), Vec4::ZERO);
        let chunks = excesses.chunks_mut(CHUNK).zip(system.gradients.chunks_mut(CHUNK));
        crew::map(chunks, 1, |part, (excesses, gradients)| {
            let particles = sums[part * CHUNK..].iter().zip(&cloud.tags[part * CHUNK..]);
            for ((excess, gradient), (sums, tag)) in excesses.iter_mut().zip(gradients).zip(particles) {
                *excess = sums.weight - rest - tag.density_offset;
                // The particles of a body move only with it.
                let inverse_mass =
                    if tag.body().is_none() { 1.0 / materials[tag.source as usize].mass } else { 0.0 };
                *gradient = Vec3::from(sums.vector).extend(inverse_mass);
            }
        });
        *floes = Floes::new(cloud, &system.gradients);
        if let Some(cpu) = self.kernels.on_cpu() {
            floes.find_wet(cloud, &cpu.gradients);
            floes.correct_densities(cloud, &cpu.gradients, &self.kernel, excesses);
        }
        for wall in wall_neighbours.iter() {
            excesses[wall.particle as usize] += wall.weight;
            system.gradients[wall.particle as usize] += Vec4::from((wall.gradient, 0.0));
        }
        let of_block = |_, (excesses, tags): (&[f32], &[Tag])| {
            let each = excesses
                .iter()
                .zip(tags)
                .map(|(excess, tag)| Vec2::new(excess.max(0.0), excess * burial(tag.depth)));
            each.sum::<Vec2>().as_dvec2()
        };
        let blocks = crew::map(excesses.chunks(CHUNK).zip(cloud.tags.chunks(CHUNK)), 1, of_block);
        let means = (blocks.iter().sum::<DVec2>() / cloud.count().max(1) as f64).as_vec2();
        self.neighbourhood.dilation = (-means.y).max(0.0);
        self.neighbourhood.density_error = means.x;
    }
}
