//! The work that goes over every pair of particles, which any device may do.

use std::borrow::Cow;

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::Vec4;

use super::cloud::{BLOCK, CHUNK, Cloud, Rows};
use super::columns::{load, load_columns, store, store_columns};
use super::fits::{Fits, Strains};
use super::kernel::SmoothingKernel;
use super::moments::{in_zone, of_impulses, of_velocities};
use super::neighbours::{GROUP, NeighbourSums, Neighbours, PairVector, for_each_group};
use super::pair_sums::dot;
use crate::constants::MIN_INVERSE_DIAGONAL;
use crate::crew;
use crate::error::Error;
use crate::report::Report;
use crate::simd::vectorised;

/// The complementarity problem of a pressure solve: find impulses `qᵢ ≥ fᵢ` for which `dρᵢ/dt + sᵢ ≤ c qᵢ`.
#[derive(Default)]
pub struct PressureSystem {
    /// `∇ρᵢ`, with the particle's inverse mass as its fourth part.
    pub gradients: Vec<Vec4>,
    /// `Dᵢ`: the relaxed inverse of the matrix's diagonal, which is DFSPH's factor `αᵢ`. It is 0 for a particle that
    /// takes no pressure.
    pub inverse_diagonals: Vec<f32>,
    /// `sᵢ`: how fast the particle's density must fall.
    pub sources: Vec<f32>,
    /// `fᵢ`: 0, or less where the particle may pull.
    pub floors: Vec<f32>,
    /// `c`, which is 0 for a liquid that cannot be compressed.
    pub compliance: f32,
    /// The particles beside moving walls.
    pub boundary: Vec<u32>,
}

/// A solve's impulses, and the residuals that the last sweep found for them.
pub struct Iterate<'a> {
    pub impulses: Cow<'a, [f32]>,
    pub residuals: Cow<'a, [f32]>,
}

/// How far from solved a Jacobi sweep finds its unknowns.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct SweepResidual {
    /// The violation of the constraints that is left.
    pub error: f32,
    /// The squared size of the sweep's change, as an energy.
    pub norm: f32,
}

impl std::iter::Sum for SweepResidual {
    fn sum<Parts: Iterator<Item = Self>>(parts: Parts) -> Self {
        parts.fold(Self::default(), |total, part| Self {
            error: total.error + part.error,
            norm: total.norm + part.norm,
        })
    }
}

/// The symbols are those of [the module](super). The WGSL kernels have the same names.
pub trait Kernels: Send + Sync {
    /// Lists the neighbours of a sorted cloud, with one kind of pair vector.
    fn search(
        &mut self,
        rows: &Rows,
        cloud: &Cloud,
        kernel: SmoothingKernel,
        vector: PairVector,
        sums: &mut Vec<NeighbourSums>,
    ) -> Result<(), Error>;

    /// Strikes `pairs` from the lists of a `vector`. Each is a particle and its neighbour, and they are in rising order.
    fn part(&mut self, vector: PairVector, pairs: &[[u32; 2]]) -> Result<(), Error>;

    /// `outᵢ = Σ μᵢⱼ aᵢⱼ (aᵢⱼ · (vⱼ − vᵢ))`, where `aᵢⱼ` is the pair's `vector`. If viscosity `varies`, it is the fourth
    /// part of each velocity, and `μᵢⱼ` is the pair's harmonic mean. Otherwise `μᵢⱼ` is 1.
    fn viscous_laplacian(
        &mut self,
        vector: PairVector,
        varies: bool,
        velocities: &[Vec4],
        out: &mut [Vec4],
    ) -> Result<(), Error>;

    /// Fits the `values`, which are velocities and pressures. Damping spares the share `spared` of the fitted strain.
    fn fit(&mut self, values: &[Vec4], spared: f32, is_flat: bool, fits: &mut Fits) -> Result<(), Error>;

    /// `outᵢ = Σ cᵢⱼ √Aᵢ √Aⱼ ∇Wᵢⱼ` over the cohesive pairs. Each of the `attracted` is `√Aᵢ` and a colour. `cᵢⱼ` is 1 within a
    /// colour, and `1 − INTERFACE_CONTRAST` between two.
    fn cohesion(&mut self, attracted: &[[f32; 2]], out: &mut [Vec4]) -> Result<(), Error>;

