//! Applies the pressure, and extrapolates the result one face further into the air and into solids.
//!
//! On a face that the solve reaches, with `Δ` the difference from its low cell to its high one,
//!
//! `u = u* − Δp / θ`, `change = u − α u₀`, `displacement = u dt − Δq / θ`.
//!
//! Here `u₀` is the velocity from the particles, `u*` the intermediate velocity, `p` the pressure, `θ` the
//! ghost-fluid fraction, `α` the FLIP ratio, and `q` the volume correction's potential.
//!
//! A face has the weight `s = min(w / TRUSTED_FACE_WEIGHT, 1)`, for its volume of liquid `w`, and 0 if it is not reached.
//! It keeps the share `s` of those values, and takes the rest from the weighted mean of its six neighbours'.

use fearless_simd::prelude::*;
use glam::Vec3;

use super::Faces;
use super::backend::Step;
use super::dilation;
use super::to_particles::Flow;
use super::walls::{SidedFlow, extend_within_sides};
use crate::constants::{MIN_FACE_WEIGHT, TRUSTED_FACE_WEIGHT};
use crate::cut_cells::{Boundary, Obstacle};
use crate::error::Error;
use crate::grid::{Domain, Field, Tiles};
use crate::markers::occupancy::Occupancy;
use crate::simd::{splat, vectorised};

/// All that decides the new velocity on faces.
pub(super) struct Update<'a> {
    pub faces: &'a Faces,
    /// `u₀`, as it came from the particles.
    pub velocity: &'a [Field; 3],
    /// `u*`, after all forces but the pressure; `None` if gravity is the only one.
    pub intermediate: Option<&'a [Field; 3]>,
    pub pressure: &'a Field,
    /// What the particles weigh on each face, if there are bodies to trade momentum with.
    pub masses: Option<&'a [Field; 3]>,
    pub step: Step,
    /// Whether the particles keep their own circulation, as those of an impulse liquid do.
    pub is_impulse: bool,
}

