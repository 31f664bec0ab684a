//! The verdicts on disk: a JSON file for each candidate.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use flotsam_graph::Diagnostic;
use serde::{Deserialize, Serialize};

use super::Candidate;
use super::trial::{PATIENCE, TICK, cancelled};
use super::worker::Speeds;
use crate::gate::{Gate, Kind};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// A clause that follows the adapter's name.
    pub failure: Option<String>,
    /// By workload.
    pub speeds: BTreeMap<String, Speeds>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// So many trials began, and neither ended nor were cancelled.
    Unfinished(u32),
    Verdict(Verdict),
}

/// The names are there for whoever opens the file.
#[derive(Serialize, Deserialize)]
struct Record {
    adapter: String,
    driver: String,
    cpu: String,
    standing: Standing,
}

/// Their folder, if the user has one.
pub struct Verdicts(pub Option<PathBuf>);

impl Verdicts {
    fn path(&self, candidate: &Candidate, extension: &str) -> io::Result<PathBuf> {
        let folder =
            self.0.as_ref().ok_or_else(|| io::Error::other("the user has no folder for settings"))?;
        Ok(folder.join(&candidate.key).with_extension(extension))
    }

    /// A file that cannot be read counts as none.
    pub fn standing(&self, candidate: &Candidate) -> Standing {
        let bytes = self.path(candidate, "json").and_then(std::fs::read).unwrap_or_default();
        serde_json::from_slice(&bytes).map_or(Standing::Unfinished(0), |record: Record| record.standing)
    }

    /// Its error is a warning, since a run can do without.
    pub fn keep(&self, candidate: &Candidate, standing: Standing) -> Result<(), Diagnostic> {
        let Candidate { adapter, driver, cpu, .. } = candidate.clone();
        let record = Record { adapter, driver, cpu, standing };
        let write = |path: PathBuf| {
            let refused = |error: Diagnostic| io::Error::other(error.message());
            let (draft, file) = Gate::default().start(&path, Kind::Json).map_err(refused)?;
            serde_json::to_writer_pretty(&file, &record)?;
            // It must outlast a trial that freezes the machine.
            file.sync_all()?;
            draft.finish().map_err(refused)
        };
        self.path(candidate, "json").and_then(write).map_err(|error| {
            let place =
                self.0.as_ref().map_or_else(String::new, |folder| format!(" in {}", folder.display()));
            Diagnostic::warning(format!(
                "the GPU's verdict cannot be kept{place}, so each run tests it anew: {error}"
            ))
        })
    }

    /// Waits for another process's trial, since two at once would spoil each other's times. Hold the result during one.
    /// Where there can be no lock, there is none.
    pub fn take_turn(&self, candidate: &Candidate, cancel: &AtomicBool) -> Result<Option<File>, Diagnostic> {
        let made = self.0.iter().try_for_each(std::fs::create_dir_all);
        let Ok(lock) = made.and(self.path(candidate, "lock")).and_then(File::create) else { return Ok(None) };
        let began = Instant::now();
        // The other process may be suspended.
        while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) && began.elapsed() < 5 * PATIENCE {
            if cancel.load(Ordering::Relaxed) {
                return Err(cancelled());
            }
            std::thread::sleep(TICK);
        }
        Ok(Some(lock))
    }
}
