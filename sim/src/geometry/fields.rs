//! A mesh's distance fields, with its thin walls padded.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::Vec3;

use super::barrier::{Patch, patches, thin_walls};
use super::bvh::Bvh;
use super::distance::DistanceField;
use super::slivers::merge_slivers;
use super::{Derived, Product};
use crate::error::Error;

type Padded = (Arc<DistanceField>, Arc<[Patch]>);

impl Derived {
    /// The distance to the solid, or to a shell of this `thickness`, whose walls reach at least `half` to both sides.
    pub fn padded(
        &self,
        resolution: u32,
        thickness: Option<f32>,
        half: f32,
        cancel: &AtomicBool,
    ) -> Result<Padded, Error> {
        let product = Product::DistanceField { resolution, thickness, half };
        let padded = self.get(product, || self.make_padded(resolution, thickness, half, cancel))?;
        Ok(Padded::clone(&padded))
    }

    fn make_padded(
        &self,
        resolution: u32,
        thickness: Option<f32>,
        half: f32,
        cancel: &AtomicBool,
    ) -> Result<Padded, Error> {
        let bounds = self.mesh.bounds();
        let merged = merge_slivers(&self.mesh, bounds.size().max_element() / resolution as f32);
        let merged_bvh = merged.map(|mesh| Bvh::of(&mesh, cancel)).transpose()?;
        let bvh = merged_bvh.as_ref().map_or_else(|| self.bvh(cancel), Ok)?;
        let walls = match half > 0.0 {
            true => thin_walls(&self.mesh, bvh, thickness, half, cancel)?,
            false => Vec::new(),
        };
        let patches = patches(&walls);
        let depth = |&([a, b, c], volume): &([Vec3; 3], f32)| 2.0 * volume / (b - a).cross(c - a).length();
        let deepest_padding = walls.iter().map(depth).fold(0.0, f32::max).min(half);
        let middles: Vec<_> = walls.into_iter().map(|(corners, _)| corners).collect();
        let field = match thickness {
            Some(thickness) => {
                Arc::new(DistanceField::of_shell(bvh, bounds, half.max(0.5 * thickness), resolution, cancel)?)
            }
            None if half == 0.0 => Arc::new(DistanceField::of_solid(bvh, bounds, resolution, cancel)?),
            None if middles.is_empty() => self.padded(resolution, None, 0.0, cancel)?.0,
            None => {
                let middles = Bvh::cancellable(middles, cancel)?;
                let mut field = DistanceField::of_shell(&middles, bounds, half, resolution, cancel)?;
                let solid = DistanceField::of_solid(bvh, bounds.grown(half), resolution, cancel)?;
                // A wall that is thinner than a voxel may not show in the solid's distances.
                let skin = DistanceField::of_shell(bvh, bounds, half, resolution, cancel)?;
                let inset = (half - deepest_padding) / field.voxel;
                for ((wall, skin), solid) in field.values.iter_mut().zip(skin.values).zip(solid.values) {
                    // The padding reaches no farther past a wall's edge than past its sides, or it would close the gaps there.
                    *wall = wall.max(skin + inset).min(solid);
                }
                Arc::new(field)
            }
        };
        Ok((field, patches))
    }
}
