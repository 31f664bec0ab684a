//! Vorticity confinement, the scene's forces, and the suction at open sides.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8};
use glam::{IVec3, Vec3};

use super::vectors::{Places, between, centred, fields, load};
use crate::constants::{CONFINEMENT_EPSILON, CONFINEMENT_SOFTENING, GAS_WINDAGE};
use crate::forces::{ForceField, Pull};
use crate::grid::{Domain, keys_between};
use crate::smoke::Side;
use crate::smoke::lattice::{Kind, Lattice};

/// Forces with no feature under this many cells are found once for each two cells along X.
const SMOOTH: f32 = 8.0;

/// Adds `share` of the mean of the two centres that a face is between.
pub(super) fn add_centred(
    lattice: &Lattice,
    (field, axis): (&mut Vec<f32>, usize),
    centres: &[f32],
    share: f32,
) {
    let stride = lattice.strides[axis];
    let old = &field[..];
    [*field] = fields!(lattice, |simd, at, _| {
        [between(simd, centres, at - stride, stride).mul_add(share, load(simd, old, at))]
    }; 1);
    lattice.close(field, Kind::Velocity(axis));
}

fn add_all(lattice: &Lattice, velocity: &mut [Vec<f32>], changes: [Vec<f32>; 3], share: f32) {
    for (axis, (field, mut change)) in velocity.iter_mut().zip(changes).enumerate() {
        lattice.close(&mut change, Kind::Even);
        add_centred(lattice, (field, axis), &change, share);
    }
}

#[inline(always)]
fn curl<S: Simd>(simd: S, lattice: &Lattice, velocity: &[Vec<f32>], at: usize) -> Places<S> {
    let mut slopes = [[f32x8::splat(simd, 0.0); 3]; 3];
    for (slopes, stride) in slopes.iter_mut().zip(lattice.strides) {
        let [low, high] =
            [centred(simd, lattice, velocity, at - stride), centred(simd, lattice, velocity, at + stride)];
        *slopes = [(high[0] - low[0]) * 0.5, (high[1] - low[1]) * 0.5, (high[2] - low[2]) * 0.5];
    }
    [slopes[1][2] - slopes[2][1], slopes[2][0] - slopes[0][2], slopes[0][1] - slopes[1][0]]
}

pub(super) fn confine(lattice: &Lattice, velocity: &mut [Vec<f32>], share: f32) {
    let flow = &*velocity;
    let [mut strength] = fields!(lattice, |simd, at, _| {
        let [x, y, z] = curl(simd, lattice, flow, at);
        [(x * x + y * y + z * z).sqrt()]
    }; 1);
    lattice.close(&mut strength, Kind::Even);
    let pushes = fields!(lattice, |simd, at, _| {
        let ([x, y, z], mut way) = (curl(simd, lattice, flow, at), [f32x8::splat(simd, 0.0); 3]);
        for (way, stride) in way.iter_mut().zip(lattice.strides) {
            *way = load(simd, &strength, at + stride) - load(simd, &strength, at - stride);
        }
        // Where the vorticity is even, rounding alone would point the way.
        let length = (way[0] * way[0] + way[1] * way[1] + way[2] * way[2]).sqrt() + load(simd, &strength, at) * CONFINEMENT_SOFTENING + CONFINEMENT_EPSILON;
        [(way[1] * z - way[2] * y) / length, (way[2] * x - way[0] * z) / length, (way[0] * y - way[1] * x) / length]
    }; 3);
    add_all(lattice, velocity, pushes, share);
}

pub(super) fn stir(
    (lattice, domain): (&Lattice, &Domain),
    velocity: &mut [Vec<f32>],
    force_fields: &[ForceField],
    span: f32,
) {
    let cell = domain.cell();
    let flow = &*velocity;
    let together = if force_fields.iter().all(|stir| stir.finest() > SMOOTH * cell) { 2 } else { 1 };
    let mut changes = [(); 3].map(|()| vec![0.0; lattice.length]);
    lattice.bands(changes.each_mut().map(Vec::as_mut_slice), |range, mut out| {
        for (start, row) in lattice.rows(range.clone()) {
            for first in (0..lattice.cells.x).step_by(together as usize) {
                let middle = (row + IVec3::X * first).as_vec3() + Vec3::new(0.5 * together as f32, 0.5, 0.5);
                let pull = Pull::at(force_fields, domain.world(middle));
                for at in (first..(first + together).min(lattice.cells.x)).map(|x| start + x as usize) {
                    let mut own = Vec3::ZERO;
                    for (axis, field) in flow.iter().enumerate() {
                        own[axis] = 0.5 * (field[at] + field[at + lattice.strides[axis]]);
                    }
                    let change = (pull.apply(own * cell, GAS_WINDAGE, span) - own * cell) / cell;
                    (0..3).for_each(|axis| out[axis][at - range.start] = change[axis]);
                }
            }
        }
    });
    add_all(lattice, velocity, changes, 1.0);
}

pub(super) fn throttle(lattice: &Lattice, velocity: &mut [Vec<f32>], kinetic: &[f32], share: f32) {
    for (axis, field) in velocity.iter_mut().enumerate() {
        let along = IVec3::AXES[axis];
        for end in (0..2).filter(|&end| lattice.sides[axis][end] == Side::Open) {
            let layer = end as i32 * (lattice.cells - 1) * along;
            let inward = 1.0 - 2.0 * end as f32;
            for cell in keys_between((layer, layer + (lattice.cells - 1) * (1 - along))) {
                let centre = lattice.index(cell);
                let face = lattice.index(cell + end as i32 * along);
                field[face] -= inward * (inward * field[face]).max(0.0).min(share * kinetic[centre]);
            }
        }
        lattice.close(field, Kind::Projected(axis));
    }
}
