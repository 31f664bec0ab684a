//! The level set and the velocity, in a band of tiles around the liquid.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::sampling::Sampler;
use crate::cut_cells::Boundary;
use crate::error::{Error, check_cancel};
use crate::grid::{Domain, Field, Tiles, keys_between};
use crate::simd::floats_mut;

/// In cells: how far from the surface its distance is kept.
pub(super) const BAND: f32 = 3.0;
/// A distance has a crest inside a thin sheet, which a cubic must be free to pass over.
const CREST: f32 = 0.25;
/// In cells a step: what the sampler can reach.
const MAX_BACKTRACE: f32 = 6.0;
/// In cells from the surface: the level set is interpolated with cubics within this, and linearly beyond.
const CUBIC_BAND: f32 = 2.0;

pub(super) struct Band {
    pub tiles: Tiles,
    /// [`BAND`] less the distance to the surface, so that missing tiles are air.
    pub level: Field,
    /// In cells a second.
    pub velocity: [Field; 3],
}

/// A band as plain data.
#[derive(Serialize, Deserialize)]
pub struct SavedBand {
    keys: Vec<IVec3>,
    #[serde(with = "crate::bytes")]
    values: Vec<f32>,
    /// The cells that the liquid should fill.
    pub(super) volume: f64,
}

/// The share of liquid under a tent two cells wide, as particles would give it, at `depth` cells below a flat
/// surface.
pub(super) fn volume_fraction(depth: f32) -> f32 {
    let edge = 0.5 * (1.0 - depth.abs()).max(0.0).powi(2);
    if depth > 0.0 { 1.0 - edge } else { edge }
}

impl Band {
    pub fn empty(domain: &Domain) -> Self {
        Self::air(Tiles::new(Vec::new(), domain.tile_size().z as usize))
    }

    fn air(tiles: Tiles) -> Self {
        Self { level: Field::zeros(&tiles), velocity: [(); 3].map(|()| Field::zeros(&tiles)), tiles }
    }

    /// Below the surface, in cells.
    pub fn depth(&self, cell: usize) -> f32 {
        self.level[cell] - BAND
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.velocity.iter().chain([&self.level])
    }

    pub fn save(&self, volume: f64) -> SavedBand {
        let values = self.fields().flat_map(Field::values).copied().collect();
        SavedBand { keys: self.tiles.keys().to_vec(), values, volume }
    }

    pub fn restore(domain: &Domain, saved: &SavedBand) -> Result<Self, Error> {
        let tiles = Tiles::new(saved.keys.clone(), domain.tile_size().z as usize);
        let cells = tiles.count() * tiles.cells_per_tile();
        if saved.values.len() != 4 * cells {
            return Err(Error::ForeignCheckpoint);
        }
        let [x, y, z, level] = tiles.map(|cell| [0, 1, 2, 3].map(|part| saved.values[part * cells + cell]));
        Ok(Self { tiles, level, velocity: [x, y, z] })
    }

    /// The keys of the tiles within `reach` cells of the liquid.
    pub fn keys_near(&self, domain: &Domain, reach: f32) -> Vec<IVec3> {
        let near = |tile: usize| {
            let wet = self.tiles.cells_of(tile).filter(|&cell| self.depth(cell) > -0.5);
            let (low, high) = wet
                .map(|cell| self.tiles.coordinates(cell))
                .map(|at| (at, at))
                .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
            let key = |at: IVec3| at.div_euclid(self.tiles.size()).clamp(IVec3::ZERO, domain.last_tile());
            Some(keys_between((key(low - reach.ceil() as i32), key(high + reach.ceil() as i32))))
        };
        (0..self.tiles.count()).into_par_iter().filter_map(near).flatten_iter().collect()
    }

    /// A band with these values on other tiles.
    pub fn retiled(&self, tiles: Tiles) -> Self {
        let [x, y, z, level] = tiles.compute(|tile, out: [_; 4]| {
            if let Some(old) = self.tiles.find(tiles.key(tile)) {
                out.into_iter()
                    .zip(self.fields())
                    .for_each(|(out, field)| out.copy_from_slice(field.tile(old)));
            }
        });
        Self { tiles, level, velocity: [x, y, z] }
    }

    /// Semi-Lagrangian advection over `dt`, with a midpoint backtrace: `q(x) ← q(x − dt u(x − ½ dt u(x)))`,
    /// for the level set and the velocity `u` itself. That must reach as far into the air as the liquid goes.
    pub fn advected(self, domain: &Domain, dt: f32, cancel: &AtomicBool) -> Result<Self, Error> {
        let tiles = &self.tiles;
        let axes = if domain.is_flat() { 2 } else { 3 };
        let [x, y, z, level] = tiles.compute(|tile, out| {
            let sampler = Sampler::new(domain, tiles, tiles.key(tile));
            let displacement =
                |point| (dt * sampler.vector(&self.velocity, point)).clamp_length_max(MAX_BACKTRACE);
            let origin = |point: Vec3| point - displacement(point - 0.5 * displacement(point));
            for (at, cell) in tiles.cells_of(tile).enumerate().take_while(|_| check_cancel(cancel).is_ok()) {
                let centre = tiles.offset(cell).as_vec3() + 0.5;
                let from = origin(centre);
                let rough = sampler.linear(&self.level, None, from);
                let is_near = (rough - BAND).abs() < CUBIC_BAND;
                floats_mut(out[3])[at] =
                    if is_near { sampler.cubic(&self.level, None, from, CREST) } else { rough };
                for axis in
                    (0..axes).filter(|&axis| rough > 0.5 && domain.has_face(tiles.coordinates(cell), axis))
                {
                    let from = origin(centre - 0.5 * Vec3::AXES[axis]);
                    floats_mut(out[axis])[at] = sampler.cubic(&self.velocity[axis], Some(axis), from, 0.0);
                }
            }
        });
        check_cancel(cancel)?;
        Ok(Self { tiles: self.tiles, level, velocity: [x, y, z] })
    }

    /// The cells that the liquid fills if each level is raised by `rise`.
    pub fn volume(&self, boundary: &Boundary, rise: impl Fn(usize) -> f32 + Sync) -> f64 {
        let full =
            |cell: usize| f64::from(boundary.capacity[cell] * volume_fraction(self.depth(cell) + rise(cell)));
        self.tiles.update([], |tile, []| self.tiles.cells_of(tile).map(full).sum::<f64>()).iter().sum()
    }

    /// In cells a second; infinite if anything is not finite.
    pub fn top_speed(&self) -> f32 {
        let speed = |cell: usize| match self.speed(cell) {
            speed if !(speed + self.level[cell]).is_finite() => f32::INFINITY,
            speed if self.depth(cell) > -1.0 => speed,
            _ => 0.0,
        };
        let tops = self.tiles.update([], |tile, []| self.tiles.cells_of(tile).map(speed).fold(0.0, f32::max));
        tops.into_iter().fold(0.0, f32::max)
    }

    pub fn speed(&self, cell: usize) -> f32 {
        Vec3::from_array(self.velocity.each_ref().map(|component| component[cell])).length()
    }
}
