//! The renderer's picture as a texture of the window's.

use std::sync::Arc;
use std::time::{Duration, Instant};

use eframe::egui;
use eframe::egui_wgpu::RenderState;
use flotsam_formats::{Camera, Shot};
use flotsam_gpu::Gpu;
use flotsam_nodes::Graphics;
use flotsam_render::{Quality, Renderer};

/// On a software driver.
const MOST_MOVING_PIXELS: f32 = 350_000.0;

pub struct Screen {
    state: RenderState,
    pub gpu: Gpu,
    renderer: Renderer,
    is_software: bool,
    drawn_at: Instant,
    texture: Option<egui::TextureId>,
    /// What the texture shows, so that it is drawn again only when that changes.
    drawn: Option<(Arc<Shot>, Camera, [u32; 2])>,
}

impl Screen {
    /// Also hands the window's device to `graphics`, so that what is meshed there is drawn without a copy.
    pub fn new(state: &RenderState, graphics: &Graphics) -> Self {
        let gpu = Gpu::new(state.device.clone(), state.queue.clone());
        graphics.share(&state.adapter, &gpu);
        Self::on(state, gpu)
    }

    /// Another on the same device.
    pub fn twin(&self) -> Self {
        Self::on(&self.state, self.gpu.clone())
    }

    fn on(state: &RenderState, gpu: Gpu) -> Self {
        let is_software = state.adapter.get_info().device_type == wgpu::DeviceType::Cpu;
        let renderer = Renderer::new(&gpu, if is_software { Quality::Quick } else { Quality::Fine });
        Self {
            state: state.clone(),
            gpu,
            renderer,
            is_software,
            drawn_at: Instant::now(),
            texture: None,
            drawn: None,
        }
    }

    /// While nothing changes, each call adds a sample to the picture, until it has enough.
    ///
    /// A software driver takes long over a picture, and the whole window waits for it. There, one that moves is drawn
    /// smaller, and while the user `is_elsewhere` only once a second.
    pub fn draw(
        &mut self,
        window: &egui::Context,
        (shot, camera): (&Arc<Shot>, Camera),
        mut size: [u32; 2],
        [is_moving, is_elsewhere]: [bool; 2],
    ) -> Option<egui::TextureId> {
        if self.is_software && is_elsewhere && self.drawn_at.elapsed() < Duration::from_secs(1) {
            window.request_repaint_after_secs(0.2);
            return self.texture;
        }
        if self.is_software && is_moving {
            let scale = (MOST_MOVING_PIXELS / (size[0] as f32 * size[1] as f32)).sqrt().min(1.0);
            size = size.map(|side| (side as f32 * scale).round() as u32);
        }
        if !self
            .drawn
            .as_ref()
            .is_some_and(|drawn| Arc::ptr_eq(&drawn.0, shot) && (drawn.1, drawn.2) == (camera, size))
        {
            let picture = self.renderer.draw(shot, camera, size);
            let mut textures = self.state.renderer.write();
            match self.texture {
                Some(id) => textures.update_egui_texture_from_wgpu_texture(
                    &self.state.device,
                    picture,
                    wgpu::FilterMode::Linear,
                    id,
                ),
                None => {
                    self.texture = Some(textures.register_native_texture(
                        &self.state.device,
                        picture,
                        wgpu::FilterMode::Linear,
                    ))
                }
            }
            self.drawn = Some((shot.clone(), camera, size));
        } else if !self.renderer.refine(shot, camera, size) {
            return self.texture;
        }
        self.drawn_at = Instant::now();
        window.request_repaint();
        self.texture
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.texture.inspect(|own| self.state.renderer.write().free_texture(own));
    }
}
