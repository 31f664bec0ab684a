//! Open water on a device: the spectrum's FFTs, and the ripples' steps.

mod fourier;
mod ripples;

pub use fourier::GpuFourier;
pub(crate) use ripples::GpuRipples;
