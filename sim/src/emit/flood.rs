//! The space that liquid poured into a shape would reach, which leaves the insides of hulls out.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rayon::prelude::*;

use crate::cut_cells::Obstacle;
use crate::error::{Error, check_cancel};
use crate::geometry::{Bounds, Solid};
use crate::grid::{Domain, keys_between};
use crate::sets::Sets;
use crate::walls::blocks;

/// The largest group of joined cells whose centres are in a shape and in no body.
pub(super) struct Flood {
    domain: Domain,
    low: IVec3,
    size: IVec3,
    is_reached: Vec<bool>,
}

impl Flood {
    pub fn new(
        domain: Domain,
        shape: &Solid,
        obstacles: &[Obstacle],
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let [low, high] = [shape.bounds.min, shape.bounds.max]
            .map(|corner| domain.local(corner).floor().as_ivec3().clamp(IVec3::ZERO, domain.cells() - 1));
        let size = high - low + 1;
        let of_row = |row: i32| {
            check_cancel(cancel)?;
            let first = (low + IVec3::new(0, row / size.z, row % size.z)).as_vec3() + 0.5;
            let region = Bounds::new(domain.world(first), domain.world(first + Vec3::X * size.x as f32));
            let near: Vec<_> =
                obstacles.iter().filter(|obstacle| obstacle.nears(region.grown(domain.cell()))).collect();
            let is_free = |point: Vec3| {
                shape.distance(domain.world(point)) < 0.0
                    && near.iter().all(|obstacle| obstacle.distance(&domain, point) > 0.0)
            };
            Ok((0..size.x).map(|x| is_free(first + Vec3::X * x as f32)).collect())
        };
        let rows: Vec<Vec<bool>> =
            (0..size.y * size.z).into_par_iter().map(of_row).collect::<Result<_, Error>>()?;
        let is_free = rows.concat();
        let strides = [1, size.x * size.z, size.x];
        let mut sets = Sets::new(is_free.len());
        let mut sizes = vec![0u32; is_free.len()];
        for (at, place) in keys_between((IVec3::ZERO, size - 1)).enumerate().filter(|(at, _)| is_free[*at]) {
            let centre = (low + place).as_vec3() + 0.5;
            for axis in (0..3).filter(|&axis| place[axis] > 0) {
                let other = at - strides[axis] as usize;
                if is_free[other] && !blocks(&domain, obstacles, centre - Vec3::AXES[axis], centre) {
                    sets.join(at, other);
                }
            }
        }
        (0..is_free.len()).filter(|&at| is_free[at]).for_each(|at| sizes[sets.find(at)] += 1);
        let largest = (0..sizes.len()).max_by_key(|&at| sizes[at]);
        Ok(Self {
            domain,
            low,
            size,
            is_reached: (0..sizes.len()).map(|at| is_free[at] && Some(sets.find(at)) == largest).collect(),
        })
    }

    /// Whether one of the eight centres around a point in metres is reached, with no thin wall between them.
    pub fn reaches(&self, point: Vec3, obstacles: &[&Obstacle]) -> bool {
        let point = self.domain.local(point);
        let is_hidden = |at: IVec3| {
            blocks(&self.domain, obstacles.iter().copied(), point, (self.low + at).as_vec3() + 0.5)
        };
        let first = (point - 0.5).floor().as_ivec3() - self.low;
        keys_between((first.max(IVec3::ZERO), (first + 1).min(self.size - 1))).any(|at| {
            self.is_reached[(at.x + self.size.x * (at.z + self.size.z * at.y)) as usize] && !is_hidden(at)
        })
    }
}
