//! The record of each bake: `takes/ID/take.json`, beside the project as it was then.
//!
//! A take lists the keys of its frames and holds none of them, so takes share all that they have in common.

mod baking;
mod inventory;
mod maintenance;
mod migration;
mod sources;
mod take;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::cache::{Cache, Folders};
use crate::diagnostic::{Diagnostic, unknown};
use crate::filesystem::{FileLock, children, read_limited, temporary_beside};
use crate::key::Key;
use crate::registry::Registry;
use crate::run::Program;

pub use baking::{Bake, Baking, Label};
pub use inventory::{DiskContents, Inventory};
pub use maintenance::{PruneOptions, Pruned, Selection, Usage, Verified};
pub use take::Take;

const TAKES: &str = "takes";
const RECORD: &str = "take.json";
const BUSY: &str = "busy";
const MAX_NAME_CHARS: usize = 200;
const MAX_RECORD_BYTES: u64 = 1 << 30;

/// The takes of one cache.
#[derive(Clone)]
pub struct Takes {
    folders: Folders,
}

impl Cache {
    /// `None` if it keeps nothing on disk.
    pub fn takes(&self) -> Option<Takes> {
        self.folders().cloned().map(Takes::new)
    }

    /// A cache in the same folders that plays `take` as it was baked, whoever else has made frames of the same keys.
    pub fn of_take(&self, take: &Take, memory_limit: u64) -> Self {
        self.restricted_to(self.takes().map(|takes| takes.inventory().makers_of(take)), memory_limit)
    }
}

fn cannot_write(path: &Path, error: std::io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot write to the cache: {error}")).in_file(Some(path), None)
}

/// Writes atomically: a reader sees the old file or the new.
fn write_file(path: &Path, bytes: &[u8]) -> Result<(), Diagnostic> {
    let write = || {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let mut file = temporary_beside(path)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        Ok(file.persist(path).map(drop)?)
    };
    write().map_err(|error| cannot_write(path, error))
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Diagnostic> {
    write_file(path, &serde_json::to_vec(value).map_err(|error| cannot_write(path, error.into()))?)
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T, String> {
    serde_json::from_slice(&read_limited(path, MAX_RECORD_BYTES)?).map_err(|error| error.to_string())
}

/// The ids of the takes in one folder.
fn ids_in(root: &Path) -> impl Iterator<Item = String> + use<> {
    let is_ours = |name: &String| name.len() == 8 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let recorded = children(&root.join(TAKES)).filter(|folder| folder.join(RECORD).exists());
    recorded.filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned())).filter(is_ours)
}

impl Takes {
    /// The takes of a cache that is all in one folder.
    pub fn at(cache: &Path) -> Self {
        Self::new(Folders::at(cache))
    }

    pub fn new(folders: Folders) -> Self {
        Self { folders }
    }

    /// Where new bakes go.
    pub fn path(&self) -> &Path {
        &self.folders.bakes
    }

    pub fn folders(&self) -> &Folders {
        &self.folders
    }

    fn folder(&self, id: &str) -> PathBuf {
        let mut places = self.folders.all().map(|root| root.join(TAKES).join(id));
        places.find(|folder| folder.join(RECORD).exists()).unwrap_or_else(|| self.path().join(TAKES).join(id))
    }

    /// Takes the lock that must be held while any record changes.
    fn lock(&self) -> Result<FileLock, Diagnostic> {
        let folder = self.path().join(TAKES);
        let locked =
            std::fs::create_dir_all(&folder).and_then(|()| FileLock::exclusive(&folder.join("lock")));
        locked.map_err(|error| cannot_write(self.path(), error))
    }

    fn ids(&self) -> BTreeSet<String> {
        self.folders.all().flat_map(ids_in).collect()
    }

    /// The first id that no take has, among those that follow from `seed`.
    fn free_id(&self, seed: &[Key]) -> String {
        let id = |salt: u32| {
            let key = Key::of(|hasher| {
                seed.iter().for_each(|key| hasher.bytes(&key.0));
                hasher.bytes(&salt.to_le_bytes());
            });
            key.to_string()[..8].to_owned()
        };
        (0..).map(id).find(|id| !self.folder(id).join(RECORD).exists()).unwrap_or_default()
    }

    fn read(&self, id: String) -> Result<Take, Diagnostic> {
        let path = self.folder(&id).join(RECORD);
        read_json(&path).map(|take| Take { id, ..take }).map_err(|why| {
            Diagnostic::warning(format!("the take's record is damaged: {why}")).in_file(Some(&path), None)
        })
    }

    fn write(&self, take: &Take) -> Result<(), Diagnostic> {
        write_json(&self.folder(&take.id).join(RECORD), take)
    }

