//! Reading back more than one buffer may hold, and sharing a device with a window.

use std::sync::mpsc::channel;
use std::time::Duration;

use super::{gpu_or_skip, gpu_with, plain_gpu};
use crate::runtime::{Buffer, Work};
use crate::selftest::GO;

#[test]
fn a_download_may_be_larger_than_any_one_buffer() {
    const WORDS: usize = 1 << 15;
    let Some(_) = gpu_or_skip() else { return };
    let bytes = 4 * WORDS as u64;
    let limits =
        wgpu::Limits { max_buffer_size: bytes, max_storage_buffer_binding_size: bytes, ..Default::default() };
    let gpu = gpu_with(limits).unwrap();
    let mut work = Work::new(&gpu).unwrap();
    let buffer = Buffer::new(&gpu, "numbers", 4, WORDS).unwrap();
    let numbers: Vec<u32> = (0..WORDS as u32).collect();
    work.upload(&buffer, 0, &numbers);
    let ranges = [0..WORDS, 7..7, 5..WORDS - 9, 0..WORDS, 100..114, 3..4];
    let (received, _) = work.wait(&ranges.clone().map(|range| (&buffer, range)), &GO).unwrap();
    for (part, range) in ranges.into_iter().enumerate() {
        assert!(received.items::<u32>(part) == numbers[range], "part {part}");
    }
}

#[test]
fn nothing_is_submitted_during_a_pause() {
    let Some(_) = gpu_or_skip() else { return };
    let gpu = plain_gpu().unwrap();
    let (sender, submitted) = channel();
    let pause = gpu.pause();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            gpu.submit(gpu.device().create_command_encoder(&Default::default()));
            sender.send(()).unwrap();
        });
        let during = submitted.recv_timeout(Duration::from_millis(200));
        drop(pause);
        assert!(during.is_err() && submitted.recv().is_ok());
    });
}
