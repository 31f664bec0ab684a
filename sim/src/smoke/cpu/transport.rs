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

/// The fewest layers across its axis that a task of a sweep takes. The first one's fluxes are found twice.
const FEWEST_LAYERS: usize = 6;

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
///
/// Each face's flux is found once: a cell takes that of its low face from the cell below.
pub(super) fn sweep(lattice: &Lattice, field: &[f32], sweep: &Sweep<Vec<f32>>) -> Vec<f32> {
    let &Sweep { axis, courant, volume, yields } = sweep;
    let stride = lattice.strides[axis];
    let band = lattice.band_length().max(FEWEST_LAYERS * stride);
    let [swept] = lattice.make_fields_by(band, |range, [out]| {
        // For each place in a layer, the flux through the high face of the last cell there.
        let mut carried = vec![0.0; stride + SIMD_WIDTH];
        vectorised!(|simd| {
            let zero = f32x8::splat(simd, 0.0);
            let lanes = f32x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
            let inside = |x: usize| (lanes + x as f32).simd_lt(lattice.cells.x as f32);
            for (start, cell) in lattice.rows(range.clone()) {
                let is_first = cell[axis] == 0 || start < range.start + stride;
                let place = if axis == 2 { cell.y as usize * lattice.strides[1] } else { 0 };
                let mut last = zero;
                for x in (0..lattice.cells.x as usize).step_by(SIMD_WIDTH) {
                    let index = start + x;
                    let own = load(simd, field, index);
                    let high = load(simd, field, index + stride);
                    let low = load(simd, field, index - stride);
                    let is_clear = (low.abs() + own.abs() + high.abs()).simd_eq(0.0).all_true();
                    let mut outflux = zero;
                    if !is_clear {
                        let c = [
                            load(simd, courant, index - stride),
                            load(simd, courant, index),
                            load(simd, courant, index + stride),
                            load(simd, courant, index + 2 * stride),
                        ];
                        let own_volume = load(simd, volume, index);
                        let values = [low, own, high, load(simd, field, index + 2 * stride)];
                        let volumes = [own_volume, load(simd, volume, index + stride)];
                        outflux = flux(values, [c[1], c[2], c[3]], volumes);
                        let influx = if axis == 0 && x > 0 {
                            last.slide::<7>(outflux)
                        } else if axis == 0 || is_first {
                            let lower = second_below(simd, lattice, field, axis, index, cell[axis] == 0);
                            let volumes = [load(simd, volume, index - stride), own_volume];
                            flux([lower, low, own, high], [c[0], c[1], c[2]], volumes)
                        } else {
                            load(simd, &carried, place + x)
                        };
                        let end_volume =
                            (own_volume + c[1] - c[2] - 1.0).mul_add(load(simd, yields, index), 1.0);
                        let value = own.mul_add(own_volume, influx - outflux) / end_volume;
                        let counts = value.abs().simd_gt(LEAST_CONCENTRATION) & inside(x);
                        counts.select(value, zero).store_slice(&mut out[index - range.start..][..SIMD_WIDTH]);
                    }
                    match axis {
                        0 => last = outflux,
                        _ => outflux.store_slice(&mut carried[place + x..][..SIMD_WIDTH]),
                    }
                }
            }
        });
    });
    swept
}

/// The values two cells below those from `index`. There is only one ghost layer below a cell that `is_lowest`.
#[inline(always)]
fn second_below<S: Simd>(
    simd: S,
    lattice: &Lattice,
    field: &[f32],
    axis: usize,
    index: usize,
    is_lowest: bool,
) -> f32x8<S> {
    let stride = lattice.strides[axis];
    let from = match (is_lowest, lattice.is_periodic(axis)) {
        (false, _) => index - 2 * stride,
        (true, false) => index - stride,
        (true, true) => index + (lattice.cells[axis] as usize - 2) * stride,
    };
    match axis {
        0 => f32x8::splat(simd, field[from]).slide::<7>(load(simd, field, index - 1)),
        _ => load(simd, field, from),
    }
}