    /// All takes, the newest first, and a warning for each that cannot be read.
    pub fn list(&self) -> (Vec<Take>, Vec<Diagnostic>) {
        let mut takes = Vec::new();
        let mut damaged = Vec::new();
        for id in self.ids() {
            match self.read(id) {
                Ok(take) => takes.push(take),
                Err(warning) => damaged.push(warning),
            }
        }
        takes.sort_by(|a, b| (b.made, &b.id).cmp(&(a.made, &a.id)));
        (takes, damaged)
    }

    /// Finds a take by its name or its id.
    pub fn find(&self, title: &str) -> Result<Take, Diagnostic> {
        self.find_among(&self.list().0, title)
    }

    /// Finds several takes by their names or their ids.
    pub fn find_each(&self, titles: &[String]) -> Result<Vec<Take>, Diagnostic> {
        let takes = self.list().0;
        titles.iter().map(|title| self.find_among(&takes, title)).collect()
    }

    fn find_among(&self, takes: &[Take], title: &str) -> Result<Take, Diagnostic> {
        let by_id = takes.iter().find(|take| take.id == title);
        by_id.or_else(|| takes.iter().find(|take| take.title() == title)).cloned().ok_or_else(|| {
            Diagnostic::error(unknown("take", title, takes.iter().map(Take::title)))
                .in_file(Some(self.path()), None)
        })
    }

    pub fn is_busy(&self, take: &Take) -> bool {
        FileLock::is_taken(&self.folder(&take.id).join(BUSY))
    }

    /// The last of a program's frames that some process is on its way to baking.
    pub fn last_pending_frame(&self, program: &Program) -> Option<i32> {
        let busy = self.ids().into_iter().filter(|id| FileLock::is_taken(&self.folder(id).join(BUSY)));
        let most = busy.filter_map(|id| self.read(id).ok()).map(|take| take.shared_with(program)).max()?;
        (most > 0).then(|| program.plan().timeline.start + most as i32 - 1)
    }

    /// Gives a take another name, or pins or unpins it. The warnings name the files that it cannot keep.
    pub fn label(
        &self,
        id: &str,
        name: Option<&str>,
        is_pinned: Option<bool>,
        registry: &Registry,
    ) -> Result<(Take, Vec<Diagnostic>), Diagnostic> {
        let _lock = self.lock()?;
        let known = self.list().0;
        let mut take = self.find_among(&known, id)?;
        take.name = name.map_or(Ok(take.name.clone()), checked_name)?;
        take.is_pinned = is_pinned.unwrap_or(take.is_pinned);
        let name_clashes = name_clashes(&take, &known)?;
        let mut warnings =
            if take.is_named_or_pinned() { self.keep_files(&take, registry)? } else { Vec::new() };
        warnings.extend(self.write_with_name(&take, &name_clashes)?);
        Ok((take, warnings))
    }

    /// The others lose the name only once `take` has it. Returns a warning for each.
    fn write_with_name(&self, take: &Take, name_clashes: &[&Take]) -> Result<Vec<Diagnostic>, Diagnostic> {
        self.write(take)?;
        let unname = |&other: &&Take| {
            self.write(&Take { name: String::new(), ..other.clone() })?;
            Ok(Diagnostic::warning(format!(
                "the take that was called `{}` is now {}, with no name. \
                 Name or pin it to keep it from a prune",
                other.name, other.id
            )))
        };
        name_clashes.iter().map(unname).collect()
    }

    /// Notes how long all its frames took.
    pub fn time(&self, take: &Take, seconds: f64) -> Result<(), Diagnostic> {
        let _lock = self.lock()?;
        self.read(take.id.clone()).map_or(Ok(()), |now| self.write(&Take { seconds: Some(seconds), ..now }))
    }
}

/// The `others` that must give up their name to `take`. A pinned one never does.
fn name_clashes<'a>(take: &Take, others: &'a [Take]) -> Result<Vec<&'a Take>, Diagnostic> {
    let name = &take.name;
    if others.iter().any(|other| other.id == *name && other.id != take.id) {
        return Err(Diagnostic::error(format!("`{name}` is the id of another take. Choose another name")));
    }
    let found: Vec<&Take> = others
        .iter()
        .filter(|other| !name.is_empty() && other.name == *name && other.id != take.id)
        .collect();
    if found.iter().any(|other| other.is_pinned) {
        return Err(Diagnostic::error(format!(
            "the pinned take `{name}` has other frames. Choose another name, or unpin it"
        )));
    }
    Ok(found)
}

fn checked_name(name: &str) -> Result<String, Diagnostic> {
    if name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) {
        return Err(Diagnostic::error(format!(
            "a take's name is one line of at most {MAX_NAME_CHARS} letters"
        )));
    }
    Ok(name.trim().to_owned())
}
