//! `flotsam plan`.

use std::sync::Arc;

use flotsam_graph::{Cache, Diagnostic, Lane, Phase, Pipeline, Placement, Purpose, Role, Stage, Transfer};
use flotsam_jobs::{Job, units};
use serde_json::{Value, json};

use super::arguments::ProjectArgs;
use super::terminal::Terminal;
use super::{Failure, Outcome};

const FRAMES_MEASURED: i32 = 10;
/// The width of the column of each device, in characters.
const LANE_WIDTH: usize = 20;

pub(super) fn run(project: &ProjectArgs, measure: bool, terminal: &mut Terminal) -> Result<Outcome, Failure> {
    let mut job = project.job(terminal)?;
    if measure {
        run_once(&mut job, project, terminal)?;
    }
    let program = job.program();
    let pipeline = program.pipeline(job.picked(), job.cache());
    let name = |&task: &usize| program.plan().tasks[task].name.as_str();
    let simulations: Vec<&str> = job.simulations().unwrap_or_default().iter().map(name).collect();
    let uses_gpu = pipeline.stages.iter().any(|stage| stage.placement.lane == Lane::Gpu);
    let adapter = uses_gpu.then(|| program.resources().adapter()).flatten().map(|adapter| adapter.name);
    let budget = program.resources().memory_budget;

    let mut text = table(&pipeline, measure) + "\n" + &reasons(&pipeline);
    text += &format!(
        "\nMain memory: about {}, of which the program itself takes {}. The budget for the rest is {}.\n",
        units::bytes(pipeline.bytes_on(Lane::Cpu)),
        units::bytes(pipeline.overhead),
        units::bytes(budget)
    );
    if pipeline.growth > 0 {
        text += &format!(
            "The fluid gains {} of it as it spreads and as inflows add to it.\n",
            units::bytes(pipeline.growth)
        );
    }
    if let Some(adapter) = &adapter {
        text += &format!(
            "GPU memory at the start: about {} on {adapter}.\n",
            units::bytes(pipeline.bytes_on(Lane::Gpu))
        );
    }
    if simulations.len() > 1 {
        text += &format!("Side by side: {}.\n", simulations.join(", "));
    }
    text += "A frame's stages run while the next frame is stepped.";
    let stages: Value = pipeline.stages.iter().map(|stage| describe(stage, measure)).collect();
    let transfers: Value =
        pipeline.transfers.iter().map(|transfer| describe_transfer(transfer, &pipeline)).collect();
    let json = json!({
        "stages": stages,
        "transfers": transfers,
        "side_by_side": simulations.iter().map(|name| [name]).collect::<Vec<_>>(),
        "adapter": adapter,
        "estimated_bytes": pipeline.bytes_on(Lane::Cpu),
        "estimated_gpu_bytes": pipeline.bytes_on(Lane::Gpu),
        "budget_bytes": budget,
    });
    Ok(Outcome { text, json })
}

/// Runs every stage into a cache that is thrown away, so that no frame is skipped for being there already.
fn run_once(job: &mut Job, project: &ProjectArgs, terminal: &mut Terminal) -> Result<(), Diagnostic> {
    let folder = project.options.cache_folder().map(|_| tempfile::tempdir()).transpose();
    let folder =
        folder.map_err(|error| Diagnostic::error(format!("cannot make a temporary folder: {error}")))?;
    job.use_cache(Arc::new(Cache::new(0, folder.as_ref().map(|folder| folder.path().to_owned()))));
    if project.options.frames.is_none() {
        job.end_by(job.frames().start() + FRAMES_MEASURED);
    }
    let probes = job.outputs(Role::Probe)?;
    let pictures = job.outputs(Role::Picture)?;
    job.each_frame(Purpose::Bake, "measuring", terminal, |moment| {
        probes.iter().try_for_each(|&probe| moment.probe(probe).map(drop))?;
        pictures.iter().try_for_each(|&picture| moment.shot(Some(picture)).map(drop))
    })
}

fn phase_name(phase: Phase) -> &'static str {
    match phase {
        Phase::Once => "once",
        Phase::Step => "step",
        Phase::Frame => "frame",
    }
}

fn table(pipeline: &Pipeline, is_measured: bool) -> String {
    let width =
        pipeline.stages.iter().map(|stage| stage.node.chars().count()).max().unwrap_or(0).clamp(4, 40);
    let row = |when: &str, node: &str, lanes: &str, memory: &str, time: &str| {
        let line = format!(
            "{when:5}  {node:width$}  {lanes:lanes_width$}  {memory:>8}  {time}",
            lanes_width = 2 * LANE_WIDTH
        );
        format!("{}\n", line.trim_end())
    };
    let mut text = row(
        "WHEN",
        "NODE",
        &format!("{:LANE_WIDTH$}GPU", "CPU"),
        "MEMORY",
        if is_measured { "     TIME  SHARE" } else { "" },
    );
    for (place, stage) in pipeline.stages.iter().enumerate() {
        for transfer in pipeline.transfers.iter().filter(|transfer| transfer.before == place) {
            let each = if transfer.is_per_iteration { " an iteration" } else { "" };
            let what = format!("{}, {}{each}", transfer.buffer, units::bytes(transfer.bytes));
            let arrow = if transfer.to == Lane::Gpu {
                format!("  ── {what} ──▶")
            } else {
                format!("  ◀── {what} ──")
            };
            text += &row(phase_name(transfer.phase), "", &arrow, "", "");
        }
        let indent = if stage.placement.lane == Lane::Gpu { LANE_WIDTH } else { 0 };
        let memory = if stage.bytes > 0 { units::bytes(stage.bytes) } else { String::new() };
        let time = stage.seconds.filter(|_| is_measured).map_or(String::new(), |seconds| {
            let share =
                (stage.phase != Phase::Once).then(|| units::share(seconds / pipeline.frame_seconds(None)));
            format!("{:>9}  {:>5}", units::milliseconds(seconds), share.unwrap_or_default())
        });
        text += &row(
            phase_name(stage.phase),
            &stage.node,
            &format!("{:indent$}{}", "", stage.name),
            &memory,
            &time,
        );
    }
    text
}

fn reasons(pipeline: &Pipeline) -> String {
    let line = |(placement, names): (&Placement, Vec<String>)| {
        format!(
            "On the {}, because {}: {}\n",
            placement.lane.name().to_uppercase(),
            placement.reason,
            names.join(", ")
        )
    };
    pipeline.reasons().into_iter().map(line).collect()
}

fn describe(stage: &Stage, is_measured: bool) -> Value {
    json!({
        "name": stage.name,
        "node": stage.node,
        "device": stage.placement.lane.name(),
        "reason": stage.placement.reason,
        "phase": phase_name(stage.phase),
        "reads": stage.reads,
        "writes": stage.writes.iter().map(|(buffer, _)| buffer).collect::<Vec<_>>(),
        "bytes": stage.bytes,
        "seconds": stage.seconds.filter(|_| is_measured),
    })
}

fn describe_transfer(transfer: &Transfer, pipeline: &Pipeline) -> Value {
    json!({
        "buffer": transfer.buffer,
        "to": transfer.to.name(),
        "bytes": transfer.bytes,
        "phase": phase_name(transfer.phase),
        "per_iteration": transfer.is_per_iteration,
        "stage": pipeline.stages[transfer.before].name,
        "node": pipeline.stages[transfer.before].node,
    })
}
