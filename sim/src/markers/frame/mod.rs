//! The liquid at one instant, packed for playback.

mod layer;

use std::any::Any;
use std::sync::Arc;

use glam::{DVec3, IVec3, UVec3, Vec3};
use rayon::prelude::*;

use super::particles::{Particles, VELOCITY};
use super::pressure_map::PressureMap;
use crate::arrays::in_pieces;
use crate::constants::{SPEED_STEPS, STEPS_PER_CELL};
use crate::crew::Schedule;
use crate::cut_cells::WallModel;
use crate::error::Error;
use crate::geometry::Bounds;
use crate::grid::Domain;
use crate::simd::{WIDTH, floats, vectorised};

/// A vector's code has this many bits for each axis, from X up.
const BITS_PER_AXIS: usize = 10;
const MAX_CODE: u32 = (1 << BITS_PER_AXIS) - 1;
/// Adding 2²³ to a positive float rounds it to an integer, and leaves that in the low bits.
const ROUNDING_BIAS: f32 = 8_388_608.0;
/// In cells a second. Still liquid is quantised as if this were its top speed, so that the scale is finite.
const MIN_TOP_SPEED: f32 = 1e-20;

/// A [`LiquidFrame`] that may still be on the device that made it.
pub trait HeldLiquid: Any + Send + Sync {
    /// The number of particles, which is known without fetching them.
    fn count(&self) -> usize;

    /// The first call may have to wait for the device.
    fn fetch(&self) -> Result<&LiquidFrame, Error>;
}

impl HeldLiquid for LiquidFrame {
    fn count(&self) -> usize {
        self.count()
    }

    fn fetch(&self) -> Result<&LiquidFrame, Error> {
        Ok(self)
    }
}

/// Particles in eight bytes each: positions to 1/256 of a cell, velocities to 0.1% of the top speed.
/// The arrays after `top_speed` have a value for each particle, or are empty.
#[derive(Clone, Debug, PartialEq)]
pub struct LiquidFrame {
    pub(crate) domain: Domain,
    pub(crate) pressure: PressureMap,
    /// The cell that SPH or MPH made bodies watertight for, in metres. A grid liquid has none.
    barrier_cell: Option<f32>,
    /// Whether its grid had thin walls as they are.
    has_thin_walls: bool,
    /// The tiles that hold particles, and how many each holds. The particles are sorted by tile.
    tile_keys: Arc<Vec<IVec3>>,
    tile_counts: Arc<Vec<u64>>,
    /// In m/s.
    top_speed: f32,
    /// In m/s, from before the rounding.
    mean_velocity: Option<Vec3>,
    /// Relative to the particle's tile.
    position_codes: Arc<Vec<u32>>,
    velocity_codes: Arc<Vec<u32>>,
    sources: Arc<Vec<u8>>,
    frozen: Arc<Vec<bool>>,
    temperatures: Arc<Vec<f32>>,
    /// The lowest byte of every id, then the next byte of each, for as many bytes as the largest id has. In
    /// this order they compress well.
    id_bytes: Arc<Vec<u8>>,
}

/// Particles as a device has packed them, sorted by tile.
pub struct QuantisedParticles {
    /// Each tile's key and number of particles.
    pub tiles: Vec<(IVec3, usize)>,
    pub position_codes: Vec<u32>,
    pub velocity_codes: Vec<u32>,
    /// Empty if all come from one source.
    pub sources: Vec<u8>,
    /// In cells a second.
    pub top_speed: f32,
    pub mean_velocity: Vec3,
}

impl LiquidFrame {
    pub(crate) fn new(domain: Domain, particles: &Particles, pressure: PressureMap) -> Self {
        let top_speed = particles.top_speed().max(MIN_TOP_SPEED);
        // For positions and then velocities: the first channel, and code = scale × value + offset.
        let scalings = [(0, STEPS_PER_CELL, -0.5), (VELOCITY, SPEED_STEPS / top_speed, SPEED_STEPS)];
        let pack = |bucket: usize, packed: [&mut [u32]; 2]| {
            let bucket = &particles.buckets()[bucket];
            for (codes, (first, scale, offset)) in packed.into_iter().zip(scalings) {
                let channels =
                    floats(particles.data(bucket)).chunks_exact(bucket.lanes() * WIDTH).skip(first).take(3);
                vectorised!(|_| {
                    for (axis, values) in channels.enumerate() {
                        for (code, &value) in codes.iter_mut().zip(values) {
                            let scaled = (value * scale + offset).clamp(0.0, MAX_CODE as f32);
                            *code |=
                                ((scaled + ROUNDING_BIAS).to_bits() & MAX_CODE) << (BITS_PER_AXIS * axis);
                        }
                    }
                });
            }
            bucket.sum(particles.data(bucket), VELOCITY)
        };
        let counts: Vec<usize> = particles.buckets().iter().map(|bucket| bucket.count).collect();
        let ([position_codes, velocity_codes], sums) =
            in_pieces(&counts, Schedule::listed(&particles.work_order(), 4), pack);
        let tags = particles
            .buckets()
            .iter()
            .flat_map(|bucket| &floats(particles.data(bucket))[bucket.tags(particles.data(bucket))]);
        let quantised = QuantisedParticles {
            tiles: particles.buckets().iter().map(|bucket| (bucket.key, bucket.count)).collect(),
            position_codes,
            velocity_codes,
            sources: tags.map(|&tag| tag as u8).collect(),
            top_speed: particles.top_speed(),
            mean_velocity: sums.iter().sum::<Vec3>() / particles.count().max(1) as f32,
        };
        Self::from_quantised(domain, quantised, pressure)
    }

