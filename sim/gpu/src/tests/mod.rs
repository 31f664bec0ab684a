//! The kernels against known answers and against their CPU twins. They run on any adapter.

mod blocks;
mod particles;
mod recording;
mod runs;
mod scenes;
mod shaders;
mod smoke;
mod twins;
mod waves;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use bytemuck::Pod;

use crate::runtime::{Buffer, Work};
use crate::{Gpu, find_adapter};

static GO: AtomicBool = AtomicBool::new(false);

/// A device with no more than WebGPU's default limits, and no optional feature.
fn plain_gpu() -> Option<Gpu> {
    let (device, queue) = pollster::block_on(find_adapter()?.request_device(&Default::default())).ok()?;
    Some(Gpu::new(device, queue))
}

/// One device for all tests. Without an adapter the test says that it skips, or fails under `CI=true`.
fn gpu_or_skip() -> Option<Gpu> {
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

fn read<T: Pod>(work: &mut Work, buffer: &Buffer, items: std::ops::Range<usize>) -> Vec<T> {
    work.wait(&[(buffer, items)], &GO).unwrap().0.items(0)
}
