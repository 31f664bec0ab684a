//! The devices that a run may use.

use std::sync::Arc;

use flotsam_graph::{Device, Resources};
use flotsam_nodes::Graphics;

/// `gpu_memory` is the most bytes that stages may keep on the GPU.
pub fn resources(memory_budget: u64, device: Device, gpu_memory: Option<u64>) -> (Resources, Arc<Graphics>) {
    let mut graphics = Graphics::default();
    graphics.memory = gpu_memory;
    graphics.trusts_software =
        std::env::var_os("FLOTSAM_TRUST_SOFTWARE_GPU").is_some_and(|value| value == "1");
    let (graphics, mut resources) = (Arc::new(graphics), Resources::new(memory_budget));
    resources.device = device;
    resources.accelerator = Some(graphics.clone());
    (resources, graphics)
}
