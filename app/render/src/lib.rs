//! One wgpu renderer for the viewport and for files. It draws a [`Shot`](flotsam_formats::Shot).
//! `docs/rendering.md` has its methods.

mod detail;
mod globals;
mod headless;
mod items;
mod meshes;
mod ocean;
mod passes;
mod pipelines;
mod recorder;
mod renderer;
mod set;
mod sky;
mod textures;
mod uniforms;
mod views;
mod volumes;

pub use detail::Quality;
pub use headless::{GpuError, NO_DRIVER_ADVICE, Offscreen};
pub use renderer::Renderer;
