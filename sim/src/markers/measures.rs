//! Measures of the liquid in a frame.

use std::sync::atomic::AtomicBool;

use glam::{DVec3, IVec3, Vec3};

use super::pressure_map::PressureMap;
use super::{LiquidFrame, Occupancy, ToGrid};
use crate::constants::PARTICLE_REACH;
use crate::cut_cells::{Boundary, Obstacle, StaticCuts};
use crate::error::Error;
use crate::geometry::{Pose, Shape};
use crate::grid::{Tiles, keys_between};
use crate::walls::{Parting, Sidings, StaticPartings};

/// In cells: the half-width of the tent over which particles count as crossing a plane.
const FLOW_KERNEL_RADIUS: f32 = 1.5;

struct ColumnCell {
    is_wet: bool,
    volume_fraction: f32,
}

impl LiquidFrame {
    /// The centre of mass; `None` without liquid.
    pub fn centre(&self) -> Option<Vec3> {
        let sum: DVec3 = self.positions().map(|position| position.as_dvec3()).sum();
        (self.count() > 0).then(|| (sum / self.count() as f64).as_vec3())
    }

    /// The distance along `direction` from the origin that has `share` of the liquid behind it.
    pub fn front(&self, direction: Vec3, share: f64) -> Option<f32> {
        let mut along: Vec<f32> = self.positions().map(|position| position.dot(direction)).collect();
        let rank = (share * along.len().checked_sub(1)? as f64).round() as usize;
        Some(*along.select_nth_unstable_by(rank, f32::total_cmp).1)
    }

    /// The standard deviation of its particles' places along `direction`.
    pub fn spread(&self, direction: Vec3) -> Option<f32> {
        let centre = self.centre()?;
        let sum: f64 =
            self.positions().map(|position| f64::from((position - centre).dot(direction)).powi(2)).sum();
        Some((sum / self.count() as f64).sqrt() as f32)
    }

    /// The volume that a particle stands for, in m³.
    pub fn particle_volume(&self) -> f64 {
        f64::from(self.domain.cell_volume() / self.domain.particles_per_cell())
    }

    /// The space that the liquid takes up among `solids`, in m³. A cell under the surface counts in
    /// full however many particles it holds, so crowding and thinning both show.
    pub fn volume(&self, solids: &[(&Shape, Pose)], cancel: &AtomicBool) -> Result<f64, Error> {
        Ok(self.occupancy(solids, cancel)?.volume() * f64::from(self.domain.cell_volume()))
    }

    /// The volume that the particles in a shape stand for, in m³.
    pub fn amount_in(&self, shape: &Shape, pose: Pose, cancel: &AtomicBool) -> Result<f64, Error> {
        let solid = shape.solid(self.cell(), cancel)?.at(pose);
        let inside =
            self.positions().filter(|&point| solid.bounds.contains(point) && solid.distance(point) < 0.0);
        Ok(inside.count() as f64 * self.particle_volume())
    }

    /// The height of the top of the deepest liquid above or below `point`, so that spray does not count.
    pub fn level(
        &self,
        point: Vec3,
        solids: &[(&Shape, Pose)],
        cancel: &AtomicBool,
    ) -> Result<Option<f32>, Error> {
        self.level_by(point, solids, cancel, |column| {
            let mut end = 0;
            let layers = column.chunk_by(|a, b| a.is_wet == b.is_wet).filter_map(|layer| {
                end += layer.len();
                layer[0].is_wet.then_some((layer.len(), end))
            });
            // The volume fraction is blurred over a cell each way and keeps its sum, so the cells around the
            // top add up to it.
            let (depth, end) = layers.max().unwrap_or((0, 0));
            let first = end - depth.min(2);
            let around_top = column[first..].iter().take(end + 2 - first);
            let height = first as f32 + around_top.map(|cell| cell.volume_fraction).sum::<f32>();
            (height > 0.0).then_some(height)
        })
    }

