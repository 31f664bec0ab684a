//! Records dispatches, and submits them in batches.
//!
//! Every dispatch is indirect, through a table that the device rewrites. So a kernel can size later
//! ones, end a loop or halt all that follows, and the host need not wait to find out.

use std::sync::atomic::AtomicBool;

use bytemuck::Pod;
use flotsam_sim::{Error, Span};
use rustc_hash::FxHashMap;

use super::batch::{Batch, Dispatch, SIZE_BYTES};
use super::bindings::Resource;
use super::download::Received;
use super::slot_cache::SlotCache;
use super::timer::Timer;
use super::{Bindings, Buffer, Download, Gpu, Part};

pub(crate) const LANES: usize = 64;
const GROUPS_PER_ROW: u32 = 16;
const SLOTS: u32 = 256;
/// Slots below this are written by kernels, and the others by the host.
const FIRST_HOST_SLOT: u32 = 48;
const UNIFORM_STRIDE: usize = 256;
const MAX_UNIFORMS: usize = 256;
const UNIFORMS_PER_KERNEL: usize = 12;
/// A batch goes once it has this many dispatches, so that the device works while the host records the next.
const BATCH_DISPATCHES: usize = 96;

#[derive(Clone, Copy)]
pub(crate) enum Launch {
    Groups(usize),
    /// As many as a kernel has put in this slot.
    Slot(u32),
}

impl Launch {
    pub const ONCE: Self = Self::Groups(1);

    /// A lane for each of `count` items.
    pub fn items(count: usize) -> Self {
        Self::Groups(count.div_ceil(LANES))
    }
}

/// What stops a dispatch.
#[derive(Clone, Copy)]
pub(crate) enum Gate {
    Halt,
    HaltOrConvergence,
}

struct CachedGroup {
    group: wgpu::BindGroup,
    /// Each says whether one of its buffers is still in use.
    watches: Vec<Box<dyn Fn() -> bool + Send + Sync>>,
}

pub(crate) struct Work {
    pub gpu: Gpu,
    pub gate: Gate,
    /// What the device has measured, up to the last wait.
    pub spans: Vec<Span>,
    stage: &'static str,
    /// The control block: its flags, and then the slots.
    control: SlotCache,
    launches: Buffer,
    uniforms: SlotCache,
    next_slot: u32,
    batch: Batch,
    /// Whether the table of launches will have all that the host has put in the control block.
    is_refreshed: bool,
    groups: FxHashMap<(&'static str, Vec<u64>), CachedGroup>,
    timer: Timer,
    /// Recording never fails; the next wait does.
    failure: Option<Error>,
}

impl Work {
    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        use wgpu::BufferUsages as Usage;
        let size = SIZE_BYTES as usize;
        let slots = SLOTS as usize;
        Ok(Self {
            gpu: gpu.clone(),
            gate: Gate::Halt,
            spans: Vec::new(),
            stage: "",
            control: SlotCache::new(
                Buffer::new(gpu, "dispatch sizes", size, 1 + slots)?,
                1 + FIRST_HOST_SLOT,
            ),
            launches: Buffer::with_usage(
                gpu,
                "dispatch sizes",
                size,
                2 * slots,
                Usage::STORAGE | Usage::INDIRECT,
            )?,
            uniforms: SlotCache::new(
                Buffer::with_usage(gpu, "uniforms", UNIFORM_STRIDE, MAX_UNIFORMS, Usage::UNIFORM)?,
                0,
            ),
            next_slot: 0,
            batch: Batch::new(gpu)?,
            is_refreshed: false,
            groups: FxHashMap::default(),
            timer: Timer::new(gpu)?,
            failure: None,
        })
    }

    /// An empty array, to be fitted or grown.
    pub fn array(&self, purpose: &'static str, stride: usize) -> Result<Buffer, Error> {
        Buffer::new(&self.gpu, purpose, stride, 0)
    }

