//! Checking a cache folder, and freeing its space.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::inventory::Inventory;
use super::{Take, Takes};
use crate::cache::disk::{BAKED, SCRATCH, key_of, read_file, remove_emptied_folders};
use crate::diagnostic::Diagnostic;
use crate::filesystem::{FileLock, children};

/// A temporary file that has not been touched for this long was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(3600);

/// The bytes in a cache folder.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub baked: u64,
    pub scratch: u64,
    pub packs: u64,
}

/// Which takes may go. A pinned take never does, nor one that is being baked.
#[derive(Clone, Debug, Default)]
pub enum Selection {
    #[default]
    None,
    Unnamed,
    /// The takes with these ids.
    These(Vec<String>),
}

/// What to remove.
#[derive(Clone, Debug, Default)]
pub struct PruneOptions {
    pub takes: Selection,
    /// Whether scratch and unpacked packs go.
    pub scratch: bool,
    pub older_than: Option<Duration>,
    /// The newest takes stay while they and all that must stay fit in so many bytes.
    pub room: Option<u64>,
    pub is_dry_run: bool,
}

#[derive(Debug, Default)]
pub struct Verified {
    /// How many files were read.
    pub files: usize,
    /// An error for each damaged file, and for each take that has lost frames. A warning for each bake that never ended.
    pub findings: Vec<Diagnostic>,
}

#[derive(Debug, Default)]
pub struct Pruned {
    pub takes: Vec<Take>,
    pub files: usize,
    pub bytes: u64,
}

fn size(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => children(path).map(|child| size(&child)).sum(),
        metadata => metadata.map_or(0, |metadata| metadata.len()),
    }
}

fn is_older(path: &Path, age: Duration) -> bool {
    let modified = path.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|at| at.elapsed().unwrap_or_default() >= age)
}

fn is_abandoned(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(".flotsam-"))
        && is_older(path, ABANDONED)
}

/// Such as "3, 7 to 9", for the first few runs of numbers.
fn frame_list(frames: &[i32]) -> String {
    const MAX_RANGES: usize = 8;
    let describe = |run: &[i32]| match run {
        [first, .., last] => format!("{first} to {last}"),
        _ => run[0].to_string(),
    };
    let mut runs = frames.chunk_by(|a, b| a + 1 == *b).map(describe);
    let listed = runs.by_ref().take(MAX_RANGES).collect::<Vec<_>>().join(", ");
    if runs.next().is_some() { listed + " and more" } else { listed }
}

impl Takes {
    /// The files in one tier that are laid out as ours. The folder is the user's choice, and may hold other things.
    fn files_in_tier(&self, tier: &str) -> impl Iterator<Item = PathBuf> + use<> {
        let tiers: Vec<PathBuf> = self.folders.all().map(|root| root.join(tier)).collect();
        let runs = tiers.into_iter().flat_map(|tier| children(&tier)).filter(|run| key_of(run).is_some());
        runs.flat_map(|run| children(&run)).flat_map(|maker| children(&maker))
    }

    fn stored(&self, tier: &str) -> impl Iterator<Item = PathBuf> + use<> {
        let is_ours = |file: &Path| file.extension().is_some_and(|kind| kind == "frame" || kind == "state");
        self.files_in_tier(tier).filter(move |file| key_of(file).is_some() && is_ours(file))
    }

    fn packs(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let unpacked = children(&self.folders.scratch.join("packs"));
        unpacked.filter(|folder| folder.is_dir() && key_of(folder).is_some())
    }

    pub fn usage(&self) -> Usage {
        let [baked, scratch] = [BAKED, SCRATCH].map(|tier| self.stored(tier).map(|file| size(&file)).sum());
        Usage { baked, scratch, packs: self.packs().map(|folder| size(&folder)).sum() }
    }

    /// Reads the files of some takes, or else all, and looks for each take's frames and its copies of the project's files.
    pub fn verify(&self, only: &[Take], cancel: &AtomicBool) -> Result<Verified, Diagnostic> {
        let mut inventory = self.inventory();
        let mut findings = Vec::new();
        let mut takes = only.to_vec();
        let mut files: Vec<PathBuf> = if only.is_empty() {
            let (all, unread) = self.list();
            takes = all;
            findings
                .extend(unread.iter().map(|why| Diagnostic::error(why.message()).in_file(why.file(), None)));
            self.stored(BAKED).chain(self.stored(SCRATCH)).collect()
        } else {
            only.iter().flat_map(|take| inventory.files_of(take)).map(|file| file.path).collect()
        };
        files.sort();
        files.dedup();
        for file in &files {
            if cancel.load(Ordering::Relaxed) {
                return Err(Diagnostic::error("cancelled"));
            }
            let why = key_of(file).and_then(|key| read_file(file, key).err());
            findings.extend(why.map(|why| Diagnostic::error(why).in_file(Some(file), None)));
        }
        for take in takes.iter().filter(|take| !self.is_busy(take)) {
            findings.extend(missing_frames(take, &mut inventory, !only.is_empty()));
            findings.extend(self.verify_sources(take));
        }
        Ok(Verified { files: files.len(), findings })
    }

