//! `flotsam selftest`.

use clap::Args;
use flotsam_gpu::find_adapter;
use flotsam_gpu::selftest::Depth;
use flotsam_graph::Diagnostic;
use flotsam_render::NO_DRIVER_ADVICE;
use serde_json::{Value, json};

use super::signals::INTERRUPTED;
use super::terminal::Terminal;
use super::{Failure, Outcome};
use crate::machine::{self, GpuTrust};
use crate::selftest::{Candidate, Findings, Standing, Trial, Verdicts, benchmarks, report, worker};

#[derive(Args)]
pub struct Wish {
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

pub(super) fn run(wish: &Wish, terminal: &mut Terminal) -> Result<Outcome, Failure> {
    if let Some(key) = &wish.worker {
        worker::run(key, if wish.short { Depth::Short } else { Depth::Whole });
        return Ok(Outcome { text: String::new(), json: json!({}) });
    }
    let Some(adapter) = find_adapter() else {
        let outcome =
            Outcome { text: String::new(), json: json!({ "adapter": null, "passed": false, "checks": [] }) };
        return Ok(failed(outcome, format!("no graphics adapter was found. {NO_DRIVER_ADVICE}"), terminal));
    };
    let candidate = Candidate::of(&adapter.get_info());
    let findings = examine(&candidate, terminal)?;
    let failure = findings.failure();
    let facts = report::facts(&adapter, &candidate);
    let mut sections = vec![report::machine(&facts), report::checks(&findings.checks)];
    let mut json = json!({
        "adapter": candidate.adapter,
        "passed": failure.is_none(),
        "checks": findings.checks,
        "costs": findings.speeds,
        "machine": facts.into_iter().collect::<Value>(),
    });
    if let Some(why) = failure {
        let why = format!("{} {why}. `auto` does not use it", candidate.adapter);
        return Ok(failed(Outcome { text: sections.join("\n"), json }, why, terminal));
    }
    sections.push(report::speeds(&findings.speeds));
    if wish.full {
        let timed = benchmarks::run(&INTERRUPTED, |name| terminal.note(&format!("timing: {name}")))?;
        sections.push(report::benchmarks(&timed));
        json["benchmarks"] = json!(timed);
    }
    let use_of_it = match adapter.get_info().device_type {
        wgpu::DeviceType::Cpu => "It is a software adapter, so `auto` does not use it",
        _ => "`auto` uses it for large scenes, where it is the faster",
    };
    sections.push(format!("{} passed all {} checks. {use_of_it}.", candidate.adapter, findings.checks.len()));
    Ok(Outcome { text: sections.join("\n"), json })
}

/// Runs the whole self-test, and keeps its verdict in place of any earlier one.
fn examine(candidate: &Candidate, terminal: &mut Terminal) -> Result<Findings, Diagnostic> {
    let verdicts = Verdicts(GpuTrust::of_this_program().folder);
    let _turn = verdicts.take_turn(candidate, &INTERRUPTED)?;
    let program = machine::this_program();
    terminal.note(&format!("Testing {}", candidate.adapter));
    let findings = Trial::new(&program, candidate, Depth::Whole, &INTERRUPTED).run(|step| {
        if !step.starts_with("compiling") {
            terminal.note(step);
        }
    })?;
    if findings.unavailable.is_none()
        && let Err(warning) = verdicts.keep(candidate, Standing::Verdict(findings.verdict()))
    {
        terminal.say(warning);
    }
    Ok(findings)
}

fn failed(mut outcome: Outcome, why: String, terminal: &mut Terminal) -> Outcome {
    outcome.json["error"] = why.as_str().into();
    terminal.say(Diagnostic::error(why));
    outcome
}
