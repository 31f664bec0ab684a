//! Reading buffers back. The copy is queued at once, and whoever needs it waits later.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use bytemuck::Pod;
use flotsam_sim::Error;

use super::gpu::lock;
use super::{Buffer, Gpu};

/// A wait inside wgpu holds up others that submit, and one with a timeout panics if another thread tidies the queue
/// meanwhile. So a thread looks: without a pause at first, and then this often.
const EAGERNESS: Duration = Duration::from_micros(300);
const PAUSE: Duration = Duration::from_micros(150);
const MOST_SPARE_BUFFERS: usize = 6;

/// Some of a buffer's items.
pub(crate) type Part<'a> = (&'a Buffer, Range<usize>);

pub(crate) struct Download {
    gpu: Gpu,
    staging: wgpu::Buffer,
    /// Where each part is in it.
    places: Vec<Range<usize>>,
    mapped: Receiver<Result<(), wgpu::BufferAsyncError>>,
}

/// The parts of a download.
pub(crate) struct Received(Vec<Vec<u8>>);

impl Received {
    pub fn items<T: Pod>(&self, part: usize) -> Vec<T> {
        bytemuck::pod_collect_to_vec(&self.0[part])
    }

    pub fn first<T: Pod>(&self, part: usize) -> T {
        bytemuck::pod_read_unaligned(&self.0[part][..size_of::<T>()])
    }
}

impl Download {
    /// Copies `parts` as they will be after all that has been submitted.
    pub fn start(gpu: &Gpu, parts: &[Part]) -> Result<Self, Error> {
        let mut end = 0;
        let place = |(buffer, items): &Part| {
            end += items.len() * buffer.stride();
            end - items.len() * buffer.stride()..end
        };
        let places: Vec<_> = parts.iter().map(place).collect();
        gpu.count(|traffic| traffic.bytes_read += end as u64);
        gpu.guarded(|device| {
            let staging = staging_buffer(gpu, end as u64);
            let mut encoder = device.create_command_encoder(&Default::default());
            for ((buffer, items), place) in parts.iter().zip(&places) {
                let from = (items.start * buffer.stride()) as u64;
                encoder.copy_buffer_to_buffer(
                    buffer.raw(),
                    from,
                    &staging,
                    place.start as u64,
                    place.len() as u64,
                );
            }
            gpu.queue().submit([encoder.finish()]);
            let (sender, mapped) = channel();
            staging.map_async(wgpu::MapMode::Read, .., move |outcome| drop(sender.send(outcome)));
            Self { gpu: gpu.clone(), staging, places, mapped }
        })
    }

    pub fn wait(self, cancel: &AtomicBool) -> Result<Received, Error> {
        let gpu = &self.gpu;
        gpu.count(|traffic| traffic.waits += 1);
        let began = Instant::now();
        loop {
            let polled = gpu.guarded(|device| device.poll(wgpu::PollType::Poll))?;
            let pause = if began.elapsed() < EAGERNESS { Duration::ZERO } else { PAUSE };
            match (polled, self.mapped.recv_timeout(pause)) {
                (_, Ok(Ok(()))) => break,
                (Ok(_), Err(RecvTimeoutError::Timeout)) if cancel.load(Ordering::Relaxed) => {
                    return Err(Error::Cancelled);
                }
                (Ok(_), Err(RecvTimeoutError::Timeout)) => std::thread::yield_now(),
                _ => return Err(gpu.lost("")),
            }
        }
        let parts = gpu.guarded(|_| {
            let bytes = self.staging.get_mapped_range(..).ok()?;
            let parts = self.places.iter().map(|place| bytes[place.clone()].to_vec()).collect();
            drop(bytes);
            self.staging.unmap();
            Some(parts)
        })?;
        let mut spare = lock(&gpu.0.staging);
        spare.insert(0, self.staging);
        spare.truncate(MOST_SPARE_BUFFERS);
        parts.map(Received).ok_or_else(|| gpu.lost(""))
    }
}

fn staging_buffer(gpu: &Gpu, bytes: u64) -> wgpu::Buffer {
    let size =
        (bytes + bytes / 8).next_multiple_of(1 << 14).min(gpu.device().limits().max_buffer_size).max(bytes);
    let mut spare = lock(&gpu.0.staging);
    match spare.iter().position(|buffer| (bytes..=2 * size).contains(&buffer.size())) {
        Some(index) => spare.remove(index),
        None => gpu.device().create_buffer(&wgpu::BufferDescriptor {
            label: Some("read-back"),
            size,
            usage: wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ,
            mapped_at_creation: false,
        }),
    }
}
