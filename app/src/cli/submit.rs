//! `flotsam submit`, and `flotsam task`, which the scheduler then runs.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use flotsam_graph::{
    Bundle, Device, Diagnostic, Document, Files, Lane, Memo, Program, Resources, Value, compile,
};
use serde_json::json;

use super::arguments::{Project, Yield};
use super::signals::INTERRUPTED;
use super::site::Site;
use super::terminal::Terminal;
use super::wedge::{Share, Wedge};
use super::{Failure, Outcome};
use crate::farm::{self, Estimate, Step, Ticket, open_job, slurm};
use crate::gate::{Gate, Kind, cannot_write};
use crate::packing;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Scheduler {
    Slurm,
    /// Only writes an Open Job Description template
    Openjd,
}

#[derive(Args)]
pub struct Farm {
    /// The scheduler
    #[arg(long, value_enum)]
    to: Scheduler,
    /// The frames that one task renders and exports
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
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
    project: &Project,
    wish: &Yield,
    farm: &Farm,
    terminal: &mut Terminal,
) -> Result<Outcome, Failure> {
    let options = project.options.for_workers().ok_or(Diagnostic::error(
        "tasks hand their frames on through the cache, so --no-cache cannot be used",
    ))?;
    if farm.to == Scheduler::Openjd && !farm.sbatch.is_empty() {
        terminal.say(Diagnostic::warning("--sbatch has no effect on an Open Job Description template"));
    }
    let (site, base) = Site::open(&project.path, &project.options)?;
    let wedge = Wedge::new(project, wish, site.title())?;
    if wish.picture.is_some() && wish.vary.is_empty() {
        terminal.say(Diagnostic::warning("--picture has no effect without --vary"));
    }
    let (variants, gate) = wedge.prepare((&site, &base, &wish.out), project.options.frames, terminal)?;
    let mut chunks = Vec::new();
    for (variant, &(_, (first, last))) in variants.iter().enumerate().filter(|_| wedge.has_numbered_files()) {
        let size = (farm.chunk as usize).max((first..=last).count().div_ceil(slurm::MOST_TASKS));
        chunks.extend(
            (first..=last).step_by(size).map(|start| (variant, [start, last.min(start + size as i32 - 1)])),
        );
    }
    let folder =
        std::path::absolute(wish.out.join(farm::FOLDER)).map_err(|error| cannot_write(&wish.out, &error))?;
    if farm.to == Scheduler::Slurm
        && folder.iter().any(|part| part.len() > 1 && part.to_string_lossy().contains('\\'))
    {
        return Err(Diagnostic::error("Slurm cannot write its logs under a name with a backslash")
            .in_file(Some(&folder), None)
            .into());
    }
    let projects =
        variants.iter().enumerate().map(|(variant, (document, _))| (Ticket::project(variant), document));
    let mut bundle = Bundle::of_several(projects, &site.registry);
    let documents = variants.iter().map(|(document, _)| document);
    let (estimate, needed) = survey(documents, &site);
    // Others may read the job's folder.
    bundle.drop_outside_files_but(&needed);
    bundle.warnings.iter().for_each(|warning| terminal.say(warning.clone()));
    packing::write_folder(&bundle, &folder.join("project"), &gate)?;

    let ticket = Ticket::new(wedge, options, chunks, &gate);
    let own = || std::env::current_exe().map_or("flotsam".into(), |own| own.to_string_lossy().into_owned());
    let program = farm.program.clone().unwrap_or_else(own);
    let name: String = site.title().chars().filter(|own| !own.is_control()).take(100).collect();
    let write = |name: &str, kind: Kind, text: String| {
        gate.write(&folder.join(name), kind, text.as_bytes()).map(|()| folder.join(name))
    };
    write(farm::TICKET, Kind::Json, format!("{:#}\n", json!(ticket)))?;
    let (file, jobs, text) = if farm.to == Scheduler::Openjd {
        let template = open_job::template(&ticket, estimate, &name, &program);
        let file = write(open_job::TEMPLATE, Kind::Json, format!("{template:#}\n"))?;
        let text = format!("Wrote {}. Hand it to your scheduler, or to `openjd run`", file.display());
        (file, Vec::new(), text)
    } else {
        write(slurm::TASK, Kind::Script, slurm::task(&program))?;
        let file = write(slurm::SUBMIT, Kind::Script, slurm::submit(&ticket, estimate, &name, &farm.sbatch))?;
        let jobs = if farm.dry_run { Vec::new() } else { slurm::run(&folder)? };
        let text = match farm.dry_run {
            true => format!("Wrote {}. Run it with `sh` to submit the job", file.display()),
            false => format!(
                "Submitted jobs {}. Their logs go to {}",
                jobs.join(", "),
                folder.join("logs").display()
            ),
        };
        (file, jobs, text)
    };
    let tasks: usize = Step::value_variants().iter().map(|&step| ticket.tasks(step)).sum();
    Ok(Outcome { text, json: json!({ "file": file.to_string_lossy(), "jobs": jobs, "tasks": tasks }) })
}

