//! Surface tension, as a jump in pressure across the surface (Kang, Fedkiw and Liu 2000).
//!
//! A face at the surface gains the velocity `σ κ span / (ρ cell³ θ)` toward the liquid, where `σ` is the
//! tension and `θ` the ghost-fluid fraction. The curvature is `κ = −∇ · (∇F / |∇F|)`, in 1/cell, of the
//! blurred volume fraction `F`; it is interpolated to where the surface crosses between the two centres.
//!
//! No difference is taken across a closed face, which alone would make the surface meet walls and bodies at a right angle.
//! The normal's flux through a wall is `−cos θ_c` for the contact angle `θ_c` (Brackbill, Kothe and Zemach 1992), which is
//! Young's force on the contact line. The wall's area in a cell is twice the gradient of the capacity, since only the open
//! half of that slope acts on liquid.

use fearless_simd::prelude::*;

use super::{Faces, Liquid};
use crate::constants::{CURVATURE_BLUR, CURVATURE_PASSES, NORMAL_SOFTENING};
use crate::grid::Field;
use crate::markers::Occupancy;
use crate::simd::{splat, vectorised};

/// Adds the change in velocity over `span` seconds to the faces at the surface.
pub(super) fn apply(
    liquid: &Liquid,
    span: f32,
    occupancy: &Occupancy,
    faces: &Faces,
    velocity: &mut [Field; 3],
) {
    let tension = liquid.surface_tension * span / (liquid.density * liquid.domain().cell().powi(3));
    let Occupancy { tiles, level, .. } = occupancy;
    let curvature = curvature(occupancy, liquid.contact_angle.cos());
    tiles.update(velocity.each_mut(), |tile, velocity| {
        let wet = level.wet.around(tiles, tile);
        let curvature = curvature.around(tiles, tile);
        vectorised!(|simd| {
            for (axis, velocity) in velocity.into_iter().enumerate() {
                for (i, out) in velocity.iter_mut().enumerate() {
                    let inverse_theta = faces.inverse_theta[axis].tile(tile)[i].load(simd);
                    let here = curvature.at(simd, i);
                    let below = curvature.below(simd, axis, i);
                    // 1 where the liquid is on the high side.
                    let inward = wet.at(simd, i) - wet.below(simd, axis, i);
                    let middle = 0.5 * (here + below)
                        + inward * (here - below) * (0.5 - inverse_theta.max(1.0).recip());
                    out.store(out.load(simd) + inward * inverse_theta * middle * tension);
                }
            }
        });
    });
}

/// `κ` at the centres. It is positive on a drop. `wetting` is `cos θ_c`.
fn curvature(Occupancy { tiles, boundary, level, .. }: &Occupancy, wetting: f32) -> Field {
    let mut volume_fraction = level.volume_fraction.clone();
    for _ in 0..CURVATURE_PASSES {
        [volume_fraction] = tiles.compute(|tile, [out]| {
            let full = volume_fraction.around(tiles, tile);
            let open = boundary.open.each_ref().map(|field| field.around(tiles, tile));
            vectorised!(|simd| {
                for (i, out) in out.iter_mut().enumerate() {
                    let centre = full.at(simd, i);
                    let mut gain = splat(simd, 0.0);
                    for (axis, open) in open.iter().enumerate() {
                        gain += open.at(simd, i) * (full.below(simd, axis, i) - centre)
                            + open.above(simd, axis, i) * (full.above(simd, axis, i) - centre);
                    }
                    out.store(gain.mul_add(CURVATURE_BLUR, centre));
                }
            });
        });
    }
    let normal: [Field; 3] = tiles.compute(|tile, mut out| {
        let full = volume_fraction.around(tiles, tile);
        let open = boundary.open.each_ref().map(|field| field.around(tiles, tile));
        vectorised!(|simd| {
            for i in 0..tiles.lanes_per_tile() {
                let centre = full.at(simd, i);
                let mut slope = [splat(simd, 0.0); 3];
                let mut squared = splat(simd, NORMAL_SOFTENING);
                for (axis, open) in open.iter().enumerate() {
                    slope[axis] = open.at(simd, i) * (full.below(simd, axis, i) - centre)
                        + open.above(simd, axis, i) * (centre - full.above(simd, axis, i));
                    squared += slope[axis] * slope[axis];
                }
                for (out, slope) in out.iter_mut().zip(slope) {
                    out[i].store(slope / squared.sqrt());
                }
            }
        });
    });
    let [curvature] = tiles.compute(|tile, [out]| {
        let [normal, open] =
            [&normal, &boundary.open].map(|all| all.each_ref().map(|field| field.around(tiles, tile)));
        let capacity = boundary.capacity.around(tiles, tile);
        vectorised!(|simd| {
            for (i, out) in out.iter_mut().enumerate() {
                let mut sum = splat(simd, 0.0);
                let mut wall_squared = splat(simd, 0.0);
                for axis in 0..if tiles.depth() > 1 { 3 } else { 2 } {
                    let rise = capacity.above(simd, axis, i) - capacity.below(simd, axis, i);
                    wall_squared += rise * rise;
                }
                for (axis, (normal, open)) in normal.iter().zip(&open).enumerate() {
                    sum += open.above(simd, axis, i) * (normal.at(simd, i) + normal.above(simd, axis, i))
                        - open.at(simd, i) * (normal.at(simd, i) + normal.below(simd, axis, i));
                }
                out.store(0.5 * sum - wall_squared.sqrt() * wetting);
            }
        });
    });
    curvature
}
