//! From the grid back to particles, which then move.

use fearless_simd::{Simd, f32x4, f32x16, prelude::*};
use glam::Vec3;

use super::particles::{GAUGE, GRADIENT, Run, VELOCITY};
use super::stencil::{CENTRES, Placement, Stencil};
use crate::constants::{FARTHEST_TRAVEL, FREE_SPRAY, HELD_SPRAY, WALL_MARGIN};
use crate::grid::{BLOCK, BLOCK_EDGE, Domain, Field, Tiles, block_index};
use crate::simd::{Lanes, WIDTH, splat, vectorised};

/// A step that deforms the liquid more than this is too violent for the series to follow.
const MOST_STRAIN: f32 = 0.5;
const BASES: usize = BLOCK.next_power_of_two();

/// Two numbers at each sample, with room to read around any masked index.
pub(super) type Block = [[f32; 2]; BASES + block_index(2, 1, 1)];

/// What one step's solve tells the particles.
pub(crate) struct Flow {
    pub(super) tiles: Tiles,
    pub(super) dt: f32,
    /// In cells/s².
    pub(super) gravity: Vec3,
    /// The share of its own velocity that a particle keeps.
    pub(super) kept: f32,
    /// For each axis, what it adds to that velocity, and how far it moves.
    pub(super) faces: [[Field; 2]; 3],
    /// The share that it keeps of the gradient part of its impulse, if it has one, and what it adds to that.
    pub(super) gauge: Option<(f32, [Field; 3])>,
    /// Density and capacity.
    pub(super) fullness: [Field; 2],
}

impl Flow {
    /// Updates the velocities of a run's particles and moves them, within the tank.
    pub(super) fn carry(&self, domain: &Domain, run: &Run, data: &mut [Lanes], blocks: &mut [Block; 4]) {
        let tile = self.tiles.find(run.key).expect("every particle's tile exists");
        // A flow that takes no time only moves particles.
        let affine = run.is_affine(data) && self.dt > 0.0;
        vectorised!(|simd| {
            self.gather(tile, [&self.fullness[0], &self.fullness[1]], &mut blocks[CENTRES]);
            if let Some((kept, gauge)) = &self.gauge {
                for ((block, [_, travel]), gain) in blocks.iter_mut().zip(&self.faces).zip(gauge) {
                    self.gather(tile, [travel, gain], block);
                }
                stretch(simd, (domain, *kept), run, data, blocks);
            }
            for (block, [gain, travel]) in blocks.iter_mut().zip(&self.faces) {
                self.gather(tile, [gain, travel], block);
            }
            match affine {
                true => self.update::<_, true>(simd, domain, run, data, blocks),
                false => self.update::<_, false>(simd, domain, run, data, blocks),
            }
        });
    }

    #[inline(always)]
    fn gather(&self, tile: usize, [first, second]: [&Field; 2], block: &mut Block) {
        for z in 0..self.tiles.depth() + 2 {
            for y in 0..BLOCK_EDGE {
                let (a, b) =
                    (first.block_row(&self.tiles, tile, y, z), second.block_row(&self.tiles, tile, y, z));
                for (x, out) in block[block_index(0, y, z)..][..BLOCK_EDGE].iter_mut().enumerate() {
                    *out = [a[x], b[x]];
                }
            }
        }
    }

    #[inline(always)]
    fn update<S: Simd, const AFFINE: bool>(
        &self,
        simd: S,
        domain: &Domain,
        run: &Run,
        data: &mut [Lanes],
        blocks: &[Block; 4],
    ) {
        let stencils = [0, 1, 2, CENTRES].map(|set| Stencil::new(domain, run.key, set));
        let corner = domain.corner(run.key);
        let (low, high) = (WALL_MARGIN - corner, domain.extent - WALL_MARGIN - corner);
        let (lanes, zero) = (run.lanes(), splat(simd, 0.0));
        for i in 0..lanes {
            let held = held(simd, &blocks[CENTRES], &stencils[CENTRES].place(simd, data, lanes, i));
            let mut positions = [zero; 3];
            for axis in 0..3 {
                let faces =
                    sample::<S, AFFINE>(simd, &blocks[axis], &stencils[axis].place(simd, data, lanes, i));
                let own = data[(VELOCITY + axis) * lanes + i].load(simd);
                let flying = own + self.dt * self.gravity[axis];
                let velocity = held.mul_add(own.mul_add(self.kept, faces.first) - flying, flying);
                let travel = held.mul_add(faces.second - flying * self.dt, flying * self.dt);
                let position =
                    data[axis * lanes + i].load(simd) + travel.max(-FARTHEST_TRAVEL).min(FARTHEST_TRAVEL);
                let velocity = position.simd_lt(low[axis]).select(velocity.max(0.0), velocity);
                data[(VELOCITY + axis) * lanes + i]
                    .store(position.simd_gt(high[axis]).select(velocity.min(0.0), velocity));
                positions[axis] = position.max(low[axis]).min(high[axis]);
                for (along, slope) in faces.gradient.into_iter().enumerate().filter(|_| AFFINE) {
                    data[(GRADIENT + 3 * axis + along) * lanes + i].store(slope * held);
                }
            }
            for (axis, position) in positions.into_iter().enumerate() {
                data[axis * lanes + i].store(position);
            }
        }
    }
}

