//! The scenes of `projects/bench` at real sizes, on both devices.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flotsam_graph::{
    Cache, Device, Diagnostic, Document, Event, Files, Memo, Program, Purpose, Request, Role, Runner,
    apply_override, compile,
};
use serde::Serialize;

use crate::machine::{self, GpuTrust};

/// A device stops after the frame in which it has spent this long. The two are compared on the frames that
/// both made.
const SECONDS_EACH: f64 = 10.0;
/// The next size takes about 16 times as long, so it is left out once a frame takes longer than this.
const SLOWEST_FRAME_SECONDS: f64 = 2.0;

struct Scene {
    name: &'static str,
    text: &'static str,
    control: &'static str,
    sizes: &'static [u32],
}

const SCENES: [Scene; 3] = [
    Scene {
        name: "dam_flip",
        text: include_str!("../../../../projects/bench/dam_flip.ron"),
        control: "res",
        sizes: &[64, 128, 256],
    },
    Scene {
        name: "dam_sph",
        text: include_str!("../../../../projects/bench/dam_sph.ron"),
        control: "per_metre",
        sizes: &[46, 92],
    },
    Scene {
        name: "plume",
        text: include_str!("../../../../projects/bench/plume.ron"),
        control: "res",
        sizes: &[64, 128, 256],
    },
];

#[derive(Debug, Default, Serialize)]
pub struct Benchmark {
    pub name: String,
    pub particles: u64,
    /// How many were timed, after the first. The seconds are for all of them.
    pub frames: usize,
    pub cpu_seconds: f64,
    pub gpu_seconds: f64,
    pub gpu_bytes: u64,
    /// The means over the GPU's substeps.
    pub dispatches: f64,
    pub submissions: f64,
    pub waits: f64,
    /// Why it was not timed.
    pub skipped: Option<String>,
}

/// One device's run.
#[derive(Default)]
struct Timings {
    /// The solver's time up to the end of each frame.
    seconds: Vec<f64>,
    particles: u64,
    gpu_bytes: u64,
    /// The dispatches, submissions and waits of a substep.
    per_step: [f64; 3],
}

/// `began` hears the name of each benchmark. This fails only if it is cancelled.
pub fn run(cancel: &AtomicBool, mut began: impl FnMut(&str)) -> Result<Vec<Benchmark>, Diagnostic> {
    let mut all = Vec::new();
    for scene in &SCENES {
        let mut skip_reason = None;
        for &size in scene.sizes {
            let name = format!("{}, {} = {size}", scene.name, scene.control);
            let outcome = match skip_reason.clone() {
                Some(why) => Err(why),
                None => {
                    began(&name);
                    compare(scene, size, cancel).map_err(|error| error.message().to_owned())
                }
            };
            if cancel.load(Ordering::Relaxed) {
                return Err(Diagnostic::error("cancelled"));
            }
            let benchmark =
                outcome.unwrap_or_else(|why| Benchmark { skipped: Some(why), ..Benchmark::default() });
            if benchmark.cpu_seconds.max(benchmark.gpu_seconds)
                > SLOWEST_FRAME_SECONDS * benchmark.frames as f64
            {
                skip_reason = Some("a frame of a smaller size took too long".to_owned());
            }
            all.push(Benchmark { name, ..benchmark });
        }
    }
    Ok(all)
}

fn compare(scene: &Scene, size: u32, cancel: &AtomicBool) -> Result<Benchmark, Diagnostic> {
    let gpu = time(scene, size, Device::Gpu, usize::MAX, cancel)?;
    let cpu = time(scene, size, Device::Cpu, gpu.seconds.len(), cancel)?;
    let frames = cpu.seconds.len();
    let [dispatches, submissions, waits] = gpu.per_step;
    Ok(Benchmark {
        dispatches,
        submissions,
        waits,
        particles: cpu.particles,
        frames,
        cpu_seconds: cpu.seconds[frames - 1],
        gpu_seconds: gpu.seconds[frames - 1],
        gpu_bytes: gpu.gpu_bytes,
        ..Benchmark::default()
    })
}

fn time(
    scene: &Scene,
    size: u32,
    device: Device,
    most_frames: usize,
    cancel: &AtomicBool,
) -> Result<Timings, Diagnostic> {
    let (resources, graphics) = GpuTrust::default().resources(machine::memory_budget(), device, None);
    let registry = flotsam_nodes::registry();
    let mut document = Document::parse(scene.text, None)?;
    apply_override(&mut document, &registry, scene.control, &size.to_string())?;
    let plan = compile(&document, &registry, &mut Files::default()).plan.expect("a benchmark has no errors");
    let program = Program::new(plan, &mut Memo::default(), &resources, cancel)?;
    let gpu = (device == Device::Gpu)
        .then(|| graphics.gpu())
        .transpose()
        .map_err(|error| Diagnostic::error(error.to_string()))?;
    if let Some(gpu) = &gpu {
        flotsam_gpu::selftest::compile(gpu, |_| {}).map_err(|error| Diagnostic::error(error.to_string()))?;
    }

    let timeline = program.plan().timeline;
    let mut runner = Runner::new(Arc::new(Cache::new(0, None)));
    let mut timings = Timings::default();
    let mut make = |frame: i32| {
        let request = Request::new(program.plan().with_role(Role::Simulation), frame..=frame, Purpose::Play);
        runner.run(&program, &request, cancel, &mut |event| {
            if let Event::Frame(_, records) = event {
                timings.particles = records.iter().map(|(_, record)| record.particles()).sum();
            }
            Ok(())
        })?;
        Ok::<_, Diagnostic>(runner.stats.seconds)
    };
    let setting_up = make(timeline.start)?;
    let traffic = || gpu.as_ref().map(|gpu| gpu.traffic()).unwrap_or_default();
    let before = traffic();
    for frame in (timeline.start + 1..=timeline.end).take(most_frames) {
        let spent = make(frame)? - setting_up;
        timings.seconds.push(spent);
        if spent > SECONDS_EACH {
            break;
        }
    }
    let after = traffic();
    let counts = [
        after.dispatches - before.dispatches,
        after.submissions - before.submissions,
        after.waits - before.waits,
    ];
    timings.per_step = counts.map(|count| count as f64 / runner.stats.steps as f64);
    timings.gpu_bytes = after.peak_memory;
    Ok(timings)
}
