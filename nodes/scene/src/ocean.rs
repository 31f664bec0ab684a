//! Open water at one instant.

use std::sync::Arc;

use flotsam_core::waves::{Patch, Swell};
use flotsam_core::{Attributes, Bounds, Mesh};
use glam::{Vec2, Vec3, Vec3Swizzles, uvec2};
use rayon::prelude::*;

use crate::{Error, Geometry, Prop, WaterMaterial, attribute};

/// In seconds: the step of the forward difference that gives the surface's velocity.
const VELOCITY_STEP: f64 = 0.002;
/// With no ripples, the bounds reach this share of the waves' extent either way, but at least this many
/// metres.
const BOUNDS_SHARE: f32 = 0.1;
const MIN_HALF_WIDTH: f32 = 2.0;
/// The bounds reach this share of their width above and below the level.
const BOUNDS_RISE: f32 = 0.05;

type SwellAfter = dyn Fn(f64) -> Result<Swell, Error> + Send + Sync;

/// Its clones share their arrays.
#[derive(Clone)]
pub struct Ocean {
    /// The calm surface's height, and the bed's depth under that, in metres.
    pub level: f32,
    pub depth: f32,
    /// Four times the standard deviation of the swell's elevation.
    pub significant_height: f32,
    /// The side of a square that holds a fair sample of the waves, in metres.
    pub extent: f32,
    pub swell: Arc<Swell>,
    /// Works out the swell some seconds after this instant, for motion blur and for velocities.
    pub swell_after: Arc<SwellAfter>,
    pub ripples: Option<Ripples>,
    pub hulls: Vec<Hull>,
    pub material: WaterMaterial,
    /// How readily crests whiten. 0 is never.
    pub foam: f32,
    /// The side of the square that [`Self::geometry`] meshes, in metres. `None` meshes the bounds.
    pub mesh_size: Option<f32>,
    /// The mesh's cells along each side.
    pub mesh_cells: u32,
}

/// A height field that is added to the swell.
#[derive(Clone)]
pub struct Ripples {
    pub patch: Patch,
    /// In metres, X first.
    pub heights: Arc<Vec<f32>>,
}

/// An open shell that keeps the water out.
#[derive(Clone)]
pub struct Hull {
    pub prop: Prop,
    /// The triangles that would close it, in the prop's space.
    pub lid: Arc<Mesh>,
}

impl Ocean {
    pub const DEFAULT_MESH_CELLS: u32 = 256;

    fn ripple(&self, position: Vec2) -> f32 {
        let Some(Ripples { patch, heights }) = &self.ripples else { return 0.0 };
        patch.sample(position, |cell| heights[cell])
    }

    /// The surface's height at a position along X and Z.
    pub fn height(&self, position: Vec2) -> f32 {
        self.level + self.swell.elevation(position) + self.ripple(position)
    }

    /// The box around the ripples, or else around a few waves.
    pub fn bounds(&self) -> Bounds {
        let half = Vec2::splat((BOUNDS_SHARE * self.extent).max(MIN_HALF_WIDTH));
        let patch = self.ripples.as_ref().map(|ripples| ripples.patch);
        let corner = patch.map_or(-half, |patch| patch.corner);
        let size = patch.map_or(2.0 * half, |patch| patch.size());
        let low = Vec3::new(corner.x, self.level, corner.y);
        let rise = BOUNDS_RISE * size.max_element() * Vec3::Y;
        Bounds::new(low - rise, low + rise + Vec3::new(size.x, 0.0, size.y))
    }

    /// A rectangle of the surface. Each vertex follows one rest position from frame to frame.
    pub fn geometry(&self) -> Result<Geometry, Error> {
        let bounds = self.bounds();
        let cells = self.mesh_cells;
        let row = cells + 1;
        let size = self.mesh_size.map_or(bounds.size().xz(), Vec2::splat);
        let later = (self.swell_after)(VELOCITY_STEP)?;
        let vertex = |index: u32| {
            let share = uvec2(index % row, index / row).as_vec2() / cells as f32;
            let rest = bounds.centre().xz() + size * (share - 0.5);
            let displacement = self.swell.displacement(rest);
            let position = Vec3::new(rest.x, self.level, rest.y) + displacement;
            let velocity = (later.displacement(rest) - displacement) / VELOCITY_STEP as f32;
            (position + Vec3::Y * self.ripple(position.xz()), velocity)
        };
        let (positions, velocities): (Vec<Vec3>, Vec<Vec3>) =
            (0..row * row).into_par_iter().map(vertex).unzip();

        let position = |x: u32, z: u32| positions[(x.min(cells) + row * z.min(cells)) as usize];
        let normal = |index: u32| {
            let x = index % row;
            let z = index / row;
            let along_z = position(x, z + 1) - position(x, z.saturating_sub(1));
            let along_x = position(x + 1, z) - position(x.saturating_sub(1), z);
            along_z.cross(along_x).normalize_or(Vec3::Y)
        };
        let normals: Vec<Vec3> = (0..row * row).map(normal).collect();

        let quad = |cell: u32| {
            let first = cell % cells + row * (cell / cells);
            [[first, first + row, first + row + 1], [first, first + row + 1, first + 1]]
        };
        let attributes =
            Attributes::default().with(attribute::NORMAL, normals).with(attribute::VELOCITY, velocities);
        Ok(Geometry::mesh(positions, (0..cells * cells).flat_map(quad).collect(), attributes))
    }
}
