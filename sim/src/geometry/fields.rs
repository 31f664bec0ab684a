//! What takes long to derive from a mesh. It is made when it is first asked for, and shared by all sizes of the mesh.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use glam::Vec3;

use super::Mesh;
use super::barrier::{Patch, patches, thin_walls};
use super::bvh::Bvh;
use super::distance::DistanceField;
use crate::error::Error;

/// A resolution, and the bits of a shell's thickness and of how far thin walls are padded to both sides.
type Kind = (u32, Option<u32>, u32);
type Padded = (Arc<DistanceField>, Arc<[Patch]>);

pub(crate) struct Fields {
    pub mesh: Arc<Mesh>,
    bvh: OnceLock<Bvh>,
    built: Mutex<Vec<(Kind, Padded)>>,
    /// The corners of each part of its convex decomposition.
    pub convex_parts: OnceLock<Vec<Vec<Vec3>>>,
}

impl Fields {
    pub fn of(mesh: Arc<Mesh>) -> Arc<Self> {
        Arc::new(Self { mesh, bvh: OnceLock::new(), built: Mutex::default(), convex_parts: OnceLock::new() })
    }

    /// The distance to the solid, or to a shell of this `thickness`, whose walls reach at least `half` to both sides.
    pub fn padded(
        &self,
        resolution: u32,
        thickness: Option<f32>,
        half: f32,
        cancel: &AtomicBool,
    ) -> Result<Padded, Error> {
        // The lock is not held while building: that work is parallel, and its threads may come back here.
        let kind = (resolution, thickness.map(f32::to_bits), half.to_bits());
        let built = || self.built.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, padded)) = built().iter().find(|(known, _)| *known == kind) {
            return Ok(padded.clone());
        }
        let (bvh, bounds) = (self.bvh.get_or_init(|| Bvh::of(&self.mesh)), self.mesh.bounds());
        let walls = match half > 0.0 {
            true => thin_walls(
                &self.mesh,
                thickness.is_none().then_some(bvh),
                thickness.unwrap_or(0.0),
                half,
                cancel,
            )?,
            false => Vec::new(),
        };
        let field = match thickness {
            Some(thickness) => {
                Arc::new(DistanceField::of_shell(bvh, bounds, half.max(0.5 * thickness), resolution, cancel)?)
            }
            None if half == 0.0 => Arc::new(DistanceField::of_solid(bvh, bounds, resolution, cancel)?),
            None if walls.is_empty() => self.padded(resolution, None, 0.0, cancel)?.0,
            None => {
                let middles = Bvh::new(walls.iter().map(|(corners, _)| *corners).collect());
                let mut field = DistanceField::of_shell(&middles, bounds, half, resolution, cancel)?;
                let solid = DistanceField::of_solid(bvh, bounds.grown(half), resolution, cancel)?;
                field.values.iter_mut().zip(solid.values).for_each(|(own, solid)| *own = own.min(solid));
                Arc::new(field)
            }
        };
        let padded = (field, patches(&walls));
        built().push((kind, padded.clone()));
        Ok(padded)
    }
}
