//! Particles in one flat array, in a bucket for each tile.
//!
//! A particle is a number in each channel: its position in cells from its tile's corner, its velocity in
//! cells a second, then any gradient or gauge, and last any tag.

mod binning;

use fearless_simd::prelude::*;
use glam::{DVec3, IVec3, Vec3};
use serde::{Deserialize, Serialize};

use crate::arrays::in_pieces;
use crate::crew::{self, Schedule};

use crate::grid::{in_slabs, keys_between};
use crate::simd::{Lanes, WIDTH, floats, floats_mut, splat, vectorised};

/// The first of the three channels of velocity.
pub(crate) const VELOCITY: usize = 3;
/// The first of nine channels: the gradient of each component of velocity.
pub(crate) const GRADIENT: usize = 6;

/// The first of the impulse liquid's three channels of `m − u`. It has no gradient, so they take its place.
pub(crate) const GAUGE: usize = 6;

/// Along X, the position of a particle that is to be removed.
pub(crate) const GONE: f32 = 1e9;

/// The particles of one tile. Each channel is a stretch of whole vectors, padded with zeros.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Bucket {
    pub key: IVec3,
    pub count: usize,
    start: usize,
    /// The corners of the positions, as of the last sorting.
    pub(crate) low: Vec3,
    pub(crate) high: Vec3,
    top_speed: f32,
}

impl Bucket {
    /// Vectors in each channel.
    #[inline(always)]
    pub fn lanes(&self) -> usize {
        self.count.div_ceil(WIDTH)
    }

    /// The sum over its particles of the vector from channel `first` on.
    pub fn sum(&self, data: &[Lanes], first: usize) -> Vec3 {
        let of_channel = |channel: usize| {
            let mut sums = [0.0; WIDTH];
            for values in floats(&data[channel * self.lanes()..])[..self.count].chunks(WIDTH) {
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
            }
            sums.iter().sum()
        };
        Vec3::from_array([first, first + 1, first + 2].map(of_channel))
    }

    /// The three channels from `first` on, of particle `i`.
    #[inline(always)]
    pub fn get(&self, data: &[Lanes], first: usize, i: usize) -> Vec3 {
        let stride = self.lanes() * WIDTH;
        let values = floats(data);
        Vec3::new(
            values[first * stride + i],
            values[(first + 1) * stride + i],
            values[(first + 2) * stride + i],
        )
    }

    #[inline(always)]
    pub fn set(&self, data: &mut [Lanes], first: usize, i: usize, value: Vec3) {
        for axis in 0..3 {
            floats_mut(data)[(first + axis) * self.lanes() * WIDTH + i] = value[axis];
        }
    }

    /// Whether the particles carry gradients.
    pub fn is_affine(&self, data: &[Lanes]) -> bool {
        data.len() >= (GRADIENT + 9) * self.lanes()
    }

    /// Where the particles' tags are among the bucket's floats; nowhere if they have none.
    pub fn tags(&self, data: &[Lanes]) -> std::ops::Range<usize> {
        let first = (data.len() - self.lanes()) * WIDTH;
        // All other channels come in threes.
        let has_tags = !(data.len() / self.lanes()).is_multiple_of(3);
        if has_tags { first..first + self.count } else { first..first }
    }

    /// The cell of its tile that particle `i` is in.
    #[inline(always)]
    pub fn cell(&self, data: &[Lanes], i: usize) -> usize {
        self.get(data, 0, i).as_uvec3().min(glam::UVec3::splat(7)).dot(glam::UVec3::new(1, 8, 64)) as usize
    }