    /// The first of `count` slots for kernels to write sizes to.
    pub fn reserve_slots(&mut self, count: u32) -> u32 {
        self.next_slot += count;
        assert!(self.next_slot <= FIRST_HOST_SLOT, "too many sizes are left to the device");
        self.next_slot - count
    }

    /// Puts the time of what follows down to `stage`.
    pub fn begin(&mut self, stage: &'static str) {
        self.stage = stage;
    }

    /// Each of the kernel's variables takes the first binding of its name.
    pub fn run(&mut self, kernel: &'static str, launch: Launch, bindings: &[&Bindings]) {
        self.make_room();
        let slot = match launch {
            Launch::Groups(0) => return,
            Launch::Groups(count) => {
                let size =
                    [1, (count as u32).min(GROUPS_PER_ROW), (count as u32).div_ceil(GROUPS_PER_ROW), 0];
                if size[2] > u16::MAX.into() {
                    self.failure.get_or_insert(Error::Device(
                        "the scene needs more threads than a GPU can start at once".into(),
                    ));
                }
                self.control.slot_of(bytemuck::bytes_of(&size)) - 1
            }
            Launch::Slot(slot) => slot,
        };
        if !self.is_refreshed {
            self.decide("gates.refresh", &[]);
        }
        self.record(kernel, Some(self.gate as u32 * SLOTS + slot), bindings);
    }

    /// Runs one workgroup of a kernel that may write the control block, and ends with `refresh_gates`. No gate stops it.
    pub fn decide(&mut self, kernel: &'static str, bindings: &[&Bindings]) {
        if !self.uniforms.has_room_for(UNIFORMS_PER_KERNEL) {
            self.make_room();
        }
        self.record(kernel, None, &[bindings, &[&bind![launches: self.launches]]].concat());
        self.is_refreshed = true;
    }

    /// Submits the batch if it is full, or if the slots for one more dispatch are taken.
    fn make_room(&mut self) {
        let has_slots = self.control.has_room_for(1) && self.uniforms.has_room_for(UNIFORMS_PER_KERNEL);
        if !has_slots || self.batch.dispatches() >= BATCH_DISPATCHES {
            self.submit();
        }
        if !has_slots {
            self.control.clear();
            self.uniforms.clear();
        }
    }

    /// Ends a halt.
    pub fn resume(&mut self) {
        self.upload(&self.control.buffer.clone(), 0, &[0u32]);
        self.is_refreshed = false;
    }

    /// Writes from the buffer's item `first` on, after all that has been recorded.
    pub fn upload<T: Pod>(&mut self, buffer: &Buffer, first: usize, values: &[T]) {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let offset = (first * buffer.stride()) as u64;
        self.gpu.count(|traffic| traffic.bytes_written += bytes.len() as u64);
        if !self.batch.can_carry(bytes.len()) {
            self.submit();
            let outcome = self.gpu.guarded(|_| self.gpu.queue().write_buffer(buffer.raw(), offset, bytes));
            self.note(outcome);
        } else if !bytes.is_empty() {
            self.batch.carry(bytes, buffer, offset);
        }
    }

    /// A buffer on the device with the first `count` items, as the work so far leaves them.
    pub fn snapshot(&mut self, buffer: &Buffer, count: usize) -> Result<Buffer, Error> {
        let copy = Buffer::new(&self.gpu, "a saved state", buffer.stride(), count)?;
        if count > 0 {
            self.batch.copy(buffer, &copy, (count * buffer.stride()) as u64);
        }
        Ok(copy)
    }

    /// Makes room for `count` items, and keeps the contents.
    pub fn grow(&mut self, buffer: &mut Buffer, count: usize) -> Result<(), Error> {
        if count > buffer.capacity() {
            let old = std::mem::replace(buffer, buffer.larger(count)?);
            self.batch.copy(&old, buffer, old.raw().size());
        }
        Ok(())
    }

    pub fn submit(&mut self) {
        if !self.batch.is_empty() {
            self.send(|work, encoder| work.gpu.submit(encoder));
        }
    }

