//! `flotsam render`.

use std::path::Path;

use flotsam_graph::Purpose;

use super::arguments::Project;
use super::job::Job;
use super::terminal::Terminal;
use super::{Failure, Outcome};

pub(super) fn run(
    project: &Project,
    pattern: &str,
    trace: Option<&Path>,
    terminal: &mut Terminal,
) -> Result<Outcome, Failure> {
    let mut job = Job::open(project, terminal)?;
    job.trace_to(trace)?;
    job.simulations()?;
    let mut film = job.film(pattern)?;
    let files = job.produce((Purpose::Play, "rendering"), &mut [&mut film], terminal)?;
    Ok(job.outcome(&files, film.kind()))
}
