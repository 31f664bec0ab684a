//! A device, and what all of its solvers share: kernels, a memory account, and news of its loss.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use flotsam_sim::Error;

use super::kernel::{Kernel, Kernels};

/// How long a device that may be lost gets to finish its work and say so.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// Follows wgpu's environment variables, such as `WGPU_BACKEND`.
pub fn instance_descriptor() -> wgpu::InstanceDescriptor {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    // The check doubles every dispatch, and the kernels only write sizes that are within the limits.
    descriptor.flags.remove(wgpu::InstanceFlags::VALIDATION_INDIRECT_CALL);
    descriptor
}

/// The machine's fastest adapter, or the first whose name has `WGPU_ADAPTER_NAME` in it.
pub fn find_adapter() -> Option<wgpu::Adapter> {
    if let Ok(wanted) = std::env::var("WGPU_ADAPTER_NAME") {
        return all_adapters()
            .into_iter()
            .find(|adapter| adapter.get_info().name.to_lowercase().contains(&wanted.to_lowercase()));
    }
    let wishes = wgpu::RequestAdapterOptions {
        power_preference: wgpu::PowerPreference::HighPerformance,
        ..Default::default()
    };
    pollster::block_on(wgpu::Instance::new(instance_descriptor()).request_adapter(&wishes)).ok()
}

pub fn all_adapters() -> Vec<wgpu::Adapter> {
    pollster::block_on(wgpu::Instance::new(instance_descriptor()).enumerate_adapters(wgpu::Backends::all()))
}

/// Asks for the adapter's own limits, since scenes can be large, and for timestamps if it has them.
pub fn device_descriptor(adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
    wgpu::DeviceDescriptor {
        label: Some("flotsam"),
        required_features: adapter.features() & wgpu::Features::TIMESTAMP_QUERY,
        required_limits: adapter.limits(),
        ..Default::default()
    }
}

/// What the solvers have asked of a [`Gpu`] so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub bytes_read: u64,
    /// The part of `bytes_read` that is not data: the flags and the timestamps that every wait brings.
    pub control_bytes_read: u64,
    pub bytes_written: u64,
    /// The part of `bytes_written` that is not data: the uniforms and the sizes of dispatches.
    pub control_bytes_written: u64,
    /// How often a thread has waited for the device.
    pub waits: u64,
    pub dispatches: u64,
    pub submissions: u64,
    /// The most bytes that buffers have held at once.
    pub peak_memory: u64,
}

/// A device for solvers to run on. Clones share it.
#[derive(Clone)]
pub struct Gpu(pub(super) Arc<Shared>);

pub(super) struct Shared {
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// A software driver needs the cores that a spinning wait would take.
    pub is_software: bool,
    kernels: Mutex<Kernels>,
    loss: Arc<OnceLock<String>>,
    traffic: Mutex<Traffic>,
    pub memory_used: AtomicU64,
    pub memory_limit: AtomicU64,
    /// Buffers to read back through, which are not in use.
    pub staging: Mutex<Vec<wgpu::Buffer>>,
    /// How many [`Pause`]s there are. Its lock is held during each submission.
    pauses: Mutex<usize>,
    resumed: Condvar,
    #[cfg(test)]
    pub dispatch_log: crate::tests::DispatchLog,
}

/// While it lives, [`Gpu::submit`] waits.
pub struct Pause(Gpu);

