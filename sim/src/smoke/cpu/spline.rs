//! A vector field on the faces, and its gradient, through quadratic B-splines.
//!
//! At the fraction `t` of a cell, the three weights along an axis are `(1 − t)² / 2`, `1/2 + t (1 − t)` and
//! `t² / 2`.

use glam::{Mat3A, Vec3A, Vec4};

use crate::smoke::lattice::Lattice;

/// The three values along one axis that a position is between. The fourth lane is unused.
#[derive(Clone, Copy, Default)]
pub struct Knots {
    /// The first one's number, counted from the low ghost.
    pub first: usize,
    /// Of the position, from the middle one.
    pub offset: f32,
    pub weights: Vec4,
    derivatives: Vec4,
}

impl Knots {
    #[inline(always)]
    fn new(position: f32) -> Self {
        let first = position as i32;
        let t = position - first as f32;
        let curve = Vec4::new(0.5, -1.0, 0.5, 0.0);
        let half = Vec4::new(-1.0, 1.0, 0.0, 0.0) + t * curve;
        let weights = Vec4::new(0.5, 0.5, 0.0, 0.0) + t * half;
        Self { first: first as usize, offset: t - 0.5, weights, derivatives: half + t * curve }
    }
}

/// A position's knots along each axis: among values at the centres, and among those on the faces.
pub struct Stencil([[Knots; 2]; 3]);

impl Stencil {
    /// For the faces across `axis`.
    #[inline(always)]
    pub fn of(&self, axis: usize) -> [&Knots; 3] {
        [
            &self.0[0][usize::from(axis == 0)],
            &self.0[1][usize::from(axis == 1)],
            &self.0[2][usize::from(axis == 2)],
        ]
    }
}

#[derive(Clone, Copy)]
pub struct Splines<const D: usize> {
    strides: [usize; 3],
    size: Vec3A,
    periods: Vec3A,
    inverse_periods: Vec3A,
}

impl<const D: usize> Splines<D> {
    pub fn new(lattice: &Lattice) -> Self {
        let periods = Vec3A::from(lattice.periods());
        let inverse_periods = periods.map(|period| if period > 0.0 { period.recip() } else { 0.0 });
        Self { strides: lattice.strides, size: lattice.cells.as_vec3a(), periods, inverse_periods }
    }

    /// The nearest position in the box, or the same one in its next period.
    #[inline(always)]
    pub fn wrap_and_clamp(&self, mut position: Vec3A) -> Vec3A {
        if self.periods != Vec3A::ZERO {
            position -= (position * self.inverse_periods).floor() * self.periods;
        }
        position.max(Vec3A::ZERO).min(self.size)
    }

    #[inline(always)]
    pub fn stencil(&self, position: Vec3A) -> Stencil {
        let position = self.wrap_and_clamp(position).to_array();
        let mut knots = [[Knots::default(); 2]; 3];
        for axis in 0..D {
            knots[axis] = [Knots::new(position[axis]), Knots::new(position[axis] + 0.5)];
        }
        Stencil(knots)
    }

    /// Four partial sums each of a value and of its derivatives along the three axes.
    #[inline(always)]
    fn sums(&self, field: &[f32], [x, y, z]: [&Knots; 3]) -> [Vec4; 4] {
        let [_, row, layer] = self.strides;
        let start = x.first + row * y.first + layer * z.first;
        let [mut value, mut d_dy, mut d_dz] = [Vec4::ZERO; 3];
        for k in 0..2 * D - 3 {
            let rows = &field[start + k * layer..][..2 * row + 4];
            let [a, b, c] =
                [Vec4::from_slice(rows), Vec4::from_slice(&rows[row..]), Vec4::from_slice(&rows[2 * row..])];
            let sum = a * y.weights.x + b * y.weights.y + c * y.weights.z;
            let derivative = a * y.derivatives.x + b * y.derivatives.y + c * y.derivatives.z;
            if D == 2 {
                value = sum;
                d_dy = derivative;
            } else {
                value += sum * z.weights[k];
                d_dy += derivative * z.weights[k];
                d_dz += sum * z.derivatives[k];
            }
        }
        [value * x.weights, value * x.derivatives, d_dy * x.weights, d_dz * x.weights]
    }

    #[inline(always)]
    pub fn value(&self, vector: &[Vec<f32>], position: Vec3A) -> Vec3A {
        let stencil = self.stencil(position);
        let mut sums = [Vec4::ZERO; 3];
        for axis in 0..D {
            sums[axis] = self.sums(&vector[axis], stencil.of(axis))[0];
        }
        totals(sums)
    }

    /// The value, and a matrix whose columns are its derivatives along the axes.
    #[inline(always)]
    pub fn with_gradient(&self, vector: &[Vec<f32>], position: Vec3A) -> (Vec3A, Mat3A) {
        let stencil = self.stencil(position);
        let mut parts = [[Vec4::ZERO; 3]; 4];
        for axis in 0..D {
            let sums = self.sums(&vector[axis], stencil.of(axis));
            for part in 0..=D {
                parts[part][axis] = sums[part];
            }
        }
        let d_dz = if D == 3 { totals(parts[3]) } else { Vec3A::ZERO };
        (totals(parts[0]), Mat3A::from_cols(totals(parts[1]), totals(parts[2]), d_dz))
    }
}

/// The sum of the first three lanes of each.
#[inline(always)]
fn totals([x, y, z]: [Vec4; 3]) -> Vec3A {
    let transposed =
        Mat3A::from_cols(Vec3A::from_vec4(x), Vec3A::from_vec4(y), Vec3A::from_vec4(z)).transpose();
    transposed.x_axis + transposed.y_axis + transposed.z_axis
}
