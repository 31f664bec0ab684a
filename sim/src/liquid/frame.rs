//! The liquid at one instant, packed for playback.

use std::any::Any;

use glam::{IVec3, UVec3, Vec3};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::particles::{Particles, VELOCITY};
use super::pressure_map::PressureMap;
use crate::arrays::in_pieces;
use crate::constants::{SPEED_STEPS, STEPS_PER_CELL};
use crate::crew::Schedule;
use crate::error::Error;
use crate::geometry::Bounds;
use crate::grid::Domain;
use crate::simd::{WIDTH, floats, vectorised};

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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiquidFrame {
    pub(crate) domain: Domain,
    /// Each tile's key and number of particles.
    runs: Vec<(IVec3, usize)>,
    /// Ten bits for each axis, from x up.
    #[serde(with = "crate::bytes")]
    positions: Vec<u32>,
    #[serde(with = "crate::bytes")]
    velocities: Vec<u32>,
    /// In m/s.
    top_speed: f32,
    /// These three have places of their own in a frame's layout.
    #[serde(skip)]
    pub(crate) extras: Extras,
    #[serde(skip)]
    pub(crate) gridless: Option<Gridless>,
    #[serde(skip)]
    pub(crate) ids: Ids,
}

/// The lowest byte of every id, then the next of each, for as many bytes as the largest has. So laid out, they compress.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ids(#[serde(with = "crate::bytes")] Vec<u8>);

/// What the frame of a liquid of particles has besides.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gridless {
    /// Empty if none is.
    frozen: Vec<bool>,
    /// In metres.
    barrier_cell: f32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Extras {
    #[serde(with = "crate::bytes")]
    sources: Vec<u8>,
    pub(super) pressure: PressureMap,
}

impl LiquidFrame {
    pub(crate) fn new(domain: Domain, particles: &Particles, pressure: PressureMap) -> Self {
        let top_speed = particles.top_speed().max(1e-20);
        let scalings = [(0, STEPS_PER_CELL, -0.5), (VELOCITY, SPEED_STEPS / top_speed, SPEED_STEPS)];
        let pack = |run: usize, packed: [&mut [u32]; 2]| {
            let run = &particles.runs()[run];
            for (out, (first, scale, offset)) in packed.into_iter().zip(scalings) {
                let channels =
                    floats(particles.data(run)).chunks_exact(run.lanes() * WIDTH).skip(first).take(3);
                vectorised!(|_| {
                    for (axis, values) in channels.enumerate() {
                        // Adding 2²³ rounds to a whole number and leaves it in the low bits.
                        let code = |value: f32| {
                            ((value * scale + offset).clamp(0.0, 1023.0) + 8_388_608.0).to_bits() & 1023
                        };
                        out.iter_mut()
                            .zip(values)
                            .for_each(|(out, &value)| *out |= code(value) << (10 * axis));
                    }
                });
            }
        };
        let counts: Vec<usize> = particles.runs().iter().map(|run| run.count).collect();
        let ([positions, velocities], _) = in_pieces(&counts, Schedule::listed(&particles.turns(), 4), pack);
        let runs = particles.runs().iter().map(|run| (run.key, run.count)).collect();
        let tags = particles
            .runs()
            .iter()
            .flat_map(|run| &floats(particles.data(run))[run.tags(particles.data(run))]);
        let sources = tags.map(|&tag| tag as u8).collect();
        Self::from_codes(domain, runs, [positions, velocities], particles.top_speed(), (sources, pressure))
    }

    /// From codes that another device packed. `top_speed` is in cells a second.
    #[doc(hidden)]
    pub fn from_codes(
        domain: Domain,
        runs: Vec<(IVec3, usize)>,
        [positions, velocities]: [Vec<u32>; 2],
        top_speed: f32,
        (sources, pressure): (Vec<u8>, PressureMap),
    ) -> Self {
        let extras = Extras { sources, pressure };
        Self {
            domain,
            runs,
            positions,
            velocities,
            top_speed: top_speed * domain.cell(),
            extras,
            gridless: None,
            ids: Ids::default(),
        }
    }

    #[doc(hidden)]
    pub fn with_ids(self, ids: &[u32]) -> Self {
        let bytes = vectorised!(|_| {
            let width = (ids.iter().fold(1, |all, id| all | id).ilog2() / 8 + 1) as usize;
            let mut bytes = vec![0; width * ids.len()];
            for (byte, plane) in bytes.chunks_exact_mut(ids.len().max(1)).enumerate() {
                for (out, id) in plane.iter_mut().zip(ids) {
                    *out = (id >> (8 * byte)) as u8;
                }
            }
            bytes
        });
        Self { ids: Ids(bytes), ..self }
    }

    /// The number that each particle keeps for life, in the order of [`Self::positions`]. A level set's particles are
    /// made anew for each frame, and have none.
    pub fn ids(&self) -> Option<Vec<u32>> {
        let mut ids = vec![0; self.count()];
        for (byte, plane) in (0..4).zip(self.ids.0.chunks_exact(self.count().max(1))) {
            ids.iter_mut().zip(plane).for_each(|(id, &own)| *id |= u32::from(own) << (8 * byte));
        }
        (self.ids.0.len() >= ids.len()).then_some(ids)
    }

