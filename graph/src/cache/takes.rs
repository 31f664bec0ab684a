//! The record of each bake: `takes/ID/take.json`, beside the project as it was then.
//!
//! A take lists the keys of its frames and holds none of them, so takes share all that they have in common.

use std::collections::HashMap;
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::disk::{children, key_of};
use super::lease::Lease;
use crate::compile::Key;
use crate::diagnostic::{Diagnostic, unknown};
use crate::document::Document;
use crate::file::{Bundle, read_limited, temporary_beside};
use crate::registry::Registry;
use crate::run::Program;

const RECORD: &str = "take.json";
const BUSY: &str = "busy";
const OWN_FILES: &str = "files";
const LONGEST_NAME: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Take {
    #[serde(skip)]
    pub id: String,
    /// Empty if it has none.
    pub name: String,
    pub is_pinned: bool,
    /// The file that it was baked from; empty if that was not saved.
    pub project: String,
    /// In seconds since 1970.
    made: u64,
    first_frame: i32,
    /// In the solvers, if one run made all its frames.
    pub seconds: Option<f64>,
    /// For each simulation, the key of each frame. The first names the run.
    pub(super) chains: Vec<Vec<Key>>,
}

impl Take {
    pub fn frames(&self) -> RangeInclusive<i32> {
        let count = self.chains.iter().map(Vec::len).min().unwrap_or(0);
        self.first_frame..=self.first_frame.saturating_add(count as i32 - 1)
    }

    pub fn made(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(self.made.min(1 << 40))
    }

    pub fn title(&self) -> &str {
        if self.name.is_empty() { &self.id } else { &self.name }
    }

    /// How many of its frames, from the first on, are those that `program` would make.
    pub fn shared_with(&self, program: &Program) -> usize {
        let start = program.plan().timeline.start;
        let of = |simulation: usize| {
            let is_own =
                |chain: &[Key], at: usize| chain[at] == program.frame_key(simulation, start + at as i32);
            let shared = |chain: &Vec<Key>| (0..chain.len()).take_while(|&at| is_own(chain, at)).count();
            self.chains.iter().map(shared).max().unwrap_or(0)
        };
        program.plan().with_role(crate::Role::Simulation).into_iter().map(of).min().unwrap_or(0)
    }

    fn begins_with(&self, other: &Self) -> bool {
        other.chains.iter().all(|theirs| self.chains.iter().any(|own| own.starts_with(theirs)))
    }
}

/// What to call a bake.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Label {
    pub name: String,
    pub is_pinned: bool,
    pub project: Option<PathBuf>,
}

/// The takes of one cache folder.
#[derive(Clone)]
pub struct Takes {
    pub(super) root: PathBuf,
}

/// While it lasts, nothing prunes the take, and others know that its frames are coming.
pub struct Baking {
    pub take: Take,
    _busy: Lease,
}

