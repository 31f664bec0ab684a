//! What a step's tasks ask of the machine that runs them.

use super::{Manifest, Step};

const MEBIBYTE: u64 = 1 << 20;
/// Unless `--threads` says otherwise. A task that asks for more waits longer for a machine than it gains.
const MOST_CORES: usize = 8;
/// The plan may be 1.5 times too low, and a task's budget is 70% of what it was given.
const MARGIN: f64 = 1.5 / 0.7;
/// What a task asks for at least, so that an inflow has room to grow.
const LEAST_BYTES: u64 = 2048 * MEBIBYTE;
/// The program itself, and the frames on their way to the cache.
const PROGRAM_BYTES: u64 = 512 * MEBIBYTE;
/// A graphics driver and its pictures, which a software driver keeps in main memory.
const DRAWING_BYTES: u64 = 1024 * MEBIBYTE;
/// A variant's picture and its place on the contact sheet.
const VARIANT_BYTES: u64 = 2 * MEBIBYTE;

/// What the plans of a job's variants say, at the most.
#[derive(Clone, Copy, Default)]
pub struct Estimate {
    pub bytes: u64,
    /// Whether `--device` or a node asks for one.
    pub needs_gpu: bool,
}

#[derive(Clone, Copy)]
pub struct Requirements {
    pub cores: usize,
    pub memory_mebibytes: u64,
    pub needs_gpu: bool,
    pub gpu_mebibytes: Option<u64>,
}

impl Requirements {
    pub fn of(step: Step, manifest: &Manifest, estimate: Estimate) -> Self {
        if step == Step::Gather {
            let bytes = PROGRAM_BYTES + VARIANT_BYTES * manifest.wedge.sweep.count() as u64;
            return Self {
                cores: 1,
                memory_mebibytes: bytes / MEBIBYTE,
                needs_gpu: false,
                gpu_mebibytes: None,
            };
        }
        let options = &manifest.options;
        let cores_here = std::thread::available_parallelism().map_or(1, usize::from);
        // The later steps simulate whatever the cache has lost, so they need what a bake does.
        let simulating = match options.memory() {
            Some(budget) => budget + PROGRAM_BYTES,
            None => ((estimate.bytes as f64 * MARGIN) as u64).max(LEAST_BYTES),
        };
        let drawing = if manifest.wedge.draws(step.outputs()) { DRAWING_BYTES } else { 0 };
        Self {
            cores: options.threads().unwrap_or(cores_here.min(MOST_CORES)),
            memory_mebibytes: (simulating + drawing).div_ceil(MEBIBYTE),
            needs_gpu: estimate.needs_gpu,
            gpu_mebibytes: options
                .gpu_memory()
                .filter(|_| estimate.needs_gpu)
                .map(|bytes| bytes.div_ceil(MEBIBYTE)),
        }
    }
}
