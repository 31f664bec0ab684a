//! The rigid-fluid method (Carlson, Mucha and Turk 2004): the pressure solve treats bodies as liquid.
//!
//! A body's impulse is `Σ V_f Δu_f (n_f, r_f × n_f)` over the faces inside it, where `V_f` is the volume of
//! the face that it holds, `Δu_f` is what the solve adds to that face's velocity, `n_f` is the face's axis and `r_f` its
//! lever. The particles in the rest of a cut face gain the same `Δu_f`, and none of the body's own velocity, so momentum is
//! kept and the liquid slips. The next step starts those faces with the body's rigid velocity again.
use glam::Vec3;

use crate::constants::MIN_FACE_WEIGHT;
use crate::cut_cells::{Boundary, Obstacle};
use crate::grid::Field;
use crate::liquid::pressure::Faces;
use crate::markers::Occupancy;
use crate::rigid::Wrench;

/// The part of a face that is inside a body.
struct InteriorFace {
    obstacle: usize,
    axis: usize,
    face: usize,
    volume: f32,
    /// The wrench of a unit force on the face.
    unit_wrench: Wrench,
    /// Its velocity before the solve, and the part of that which came from the body.
    speed: f32,
    blended: f32,
}

#[derive(Default)]
pub(crate) struct RigidFluid(Vec<InteriorFace>);

impl RigidFluid {
    /// The liquid with these bodies as part of it. `without` is the boundary that leaves them out.
    pub fn fill(liquid: &Occupancy, without: Boundary) -> Occupancy {
        let tiles = &liquid.tiles;
        let mut density = liquid.density.clone();
        let filled = liquid.boundary.search(tiles, |cell, found| {
            found.push((cell, without.capacity[cell] - liquid.boundary.capacity[cell]));
        });
        filled.into_iter().for_each(|(cell, more)| density[cell] += more);
        Occupancy::new(tiles.clone(), density, without)
    }

    /// `faces` are those of `filled`, which [`Self::fill`] made of `liquid`.
    pub fn new(liquid: &Occupancy, filled: &Occupancy, faces: &Faces, obstacles: &[Obstacle]) -> Self {
        let tiles = &liquid.tiles;
        let boundary = &liquid.boundary;
        let around = Faces::new(tiles, boundary, &filled.level, 1.0);
        Self(boundary.search(tiles, |face, found| {
            for axis in 0..3 {
                let volume = faces.weight[axis][face] - around.weight[axis][face];
                let owner =
                    (volume.abs() > MIN_FACE_WEIGHT).then(|| boundary.owner(tiles, face, axis)).flatten();
                if let Some((obstacle, centre)) = owner.filter(|(owner, _)| obstacles[*owner].is_rigid_fluid)
                {
                    let unit_wrench = Wrench::at(centre - obstacles[obstacle].centre, Vec3::AXES[axis]);
                    // At the surface, a face has less mass than room.
                    let volume =
                        volume.min(faces.weight[axis][face] / faces.inverse_theta[axis][face].max(1.0));
                    found.push(InteriorFace {
                        obstacle,
                        axis,
                        face,
                        volume,
                        unit_wrench,
                        speed: 0.0,
                        blended: 0.0,
                    });
                }
            }
        }))
    }

    /// Marks the bodies that have particles near.
    pub fn find_wet(&self, density: &Field, are_wet: &mut [bool]) {
        for interior in self.0.iter().filter(|interior| density[interior.face] > 0.0) {
            are_wet[interior.obstacle] = true;
        }
    }

    /// Blends the bodies' velocities, after `gravity_step`, into the faces'.
    pub fn make_rigid(
        &mut self,
        obstacles: &[Obstacle],
        faces: &Faces,
        gravity_step: Vec3,
        velocity: &mut [Field; 3],
    ) {
        for interior in &mut self.0 {
            let InteriorFace { obstacle, axis, face, volume, unit_wrench, .. } = *interior;
            let share = (volume / faces.weight[axis][face].max(MIN_FACE_WEIGHT)).clamp(0.0, 1.0);
            // A light body weighs on the liquid only with its own weight, so that the liquid under it can rest.
            let fall = obstacles[obstacle].relative_density.min(1.0) * gravity_step[axis];
            let rigid = unit_wrench.power(obstacles[obstacle].twist()) + fall;
            interior.blended = share * (rigid - velocity[axis][face]);
            velocity[axis][face] += interior.blended;
            interior.speed = velocity[axis][face];
        }
    }

    /// Takes the bodies' velocities out of the faces' again, which leaves the liquid's.
    pub fn unblend(&self, velocity: &mut [Field; 3]) {
        self.0.iter().for_each(|interior| velocity[interior.axis][interior.face] -= interior.blended);
    }

    /// Adds the momentum that the faces' `new` velocities, by axis and face, give to each body.
    pub fn add_body_impulses(&self, new: impl Fn(usize, usize) -> f32, by_obstacle: &mut [Wrench]) {
        for &InteriorFace { obstacle, axis, face, volume, unit_wrench, speed, .. } in &self.0 {
            by_obstacle[obstacle] =
                by_obstacle[obstacle].plus(volume * (new(axis, face) - speed), unit_wrench);
        }
    }
}