    pub fn from_quantised(domain: Domain, particles: QuantisedParticles, pressure: PressureMap) -> Self {
        let (tile_keys, tile_counts) =
            particles.tiles.iter().map(|&(key, count)| (key, count as u64)).unzip();
        Self {
            domain,
            pressure,
            barrier_cell: None,
            has_thin_walls: false,
            tile_keys: Arc::new(tile_keys),
            tile_counts: Arc::new(tile_counts),
            top_speed: particles.top_speed * domain.cell(),
            mean_velocity: Some(particles.mean_velocity * domain.cell()),
            position_codes: Arc::new(particles.position_codes),
            velocity_codes: Arc::new(particles.velocity_codes),
            sources: Arc::new(particles.sources),
            frozen: Arc::default(),
            temperatures: Arc::default(),
            id_bytes: Arc::default(),
        }
    }

    pub fn with_ids(self, ids: &[u32]) -> Self {
        let id_bytes = vectorised!(|_| {
            let width = (ids.iter().fold(1, |all, id| all | id).ilog2() / 8 + 1) as usize;
            let mut bytes = vec![0; width * ids.len()];
            for (byte, plane) in bytes.chunks_exact_mut(ids.len().max(1)).enumerate() {
                for (out, id) in plane.iter_mut().zip(ids) {
                    *out = (id >> (8 * byte)) as u8;
                }
            }
            bytes
        });
        Self { id_bytes: Arc::new(id_bytes), ..self }
    }

    /// Marks it as the liquid of SPH or MPH, given which of its particles are frozen.
    pub(crate) fn without_grid(self, barrier_cell: f32, frozen: impl Iterator<Item = bool> + Clone) -> Self {
        let has_ice = frozen.clone().any(|is_frozen| is_frozen);
        let frozen = if has_ice { frozen.collect() } else { Vec::new() };
        Self { barrier_cell: Some(barrier_cell), frozen: Arc::new(frozen), ..self }
    }

    pub(crate) fn with_temperatures(self, temperatures: Vec<f32>) -> Self {
        Self { temperatures: Arc::new(temperatures), ..self }
    }

    /// The number that each particle keeps for life, in the order of [`Self::positions`]. A level set's
    /// particles are made anew for each frame, and have none.
    pub fn ids(&self) -> Option<Vec<u32>> {
        let mut ids = vec![0; self.count()];
        for (place, plane) in (0..4).zip(self.id_bytes.chunks_exact(self.count().max(1))) {
            for (id, &byte) in ids.iter_mut().zip(plane) {
                *id |= u32::from(byte) << (8 * place);
            }
        }
        (self.id_bytes.len() >= ids.len()).then_some(ids)
    }

    /// Whether each particle is frozen, in the order of [`Self::positions`]; empty if none is.
    pub fn frozen(&self) -> &[bool] {
        &self.frozen
    }

    /// In °C, in the order of [`Self::positions`]; empty if the liquid carries no heat.
    pub fn temperatures(&self) -> &[f32] {
        &self.temperatures
    }

    /// Only the particles that are frozen, or only the others. They have no ids.
    pub fn phase(&self, is_frozen: bool) -> Self {
        fn kept<T: Copy>(values: &[T], is_kept: impl Fn(usize) -> bool) -> Arc<Vec<T>> {
            Arc::new((0..values.len()).filter(|&index| is_kept(index)).map(|index| values[index]).collect())
        }
        let is_kept = |index: usize| self.frozen.get(index).copied().unwrap_or(false) == is_frozen;
        let mut end = 0;
        let tiles = self.tiles().map(|(key, codes)| {
            end += codes.len();
            (key, (end - codes.len()..end).filter(|&index| is_kept(index)).count() as u64)
        });
        let (tile_keys, tile_counts) = tiles.filter(|(_, count)| *count > 0).unzip();
        Self {
            tile_keys: Arc::new(tile_keys),
            tile_counts: Arc::new(tile_counts),
            position_codes: kept(&self.position_codes, is_kept),
            velocity_codes: kept(&self.velocity_codes, is_kept),
            sources: kept(&self.sources, is_kept),
            frozen: kept(&self.frozen, is_kept),
            temperatures: kept(&self.temperatures, is_kept),
            id_bytes: Arc::default(),
            mean_velocity: None,
            ..self.clone()
        }
    }

