//! The GPU that nodes run on.

use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use flotsam_gpu::{Demand, Gpu, GpuFourier, Mesher, find_adapter};
use flotsam_graph::{Accelerator, Adapter, Diagnostic, Resources};
use flotsam_sim::Error;

/// Loads no driver and opens no device until a stage needs one.
#[derive(Default)]
pub struct Graphics {
    /// The bytes that stages may keep on it.
    pub memory: Option<u64>,
    /// Makes `auto` treat a software adapter as hardware, to try what it would do with one.
    pub trusts_software: bool,
    adapter: OnceLock<Option<wgpu::Adapter>>,
    gpu: OnceLock<Result<Gpu, Error>>,
    mesher: Mutex<Option<Mesher>>,
    fourier: Mutex<Option<GpuFourier>>,
}

impl Graphics {
    /// Uses a device that something else draws with, so that it can draw what the stages make.
    pub fn share(&self, adapter: &wgpu::Adapter, gpu: &Gpu) {
        self.adapter.get_or_init(|| Some(adapter.clone()));
        self.gpu.get_or_init(|| Ok(self.limited(gpu.clone())));
    }

    pub fn has_adapter(&self) -> bool {
        self.adapter.get_or_init(find_adapter).is_some()
    }

    pub fn gpu(&self) -> Result<Gpu, Error> {
        let open = || match self.adapter.get_or_init(find_adapter) {
            Some(adapter) => Gpu::open(adapter).map(|gpu| self.limited(gpu)),
            None => Err(Error::Device("no graphics adapter was found".into())),
        };
        self.gpu.get_or_init(open).clone()
    }

    fn limited(&self, gpu: Gpu) -> Gpu {
        gpu.limit_memory(self.memory.unwrap_or(u64::MAX));
        gpu
    }

    /// The graphics of a program that has placed a stage on the GPU.
    pub(crate) fn of(resources: &Resources) -> Option<Arc<Self>> {
        (resources.accelerator.clone()? as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    /// All surface nodes share one mesher's scratch buffers. They are freed after an error.
    pub(crate) fn with_mesher<T>(
        &self,
        work: impl FnOnce(&mut Mesher) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.with_kept(&self.mesher, Mesher::new, work)
    }

    pub(crate) fn with_fourier<T>(
        &self,
        work: impl FnOnce(&mut GpuFourier) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.with_kept(&self.fourier, GpuFourier::new, work)
    }

    fn with_kept<K, T>(
        &self,
        kept: &Mutex<Option<K>>,
        make: fn(&Gpu) -> Result<K, Error>,
        work: impl FnOnce(&mut K) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
        let mut tool = kept.take().map_or_else(|| make(&self.gpu()?), Ok)?;
        work(&mut tool).inspect(|_| *kept = Some(tool))
    }
}

impl Accelerator for Graphics {
    fn adapter(&self) -> Option<Adapter> {
        let found = self.adapter.get_or_init(find_adapter).as_ref()?;
        let opened = self.gpu.get().and_then(|gpu| gpu.as_ref().ok()).map(Gpu::device);
        let (limits, features) = opened.map_or_else(
            || (found.limits(), found.features()),
            |device| (device.limits(), device.features()),
        );
        let (info, mut adapter) = (found.get_info(), Adapter::default());
        adapter.driver = format!("{} {} {}", info.backend, info.driver, info.driver_info);
        adapter.is_software = info.device_type == wgpu::DeviceType::Cpu && !self.trusts_software;
        (adapter.name, adapter.largest_buffer, adapter.memory) =
            (info.name, Demand::largest_allowed(&limits), self.memory);
        adapter.has_timestamps = features.contains(wgpu::Features::TIMESTAMP_QUERY);
        Some(adapter)
    }
}

/// A solver's error for the user. One of the GPU's stays marked as that.
pub(crate) fn diagnose(error: &Error) -> Diagnostic {
    match error {
        Error::Device(why) => Diagnostic::device_fault(why),
        other => Diagnostic::error(other.to_string()),
    }
}
