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
use crate::filesystem::Lease;
use crate::key::Key;
use crate::run::Program;

const MOST_BYTES: u64 = 32 << 30;
const MOST_ENTRIES: usize = 200_000;
/// A pack unpacks to at most this many times its size, or the second if that is more.
const MOST_GROWTH: (u64, u64) = (100, 256 << 20);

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
        (..=MOST_ENTRIES, ..=MOST_BYTES) => Ok(()),
        (..=MOST_ENTRIES, _) => Err(format!(
            "it unpacks to {} GiB, and the limit is {} GiB",
            bytes.div_ceil(1 << 30),
            MOST_BYTES >> 30
        )),
        _ => Err(format!("it has {entries} files, and the limit is {MOST_ENTRIES}")),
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

    /// Into an empty file.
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
        if total > most_for(file.metadata()?.len()) {
            file.set_len(0)?;
            file.rewind()?;
            write(CompressionMethod::Stored)?;
        }
        Ok(())
    }
}

fn most_for(packed: u64) -> u64 {
    packed.saturating_mul(MOST_GROWTH.0).max(MOST_GROWTH.1)
}

/// A pack's files, for as long as this lasts.
pub struct Unpacked {
    folder: PathBuf,
    project: PathBuf,
    _holder: (Option<Lease>, Option<tempfile::TempDir>),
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
        let about = pack.metadata()?;
        if !about.is_file() {
            return Err(io::Error::other("this is not an ordinary file"));
        }
        let mut zip = ZipArchive::new(BufReader::new(File::open(pack)?))?;
        let (files, key) = survey(&mut zip, about.len())?;
        let project = project_among(files.iter().map(|(_, name, _)| name.as_str()))?;
        let key = Key::of(|hasher| {
            hasher.bytes(format!("{key} {:?} {:?}", pack.canonicalize(), about.modified()).as_bytes())
        });
        let shelf =
            cache.map(|cache| cache.join("packs")).filter(|shelf| std::fs::create_dir_all(shelf).is_ok());
        let lease = shelf.as_ref().and_then(|shelf| Lease::shared(&shelf.join(format!("{key}.lock"))).ok());
        let kept = shelf.as_ref().filter(|_| lease.is_some()).map(|shelf| shelf.join(key.to_string()));
        let is_whole = |folder: &PathBuf| {
            files.iter().all(|(_, name, size)| {
                folder.join(name).metadata().is_ok_and(|metadata| metadata.len() == *size)
            })
        };
        if let Some(folder) = kept.clone().filter(is_whole) {
            return Ok(Self { project: folder.join(project), folder, _holder: (lease, None) });
        }
        let within = shelf.filter(|_| kept.is_some()).unwrap_or_else(std::env::temp_dir);
        let fresh = tempfile::Builder::new().prefix(".flotsam-").tempdir_in(within)?;
        for (index, name, size) in &files {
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
            Some(folder) => Self { project: folder.join(project), folder, _holder: (lease, None) },
            None => Self {
                project: fresh.path().join(project),
                folder: fresh.path().to_owned(),
                _holder: (None, Some(fresh)),
            },
        })
    }

    pub fn project(&self) -> &Path {
        &self.project
    }

    /// For [`Cache::borrow`].
    pub fn folder(&self) -> &Path {
        self.project.parent().unwrap_or(&self.folder)
    }
}

type Listed = Vec<(usize, String, u64)>;

/// Each file's place, name and size, and a key of them all. Nothing is unpacked from a pack that fails here.
fn survey(zip: &mut ZipArchive<BufReader<File>>, packed: u64) -> io::Result<(Listed, Key)> {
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
            files.push((index, name, entry.size()));
        }
    }
    check_size(files.len(), total).map_err(io::Error::other)?;
    if total > most_for(packed) {
        let (times, least) = MOST_GROWTH;
        return Err(io::Error::other(format!(
            "it unpacks to {} MiB. The limit is {times} times its own size, or {} MiB if that is more",
            total >> 20,
            least >> 20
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
