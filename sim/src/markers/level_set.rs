//! The liquid's level set, from the particles' density, so that the surface encloses the volume that they
//! stand for.
//!
//! A cell's volume fraction is `F = min(density / capacity, 1)`, and the cell is liquid where `F > ½`. Under
//! the linear kernel, a flat surface `d` cells below a centre gives `F = (1 − d)² / 2`. So the signed
//! distance is `φ = ±(1 − √(2 min(F, 1 − F)))`.

use fearless_simd::{Simd, f32x16, prelude::*};

use crate::constants::{MIN_CAPACITY, MIN_TRUSTED_CAPACITY, TRUSTED_CAPACITY};
use crate::cut_cells::Boundary;
use crate::grid::{Field, Tiles};
use crate::simd::{WIDTH, splat, vectorised};

pub(crate) struct LevelSet {
    /// 1 in the cells that have a pressure, and 0 elsewhere.
    pub wet: Field,
    /// φ, in cells, from −1 to 1; negative in liquid.
    pub distance: Field,
    /// `F`, from 0 to 1.
    pub volume_fraction: Field,
}

impl LevelSet {
    pub fn new(tiles: &Tiles, boundary: &Boundary, density: &Field) -> Self {
        let mut volume_fraction = Field::zeros(tiles);
        let mut unknown = Field::zeros(tiles);
        let found = tiles.update([&mut volume_fraction, &mut unknown], |tile, [volume_fraction, unknown]| {
            let [x, y, z] = boundary.open.each_ref().map(|open| open.around(tiles, tile));
            let mut cells = Vec::new();
            vectorised!(|simd| {
                for (i, capacity) in boundary.capacity.tile(tile).iter().enumerate() {
                    let opening = (x.at(simd, i) + y.at(simd, i) + z.at(simd, i))
                        + (x.above(simd, 0, i) + y.above(simd, 1, i) + z.above(simd, 2, i));
                    let reachable = opening.simd_gt(0.0);
                    let capacity = capacity.load(simd);
                    let zero = splat(simd, 0.0);
                    let share = (density.tile(tile)[i].load(simd) / capacity.max(MIN_CAPACITY)).min(1.0);
                    volume_fraction[i].store(reachable.select(share, zero));
                    let is_unknown = reachable & capacity.simd_lt(TRUSTED_CAPACITY);
                    unknown[i].store(is_unknown.select(splat(simd, 1.0), zero));
                    let bits = is_unknown.to_bitmask();
                    let first = tile * tiles.cells_per_tile() + i * WIDTH;
                    if bits != 0 {
                        cells
                            .extend((0..WIDTH).filter(|lane| bits >> lane & 1 == 1).map(|lane| first + lane));
                    }
                }
            });
            cells
        });
        extrapolate_into_slivers(tiles, boundary, found.concat(), &mut unknown, &mut volume_fraction);

        let [wet, distance] = tiles.compute(|tile, [wet, distance]| {
            vectorised!(|simd| {
                for (i, volume_fraction) in volume_fraction.tile(tile).iter().enumerate() {
                    let volume_fraction = volume_fraction.load(simd);
                    let inside = volume_fraction.simd_gt(0.5);
                    let from_edge = (volume_fraction.min(1.0 - volume_fraction).max(0.0) * 2.0).sqrt();
                    wet[i].store(inside.select(splat(simd, 1.0), splat(simd, 0.0)));
                    distance[i].store(inside.select(from_edge - 1.0, 1.0 - from_edge));
                }
            });
        });
        Self { wet, distance, volume_fraction }
    }

    /// 1 in wet cells that have no opening to air.
    pub fn covered(&self, tiles: &Tiles, boundary: &Boundary) -> Field {
        let [covered] = tiles.compute(|tile, [out]| {
            let wet = self.wet.around(tiles, tile);
            let open = boundary.open.each_ref().map(|open| open.around(tiles, tile));
            vectorised!(|simd| {
                for (i, out) in out.iter_mut().enumerate() {
                    let mut to_air = splat(simd, 0.0);
                    for (axis, open) in open.iter().enumerate() {
                        to_air += open.at(simd, i) * (1.0 - wet.below(simd, axis, i))
                            + open.above(simd, axis, i) * (1.0 - wet.above(simd, axis, i));
                    }
                    out.store(to_air.simd_gt(0.0).select(splat(simd, 0.0), wet.at(simd, i)));
                }
            });
        });
        covered
    }
}

/// How far a cell's own density can be believed, from 0 to 1.
#[inline(always)]
pub(crate) fn trust<S: Simd>(capacity: f32x16<S>) -> f32x16<S> {
    ((capacity - MIN_TRUSTED_CAPACITY) / (TRUSTED_CAPACITY - MIN_TRUSTED_CAPACITY)).max(0.0).min(1.0)
}

/// Cells that are mostly solid take their volume fraction from their neighbours, layer by layer. Otherwise
/// a sliver with no particle in it would be air, and liquid would pour into it for ever.
fn extrapolate_into_slivers(
    tiles: &Tiles,
    boundary: &Boundary,
    mut waiting: Vec<usize>,
    unknown: &mut Field,
    volume_fraction: &mut Field,
) {
    let mut layer = Vec::new();
    loop {
        waiting.retain(|&cell| {
            let mut sum = 0.0;
            let mut weight = 0.0;
            for (axis, open) in boundary.open.iter().enumerate() {
                let above = tiles.step(cell, axis, true);
                for (other, opening) in [(tiles.step(cell, axis, false), open[cell]), (above, open[above])] {
                    let opening = opening * (1.0 - unknown[other]);
                    sum += opening * volume_fraction[other];
                    weight += opening;
                }
            }
            if weight > 0.0 {
                layer.push((cell, sum / weight));
            }
            weight <= 0.0
        });
        if layer.is_empty() {
            return;
        }
        for (cell, around) in layer.drain(..) {
            let excess = boundary.capacity[cell] - MIN_TRUSTED_CAPACITY;
            let trust = (excess / (TRUSTED_CAPACITY - MIN_TRUSTED_CAPACITY)).max(0.0);
            volume_fraction[cell] = around + trust * (volume_fraction[cell] - around);
            unknown[cell] = 0.0;
        }
    }
}