impl Drop for Pause {
    fn drop(&mut self) {
        *lock(&self.0.0.pauses) -= 1;
        self.0.0.resumed.notify_all();
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Gpu {
    /// The name of the one span that stands for all stages, on a device without timestamps.
    pub const UNTIMED_STAGES: &str = "all GPU stages";

    /// Takes over the device's callback for being lost.
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let loss = Arc::new(OnceLock::new());
        let noted = loss.clone();
        device.set_device_lost_callback(move |_, why| drop(noted.set(why)));
        Self::assemble(device, queue, Kernels::default(), loss)
    }

    fn assemble(
        device: wgpu::Device,
        queue: wgpu::Queue,
        kernels: Kernels,
        loss: Arc<OnceLock<String>>,
    ) -> Self {
        Self(Arc::new(Shared {
            is_software: device.adapter_info().device_type == wgpu::DeviceType::Cpu,
            device,
            queue,
            kernels: Mutex::new(kernels),
            loss,
            traffic: Mutex::default(),
            memory_used: AtomicU64::new(0),
            memory_limit: AtomicU64::new(u64::MAX),
            staging: Mutex::default(),
            pauses: Mutex::default(),
            resumed: Condvar::new(),
            #[cfg(test)]
            dispatch_log: Default::default(),
        }))
    }

    /// A device of its own on `adapter`.
    pub fn open(adapter: &wgpu::Adapter) -> Result<Self, Error> {
        match pollster::block_on(adapter.request_device(&device_descriptor(adapter))) {
            Ok((device, queue)) => Ok(Self::new(device, queue)),
            Err(error) => Err(Error::Device(format!("the GPU could not be opened: {error}"))),
        }
    }

    pub fn device(&self) -> &wgpu::Device {
        &self.0.device
    }

    pub fn queue(&self) -> &wgpu::Queue {
        &self.0.queue
    }

    /// All who share the device submit through this, so that they can be paused.
    pub fn submit(&self, encoder: wgpu::CommandEncoder) {
        let commands = encoder.finish();
        let _turn = self.0.resumed.wait_while(lock(&self.0.pauses), |pauses| *pauses > 0);
        self.queue().submit([commands]);
    }

    /// Holds back every thread's submissions. wgpu can configure a window's surface only while nobody
    /// submits.
    pub fn pause(&self) -> Pause {
        *lock(&self.0.pauses) += 1;
        Pause(self.clone())
    }

    /// Makes solvers fail as if the device were full when their buffers pass `bytes`.
    pub fn limit_memory(&self, bytes: u64) {
        self.0.memory_limit.store(bytes, Ordering::Relaxed);
    }

    pub fn traffic(&self) -> Traffic {
        *lock(&self.0.traffic)
    }

    pub fn is_lost(&self) -> bool {
        self.0.loss.get().is_some()
    }

    /// Why it was lost, if it was.
    pub fn loss(&self) -> Option<Error> {
        self.is_lost().then(|| self.lost(""))
    }

    /// Like [`Self::is_lost`], but it lets the queued work end first: a destroyed device reports its loss
    /// only then.
    pub fn turns_out_lost(&self) -> bool {
        let _pause = self.pause();
        let wait = wgpu::PollType::Wait { submission_index: None, timeout: Some(DRAIN_TIMEOUT) };
        self.guarded(|device| device.poll(wait)).ok();
        self.is_lost()
    }

    /// Makes the device count as lost from now on.
    pub fn abandon(&self, why: &str) {
        self.lost(why);
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn count(&self, change: impl FnOnce(&mut Traffic)) {
        change(&mut lock(&self.0.traffic));
    }

    pub(super) fn kernel(&self, name: &'static str) -> Result<Arc<Kernel>, Error> {
        lock(&self.0.kernels).get(self, name)
    }

    /// Compiles the kernels of `file` now, and not on first use. Several threads may do so side by side.
    pub(crate) fn precompile(&self, file: &'static str) -> Result<(), Error> {
        let compiled = Kernels::of_file(self, file)?;
        lock(&self.0.kernels).add_missing(compiled);
        Ok(())
    }

    pub(super) fn lost(&self, why: &str) -> Error {
        match self.0.loss.get_or_init(|| why.to_owned()).as_str() {
            "" => Error::Device("the GPU was lost".into()),
            why => Error::Device(format!("the GPU was lost ({why})")),
        }
    }

    /// Turns whatever the driver objects to during `calls` into an error.
    pub(super) fn guarded<T>(&self, calls: impl FnOnce(&wgpu::Device) -> T) -> Result<T, Error> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        if self.is_lost() {
            return Err(self.lost(""));
        }
        let scopes = [Validation, Internal, OutOfMemory].map(|filter| self.device().push_error_scope(filter));
        // wgpu panics in a few calls that find the device gone.
        let outcome = catch_unwind(AssertUnwindSafe(|| calls(self.device())));
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        match (outcome, errors.first()) {
            (Ok(value), None) if !self.is_lost() => Ok(value),
            (Ok(_), Some(wgpu::Error::OutOfMemory { .. })) => {
                Err(Error::Device("the GPU ran out of memory".into()))
            }
            (Ok(_), Some(error)) if !self.is_lost() => {
                Err(Error::Device(format!("the graphics driver failed: {error}")))
            }
            _ => Err(self.lost("")),
        }
    }

    #[cfg(test)]
    pub(crate) fn dispatch_log(&self) -> &crate::tests::DispatchLog {
        &self.0.dispatch_log
    }

    /// The same device and kernels, with a dispatch log of its own.
    #[cfg(test)]
    pub(crate) fn twin(&self) -> Self {
        let kernels = lock(&self.0.kernels).clone();
        Self::assemble(self.device().clone(), self.queue().clone(), kernels, self.0.loss.clone())
    }

    /// The same device with `right` replaced by `wrong` in one shader.
    #[cfg(test)]
    pub(crate) fn sabotaged(&self, file: &'static str, right: &str, wrong: &str) -> Self {
        let source = super::shaders::source(file);
        assert!(source.contains(right), "`{right}` is not in {file}");
        let twin = self.twin();
        lock(&twin.0.kernels).compile(self, file, &source.replace(right, wrong)).unwrap();
        twin
    }
}
