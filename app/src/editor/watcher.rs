//! Notices changes to the project's file and its meshes.
//!
//! The system's events tell of a change at once. A network drive gives none for what another machine writes, and does
//! not say so. The files are therefore also polled, off the window's thread.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime};

use eframe::egui;
use notify_debouncer_full::notify::{RecommendedWatcher, RecursiveMode};
use notify_debouncer_full::{DebounceEventResult, Debouncer, RecommendedCache, new_debouncer};

/// Long enough for a text editor's several writes to count as one.
const DEBOUNCE: Duration = Duration::from_millis(50);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Polling rests this many times as long as it works, so that a long sequence does not load a file server.
const REST_RATIO: u32 = 20;

/// A file's time and length. `None` while it is missing.
type Stamp = Option<(Option<SystemTime>, u64)>;

/// What the window shares with the threads that hear events and poll.
struct Watched {
    /// The watched files, as events name them.
    files: Mutex<Vec<PathBuf>>,
    /// The last stamp of each file, by the path that was asked for.
    stamps: Mutex<HashMap<PathBuf, Stamp>>,
    changed: AtomicBool,
    window: egui::Context,
}

/// Folders are watched, not files: an atomic save replaces the file, and a missing one may appear.
pub struct Watcher {
    debouncer: Option<Debouncer<RecommendedWatcher, RecommendedCache>>,
    /// Whether the thread that polls has started, or why not.
    polling: Result<(), String>,
    asked: Vec<PathBuf>,
    folders: BTreeSet<PathBuf>,
    watched: Arc<Watched>,
}

impl Watcher {
    pub fn new(window: egui::Context) -> Self {
        let watched = Arc::new(Watched {
            files: Mutex::default(),
            stamps: Mutex::default(),
            changed: AtomicBool::new(false),
            window,
        });
        let listener = watched.clone();
        let debouncer = new_debouncer(DEBOUNCE, None, move |events| listener.handle_events(events)).ok();
        let polled = Arc::downgrade(&watched);
        let polling = std::thread::Builder::new().spawn(move || poll(&polled));
        let polling = polling.map(drop).map_err(|error| error.to_string());
        Self { debouncer, polling, asked: Vec::new(), folders: BTreeSet::new(), watched }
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
        let (folders, files): (BTreeSet<PathBuf>, Vec<PathBuf>) = places.into_iter().unzip();
        *lock(&self.watched.files) = files;
        let mut stamps = lock(&self.watched.stamps);
        let known = |path: &PathBuf| (path.clone(), stamps.get(path).copied().unwrap_or_else(|| stamp(path)));
        *stamps = paths.iter().map(known).collect();
        self.asked = paths;
        if let Some(debouncer) = &mut self.debouncer {
            for folder in std::mem::replace(&mut self.folders, folders) {
                debouncer.unwatch(folder).ok();
            }
            // Polling makes up for a folder that the system will not watch.
            for folder in self.folders.iter() {
                debouncer.watch(folder, RecursiveMode::NonRecursive).ok();
            }
        }
        self.polling.clone()
    }

    /// Whether anything changed since the last call.
    pub fn take_change(&mut self) -> bool {
        let changed = self.watched.changed.swap(false, Ordering::Relaxed);
        if changed {
            // A folder may have come or gone, so the next `watch` starts afresh.
            self.asked.clear();
        }
        changed
    }
}

impl Watched {
    fn handle_events(&self, events: DebounceEventResult) {
        let is_watched = |path: &PathBuf| lock(&self.files).iter().any(|file| file.starts_with(path));
        let matters = |event: &notify_debouncer_full::DebouncedEvent| {
            event.need_rescan() || (!event.kind.is_access() && event.paths.iter().any(is_watched))
        };
        if events.map_or(true, |events| events.iter().any(matters)) {
            // Without new stamps, polling would report the same change again.
            self.restamp();
            self.announce();
        }
    }

    /// Looks at every file, and says whether any has changed since the last look.
    fn restamp(&self) -> bool {
        // A server may be slow to answer, so the lock is not held meanwhile.
        let paths: Vec<PathBuf> = lock(&self.stamps).keys().cloned().collect();
        let has_changed = |path: &&PathBuf| {
            let now = stamp(path);
            lock(&self.stamps).get_mut(*path).is_some_and(|before| std::mem::replace(before, now) != now)
        };
        paths.iter().filter(has_changed).count() > 0
    }

    fn announce(&self) {
        self.changed.store(true, Ordering::Relaxed);
        self.window.request_repaint();
    }
}

/// Polls until the watcher is dropped.
fn poll(watched: &Weak<Watched>) {
    let mut rest = POLL_INTERVAL;
    loop {
        std::thread::sleep(rest);
        let Some(watched) = watched.upgrade() else { return };
        let began = Instant::now();
        let has_changed = watched.restamp();
        rest = POLL_INTERVAL.max(REST_RATIO * began.elapsed());
        if has_changed {
            // The writer may not have finished.
            std::thread::sleep(DEBOUNCE);
            watched.restamp();
            watched.announce();
        }
    }
}

fn stamp(path: &Path) -> Stamp {
    // NFS answers `stat` from its cache for up to a minute, and asks the server when a file is opened.
    let metadata = path.is_file().then(|| File::open(path)?.metadata())?.ok()?;
    Some((metadata.modified().ok(), metadata.len()))
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The nearest folder above `path` that exists, and the path as events there will name it.
fn locate(path: &Path) -> Option<(PathBuf, PathBuf)> {
    let path = std::path::absolute(path).ok()?;
    let above = path.ancestors().skip(1).find(|folder| folder.is_dir())?;
    let folder = above.canonicalize().ok()?;
    Some((folder.clone(), folder.join(path.strip_prefix(above).ok()?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait_for_change(watcher: &mut Watcher, what: &str) {
        let began = Instant::now();
        while !watcher.take_change() {
            assert!(began.elapsed() < 30 * POLL_INTERVAL, "{what} was not noticed");
            std::thread::sleep(DEBOUNCE);
        }
    }

    /// A write through a hard link in another folder gives the watched folder no event, just as on a network drive.
    #[test]
    fn changes_that_give_no_event_are_noticed() {
        let [share, elsewhere] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let [project, mesh] = ["scene.ron", "duck.obj"].map(|name| share.path().join(name));
        let link = elsewhere.path().join("scene.ron");
        std::fs::write(&project, "before").unwrap();
        std::fs::hard_link(&project, &link).unwrap();
        let mut watcher = Watcher::new(egui::Context::default());
        watcher.watch(vec![project, mesh.clone()]).unwrap();
        assert!(!watcher.watched.restamp(), "nothing has changed yet");
        std::fs::write(&link, "and after").unwrap();
        wait_for_change(&mut watcher, "an edit");

        watcher.debouncer = None;
        std::fs::write(&mesh, "v 0 0 0").unwrap();
        wait_for_change(&mut watcher, "a new file");
        std::fs::remove_file(&mesh).unwrap();
        wait_for_change(&mut watcher, "a deletion");
    }
}
