//! The transfer from particles to the grid (P2G).
//!
//! `u_f = Σ w_p (v_p + c_p · (x_f − x_p)) / Σ w_p`,
//!
//! where `u_f` is the velocity on the face at `x_f`, and a particle at `x_p` has the trilinear weight `w_p`
//! and the velocity `v_p` across that face. `c_p` is its gradient under APIC (Jiang et al. 2015), and zero
//! otherwise. A cell's density is `Σ w_p` at its centre, over the particles in a full cell.
//!
//! Each particle adds two vectors, each with its weight and momentum for four of the samples around it, to
//! the squares between those samples. Squares fold into a block of samples, and blocks sum into tiles in a
//! fixed order. No two threads write to one place, so the result does not depend on their number.
//!
//! Particles near thin walls are left out of that, and added one by one with the weights of their [`Nook`].

use std::ops::Range;

use fearless_simd::{Simd, f32x4, f32x8, prelude::*};
use glam::{IVec3, Vec4};

use super::particles::{Bucket, GRADIENT, Particles, VELOCITY};
use super::stencil::{CENTRES, Placement, Stencil};
use crate::constants::NEIGHBOUR_SHARE;
use crate::crew::{self, Schedule};
use crate::grid::{BLOCK, BLOCK_EDGE, Domain, EDGE, Field, SLOTS, Tiles, block_index, slot_offset};
use crate::simd::{Lanes, WIDTH, floats, floats_mut, prefetch, vectorised};
use crate::walls::{Layers, Nook, Siding, Sidings};

/// A power of two, so that masking an index spares the bounds check.
const BASES: usize = BLOCK.next_power_of_two();

/// Weight and momentum at each sample.
type Block = [[f32; 2]; BLOCK];

/// Weight and momentum at four samples across X: by y, then by z.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C, align(32))]
struct Square([f32; 8]);

/// One for each lowest sample, after a row of zeros.
type Squares = [Square; BLOCK_EDGE + BASES + 1];

/// What the particles give to the grid. Masses are shares of a full cell's.
pub(crate) struct Splat {
    pub velocity: [Field; 3],
    pub face_masses: [Field; 3],
    /// The mass at each centre.
    pub density: Field,
}

/// Particles, and the grid that they go to. `tiles` must include every tile that they reach.
#[derive(Clone, Copy)]
pub(crate) struct ToGrid<'a> {
    pub particles: &'a Particles,
    pub domain: &'a Domain,
    pub tiles: &'a Tiles,
    pub sidings: &'a Sidings,
}

impl<'a> ToGrid<'a> {
    /// With no thin walls.
    pub fn new(particles: &'a Particles, domain: &'a Domain, tiles: &'a Tiles) -> Self {
        Self { particles, domain, tiles, sidings: Sidings::none() }
    }

    pub fn all(self) -> Splat {
        let blocks = blocks(self, [0, 1, 2, CENTRES], VELOCITY);
        let density = self.summed_density(&blocks, CENTRES);
        let [[x, mass_x], [y, mass_y], [z, mass_z]] = self.means(&blocks, VELOCITY);
        Splat { velocity: [x, y, z], face_masses: [mass_x, mass_y, mass_z], density }
    }

    /// Transfers the three channels from `first` on to the faces.
    pub fn vector(self, first: usize) -> [Field; 3] {
        self.means(&blocks(self, [0, 1, 2], first), first).map(|[mean, _]| mean)
    }

    pub fn density(self) -> Field {
        self.summed_density(&blocks(self, [CENTRES], VELOCITY), 0)
    }

    fn nooks(self) -> impl Iterator<Item = (&'a Bucket, &'a Nook, &'a [Siding])> {
        let buckets = self.particles.buckets().iter().enumerate();
        buckets.flat_map(move |(index, bucket)| {
            self.sidings.of_bucket(index).nooks().map(move |(nook, members)| (bucket, nook, members))
        })
    }

    fn summed_density(self, blocks: &[Vec<Block>], set: usize) -> Field {
        let [mut density] = collect(blocks, set, self.domain, self.tiles);
        let share = self.domain.particles_per_cell().recip();
        for (_, nook, members) in self.nooks() {
            let weights = members.iter().map(|siding| nook.centre_weights(siding.offset));
            let sums =
                weights.fold([Vec4::ZERO; 2], |[low, high], [a, b]| [low + share * a, high + share * b]);
            nook.add_to_centres(self.tiles, &mut density, sums);
        }
        density
    }

    /// For the faces across each axis: the weighted mean of the vector from channel `first` on, and the weight.
    fn means(self, blocks: &[Vec<Block>], first: usize) -> [[Field; 2]; 3] {
        let mut sums = [0, 1, 2].map(|axis| collect(blocks, axis, self.domain, self.tiles));
        if !self.sidings.is_empty() {
            crew::map(sums.iter_mut(), 1, |axis, sums| self.add_sided(axis, first, sums));
        }
        sums.map(|sums| mean(sums, self.tiles))
    }

