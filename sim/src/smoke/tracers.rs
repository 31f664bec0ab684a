//! Passive tracer particles, for display. Each respawns after a time, so that they do not all end up in one
//! place.

use glam::Vec3;
use rayon::prelude::*;

use super::flow::Flow;
use super::kernels::{Kernels, Stamp};
use super::solids::Solids;
use crate::cut_cells::Obstacle;
use crate::error::Error;
use crate::geometry::Bounds;
use crate::walls::{Contact, Wall, blocks};

/// How many walls a tracer slides along in a step, as it does in a corner. After that it stays where it was.
const MOST_SLIDES: usize = 3;
/// The square of the sine of the sharpest wedge that a tracer gets out of in one slide.
const LEAST_WEDGE: f32 = 1e-3;
const TRACERS_PER_TASK: usize = 256;

/// Stamps for the three coordinates of the tracers whose life ends between two `ages`, which are in
/// lifetimes. They start in `cells`, or anywhere if there are none.
pub(super) fn respawn(solids: &Solids, count: u32, ages: [f64; 2], cells: &[u32]) -> [Vec<Stamp>; 3] {
    let Solids { lattice, domain, .. } = solids;
    let placed = solids.obstacles.iter().flatten();
    let walls: Vec<Obstacle> = placed.filter_map(|body| body.thin_walls(body.placement?.pose)).collect();
    let mut stamps: [Vec<Stamp>; 3] = Default::default();
    for index in 0..count {
        let [before, after] = ages.map(|age| (age + f64::from(index) / f64::from(count)).floor());
        if before == after {
            continue;
        }
        let mut random = fastrand::Rng::with_seed((after as u64) << 32 | u64::from(index));
        let jitter = Vec3::new(random.f32(), random.f32(), random.f32());
        let position = match random.choice(cells) {
            Some(&cell) => {
                let corner = lattice.cell_at(cell).as_vec3();
                corner
                    + if blocks(domain, &walls, corner + 0.5, corner + jitter) {
                        Vec3::splat(0.5)
                    } else {
                        jitter
                    }
            }
            None => jitter * lattice.cells.as_vec3(),
        };
        for (axis, stamps) in stamps.iter_mut().enumerate() {
            stamps.push(Stamp { index, keep: 0.0, add: position[axis] });
        }
    }
    stamps
}

/// Where a tracer ends whose path would take it from `start` to `end`, within the `room` of the tank.
fn slide(walls: &[Wall], room: Bounds, start: Vec3, mut end: Vec3) -> Vec3 {
    for slides in 0.. {
        let met = walls.iter().find_map(|wall| Some((wall, wall.contact(start, end)?)));
        let Some((wall, Contact { position, normal, .. })) = met else { break };
        if slides == MOST_SLIDES {
            return wall.carried(start);
        }
        // In a wedge between the wall and the tank, it gets clear by moving along the tank.
        end = position.clamp(room.min, room.max);
        let along_tank = Vec3::select(end.cmpeq(position), normal, Vec3::ZERO);
        end += along_tank * (position - end).dot(normal) / along_tank.length_squared().max(LEAST_WEDGE);
        end = end.clamp(room.min, room.max);
    }
    end
}

impl<K: Kernels> Flow<K> {
    /// In cells.
    pub fn read_tracers(&mut self) -> Result<Vec<Vec3>, Error> {
        let mut positions = vec![Vec3::ZERO; self.smoke.tracers as usize];
        for (axis, field) in self.tracers.iter().enumerate() {
            self.kernels.read(field, |coordinates| {
                for (position, &coordinate) in positions.iter_mut().zip(coordinates) {
                    position[axis] = coordinate;
                }
            })?;
        }
        Ok(positions)
    }

    /// Keeps each tracer on the side of the thin `walls` that it had at its start. The velocity that it follows is smooth
    /// across them, and so would not.
    pub fn stop_tracers_at(&mut self, walls: &[Obstacle], starts: &[Vec3]) -> Result<(), Error> {
        let mut ends = self.read_tracers()?;
        let walls: Vec<Wall> = walls.iter().filter_map(|wall| Wall::of(wall, &self.solids.domain)).collect();
        let size = self.lattice.cells.as_vec3();
        let wraps = [0, 1, 2].map(|axis| self.lattice.is_periodic(axis));
        let periods = Vec3::select(wraps.into(), size, Vec3::ZERO);
        (&mut ends, starts).into_par_iter().with_min_len(TRACERS_PER_TASK).for_each(|(end, &start)| {
            let unwrapped = *end - ((*end - start) / size).round() * periods;
            let stopped = slide(&walls, Bounds::new(-periods, size + periods), start, unwrapped);
            *end = stopped - (stopped / size).floor() * periods;
        });
        for (axis, field) in self.tracers.iter_mut().enumerate() {
            *field = self.kernels.upload(ends.iter().map(|end| end[axis]).collect());
        }
        Ok(())
    }
}
