//! How the particles fill the grid: the space that they take up, and where they are too close or too far apart.

use fearless_simd::prelude::*;
use glam::Vec3;

use super::level_set::{LevelSet, trust};
use crate::constants::{LEAST_CROWDING, MOST_CROWDING};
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

    /// The cells that the liquid takes up. One under the surface counts in full however many particles
    /// it holds, so crowding and thinning both show.
    pub fn volume(&self) -> f64 {
        let sums = self.tiles.update([], |tile, []| {
            vectorised!(|simd| {
                let mut sum = splat(simd, 0.0);
                for (i, capacity) in self.boundary.capacity.tile(tile).iter().enumerate() {
                    let (capacity, covered) = (capacity.load(simd), self.covered.tile(tile)[i].load(simd));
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
            full += weight * self.level.fullness[cell];
            room += weight;
        }
        let is_inside =
            point.x >= 0.0 && point.y >= 0.0 && point.x <= domain.extent.x && point.y <= domain.extent.y;
        f32::from(is_inside) * ((full / room.max(0.05) - 0.1) / 0.8).clamp(0.0, 1.0)
    }

    /// The volume that each cell should give up to bring its density `share` of the way to rest
    /// (Kugelstadt et al. 2019). Beside air, a low density is the surface itself and is left alone.
    pub fn crowding(&self, share: f32) -> Field {
        let [excess] = self.tiles.compute(|tile, [out]| {
            vectorised!(|simd| {
                for (i, out) in out.iter_mut().enumerate() {
                    let capacity = self.boundary.capacity.tile(tile)[i].load(simd);
                    let floor = self.covered.tile(tile)[i].load(simd) * LEAST_CROWDING;
                    let excess =
                        (self.density.tile(tile)[i].load(simd) - capacity).max(floor).min(MOST_CROWDING);
                    out.store(excess * trust(capacity) * self.level.wet.tile(tile)[i].load(simd) * share);
                }
            });
        });
        excess
    }
}
