//! A spatially sparse neural field (Deng et al. 2023): a buffer of velocities that is trained instead of written.

mod decoder;
mod encoding;
mod training;

use std::sync::atomic::AtomicBool;

use fearless_simd::Simd;
use glam::{IVec3, Vec3};
use rayon::prelude::*;

use self::decoder::{Decoder, VECTORS, forward};
use self::encoding::{LEVELS, Level, anchors, features};
use self::training::{SHARE, Sample, Trainer};
use super::lattice::{Kind, Lattice};
use super::schemes::{Archive, Shelf};
use crate::error::{Error, check_cancel};
use crate::simd::{Lanes, floats, vectorised};

/// Training stops at this mean squared error, in squares of the top speed.
const GOOD_ENOUGH: f32 = 2e-6;
const RATE: f32 = 0.01;
/// The decoders' rate, as a share of the features'.
const DECODER_RATE: f32 = 0.1;
/// A batch has a sample for so many faces, within these counts.
const FACES_A_SAMPLE: usize = 4;
const BATCH: [usize; 2] = [1024, 240_000];
/// The share of a batch that is of the newest frame, at least.
const NEWEST: f32 = 0.25;
/// A face is drawn with a chance of this, plus its steepness over the second.
const IMPORTANCE: [f32; 2] = [0.15, 0.03];
/// The true values that are kept of each frame, to measure the error by.
const WITNESSES: usize = 256;

#[derive(Clone)]
struct Network {
    levels: [Level; LEVELS],
    /// One for each axis.
    decoders: Vec<Decoder>,
    /// What its outputs are shares of.
    speed: f32,
    frames: usize,
}

impl Network {
    /// The first four frames are on the anchors. With more, all share the time from 0 to 1.
    fn anchors(&self, frame: usize) -> Lanes {
        anchors(frame as f32 / (self.frames.max(4) - 1) as f32)
    }

    #[inline(always)]
    fn value<S: Simd>(&self, simd: S, (place, axis): (Vec3, usize), anchors: &Lanes) -> f32 {
        let features = match self.decoders.len() {
            2 => features::<_, 2>(simd, &self.levels, place, anchors),
            _ => features::<_, 3>(simd, &self.levels, place, anchors),
        };
        self.speed * forward(simd, &self.decoders[axis], &features).0
    }
}

pub(super) struct NeuralField {
    lattice: Lattice,
    batches: u32,
    network: Network,
    /// How many frames it has ever learned, which seeds the samples.
    lessons: u32,
    /// For each frame, the values at [`Self::witnesses`].
    truths: Vec<f32>,
}

fn face(cell: IVec3, axis: usize) -> (Vec3, usize) {
    (cell.as_vec3() + Kind::Velocity(axis).offset(), axis)
}

impl NeuralField {
    pub fn new(lattice: &Lattice, batches: u32) -> Self {
        let mut levels = std::array::from_fn(|level| Level::new(lattice, level));
        let mut random = fastrand::Rng::with_seed(0);
        levels[0].activate(lattice, None, false);
        let decoders = lattice.axes().map(|_| decoder::random(&mut random)).collect();
        let network = Network { levels, decoders, speed: 0.0, frames: 0 };
        Self { lattice: *lattice, batches, network, lessons: 0, truths: Vec::new() }
    }

    /// Empties the buffer. What it has learned is where the next training starts.
    pub fn forget(&mut self) {
        let last = self.network.anchors(self.network.frames.saturating_sub(1));
        for node in self.network.levels.iter_mut().flat_map(|level| &mut level.nodes) {
            let now = |feature: usize| {
                (0..4).map(|anchor| (node.0[4 * anchor + feature]) * last.0[4 * anchor]).sum::<f32>()
            };
            *node = Lanes(std::array::from_fn(|lane| now(lane % 4)));
        }
        self.network.frames = 0;
        self.truths = Vec::new();
    }

    fn random_face(&self, random: &mut fastrand::Rng) -> (IVec3, usize) {
        (self.lattice.cells.map(|count| random.i32(0..count)), random.usize(self.lattice.axes()))
    }

    fn witnesses(&self, frame: usize) -> impl Iterator<Item = (IVec3, usize)> {
        let mut random = fastrand::Rng::with_seed(frame as u64);
        (0..WITNESSES).map(move |_| self.random_face(&mut random))
    }

    /// `|∇u|` over `speed`, and then the most of that within two cells.
    fn steepness(&self, velocity: &[Vec<f32>], speed: f32) -> Vec<f32> {
        let lattice = &self.lattice;
        let mut steepness = vec![0.0; self.lattice.length];
        lattice.each(&mut steepness, |at, _, own| {
            let slopes = velocity
                .iter()
                .flat_map(|field| lattice.strides.map(|stride| field[at + stride] - field[at - stride]));
            *own = 0.5 * slopes.map(|slope| slope * slope).sum::<f32>().sqrt() / speed;
        });
        for _ in 0..2 {
            let near = steepness.clone();
            let around = |at: usize| lattice.strides.map(|stride| near[at - stride].max(near[at + stride]));
            lattice.each(&mut steepness, |at, _, own| *own = around(at).into_iter().fold(*own, f32::max));
        }
        steepness
    }