/// Updates the gradient part of the impulse, and turns it by `exp(−∇travel)ᵀ` to second order.
#[inline(always)]
fn stretch<S: Simd>(
    simd: S,
    (domain, kept): (&Domain, f32),
    run: &Run,
    data: &mut [Lanes],
    blocks: &[Block; 4],
) {
    let stencils = [0, 1, 2, CENTRES].map(|set| Stencil::new(domain, run.key, set));
    let (lanes, zero) = (run.lanes(), splat(simd, 0.0));
    for i in 0..lanes {
        let held = held(simd, &blocks[CENTRES], &stencils[CENTRES].place(simd, data, lanes, i));
        let (mut gauge, mut strain) = ([zero; 3], [[zero; 3]; 3]);
        for axis in 0..3 {
            let faces = sample::<S, true>(simd, &blocks[axis], &stencils[axis].place(simd, data, lanes, i));
            gauge[axis] = held * data[(GAUGE + axis) * lanes + i].load(simd).mul_add(kept, faces.second);
            strain[axis] = faces.gradient;
        }
        let mut turned = gauge;
        for share in [0.5, 1.0] {
            let last = turned;
            for along in 0..3 {
                let mut sum = zero;
                for axis in 0..3 {
                    sum += strain[axis][along].max(-MOST_STRAIN).min(MOST_STRAIN) * last[axis];
                }
                turned[along] = gauge[along] - sum * share;
            }
        }
        for (axis, turned) in turned.into_iter().enumerate() {
            data[(GAUGE + axis) * lanes + i].store(turned);
        }
    }
}

/// From 0 for spray, which flies freely, to 1 for particles that the grid moves.
#[inline(always)]
fn held<S: Simd>(simd: S, fullness: &Block, placed: &Placement) -> f32x16<S> {
    let centres = sample::<S, false>(simd, fullness, placed);
    ((centres.first / centres.second.max(0.05) - FREE_SPRAY) / (HELD_SPRAY - FREE_SPRAY)).max(0.0).min(1.0)
}

struct Sampled<S: Simd> {
    first: f32x16<S>,
    second: f32x16<S>,
    /// Of the first number.
    gradient: [f32x16<S>; 3],
}

/// Interpolates both numbers of a block. A load fetches both at two samples along x, so each particle
/// is interpolated along y and z by itself, and then all 16 along x together.
#[inline(always)]
fn sample<S: Simd, const GRADIENT: bool>(simd: S, block: &Block, placed: &Placement) -> Sampled<S> {
    let [mut values, mut by_y, mut by_z] = [[Lanes::default(); 4]; 3];
    for lane in 0..WIDTH {
        let base = placed.base[lane] as usize % BASES;
        let (y, z) = (placed.along[1].0[lane], placed.along[2].0[lane]);
        let (front, back) = (pair(simd, block, base), pair(simd, block, base + block_index(0, 0, 1)));
        let front_rise = pair(simd, block, base + block_index(0, 1, 0)) - front;
        let back_rise = pair(simd, block, base + block_index(0, 1, 1)) - back;
        let front = front_rise.mul_add(y, front);
        let depth = back_rise.mul_add(y, back) - front;
        put(&mut values, lane, depth.mul_add(z, front));
        if GRADIENT {
            put(&mut by_y, lane, (back_rise - front_rise).mul_add(z, front_rise));
            put(&mut by_z, lane, depth);
        }
    }
    let x = placed.along[0].load(simd);
    let [first, first_rise, second, second_rise] = transpose(simd, &values);
    let mut gradient = [first_rise; 3];
    if GRADIENT {
        let ([y, y_rise, ..], [z, z_rise, ..]) = (transpose(simd, &by_y), transpose(simd, &by_z));
        (gradient[1], gradient[2]) = (y_rise.mul_add(x, y), z_rise.mul_add(x, z));
    }
    Sampled { first: first_rise.mul_add(x, first), second: second_rise.mul_add(x, second), gradient }
}

#[inline(always)]
fn pair<S: Simd>(simd: S, block: &Block, at: usize) -> f32x4<S> {
    f32x4::from_slice(simd, block[at..at + 2].as_flattened())
}

#[inline(always)]
fn put<S: Simd>(quads: &mut [Lanes; 4], lane: usize, quad: f32x4<S>) {
    quad.store_slice(&mut quads[lane / 4].0[4 * (lane % 4)..][..4]);
}

/// From 16 pairs of samples to the first number, its rise along x, the second, and its rise.
#[inline(always)]
fn transpose<S: Simd>(simd: S, quads: &[Lanes; 4]) -> [f32x16<S>; 4] {
    let (first_a, second_a) = quads[0].load(simd).deinterleave(quads[1].load(simd));
    let (first_b, second_b) = quads[2].load(simd).deinterleave(quads[3].load(simd));
    let ((first, first_next), (second, second_next)) =
        (first_a.deinterleave(first_b), second_a.deinterleave(second_b));
    [first, first_next - first, second, second_next - second]
}
