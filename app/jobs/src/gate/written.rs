//! What Flotsam has exported into a project's folder: `.flotsam-written` there has a line for each file, with
//! the hash of its bytes and its path.
//!
//! It goes by contents. So it travels with the folder, a file that the user has changed is no longer
//! Flotsam's, and a stranger cannot claim a file without knowing all that is in it.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use flotsam_graph::{Diagnostic, Files, real_path};

use super::cannot_write;

const RECORD: &str = ".flotsam-written";

pub(super) struct Written {
    /// The folder's real path.
    folder: PathBuf,
    lines: Mutex<HashSet<String>>,
}

fn read(folder: &Path) -> Vec<String> {
    let bytes = Files::read(&folder.join(RECORD)).unwrap_or_default();
    String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect()
}

impl Written {
    pub fn open(folder: &Path) -> Result<Self, Diagnostic> {
        let folder = real_path(folder).map_err(|error| cannot_write(folder, &error))?;
        Ok(Self { lines: Mutex::new(read(&folder).into_iter().collect()), folder })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn lines(&self) -> MutexGuard<'_, HashSet<String>> {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The line for a file at `real` with the bytes of `contents`. `None` if that is not in the folder.
    fn line(&self, real: &Path, contents: &Path) -> io::Result<Option<String>> {
        let Ok(inside) = real.strip_prefix(&self.folder) else { return Ok(None) };
        let parts: Vec<_> = inside.iter().map(|part| part.to_string_lossy()).collect();
        let hash = blake3::Hasher::new().update_reader(File::open(contents)?)?.finalize();
        Ok(Some(format!("{hash} {:?}", parts.join("/"))))
    }

    /// Whether the file is as Flotsam wrote it.
    pub fn has(&self, real: &Path) -> bool {
        self.line(real, real).ok().flatten().is_some_and(|line| self.lines().contains(&line))
    }

    /// Takes each file's real path, and the draft that is about to become it. Lines are only ever added, so
    /// the record is right whether the drafts then take their places or not, and several processes can add at
    /// once.
    pub fn note<'a>(&self, files: impl Iterator<Item = (&'a Path, &'a Path)>) -> Result<(), Diagnostic> {
        let record = self.folder.join(RECORD);
        let add = || {
            let mut new = String::new();
            for (real, draft) in files {
                if let Some(line) = self.line(real, draft)?.filter(|line| self.lines().insert(line.clone())) {
                    new += &(line + "\n");
                }
            }
            if new.is_empty() {
                return Ok(());
            }
            // The folder may have come with a link of this name.
            if record.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
                return Err(io::Error::other("this is not an ordinary file"));
            }
            File::options().create(true).append(true).open(&record)?.write_all(new.as_bytes())
        };
        add().map_err(|error| cannot_write(&record, &error))
    }
}
