//! Times the dam break on the GPU, at the resolutions given or else at those that suit the adapter.

use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use flotsam_graph::{Device, Lane, Phase, Resources};
use flotsam_nodes::Graphics;
use flotsam_tests::{Run, resources_with};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PROJECT: &str = "projects/bench/dam_flip.ron";

fn main() -> Result<(), Box<dyn Error>> {
    let graphics = Arc::new(Graphics::default());
    let adapter =
        resources_with(Device::Gpu, graphics.clone()).adapter().ok_or("no graphics adapter was found")?;
    println!("{} ({})", adapter.name, adapter.driver);
    if adapter.is_software {
        println!("This is a software adapter. Its figures say nothing about real GPUs.");
    }
    let asked =
        std::env::args().skip(1).map(|word| word.parse().map_err(|_| format!("`{word}` is no resolution")));
    let mut resolutions: Vec<u32> = asked.collect::<Result<_, _>>()?;
    if resolutions.is_empty() {
        resolutions = if adapter.is_software { vec![32, 64] } else { vec![64, 128, 256] };
    }
    // Compiles the kernels, which is done once and not for each frame.
    Run::on(&resources_with(Device::Gpu, graphics.clone()), PROJECT, &[("res", "16".into())])?.go_to(12)?;
    resolutions
        .into_iter()
        .try_for_each(|res| measure(&resources_with(Device::Gpu, graphics.clone()), &graphics, res))
}

fn measure(resources: &Resources, graphics: &Graphics, res: u32) -> Result<(), Box<dyn Error>> {
    let mut run = Run::on(resources, PROJECT, &[("res", res.to_string())])?;
    let gpu = graphics.gpu()?;
    let timeline = run.program.plan().timeline;
    run.go_to(timeline.start)?;
    let before = gpu.traffic();
    let began = Instant::now();
    run.go_to(timeline.end)?;
    let seconds = began.elapsed().as_secs_f64();
    let after = gpu.traffic();
    let steps = run.runner.stats.steps as f64;
    let frames = f64::from(timeline.end - timeline.start);
    println!(
        "\nres={res}: {} particles, {:.2} frames/s, {:.1} substeps a frame, {:.0} MB on the GPU at most",
        run.records[0].1.particles(),
        frames / seconds,
        steps / frames,
        after.peak_memory as f64 / 1e6
    );
    println!(
        "  a substep takes {:.2} ms, waits {:.2} times, reads back {:.0} bytes and sends {:.0}",
        1e3 * seconds / steps,
        (after.waits - before.waits) as f64 / steps,
        (after.bytes_read - before.bytes_read) as f64 / steps,
        (after.bytes_written - before.bytes_written) as f64 / steps
    );
    let stages = run.program.pipeline(None, run.runner.cache()).stages;
    for stage in stages.iter().filter(|stage| stage.placement.lane == Lane::Gpu && stage.phase == Phase::Step)
    {
        if let Some(seconds) = stage.seconds {
            println!("  {:18} {:8.2} ms a frame, lately", stage.name, 1e3 * seconds);
        }
    }
    Ok(())
}