/// What the variants ask of a machine, and the files that they need. This machine's own memory and GPU play no part.
fn survey<'a>(variants: impl Iterator<Item = &'a Document>, site: &Site) -> (Estimate, Vec<PathBuf>) {
    const AMPLE_BYTES: u64 = 1 << 50;
    let mut resources = Resources::new(AMPLE_BYTES);
    resources.device = Device::Cpu;
    resources.cache = Some(site.cache.clone());
    let mut files = Files::default();
    let mut memo = Memo::default();
    let mut needed = Vec::new();
    let mut estimate = Estimate { bytes: 0, needs_gpu: site.resources.device == Device::Gpu };
    for document in variants {
        let compiled = compile(document, &site.registry, &mut files);
        needed.extend(compiled.files);
        let Some(plan) = compiled.plan else { continue };
        let mut devices = plan.tasks.iter().filter_map(|task| task.value("device", plan.timeline.start));
        estimate.needs_gpu |= site.resources.device == Device::Auto
            && devices.any(|device| device == Value::Text("gpu".into()));
        // A variant that cannot run is reported by its task.
        if let Ok(program) = Program::new(plan, &mut memo, &resources, &INTERRUPTED) {
            estimate.bytes = estimate.bytes.max(program.pipeline(None, &site.cache).bytes_on(Lane::Cpu));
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
    let ticket = Ticket::load(path)?;
    let folder = path
        .canonicalize()
        .map_err(|error| Diagnostic::error(error.to_string()).in_file(Some(path), None))?
        .with_file_name("");
    let out = folder.parent().unwrap_or(&folder);
    let count = ticket.tasks(step);
    if number >= count {
        return Err(Diagnostic::error(format!("this step has {count} tasks, numbered from 0"))
            .in_file(Some(path), None)
            .into());
    }
    let gate = Gate::default().sparing(&ticket.spared);
    let (variant, frames) = match step {
        Step::Gather => return ticket.wedge.gather(out, &gate),
        Step::Frames => (ticket.chunks[number].0, Some(ticket.chunks[number].1.into())),
        _ => (number, ticket.options.frames),
    };
    if variant >= ticket.wedge.sweep.count() {
        return Err(Diagnostic::error(format!("there is no variant {variant}"))
            .in_file(Some(path), None)
            .into());
    }
    let options = ticket.options.clone().with_cache_in(out).with_threads(slurm::cores_of_this_task());
    let (site, document) = Site::open(&folder.join("project").join(Ticket::project(variant)), &options)?;
    let share =
        Share { bake: step == Step::Bake, numbered: step == Step::Frames, whole: step == Step::Whole };
    ticket.wedge.make((&site, out, &gate), (variant, document, frames), share, terminal)?;
    Ok(Outcome { text: "Done".into(), json: json!({}) })
}
