//! The commands of one submission, in order.

use std::sync::Arc;

use flotsam_sim::Error;

use super::kernel::Kernel;
use super::timer::Timer;
use super::{Buffer, Gpu};

/// The bytes of a dispatch's size, and of the flags before the first in the control block.
pub(super) const SIZE_BYTES: u32 = 16;
/// The bytes of the uploads that can travel with one batch.
const PARCEL_BYTES: usize = 64 << 10;

pub(super) struct Dispatch {
    pub stage: &'static str,
    pub kernel: Arc<Kernel>,
    pub group: wgpu::BindGroup,
    pub uniforms: Vec<u32>,
    /// The entry of the table of launches; `None` for one workgroup that nothing stops.
    pub entry: Option<u32>,
}

struct Transfer {
    from: wgpu::Buffer,
    from_byte: u64,
    to: wgpu::Buffer,
    to_byte: u64,
    bytes: u64,
}

enum Command {
    /// Dispatches of one stage.
    Pass(Vec<Dispatch>),
    Copy(Transfer),
}

pub(super) struct Batch {
    commands: Vec<Command>,
    dispatches: usize,
    /// A queue writes before it runs a submission. So small uploads go here first, and are copied on in their turn.
    parcel: Buffer,
    parcel_bytes: Vec<u8>,
}

impl Batch {
    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        let parcel = Buffer::with_usage(gpu, "uploads", 1, PARCEL_BYTES, wgpu::BufferUsages::COPY_SRC)?;
        Ok(Self { commands: Vec::new(), dispatches: 0, parcel, parcel_bytes: Vec::new() })
    }

    pub fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }

    pub fn dispatches(&self) -> usize {
        self.dispatches
    }

    pub fn dispatch(&mut self, dispatch: Dispatch) {
        self.dispatches += 1;
        match self.commands.last_mut() {
            Some(Command::Pass(pass)) if pass[0].stage == dispatch.stage => pass.push(dispatch),
            _ => self.commands.push(Command::Pass(vec![dispatch])),
        }
    }

    /// Copies the first `bytes` of one buffer to the start of another.
    pub fn copy(&mut self, from: &Buffer, to: &Buffer, bytes: u64) {
        let [from, to] = [from, to].map(|buffer| buffer.raw().clone());
        self.commands.push(Command::Copy(Transfer { from, from_byte: 0, to, to_byte: 0, bytes }));
    }

    pub fn can_carry(&self, bytes: usize) -> bool {
        self.parcel_bytes.len() + bytes <= PARCEL_BYTES
    }

    pub fn carry(&mut self, bytes: &[u8], to: &Buffer, to_byte: u64) {
        self.commands.push(Command::Copy(Transfer {
            from: self.parcel.raw().clone(),
            from_byte: self.parcel_bytes.len() as u64,
            to: to.raw().clone(),
            to_byte,
            bytes: bytes.len() as u64,
        }));
        self.parcel_bytes.extend_from_slice(bytes);
    }

    pub fn clear(&mut self) {
        self.commands.clear();
        self.parcel_bytes.clear();
        self.dispatches = 0;
    }

    pub fn encode(&self, gpu: &Gpu, launches: &Buffer, timer: &mut Timer) -> wgpu::CommandEncoder {
        gpu.count(|traffic| {
            traffic.dispatches += self.dispatches as u64;
            traffic.submissions += 1;
        });
        if !self.parcel_bytes.is_empty() {
            gpu.queue().write_buffer(self.parcel.raw(), 0, &self.parcel_bytes);
        }
        let mut encoder = gpu.device().create_command_encoder(&Default::default());
        for command in &self.commands {
            match command {
                Command::Pass(dispatches) => encode_pass(&mut encoder, dispatches, launches, timer),
                Command::Copy(Transfer { from, from_byte, to, to_byte, bytes }) => {
                    encoder.copy_buffer_to_buffer(from, *from_byte, to, *to_byte, *bytes);
                }
            }
        }
        encoder
    }
}

fn encode_pass(
    encoder: &mut wgpu::CommandEncoder,
    dispatches: &[Dispatch],
    launches: &Buffer,
    timer: &mut Timer,
) {
    let stage = dispatches[0].stage;
    let descriptor =
        wgpu::ComputePassDescriptor { label: Some(stage), timestamp_writes: timer.time_pass(stage) };
    let mut pass = encoder.begin_compute_pass(&descriptor);
    for dispatch in dispatches {
        pass.set_pipeline(&dispatch.kernel.pipeline);
        pass.set_bind_group(0, &dispatch.group, &dispatch.uniforms);
        match dispatch.entry {
            Some(entry) => pass.dispatch_workgroups_indirect(launches.raw(), (SIZE_BYTES * entry).into()),
            None => pass.dispatch_workgroups(1, 1, 1),
        }
    }
}
