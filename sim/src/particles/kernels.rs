//! The work that goes over every pair of particles, which any device may do.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::Vec4;

use super::cloud::{BLOCK, CHUNK, Cloud, Rows};
use super::columns::{load, load_columns, store, store_columns};
use super::kernel::SmoothingKernel;
use super::moments::{in_zone, of_impulses, of_velocities};
use super::neighbours::{GROUP, NeighbourSums, Neighbours, PairVector, for_each_group};
use super::pair_sums::dot;
use crate::constants::MIN_INVERSE_DIAGONAL;
use crate::crew;
use crate::error::Error;
use crate::report::Report;
use crate::simd::vectorised;

/// The complementarity problem of a pressure solve: find impulses `qᵢ ≥ 0` for which `dρᵢ/dt + sᵢ ≤ 0`.
#[derive(Default)]
pub struct PressureSystem {
    /// `∇ρᵢ`, with the particle's inverse mass as its fourth part.
    pub gradients: Vec<Vec4>,
    /// `Dᵢ`: the relaxed inverse of the matrix's diagonal, which is DFSPH's factor `αᵢ`. It is 0 for a particle that
    /// takes no pressure.
    pub inverse_diagonals: Vec<f32>,
    /// `sᵢ`: how fast the particle's density must fall.
    pub sources: Vec<f32>,
    /// The particles beside moving walls.
    pub boundary: Vec<u32>,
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
pub trait Kernels: Send {
    /// Lists the neighbours of a sorted cloud, with one kind of pair vector.
    fn search(
        &mut self,
        rows: &Rows,
        cloud: &Cloud,
        kernel: SmoothingKernel,
        vector: PairVector,
        sums: &mut Vec<NeighbourSums>,
    ) -> Result<(), Error>;

    /// `outᵢ = Σ μᵢⱼ aᵢⱼ (aᵢⱼ · (vⱼ − vᵢ))`, where `aᵢⱼ` is the pair's `vector`. If viscosity `varies`, it is the fourth
    /// part of each velocity, and `μᵢⱼ` is the pair's harmonic mean. Otherwise `μᵢⱼ` is 1.
    fn viscous_laplacian(
        &mut self,
        vector: PairVector,
        varies: bool,
        velocities: &[Vec4],
        out: &mut [Vec4],
    ) -> Result<(), Error>;

    /// The gradient of the colour field: `outᵢ = Σ ∇Wᵢⱼ` over the neighbours of another colour.
    fn colour_gradient(&mut self, colours: &[f32], out: &mut [Vec4]) -> Result<(), Error>;

    /// The impulses that go down the gradient of the surface energy `E`:
    ///
    /// `outᵢ = Σ cᵢⱼ ∇∇Wᵢⱼ (nⱼ − nᵢ) + (σᵢ + σⱼ) ∇Wᵢⱼ`.
    ///
    /// Each of the `derivatives` holds `nᵢ = Δt ∂E/∂∇ρᵢ` and then `σᵢ = −Δt ∂E/∂ρᵢ`. `cᵢⱼ` is 1 within a colour, and
    /// `1 − INTERFACE_CONTRAST` between two.
    fn surface_tension(
        &mut self,
        kernel: SmoothingKernel,
        colours: &[f32],
        derivatives: &[Vec4],
        out: &mut [Vec4],
    ) -> Result<(), Error>;

    /// Starts a pressure solve from `impulses`.
    fn begin(&mut self, system: &PressureSystem, velocities: &[Vec4], impulses: &[f32]) -> Result<(), Error>;

    /// `v′ᵢ = vᵢ − (qᵢ ∇ρᵢ + Σ qⱼ ∇Wᵢⱼ) / mᵢ`. Returns the impulses of the system's boundary particles.
    fn apply_pressure(&mut self, system: &PressureSystem, velocities: &[Vec4]) -> Result<Vec<f32>, Error>;

    /// A projected Jacobi sweep: `Δqᵢ = max(Dᵢ rᵢ, −qᵢ)`, with the residual `rᵢ = ∇ρᵢ · v′ᵢ − Σ ∇Wᵢⱼ · v′ⱼ + sᵢ`.
    /// Moving walls add `wall_rates` to the boundary particles' residuals. The error is the sum of the positive `rᵢ`.
    fn sweep(&mut self, system: &PressureSystem, wall_rates: &[f32]) -> Result<SweepResidual, Error>;

