//! What this machine offers: memory, a GPU, and a place for the cache.

use std::path::PathBuf;
use std::sync::Arc;

use flotsam_graph::{Device, Resources};
use flotsam_nodes::Graphics;

/// The share of free memory that simulations may take. Frames, meshes and the window need the rest.
const SHARE: f64 = 0.7;

/// The most bytes that simulations may take, unless the user says otherwise.
pub fn memory_budget() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let limits = [
        Some(system.available_memory()),
        system.cgroup_limits().map(|limits| limits.total_memory),
        address_space_limit(),
    ];
    let free = limits.into_iter().flatten().filter(|&bytes| bytes > 0).min().unwrap_or(2 << 30);
    (free as f64 * SHARE) as u64
}

/// What `ulimit -v` allows, on Linux.
fn address_space_limit() -> Option<u64> {
    let limits = std::fs::read_to_string("/proc/self/limits").ok()?;
    limits
        .lines()
        .find_map(|line| line.strip_prefix("Max address space"))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

pub fn cache_folder() -> PathBuf {
    dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("flotsam")
}

/// For the editor's preferences and unsaved work.
pub fn state_folder() -> Option<PathBuf> {
    Some(dirs::config_local_dir()?.join("flotsam"))
}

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
