//! `flotsam compare`.

use std::path::PathBuf;

use clap::Args;
use flotsam_graph::Diagnostic;
use flotsam_jobs::Failure;
use flotsam_jobs::study::{Axis, ComparedRun, Comparison, RunResult, Sweep};
use serde_json::{Map, Value, json};

use super::Outcome;
use super::arguments::ProjectArgs;
use super::terminal::Terminal;

#[derive(Args)]
#[command(group = clap::ArgGroup::new("runs").required(true).multiple(true))]
pub struct CompareArgs {
    /// A control or NODE.PARAM, and its values: NAME=A,B,C or NAME=FROM..TO:COUNT; repeatable
    #[arg(long, value_name = "NAME=VALUES", value_parser = Axis::parse, group = "runs")]
    vary: Vec<Axis>,
    /// Short for --vary method=…
    #[arg(long, value_name = "A,B,…", value_parser = |list: &str| Axis::of("method", list), group = "runs")]
    methods: Option<Axis>,
    /// Short for --vary cell=…
    #[arg(long, value_name = "A,B,…", value_parser = |list: &str| Axis::of("cell", list), group = "runs")]
    cells: Option<Axis>,
    /// A take to show as well, as it was baked; repeatable
    #[arg(long, value_name = "TAKE", group = "runs")]
    take: Vec<String>,
    /// The page to write
    #[arg(long, value_name = "FILE.html")]
    out: PathBuf,
}

pub(super) fn run(
    source: &ProjectArgs,
    args: &CompareArgs,
    terminal: &mut Terminal,
) -> Result<Outcome, Failure> {
    let axes = args.methods.iter().chain(&args.vary).chain(&args.cells).cloned().collect();
    let comparison = Comparison { sweep: Sweep { axes }, takes: args.take.clone() };
    let runs = comparison.run(&source.open()?, &source.scope(), &args.out, terminal)?;
    if runs.iter().all(|run| run.result.error.is_some()) {
        return Err(Diagnostic::error("every run failed").in_file(Some(&args.out), None).into());
    }
    let runs: Value = runs.iter().map(describe).collect();
    Ok(Outcome {
        text: format!("Wrote {}", args.out.display()),
        json: json!({ "file": args.out.to_string_lossy(), "runs": runs }),
    })
}

fn describe(run: &ComparedRun) -> Value {
    let RunResult { error, state_hash, particles, seconds, readings } = &run.result;
    let last_value = |probe: &str| readings.series(probe).last().map(|&(_, value)| value);
    let probes: Map<_, _> =
        readings.names.iter().map(|name| (name.clone(), json!(last_value(name)))).collect();
    json!({
        "title": run.title,
        "failure": error,
        "state_hash": state_hash,
        "particles": particles,
        "solver_seconds": seconds,
        "volume_lost": run.volume_loss().map(|loss| loss.at_end / 100.0),
        "probes": probes,
    })
}
