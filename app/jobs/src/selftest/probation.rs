//! Before `auto` first uses an adapter, it must pass the short self-test.

use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, OnceLock, PoisonError};

use flotsam_gpu::selftest::Depth;
use flotsam_graph::{AdapterTest, Assessment, Demand, Diagnostic};
use flotsam_nodes::Examiner;

use super::verdicts::{Standing, Verdict};
use super::{Candidate, Trial, Verdicts};
use crate::INTERRUPTED;

/// A trial that never ended may have frozen the machine. One may as well have been killed, so there is a second.
const MOST_UNFINISHED: u32 = 2;

/// Held during a trial.
static TURN: Mutex<()> = Mutex::new(());

/// For a process that is about to end. It cancels a trial on another thread, which would otherwise count as unfinished.
pub fn end_trials() {
    INTERRUPTED.store(true, Ordering::Relaxed);
    drop(TURN.lock());
}

/// For the one adapter of a process.
pub struct Probation {
    program: PathBuf,
    verdicts: Verdicts,
    candidate: OnceLock<Candidate>,
    /// With a warning, if it could not be kept.
    verdict: OnceLock<(Verdict, Option<Diagnostic>)>,
}

impl Probation {
    pub fn new(program: PathBuf, folder: Option<PathBuf>) -> Self {
        Self { program, verdicts: Verdicts(folder), candidate: OnceLock::new(), verdict: OnceLock::new() }
    }

    fn candidate(&self, adapter: &wgpu::AdapterInfo) -> &Candidate {
        self.candidate.get_or_init(|| Candidate::of(adapter))
    }
}

/// The verdict that was kept, or else that of `trial`.
fn settle(verdicts: &Verdicts, trial: &Trial) -> Result<(Verdict, Option<Diagnostic>), Diagnostic> {
    let candidate = trial.candidate;
    if let Standing::Verdict(verdict) = verdicts.standing(candidate) {
        return Ok((verdict, None));
    }
    let _turn = verdicts.take_turn(candidate, trial.cancel)?;
    let unfinished = match verdicts.standing(candidate) {
        Standing::Verdict(verdict) => return Ok((verdict, None)),
        Standing::Unfinished(count) => count,
    };
    if unfinished >= MOST_UNFINISHED {
        let failure = Some(format!("began its self-test {unfinished} times, and never ended it"));
        return Ok((Verdict { failure, ..Verdict::default() }, None));
    }
    verdicts.keep(candidate, Standing::Unfinished(unfinished + 1)).ok();
    writeln!(std::io::stderr(), "Testing {} before its first use", candidate.adapter.escape_debug()).ok();
    let findings = trial.run(|_| {});
    let standing = match &findings {
        Ok(findings) if findings.unavailable.is_none() => Standing::Verdict(findings.verdict()),
        _ => Standing::Unfinished(unfinished),
    };
    let warning = verdicts.keep(candidate, standing).err();
    Ok((findings?.verdict(), warning))
}

fn with_advice(failure: &str) -> String {
    format!("{failure}. `flotsam selftest` tests it again")
}

fn adapter_test(verdict: &Verdict, demand: &Demand) -> AdapterTest {
    match (&verdict.failure, verdict.speeds.get(demand.workload)) {
        (None, Some(speeds)) => AdapterTest::Passed {
            cpu_seconds: speeds.cpu_seconds(demand.items),
            gpu_seconds: speeds.gpu_seconds(demand.items),
        },
        (failure, _) => {
            AdapterTest::Failed(with_advice(failure.as_deref().unwrap_or("has not been timed at this work")))
        }
    }
}

impl Examiner for Probation {
    fn assess(&self, adapter: &wgpu::AdapterInfo, demand: &Demand) -> Result<Assessment, Diagnostic> {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let (verdict, warning) = match self.verdict.get() {
            Some(known) => known,
            None => {
                let trial = Trial::new(&self.program, self.candidate(adapter), Depth::Short, &INTERRUPTED);
                let settled = settle(&self.verdicts, &trial)?;
                self.verdict.get_or_init(|| settled)
            }
        };
        Ok(Assessment { test: adapter_test(verdict, demand), warning: warning.clone() })
    }

    fn known_failure(&self, adapter: &wgpu::AdapterInfo) -> Option<String> {
        match self.verdicts.standing(self.candidate(adapter)) {
            Standing::Verdict(verdict) => verdict.failure.as_deref().map(with_advice),
            Standing::Unfinished(_) => None,
        }
    }
}

#[cfg(all(test, unix))]
mod tests;
