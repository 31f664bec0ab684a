//! The particles' neighbour lists.
//!
//! Eight particles in a row share one list, which has each neighbour of any of them and its weight for all eight. Two
//! thirds of those weights are zero. Even so a sum is faster than over exact lists, since it gathers nothing: each
//! value is read once, for a whole vector.

use fearless_simd::{Simd, f32x8};
use glam::Vec4;

use super::cloud::{BLOCK, Rows};
use super::kernel::SmoothingKernel;
use super::pair_sums::{Group, separate};
use super::search::{Axes, Query, Search};
use crate::constants::PAIR_WEIGHT_UNIT;
use crate::crew;
use crate::simd::vectorised;

/// The particles that share a list.
pub(super) const GROUP: usize = 8;

/// The length of a list in the bulk. A block starts with this room, since
/// growing to it would leave the heap full of holes.
const USUAL_COUPLES: usize = 48;

pub(super) type Triple<S> = [f32x8<S>; 3];

/// The vector that a list stores for each pair, as a weight that multiplies their offset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PairVector {
    /// `∇Wᵢⱼ`.
    Gradient,
    /// The unit offset times `√(|W′| / r)`. Its outer product with itself weighs a viscous force.
    Viscous,
    /// `∇Wᵢⱼ` of the wide kernel by which particles attract each other.
    Cohesive,
}

/// Two neighbours of a group. Each word has the first's weight in its low half, and the second's in its high half.
#[derive(Clone, Copy, Default)]
pub(super) struct Couple {
    pub others: [u32; 2],
    pub weights: [u32; GROUP],
}

/// Sums over a particle's neighbours.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct NeighbourSums {
    /// The sum of the pairs' vectors.
    pub vector: [f32; 3],
    /// `Σ Wᵢⱼ`.
    pub weight: f32,
    /// The sum of the vectors' squared lengths.
    pub squares: f32,
    pub count: u32,
}

/// The lists of some groups in a row.
#[derive(Default)]
pub(super) struct Block {
    /// Those past `used` are left from earlier steps.
    couples: Vec<Couple>,
    used: usize,
    ends: Vec<u32>,
}

impl Block {
    pub fn clear(&mut self) {
        self.used = 0;
        self.ends.clear();
        self.ends.push(0);
    }

    /// Lengthens the last group's list.
    #[inline(always)]
    pub fn extend(&mut self, count: usize) -> &mut [Couple] {
        let from = self.used;
        let to = self.used + count;
        if to > self.couples.len() {
            // Doubling would waste up to half of the lists' memory.
            let roomy = (to + to / 8).max(USUAL_COUPLES * BLOCK / GROUP);
            self.couples.reserve_exact(roomy - self.couples.len());
            self.couples.resize(roomy, Couple::default());
        }
        self.used = to;
        &mut self.couples[from..to]
    }

    pub fn end_group(&mut self) {
        self.ends.push(self.used as u32);
    }

    #[inline(always)]
    fn list(&self, group: usize) -> &[Couple] {
        &self.couples[self.ends[group] as usize..self.ends[group + 1] as usize]
    }
}

#[derive(Default)]
pub(super) struct Neighbours {
    blocks: Vec<Block>,
    pub axes: Axes,
    /// What turns a stored weight into a real one. A gradient points against the offset.
    unit: f32,
}

/// Sets `$out`, which has a value for each particle, from each group's eight `$values`.
macro_rules! for_each_group {
    ($neighbours:expr, $out:expr, |$simd:ident, $group:ident| $values:expr) => {
        _ = $crate::crew::map($out.chunks_mut(BLOCK), 1, |block, out| {
            $crate::simd::vectorised!(|$simd| {
                for (within, out) in out.chunks_mut(GROUP).enumerate() {
                    let $group = $neighbours.group($simd, block, within);
                    out.iter_mut().zip($values).for_each(|(out, value)| *out = value);
                }
            })
        })
    };
}
pub(super) use for_each_group;

impl Neighbours {
    pub fn find(
        &mut self,
        rows: &Rows,
        positions: &[Vec4],
        kernel: SmoothingKernel,
        vector: PairVector,
        sums: &mut Vec<NeighbourSums>,
    ) {
        self.unit = if vector == PairVector::Viscous { PAIR_WEIGHT_UNIT } else { -PAIR_WEIGHT_UNIT };
        self.axes.set(positions);
        self.blocks.resize_with(positions.len().div_ceil(BLOCK), Block::default);
        sums.resize(positions.len(), NeighbourSums::default());
        let query = Query { rows, axes: &self.axes, unit: self.unit, kernel, vector };
        let blocks = self.blocks.iter_mut();
        crew::map_with(
            blocks.zip(sums.chunks_mut(BLOCK)),
            1,
            Search::new,
            |search, number, (block, sums)| {
                vectorised!(|simd| search.fill(simd, query, number * BLOCK, block, sums));
            },
        );
    }

