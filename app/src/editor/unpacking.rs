//! A project from a pack has its files in the cache, which may be pruned. Saving it gives it its own.

use std::path::{Path, PathBuf};

use flotsam_graph::{Bundle, Diagnostic};

use flotsam_jobs::gate::{Gate, cannot_write};

/// The unpacked folders that any of `files` are in: the `open` pack's, or others in the `cache`.
pub fn folders_of(files: &[PathBuf], open: Option<&Path>, cache: Option<&Path>) -> Vec<PathBuf> {
    let [open, packs] = [open.map(Path::to_owned), cache.map(|cache| cache.join("packs"))]
        .map(|folder| folder?.canonicalize().ok());
    let folder = |file: &PathBuf| {
        let in_cache = || Some(packs.as_ref()?.join(file.strip_prefix(packs.as_ref()?).ok()?.iter().next()?));
        open.clone().filter(|folder| file.starts_with(folder)).or_else(in_cache)
    };
    let mut folders: Vec<PathBuf> = files.iter().filter_map(folder).collect();
    folders.sort();
    folders.dedup();
    folders
}

fn entries(folder: &Path) -> Result<Vec<std::fs::DirEntry>, Diagnostic> {
    std::fs::read_dir(folder).and_then(Iterator::collect).map_err(|error| {
        Diagnostic::error(format!("cannot read the pack's files: {error}")).in_file(Some(folder), None)
    })
}

fn copy(from: &Path, to: &Path) -> Result<(), Diagnostic> {
    if !from.is_dir() {
        return Gate::default().copy(from, to);
    }
    entries(from)?.into_iter().try_for_each(|entry| copy(&entry.path(), &to.join(entry.file_name())))
}

/// Copies all but its project and its bake to a new folder beside `project`, and returns that.
pub fn copy_beside(folder: &Path, project: &Path) -> Result<PathBuf, Diagnostic> {
    let stem = project.file_stem().unwrap_or_default().to_string_lossy();
    let names =
        [format!("{stem}_files")].into_iter().chain((2..).map(|number| format!("{stem}_files_{number}")));
    let mut paths = names.map(|name| project.with_file_name(name));
    let target = paths.find(|path| path.symlink_metadata().is_err()).unwrap_or_default();
    std::fs::create_dir(&target).map_err(|error| cannot_write(&target, &error))?;
    for entry in entries(folder)? {
        if entry.file_name() != Bundle::BAKE && entry.file_name() != Bundle::PROJECT {
            copy(&entry.path(), &target.join(entry.file_name()))?;
        }
    }
    target.canonicalize().map_err(|error| cannot_write(&target, &error))
}
