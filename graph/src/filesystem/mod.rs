//! Reading, replacing and locking files.

mod links;
mod lock;

use std::io::Read;
use std::path::{Path, PathBuf};

pub use links::real_path;
pub(crate) use lock::FileLock;

/// The largest file that a node may read.
pub(crate) const MAX_INPUT_BYTES: u64 = 2 << 30;

/// A hidden file with ordinary permissions, in the folder of `target`, to be renamed over it.
pub(crate) fn temporary_beside(target: &Path) -> std::io::Result<tempfile::NamedTempFile> {
    let create = |path: &Path| std::fs::File::create_new(path);
    tempfile::Builder::new().prefix(".flotsam-").make_in(target.parent().unwrap_or(Path::new(".")), create)
}

/// The bytes of an ordinary file of at most `limit` bytes. A pipe or a device could block for ever.
pub(crate) fn read_limited(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    let cannot = |error: std::io::Error| match error.kind() {
        std::io::ErrorKind::NotFound => "the file does not exist".to_owned(),
        _ => format!("cannot read the file: {error}"),
    };
    let metadata = std::fs::metadata(path).map_err(cannot)?;
    if !metadata.is_file() {
        return Err(if metadata.is_dir() {
            "this is a folder, not a file"
        } else {
            "this is not an ordinary file"
        }
        .into());
    }
    if metadata.len() > limit {
        return Err(format!(
            "the file has {} MiB, and the limit is {} MiB",
            metadata.len() >> 20,
            limit >> 20
        ));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    std::fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)).map_err(cannot)?;
    Ok(bytes)
}

/// The entries of a folder; none if it cannot be read.
pub(crate) fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The absolute path, with its folders resolved if they exist. Unlike [`real_path`], it leaves a link to a file as it is.
pub(crate) fn normal_path(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    let through_parent = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let whole = || if path.is_dir() { path.canonicalize().ok() } else { None };
    whole().or_else(through_parent).or_else(|| std::path::absolute(&path).ok()).unwrap_or(path)
}
