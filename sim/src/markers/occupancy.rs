//! How the particles fill the grid: the volume that they take up, and the error in their density.

use fearless_simd::prelude::*;
use glam::Vec3;

use super::level_set::{LevelSet, trust};
use crate::constants::{
    DRY_FRACTION, MAX_DENSITY_ERROR, MIN_DENSITY_ERROR, MIN_SAMPLED_CAPACITY, WETTING_RANGE,
};
use crate::cut_cells::Boundary;
use crate::grid::{Domain, Field, Tiles};
use crate::simd::{splat, vectorised};

pub(crate) struct Occupancy {
    pub tiles: Tiles,
    pub density: Field,
    pub boundary: Boundary,
    pub level: LevelSet,
    /// 1 in wet cells that have no opening to air.
    covered: Field,
}

impl Occupancy {
    pub fn new(tiles: Tiles, density: Field, boundary: Boundary) -> Self {
        let level = LevelSet::new(&tiles, &boundary, &density);
        Self { covered: level.covered(&tiles, &boundary), tiles, density, boundary, level }
    }

    /// The volume that the liquid leaves free in each of some cells. It is negative where particles are crowded.
    pub fn vacancies(&self, cells: &[u32]) -> Vec<f32> {
        cells
            .iter()
            .map(|&cell| self.boundary.capacity[cell as usize] - self.density[cell as usize])
            .collect()
    }

    /// Makes some dry cells count as full of liquid.
    pub fn fill_voids(&mut self, cells: &[u32]) {
        for &cell in cells {
            self.level.wet[cell as usize] = 1.0;
            self.level.distance[cell as usize] = -1.0;
            self.level.volume_fraction[cell as usize] = 1.0;
        }
        if !cells.is_empty() {
            self.covered = self.level.covered(&self.tiles, &self.boundary);
        }
    }

    /// The cells that the liquid takes up. One under the surface counts in full however many particles
    /// it holds, so crowding and thinning both show.
    pub fn volume(&self) -> f64 {
        let sums = self.tiles.update([], |tile, []| {
            vectorised!(|simd| {
                let mut sum = splat(simd, 0.0);
                for (i, capacity) in self.boundary.capacity.tile(tile).iter().enumerate() {
                    let capacity = capacity.load(simd);
                    let covered = self.covered.tile(tile)[i].load(simd);
                    sum += self.density.tile(tile)[i].load(simd).max(covered * capacity).min(capacity);
                }
                f64::from(sum.reduce_sum())
            })
        });
        sums.iter().sum()
    }

    /// How much of the room around a point in cells is liquid, from 0 to 1.
    pub fn wetness(&self, domain: &Domain, point: Vec3) -> f32 {
        let mut full = 0.0;
        let mut room = 0.0;
        for (cell, weight) in self.tiles.around(point, Vec3::splat(0.5)) {
            let weight = weight * self.boundary.capacity[cell];
            full += weight * self.level.volume_fraction[cell];
            room += weight;
        }
        let is_inside =
            point.x >= 0.0 && point.y >= 0.0 && point.x <= domain.extent.x && point.y <= domain.extent.y;
        let volume_fraction = full / room.max(MIN_SAMPLED_CAPACITY);
        if is_inside { ((volume_fraction - DRY_FRACTION) / WETTING_RANGE).clamp(0.0, 1.0) } else { 0.0 }
    }

    /// `share × (density − capacity)`: the volume that each cell should give up to bring its density that
    /// share of the way to rest (Kugelstadt et al. 2019). Beside air, a low density is the surface itself and
    /// is left alone.
    pub fn density_error(&self, share: f32) -> Field {
        let [excess] = self.tiles.compute(|tile, [out]| {
            vectorised!(|simd| {
                for (i, out) in out.iter_mut().enumerate() {
                    let capacity = self.boundary.capacity.tile(tile)[i].load(simd);
                    let floor = self.covered.tile(tile)[i].load(simd) * MIN_DENSITY_ERROR;
                    let excess =
                        (self.density.tile(tile)[i].load(simd) - capacity).max(floor).min(MAX_DENSITY_ERROR);
                    out.store(excess * trust(capacity) * self.level.wet.tile(tile)[i].load(simd) * share);
                }
            });
        });
        excess
    }
}
