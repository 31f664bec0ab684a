//! The particles, in flat arrays that are sorted into rows along X. Empty space costs nothing.

use bytemuck::{Pod, Zeroable};
use glam::{Vec3, Vec4};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::arrays::in_pieces;
use crate::crew;

/// How many particles a thread takes at a time.
pub(super) const BLOCK: usize = 256;
/// How many particles a thread takes at a time in the passes that meet no neighbours.
pub(super) const CHUNK: usize = 4 * BLOCK;
/// In spacings from the origin, along each axis. A particle that goes farther has escaped.
pub(super) const MAX_COORDINATE: f32 = 250_000.0;
/// The places in a spacing along a row.
pub const ROW_STEPS: f32 = 4.0;
/// The bits of each coordinate in a particle's sort key.
const FIELD_BITS: u32 = 21;
/// Set in the `solid` of a particle that stands for a part of a body.
pub(super) const OF_BODY: u32 = 1 << 31;

/// What a particle carries besides its motion.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Tag {
    /// The last solve's pressure, over the density.
    pub pressure: f32,
    /// `P`, in the same unit.
    pub smooth_pressure: f32,
    /// Under MPH, `κ` times the compression, as the rates of compression have added up to it.
    pub elastic_pressure: f32,
    /// `|∇P|`.
    pub steepness: f32,
    /// In spacings: how far under a free surface `P` shows it to be, up to a few.
    pub depth: f32,
    /// The [fitted dilatancy](super::fits::Fits::dilatancies), smoothed over the last steps.
    pub dilatancy: f32,
    pub age: f32,
    pub temperature: f32,
    /// In kelvins: the latent heat that it has lost toward freezing or gained toward melting, over its heat capacity.
    pub latent: f32,
    /// If it is frozen, the logarithm of the ratio that its volume has yet to grow by.
    pub swelling: f32,
    /// The logarithm of the ratio that its volume has grown by.
    pub swollen: f32,
    /// How much denser than at rest its place in a body makes it. It is negative in liquid that starts compressed.
    pub density_offset: f32,
    /// 0 for liquid; or else the number of its floe, or of its body.
    pub solid: u32,
    /// The index of its material.
    pub source: u32,
    pub id: u32,
    /// Its place among the last [fits](super::fits::Fits), counted from 1. It is 0 if it has come since.
    pub fit: u32,
}

impl Tag {
    pub fn body(&self) -> Option<usize> {
        (self.solid & OF_BODY != 0).then_some((self.solid & !OF_BODY) as usize)
    }

    pub fn is_frozen(&self) -> bool {
        self.solid != 0 && self.solid & OF_BODY == 0
    }
}

/// The fourth part of each vector is zero.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cloud {
    #[serde(with = "crate::bytes")]
    pub positions: Vec<Vec4>,
    #[serde(with = "crate::bytes")]
    pub velocities: Vec<Vec4>,
    #[serde(with = "crate::bytes")]
    pub(super) tags: Vec<Tag>,
}

impl Cloud {
    pub fn count(&self) -> usize {
        self.positions.len()
    }

    pub(super) fn push(&mut self, position: Vec3, velocity: Vec3, tag: Tag) {
        self.positions.push(position.extend(0.0));
        self.velocities.push(velocity.extend(0.0));
        self.tags.push(tag);
    }

    /// The places of the particles that are `wanted`, by position and tag.
    pub(super) fn find(&self, wanted: impl Fn(Vec3, &Tag) -> bool + Sync) -> Vec<usize> {
        let chunks = self.positions.chunks(CHUNK).zip(self.tags.chunks(CHUNK));
        let found = crew::map(chunks, 1, |part, (positions, tags)| {
            let all = positions.iter().zip(tags).zip(part * CHUNK..);
            all.filter(|((position, tag), _)| wanted(position.truncate(), tag))
                .map(|(_, at)| at)
                .collect::<Vec<_>>()
        });
        found.concat()
    }

    /// Keeps the particles that `stays` accepts. Returns how many went.
    pub(super) fn retain(&mut self, stays: impl Fn(Vec3, &Tag) -> bool + Sync) -> usize {
        let gone = self.find(|position, tag| !stays(position, tag));
        close_gaps(&mut self.positions, &gone);
        close_gaps(&mut self.velocities, &gone);
        close_gaps(&mut self.tags, &gone);
        gone.len()
    }

    /// Infinite if any velocity is not finite.
    pub(super) fn top_speed(&self) -> f32 {
        let of_block = |_, block: &[Vec4]| {
            let squares = block.iter().map(|velocity| velocity.length_squared());
            let (top, total) =
                squares.fold((0.0f32, 0.0), |(top, total), square| (top.max(square), total + square));
            if total.is_finite() { top } else { f32::INFINITY }
        };
        crew::map(self.velocities.chunks(CHUNK), 1, of_block).into_iter().fold(0.0, f32::max).sqrt()
    }
}

