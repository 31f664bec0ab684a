//! Viscous stress as unknowns beside the pressure (Larionov, Batty and Bridson 2017; Takahashi and Batty
//! 2020).
//!
//! Each sample `s` is a compressive impulse, as the pressure is, and has the row `e(u) + c s = 0`. The three
//! normal stresses are at the centres, with the strain rate `e = ∂u_a/∂a` and the compliance `c = V / 2ν`.
//! The three shear stresses are on the edges, with `e = ∂u_a/∂b + ∂u_b/∂a` and `c = V / ν`. Here `ν` is the
//! kinematic viscosity times the step's span, and `V` is the open volume around the sample, plus the slip
//! length at a body.
//!
//! A sample exists where none of its faces is in the air, which leaves the surface free of traction. Faces
//! inside a body move with it (Takahashi and Lin 2019).

use fearless_simd::prelude::*;
use glam::Vec3;
use rayon::prelude::*;

use super::{Faces, Liquid};
use crate::constants::{
    FULL_AGE, LEAST_VISCOSITY, MAX_COMPLIANCE, MIN_STRESS_VOLUME, MIN_WALL_CELL_WIDTH,
    VISCOSITY_NEIGHBOUR_WEIGHT,
};
use crate::cut_cells::Obstacle;
use crate::grid::{Domain, Field, Space, Tiles};
use crate::markers::Occupancy;
use crate::markers::particles::Particles;
use crate::rigid::{Twist, Wrench};
use crate::simd::{floats, splat, vectorised};
use crate::walls::WallFace;

/// A face that moves with a body, and that stress acts on.
#[derive(Clone, Copy)]
pub(super) struct SolidFace {
    pub obstacle: usize,
    pub axis: usize,
    pub face: usize,
    /// The wrench of a unit force on it.
    pub unit_wrench: Wrench,
    /// The speed that a change of shape gives it.
    pub flex: f32,
    /// It is under 1 on a face of liquid that a thin wall drags on.
    pub share: f32,
}

pub(super) struct Stress {
    /// `c` for the three normal stresses and then the three shear stresses; 0 where there is no sample.
    pub compliance: [Field; 6],
    inverse_diagonal: [Field; 6],
    solid_faces: Vec<SolidFace>,
}

/// Each cell's viscosity, in cells² over `span`.
pub(super) fn viscosities(liquid: &Liquid, particles: &Particles, tiles: &Tiles, span: f32) -> Field {
    let table = liquid.viscosities();
    let [mut sums, mut counts] = std::array::from_fn(|_| Field::zeros(tiles));
    // Means are of logarithms, so that a trace of honey does not set water.
    let of_tag = |tag: f32| {
        let [fresh, set, _] = table[tag as usize];
        fresh.ln() + tag.fract() / FULL_AGE * (set / fresh).ln()
    };
    let of_bucket = |bucket: &crate::markers::particles::Bucket| {
        let data = particles.data(bucket);
        let mut cells = vec![[0.0; 2]; tiles.cells_per_tile()];
        for (i, &tag) in floats(data)[bucket.tags(data)].iter().enumerate() {
            let [sum, count] = &mut cells[bucket.cell(data, i)];
            *sum += of_tag(tag);
            *count += 1.0;
        }
        (tiles.find(bucket.key).expect("every particle's tile exists"), cells)
    };
    let buckets = particles.buckets().par_iter().filter(|_| liquid.is_tagged());
    for (tile, cells) in buckets.map(of_bucket).collect::<Vec<_>>() {
        tiles.cells_of(tile).zip(cells).for_each(|(cell, tally)| [sums[cell], counts[cell]] = tally);
    }
    let [viscosity] = tiles.map(|cell| {
        let near = |field: &Field| {
            let sides = (0..6).map(|side| field[tiles.step(cell, side % 3, side >= 3)]);
            field[cell] + VISCOSITY_NEIGHBOUR_WEIGHT * sides.sum::<f32>()
        };
        let count = if liquid.is_tagged() { near(&counts) } else { 0.0 };
        [(span * if count > 0.0 { (near(&sums) / count).exp() } else { table[0][0] }).max(LEAST_VISCOSITY)]
    });
    viscosity
}

/// The drag of the tank's walls. It acts on single faces, so it is eliminated at once:
///
/// `u ← u / (1 + k)`, and the face's mass grows by `1 + k`.
///
/// Beside a wall, Navier's condition gives `k = ν / (h (h / 2 + slip))`, with `h` the cell's width. `slip` is
/// in cells.
pub(super) fn add_wall_drag(
    domain: &Domain,
    tiles: &Tiles,
    viscosity: &Field,
    slip: f32,
    faces: &mut Faces,
    velocity: &mut [Field; 3],
) {
    let last = domain.cells() - 1;
    let across = if domain.is_flat() { 2 } else { 3 };
    let is_at_wall = |&tile: &usize| {
        (0..across).any(|axis| [0, domain.last_tile()[axis]].contains(&tiles.key(tile)[axis]))
    };
    for cell in (0..tiles.count()).filter(is_at_wall).flat_map(|tile| tiles.cells_of(tile)) {
        let at = tiles.coordinates(cell);
        let share = (domain.extent - at.as_vec3()).clamp(Vec3::splat(MIN_WALL_CELL_WIDTH), Vec3::ONE);
        let drag = |wall: usize| {
            let is_beside = wall < across && [0, last[wall]].contains(&at[wall]);
            if is_beside { 1.0 / (share[wall] * (0.5 * share[wall] + slip)) } else { 0.0 }
        };
        for (axis, velocity) in velocity.iter_mut().enumerate() {
            let factor = 1.0 + viscosity[cell] * (drag((axis + 1) % 3) + drag((axis + 2) % 3));
            faces.inverse_theta[axis][cell] /= factor;
            velocity[cell] /= factor;
        }
    }
}

