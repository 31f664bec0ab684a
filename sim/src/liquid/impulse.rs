//! The impulse liquid of Feng et al. Particles carry the impulse `m` as the velocity and the rest, `m − u`.
//!
//! Particles move in straight lines, so stretching the velocity's part of `m` adds exactly `−∇|u|²/2`. It is added in
//! that form, which the surface's `−|u|²/2` then cancels however fast the whole liquid moves.

use std::sync::atomic::AtomicBool;

use glam::Vec3;

use super::backend::Step;
use super::projection::Projection;
use super::{Faces, Liquid, Occupancy, tension};
use crate::constants::{LEAST_IMMERSION, MOST_ITERATIONS};
use crate::error::Error;
use crate::grid::{Field, Tiles};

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
        let mut pushes =
            tiles.map(|face| [0, 1, 2].map(|axis| kinetic[tiles.step(face, axis, false)] - kinetic[face]));
        if liquid.surface_tension > 0.0 {
            tension::pull((liquid, step.span), occupancy, &faces, &mut pushes);
        }
        // This is `q + |u|²/2` less the tension: with `q` harmonic, it has the kinetic energy's Laplacian.
        let harmonic = cancelling(&pushes)?;
        let [potential] = tiles.map(|cell| [known[cell] + harmonic[cell]]);
        Ok(Self { blend, carried, leftover, potential })
    }

    /// What the particles add to the share of their own `m − u` that they keep.
    pub fn gains(self, solved: &Projection) -> [Field; 3] {
        let (tiles, faces) = (&solved.constraints.occupancy.tiles, &solved.constraints.faces);
        let potential = |cell: usize| self.potential[cell] + solved.pressure()[cell];
        [0, 1, 2].map(|axis| {
            let [gain, reached] = tiles.map(|face| {
                let new = self.blend * slope(tiles, faces, potential, axis, face);
                let reached = f32::from(faces.steepness[axis][face] > 0.0);
                [reached * (new - solved.step.kept * self.carried[axis][face]), reached]
            });
            let [extended] = tiles.map(|face| {
                let sum = |field: &Field| {
                    (0..6).map(|side| field[tiles.step(face, side % 3, side >= 3)]).sum::<f32>()
                };
                [match reached[face] > 0.0 {
                    true => gain[face],
                    false if sum(&reached) > 0.0 => sum(&gain) / sum(&reached),
                    false => -solved.step.kept * self.carried[axis][face],
                }]
            });
            extended
        })
    }
}
