//! Running kernels: buffers, dispatches that the device can size or cancel for itself, and read-backs.

#[macro_use]
mod bindings;
#[macro_use]
mod layout;
mod batch;
mod buffer;
mod download;
mod gpu;
mod kernel;
pub(crate) mod shaders;
mod slot_cache;
mod timer;
mod work;

pub(crate) use bindings::{Bindable, Bindings};
pub(crate) use buffer::Buffer;
pub(crate) use download::{Download, Part};
pub use gpu::{Gpu, Pause, Traffic, all_adapters, device_descriptor, find_adapter, instance_descriptor};
#[cfg(test)]
pub(crate) use layout::Layout;
pub(crate) use work::{Gate, LANES, Launch, Work};
