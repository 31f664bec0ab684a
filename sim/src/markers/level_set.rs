//! Which cells are liquid, and how far the surface is from their centres.
//!
//! Both come from the particles' density, so the surface encloses the volume that they stand for.

use fearless_simd::{Simd, f32x16, prelude::*};

use crate::constants::{FULLY_TRUSTED, LEAST_TRUSTED};
use crate::cut_cells::Boundary;
use crate::grid::{Field, Tiles};
use crate::simd::{WIDTH, splat, vectorised};

pub(crate) struct LevelSet {
    /// 1 in the cells that have a pressure, and 0 elsewhere.
    pub wet: Field,
    /// In cells, from −1 to 1; negative in liquid.
    pub distance: Field,
    /// From 0 to 1.
    pub fullness: Field,
}

impl LevelSet {
    pub fn new(tiles: &Tiles, boundary: &Boundary, density: &Field) -> Self {
        let mut fullness = Field::zeros(tiles);
        let mut doubtful = Field::zeros(tiles);
        let found = tiles.update([&mut fullness, &mut doubtful], |tile, [fullness, doubtful]| {
            let [x, y, z] = boundary.open.each_ref().map(|open| open.around(tiles, tile));
            let mut cells = Vec::new();
            vectorised!(|simd| {
                for (i, capacity) in boundary.capacity.tile(tile).iter().enumerate() {
                    let opening = (x.at(simd, i) + y.at(simd, i) + z.at(simd, i))
                        + (x.above(simd, 0, i) + y.above(simd, 1, i) + z.above(simd, 2, i));
                    let (reachable, capacity, zero) =
                        (opening.simd_gt(0.0), capacity.load(simd), splat(simd, 0.0));
                    let share = (density.tile(tile)[i].load(simd) / capacity.max(1e-3)).min(1.0);
                    fullness[i].store(reachable.select(share, zero));
                    let doubts = reachable & capacity.simd_lt(FULLY_TRUSTED);
                    doubtful[i].store(doubts.select(splat(simd, 1.0), zero));
                    let (bits, first) = (doubts.to_bitmask(), tile * tiles.cells_per_tile() + i * WIDTH);
                    if bits != 0 {
                        cells
                            .extend((0..WIDTH).filter(|lane| bits >> lane & 1 == 1).map(|lane| first + lane));
                    }
                }
            });
            cells
        });
        extend_into_gaps(tiles, boundary, found.concat(), &mut doubtful, &mut fullness);

        let [wet, distance] = tiles.compute(|tile, [wet, distance]| {
            vectorised!(|simd| {
                for (i, fullness) in fullness.tile(tile).iter().enumerate() {
                    // A flat surface `d` cells below a centre leaves it (1 − d)² / 2 full; this inverts that.
                    let fullness = fullness.load(simd);
                    let inside = fullness.simd_gt(0.5);
                    let from_edge = (fullness.min(1.0 - fullness).max(0.0) * 2.0).sqrt();
                    wet[i].store(inside.select(splat(simd, 1.0), splat(simd, 0.0)));
                    distance[i].store(inside.select(from_edge - 1.0, 1.0 - from_edge));
                }
            });
        });
        Self { wet, distance, fullness }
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
    ((capacity - LEAST_TRUSTED) / (FULLY_TRUSTED - LEAST_TRUSTED)).max(0.0).min(1.0)
}

/// Cells that are mostly solid take their fullness from their neighbours, layer by layer. Otherwise
/// a sliver with no particle in it would be air, and liquid would pour into it for ever.
fn extend_into_gaps(
    tiles: &Tiles,
    boundary: &Boundary,
    mut waiting: Vec<usize>,
    doubtful: &mut Field,
    fullness: &mut Field,
) {
    let mut layer = Vec::new();
    loop {
        waiting.retain(|&cell| {
            let mut sum = 0.0;
            let mut weight = 0.0;
            for (axis, open) in boundary.open.iter().enumerate() {
                let above = tiles.step(cell, axis, true);
                for (other, opening) in [(tiles.step(cell, axis, false), open[cell]), (above, open[above])] {
                    let opening = opening * (1.0 - doubtful[other]);
                    sum += opening * fullness[other];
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
            let [low, high] = [LEAST_TRUSTED, FULLY_TRUSTED];
            let trust = ((boundary.capacity[cell] - low) / (high - low)).max(0.0);
            fullness[cell] = around + trust * (fullness[cell] - around);
            doubtful[cell] = 0.0;
        }
    }
}
