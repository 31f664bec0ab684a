//! A smooth, closed mesh around a liquid's particles.
//!
//! Particles are spread on a grid finer than the solver's and blurred; surface nets (Gibson 1998)
//! then find where that field is half full. Particles left outside become droplets.

mod crumbs;
mod droplets;
pub(crate) mod field;
mod level_set;
mod nets;
mod paint;

use std::sync::atomic::AtomicBool;

use glam::Vec3;

use crate::error::{Error, check_cancel};
use crate::geometry::{Bounds, Pose, Shape};
use crate::liquid::LiquidFrame;
pub use level_set::LevelSet;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SurfaceSettings {
    /// Mesh cells along a solver cell's side.
    pub detail: u32,
    /// The blur's standard deviation, in solver cells.
    pub smoothing: f32,
    /// Whether particles outside the surface become small balls.
    pub droplets: bool,
    /// In metres: drops and bubbles that are less across are left out.
    pub smallest_droplet: f32,
    /// Whether the vertices get velocities.
    pub velocities: bool,
    /// The most bytes that meshing may take.
    pub memory_budget: u64,
}

impl Default for SurfaceSettings {
    fn default() -> Self {
        Self {
            detail: 2,
            smoothing: 0.65,
            droplets: true,
            smallest_droplet: 0.0,
            velocities: false,
            memory_budget: u64::MAX,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Surface {
    pub positions: Vec<Vec3>,
    /// Where the free surface meets a wall, the normal is the free surface's.
    pub normals: Vec<Vec3>,
    /// Anticlockwise as seen from the air.
    pub triangles: Vec<[u32; 3]>,
    /// For each position, or none at all: an sRGB colour, and the [source](crate::liquid::Emitter::source) of the liquid there.
    pub colours: Vec<Vec3>,
    pub sources: Vec<u8>,
    /// For each position, or none at all: the liquid's velocity there, in m/s.
    pub velocities: Vec<Vec3>,
    /// The box whose walls close the mesh.
    pub tank: Bounds,
}

impl Surface {
    pub fn empty(tank: Bounds) -> Self {
        Self {
            positions: Vec::new(),
            normals: Vec::new(),
            triangles: Vec::new(),
            colours: Vec::new(),
            sources: Vec::new(),
            velocities: Vec::new(),
            tank,
        }
    }

    /// Meshes `liquid`. The surface runs on into `solids`, so that no gap shows around them.
    pub fn new(
        liquid: &LiquidFrame,
        solids: &[(&Shape, Pose)],
        settings: SurfaceSettings,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        rayon::scope(|_| {
            let mut surface = Self::empty(liquid.tank());
            let particles = liquid.refined(settings.detail as i32);
            let fullness = field::Fullness::new(liquid, &particles, solids, settings, cancel)?;
            nets::extract(&fullness, &mut surface);
            check_cancel(cancel)?;
            if settings.droplets {
                droplets::add(&fullness, &particles, liquid.cell(), &mut surface);
            }
            if settings.smallest_droplet > 0.0 {
                crumbs::remove(&mut surface, settings.smallest_droplet);
            }
            if settings.velocities {
                surface.take_velocities(liquid);
            }
            Ok(surface)
        })
    }

    /// The volume that the mesh encloses, in m³.
    pub fn volume(&self) -> f64 {
        let corner = |index: u32| (self.positions[index as usize] - self.tank.min).as_dvec3();
        self.triangles.iter().map(|&[a, b, c]| corner(a).dot(corner(b).cross(corner(c))) / 6.0).sum()
    }
}
