//! Keeps momentum in cut cells.
//!
//! The solve trades momentum with bodies through each face's mass `M = w θ`. The particles take their change of velocity
//! through the mass `m` that they gave the face. Beside a body the two differ, and the change `a` that the particles get is
//! partly extrapolated, so it is not the solve's `s`. In each tile that a body cuts, all faces therefore gain
//!
//! `δ = Σ M (s − ā) / Σ m`, with `ā = Σ m a / Σ m`.
//!
//! That is zero for liquid at rest or in free fall, whatever the particles' masses are.

use super::extrapolate::Update;
use crate::constants::MIN_TILE_MASS;
use crate::grid::{Field, Tiles};
use crate::markers::Occupancy;
use crate::simd::floats_mut;

impl Update<'_> {
    /// `solved` and `extended` are the change, the displacement and the weight, before and after the extrapolation.
    pub(super) fn keep_momentum(
        &self,
        Occupancy { tiles, boundary, .. }: &Occupancy,
        masses: &[Field; 3],
        solved: &[[Field; 3]; 3],
        extended: &mut [[Field; 3]; 3],
    ) {
        let is_cut = boundary.is_cut(tiles);
        if !is_cut.contains(&true) {
            return;
        }
        for (axis, [change, _, known]) in extended.iter_mut().enumerate() {
            tiles.update([change], |tile, [change]| {
                if is_cut[tile] {
                    let faces = TileFaces { tiles, tile, axis, masses: &masses[axis], known };
                    self.keep_in_tile(&faces, &solved[axis], floats_mut(change));
                }
            });
        }
    }

    fn keep_in_tile(&self, faces: &TileFaces, [solved, _, trusted]: &[Field; 3], changes: &mut [f32]) {
        let TileFaces { tiles, tile, axis, masses, known } = *faces;
        let mut particle_mass = 0.0;
        let mut particle_gain = 0.0;
        let mut solved_mass = 0.0;
        let mut solved_gain = 0.0;
        for (face, change) in tiles.cells_of(tile).zip(&*changes) {
            let smoothed = (1.0 - self.step.flip_ratio) * self.velocity[axis][face];
            particle_mass += known[face] * masses[face];
            particle_gain += known[face] * masses[face] * (change - smoothed);
            if trusted[face] > 0.0 {
                // Drag makes a face heavier in the solve, but gives it no more liquid.
                let mass = self.faces.weight[axis][face] / self.faces.inverse_theta[axis][face].max(1.0);
                solved_mass += mass;
                solved_gain += mass * (solved[face] / trusted[face] - smoothed);
            }
        }
        if particle_mass > 0.0 {
            let missing = solved_gain - solved_mass * particle_gain / particle_mass;
            let shift = missing / f32::max(particle_mass.max(solved_mass), MIN_TILE_MASS);
            tiles.cells_of(tile).zip(changes).for_each(|(face, change)| *change += known[face] * shift);
        }
    }
}

/// One tile's faces across one axis.
struct TileFaces<'a> {
    tiles: &'a Tiles,
    tile: usize,
    axis: usize,
    masses: &'a Field,
    known: &'a Field,
}
