//! From the grid back to particles, which then move.

use fearless_simd::{Simd, f32x4, f32x8, f32x16, prelude::*};
use glam::{UVec3, Vec3};

use crate::constants::{FARTHEST_TRAVEL, FREE_SPRAY, HELD_SPRAY, WALL_MARGIN};
use crate::grid::{BLOCK, BLOCK_EDGE, Domain, Field, Tiles, block_index};
use crate::markers::particles::{GAUGE, GRADIENT, Run, VELOCITY};
use crate::markers::stencil::{CENTRES, Placement, Stencil};
use crate::simd::{Lanes, prefetch, splat, vectorised};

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
        let place = |set: usize| (tile, Stencil::new(domain, run.key, set).span(run));
        vectorised!(|simd| {
            self.gather(simd, place(CENTRES), self.fullness.each_ref(), &mut blocks[CENTRES]);
            if let Some((kept, gauge)) = &self.gauge {
                for (axis, gain) in gauge.iter().enumerate() {
                    self.gather(simd, place(axis), [&self.faces[axis][1], gain], &mut blocks[axis]);
                }
                stretch(simd, (domain, *kept), run, data, blocks);
            }
            for (axis, faces) in self.faces.iter().enumerate() {
                self.gather(simd, place(axis), faces.each_ref(), &mut blocks[axis]);
            }
            match affine {
                true => self.update::<_, true>(simd, domain, run, data, blocks),
                false => self.update::<_, false>(simd, domain, run, data, blocks),
            }
        });
    }

    /// Fills the rows of a tile's block that particles with this span read.
    #[inline(always)]
    fn gather<S: Simd>(
        &self,
        simd: S,
        (tile, [low, high]): (usize, [UVec3; 2]),
        [first, second]: [&Field; 2],
        block: &mut Block,
    ) {
        for z in low.z as usize..high.z as usize + 2 {
            for y in low.y as usize..high.y as usize + 2 {
                let [before, middle, after] = self.tiles.block_row(tile, y, z);
                let row = &mut block[block_index(0, y, z)..][..BLOCK_EDGE];
                let (near, far) = f32x8::load_array_ref(simd, first.row(middle))
                    .interleave(f32x8::load_array_ref(simd, second.row(middle)));
                near.combine(far).store_slice(row[1..BLOCK_EDGE - 1].as_flattened_mut());
                row[0] = [first[before], second[before]];
                row[BLOCK_EDGE - 1] = [first[after], second[after]];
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
        let low = WALL_MARGIN - corner;
        let high = domain.extent - WALL_MARGIN - corner;
        let lanes = run.lanes();
        let zero = splat(simd, 0.0);
        for i in 0..lanes {
            let held = held(simd, &blocks[CENTRES], &stencils[CENTRES].place(simd, data, lanes, i));
            let mut positions = [zero; 3];
            for channel in 0..if AFFINE { GRADIENT + 9 } else { GRADIENT } {
                prefetch::<1, _>(data.as_ptr().wrapping_add(channel * lanes + i + 2));
            }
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
                for along in 0..3 * usize::from(AFFINE) {
                    data[(GRADIENT + 3 * axis + along) * lanes + i].store(faces.gradient[along] * held);
                }
            }
            for (axis, position) in positions.iter().enumerate() {
                data[axis * lanes + i].store(*position);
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
    let lanes = run.lanes();
    let zero = splat(simd, 0.0);
    for i in 0..lanes {
        let held = held(simd, &blocks[CENTRES], &stencils[CENTRES].place(simd, data, lanes, i));
        let mut gauge = [zero; 3];
        let mut strain = [[zero; 3]; 3];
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
        for (axis, turned) in turned.iter().enumerate() {
            data[(GAUGE + axis) * lanes + i].store(*turned);
        }
    }
}

/// From 0 for spray, which flies freely, to 1 for particles that the grid moves.
#[inline(always)]
fn held<S: Simd>(simd: S, fullness: &Block, placed: &Placement) -> f32x16<S> {
    let centres = sample::<S, false>(simd, fullness, placed);
    ((centres.first / centres.second.max(0.05) - FREE_SPRAY) * (HELD_SPRAY - FREE_SPRAY).recip())
        .max(0.0)
        .min(1.0)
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
    let [mut values, mut by_y, mut by_z] = [[splat(simd, 0.0); 4]; 3];
    for quad in 0..4 {
        let a = across(simd, block, placed, 4 * quad);
        let b = across(simd, block, placed, 4 * quad + 1);
        let c = across(simd, block, placed, 4 * quad + 2);
        let d = across(simd, block, placed, 4 * quad + 3);
        values[quad] = a[0].combine(b[0]).combine(c[0].combine(d[0]));
        if GRADIENT {
            by_y[quad] = a[1].combine(b[1]).combine(c[1].combine(d[1]));
            by_z[quad] = a[2].combine(b[2]).combine(c[2].combine(d[2]));
        }
    }
    let x = placed.along[0].load(simd);
    let [first, first_rise, second, second_rise] = transpose(values);
    let mut gradient = [first_rise; 3];
    if GRADIENT {
        let [y, y_rise, ..] = transpose(by_y);
        let [z, z_rise, ..] = transpose(by_z);
        gradient[1] = y_rise.mul_add(x, y);
        gradient[2] = z_rise.mul_add(x, z);
    }
    Sampled { first: first_rise.mul_add(x, first), second: second_rise.mul_add(x, second), gradient }
}

#[inline(always)]
fn pair<S: Simd>(simd: S, block: &Block, at: usize) -> f32x4<S> {
    f32x4::from_slice(simd, block[at..at + 2].as_flattened())
}

/// One particle's two pairs of samples along x, and their slopes along y and z.
#[inline(always)]
fn across<S: Simd>(simd: S, block: &Block, placed: &Placement, lane: usize) -> [f32x4<S>; 3] {
    let base = placed.base[lane] as usize % BASES;
    let y = placed.along[1].0[lane];
    let z = placed.along[2].0[lane];
    let front = pair(simd, block, base);
    let back = pair(simd, block, base + block_index(0, 0, 1));
    let front_rise = pair(simd, block, base + block_index(0, 1, 0)) - front;
    let back_rise = pair(simd, block, base + block_index(0, 1, 1)) - back;
    let front = front_rise.mul_add(y, front);
    let depth = back_rise.mul_add(y, back) - front;
    [depth.mul_add(z, front), (back_rise - front_rise).mul_add(z, front_rise), depth]
}

/// From 16 pairs of samples to the first number, its rise along x, the second, and its rise.
#[inline(always)]
fn transpose<S: Simd>([a, b, c, d]: [f32x16<S>; 4]) -> [f32x16<S>; 4] {
    let (first_a, second_a) = a.deinterleave(b);
    let (first_b, second_b) = c.deinterleave(d);
    let (first, first_next) = first_a.deinterleave(first_b);
    let (second, second_next) = second_a.deinterleave(second_b);
    [first, first_next - first, second, second_next - second]
}
