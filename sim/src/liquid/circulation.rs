//! Keeps the circulation through the volume correction.
//!
//! The correction's shift `s` draws a whirl back in, as [`super::dilation`] explains. Its particles must then speed up. Up to a
//! gradient, which the next solve takes out, Kelvin's theorem asks for
//!
//! `δu = (∇u)ᵀ s`.
//!
//! Without that, a whirl would lose `½ (ω dt)²` of its speed in each step.

use fearless_simd::prelude::*;
use glam::Vec3;

use super::extrapolate::Update;
use crate::constants::{MAX_STEP_STRAIN, MAX_WHIRL_SHIFT, MIN_FACE_WEIGHT};
use crate::grid::Field;
use crate::markers::Occupancy;
use crate::simd::{splat, vectorised};

impl Update<'_> {
    /// `solved` has each axis's change and displacement, both times its weight, and that weight. The displacement is without
    /// the shift, whose potential is `correction`. Returns the momentum that it has added.
    pub(super) fn keep_circulation(
        &self,
        occupancy: &Occupancy,
        correction: &Field,
        solved: &mut [[Field; 3]; 3],
    ) -> Vec3 {
        let mut momentum = Vec3::ZERO;
        let Occupancy { tiles, level, .. } = occupancy;
        let centred = [0, 1, 2].map(|axis| self.centred(occupancy, correction, axis, &solved[axis]));
        for (axis, [change, _, weight]) in solved.iter_mut().enumerate() {
            let by_tile = tiles.update([change], |tile, [change]| {
                let centred =
                    centred.each_ref().map(|fields| fields.each_ref().map(|field| field.around(tiles, tile)));
                let wet = level.wet.around(tiles, tile);
                vectorised!(|simd| {
                    let mut added = splat(simd, 0.0);
                    for (i, change) in change.iter_mut().enumerate() {
                        let share =
                            wet.at(simd, i) * wet.below(simd, axis, i) * weight.tile(tile)[i].load(simd);
                        if share.simd_gt(0.0).to_bitmask() == 0 {
                            continue;
                        }
                        let mut gain = splat(simd, 0.0);
                        for [moved, shift] in &centred {
                            let strain = moved.at(simd, i) - moved.below(simd, axis, i);
                            let shift = 0.5 * (shift.at(simd, i) + shift.below(simd, axis, i));
                            gain += strain.max(-MAX_STEP_STRAIN).min(MAX_STEP_STRAIN) * shift;
                        }
                        change.store((share * gain).mul_add(self.step.dt.recip(), change.load(simd)));
                        let mass = self.faces.weight[axis].tile(tile)[i].load(simd);
                        added += share.simd_gt(0.0).select(mass * gain, splat(simd, 0.0));
                    }
                    added.reduce_sum()
                })
            });
            momentum[axis] = by_tile.iter().sum::<f32>() / self.step.dt;
        }
        momentum
    }

    /// The displacement and the shift along `axis`, at the centres.
    fn centred(
        &self,
        occupancy: &Occupancy,
        correction: &Field,
        axis: usize,
        solved: &[Field; 3],
    ) -> [Field; 2] {
        let tiles = &occupancy.tiles;
        tiles.compute(|tile, [moved, shifts]| {
            let [_, displacement, weight] = solved.each_ref().map(|field| field.around(tiles, tile));
            let inverse_theta = self.faces.inverse_theta[axis].around(tiles, tile);
            let potential = correction.around(tiles, tile);
            vectorised!(|simd| {
                for (i, moved) in moved.iter_mut().enumerate() {
                    let [low, high] = [weight.at(simd, i), weight.above(simd, axis, i)];
                    let per_weight = (low + high).max(MIN_FACE_WEIGHT).recip();
                    moved.store((displacement.at(simd, i) + displacement.above(simd, axis, i)) * per_weight);
                    let here = potential.at(simd, i);
                    let shift = low * inverse_theta.at(simd, i) * (potential.below(simd, axis, i) - here)
                        + high * inverse_theta.above(simd, axis, i) * (here - potential.above(simd, axis, i));
                    shifts[i].store((shift * per_weight).max(-MAX_WHIRL_SHIFT).min(MAX_WHIRL_SHIFT));
                }
            });
        })
    }
}