impl Update<'_> {
    /// `excess` is the volume that each cell should give up. What the step would compress it by is added, and `correct`
    /// then finds `q` for that.
    pub fn flow(
        &self,
        domain: &Domain,
        occupancy: &Occupancy,
        obstacles: &[Obstacle],
        mut excess: Field,
        correct: impl FnOnce(Field) -> Result<Field, Error>,
    ) -> Result<Flow, Error> {
        let Occupancy { tiles, boundary, density, .. } = occupancy;
        let mut solved = [0, 1, 2].map(|axis| self.solved(tiles, axis));
        if self.step.dt > 0.0 {
            let moved = solved.each_ref().map(|[_, displacement, weight]| [displacement, weight]);
            dilation::add_compression(occupancy, moved, &mut excess);
        }
        let correction = correct(excess)?;
        let mut whirl_gain = Vec3::ZERO;
        if self.step.dt > 0.0 && !self.is_impulse {
            whirl_gain = self.keep_circulation(occupancy, &correction, &mut solved);
        }
        self.shift(tiles, &correction, &mut solved);
        let mut extended = [0, 1, 2].map(|axis| self.extend(tiles, boundary, axis, &solved[axis]));
        extend_within_sides(self, occupancy, &solved, &mut extended);
        if let Some(masses) = self.masses {
            self.keep_momentum(occupancy, masses, &solved, whirl_gain, &mut extended);
        }
        drop(solved);
        for (axis, face, displacement) in
            slide_along_solids(domain, tiles, boundary, obstacles, &extended, self.step.dt)
        {
            extended[axis][1][face] = displacement;
        }
        let faces = extended.map(|[change, displacement, _]| [change, displacement]);
        Ok(Flow {
            tiles: tiles.clone(),
            dt: self.step.dt,
            gravity: self.step.gravity,
            flip_ratio: self.step.flip_ratio,
            faces,
            gauge: None,
            volume_fraction: [density.copied(tiles), boundary.capacity.copied(tiles)],
            sided: match boundary.parting.is_empty() {
                true => SidedFlow::default(),
                false => SidedFlow { parting: boundary.parting.clone(), obstacles: obstacles.to_vec() },
            },
        })
    }

    /// The change and the displacement, both times the weight, and the weight.
    fn solved(&self, tiles: &Tiles, axis: usize) -> [Field; 3] {
        tiles.compute(|tile, [change, displacement, known]| {
            let pressure = self.pressure.around(tiles, tile);
            vectorised!(|simd| {
                for (i, inverse_theta) in self.faces.inverse_theta[axis].tile(tile).iter().enumerate() {
                    let inverse_theta = inverse_theta.load(simd);
                    let old = self.velocity[axis].tile(tile)[i].load(simd);
                    let volume = self.faces.weight[axis].tile(tile)[i].load(simd);
                    let weight = inverse_theta
                        .simd_gt(0.0)
                        .select((volume / TRUSTED_FACE_WEIGHT).min(1.0), splat(simd, 0.0));
                    let pressure_change =
                        inverse_theta * (pressure.below(simd, axis, i) - pressure.at(simd, i));
                    let new = match self.intermediate {
                        Some(intermediate) => intermediate[axis].tile(tile)[i].load(simd) + pressure_change,
                        None => old + pressure_change + self.step.dt * self.step.gravity[axis],
                    };
                    change[i].store(weight * (new - old * self.step.flip_ratio));
                    displacement[i].store(weight * new * self.step.dt);
                    known[i].store(weight);
                }
            });
        })
    }

    /// Adds `−Δq / θ` to the displacements.
    fn shift(&self, tiles: &Tiles, correction: &Field, solved: &mut [[Field; 3]; 3]) {
        let [[_, x, weight_x], [_, y, weight_y], [_, z, weight_z]] = solved;
        let weights = [&*weight_x, weight_y, weight_z];
        tiles.update([x, y, z], |tile, displacements| {
            let correction = correction.around(tiles, tile);
            vectorised!(|simd| {
                for (axis, displacement) in displacements.into_iter().enumerate() {
                    for (i, inverse_theta) in self.faces.inverse_theta[axis].tile(tile).iter().enumerate() {
                        let shift = inverse_theta.load(simd)
                            * (correction.below(simd, axis, i) - correction.at(simd, i));
                        let weight = weights[axis].tile(tile)[i].load(simd);
                        let sum = weight.mul_add(shift, displacement[i].load(simd));
                        displacement[i].store(sum);
                    }
                }
            });
        });
    }

    /// Blends each face with its neighbours. Faces that are not beside a solved one fall freely, and are not marked known.
    fn extend(&self, tiles: &Tiles, boundary: &Boundary, axis: usize, solved: &[Field; 3]) -> [Field; 3] {
        tiles.compute(|tile, [change_out, displacement_out, known_out]| {
            let [change, displacement, known] = solved.each_ref().map(|field| field.around(tiles, tile));
            vectorised!(|simd| {
                for (i, inside) in boundary.inside[axis].tile(tile).iter().enumerate() {
                    let zero = splat(simd, 0.0);
                    let old = self.velocity[axis].tile(tile)[i].load(simd);
                    let falling = old + self.step.dt * self.step.gravity[axis];
                    let weight = known.at(simd, i);
                    // With no solved neighbour, a solved face has only itself to go by.
                    let around = weight.mul_add(MIN_FACE_WEIGHT, known.neighbour_sum(simd, i));
                    let is_known = around.simd_gt(0.0);
                    let share = (1.0 - weight) / around.max(f32::MIN_POSITIVE);
                    let kept = share.mul_add(MIN_FACE_WEIGHT, 1.0);
                    let blended_change =
                        change.neighbour_sum(simd, i).mul_add(share, kept * change.at(simd, i));
                    let blended_displacement =
                        displacement.neighbour_sum(simd, i).mul_add(share, kept * displacement.at(simd, i));
                    let in_tank = inside.load(simd).simd_gt(0.0);
                    let change = is_known.select(blended_change, falling - old * self.step.flip_ratio);
                    let displacement = is_known.select(blended_displacement, falling * self.step.dt);
                    change_out[i].store(in_tank.select(change, zero));
                    displacement_out[i].store(in_tank.select(displacement, zero));
                    known_out[i].store((in_tank & is_known).select(splat(simd, 1.0), zero));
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
