//! Drawing shots off screen.

use flotsam_gpu::Gpu;
use flotsam_graph::Diagnostic;
use flotsam_nodes::Graphics;
use flotsam_render::{GpuError, Offscreen};
use flotsam_scene::{Shot, WaterMesh};

/// Draws on the solvers' device, and on a new one if that is lost.
pub(super) struct Renderer {
    shared: Option<Gpu>,
    offscreen: Offscreen,
}

impl Renderer {
    pub fn new(graphics: &Graphics) -> Result<Self, GpuError> {
        if !graphics.has_adapter() {
            return Err(GpuError::NoAdapter);
        }
        let gpu = graphics.gpu().map_err(|error| GpuError::Failed(error.to_string()))?;
        Ok(Self { offscreen: Offscreen::new(&gpu), shared: Some(gpu) })
    }

    pub fn draw<T>(
        &mut self,
        shot: &Shot,
        draw: fn(&mut Offscreen, &Shot) -> Result<T, GpuError>,
    ) -> Result<T, Diagnostic> {
        let is_lost = |gpu: &mut Gpu| gpu.is_lost();
        let mut drawn = draw(&mut self.offscreen, shot);
        if self.shared.take_if(is_lost).is_some() {
            self.offscreen = Offscreen::open().map_err(|error| Diagnostic::error(error.to_string()))?;
            if shot.waters().any(|water| matches!(water.surface, WaterMesh::Device(_))) {
                return Err(Diagnostic::device_fault("the GPU was lost"));
            }
            drawn = draw(&mut self.offscreen, shot);
        }
        drawn.map_err(|error| Diagnostic::error(error.to_string()))
    }
}
