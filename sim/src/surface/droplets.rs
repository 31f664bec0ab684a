//! Small balls for the particles that are too far apart to make a surface.

use glam::Vec3;
use rayon::prelude::*;

use super::Surface;
use super::field::Fullness;
use crate::constants::{DROPLET_RADIUS, LEVEL, LONELY};
use crate::grid::EDGE;
use crate::markers::Particles;

const FACES: [[u32; 3]; 8] =
    [[0, 1, 2], [1, 3, 2], [3, 4, 2], [4, 0, 2], [1, 0, 5], [3, 1, 5], [4, 3, 5], [0, 4, 5]];
const CORNERS: [Vec3; 6] = [Vec3::X, Vec3::Y, Vec3::Z, Vec3::NEG_X, Vec3::NEG_Y, Vec3::NEG_Z];

pub(super) fn add(field: &Fullness, particles: &Particles, cell: f32, surface: &mut Surface) {
    let lonely = particles.buckets().par_iter().flat_map_iter(|bucket| {
        let first = field.tiles.find(bucket.key).expect("every particle's tile exists")
            * field.tiles.cells_per_tile();
        let data = particles.data(bucket);
        let corner = field.domain.corner(bucket.key);
        (0..bucket.count).filter_map(move |i| {
            let position = bucket.get(data, 0, i);
            let at = position.as_uvec3();
            let cell = first + at.x as usize + EDGE * (at.y as usize + EDGE * at.z as usize);
            (field.values[cell] < LONELY || field.peaks[cell] < LEVEL)
                .then(|| field.domain.world(corner + position))
        })
    });
    for centre in lonely.collect::<Vec<_>>() {
        let first = surface.positions.len() as u32;
        surface.positions.extend(CORNERS.map(|corner| {
            (centre + DROPLET_RADIUS * cell * corner).clamp(surface.tank.min, surface.tank.max)
        }));
        surface.normals.extend(CORNERS);
        surface.triangles.extend(FACES.map(|face| face.map(|corner| first + corner)));
    }
}
