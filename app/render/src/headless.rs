//! Pictures drawn with no window, and read back.

use flotsam_gpu::{Gpu, find_adapter};
use flotsam_scene::Shot;
use glam::Vec3;
use half::f16;

use crate::quality::Quality;
use crate::renderer::{Renderer, Sample};

/// What to tell a user who has no graphics adapter.
pub const NO_DRIVER_ADVICE: &str = "Install your GPU's Vulkan, Metal or DirectX 12 driver. On Debian or \
    Ubuntu, `apt install libvulkan1 mesa-vulkan-drivers` also works with no GPU. `flotsam bake` needs no \
    driver";

#[derive(Debug, thiserror::Error)]
pub enum GpuError {
    #[error("there is no graphics driver to draw with. {NO_DRIVER_ADVICE}")]
    NoAdapter,
    #[error("the graphics driver failed: {0}")]
    Failed(String),
    #[error("a picture of {0} × {1} pixels is more than this graphics driver can draw")]
    TooLarge(u32, u32),
}

fn failed(error: impl std::fmt::Display) -> GpuError {
    GpuError::Failed(error.to_string())
}

pub struct Offscreen {
    device: wgpu::Device,
    gpu: Gpu,
    renderer: Renderer,
}

impl Offscreen {
    /// On the solvers' device, it draws their meshes without a copy.
    pub fn new(gpu: &Gpu) -> Self {
        Self { renderer: Renderer::new(gpu, Quality::Fine), device: gpu.device().clone(), gpu: gpu.clone() }
    }

    /// On a device of its own.
    pub fn open() -> Result<Self, GpuError> {
        Ok(Self::new(&Gpu::open(&find_adapter().ok_or(GpuError::NoAdapter)?).map_err(failed)?))
    }

    /// The shot through its own camera: rows from the top, four bytes of sRGB to a pixel.
    pub fn picture(&mut self, shot: &Shot) -> Result<Vec<u8>, GpuError> {
        self.read(shot, false)
    }

    /// The same as linear radiance, after the exposure and before the tone mapping.
    pub fn light(&mut self, shot: &Shot) -> Result<Vec<Vec3>, GpuError> {
        let exposure = shot.exposure.exp2();
        let radiance = |pixel: &[u8; 8]| {
            let [red, green, blue, _] = bytemuck::cast::<_, [f16; 4]>(*pixel).map(f16::to_f32);
            exposure * Vec3::new(red, green, blue)
        };
        Ok(self.read(shot, true)?.as_chunks().0.iter().map(radiance).collect())
    }

    /// Draws every sample. The shutter is open either side of the frame's own instant.
    fn expose(&mut self, shot: &Shot, is_linear: bool) -> wgpu::Texture {
        let count = self.renderer.settings(shot, shot.view(), shot.size).samples;
        let shutter = shot.effects.shutter;
        let mut add_sample = |number: u32| {
            let moved = (shutter > 0.0 && count > 1)
                .then(|| shot.extrapolated(shutter * ((number as f32 + 0.5) / count as f32 - 0.5)));
            let sample = Sample {
                number,
                has_moved: number == 0 || moved.is_some(),
                is_shown: number + 1 == count && !is_linear,
            };
            let shot = moved.as_ref().unwrap_or(shot);
            // Waiting keeps the samples' buffers from piling up. A failure shows when the picture is read.
            self.device.poll(wgpu::PollType::wait_indefinitely()).ok();
            let accumulation = self.renderer.add_sample(shot, shot.view(), shot.size, sample);
            let picture = if is_linear { &accumulation.mean } else { &accumulation.display };
            picture.texture().clone()
        };
        for number in 0..count - 1 {
            add_sample(number);
        }
        add_sample(count - 1)
    }

    fn read(&mut self, shot: &Shot, is_linear: bool) -> Result<Vec<u8>, GpuError> {
        let [width, height] = shot.size;
        let row_bytes = width.saturating_mul(if is_linear { 8 } else { 4 }).min(1 << 30);
        let padded_row_bytes = row_bytes.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
        let limits = self.device.limits();
        let size = u64::from(padded_row_bytes) * u64::from(height);
        if width.max(height) > limits.max_texture_dimension_2d || size > limits.max_buffer_size {
            return Err(GpuError::TooLarge(width, height));
        }
        let scopes = [wgpu::ErrorFilter::Validation, wgpu::ErrorFilter::OutOfMemory]
            .map(|filter| self.device.push_error_scope(filter));
        let picture = self.expose(shot, is_linear);
        let usage = wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ;
        let buffer = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("picture"),
            size,
            usage,
            mapped_at_creation: false,
        });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let layout = wgpu::TexelCopyBufferLayout {
            offset: 0,
            bytes_per_row: Some(padded_row_bytes),
            rows_per_image: None,
        };
        encoder.copy_texture_to_buffer(
            picture.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
            picture.size(),
        );
        self.gpu.submit(encoder);
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        if let Some(error) = errors.first() {
            return Err(failed(error));
        }
        // A failure to map shows when the range is asked for.
        buffer.map_async(wgpu::MapMode::Read, .., drop);
        self.device.poll(wgpu::PollType::wait_indefinitely()).map_err(failed)?;
        let mapped = buffer.get_mapped_range(..).map_err(failed)?;
        Ok(mapped
            .chunks_exact(padded_row_bytes as usize)
            .flat_map(|row| &row[..row_bytes as usize])
            .copied()
            .collect())
    }
}
