//! The impulse liquid of Feng et al. Particles carry the impulse `m` as the velocity and the rest, `m − u`.
//!
//! Particles move in straight lines, so stretching the velocity's part of `m` adds exactly `−∇|u|²/2`. It is added in
//! that form, which the surface's `−|u|²/2` then cancels however fast the whole liquid moves.

use std::sync::atomic::AtomicBool;

use glam::Vec3;

use super::backend::Step;
use super::projection::Projection;
use super::{Faces, Liquid, tension};
use crate::constants::{LEAST_IMMERSION, MOST_ITERATIONS};
use crate::error::Error;
use crate::grid::{Field, Tiles};
use crate::markers::Occupancy;

/// In cells: the most that `m − u` would move the liquid in a step. Beyond that it is blended away faster, since its errors
/// become velocity.
const LARGEST: f32 = 0.3;

/// The grid's part in one step.
pub(super) struct Gauge {
    blend: f32,
    /// `m − u` as it came from the particles.
    carried: [Field; 3],
    /// Its part that is no gradient, and so becomes velocity.
    pub leftover: [Field; 3],
    /// The potential of `m − u`, but for this step's pressure.
    potential: Field,
}

/// On the faces that the solve reaches, for a potential that is zero at the surface.
fn slope(tiles: &Tiles, faces: &Faces, potential: impl Fn(usize) -> f32, axis: usize, face: usize) -> f32 {
    faces.steepness[axis][face] * (potential(face) - potential(tiles.step(face, axis, false)))
}

impl Gauge {
    pub fn new(
        (liquid, blend): (&Liquid, f32),
        occupancy @ Occupancy { tiles, boundary, level, .. }: &Occupancy,
        (carried, velocity): ([Field; 3], &[Field; 3]),
        step: Step,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let faces = Faces::new(tiles, boundary, level, LEAST_IMMERSION);
        let mut poisson = faces.liquid_alone(tiles, level);
        // The potential whose slope cancels the divergence of a field.
        let mut cancelling = |field: &[Field; 3]| {
            let rhs = faces.equation(tiles, level, field, Vec3::ZERO).rhs;
            Ok(poisson.solve(tiles, rhs, (liquid.tolerance, MOST_ITERATIONS), cancel)?.0)
        };
        let known = cancelling(&carried)?;
        let leftover = tiles.map(|face| {
            [0, 1, 2].map(|axis| carried[axis][face] - slope(tiles, &faces, |cell| known[cell], axis, face))
        });

        let [kinetic] = tiles.map(|cell| {
            let along = |axis: usize| velocity[axis][cell] + velocity[axis][tiles.step(cell, axis, true)];
            [0.125 * step.span * Vec3::from_array([0, 1, 2].map(along)).length_squared()]
        });
        let mut pushes = tiles.map(|face| {
            let kinetic_slope = |axis: usize| kinetic[face] - kinetic[tiles.step(face, axis, false)];
            [0, 1, 2].map(|axis| kinetic_slope(axis) + step.dt * step.gravity[axis])
        });
        if liquid.surface_tension > 0.0 {
            tension::pull((liquid, step.span), occupancy, &faces, &mut pushes);
        }
        // What is left of these pushes is the slope of the harmonic `q`, so weight and tension never pile up in `m − u`.
        let cancelled = cancelling(&pushes)?;
        let [potential] = tiles.map(|cell| [known[cell] - cancelled[cell]]);
        Ok(Self { blend, carried, leftover, potential })
    }

    /// The share of their own `m − u` that the particles keep, and what they add to that.
    pub fn gains(self, solved: &Projection) -> (f32, [Field; 3]) {
        let tiles = &solved.constraints.occupancy.tiles;
        let faces = &solved.constraints.faces;
        let potential = |cell: usize| self.potential[cell] + solved.pressure()[cell];
        let new = tiles.map(|face| [0, 1, 2].map(|axis| slope(tiles, faces, potential, axis, face)));
        let largest = new.iter().flat_map(Field::values).fold(0.0, |most, own| own.abs().max(most));
        let blend = self.blend.min(LARGEST / (solved.step.dt * largest));
        let kept = blend * solved.step.kept;
        let gains = [0, 1, 2].map(|axis| {
            let [gain, reached] = tiles.map(|face| {
                let reached = f32::from(faces.steepness[axis][face] > 0.0);
                [reached * (blend * new[axis][face] - kept * self.carried[axis][face]), reached]
            });
            let [extended] = tiles.map(|face| {
                let sum = |field: &Field| {
                    (0..6).map(|side| field[tiles.step(face, side % 3, side >= 3)]).sum::<f32>()
                };
                [match reached[face] > 0.0 {
                    true => gain[face],
                    false if sum(&reached) > 0.0 => sum(&gain) / sum(&reached),
                    false => -kept * self.carried[axis][face],
                }]
            });
            extended
        });
        (kept, gains)
    }
}
