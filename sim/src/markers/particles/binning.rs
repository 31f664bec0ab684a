//! Sorts particles that have moved back into the buckets of their tiles.

use fearless_simd::prelude::*;
use glam::{IVec3, Vec3};

use super::{Bucket, GONE, Particles, VELOCITY};
use crate::crew::{self, Schedule};
use crate::emit::{SpawnedParticle, SpawnedParticles};
use crate::grid::{SLOTS, Tiles, in_slabs, slot_of, slot_offset};
use crate::simd::{Lanes, WIDTH, floats, floats_mut, vectorised};

/// The particles of one bucket in the order of the tiles that they now belong to.
struct Departures {
    order: Vec<u32>,
    /// Where each neighbouring tile's particles start in `order`.
    starts: [usize; SLOTS + 1],
}

/// The particles that go from one bucket to one tile, which may be that bucket's.
#[derive(Clone, Copy)]
struct Migration<'a> {
    source: usize,
    /// Which neighbour of the source they go to.
    slot: usize,
    /// Their places in the source.
    members: &'a [u32],
}

/// All that comes into one tile.
#[derive(Clone, Default)]
struct Arrivals<'a> {
    migrations: Vec<Migration<'a>>,
    spawned: Vec<&'a [SpawnedParticle]>,
}

impl Arrivals<'_> {
    fn migrant_count(&self) -> usize {
        self.migrations.iter().map(|migration| migration.members.len()).sum()
    }

    fn count(&self) -> usize {
        self.migrant_count() + self.spawned.iter().map(|added| added.len()).sum::<usize>()
    }
}

impl Particles {
    /// Sorts particles, which may have moved up to one tile, back into their tiles, drops those that
    /// are [`GONE`], and adds `spawned`. The order depends on nothing but the order before.
    pub(crate) fn resorted(&self, size: IVec3, spawned: &[SpawnedParticles]) -> Self {
        let departures =
            crew::map(self.buckets.iter(), Schedule::listed(&self.work_order(), 1), |_, bucket| {
                depart(bucket, self.data(bucket), size)
            });
        let mut migrations = Vec::new();
        for (source, Departures { order, starts }) in departures.iter().enumerate() {
            for slot in (0..SLOTS).filter(|&slot| starts[slot] < starts[slot + 1]) {
                migrations.push(Migration { source, slot, members: &order[starts[slot]..starts[slot + 1]] });
            }
        }
        let destination =
            |migration: &Migration| self.buckets[migration.source].key + slot_offset(migration.slot);
        let spawned_keys = spawned.iter().filter(|(_, added)| !added.is_empty()).map(|(key, _)| *key);
        let tiles =
            Tiles::new(spawned_keys.chain(migrations.iter().map(destination)).collect(), size.z as usize);

        let mut arrivals = vec![Arrivals::default(); tiles.count()];
        for migration in migrations {
            if let Some(tile) = tiles.find(destination(&migration)) {
                arrivals[tile].migrations.push(migration);
            }
        }
        for (key, added) in spawned {
            if let Some(tile) = tiles.find(*key) {
                arrivals[tile].spawned.push(added);
            }
        }

        let counts: Vec<_> = tiles.keys().iter().copied().zip(arrivals.iter().map(Arrivals::count)).collect();
        let (ids, next_id) = self.resorted_ids(&counts, &arrivals);
        let sorted = Self::from_fn(self.channels, &counts, |tile, bucket, data| {
            self.copy_arrivals(&arrivals[tile], size, bucket, data);
        });
        sorted.with_ids(ids, next_id)
    }

    /// Fills a new bucket, with positions measured from its own tile.
    fn copy_arrivals(&self, arrivals: &Arrivals, size: IVec3, bucket: &Bucket, data: &mut [Lanes]) {
        let mut next = 0;
        for &Migration { source, slot, members } in &arrivals.migrations {
            let source = &self.buckets[source];
            let shift = (slot_offset(slot) * size).as_vec3();
            let from = floats(self.data(source)).chunks_exact(source.lanes() * WIDTH);
            let to = floats_mut(data).chunks_exact_mut(bucket.lanes() * WIDTH);
            for (channel, (from, to)) in from.zip(to).enumerate() {
                let to = &mut to[next..next + members.len()];
                to.iter_mut().zip(members).for_each(|(to, &i)| *to = from[i as usize]);
                if channel < VELOCITY && shift[channel] != 0.0 {
                    let edge = (size[channel] as f32).next_down();
                    to.iter_mut().for_each(|to| *to = (*to - shift[channel]).clamp(0.0, edge));
                }
            }
            next += members.len();
        }
        for (i, particle) in (next..).zip(arrivals.spawned.iter().copied().flatten()) {
            bucket.set(data, 0, i, particle.position);
            bucket.set(data, VELOCITY, i, particle.velocity);
            let tags = bucket.tags(data);
            if let Some(tag) = floats_mut(data)[tags].get_mut(i) {
                *tag = particle.source.into();
            }
        }
    }

    /// The ids in the new order, and the id that the next new particle gets.
    fn resorted_ids(&self, counts: &[(IVec3, usize)], arrivals: &[Arrivals]) -> (Vec<u32>, u32) {
        let firsts: Vec<usize> = self
            .buckets
            .iter()
            .scan(0, |end, bucket| Some(std::mem::replace(end, *end + bucket.count)))
            .collect();
        let mut ids = vec![0; counts.iter().map(|(_, count)| count).sum()];
        let mut next_id = self.next_id;
        let mut rest = ids.as_mut_slice();
        let mut tiles = Vec::with_capacity(arrivals.len());
        for arriving in arrivals {
            let out = rest.split_off_mut(..arriving.count()).unwrap_or_default();
            for id in &mut out[arriving.migrant_count()..] {
                *id = next_id;
                next_id = next_id.wrapping_add(1);
            }
            tiles.push((out, arriving));
        }
        let work_order = in_slabs(counts.iter().map(|(key, _)| *key));
        crew::map(tiles.into_iter(), Schedule::listed(&work_order, 4), |_, (mut out, arriving)| {
            for &Migration { source, members, .. } in &arriving.migrations {
                let from = &self.ids[firsts[source]..];
                let to = out.split_off_mut(..members.len()).unwrap_or_default();
                to.iter_mut().zip(members).for_each(|(id, &i)| *id = from[i as usize]);
            }
        });
        (ids, next_id)
    }
}

/// A stable counting sort of a bucket's particles by the neighbouring tile that each is in.
fn depart(bucket: &Bucket, data: &[Lanes], size: IVec3) -> Departures {
    let lanes = bucket.lanes();
    let mut order = Vec::with_capacity(bucket.count);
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
            let first = (i * WIDTH) as u32;
            let occupied = (1 << (bucket.count - i * WIDTH).min(WIDTH)) - 1;
            let mut staying = occupied & !outside;
            let mut leaving = occupied & outside;
            order.extend((0..staying.count_ones()).map(|_| first + take_lowest(&mut staying)));
            while leaving != 0 {
                let member = first + take_lowest(&mut leaving);
                let position = bucket.get(data, 0, member as usize);
                let offset = IVec3::from(position.cmpge(size)) - IVec3::from(position.cmplt(Vec3::ZERO));
                if position.x != GONE {
                    leavers.push((slot_of(offset) as u8, member));
                }
            }
        }
    });
    let mut starts = [0; SLOTS + 1];
    starts[home + 1] = order.len();
    for &(slot, _) in &leavers {
        starts[slot as usize + 1] += 1;
    }
    for slot in 0..SLOTS {
        starts[slot + 1] += starts[slot];
    }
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
