//! Each particle's neighbours in 12 bytes a pair, and the sums over them that the solves repeat.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x4, f32x8, i16x16};
use glam::Vec4;
use rayon::prelude::*;

use super::cloud::{BLOCK, Rows};
use super::kernel::Kernel;
use super::search::{Axes, Search};
use crate::simd::{prefetch, vectorised};

/// Of a pair's vector. Both particles round it alike, so what one gains the other loses.
pub const UNIT: f32 = 1.0 / 16384.0;

/// For a particle in the bulk. A block starts with this room, since growing to it would leave the heap full of holes.
const USUAL_QUADS: usize = 9;

/// What the vector of a pair is. It lies along the line between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vectors {
    /// The kernel's gradient.
    Gradients,
    /// The root of the kernel's slope over the distance, which weighs a viscous force.
    Links,
}

/// Four neighbours. The particle itself pads the last, with a vector of zero.
#[derive(Clone, Copy, Default)]
pub(super) struct Quad {
    pub others: [u32; 4],
    pub vectors: [i16; 16],
}

/// Over a particle's neighbours.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Sums {
    pub vector: [f32; 3],
    pub weight: f32,
    /// Of the vectors' lengths.
    pub squares: f32,
    pub count: u32,
}

/// The lists of some particles in a row.
#[derive(Default)]
pub(super) struct Block {
    /// Those past the last end are left from earlier steps.
    quads: Vec<Quad>,
    ends: Vec<u32>,
}

impl Block {
    pub fn clear(&mut self) {
        self.ends.clear();
        self.ends.push(0);
    }

    fn used(&self) -> usize {
        self.ends[self.ends.len() - 1] as usize
    }

    /// Room for a particle's `count` neighbours, in an even number of quads.
    #[inline(always)]
    pub fn extend(&mut self, count: usize) -> &mut [Quad] {
        let (from, to) = (self.used(), self.used() + 2 * count.div_ceil(8));
        if to > self.quads.len() {
            // Doubling would waste up to half of the solver's memory.
            let roomy = (to + to / 8).max(USUAL_QUADS * BLOCK);
            self.quads.reserve_exact(roomy - self.quads.len());
            self.quads.resize(roomy, Quad::default());
        }
        prefetch::<7, _>(self.quads.as_ptr().wrapping_add(to + 16));
        &mut self.quads[from..to]
    }

    #[inline(always)]
    pub fn end(&mut self, count: usize) {
        self.ends.push((self.used() + count.div_ceil(4)) as u32);
    }

    #[inline(always)]
    pub fn list(&self, particle: usize) -> List<'_> {
        // The lists outgrow the caches. Asking for them early makes a pressure solve about a fifth faster.
        prefetch::<6, _>(self.quads.as_ptr().wrapping_add(self.ends[particle] as usize + 32));
        List(&self.quads[self.ends[particle] as usize..self.ends[particle + 1] as usize])
    }
}

#[derive(Default)]
pub(super) struct Neighbours {
    pub blocks: Vec<Block>,
    axes: Axes,
}

impl Neighbours {
    pub fn find(&mut self, rows: &Rows, positions: &[Vec4], pairs: (Kernel, Vectors), sums: &mut Vec<Sums>) {
        self.axes.set(positions);
        self.blocks.resize_with(positions.len().div_ceil(BLOCK), Block::default);
        sums.resize(positions.len(), Sums::default());
        let (sorted, blocks) = ((rows, &self.axes, positions), self.blocks.par_iter_mut());
        blocks.zip(sums.par_chunks_mut(BLOCK)).enumerate().with_min_len(4).for_each_init(
            Search::new,
            |search, (number, (block, sums))| {
                vectorised!(|simd| search.fill(simd, sorted, pairs, (number * BLOCK, block, sums)));
            },
        );
    }

    /// The neighbours of a particle.
    pub fn of(&self, particle: usize) -> impl Iterator<Item = usize> {
        self.blocks[particle / BLOCK].list(particle % BLOCK).others().filter(move |&other| other != particle)
    }
}

/// Sets each of `$out` to `$value`, given the particle's place and its list.
macro_rules! for_each_list {
    ($neighbours:expr, $out:expr, |$simd:ident, $at:ident, $list:ident| $value:expr) => {
        $neighbours.blocks.par_iter().zip($out.par_chunks_mut(BLOCK)).enumerate().for_each(
            |(number, (block, out))| {
                $crate::simd::vectorised!(|$simd| {
                    for (within, out) in out.iter_mut().enumerate() {
                        let ($at, $list) = (number * BLOCK + within, block.list(within));
                        *out = $value;
                    }
                })
            },
        )
    };
}
pub(super) use for_each_list;

/// One particle's neighbours.
#[derive(Clone, Copy)]
pub(super) struct List<'a>(&'a [Quad]);

