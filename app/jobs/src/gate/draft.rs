//! Hidden files that take the place of others once they are whole.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use flotsam_graph::Diagnostic;
use tempfile::TempPath;

use super::{Gate, Kind, cannot_write, is_stream};

const PREFIX: &str = ".flotsam-draft-";
/// A draft that has not been touched for this long was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(3 * 86_400);

/// The hidden files of this process. It is held while drafts take their places, so a signal cannot cut that short.
static UNFINISHED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn unfinished() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every draft, for a process that is about to end while other threads still run. None can be started or
/// finished for as long as the result is kept.
pub fn abandon_drafts() -> impl Sized {
    let files = unfinished();
    files.iter().for_each(|file| drop(fs::remove_file(file)));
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

/// When a file was last changed, and its length.
fn stamp(path: &Path) -> Option<(Option<SystemTime>, u64)> {
    path.symlink_metadata().ok().map(|about| (about.modified().ok(), about.len()))
}

/// Dropping it leaves the file that it is for as it was.
pub struct Draft {
    gate: Gate,
    kind: Kind,
    /// As it was asked for.
    path: PathBuf,
    /// Where that leads.
    target: PathBuf,
    /// Of the file that the gate saw there.
    replaces: Option<(Option<SystemTime>, u64)>,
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

    /// All that can fail before a file is replaced.
    fn settle(&self, hidden: &Path) -> Result<(), Diagnostic> {
        if stamp(&self.target) != self.replaces {
            self.gate.check(&self.path, self.kind)?;
        }
        // Otherwise a power cut could leave an empty file in place of the old one.
        let sync = || File::options().append(true).open(hidden)?.sync_all();
        if self.replaces_a_file() { sync().map_err(|error| cannot_write(&self.path, &error)) } else { Ok(()) }
    }

    /// A second name for the file that it replaces, where the file system has those.
    fn keep_old(&self) -> Option<TempPath> {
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
    files.iter().try_for_each(|(draft, hidden)| draft.settle(hidden))?;
    let same_record = |a: &(&Draft, _), b: &(&Draft, _)| {
        a.0.gate.written.as_ref().map(|written| written.folder())
            == b.0.gate.written.as_ref().map(|written| written.folder())
    };
    for group in files.chunk_by(same_record) {
        if let Some(written) = &group[0].0.gate.written {
            written.note(group.iter().map(|(draft, hidden)| (draft.target.as_path(), *hidden)))?;
        }
    }
    let _uninterrupted = unfinished();
    let mut placed: Vec<(&Draft, Option<TempPath>)> = Vec::new();
    for &(draft, hidden) in &files {
        let old = (files.len() > 1).then(|| draft.keep_old()).flatten();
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