impl Stress {
    pub fn new(
        occupancy: &Occupancy,
        inverse_mass: &[Field; 3],
        viscosity: &Field,
        slip: f32,
        obstacles: &[Obstacle],
        dragged: impl Iterator<Item = SolidFace>,
    ) -> Self {
        let Occupancy { tiles, boundary, level, .. } = occupancy;
        let is_solid = |&(axis, face): &(usize, usize)| {
            boundary.open[axis][face] == 0.0 && boundary.inside[axis][face] > 0.0
        };
        // The liquid between two faces is a spring as long as the room that it has, and a slip length longer
        // at a body.
        let sample = |cells: &[usize], faces: &[(usize, usize)], stiffness: f32| {
            let mobility: f32 = faces.iter().map(|&(axis, face)| inverse_mass[axis][face]).sum();
            let is_in_air =
                |&(axis, face): &(usize, usize)| inverse_mass[axis][face] == 0.0 && !is_solid(&(axis, face));
            if mobility == 0.0 || (cells.len() > 1 && faces.iter().any(is_in_air)) {
                return [0.0; 2];
            }
            let sum = |of: &dyn Fn(usize) -> f32| cells.iter().map(|&cell| of(cell)).sum::<f32>();
            let room = (sum(&|cell| boundary.capacity[cell]) / cells.len() as f32).max(MIN_STRESS_VOLUME);
            let fluidity = sum(&|cell| level.wet[cell] / viscosity[cell].max(LEAST_VISCOSITY))
                / sum(&|cell| level.wet[cell]);
            let compliance =
                fluidity / stiffness * (room + if faces.iter().any(is_solid) { slip } else { 0.0 });
            if compliance < MAX_COMPLIANCE { [compliance, (compliance + mobility).recip()] } else { [0.0; 2] }
        };
        let all: [Field; 12] = tiles.map(|cell| {
            let mut samples = [[0.0; 2]; 6];
            let below = [0, 1, 2].map(|axis| tiles.step(cell, axis, false));
            // Each sample has a low face of its cell or of one below, or is in a wet cell.
            let is_reached = |cell: usize| inverse_mass.iter().any(|faces| faces[cell] > 0.0);
            let is_near = level.wet[cell] > 0.0 || is_reached(cell) || below.into_iter().any(is_reached);
            for axis in (0..3).filter(|_| is_near) {
                if level.wet[cell] > 0.0 {
                    samples[axis] =
                        sample(&[cell], &[(axis, cell), (axis, tiles.step(cell, axis, true))], 2.0);
                }
                let a = (axis + 1) % 3;
                let b = (axis + 2) % 3;
                let cells = [cell, below[a], below[b], tiles.step(below[a], b, false)];
                samples[3 + axis] =
                    sample(&cells, &[(a, cell), (a, below[b]), (b, cell), (b, below[a])], 1.0);
            }
            std::array::from_fn(|at| samples[at % 6][at / 6])
        });
        let mut all = all.into_iter();
        let [compliance, inverse_diagonal]: [[Field; 6]; 2] =
            std::array::from_fn(|_| std::array::from_fn(|_| all.next().expect("there are twelve")));
        let solid_face = |axis: usize, face: usize, (obstacle, centre): (usize, Vec3)| SolidFace {
            obstacle,
            axis,
            face,
            unit_wrench: Wrench::at(centre - obstacles[obstacle].centre, Vec3::AXES[axis]),
            flex: obstacles[obstacle].flex_at(centre)[axis],
            share: 1.0,
        };
        let mut solid_faces = boundary.search(tiles, |face, found| {
            for axis in (0..3).filter(|&axis| is_solid(&(axis, face))) {
                let is_stressed =
                    samples_of(tiles, axis, face).iter().any(|&(kind, cell, _)| compliance[kind][cell] > 0.0);
                let owner = is_stressed.then(|| boundary.owner(tiles, face, axis)).flatten();
                found.extend(owner.map(|owner| solid_face(axis, face, owner)));
            }
        });
        // A face that a thin wall closes bears only the normal stresses of its two cells.
        for WallFace { cell, side, .. } in boundary.wall_faces.iter().filter(|wall| !wall.side.is_high) {
            if boundary.inside[side.axis][*cell] == 0.0 {
                let centre = tiles.coordinates(*cell).as_vec3() + 0.5;
                solid_faces.push(solid_face(side.axis, *cell, (side.obstacle, centre)));
            }
        }
        solid_faces.extend(dragged);
        Self { compliance, inverse_diagonal, solid_faces }
    }