    fn add_sided(self, axis: usize, first: usize, [weights, momenta]: &mut [Field; 2]) {
        let share = self.domain.particles_per_cell().recip();
        for (bucket, nook, members) in self.nooks() {
            let data = self.particles.data(bucket);
            let speeds = &floats(data)[(first + axis) * bucket.lanes() * WIDTH..];
            let mut weight_sums = Layers::default();
            let mut momentum_sums = Layers::default();
            for &Siding { particle, offset } in members {
                let mut speed = [Vec4::splat(speeds[particle]); 3];
                if bucket.is_affine(data) {
                    let slope = bucket.get(data, GRADIENT + 3 * axis, particle);
                    let [x, y, z] = Nook::face_offsets(offset, axis);
                    (0..3).for_each(|layer| {
                        speed[layer] += slope.x * x[layer] + slope.y * y[layer] + slope.z * z[layer]
                    });
                }
                for (layer, weight) in nook.face_weights(offset, axis).0.into_iter().enumerate() {
                    weight_sums[layer] += share * weight;
                    momentum_sums[layer] += share * weight * speed[layer];
                }
            }
            nook.add_to_faces(self.tiles, weights, axis, weight_sums);
            nook.add_to_faces(self.tiles, momenta, axis, momentum_sums);
        }
    }
}

/// The weighted mean on some faces, and the weight.
fn mean([weight, momentum]: [Field; 2], tiles: &Tiles) -> [Field; 2] {
    let [velocity] = tiles.compute(|tile, [out]| {
        let weight = weight.around(tiles, tile);
        let momentum = momentum.around(tiles, tile);
        vectorised!(|simd| {
            for (i, out) in out.iter_mut().enumerate() {
                let total = weight.neighbour_sum(simd, i).mul_add(NEIGHBOUR_SHARE, weight.at(simd, i));
                out.store(
                    momentum.neighbour_sum(simd, i).mul_add(NEIGHBOUR_SHARE, momentum.at(simd, i))
                        / total.max(1e-20),
                );
            }
        });
    });
    [velocity, weight]
}

/// For each tile and the void, its particles' blocks in the order of `sets`; none if it has no particles.
fn blocks<const N: usize>(
    ToGrid { particles, domain, tiles, sidings }: ToGrid,
    sets: [usize; N],
    first: usize,
) -> Vec<Vec<Block>> {
    let affine = particles.channels() >= GRADIENT + 9;
    let splat_bucket = |squares: &mut Box<Squares>, index: usize, bucket: &Bucket| {
        let mut blocks: Vec<Block> = bytemuck::zeroed_vec(N);
        for (set, block) in sets.into_iter().zip(&mut blocks) {
            let stencil = Stencil::new(domain, bucket.key, set);
            let source =
                Source { bucket, data: particles.data(bucket), skipped: &sidings.of_bucket(index).lanes };
            vectorised!(|simd| {
                let rows = match set {
                    CENTRES => accumulate::<_, 0>(simd, &stencil, source, first, set, squares),
                    _ if affine => accumulate::<_, 2>(simd, &stencil, source, first, set, squares),
                    _ => accumulate::<_, 1>(simd, &stencil, source, first, set, squares),
                };
                fold(simd, squares, rows, block);
            });
        }
        blocks
    };
    let made = crew::map_with(
        particles.buckets().iter(),
        Schedule::listed(&particles.work_order(), 1),
        bytemuck::zeroed_box,
        splat_bucket,
    );
    let mut by_tile = vec![Vec::new(); tiles.count() + 1];
    for (bucket, blocks) in particles.buckets().iter().zip(made) {
        by_tile[tiles.find(bucket.key).expect("every particle's tile exists")] = blocks;
    }
    by_tile
}

/// A bucket's particles, but for some.
#[derive(Clone, Copy)]
struct Source<'a> {
    bucket: &'a Bucket,
    data: &'a [Lanes],
    /// The lanes of each vector, if any are.
    skipped: &'a [u16],
}

