//! `flotsam bake`, `render` and `export`.

use std::path::Path;

use flotsam_jobs::{BakeOptions, Baked, Failure, Job, Written};
use serde_json::json;

use super::Outcome;
use super::arguments::ProjectArgs;
use super::terminal::Terminal;

fn open(project: &ProjectArgs, trace: Option<&Path>, terminal: &mut Terminal) -> Result<Job, Failure> {
    let mut job = project.job(terminal)?;
    if let Some(path) = trace {
        job.trace_to(path)?;
    }
    Ok(job)
}

pub(super) fn bake(
    project: &ProjectArgs,
    options: &BakeOptions,
    trace: Option<&Path>,
    terminal: &mut Terminal,
) -> Result<Outcome, Failure> {
    let mut job = open(project, trace, terminal)?;
    let Baked { state_hash, particles, stats, take, .. } = job.bake(options, terminal)?;
    let (first, last) = job.frames().into_inner();
    let mut text = format!(
        "Frames {first} to {last}: {} simulated in {} steps and {:.2} s, {} from the cache; \
         {particles} particles\nState {state_hash}",
        stats.frames_simulated, stats.steps, stats.seconds, stats.frames_reused
    );
    if let Some(take) = &take {
        text += &format!("\nTake {}{}", take.title(), if take.is_pinned { ", pinned" } else { "" });
    }
    let json = json!({
        "frames_simulated": stats.frames_simulated,
        "frames_reused": stats.frames_reused,
        "steps": stats.steps,
        "iterations": stats.iterations,
        "particles": particles,
        "solver_seconds": stats.seconds,
        "state_hash": state_hash,
        "take": take.map(|take| take.id),
    });
    Ok(Outcome { text, json })
}

pub(super) fn render(
    project: &ProjectArgs,
    pattern: &str,
    trace: Option<&Path>,
    terminal: &mut Terminal,
) -> Result<Outcome, Failure> {
    Ok(describe(&open(project, trace, terminal)?.render(pattern, terminal)?))
}

pub(super) fn export(
    project: &ProjectArgs,
    pattern: Option<&str>,
    terminal: &mut Terminal,
) -> Result<Outcome, Failure> {
    Ok(describe(&project.job(terminal)?.export(pattern, terminal)?))
}

fn describe(written: &Written) -> Outcome {
    let files: Vec<_> = written.files.iter().map(|file| file.to_string_lossy()).collect();
    let json = json!({
        "files": files,
        "frames_simulated": written.stats.frames_simulated,
        "frames_reused": written.stats.frames_reused,
    });
    Outcome { text: written.summary(), json }
}
