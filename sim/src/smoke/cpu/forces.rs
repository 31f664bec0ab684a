//! Vorticity confinement, the scene's forces, and the pressure drop at open sides.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8};
use glam::{IVec3, Vec3};

use super::vectors::{Vector8, between, centred, fields, load};
use crate::constants::{CONFINEMENT_EPSILON, CONFINEMENT_SOFTENING, GAS_WINDAGE};
use crate::forces::{ForceField, Pull};
use crate::grid::{Domain, keys_between};
use crate::smoke::Side;
use crate::smoke::lattice::{Kind, Lattice};

/// Forces with no feature under this many cells are found once for each two cells along X.
const SMOOTH_FORCE_CELLS: f32 = 8.0;

/// Adds `factor` times the mean of the two centres that a face is between.
pub(super) fn add_centred(
    lattice: &Lattice,
    field: &mut Vec<f32>,
    axis: usize,
    centres: &[f32],
    factor: f32,
) {
    let stride = lattice.strides[axis];
    let old = &field[..];
    [*field] = fields!(lattice, |simd, index, _| {
        [between(simd, centres, index - stride, stride).mul_add(factor, load(simd, old, index))]
    }; 1);
    lattice.fill_ghosts(field, Kind::Velocity(axis));
}

fn add_all(lattice: &Lattice, velocity: &mut [Vec<f32>], changes: [Vec<f32>; 3], factor: f32) {
    for (axis, (field, mut change)) in velocity.iter_mut().zip(changes).enumerate() {
        lattice.fill_ghosts(&mut change, Kind::Neumann);
        add_centred(lattice, field, axis, &change, factor);
    }
}

#[inline(always)]
fn curl<S: Simd>(simd: S, lattice: &Lattice, velocity: &[Vec<f32>], index: usize) -> Vector8<S> {
    let mut derivatives = [[f32x8::splat(simd, 0.0); 3]; 3];
    for (derivatives, stride) in derivatives.iter_mut().zip(lattice.strides) {
        let low = centred(simd, lattice, velocity, index - stride);
        let high = centred(simd, lattice, velocity, index + stride);
        *derivatives = [(high[0] - low[0]) * 0.5, (high[1] - low[1]) * 0.5, (high[2] - low[2]) * 0.5];
    }
    [
        derivatives[1][2] - derivatives[2][1],
        derivatives[2][0] - derivatives[0][2],
        derivatives[0][1] - derivatives[1][0],
    ]
}

pub(super) fn vorticity_magnitude(lattice: &Lattice, velocity: &[Vec<f32>]) -> Vec<f32> {
    let [mut magnitude] = fields!(lattice, |simd, index, _| {
        let [x, y, z] = curl(simd, lattice, velocity, index);
        [(x * x + y * y + z * z).sqrt()]
    }; 1);
    lattice.fill_ghosts(&mut magnitude, Kind::Neumann);
    magnitude
}

pub(super) fn confine_vorticity(lattice: &Lattice, velocity: &mut [Vec<f32>], factor: f32) {
    let flow = &*velocity;
    let magnitude = vorticity_magnitude(lattice, flow);
    let forces = fields!(lattice, |simd, index, _| {
        let [x, y, z] = curl(simd, lattice, flow, index);
        let mut gradient = [f32x8::splat(simd, 0.0); 3];
        for (derivative, stride) in gradient.iter_mut().zip(lattice.strides) {
            *derivative = load(simd, &magnitude, index + stride) - load(simd, &magnitude, index - stride);
        }
        let [dx, dy, dz] = gradient;
        // Without the softening, rounding would set the direction where the vorticity is uniform.
        let softening = load(simd, &magnitude, index) * CONFINEMENT_SOFTENING;
        let length = (dx * dx + dy * dy + dz * dz).sqrt() + softening + CONFINEMENT_EPSILON;
        [(dy * z - dz * y) / length, (dz * x - dx * z) / length, (dx * y - dy * x) / length]
    }; 3);
    add_all(lattice, velocity, forces, factor);
}

pub(super) fn apply_force_fields(
    lattice: &Lattice,
    domain: &Domain,
    velocity: &mut [Vec<f32>],
    force_fields: &[ForceField],
    dt: f32,
) {
    let cell = domain.cell();
    let flow = &*velocity;
    let cells_per_sample =
        if force_fields.iter().all(|force| force.finest() > SMOOTH_FORCE_CELLS * cell) { 2 } else { 1 };
    let mut changes = [(); 3].map(|()| vec![0.0; lattice.length]);
    lattice.par_bands(changes.each_mut().map(Vec::as_mut_slice), |range, mut out| {
        for (start, row) in lattice.rows(range.clone()) {
            for first in (0..lattice.cells.x).step_by(cells_per_sample as usize) {
                let middle =
                    (row + IVec3::X * first).as_vec3() + Vec3::new(0.5 * cells_per_sample as f32, 0.5, 0.5);
                let forces = Pull::at(force_fields, domain.world(middle));
                for index in
                    (first..(first + cells_per_sample).min(lattice.cells.x)).map(|x| start + x as usize)
                {
                    let mut centre_velocity = Vec3::ZERO;
                    for (axis, field) in flow.iter().enumerate() {
                        centre_velocity[axis] = 0.5 * (field[index] + field[index + lattice.strides[axis]]);
                    }
                    let before = centre_velocity * cell;
                    let change = (forces.apply(before, GAS_WINDAGE, dt) - before) / cell;
                    for (axis, out) in out.iter_mut().enumerate() {
                        out[index - range.start] = change[axis];
                    }
                }
            }
        }
    });
    add_all(lattice, velocity, changes, 1.0);
}

pub(super) fn apply_inlet_pressure(
    lattice: &Lattice,
    velocity: &mut [Vec<f32>],
    energy: &[f32],
    factor: f32,
) {
    for (axis, field) in velocity.iter_mut().enumerate() {
        let along = IVec3::AXES[axis];
        for end in (0..2).filter(|&end| lattice.sides[axis][end] == Side::Open) {
            let layer = end as i32 * (lattice.cells - 1) * along;
            let inward = if end == 0 { 1.0 } else { -1.0 };
            for cell in keys_between((layer, layer + (lattice.cells - 1) * (1 - along))) {
                let centre = lattice.index(cell);
                let face = lattice.index(cell + end as i32 * along);
                field[face] -= inward * (inward * field[face]).max(0.0).min(factor * energy[centre]);
            }
        }
        lattice.fill_ghosts(field, Kind::Projected(axis));
    }
}