    pub fn with_thin_walls(self, has_thin_walls: bool) -> Self {
        Self { has_thin_walls, ..self }
    }

    /// How its solver met thin walls.
    pub fn wall_model(&self) -> WallModel {
        // A cell of SPH or MPH is two spacings wide.
        let fineness = if self.barrier_cell.is_some() { 2.0 } else { 1.0 };
        WallModel {
            thin_cell: self.has_thin_walls.then(|| self.cell() / fineness),
            barrier_cell: self.barrier_cell.unwrap_or(self.cell()),
        }
    }

    pub fn domain(&self) -> Domain {
        self.domain
    }

    pub fn tile_keys(&self) -> &[IVec3] {
        &self.tile_keys
    }

    /// The number of particles in each tile of [`Self::tile_keys`].
    pub fn tile_counts(&self) -> &[u64] {
        &self.tile_counts
    }

    /// What the positions of so many particles take. A mesher needs no more of a frame.
    pub(crate) fn position_bytes(particles: f64) -> u64 {
        (particles * size_of::<u32>() as f64) as u64
    }

    pub fn position_codes(&self) -> &[u32] {
        &self.position_codes
    }

    pub fn count(&self) -> usize {
        self.position_codes.len()
    }

    /// The side of the solver's cells, in metres. That is two spacings of its particles.
    pub fn cell(&self) -> f32 {
        self.domain.cell()
    }

    /// The space that the liquid may be in.
    pub fn tank(&self) -> Bounds {
        self.domain.bounds()
    }

    /// In m/s.
    pub fn top_speed(&self) -> f32 {
        self.top_speed
    }

    pub fn positions(&self) -> impl Iterator<Item = Vec3> {
        self.tiles().flat_map(move |(key, codes)| {
            let corner = self.domain.corner(key);
            codes.iter().map(move |&code| self.domain.world(corner + position(code)))
        })
    }

    /// In m/s, in the order of [`Self::positions`].
    pub fn velocities(&self) -> impl Iterator<Item = Vec3> {
        self.velocity_codes.iter().map(|&code| (unpack(code).as_vec3() / SPEED_STEPS - 1.0) * self.top_speed)
    }

    /// What the mean of [`Self::velocities`] lacks. Most of a pool may be slower than their step, and rounds to rest.
    pub fn rounding_loss(&self) -> Vec3 {
        let rounded = self.velocities().map(Vec3::as_dvec3).sum::<DVec3>() / self.count().max(1) as f64;
        self.mean_velocity.map_or(Vec3::ZERO, |exact| exact - rounded.as_vec3())
    }

    /// The [source](crate::emit::Emitter::source) of each particle, in the same order; empty if all come from
    /// one.
    pub fn sources(&self) -> &[u8] {
        &self.sources
    }

    /// The positions alone, sorted for a grid `factor` times finer.
    pub(crate) fn refined(&self, factor: i32) -> Particles {
        // Each tile splits into this many along each axis.
        let split = IVec3::new(factor, factor, if self.domain.is_flat() { 1 } else { factor });
        let size = self.domain.tile_size().as_vec3();
        let tiles: Vec<_> = self.tiles().collect();
        let children = tiles.into_par_iter().flat_map_iter(|(key, codes)| {
            let mut children = vec![Vec::new(); split.element_product() as usize];
            for &code in codes {
                let fine = position(code) * split.as_vec3();
                let child = (fine / size).as_ivec3().min(split - 1);
                children[(child.x + split.x * (child.y + split.y * child.z)) as usize]
                    .push(fine - child.as_vec3() * size);
            }
            let child_key = move |i: i32| {
                key * split + IVec3::new(i % split.x, i / split.x % split.y, i / (split.x * split.y))
            };
            (0..).map(child_key).zip(children).filter(|(_, positions)| !positions.is_empty())
        });
        let buckets: Vec<(IVec3, Vec<Vec3>)> = children.collect();
        let counts: Vec<_> = buckets.iter().map(|(key, positions)| (*key, positions.len())).collect();
        Particles::from_fn(VELOCITY, &counts, |index, bucket, data| {
            let (_, positions) = &buckets[index];
            for (particle, &position) in positions.iter().enumerate() {
                bucket.set(data, 0, particle, position);
            }
        })
    }

    /// Each tile's key, and the codes of the positions in it.
    fn tiles(&self) -> impl Iterator<Item = (IVec3, &[u32])> {
        let mut rest = self.position_codes.as_slice();
        let tiles = self.tile_keys.iter().zip(self.tile_counts.iter());
        tiles.map(move |(&key, &count)| (key, rest.split_off(..count as usize).unwrap_or_default()))
    }
}

fn unpack(code: u32) -> UVec3 {
    UVec3::new(code, code >> BITS_PER_AXIS, code >> (2 * BITS_PER_AXIS)) & MAX_CODE
}

/// In cells from the low corner of the particle's tile.
fn position(code: u32) -> Vec3 {
    (unpack(code).as_vec3() + 0.5) / STEPS_PER_CELL
}
