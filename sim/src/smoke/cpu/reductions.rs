//! Sums, extents and hashes of whole fields.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::IVec3;

use super::VALUES_PER_TASK;
use super::vectors::load;
use crate::crew;
use crate::simd::vectorised;
use crate::smoke::kernels::{Sums, VelocityNorms, hash_of};
use crate::smoke::lattice::{Lattice, SIMD_WIDTH};

pub(super) fn norms(lattice: &Lattice, velocity: &[Vec<f32>]) -> VelocityNorms {
    let parts = lattice.par_bands::<0, f32, _>([], |range, []| {
        vectorised!(|simd| {
            let lanes = f32x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
            let zero = f32x8::splat(simd, 0.0);
            let mut max = zero;
            let mut sum = zero;
            for (start, _) in lattice.rows(range.clone()) {
                for x in (0..lattice.cells.x as usize).step_by(SIMD_WIDTH) {
                    let mut square = zero;
                    for field in velocity {
                        let component = load(simd, field, start + x);
                        square = component.mul_add(component, square);
                    }
                    let square = (lanes + x as f32).simd_lt(lattice.cells.x as f32).select(square, zero);
                    max = max.max(square);
                    sum += square;
                }
            }
            [max.reduce_max(), sum.reduce_sum()]
        })
    });
    VelocityNorms::from_parts(&parts)
}

pub(super) fn sums(lattice: &Lattice, field: &[f32]) -> Sums {
    let parts = lattice.par_bands::<0, f32, _>([], |range, []| {
        vectorised!(|simd| {
            let lanes = f32x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
            let zero = f32x8::splat(simd, 0.0);
            let [mut total, mut magnitude, mut peak] = [zero; 3];
            for (start, _) in lattice.rows(range.clone()) {
                for x in (0..lattice.cells.x as usize).step_by(SIMD_WIDTH) {
                    let is_in_box = (lanes + x as f32).simd_lt(lattice.cells.x as f32);
                    let value = is_in_box.select(load(simd, field, start + x), zero);
                    total += value;
                    magnitude += value.abs();
                    peak = peak.max(value.abs());
                }
            }
            [total.reduce_sum(), magnitude.reduce_sum(), peak.reduce_max()]
        })
    });
    Sums::from_parts(&parts)
}

pub(super) fn cells_over(
    lattice: &Lattice,
    field: &[f32],
    threshold: f32,
    layers: i32,
) -> Option<[IVec3; 2]> {
    let around = |a: [IVec3; 2], b: [IVec3; 2]| [a[0].min(b[0]), a[1].max(b[1])];
    let is_over = |value: &f32| value.abs() > threshold;
    let of_row = |(start, cell): (usize, IVec3)| {
        let cell = cell.with_x(layers);
        lattice
            .axes()
            .all(|axis| (layers..lattice.cells[axis] - layers).contains(&cell[axis]))
            .then_some(())?;
        let row = &field[start..][layers as usize..(lattice.cells.x - layers) as usize];
        // Most rows have none, and a test of all values at once vectorises.
        row.iter().fold(false, |any, value| any | is_over(value)).then_some(())?;
        Some(
            [row.iter().position(is_over)?, row.iter().rposition(is_over)?]
                .map(|x| cell + x as i32 * IVec3::X),
        )
    };
    let parts =
        lattice.par_bands::<0, f32, _>([], |range, []| lattice.rows(range).filter_map(of_row).reduce(around));
    parts.into_iter().flatten().reduce(around)
}

pub(super) fn digest(field: &[f32]) -> [u32; 2] {
    let add = |a: [u32; 2], b: [u32; 2]| [a[0].wrapping_add(b[0]), a[1].wrapping_add(b[1])];
    let parts = crew::map(field.chunks(VALUES_PER_TASK), 1, |task, values| {
        vectorised!(|_| {
            let mut sums = [0; 2];
            for (offset, &value) in values.iter().enumerate() {
                sums = add(sums, hash_of((task * VALUES_PER_TASK + offset) as u32, value));
            }
            sums
        })
    });
    parts.into_iter().fold([0; 2], add)
}
