//! Reading buffers back. The copy is queued at once, and whoever needs it waits later.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::time::{Duration, Instant};

use bytemuck::Pod;
use flotsam_sim::Error;

use super::gpu::lock;
use super::{Buffer, Gpu};

/// A wait inside wgpu holds up others that submit, and one with a timeout panics if another thread tidies the
/// queue meanwhile. So a thread polls, and does so without a pause for this long.
const SPIN_TIME: Duration = Duration::from_millis(3);
/// After that, it polls this often.
const POLL_INTERVAL: Duration = Duration::from_micros(150);
const MAX_SPARE_BUFFERS: usize = 6;
/// A larger download goes through several staging buffers, since drivers limit the size of one.
const MAX_STAGING_BYTES: u64 = 256 << 20;

/// Some of a buffer's items.
pub(crate) type Part<'a> = (&'a Buffer, Range<usize>);

pub(crate) struct Download {
    gpu: Gpu,
    /// The parts lie end to end across these. Each but the last holds `chunk_bytes` of them.
    staging: Vec<wgpu::Buffer>,
    chunk_bytes: usize,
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
        gpu.count(|traffic| traffic.submissions += 1);
        gpu.guarded(|device| Self::after(gpu, device.create_command_encoder(&Default::default()), parts))
    }

    /// Submits `encoder`, with the copies at its end. The caller guards against the driver's errors.
    pub(super) fn after(gpu: &Gpu, mut encoder: wgpu::CommandEncoder, parts: &[Part]) -> Self {
        let mut end = 0;
        let place = |(buffer, items): &Part| {
            end += items.len() * buffer.stride();
            end - items.len() * buffer.stride()..end
        };
        let places: Vec<_> = parts.iter().map(place).collect();
        gpu.count(|traffic| traffic.bytes_read += end as u64);
        let chunk_bytes = (MAX_STAGING_BYTES.min(gpu.device().limits().max_buffer_size) & !255) as usize;
        let staging: Vec<_> =
            pieces(0..end, chunk_bytes).map(|piece| staging_buffer(gpu, piece.bytes.len() as u64)).collect();
        for ((buffer, items), place) in parts.iter().zip(&places) {
            let mut from = (items.start * buffer.stride()) as u64;
            for Piece { chunk, bytes } in pieces(place.clone(), chunk_bytes) {
                let length = bytes.len() as u64;
                encoder.copy_buffer_to_buffer(
                    buffer.raw(),
                    from,
                    &staging[chunk],
                    bytes.start as u64,
                    length,
                );
                from += length;
            }
        }
        gpu.submit(encoder);
        let (sender, mapped) = channel();
        for buffer in &staging {
            let sender = sender.clone();
            buffer.map_async(wgpu::MapMode::Read, .., move |outcome| drop(sender.send(outcome)));
        }
        Self { gpu: gpu.clone(), staging, chunk_bytes, places, mapped }
    }

    pub fn wait(self, cancel: &AtomicBool) -> Result<Received, Error> {
        let gpu = &self.gpu;
        gpu.count(|traffic| traffic.waits += 1);
        let began = Instant::now();
        self.wait_for_mapping(began, cancel)?;
        let parts = gpu.guarded(|_| {
            let parts: Option<Vec<_>> =
                self.places.iter().map(|place| self.bytes_at(place.clone())).collect();
            self.staging.iter().for_each(wgpu::Buffer::unmap);
            parts
        })?;
        let mut spare = lock(&gpu.0.staging);
        spare.splice(..0, self.staging);
        spare.truncate(MAX_SPARE_BUFFERS);
        parts.map(Received).ok_or_else(|| gpu.lost("a buffer could not be read"))
    }

    /// Waits until every buffer's callback is gone. If a window's surface fails to configure, wgpu maps the buffers that
    /// are ready, but drops their callbacks uncalled.
    fn wait_for_mapping(&self, began: Instant, cancel: &AtomicBool) -> Result<(), Error> {
        loop {
            let polled = self.gpu.guarded(|device| device.poll(wgpu::PollType::Poll))?;
            match (self.mapped.try_recv(), polled) {
                (Err(TryRecvError::Disconnected), _) => return Ok(()),
                (Ok(Ok(())), _) => continue,
                (Ok(Err(error)), _) => return Err(self.gpu.lost(&error.to_string())),
                (_, Err(error)) => return Err(self.gpu.lost(&error.to_string())),
                (Err(TryRecvError::Empty), Ok(_)) => {}
            }
            if cancel.load(Ordering::Relaxed) {
                return Err(Error::Cancelled);
            }
            // On Windows only `sleep` has a fine timer. A wait on the channel would last a tick of 15.6 ms.
            if began.elapsed() < SPIN_TIME && !self.gpu.0.is_software {
                std::thread::yield_now()
            } else {
                std::thread::sleep(POLL_INTERVAL)
            }
        }
    }

    fn bytes_at(&self, place: Range<usize>) -> Option<Vec<u8>> {
        let mut part = Vec::with_capacity(place.len());
        for Piece { chunk, bytes } in pieces(place, self.chunk_bytes) {
            part.extend_from_slice(&self.staging[chunk].get_mapped_range(..).ok()?[bytes]);
        }
        Some(part)
    }
}

/// Some bytes of one staging buffer.
struct Piece {
    chunk: usize,
    bytes: Range<usize>,
}

/// Cuts `place` where one staging buffer ends and the next begins.
fn pieces(place: Range<usize>, chunk_bytes: usize) -> impl Iterator<Item = Piece> {
    let chunks = place.start / chunk_bytes..place.end.div_ceil(chunk_bytes);
    let piece = move |chunk: usize| {
        let start = chunk * chunk_bytes;
        Piece { chunk, bytes: place.start.saturating_sub(start)..(place.end - start).min(chunk_bytes) }
    };
    chunks.map(piece).filter(|piece| !piece.bytes.is_empty())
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::selftest::GO;

    #[test]
    fn a_buffer_is_read_though_its_callback_was_dropped() {
        let Some(gpu) = crate::tests::gpu_or_skip() else { return };
        let buffer = Buffer::new(&gpu, "number", 4, 1).unwrap();
        gpu.queue().write_buffer(buffer.raw(), 0, &7u32.to_ne_bytes());
        let download = Download::start(&gpu, &[(&buffer, 0..1)]).unwrap();
        download.wait_for_mapping(Instant::now(), &GO).unwrap();
        let silent = Download { mapped: channel().1, ..download };
        assert_eq!(silent.wait(&GO).unwrap().first::<u32>(0), 7);
        assert!(!gpu.is_lost());
    }
}
