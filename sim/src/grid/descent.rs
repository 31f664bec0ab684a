//! Preconditioned conjugate gradients over some fields and a few more numbers.

use std::sync::atomic::AtomicBool;

use fearless_simd::prelude::*;

use super::{Field, Tiles};
use crate::error::{Error, check_cancel};
use crate::simd::{Lanes, splat, vectorised};

#[derive(Clone)]
pub(crate) struct Unknowns {
    pub fields: Vec<Field>,
    pub extra: Vec<f32>,
}

/// A symmetric positive definite matrix.
pub(crate) trait Matrix {
    /// Sets `out` to an approximate inverse of the matrix times `residual`.
    fn precondition(&mut self, residual: &Unknowns, out: &mut Unknowns);

    /// Sets `out` to the matrix times `x`, and returns `x · out`.
    fn multiply(&mut self, x: &Unknowns, out: &mut Unknowns) -> f64;
}

/// The tiles, and those that have any unknown.
#[derive(Clone, Copy)]
pub(crate) struct Space<'a>(pub &'a Tiles, pub &'a [u32]);

/// A solution that can be improved, also after the matrix or the right side has changed.
#[derive(Default)]
pub(crate) struct ConjugateGradient {
    pub x: Option<Unknowns>,
    /// The largest error that it has started from.
    first_energy: f64,
}

impl ConjugateGradient {
    /// Its error also counts as small once it is so beside `energy`.
    pub fn beside(energy: f64) -> Self {
        Self { x: None, first_energy: energy }
    }
    /// Iterates until the error's energy norm has shrunk by `tolerance`. Returns the iterations, and whether it has.
    pub fn solve(
        &mut self,
        (matrix, space): (&mut impl Matrix, Space),
        mut residual: Unknowns,
        (tolerance, most_iterations): (f32, u32),
        cancel: &AtomicBool,
    ) -> Result<(u32, bool), Error> {
        let zeros = |like: &Unknowns| Unknowns {
            fields: like.fields.iter().map(|_| Field::zeros(space.0)).collect(),
            extra: vec![0.0; like.extra.len()],
        };
        let [mut direction, mut product, mut guess] = std::array::from_fn(|_| zeros(&residual));
        if let Some(x) = &self.x {
            matrix.multiply(x, &mut product);
            space.blend(&mut residual, 1.0, &product, -1.0);
        }
        let x = self.x.get_or_insert_with(|| zeros(&residual));
        let mut last_energy = f64::INFINITY;
        for iterations in 0..most_iterations {
            check_cancel(cancel)?;
            matrix.precondition(&residual, &mut guess);
            let energy = space.dot(&residual, &guess);
            if iterations == 0 {
                self.first_energy = self.first_energy.max(energy);
            }
            if energy <= self.first_energy * f64::from(tolerance).powi(2) || energy < 1e-24 {
                // These count for too little in the error to be right yet, and hardly touch the rest.
                x.extra.iter_mut().zip(&guess.extra).for_each(|(own, guess)| *own += guess);
                return Ok((iterations, true));
            }
            space.blend(&mut direction, (energy / last_energy) as f32, &guess, 1.0);
            let curvature = matrix.multiply(&direction, &mut product);
            if curvature <= 0.0 || !curvature.is_finite() {
                return Ok((iterations, false));
            }
            space.descend((energy / curvature) as f32, [x, &mut residual], [&direction, &product]);
            last_energy = energy;
        }
        Ok((most_iterations, false))
    }
}

impl Space<'_> {
    /// Runs `kernel` on the tiles that have unknowns.
    pub fn update<const N: usize, R: Send>(
        self,
        fields: [&mut Field; N],
        kernel: impl Fn(usize, [&mut [Lanes]; N]) -> R + Sync,
    ) -> Vec<R> {
        self.0.update_some(self.0.schedule(self.1), fields, kernel)
    }

    pub fn dot(self, a: &Unknowns, b: &Unknowns) -> f64 {
        let sums = self.update([], |tile, []| {
            vectorised!(|simd| {
                let mut sum = splat(simd, 0.0);
                for (a, b) in a.fields.iter().zip(&b.fields) {
                    for (a, b) in a.tile(tile).iter().zip(b.tile(tile)) {
                        sum = a.load(simd).mul_add(b.load(simd), sum);
                    }
                }
                f64::from(sum.reduce_sum())
            })
        });
        sums.into_iter().chain(a.extra.iter().zip(&b.extra).map(|(a, b)| f64::from(a * b))).sum()
    }

    /// `own = keep × own + share × other`.
    pub fn blend(self, own: &mut Unknowns, keep: f32, other: &Unknowns, share: f32) {
        for (own, other) in own.fields.iter_mut().zip(&other.fields) {
            self.update([own], |tile, [own]| {
                vectorised!(|simd| {
                    for (own, other) in own.iter_mut().zip(other.tile(tile)) {
                        own.store(own.load(simd).mul_add(keep, other.load(simd) * share));
                    }
                });
            });
        }
        own.extra.iter_mut().zip(&other.extra).for_each(|(own, other)| *own = keep * *own + share * other);
    }

    fn descend(self, length: f32, [x, residual]: [&mut Unknowns; 2], [direction, product]: [&Unknowns; 2]) {
        for (at, moving) in x.fields.iter_mut().zip(&mut residual.fields).enumerate() {
            self.update(moving.into(), |tile, [x, residual]| {
                let direction = direction.fields[at].tile(tile);
                let product = product.fields[at].tile(tile);
                vectorised!(|simd| {
                    for (i, (x, residual)) in x.iter_mut().zip(residual).enumerate() {
                        x.store(direction[i].load(simd).mul_add(length, x.load(simd)));
                        residual.store(product[i].load(simd).mul_add(-length, residual.load(simd)));
                    }
                });
            });
        }
        for at in 0..x.extra.len() {
            x.extra[at] += length * direction.extra[at];
            residual.extra[at] -= length * product.extra[at];
        }
    }
}
