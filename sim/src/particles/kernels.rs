//! The work that goes over every pair of particles, which any device may do.

use fearless_simd::prelude::*;
use glam::{Vec3, Vec4};
use rayon::prelude::*;

use super::cloud::{BLOCK, Cloud, Rows};
use super::kernel::Kernel;
use super::neighbours::{GROUP, Neighbours, Sums, Vectors, for_each_group};
use crate::error::Error;
use crate::report::Report;
use crate::simd::{Lanes, WIDTH, splat, vectorised};

/// Impulses that leave no particle compressing faster than it may. They are found by projected Jacobi sweeps.
#[derive(Default)]
pub struct System {
    /// The gradient of each particle's density with its own position, and its inverse mass.
    pub gradients: Vec<Vec4>,
    /// The impulse that a sweep adds for each unit of rate, and the rate at rest.
    pub gains: Vec<f32>,
    pub sources: Vec<f32>,
    /// The particles beside moving walls.
    pub wet: Vec<u32>,
}

/// What a sweep finds.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Sweep {
    /// The error that is left, and the squared size of its change as an energy.
    pub error: f32,
    pub norm: f32,
}

impl std::iter::Sum for Sweep {
    fn sum<Parts: Iterator<Item = Self>>(parts: Parts) -> Self {
        parts.fold(Self::default(), |all, own| Self {
            error: all.error + own.error,
            norm: all.norm + own.norm,
        })
    }
}

pub trait Kernels: Send {
    /// Lists the neighbours of a sorted cloud, with these vectors.
    fn search(
        &mut self,
        sorted: (&Rows, &Cloud),
        pairs: (Kernel, Vectors),
        sums: &mut Vec<Sums>,
    ) -> Result<(), Error>;

    /// For each particle, the sum of `vector × (vector · relative velocity)`. If it `blends`, the fourth part of a
    /// velocity is a viscosity, and a pair counts for their harmonic mean.
    fn rub(
        &mut self,
        lists: Vectors,
        blends: bool,
        velocities: &[Vec4],
        out: &mut [Vec4],
    ) -> Result<(), Error>;

    /// For each particle, the sum of the gradients to its neighbours of another kind.
    fn contrast(&mut self, kinds: &[f32], out: &mut [Vec4]) -> Result<(), Error>;

    /// The impulses that go down the gradient of an energy, given how that changes with each particle's gradient of
    /// density. The fourth part of each of those `pulls` is how it falls with the density itself.
    fn shrink(
        &mut self,
        kernel: Kernel,
        positions_and_kinds: (&[Vec4], &[f32]),
        pulls: &[Vec4],
        out: &mut [Vec4],
    ) -> Result<(), Error>;

    /// Starts a solve from `impulses`.
    fn begin(&mut self, system: &System, velocities: &[Vec4], impulses: &[f32]) -> Result<(), Error>;

    /// Finds the velocities that the present impulses give, and returns the impulses of the wet particles.
    fn push(&mut self, system: &System, velocities: &[Vec4]) -> Result<Vec<f32>, Error>;

    /// A sweep at those velocities, where walls compress the wet particles at these rates. Its error is a sum of rates.
    fn sweep(&mut self, system: &System, wall_rates: &[f32]) -> Result<Sweep, Error>;

    /// Applies the last sweep, and `momentum` times the step before it.
    fn advance(&mut self, momentum: f32);

    /// Hands over the velocities of the last push, and the impulses.
    fn end(&mut self, velocities: &mut Vec<Vec4>, impulses: &mut Vec<f32>) -> Result<(), Error>;

    /// Puts the time since the last lap down to a stage.
    fn lap(&mut self, stage: crate::Stage, report: &mut Report) {
        report.lap(stage);
    }

    /// What only the CPU does needs the lists in main memory.
    fn on_cpu(&mut self) -> Option<&mut CpuKernels> {
        None
    }
}

#[derive(Default)]
pub struct CpuKernels {
    pub(super) gradients: Neighbours,
    links: Neighbours,
    pub(super) pushed: Vec<Vec4>,
    impulses: Vec<f32>,
    sources: Vec<f32>,
    changes: Vec<f32>,
    headings: Vec<f32>,
}

impl Kernels for CpuKernels {
    fn search(
        &mut self,
        (rows, cloud): (&Rows, &Cloud),
        pairs: (Kernel, Vectors),
        sums: &mut Vec<Sums>,
    ) -> Result<(), Error> {
        let lists = if pairs.1 == Vectors::Links { &mut self.links } else { &mut self.gradients };
        lists.find(rows, &cloud.positions, pairs, sums);
        Ok(())
    }

    fn rub(
        &mut self,
        lists: Vectors,
        blends: bool,
        velocities: &[Vec4],
        out: &mut [Vec4],
    ) -> Result<(), Error> {
        let lists = if lists == Vectors::Links { &self.links } else { &self.gradients };
        match blends {
            true => for_each_group!(lists, out, |simd, group| group.rubbed::<true>(velocities)),
            false => for_each_group!(lists, out, |simd, group| group.rubbed::<false>(velocities)),
        }
        Ok(())
    }

