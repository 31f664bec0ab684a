//! Cache files: `{baked,scratch}/<run>/<maker>/<key>.{frame,state}`.
//!
//! A file is eight bytes of magic, a 16-byte checksum of its key and body, and the body as one LZ4
//! block after its length. One that fails the checksum counts as missing.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use super::{Content, Folders, Retention, RunId};
use crate::diagnostic::Diagnostic;
use crate::filesystem::{children, temporary_beside};
use crate::key::Key;

const MAGIC: &[u8; 8] = b"FLOTSAM1";
/// No LZ4 block decompresses to more than this many times its size.
const MAX_LZ4_RATIO: usize = 255;
/// The scratch is measured this many times while its limit's worth is written, and trimmed to leave room until the next.
const SCRATCH_CHECKS: u64 = 8;
pub(crate) const BAKED: &str = "baked";
pub(crate) const SCRATCH: &str = "scratch";

pub(super) struct Disk {
    pub folders: Folders,
    /// A warning for each damaged file that has been met since they were last taken.
    damage: Mutex<Vec<Diagnostic>>,
    scratch_limit: u64,
    /// Bytes of scratch that may be written before its size is checked again.
    allowance: AtomicU64,
}

impl Disk {
    pub fn new(folders: Folders, scratch_limit: u64) -> Self {
        Self { folders, damage: Mutex::default(), scratch_limit, allowance: AtomicU64::new(0) }
    }

    fn tier(&self, retention: Retention) -> PathBuf {
        match retention {
            Retention::Baked => self.folders.bakes.join(BAKED),
            Retention::Cached => self.folders.scratch.join(SCRATCH),
        }
    }

    fn folder(&self, retention: Retention, run: &RunId) -> PathBuf {
        self.tier(retention).join(run.key.to_string()).join(&run.maker)
    }

    pub fn file(&self, retention: Retention, run: &RunId, key: Key, content: Content) -> PathBuf {
        self.folder(retention, run)
            .join(format!("{key}.{}", if content == Content::Frame { "frame" } else { "state" }))
    }

    pub fn read(&self, retention: Retention, run: &RunId, key: Key, content: Content) -> Option<Vec<u8>> {
        let path = self.file(retention, run, key, content);
        read_file(&path, key).unwrap_or_else(|why| {
            let warning = Diagnostic::warning(format!("{}: {why}, so it is made again", path.display()));
            let mut damage = self.damage.lock().unwrap_or_else(PoisonError::into_inner);
            damage.retain(|known| *known != warning);
            damage.push(warning);
            None
        })
    }

