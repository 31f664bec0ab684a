//! The network that makes one component of a velocity from sixteen features `f`, with a hidden layer of 64
//! units: `u = w · ELU(W f + b) + c`.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x16};

use crate::simd::{Lanes, splat};

pub(super) const FEATURES: usize = 16;
/// The vectors that the hidden units fill.
const HIDDEN: usize = 4;
/// Where the hidden units' biases, their weights in the output, and the output's bias start.
const BIASES: usize = FEATURES * HIDDEN;
const OUTPUT: usize = BIASES + HIDDEN;
const OUTPUT_BIAS: usize = OUTPUT + HIDDEN;
pub(super) const VECTORS: usize = OUTPUT_BIAS + 1;
/// A layer's initial weights are within `±1 / √inputs`.
const HIDDEN_INIT: f32 = 0.25;
const OUTPUT_INIT: f32 = 0.125;
/// The exponential is nearly zero below this, and its approximation would rise again.
const MIN_EXPONENT: f32 = -16.0;

pub(super) type Decoder = [Lanes; VECTORS];

pub(super) fn random(random: &mut fastrand::Rng) -> Decoder {
    std::array::from_fn(|index| {
        let bound = match index {
            ..OUTPUT => HIDDEN_INIT,
            OUTPUT..OUTPUT_BIAS => OUTPUT_INIT,
            _ => 0.0,
        };
        Lanes(std::array::from_fn(|_| bound * (2.0 * random.f32() - 1.0)))
    })
}

/// Multiplies its output.
pub(super) fn rescale(decoder: &mut Decoder, factor: f32) {
    decoder[OUTPUT..].iter_mut().flat_map(|lanes| &mut lanes.0).for_each(|weight| *weight *= factor);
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
        let root = unit.min(0.0).max(MIN_EXPONENT) * (1.0 / 32.0);
        let mut power = root.mul_add(root.mul_add(0.5, 1.0), 1.0);
        for _ in 0..5 {
            power *= power;
        }
        *unit = unit.max(0.0) + power - 1.0;
        sum = unit.mul_add(decoder[OUTPUT + part].load(simd), sum);
    }
    (sum.reduce_sum() + decoder[OUTPUT_BIAS].0[0], units)
}

/// Adds `error` times the output's gradient to `gradients`, and returns the same for the features.
#[inline(always)]
pub(super) fn backward<S: Simd>(
    simd: S,
    decoder: &Decoder,
    gradients: &mut Decoder,
    features: &[f32; FEATURES],
    mut units: [f32x16<S>; HIDDEN],
    error: f32,
) -> [f32; FEATURES] {
    gradients[OUTPUT_BIAS].0[0] += error;
    for (part, unit) in units.iter_mut().enumerate() {
        let sum = unit.mul_add(error, gradients[OUTPUT + part].load(simd));
        gradients[OUTPUT + part].store(sum);
        *unit = (unit.min(0.0) + 1.0) * decoder[OUTPUT + part].load(simd) * error;
        let sum = *unit + gradients[BIASES + part].load(simd);
        gradients[BIASES + part].store(sum);
    }
    let mut feature_gradients = [0.0; FEATURES];
    for (index, feature_gradient) in feature_gradients.iter_mut().enumerate() {
        let mut sum = splat(simd, 0.0);
        for (part, unit) in units.iter().enumerate() {
            let gradient = &mut gradients[HIDDEN * index + part];
            gradient.store(unit.mul_add(features[index], gradient.load(simd)));
            sum = unit.mul_add(decoder[HIDDEN * index + part].load(simd), sum);
        }
        *feature_gradient = sum.reduce_sum();
    }
    feature_gradients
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
        let mut gradients = [Lanes::default(); VECTORS];
        let feature_gradients = vectorised!(|simd| {
            backward(simd, &decoder, &mut gradients, &features, forward(simd, &decoder, &features).1, 1.0)
        });
        for index in 0..FEATURES {
            let [mut less, mut more] = [features; 2];
            less[index] -= 0.02;
            more[index] += 0.02;
            assert!(
                ((output(&decoder, &more) - output(&decoder, &less)) / 0.04 - feature_gradients[index]).abs()
                    < 1e-3
            );
        }
        for index in 0..VECTORS {
            let [mut less, mut more] = [decoder; 2];
            less[index].0[0] -= 0.02;
            more[index].0[0] += 0.02;
            assert!(
                ((output(&more, &features) - output(&less, &features)) / 0.04 - gradients[index].0[0]).abs()
                    < 2e-3,
                "{index}"
            );
        }
    }
}
