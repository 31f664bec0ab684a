//! Moves a group's values between arrays and vectors. Past an array's end, loads give zeros and stores do nothing.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x4, f32x8};
use glam::Vec4;

use super::neighbours::GROUP;

/// The four parts of eight vectors.
pub(super) type Columns<S> = [f32x8<S>; 4];

/// For the last group. Inlined, a copy of unknown length would take the place of the whole groups' too.
#[cold]
#[inline(never)]
fn copy_start<T: Copy>(from: &[T], to: &mut [T]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
}

#[inline(always)]
fn padded<T: Copy + Default>(values: &[T]) -> [T; GROUP] {
    let mut short = [T::default(); GROUP];
    copy_start(values, &mut short);
    short
}

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, values: &[f32]) -> f32x8<S> {
    match values.first_chunk() {
        Some(whole) => f32x8::load_array_ref(simd, whole),
        None => f32x8::load_array(simd, padded(values)),
    }
}

#[inline(always)]
pub(super) fn store<S: Simd>(values: f32x8<S>, out: &mut [f32]) {
    match out.first_chunk_mut() {
        Some(whole) => values.store_array(whole),
        None => copy_start(&values.to_array(), out),
    }
}

#[inline(always)]
pub(super) fn load_columns<S: Simd>(simd: S, vectors: &[Vec4]) -> Columns<S> {
    let short;
    let vectors = match vectors.first_chunk() {
        Some(whole) => whole,
        None => {
            short = padded(vectors);
            &short
        }
    };
    let vectors: &[[f32; 4]; GROUP] = bytemuck::cast_ref(vectors);
    let mut rows = [f32x8::splat(simd, 0.0); 4];
    for (lane, row) in rows.iter_mut().enumerate() {
        *row = f32x4::load_array_ref(simd, &vectors[lane])
            .combine(f32x4::load_array_ref(simd, &vectors[lane + 4]));
    }
    transposed(rows)
}

#[inline(always)]
pub(super) fn store_columns<S: Simd>(columns: Columns<S>, out: &mut [Vec4]) {
    let mut vectors = [Vec4::ZERO; GROUP];
    for (lane, row) in transposed(columns).into_iter().enumerate() {
        let (low, high) = row.split();
        vectors[lane] = low.to_array().into();
        vectors[lane + 4] = high.to_array().into();
    }
    match out.first_chunk_mut() {
        Some(whole) => *whole = vectors,
        None => copy_start(&{ vectors }, out),
    }
}

/// Transposes the low halves as a 4 × 4 matrix, and the high halves likewise.
#[inline(always)]
fn transposed<S: Simd>([a, b, c, d]: Columns<S>) -> Columns<S> {
    let (ac, ac_next) = zipped(a, c);
    let (bd, bd_next) = zipped(b, d);
    let (x, y) = zipped(ac, bd);
    let (z, w) = zipped(ac_next, bd_next);
    [x, y, z, w]
}

/// Interleaves within each half.
#[inline(always)]
fn zipped<S: Simd>(a: f32x8<S>, b: f32x8<S>) -> (f32x8<S>, f32x8<S>) {
    let (a_low, a_high) = a.split();
    let (b_low, b_high) = b.split();
    let low = a_low.interleave(b_low);
    let high = a_high.interleave(b_high);
    (low.0.combine(high.0), low.1.combine(high.1))
}
