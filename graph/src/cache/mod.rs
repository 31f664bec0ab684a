//! Frames and checkpoints by key: in memory, and on disk as scratch or as bakes.

mod address;
pub(crate) mod disk;
mod folders;
mod memory;
mod record;

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::diagnostic::Diagnostic;
use crate::key::Key;
use disk::Disk;
use memory::Memory;

pub use address::Retention;
pub(crate) use address::{Content, RunId, branch_origin, variants_agree};
pub use folders::Folders;
pub(crate) use record::Header;
pub use record::Record;

/// The newest frames are also kept as their steppers made them, so that the viewport can draw them
/// from the GPU's memory: this many, unless they have more particles than that in all.
const RECENT_FRAMES: usize = 16;
const RECENT_PARTICLES: u64 = 32_000_000;

pub struct Cache {
    memory: Mutex<Memory>,
    /// The newest first.
    recent: Mutex<VecDeque<(Key, Record)>>,
    disk: Option<Arc<Disk>>,
    /// Bakes that lie beside the scratch, when new ones go elsewhere. They are only read.
    beside_scratch: Option<Arc<Disk>>,
    /// A pack's bake, which is only read.
    borrowed: Mutex<Option<Arc<Disk>>>,
    /// If it shows one take: each run and maker that it finds frames of.
    only: Option<HashSet<(Key, String)>>,
}

impl Cache {
    /// The most bytes on disk of frames that nobody baked.
    pub const SCRATCH_LIMIT: u64 = 2 << 30;

    /// Keeps up to `memory_limit` bytes in memory, and uses `folder` if there is one.
    pub fn new(memory_limit: u64, folder: Option<PathBuf>) -> Self {
        Self::in_folders(memory_limit, folder.as_deref().map(Folders::at))
    }

    /// Like [`Self::new`], with bakes and scratch in a folder each.
    pub fn in_folders(memory_limit: u64, folders: Option<Folders>) -> Self {
        let second = folders.as_ref().and_then(|folders| folders.all().nth(1));
        Self {
            memory: Mutex::new(Memory::new(memory_limit)),
            recent: Mutex::default(),
            beside_scratch: second.map(|folder| Arc::new(Disk::new(Folders::at(folder), 0))),
            disk: folders.map(|folders| Arc::new(Disk::new(folders, Self::SCRATCH_LIMIT))),
            borrowed: Mutex::default(),
            only: None,
        }
    }

    /// An empty cache in the same folders, which finds only the frames of these runs and makers.
    pub(crate) fn restricted_to(&self, only: Option<HashSet<(Key, String)>>, memory_limit: u64) -> Self {
        Self { only, ..Self::in_folders(memory_limit, self.folders().cloned()) }
    }

    /// `None` if it keeps nothing on disk.
    pub(crate) fn folders(&self) -> Option<&Folders> {
        self.disk.as_ref().map(|disk| &disk.folders)
    }

    fn shows(&self, run: Key, maker: &str) -> bool {
        self.only.as_ref().is_none_or(|shown| shown.contains(&(run, maker.to_owned())))
    }

    /// Also finds the frames that are baked in an [unpacked](crate::Unpacked) folder, in place of any before.
    pub fn borrow(&self, folder: Option<&Path>) {
        *self.borrowed.lock().unwrap_or_else(PoisonError::into_inner) =
            folder.map(|folder| Arc::new(Disk::new(Folders::at(folder), 0)));
    }

