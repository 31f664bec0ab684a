//! The stencils of viscosity and hyperviscosity.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x8};

use super::vectors::{fields, load};
use crate::smoke::lattice::Lattice;

#[inline(always)]
fn sum_of_neighbours<S: Simd>(simd: S, lattice: &Lattice, field: &[f32], index: usize) -> f32x8<S> {
    let mut sum = f32x8::splat(simd, 0.0);
    for &stride in &lattice.strides[..lattice.dimensions] {
        sum += load(simd, field, index - stride) + load(simd, field, index + stride);
    }
    sum
}

#[inline(always)]
fn laplacian<S: Simd>(simd: S, lattice: &Lattice, field: &[f32], index: usize) -> f32x8<S> {
    let neighbours = sum_of_neighbours(simd, lattice, field, index);
    load(simd, field, index).mul_add(-2.0 * lattice.dimensions as f32, neighbours)
}

pub(super) fn weighted(lattice: &Lattice, field: &[f32], factor: f32, limit: f32) -> Vec<f32> {
    let [weighted] = fields!(lattice, |simd, index, _| {
        let laplacian = laplacian(simd, lattice, field, index);
        [(laplacian.abs() * factor).min(limit) * laplacian]
    }; 1);
    weighted
}

pub(super) fn subtracted(lattice: &Lattice, field: &[f32], source: &[f32]) -> Vec<f32> {
    let [rest] = fields!(lattice, |simd, index, _| {
        [load(simd, field, index) - laplacian(simd, lattice, source, index)]
    }; 1);
    rest
}

pub(super) fn diffuse(
    lattice: &Lattice,
    rhs: &[f32],
    latest: &[f32],
    earlier: &[f32],
    diffusion: f32,
    weight: f32,
) -> Vec<f32> {
    let inverse_diagonal = (1.0 + 2.0 * lattice.dimensions as f32 * diffusion).recip();
    let [next] = fields!(lattice, |simd, index, _| {
        let earlier = load(simd, earlier, index);
        let neighbours = sum_of_neighbours(simd, lattice, latest, index);
        let jacobi = neighbours.mul_add(diffusion, load(simd, rhs, index)) * inverse_diagonal;
        [(jacobi - earlier).mul_add(weight, earlier)]
    }; 1);
    next
}
