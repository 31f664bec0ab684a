//! Notices changes to the project's file and its meshes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use eframe::egui;
use notify_debouncer_full::notify::{RecommendedWatcher, RecursiveMode};
use notify_debouncer_full::{DebounceEventResult, Debouncer, RecommendedCache, new_debouncer};

/// Long enough for a text editor's several writes to count as one.
const QUIET: Duration = Duration::from_millis(50);

/// Folders are watched, not files: an atomic save replaces the file, and a missing one may appear.
pub struct Watcher {
    debouncer: Result<Debouncer<RecommendedWatcher, RecommendedCache>, String>,
    asked: Vec<PathBuf>,
    folders: BTreeSet<PathBuf>,
    files: Arc<Mutex<Vec<PathBuf>>>,
    changed: Arc<AtomicBool>,
}

impl Watcher {
    pub fn new(window: egui::Context) -> Self {
        let (files, changed) = (Arc::<Mutex<Vec<PathBuf>>>::default(), Arc::<AtomicBool>::default());
        let (watched, flag) = (files.clone(), changed.clone());
        let debouncer = new_debouncer(QUIET, None, move |events: DebounceEventResult| {
            let watched = watched.lock().unwrap_or_else(PoisonError::into_inner);
            let concerns_us = |path: &PathBuf| watched.iter().any(|file| file.starts_with(path));
            let matters = |event: &notify_debouncer_full::DebouncedEvent| {
                event.need_rescan() || (!event.kind.is_access() && event.paths.iter().any(concerns_us))
            };
            if events.map_or(true, |events| events.iter().any(matters)) {
                flag.store(true, Ordering::Relaxed);
                window.request_repaint();
            }
        });
        Self {
            debouncer: debouncer.map_err(|error| error.to_string()),
            asked: Vec::new(),
            folders: BTreeSet::new(),
            files,
            changed,
        }
    }

    /// Watches exactly `paths` from now on, or says why it cannot.
    pub fn watch(&mut self, paths: Vec<PathBuf>) -> Result<(), String> {
        if paths == self.asked {
            return Ok(());
        }
        // A symbolic link counts both where it is and where it leads.
        let places: Vec<_> = paths
            .iter()
            .flat_map(|path| [locate(path), path.canonicalize().ok().and_then(|real| locate(&real))])
            .flatten()
            .collect();
        self.asked = paths;
        let (folders, files): (BTreeSet<PathBuf>, Vec<PathBuf>) = places.into_iter().unzip();
        *self.files.lock().unwrap_or_else(PoisonError::into_inner) = files;
        let debouncer = self.debouncer.as_mut().map_err(|why| why.clone())?;
        for folder in std::mem::replace(&mut self.folders, folders) {
            debouncer.unwatch(folder).ok();
        }
        self.folders
            .iter()
            .try_for_each(|folder| debouncer.watch(folder, RecursiveMode::NonRecursive))
            .map_err(|error| error.to_string())
    }

    /// Whether anything changed since the last call.
    pub fn take_change(&mut self) -> bool {
        let changed = self.changed.swap(false, Ordering::Relaxed);
        if changed {
            // A folder may have come or gone, so the next `watch` starts afresh.
            self.asked.clear();
        }
        changed
    }
}

/// The nearest folder above `path` that exists, and the path as events there will name it.
fn locate(path: &Path) -> Option<(PathBuf, PathBuf)> {
    let path = std::path::absolute(path).ok()?;
    let above = path.ancestors().skip(1).find(|folder| folder.is_dir())?;
    let folder = above.canonicalize().ok()?;
    Some((folder.clone(), folder.join(path.strip_prefix(above).ok()?)))
}
