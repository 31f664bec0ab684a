//! The kernels against known answers and against their CPU twins. They run on any adapter.

mod blocks;
mod coverage;
mod directx;
mod runs;
mod shaders;
mod sharing;
mod twins;

use std::sync::OnceLock;

pub(crate) use coverage::DispatchLog;

use crate::{Gpu, find_adapter};

/// A device with no more than WebGPU's default limits, and no optional feature.
fn plain_gpu() -> Option<Gpu> {
    gpu_with(wgpu::Limits::default())
}

fn gpu_with(required_limits: wgpu::Limits) -> Option<Gpu> {
    let descriptor = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
    let (device, queue) = pollster::block_on(find_adapter()?.request_device(&descriptor)).ok()?;
    Some(Gpu::new(device, queue))
}

/// One device for all tests. Without an adapter the test says that it skips, or fails under `CI=true`.
pub(crate) fn gpu_or_skip() -> Option<Gpu> {
    static SHARED: OnceLock<Option<Gpu>> = OnceLock::new();
    let gpu = SHARED.get_or_init(plain_gpu).clone();
    if gpu.is_none() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "this test needs a graphics adapter");
        // Written directly, because the test harness hides what passing tests print.
        let line =
            format!("SKIPPED {}: no graphics adapter\n", std::thread::current().name().unwrap_or_default());
        std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).ok();
    }
    gpu
}
