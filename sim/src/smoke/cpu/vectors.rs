//! Kernels that take eight cells of a row at once, and linear interpolation for them.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8, f64x4, i32x8};
use glam::Vec3;

use crate::smoke::lattice::{Lattice, SIMD_WIDTH};

/// Vectors that are located together.
const BATCH: usize = 32;

pub(super) type Vector8<S> = [f32x8<S>; 3];

/// New fields, from an expression for eight cells, given the first one's index and their low corners.
macro_rules! fields {
    ($lattice:expr, |$simd:ident, $index:ident, $corner:pat_param| $values:expr; $count:literal) => {{
        let lattice: &$crate::smoke::lattice::Lattice = $lattice;
        lattice.make_fields::<$count>(|range, mut out| {
            $crate::simd::vectorised!(|$simd| {
                let lanes = f32x8::load_array($simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
                for (start, cell) in lattice.rows(range.clone()) {
                    let y = f32x8::splat($simd, cell.y as f32);
                    let z = f32x8::splat($simd, cell.z as f32);
                    for x in (0..lattice.cells.x as usize).step_by(8) {
                        let $index = start + x;
                        let $corner = [lanes + x as i32 as f32, y, z];
                        let values: [f32x8<_>; $count] = $values;
                        for (out, values) in out.iter_mut().zip(values) {
                            values.store_slice(&mut out[$index - range.start..][..8]);
                        }
                    }
                }
            })
        })
    }};
}
pub(super) use fields;

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, field: &[f32], index: usize) -> f32x8<S> {
    f32x8::from_slice(simd, &field[index..index + SIMD_WIDTH])
}

/// The mean of a value and the one `stride` after it.
#[inline(always)]
pub(super) fn between<S: Simd>(simd: S, field: &[f32], index: usize, stride: usize) -> f32x8<S> {
    (load(simd, field, index) + load(simd, field, index + stride)) * 0.5
}

/// The velocity at the centres.
#[inline(always)]
pub(super) fn centred<S: Simd>(
    simd: S,
    lattice: &Lattice,
    velocity: &[Vec<f32>],
    index: usize,
) -> Vector8<S> {
    let mut centred = [f32x8::splat(simd, 0.0); 3];
    for (axis, (centred, field)) in centred.iter_mut().zip(velocity).enumerate() {
        *centred = between(simd, field, index, lattice.strides[axis]);
    }
    centred
}

/// Where eight positions are among a field's values.
struct Site<S: Simd> {
    index: i32x8<S>,
    fractions: Vector8<S>,
}

/// Trilinear interpolation of a field, or bilinear in a flat grid.
#[derive(Clone, Copy)]
pub(super) struct Sampler<'a> {
    /// The field, and the same from one row, one layer, and both further on.
    lines: [&'a [f32]; 4],
    strides: [i32; 3],
    /// From a position in the box to one among the field's values.
    shift: [f32; 3],
    size: [f32; 3],
    periods: [f32; 3],
}

impl<'a> Sampler<'a> {
    /// The values are at `offset` within their cells.
    pub fn new(lattice: &'a Lattice, field: &'a [f32], offset: Vec3) -> Self {
        let shift = (1.0 - offset).into();
        let size = lattice.cells.as_vec3().into();
        let periods = lattice.periods().into();
        let [_, row, layer] = lattice.strides;
        let lines = [0, row, layer, layer + row].map(|offset| &field[offset..]);
        Self { lines, strides: lattice.strides.map(|stride| stride as i32), shift, size, periods }
    }

    /// The value at each position, and the minimum and maximum of the values that it is interpolated from.
    #[inline(always)]
    pub fn sample<S: Simd, const D: usize>(&self, simd: S, positions: Vector8<S>) -> [f32x8<S>; 3] {
        self.read::<S, D>(simd, &self.locate::<S, D>(simd, positions))
    }

