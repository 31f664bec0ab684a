//! How fast a cached frame of a million particles loads, what it takes on disk, and whether a long bake's memory grows.

use std::sync::Arc;
use std::time::Instant;

use flotsam_graph::{Cache, Diagnostic, Evaluator, Event, Purpose, Request, Role, Runner};
use flotsam_tests::Run;

fn bake(run: &Run, cache: &Arc<Cache>, last: i32, mut at_frame: impl FnMut(i32)) -> Result<(), Diagnostic> {
    let request = Request::new(run.program.plan().with_role(Role::Simulation), 1..=last, Purpose::Bake);
    Runner::new(cache.clone()).run(&run.program, &request, &false.into(), &mut |event| {
        if let Event::Frame(frame, _) = event {
            at_frame(frame);
        }
        Ok(())
    })
}

/// On Linux.
fn resident_megabytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<f64>().ok()? / 1e3)
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Diagnostic> {
    let folder = tempfile::tempdir().expect("there is a place for temporary files");
    let cache = Arc::new(Cache::new(0, Some(folder.path().to_owned())));
    let long = Run::new("projects/duck.ron", &[])?;
    bake(&long, &cache, 1000, |frame| {
        if let Some(megabytes) = resident_megabytes().filter(|_| [50, 100, 250, 500, 1000].contains(&frame)) {
            println!("The duck at frame {frame}: {megabytes:.1} MB");
        }
    })?;

    // After the wave has broken, when velocities and ids are well mixed.
    let large = Run::new("projects/bench/dam_flip.ron", &[("res", "128".into())])?;
    let frame = 48;
    bake(&large, &cache, frame, |_| {})?;
    let program = &large.program;
    let simulation = large.program.plan().with_role(Role::Simulation)[0];
    let mut times = Vec::new();
    let mut particles = 0;
    for _ in 0..21 {
        let began = Instant::now();
        let record = program.cached(&cache, simulation, frame).expect("it was baked");
        particles = record.particles();
        Evaluator::default().evaluate(
            program,
            simulation,
            frame,
            &[(simulation, record)],
            &false.into(),
            &mut Vec::new(),
        )?;
        times.push(1e3 * began.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    let run = program.key(simulation, 1);
    let key = program.key(simulation, frame);
    let makers = std::fs::read_dir(folder.path().join("baked").join(run)).into_iter().flatten().flatten();
    let bytes: u64 = makers
        .filter_map(|entry| entry.path().join(format!("{key}.frame")).metadata().ok())
        .map(|metadata| metadata.len())
        .sum();
    println!("{particles} particles load in {:.1} ms, and at worst {:.1} ms", times[10], times[20]);
    println!("Their whole file has {:.2} bytes a particle", bytes as f64 / particles as f64);
    Ok(())
}
