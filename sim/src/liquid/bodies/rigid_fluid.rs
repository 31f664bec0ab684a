//! Bodies that the pressure solve takes for liquid (Carlson, Mucha and Turk 2004). The momentum that it gives to the
//! faces inside one is summed into that body's impulse, and the next step starts them with its rigid velocity again.

use glam::Vec3;

use crate::cut_cells::{Boundary, Obstacle};
use crate::grid::Field;
use crate::liquid::pressure::Faces;
use crate::markers::Occupancy;
use crate::rigid::Wrench;

/// The part of a face that is inside a body.
struct Share {
    obstacle: usize,
    axis: usize,
    face: usize,
    volume: f32,
    /// Of a unit force there.
    push: Wrench,
}

#[derive(Default)]
pub(crate) struct Dissolved(Vec<Share>);

impl Dissolved {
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
                let owner = (volume.abs() > 1e-6).then(|| boundary.owner(tiles, face, axis)).flatten();
                if let Some((obstacle, centre)) = owner.filter(|(owner, _)| obstacles[*owner].is_dissolved) {
                    let push = Wrench::at(centre - obstacles[obstacle].centre, Vec3::AXES[axis]);
                    // At the surface, a face has less mass than room.
                    let volume = volume.min(faces.weight[axis][face] / faces.steepness[axis][face].max(1.0));
                    found.push(Share { obstacle, axis, face, volume, push });
                }
            }
        }))
    }

    /// Marks the bodies that have particles near.
    pub fn find_wet(&self, density: &Field, are_wet: &mut [bool]) {
        self.0
            .iter()
            .filter(|share| density[share.face] > 0.0)
            .for_each(|share| are_wet[share.obstacle] = true);
    }

    /// Blends the bodies' velocities, after `kick`, into the faces'.
    pub fn make_rigid(&self, obstacles: &[Obstacle], faces: &Faces, kick: Vec3, velocity: &mut [Field; 3]) {
        for &Share { obstacle, axis, face, volume, push } in &self.0 {
            let share = (volume / faces.weight[axis][face].max(1e-6)).clamp(0.0, 1.0);
            let own = &mut velocity[axis][face];
            *own += share * (push.power(obstacles[obstacle].twist()) + kick[axis] - *own);
        }
    }

    /// Adds the momentum that `change`, of an axis and a face, gives to each body.
    pub fn push_bodies(&self, change: impl Fn(usize, usize) -> f32, by_obstacle: &mut [Wrench]) {
        for &Share { obstacle, axis, face, volume, push } in &self.0 {
            by_obstacle[obstacle] = by_obstacle[obstacle].plus(volume * change(axis, face), push);
        }
    }
}
