//! Checking a cache folder, and freeing its space.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::disk::{children, key_of, read_file};
use super::lease::Lease;
use super::takes::{Take, Takes};
use crate::diagnostic::Diagnostic;

/// A temporary file that has not been touched for this long was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(3600);

/// The bytes in a cache folder.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Usage {
    pub baked: u64,
    pub scratch: u64,
    pub packs: u64,
}

/// What to remove. A pinned take never is, nor one that is being baked.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Pruning {
    /// These takes' ids alone. With none, scratch and unpacked packs go too.
    pub only: Vec<String>,
    pub spares_takes: bool,
    pub older_than: Option<Duration>,
    /// The newest takes stay while they and the pinned ones fit in so many bytes.
    pub room: Option<u64>,
    pub is_dry_run: bool,
}

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Pruned {
    pub takes: Vec<Take>,
    pub files: usize,
    pub bytes: u64,
}

fn size(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(about) if about.is_dir() => children(path).map(|child| size(&child)).sum(),
        about => about.map_or(0, |about| about.len()),
    }
}

fn is_older(path: &Path, age: Duration) -> bool {
    path.metadata().and_then(|own| own.modified()).is_ok_and(|at| at.elapsed().unwrap_or_default() >= age)
}

fn is_abandoned(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(".flotsam-"))
        && is_older(path, ABANDONED)
}

impl Takes {
    /// Only what is laid out as ours: the folder is the user's choice, and may hold other things.
    fn shelved(&self, shelf: &str) -> impl Iterator<Item = PathBuf> + use<> {
        let runs = children(&self.root.join(shelf)).filter(|run| key_of(run).is_some());
        runs.flat_map(|run| children(&run)).flat_map(|maker| children(&maker))
    }

    fn stored(&self, shelf: &str) -> impl Iterator<Item = PathBuf> + use<> {
        let is_ours = |file: &Path| file.extension().is_some_and(|kind| kind == "frame" || kind == "state");
        self.shelved(shelf).filter(move |file| key_of(file).is_some() && is_ours(file))
    }

    fn packs(&self) -> impl Iterator<Item = PathBuf> + use<> {
        children(&self.root.join("packs")).filter(|folder| folder.is_dir() && key_of(folder).is_some())
    }

    pub fn usage(&self) -> Usage {
        let [baked, scratch] =
            ["baked", "scratch"].map(|shelf| self.stored(shelf).map(|file| size(&file)).sum());
        Usage { baked, scratch, packs: self.packs().map(|folder| size(&folder)).sum() }
    }

    fn files_of(&self, take: &Take) -> Vec<PathBuf> {
        let of_chain = |chain: &Vec<_>| {
            let mut files = chain.first().map(|run| self.files(*run)).unwrap_or_default();
            chain.iter().filter_map(|key| files.remove(key)).flatten().collect::<Vec<_>>()
        };
        take.chains.iter().flat_map(of_chain).collect()
    }

    /// Reads the files of some takes, or else all. Returns how many there are, and an error for each that is damaged.
    pub fn verify(&self, only: &[Take], cancel: &AtomicBool) -> Result<(usize, Vec<Diagnostic>), Diagnostic> {
        let mut files: Vec<PathBuf> = match only {
            [] => self.stored("baked").chain(self.stored("scratch")).collect(),
            _ => only.iter().flat_map(|take| self.files_of(take)).collect(),
        };
        files.sort();
        files.dedup();
        let mut damaged = Vec::new();
        for file in &files {
            if cancel.load(Ordering::Relaxed) {
                return Err(Diagnostic::error("cancelled"));
            }
            let why = key_of(file).and_then(|key| read_file(file, key).err());
            damaged.extend(why.map(|why| Diagnostic::error(why).in_file(Some(file), None)));
        }
        Ok((files.len(), damaged))
    }

    pub fn prune(&self, wish: &Pruning) -> Result<Pruned, Diagnostic> {
        if !self.root.exists() {
            return Ok(Pruned::default());
        }
        let _lock = (!wish.is_dry_run).then(|| self.lock()).transpose()?;
        let (mut takes, unread) = self.list();
        if let Some(unread) = unread.first().filter(|_| !wish.spares_takes) {
            let why = "this take's record is damaged, and it may be pinned. Delete its folder if you can do without it";
            return Err(Diagnostic::error(why).in_file(unread.file(), None));
        }
        let is_old =
            |take: &Take| wish.older_than.is_none_or(|age| take.made().elapsed().unwrap_or_default() >= age);
        let is_asked = |take: &Take| wish.only.is_empty() || wish.only.contains(&take.id);
        let may_go = |take: &mut Take| {
            !(take.is_pinned || wish.spares_takes || self.is_busy(take)) && is_old(take) && is_asked(take)
        };
        let mut going: Vec<Take> = takes.extract_if(.., may_go).collect();
        let mut kept: HashSet<PathBuf> = takes.iter().flat_map(|take| self.files_of(take)).collect();
        if let Some(room) = wish.room {
            let mut used: u64 = kept.iter().map(|file| size(file)).sum();
            going.retain(|take| {
                let more: Vec<_> =
                    self.files_of(take).into_iter().filter(|file| !kept.contains(file)).collect();
                used += more.iter().map(|file| size(file)).sum::<u64>();
                kept.extend(more.into_iter().filter(|_| used <= room));
                used > room
            });
        }
        // A busy take has files that were not there a moment ago, so what stays goes by key.
        let needed: HashSet<_> = takes.iter().flat_map(|take| take.chains.concat()).collect();
        let is_free =
            |file: &PathBuf| !kept.contains(file) && key_of(file).is_none_or(|key| !needed.contains(&key));
        let mut doomed: HashSet<PathBuf> =
            going.iter().flat_map(|take| self.files_of(take)).filter(is_free).collect();
        if wish.only.is_empty() {
            let is_old = |path: &PathBuf| wish.older_than.is_none_or(|age| is_older(path, age));
            // Bakes from before there were takes.
            doomed.extend(
                self.stored("baked")
                    .filter(|_| !wish.spares_takes && wish.room.is_none())
                    .filter(is_free)
                    .filter(is_old),
            );
            doomed.extend(self.stored("scratch").filter(is_old));
            doomed.extend(
                self.packs().filter(is_old).filter(|folder| !Lease::is_taken(&folder.with_extension("lock"))),
            );
            doomed.extend(
                self.shelved("baked").chain(self.shelved("scratch")).filter(|file| is_abandoned(file)),
            );
        }
        let mut pruned = Pruned { files: doomed.len(), ..Pruned::default() };
        for path in going.iter().map(|take| self.folder(&take.id)).chain(doomed) {
            pruned.bytes += size(&path);
            if !wish.is_dry_run {
                self.remove(&path)?;
            }
        }
        Ok(Pruned { takes: going, ..pruned })
    }

    fn remove(&self, path: &Path) -> Result<(), Diagnostic> {
        let is_folder = path.is_dir();
        match if is_folder { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) } {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                return Err(Diagnostic::error(format!("cannot remove it: {error}")).in_file(Some(path), None));
            }
            _ => {}
        }
        path.ancestors()
            .skip(1)
            .take(if is_folder { 0 } else { 2 })
            .for_each(|emptied| drop(std::fs::remove_dir(emptied)));
        Ok(())
    }
}
