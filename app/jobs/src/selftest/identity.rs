//! What a verdict is about.

use sysinfo::{CpuRefreshKind, RefreshKind, System};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// An adapter and its driver, with this build's kernels, against this CPU.
#[derive(Clone, Debug, Default)]
pub struct AdapterIdentity {
    pub adapter: String,
    pub driver: String,
    pub cpu: String,
    /// A hash of the adapter, the driver, the CPU and the build. It is safe in a file's name.
    pub key: String,
}

impl AdapterIdentity {
    pub fn of(info: &wgpu::AdapterInfo) -> Self {
        let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        let brand = system.cpus().first().map_or("unknown", |cpu| cpu.brand().trim());
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let cpu = format!("{brand}, {threads} threads, {}", flotsam_sim::simd_name());
        let driver = format!("{} {} {}", info.backend, info.driver, info.driver_info);
        let model = format!("{} {:x}:{:x}", info.name, info.vendor, info.device);
        let identity = [&model, &driver, &cpu, VERSION, &flotsam_gpu::kernel_text()].join("\n");
        let key = blake3::hash(identity.as_bytes()).to_hex()[..16].to_owned();
        Self { adapter: info.name.clone(), driver, cpu, key }
    }
}
