//! Records dispatches, and submits them in short batches.
//!
//! Every dispatch is indirect, through a table that the device rewrites. So a kernel can size later
//! ones, end a loop or halt all that follows, and the host need not wait to find out.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytemuck::Pod;
use flotsam_sim::{Error, Span};
use rustc_hash::FxHashMap;

use super::bindings::Resource;
use super::download::Received;
use super::kernel::Kernel;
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
/// The bytes of a dispatch's size, and of the flags before the first in the control block.
const SIZE_BYTES: u32 = 16;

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

struct Dispatch {
    kernel: Arc<Kernel>,
    group: wgpu::BindGroup,
    uniforms: Vec<u32>,
    /// The entry of the table; `None` for one workgroup that nothing stops.
    entry: Option<u32>,
}

struct CachedGroup {
    group: wgpu::BindGroup,
    /// Each says whether one of its buffers is still in use.
    watches: Vec<Box<dyn Fn() -> bool + Send>>,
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
    batch: Vec<Dispatch>,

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
            batch: Vec::new(),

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
        self.submit();
        self.stage = stage;
    }

    /// Each of the kernel's variables takes the first binding of its name.
    pub fn run(&mut self, kernel: &'static str, launch: Launch, bindings: &[&Bindings]) {
        if !(self.control.has_room_for(1) && self.uniforms.has_room_for(UNIFORMS_PER_KERNEL)) {
            self.submit();
            self.control.clear();
            self.uniforms.clear();
        }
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
        if self.batch.is_empty() {
            self.refresh();
        }
        self.record(kernel, Some(self.gate as u32 * SLOTS + slot), bindings);
    }

    /// Lets later dispatches see what kernels have written to the control block.
    pub fn refresh(&mut self) {
        self.record("gates.refresh", None, &[&bind![launches: self.launches]]);
    }

    /// Ends a halt.
    pub fn resume(&mut self) {
        self.upload(&self.control.buffer.clone(), 0, &[0u32]);
    }

    /// Writes from the buffer's item `first` on, after all that has been recorded.
    pub fn upload<T: Pod>(&mut self, buffer: &Buffer, first: usize, values: &[T]) {
        self.submit();
        let bytes: &[u8] = bytemuck::cast_slice(values);
        self.gpu.count(|traffic| traffic.bytes_written += bytes.len() as u64);
        let outcome = self.gpu.guarded(|_| {
            self.gpu.queue().write_buffer(buffer.raw(), (first * buffer.stride()) as u64, bytes)
        });
        self.note(outcome);
    }

    /// A buffer on the device with the first `count` items, as the work so far leaves them.
    pub fn snapshot(&mut self, buffer: &Buffer, count: usize) -> Result<Buffer, Error> {
        let copy = Buffer::new(&self.gpu, "a saved state", buffer.stride(), count)?;
        self.submit();
        if count > 0 {
            let bytes = (count * buffer.stride()) as u64;
            self.encode(|_, encoder| encoder.copy_buffer_to_buffer(buffer.raw(), 0, copy.raw(), 0, bytes));
        }
        Ok(copy)
    }

    /// Makes room for `count` items, and keeps the contents.
    pub fn grow(&mut self, buffer: &mut Buffer, count: usize) -> Result<(), Error> {
        if count > buffer.capacity() {
            let old = std::mem::replace(buffer, buffer.larger(count)?);
            self.submit();
            self.encode(|_, encoder| {
                encoder.copy_buffer_to_buffer(old.raw(), 0, buffer.raw(), 0, old.raw().size())
            });
        }
        Ok(())
    }

    pub fn submit(&mut self) {
        if self.batch.is_empty() {
            return;
        }
        self.encode(|work, encoder| {
            work.uniforms.send(&work.gpu);
            work.control.send(&work.gpu);
            let timestamp_writes = work.timer.time_pass(work.stage);
            let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
                label: Some(work.stage),
                timestamp_writes,
            });
            for dispatch in &work.batch {
                pass.set_pipeline(&dispatch.kernel.pipeline);
                pass.set_bind_group(0, &dispatch.group, &dispatch.uniforms);
                match dispatch.entry {
                    Some(entry) => {
                        pass.dispatch_workgroups_indirect(work.launches.raw(), (SIZE_BYTES * entry).into())
                    }
                    None => pass.dispatch_workgroups(1, 1, 1),
                }
            }
        });
        self.batch.clear();
    }

    /// Submits what is left, and says whether anything has failed.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.submit();
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Waits for all the work so far. Returns `parts` as it left them, and whether it halted.
    pub fn wait(&mut self, parts: &[Part], cancel: &AtomicBool) -> Result<(Received, bool), Error> {
        self.submit();
        self.encode(|work, encoder| work.timer.resolve(encoder));
        self.flush()?;
        self.groups.retain(|_, cached| cached.watches.iter().all(|is_in_use| is_in_use()));
        let control = [(&self.control.buffer, 0..1), self.timer.part()];
        let control_bytes: usize = control.iter().map(|(buffer, items)| items.len() * buffer.stride()).sum();
        self.gpu.count(|traffic| traffic.control_bytes_read += control_bytes as u64);
        let all = [parts, &control].concat();
        let received = Download::start(&self.gpu, &all)?.wait(cancel)?;
        self.timer.finish(&received.items(parts.len() + 1), &mut self.spans);
        let halted = received.first::<u32>(parts.len()) != 0;
        Ok((received, halted))
    }

    fn encode(&mut self, commands: impl FnOnce(&mut Self, &mut wgpu::CommandEncoder)) {
        if self.failure.is_none() {
            let gpu = self.gpu.clone();
            let outcome = gpu.guarded(|device| {
                let mut encoder = device.create_command_encoder(&Default::default());
                commands(self, &mut encoder);
                gpu.submit(encoder);
            });
            self.note(outcome);
        }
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
        self.batch.push(Dispatch { kernel, group, uniforms, entry });
    }
}
