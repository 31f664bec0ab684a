//! A spatially sparse neural field (Deng et al. 2023): a buffer of velocities that is trained instead of
//! written.

mod decoder;
mod encoding;
mod training;

use std::sync::atomic::AtomicBool;

use fearless_simd::Simd;
use glam::{IVec3, Vec3};
use rayon::prelude::*;

use self::decoder::{Decoder, VECTORS, forward};
use self::encoding::{LEVELS, Level, anchors, features};
use self::training::{SAMPLES_PER_TASK, Sample, Trainer};
use super::lattice::{Kind, Lattice};
use super::schemes::{Archive, ArchiveReader};
use crate::error::{Error, check_cancel};
use crate::simd::{Lanes, floats, vectorised};

/// Training stops at this mean squared error, in squares of the top speed.
const TARGET_LOSS: f32 = 2e-6;
/// The features' highest learning rate.
const MAX_LEARNING_RATE: f32 = 0.01;
/// Adam's steps are as long as its rate however small the error is, so the rate is at most this times the RMS
/// error.
const RATE_PER_ERROR: f32 = 0.5;
/// The decoders' rate, as a share of the features'.
const DECODER_RATE: f32 = 0.1;
/// A batch has a sample for so many faces, within these counts.
const FACES_PER_SAMPLE: usize = 4;
const MIN_BATCH: usize = 1024;
const MAX_BATCH: usize = 240_000;
/// The share of a batch that is of the newest frame, at least.
const NEWEST_FRAME_SHARE: f32 = 0.25;
/// Importance sampling accepts a face with the chance `BASE_ACCEPTANCE + sizing / SIZING_SCALE`.
const BASE_ACCEPTANCE: f32 = 0.15;
const SIZING_SCALE: f32 = 0.03;
/// In cells: how far the sizing function is dilated.
const SIZING_DILATION: usize = 2;
/// In cells a second. It keeps the scale of the outputs above zero in still gas.
const MIN_SPEED: f32 = 1e-9;
/// The true values that are kept of each frame, to measure the error by.
const VALIDATION_SAMPLES: usize = 256;

#[derive(Clone)]
struct Network {
    levels: [Level; LEVELS],
    /// One for each axis.
    decoders: Vec<Decoder>,
    /// The scale of its outputs, in cells a second.
    speed: f32,
    frames: usize,
}

impl Network {
    /// The first four frames are on the anchors. With more, all share the time from 0 to 1.
    fn anchors(&self, frame: usize) -> Lanes {
        anchors(frame as f32 / (self.frames.max(4) - 1) as f32)
    }

    #[inline(always)]
    fn value<S: Simd>(&self, simd: S, cell: IVec3, axis: usize, anchors: &Lanes) -> f32 {
        let position = face_centre(cell, axis);
        let features = match self.decoders.len() {
            2 => features::<_, 2>(simd, &self.levels, position, anchors),
            _ => features::<_, 3>(simd, &self.levels, position, anchors),
        };
        self.speed * forward(simd, &self.decoders[axis], &features).0
    }
}

pub(super) struct NeuralField {
    lattice: Lattice,
    batches: u32,
    network: Network,
    /// How many frames it has ever learned, which seeds the samples.
    frames_trained: u32,
    /// For each frame, the values at [`Self::validation_faces`].
    validation_values: Vec<f32>,
}

fn face_centre(cell: IVec3, axis: usize) -> Vec3 {
    cell.as_vec3() + Kind::Velocity(axis).offset()
}

impl NeuralField {
    pub fn new(lattice: &Lattice, batches: u32) -> Self {
        let mut levels = std::array::from_fn(|level| Level::new(lattice, level));
        let mut random = fastrand::Rng::with_seed(0);
        levels[0].activate(lattice, None, false);
        let decoders = lattice.axes().map(|_| decoder::random(&mut random)).collect();
        let network = Network { levels, decoders, speed: 0.0, frames: 0 };
        Self { lattice: *lattice, batches, network, frames_trained: 0, validation_values: Vec::new() }
    }