    /// Submits what is left, and says whether anything has failed.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.submit();
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Waits for all the work so far. Returns `parts` as it left them, and whether it halted.
    pub fn wait(&mut self, parts: &[Part], cancel: &AtomicBool) -> Result<(Received, bool), Error> {
        let download = self.send(|work, mut encoder| {
            work.timer.resolve(&mut encoder);
            let control = [(&work.control.buffer, 0..1), work.timer.part()];
            let bytes: usize = control.iter().map(|(buffer, items)| items.len() * buffer.stride()).sum();
            work.gpu.count(|traffic| traffic.control_bytes_read += bytes as u64);
            Download::after(&work.gpu, encoder, &[parts, &control].concat())
        });
        self.flush()?;
        self.groups.retain(|_, cached| cached.watches.iter().all(|is_in_use| is_in_use()));
        let received = download.expect("nothing has failed").wait(cancel)?;
        self.timer.finish(&received.items(parts.len() + 1), &mut self.spans);
        let halted = received.first::<u32>(parts.len()) != 0;
        Ok((received, halted))
    }

    /// Encodes the batch, for `submit` to finish and submit. Does nothing after a failure.
    fn send<T>(&mut self, submit: impl FnOnce(&Self, wgpu::CommandEncoder) -> T) -> Option<T> {
        let gpu = self.gpu.clone();
        let outcome = self.failure.is_none().then(|| {
            gpu.guarded(|_| {
                self.uniforms.send(&gpu);
                self.control.send(&gpu);
                let encoder = self.batch.encode(&gpu, &self.launches, &mut self.timer);
                submit(self, encoder)
            })
        });
        self.batch.clear();
        self.is_refreshed = false;
        self.note(outcome?)
    }

    fn note<T>(&mut self, outcome: Result<T, Error>) -> Option<T> {
        outcome.map_err(|error| self.failure.get_or_insert(error)).ok()
    }

    fn record(&mut self, name: &'static str, entry: Option<u32>, bindings: &[&Bindings]) {
        #[cfg(test)]
        if !self.gpu.0.dispatch_log.lets_run(name) {
            return;
        }
        let Some(kernel) = self.note(self.gpu.kernel(name)) else { return };
        let mut buffers = Vec::new();
        let mut uniforms = Vec::new();
        let ring = self.uniforms.buffer.clone();
        for variable in &kernel.variables {
            match bindings.iter().copied().flatten().find(|(name, _)| *name == variable.name) {
                Some((_, Resource::Storage(buffer))) => {
                    let fits = variable.stride.is_none_or(|stride| buffer.holds_items_of(stride as usize));
                    assert!(fits, "`{}` in {name} has items of another size", variable.name);
                    buffers.push(buffer);
                }
                Some((_, Resource::Uniform(bytes))) => {
                    assert_eq!(
                        bytes.len(),
                        variable.size as usize,
                        "the size of `{}` in {name}",
                        variable.name
                    );
                    uniforms.push(UNIFORM_STRIDE as u32 * self.uniforms.slot_of(bytes));
                    buffers.push(&ring);
                }
                None if variable.name == "control" => buffers.push(&self.control.buffer),
                None => panic!("nothing is bound to `{}` in {name}", variable.name),
            }
        }
        let key = (name, buffers.iter().map(|buffer| buffer.id()).collect());
        let group = if let Some(cached) = self.groups.get(&key) {
            cached.group.clone()
        } else {
            let bound = self.gpu.guarded(|device| kernel.bind(device, &buffers));
            let watches = buffers.iter().map(|buffer| Box::new(buffer.watch()) as _).collect();
            let Some(group) = self.note(bound) else { return };
            self.groups.insert(key, CachedGroup { group: group.clone(), watches });
            group
        };
        self.batch.dispatch(Dispatch { stage: self.stage, kernel, group, uniforms, entry });
    }
}
