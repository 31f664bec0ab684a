//! The second-order term of the particles' motion.
//!
//! A step moves the particles by `d = u dt`, where `u` belongs to the step's middle. That is the leapfrog scheme, which is
//! exact in free flight. But `u` is free of divergence where the particles start, so their volume changes by
//!
//! `det(I + ∇d) − 1 = −½ tr(∇d ∇d) + O(dt³)`.
//!
//! A whirl spreads, and a stretching flow shrinks. The volume correction takes that out in the same step. Its displacement
//! is then `−½ dt² ∇p` for the pressure that the flow's own bending needs, which is what the leapfrog step lacks. A midpoint
//! rule would count gravity's half step twice, and a fountain would fall short.

use fearless_simd::{Simd, f32x16, prelude::*};

use crate::constants::MAX_STEP_STRAIN;
use crate::grid::{Around, Field};
use crate::markers::Occupancy;
use crate::simd::{splat, vectorised};

/// Adds `½ tr(∇d ∇d)` to the `excess` volume of each wet cell whose faces are all known.
///
/// For each axis, `faces` has the displacement and its weight, which is 1 where it is known.
pub(super) fn add_compression(occupancy: &Occupancy, faces: [[&Field; 2]; 3], excess: &mut Field) {
    let Occupancy { tiles, boundary, level, .. } = occupancy;
    let [x, y, z, mut is_known] = tiles.compute(|tile, [x, y, z, is_known]| {
        let faces = faces.map(|fields| fields.map(|field| field.around(tiles, tile)));
        let inside = boundary.inside.each_ref().map(|field| field.around(tiles, tile));
        vectorised!(|simd| {
            for (i, is_known) in is_known.iter_mut().enumerate() {
                let wet = level.wet.tile(tile)[i].load(simd);
                let mut knows_all = wet.simd_gt(0.0);
                for (axis, centred) in [&mut x[i], &mut y[i], &mut z[i]].into_iter().enumerate() {
                    let [displacement, weight] = &faces[axis];
                    centred.store(0.5 * (displacement.at(simd, i) + displacement.above(simd, axis, i)));
                    // Nothing crosses the tank's walls.
                    knows_all &= weight.at(simd, i).simd_ge(1.0) | inside[axis].at(simd, i).simd_eq(0.0);
                    knows_all &= weight.above(simd, axis, i).simd_ge(1.0)
                        | inside[axis].above(simd, axis, i).simd_eq(0.0);
                }
                is_known.store(knows_all.select(wet, splat(simd, 0.0)));
            }
        });
    });
    boundary.wall_faces.iter().for_each(|face| is_known[face.cell] = 0.0);
    tiles.update([excess], |tile, [excess]| {
        let centred = [&x, &y, &z].map(|field| field.around(tiles, tile));
        let displacement = faces.map(|[displacement, _]| displacement.around(tiles, tile));
        let is_known = is_known.around(tiles, tile);
        vectorised!(|simd| {
            for (i, excess) in excess.iter_mut().enumerate() {
                let mut compression = splat(simd, 0.0);
                for a in 0..3 {
                    let b = (a + 1) % 3;
                    let stretch = limited(displacement[a].above(simd, a, i) - displacement[a].at(simd, i));
                    let shear =
                        slope(simd, &centred[a], &is_known, b, i) * slope(simd, &centred[b], &is_known, a, i);
                    compression += 0.5 * stretch * stretch + shear;
                }
                excess.store(is_known.at(simd, i).mul_add(compression, excess.load(simd)));
            }
        });
    });
}

#[inline(always)]
fn limited<S: Simd>(strain: f32x16<S>) -> f32x16<S> {
    strain.max(-MAX_STEP_STRAIN).min(MAX_STEP_STRAIN)
}

/// The slope of `values` along `axis` at vector `i`, from the neighbours that are known.
#[inline(always)]
fn slope<S: Simd>(simd: S, values: &Around, is_known: &Around, axis: usize, i: usize) -> f32x16<S> {
    let below = is_known.below(simd, axis, i);
    let above = is_known.above(simd, axis, i);
    let here = values.at(simd, i);
    let rise = above * (values.above(simd, axis, i) - here) + below * (here - values.below(simd, axis, i));
    limited(rise / (below + above).max(1.0))
}
