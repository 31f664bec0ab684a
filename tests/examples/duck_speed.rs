//! Times simulating and meshing the duck, one after the other, against the time that it plays for.

use std::time::Instant;

use flotsam_graph::Diagnostic;
use flotsam_tests::Run;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Diagnostic> {
    let mut run = Run::new("projects/duck.ron", &[])?;
    let timeline = run.program.plan().timeline;
    let began = Instant::now();
    let mut meshing = 0.0;
    for frame in timeline.start..=timeline.end {
        run.go_to(frame)?;
        let simulated = Instant::now();
        run.shot()?;
        meshing += simulated.elapsed().as_secs_f64();
    }
    let spent = began.elapsed().as_secs_f64();
    let played = timeline.time(timeline.end);
    println!(
        "{} particles: {:.2} s simulating and {meshing:.2} s meshing for {played:.2} s, {:.2} times real \
         time",
        run.records[0].1.particles(),
        spent - meshing,
        played / spent
    );
    Ok(())
}
