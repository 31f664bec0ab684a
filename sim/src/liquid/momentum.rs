//! Keeps momentum where there are bodies.
//!
//! The solve trades momentum with bodies through each face's mass `M = w θ`. The particles take their change of velocity
//! through the mass `m` that they gave the face. Beside a body the two differ, and the change `a` that the particles get is
//! partly extrapolated, so it is not the solve's `s`. In each tile that a body cuts, all faces therefore gain
//!
//! `δ = Σ M (s − ā) / Σ m`, with `ā = Σ m a / Σ m`.
//!
//! That is zero for liquid at rest or in free fall, whatever the particles' masses are. It leaves out `(Σ M − Σ m) ā`, which is
//! too noisy to mend in one tile. So what is still missing is summed over all tiles, and spread over the whole liquid.

use fearless_simd::prelude::*;
use glam::Vec3;

use super::extrapolate::Update;
use crate::constants::MIN_TILE_MASS;
use crate::grid::Field;
use crate::markers::Occupancy;
use crate::simd::{splat, vectorised};

/// One tile's sums along one axis.
struct Balance {
    /// `Σ m` and `Σ m a`.
    carried: f32,
    carried_gain: f32,
    /// `Σ M` and `Σ M s`.
    solved: f32,
    solved_gain: f32,
}

impl Balance {
    /// `ā`.
    fn mean(&self) -> f32 {
        self.carried_gain / self.carried.max(f32::MIN_POSITIVE)
    }

    /// `δ`.
    fn shift(&self) -> f32 {
        let missing = self.solved_gain - self.solved * self.mean();
        f32::from(self.carried > 0.0) * missing / self.carried.max(self.solved).max(MIN_TILE_MASS)
    }

    /// The momentum that the particles lack. Gravity can give a mean change of up to a free `fall` in any direction, whatever
    /// the masses are, so that much counts as exact.
    fn missing(&self, fall: f32) -> f32 {
        let exact = self.mean().clamp(-fall, fall);
        self.solved_gain - self.carried_gain - (self.solved - self.carried) * exact
    }
}

impl Update<'_> {
    /// `solved` and `extended` are the change, the displacement and the weight, before and after the extrapolation. The
    /// `whirl_gain` is the momentum in those that no force gave.
    pub(super) fn keep_momentum(
        &self,
        Occupancy { tiles, boundary, .. }: &Occupancy,
        masses: &[Field; 3],
        solved: &[[Field; 3]; 3],
        whirl_gain: Vec3,
        extended: &mut [[Field; 3]; 3],
    ) {
        let is_cut = boundary.is_cut(tiles);
        for (axis, extended) in extended.iter_mut().enumerate() {
            let balances =
                tiles.update([], |tile, []| self.balance(tile, axis, &masses[axis], &solved[axis], extended));
            let shift_of = |tile: usize| if is_cut[tile] { balances[tile].shift() } else { 0.0 };
            let fall = self.step.dt * self.step.gravity.length();
            let mut missing = -whirl_gain[axis];
            let mut carried = 0.0;
            for (tile, balance) in balances.iter().enumerate() {
                missing += balance.missing(fall) - balance.carried * shift_of(tile);
                carried += balance.carried;
            }
            let spread = missing / f32::max(carried, MIN_TILE_MASS);
            let [change, _, known] = extended;
            tiles.update([change], |tile, [change]| {
                let shift = shift_of(tile) + spread;
                vectorised!(|simd| {
                    for (change, known) in change.iter_mut().zip(known.tile(tile)) {
                        change.store(known.load(simd).mul_add(shift, change.load(simd)));
                    }
                });
            });
        }
    }

    fn balance(
        &self,
        tile: usize,
        axis: usize,
        masses: &Field,
        [solved, _, trusted]: &[Field; 3],
        [change, _, known]: &[Field; 3],
    ) -> Balance {
        vectorised!(|simd| {
            let mut sums = [splat(simd, 0.0); 4];
            for (i, change) in change.tile(tile).iter().enumerate() {
                let smoothed = self.velocity[axis].tile(tile)[i].load(simd) * (1.0 - self.step.flip_ratio);
                let carried = known.tile(tile)[i].load(simd) * masses.tile(tile)[i].load(simd);
                sums[0] += carried;
                sums[1] += carried * (change.load(simd) - smoothed);
                // Drag makes a face heavier in the solve, but gives it no more liquid.
                let mass = self.faces.weight[axis].tile(tile)[i].load(simd)
                    / self.faces.inverse_theta[axis].tile(tile)[i].load(simd).max(1.0);
                let trusted = trusted.tile(tile)[i].load(simd);
                let mass = trusted.simd_gt(0.0).select(mass, splat(simd, 0.0));
                sums[2] += mass;
                sums[3] +=
                    mass * (solved.tile(tile)[i].load(simd) / trusted.max(f32::MIN_POSITIVE) - smoothed);
            }
            Balance {
                carried: sums[0].reduce_sum(),
                carried_gain: sums[1].reduce_sum(),
                solved: sums[2].reduce_sum(),
                solved_gain: sums[3].reduce_sum(),
            }
        })
    }
}
