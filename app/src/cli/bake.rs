//! `flotsam bake`, and the baking that wedges and comparisons do.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use flotsam_graph::{Diagnostic, Label, Purpose, Retention, Role, Take};
use serde_json::json;

use super::arguments::Project;
use super::job::Job;
use super::terminal::Terminal;
use super::{Failure, Outcome};
use crate::probes::Table;
use crate::product::Product;
use crate::shot::Moment;
use crate::study::Finding;

/// What to do besides filling the cache.
pub(super) struct Wishes<'a> {
    pub probes: Option<&'a Path>,
    pub mesh: bool,
    pub trace: Option<&'a Path>,
    pub label: Label,
}

pub(super) fn run(project: &Project, wishes: Wishes, terminal: &mut Terminal) -> Result<Outcome, Failure> {
    let mut job = Job::open(project, terminal)?;
    if job.site.cache.takes().is_none() && (wishes.label.is_pinned || !wishes.label.name.is_empty()) {
        return Err(Diagnostic::error(
            "a take is kept in the cache, so --take and --pin do not go with --no-cache",
        )
        .into());
    }
    job.trace_to(wishes.trace)?;
    let simulations = job.simulations()?;
    let probes = if wishes.probes.is_some() { job.outputs(Role::Probe, &simulations) } else { Vec::new() };
    let mut table = Table::new(job.program.plan(), probes, job.frames.clone());
    if let Some(csv) = wishes.probes {
        table = table.writing_to(csv, &job.gate)?;
    }
    let mut pictures: Vec<_> = job.outputs(Role::Picture, &simulations).into_iter().map(Some).collect();
    pictures.extend(pictures.is_empty().then_some(None));
    pictures.retain(|_| wishes.mesh);
    let mut meshing = Each(job.frames.clone(), |moment: &mut Moment| {
        pictures.iter().try_for_each(|&own| moment.shot(own).map(drop))
    });
    let (Finding { particles, state_hash, .. }, take) =
        bake(&mut job, wishes.label, vec![&mut meshing, &mut table], terminal)?;

    let stats = job.runner.stats;
    let (first, last) = job.frames.into_inner();
    let kept = take.as_ref().map_or_else(String::new, |take| {
        format!("\nTake {}{}", take.title(), if take.is_pinned { ", pinned" } else { "" })
    });
    Ok(Outcome {
        text: format!(
            "Frames {first} to {last}: {} simulated in {} steps and {:.2} s, {} from the cache; {particles} particles\nState {state_hash}{kept}",
            stats.frames_simulated, stats.steps, stats.seconds, stats.frames_reused
        ),
        json: json!({
            "frames_simulated": stats.frames_simulated,
            "frames_reused": stats.frames_reused,
            "steps": stats.steps,
            "iterations": stats.iterations,
            "particles": particles,
            "solver_seconds": stats.seconds,
            "state_hash": state_hash,
            "take": take.map(|take| take.id),
        }),
    })
}

/// Looks at some frames, and writes nothing.
pub(super) struct Each<F>(pub RangeInclusive<i32>, pub F);

impl<F: FnMut(&mut Moment) -> Result<(), Diagnostic>> Product for Each<F> {
    fn needed(&self) -> RangeInclusive<i32> {
        self.0.clone()
    }

    fn add(&mut self, moment: &mut Moment) -> Result<(), Diagnostic> {
        self.1(moment)
    }

    fn restart(&mut self) {}

    fn finish(&mut self) -> Result<Vec<PathBuf>, Diagnostic> {
        Ok(Vec::new())
    }
}

/// Runs the job's frames past `products`. The finding has no readings.
pub(super) fn follow(
    job: &mut Job,
    purpose: (Purpose, &'static str),
    products: Vec<&mut dyn Product>,
    terminal: &mut Terminal,
) -> Result<Finding, Diagnostic> {
    let mut finding = Finding::default();
    let mut last = Each(job.frames.clone(), |moment: &mut Moment| {
        let records = || moment.records.iter().map(|(_, record)| record);
        finding.particles = records().map(|record| record.particles()).sum();
        finding.state_hash = records().map(|record| record.state_hash()).collect::<Vec<_>>().join("-");
        Ok(())
    });
    let mut products: Vec<&mut dyn Product> = products.into_iter().map(|own| own as _).collect();
    products.push(&mut last);
    job.produce(purpose, &mut products, terminal)?;
    let stats = job.runner.stats;
    let frames = job.frames.end() - job.program.plan().timeline.start + 1;
    finding.seconds =
        (stats.frames_simulated == frames as u64 * job.simulations()?.len() as u64).then_some(stats.seconds);
    Ok(finding)
}

/// The same as a bake, which is recorded as a take if there is a cache.
pub(super) fn bake(
    job: &mut Job,
    mut label: Label,
    products: Vec<&mut dyn Product>,
    terminal: &mut Terminal,
) -> Result<(Finding, Option<Take>), Diagnostic> {
    let simulations = job.simulations()?;
    let site = job.site.clone();
    label.project = Some(site.path.clone());
    let begin = |takes: flotsam_graph::Takes| {
        let bake = flotsam_graph::Bake {
            program: &job.program,
            simulations: &simulations,
            last_frame: *job.frames.end(),
            document: &job.document,
            registry: &site.registry,
        };
        let baking = takes.begin(bake, &label);
        baking.map(|baking| (takes, baking))
    };
    let is_whole = |job: &Job| {
        job.program
            .retention_of(&simulations, &site.cache, job.frames.clone())
            .iter()
            .all(|own| *own == Some(Retention::Baked))
    };
    let baking = match site.cache.takes().map(begin).transpose() {
        // A cache that is only read may have all that is asked for.
        Err(_) if label.name.is_empty() && !label.is_pinned && is_whole(job) => None,
        baking => baking?,
    };
    let mut finding = follow(job, (Purpose::Bake, "baking"), products, terminal)?;
    let Some((takes, baking)) = baking else { return Ok((finding, None)) };
    if !is_whole(job) {
        let why = "some frames vanished from the cache during the bake. Bake again to make those";
        return Err(Diagnostic::error(why).in_file(Some(takes.path()), None));
    }
    let (take, warnings) = baking.finish(&job.program, &site.registry)?;
    warnings.into_iter().for_each(|warning| terminal.say(warning));
    match finding.seconds {
        _ if take.frames().end() != job.frames.end() => {}
        Some(seconds) => takes.time(&take, seconds)?,
        None => finding.seconds = take.seconds,
    }
    Ok((finding, Some(take)))
}