    /// Empties the buffer. What it has learned is where the next training starts.
    pub fn reset(&mut self) {
        let last = self.network.anchors(self.network.frames.saturating_sub(1));
        for node in self.network.levels.iter_mut().flat_map(|level| &mut level.nodes) {
            let now = |feature: usize| {
                (0..4).map(|anchor| (node.0[4 * anchor + feature]) * last.0[4 * anchor]).sum::<f32>()
            };
            *node = Lanes(std::array::from_fn(|lane| now(lane % 4)));
        }
        self.network.frames = 0;
        self.validation_values = Vec::new();
    }

    fn random_face(&self, random: &mut fastrand::Rng) -> (IVec3, usize) {
        (self.lattice.cells.map(|count| random.i32(0..count)), random.usize(self.lattice.axes()))
    }

    fn validation_faces(&self, frame: usize) -> impl Iterator<Item = (IVec3, usize)> {
        let mut random = fastrand::Rng::with_seed(frame as u64);
        (0..VALIDATION_SAMPLES).map(move |_| self.random_face(&mut random))
    }

    /// The sizing function, which says where detail is: `|∇u| / speed`, dilated.
    fn sizing(&self, velocity: &[Vec<f32>], speed: f32) -> Vec<f32> {
        let lattice = &self.lattice;
        let mut sizing = vec![0.0; self.lattice.length];
        lattice.for_each_cell(&mut sizing, |index, _, value| {
            let differences = velocity.iter().flat_map(|field| {
                lattice.strides.map(|stride| field[index + stride] - field[index - stride])
            });
            *value = 0.5 * differences.map(|difference| difference * difference).sum::<f32>().sqrt() / speed;
        });
        for _ in 0..SIZING_DILATION {
            let near = sizing.clone();
            let around =
                |index: usize| lattice.strides.map(|stride| near[index - stride].max(near[index + stride]));
            lattice.for_each_cell(&mut sizing, |index, _, value| {
                *value = around(index).into_iter().fold(*value, f32::max)
            });
        }
        sizing
    }

    /// Adds a frame. The older ones are relearned from a frozen copy of the network, since nothing else has
    /// them.
    pub fn train(&mut self, velocity: &[Vec<f32>], top_speed: f32, cancel: &AtomicBool) -> Result<(), Error> {
        let frozen = self.network.clone();
        let lattice = self.lattice;
        let newest = frozen.frames;
        let network = &mut self.network;
        network.speed = top_speed.max(if newest > 0 { frozen.speed } else { MIN_SPEED });
        network.frames += 1;
        if newest > 0 {
            for weights in &mut network.decoders {
                decoder::rescale(weights, frozen.speed / network.speed);
            }
        }
        let speed = network.speed;
        let count = lattice.dimensions * lattice.cells.element_product() as usize / FACES_PER_SAMPLE;
        let sizing = self.sizing(velocity, speed);
        for level in &mut self.network.levels[1..] {
            level.activate(&lattice, Some(&sizing), newest > 0);
        }
        let validation_values: Vec<f32> =
            self.validation_faces(newest).map(|(cell, axis)| velocity[axis][lattice.index(cell)]).collect();
        self.validation_values.extend(validation_values);
        self.frames_trained += 1;

        let anchors_in =
            |network: &Network| (0..=newest).map(|frame| network.anchors(frame)).collect::<Vec<_>>();
        let frozen_anchors = anchors_in(&frozen);
        let anchors = anchors_in(&self.network);
        let mut trainer = Trainer::new(&self.network);
        let mut batch = Vec::new();
        for round in 0..self.batches {
            check_cancel(cancel)?;
            let draw = |task: usize| {
                let mut random = fastrand::Rng::with_seed(
                    u64::from(self.frames_trained) << 40 | u64::from(round) << 20 | task as u64,
                );
                let mut samples = Vec::with_capacity(SAMPLES_PER_TASK);
                vectorised!(|simd| {
                    while samples.len() < SAMPLES_PER_TASK {
                        let (cell, axis) = self.random_face(&mut random);
                        if random.f32() < BASE_ACCEPTANCE + sizing[lattice.index(cell)] / SIZING_SCALE {
                            let frame = if random.f32() < NEWEST_FRAME_SHARE {
                                newest
                            } else {
                                random.usize(0..=newest)
                            };
                            let target = match frame == newest {
                                true => velocity[axis][lattice.index(cell)],
                                false => frozen.value(simd, cell, axis, &frozen_anchors[frame]),
                            };
                            samples.push(Sample {
                                position: face_centre(cell, axis),
                                axis,
                                frame,
                                target: target / speed,
                            });
                        }
                    }
                });
                samples
            };
            batch.clear();
            batch.par_extend(
                (0..count.clamp(MIN_BATCH, MAX_BATCH).div_ceil(SAMPLES_PER_TASK))
                    .into_par_iter()
                    .flat_map_iter(draw),
            );
            let error = match lattice.dimensions {
                2 => trainer.backpropagate::<2>(&self.network, &batch, &anchors),
                _ => trainer.backpropagate::<3>(&self.network, &batch, &anchors),
            };
            if error < TARGET_LOSS {
                break;
            }
            let rate = (RATE_PER_ERROR * error.sqrt()).min(MAX_LEARNING_RATE);
            trainer.step(&mut self.network, rate, DECODER_RATE);
        }
        Ok(())
    }

