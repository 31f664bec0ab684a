//! Preconditioned conjugate gradients for `A x = b`, over some fields and a few more numbers.
//!
//! With the residual `r = b − A x` and the preconditioner `M`, an iteration is
//!
//! ```text
//!   z = M⁻¹ r,    ρ = r · z,    p ← z + (ρ / ρ_last) p,
//!   α = ρ / (p · A p),    x ← x + α p,    r ← r − α A p
//! ```
//!
//! In the code `z` is `preconditioned`, `p` is `direction` and `A p` is `product`. `ρ` is `energy`, since it
//! estimates the square of the error's energy norm.

use std::sync::atomic::AtomicBool;

use fearless_simd::prelude::*;

use super::{Field, Tiles};
use crate::error::{Error, check_cancel};
use crate::simd::{Lanes, splat, vectorised};

/// A system whose `ρ` is under this counts as solved, whatever it started from.
const NEGLIGIBLE_ENERGY: f64 = 1e-24;

/// A vector of the system: fields on the grid, and numbers that belong to no cell.
#[derive(Clone)]
pub(crate) struct Unknowns {
    pub fields: Vec<Field>,
    pub extra: Vec<f32>,
}

/// A symmetric positive definite matrix.
pub(crate) trait Matrix {
    /// Sets `out` to an approximate inverse of the matrix times `residual`. It may share the residual out anew among
    /// cells that have one unknown.
    fn precondition(&mut self, residual: &mut Unknowns, out: &mut Unknowns);

    /// Sets `out` to the matrix times `x`, and returns `x · out`.
    fn multiply(&mut self, x: &Unknowns, out: &mut Unknowns) -> f64;
}

/// The tiles, and those that have any unknown.
#[derive(Clone, Copy)]
pub(crate) struct Space<'a> {
    pub tiles: &'a Tiles,
    pub live: &'a [u32],
}

/// When a solve ends.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// The share of the error's energy norm that may be left.
    pub tolerance: f32,
    pub most_iterations: u32,
}

/// A solution that can be improved, also after the matrix or the right side has changed.
#[derive(Default)]
pub(crate) struct ConjugateGradient {
    pub x: Option<Unknowns>,
    /// The largest `ρ` that a solve has started from. The tolerance is relative to it.
    first_energy: f64,
}

impl ConjugateGradient {
    /// A solver whose tolerance is relative to at least this `energy`.
    pub fn relative_to(energy: f64) -> Self {
        Self { x: None, first_energy: energy }
    }

    /// Iterates until the error's energy norm has shrunk by the tolerance. Returns the iterations, and whether it has.
    pub fn solve(
        &mut self,
        matrix: &mut impl Matrix,
        space: Space,
        mut residual: Unknowns,
        limits: Limits,
        cancel: &AtomicBool,
    ) -> Result<(u32, bool), Error> {
        let zeros = |like: &Unknowns| Unknowns {
            fields: like.fields.iter().map(|_| Field::zeros(space.tiles)).collect(),
            extra: vec![0.0; like.extra.len()],
        };
        let [mut direction, mut product, mut preconditioned] = std::array::from_fn(|_| zeros(&residual));
        if let Some(x) = &self.x {
            matrix.multiply(x, &mut product);
            space.blend(&mut residual, 1.0, &product, -1.0);
        }
        let x = self.x.get_or_insert_with(|| zeros(&residual));
        let mut last_energy = f64::INFINITY;
        for iterations in 0..limits.most_iterations {
            check_cancel(cancel)?;
            matrix.precondition(&mut residual, &mut preconditioned);
            let energy = space.dot(&residual, &preconditioned);
            if iterations == 0 {
                self.first_energy = self.first_energy.max(energy);
            }
            if energy <= self.first_energy * f64::from(limits.tolerance).powi(2) || energy < NEGLIGIBLE_ENERGY
            {
                // The extra numbers count for too little in the error to be right yet, and hardly touch the rest.
                x.extra.iter_mut().zip(&preconditioned.extra).for_each(|(x, correction)| *x += correction);
                return Ok((iterations, true));
            }
            space.blend(&mut direction, (energy / last_energy) as f32, &preconditioned, 1.0);
            let curvature = matrix.multiply(&direction, &mut product);
            if curvature <= 0.0 || !curvature.is_finite() {
                return Ok((iterations, false));
            }
            space.advance((energy / curvature) as f32, [x, &mut residual], [&direction, &product]);
            last_energy = energy;
        }
        Ok((limits.most_iterations, false))
    }
}

impl Space<'_> {
    /// Runs `kernel` on the tiles that have unknowns.
    pub fn update<const N: usize, R: Send>(
        self,
        fields: [&mut Field; N],
        kernel: impl Fn(usize, [&mut [Lanes]; N]) -> R + Sync,
    ) -> Vec<R> {
        self.tiles.update_some(self.tiles.schedule(self.live), fields, kernel)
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

    /// `out ← keep × out + share × other`.
    pub fn blend(self, out: &mut Unknowns, keep: f32, other: &Unknowns, share: f32) {
        for (out, other) in out.fields.iter_mut().zip(&other.fields) {
            self.update([out], |tile, [out]| {
                vectorised!(|simd| {
                    for (out, other) in out.iter_mut().zip(other.tile(tile)) {
                        out.store(out.load(simd).mul_add(keep, other.load(simd) * share));
                    }
                });
            });
        }
        out.extra.iter_mut().zip(&other.extra).for_each(|(out, other)| *out = keep * *out + share * other);
    }

    /// `x ← x + α p` and `r ← r − α A p`, where `α` is `length`.
    fn advance(self, length: f32, [x, residual]: [&mut Unknowns; 2], [direction, product]: [&Unknowns; 2]) {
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
