//! One wgpu renderer for the viewport and for files. It draws a [`Shot`](flotsam_scene::Shot).
//!
//! Irradiances are divided by π throughout, so each is the radiance of a white matt surface that receives it.

mod constants;
mod draw_list;
mod globals;
mod headless;
mod meshes;
mod ocean;
mod passes;
mod pipelines;
mod quality;
mod recorder;
mod renderer;
mod set;
mod sky;
mod sky_models;
mod textures;
mod uniforms;
mod views;
mod volumes;

pub use headless::{GpuError, NO_DRIVER_ADVICE, Offscreen};
pub use quality::Quality;
pub use renderer::Renderer;
