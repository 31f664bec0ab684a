//! Packs: a bundle, and perhaps its bake, in one zip file.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::bundle::{Bundle, Entry};
use crate::cache::Cache;
use crate::diagnostic::Diagnostic;
use crate::filesystem::FileLock;
use crate::key::Key;
use crate::run::Program;

const MAX_BYTES: u64 = 32 << 30;
const MAX_ENTRIES: usize = 200_000;
/// Against zip bombs: a pack unpacks to at most this many times its size, or to `ALWAYS_ALLOWED_BYTES` if that is more.
const MAX_RATIO: u64 = 100;
const ALWAYS_ALLOWED_BYTES: u64 = 256 << 20;

/// Copies until it is cancelled.
fn copy(mut from: impl Read, to: &mut impl Write, cancel: &AtomicBool) -> io::Result<u64> {
    let mut total = 0;
    while let copied @ 1.. = io::copy(&mut from.by_ref().take(1 << 20), to)? {
        total += copied;
        if cancel.load(Ordering::Relaxed) {
            return Err(io::Error::other("cancelled"));
        }
    }
    Ok(total)
}

fn check_size(entries: usize, bytes: u64) -> Result<(), String> {
    match (entries, bytes) {
        (..=MAX_ENTRIES, ..=MAX_BYTES) => Ok(()),
        (..=MAX_ENTRIES, _) => Err(format!(
            "it unpacks to {} GiB, and the limit is {} GiB",
            bytes.div_ceil(1 << 30),
            MAX_BYTES >> 30
        )),
        _ => Err(format!("it has {entries} files, and the limit is {MAX_ENTRIES}")),
    }
}

impl Bundle {
    /// Adds the baked frames among `frames`, and the checkpoint of the last. Returns how many frames that is.
    pub fn add_bake(
        &mut self,
        program: &Program,
        cache: &Cache,
        frames: std::ops::RangeInclusive<i32>,
    ) -> usize {
        let (files, count) = program.baked_files(cache, frames);
        self.entries.extend(
            files.into_iter().map(|(name, path)| (format!("{}/{name}", Self::BAKE), Entry::Copied(path))),
        );
        count
    }

    /// Writes the bundle as a zip into an empty file.
    pub fn write_pack(&self, mut file: &File, cancel: &AtomicBool) -> io::Result<()> {
        let length = |entry: &Entry| match entry {
            Entry::Written(bytes) => bytes.len() as u64,
            Entry::Copied(source) => source.metadata().map_or(0, |metadata| metadata.len()),
        };
        let total = self.entries.values().map(length).sum();
        check_size(self.entries.len(), total).map_err(io::Error::other)?;
        let write = move |method: CompressionMethod| -> io::Result<()> {
            let mut zip = ZipWriter::new(BufWriter::new(file));
            for (name, entry) in &self.entries {
                // Frames are compressed already.
                let method =
                    if Path::new(name).starts_with(Self::BAKE) { CompressionMethod::Stored } else { method };
                zip.start_file(
                    name,
                    SimpleFileOptions::default()
                        .compression_method(method)
                        .large_file(length(entry) >> 31 > 0),
                )?;
                match entry {
                    Entry::Written(bytes) => zip.write_all(bytes)?,
                    Entry::Copied(source) => {
                        let named =
                            |error: io::Error| io::Error::other(format!("{}: {error}", source.display()));
                        copy(File::open(source).map_err(named)?, &mut zip, cancel)?;
                    }
                }
            }
            zip.finish()?.flush()
        };
        write(CompressionMethod::Deflated)?;
        // What shrinks too much would be refused when it is opened.
        if total > max_unpacked_bytes(file.metadata()?.len()) {
            file.set_len(0)?;
            file.rewind()?;
            write(CompressionMethod::Stored)?;
        }
        Ok(())
    }
}

fn max_unpacked_bytes(packed: u64) -> u64 {
    packed.saturating_mul(MAX_RATIO).max(ALWAYS_ALLOWED_BYTES)
}

/// A pack's files, for as long as this lasts.
pub struct Unpacked {
    folder: PathBuf,
    project: PathBuf,
    /// Keeps a folder in the cache from being pruned.
    _lock: Option<FileLock>,
    /// Deletes a folder that is not in the cache, when this is dropped.
    _temporary: Option<tempfile::TempDir>,
}

impl Unpacked {
    pub fn is_pack(path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip"))
    }

    /// Whether it is a zip that is laid out as Flotsam writes them.
    pub fn holds_a_project(path: &Path) -> bool {
        let zip = File::open(path).ok().and_then(|file| ZipArchive::new(BufReader::new(file)).ok());
        zip.is_some_and(|zip| zip.index_for_name(Bundle::PROJECT).is_some())
    }

    /// Unpacks into the `cache` folder, unless that has been done. Without one that can be written, it uses a
    /// temporary folder.
    pub fn open(pack: &Path, cache: Option<&Path>, cancel: &AtomicBool) -> Result<Self, Diagnostic> {
        Self::unpack(pack, cache, cancel).map_err(|why| {
            Diagnostic::error(format!("cannot open the pack: {why}")).in_file(Some(pack), None)
        })
    }