/// Adds a bucket's particles to `squares`, and returns the range of those that may have changed. `TERMS` is
/// 0 for weights alone, 1 with the `vector` along `axis`, and 2 with its gradient too.
#[inline(always)]
fn accumulate<S: Simd, const TERMS: usize>(
    simd: S,
    stencil: &Stencil,
    Source { bucket, data, skipped }: Source,
    vector: usize,
    axis: usize,
    squares: &mut Squares,
) -> Range<usize> {
    let is_high_y = f32x8::load_array(simd, [0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0]);
    let is_high_z = f32x8::load_array(simd, [0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 1.0, 1.0]);
    let is_momentum = f32x8::load_array(simd, [0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0]);
    let lanes = bucket.lanes();
    let squares = &mut squares[BLOCK_EDGE..];
    for i in 0..lanes {
        if TERMS > 0 {
            // Each channel is too short a stretch for the processor to see it coming.
            let slopes = (GRADIENT + 3 * axis..).take(if TERMS > 1 { 3 } else { 0 });
            (0..3)
                .chain([vector + axis])
                .chain(slopes)
                .for_each(|channel| prefetch::<1, _>(data.as_ptr().wrapping_add(channel * lanes + i + 3)));
        }
        let Placement { base, along: [x, y, z] } = stencil.place(simd, data, lanes, i);
        let speeds = if TERMS > 0 { data[(vector + axis) * lanes + i] } else { Lanes::default() };
        let skipped_lanes = skipped.get(i).copied().unwrap_or(0);
        for (lane, &base) in base[..(bucket.count - i * WIDTH).min(WIDTH)].iter().enumerate() {
            if skipped_lanes >> lane & 1 == 1 {
                continue;
            }
            let x = x.0[lane];
            let y = y.0[lane];
            let z = z.0[lane];
            let weight = ((1.0 - is_high_y - y) * (1.0 - is_high_z - z)).abs();
            let mut speed = f32x8::splat(simd, speeds.0[lane]);
            let mut rise = 0.0;
            if TERMS > 1 {
                let slope = |along: usize| data[(GRADIENT + 3 * axis + along) * lanes + i].0[lane];
                speed = (is_high_y - y)
                    .mul_add(slope(1), (is_high_z - z).mul_add(slope(2), speed - x * slope(0)));
                rise = slope(0);
            }
            let low = weight * speed.mul_add(is_momentum, 1.0 - is_momentum);
            let high = if TERMS > 1 { (weight * is_momentum).mul_add(rise, low) } else { low };
            let at = base as usize % BASES;
            for (square, added) in squares[at..at + 2].iter_mut().zip([low.mul_add(-x, low), high * x]) {
                (f32x8::load_array_ref(simd, &square.0) + added).store_array(&mut square.0);
            }
        }
    }
    let [first, last] = stencil.span(bucket);
    block_index(0, first.y as usize, first.z as usize)..block_index(0, last.y as usize + 1, last.z as usize)
}

/// Sums some squares into their samples, and clears them.
#[inline(always)]
fn fold<S: Simd>(simd: S, squares: &mut Squares, used: Range<usize>, block: &mut Block) {
    const LAYER: usize = BLOCK_EDGE * BLOCK_EDGE;
    // The last row of each layer is empty, so these sums can run straight across it.
    for at in used.start..(used.end + BLOCK_EDGE).min(BLOCK - LAYER) {
        let low = &squares[BLOCK_EDGE + at].0[..4];
        let high = &squares[at].0[4..];
        let sums = (f32x4::from_slice(simd, low) + f32x4::from_slice(simd, high)).to_array();
        block[at] = [block[at][0] + sums[0], block[at][1] + sums[1]];
        block[at + LAYER] = [sums[2], sums[3]];
    }
    squares[BLOCK_EDGE..][used].fill(Square([0.0; 8]));
}

/// The weights and momenta of block `set`, summed over each tile and its neighbours.
fn collect<const N: usize>(blocks: &[Vec<Block>], set: usize, domain: &Domain, tiles: &Tiles) -> [Field; N] {
    let size = tiles.size();
    let share = domain.particles_per_cell().recip();
    tiles.compute(|tile, out| {
        let mut sums = [[0.0f32; 2]; EDGE.pow(3)];
        vectorised!(|_| {
            for slot in 0..SLOTS {
                let Some(block) = blocks[tiles.neighbour(tile, slot)].get(set) else { continue };
                // A neighbour's block reaches one cell into this tile.
                let offset = slot_offset(slot);
                let first = IVec3::select(offset.cmpgt(IVec3::ZERO), size - 1, IVec3::ZERO);
                let last = IVec3::select(offset.cmplt(IVec3::ZERO), IVec3::ZERO, size - 1);
                let source = (first + 1 - offset * size).as_uvec3();
                for z in 0..=(last.z - first.z) as usize {
                    for y in 0..=(last.y - first.y) as usize {
                        let from =
                            block_index(source.x as usize, source.y as usize + y, source.z as usize + z);
                        let to =
                            first.x as usize + EDGE * (first.y as usize + y + EDGE * (first.z as usize + z));
                        if offset.x == 0 {
                            add_pairs(&mut sums[to..to + EDGE], &block[from..from + EDGE]);
                        } else {
                            add_pairs(&mut sums[to..=to], &block[from..=from]);
                        }
                    }
                }
            }
            for (part, out) in out.into_iter().enumerate() {
                floats_mut(out).iter_mut().zip(&sums).for_each(|(out, sum)| *out = share * sum[part]);
            }
        });
    })
}

#[inline(always)]
fn add_pairs(sums: &mut [[f32; 2]], added: &[[f32; 2]]) {
    sums.as_flattened_mut().iter_mut().zip(added.as_flattened()).for_each(|(sum, added)| *sum += added);
}
