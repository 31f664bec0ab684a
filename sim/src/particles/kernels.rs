//! The work that goes over every pair of particles, which any device may do.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::Vec4;

use super::cloud::{BLOCK, Cloud, Rows, STRETCH};
use super::columns::{load, load_columns, store, store_columns};
use super::kernel::SmoothingKernel;
use super::moments::{in_zone, of_impulses, of_velocities};
use super::neighbours::{GROUP, NeighbourSums, Neighbours, PairVector, dot, for_each_group};
use crate::constants::MIN_INVERSE_DIAGONAL;
use crate::crew;
use crate::error::Error;
use crate::report::Report;
use crate::simd::vectorised;

/// Impulses that leave no particle compressing faster than it may. They are found by projected Jacobi sweeps.
#[derive(Default)]
pub struct PressureSystem {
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
pub struct SweepResidual {
    /// The error that is left, and the squared size of its change as an energy.
    pub error: f32,
    pub norm: f32,
}

impl std::iter::Sum for SweepResidual {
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
        pairs: (SmoothingKernel, PairVector),
        sums: &mut Vec<NeighbourSums>,
    ) -> Result<(), Error>;

    /// For each particle, the sum of `vector × (vector · relative velocity)`. If it `blends`, the fourth part of a
    /// velocity is a viscosity, and a pair counts for their harmonic mean.
    fn rub(
        &mut self,
        lists: PairVector,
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
        kernel: SmoothingKernel,
        positions_and_kinds: (&[Vec4], &[f32]),
        pulls: &[Vec4],
        out: &mut [Vec4],
    ) -> Result<(), Error>;

    /// Starts a solve from `impulses`.
    fn begin(&mut self, system: &PressureSystem, velocities: &[Vec4], impulses: &[f32]) -> Result<(), Error>;

    /// Finds the velocities that the present impulses give, and returns the impulses of the wet particles.
    fn push(&mut self, system: &PressureSystem, velocities: &[Vec4]) -> Result<Vec<f32>, Error>;

    /// A sweep at those velocities, where walls compress the wet particles at these rates. Its error is a sum of rates.
    fn sweep(&mut self, system: &PressureSystem, wall_rates: &[f32]) -> Result<SweepResidual, Error>;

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
    /// The [moments](super::moments) of the velocities that the impulses give, and those of the impulses.
    pushed: Vec<Vec4>,
    pressing: Vec<Vec4>,
    impulses: Vec<f32>,
    sources: Vec<f32>,
    changes: Vec<f32>,
    headings: Vec<f32>,
}

impl CpuKernels {
    /// Changes the velocities of the last push, whose fourth parts are not zero.
    pub(super) fn amend(&mut self, change: impl FnOnce(&mut [Vec4])) {
        change(&mut self.pushed);
        crew::map(self.pushed.chunks_mut(STRETCH), 1, |part, pushed| {
            vectorised!(|simd| {
                for (at, pushed) in (part * STRETCH..).step_by(GROUP).zip(pushed.chunks_mut(GROUP)) {
                    let ([x, y, z, _], places) =
                        (load_columns(simd, pushed), self.gradients.axes.load(simd, at));
                    store_columns(of_velocities(in_zone(places), [x, y, z]), pushed);
                }
            });
        });
    }
}

impl Kernels for CpuKernels {
    fn search(
        &mut self,
        (rows, cloud): (&Rows, &Cloud),
        pairs: (SmoothingKernel, PairVector),
        sums: &mut Vec<NeighbourSums>,
    ) -> Result<(), Error> {
        let lists = if pairs.1 == PairVector::Viscous { &mut self.links } else { &mut self.gradients };
        lists.find(rows, &cloud.positions, pairs, sums);
        Ok(())
    }

    fn rub(
        &mut self,
        lists: PairVector,
        blends: bool,
        velocities: &[Vec4],
        out: &mut [Vec4],
    ) -> Result<(), Error> {
        let lists = if lists == PairVector::Viscous { &self.links } else { &self.gradients };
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
        kernel: SmoothingKernel,
        (_, kinds): (&[Vec4], &[f32]),
        pulls: &[Vec4],
        out: &mut [Vec4],
    ) -> Result<(), Error> {
        for_each_group!(self.gradients, out, |simd, group| group.shrink(&kernel, kinds, pulls));
        Ok(())
    }

    fn begin(&mut self, system: &PressureSystem, velocities: &[Vec4], impulses: &[f32]) -> Result<(), Error> {
        let Self { gradients, pushed, pressing, impulses: own, sources, changes, headings, .. } = self;
        [pushed, &mut *pressing].into_iter().for_each(|values| values.resize(velocities.len(), Vec4::ZERO));
        let [own, sources, _, headings] = [own, sources, changes, headings].map(|values| {
            values.resize(velocities.len(), 0.0);
            values.chunks_mut(STRETCH)
        });
        let parts = own.zip(sources).zip(headings).zip(pressing.chunks_mut(STRETCH));
        crew::map(parts, 1, |part, (((own, sources), headings), pressing)| {
            let first = part * STRETCH;
            own.copy_from_slice(&impulses[first..][..own.len()]);
            sources.copy_from_slice(&system.sources[first..][..own.len()]);
            headings.fill(0.0);
            press(gradients, first, own, pressing);
        });
        Ok(())
    }