    /// Adds what `stress` does to the liquid's faces.
    pub fn apply_to_faces(
        space @ Space { tiles, .. }: Space,
        stress: &[Field],
        inverse_mass: &[Field; 3],
        velocity: &mut [Field; 3],
    ) {
        space.update(velocity.each_mut(), |tile, velocity| {
            let stress: [_; 6] = std::array::from_fn(|kind| stress[kind].around(tiles, tile));
            vectorised!(|simd| {
                for (axis, velocity) in velocity.into_iter().enumerate() {
                    let a = (axis + 1) % 3;
                    let b = (axis + 2) % 3;
                    for (i, out) in velocity.iter_mut().enumerate() {
                        let force = (stress[axis].below(simd, axis, i) - stress[axis].at(simd, i))
                            + (stress[3 + a].at(simd, i) - stress[3 + a].above(simd, b, i))
                            + (stress[3 + b].at(simd, i) - stress[3 + b].above(simd, a, i));
                        out.store(force.mul_add(inverse_mass[axis].tile(tile)[i].load(simd), out.load(simd)));
                    }
                }
            });
        });
    }

    /// Adds the force of `stress` on the faces inside each obstacle to its impulse.
    pub fn add_body_impulses(&self, tiles: &Tiles, stress: &[Field], by_obstacle: &mut [Wrench]) {
        for &SolidFace { obstacle, axis, face, unit_wrench, share, .. } in &self.solid_faces {
            let force: f32 = samples_of(tiles, axis, face)
                .iter()
                .map(|&(kind, cell, sign)| sign * stress[kind][cell])
                .sum();
            by_obstacle[obstacle] = by_obstacle[obstacle].plus(share * force, unit_wrench);
        }
    }

    pub fn find_wet(&self, are_wet: &mut [bool]) {
        self.solid_faces.iter().for_each(|solid| are_wet[solid.obstacle] = true);
    }

    /// Sets `out` to the strain rates `e`, plus `c s` if a `stress` is given. The faces inside bodies are
    /// first set to move at their `twists`.
    pub fn strain(
        &self,
        space @ Space { tiles, .. }: Space,
        velocity: &mut [Field; 3],
        twists: &[Twist],
        stress: Option<&[Field]>,
        out: &mut [Field],
    ) {
        // With a `stress` this is the matrix, which has no constant terms.
        for &SolidFace { obstacle, axis, face, unit_wrench, flex, share } in &self.solid_faces {
            let deformation = if stress.is_none() { flex } else { 0.0 };
            let free = if share < 1.0 { velocity[axis][face] } else { 0.0 };
            velocity[axis][face] = free + share * unit_wrench.power(twists[obstacle]) + deformation;
        }
        let out: &mut [Field; 6] = out.try_into().expect("there are six stresses");
        space.update(out.each_mut(), |tile, out| {
            let speed = velocity.each_ref().map(|speed| speed.around(tiles, tile));
            vectorised!(|simd| {
                for (kind, out) in out.into_iter().enumerate() {
                    let a = (kind + 1) % 3;
                    let b = (kind + 2) % 3;
                    for (i, out) in out.iter_mut().enumerate() {
                        let compliance = self.compliance[kind].tile(tile)[i].load(simd);
                        let mut rate = match kind {
                            0..3 => speed[kind].above(simd, kind, i) - speed[kind].at(simd, i),
                            _ => {
                                (speed[a].at(simd, i) - speed[a].below(simd, b, i))
                                    + (speed[b].at(simd, i) - speed[b].below(simd, a, i))
                            }
                        };
                        if let Some(stress) = stress {
                            rate = compliance.mul_add(stress[kind].tile(tile)[i].load(simd), rate);
                        }
                        out.store(compliance.simd_gt(0.0).select(rate, splat(simd, 0.0)));
                    }
                }
            });
        });
    }

    pub fn precondition(&self, space: Space, residual: &[Field], out: &mut [Field]) {
        let out: &mut [Field; 6] = out.try_into().expect("there are six stresses");
        space.update(out.each_mut(), |tile, out| {
            vectorised!(|simd| {
                for (kind, out) in out.into_iter().enumerate() {
                    let parts = residual[kind].tile(tile).iter().zip(self.inverse_diagonal[kind].tile(tile));
                    out.iter_mut()
                        .zip(parts)
                        .for_each(|(out, (a, b))| out.store(a.load(simd) * b.load(simd)));
                }
            });
        });
    }
}

/// The kind and cell of each sample that a face is part of, and its sign there.
fn samples_of(tiles: &Tiles, axis: usize, face: usize) -> [(usize, usize, f32); 6] {
    let a = (axis + 1) % 3;
    let b = (axis + 2) % 3;
    [
        (axis, tiles.step(face, axis, false), 1.0),
        (axis, face, -1.0),
        (3 + a, face, 1.0),
        (3 + a, tiles.step(face, b, true), -1.0),
        (3 + b, face, 1.0),
        (3 + b, tiles.step(face, a, true), -1.0),
    ]
}
