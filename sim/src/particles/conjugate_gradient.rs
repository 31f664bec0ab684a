//! Forces that are linear in the velocities at the end of a step, found by preconditioned conjugate gradients.

use std::sync::atomic::AtomicBool;

use glam::Vec4;
use rayon::prelude::*;

use super::cloud::BLOCK;
use crate::error::{Error, check_cancel};

const MAX_ITERATIONS: u32 = 2000;
/// A solve that starts within its tolerance still brings its squared residual down to this share, or slow flow would feel
/// nothing. It never aims under the second share of the squared tolerance.
const LEAST_REDUCTION: f64 = 0.04;
const FINEST_SHARE: f64 = 1e-6;
/// The values that one task takes in a pass over a vector. It fixes the order of a dot product's sum.
pub(super) const VECTOR_CHUNK: usize = 16 * BLOCK;

/// How an iterative solve ended.
pub(super) struct Convergence {
    pub iterations: u32,
    pub has_converged: bool,
}

/// Which terms of a resistance `R v + b` are wanted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Terms {
    /// `R v + b`.
    All,
    /// `R v` alone.
    Linear,
}

impl Terms {
    /// What `b` is multiplied by.
    pub fn constant_factor(self) -> f32 {
        if self == Self::All { 1.0 } else { 0.0 }
    }
}

/// Solves `(M + R) v = M v₀ − b` for the `velocities` `v`, which start as `v₀`. `M` is the mass matrix, and `R v + b` the
/// impulse that resists `v`. `impulses` is `M (v − v₀)`, and starts as a guess at that. The solve ends once the
/// velocities are within `tolerance` on average.
///
/// `M⁻¹` is the only preconditioner, so every iterate has the momenta of the guess. `M` itself is never applied: the
/// search direction `p` is also kept as the impulses `M p`.
pub(super) fn solve(
    velocities: &mut [Vec4],
    impulses: &mut [Vec4],
    inverse_mass: impl Fn(&[Vec4], &mut [Vec4]),
    mut resistance: impl FnMut(&[Vec4], Terms, &mut [Vec4]) -> Result<(), Error>,
    tolerance: f32,
    cancel: &AtomicBool,
) -> Result<Convergence, Error> {
    // `A p`, with `A = M + R`.
    let mut product = vec![Vec4::ZERO; velocities.len()];
    // `z = M⁻¹ r`.
    let mut preconditioned = vec![Vec4::ZERO; velocities.len()];
    inverse_mass(impulses, &mut preconditioned);
    combine(velocities, &preconditioned, |velocity, change| velocity + change);
    resistance(velocities, Terms::All, &mut product)?;
    let mut residual = impulses.to_vec();
    combine(&mut residual, &product, |impulse, resisted| -impulse - resisted);
    inverse_mass(&residual, &mut preconditioned);
    let mut direction = preconditioned.clone();
    let mut direction_impulses = residual.clone();
    let mut norm = dot(&residual, &preconditioned);
    let allowed = f64::from(tolerance * tolerance) * velocities.len() as f64;
    let target = (LEAST_REDUCTION * norm).clamp(FINEST_SHARE * allowed, allowed);
    for iterations in 0..MAX_ITERATIONS {
        check_cancel(cancel)?;
        if norm <= target || !norm.is_finite() {
            return Ok(Convergence { iterations, has_converged: true });
        }
        resistance(&direction, Terms::Linear, &mut product)?;
        combine(&mut product, &direction_impulses, |rp, mp| rp + mp);
        let alpha = (norm / dot(&direction, &product)) as f32;
        combine(velocities, &direction, |v, p| v + alpha * p);
        combine(impulses, &direction_impulses, |impulse, mp| impulse + alpha * mp);
        combine(&mut residual, &product, |r, ap| r - alpha * ap);
        inverse_mass(&residual, &mut preconditioned);
        let next_norm = dot(&residual, &preconditioned);
        let beta = (next_norm / norm) as f32;
        norm = next_norm;
        combine(&mut direction_impulses, &residual, |mp, r| r + beta * mp);
        combine(&mut direction, &preconditioned, |p, z| z + beta * p);
    }
    Ok(Convergence { iterations: MAX_ITERATIONS, has_converged: false })
}

/// Sets each of `values` to what `with` makes of it and its like in `others`.
pub(super) fn combine(values: &mut [Vec4], others: &[Vec4], with: impl Fn(Vec4, Vec4) -> Vec4 + Sync) {
    values.par_chunks_mut(VECTOR_CHUNK).zip(others.par_chunks(VECTOR_CHUNK)).for_each(|(values, others)| {
        for (value, other) in values.iter_mut().zip(others) {
            *value = with(*value, *other);
        }
    });
}

fn dot(a: &[Vec4], b: &[Vec4]) -> f64 {
    let of_part =
        |(a, b): (&[Vec4], &[Vec4])| a.iter().zip(b).map(|(a, b)| a * b).sum::<Vec4>().element_sum();
    let parts: Vec<f32> = a.par_chunks(VECTOR_CHUNK).zip(b.par_chunks(VECTOR_CHUNK)).map(of_part).collect();
    parts.into_iter().map(f64::from).sum()
}
