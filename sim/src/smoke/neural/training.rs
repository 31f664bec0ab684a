//! Fitting the network to a batch of samples, by AdamW.

use fearless_simd::prelude::*;
use glam::Vec3;
use rayon::prelude::*;

use super::Network;
use super::decoder::{Decoder, FEATURES, VECTORS, backward, forward};
use super::encoding::{LEVELS, features};
use crate::simd::{Lanes, vectorised};

/// Samples for a thread at a time. It is fixed, so that sums do not depend on the threads.
pub(super) const SHARE: usize = 256;
/// Adam's two rates of forgetting, and the decay of weights.
const MEMORIES: [f32; 2] = [0.9, 0.99];
const DECAY: f32 = 1e-4;

#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub place: Vec3,
    pub axis: usize,
    pub frame: usize,
    pub target: f32,
}

/// For each vector of parameters: its gradient, and that's running mean and mean square.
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
    pub fn measure<const D: usize>(&mut self, network: &Network, batch: &[Sample], anchors: &[Lanes]) -> f32 {
        let of_share = |samples: &[Sample]| {
            let mut slopes: Vec<Decoder> = vec![[Lanes::default(); VECTORS]; D];
            let mut squares = 0.0;
            let mut inward = Vec::with_capacity(samples.len());
            vectorised!(|simd| {
                for sample in samples {
                    let features =
                        features::<_, D>(simd, &network.levels, sample.place, &anchors[sample.frame]);
                    let decoder = &network.decoders[sample.axis];
                    let (output, units) = forward(simd, decoder, &features);
                    let error = output - sample.target;
                    inward.push(backward(
                        simd,
                        (decoder, &mut slopes[sample.axis]),
                        (&features, units),
                        error,
                    ));
                    squares += error * error;
                }
            });
            (slopes, inward, squares)
        };
        let shares: Vec<(Vec<Decoder>, Vec<[f32; FEATURES]>, f32)> =
            batch.par_chunks(SHARE).map(of_share).collect();
        self.levels.par_iter_mut().zip(&network.levels).enumerate().for_each(|(number, (moments, level))| {
            vectorised!(|simd| {
                for (sample, inward) in batch.iter().zip(shares.iter().flat_map(|share| &share.1)) {
                    let own = Lanes(std::array::from_fn(|lane| inward[4 * number + lane % 4]));
                    let slope = own.load(simd) * anchors[sample.frame].load(simd);
                    for &(slot, weight) in &level.corners::<D>(sample.place)[..1 << D] {
                        let [sum, ..] = &mut moments[slot as usize];
                        sum.store(slope.mul_add(weight, sum.load(simd)));
                    }
                }
            });
        });
        vectorised!(|simd| {
            for (slopes, ..) in &shares {
                for ([sum, ..], slope) in self.decoders.iter_mut().zip(slopes.as_flattened()) {
                    sum.store(sum.load(simd) + slope.load(simd));
                }
            }
        });
        shares.iter().map(|share| share.2).sum::<f32>() / batch.len() as f32
    }

    /// Steps down the gradient, and clears that. The decoders, which every sample shares, move at `shared` of the `rate`.
    pub fn descend(&mut self, network: &mut Network, rate: f32, shared: f32) {
        self.steps += 1;
        let [first, second] = MEMORIES.map(|memory| 1.0 - memory.powi(self.steps));
        let update = |values: &mut [Lanes], moments: &mut [[Lanes; 3]], rate: f32| {
            values.par_chunks_mut(1024).zip(moments.par_chunks_mut(1024)).for_each(|(values, moments)| {
                vectorised!(|simd| {
                    for (value, [sum, mean, square]) in values.iter_mut().zip(moments) {
                        let slope = std::mem::take(sum).load(simd);
                        mean.store((mean.load(simd) - slope).mul_add(MEMORIES[0], slope));
                        square.store((square.load(simd) - slope * slope).mul_add(MEMORIES[1], slope * slope));
                        let step = mean.load(simd) / (square.load(simd) * second.recip() + 1e-8).sqrt();
                        value.store(step.mul_add(-rate / first, value.load(simd) * (1.0 - rate * DECAY)));
                    }
                });
            });
        };
        for (level, moments) in network.levels.iter_mut().zip(&mut self.levels) {
            update(&mut level.nodes[1..], &mut moments[1..], rate);
        }
        update(network.decoders.as_flattened_mut(), &mut self.decoders, shared * rate);
    }
}
