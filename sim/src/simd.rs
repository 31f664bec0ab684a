//! Vectors of 16 floats, compiled for several instruction sets and chosen at run time.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, Simd, f32x16, prelude::*};

pub(crate) const WIDTH: usize = 16;

/// One vector in memory, aligned so that it never straddles a cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Lanes(pub [f32; WIDTH]);

impl Lanes {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, value: f32x16<S>) {
        value.store_array(&mut self.0);
    }
}

#[inline(always)]
pub(crate) fn splat<S: Simd>(simd: S, value: f32) -> f32x16<S> {
    f32x16::splat(simd, value)
}

/// Sixteen points, as a vector for each axis.
pub(crate) type Points<S> = [f32x16<S>; 3];

#[inline(always)]
pub(crate) fn length<S: Simd>([x, y, z]: Points<S>) -> f32x16<S> {
    x.mul_add(x, y.mul_add(y, z * z)).sqrt()
}

#[inline(always)]
pub(crate) fn transformed<S: Simd>(simd: S, by: &glam::Affine3A, points: Points<S>) -> Points<S> {
    let mut out = points;
    for (axis, out) in out.iter_mut().enumerate() {
        let row = by.matrix3.row(axis);
        let shift = splat(simd, by.translation[axis]);
        *out = points[0].mul_add(row.x, points[1].mul_add(row.y, points[2].mul_add(row.z, shift)));
    }
    out
}

#[inline(always)]
pub(crate) fn floats(lanes: &[Lanes]) -> &[f32] {
    bytemuck::cast_slice(lanes)
}

#[inline(always)]
pub(crate) fn floats_mut(lanes: &mut [Lanes]) -> &mut [f32] {
    bytemuck::cast_slice_mut(lanes)
}

/// Asks for `LINES` cache lines from an address, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<const LINES: usize, T>(_from: *const T) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = Level::baseline().as_sse2() {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        fearless_simd::kernel!(
            #[inline(always)]
            fn ask(_sse2: Sse2, line: *const i8) {
                _mm_prefetch::<_MM_HINT_T0>(line);
            }
        );
        (0..LINES).for_each(|line| ask(sse2, _from.cast::<i8>().wrapping_add(64 * line)));
    }
}

/// Runs a closure's body with the best instruction set. What it calls must be `#[inline(always)]`.
macro_rules! vectorised {
    (|$simd:pat_param| $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}
pub(crate) use vectorised;

/// The largest magnitude among `values`, or 0 if there are none.
pub(crate) fn largest(values: &[f32]) -> f32 {
    // The bits of positive numbers sort as those do, and whole numbers' maxima vectorise.
    f32::from_bits(vectorised!(|_| values.iter().fold(0, |most, value| value.abs().to_bits().max(most))))
}

/// The instruction set that the solvers use on this machine. Results differ in the last bits between sets.
pub fn simd_name() -> String {
    let described = format!("{:?}", Level::new());
    described.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect::<String>().to_lowercase()
}
