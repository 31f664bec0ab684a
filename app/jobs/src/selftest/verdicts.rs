//! The verdicts on disk: a JSON file for each adapter.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use flotsam_graph::Diagnostic;
use serde::{Deserialize, Serialize};

use super::AdapterIdentity;
use super::self_test::{HANG_TIMEOUT, POLL_INTERVAL, cancelled};
use super::worker::CostModel;
use crate::gate::{Gate, Kind};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// A clause that follows the adapter's name.
    pub failure: Option<String>,
    /// The costs, by workload.
    pub speeds: BTreeMap<String, CostModel>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    /// So many tests began, and neither ended nor were cancelled.
    Unfinished(u32),
    Verdict(Verdict),
}

/// The names are there for whoever opens the file.
#[derive(Serialize, Deserialize)]
struct Record {
    adapter: String,
    driver: String,
    cpu: String,
    #[serde(rename = "standing")]
    status: TestStatus,
}

/// The verdicts' folder, if the user has one.
pub struct VerdictStore(pub Option<PathBuf>);

impl VerdictStore {
    fn path(&self, identity: &AdapterIdentity, extension: &str) -> io::Result<PathBuf> {
        let folder =
            self.0.as_ref().ok_or_else(|| io::Error::other("the user has no folder for settings"))?;
        Ok(folder.join(&identity.key).with_extension(extension))
    }

    /// A file that cannot be read counts as none.
    pub fn status(&self, identity: &AdapterIdentity) -> TestStatus {
        let bytes = self.path(identity, "json").and_then(std::fs::read).unwrap_or_default();
        serde_json::from_slice(&bytes).map_or(TestStatus::Unfinished(0), |record: Record| record.status)
    }

    /// Its error is a warning, since a run can do without.
    pub fn keep(&self, identity: &AdapterIdentity, status: TestStatus) -> Result<(), Diagnostic> {
        let AdapterIdentity { adapter, driver, cpu, .. } = identity.clone();
        let record = Record { adapter, driver, cpu, status };
        let write = |path: PathBuf| {
            let refused = |error: Diagnostic| io::Error::other(error.message());
            let (draft, file) = Gate::default().start(&path, Kind::Json).map_err(refused)?;
            serde_json::to_writer_pretty(&file, &record)?;
            // It must outlast a test that freezes the machine.
            file.sync_all()?;
            draft.finish().map_err(refused)
        };
        self.path(identity, "json").and_then(write).map_err(|error| {
            let place =
                self.0.as_ref().map_or_else(String::new, |folder| format!(" in {}", folder.display()));
            Diagnostic::warning(format!(
                "the GPU's verdict cannot be kept{place}, so each run tests it anew: {error}"
            ))
        })
    }

    /// Waits for another process's test, since two at once would spoil each other's times. Hold the result
    /// during a test. It is `None` where no lock file can be made.
    pub fn lock(&self, identity: &AdapterIdentity, cancel: &AtomicBool) -> Result<Option<File>, Diagnostic> {
        let made = self.0.iter().try_for_each(std::fs::create_dir_all);
        let Ok(lock) = made.and(self.path(identity, "lock")).and_then(File::create) else { return Ok(None) };
        let began = Instant::now();
        // The other process may be suspended.
        while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) && began.elapsed() < 5 * HANG_TIMEOUT {
            if cancel.load(Ordering::Relaxed) {
                return Err(cancelled());
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(Some(lock))
    }
}
