//! Conservative advection of a concentration, one axis at a time.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8};
use glam::IVec3;

use super::vectors::load;
use crate::constants::LEAST_CONCENTRATION;
use crate::grid::keys_between;
use crate::simd::vectorised;
use crate::smoke::Side;
use crate::smoke::kernels::Sweep;
use crate::smoke::lattice::{Lattice, SIMD_WIDTH};

/// Fills the ghost cells along a sweep's axis, and returns the amount that the sweep takes out through open sides.
///
/// Gas that comes in is clear. Where it goes out, the ghost repeats the last cell, which makes that the face's value.
pub(super) fn prepare_sides(lattice: &Lattice, field: &mut [f32], sweep: &Sweep<Vec<f32>>) -> f64 {
    let axis = sweep.axis;
    let stride = lattice.strides[axis];
    let span = lattice.cells[axis] as usize * stride;
    let [low, high] = lattice.sides[axis];
    if ![low, high].iter().any(|side| matches!(side, Side::Open | Side::Periodic)) {
        return 0.0;
    }
    let mut escaped = 0.0;
    for cell in keys_between((IVec3::ZERO, (lattice.cells - 1) * (1 - IVec3::AXES[axis]))) {
        let first = lattice.index(cell);
        let beyond = first + span;
        if low == Side::Periodic {
            field[first - stride] = field[beyond - stride];
            field[beyond] = field[first];
            field[beyond + stride] = field[first + stride];
            continue;
        }
        let outflows = [-sweep.courant[first], sweep.courant[beyond]];
        field[first - stride] = if outflows[0] > 0.0 { field[first] } else { 0.0 };
        field[beyond] = if outflows[1] > 0.0 { field[beyond - stride] } else { 0.0 };
        field[beyond + stride] = field[beyond];
        escaped += f64::from(outflows[0] * field[first - stride] + outflows[1] * field[beyond]);
    }
    escaped
}

/// What crosses a face, from the four values, the three Courant numbers and the two volumes around it.
#[inline(always)]
fn flux<S: Simd>(values: [f32x8<S>; 4], courants: [f32x8<S>; 3], volumes: [f32x8<S>; 2]) -> f32x8<S> {
    let courant = courants[1];
    let is_forward = courant.simd_gt(0.0);
    let donor = is_forward.select(values[1], values[2]);
    let rise_out = is_forward.select(values[2], values[1]) - donor;
    let rise_in = donor - is_forward.select(values[0], values[3]);
    let share = (courant.abs() / is_forward.select(volumes[0], volumes[1])).min(1.0);
    let left = -share + 1.0;
    let third_order = ((left + 1.0) * rise_out.abs() + (share + 1.0) * rise_in.abs()) * left * (1.0 / 6.0);
    let limited = third_order.min(left * rise_in.abs()).min(rise_out.abs()).copysign(rise_out);
    let flows_through = (courant * is_forward.select(courants[0], courants[2])).simd_gt(0.0);
    courant * (flows_through & (rise_in * rise_out).simd_gt(0.0)).select(donor + limited, donor)
}

/// The field after a sweep, with its ghost cells unfilled.
pub(super) fn sweep(lattice: &Lattice, field: &[f32], sweep: &Sweep<Vec<f32>>) -> Vec<f32> {
    let &Sweep { axis, courant, volume, yields } = sweep;
    let stride = lattice.strides[axis];
    // There is one ghost layer below the box. This leads from a first cell to what stands for a second layer.
    let two_below = |index: usize| match lattice.is_periodic(axis) {
        true => index + (lattice.cells[axis] as usize - 2) * stride,
        false => index - stride,
    };
    let [swept] = lattice.make_fields(|range, [out]| {
        vectorised!(|simd| {
            let zero = f32x8::splat(simd, 0.0);
            let lanes = f32x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
            for (start, cell) in lattice.rows(range.clone()) {
                for x in (0..lattice.cells.x as usize).step_by(SIMD_WIDTH) {
                    let index = start + x;
                    let low = load(simd, field, index - stride);
                    let own = load(simd, field, index);
                    let high = load(simd, field, index + stride);
                    if (low.abs() + own.abs() + high.abs()).simd_eq(0.0).all_true() {
                        continue;
                    }
                    let lower = if axis == 0 && x == 0 {
                        let wrapped = f32x8::splat(simd, field[two_below(index)]);
                        lanes.simd_eq(0.0).select(wrapped, load(simd, field, index - 2))
                    } else if axis > 0 && cell[axis] == 0 {
                        load(simd, field, two_below(index))
                    } else {
                        load(simd, field, index - 2 * stride)
                    };
                    let higher = load(simd, field, index + 2 * stride);
                    let c = [
                        load(simd, courant, index - stride),
                        load(simd, courant, index),
                        load(simd, courant, index + stride),
                        load(simd, courant, index + 2 * stride),
                    ];
                    let v = [
                        load(simd, volume, index - stride),
                        load(simd, volume, index),
                        load(simd, volume, index + stride),
                    ];
                    let gain = flux([lower, low, own, high], [c[0], c[1], c[2]], [v[0], v[1]])
                        - flux([low, own, high, higher], [c[1], c[2], c[3]], [v[1], v[2]]);
                    let end_volume = (v[1] + c[1] - c[2] - 1.0).mul_add(load(simd, yields, index), 1.0);
                    let value = own.mul_add(v[1], gain) / end_volume;
                    let counts = value.abs().simd_gt(LEAST_CONCENTRATION)
                        & (lanes + x as f32).simd_lt(lattice.cells.x as f32);
                    counts.select(value, zero).store_slice(&mut out[index - range.start..][..SIMD_WIDTH]);
                }
            }
        });
    });
    swept
}