    /// Starts a pressure solve from `impulses`.
    fn begin(&mut self, system: &PressureSystem, velocities: &[Vec4], impulses: &[f32]) -> Result<(), Error>;

    /// `v′ᵢ = vᵢ − (qᵢ ∇ρᵢ + Σ qⱼ ∇Wᵢⱼ) / mᵢ`. Returns the impulses of the system's boundary particles.
    fn apply_pressure(&mut self, system: &PressureSystem, velocities: &[Vec4]) -> Result<Vec<f32>, Error>;

    /// A projected Jacobi sweep: `Δqᵢ = max(Dᵢ rᵢ, fᵢ − qᵢ)`, with the residual `rᵢ = ∇ρᵢ · v′ᵢ − Σ ∇Wᵢⱼ · v′ⱼ + sᵢ − c qᵢ`.
    /// Moving walls add `wall_rates` to the boundary particles' residuals. The error is the sum of `|Δqᵢ| / Dᵢ`,
    /// but a particle that may pull counts only while it is compressed.
    fn sweep(&mut self, system: &PressureSystem, wall_rates: &[f32]) -> Result<SweepResidual, Error>;

    /// Applies the last sweep along a conjugate direction: `dᵢ = max(Δqᵢ + β dᵢ, fᵢ − qᵢ)` and `qᵢ += dᵢ`. `β` is `momentum`.
    fn advance(&mut self, system: &PressureSystem, momentum: f32);

    /// The impulses and the residuals, after a sweep.
    fn iterate(&mut self) -> Result<Iterate<'_>, Error>;

    /// Goes on from other `impulses`, with no direction.
    fn restart(&mut self, impulses: &[f32]) -> Result<(), Error>;

    /// Hands over the last `v′`, and the impulses.
    fn end(&mut self, velocities: &mut Vec<Vec4>, impulses: &mut Vec<f32>) -> Result<(), Error>;

    /// Puts the time since the last lap down to a stage.
    fn lap(&mut self, stage: crate::Stage, report: &mut Report) {
        report.lap(stage);
    }

    /// The kernels, if their lists are in main memory. MPH, heat and floes need that.
    fn on_cpu(&mut self) -> Option<&mut CpuKernels> {
        None
    }
}

#[derive(Default)]
pub struct CpuKernels {
    pub(super) gradients: Neighbours,
    viscous: Neighbours,
    cohesive: Neighbours,
    strains: Strains,
    /// The [moments](super::moments) of `v′`.
    velocity_moments: Vec<Vec4>,
    /// The moments of the impulses.
    impulse_moments: Vec<Vec4>,
    impulses: Vec<f32>,
    sources: Vec<f32>,
    residuals: Vec<f32>,
    directions: Vec<f32>,
}

impl CpuKernels {
    fn lists(&mut self, vector: PairVector) -> &mut Neighbours {
        match vector {
            PairVector::Gradient => &mut self.gradients,
            PairVector::Viscous => &mut self.viscous,
            PairVector::Cohesive => &mut self.cohesive,
        }
    }

    /// Lets `change` alter `v′`, whose fourth parts it must ignore, and then brings the moments up to date.
    pub(super) fn amend(&mut self, change: impl FnOnce(&mut [Vec4])) {
        change(&mut self.velocity_moments);
        crew::map(self.velocity_moments.chunks_mut(CHUNK), 1, |part, moments| {
            vectorised!(|simd| {
                for (at, moments) in (part * CHUNK..).step_by(GROUP).zip(moments.chunks_mut(GROUP)) {
                    let [x, y, z, _] = load_columns(simd, moments);
                    let places = self.gradients.axes.load(simd, at);
                    store_columns(of_velocities(in_zone(places), [x, y, z]), moments);
                }
            });
        });
    }
}

