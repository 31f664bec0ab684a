//! Flotsam's solvers as WGSL compute kernels, within WebGPU's core features. `docs/pipeline.md` describes
//! them.
//!
//! Wrap a device in a [`Gpu`], and use [`Gpu::world`] in place of `World::new`. On one adapter and
//! driver, results are bit-identical across runs and resumes.

#[macro_use]
mod runtime;
mod blocks;
mod liquid;
mod particles;
pub mod selftest;
mod smoke;
mod solvers;
mod surface;
#[cfg(test)]
mod tests;
mod usage;
mod walls;
mod waves;

pub use liquid::Demand;
pub use runtime::shaders::kernel_text;
pub use runtime::{Gpu, Pause, Traffic, all_adapters, device_descriptor, find_adapter, instance_descriptor};
pub use surface::{DeviceMesh, Mesher};
pub use usage::{Crossing, Direction, Usage, When};
pub use waves::GpuFourier;
