//! The particles' neighbours, and the sums over them that the solves repeat.
//!
//! Eight particles in a row share one list, which has each neighbour of any of them and its weight for all eight. Two
//! thirds of those weights are zero. Even so a sum is faster than over exact lists, since it gathers nothing: each
//! value is read once, for a whole vector.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8, f32x16, f64x8, i32x8, i32x16, u32x8};
use glam::Vec4;

use super::cloud::{BLOCK, Rows};
use super::columns::{load, load_columns, store_columns};
use super::kernel::SmoothingKernel;
use super::search::{Axes, Search};
use crate::constants::{INTERFACE_CONTRAST, PAIR_WEIGHT_UNIT};
use crate::crew;
use crate::simd::{prefetch, vectorised};

/// The particles that share a list.
pub(super) const GROUP: usize = 8;

/// For a group in the bulk. A block starts with this room, since growing to it would leave the heap full of holes.
const USUAL_COUPLES: usize = 48;
/// The lists outgrow the caches, so they are fetched this many couples ahead.
const AHEAD: usize = 32;

pub(super) type Triple<S> = [f32x8<S>; 3];

/// What the vector of a pair is. It is their offset times a weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PairVector {
    /// The kernel's gradient.
    Gradient,
    /// The root of the kernel's slope over the distance, which weighs a viscous force.
    Viscous,
}

/// Two neighbours of a group. Each word has the first's weight in its low half, and the second's in its high half.
#[derive(Clone, Copy, Default)]
pub(super) struct Couple {
    pub others: [u32; 2],
    pub weights: [u32; GROUP],
}