impl Kernels for CpuKernels {
    fn search(
        &mut self,
        rows: &Rows,
        cloud: &Cloud,
        kernel: SmoothingKernel,
        vector: PairVector,
        sums: &mut Vec<NeighbourSums>,
    ) -> Result<(), Error> {
        self.lists(vector).find(rows, &cloud.positions, kernel, vector, sums);
        Ok(())
    }

    fn part(&mut self, vector: PairVector, pairs: &[[u32; 2]]) -> Result<(), Error> {
        self.lists(vector).part(pairs);
        Ok(())
    }

    fn viscous_laplacian(
        &mut self,
        vector: PairVector,
        varies: bool,
        velocities: &[Vec4],
        out: &mut [Vec4],
    ) -> Result<(), Error> {
        let lists = if vector == PairVector::Viscous { &self.viscous } else { &self.gradients };
        match varies {
            true => for_each_group!(lists, out, |simd, group| group.viscous_laplacian::<true>(velocities)),
            false => for_each_group!(lists, out, |simd, group| group.viscous_laplacian::<false>(velocities)),
        }
        Ok(())
    }

    fn fit(&mut self, values: &[Vec4], spared: f32, is_flat: bool, fits: &mut Fits) -> Result<(), Error> {
        self.strains.fit(&self.gradients, values, spared, is_flat, fits);
        Ok(())
    }

    fn cohesion(&mut self, attracted: &[[f32; 2]], out: &mut [Vec4]) -> Result<(), Error> {
        for_each_group!(self.cohesive, out, |simd, group| group.cohesion(attracted));
        Ok(())
    }

    fn begin(&mut self, system: &PressureSystem, velocities: &[Vec4], impulses: &[f32]) -> Result<(), Error> {
        let count = velocities.len();
        self.velocity_moments.resize(count, Vec4::ZERO);
        self.impulse_moments.resize(count, Vec4::ZERO);
        for values in [&mut self.impulses, &mut self.residuals, &mut self.directions] {
            values.resize(count, 0.0);
        }
        self.sources.clone_from(&system.sources);
        self.restart(impulses)
    }

    fn restart(&mut self, impulses: &[f32]) -> Result<(), Error> {
        let parts = self.impulses.chunks_mut(CHUNK).zip(self.directions.chunks_mut(CHUNK));
        crew::map(
            parts.zip(self.impulse_moments.chunks_mut(CHUNK)),
            1,
            |part, ((unknowns, directions), moments)| {
                let first = part * CHUNK;
                unknowns.copy_from_slice(&impulses[first..][..unknowns.len()]);
                directions.fill(0.0);
                set_impulse_moments(&self.gradients, first, unknowns, moments);
            },
        );
        Ok(())
    }

