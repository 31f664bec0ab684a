//! Before `auto` first uses an adapter, it must pass the short self-test.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use flotsam_gpu::selftest::Depth;
use flotsam_graph::{AdapterTest, Assessment, Demand, Diagnostic};
use flotsam_nodes::Examiner;

use super::verdicts::{TestStatus, Verdict};
use super::{AdapterIdentity, SelfTest, VerdictStore};
use crate::{Cancel, INTERRUPT};

/// A test that never ended may have frozen the machine. It may also just have been killed, so it gets a
/// second try.
const MOST_UNFINISHED: u32 = 2;

/// Held during a test.
static TEST_LOCK: Mutex<()> = Mutex::new(());

/// For a `flotsam` process that is about to end. It cancels a test on another thread, which would otherwise
/// count as unfinished.
pub fn cancel_tests() {
    INTERRUPT.set();
    drop(TEST_LOCK.lock());
}

/// Tests a process's one adapter when placement first asks about it.
pub struct FirstUseTest {
    program: PathBuf,
    verdicts: VerdictStore,
    cancel: Arc<Cancel>,
    identity: OnceLock<AdapterIdentity>,
    /// The verdict, and a warning if it could not be saved.
    verdict: OnceLock<(Verdict, Option<Diagnostic>)>,
}

impl FirstUseTest {
    pub fn new(program: PathBuf, folder: Option<PathBuf>, cancel: Arc<Cancel>) -> Self {
        Self {
            program,
            verdicts: VerdictStore(folder),
            cancel,
            identity: OnceLock::new(),
            verdict: OnceLock::new(),
        }
    }

    fn identity(&self, adapter: &wgpu::AdapterInfo) -> &AdapterIdentity {
        self.identity.get_or_init(|| AdapterIdentity::of(adapter))
    }
}

/// The verdict that was kept, or else that of `test`.
fn load_or_test(
    verdicts: &VerdictStore,
    test: &SelfTest,
) -> Result<(Verdict, Option<Diagnostic>), Diagnostic> {
    let identity = test.identity;
    if let TestStatus::Verdict(verdict) = verdicts.status(identity) {
        return Ok((verdict, None));
    }
    let _lock = verdicts.lock(identity, test.cancel)?;
    let unfinished = match verdicts.status(identity) {
        TestStatus::Verdict(verdict) => return Ok((verdict, None)),
        TestStatus::Unfinished(count) => count,
    };
    if unfinished >= MOST_UNFINISHED {
        let failure = Some(format!("began its self-test {unfinished} times, and never ended it"));
        return Ok((Verdict { failure, ..Verdict::default() }, None));
    }
    verdicts.keep(identity, TestStatus::Unfinished(unfinished + 1)).ok();
    writeln!(std::io::stderr(), "Testing {} before its first use", identity.adapter.escape_debug()).ok();
    let results = test.run(|_| {});
    let status = match &results {
        Ok(results) if results.unavailable.is_none() => TestStatus::Verdict(results.verdict()),
        _ => TestStatus::Unfinished(unfinished),
    };
    let warning = verdicts.keep(identity, status).err();
    Ok((results?.verdict(), warning))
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

impl Examiner for FirstUseTest {
    fn assess(&self, adapter: &wgpu::AdapterInfo, demand: &Demand) -> Result<Assessment, Diagnostic> {
        let _lock = TEST_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
        let (verdict, warning) = match self.verdict.get() {
            Some(known) => known,
            None => {
                let test =
                    SelfTest::new(&self.program, self.identity(adapter), Depth::Short, self.cancel.flag());
                let settled = load_or_test(&self.verdicts, &test)?;
                self.verdict.get_or_init(|| settled)
            }
        };
        Ok(Assessment { test: adapter_test(verdict, demand), warning: warning.clone() })
    }

    fn known_failure(&self, adapter: &wgpu::AdapterInfo) -> Option<String> {
        match self.verdicts.status(self.identity(adapter)) {
            TestStatus::Verdict(verdict) => verdict.failure.as_deref().map(with_advice),
            TestStatus::Unfinished(_) => None,
        }
    }
}

#[cfg(all(test, unix))]
mod tests;
