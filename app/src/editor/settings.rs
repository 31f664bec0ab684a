//! What the editor is started with.

use std::path::PathBuf;

use flotsam_graph::Device;

use flotsam_jobs::machine::{self, GpuTrust};

pub struct Settings {
    /// `None` keeps frames in memory only.
    pub cache_folder: Option<PathBuf>,
    /// Where preferences and unsaved work are kept. `None` keeps neither.
    pub state_folder: Option<PathBuf>,
    /// The most bytes that simulations may take.
    pub memory_budget: u64,
    /// Any device but `Auto` overrides every node's choice.
    pub device: Device,
    /// The most bytes that simulations may keep on the GPU.
    pub gpu_memory: Option<u64>,
    pub gpu_trust: GpuTrust,
    /// Whether to use the desktop's file dialogs. A path can always be typed.
    pub system_dialogs: bool,
    /// Whether to begin with the start screen, unless the user has turned it off.
    pub start_screen: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            cache_folder: Some(machine::cache_folder()),
            state_folder: None,
            memory_budget: machine::memory_budget(),
            device: Device::Auto,
            gpu_memory: None,
            gpu_trust: GpuTrust::default(),
            system_dialogs: true,
            start_screen: false,
        }
    }
}

impl Settings {
    pub(super) fn recovery_folder(&self) -> Option<PathBuf> {
        Some(self.state_folder.as_ref()?.join("recovery"))
    }
}
