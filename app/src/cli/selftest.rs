//! `flotsam selftest`.

use clap::Args;
use flotsam_gpu::find_adapter;
use flotsam_gpu::selftest::Depth;
use flotsam_graph::Diagnostic;
use flotsam_jobs::machine::{self, GpuTrust};
use flotsam_jobs::selftest::{
    AdapterIdentity, SelfTest, TestResults, TestStatus, VerdictStore, benchmarks, report, worker,
};
use flotsam_jobs::{INTERRUPT, Listener};
use flotsam_render::NO_DRIVER_ADVICE;
use serde_json::{Value, json};

use super::terminal::Terminal;
use super::{Failure, Outcome};

#[derive(Args)]
pub struct SelftestArgs {
    /// Also time the benchmarks at real sizes, which takes a few minutes
    #[arg(long)]
    full: bool,
    /// Be the process that runs the checks, on the adapter with this key
    #[arg(long, value_name = "KEY", hide = true, conflicts_with = "full")]
    worker: Option<String>,
    /// Run the worker's short form
    #[arg(long, hide = true, requires = "worker")]
    short: bool,
}

pub(super) fn run(args: &SelftestArgs, terminal: &mut Terminal) -> Result<Outcome, Failure> {
    if let Some(key) = &args.worker {
        worker::run(key, if args.short { Depth::Short } else { Depth::Whole });
        return Ok(Outcome { text: String::new(), json: json!({}) });
    }
    let Some(adapter) = find_adapter() else {
        let outcome =
            Outcome { text: String::new(), json: json!({ "adapter": null, "passed": false, "checks": [] }) };
        return Ok(failed(outcome, format!("no graphics adapter was found. {NO_DRIVER_ADVICE}"), terminal));
    };
    let identity = AdapterIdentity::of(&adapter.get_info());
    let results = examine(&identity, terminal)?;
    let failure = results.failure();
    let facts = report::facts(&adapter, &identity);
    let mut sections = vec![report::machine(&facts), report::checks(&results.checks)];
    let mut json = json!({
        "adapter": identity.adapter,
        "passed": failure.is_none(),
        "checks": results.checks,
        "costs": results.speeds,
        "machine": facts.into_iter().collect::<Value>(),
    });
    if let Some(why) = failure {
        let why = format!("{} {why}. `auto` does not use it", identity.adapter);
        return Ok(failed(Outcome { text: sections.join("\n"), json }, why, terminal));
    }
    sections.push(report::speeds(&results.speeds));
    if args.full {
        let timed = benchmarks::run(INTERRUPT.flag(), |name| terminal.note(&format!("timing: {name}")))?;
        sections.push(report::benchmarks(&timed));
        json["benchmarks"] = json!(timed);
    }
    let consequence = match adapter.get_info().device_type {
        wgpu::DeviceType::Cpu => "It is a software adapter, so `auto` does not use it",
        _ => "`auto` uses it for large scenes, where it is the faster",
    };
    sections.push(format!("{} passed all {} checks. {consequence}.", identity.adapter, results.checks.len()));
    Ok(Outcome { text: sections.join("\n"), json })
}

/// Runs the whole self-test, and keeps its verdict in place of any earlier one.
fn examine(identity: &AdapterIdentity, terminal: &mut Terminal) -> Result<TestResults, Diagnostic> {
    let verdicts = VerdictStore(GpuTrust::of_this_program().folder);
    let _lock = verdicts.lock(identity, INTERRUPT.flag())?;
    let program = machine::this_program();
    terminal.note(&format!("Testing {}", identity.adapter));
    let results = SelfTest::new(&program, identity, Depth::Whole, INTERRUPT.flag()).run(|step| {
        if !step.starts_with("compiling") {
            terminal.note(step);
        }
    })?;
    if results.unavailable.is_none()
        && let Err(warning) = verdicts.keep(identity, TestStatus::Verdict(results.verdict()))
    {
        terminal.diagnostic(warning);
    }
    Ok(results)
}

fn failed(mut outcome: Outcome, why: String, terminal: &mut Terminal) -> Outcome {
    outcome.json["error"] = why.as_str().into();
    terminal.diagnostic(Diagnostic::error(why));
    outcome
}
