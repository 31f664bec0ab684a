//! The devices that a run may use.

use std::path::PathBuf;
use std::sync::Arc;

use flotsam_graph::{Device, Resources};
use flotsam_nodes::Graphics;

use crate::selftest::Probation;

/// How `auto` comes to trust an adapter. By default it tests none.
#[derive(Clone, Debug, Default)]
pub struct GpuTrust {
    /// The `flotsam` program that tests an adapter, in a process of its own.
    pub program: Option<PathBuf>,
    /// Where verdicts are kept.
    pub folder: Option<PathBuf>,
    /// Whether to treat a software adapter as hardware.
    pub trusts_software: bool,
}

impl GpuTrust {
    /// For a process that is the `flotsam` program.
    pub fn of_this_program() -> Self {
        let wish = std::env::var("FLOTSAM_TRUST_SOFTWARE_GPU").unwrap_or_default();
        Self {
            program: (wish != "untested").then(this_program),
            folder: super::state_folder().map(|folder| folder.join("gpu")),
            trusts_software: wish == "1" || wish == "untested",
        }
    }

    /// `gpu_memory` is the most bytes that stages may keep on the GPU.
    pub fn resources(
        &self,
        memory_budget: u64,
        device: Device,
        gpu_memory: Option<u64>,
    ) -> (Resources, Arc<Graphics>) {
        let mut graphics = Graphics::default();
        graphics.memory = gpu_memory;
        graphics.trusts_software = self.trusts_software;
        graphics.examiner =
            self.program.clone().map(|program| Box::new(Probation::new(program, self.folder.clone())) as _);
        let graphics = Arc::new(graphics);
        let mut resources = Resources::new(memory_budget);
        resources.device = device;
        resources.accelerator = Some(graphics.clone());
        (resources, graphics)
    }
}

pub fn this_program() -> PathBuf {
    std::env::current_exe().unwrap_or_else(|_| "flotsam".into())
}

/// For a command of the `flotsam` program.
pub fn resources(memory_budget: u64, device: Device, gpu_memory: Option<u64>) -> (Resources, Arc<Graphics>) {
    GpuTrust::of_this_program().resources(memory_budget, device, gpu_memory)
}
