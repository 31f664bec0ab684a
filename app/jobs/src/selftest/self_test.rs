//! Starts a worker and listens to it, until it ends, crashes or falls silent.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use flotsam_gpu::selftest::Depth;
use flotsam_graph::Diagnostic;

use super::AdapterIdentity;
use super::verdicts::Verdict;
use super::worker::{CheckResult, CostModel, Message};

/// How often a wait looks for a cancellation.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A worker that says nothing for this long hangs. On hardware a step of the test takes well under a second.
pub(super) const HANG_TIMEOUT: Duration = Duration::from_secs(120);
/// A signal for all our processes may end the worker this long before it reaches us.
const SIGNAL_LAG: Duration = Duration::from_millis(100);

pub(super) fn cancelled() -> Diagnostic {
    Diagnostic::error("cancelled; the GPU has no new verdict")
}

pub struct SelfTest<'a> {
    pub program: &'a Path,
    pub identity: &'a AdapterIdentity,
    pub depth: Depth,
    pub cancel: &'a AtomicBool,
    pub(super) hang_timeout: Duration,
}

#[derive(Debug, Default)]
pub struct TestResults {
    pub checks: Vec<CheckResult>,
    /// By workload.
    pub speeds: BTreeMap<String, CostModel>,
    /// Why there was no test at all.
    pub unavailable: Option<String>,
}

impl TestResults {
    /// A clause that follows the adapter's name.
    pub fn failure(&self) -> Option<String> {
        if let Some(why) = &self.unavailable {
            return Some(format!("could not be tested ({why})"));
        }
        let mut failed = self.checks.iter().filter(|check| !check.passed);
        let first = failed.next()?;
        let how = first.fault.as_deref().unwrap_or("its results differ from the CPU's");
        let others = match failed.count() {
            0 => String::new(),
            count => format!(", and {count} more"),
        };
        Some(format!("failed its self-test at `{}` ({how}){others}", first.name))
    }

    pub fn verdict(&self) -> Verdict {
        Verdict { failure: self.failure(), speeds: self.speeds.clone() }
    }

    /// Notes a failure that the worker could not report as a check.
    fn stop(&mut self, name: String, fault: String) {
        let fault = Some(fault);
        self.checks.push(CheckResult {
            name,
            passed: false,
            cpu_seconds: 0.0,
            gpu_seconds: 0.0,
            difference: None,
            tolerance: 0.0,
            fault,
        });
    }
}

/// Dropping it ends the process.
struct Worker(Option<Child>);

impl Worker {
    /// Says how a worker ended that has closed its output.
    fn ending(&mut self) -> String {
        let status = self.0.as_mut().and_then(|child| child.try_wait().ok()?);
        status.map_or("the test crashed".into(), |status| format!("the test crashed with {status}"))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            child.kill().ok();
            // A process that is stuck in a driver may never end.
            std::thread::spawn(move || child.wait());
        }
    }
}

impl<'a> SelfTest<'a> {
    pub fn new(
        program: &'a Path,
        identity: &'a AdapterIdentity,
        depth: Depth,
        cancel: &'a AtomicBool,
    ) -> Self {
        Self { program, identity, depth, cancel, hang_timeout: HANG_TIMEOUT }
    }

    /// `began` hears of each step. It fails only if it is cancelled.
    pub fn run(&self, mut began: impl FnMut(&str)) -> Result<TestResults, Diagnostic> {
        let mut results = TestResults::default();
        let (mut worker, messages) = match self.start() {
            Ok(started) => started,
            Err(error) => {
                results.unavailable = Some(format!("{} does not start: {error}", self.program.display()));
                return Ok(results);
            }
        };
        let mut step = String::from("starting");
        // Counted in ticks and not by the clock, which runs on while both processes are suspended.
        let mut silence = Duration::ZERO;
        let fault = loop {
            let received = messages.recv_timeout(POLL_INTERVAL);
            if matches!(received, Err(RecvTimeoutError::Disconnected)) {
                std::thread::sleep(SIGNAL_LAG);
            }
            if self.cancel.load(Ordering::Relaxed) {
                return Err(cancelled());
            }
            silence = if received.is_ok() { Duration::ZERO } else { silence + POLL_INTERVAL };
            match received {
                Ok(Message::Began(next)) => {
                    began(&next);
                    step = next;
                }
                Ok(Message::Checked(check)) => results.checks.push(check),
                Ok(Message::Measured { workload, speeds }) => {
                    results.speeds.insert(workload, speeds);
                }
                Ok(Message::Unavailable(why)) => {
                    return Ok(TestResults { unavailable: Some(why), ..results });
                }
                Ok(Message::Done) => return Ok(results),
                Ok(Message::Failed(why)) => break why,
                Err(RecvTimeoutError::Disconnected) => break worker.ending(),
                Err(RecvTimeoutError::Timeout) if silence < self.hang_timeout => {}
                Err(RecvTimeoutError::Timeout) => {
                    break format!("it hung for {} s", self.hang_timeout.as_secs_f32());
                }
            }
        };
        results.stop(step, fault);
        Ok(results)
    }

    fn start(&self) -> std::io::Result<(Worker, Receiver<Message>)> {
        let mut command = Command::new(self.program);
        command.args(["selftest", "--worker", &self.identity.key]);
        command.args((self.depth == Depth::Short).then_some("--short"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(child.stdout.take().expect("it was piped"));
        let (sender, messages) = channel();
        // A driver may print lines of its own.
        let parsed =
            output.split(b'\n').map_while(Result::ok).filter_map(|line| serde_json::from_slice(&line).ok());
        std::thread::spawn(move || parsed.into_iter().try_for_each(|message| sender.send(message)));
        Ok((Worker(Some(child)), messages))
    }
}
