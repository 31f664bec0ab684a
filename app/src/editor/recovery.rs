//! Unsaved edits, kept on disk until they are saved or dropped on purpose.
//!
//! Each editor has a folder, and holds a lock in it while it lives. A folder whose lock is free was left by one that died.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use flotsam_graph::Document;

const LOCK: &str = "lock";
const WORK: &str = "work.ron";
/// This file has the path of the project's own file, which its paths are relative to.
const ORIGIN: &str = "origin";
/// The most that a crash can lose.
const WRITE_INTERVAL: Duration = Duration::from_millis(500);

/// What an editor that died left behind. It is locked, so that no other editor offers it too.
#[derive(Debug)]
pub struct RecoveredWork {
    pub document: Document,
    pub written: SystemTime,
    folder: PathBuf,
    lock: File,
}

impl RecoveredWork {
    /// Finds the newest work in the `recovery` folder whose editor has died.
    pub fn find(recovery: &Path) -> Option<Self> {
        let open = |folder: PathBuf| {
            let lock = File::options()
                .write(true)
                .open(folder.join(LOCK))
                .ok()
                .filter(|lock| lock.try_lock().is_ok())?;
            let work = folder.join(WORK);
            let origin = std::fs::read_to_string(folder.join(ORIGIN)).ok().filter(|text| !text.is_empty());
            let written = work.metadata().ok()?.modified().ok()?;
            let document =
                Document::parse(&std::fs::read_to_string(work).ok()?, origin.as_deref().map(Path::new))
                    .ok()?;
            Some(Self { document, written, folder, lock })
        };
        std::fs::read_dir(recovery)
            .ok()?
            .flatten()
            .filter_map(|entry| open(entry.path()))
            .max_by_key(|found| found.written)
    }

    pub fn discard(self) {
        drop(self.lock);
        std::fs::remove_dir_all(self.folder).ok();
    }
}

pub struct Autosave {
    kept: Option<Arc<Document>>,
    sender: Option<Sender<Option<Arc<Document>>>>,
    pub failures: Receiver<io::Error>,
    thread: Option<JoinHandle<()>>,
}

impl Autosave {
    /// `adopted` is work that was recovered. It stays where it is until this editor has written its own.
    pub fn new(recovery: PathBuf, mut adopted: Option<RecoveredWork>) -> Self {
        let (sender, documents) = channel::<Option<Arc<Document>>>();
        let (failed, failures) = channel();
        let thread = std::thread::spawn(move || {
            let mut locked = None;
            let mut written = None::<Instant>;
            while let Ok(mut latest) = documents.recv() {
                // A drag sends one in every pass.
                while let Some(wait) = written
                    .and_then(|at| WRITE_INTERVAL.checked_sub(at.elapsed()))
                    .filter(|_| latest.is_some())
                {
                    match documents.recv_timeout(wait) {
                        Ok(newer) => latest = newer,
                        Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => break,
                    }
                }
                match write(&recovery, &mut locked, latest.as_deref()) {
                    Ok(()) => {
                        if let Some(work) = adopted.take() {
                            work.discard();
                        }
                    }
                    Err(error) => drop(failed.send(error)),
                }
                written = Some(Instant::now());
            }
        });
        Self { kept: None, sender: Some(sender), failures, thread: Some(thread) }
    }

    /// `None` says that there is nothing to lose.
    pub fn keep(&mut self, unsaved: Option<&Arc<Document>>) {
        if self.kept.as_ref().map(Arc::as_ptr) != unsaved.map(Arc::as_ptr) {
            self.kept = unsaved.cloned();
            if let Some(sender) = self.sender.as_ref() {
                sender.send(self.kept.clone()).ok();
            }
        }
    }
}

impl Drop for Autosave {
    fn drop(&mut self) {
        self.sender = None;
        if let Some(thread) = self.thread.take() {
            thread.join().ok();
        }
    }
}

fn write(
    recovery: &Path,
    locked: &mut Option<(PathBuf, File)>,
    document: Option<&Document>,
) -> io::Result<()> {
    let Some(document) = document else {
        return locked.take().map(|(folder, _)| folder).map_or(Ok(()), std::fs::remove_dir_all);
    };
    let (folder, _) = match locked {
        Some(existing) => existing,
        None => {
            std::fs::create_dir_all(recovery)?;
            let folder = tempfile::Builder::new().prefix("editor-").tempdir_in(recovery)?.keep();
            let lock = File::create(folder.join(LOCK))?;
            lock.lock()?;
            locked.insert((folder, lock))
        }
    };
    let origin = document.path().map(std::path::absolute).transpose()?.unwrap_or_default();
    if std::fs::read(folder.join(ORIGIN)).ok().as_deref() != Some(origin.to_string_lossy().as_bytes()) {
        std::fs::write(folder.join(ORIGIN), origin.to_string_lossy().as_bytes())?;
    }
    document.save(&folder.join(WORK)).map_err(io::Error::other)
}
