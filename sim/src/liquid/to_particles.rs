//! The transfer from the grid to the particles (G2P), and their advection.
//!
//! `v ← α v + Σ w_f change_f`, `x ← x + Σ w_f displacement_f`,
//!
//! with trilinear weights `w_f` and the FLIP ratio `α`. That blends FLIP with PIC (Zhu and Bridson 2005),
//! since the change is `u − α u₀`; see [`super::extrapolate`]. APIC has `α = 0`, and also keeps the gradient.
//! Where the volume fraction is low, both results are blended toward ballistic flight. A particle gains no speed
//! beyond [`MAX_OVERSPEED`] times that at which it moves.

use fearless_simd::{Simd, f32x4, f32x8, f32x16, prelude::*};
use glam::{UVec3, Vec3};

use super::impulse::GaugeUpdate;
use super::stretching::blend_gauge;
use super::walls::SidedFlow;
use crate::constants::{
    ADVECTED_FRACTION, BALLISTIC_FRACTION, MAX_DISPLACEMENT, MAX_OVERSPEED, MIN_SAMPLED_CAPACITY,
    OVERSPEED_DECAY, OVERSPEED_SLACK, WALL_MARGIN,
};
use crate::grid::{BLOCK, BLOCK_EDGE, Domain, Field, Tiles, block_index};
use crate::markers::particles::{Bucket, GRADIENT, VELOCITY};
use crate::markers::stencil::{CENTRES, Placement, Stencil};
use crate::simd::{Lanes, prefetch, splat, vectorised};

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
    pub(super) flip_ratio: f32,
    /// For each axis, the change in a particle's velocity and its displacement.
    pub(super) faces: [[Field; 2]; 3],
    /// The change in the impulse liquid's `m − u`.
    pub(super) gauge: Option<GaugeUpdate>,
    /// Density and capacity.
    pub(super) volume_fraction: [Field; 2],
    pub(super) sided: SidedFlow,
}

impl Flow {
    /// Updates the velocities of a bucket's particles and moves them, within the tank.
    pub(super) fn transfer_and_advect(
        &self,
        domain: &Domain,
        bucket: &Bucket,
        data: &mut [Lanes],
        blocks: &mut [Block; 4],
    ) {
        let tile = self.tiles.find(bucket.key).expect("every particle's tile exists");
        // A flow that takes no time only moves particles.
        let affine = bucket.is_affine(data) && self.dt > 0.0;
        let span = |set: usize| Stencil::new(domain, bucket.key, set).span(bucket);
        vectorised!(|simd| {
            self.gather(simd, tile, span(CENTRES), self.volume_fraction.each_ref(), &mut blocks[CENTRES]);
            if let Some(GaugeUpdate { flip_ratio, changes }) = &self.gauge {
                for (axis, change) in changes.iter().enumerate() {
                    self.gather(simd, tile, span(axis), [change; 2], &mut blocks[axis]);
                }
                blend_gauge(simd, domain, *flip_ratio, bucket, data, blocks);
                for (axis, [change, displacement]) in self.faces.iter().enumerate() {
                    self.gather(simd, tile, span(axis), [displacement, change], &mut blocks[axis]);
                }
                self.stretch(simd, domain, bucket, data, blocks);
            }
            for (axis, faces) in self.faces.iter().enumerate() {
                self.gather(simd, tile, span(axis), faces.each_ref(), &mut blocks[axis]);
            }
            match affine {
                true => self.update::<_, true>(simd, domain, bucket, data, blocks),
                false => self.update::<_, false>(simd, domain, bucket, data, blocks),
            }
        });
    }

