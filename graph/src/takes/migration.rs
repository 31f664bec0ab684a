//! Release 0.1.0 kept bakes beside the scratch, where a cleaner of caches may delete them.

use std::path::Path;

use super::{BUSY, RECORD, TAKES, Takes, ids_in};
use crate::cache::disk::{BAKED, key_of};
use crate::filesystem::{FileLock, children};
use crate::key::Key;

/// Merges `from` into `to`, by renaming. Files of one name have the same contents.
fn merge(from: &Path, to: &Path) {
    if !to.exists() || from.is_file() {
        std::fs::rename(from, to).ok();
    } else {
        children(from).for_each(|child| merge(&child, &to.join(child.file_name().unwrap_or_default())));
        std::fs::remove_dir(from).ok();
    }
}

impl Takes {
    /// Moves the bakes and takes in the scratch's folder to that of the bakes. It only renames, so it is quick and can
    /// stop anywhere. What is on another disk stays where it is, and is found there.
    pub fn move_bakes_out_of_scratch(&self) {
        let from = &self.folders.scratch;
        let to = &self.folders.bakes;
        let ids: Vec<String> = ids_in(from).collect();
        let runs: Vec<_> = children(&from.join(BAKED)).filter(|run| key_of(run).is_some()).collect();
        let is_busy = |id: &String| FileLock::is_taken(&from.join(TAKES).join(id).join(BUSY));
        let is_same_folder = from.canonicalize().ok() == to.canonicalize().ok();
        if (ids.is_empty() && runs.is_empty()) || is_same_folder || ids.iter().any(is_busy) {
            return;
        }
        let Ok(_lock) = self.lock() else { return };
        std::fs::create_dir_all(to.join(BAKED)).ok();
        for run in runs {
            merge(&run, &to.join(BAKED).join(run.file_name().unwrap_or_default()));
        }
        for id in ids {
            let is_taken = to.join(TAKES).join(&id).join(RECORD).exists();
            let new_id = match is_taken {
                true => self.free_id(&[Key::of_file(id.as_bytes())]),
                false => id.clone(),
            };
            let folder = from.join(TAKES).join(&id);
            std::fs::rename(&folder, to.join(TAKES).join(&new_id))
                .or_else(|_| std::fs::rename(&folder, from.join(TAKES).join(&new_id)))
                .ok();
        }
    }
}
