//! `flotsam render`.

use std::path::Path;

use flotsam_graph::{Diagnostic, Purpose, Role};
use serde_json::json;

use super::arguments::Project;
use super::job::Job;
use super::terminal::Terminal;
use super::{Failure, Outcome};
use crate::film::{Film, Order};

pub(super) fn run(
    project: &Project,
    pattern: &str,
    trace: Option<&Path>,
    terminal: &mut Terminal,
) -> Result<Outcome, Failure> {
    let mut job = Job::open(project, terminal)?;
    job.trace_to(trace).and_then(|()| render(job, pattern, terminal)).map_err(|error| vec![error])
}

fn render(mut job: Job, pattern: &str, terminal: &mut Terminal) -> Result<Outcome, Diagnostic> {
    let (simulations, plan) = (job.simulations()?, job.program.plan());
    let mut nodes = plan.with_role(Role::Picture);
    nodes.retain(|&node| job.picked.is_none_or(|picked| picked == node));
    let order = Order::new(plan, &nodes, pattern, job.frames.clone())
        .map_err(|why| Diagnostic::error(format!("--out {pattern}: {why}")))?;
    order.prepare(&job.inputs)?;
    job.frames = order.needed.clone();
    let mut film = Film::new(order, &job.graphics)?;
    job.each_frame(&simulations, (Purpose::Play, "rendering"), terminal, |moment| film.add(moment))?;
    let ((files, text), tally) = (film.finish()?, job.runner.tally);
    Ok(Outcome {
        text,
        json: json!({ "files": files, "frames_simulated": tally.frames_simulated, "frames_reused": tally.frames_reused }),
    })
}
