//! The quadratic B-splines of [`super::spline`], at eight positions at once.
//!
//! A flow map takes eight faces in a row to places that are nearly in a row. Their values then lie side by side in one or
//! two runs of memory, which are loaded whole and blended, with no gather.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8, i32x8};

use super::vectors::{Vector8, load};
use crate::smoke::lattice::{Lattice, SIMD_WIDTH};

/// The three values along one axis that each position is between.
#[derive(Clone, Copy)]
struct Knots<S: Simd> {
    /// The first one's part of an index.
    first: i32x8<S>,
    weights: [f32x8<S>; 3],
    /// The weights' derivatives along the direction.
    slopes: [f32x8<S>; 3],
}

impl<S: Simd> Knots<S> {
    #[inline(always)]
    fn new(position: f32x8<S>, direction: f32x8<S>, stride: usize) -> Self {
        let whole: i32x8<S> = position.to_int();
        let t = position - whole.to_float::<f32x8<S>>();
        let rest = -t + 1.0;
        Self {
            first: whole * stride as i32,
            weights: [rest * rest * 0.5, t.mul_add(rest, 0.5), t * t * 0.5],
            slopes: [-rest * direction, (rest - t) * direction, t * direction],
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct WideSplines<const D: usize> {
    strides: [usize; 3],
    size: [f32; 3],
    periods: [f32; 3],
}

impl<const D: usize> WideSplines<D> {
    pub fn new(lattice: &Lattice) -> Self {
        Self {
            strides: lattice.strides,
            size: lattice.cells.as_vec3().into(),
            periods: lattice.periods().into(),
        }
    }

    /// A vector field's value at the `positions`, and its derivative along the `directions`.
    #[inline(always)]
    pub fn with_derivative<S: Simd>(
        &self,
        simd: S,
        vector: &[Vec<f32>],
        positions: Vector8<S>,
        directions: Vector8<S>,
    ) -> [Vector8<S>; 2] {
        let zero = f32x8::splat(simd, 0.0);
        let mut centred = [Knots::new(zero, zero, 0); 3];
        let mut staggered = centred;
        for axis in 0..D {
            let mut position = positions[axis];
            if self.periods[axis] > 0.0 {
                position -= (position * self.periods[axis].recip()).floor() * self.periods[axis];
            }
            // NaN becomes 0, here or in the cast.
            let position = position.max(0.0).min(self.size[axis]);
            centred[axis] = Knots::new(position, directions[axis], self.strides[axis]);
            staggered[axis] = Knots::new(position + 0.5, directions[axis], self.strides[axis]);
        }
        let mut found = [[zero; 3]; 2];
        [found[0][0], found[1][0]] =
            self.component(simd, &vector[0], [&staggered[0], &centred[1], &centred[2]]);
        [found[0][1], found[1][1]] =
            self.component(simd, &vector[1], [&centred[0], &staggered[1], &centred[2]]);
        if D == 3 {
            [found[0][2], found[1][2]] =
                self.component(simd, &vector[2], [&centred[0], &centred[1], &staggered[2]]);
        }
        found
    }

    #[inline(always)]
    fn component<S: Simd>(&self, simd: S, field: &[f32], [x, y, z]: [&Knots<S>; 3]) -> [f32x8<S>; 2] {
        let zero = f32x8::splat(simd, 0.0);
        let taps = self.taps(simd, field, x.first + y.first + z.first);
        let mut layers = [[zero; 2]; 3];
        for (layer, rows) in layers.iter_mut().zip(&taps).take(2 * D - 3) {
            let mut lines = [[zero; 2]; 3];
            for (line, &row) in lines.iter_mut().zip(rows) {
                *line = [weighted(row, x.weights), weighted(row, x.slopes)];
            }
            *layer = across(lines, y);
        }
        if D == 3 { across(layers, z) } else { layers[0] }
    }

    /// The values around each position, by Z, Y and X, from the index of its first.
    #[inline(always)]
    fn taps<S: Simd>(&self, simd: S, field: &[f32], firsts: i32x8<S>) -> [[[f32x8<S>; 3]; 3]; 3] {
        let [_, row, layer] = self.strides;
        let reach = 2 * layer + 2 * row + 2 + SIMD_WIDTH;
        let starts = firsts - i32x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]);
        let listed = starts.to_array();
        let mut taps = [[[f32x8::splat(simd, 0.0); 3]; 3]; 3];
        let mut waiting = (1u64 << SIMD_WIDTH) - 1;
        while waiting != 0 {
            let lane = waiting.trailing_zeros() as usize;
            let start = listed[lane];
            let shares_run = starts.simd_eq(start);
            waiting &= !shares_run.to_bitmask();
            let shifted;
            let run = match usize::try_from(start).ok().and_then(|start| field.get(start..start + reach)) {
                Some(run) => run,
                None => {
                    shifted = overhanging(field, start, reach);
                    &shifted
                }
            };
            for (k, rows) in taps.iter_mut().enumerate().take(2 * D - 3) {
                for (j, line) in rows.iter_mut().enumerate() {
                    let values = &run[k * layer + j * row..][..2 + SIMD_WIDTH];
                    for (i, tap) in line.iter_mut().enumerate() {
                        *tap = shares_run.select(load(simd, values, i), *tap);
                    }
                }
            }
        }
        taps
    }
}

/// A run that begins before the field or ends after it, as one does in the box's corners.
#[cold]
fn overhanging(field: &[f32], start: i32, length: usize) -> Vec<f32> {
    (0..length)
        .map(|offset| field[offset.saturating_add_signed(start as isize).min(field.len() - 1)])
        .collect()
}

#[inline(always)]
fn weighted<S: Simd>(values: [f32x8<S>; 3], weights: [f32x8<S>; 3]) -> f32x8<S> {
    values[0].mul_add(weights[0], values[1].mul_add(weights[1], values[2] * weights[2]))
}

/// Joins three values with their derivatives along one more axis, by the product rule.
#[inline(always)]
fn across<S: Simd>([a, b, c]: [[f32x8<S>; 2]; 3], knots: &Knots<S>) -> [f32x8<S>; 2] {
    let values = [a[0], b[0], c[0]];
    [
        weighted(values, knots.weights),
        weighted([a[1], b[1], c[1]], knots.weights) + weighted(values, knots.slopes),
    ]
}