/// Over a particle's neighbours.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct NeighbourSums {
    pub vector: [f32; 3],
    pub weight: f32,
    /// Of the vectors' lengths.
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
        pairs: (SmoothingKernel, PairVector),
        sums: &mut Vec<NeighbourSums>,
    ) {
        self.unit = if pairs.1 == PairVector::Gradient { -PAIR_WEIGHT_UNIT } else { PAIR_WEIGHT_UNIT };
        self.axes.set(positions);
        self.blocks.resize_with(positions.len().div_ceil(BLOCK), Block::default);
        sums.resize(positions.len(), NeighbourSums::default());
        let sorted = (rows, &self.axes, self.unit);
        let blocks = self.blocks.iter_mut();
        crew::map_with(
            blocks.zip(sums.chunks_mut(BLOCK)),
            1,
            Search::new,
            |search, number, (block, sums)| {
                vectorised!(|simd| search.fill(simd, sorted, pairs, (number * BLOCK, block, sums)));
            },
        );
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
            own: self.axes.load(simd, first),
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

/// Eight particles and their neighbours.
pub(super) struct Group<'a, S: Simd> {
    simd: S,
    pub first: usize,
    couples: &'a [Couple],
    pub own: Triple<S>,
    all: [&'a [f32]; 3],
    unit: f32,
}

impl<S: Simd> Group<'_, S> {
    /// The part of `values` that pairs index. With it, the compiler checks each index once.
    #[inline(always)]
    pub fn fitted<'v, T>(&self, values: &'v [T]) -> &'v [T] {
        &values[..self.all[0].len()]
    }

    #[inline(always)]
    fn own_values(&self, values: &[f32]) -> f32x8<S> {
        load(self.simd, &self.fitted(values)[self.first..])
    }

    /// Sums with `add`, which is handed each neighbour, its offsets from the group, and its weights in units.
    #[inline(always)]
    fn fold<const N: usize>(
        &self,
        add: impl Fn(&mut [f32x8<S>; N], usize, Triple<S>, f32x8<S>),
    ) -> [f32x8<S>; N] {
        let [mut even, mut odd] = [[f32x8::splat(self.simd, 0.0); N]; 2];
        for couple in self.couples {
            prefetch::<1, _>(std::ptr::from_ref(couple).wrapping_add(AHEAD));
            let words = u32x8::load_array_ref(self.simd, &couple.weights);
            let [first, second] = couple.others;
            add(
                &mut even,
                first as usize,
                self.offsets(first),
                (words & 0xffff).bitcast::<i32x8<S>>().to_float(),
            );
            add(
                &mut odd,
                second as usize,
                self.offsets(second),
                (words >> 16u32).bitcast::<i32x8<S>>().to_float(),
            );
        }
        for (even, odd) in even.iter_mut().zip(odd) {
            *even = (*even + odd) * self.unit;
        }
        even
    }

    #[inline(always)]
    fn offsets(&self, other: u32) -> Triple<S> {
        let [x, y, z] = self.all;
        let other = other as usize;
        [self.own[0] - x[other], self.own[1] - y[other], self.own[2] - z[other]]
    }

    /// The sum of each pair's weight times the neighbour's value.
    #[inline(always)]
    pub fn weighted(&self, values: &[Vec4]) -> [f32x8<S>; 4] {
        let values = self.fitted(values);
        if size_of::<S::f32s>() == size_of::<f32x16<S>>() {
            return self.weighted_in_pairs(values);
        }
        self.fold(
            #[inline(always)]
            |sums, other, _, weights| {
                let theirs: &[f32; 4] = values[other].as_ref();
                for (sum, part) in sums.iter_mut().zip(theirs) {
                    *sum = weights.mul_add(*part, *sum);
                }
            },
        )
    }

    /// The same to the bit, where a register holds two parts of a value for all eight particles.
    #[inline(always)]
    fn weighted_in_pairs(&self, values: &[Vec4]) -> [f32x8<S>; 4] {
        let simd = self.simd;
        let values: &[[f64; 2]] = bytemuck::cast_slice(values);
        let mut sums = [[f32x16::splat(simd, 0.0); 2]; 2];
        for couple in self.couples {
            prefetch::<1, _>(std::ptr::from_ref(couple).wrapping_add(AHEAD));
            let words = u32x8::load_array_ref(simd, &couple.weights);
            let words = words.combine(words).zip_low(words.combine(words));
            for (half, codes) in [words & 0xffff, words >> 16u32].into_iter().enumerate() {
                let weights: f32x16<S> = codes.bitcast::<i32x16<S>>().to_float();
                for (sum, pair) in sums[half].iter_mut().zip(&values[couple.others[half] as usize]) {
                    *sum = weights.mul_add(f64x8::splat(simd, *pair).bitcast::<f32x16<S>>(), *sum);
                }
            }
        }
        let [even, odd] = sums;
        let (xz, yw) = ((even[0] + odd[0]) * self.unit).deinterleave((even[1] + odd[1]) * self.unit);
        let (x, z) = xz.split();
        let (y, w) = yw.split();
        [x, y, z, w]
    }

    /// The sum of each pair's vector times a `part` of the neighbour's value.
    #[inline(always)]
    pub fn scaled<T>(&self, values: &[T], part: impl Fn(&T) -> f32) -> Triple<S> {
        let values = self.fitted(values);
        self.fold(
            #[inline(always)]
            |sums, other, offsets, weights| add_scaled(sums, offsets, weights * part(&values[other])),
        )
    }

    /// The sum of each pair's vector dotted with the neighbour's.
    #[inline(always)]
    pub fn dotted(&self, values: &[Vec4]) -> f32x8<S> {
        let values = self.fitted(values);
        let [sums] = self.fold(
            #[inline(always)]
            |[sum], other, [x, y, z], weights| {
                let theirs: &[f32; 4] = values[other].as_ref();
                *sum = x.mul_add(theirs[0], y.mul_add(theirs[1], z * theirs[2])).mul_add(weights, *sum);
            },
        );
        sums
    }

    /// The sum of each pair's vector, times its dot with the neighbour's velocity less the particle's. With `BLENDS`, the
    /// fourth part of a velocity is a viscosity, and each term is multiplied by the harmonic mean of the two.
    #[inline(always)]
    pub fn rubbed<const BLENDS: bool>(&self, velocities: &[Vec4]) -> [Vec4; GROUP] {
        let own = self.own_vectors(velocities);
        let velocities = self.fitted(velocities);
        let sums = self.fold(
            #[inline(always)]
            |sums, other, offsets, weights| {
                let theirs: &[f32; 4] = velocities[other].as_ref();
                let relative = [theirs[0] - own[0], theirs[1] - own[1], theirs[2] - own[2]];
                let mut term = dot(offsets, relative) * (weights * weights);
                if BLENDS {
                    term *= own[3] * (2.0 * theirs[3]) / (own[3] + theirs[3]).max(1e-30);
                }
                add_scaled(sums, offsets, term);
            },
        );
        separate([sums[0] * self.unit, sums[1] * self.unit, sums[2] * self.unit])
    }

    #[inline(always)]
    fn own_vectors(&self, values: &[Vec4]) -> [f32x8<S>; 4] {
        load_columns(self.simd, &self.fitted(values)[self.first..])
    }

    /// See [`Kernels::contrast`](super::kernels::Kernels::contrast).
    #[inline(always)]
    pub fn contrast(&self, kinds: &[f32]) -> [Vec4; GROUP] {
        let own = self.own_values(kinds);
        let kinds = self.fitted(kinds);
        let zero = f32x8::splat(self.simd, 0.0);
        separate(self.fold(
            #[inline(always)]
            |sums, other, offsets, weights| {
                add_scaled(sums, offsets, own.simd_eq(kinds[other]).select(zero, weights))
            },
        ))
    }

    /// See [`Kernels::shrink`](super::kernels::Kernels::shrink).
    #[inline(always)]
    pub fn shrink(&self, kernel: &SmoothingKernel, kinds: &[f32], pulls: &[Vec4]) -> [Vec4; GROUP] {
        let kind = self.own_values(kinds);
        let own = self.own_vectors(pulls);
        let zero = f32x8::splat(self.simd, 0.0);
        let is_calm = (own[0].abs() + own[1].abs() + own[2].abs() + own[3].abs()).simd_eq(0.0).all_true();
        separate(self.fold(
            #[inline(always)]
            |sums, other, offsets, weights| {
                let theirs = pulls[other];
                if is_calm && theirs == Vec4::ZERO {
                    return;
                }
                let likeness =
                    kind.simd_eq(kinds[other]).select(zero + 1.0, zero + (1.0 - INTERFACE_CONTRAST));
                let share = weights.simd_gt(0.0).select(likeness * self.unit.recip(), zero);
                let difference = [theirs.x - own[0], theirs.y - own[1], theirs.z - own[2]];
                let [across, along] = kernel.hessians(dot(offsets, offsets).sqrt());
                add_scaled(sums, difference, across * share);
                add_scaled(
                    sums,
                    offsets,
                    (own[3] + theirs.w).mul_add(weights, along * share * dot(offsets, difference)),
                );
            },
        ))
    }
}

#[inline(always)]
pub(super) fn dot<S: Simd>(a: Triple<S>, b: Triple<S>) -> f32x8<S> {
    a[0].mul_add(b[0], a[1].mul_add(b[1], a[2] * b[2]))
}

#[inline(always)]
pub(super) fn add_scaled<S: Simd>(sums: &mut Triple<S>, vectors: Triple<S>, scale: f32x8<S>) {
    for (sum, part) in sums.iter_mut().zip(vectors) {
        *sum = part.mul_add(scale, *sum);
    }
}

#[inline(always)]
fn separate<S: Simd>([x, y, z]: Triple<S>) -> [Vec4; GROUP] {
    let mut vectors = [Vec4::ZERO; GROUP];
    store_columns([x, y, z, f32x8::splat(x.simd, 0.0)], &mut vectors);
    vectors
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
            lists.find(&rows, positions, (kernel, PairVector::Gradient), &mut sums);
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
