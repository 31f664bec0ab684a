//! The viscous drag of thin walls.
//!
//! No stress crosses a wall. In its place, a face beside one has Navier's drag `k (V − u)`, with `k = ν A / (d + slip)` for the
//! area `A` of wall at the distance `d`. It is eliminated at once: the share `s = k / (m + k)` of the face's mass `m` joins the
//! body, and
//!
//! `u = (1 − s) u_free + s V`.
//!
//! So that share passes the body's flux and bears the face's pressure and stress, as a solid face does.

use std::collections::BTreeMap;

use glam::Vec3;

use super::AttachedLiquid;
use crate::cut_cells::Obstacle;
use crate::grid::Field;
use crate::liquid::Faces;
use crate::liquid::bodies::BodyTerms;
use crate::liquid::viscosity::SolidFace;
use crate::markers::Occupancy;
use crate::rigid::Wrench;

/// In cells: the floor of a centre's distance from a wall, which bounds the drag.
const MIN_DISTANCE: f32 = 0.1;

/// A face that a wall drags on.
struct DraggedFace {
    solid: SolidFace,
    /// The face's weight and its mass, times its share.
    flux: f32,
    mass: f32,
    /// Its speed before the drag.
    speed: f32,
}

#[derive(Default)]
pub(in crate::liquid) struct Friction(Vec<DraggedFace>);

impl Friction {
    /// Takes each dragged share out of the `faces` and their `velocity`. `slip` is in cells.
    pub fn new(
        Occupancy { tiles, boundary, level, .. }: &Occupancy,
        obstacles: &[Obstacle],
        viscosity: &Field,
        slip: f32,
        faces: &mut Faces,
        velocity: &mut [Field; 3],
    ) -> Self {
        // By axis, face and obstacle.
        let mut drags: BTreeMap<(usize, usize, usize), f32> = BTreeMap::new();
        for wall in boundary.wall_faces.iter().filter(|wall| level.wet[wall.cell] > 0.0) {
            let cosine = wall.side.normal[wall.side.axis].abs();
            let distance = (wall.side.distance * cosine).max(MIN_DISTANCE);
            let drag = viscosity[wall.cell] * wall.area * cosine / (distance + slip);
            for axis in (0..3).filter(|&axis| axis != wall.side.axis) {
                let both = [wall.cell, tiles.step(wall.cell, axis, true)];
                for face in both.into_iter().filter(|&face| faces.inverse_theta[axis][face] > 0.0) {
                    *drags.entry((axis, face, wall.side.obstacle)).or_default() += 0.5 * drag;
                }
            }
        }
        let drags: Vec<_> = drags.into_iter().collect();
        let mut dragged = Vec::new();
        for on_face in drags.chunk_by(|(a, _), (b, _)| (a.0, a.1) == (b.0, b.1)) {
            let ((axis, face, _), _) = on_face[0];
            let weight = faces.weight[axis][face];
            let mass = weight / faces.inverse_theta[axis][face];
            let total = mass + on_face.iter().map(|(_, drag)| drag).sum::<f32>();
            let centre = tiles.coordinates(face).as_vec3() + 0.5 * (Vec3::ONE - Vec3::AXES[axis]);
            for &((_, _, obstacle), drag) in on_face {
                let unit_wrench = Wrench::at(centre - obstacles[obstacle].centre, Vec3::AXES[axis]);
                let share = drag / total;
                let solid = SolidFace { obstacle, axis, face, unit_wrench, flex: 0.0, share };
                dragged.push(DraggedFace {
                    solid,
                    flux: share * weight,
                    mass: share * mass,
                    speed: velocity[axis][face],
                });
            }
            faces.inverse_theta[axis][face] *= mass / total;
            velocity[axis][face] *= mass / total;
        }
        Self(dragged)
    }

    /// Gives the bodies the flux of their shares, in the cells that have a pressure.
    pub fn add_rows(
        &self,
        occupancy: &Occupancy,
        has_pressure: impl Fn(usize) -> bool,
        bodies: &mut BodyTerms,
    ) {
        for DraggedFace { solid, flux, .. } in &self.0 {
            let ends = [(solid.face, -1.0), (occupancy.tiles.step(solid.face, solid.axis, false), 1.0)];
            let rows = ends.map(|(cell, outward)| (cell, solid.unit_wrench.times(outward * flux)));
            bodies.rows[solid.obstacle].extend(rows.into_iter().filter(|(cell, _)| has_pressure(*cell)));
        }
    }

    pub fn solid_faces(&self) -> impl Iterator<Item = SolidFace> {
        self.0.iter().map(|dragged| dragged.solid)
    }

    pub fn attached(&self) -> impl Iterator<Item = AttachedLiquid> {
        self.0.iter().map(|&DraggedFace { solid, mass, speed, .. }| AttachedLiquid {
            obstacle: solid.obstacle,
            unit: solid.unit_wrench,
            volume: mass,
            speed: Some(speed),
            is_dry: false,
        })
    }

    /// Adds `s V` to the faces.
    pub fn add_wall_motion(&self, obstacles: &[Obstacle], velocity: &mut [Field; 3]) {
        for SolidFace { obstacle, axis, face, unit_wrench, share, .. } in self.solid_faces() {
            velocity[axis][face] += share * unit_wrench.power(obstacles[obstacle].twist());
        }
    }
}
