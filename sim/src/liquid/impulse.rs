//! The impulse liquid of Feng et al. Particles carry the impulse `m` as the velocity and the rest, `m − u`.
//!
//! Particles move in straight lines, so stretching the part of `m` that is their motion adds exactly `−∇|u|²/2`. The gauge
//! takes all of that gradient, since its errors would grow with the speed of the whole liquid. The particles
//! [stretch](super::stretching) the rest.

use std::sync::atomic::AtomicBool;

use glam::Vec3;

use super::backend::Step;
use super::projection::Projection;
use super::{Faces, Liquid, tension};
use crate::constants::{MIN_THETA, MOST_ITERATIONS};
use crate::error::Error;
use crate::grid::{Field, Limits, Tiles};
use crate::markers::Occupancy;

/// In cells: the most that `m − u` would move the liquid in a step. Beyond that it is blended away faster,
/// since its errors become velocity.
const MAX_GAUGE_DISPLACEMENT: f32 = 0.3;

/// The grid's part in one step.
pub(super) struct Gauge {
    blend: f32,
    /// With no densities and no drag in them, so that `m − u` is a true gradient.
    faces: Faces,
    /// `m − u` as it came from the particles.
    carried: [Field; 3],
    /// Its part that is no gradient, and so becomes velocity.
    pub solenoidal: [Field; 3],
    /// The potential of `m − u`, but for this step's pressure.
    potential: Field,
}

/// The particles keep `flip_ratio` of their `m − u`, and add `changes` to it.
pub(super) struct GaugeUpdate {
    pub flip_ratio: f32,
    pub changes: [Field; 3],
}

/// The gradient on the faces that the solve reaches, of a potential that is zero at the surface.
fn gradient(tiles: &Tiles, faces: &Faces, potential: impl Fn(usize) -> f32, axis: usize, face: usize) -> f32 {
    faces.inverse_theta[axis][face] * (potential(face) - potential(tiles.step(face, axis, false)))
}

/// The mean of a `velocity` over the faces that the solve reaches, each of the mass `w θ`.
fn mean_by_mass(faces: &Faces, axis: usize, velocity: &Field) -> f32 {
    let [mut mass, mut momentum] = [0.0; 2];
    let weights = faces.weight[axis].values().iter().zip(faces.inverse_theta[axis].values());
    for ((weight, &inverse_theta), &velocity) in weights.zip(velocity.values()) {
        if inverse_theta > 0.0 {
            let face_mass = f64::from(weight / inverse_theta);
            mass += face_mass;
            momentum += face_mass * f64::from(velocity);
        }
    }
    (momentum / mass.max(f64::MIN_POSITIVE)) as f32
}

impl Gauge {
    pub fn new(
        liquid: &Liquid,
        blend: f32,
        occupancy @ Occupancy { tiles, boundary, level, .. }: &Occupancy,
        carried: [Field; 3],
        density: Option<&[Field; 3]>,
        step: Step,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let faces = Faces::new(tiles, boundary, level, MIN_THETA);
        let mut massive = Faces::new(tiles, boundary, level, MIN_THETA);
        massive.weigh(tiles, density);
        // The potential whose gradient cancels the divergence of a field.
        let cancelling = |faces: &Faces, field: &[Field; 3]| {
            let rhs = faces.equation(tiles, level, field, Vec3::ZERO).rhs;
            let limits = Limits { tolerance: liquid.tolerance, most_iterations: MOST_ITERATIONS };
            Ok(faces.liquid_alone(tiles, level).solve(tiles, rhs, limits, cancel)?.0)
        };
        let known = cancelling(&faces, &carried)?;
        let solenoidal = tiles.map(|face| {
            [0, 1, 2]
                .map(|axis| carried[axis][face] - gradient(tiles, &faces, |cell| known[cell], axis, face))
        });
        // Stretching moves momentum about, and makes none.
        let drift = [0, 1, 2].map(|axis| mean_by_mass(&massive, axis, &solenoidal[axis]));
        let solenoidal = tiles.map(|face| [0, 1, 2].map(|axis| solenoidal[axis][face] - drift[axis]));

        // What is left of these kicks is the gradient of the harmonic `q`, so weight and tension never pile
        // up in `m − u`.
        let cancelled = if blend > 0.0 {
            let mut kicks = tiles.map(|_| (step.dt * step.gravity).to_array());
            if liquid.surface_tension > 0.0 {
                tension::apply(liquid, step.span, occupancy, &massive, &mut kicks);
            }
            cancelling(&massive, &kicks)?
        } else {
            Field::zeros(tiles)
        };
        let [potential] = tiles.map(|cell| [known[cell] - cancelled[cell]]);
        Ok(Self { blend, faces, carried, solenoidal, potential })
    }

    /// How the particles' `m − u` changes over the step.
    pub fn update(self, solved: &Projection) -> GaugeUpdate {
        let tiles = &solved.constraints.occupancy.tiles;
        if self.blend == 0.0 {
            return GaugeUpdate { flip_ratio: 0.0, changes: std::array::from_fn(|_| Field::zeros(tiles)) };
        }
        let faces = &self.faces;
        let potential = |cell: usize| self.potential[cell] + solved.pressure()[cell];
        let new = tiles.map(|face| [0, 1, 2].map(|axis| gradient(tiles, faces, potential, axis, face)));
        let largest = new.iter().flat_map(Field::values).fold(0.0, |most, value| value.abs().max(most));
        let blend = self.blend.min(MAX_GAUGE_DISPLACEMENT / (solved.step.dt * largest));
        let flip_ratio = blend * solved.step.flip_ratio;
        let changes = [0, 1, 2].map(|axis| {
            let [change, reached] = tiles.map(|face| {
                let reached = f32::from(faces.inverse_theta[axis][face] > 0.0);
                [reached * (blend * new[axis][face] - flip_ratio * self.carried[axis][face]), reached]
            });
            let [extended] = tiles.map(|face| {
                let sum = |field: &Field| {
                    (0..6).map(|side| field[tiles.step(face, side % 3, side >= 3)]).sum::<f32>()
                };
                [match reached[face] > 0.0 {
                    true => change[face],
                    false if sum(&reached) > 0.0 => sum(&change) / sum(&reached),
                    false => -flip_ratio * self.carried[axis][face],
                }]
            });
            extended
        });
        GaugeUpdate { flip_ratio, changes }
    }
}