impl List<'_> {
    /// The sum of each pair's vector times the neighbour's value.
    #[inline(always)]
    pub fn scaled<S: Simd>(self, simd: S, values: &[f32]) -> Vec4 {
        let mut sums = [f32x8::splat(simd, 0.0); 2];
        for quad in self.0 {
            for (half, vectors) in quad.unpacked(simd).into_iter().enumerate() {
                let low = f32x4::splat(simd, values[quad.others[2 * half] as usize]);
                let high = f32x4::splat(simd, values[quad.others[2 * half + 1] as usize]);
                sums[half] = vectors.mul_add(low.combine(high), sums[half]);
            }
        }
        total(sums) * UNIT
    }

    /// The sum of each pair's vector dotted with the neighbour's.
    #[inline(always)]
    pub fn dotted<S: Simd>(self, simd: S, values: &[Vec4]) -> f32 {
        let mut sums = [f32x8::splat(simd, 0.0); 2];
        for quad in self.0 {
            for (half, vectors) in quad.unpacked(simd).into_iter().enumerate() {
                sums[half] = vectors.mul_add(quad.gathered(simd, half, values), sums[half]);
            }
        }
        total(sums).element_sum() * UNIT
    }

    /// The sum of each pair's vector, times its dot with the neighbour's velocity less `own`. With `BLENDS`, the fourth
    /// part of a velocity is a viscosity, and each term is multiplied by the harmonic mean of the two.
    #[inline(always)]
    pub fn rubbed<S: Simd, const BLENDS: bool>(self, simd: S, own: Vec4, velocities: &[Vec4]) -> Vec4 {
        let (viscosity, own) = (own.w, f32x4::load_array(simd, own.to_array()));
        let (own, mut sums) = (own.combine(own), [f32x8::splat(simd, 0.0); 2]);
        for quad in self.0 {
            for (half, vectors) in quad.unpacked(simd).into_iter().enumerate() {
                let others = quad.gathered(simd, half, velocities);
                let terms = vectors * (others - own);
                let terms = terms + terms.slide_within_blocks::<2>(terms);
                let mut dots = terms + terms.slide_within_blocks::<1>(terms);
                if BLENDS {
                    let theirs = f32x4::splat(simd, others[3]).combine(f32x4::splat(simd, others[7]));
                    dots *= theirs * (2.0 * viscosity) / (theirs + viscosity);
                }
                sums[half] = vectors.mul_add(dots, sums[half]);
            }
        }
        total(sums) * (UNIT * UNIT)
    }

    /// The sum of a term, given each neighbour and the pair's vector.
    #[inline(always)]
    pub fn sum(self, term: impl Fn(usize, Vec4) -> Vec4) -> Vec4 {
        let mut sum = Vec4::ZERO;
        for quad in self.0 {
            for (&other, &[x, y, z, _]) in quad.others.iter().zip(quad.vectors.as_chunks().0) {
                sum += term(other as usize, Vec4::new(x.into(), y.into(), z.into(), 0.0) * UNIT);
            }
        }
        sum
    }

    /// With the padding.
    #[inline(always)]
    pub fn others(self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|quad| quad.others).map(|other| other as usize)
    }
}

impl Quad {
    #[inline(always)]
    fn unpacked<S: Simd>(&self, simd: S) -> [f32x8<S>; 2] {
        let (low, high) = i16x16::load_array_ref(simd, &self.vectors).widen();
        [low.to_float(), high.to_float()]
    }

    #[inline(always)]
    fn gathered<S: Simd>(&self, simd: S, half: usize, values: &[Vec4]) -> f32x8<S> {
        let low = f32x4::load_array_ref(simd, values[self.others[2 * half] as usize].as_ref());
        low.combine(f32x4::load_array_ref(simd, values[self.others[2 * half + 1] as usize].as_ref()))
    }
}

#[inline(always)]
fn total<S: Simd>([first, second]: [f32x8<S>; 2]) -> Vec4 {
    let (low, high) = (first + second).split();
    Vec4::from_array((low + high).to_array())
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::super::cloud::{Cloud, Tag};
    use super::*;

    #[test]
    fn the_lists_have_what_trying_every_pair_finds() {
        let mut random = fastrand::Rng::with_seed(6);
        for (kernel, width) in [(Kernel::SPLINE, 2.0), (Kernel::quadratic(3.5, false), 1.75)] {
            let (mut cloud, mut rows, mut sums) = (Cloud::default(), Rows::new(width), Vec::new());
            for at in 0..1200 {
                let point =
                    Vec3::new(random.f32(), random.f32(), random.f32()) * Vec3::new(20.0, 7.0, 8.0) - 4.0;
                cloud.push(if at == 7 { Vec3::splat(-2e5) } else { point }, Vec3::ZERO, Tag::default());
            }
            rows.sort(&mut cloud);
            let (mut lists, positions) = (Neighbours::default(), &cloud.positions);
            lists.find(&rows, positions, (kernel, Vectors::Gradients), &mut sums);
            for (at, sums) in sums.iter().enumerate() {
                let apart = |other: usize| positions[at].distance(positions[other]);
                let wanted = (0..1200).filter(|&other| other != at && apart(other) < kernel.reach);
                assert!(lists.of(at).eq(wanted.clone()), "particle {at}");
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
