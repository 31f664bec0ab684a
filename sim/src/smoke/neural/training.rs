//! Fitting the network to a batch of samples, by AdamW (Loshchilov and Hutter 2019).
//!
//! For a parameter `θ` with the gradient `g`: `m = β₁ m + (1 − β₁) g`, `v = β₂ v + (1 − β₂) g²`, and
//! `θ = (1 − rate λ) θ − rate m̂ / √(v̂ + ε)`, where `m̂` and `v̂` are corrected for their bias toward zero.

use fearless_simd::prelude::*;
use glam::Vec3;
use rayon::prelude::*;

use super::Network;
use super::decoder::{Decoder, FEATURES, VECTORS, backward, forward};
use super::encoding::{LEVELS, features};
use crate::simd::{Lanes, vectorised};

/// Samples for a thread at a time. It is fixed, so that sums do not depend on the threads.
pub(super) const SAMPLES_PER_TASK: usize = 256;
/// `β₁` and `β₂`, the decay of the moments in a step.
const BETA_1: f32 = 0.9;
const BETA_2: f32 = 0.99;
/// `λ`.
const WEIGHT_DECAY: f32 = 1e-4;
/// `ε`, which keeps the step finite for a parameter that no sample reaches.
const EPSILON: f32 = 1e-8;
/// The vectors of parameters that a thread updates at a time.
const VECTORS_PER_TASK: usize = 1024;

#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub position: Vec3,
    pub axis: usize,
    pub frame: usize,
    pub target: f32,
}

/// What one task's samples give.
struct Partial {
    decoder_gradients: Vec<Decoder>,
    /// For each sample.
    feature_gradients: Vec<[f32; FEATURES]>,
    squared_error: f32,
}

/// For each vector of parameters: `g`, `m` and `v`.
type Moments = Vec<[Lanes; 3]>;

pub(super) struct Trainer {
    levels: [Moments; LEVELS],
    decoders: Moments,
    steps: i32,
}

impl Trainer {
    pub fn new(network: &Network) -> Self {
        let levels = network.levels.each_ref().map(|level| vec![Default::default(); level.nodes.len()]);
        Self { levels, decoders: vec![Default::default(); network.decoders.len() * VECTORS], steps: 0 }
    }

    /// Finds the gradient for a batch, whose frames have these `anchors`. Returns its mean squared error.
    pub fn backpropagate<const D: usize>(
        &mut self,
        network: &Network,
        batch: &[Sample],
        anchors: &[Lanes],
    ) -> f32 {
        let of_task = |samples: &[Sample]| {
            let mut gradients: Vec<Decoder> = vec![[Lanes::default(); VECTORS]; D];
            let mut squared_error = 0.0;
            let mut feature_gradients = Vec::with_capacity(samples.len());
            vectorised!(|simd| {
                for sample in samples {
                    let features =
                        features::<_, D>(simd, &network.levels, sample.position, &anchors[sample.frame]);
                    let decoder = &network.decoders[sample.axis];
                    let (output, units) = forward(simd, decoder, &features);
                    let error = output - sample.target;
                    feature_gradients.push(backward(
                        simd,
                        decoder,
                        &mut gradients[sample.axis],
                        &features,
                        units,
                        error,
                    ));
                    squared_error += error * error;
                }
            });
            Partial { decoder_gradients: gradients, feature_gradients, squared_error }
        };
        let partials: Vec<Partial> = batch.par_chunks(SAMPLES_PER_TASK).map(of_task).collect();
        self.levels.par_iter_mut().zip(&network.levels).enumerate().for_each(|(number, (moments, level))| {
            vectorised!(|simd| {
                for (sample, feature_gradients) in
                    batch.iter().zip(partials.iter().flat_map(|partial| &partial.feature_gradients))
                {
                    let of_level =
                        Lanes(std::array::from_fn(|lane| feature_gradients[4 * number + lane % 4]));
                    let gradient = of_level.load(simd) * anchors[sample.frame].load(simd);
                    for &(slot, weight) in &level.corners::<D>(sample.position)[..1 << D] {
                        let [sum, ..] = &mut moments[slot as usize];
                        sum.store(gradient.mul_add(weight, sum.load(simd)));
                    }
                }
            });
        });
        vectorised!(|simd| {
            for partial in &partials {
                for ([sum, ..], gradient) in
                    self.decoders.iter_mut().zip(partial.decoder_gradients.as_flattened())
                {
                    sum.store(sum.load(simd) + gradient.load(simd));
                }
            }
        });
        partials.iter().map(|partial| partial.squared_error).sum::<f32>() / batch.len() as f32
    }

    /// Takes one step and clears the gradient. The decoders, which every sample shares, use
    /// `decoder_factor × rate`.
    pub fn step(&mut self, network: &mut Network, rate: f32, decoder_factor: f32) {
        self.steps += 1;
        let mean_bias = 1.0 - BETA_1.powi(self.steps);
        let square_bias = 1.0 - BETA_2.powi(self.steps);
        let update = |values: &mut [Lanes], moments: &mut [[Lanes; 3]], rate: f32| {
            let tasks = values.par_chunks_mut(VECTORS_PER_TASK).zip(moments.par_chunks_mut(VECTORS_PER_TASK));
            tasks.for_each(|(values, moments)| {
                vectorised!(|simd| {
                    for (value, [sum, mean, square]) in values.iter_mut().zip(moments) {
                        let gradient = std::mem::take(sum).load(simd);
                        let squared = gradient * gradient;
                        mean.store((mean.load(simd) - gradient).mul_add(BETA_1, gradient));
                        square.store((square.load(simd) - squared).mul_add(BETA_2, squared));
                        let rms = (square.load(simd) * square_bias.recip() + EPSILON).sqrt();
                        let decayed = value.load(simd) * (1.0 - rate * WEIGHT_DECAY);
                        value.store((mean.load(simd) / rms).mul_add(-rate / mean_bias, decayed));
                    }
                });
            });
        };
        for (level, moments) in network.levels.iter_mut().zip(&mut self.levels) {
            update(&mut level.nodes[1..], &mut moments[1..], rate);
        }
        update(network.decoders.as_flattened_mut(), &mut self.decoders, decoder_factor * rate);
    }
}
