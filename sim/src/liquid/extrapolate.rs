//! Applies the pressure, and extrapolates the result one face further into the air and into solids.
//!
//! On a face that the solve reaches, with `Δ` the difference from its low cell to its high one,
//!
//! `u = u* − Δp / θ`, `change = u − α u₀`, `displacement = u dt − Δq / θ`.
//!
//! Here `u₀` is the velocity from the particles, `u*` the intermediate velocity, `p` the pressure, `θ` the
//! ghost-fluid fraction, `α` the FLIP ratio, and `q` the volume correction's potential.

use fearless_simd::prelude::*;

use super::backend::Step;
use super::to_particles::Flow;
use crate::cut_cells::{Boundary, Obstacle};
use crate::grid::{Domain, Field, Tiles};
use crate::markers::occupancy::Occupancy;
use crate::simd::{splat, vectorised};

/// All that decides the new velocity on faces.
pub(super) struct Update<'a> {
    pub inverse_theta: &'a [Field; 3],
    /// `u₀`, as it came from the particles.
    pub velocity: &'a [Field; 3],
    /// `u*`, after all forces but the pressure; `None` if gravity is the only one.
    pub intermediate: Option<&'a [Field; 3]>,
    pub pressure: &'a Field,
    /// `q`, whose gradient evens out the particles' density.
    pub correction: &'a Field,
    pub step: Step,
}

impl Update<'_> {
    pub fn flow(&self, domain: &Domain, occupancy: &Occupancy, obstacles: &[Obstacle]) -> Flow {
        let Occupancy { tiles, boundary, density, .. } = occupancy;
        let mut extended =
            [0, 1, 2].map(|axis| self.extend(tiles, boundary, axis, &self.solved(tiles, axis)));
        for (axis, face, displacement) in
            slide_along_solids(domain, tiles, boundary, obstacles, &extended, self.step.dt)
        {
            extended[axis][1][face] = displacement;
        }
        let faces = extended.map(|[change, displacement, _]| [change, displacement]);
        Flow {
            tiles: tiles.clone(),
            dt: self.step.dt,
            gravity: self.step.gravity,
            flip_ratio: self.step.flip_ratio,
            faces,
            gauge: None,
            volume_fraction: [density.copied(tiles), boundary.capacity.copied(tiles)],
        }
    }

    /// The change, the displacement and 1 on the faces that the pressure reaches; zeros elsewhere.
    fn solved(&self, tiles: &Tiles, axis: usize) -> [Field; 3] {
        tiles.compute(|tile, [change, displacement, known]| {
            let pressure = self.pressure.around(tiles, tile);
            let correction = self.correction.around(tiles, tile);
            vectorised!(|simd| {
                for (i, inverse_theta) in self.inverse_theta[axis].tile(tile).iter().enumerate() {
                    let inverse_theta = inverse_theta.load(simd);
                    let old = self.velocity[axis].tile(tile)[i].load(simd);
                    let reached = inverse_theta.simd_gt(0.0).select(splat(simd, 1.0), splat(simd, 0.0));
                    let pressure_change =
                        inverse_theta * (pressure.below(simd, axis, i) - pressure.at(simd, i));
                    let new = match self.intermediate {
                        Some(intermediate) => intermediate[axis].tile(tile)[i].load(simd) + pressure_change,
                        None => old + pressure_change + self.step.dt * self.step.gravity[axis],
                    };
                    let shift = inverse_theta * (correction.below(simd, axis, i) - correction.at(simd, i));
                    change[i].store(reached * (new - old * self.step.flip_ratio));
                    displacement[i].store(reached * new.mul_add(self.step.dt, shift));
                    known[i].store(reached);
                }
            });
        })
    }

    /// Faces beside solved ones take their mean. Faces farther out fall freely, and are not marked known.
    fn extend(&self, tiles: &Tiles, boundary: &Boundary, axis: usize, solved: &[Field; 3]) -> [Field; 3] {
        tiles.compute(|tile, [change_out, displacement_out, known_out]| {
            let [change, displacement, known] = solved.each_ref().map(|field| field.around(tiles, tile));
            vectorised!(|simd| {
                for (i, inside) in boundary.inside[axis].tile(tile).iter().enumerate() {
                    let zero = splat(simd, 0.0);
                    let old = self.velocity[axis].tile(tile)[i].load(simd);
                    let falling = old + self.step.dt * self.step.gravity[axis];
                    let count = known.neighbour_sum(simd, i);
                    let is_solved = known.at(simd, i).simd_gt(0.0);
                    let beside = count.simd_gt(0.0);
                    let share = count.max(1.0).recip();
                    let in_tank = inside.load(simd).simd_gt(0.0);
                    let far_change = beside
                        .select(change.neighbour_sum(simd, i) * share, falling - old * self.step.flip_ratio);
                    let far_displacement =
                        beside.select(displacement.neighbour_sum(simd, i) * share, falling * self.step.dt);
                    change_out[i]
                        .store(in_tank.select(is_solved.select(change.at(simd, i), far_change), zero));
                    displacement_out[i].store(
                        in_tank.select(is_solved.select(displacement.at(simd, i), far_displacement), zero),
                    );
                    known_out[i].store(in_tank.select((known.at(simd, i) + count).min(1.0), zero));
                }
            });
        })
    }
}

/// The free-slip condition, `d + n (n · (d_body − d))`, on the displacement `d` over `dt` of faces just
/// inside bodies.
///
/// For each axis, the second of `faces` is the displacement, and the third says where it is known. Returns
/// the axis, the face and the new value of each that changes.
pub(super) fn slide_along_solids(
    domain: &Domain,
    tiles: &Tiles,
    boundary: &Boundary,
    obstacles: &[Obstacle],
    faces: &[[Field; 3]; 3],
    dt: f32,
) -> Vec<(usize, usize, f32)> {
    let slide = |axis: usize, face: usize| {
        let (owner, centre) = boundary.owner(tiles, face, axis)?;
        let normal = obstacles[owner].normal(domain, centre);
        let moved = dt * obstacles[owner].velocity_at(centre);
        let mut displacement = moved;
        displacement[axis] = faces[axis][1][face];
        for other in [(axis + 1) % 3, (axis + 2) % 3] {
            let [_, values, known] = &faces[other];
            let behind = tiles.step(face, axis, false);
            let around = [face, behind, tiles.step(face, other, true), tiles.step(behind, other, true)];
            let count: f32 = around.iter().map(|&at| known[at]).sum();
            if count > 0.0 {
                displacement[other] = around.iter().map(|&at| known[at] * values[at]).sum::<f32>() / count;
            }
        }
        Some((axis, face, displacement[axis] + normal[axis] * normal.dot(moved - displacement)))
    };
    boundary.search(tiles, |face, changed| {
        let is_closed = |&axis: &usize| boundary.open[axis][face] == 0.0 && faces[axis][2][face] > 0.0;
        changed.extend((0..3).filter(is_closed).filter_map(|axis| slide(axis, face)));
    })
}
