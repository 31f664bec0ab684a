//! The process that runs the checks. It reports on standard output, a JSON message a line.

use std::io::Write;

use flotsam_gpu::selftest::{self, Check, Depth, Subject, Workload};
use flotsam_gpu::{Gpu, all_adapters};
use flotsam_sim::Error;
use serde::{Deserialize, Serialize};

use super::AdapterIdentity;

/// A wrong kernel can ask for absurd buffers. The checks need a fraction of this.
const MOST_GPU_BYTES: u64 = 2 << 30;

#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    /// What it does next. If it says no more, that is where it stopped.
    Began(String),
    Checked(CheckResult),
    Measured {
        workload: String,
        speeds: CostModel,
    },
    /// The adapter could not be opened, which says nothing about its results.
    Unavailable(String),
    Failed(String),
    Done,
}

/// A check, as `--json` prints it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: String,
    pub passed: bool,
    pub cpu_seconds: f64,
    pub gpu_seconds: f64,
    /// `None` if the results cannot be compared at all.
    pub difference: Option<f32>,
    pub tolerance: f32,
    pub fault: Option<String>,
}

impl From<Check> for CheckResult {
    fn from(check: Check) -> Self {
        Self {
            passed: check.has_passed(),
            name: check.name,
            cpu_seconds: check.cpu_seconds,
            gpu_seconds: check.gpu_seconds,
            difference: Some(check.error).filter(|error| error.is_finite()),
            tolerance: check.tolerance,
            fault: check.fault,
        }
    }
}

/// The time of a step of one workload. On each device, seconds = fixed + per item × items.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CostModel {
    pub cpu_fixed: f64,
    pub cpu_per_item: f64,
    pub gpu_fixed: f64,
    pub gpu_per_item: f64,
}

impl CostModel {
    pub fn cpu_seconds(&self, items: f64) -> f64 {
        self.cpu_fixed + self.cpu_per_item * items
    }

    pub fn gpu_seconds(&self, items: f64) -> f64 {
        self.gpu_fixed + self.gpu_per_item * items
    }

    /// The items from which the GPU is always the faster, if it ever is.
    pub fn break_even(&self) -> Option<f64> {
        let gain = self.cpu_per_item - self.gpu_per_item;
        (gain > 0.0).then(|| ((self.gpu_fixed - self.cpu_fixed) / gain).max(0.0))
    }
}

fn send(message: Message) {
    let line = serde_json::to_string(&message).expect("a message is plain data");
    writeln!(std::io::stdout(), "{line}").ok();
}

/// Tests the adapter whose [`AdapterIdentity`] has `key`.
pub fn run(key: &str, depth: Depth) {
    // Its input closes when the process that waits for it ends, however that ends.
    std::thread::spawn(|| {
        std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).ok();
        std::process::exit(1);
    });
    send(Message::Began("opening the device".into()));
    let adapter =
        all_adapters().into_iter().find(|adapter| AdapterIdentity::of(&adapter.get_info()).key == key);
    let Some(adapter) = adapter else {
        return send(Message::Unavailable("a second process does not find it".into()));
    };
    let is_software = adapter.get_info().device_type == wgpu::DeviceType::Cpu;
    send(match Gpu::open(&adapter).map(|gpu| examine(&gpu, depth, is_software)) {
        Ok(Ok(())) => Message::Done,
        Ok(Err(error)) => Message::Failed(error.to_string()),
        Err(error) => Message::Unavailable(error.to_string()),
    });
}

fn examine(gpu: &Gpu, depth: Depth, is_software: bool) -> Result<(), Error> {
    gpu.limit_memory(MOST_GPU_BYTES);
    selftest::compile(gpu, |file| send(Message::Began(format!("compiling {file}.wgsl"))))?;
    send(Message::Began("recording the CPU's steps".into()));
    let mut has_passed = true;
    for subject in Subject::all(depth)? {
        send(Message::Began(subject.name.into()));
        for check in subject.check(gpu) {
            has_passed &= check.has_passed();
            send(Message::Checked(check.into()));
        }
        if !has_passed && depth == Depth::Short {
            break;
        }
    }
    // A wrong GPU's speed is of no interest.
    for workload in Workload::ALL.into_iter().filter(|_| has_passed) {
        send(Message::Began(format!("timing: {}", workload.name())));
        let selftest::Costs { cpu, gpu } = workload.measure(gpu, is_software)?;
        let speeds = CostModel {
            cpu_fixed: cpu.fixed,
            cpu_per_item: cpu.per_item,
            gpu_fixed: gpu.fixed,
            gpu_per_item: gpu.per_item,
        };
        send(Message::Measured { workload: workload.name().into(), speeds });
    }
    Ok(())
}
