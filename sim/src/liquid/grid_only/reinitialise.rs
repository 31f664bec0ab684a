//! Keeps a level set usable: redistancing, volume correction, and extrapolation into the air and into solids.

use fearless_simd::prelude::*;

use super::band::{BAND, Band};
use crate::constants::TRUSTED_CAPACITY;
use crate::cut_cells::Boundary;
use crate::grid::{Field, Tiles};
use crate::simd::{splat, vectorised};

/// In cells: the most that a step moves the surface to correct the volume.
const MAX_RISE: f32 = 0.5;
/// In cells a step: a surface that moves much less than this is hardly corrected, since that would feed its
/// ripples.
const CALM_SPEED: f32 = 0.3;
/// In cells: the rise by which the volume's derivative is measured.
const TRIAL_RISE: f32 = 0.25;
/// In cells: the bound on Newton's step for the rise, before each cell's weight.
const MAX_NEWTON_STEP: f32 = 2.0;
/// Rescaling a cell at the surface moves the surface a little, so it waits until `|∇φ|` is over this.
const MAX_SLOPE: f32 = 1.2;
/// In cells. A distance of exactly zero stands for a missing tile.
const MIN_DISTANCE: f32 = 1e-6;
/// The layers of cells into solids that get a level.
const SOLID_LAYERS: usize = 3;

/// Carries the `known` values of faces `layers` faces further. A face that is not `open` passes on nothing
/// that it was given, so nothing gets through a wall. `known` ends as 1 wherever there is a value.
pub(super) fn extend(tiles: &Tiles, values: &mut Field, known: &mut Field, open: &Field, layers: usize) {
    let [mut passed, mut passes] = tiles.map(|face| [values[face] * known[face], known[face]]);
    values.clone_from(&passed);
    for _ in 0..layers {
        let sums = passed.clone();
        let counts = passes.clone();
        tiles.update(
            [&mut *values, &mut *known, &mut passed, &mut passes],
            |tile, [values, known, passed, passes]| {
                let sums = sums.around(tiles, tile);
                let counts = counts.around(tiles, tile);
                vectorised!(|simd| {
                    for (i, open) in open.tile(tile).iter().enumerate() {
                        let count = counts.neighbour_sum(simd, i);
                        let one = splat(simd, 1.0);
                        let is_new = known[i].load(simd).simd_eq(0.0) & count.simd_gt(0.0);
                        let mean = sums.neighbour_sum(simd, i) / count.max(1.0);
                        let goes_on = is_new & open.load(simd).simd_gt(0.0);
                        values[i].store(is_new.select(mean, values[i].load(simd)));
                        known[i].store(is_new.select(one, known[i].load(simd)));
                        passed[i].store(goes_on.select(mean, passed[i].load(simd)));
                        passes[i].store(goes_on.select(one, passes[i].load(simd)));
                    }
                });
            },
        );
    }
}

impl Band {
    /// Cells that are mostly solid take the level of the free cells beside them, so the surface meets walls
    /// squarely.
    pub fn extend_into_solids(&mut self, boundary: &Boundary) {
        let [mut known, all] =
            self.tiles.map(|cell| [f32::from(boundary.capacity[cell] >= TRUSTED_CAPACITY), 1.0]);
        extend(&self.tiles, &mut self.level, &mut known, &all, SOLID_LAYERS);
    }

