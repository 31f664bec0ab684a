//! The renderer's picture as a texture of the window's.

use std::sync::Arc;
use std::time::{Duration, Instant};

use eframe::egui;
use eframe::egui_wgpu::RenderState;
use flotsam_gpu::Gpu;
use flotsam_nodes::Graphics;
use flotsam_render::{Quality, Renderer};
use flotsam_scene::{Camera, Shot};

/// The most pixels in a moving picture on a software driver.
const MAX_MOVING_PIXELS: f32 = 350_000.0;

/// What is going on, which decides how much time a software driver gets.
#[derive(Clone, Copy)]
pub struct Activity {
    pub is_moving: bool,
    /// Whether the user is working in another panel.
    pub is_user_elsewhere: bool,
}

struct Drawn {
    shot: Arc<Shot>,
    camera: Camera,
    size: [u32; 2],
}

pub struct RenderTarget {
    state: RenderState,
    pub gpu: Gpu,
    renderer: Renderer,
    is_software: bool,
    drawn_at: Instant,
    texture: Option<egui::TextureId>,
    /// What the texture shows, so that it is drawn again only when that changes.
    drawn: Option<Drawn>,
}

impl RenderTarget {
    /// Also hands the window's device to `graphics`, so that what is meshed there is drawn without a copy.
    pub fn new(state: &RenderState, graphics: &Graphics) -> Self {
        let gpu = Gpu::new(state.device.clone(), state.queue.clone());
        graphics.share(&state.adapter, &gpu);
        Self::on(state, gpu)
    }

    /// Another target on the same device.
    pub fn sibling(&self) -> Self {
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
    /// smaller, and while the user is elsewhere only once a second.
    pub fn draw(
        &mut self,
        window: &egui::Context,
        shot: &Arc<Shot>,
        camera: Camera,
        mut size: [u32; 2],
        activity: Activity,
    ) -> Option<egui::TextureId> {
        if self.is_software && activity.is_user_elsewhere && self.drawn_at.elapsed() < Duration::from_secs(1)
        {
            window.request_repaint_after_secs(0.2);
            return self.texture;
        }
        if self.is_software && activity.is_moving {
            let scale = (MAX_MOVING_PIXELS / (size[0] as f32 * size[1] as f32)).sqrt().min(1.0);
            size = size.map(|side| (side as f32 * scale).round() as u32);
        }
        if !self.drawn.as_ref().is_some_and(|drawn| {
            Arc::ptr_eq(&drawn.shot, shot) && drawn.camera == camera && drawn.size == size
        }) {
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
            self.drawn = Some(Drawn { shot: shot.clone(), camera, size });
        } else if !self.renderer.refine(shot, camera, size) {
            return self.texture;
        }
        self.drawn_at = Instant::now();
        window.request_repaint();
        self.texture
    }
}

impl Drop for RenderTarget {
    fn drop(&mut self) {
        if let Some(texture) = &self.texture {
            self.state.renderer.write().free_texture(texture);
        }
    }
}