    pub fn prune(&self, options: &PruneOptions) -> Result<Pruned, Diagnostic> {
        if !self.folders.all().any(Path::exists) {
            return Ok(Pruned::default());
        }
        let _lock = (!options.is_dry_run).then(|| self.lock()).transpose()?;
        let (removed, mut to_delete) = self.choose_takes(options)?;
        if options.scratch {
            let is_old = |path: &PathBuf| options.older_than.is_none_or(|age| is_older(path, age));
            let is_closed = |pack: &PathBuf| !FileLock::is_taken(&pack.with_extension("lock"));
            to_delete.extend(self.stored(SCRATCH).filter(is_old));
            to_delete.extend(self.packs().filter(is_old).filter(is_closed));
            to_delete.extend(
                self.files_in_tier(BAKED)
                    .chain(self.files_in_tier(SCRATCH))
                    .filter(|file| is_abandoned(file)),
            );
        }
        let mut pruned = Pruned { files: to_delete.len(), ..Pruned::default() };
        // Records go last, so that a prune that is cut short leaves no frame without a take.
        for path in to_delete.into_iter().chain(removed.iter().map(|take| self.folder(&take.id))) {
            pruned.bytes += size(&path);
            if !options.is_dry_run {
                self.remove(&path)?;
            }
        }
        Ok(Pruned { takes: removed, ..pruned })
    }

    /// The takes that go, and the files that no other take uses.
    fn choose_takes(&self, options: &PruneOptions) -> Result<(Vec<Take>, HashSet<PathBuf>), Diagnostic> {
        if matches!(options.takes, Selection::None) {
            return Ok(Default::default());
        }
        let (mut kept, unread) = self.list();
        if let Some(unread) = unread.first() {
            let why = "this take's record is damaged, and it may be pinned. \
                 Delete its folder if you can do without it";
            return Err(Diagnostic::error(why).in_file(unread.file(), None));
        }
        let is_old = |take: &Take| {
            options.older_than.is_none_or(|age| take.made().elapsed().unwrap_or_default() >= age)
        };
        let is_selected = |take: &Take| match &options.takes {
            Selection::These(ids) => ids.contains(&take.id),
            _ => take.name.is_empty(),
        };
        let may_go =
            |take: &mut Take| is_selected(take) && is_old(take) && !take.is_pinned && !self.is_busy(take);
        let mut removed: Vec<Take> = kept.extract_if(.., may_go).collect();
        let mut inventory = self.inventory();
        if let Some(max_bytes) = options.room {
            let mut counted = HashSet::new();
            let mut more_bytes = |take: &Take| -> u64 {
                let files = inventory.files_of(take).into_iter();
                files.filter(|file| counted.insert(file.path.clone())).map(|file| file.bytes).sum()
            };
            let mut used: u64 = kept.iter().map(&mut more_bytes).sum();
            kept.extend(removed.extract_if(.., |take| {
                used += more_bytes(take);
                used <= max_bytes
            }));
        }
        // A take that is unfinished may have new files by now, or by a maker that it has not recorded, so it goes by key.
        let (open, finished): (Vec<&Take>, Vec<&Take>) =
            kept.iter().partition(|take| take.is_unfinished || self.is_busy(take));
        let needed_keys: HashSet<_> = open.iter().flat_map(|take| take.chains.concat()).collect();
        let needed_files: HashSet<PathBuf> =
            finished.iter().flat_map(|take| inventory.files_of(take)).map(|file| file.path).collect();
        let is_free = |file: &PathBuf| {
            !needed_files.contains(file) && key_of(file).is_none_or(|key| !needed_keys.contains(&key))
        };
        let files = removed.iter().flat_map(|take| inventory.files_with_keys_of(take)).map(|file| file.path);
        let to_delete = files.filter(is_free).collect();
        Ok((removed, to_delete))
    }

    fn remove(&self, path: &Path) -> Result<(), Diagnostic> {
        let is_folder = path.is_dir();
        match if is_folder { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) } {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                return Err(Diagnostic::error(format!("cannot remove it: {error}")).in_file(Some(path), None));
            }
            _ => {}
        }
        if !is_folder {
            remove_emptied_folders(path);
        }
        Ok(())
    }
}

/// A bake that never ended has lost nothing, so that is an error only if the take matters or is asked about.
fn missing_frames(take: &Take, inventory: &mut Inventory, is_asked_about: bool) -> Option<Diagnostic> {
    let contents = inventory.contents(take);
    let first_missing = *contents.missing.first()?;
    let lacks = format!("the take `{}` lacks frames {}", take.title(), frame_list(&contents.missing));
    let has_gaps = first_missing != take.frames().start() + contents.frames_on_disk as i32;
    if !take.is_unfinished || has_gaps {
        return Some(Diagnostic::error(lacks));
    }
    let message = format!("{lacks}, since its bake did not finish");
    Some(if is_asked_about || take.is_named_or_pinned() {
        Diagnostic::error(message)
    } else {
        Diagnostic::warning(message)
    })
}
