//! Applies the pressure, and carries the result one face further into the air and into solids.

use fearless_simd::prelude::*;

use super::backend::Step;
use super::to_particles::Flow;
use crate::cut_cells::{Boundary, Obstacle};
use crate::grid::{Domain, Field, Tiles};
use crate::markers::occupancy::Occupancy;
use crate::simd::{splat, vectorised};

/// All that decides the new velocity on faces.
pub(super) struct Update<'a> {
    pub steepness: &'a [Field; 3],
    /// As it came from the particles.
    pub velocity: &'a [Field; 3],
    /// After all but the pressure, if that is more than gravity.
    pub unpressed: Option<&'a [Field; 3]>,
    pub pressure: &'a Field,
    /// The potential whose gradient evens out the particles' density.
    pub spreading: &'a Field,
    pub step: Step,
}

impl Update<'_> {
    pub fn flow(&self, domain: &Domain, occupancy: &Occupancy, obstacles: &[Obstacle]) -> Flow {
        let Occupancy { tiles, boundary, density, .. } = occupancy;
        let mut extended =
            [0, 1, 2].map(|axis| self.extend(tiles, boundary, axis, &self.solved(tiles, axis)));
        for (axis, face, travel) in
            slide_along_solids((domain, tiles, boundary), obstacles, &extended, self.step.dt)
        {
            extended[axis][1][face] = travel;
        }
        let faces = extended.map(|[gain, travel, _]| [gain, travel]);
        Flow {
            tiles: tiles.clone(),
            dt: self.step.dt,
            gravity: self.step.gravity,
            kept: self.step.kept,
            faces,
            gauge: None,
            fullness: [density.copied(tiles), boundary.capacity.copied(tiles)],
        }
    }

    /// Gain, travel and 1 on the faces that the pressure reaches; zeros elsewhere.
    fn solved(&self, tiles: &Tiles, axis: usize) -> [Field; 3] {
        tiles.compute(|tile, [gain, travel, known]| {
            let pressure = self.pressure.around(tiles, tile);
            let spreading = self.spreading.around(tiles, tile);
            vectorised!(|simd| {
                for (i, steepness) in self.steepness[axis].tile(tile).iter().enumerate() {
                    let (steepness, old) =
                        (steepness.load(simd), self.velocity[axis].tile(tile)[i].load(simd));
                    let reached = steepness.simd_gt(0.0).select(splat(simd, 1.0), splat(simd, 0.0));
                    let push = steepness * (pressure.below(simd, axis, i) - pressure.at(simd, i));
                    let new = match self.unpressed {
                        Some(unpressed) => unpressed[axis].tile(tile)[i].load(simd) + push,
                        None => old + push + self.step.dt * self.step.gravity[axis],
                    };
                    let spread = steepness * (spreading.below(simd, axis, i) - spreading.at(simd, i));
                    gain[i].store(reached * (new - old * self.step.kept));
                    travel[i].store(reached * new.mul_add(self.step.dt, spread));
                    known[i].store(reached);
                }
            });
        })
    }

    /// Faces beside solved ones take their mean. Faces farther out fall freely, and are not marked known.
    fn extend(&self, tiles: &Tiles, boundary: &Boundary, axis: usize, solved: &[Field; 3]) -> [Field; 3] {
        tiles.compute(|tile, [gain_out, travel_out, known_out]| {
            let [gain, travel, known] = solved.each_ref().map(|field| field.around(tiles, tile));
            vectorised!(|simd| {
                for (i, inside) in boundary.inside[axis].tile(tile).iter().enumerate() {
                    let (zero, old) = (splat(simd, 0.0), self.velocity[axis].tile(tile)[i].load(simd));
                    let falling = old + self.step.dt * self.step.gravity[axis];
                    let count = known.neighbour_sum(simd, i);
                    let (own, beside, share) =
                        (known.at(simd, i).simd_gt(0.0), count.simd_gt(0.0), count.max(1.0).recip());
                    let in_tank = inside.load(simd).simd_gt(0.0);
                    let far_gain =
                        beside.select(gain.neighbour_sum(simd, i) * share, falling - old * self.step.kept);
                    let far_travel =
                        beside.select(travel.neighbour_sum(simd, i) * share, falling * self.step.dt);
                    gain_out[i].store(in_tank.select(own.select(gain.at(simd, i), far_gain), zero));
                    travel_out[i].store(in_tank.select(own.select(travel.at(simd, i), far_travel), zero));
                    known_out[i].store(in_tank.select((known.at(simd, i) + count).min(1.0), zero));
                }
            });
        })
    }
}

/// The travel in `dt` on faces just inside bodies, with its part along the normal replaced by the body's. The second
/// of `faces` is the travel, and the third says where it is known.
pub(super) fn slide_along_solids(
    (domain, tiles, boundary): (&Domain, &Tiles, &Boundary),
    obstacles: &[Obstacle],
    faces: &[[Field; 3]; 3],
    dt: f32,
) -> Vec<(usize, usize, f32)> {
    let slide = |axis: usize, face: usize| {
        let (owner, centre) = boundary.owner(tiles, face, axis)?;
        let normal = obstacles[owner].normal(domain, centre);
        let moved = dt * obstacles[owner].velocity_at(centre);
        let mut travel = moved;
        travel[axis] = faces[axis][1][face];
        for other in [(axis + 1) % 3, (axis + 2) % 3] {
            let [_, values, known] = &faces[other];
            let behind = tiles.step(face, axis, false);
            let around = [face, behind, tiles.step(face, other, true), tiles.step(behind, other, true)];
            let count: f32 = around.iter().map(|&at| known[at]).sum();
            if count > 0.0 {
                travel[other] = around.iter().map(|&at| known[at] * values[at]).sum::<f32>() / count;
            }
        }
        Some((axis, face, travel[axis] + normal[axis] * normal.dot(moved - travel)))
    };
    boundary.search(tiles, |face, changed| {
        let is_closed = |&axis: &usize| boundary.open[axis][face] == 0.0 && faces[axis][2][face] > 0.0;
        changed.extend((0..3).filter(is_closed).filter_map(|axis| slide(axis, face)));
    })
}