    /// Applies the last sweep along a conjugate direction: `dᵢ = max(Δqᵢ + β dᵢ, −qᵢ)` and `qᵢ += dᵢ`. `β` is `momentum`.
    fn advance(&mut self, momentum: f32);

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
    /// The [moments](super::moments) of `v′`.
    velocity_moments: Vec<Vec4>,
    /// The moments of the impulses.
    impulse_moments: Vec<Vec4>,
    impulses: Vec<f32>,
    sources: Vec<f32>,
    changes: Vec<f32>,
    directions: Vec<f32>,
}

impl CpuKernels {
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
        let lists = if vector == PairVector::Viscous { &mut self.viscous } else { &mut self.gradients };
        lists.find(rows, &cloud.positions, kernel, vector, sums);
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

    fn colour_gradient(&mut self, colours: &[f32], out: &mut [Vec4]) -> Result<(), Error> {
        for_each_group!(self.gradients, out, |simd, group| group.colour_gradient(colours));
        Ok(())
    }

    fn surface_tension(
        &mut self,
        kernel: SmoothingKernel,
        colours: &[f32],
        derivatives: &[Vec4],
        out: &mut [Vec4],
    ) -> Result<(), Error> {
        for_each_group!(self.gradients, out, |simd, group| group.surface_tension(
            &kernel,
            colours,
            derivatives
        ));
        Ok(())
    }

    fn begin(&mut self, system: &PressureSystem, velocities: &[Vec4], impulses: &[f32]) -> Result<(), Error> {
        let count = velocities.len();
        self.velocity_moments.resize(count, Vec4::ZERO);
        self.impulse_moments.resize(count, Vec4::ZERO);
        self.changes.resize(count, 0.0);
        let [unknowns, sources, directions] = [&mut self.impulses, &mut self.sources, &mut self.directions]
            .map(|values| {
                values.resize(count, 0.0);
                values.chunks_mut(CHUNK)
            });
        let parts = unknowns.zip(sources).zip(directions).zip(self.impulse_moments.chunks_mut(CHUNK));
        crew::map(parts, 1, |part, (((unknowns, sources), directions), impulse_moments)| {
            let first = part * CHUNK;
            unknowns.copy_from_slice(&impulses[first..][..unknowns.len()]);
            sources.copy_from_slice(&system.sources[first..][..unknowns.len()]);
            directions.fill(0.0);
            set_impulse_moments(&self.gradients, first, unknowns, impulse_moments);
        });
        Ok(())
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
        let sweeps = crew::map(self.changes.chunks_mut(BLOCK), 1, |block, changes| {
            vectorised!(|simd| {
                let [zero, mut error, mut norm] = [f32x8::splat(simd, 0.0); 3];
                for (within, changes) in changes.chunks_mut(GROUP).enumerate() {
                    let group = self.gradients.group(simd, block, within);
                    let at = group.first;
                    let places = in_zone(group.positions);
                    let [x, y, z, _] = load_columns(simd, &system.gradients[at..]);
                    let [u, v, w, _] = load_columns(simd, &moments[at..]);
                    let self_term = dot([x, y, z], [u, v, w]) + load(simd, &sources[at..]);
                    let residual = self_term - group.velocity_sum(places, moments);
                    let inverse_diagonal = load(simd, &system.inverse_diagonals[at..]);
                    let residual = inverse_diagonal.simd_gt(0.0).select(residual, zero);
                    let change = (inverse_diagonal * residual).max(-load(simd, &impulses[at..]));
                    error += residual.max(0.0);
                    norm += change * change / inverse_diagonal.max(MIN_INVERSE_DIAGONAL);
                    store(change, changes);
                }
                SweepResidual { error: error.reduce_sum(), norm: norm.reduce_sum() }
            })
        });
        Ok(sweeps.into_iter().sum())
    }

    fn advance(&mut self, momentum: f32) {
        let parts = self.impulses.chunks_mut(CHUNK).zip(self.directions.chunks_mut(CHUNK));
        crew::map(
            parts.zip(self.impulse_moments.chunks_mut(CHUNK)),
            1,
            |part, ((impulses, directions), impulse_moments)| {
                let changes = &self.changes[part * CHUNK..];
                for ((impulse, direction), change) in impulses.iter_mut().zip(directions).zip(changes) {
                    *direction = (change + momentum * *direction).max(-*impulse);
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
