//! Bakes one second of a heavy duck, prints its height, and exports it as USD.
//!
//! From the repository's root: `cargo run -p flotsam-jobs --example bake`

use flotsam_graph::Diagnostic;
use flotsam_jobs::{BakeOptions, Failure, Job, Listener, Progress, Project, Scope, Settings};

struct Log;

impl Listener for Log {
    fn diagnostic(&mut self, diagnostic: Diagnostic) {
        eprintln!("{diagnostic}");
    }

    fn progress(&mut self, progress: Progress) {
        if let Progress::Started { verb, frames } = progress {
            eprintln!("{verb} {frames} frames");
        }
    }
}

fn main() -> Result<(), Failure> {
    let mut project = Project::open("projects/duck.ron", Settings::default())?;
    project.set("density", "600")?;
    let scope = Scope { frames: Some(1..=24), node: None };
    let mut job = Job::new(&project, &scope, &mut Log)?;

    let baked = job.bake(&BakeOptions { reads_probes: true, ..BakeOptions::default() }, &mut Log)?;
    for (time, height) in baked.readings.series("height") {
        println!("{time:.3} s: {height:.3} m");
    }
    let written = job.export(Some("duck.usd"), &mut Log)?;
    println!("{}", written.summary());
    Ok(())
}
