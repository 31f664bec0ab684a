//! Particles in one flat array, sorted by tile.

use fearless_simd::prelude::*;
use glam::{IVec3, Vec3};
use serde::{Deserialize, Serialize};

use crate::arrays::in_pieces;
use crate::crew::{self, Schedule};
use crate::emit::{SpawnedParticle, SpawnedParticles};
use crate::grid::{SLOTS, Tiles, in_slabs, keys_between, slot_of, slot_offset};
use crate::simd::{Lanes, WIDTH, floats, floats_mut, splat, vectorised};

/// The first of three channels.
pub(crate) const VELOCITY: usize = 3;
/// The first of nine channels: the gradient of each component of velocity.
pub(crate) const GRADIENT: usize = 6;

/// Or the first of three: the impulse less the velocity.
pub(crate) const GAUGE: usize = 6;

/// Along X, the position of a particle that is to be removed.
pub(crate) const GONE: f32 = 1e9;

/// The particles of one tile. Each channel is a stretch of whole vectors, padded with zeros.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub key: IVec3,
    pub count: usize,
    start: usize,
    /// The corners of the positions, as of the last sorting.
    pub(crate) low: Vec3,
    pub(crate) high: Vec3,
    top_speed: f32,
}

impl Run {
    /// Vectors in each channel.
    #[inline(always)]
    pub fn lanes(&self) -> usize {
        self.count.div_ceil(WIDTH)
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

    /// Where the particles' tags are among the run's floats; nowhere if they have none.
    pub fn tags(&self, data: &[Lanes]) -> std::ops::Range<usize> {
        let first = (data.len() - self.lanes()) * WIDTH;
        first..first + self.count * usize::from(!(data.len() / self.lanes()).is_multiple_of(3))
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
                let (mut least, mut most) = (splat(simd, f32::INFINITY), splat(simd, f32::NEG_INFINITY));
                for values in &channel[..whole] {
                    (least, most) = (least.min(values.load(simd)), most.max(values.load(simd)));
                }
                let rest = floats(channel)[whole * WIDTH..self.count].iter();
                low[axis] = rest.clone().fold(least.reduce_min(), |low, &value| low.min(value));
                high[axis] = rest.fold(most.reduce_max(), |high, &value| high.max(value));
            }
        });
        (low, high)
    }

    /// Notes the particles' bounds and top speed.
    pub fn survey(&mut self, data: &[Lanes], channels: usize) {
        let lanes = self.lanes();
        (self.low, self.high) = self.extent(data);
        vectorised!(|simd| {
            let (mut top, mut total) = (splat(simd, 0.0), splat(simd, 0.0));
            for i in (0..lanes).filter(|_| channels > VELOCITY) {
                let mut squared = splat(simd, 0.0);
                for axis in 0..3 {
                    let speed = data[(VELOCITY + axis) * lanes + i].load(simd);
                    squared = speed.mul_add(speed, squared);
                }
                (top, total) = (top.max(squared), total + squared);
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
    runs: Vec<Run>,
    #[serde(with = "crate::bytes")]
    data: Vec<Lanes>,
    /// In the order of the runs. Particles that are made all at once have none until they are given them.
    #[serde(with = "crate::bytes")]
    ids: Vec<u32>,
    next_id: u32,
}

/// What comes into one tile: from runs, each with its slot and the places of those that come; and newcomers.
type Arrivals<'a> = (Vec<(usize, usize, &'a [u32])>, Vec<&'a Vec<SpawnedParticle>>);

/// The particles of one run in the order of the tiles that they now belong to.
struct Departures {
    order: Vec<u32>,
    starts: [usize; SLOTS + 1],
}

impl Particles {
    pub fn new(channels: usize) -> Self {
        Self { channels, runs: Vec::new(), data: Vec::new(), ids: Vec::new(), next_id: 0 }
    }

    /// Runs of the given sizes, which `fill` then writes, given each run's place in the list.
    pub(crate) fn from_fn(
        channels: usize,
        counts: &[(IVec3, usize)],
        fill: impl Fn(usize, &Run, &mut [Lanes]) + Sync,
    ) -> Self {
        let mut end = 0;
        let run = |&(key, count): &(IVec3, usize)| {
            let start = end;
            end += channels * count.div_ceil(WIDTH);
            Run { key, count, start, low: Vec3::ZERO, high: Vec3::ZERO, top_speed: 0.0 }
        };
        let runs: Vec<Run> = counts.iter().map(run).collect();
        let lengths: Vec<usize> = runs.iter().map(|run| channels * run.lanes()).collect();
        let turns = in_slabs(runs.iter().map(|run| run.key));
        let ([data], runs) = in_pieces(&lengths, Schedule::listed(&turns, 1), |index, [data]| {
            let mut run = runs[index];
            fill(index, &run, data);
            run.survey(data, channels);
            run
        });
        Self { runs, data, ..Self::new(channels) }
    }

    /// From each tile's key and number of particles, and the value in a `channel` of the particle at an `index`.
    pub fn from_values(
        channels: usize,
        counts: &[(IVec3, usize)],
        value: impl Fn(usize, usize) -> f32 + Sync,
    ) -> Self {
        let firsts: Vec<usize> =
            counts.iter().scan(0, |end, (_, count)| Some(std::mem::replace(end, *end + count))).collect();
        Self::from_fn(channels, counts, |tile, run, data| {
            for (channel, out) in floats_mut(data).chunks_exact_mut(run.lanes() * WIDTH).enumerate() {
                (0..run.count).for_each(|i| out[i] = value(firsts[tile] + i, channel));
            }
        })
    }

    /// Hands `visit` each particle's tile and channels: position, velocity, any gradient and any tag.
    pub fn for_each(&self, mut visit: impl FnMut(IVec3, &[f32])) {
        let mut values = vec![0.0; self.channels];
        for run in &self.runs {
            let data = floats(self.data(run));
            let stride = run.lanes() * WIDTH;
            for i in 0..run.count {
                values
                    .iter_mut()
                    .enumerate()
                    .for_each(|(channel, value)| *value = data[channel * stride + i]);
                visit(run.key, &values);
            }
        }
    }

    pub fn with_ids(self, ids: Vec<u32>, next_id: u32) -> Self {
        Self { ids, next_id, ..self }
    }

    /// And the one that the next newcomer gets.
    pub fn ids(&self) -> (&[u32], u32) {
        (&self.ids, self.next_id)
    }

    pub fn channels(&self) -> usize {
        self.channels
    }

    pub fn count(&self) -> usize {
        self.runs.iter().map(|run| run.count).sum()
    }

    /// In cells a second; infinite if any velocity is not finite.
    pub fn top_speed(&self) -> f32 {
        self.runs.iter().map(|run| run.top_speed).fold(0.0, f32::max)
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.data)
    }

    pub(crate) fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// The order in which threads share the runs out.
    pub(crate) fn turns(&self) -> Vec<u32> {
        in_slabs(self.runs.iter().map(|run| run.key))
    }

    pub(crate) fn data(&self, run: &Run) -> &[Lanes] {
        &self.data[run.start..][..self.channels * run.lanes()]
    }

    pub(crate) fn runs_mut(&mut self) -> impl Iterator<Item = (&mut Run, &mut [Lanes])> {
        let mut rest = self.data.as_mut_slice();
        let channels = self.channels;
        self.runs.iter_mut().map(move |run| {
            let data = rest.split_off_mut(..channels * run.lanes()).unwrap_or_default();
            (run, data)
        })
    }

    /// Whether the runs and the array fit each other, as they must before a checkpoint is trusted.
    pub fn is_consistent(&self) -> bool {
        let end = self
            .runs
            .iter()
            .try_fold(0, |end, run| (run.start == end).then(|| end + self.channels * run.lanes()));
        end == Some(self.data.len()) && self.ids.len() == self.count()
    }

    /// Slows every particle that is faster than `limit`.
    pub fn limit_speed(&mut self, limit: f32) {
        crew::map(self.runs_mut().filter(|(run, _)| run.top_speed > limit), 1, |_, (run, data)| {
            (0..run.count)
                .for_each(|i| run.set(data, VELOCITY, i, run.get(data, VELOCITY, i).clamp_length_max(limit)));
            run.top_speed = limit;
        });
    }

    /// The keys of all tiles up to `last` that come within `below` cells under a particle or `above` over it.
    pub fn tiles_near(&self, size: IVec3, last: IVec3, below: f32, above: f32) -> Vec<IVec3> {
        let mut keys = Vec::new();
        for run in &self.runs {
            let reach = |position: Vec3| {
                (run.key + (position / size.as_vec3()).floor().as_ivec3()).clamp(IVec3::ZERO, last)
            };
            keys.extend(keys_between((reach(run.low - below), reach(run.high + above))));
        }
        keys
    }

    /// Sorts particles, which may have moved up to one tile, back into their tiles, drops those that
    /// are [`GONE`], and adds `spawned`. The order depends on nothing but the order before.
    pub(crate) fn resorted(&self, size: IVec3, spawned: &[SpawnedParticles]) -> Self {
        let departures = crew::map(self.runs.iter(), Schedule::listed(&self.turns(), 1), |_, run| {
            depart(run, self.data(run), size)
        });
        let mut keys: Vec<IVec3> =
            spawned.iter().filter(|(_, added)| !added.is_empty()).map(|(key, _)| *key).collect();
        let streams = || {
            departures.iter().enumerate().flat_map(|(source, leaving)| {
                let stream = move |slot| {
                    (source, slot, &leaving.order[leaving.starts[slot]..leaving.starts[slot + 1]])
                };
                (0..SLOTS).map(stream).filter(|(.., movers)| !movers.is_empty())
            })
        };
        keys.extend(streams().map(|(source, slot, _)| self.runs[source].key + slot_offset(slot)));
        let tiles = Tiles::new(keys, size.z as usize);

        let mut counts: Vec<_> = tiles.keys().iter().map(|&key| (key, 0)).collect();
        let mut arrivals: Vec<Arrivals> = vec![(Vec::new(), Vec::new()); tiles.count()];
        for stream in streams() {
            if let Some(tile) = tiles.find(self.runs[stream.0].key + slot_offset(stream.1)) {
                counts[tile].1 += stream.2.len();
                arrivals[tile].0.push(stream);
            }
        }
        for (tile, added) in spawned.iter().filter_map(|(key, added)| Some((tiles.find(*key)?, added))) {
            counts[tile].1 += added.len();
            arrivals[tile].1.push(added);
        }

        let (ids, next_id) = self.resorted_ids(&counts, &arrivals);
        let sorted = Self::from_fn(self.channels, &counts, |tile, run, data| {
            let mut next = 0;
            for &(source, slot, movers) in &arrivals[tile].0 {
                let source = &self.runs[source];
                let shift = (slot_offset(slot) * size).as_vec3();
                let from = floats(self.data(source)).chunks_exact(source.lanes() * WIDTH);
                for (channel, (from, to)) in
                    from.zip(floats_mut(data).chunks_exact_mut(run.lanes() * WIDTH)).enumerate()
                {
                    let to = &mut to[next..next + movers.len()];
                    to.iter_mut().zip(movers).for_each(|(to, &i)| *to = from[i as usize]);
                    if channel < VELOCITY && shift[channel] != 0.0 {
                        let edge = (size[channel] as f32).next_down();
                        to.iter_mut().for_each(|to| *to = (*to - shift[channel]).clamp(0.0, edge));
                    }
                }
                next += movers.len();
            }
            for (i, new_particle) in (next..).zip(arrivals[tile].1.iter().copied().flatten()) {
                run.set(data, 0, i, new_particle.position);
                run.set(data, VELOCITY, i, new_particle.velocity);
                let tags = run.tags(data);
                floats_mut(data)[tags]
                    .get_mut(i)
                    .into_iter()
                    .for_each(|tag| *tag = new_particle.source.into());
            }
        });
        sorted.with_ids(ids, next_id)
    }

    fn resorted_ids(&self, counts: &[(IVec3, usize)], arrivals: &[Arrivals]) -> (Vec<u32>, u32) {
        let firsts: Vec<usize> =
            self.runs.iter().scan(0, |end, run| Some(std::mem::replace(end, *end + run.count))).collect();
        let mut ids = vec![0; counts.iter().map(|(_, count)| count).sum()];
        let mut next_id = self.next_id;
        let mut rest = ids.as_mut_slice();
        let share = |(&(_, count), (streams, added)): (_, &'_ Arrivals)| {
            let out = rest.split_off_mut(..count).unwrap_or_default();
            let movers: usize = streams.iter().map(|(.., movers)| movers.len()).sum();
            for id in out[movers..].iter_mut().filter(|_| !added.is_empty()) {
                *id = next_id;
                next_id = next_id.wrapping_add(1);
            }
            out
        };
        let shares: Vec<&mut [u32]> = counts.iter().zip(arrivals).map(share).collect();
        let turns = in_slabs(counts.iter().map(|(key, _)| *key));
        crew::map(
            shares.into_iter().zip(arrivals),
            Schedule::listed(&turns, 4),
            |_, (mut out, (streams, _))| {
                for &(source, _, movers) in streams {
                    let from = &self.ids[firsts[source]..];
                    let to = out.split_off_mut(..movers.len());
                    to.unwrap_or_default().iter_mut().zip(movers).for_each(|(id, &i)| *id = from[i as usize]);
                }
            },
        );
        (ids, next_id)
    }
}

/// A stable counting sort of a run's particles by the neighbouring tile that each is in.
fn depart(run: &Run, data: &[Lanes], size: IVec3) -> Departures {
    let lanes = run.lanes();
    let mut order = Vec::with_capacity(run.count);
    let mut leavers: Vec<(u8, u32)> = Vec::new();
    let home = slot_of(IVec3::ZERO);
    let size = size.as_vec3();
    vectorised!(|simd| {
        for i in 0..lanes {
            let mut outside = 0;
            for axis in 0..3 {
                let position = data[axis * lanes + i].load(simd);
                outside |= (position.simd_lt(0.0) | position.simd_ge(size[axis])).to_bitmask();
            }
            let (first, real) = ((i * WIDTH) as u32, (1 << (run.count - i * WIDTH).min(WIDTH)) - 1);
            let (mut staying, mut leaving) = (real & !outside, real & outside);
            order.extend((0..staying.count_ones()).map(|_| first + take_lowest(&mut staying)));
            while leaving != 0 {
                let member = first + take_lowest(&mut leaving);
                let position = run.get(data, 0, member as usize);
                let offset = IVec3::from(position.cmpge(size)) - IVec3::from(position.cmplt(Vec3::ZERO));
                leavers.extend((position.x != GONE).then(|| (slot_of(offset) as u8, member)));
            }
        }
    });
    let mut starts = [0; SLOTS + 1];
    starts[home + 1] = order.len();
    leavers.iter().for_each(|&(slot, _)| starts[slot as usize + 1] += 1);
    (0..SLOTS).for_each(|slot| starts[slot + 1] += starts[slot]);
    let stayers = order.len();
    order.resize(stayers + leavers.len(), 0);
    order.copy_within(..stayers, starts[home]);
    let mut next = starts;
    for (slot, member) in leavers {
        order[next[slot as usize]] = member;
        next[slot as usize] += 1;
    }
    Departures { order, starts }
}

/// Clears the lowest bit that is set, and returns its place.
#[inline(always)]
fn take_lowest(bits: &mut u64) -> u32 {
    std::mem::replace(bits, *bits & (*bits - 1)).trailing_zeros()
}