    fn contrast(&mut self, kinds: &[f32], out: &mut [Vec4]) -> Result<(), Error> {
        for_each_group!(self.gradients, out, |simd, group| group.contrast(kinds));
        Ok(())
    }

    fn shrink(
        &mut self,
        kernel: Kernel,
        (_, kinds): (&[Vec4], &[f32]),
        pulls: &[Vec4],
        out: &mut [Vec4],
    ) -> Result<(), Error> {
        for_each_group!(self.gradients, out, |simd, group| group.shrink(&kernel, kinds, pulls));
        Ok(())
    }

    fn begin(&mut self, system: &System, velocities: &[Vec4], impulses: &[f32]) -> Result<(), Error> {
        self.pushed.resize(velocities.len(), Vec4::ZERO);
        self.changes.resize(velocities.len(), 0.0);
        let zeros = rayon::iter::repeat_n(0.0, velocities.len());
        zeros.with_min_len(8 * BLOCK).collect_into_vec(&mut self.headings);
        for (from, to) in [(impulses, &mut self.impulses), (&system.sources[..], &mut self.sources)] {
            from.par_iter().copied().with_min_len(8 * BLOCK).collect_into_vec(to);
        }
        Ok(())
    }

    fn push(&mut self, system: &System, velocities: &[Vec4]) -> Result<Vec<f32>, Error> {
        let (impulses, gradients) = (&self.impulses[..], &system.gradients[..]);
        if impulses.iter().all(|&impulse| impulse == 0.0) {
            velocities.par_iter().copied().with_min_len(8 * BLOCK).collect_into_vec(&mut self.pushed);
            return Ok(vec![0.0; system.wet.len()]);
        }
        self.gradients.scale(impulses, &mut self.pushed, |at, sum| {
            velocities[at] - (sum + impulses[at] * gradients[at]) * Vec3::splat(gradients[at].w).extend(0.0)
        });
        Ok(system.wet.iter().map(|&at| impulses[at as usize]).collect())
    }

    fn sweep(&mut self, system: &System, wall_rates: &[f32]) -> Result<Sweep, Error> {
        for (&at, rate) in system.wet.iter().zip(wall_rates) {
            self.sources[at as usize] = system.sources[at as usize] + rate;
        }
        let (pushed, impulses, sources) = (&self.pushed[..], &self.impulses[..], &self.sources[..]);
        let sweeps = self.changes.par_chunks_mut(BLOCK).enumerate().map(|(block, changes)| {
            let (first, mut sweep) = (block * BLOCK, Sweep::default());
            vectorised!(|simd| {
                for (within, changes) in changes.chunks_mut(GROUP).enumerate() {
                    let group = self.gradients.group(simd, block, within);
                    for (at, (change, sum)) in
                        (group.first..).zip(changes.iter_mut().zip(group.dotted(pushed)))
                    {
                        *change = system.gradients[at].dot(pushed[at]) - sum;
                    }
                }
                let (mut known, mut sums) = ([Lanes::default(); 4], [splat(simd, 0.0); 2]);
                for (part, changes) in changes.chunks_mut(WIDTH).enumerate() {
                    let (from, count) = (first + part * WIDTH, changes.len());
                    let all = [&*changes, &sources[from..], &system.gains[from..], &impulses[from..]];
                    for (known, values) in known.iter_mut().zip(all) {
                        match values.first_chunk() {
                            Some(whole) => known.0 = *whole,
                            None => {
                                known.0 =
                                    std::array::from_fn(|lane| if lane < count { values[lane] } else { 0.0 })
                            }
                        }
                    }
                    let (gain, impulse) = (known[2].load(simd), known[3].load(simd));
                    let rate =
                        gain.simd_gt(0.0).select(known[0].load(simd) + known[1].load(simd), splat(simd, 0.0));
                    let change = (gain * rate).max(-impulse);
                    sums = [sums[0] + rate.max(0.0), sums[1] + change * change / gain.max(1e-20)];
                    changes.copy_from_slice(&change.as_slice()[..count]);
                }
                [sweep.error, sweep.norm] = [sums[0].reduce_sum(), sums[1].reduce_sum()];
            });
            sweep
        });
        Ok(sweeps.collect::<Vec<_>>().into_iter().sum())
    }

    fn advance(&mut self, momentum: f32) {
        let stretch = 32 * BLOCK;
        let parts = self.impulses.par_chunks_mut(stretch).zip(self.headings.par_chunks_mut(stretch));
        parts.zip(self.changes.par_chunks(stretch)).for_each(|((impulses, headings), changes)| {
            for ((impulse, heading), change) in impulses.iter_mut().zip(headings).zip(changes) {
                *heading = (change + momentum * *heading).max(-*impulse);
                *impulse += *heading;
            }
        });
    }

    fn end(&mut self, velocities: &mut Vec<Vec4>, impulses: &mut Vec<f32>) -> Result<(), Error> {
        std::mem::swap(velocities, &mut self.pushed);
        std::mem::swap(impulses, &mut self.impulses);
        Ok(())
    }

    fn on_cpu(&mut self) -> Option<&mut CpuKernels> {
        Some(self)
    }
}
