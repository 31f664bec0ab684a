//! The devices that a run may use.

use std::path::PathBuf;
use std::sync::Arc;

use flotsam_graph::{Device, Resources};
use flotsam_nodes::Graphics;

use crate::selftest::FirstUseTest;
use crate::{Cancel, INTERRUPT};

/// How `auto` comes to trust an adapter. By default it tests none.
#[derive(Clone, Debug, Default)]
pub struct GpuTrust {
    /// The `flotsam` program that tests an adapter, in a process of its own.
    pub program: Option<PathBuf>,
    /// Where verdicts are kept.
    pub folder: Option<PathBuf>,
    /// Whether to treat a software adapter as hardware.
    pub trusts_software: bool,
    /// Stops a test. A project puts the flag of its own settings here.
    pub cancel: Arc<Cancel>,
}

impl GpuTrust {
    /// The trust of a process that is the `flotsam` program.
    pub fn of_this_program() -> Self {
        let setting = std::env::var("FLOTSAM_TRUST_SOFTWARE_GPU").unwrap_or_default();
        Self {
            program: (setting != "untested").then(this_program),
            folder: super::state_folder().map(|folder| folder.join("gpu")),
            trusts_software: setting == "1" || setting == "untested",
            cancel: INTERRUPT.clone(),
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
        if let Some(program) = &self.program {
            let test = FirstUseTest::new(program.clone(), self.folder.clone(), self.cancel.clone());
            graphics.examiner = Some(Box::new(test));
        }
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