    /// See [`Kernels::part`](super::kernels::Kernels::part).
    pub fn part(&mut self, pairs: &[[u32; 2]]) {
        crew::map(self.blocks.iter_mut(), 1, |number, block| {
            let [from, to] = [number, number + 1]
                .map(|block| pairs.partition_point(|pair| (pair[0] as usize) < block * BLOCK));
            for &[particle, parted] in &pairs[from..to] {
                let group = particle as usize % BLOCK / GROUP;
                for couple in &mut block.couples[block.ends[group] as usize..block.ends[group + 1] as usize] {
                    let kept = |other: u32, half: u32| if other == parted { 0 } else { half };
                    couple.weights[particle as usize % GROUP] &=
                        kept(couple.others[0], 0xffff) | kept(couple.others[1], 0xffff_0000);
                }
            }
        });
    }

    /// The neighbours of a particle.
    pub fn of(&self, particle: usize) -> impl Iterator<Item = usize> {
        let couples = self.blocks[particle / BLOCK].list(particle % BLOCK / GROUP).iter();
        let weighed = couples.flat_map(move |Couple { others, weights }| {
            [(others[0], weights[particle % GROUP] & 0xffff), (others[1], weights[particle % GROUP] >> 16)]
        });
        weighed.filter(|(_, weight)| *weight > 0).map(|(other, _)| other as usize)
    }

    #[inline(always)]
    pub fn group<S: Simd>(&self, simd: S, block: usize, within: usize) -> Group<'_, S> {
        let first = block * BLOCK + within * GROUP;
        let couples = self.blocks[block].list(within);
        Group {
            simd,
            first,
            couples,
            positions: self.axes.load(simd, first),
            all: self.axes.real(),
            unit: self.unit,
        }
    }

    /// Sets `out` to what `finish` makes of each particle's place and its [`Group::scaled`].
    pub fn scale(&self, values: &[f32], out: &mut [Vec4], finish: impl Fn(usize, Vec4) -> Vec4 + Sync) {
        crew::map(out.chunks_mut(BLOCK), 1, |block, out| {
            vectorised!(|simd| {
                for (within, out) in out.chunks_mut(GROUP).enumerate() {
                    let group = self.group(simd, block, within);
                    let sums = separate(group.scaled(values, |&value| value));
                    for (lane, (out, sum)) in out.iter_mut().zip(sums).enumerate() {
                        *out = finish(group.first + lane, sum);
                    }
                }
            });
        });
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::super::cloud::{Cloud, Tag};
    use super::*;

    #[test]
    fn the_lists_have_what_trying_every_pair_finds() {
        let mut random = fastrand::Rng::with_seed(6);
        for (kernel, width) in
            [(SmoothingKernel::SPLINE, 2.0), (SmoothingKernel::quadratic(3.5, false), 1.75)]
        {
            let mut cloud = Cloud::default();
            let mut rows = Rows::new(width);
            let mut sums = Vec::new();
            for at in 0..1200 {
                let point =
                    Vec3::new(random.f32(), random.f32(), random.f32()) * Vec3::new(20.0, 7.0, 8.0) - 4.0;
                cloud.push(if at == 7 { Vec3::splat(-2e5) } else { point }, Vec3::ZERO, Tag::default());
            }
            rows.sort(&mut cloud);
            let mut lists = Neighbours::default();
            let positions = &cloud.positions;
            lists.find(&rows, positions, kernel, PairVector::Gradient, &mut sums);
            for (at, sums) in sums.iter().enumerate() {
                let apart = |other: usize| positions[at].distance(positions[other]);
                let wanted = (0..1200).filter(|&other| other != at && apart(other) < kernel.reach);
                let found: Vec<usize> = lists.of(at).collect();
                let counts = |other: &usize| kernel.slope(apart(*other)) / apart(*other) < -PAIR_WEIGHT_UNIT;
                assert!(
                    wanted.clone().filter(counts).eq(found.iter().copied().filter(counts)),
                    "particle {at}"
                );
                assert!(found.iter().all(|&other| apart(other) < kernel.reach));
                assert_eq!(sums.count as usize, wanted.clone().count());
                let slope = |other: usize| {
                    (positions[at] - positions[other]).truncate() * kernel.slope(apart(other)) / apart(other)
                };
                assert!(wanted.clone().map(slope).sum::<Vec3>().distance(sums.vector.into()) < 2e-3);
                assert!(
                    (wanted.map(|other| kernel.weight(apart(other))).sum::<f32>() - sums.weight).abs() < 1e-5
                );
            }
        }
    }
}