/// A `value` for each of `count` places, found by all threads.
pub(super) fn for_each_particle<T: Zeroable + Copy + Send>(
    count: usize,
    value: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    let [values] = arrays_for_each_particle(count, |at| [value(at)]);
    values
}

/// The same for several arrays at once.
pub(super) fn arrays_for_each_particle<const N: usize, T: Zeroable + Copy + Send>(
    count: usize,
    values: impl Fn(usize) -> [T; N] + Sync,
) -> [Vec<T>; N] {
    let lengths: Vec<usize> = (0..count).step_by(CHUNK).map(|first| CHUNK.min(count - first)).collect();
    let fill = |part: usize, mut pieces: [&mut [T]; N]| {
        for at in 0..lengths[part] {
            pieces.iter_mut().zip(values(part * CHUNK + at)).for_each(|(piece, value)| piece[at] = value);
        }
    };
    in_pieces(&lengths, 1.into(), fill).0
}

fn close_gaps<T: Copy>(values: &mut Vec<T>, gone: &[usize]) {
    let count = values.len();
    for (closed, &at) in gone.iter().enumerate() {
        values.copy_within(at + 1..gone.get(closed + 1).copied().unwrap_or(count), at - closed);
    }
    values.truncate(count - gone.len());
}

/// The order of a cloud. A key is a layer in Y, a row in Z and a place in X.
pub struct Rows {
    /// The width and the height of a row, in spacings.
    pub width: f32,
    pub keys: Vec<i64>,
    /// Kept only to save clearing it.
    spare_tags: Vec<Tag>,
}

impl Rows {
    pub(super) fn new(width: f32) -> Self {
        Self { width, keys: Vec::new(), spare_tags: Vec::new() }
    }

    pub(super) fn key(&self, position: Vec3) -> i64 {
        let place = position * Vec3::new(ROW_STEPS, self.width.recip(), self.width.recip());
        // The shift makes every place positive, so that the cast rounds down.
        Self::shift(place.to_array().map(|part| (f64::from(part) + f64::from(1 << (FIELD_BITS - 1))) as i64))
    }

    /// What a move by places, layers and rows adds to a key.
    pub(super) fn shift([x, y, z]: [i64; 3]) -> i64 {
        x + (z << FIELD_BITS) + (y << (2 * FIELD_BITS))
    }

    /// How many rows to each side come within `reach` of one.
    pub fn span(&self, reach: f32) -> i64 {
        (reach / self.width - 1e-4).ceil() as i64
    }

    /// What leads from a row to each of those that come within `reach` of it, in rising order.
    pub(super) fn around(&self, reach: f32, is_flat: bool) -> impl Iterator<Item = i64> + use<> {
        let far = self.span(reach);
        let deep = if is_flat { 0 } else { far };
        (-far..=far).flat_map(move |y| (-deep..=deep).map(move |z| Self::shift([0, y, z])))
    }

    /// Particles in one place keep their order, so sorting again changes nothing.
    pub(super) fn sort(&mut self, cloud: &mut Cloud) {
        let count = cloud.count();
        let mut order = for_each_particle(count, |at| (self.key(cloud.positions[at].truncate()), at));
        order.par_sort_by_key(|(key, _)| *key);
        let motion = |at: usize| [&cloud.positions, &cloud.velocities].map(|values| values[order[at].1]);
        [cloud.positions, cloud.velocities] = arrays_for_each_particle(count, motion);
        self.spare_tags.resize(count, Tag::default());
        self.keys.resize(count, 0);
        let chunks = self.spare_tags.chunks_mut(CHUNK).zip(self.keys.chunks_mut(CHUNK));
        crew::map(chunks.zip(order.chunks(CHUNK)), 1, |_, ((tags, keys), order)| {
            for ((tag, key), &(sorted_key, from)) in tags.iter_mut().zip(keys).zip(order) {
                *tag = cloud.tags[from];
                *key = sorted_key;
            }
        });
        std::mem::swap(&mut cloud.tags, &mut self.spare_tags);
    }

    /// The particles that may be within `reach` of a point.
    pub(super) fn within(&self, point: Vec3, reach: f32, is_flat: bool) -> impl Iterator<Item = usize> {
        let key = self.key(point.clamp(Vec3::splat(-MAX_COORDINATE), Vec3::splat(MAX_COORDINATE)));
        let along = (reach * ROW_STEPS).ceil() as i64;
        let first_from = |key: i64| self.keys.partition_point(|&other| other < key);
        self.around(reach, is_flat).flat_map(move |row| {
            let first = first_from(key + row - along);
            first..first + self.keys[first..].iter().take_while(|&&other| other <= key + row + along).count()
        })
    }
}