    /// Interpolates the heights in cells that `height_of` finds in the columns around `point`.
    fn level_by(
        &self,
        point: Vec3,
        solids: &[(&Shape, Pose)],
        cancel: &AtomicBool,
        height_of: impl Fn(&[ColumnCell]) -> Option<f32>,
    ) -> Result<Option<f32>, Error> {
        let Occupancy { tiles, level, boundary, .. } = self.occupancy(solids, cancel)?;
        let cells = self.domain.cells();
        let top = tiles.keys().last().map_or(0, |key| (8 * key.y + 8).min(cells.y));
        let of_column = |column: IVec3| {
            let read = |cell: usize| ColumnCell {
                is_wet: level.wet[cell] > 0.0,
                volume_fraction: if boundary.capacity[cell] > 0.0 {
                    level.volume_fraction[cell]
                } else {
                    0.0
                },
            };
            height_of(&(0..top).map(|y| read(tiles.cell_at(column.with_y(y)))).collect::<Vec<_>>())
        };
        let at = (self.domain.local(point) - 0.5).clamp(Vec3::ZERO, cells.as_vec3() - 1.0).with_y(0.0);
        let mut sum = 0.0;
        let mut weight = 0.0;
        for column in keys_between((at.as_ivec3(), at.ceil().as_ivec3())) {
            if let Some(height) = of_column(column) {
                let bilinear = (1.0 - (column.as_vec3() - at).abs()).element_product();
                sum += height * bilinear;
                weight += bilinear;
            }
        }
        Ok((weight > 0.0).then(|| self.domain.origin.y + self.cell() * sum / weight))
    }

    /// What a wave gauge at `point` reads: the height that the liquid along it would have with no air in it, from the
    /// lowest that it wets. Spray is left out, so a breaking crest gives no jump.
    pub fn wetted_level(
        &self,
        point: Vec3,
        solids: &[(&Shape, Pose)],
        cancel: &AtomicBool,
    ) -> Result<Option<f32>, Error> {
        self.level_by(point, solids, cancel, |column| {
            let bed = column.iter().position(|cell| cell.is_wet)?;
            // Cells count if they are wet, or within the blur of one that is.
            let is_counted = |&y: &usize| {
                column[y.saturating_sub(2)..(y + 2).min(column.len())].iter().any(|cell| cell.is_wet)
            };
            // Under the surface, a lack of particles is noise.
            let is_covered = |y: usize| column[y..].iter().take(3).filter(|cell| cell.is_wet).count() == 3;
            let full = |y: usize| if is_covered(y) { 1.0 } else { column[y].volume_fraction };
            Some(bed as f32 + (bed..column.len()).filter(is_counted).map(full).sum::<f32>())
        })
    }

    /// The gauge pressure in pascals, in the frame's last step; `None` before any step.
    pub fn pressure(&self, point: Vec3) -> Option<f32> {
        self.pressure_in(&self.pressure, point)
    }

    /// The mean and the peak of that pressure over the frame's steps. `None` before any step, and for SPH and MPH.
    pub fn mean_and_peak_pressure(&self, point: Vec3) -> Option<[f32; 2]> {
        let [mean, peak] = self.pressure.summaries()?;
        Some([self.pressure_in(mean, point)?, self.pressure_in(peak, point)?])
    }

    fn pressure_in(&self, map: &PressureMap, point: Vec3) -> Option<f32> {
        let point = self.domain.local(point);
        map.at(&self.domain, if self.domain.is_flat() { point.with_z(0.5) } else { point })
    }

    /// The m³/s that cross the plane through `point` along `normal`, within `radius` of that point.
    pub fn flow(&self, point: Vec3, normal: Vec3, radius: f32) -> f64 {
        let normal = normal.normalize_or_zero();
        let reach = FLOW_KERNEL_RADIUS * self.cell();
        let crossing = |(position, velocity): (Vec3, Vec3)| {
            let offset = position - point;
            let along = offset.dot(normal);
            let is_within = (offset - along * normal).length() <= radius;
            let weight = if is_within { (reach - along.abs()).max(0.0) / (reach * reach) } else { 0.0 };
            f64::from(weight * velocity.dot(normal))
        };
        self.positions().zip(self.velocities()).map(crossing).sum::<f64>() * self.particle_volume()
    }

    fn occupancy(&self, solids: &[(&Shape, Pose)], cancel: &AtomicBool) -> Result<Occupancy, Error> {
        let domain = self.domain;
        let particles = self.refined(1);
        let obstacles = Obstacle::all_at_rest(solids, &domain, self.wall_model(), cancel)?;
        let [below, above] = PARTICLE_REACH;
        let keys = particles.tiles_near(domain.tile_size(), domain.last_tile(), below, above);
        let tiles = Tiles::new(keys, domain.tile_size().z as usize);
        let parting = Parting::new(&domain, &tiles, &obstacles, &mut StaticPartings::default());
        let sidings = &Sidings::new(&domain, &tiles, &parting, &obstacles, &particles);
        let density = ToGrid { particles: &particles, domain: &domain, tiles: &tiles, sidings }.density();
        let boundary = Boundary::new(&domain, &tiles, &obstacles, &mut StaticCuts::default());
        let boundary = boundary.parted(&domain, &tiles, parting);
        Ok(Occupancy::new(tiles, density, boundary))
    }
}
