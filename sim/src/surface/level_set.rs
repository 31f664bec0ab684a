//! The signed distance to a surface, in a narrow band of blocks.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};
use rayon::prelude::*;

use super::Surface;
use crate::error::{Error, check_cancel};
use crate::geometry::bvh::Bvh;
use crate::grid::keys_between;

/// In voxels: how far the distances reach to both sides of the surface.
const BAND: f32 = 3.0;

/// Voxel `i` has its middle at `corner + (i + ½) voxel`.
pub struct LevelSet {
    pub corner: Vec3,
    pub voxel: f32,
    /// The half width of the band, in metres. No distance is larger.
    pub band: f32,
    /// Cubes of eight voxels a side: the first voxel, and each one's distance in metres, Z first.
    pub blocks: Vec<(IVec3, Vec<f32>)>,
    /// The first voxels of those that lie deeper in the liquid than the band.
    pub sunken: Vec<IVec3>,
}

impl LevelSet {
    /// It is negative in the liquid, and reaches three voxels to both sides.
    pub fn new(surface: &Surface, voxel: f32, cancel: &AtomicBool) -> Result<Self, Error> {
        let corner = surface.tank.min;
        let band = BAND * voxel;
        let mut set = Self { corner, voxel, band, blocks: Vec::new(), sunken: Vec::new() };
        let corners = |triangle: &[u32; 3]| triangle.map(|at| surface.positions[at as usize] - corner);
        let block_of = |point: Vec3| (point / (8.0 * voxel)).floor().as_ivec3();
        let mut near: Vec<[i32; 3]> = Vec::new();
        for [a, b, c] in surface.triangles.iter().map(corners) {
            let keys = keys_between((block_of(a.min(b).min(c) - band), block_of(a.max(b).max(c) + band)));
            for key in keys.map(|key| key.to_array()) {
                if !near.iter().rev().take(8).any(|known| *known == key) {
                    near.push(key);
                }
            }
        }
        near.par_sort_unstable();
        near.dedup();
        if near.is_empty() {
            return Ok(set);
        }
        let tree = Bvh::new(surface.triangles.iter().map(corners).collect());
        let measure = |&key: &[i32; 3]| {
            check_cancel(cancel)?;
            Ok((8 * IVec3::from(key), distances(&tree, 8 * IVec3::from(key), voxel, band)))
        };
        set.blocks = near.par_iter().map(measure).collect::<Result<_, Error>>()?;
        // A gap in a row of blocks is all on the side that the block before it ends on.
        for (pair, (_, values)) in near.windows(2).zip(&set.blocks) {
            let to = IVec3::from(pair[1]);
            let from = IVec3::from(pair[0]);
            if from.truncate() == to.truncate() && values[7] < 0.0 {
                set.sunken.extend((from.z + 1..to.z).map(|z| 8 * from.with_z(z)));
            }
        }
        Ok(set)
    }
}

/// A voxel takes the side of a neighbour if the surface is too far off to come between them.
fn distances(tree: &Bvh, first: IVec3, voxel: f32, band: f32) -> Vec<f32> {
    let mut values: Vec<f32> = Vec::with_capacity(512);
    for at in 0..512usize {
        let offset = IVec3::new(at as i32 / 64, at as i32 / 8 % 8, at as i32 % 8);
        let point = ((first + offset).as_vec3() + 0.5) * voxel;
        let distance = tree.distance_within(point, band).unwrap_or(band);
        let before = [(offset.z, 1), (offset.y, 8), (offset.x, 64)]
            .into_iter()
            .filter(|(coordinate, _)| *coordinate > 0);
        let known = before
            .map(|(_, step)| values[at - step])
            .find(|neighbour| neighbour.abs() + distance > 1.01 * voxel);
        let is_inside = known.map_or_else(|| tree.winding(point) > 0.5, f32::is_sign_negative);
        values.push(if is_inside { -distance } else { distance });
    }
    values
}