    /// Solves the eikonal equation `|∇φ| = 1` outward from the cells at the surface, which only lose an
    /// excess of slope.
    ///
    /// Each Jacobi pass takes Godunov's upwind solution of `Σ max(φ − φ_i, 0)² = 1`, where `φ_i` is the
    /// lesser of the two neighbours along axis `i`.
    pub fn redistance(&mut self, boundary: &Boundary) {
        let tiles = &self.tiles;
        let depth = |cell: usize| self.depth(cell);
        let beside = |cell: usize, axis: usize| {
            let above = tiles.step(cell, axis, true);
            let sides = [(tiles.step(cell, axis, false), cell), (above, above)];
            sides.map(|(other, face)| if boundary.open[axis][face] > 0.0 { other } else { cell })
        };
        let [mut distance, at_surface] = tiles.map(|cell| {
            let here = depth(cell);
            let mut crosses = false;
            let mut slope = 0.0;
            for [low, high] in [0, 1, 2].map(|axis| beside(cell, axis).map(depth)) {
                crosses |= (low > 0.0) != (here > 0.0) || (high > 0.0) != (here > 0.0);
                slope += (0.5 * (high - low)).powi(2);
            }
            let is_fixed = crosses || boundary.capacity[cell] < TRUSTED_CAPACITY;
            let scale = if crosses { (slope.sqrt() / MAX_SLOPE).max(1.0) } else { 1.0 };
            [
                if is_fixed { (here.abs() / scale).min(if crosses { 1.0 } else { BAND }) } else { BAND },
                f32::from(is_fixed),
            ]
        });
        for _ in 0..BAND as usize + 1 {
            [distance] = tiles.compute(|tile, [out]| {
                let near = distance.around(tiles, tile);
                let open = boundary.open.each_ref().map(|open| open.around(tiles, tile));
                vectorised!(|simd| {
                    for (i, out) in out.iter_mut().enumerate() {
                        let far = splat(simd, BAND);
                        let mut least = [splat(simd, 0.0); 3];
                        for (axis, open) in open.iter().enumerate() {
                            // A missing tile reads zero: as a closed face above, and as no distance below.
                            let is_there =
                                open.at(simd, i).simd_gt(0.0) & near.below(simd, axis, i).simd_gt(0.0);
                            let low = is_there.select(near.below(simd, axis, i), far);
                            least[axis] = low.min(
                                open.above(simd, axis, i).simd_gt(0.0).select(near.above(simd, axis, i), far),
                            );
                        }
                        let a = least[0].min(least[1]).min(least[2]);
                        let c = least[0].max(least[1]).max(least[2]);
                        let b = least[0] + least[1] + least[2] - a - c;
                        let two = 0.5 * (a + b + (2.0 - (a - b) * (a - b)).max(0.0).sqrt());
                        let spread = (a - b) * (a - b) + (b - c) * (b - c) + (a - c) * (a - c);
                        let three = (a + b + c + (3.0 - spread).max(0.0).sqrt()) / 3.0;
                        let found = (a + 1.0).simd_le(b).select(a + 1.0, two.simd_le(c).select(two, three));
                        let is_fixed = at_surface.tile(tile)[i].load(simd).simd_gt(0.0);
                        out.store(is_fixed.select(near.at(simd, i).max(MIN_DISTANCE), found.min(BAND)));
                    }
                });
            });
        }
        [self.level] =
            tiles.map(|cell| [BAND + if depth(cell) > 0.0 { distance[cell] } else { -distance[cell] }]);
    }

    /// Moves the surface until the liquid has made up the share `gain` of what it lacks of `wanted` cells.
    /// Volume is lost where the surface moves, so that is where it is given back, and a still pool is left
    /// alone.
    pub fn correct_volume(&mut self, boundary: &Boundary, wanted: f64, gain: f32, dt: f32) {
        let [weight] = self
            .tiles
            .map(|cell| [(dt * self.speed(cell)).min(1.0) * f32::from(self.depth(cell).abs() < BAND)]);
        let now = self.volume(boundary, |_| 0.0);
        let slope = (self.volume(boundary, |cell| TRIAL_RISE * weight[cell].max(CALM_SPEED)) - now)
            / f64::from(TRIAL_RISE);
        let rise =
            (gain * ((wanted - now) / slope.max(1e-9)) as f32).clamp(-MAX_NEWTON_STEP, MAX_NEWTON_STEP);
        [self.level] = self.tiles.map(|cell| {
            [(self.level[cell] + (rise * weight[cell]).clamp(-MAX_RISE, MAX_RISE)).clamp(0.0, 2.0 * BAND)]
        });
    }
}
