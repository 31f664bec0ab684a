//! From particles to the grid.
//!
//! Each particle adds one vector, with its weight and momentum for all eight samples around it, to the
//! gap between those samples. Gaps fold into a block of samples, and blocks sum into tiles in a fixed
//! order. No two threads write to one place, so the result does not depend on their number.

use fearless_simd::{Simd, prelude::*};
use glam::IVec3;
use rayon::prelude::*;

use super::particles::{GRADIENT, Particles, Run, VELOCITY, per_cell};
use super::stencil::{CENTRES, Stencil};
use crate::constants::NEIGHBOUR_SHARE;
use crate::grid::{BLOCK, BLOCK_EDGE, Domain, EDGE, Field, SLOTS, Tiles, block_index, slot_offset};
use crate::simd::{Lanes, WIDTH, floats_mut, splat, vectorised};

/// A power of two, so that masking an index spares the bounds check.
const GAPS: usize = BLOCK.next_power_of_two();

/// Weight and momentum at each sample.
type Block = [[f32; 2]; BLOCK];

/// A vector's lanes are ordered by x, y, z and then weight or momentum: each is one bit of the lane.
const fn by_bit(bit: usize, clear: f32, set: f32) -> Lanes {
    let (mut lanes, mut lane) = ([clear; WIDTH], 0);
    while lane < WIDTH {
        if lane >> bit & 1 == 1 {
            lanes[lane] = set;
        }
        lane += 1;
    }
    Lanes(lanes)
}

/// The velocity on faces, and the density at centres as a share of a full cell's.
pub(super) fn splat_all(particles: &Particles, domain: &Domain, tiles: &Tiles) -> ([Field; 3], Field) {
    let blocks = blocks(particles, domain, tiles, ([0, 1, 2, CENTRES], VELOCITY));
    let [density] = collect(&blocks, CENTRES, domain, tiles);
    (means(&blocks, domain, tiles), density)
}

/// The three channels from `first` on, on faces.
pub(super) fn splat_vector(
    particles: &Particles,
    domain: &Domain,
    tiles: &Tiles,
    first: usize,
) -> [Field; 3] {
    means(&blocks(particles, domain, tiles, ([0, 1, 2], first)), domain, tiles)
}