    /// The same for each eight cells in a `range` of the lattice that `position_for` answers for, given the
    /// first one's index and their low corners. Many are located before any is read, so that the reads need
    /// not wait for their addresses.
    #[inline(always)]
    pub fn over<S: Simd, const D: usize>(
        &self,
        simd: S,
        lattice: &Lattice,
        range: Range<usize>,
        position_for: impl Fn(usize, Vector8<S>) -> Option<Vector8<S>>,
        mut take: impl FnMut(usize, [f32x8<S>; 3]),
    ) {
        let lanes = f32x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        let width = lattice.cells.x as usize;
        let mut rows = lattice.rows(range);
        let mut sites = Vec::with_capacity(BATCH + width.div_ceil(SIMD_WIDTH));
        loop {
            while sites.len() < BATCH
                && let Some((start, cell)) = rows.next()
            {
                let y = f32x8::splat(simd, cell.y as f32);
                let z = f32x8::splat(simd, cell.z as f32);
                for x in (0..width).step_by(SIMD_WIDTH) {
                    if let Some(positions) = position_for(start + x, [lanes + x as i32 as f32, y, z]) {
                        sites.push((start + x, self.locate::<S, D>(simd, positions)));
                    }
                }
            }
            if sites.is_empty() {
                return;
            }
            for (index, site) in &sites {
                take(*index, self.read::<S, D>(simd, site));
            }
            sites.clear();
        }
    }

    #[inline(always)]
    fn locate<S: Simd, const D: usize>(&self, simd: S, positions: Vector8<S>) -> Site<S> {
        let mut fractions = positions;
        let mut index = i32x8::splat(simd, 0);
        for axis in 0..D {
            let mut position = positions[axis];
            if self.periods[axis] > 0.0 {
                position -= (position * self.periods[axis].recip()).floor() * self.periods[axis];
            }
            // NaN becomes 0, here or in the cast.
            let position = position.max(0.0).min(self.size[axis]) + self.shift[axis];
            let whole: i32x8<S> = position.to_int();
            fractions[axis] = position - whole.to_float::<f32x8<S>>();
            index += if axis == 0 { whole } else { whole * self.strides[axis] };
        }
        Site { fractions, index }
    }

    #[inline(always)]
    fn read<S: Simd, const D: usize>(&self, simd: S, site: &Site<S>) -> [f32x8<S>; 3] {
        let fractions = &site.fractions;
        let index = site.index;
        // With one length for all four, the compiler checks each index once.
        let [a, b, c, last] = self.lines;
        let mut pairs = [[fractions[0]; 2]; 4];
        let lines = [&a[..last.len()], &b[..last.len()], &c[..last.len()], last];
        let starts = index.to_array();
        // Where the flow is smooth, all eight often come from one row of cells.
        if (index - i32x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7])).simd_eq(starts[0]).all_true() {
            for line in 0..2 * D - 2 {
                let run = &lines[line][starts[0] as u32 as usize..][..=SIMD_WIDTH];
                pairs[line] = [load(simd, run, 0), load(simd, run, 1)];
            }
        } else {
            for line in 0..2 * D - 2 {
                let low = gather_pairs(simd, lines[line], [starts[0], starts[1], starts[2], starts[3]]);
                pairs[line] = low
                    .deinterleave(gather_pairs(
                        simd,
                        lines[line],
                        [starts[4], starts[5], starts[6], starts[7]],
                    ))
                    .into();
            }
        }
        let mut lines = [fractions[0]; 4];
        let mut min = pairs[0][0];
        let mut max = pairs[0][0];
        for line in 0..2 * D - 2 {
            let [low, high] = pairs[line];
            lines[line] = (high - low).mul_add(fractions[0], low);
            min = min.min(low.min(high));
            max = max.max(low.max(high));
        }
        let near = (lines[1] - lines[0]).mul_add(fractions[1], lines[0]);
        let far = (lines[3] - lines[2]).mul_add(fractions[1], lines[2]);
        [if D == 3 { (far - near).mul_add(fractions[2], near) } else { near }, min, max]
    }
}

/// The two values that start at each of four indices.
#[inline(always)]
fn gather_pairs<S: Simd>(simd: S, field: &[f32], starts: [i32; 4]) -> f32x8<S> {
    let mut pairs = [0.0f64; 4];
    for (pair, start) in pairs.iter_mut().zip(starts) {
        let index = start as u32 as usize;
        *pair = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&field[index..index + 2]));
    }
    f64x4::load_array(simd, pairs).bitcast()
}