    fn unpack(pack: &Path, cache: Option<&Path>, cancel: &AtomicBool) -> io::Result<Self> {
        let metadata = pack.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("this is not an ordinary file"));
        }
        let mut zip = ZipArchive::new(BufReader::new(File::open(pack)?))?;
        let (files, key) = list_files(&mut zip, metadata.len())?;
        let project = project_among(files.iter().map(|file| file.name.as_str()))?;
        let key = Key::of(|hasher| {
            hasher.bytes(format!("{key} {:?} {:?}", pack.canonicalize(), metadata.modified()).as_bytes())
        });
        let packs =
            cache.map(|cache| cache.join("packs")).filter(|packs| std::fs::create_dir_all(packs).is_ok());
        let lock = packs.as_ref().and_then(|packs| FileLock::shared(&packs.join(format!("{key}.lock"))).ok());
        let kept = packs.as_ref().filter(|_| lock.is_some()).map(|packs| packs.join(key.to_string()));
        let is_whole = |folder: &PathBuf| {
            files.iter().all(|PackedFile { name, size, .. }| {
                folder.join(name).metadata().is_ok_and(|metadata| metadata.len() == *size)
            })
        };
        if let Some(folder) = kept.clone().filter(is_whole) {
            return Ok(Self { project: folder.join(project), folder, _lock: lock, _temporary: None });
        }
        let within = packs.filter(|_| kept.is_some()).unwrap_or_else(std::env::temp_dir);
        let fresh = tempfile::Builder::new().prefix(".flotsam-").tempdir_in(within)?;
        for PackedFile { index, name, size } in &files {
            let path = fresh.path().join(name);
            let extract = |zip: &mut ZipArchive<_>| {
                path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
                match copy(zip.by_index(*index)?.take(size + 1), &mut File::create_new(&path)?, cancel)? {
                    copied if copied == *size => Ok(()),
                    _ => Err(io::Error::other("it is not of the size that it claims")),
                }
            };
            extract(&mut zip).map_err(|error| io::Error::other(format!("{name}: {error}")))?;
        }
        // Another process may have got there first, and this copy then lasts only as long as we do.
        Ok(match kept.filter(|folder| std::fs::rename(fresh.path(), folder).is_ok()) {
            Some(folder) => Self { project: folder.join(project), folder, _lock: lock, _temporary: None },
            None => Self {
                project: fresh.path().join(project),
                folder: fresh.path().to_owned(),
                _lock: None,
                _temporary: Some(fresh),
            },
        })
    }

    pub fn project(&self) -> &Path {
        &self.project
    }

    /// The folder to give to [`Cache::borrow`].
    pub fn folder(&self) -> &Path {
        self.project.parent().unwrap_or(&self.folder)
    }
}

struct PackedFile {
    /// Its index in the zip.
    index: usize,
    name: String,
    size: u64,
}

/// Checks a pack, and returns its files and a hash of their checksums. Nothing is unpacked from a pack that fails here.
fn list_files(zip: &mut ZipArchive<BufReader<File>>, packed: u64) -> io::Result<(Vec<PackedFile>, Key)> {
    check_size(zip.len(), 0).map_err(io::Error::other)?;
    let mut files = Vec::new();
    let mut sums = Vec::new();
    let mut total = 0u64;
    for index in 0..zip.len() {
        let entry = zip.by_index_raw(index)?;
        let name = entry.name()?.replace('\\', "/");
        // Windows drops the dots and spaces that end a name.
        let climbs = |part: &str| part.starts_with("..") && part.trim_end_matches(['.', ' ']).is_empty();
        if name.starts_with('/') || name.contains([':', '\0']) || name.split('/').any(climbs) {
            return Err(io::Error::other(format!("{name:?} would be unpacked outside its folder")));
        }
        if entry.is_symlink() {
            return Err(io::Error::other(format!("{name:?} is a link, which could lead outside its folder")));
        }
        total = total.saturating_add(entry.size());
        if !name.ends_with('/') && !name.starts_with("__MACOSX/") {
            sums.extend(entry.crc32().to_le_bytes());
            files.push(PackedFile { index, name, size: entry.size() });
        }
    }
    check_size(files.len(), total).map_err(io::Error::other)?;
    if total > max_unpacked_bytes(packed) {
        return Err(io::Error::other(format!(
            "it unpacks to {} MiB. The limit is {MAX_RATIO} times its own size, or {} MiB if that is more",
            total >> 20,
            ALWAYS_ALLOWED_BYTES >> 20
        )));
    }
    Ok((files, Key::of(|hasher| hasher.bytes(&sums))))
}

/// Someone may have unpacked it and zipped the folder again, or zipped a project of their own.
fn project_among<'a>(names: impl Iterator<Item = &'a str>) -> io::Result<&'a str> {
    let rank = |name: &str| (name.matches('/').count(), !Path::new(name).ends_with(Bundle::PROJECT));
    let mut projects: Vec<&str> = names.filter(|name| name.ends_with(".ron")).collect();
    projects.sort_by_key(|name| rank(name));
    match projects[..] {
        [] => Err(io::Error::other("there is no project in it")),
        [first, second, ..] if rank(first) == rank(second) => {
            Err(io::Error::other(format!("it has both {first} and {second}. Unzip it, and open one")))
        }
        [first, ..] => Ok(first),
    }
}
