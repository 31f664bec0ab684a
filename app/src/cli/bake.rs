//! `flotsam bake`.

use std::path::Path;

use flotsam_graph::{Diagnostic, Purpose, Role};
use serde_json::json;

use super::arguments::Project;
use super::job::Job;
use super::terminal::Terminal;
use super::{Failure, Outcome};
use crate::outputs::{self, cannot_write};

/// What to do besides filling the cache.
pub(super) struct Wishes<'a> {
    pub probes: Option<&'a Path>,
    pub mesh: bool,
    pub trace: Option<&'a Path>,
}

pub(super) fn run(project: &Project, wishes: Wishes, terminal: &mut Terminal) -> Result<Outcome, Failure> {
    bake(Job::open(project, terminal)?, wishes, terminal).map_err(|error| vec![error])
}

fn bake(
    mut job: Job,
    Wishes { probes: csv, mesh, trace }: Wishes,
    terminal: &mut Terminal,
) -> Result<Outcome, Diagnostic> {
    job.trace_to(trace)?;
    let (simulations, plan) = (job.simulations()?, job.program.plan());
    let probes = if csv.is_some() { job.outputs(Role::Probe, &simulations) } else { Vec::new() };
    let mut pictures: Vec<_> = job.outputs(Role::Picture, &simulations).into_iter().map(Some).collect();
    if pictures.is_empty() {
        pictures.push(None);
    }
    pictures.retain(|_| mesh);
    csv.map_or(Ok(()), |csv| outputs::prepare(csv, &job.inputs))?;
    let names = probes.iter().map(|&probe| csv_text(&plan.tasks[probe].name));
    let mut table =
        ["frame".into(), "time".into()].into_iter().chain(names).collect::<Vec<String>>().join(",") + "\n";

    let (timeline, mut last) = (plan.timeline, (0, String::new()));
    job.each_frame(&simulations, (Purpose::Bake, "baking"), terminal, |moment| {
        let mut row = format!("{},{}", moment.frame, timeline.time(moment.frame));
        for &probe in &probes {
            // The solvers work in 32 bits, so more digits would be noise.
            let value = moment.probe(probe)? as f32;
            row += &if value.is_finite() { format!(",{}", value + 0.0) } else { ",".into() };
        }
        pictures.iter().try_for_each(|&picture| moment.shot(picture).map(drop))?;
        table += &(row + "\n");
        let records = || moment.records.iter().map(|(_, record)| record);
        last = (
            records().map(|record| record.particles()).sum::<u64>(),
            records().map(|record| record.state_hash()).collect::<Vec<_>>().join("-"),
        );
        Ok(())
    })?;
    csv.map_or(Ok(()), |csv| std::fs::write(csv, table).map_err(|error| cannot_write(csv, &error)))?;

    let (tally, (particles, state_hash)) = (job.runner.tally, last);
    Ok(Outcome {
        text: format!(
            "Frames {} to {}: {} simulated in {} steps and {:.2} s, {} from the cache; {particles} particles\nState {state_hash}",
            job.frames.start(),
            job.frames.end(),
            tally.frames_simulated,
            tally.steps,
            tally.seconds,
            tally.frames_reused
        ),
        json: json!({
            "frames_simulated": tally.frames_simulated,
            "frames_reused": tally.frames_reused,
            "steps": tally.steps,
            "iterations": tally.iterations,
            "particles": particles,
            "solver_seconds": tally.seconds,
            "state_hash": state_hash,
        }),
    })
}

/// One field that a spreadsheet reads as text, and never as a formula.
fn csv_text(name: &str) -> String {
    let text = if name.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{name}")
    } else {
        name.to_owned()
    };
    if text.contains([',', '"', ';']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}
