//! Device memory, within the adapter's limits and the user's.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flotsam_sim::Error;

use super::Gpu;

/// Room for the largest struct that a kernel might see, even where there are no items.
const MIN_BYTES: u64 = 256;

/// An array on the device, which starts as zeros. Clones share it.
#[derive(Clone)]
pub(crate) struct Buffer(Arc<Owned>);

struct Owned {
    gpu: Gpu,
    raw: wgpu::Buffer,
    id: u64,
    purpose: &'static str,
    stride: usize,
    is_typed: bool,
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.gpu.0.memory_used.fetch_sub(self.raw.size(), Ordering::Relaxed);
    }
}

impl Buffer {
    /// `purpose` says what the items are, for messages.
    pub fn new(gpu: &Gpu, purpose: &'static str, stride: usize, count: usize) -> Result<Self, Error> {
        use wgpu::BufferUsages as Usage;
        let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::VERTEX | Usage::INDEX;
        Self::with_usage(gpu, purpose, stride, count, usage)
    }

    pub fn with_usage(
        gpu: &Gpu,
        purpose: &'static str,
        stride: usize,
        count: usize,
        usage: wgpu::BufferUsages,
    ) -> Result<Self, Error> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let megabytes = |bytes: u64| bytes as f64 / 1e6;
        let size = (stride as u64).saturating_mul(count as u64).max(MIN_BYTES);
        let largest = gpu.largest_buffer();
        if size > largest {
            return Err(Error::Device(format!(
                "{purpose} need a buffer of {:.0} MB, and this GPU allows {:.0} MB",
                megabytes(size),
                megabytes(largest)
            )));
        }
        let used = &gpu.0.memory_used;
        let limit = gpu.0.memory_limit.load(Ordering::Relaxed);
        if used.load(Ordering::Relaxed) + size > limit {
            return Err(Error::Device(format!(
                "the GPU ran out of memory: {purpose} would pass its {:.0} MB",
                megabytes(limit)
            )));
        }
        let usage = usage | wgpu::BufferUsages::COPY_DST;
        let descriptor =
            wgpu::BufferDescriptor { label: Some(purpose), size, usage, mapped_at_creation: false };
        let raw = gpu.guarded(|device| device.create_buffer(&descriptor))?;
        let total = used.fetch_add(size, Ordering::Relaxed) + size;
        gpu.count(|traffic| traffic.peak_memory = traffic.peak_memory.max(total));
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Ok(Self(Arc::new(Owned { gpu: gpu.clone(), raw, id, purpose, stride, is_typed: true })))
    }

    /// Room for `words` of four bytes, which kernels may read as items of any size: it is for a pool.
    pub fn untyped(gpu: &Gpu, purpose: &'static str, words: usize) -> Result<Self, Error> {
        let mut buffer = Self::new(gpu, purpose, 4, words)?;
        Arc::get_mut(&mut buffer.0).expect("it has no clone yet").is_typed = false;
        Ok(buffer)
    }

    pub fn holds_items_of(&self, stride: usize) -> bool {
        !self.0.is_typed || self.0.stride == stride
    }

    /// A new buffer for `count` such items, with a little to spare so that it need not grow at every step.
    pub fn larger(&self, count: usize) -> Result<Self, Error> {
        let Owned { gpu, purpose, stride, .. } = &*self.0;
        let roomy = count.saturating_add(count / 8).min((gpu.largest_buffer() / *stride as u64) as usize);
        Self::new(gpu, purpose, *stride, roomy.max(count))
    }

    /// Makes room for `count` items. If that takes a new buffer, the old contents are gone.
    pub fn fit(&mut self, count: usize) -> Result<(), Error> {
        if count > self.capacity() {
            // The old one goes first, so that the two never count together.
            *self = self.larger(0)?;
            *self = self.larger(count)?;
        }
        Ok(())
    }

    pub fn capacity(&self) -> usize {
        self.0.raw.size() as usize / self.0.stride
    }

    pub fn stride(&self) -> usize {
        self.0.stride
    }

    pub fn raw(&self) -> &wgpu::Buffer {
        &self.0.raw
    }

    pub(super) fn id(&self) -> u64 {
        self.0.id
    }

    /// Says whether the buffer is still in use, without keeping it.
    pub(super) fn watch(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let weak = Arc::downgrade(&self.0);
        move || weak.strong_count() > 0
    }
}

impl Gpu {
    fn largest_buffer(&self) -> u64 {
        crate::Demand::largest_allowed(&self.device().limits())
    }
}
