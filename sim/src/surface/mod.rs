//! A smooth, closed mesh around a liquid's particles.
//!
//! Particles are spread on a grid finer than the solver's and blurred; surface nets (Gibson 1998)
//! then find where that field is half full. Particles left outside become droplets.

mod droplets;
pub(crate) mod field;
mod level_set;
mod nets;
mod small_pieces;
mod transfer;
mod trim;

use std::sync::atomic::AtomicBool;

pub use flotsam_core::Surface;

use crate::cut_cells::Obstacle;
use crate::error::{Error, check_cancel};
use crate::geometry::{Pose, Shape};
use crate::markers::LiquidFrame;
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

impl LiquidFrame {
    /// Meshes the liquid. The surface runs on into `solids`, so that no gap shows around them.
    pub fn surface(
        &self,
        solids: &[(&Shape, Pose)],
        settings: SurfaceSettings,
        cancel: &AtomicBool,
    ) -> Result<Surface, Error> {
        rayon::scope(|_| {
            let mut surface = Surface::empty(self.tank());
            let particles = self.refined(settings.detail as i32);
            let obstacles = Obstacle::all_at_rest(solids, &self.domain, self.wall_model(), cancel)?;
            let fullness = field::Fullness::new(self, &particles, &obstacles, settings, cancel)?;
            nets::extract(&fullness, &mut surface);
            check_cancel(cancel)?;
            if settings.droplets {
                droplets::add(&fullness, &particles, self.cell(), &mut surface);
            }
            if settings.smallest_droplet > 0.0 {
                small_pieces::remove(&mut surface, settings.smallest_droplet);
            }
            trim::to_walls(self, &obstacles, &mut surface);
            if settings.velocities {
                self.transfer_velocities(&mut surface);
            }
            Ok(surface)
        })
    }
}
