//! Hidden files that take the place of others once they are whole.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use flotsam_graph::Diagnostic;
use tempfile::TempPath;

use super::{Gate, Kind, Written, cannot_write, is_stream};

const PREFIX: &str = ".flotsam-draft-";
/// A draft that has not been touched for this long was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(3 * 86_400);

/// The hidden files of this process. It is held while drafts take their places, so a signal cannot cut that
/// short.
static UNFINISHED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn unfinished() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every draft, for a process that is about to end while other threads still run. None can be started
/// or finished for as long as the result is kept.
pub fn abandon_drafts() -> impl Sized {
    let files = unfinished();
    for file in files.iter() {
        fs::remove_file(file).ok();
    }
    files
}

/// Looks in each folder once.
fn remove_abandoned_drafts(folder: &Path) {
    static SWEPT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if !SWEPT.lock().unwrap_or_else(PoisonError::into_inner).insert(folder.to_owned()) {
        return;
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(PREFIX) && age().is_some_and(|age| age > ABANDONED)
        {
            fs::remove_file(entry.path()).ok();
        }
    }
}

/// Enough to tell that a file has changed.
#[derive(PartialEq)]
struct Stamp {
    modified: Option<SystemTime>,
    length: u64,
}

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.symlink_metadata().ok()?;
    Some(Stamp { modified: metadata.modified().ok(), length: metadata.len() })
}

/// Dropping it leaves the file that it is for as it was.
pub struct Draft {
    gate: Gate,
    kind: Kind,
    /// The path that was asked for.
    path: PathBuf,
    /// Where `path` leads.
    target: PathBuf,
    /// The file that the gate saw at `target`.
    replaces: Option<Stamp>,
    /// `None` for a pipe or a device, which is written to directly.
    hidden: Option<PathBuf>,
}

impl Draft {
    pub(super) fn start(gate: Gate, path: &Path, target: PathBuf, kind: Kind) -> io::Result<(Self, File)> {
        let mut draft =
            Self { gate, kind, path: path.to_owned(), replaces: stamp(&target), target, hidden: None };
        if is_stream(&draft.target) {
            return File::create(path).map(|stream| (draft, stream));
        }
        fs::create_dir_all(draft.folder())?;
        remove_abandoned_drafts(draft.folder());
        let file = {
            let mut unfinished = unfinished();
            let made = tempfile::Builder::new()
                .prefix(PREFIX)
                .make_in(draft.folder(), |name| File::create_new(name));
            let (file, hidden) = made?.keep()?;
            unfinished.insert(hidden.clone());
            draft.hidden = Some(hidden);
            file
        };
        if let Ok(existing) = draft.target.metadata() {
            file.set_permissions(existing.permissions())?;
        }
        Ok((draft, file))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// For another program to write to.
    pub fn file(&self) -> &Path {
        self.hidden.as_ref().unwrap_or(&self.target)
    }

    pub fn folder(&self) -> &Path {
        self.target.parent().unwrap_or(&self.target)
    }

    pub fn replaces_a_file(&self) -> bool {
        self.replaces.is_some()
    }

    pub fn finish(self) -> Result<(), Diagnostic> {
        finish_together(vec![self])
    }

    /// The folder in whose record it is to be noted.
    fn record_folder(&self) -> Option<&Path> {
        self.gate.written.as_deref().map(Written::folder)
    }

    /// Does all that can fail before a file is replaced.
    fn prepare_to_replace(&self, hidden: &Path) -> Result<(), Diagnostic> {
        if stamp(&self.target) != self.replaces {
            self.gate.check(&self.path, self.kind)?;
        }
        // Otherwise a power cut could leave an empty file in place of the old one.
        let sync = || File::options().append(true).open(hidden)?.sync_all();
        if self.replaces_a_file() { sync().map_err(|error| cannot_write(&self.path, &error)) } else { Ok(()) }
    }

    /// A second name for the file that it replaces, where the file system has those.
    fn link_to_old(&self) -> Option<TempPath> {
        let link = |name: &Path| fs::hard_link(&self.target, name);
        Some(tempfile::Builder::new().prefix(PREFIX).make_in(self.folder(), link).ok()?.into_temp_path())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(hidden) = &self.hidden {
            let mut unfinished = unfinished();
            fs::remove_file(hidden).ok();
            unfinished.remove(hidden);
        }
    }
}

/// Puts the drafts in their places, in order. If one cannot take its place, the earlier files come back.
pub fn finish_together(drafts: Vec<Draft>) -> Result<(), Diagnostic> {
    let files: Vec<(&Draft, &Path)> =
        drafts.iter().filter_map(|draft| Some((draft, draft.hidden.as_deref()?))).collect();
    files.iter().try_for_each(|(draft, hidden)| draft.prepare_to_replace(hidden))?;
    for group in files.chunk_by(|(a, _), (b, _)| a.record_folder() == b.record_folder()) {
        let (first, _) = group[0];
        if let Some(written) = &first.gate.written {
            written.note(group.iter().map(|(draft, hidden)| (draft.target.as_path(), *hidden)))?;
        }
    }
    let _uninterrupted = unfinished();
    let mut placed: Vec<(&Draft, Option<TempPath>)> = Vec::new();
    for &(draft, hidden) in &files {
        let old = (files.len() > 1).then(|| draft.link_to_old()).flatten();
        if let Err(error) = fs::rename(hidden, &draft.target) {
            for (earlier, old) in placed {
                match old {
                    Some(old) => drop(old.persist(&earlier.target)),
                    None if !earlier.replaces_a_file() => drop(fs::remove_file(&earlier.target)),
                    None => {}
                }
            }
            return Err(cannot_write(&draft.path, &error));
        }
        placed.push((draft, old));
    }
    Ok(())
}