    fn push(&mut self, system: &PressureSystem, velocities: &[Vec4]) -> Result<Vec<f32>, Error> {
        let impulses = &self.impulses[..];
        let pressing = &self.pressing[..];
        let is_pressed = impulses.iter().any(|&impulse| impulse != 0.0);
        crew::map(self.pushed.chunks_mut(BLOCK), 1, |block, pushed| {
            vectorised!(|simd| {
                for (within, pushed) in pushed.chunks_mut(GROUP).enumerate() {
                    let group = self.gradients.group(simd, block, within);
                    let (at, places) = (group.first, in_zone(group.own));
                    let [x, y, z, _] = load_columns(simd, &velocities[at..]);
                    let mut velocity = [x, y, z];
                    if is_pressed {
                        let own = load_columns(simd, &system.gradients[at..]);
                        let (impulse, sums) = (load(simd, &impulses[at..]), group.pressed(places, pressing));
                        for axis in 0..3 {
                            velocity[axis] -= own[axis].mul_add(impulse, sums[axis]) * own[3];
                        }
                    }
                    store_columns(of_velocities(places, velocity), pushed);
                }
            });
        });
        Ok(system.wet.iter().map(|&at| impulses[at as usize]).collect())
    }

    fn sweep(&mut self, system: &PressureSystem, wall_rates: &[f32]) -> Result<SweepResidual, Error> {
        for (&at, rate) in system.wet.iter().zip(wall_rates) {
            self.sources[at as usize] = system.sources[at as usize] + rate;
        }
        let pushed = &self.pushed[..];
        let impulses = &self.impulses[..];
        let sources = &self.sources[..];
        let sweeps = crew::map(self.changes.chunks_mut(BLOCK), 1, |block, changes| {
            vectorised!(|simd| {
                let [zero, mut error, mut norm] = [f32x8::splat(simd, 0.0); 3];
                for (within, changes) in changes.chunks_mut(GROUP).enumerate() {
                    let group = self.gradients.group(simd, block, within);
                    let (at, places) = (group.first, in_zone(group.own));
                    let [x, y, z, _] = load_columns(simd, &system.gradients[at..]);
                    let [u, v, w, _] = load_columns(simd, &pushed[at..]);
                    let own = dot([x, y, z], [u, v, w]) + load(simd, &sources[at..]);
                    let (rate, gain) =
                        (own - group.compressed(places, pushed), load(simd, &system.gains[at..]));
                    let rate = gain.simd_gt(0.0).select(rate, zero);
                    let change = (gain * rate).max(-load(simd, &impulses[at..]));
                    (error, norm) =
                        (error + rate.max(0.0), norm + change * change / gain.max(MIN_INVERSE_DIAGONAL));
                    store(change, changes);
                }
                SweepResidual { error: error.reduce_sum(), norm: norm.reduce_sum() }
            })
        });
        Ok(sweeps.into_iter().sum())
    }

    fn advance(&mut self, momentum: f32) {
        let parts = self.impulses.chunks_mut(STRETCH).zip(self.headings.chunks_mut(STRETCH));
        crew::map(
            parts.zip(self.pressing.chunks_mut(STRETCH)),
            1,
            |part, ((impulses, headings), pressing)| {
                let changes = &self.changes[part * STRETCH..];
                for ((impulse, heading), change) in impulses.iter_mut().zip(headings).zip(changes) {
                    *heading = (change + momentum * *heading).max(-*impulse);
                    *impulse += *heading;
                }
                press(&self.gradients, part * STRETCH, impulses, pressing);
            },
        );
    }

    fn end(&mut self, velocities: &mut Vec<Vec4>, impulses: &mut Vec<f32>) -> Result<(), Error> {
        crew::map(self.pushed.chunks_mut(STRETCH), 1, |_, pushed| {
            pushed.iter_mut().for_each(|own| own.w = 0.0)
        });
        std::mem::swap(velocities, &mut self.pushed);
        std::mem::swap(impulses, &mut self.impulses);
        Ok(())
    }

    fn on_cpu(&mut self) -> Option<&mut CpuKernels> {
        Some(self)
    }
}

/// Sets the moments of the `impulses` of the particles from `first` on.
fn press(lists: &Neighbours, first: usize, impulses: &[f32], moments: &mut [Vec4]) {
    vectorised!(|simd| {
        for (at, moments) in (0..).step_by(GROUP).zip(moments.chunks_mut(GROUP)) {
            let places = in_zone(lists.axes.load(simd, first + at));
            store_columns(of_impulses(places, load(simd, &impulses[at..])), moments);
        }
    });
}