fn means(blocks: &[Vec<Block>], domain: &Domain, tiles: &Tiles) -> [Field; 3] {
    [0, 1, 2].map(|axis| {
        let [weight, momentum] = collect(blocks, axis, domain, tiles);
        let [velocity] = tiles.compute(|tile, [out]| {
            let (weight, momentum) = (weight.around(tiles, tile), momentum.around(tiles, tile));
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
        velocity
    })
}

/// Only the density. `tiles` must include every tile that the particles reach.
pub(crate) fn splat_density(particles: &Particles, domain: &Domain, tiles: &Tiles) -> Field {
    let [density] = collect(&blocks(particles, domain, tiles, ([CENTRES], VELOCITY)), 0, domain, tiles);
    density
}

/// For each tile and the void, its particles' blocks in the order of `sets`; none if it has no particles.
fn blocks<const N: usize>(
    particles: &Particles,
    domain: &Domain,
    tiles: &Tiles,
    (sets, first): ([usize; N], usize),
) -> Vec<Vec<Block>> {
    let affine = particles.channels() >= GRADIENT + 9;
    let splat_run = |gaps: &mut Box<[Lanes; GAPS]>, run: &Run| {
        let mut blocks: Vec<Block> = bytemuck::zeroed_vec(N);
        for (set, block) in sets.into_iter().zip(&mut blocks) {
            let (stencil, data) = (Stencil::new(domain, run.key, set), particles.data(run));
            vectorised!(|simd| {
                let rows = match set {
                    CENTRES => accumulate::<_, 0>(simd, &stencil, run, data, (first, set), gaps),
                    _ if affine => accumulate::<_, 2>(simd, &stencil, run, data, (first, set), gaps),
                    _ => accumulate::<_, 1>(simd, &stencil, run, data, (first, set), gaps),
                };
                fold(gaps, rows, block);
            });
        }
        blocks
    };
    let made: Vec<_> = particles.runs().par_iter().map_init(bytemuck::zeroed_box, splat_run).collect();
    let mut by_tile = vec![Vec::new(); tiles.count() + 1];
    for (run, blocks) in particles.runs().iter().zip(made) {
        by_tile[tiles.find(run.key).expect("every particle's tile exists")] = blocks;
    }
    by_tile
}

/// Adds a run's particles to `gaps`, and returns the range of gaps that may have changed. `TERMS` is
/// 0 for weights alone, 1 with the `vector` along `axis`, and 2 with its gradient too.
#[inline(always)]
fn accumulate<S: Simd, const TERMS: usize>(
    simd: S,
    stencil: &Stencil,
    run: &Run,
    data: &[Lanes],
    (vector, axis): (usize, usize),
    gaps: &mut [Lanes; GAPS],
) -> (usize, usize) {
    const START: [Lanes; 3] = [by_bit(3, 1.0, 0.0), by_bit(2, 1.0, 0.0), by_bit(1, 1.0, 0.0)];
    const SLOPE: [Lanes; 3] = [by_bit(3, -1.0, 1.0), by_bit(2, -1.0, 1.0), by_bit(1, -1.0, 1.0)];
    const CORNER: [Lanes; 3] = [by_bit(3, 0.0, 1.0), by_bit(2, 0.0, 1.0), by_bit(1, 0.0, 1.0)];
    let (is_weight, is_momentum) =
        (const { by_bit(0, 1.0, 0.0) }.load(simd), const { by_bit(0, 0.0, 1.0) }.load(simd));
    let lanes = run.lanes();
    let (mut first, mut last) = (GAPS, 0);
    for i in 0..lanes {
        let placed = stencil.place(simd, data, lanes, i);
        for lane in 0..(run.count - i * WIDTH).min(WIDTH) {
            let mut weight = SLOPE[0].load(simd).mul_add(placed.along[0].0[lane], START[0].load(simd));
            for a in 1..3 {
                weight *= SLOPE[a].load(simd).mul_add(placed.along[a].0[lane], START[a].load(simd));
            }
            let mut speed =
                splat(simd, if TERMS > 0 { data[(vector + axis) * lanes + i].0[lane] } else { 0.0 });
            for a in 0..if TERMS > 1 { 3 } else { 0 } {
                let slope = data[(GRADIENT + 3 * axis + a) * lanes + i].0[lane];
                speed = (CORNER[a].load(simd) - placed.along[a].0[lane]).mul_add(slope, speed);
            }
            let at = placed.base[lane] as usize % GAPS;
            gaps[at].store(weight.mul_add(speed.mul_add(is_momentum, is_weight), gaps[at].load(simd)));
            (first, last) = (first.min(at), last.max(at));
        }
    }
    (first, last)
}

/// Sums the gaps from `first` to `last` into their samples, one axis at a time, and clears them.
#[inline(always)]
fn fold(gaps: &mut [Lanes; GAPS], (first, last): (usize, usize), block: &mut Block) {
    const LAYER: usize = BLOCK_EDGE * BLOCK_EDGE;
    // Gaps at the far end of a row or layer are empty, so these sums can run straight across them.
    let mut rows = [[0.0f32; 4]; BLOCK + BLOCK_EDGE];
    let mut carried = [0.0f32; 8];
    let end = (last + 2).min(BLOCK);
    for at in first..end {
        let gap = std::mem::take(&mut gaps[at]).0;
        let sums: [f32; 8] = std::array::from_fn(|i| gap[i] + carried[i]);
        carried = std::array::from_fn(|i| gap[8 + i]);
        rows[at] = std::array::from_fn(|i| rows[at][i] + sums[i]);
        rows[at + BLOCK_EDGE] = std::array::from_fn(|i| sums[4 + i]);
    }
    for at in first..(end + BLOCK_EDGE).min(BLOCK - LAYER) {
        block[at] = [block[at][0] + rows[at][0], block[at][1] + rows[at][1]];
        block[at + LAYER] = [rows[at][2], rows[at][3]];
    }
}

/// The weights and momenta of block `set`, summed over each tile and its neighbours.
fn collect<const N: usize>(blocks: &[Vec<Block>], set: usize, domain: &Domain, tiles: &Tiles) -> [Field; N] {
    let (size, share) = (tiles.size(), per_cell(domain).recip());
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