    /// Adds a frame. The older ones are relearned from a frozen copy of the network, since nothing else has them.
    pub fn learn(&mut self, velocity: &[Vec<f32>], top_speed: f32, cancel: &AtomicBool) -> Result<(), Error> {
        let frozen = self.network.clone();
        let lattice = self.lattice;
        let newest = frozen.frames;
        let network = &mut self.network;
        network.speed = top_speed.max(if newest > 0 { frozen.speed } else { 1e-9 });
        network.frames += 1;
        if newest > 0 {
            network.decoders.iter_mut().for_each(|own| decoder::rescale(own, frozen.speed / network.speed));
        }
        let speed = network.speed;
        let count = lattice.dimensions * lattice.cells.element_product() as usize / FACES_A_SAMPLE;
        let steepness = self.steepness(velocity, speed);
        self.network.levels[1..]
            .iter_mut()
            .for_each(|level| level.activate(&lattice, Some(&steepness), newest > 0));
        let truths: Vec<f32> =
            self.witnesses(newest).map(|(cell, axis)| velocity[axis][lattice.index(cell)]).collect();
        self.truths.extend(truths);
        self.lessons += 1;

        let [old, new] = [&frozen, &self.network]
            .map(|own| (0..=newest).map(|frame| own.anchors(frame)).collect::<Vec<_>>());
        let mut trainer = Trainer::new(&self.network);
        let mut batch = Vec::new();
        for round in 0..self.batches {
            check_cancel(cancel)?;
            let draw = |share: usize| {
                let mut random = fastrand::Rng::with_seed(
                    u64::from(self.lessons) << 40 | u64::from(round) << 20 | share as u64,
                );
                let mut samples = Vec::with_capacity(SHARE);
                vectorised!(|simd| {
                    while samples.len() < SHARE {
                        let (cell, axis) = self.random_face(&mut random);
                        if random.f32() < IMPORTANCE[0] + steepness[lattice.index(cell)] / IMPORTANCE[1] {
                            let frame = if random.f32() < NEWEST { newest } else { random.usize(0..=newest) };
                            let target = match frame == newest {
                                true => velocity[axis][lattice.index(cell)],
                                false => frozen.value(simd, face(cell, axis), &old[frame]),
                            };
                            samples.push(Sample {
                                place: face(cell, axis).0,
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
                (0..count.clamp(BATCH[0], BATCH[1]).div_ceil(SHARE)).into_par_iter().flat_map_iter(draw),
            );
            let error = match lattice.dimensions {
                2 => trainer.measure::<2>(&self.network, &batch, &new),
                _ => trainer.measure::<3>(&self.network, &batch, &new),
            };
            if error < GOOD_ENOUGH {
                break;
            }
            // Adam's steps are as long as its rate however small the error is, so the rate falls with that.
            trainer.descend(&mut self.network, (0.5 * error.sqrt()).min(RATE), DECODER_RATE);
        }
        Ok(())
    }

    pub fn recall(&self, frame: usize) -> Vec<Vec<f32>> {
        let lattice = &self.lattice;
        let anchors = self.network.anchors(frame);
        let recall = |axis: usize| {
            let mut field = vec![0.0; lattice.length];
            lattice.bands([&mut field], |range, [out]| {
                vectorised!(|simd| {
                    for (start, cell) in lattice.rows(range.clone()) {
                        for (x, own) in (0..lattice.cells.x).zip(&mut out[start - range.start..]) {
                            *own = self.network.value(simd, face(cell.with_x(x), axis), &anchors);
                        }
                    }
                });
            });
            lattice.close(&mut field, Kind::Velocity(axis));
            field
        };
        lattice.axes().map(recall).collect()
    }

    /// The root of its mean square over all the frames that it holds, as a share of their top speed.
    pub fn error(&self) -> f32 {
        let of_frame = |(frame, truths): (usize, &[f32])| {
            let anchors = self.network.anchors(frame);
            let mut sum = 0.0;
            vectorised!(|simd| {
                for ((cell, axis), truth) in self.witnesses(frame).zip(truths) {
                    sum += ((self.network.value(simd, face(cell, axis), &anchors) - truth)
                        / self.network.speed)
                        .powi(2);
                }
            });
            sum
        };
        (self.truths.chunks(WITNESSES).enumerate().map(of_frame).sum::<f32>()
            / self.truths.len().max(1) as f32)
            .sqrt()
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
        archive.array(&[self.network.speed, f32::from_bits(self.lessons)]);
        archive.array(&self.truths);
        archive.array(floats(self.network.decoders.as_flattened()));
        for level in &self.network.levels {
            archive.array(bytemuck::cast_slice(&level.slots));
            archive.array(floats(&level.nodes));
        }
    }

    pub fn restore(&mut self, shelf: &mut Shelf) -> Result<(), Error> {
        let numbers = shelf.array(2)?;
        let network = &mut self.network;
        network.speed = numbers[0];
        self.lessons = numbers[1].to_bits();
        self.truths = shelf.any()?;
        network.frames = self.truths.len() / WITNESSES;
        network.decoders = bytemuck::pod_collect_to_vec(&shelf.array(16 * VECTORS * network.decoders.len())?);
        for level in &mut network.levels {
            level.slots = bytemuck::cast_vec(shelf.array(level.slots.len())?);
            level.nodes = bytemuck::pod_collect_to_vec(
                &shelf.array(16 * (1 + level.slots.iter().max().map_or(0, |last| *last as usize)))?,
            );
        }
        Ok(())
    }
}
