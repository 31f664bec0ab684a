//! Numbered files, one for each frame. Only their hashes are kept, since there may be gigabytes of them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::diagnostic::Diagnostic;
use crate::filesystem::{MAX_INPUT_BYTES, read_limited};
use crate::key::Key;
use crate::numbering::Numbering;

const MAX_FILES: usize = 100_000;

/// Each file's hash, for as long as its time and length stay the same.
pub(crate) type Hashes = HashMap<PathBuf, (Option<(SystemTime, u64)>, Key)>;

#[derive(Clone, Debug, PartialEq)]
pub struct SequenceFile {
    /// Its frame on the timeline.
    pub frame: i32,
    pub path: PathBuf,
    pub(crate) hash: Key,
}

impl SequenceFile {
    /// The very bytes that the cache's keys were made from.
    pub fn read(&self) -> Result<Vec<u8>, Diagnostic> {
        let refuse = |why: String| Diagnostic::error(why).in_file(Some(&self.path), None);
        let bytes = read_limited(&self.path, MAX_INPUT_BYTES).map_err(refuse)?;
        match Key::of_file(&bytes) == self.hash {
            true => Ok(bytes),
            false => Err(refuse("the file changed during the run. Start it again".into())),
        }
    }

    pub fn has_same_bytes(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

/// The files of a sequence, in the order of their frames. It is never empty.
#[derive(Debug, PartialEq)]
pub struct Sequence(Vec<SequenceFile>);

impl Sequence {
    /// The number and the path of each file that `pattern` stands for, in order.
    pub(crate) fn list(pattern: &Path) -> Result<Vec<(i32, PathBuf)>, String> {
        let numbering = Numbering::guess(&pattern.file_name().unwrap_or_default().to_string_lossy())
            .ok_or("the name has no frame number. Write ####, $F4 or %04d, or choose one of the files")?;
        let folder = pattern.parent().unwrap_or(Path::new(""));
        let entries = std::fs::read_dir(Path::new(".").join(folder))
            .map_err(|error| format!("cannot read the folder: {error}"))?;
        let numbered = |entry: std::fs::DirEntry| {
            Some((numbering.frame_of(entry.file_name().to_str()?)?, folder.join(entry.file_name())))
        };
        let mut files: Vec<_> = entries.flatten().filter_map(numbered).take(MAX_FILES + 1).collect();
        files.sort();
        if let Some([(number, a), (_, b)]) = files.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(format!("{} and {} are both frame {number}", a.display(), b.display()));
        }
        match files.len() {
            0 => Err("no file has such a name".into()),
            1..=MAX_FILES => Ok(files),
            _ => Err(format!("there are more than the limit of {MAX_FILES} files")),
        }
    }

    /// A file's frame is its number plus `shift`.
    pub(crate) fn read(pattern: &Path, shift: i32, known: &mut Hashes) -> Result<Self, String> {
        let file = |(number, path): (i32, PathBuf)| {
            let stamp =
                path.metadata().ok().and_then(|metadata| Some((metadata.modified().ok()?, metadata.len())));
            if known.get(&path).is_none_or(|(before, _)| stamp.is_none() || *before != stamp) {
                let bytes = read_limited(&path, MAX_INPUT_BYTES)
                    .map_err(|why| format!("{}: {why}", path.display()))?;
                known.insert(path.clone(), (stamp, Key::of_file(&bytes)));
            }
            let frame =
                number.checked_add(shift).ok_or_else(|| format!("{number} is too large for a frame"))?;
            Ok(SequenceFile { frame, hash: known[&path].1, path })
        };
        let files = Self::list(pattern).map_err(|why| format!("{}: {why}", pattern.display()))?;
        files.into_iter().map(file).collect::<Result<_, _>>().map(Self)
    }

    pub fn files(&self) -> &[SequenceFile] {
        &self.0
    }

    /// The two files that an instant is between. Before the first file and from the last on, both are that file.
    pub fn around(&self, frame: f64) -> [&SequenceFile; 2] {
        let next = self.0.partition_point(|file| f64::from(file.frame) <= frame);
        [&self.0[next.saturating_sub(1)], &self.0[next.min(self.0.len() - 1)]]
    }

    /// The weight of `to` at an instant between two files, for interpolation.
    pub fn along([from, to]: [&SequenceFile; 2], frame: f64) -> f64 {
        let frames = f64::from(to.frame) - f64::from(from.frame);
        if frames > 0.0 { (frame - f64::from(from.frame)) / frames } else { 0.0 }
    }

    /// A hash of all that the files say from one instant to another, with no file between the two.
    pub(crate) fn key(&self, [start, end]: [f64; 2]) -> Key {
        let around @ [from, to] = self.around(start);
        Key::of(|hasher| {
            hasher.bytes(&from.hash.0);
            if Self::along(around, end) > 0.0 && !from.has_same_bytes(to) {
                hasher.bytes(&to.hash.0);
                [start, end].iter().for_each(|&at| hasher.bytes(&Self::along(around, at).to_le_bytes()));
            }
        })
    }
}