    pub fn decode(&self, frame: usize) -> Vec<Vec<f32>> {
        let lattice = &self.lattice;
        let anchors = self.network.anchors(frame);
        let decode = |axis: usize| {
            let mut field = vec![0.0; lattice.length];
            lattice.par_bands([&mut field], |range, [out]| {
                vectorised!(|simd| {
                    for (start, cell) in lattice.rows(range.clone()) {
                        for (x, value) in (0..lattice.cells.x).zip(&mut out[start - range.start..]) {
                            *value = self.network.value(simd, cell.with_x(x), axis, &anchors);
                        }
                    }
                });
            });
            lattice.fill_ghosts(&mut field, Kind::Velocity(axis));
            field
        };
        lattice.axes().map(decode).collect()
    }

    /// The RMS error over all the frames that it holds, as a share of their top speed.
    pub fn error(&self) -> f32 {
        let of_frame = |(frame, validation_values): (usize, &[f32])| {
            let anchors = self.network.anchors(frame);
            let mut sum = 0.0;
            vectorised!(|simd| {
                for ((cell, axis), truth) in self.validation_faces(frame).zip(validation_values) {
                    let error = (self.network.value(simd, cell, axis, &anchors) - truth) / self.network.speed;
                    sum += error.powi(2);
                }
            });
            sum
        };
        let sum: f32 = self.validation_values.chunks(VALIDATION_SAMPLES).enumerate().map(of_frame).sum();
        (sum / self.validation_values.len().max(1) as f32).sqrt()
    }

    pub fn bytes(&self) -> u64 {
        let levels = self
            .network
            .levels
            .iter()
            .map(|level| size_of_val(&level.slots[..]) + size_of_val(&level.nodes[..]));
        (levels.sum::<usize>() + size_of_val(&self.network.decoders[..])) as u64
    }

    pub fn save(&self, archive: &mut Archive) {
        archive.array(&[self.network.speed, f32::from_bits(self.frames_trained)]);
        archive.array(&self.validation_values);
        archive.array(floats(self.network.decoders.as_flattened()));
        for level in &self.network.levels {
            archive.array(bytemuck::cast_slice(&level.slots));
            archive.array(floats(&level.nodes));
        }
    }

    pub fn restore(&mut self, reader: &mut ArchiveReader) -> Result<(), Error> {
        let numbers = reader.array(2)?;
        let network = &mut self.network;
        network.speed = numbers[0];
        self.frames_trained = numbers[1].to_bits();
        self.validation_values = reader.next_array()?;
        network.frames = self.validation_values.len() / VALIDATION_SAMPLES;
        network.decoders =
            bytemuck::pod_collect_to_vec(&reader.array(16 * VECTORS * network.decoders.len())?);
        for level in &mut network.levels {
            level.slots = bytemuck::cast_vec(reader.array(level.slots.len())?);
            let node_count = 1 + level.slots.iter().max().map_or(0, |last| *last as usize);
            level.nodes = bytemuck::pod_collect_to_vec(&reader.array(16 * node_count)?);
        }
        Ok(())
    }
}
