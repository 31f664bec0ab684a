//! What every project that the editor opens works with.

use std::sync::Arc;

use eframe::egui;
use flotsam_graph::{Cache, Registry, Resources};
use flotsam_jobs::machine;
use flotsam_nodes::Graphics;

use super::settings::Settings;

/// The most bytes of frames in memory, unless a quarter of the budget is less.
const MEMORY_CACHE: u64 = 1 << 30;

pub struct Services {
    pub window: egui::Context,
    pub settings: Settings,
    pub registry: Arc<Registry>,
    pub cache: Arc<Cache>,
    pub resources: Resources,
    pub graphics: Arc<Graphics>,
}

impl Services {
    pub fn new(window: egui::Context, settings: Settings) -> Self {
        let folders = settings.cache_folder.as_deref().map(machine::open_cache);
        let cache = Arc::new(Cache::in_folders(MEMORY_CACHE.min(settings.memory_budget / 4), folders));
        let (mut resources, graphics) =
            settings.gpu_trust.resources(settings.memory_budget, settings.device, settings.gpu_memory);
        resources.cache = Some(cache.clone());
        let registry = Arc::new(flotsam_nodes::registry());
        Self { window, settings, registry, cache, resources, graphics }
    }
}