    /// The low and high corner of the particles' positions.
    pub fn extent(&self, data: &[Lanes]) -> (Vec3, Vec3) {
        let mut low = Vec3::ZERO;
        let mut high = Vec3::ZERO;
        let whole = self.count / WIDTH;
        vectorised!(|simd| {
            for axis in 0..3 {
                let channel = &data[axis * self.lanes()..];
                let mut least = splat(simd, f32::INFINITY);
                let mut most = splat(simd, f32::NEG_INFINITY);
                for values in &channel[..whole] {
                    least = least.min(values.load(simd));
                    most = most.max(values.load(simd));
                }
                let rest = floats(channel)[whole * WIDTH..self.count].iter();
                low[axis] = rest.clone().fold(least.reduce_min(), |low, &value| low.min(value));
                high[axis] = rest.fold(most.reduce_max(), |high, &value| high.max(value));
            }
        });
        (low, high)
    }

    /// Notes the particles' bounds and top speed.
    pub fn update_bounds(&mut self, data: &[Lanes], channels: usize) {
        let lanes = self.lanes();
        (self.low, self.high) = self.extent(data);
        vectorised!(|simd| {
            let mut top = splat(simd, 0.0);
            let mut total = splat(simd, 0.0);
            for i in (0..lanes).filter(|_| channels > VELOCITY) {
                let mut squared = splat(simd, 0.0);
                for axis in 0..3 {
                    let speed = data[(VELOCITY + axis) * lanes + i].load(simd);
                    squared = speed.mul_add(speed, squared);
                }
                top = top.max(squared);
                total += squared;
            }
            // A maximum may skip a NaN; a sum cannot.
            self.top_speed =
                if total.reduce_sum().is_finite() { top.reduce_max().sqrt() } else { f32::INFINITY };
        });
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Particles {
    channels: usize,
    buckets: Vec<Bucket>,
    #[serde(with = "crate::bytes")]
    data: Vec<Lanes>,
    /// In the order of the buckets. Particles that are made all at once have none until they are given them.
    #[serde(with = "crate::bytes")]
    ids: Vec<u32>,
    next_id: u32,
}

impl Particles {
    pub fn new(channels: usize) -> Self {
        Self { channels, buckets: Vec::new(), data: Vec::new(), ids: Vec::new(), next_id: 0 }
    }

    /// Buckets of the given sizes, which `fill` then writes, given each bucket's place in the list.
    pub(crate) fn from_fn(
        channels: usize,
        counts: &[(IVec3, usize)],
        fill: impl Fn(usize, &Bucket, &mut [Lanes]) + Sync,
    ) -> Self {
        let mut end = 0;
        let bucket = |&(key, count): &(IVec3, usize)| {
            let start = end;
            end += channels * count.div_ceil(WIDTH);
            Bucket { key, count, start, low: Vec3::ZERO, high: Vec3::ZERO, top_speed: 0.0 }
        };
        let buckets: Vec<Bucket> = counts.iter().map(bucket).collect();
        let lengths: Vec<usize> = buckets.iter().map(|bucket| channels * bucket.lanes()).collect();
        let work_order = in_slabs(buckets.iter().map(|bucket| bucket.key));
        let ([data], buckets) = in_pieces(&lengths, Schedule::listed(&work_order, 1), |index, [data]| {
            let mut bucket = buckets[index];
            fill(index, &bucket, data);
            bucket.update_bounds(data, channels);
            bucket
        });
        Self { buckets, data, ..Self::new(channels) }
    }

    /// From each tile's key and number of particles, and the value in a `channel` of the particle at an
    /// `index`.
    pub fn from_values(
        channels: usize,
        counts: &[(IVec3, usize)],
        value: impl Fn(usize, usize) -> f32 + Sync,
    ) -> Self {
        let firsts: Vec<usize> =
            counts.iter().scan(0, |end, (_, count)| Some(std::mem::replace(end, *end + count))).collect();
        Self::from_fn(channels, counts, |tile, bucket, data| {
            for (channel, out) in floats_mut(data).chunks_exact_mut(bucket.lanes() * WIDTH).enumerate() {
                (0..bucket.count).for_each(|i| out[i] = value(firsts[tile] + i, channel));
            }
        })
    }

    /// Hands `visit` each particle's tile and channels: position, velocity, any gradient and any tag.
    pub fn for_each(&self, mut visit: impl FnMut(IVec3, &[f32])) {
        let mut values = vec![0.0; self.channels];
        for bucket in &self.buckets {
            let data = floats(self.data(bucket));
            let stride = bucket.lanes() * WIDTH;
            for i in 0..bucket.count {
                values
                    .iter_mut()
                    .enumerate()
                    .for_each(|(channel, value)| *value = data[channel * stride + i]);
                visit(bucket.key, &values);
            }
        }
    }

    pub fn with_ids(self, ids: Vec<u32>, next_id: u32) -> Self {
        Self { ids, next_id, ..self }
    }

    /// The particles' ids, and the id that the next new particle gets.
    pub fn ids(&self) -> (&[u32], u32) {
        (&self.ids, self.next_id)
    }

    pub fn channels(&self) -> usize {
        self.channels
    }

    pub fn count(&self) -> usize {
        self.buckets.iter().map(|bucket| bucket.count).sum()
    }

    /// In cells a second; infinite if any velocity is not finite.
    pub fn top_speed(&self) -> f32 {
        self.buckets.iter().map(|bucket| bucket.top_speed).fold(0.0, f32::max)
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.data)
    }

    pub(crate) fn buckets(&self) -> &[Bucket] {
        &self.buckets
    }

    /// The order in which threads share the buckets out.
    pub(crate) fn work_order(&self) -> Vec<u32> {
        in_slabs(self.buckets.iter().map(|bucket| bucket.key))
    }

    pub(crate) fn data(&self, bucket: &Bucket) -> &[Lanes] {
        &self.data[bucket.start..][..self.channels * bucket.lanes()]
    }

    pub(crate) fn buckets_mut(&mut self) -> impl Iterator<Item = (&mut Bucket, &mut [Lanes])> {
        let mut rest = self.data.as_mut_slice();
        let channels = self.channels;
        self.buckets.iter_mut().map(move |bucket| {
            let data = rest.split_off_mut(..channels * bucket.lanes()).unwrap_or_default();
            (bucket, data)
        })
    }

    /// Whether the buckets and the array fit each other, as they must before a checkpoint is trusted.
    pub fn is_consistent(&self) -> bool {
        let end = self
            .buckets
            .iter()
            .try_fold(0, |end, bucket| (bucket.start == end).then(|| end + self.channels * bucket.lanes()));
        end == Some(self.data.len()) && self.ids.len() == self.count()
    }

    /// The sums of the positions in cells, from the grid's corner, and of the squared speeds.
    pub(crate) fn moments(&self, tile_size: IVec3) -> (DVec3, f64) {
        let sums = crew::map(self.buckets.iter(), Schedule::listed(&self.work_order(), 1), |_, bucket| {
            let mut sums = [0.0; VELOCITY + 3];
            vectorised!(|simd| {
                for (channel, values) in
                    self.data(bucket).chunks_exact(bucket.lanes()).take(VELOCITY + 3).enumerate()
                {
                    let mut sum = splat(simd, 0.0);
                    for values in values {
                        let values = values.load(simd);
                        sum += if channel < VELOCITY { values } else { values * values };
                    }
                    sums[channel] = f64::from(sum.reduce_sum());
                }
            });
            let corners = (bucket.key * tile_size).as_dvec3() * bucket.count as f64;
            (corners + DVec3::from_slice(&sums), sums[VELOCITY..].iter().sum::<f64>())
        });
        (sums.iter().map(|(position, _)| position).sum(), sums.iter().map(|(_, squared)| squared).sum())
    }

    /// The keys of all tiles up to `last` that come within `below` cells under a particle or `above` over it.
    pub fn tiles_near(&self, size: IVec3, last: IVec3, below: f32, above: f32) -> Vec<IVec3> {
        let mut keys = Vec::new();
        for bucket in &self.buckets {
            let reach = |position: Vec3| {
                (bucket.key + (position / size.as_vec3()).floor().as_ivec3()).clamp(IVec3::ZERO, last)
            };
            keys.extend(keys_between((reach(bucket.low - below), reach(bucket.high + above))));
        }
        keys
    }
}
