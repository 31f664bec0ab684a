//! The GPU that nodes run on.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use flotsam_gpu::{Demand, Gpu, GpuFourier, Mesher, find_adapter};
use flotsam_graph::{Accelerator, Adapter, AdapterTest, Assessment, Diagnostic, Resources};
use flotsam_sim::Error;

/// Tests adapters, and keeps the verdicts. Its methods are [`Accelerator`]'s, for one adapter.
pub trait Examiner: Send + Sync {
    fn assess(
        &self,
        adapter: &wgpu::AdapterInfo,
        demand: &flotsam_graph::Demand,
    ) -> Result<Assessment, Diagnostic>;

    fn known_failure(&self, adapter: &wgpu::AdapterInfo) -> Option<String>;
}

/// Loads no driver and opens no device until a stage needs one.
#[derive(Default)]
pub struct Graphics {
    /// The bytes that stages may keep on it.
    pub memory: Option<u64>,
    /// Makes `auto` treat a software adapter as hardware, to try what it would do with one.
    pub trusts_software: bool,
    /// Without one, `auto` takes the adapter on trust.
    pub examiner: Option<Box<dyn Examiner>>,
    adapter: OnceLock<Option<wgpu::Adapter>>,
    /// Once it has been opened, or that has failed.
    gpu: Mutex<Option<Result<Gpu, Error>>>,
    was_lost: AtomicBool,
    mesher: Mutex<Option<Mesher>>,
    fourier: Mutex<Option<GpuFourier>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Graphics {
    /// Uses a device that something else draws with, so that it can draw what the stages make.
    ///
    /// It takes the place of a lost device only if its adapter is the same, since frames are filed by their
    /// adapter.
    pub fn share(&self, adapter: &wgpu::Adapter, gpu: &Gpu) {
        let known = self.adapter.get_or_init(|| Some(adapter.clone())).as_ref();
        let mut current = lock(&self.gpu);
        let is_lost = current.as_ref().is_some_and(|opened| opened.as_ref().is_ok_and(Gpu::turns_out_lost));
        self.was_lost.fetch_or(is_lost, Ordering::Relaxed);
        if (current.is_none() || is_lost) && known.is_some_and(|known| known.get_info() == adapter.get_info())
        {
            *current = Some(Ok(self.limited(gpu.clone())));
            drop(current);
            *lock(&self.mesher) = None;
            *lock(&self.fourier) = None;
        }
    }

    pub fn has_adapter(&self) -> bool {
        self.found().is_some()
    }

    fn found(&self) -> Option<&wgpu::Adapter> {
        self.adapter.get_or_init(find_adapter).as_ref()
    }

    pub fn gpu(&self) -> Result<Gpu, Error> {
        let open = || match self.found() {
            Some(adapter) => Gpu::open(adapter).map(|gpu| self.limited(gpu)),
            None => Err(Error::Device("no graphics adapter was found".into())),
        };
        lock(&self.gpu).get_or_insert_with(open).clone()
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
        self.with_cached(&self.mesher, Mesher::new, work)
    }

    pub(crate) fn with_fourier<T>(
        &self,
        work: impl FnOnce(&mut GpuFourier) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.with_cached(&self.fourier, GpuFourier::new, work)
    }

    fn with_cached<K, T>(
        &self,
        cached: &Mutex<Option<K>>,
        make: fn(&Gpu) -> Result<K, Error>,
        work: impl FnOnce(&mut K) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut cached = lock(cached);
        let mut kernels = cached.take().map_or_else(|| make(&self.gpu()?), Ok)?;
        let result = work(&mut kernels)?;
        *cached = Some(kernels);
        Ok(result)
    }
}

impl Accelerator for Graphics {
    fn adapter(&self) -> Option<Adapter> {
        let found = self.found()?;
        let opened = lock(&self.gpu).clone().and_then(Result::ok).map(|gpu| gpu.device().clone());
        let (limits, features) = opened.map_or_else(
            || (found.limits(), found.features()),
            |device| (device.limits(), device.features()),
        );
        let info = found.get_info();
        let adapter = Adapter {
            driver: format!("{} {} {}", info.backend, info.driver, info.driver_info),
            is_software: info.device_type == wgpu::DeviceType::Cpu && !self.trusts_software,
            name: info.name,
            largest_buffer: Demand::largest_allowed(&limits),
            memory: self.memory,
            has_timestamps: features.contains(wgpu::Features::TIMESTAMP_QUERY),
        };
        Some(adapter)
    }

    fn assess(&self, demand: &flotsam_graph::Demand) -> Result<Assessment, Diagnostic> {
        // What lost the device once would probably do so again.
        if self.was_lost.load(Ordering::Relaxed) {
            return Ok(Assessment {
                test: AdapterTest::Failed("was lost since Flotsam started".into()),
                warning: None,
            });
        }
        match self.examiner.as_ref().zip(self.found()) {
            Some((examiner, adapter)) => examiner.assess(&adapter.get_info(), demand),
            None => Ok(Assessment::assumed(demand)),
        }
    }

    fn known_failure(&self) -> Option<String> {
        self.examiner.as_ref()?.known_failure(&self.found()?.get_info())
    }
}

/// A solver's error for the user. One of the GPU's stays marked as that.
pub(crate) fn diagnose(error: &Error) -> Diagnostic {
    match error.cause() {
        Error::Device(why) => Diagnostic::device_fault(why),
        other => Diagnostic::error(other.to_string()),
    }
}
