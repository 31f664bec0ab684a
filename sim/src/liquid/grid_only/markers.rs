//! Between a level set and points: those that fill it or flow in, and those that stand for it in a frame.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rayon::prelude::*;

use super::band::{BAND, Band};
use super::sampling::Sampler;
use crate::cut_cells::Obstacle;
use crate::emit::is_free;
use crate::emit::{SpawnedParticle, SpawnedParticles};
use crate::emit::{dither, site_size};
use crate::error::Error;
use crate::grid::{Domain, keys_between};
use crate::liquid::Liquid;
use crate::markers::{Occupancy, Particles};

/// In cells: of the ball of liquid that a point brings. Smaller ones would fall between the centres.
const POINT_RADIUS: f32 = 0.6;
/// In cells: a fill that ends at a wall has no surface there, so its distance is read at least this far in.
const FILL_INSET: f32 = 1.5;
/// In cells: a fill's exact distance is used where it is this near to that of its points.
const FILL_AGREEMENT: f32 = 0.3;

impl Band {
    /// Sets the level to that of some points, or to a fill's exact one where the two agree.
    pub fn fill(&mut self, liquid: &Liquid, points: &Occupancy, cancel: &AtomicBool) -> Result<(), Error> {
        let domain = liquid.domain();
        let mut solids = Vec::new();
        for fill in &liquid.fills {
            solids.push(fill.shape.solid(domain.cell(), cancel)?.at(fill.pose));
        }
        [self.level] = self.tiles.map(|cell| {
            let rough = points.level.distance[cell];
            let centre = self.tiles.coordinates(cell).as_vec3() + 0.5;
            let margin = (0.5 * domain.extent).min(Vec3::splat(FILL_INSET));
            let centre = centre.clamp(margin, domain.extent - margin);
            let exact =
                solids.iter().map(|solid| solid.distance(domain.world(centre))).fold(f32::MAX, f32::min)
                    / domain.cell();
            let agrees = (exact.clamp(-1.0, 1.0) - rough).abs() < FILL_AGREEMENT;
            [BAND - if agrees { exact.clamp(-BAND, BAND) } else { rough }]
        });
        Ok(())
    }

    /// Adds a small ball for each point, which gives its velocity to the faces that were dry.
    pub fn add_points(&mut self, domain: &Domain, spawned: &[SpawnedParticles]) {
        let before = self.level.clone();
        for (key, point) in
            spawned.iter().flat_map(|(key, points)| points.iter().map(move |point| (*key, point)))
        {
            let at = domain.corner(key) + point.position;
            let range = ((at.as_ivec3() - 1).max(IVec3::ZERO), (at.as_ivec3() + 1).min(domain.cells() - 1));
            for coordinates in keys_between(range) {
                let cell = self.tiles.cell_at(coordinates);
                self.level[cell] =
                    self.level[cell].max(BAND + POINT_RADIUS - at.distance(coordinates.as_vec3() + 0.5));
                for axis in (0..3).filter(|&axis| domain.has_face(coordinates, axis)) {
                    if before[cell].max(before[self.tiles.step(cell, axis, false)]) <= BAND {
                        self.velocity[axis][cell] = point.velocity[axis];
                    }
                }
            }
        }
    }

    /// Points on a lattice of half-cells, as many as particles would be.
    pub fn markers(&self, liquid: &Liquid, obstacles: &[Obstacle]) -> Particles {
        let domain = liquid.domain();
        let site = site_size(&domain);
        let sites = (domain.tile_size().as_vec3() / site).as_ivec3();
        let in_tile = |&key: &IVec3| {
            let sampler = Sampler::new(&domain, &self.tiles, key);
            let corner = domain.corner(key);
            let marker = |place: IVec3| {
                let size = (domain.extent - corner - place.as_vec3() * site).clamp(Vec3::ZERO, site);
                let position = place.as_vec3() * site + 0.5 * size;
                let covered = (0.5 + (sampler.linear(&self.level, None, position) - BAND) / site.x).min(1.0);
                (dither(key * sites + place) < covered * (size / site).element_product()
                    && is_free(&domain, obstacles, corner + position))
                .then(|| SpawnedParticle {
                    position,
                    velocity: sampler.vector(&self.velocity, position),
                    source: 0,
                })
            };
            (key, keys_between((IVec3::ZERO, sites - 1)).filter_map(marker).collect())
        };
        let spawned: Vec<SpawnedParticles> = self.tiles.keys().par_iter().map(in_tile).collect();
        Particles::new(liquid.channels()).resorted(domain.tile_size(), &spawned)
    }
}
