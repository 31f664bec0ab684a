//! `flotsam export`.

use flotsam_graph::Purpose;

use super::arguments::Project;
use super::job::Job;
use super::terminal::Terminal;
use super::{Failure, Outcome};

pub(super) fn run(
    project: &Project,
    pattern: Option<&str>,
    terminal: &mut Terminal,
) -> Result<Outcome, Failure> {
    let mut job = Job::open(project, terminal)?;
    let mut export = job.export(pattern)?;
    let files = job.produce((Purpose::Play, "exporting"), &mut [&mut export], terminal)?;
    Ok(job.outcome(&files, "files"))
}