    /// Whether its parts fit each other, as they must before a stranger's frame is trusted.
    pub(crate) fn is_consistent(&self) -> bool {
        let count = self.runs.iter().try_fold(0usize, |sum, (_, count)| sum.checked_add(*count));
        let is_whole = |length: usize| length == 0 || length == self.count();
        count == Some(self.count())
            && self.velocities.len() == self.count()
            && is_whole(self.sources().len())
            && is_whole(self.frozen().len())
    }

    /// Marks it as a liquid of particles alone, given which of those are frozen.
    pub(crate) fn without_grid(self, barrier_cell: f32, frozen: impl Iterator<Item = bool> + Clone) -> Self {
        let frozen = if frozen.clone().any(|own| own) { frozen.collect() } else { Vec::new() };
        Self { gridless: Some(Gridless { frozen, barrier_cell }), ..self }
    }

    /// Whether each particle is frozen, in the order of [`Self::positions`]; empty if none is.
    pub fn frozen(&self) -> &[bool] {
        self.gridless.as_ref().map_or(&[], |own| &own.frozen)
    }

    /// Only the particles that are frozen, or only the others.
    pub fn phase(&self, is_frozen: bool) -> Self {
        let is_kept = |at: usize| self.frozen().get(at).copied().unwrap_or(false) == is_frozen;
        fn kept<T: Copy>(values: &[T], is_kept: impl Fn(usize) -> bool) -> Vec<T> {
            (0..values.len()).filter(|&at| is_kept(at)).map(|at| values[at]).collect()
        }
        let mut end = 0;
        let runs = self.runs.iter().map(|&(key, count)| {
            end += count;
            (key, (end - count..end).filter(|&at| is_kept(at)).count())
        });
        Self {
            runs: runs.filter(|(_, count)| *count > 0).collect(),
            positions: kept(&self.positions, is_kept),
            velocities: kept(&self.velocities, is_kept),
            extras: Extras { sources: kept(self.sources(), is_kept), pressure: self.extras.pressure.clone() },
            gridless: self
                .gridless
                .as_ref()
                .map(|own| Gridless { frozen: kept(&own.frozen, is_kept), ..*own }),
            ids: Ids::default(),
            ..*self
        }
    }

    /// The cell, in metres, that its solver made bodies watertight for.
    pub(crate) fn barrier_cell(&self) -> f32 {
        self.gridless.as_ref().map_or(self.cell(), |own| own.barrier_cell)
    }

    /// The grid, each tile's key and number of particles, and the codes of their positions.
    #[doc(hidden)]
    pub fn codes(&self) -> (Domain, &[(IVec3, usize)], &[u32]) {
        (self.domain, &self.runs, &self.positions)
    }

    pub fn count(&self) -> usize {
        self.positions.len()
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

    /// In the order of [`Self::positions`].
    pub fn velocities(&self) -> impl Iterator<Item = Vec3> {
        self.velocities.iter().map(|&code| (unpack(code).as_vec3() / SPEED_STEPS - 1.0) * self.top_speed)
    }

    /// The [source](super::Emitter::source) of each particle, in the same order; empty if all come from one.
    pub fn sources(&self) -> &[u8] {
        &self.extras.sources
    }

    /// The positions alone, sorted for a grid `factor` times finer.
    pub(crate) fn refined(&self, factor: i32) -> Particles {
        let stretch = IVec3::new(factor, factor, if self.domain.is_flat() { 1 } else { factor });
        let size = self.domain.tile_size().as_vec3();
        let split = |(key, codes): (IVec3, &[u32])| {
            let mut children = vec![Vec::new(); stretch.element_product() as usize];
            for &code in codes {
                let fine = position(code) * stretch.as_vec3();
                let child = (fine / size).as_ivec3().min(stretch - 1);
                children[(child.x + stretch.x * (child.y + stretch.y * child.z)) as usize]
                    .push(fine - child.as_vec3() * size);
            }
            let child = move |i: i32| {
                key * stretch
                    + IVec3::new(i % stretch.x, i / stretch.x % stretch.y, i / (stretch.x * stretch.y))
            };
            (0..).map(child).zip(children).filter(|(_, positions)| !positions.is_empty())
        };
        let runs: Vec<(IVec3, Vec<Vec3>)> =
            self.tiles().collect::<Vec<_>>().into_par_iter().flat_map_iter(split).collect();
        let counts: Vec<_> = runs.iter().map(|(key, positions)| (*key, positions.len())).collect();
        Particles::from_fn(VELOCITY, &counts, |index, run, data| {
            runs[index].1.iter().enumerate().for_each(|(i, &position)| run.set(data, 0, i, position));
        })
    }

    fn tiles(&self) -> impl Iterator<Item = (IVec3, &[u32])> {
        let mut rest = self.positions.as_slice();
        self.runs.iter().map(move |&(key, count)| (key, rest.split_off(..count).unwrap_or_default()))
    }
}

fn unpack(code: u32) -> UVec3 {
    UVec3::new(code, code >> 10, code >> 20) & 1023
}

fn position(code: u32) -> Vec3 {
    (unpack(code).as_vec3() + 0.5) / STEPS_PER_CELL
}
