//! The sums over neighbours that the solves repeat, for eight particles at once.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8, f32x16, f64x8, i32x8, i32x16, u32x8};
use glam::Vec4;

use super::columns::{load_columns, store_columns};
use super::neighbours::{Couple, GROUP, Triple};
use crate::constants::INTERFACE_CONTRAST;
use crate::simd::prefetch;

/// The lists outgrow the caches, so they are fetched this many couples ahead.
const PREFETCH_DISTANCE: usize = 32;

/// Eight particles and their neighbours.
pub(super) struct Group<'a, S: Simd> {
    pub simd: S,
    /// The index of the first of the eight.
    pub first: usize,
    pub couples: &'a [Couple],
    pub positions: Triple<S>,
    /// Every particle's coordinates, by axis.
    pub all: [&'a [f32]; 3],
    /// What turns a stored weight into a real one.
    pub unit: f32,
}

impl<S: Simd> Group<'_, S> {
    /// The part of `values` that pairs index. With it, the compiler checks each index once.
    #[inline(always)]
    pub fn fitted<'v, T>(&self, values: &'v [T]) -> &'v [T] {
        &values[..self.all[0].len()]
    }

    /// Sums with `add`, which is handed each neighbour, its offsets from the group, and its weights in units.
    #[inline(always)]
    fn fold<const N: usize>(
        &self,
        add: impl Fn(&mut [f32x8<S>; N], usize, Triple<S>, f32x8<S>),
    ) -> [f32x8<S>; N] {
        let [mut even, mut odd] = [[f32x8::splat(self.simd, 0.0); N]; 2];
        for couple in self.couples {
            prefetch::<1, _>(std::ptr::from_ref(couple).wrapping_add(PREFETCH_DISTANCE));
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

    /// Like [`Self::fold`], for so many sums that there are no registers to keep two sets of them.
    #[inline(always)]
    pub fn fold_narrow<const N: usize>(
        &self,
        add: impl Fn(&mut [f32x8<S>; N], usize, Triple<S>, f32x8<S>),
    ) -> [f32x8<S>; N] {
        let mut sums = [f32x8::splat(self.simd, 0.0); N];
        for couple in self.couples {
            prefetch::<1, _>(std::ptr::from_ref(couple).wrapping_add(PREFETCH_DISTANCE));
            let words = u32x8::load_array_ref(self.simd, &couple.weights);
            let [first, second] = couple.others;
            add(
                &mut sums,
                first as usize,
                self.offsets(first),
                (words & 0xffff).bitcast::<i32x8<S>>().to_float(),
            );
            add(
                &mut sums,
                second as usize,
                self.offsets(second),
                (words >> 16u32).bitcast::<i32x8<S>>().to_float(),
            );
        }
        for sum in &mut sums {
            *sum *= self.unit;
        }
        sums
    }

    #[inline(always)]
    fn offsets(&self, other: u32) -> Triple<S> {
        let [x, y, z] = self.all;
        let other = other as usize;
        [self.positions[0] - x[other], self.positions[1] - y[other], self.positions[2] - z[other]]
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
                let neighbour: &[f32; 4] = values[other].as_ref();
                for (sum, part) in sums.iter_mut().zip(neighbour) {
                    *sum = weights.mul_add(*part, *sum);
                }
            },
        )
    }

    /// [`Self::weighted`] to the bit, for registers that hold two parts of a value for all eight particles.
    #[inline(always)]
    fn weighted_in_pairs(&self, values: &[Vec4]) -> [f32x8<S>; 4] {
        let simd = self.simd;
        let values: &[[f64; 2]] = bytemuck::cast_slice(values);
        let mut sums = [[f32x16::splat(simd, 0.0); 2]; 2];
        for couple in self.couples {
            prefetch::<1, _>(std::ptr::from_ref(couple).wrapping_add(PREFETCH_DISTANCE));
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
        let low = (even[0] + odd[0]) * self.unit;
        let high = (even[1] + odd[1]) * self.unit;
        let (xz, yw) = low.deinterleave(high);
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
                let neighbour: &[f32; 4] = values[other].as_ref();
                *sum =
                    x.mul_add(neighbour[0], y.mul_add(neighbour[1], z * neighbour[2])).mul_add(weights, *sum);
            },
        );
        sums
    }

    /// See [`Kernels::viscous_laplacian`](super::kernels::Kernels::viscous_laplacian).
    #[inline(always)]
    pub fn viscous_laplacian<const VARIES: bool>(&self, velocities: &[Vec4]) -> [Vec4; GROUP] {
        let velocity = self.group_vectors(velocities);
        let velocities = self.fitted(velocities);
        let sums = self.fold(
            #[inline(always)]
            |sums, other, offsets, weights| {
                let neighbour: &[f32; 4] = velocities[other].as_ref();
                let relative =
                    [neighbour[0] - velocity[0], neighbour[1] - velocity[1], neighbour[2] - velocity[2]];
                let mut term = dot(offsets, relative) * (weights * weights);
                if VARIES {
                    term *= velocity[3] * (2.0 * neighbour[3]) / (velocity[3] + neighbour[3]).max(1e-30);
                }
                add_scaled(sums, offsets, term);
            },
        );
        separate([sums[0] * self.unit, sums[1] * self.unit, sums[2] * self.unit])
    }

    #[inline(always)]
    pub fn group_vectors(&self, values: &[Vec4]) -> [f32x8<S>; 4] {
        load_columns(self.simd, &self.fitted(values)[self.first..])
    }

    /// See [`Kernels::cohesion`](super::kernels::Kernels::cohesion).
    #[inline(always)]
    pub fn cohesion(&self, attracted: &[[f32; 2]]) -> [Vec4; GROUP] {
        let attracted = self.fitted(attracted);
        let mut own = [[0.0; GROUP]; 2];
        for (lane, &[root, colour]) in attracted[self.first..].iter().take(GROUP).enumerate() {
            (own[0][lane], own[1][lane]) = (root, colour);
        }
        let roots = f32x8::load_array(self.simd, own[0]);
        let colours = f32x8::load_array(self.simd, own[1]);
        let across = roots * (1.0 - INTERFACE_CONTRAST);
        separate(self.fold(
            #[inline(always)]
            |sums, other, offsets, weights| {
                let [root, colour] = attracted[other];
                add_scaled(sums, offsets, colours.simd_eq(colour).select(roots, across) * root * weights)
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
pub(super) fn separate<S: Simd>([x, y, z]: Triple<S>) -> [Vec4; GROUP] {
    let mut vectors = [Vec4::ZERO; GROUP];
    store_columns([x, y, z, f32x8::splat(x.simd, 0.0)], &mut vectors);
    vectors
}