    /// Fills the rows of a tile's block that particles with this span read.
    #[inline(always)]
    fn gather<S: Simd>(
        &self,
        simd: S,
        tile: usize,
        [low, high]: [UVec3; 2],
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
        bucket: &Bucket,
        data: &mut [Lanes],
        blocks: &[Block; 4],
    ) {
        let stencils = [0, 1, 2, CENTRES].map(|set| Stencil::new(domain, bucket.key, set));
        let corner = domain.corner(bucket.key);
        let low = WALL_MARGIN - corner;
        let high = domain.extent - WALL_MARGIN - corner;
        let lanes = bucket.lanes();
        let zero = splat(simd, 0.0);
        let rate_squared = if self.dt > 0.0 { self.dt.powi(-2) } else { 0.0 };
        for i in 0..lanes {
            let grid_weight =
                grid_weight(simd, &blocks[CENTRES], &stencils[CENTRES].place(simd, data, lanes, i));
            let mut positions = [zero; 3];
            let mut velocities = [zero; 3];
            let mut ballistic_squared = zero;
            let mut moved_squared = zero;
            let mut speed_squared = zero;
            for channel in 0..if AFFINE { GRADIENT + 9 } else { GRADIENT } {
                prefetch::<1, _>(data.as_ptr().wrapping_add(channel * lanes + i + 2));
            }
            for axis in 0..3 {
                let faces =
                    sample::<S, AFFINE>(simd, &blocks[axis], &stencils[axis].place(simd, data, lanes, i));
                let old = data[(VELOCITY + axis) * lanes + i].load(simd);
                let ballistic = old + self.dt * self.gravity[axis];
                let velocity =
                    grid_weight.mul_add(old.mul_add(self.flip_ratio, faces.first) - ballistic, ballistic);
                let displacement =
                    grid_weight.mul_add(faces.second - ballistic * self.dt, ballistic * self.dt);
                let position = data[axis * lanes + i].load(simd)
                    + displacement.max(-MAX_DISPLACEMENT).min(MAX_DISPLACEMENT);
                let velocity = position.simd_lt(low[axis]).select(velocity.max(0.0), velocity);
                velocities[axis] = position.simd_gt(high[axis]).select(velocity.min(0.0), velocity);
                ballistic_squared = ballistic.mul_add(ballistic, ballistic_squared);
                moved_squared = displacement.mul_add(displacement, moved_squared);
                speed_squared = velocity.mul_add(velocity, speed_squared);
                positions[axis] = position.max(low[axis]).min(high[axis]);
                for along in 0..3 * usize::from(AFFINE) {
                    data[(GRADIENT + 3 * axis + along) * lanes + i]
                        .store(faces.gradient[along] * grid_weight);
                }
            }
            let flow_squared =
                moved_squared.mul_add(MAX_OVERSPEED.powi(2), OVERSPEED_SLACK.powi(2)) * rate_squared;
            let left = 1.0 - grid_weight * (OVERSPEED_DECAY * f32::from(self.dt > 0.0));
            let most_squared = (left * left * ballistic_squared).max(flow_squared);
            let is_too_fast = speed_squared.simd_gt(most_squared);
            if is_too_fast.to_bitmask() != 0 {
                let kept = is_too_fast.select((most_squared / speed_squared).sqrt(), splat(simd, 1.0));
                velocities = [velocities[0] * kept, velocities[1] * kept, velocities[2] * kept];
            }
            for axis in 0..3 {
                data[axis * lanes + i].store(positions[axis]);
                data[(VELOCITY + axis) * lanes + i].store(velocities[axis]);
            }
        }
    }
}

/// From 0 for spray, which flies freely, to 1 for particles that the grid moves.
#[inline(always)]
pub(super) fn grid_weight<S: Simd>(simd: S, volume_fraction: &Block, placed: &Placement) -> f32x16<S> {
    let centres = sample::<S, false>(simd, volume_fraction, placed);
    ((centres.first / centres.second.max(MIN_SAMPLED_CAPACITY) - BALLISTIC_FRACTION)
        * (ADVECTED_FRACTION - BALLISTIC_FRACTION).recip())
    .max(0.0)
    .min(1.0)
}

pub(super) struct Sampled<S: Simd> {
    pub first: f32x16<S>,
    pub second: f32x16<S>,
    /// Of the first number.
    pub gradient: [f32x16<S>; 3],
}

/// Interpolates both numbers of a block. A load fetches both at two samples along x, so each particle
/// is interpolated along y and z by itself, and then all 16 along x together.
#[inline(always)]
pub(super) fn sample<S: Simd, const GRADIENT: bool>(
    simd: S,
    block: &Block,
    placed: &Placement,
) -> Sampled<S> {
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