impl Takes {
    pub fn at(cache: &Path) -> Self {
        Self { root: cache.to_owned() }
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    pub(super) fn folder(&self, id: &str) -> PathBuf {
        self.root.join("takes").join(id)
    }

    fn cannot_write(path: &Path, error: std::io::Error) -> Diagnostic {
        Diagnostic::error(format!("cannot write to the cache: {error}")).in_file(Some(path), None)
    }

    /// Records change only under it.
    pub(super) fn lock(&self) -> Result<Lease, Diagnostic> {
        let folder = self.folder("");
        let locked = std::fs::create_dir_all(&folder).and_then(|()| Lease::exclusive(&folder.join("lock")));
        locked.map_err(|error| Self::cannot_write(&self.root, error))
    }

    fn ids(&self) -> impl Iterator<Item = String> + use<> {
        let is_ours = |name: &String| name.len() == 8 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let recorded = children(&self.folder("")).filter(|folder| folder.join(RECORD).exists());
        recorded.filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned())).filter(is_ours)
    }

    fn read(&self, id: String) -> Result<Take, Diagnostic> {
        let path = self.folder(&id).join(RECORD);
        let parse =
            |bytes: Vec<u8>| serde_json::from_slice::<Take>(&bytes).map_err(|error| error.to_string());
        let take = read_limited(&path, 1 << 30).and_then(parse).map(|take| Take { id, ..take });
        take.map_err(|why| {
            Diagnostic::warning(format!("the take's record is damaged: {why}")).in_file(Some(&path), None)
        })
    }

    fn write(&self, take: &Take) -> Result<(), Diagnostic> {
        let path = self.folder(&take.id).join(RECORD);
        let write = || {
            let mut file = temporary_beside(&path)?;
            file.write_all(&serde_json::to_vec(take)?)?;
            file.as_file().sync_all()?;
            Ok(file.persist(&path).map(drop)?)
        };
        write().map_err(|error| Self::cannot_write(&path, error))
    }

    /// The newest first, and a warning for each that cannot be read.
    pub fn list(&self) -> (Vec<Take>, Vec<Diagnostic>) {
        let (mut takes, mut damaged) = (Vec::new(), Vec::new());
        for id in self.ids() {
            self.read(id).map_or_else(|warning| damaged.push(warning), |take| takes.push(take));
        }
        takes.sort_by(|a, b| (b.made, &b.id).cmp(&(a.made, &a.id)));
        (takes, damaged)
    }

    /// By its name or its id.
    pub fn find(&self, title: &str) -> Result<Take, Diagnostic> {
        let takes = self.list().0;
        let found = takes
            .iter()
            .find(|take| take.id == title)
            .or_else(|| takes.iter().find(|take| take.title() == title));
        found.cloned().ok_or_else(|| {
            Diagnostic::error(unknown("take", title, takes.iter().map(Take::title)))
                .in_file(Some(&self.root), None)
        })
    }

    pub fn is_busy(&self, take: &Take) -> bool {
        Lease::is_taken(&self.folder(&take.id).join(BUSY))
    }

    /// The last of a program's frames that some process is on its way to baking.
    pub fn coming(&self, program: &Program) -> Option<i32> {
        let busy = self.ids().filter(|id| Lease::is_taken(&self.folder(id).join(BUSY)));
        let most = busy.filter_map(|id| self.read(id).ok()).map(|take| take.shared_with(program)).max()?;
        (most > 0).then(|| program.plan().timeline.start + most as i32 - 1)
    }

    /// Records the bake of `simulations` up to frame `last`, before it starts. Without a name, it is any take that
    /// has those frames already.
    pub fn begin(
        &self,
        (program, simulations, last): (&Program, &[usize], i32),
        (document, registry): (&Document, &Registry),
        label: &Label,
    ) -> Result<Baking, Diagnostic> {
        let (first_frame, name) = (program.plan().timeline.start, checked(&label.name)?);
        let chain = |&own: &usize| (first_frame..=last).map(|frame| program.frame_key(own, frame)).collect();
        let chains: Vec<Vec<Key>> = simulations.iter().map(chain).collect();
        let project =
            label.project.as_deref().and_then(|own| std::path::absolute(own).ok()).unwrap_or_default();
        let mut take = Take {
            id: String::new(),
            name,
            is_pinned: label.is_pinned,
            project: project.to_string_lossy().into_owned(),
            made: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            first_frame,
            seconds: None,
            chains,
        };
        let (_lock, known) = (self.lock()?, self.list().0);
        let will_do = |own: &&Take| {
            let is_same = take.begins_with(own) && own.name.is_empty();
            own.begins_with(&take) && (own.name == take.name || take.name.is_empty() || is_same)
        };
        if let Some(own) = known.iter().filter(will_do).max_by_key(|own| own.name == take.name) {
            let name = if take.name.is_empty() { own.name.clone() } else { take.name };
            take = Take { name, is_pinned: own.is_pinned || take.is_pinned, made: take.made, ..own.clone() };
        } else {
            let id = |salt: u32| {
                let key = Key::of(|hasher| {
                    take.chains.iter().flat_map(|chain| chain.last()).for_each(|key| hasher.bytes(&key.0));
                    hasher.bytes(&salt.to_le_bytes());
                });
                key.to_string()[..8].to_owned()
            };
            take.id = (0..).map(id).find(|id| !self.folder(id).join(RECORD).exists()).unwrap_or_default();
        }
        // A longer range takes the place of the take that it goes on from.
        let (outgrown, others): (Vec<Take>, Vec<Take>) =
            known.into_iter().filter(|own| own.id != take.id).partition(|own| {
                take.begins_with(own) && (own.name == take.name || own.name.is_empty()) && !self.is_busy(own)
            });
        take.is_pinned |= outgrown.iter().any(|own| own.is_pinned);
        self.free_name(&take, &others)?;
        let folder = self.folder(&take.id);
        let busy = std::fs::create_dir_all(&folder).and_then(|()| Lease::shared(&folder.join(BUSY)));
        let busy = busy.map_err(|error| Self::cannot_write(&folder, error))?;
        if !folder.join(RECORD).exists() {
            document.moved_to(None, registry).save(&folder.join(Bundle::PROJECT))?;
        }
        self.keep_files(&take, || Ok(document.clone()), registry)?;
        self.write(&take)?;
        outgrown.iter().for_each(|own| drop(std::fs::remove_dir_all(self.folder(&own.id))));
        Ok(Baking { take, _busy: busy })
    }

    /// Takes its name from any other take, unless that is pinned.
    fn free_name(&self, take: &Take, others: &[Take]) -> Result<(), Diagnostic> {
        for other in
            others.iter().filter(|own| !take.name.is_empty() && own.name == take.name && own.id != take.id)
        {
            if other.is_pinned {
                let name = &take.name;
                return Err(Diagnostic::error(format!(
                    "the pinned take `{name}` has other frames. Choose another name, or unpin it"
                )));
            }
            self.write(&Take { name: String::new(), ..other.clone() })?;
        }
        Ok(())
    }

    /// One that is named or pinned gets its own copy of the project's files, which may change later.
    fn keep_files(
        &self,
        take: &Take,
        document: impl FnOnce() -> Result<Document, Diagnostic>,
        registry: &Registry,
    ) -> Result<(), Diagnostic> {
        let (folder, kept) = (self.folder(&take.id), self.folder(&take.id).join(OWN_FILES));
        if kept.exists() || (take.name.is_empty() && !take.is_pinned) {
            return Ok(());
        }
        let Ok(bundle) = document().and_then(|document| Bundle::of(&document, registry)) else {
            return Ok(());
        };
        let fresh = tempfile::tempdir_in(&folder).map_err(|error| Self::cannot_write(&folder, error))?;
        bundle.write_to(fresh.path())?;
        std::fs::rename(fresh.path(), &kept).map_err(|error| Self::cannot_write(&kept, error))
    }

    /// Gives a take another name, or pins or unpins it.
    pub fn label(
        &self,
        id: &str,
        (name, is_pinned): (Option<&str>, Option<bool>),
        registry: &Registry,
    ) -> Result<Take, Diagnostic> {
        let (_lock, mut take) = (self.lock()?, self.find(id)?);
        (take.name, take.is_pinned) =
            (name.map_or(Ok(take.name.clone()), checked)?, is_pinned.unwrap_or(take.is_pinned));
        self.free_name(&take, &self.list().0)?;
        self.keep_files(&take, || self.document(&take), registry)?;
        self.write(&take).map(|()| take)
    }

    /// Notes how long all its frames took.
    pub fn time(&self, take: &Take, seconds: f64) -> Result<(), Diagnostic> {
        let _lock = self.lock()?;
        self.read(take.id.clone()).map_or(Ok(()), |now| self.write(&Take { seconds: Some(seconds), ..now }))
    }

    /// The project's nodes and values as they were baked, with its files where they were then.
    pub fn settings(&self, take: &Take) -> Result<Document, Diagnostic> {
        Document::load(&self.folder(&take.id).join(Bundle::PROJECT))
    }

    /// The same with the take's own copies of those files, if it has them.
    pub fn document(&self, take: &Take) -> Result<Document, Diagnostic> {
        let own = self.folder(&take.id).join(OWN_FILES).join(Bundle::PROJECT);
        if own.exists() { Document::load(&own) } else { self.settings(take) }
    }

    /// The files of one run, from every maker, by their keys.
    pub(super) fn files(&self, run: Key) -> HashMap<Key, Vec<PathBuf>> {
        let mut files = HashMap::<_, Vec<_>>::new();
        for file in
            children(&self.root.join("baked").join(run.to_string())).flat_map(|maker| children(&maker))
        {
            key_of(&file).into_iter().for_each(|key| files.entry(key).or_default().push(file.clone()));
        }
        files
    }

    /// How many of its frames are on disk, and the bytes of those and their checkpoints.
    pub fn measure(&self, take: &Take) -> (usize, u64) {
        let (mut are_there, mut bytes) = (vec![true; take.frames().count()], 0);
        for chain in take.chains.iter().filter(|chain| !chain.is_empty()) {
            let files = self.files(chain[0]);
            for (is_there, key) in are_there.iter_mut().zip(chain) {
                let own = files.get(key).map_or(&[][..], Vec::as_slice);
                *is_there &= own.iter().any(|file| file.extension().is_some_and(|kind| kind == "frame"));
                bytes +=
                    own.iter().filter_map(|file| file.metadata().ok()).map(|about| about.len()).sum::<u64>();
            }
        }
        (are_there.into_iter().filter(|own| *own).count(), bytes)
    }
}

fn checked(name: &str) -> Result<String, Diagnostic> {
    match name.chars().count() > LONGEST_NAME || name.contains(char::is_control) {
        true => {
            Err(Diagnostic::error(format!("a take's name is one line of at most {LONGEST_NAME} letters")))
        }
        false => Ok(name.trim().to_owned()),
    }
}