    fn iterate(&mut self) -> Result<Iterate<'_>, Error> {
        Ok(Iterate { impulses: Cow::from(&self.impulses), residuals: Cow::from(&self.residuals) })
    }

    fn apply_pressure(&mut self, system: &PressureSystem, velocities: &[Vec4]) -> Result<Vec<f32>, Error> {
        let impulses = &self.impulses[..];
        let impulse_moments = &self.impulse_moments[..];
        let has_pressure = impulses.iter().any(|&impulse| impulse != 0.0);
        crew::map(self.velocity_moments.chunks_mut(BLOCK), 1, |block, moments| {
            vectorised!(|simd| {
                for (within, moments) in moments.chunks_mut(GROUP).enumerate() {
                    let group = self.gradients.group(simd, block, within);
                    let at = group.first;
                    let places = in_zone(group.positions);
                    let [x, y, z, _] = load_columns(simd, &velocities[at..]);
                    let mut velocity = [x, y, z];
                    if has_pressure {
                        let gradient = load_columns(simd, &system.gradients[at..]);
                        let impulse = load(simd, &impulses[at..]);
                        let sums = group.pressure_sum(places, impulse_moments);
                        for axis in 0..3 {
                            velocity[axis] -= gradient[axis].mul_add(impulse, sums[axis]) * gradient[3];
                        }
                    }
                    store_columns(of_velocities(places, velocity), moments);
                }
            });
        });
        Ok(system.boundary.iter().map(|&at| impulses[at as usize]).collect())
    }

    fn sweep(&mut self, system: &PressureSystem, wall_rates: &[f32]) -> Result<SweepResidual, Error> {
        for (&at, rate) in system.boundary.iter().zip(wall_rates) {
            self.sources[at as usize] = system.sources[at as usize] + rate;
        }
        let moments = &self.velocity_moments[..];
        let impulses = &self.impulses[..];
        let sources = &self.sources[..];
        let sweeps = crew::map(self.residuals.chunks_mut(BLOCK), 1, |block, residuals| {
            vectorised!(|simd| {
                let [zero, mut error, mut norm] = [f32x8::splat(simd, 0.0); 3];
                for (within, residuals) in residuals.chunks_mut(GROUP).enumerate() {
                    let group = self.gradients.group(simd, block, within);
                    let at = group.first;
                    let places = in_zone(group.positions);
                    let [x, y, z, _] = load_columns(simd, &system.gradients[at..]);
                    let [u, v, w, _] = load_columns(simd, &moments[at..]);
                    let self_term = dot([x, y, z], [u, v, w]) + load(simd, &sources[at..]);
                    let impulse = load(simd, &impulses[at..]);
                    let residual =
                        self_term - group.velocity_sum(places, moments) - impulse * system.compliance;
                    let inverse_diagonal = load(simd, &system.inverse_diagonals[at..]);
                    let residual = inverse_diagonal.simd_gt(0.0).select(residual, zero);
                    let floor = load(simd, &system.floors[at..]);
                    let change = (inverse_diagonal * residual).max(floor - impulse);
                    let violation = change / inverse_diagonal.max(MIN_INVERSE_DIAGONAL);
                    error += floor.simd_lt(0.0).select(violation.max(0.0), violation.abs());
                    norm += change * violation;
                    store(residual, residuals);
                }
                SweepResidual { error: error.reduce_sum(), norm: norm.reduce_sum() }
            })
        });
        Ok(sweeps.into_iter().sum())
    }

    fn advance(&mut self, system: &PressureSystem, momentum: f32) {
        let parts = self.impulses.chunks_mut(CHUNK).zip(self.directions.chunks_mut(CHUNK));
        crew::map(
            parts.zip(self.impulse_moments.chunks_mut(CHUNK)),
            1,
            |part, ((impulses, directions), impulse_moments)| {
                let [residuals, inverse_diagonals, floors] =
                    [&self.residuals, &system.inverse_diagonals, &system.floors]
                        .map(|all| &all[part * CHUNK..]);
                let rows = residuals.iter().zip(inverse_diagonals).zip(floors);
                for ((impulse, direction), ((residual, inverse), floor)) in
                    impulses.iter_mut().zip(directions).zip(rows)
                {
                    let change = (inverse * residual).max(floor - *impulse);
                    *direction = (change + momentum * *direction).max(floor - *impulse);
                    *impulse += *direction;
                }
                set_impulse_moments(&self.gradients, part * CHUNK, impulses, impulse_moments);
            },
        );
    }

    fn end(&mut self, velocities: &mut Vec<Vec4>, impulses: &mut Vec<f32>) -> Result<(), Error> {
        crew::map(self.velocity_moments.chunks_mut(CHUNK), 1, |_, velocity_moments| {
            for velocity in velocity_moments {
                velocity.w = 0.0;
            }
        });
        std::mem::swap(velocities, &mut self.velocity_moments);
        std::mem::swap(impulses, &mut self.impulses);
        Ok(())
    }

    fn on_cpu(&mut self) -> Option<&mut CpuKernels> {
        Some(self)
    }
}

/// Sets the moments of the `impulses` of the particles from `first` on.
fn set_impulse_moments(lists: &Neighbours, first: usize, impulses: &[f32], moments: &mut [Vec4]) {
    vectorised!(|simd| {
        for (at, moments) in (0..).step_by(GROUP).zip(moments.chunks_mut(GROUP)) {
            let places = in_zone(lists.axes.load(simd, first + at));
            store_columns(of_impulses(places, load(simd, &impulses[at..])), moments);
        }
    });
}
