//! Paths in a project are relative to its file, with `/`.

use std::path::{Component, Path, PathBuf};

use super::Document;
use crate::filesystem::normal_path;

/// The folder that built-in files seem to be in.
pub(crate) const BUILT_IN: &str = "builtin:";

impl Document {
    /// The file that a path in the project names.
    pub fn resolve(&self, written: &str) -> PathBuf {
        let written = PathBuf::from(written.replace('\\', "/"));
        let path = if written.starts_with(BUILT_IN) { written } else { self.folder().join(written) };
        if !path.starts_with(BUILT_IN) {
            return path;
        }
        // No file system is there to follow `..`.
        path.components().fold(PathBuf::new(), |mut path, part| {
            if part == Component::ParentDir {
                _ = path.pop()
            } else {
                path.push(part)
            }
            path
        })
    }

    /// How the project should write the path of `file`. An unsaved project has no folder, so it is absolute.
    pub fn relative(&self, file: &Path) -> String {
        if file.starts_with(BUILT_IN) {
            return file.to_string_lossy().replace('\\', "/");
        }
        let file = normal_path(file);
        let folder = normal_path(self.folder());
        let shared = file.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
        // Across drives, or with only the root in common, a relative path would help nobody.
        if self.path.is_none()
            || !file.components().take(shared).any(|part| matches!(part, Component::Normal(_)))
        {
            return file.to_string_lossy().replace('\\', "/");
        }
        let up = folder.components().skip(shared).map(|_| "..".into());
        up.chain(file.iter().skip(shared).map(|part| part.to_string_lossy())).collect::<Vec<_>>().join("/")
    }
}
