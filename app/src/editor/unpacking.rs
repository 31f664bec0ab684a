//! A project from a pack has its files in the cache, which may be pruned. Saving it gives it its own.

use std::path::{Path, PathBuf};

use flotsam_graph::{Bundle, Diagnostic};

/// The unpacked folders that any of `files` are in: the `open` pack's, or others in the `cache`.
pub fn folders_of(files: &[PathBuf], open: Option<&Path>, cache: Option<&Path>) -> Vec<PathBuf> {
    let [open, shelf] =
        [open.map(Path::to_owned), cache.map(|own| own.join("packs"))].map(|own| own?.canonicalize().ok());
    let folder = |file: &PathBuf| {
        let in_cache = || Some(shelf.as_ref()?.join(file.strip_prefix(shelf.as_ref()?).ok()?.iter().next()?));
        open.clone().filter(|own| file.starts_with(own)).or_else(in_cache)
    };
    let mut folders: Vec<PathBuf> = files.iter().filter_map(folder).collect();
    folders.sort();
    folders.dedup();
    folders
}

fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    if !from.is_dir() {
        return std::fs::copy(from, to).map(drop);
    }
    std::fs::create_dir_all(to)?;
    std::fs::read_dir(from)?
        .try_for_each(|entry| entry.and_then(|own| copy(&own.path(), &to.join(own.file_name()))))
}

/// Copies all but its project and its bake to a new folder beside `project`, and returns that.
pub fn copy_beside(folder: &Path, project: &Path) -> Result<PathBuf, Diagnostic> {
    let stem = project.file_stem().unwrap_or_default().to_string_lossy();
    let names =
        [format!("{stem}_files")].into_iter().chain((2..).map(|number| format!("{stem}_files_{number}")));
    let target = names.map(|name| project.with_file_name(name)).find(|own| !own.exists()).unwrap_or_default();
    let copy_all = || {
        std::fs::create_dir(&target)?;
        let entries = std::fs::read_dir(folder)?
            .flatten()
            .filter(|own| own.file_name() != "baked" && own.file_name() != Bundle::PROJECT);
        entries.into_iter().try_for_each(|own| copy(&own.path(), &target.join(own.file_name())))?;
        target.canonicalize()
    };
    copy_all().map_err(|error| {
        Diagnostic::error(format!("cannot copy the pack's files: {error}")).in_file(Some(&target), None)
    })
}
