//! The network that makes one part of a velocity from sixteen features: a hidden layer of 64 ELU units.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x16};

use crate::simd::{Lanes, splat};

pub(super) const FEATURES: usize = 16;
/// The vectors that the hidden units fill.
const HIDDEN: usize = 4;
/// Where the hidden units' biases, their weights in the output, and the output's bias start.
const BIASES: usize = FEATURES * HIDDEN;
const OUTPUT: usize = BIASES + HIDDEN;
const OFFSET: usize = OUTPUT + HIDDEN;
pub(super) const VECTORS: usize = OFFSET + 1;

pub(super) type Decoder = [Lanes; VECTORS];

pub(super) fn random(random: &mut fastrand::Rng) -> Decoder {
    std::array::from_fn(|at| {
        let reach = if at < OUTPUT { 0.25 } else { 0.125 * f32::from(at < OFFSET) };
        Lanes(std::array::from_fn(|_| reach * (2.0 * random.f32() - 1.0)))
    })
}

/// Multiplies its output.
pub(super) fn rescale(decoder: &mut Decoder, factor: f32) {
    decoder[OUTPUT..].iter_mut().flat_map(|own| &mut own.0).for_each(|own| *own *= factor);
}

/// The output, and the hidden units' values.
#[inline(always)]
pub(super) fn forward<S: Simd>(
    simd: S,
    decoder: &Decoder,
    features: &[f32; FEATURES],
) -> (f32, [f32x16<S>; HIDDEN]) {
    let mut units = [splat(simd, 0.0); HIDDEN];
    for (part, unit) in units.iter_mut().enumerate() {
        *unit = decoder[BIASES + part].load(simd);
    }
    for (feature, weights) in features.iter().zip(decoder.as_chunks::<HIDDEN>().0) {
        for (unit, weights) in units.iter_mut().zip(weights) {
            *unit = weights.load(simd).mul_add(*feature, *unit);
        }
    }
    let mut sum = splat(simd, 0.0);
    for (part, unit) in units.iter_mut().enumerate() {
        // The exponential, as the 32nd power of the first terms of its 32nd root.
        let root = unit.min(0.0).max(-16.0) * (1.0 / 32.0);
        let mut power = root.mul_add(root.mul_add(0.5, 1.0), 1.0);
        for _ in 0..5 {
            power *= power;
        }
        *unit = unit.max(0.0) + power - 1.0;
        sum = unit.mul_add(decoder[OUTPUT + part].load(simd), sum);
    }
    (sum.reduce_sum() + decoder[OFFSET].0[0], units)
}

/// Adds `error` times the output's gradient to `slopes`, and returns the same for the features.
#[inline(always)]
pub(super) fn backward<S: Simd>(
    simd: S,
    (decoder, slopes): (&Decoder, &mut Decoder),
    (features, mut units): (&[f32; FEATURES], [f32x16<S>; HIDDEN]),
    error: f32,
) -> [f32; FEATURES] {
    slopes[OFFSET].0[0] += error;
    for (part, unit) in units.iter_mut().enumerate() {
        let sum = unit.mul_add(error, slopes[OUTPUT + part].load(simd));
        slopes[OUTPUT + part].store(sum);
        *unit = (unit.min(0.0) + 1.0) * decoder[OUTPUT + part].load(simd) * error;
        let sum = *unit + slopes[BIASES + part].load(simd);
        slopes[BIASES + part].store(sum);
    }
    let mut inward = [0.0; FEATURES];
    for (at, inward) in inward.iter_mut().enumerate() {
        let mut sum = splat(simd, 0.0);
        for (part, unit) in units.iter().enumerate() {
            let slope = &mut slopes[HIDDEN * at + part];
            slope.store(unit.mul_add(features[at], slope.load(simd)));
            sum = unit.mul_add(decoder[HIDDEN * at + part].load(simd), sum);
        }
        *inward = sum.reduce_sum();
    }
    inward
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::vectorised;

    #[test]
    fn the_gradients_are_those_of_finite_differences() {
        let mut seeded = fastrand::Rng::with_seed(7);
        let decoder = random(&mut seeded);
        let features = std::array::from_fn(|_| 2.0 * seeded.f32() - 1.0);
        let output = |decoder: &Decoder, features: &[f32; FEATURES]| {
            vectorised!(|simd| forward(simd, decoder, features).0)
        };
        let mut slopes = [Lanes::default(); VECTORS];
        let inward = vectorised!(|simd| {
            backward(simd, (&decoder, &mut slopes), (&features, forward(simd, &decoder, &features).1), 1.0)
        });
        for at in 0..FEATURES {
            let [mut less, mut more] = [features; 2];
            less[at] -= 0.02;
            more[at] += 0.02;
            assert!(((output(&decoder, &more) - output(&decoder, &less)) / 0.04 - inward[at]).abs() < 1e-3);
        }
        for at in 0..VECTORS {
            let [mut less, mut more] = [decoder; 2];
            less[at].0[0] -= 0.02;
            more[at].0[0] += 0.02;
            assert!(
                ((output(&more, &features) - output(&less, &features)) / 0.04 - slopes[at].0[0]).abs() < 2e-3,
                "{at}"
            );
        }
    }
}
