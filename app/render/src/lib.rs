//! One wgpu renderer for the viewport and for files. It draws a [`Shot`](flotsam_formats::Shot).

mod headless;
mod meshes;
mod pipelines;
mod renderer;
mod set;
mod uniforms;
mod volumes;

pub use headless::{GpuError, NO_DRIVER_ADVICE, Offscreen};
pub use renderer::{Quality, Renderer};
