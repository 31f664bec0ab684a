//! `flotsam submit`, and `flotsam task`, which the scheduler then runs.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use flotsam_graph::{Bundle, Device, Diagnostic, Files, Lane, Memo, Program, Resources, Value, compile};
use flotsam_jobs::gate::{Gate, Kind, cannot_write};
use flotsam_jobs::study::Variant;
use flotsam_jobs::{Failure, INTERRUPT, Listener, Project, machine, packing};
use serde_json::json;

use super::Outcome;
use super::arguments::ProjectArgs;
use super::terminal::Terminal;
use super::wedge::{self, WedgeArgs};
use crate::farm::{self, Chunk, Estimate, Manifest, Step, open_job, slurm};

/// The most characters of the project's name that go into the name of its job.
const LONGEST_NAME: usize = 100;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Scheduler {
    Slurm,
    /// Only writes an Open Job Description template
    Openjd,
}

#[derive(Args)]
pub struct FarmArgs {
    /// The scheduler
    #[arg(long, value_enum)]
    to: Scheduler,
    /// The frames that one task renders and exports
    #[arg(long, value_name = "N", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    chunk: u32,
    /// Flotsam's program, as the workers find it [default: this one]
    #[arg(long, value_name = "PATH")]
    program: Option<String>,
    /// An option for every sbatch, as in --sbatch=--partition=gpu; repeatable
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    /// Write the job, and do not submit it
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(
    source: &ProjectArgs,
    args: &WedgeArgs,
    farm: &FarmArgs,
    terminal: &mut Terminal,
) -> Result<Outcome, Failure> {
    let options = source.options.for_workers().ok_or(Diagnostic::error(
        "tasks hand their frames on through the cache, so --no-cache cannot be used",
    ))?;
    if farm.to == Scheduler::Openjd && !farm.sbatch.is_empty() {
        terminal
            .diagnostic(Diagnostic::warning("--sbatch has no effect on an Open Job Description template"));
    }
    let project = source.open()?;
    let wedge = args.wedge(project.title(), source.node.clone());
    if args.picture.is_some() && args.vary.is_empty() {
        terminal.diagnostic(Diagnostic::warning("--picture has no effect without --vary"));
    }
    let (variants, gate) = wedge.prepare(&project, source.options.frame_range(), &args.out, terminal)?;
    let chunks = if wedge.has_numbered_files() { chunks(&variants, farm.chunk as usize) } else { Vec::new() };
    let folder =
        std::path::absolute(args.out.join(farm::FOLDER)).map_err(|error| cannot_write(&args.out, &error))?;
    if farm.to == Scheduler::Slurm
        && folder.iter().any(|part| part.len() > 1 && part.to_string_lossy().contains('\\'))
    {
        return Err(Diagnostic::error("Slurm cannot write its logs under a name with a backslash")
            .in_file(Some(&folder), None)
            .into());
    }
    let documents =
        variants.iter().map(|variant| (Manifest::project(variant.index), variant.project.document()));
    let mut bundle = Bundle::of_several(documents, project.registry());
    let (estimate, needed) = estimate(&project, &variants);
    // Others may read the job's folder.
    bundle.drop_outside_files_but(&needed);
    for warning in &bundle.warnings {
        terminal.diagnostic(warning.clone());
    }
    packing::write_folder(&bundle, &folder.join("project"), &gate)?;

    let manifest = Manifest::new(wedge, options, chunks, &gate);
    let program =
        farm.program.clone().unwrap_or_else(|| machine::this_program().to_string_lossy().into_owned());
    let name: String =
        project.title().chars().filter(|letter| !letter.is_control()).take(LONGEST_NAME).collect();
    let write = |name: &str, kind: Kind, text: String| {
        gate.write(&folder.join(name), kind, text.as_bytes()).map(|()| folder.join(name))
    };
    write(farm::MANIFEST, Kind::Json, format!("{:#}\n", json!(manifest)))?;
    let tasks: usize = Step::value_variants().iter().map(|&step| manifest.tasks(step)).sum();
    let outcome = |text: String, file: &Path, jobs: &[String]| Outcome {
        text,
        json: json!({ "file": file.to_string_lossy(), "jobs": jobs, "tasks": tasks }),
    };
    if farm.to == Scheduler::Openjd {
        let template = open_job::template(&manifest, estimate, &name, &program);
        let file = write(open_job::TEMPLATE, Kind::Json, format!("{template:#}\n"))?;
        let text = format!("Wrote {}. Hand it to your scheduler, or to `openjd run`", file.display());
        return Ok(outcome(text, &file, &[]));
    }
    write(slurm::TASK, Kind::Script, slurm::task(&program))?;
    let file = write(slurm::SUBMIT, Kind::Script, slurm::submit(&manifest, estimate, &name, &farm.sbatch))?;
    if farm.dry_run {
        let text = format!("Wrote {}. Run it with `sh` to submit the job", file.display());
        return Ok(outcome(text, &file, &[]));
    }
    let jobs = slurm::run(&folder)?;
    let text =
        format!("Submitted jobs {}. Their logs go to {}", jobs.join(", "), folder.join("logs").display());
    Ok(outcome(text, &file, &jobs))
}

/// Splits each variant's frames into chunks of `size`, or of more if Slurm's arrays could not hold that many.
fn chunks(variants: &[Variant], size: usize) -> Vec<Chunk> {
    let mut chunks = Vec::new();
    for Variant { index, frames, .. } in variants {
        let size = size.max(frames.clone().count().div_ceil(slurm::MOST_TASKS));
        for first in frames.clone().step_by(size) {
            let last = (first + size as i32 - 1).min(*frames.end());
            chunks.push(Chunk { variant: *index, frames: first..=last });
        }
    }
    chunks
}

/// What the variants ask of a machine, and the files they need. This machine's memory and GPU play no part.
fn estimate(base: &Project, variants: &[Variant]) -> (Estimate, Vec<PathBuf>) {
    const AMPLE_BYTES: u64 = 1 << 50;
    let mut resources = Resources::new(AMPLE_BYTES);
    resources.device = Device::Cpu;
    resources.cache = Some(base.cache().clone());
    let mut files = Files::default();
    let mut memo = Memo::default();
    let mut needed = Vec::new();
    let mut estimate = Estimate { bytes: 0, needs_gpu: base.device() == Device::Gpu };
    for variant in variants {
        let compiled = compile(variant.project.document(), base.registry(), &mut files);
        needed.extend(compiled.files);
        let Some(plan) = compiled.plan else { continue };
        let mut devices = plan.tasks.iter().filter_map(|task| task.value("device", plan.timeline.start));
        estimate.needs_gpu |=
            base.device() == Device::Auto && devices.any(|device| device == Value::Text("gpu".into()));
        // A variant that cannot run is reported by its task.
        if let Ok(program) = Program::new(plan, &mut memo, &resources, INTERRUPT.flag()) {
            estimate.bytes = estimate.bytes.max(program.pipeline(None, base.cache()).bytes_on(Lane::Cpu));
        }
    }
    (estimate, needed)
}

pub(super) fn task(
    path: &Path,
    step: Step,
    number: usize,
    terminal: &mut Terminal,
) -> Result<Outcome, Failure> {
    let refuse = |why: String| Diagnostic::error(why).in_file(Some(path), None);
    let manifest = Manifest::load(path)?;
    let folder = path.canonicalize().map_err(|error| refuse(error.to_string()))?.with_file_name("");
    let out = folder.parent().unwrap_or(&folder);
    let count = manifest.tasks(step);
    if number >= count {
        return Err(refuse(format!("this step has {count} tasks, numbered from 0")).into());
    }
    let (variant, frames) = match step {
        Step::Gather => {
            let report = manifest.wedge.gather(out, &Gate::default().sparing(&manifest.spared))?;
            return Ok(wedge::describe(&manifest.wedge, &report, out)?);
        }
        Step::Frames => (manifest.chunks[number].variant, Some(manifest.chunks[number].frames.clone())),
        Step::Bake | Step::Whole => (number, manifest.options.frame_range()),
    };
    if variant >= manifest.wedge.sweep.count() {
        return Err(refuse(format!("there is no variant {variant}")).into());
    }
    let options = manifest.options.clone().with_cache_in(out).with_threads(slurm::cores_of_this_task());
    let project =
        options.open(&folder.join("project").join(Manifest::project(variant)))?.sparing(&manifest.spared);
    manifest.wedge.make(variant, &project, frames, out, step.outputs(), terminal)?;
    Ok(Outcome { text: "Done".into(), json: json!({}) })
}