    pub fn take_damage_warnings(&self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.damage.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn write(
        &self,
        retention: Retention,
        run: &RunId,
        key: Key,
        content: Content,
        bytes: &[u8],
    ) -> Result<(), Diagnostic> {
        let path = self.file(retention, run, key, content);
        let write = || {
            u32::try_from(bytes.len())
                .map_err(|_| std::io::Error::other("one frame is over the limit of 4 GiB"))?;
            let body = lz4_flex::compress_prepend_size(bytes);
            let head = [MAGIC, &checksum(key, &body).0[..]].concat();
            // Simulating up to a damaged frame makes the good ones before it again. They need no rewriting.
            if std::fs::read(&path).is_ok_and(|old| old.strip_prefix(&head[..]) == Some(&body)) {
                return Ok(());
            }
            if retention == Retention::Cached {
                self.make_room(body.len() as u64);
            }
            std::fs::create_dir_all(self.folder(retention, run))?;
            let mut file = temporary_beside(&path)?;
            [&head, &body].into_iter().try_for_each(|part| file.as_file_mut().write_all(part))?;
            file.persist(&path).map(drop).map_err(|failed| failed.error)
        };
        write().map_err(|error| {
            Diagnostic::error(format!("cannot write to the cache: {error}. Finished frames are kept"))
                .in_file(Some(&path), None)
        })?;
        if retention == Retention::Baked {
            std::fs::remove_file(self.file(Retention::Cached, run, key, content)).ok();
        }
        Ok(())
    }

    pub fn makers(&self, retention: Retention, run: Key) -> Vec<String> {
        let folders = children(&self.tier(retention).join(run.to_string()));
        let mut makers: Vec<String> =
            folders.filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned())).collect();
        makers.sort();
        makers
    }

    pub fn frames(&self, retention: Retention, run: &RunId) -> impl Iterator<Item = Key> + use<> {
        children(&self.folder(retention, run))
            .filter(|path| path.extension().is_some_and(|kind| kind == "frame"))
            .filter_map(|path| key_of(&path))
    }

    /// Removes the oldest scratch so that `size` more bytes stay within the limit. Bakes are never touched.
    fn make_room(&self, size: u64) {
        if self
            .allowance
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(size))
            .is_ok()
        {
            return;
        }
        // Only what is laid out and named as ours: the folder is the user's choice, and may hold other things.
        let runs = children(&self.tier(Retention::Cached)).filter(|run| key_of(run).is_some());
        let files = runs
            .flat_map(|run| children(&run))
            .flat_map(|maker| children(&maker))
            .filter(|file| key_of(file).is_some());
        let dated = |file: PathBuf| {
            file.metadata().ok().map(|metadata| (metadata.modified().ok(), metadata.len(), file))
        };
        let mut files: Vec<_> = files.filter_map(dated).collect();
        files.sort();
        let allowance = self.scratch_limit / SCRATCH_CHECKS;
        let mut total = size + files.iter().map(|(_, length, _)| length).sum::<u64>();
        for (_, length, file) in files {
            if total <= allowance * (SCRATCH_CHECKS - 1) {
                break;
            }
            if std::fs::remove_file(&file).is_ok() {
                total -= length;
                remove_emptied_folders(&file);
            }
        }
        self.allowance.store(allowance, Ordering::Relaxed);
    }
}

/// A file's contents, or `None` if it is not there. The error says how it is damaged.
pub(crate) fn read_file(path: &Path, key: Key) -> Result<Option<Vec<u8>>, String> {
    let bytes = match std::fs::read(path) {
        Ok(bytes) => bytes,
        Err(_) if !path.exists() => return Ok(None),
        Err(error) => return Err(format!("the file cannot be read ({error})")),
    };
    let body = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk);
    let body = body.filter(|(sum, body)| Key(**sum) == checksum(key, body)).map(|(_, body)| body);
    // The stated length is checked first, so that a stranger's file cannot take all memory.
    let is_valid = |body: &&[u8]| {
        body.first_chunk()
            .is_some_and(|length| u32::from_le_bytes(*length) as usize <= MAX_LZ4_RATIO * body.len())
    };
    let read = body.filter(is_valid).and_then(|body| lz4_flex::decompress_size_prepended(body).ok());
    read.map(Some).ok_or_else(|| "the file is cut short or corrupt".into())
}

/// Removes the folders of a deleted file's maker and run, if that has left them empty.
pub(crate) fn remove_emptied_folders(file: &Path) {
    for folder in file.ancestors().skip(1).take(2) {
        std::fs::remove_dir(folder).ok();
    }
}

fn checksum(key: Key, body: &[u8]) -> Key {
    Key::of(|hasher| [&key.0, body].into_iter().for_each(|part| hasher.bytes(part)))
}

pub(crate) fn key_of(path: &Path) -> Option<Key> {
    let stem = path.file_stem()?.to_str().filter(|stem| stem.len() == 32)?;
    Some(Key(u128::from_str_radix(stem, 16).ok()?.to_be_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scratch_stays_within_its_limit_and_bakes_are_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let disk = Disk::new(Folders::at(folder.path()), 20_000);
        let run = RunId { key: Key::default(), maker: "test".into() };
        let mut random = fastrand::Rng::with_seed(1);
        for id in 0..100 {
            let bytes: Vec<u8> = (0..1000).map(|_| random.u8(..)).collect();
            disk.write(
                if id < 30 { Retention::Baked } else { Retention::Cached },
                &run,
                Key([id; 16]),
                Content::Frame,
                &bytes,
            )
            .unwrap();
        }
        assert_eq!(disk.frames(Retention::Baked, &run).count(), 30);
        assert!((15..20).contains(&disk.frames(Retention::Cached, &run).count()));
    }
}