    fn borrowed(&self) -> Option<Arc<Disk>> {
        self.borrowed.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn disks(&self) -> impl Iterator<Item = Arc<Disk>> + use<> {
        self.disk.clone().into_iter().chain(self.beside_scratch.clone()).chain(self.borrowed())
    }

    pub fn memory_limit(&self) -> u64 {
        self.memory().limit()
    }

    /// A warning for each damaged file that has been met since the last call.
    pub(crate) fn take_damage_warnings(&self) -> Vec<Diagnostic> {
        self.disks().flat_map(|disk| disk.take_damage_warnings()).collect()
    }

    pub(crate) fn is_in_memory(&self, run: &RunId, key: Key) -> bool {
        let memory_key = run.memory_key(key);
        let is_stored = self.memory().has((memory_key, Content::Frame));
        is_stored || self.recent().iter().any(|(known, _)| *known == memory_key)
    }

    /// The maker and the path of a baked file: this maker's, or else any other's.
    pub(crate) fn baked_file(&self, run: &RunId, key: Key, content: Content) -> Option<(String, PathBuf)> {
        let makers = [run.maker.clone()].into_iter().chain(self.baked_makers(run));
        makers.map(|maker| RunId { key: run.key, maker }).find_map(|run| {
            let mut paths = self.disks().map(|disk| disk.file(Retention::Baked, &run, key, content));
            paths.find(|path| path.is_file()).map(|path| (run.maker.clone(), path))
        })
    }

    /// Keeps bytes that follow from `recipe` alone among the scratch on disk, if that can be written.
    pub fn put_derived(&self, recipe: &[u8], bytes: &[u8]) {
        let run = RunId::derived(recipe);
        if let Some(disk) = &self.disk {
            disk.write(Retention::Cached, &run, run.key, Content::Checkpoint, bytes).ok();
        }
    }

    /// The bytes that [`Self::put_derived`] kept for `recipe`, if they are still there.
    pub fn get_derived(&self, recipe: &[u8]) -> Option<Vec<u8>> {
        let run = RunId::derived(recipe);
        self.disk.as_ref()?.read(Retention::Cached, &run, run.key, Content::Checkpoint)
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn recent(&self) -> MutexGuard<'_, VecDeque<(Key, Record)>> {
        self.recent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn keep_recent(&self, run: &RunId, key: Key, record: &Record) {
        if self.memory().limit() > 0 {
            let mut recent = self.recent();
            let mut particles = 0;
            recent.truncate(RECENT_FRAMES - 1);
            recent.retain(|(_, older)| {
                particles += older.particles();
                particles + record.particles() <= RECENT_PARTICLES
            });
            recent.push_front((run.memory_key(key), record.clone()));
        }
    }

    /// Drops the recent frames, which may be on a device that has failed.
    pub(crate) fn forget_recent(&self) {
        self.recent().clear();
    }

    /// Like [`Self::get`], but for playback it also finds a frame that is still being written.
    pub(crate) fn frame(
        &self,
        run: &RunId,
        key: Key,
        wanted: Retention,
    ) -> Result<Option<Record>, Diagnostic> {
        let memory_key = run.memory_key(key);
        let recent =
            self.recent().iter().find(|(known, _)| *known == memory_key).map(|(_, record)| record.clone());
        match recent.filter(|_| wanted == Retention::Cached) {
            None => {
                Ok(self.get(run, key, Content::Frame, wanted)?.and_then(|bytes| Record::read(bytes, None)))
            }
            found => Ok(found),
        }
    }

    /// What this maker stored under `key`, whole. For a bake, it is first made as lasting as one.
    pub(crate) fn get(
        &self,
        run: &RunId,
        key: Key,
        content: Content,
        wanted: Retention,
    ) -> Result<Option<Arc<Vec<u8>>>, Diagnostic> {
        if !self.shows(run.key, &run.maker) {
            return Ok(None);
        }
        let read =
            |disk: Option<&Arc<Disk>>, retention| disk?.read(retention, run, key, content).map(Arc::new);
        let from_bake = || {
            read(self.disk.as_ref(), Retention::Baked)
                .or_else(|| read(self.beside_scratch.as_ref(), Retention::Baked))
        };
        let in_memory = || self.memory().get((run.memory_key(key), content));
        let elsewhere = || {
            read(self.disk.as_ref(), Retention::Cached)
                .or_else(|| read(self.borrowed().as_ref(), Retention::Baked))
        };
        let (found, baked) = match wanted {
            Retention::Cached => (in_memory().or_else(from_bake).or_else(elsewhere), true),
            Retention::Baked => match from_bake() {
                Some(bytes) => (Some(bytes), true),
                None => (in_memory().or_else(elsewhere), false),
            },
        };
        match &found {
            Some(bytes) if baked => self.memory().put((run.memory_key(key), content), bytes.clone()),
            Some(bytes) => self.put(run, key, content, bytes.clone(), Retention::Baked)?,
            None => {}
        }
        Ok(found)
    }

    /// The makers that have baked any of a run.
    pub(crate) fn baked_makers(&self, run: &RunId) -> Vec<String> {
        let makers = self.disks().flat_map(|disk| disk.makers(Retention::Baked, run.key));
        makers.filter(|maker| run.is_same_shot_as(maker) && self.shows(run.key, maker)).collect()
    }

    /// A frame that another maker baked.
    pub(crate) fn get_foreign(&self, run: &RunId, key: Key) -> Option<Record> {
        let mut others = self.baked_makers(run).into_iter().filter(|maker| *maker != run.maker);
        others.find_map(|maker| self.get_from(&RunId { key: run.key, maker }, key))
    }

    /// A frame of the run `foreign`, marked as that maker's.
    pub(crate) fn get_from(&self, foreign: &RunId, key: Key) -> Option<Record> {
        let bytes = self.get(foreign, key, Content::Frame, Retention::Cached).ok()??;
        Record::read(bytes, Some(foreign.maker.clone()))
    }

    /// The frames that one maker has on disk, at least as lastingly as `retention`.
    pub(crate) fn frames_by(&self, run: &RunId, retention: Retention) -> HashSet<Key> {
        if !self.shows(run.key, &run.maker) {
            return HashSet::new();
        }
        let scratch = self
            .disk
            .iter()
            .filter(|_| retention == Retention::Cached)
            .flat_map(|disk| disk.frames(retention, run));
        self.disks().flat_map(|disk| disk.frames(Retention::Baked, run)).chain(scratch).collect()
    }

    /// Only a bake fails when the disk does: scratch can be simulated again.
    pub(crate) fn put(
        &self,
        run: &RunId,
        key: Key,
        content: Content,
        bytes: Arc<Vec<u8>>,
        retention: Retention,
    ) -> Result<(), Diagnostic> {
        let written =
            self.disk.as_ref().map_or(Ok(()), |disk| disk.write(retention, run, key, content, &bytes));
        self.memory().put((run.memory_key(key), content), bytes);
        if retention == Retention::Baked { written } else { Ok(()) }
    }

    /// Whether anything that is put here can be got again.
    pub(crate) fn keeps_anything(&self) -> bool {
        self.disk.is_some() || self.memory().limit() > 0
    }

    /// Where each frame is: from one of the runs that come with its key, or in any maker's bake of the same
    /// simulation. Files are listed, not read.
    pub(crate) fn retention_of<'a>(
        &self,
        frames: impl Iterator<Item = (Key, Vec<&'a RunId>)>,
    ) -> Vec<Option<Retention>> {
        let mut listings: HashMap<&str, HashMap<Key, Retention>> = HashMap::new();
        let mut retention = |key: Key, run: &'a RunId| {
            let on_disk = listings.entry(&run.maker).or_insert_with(|| self.list(run)).get(&key).copied();
            on_disk.or_else(|| self.is_in_memory(run, key).then_some(Retention::Cached))
        };
        frames.map(|(key, runs)| runs.into_iter().filter_map(|run| retention(key, run)).max()).collect()
    }

    fn list(&self, run: &RunId) -> HashMap<Key, Retention> {
        let scratch = self.disk.iter().flat_map(|disk| disk.frames(Retention::Cached, run));
        let mut listed: HashMap<_, _> = scratch.map(|key| (key, Retention::Cached)).collect();
        for maker in self.baked_makers(run) {
            let baked = self.frames_by(&RunId { key: run.key, maker }, Retention::Baked);
            listed.extend(baked.into_iter().map(|key| (key, Retention::Baked)));
        }
        listed
    }
}
