//! Stopping work from another thread.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use flotsam_graph::Diagnostic;

use crate::product::Salvage;

/// The message of the error that a cancelled run ends with.
pub const CANCELLED: &str = "cancelled; finished frames are kept";

/// What the `flotsam` program sets on Ctrl-C. A job heeds it only if its settings name it.
pub static INTERRUPT: LazyLock<Arc<Cancel>> = LazyLock::new(Arc::default);

/// A flag that asks work to stop. Once it is set, it stays set.
#[derive(Default)]
pub struct Cancel {
    flag: AtomicBool,
    /// What the runs in progress write if they end early, each under the number of its run.
    salvages: Mutex<Salvages>,
}

#[derive(Default)]
struct Salvages {
    runs: u64,
    waiting: Vec<(u64, Salvage)>,
}

/// One run's salvages. Dropping it discards those that have not run.
pub(crate) struct SalvageGuard<'a> {
    cancel: &'a Cancel,
    run: u64,
}

impl Cancel {
    pub fn set(&self) {
        self.flag.store(true, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.flag.load(Ordering::Relaxed)
    }

    pub fn flag(&self) -> &AtomicBool {
        &self.flag
    }

    /// Writes the partial results of every run in progress, for a process that cannot wait for them to stop.
    pub fn salvage_all(&self) {
        self.salvage(|_| true);
    }

    pub(crate) fn guard(&self, salvages: Vec<Salvage>) -> SalvageGuard<'_> {
        let mut all = self.salvages();
        all.runs += 1;
        let run = all.runs;
        all.waiting.extend(salvages.into_iter().map(|salvage| (run, salvage)));
        SalvageGuard { cancel: self, run }
    }

    fn salvages(&self) -> MutexGuard<'_, Salvages> {
        self.salvages.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The lock is held while they write, so that no other thread ends the process in the middle.
    fn salvage(&self, is_chosen: impl Fn(u64) -> bool) -> Vec<Diagnostic> {
        let mut all = self.salvages();
        let chosen = all.waiting.extract_if(.., |(run, _)| is_chosen(*run));
        chosen.filter_map(|(_, salvage)| salvage(self.is_set())).collect()
    }
}

impl fmt::Debug for Cancel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Cancel").field(&self.flag).finish()
    }
}

impl SalvageGuard<'_> {
    /// Writes this run's partial results, and returns the warnings that say so.
    pub fn salvage(&self) -> Vec<Diagnostic> {
        self.cancel.salvage(|run| run == self.run)
    }
}

impl Drop for SalvageGuard<'_> {
    fn drop(&mut self) {
        self.cancel.salvages().waiting.retain(|(run, _)| *run != self.run);
    }
}
