//! Project files. The parser is our own because no RON crate keeps comments and positions.

mod read;
mod syntax;
mod text;
mod write;

use std::io::Write;
use std::path::Path;

use crate::diagnostic::Diagnostic;
use crate::document::Document;
use crate::filesystem::{read_limited, temporary_beside};

pub(crate) use read::parse_param;

const MAX_PROJECT_BYTES: u64 = 16 << 20;

impl Document {
    /// Reads a project from text. `path` is what messages name and what the project's paths are relative to.
    pub fn parse(text: &str, path: Option<&Path>) -> Result<Self, Diagnostic> {
        if text.len() as u64 > MAX_PROJECT_BYTES {
            return Err(Diagnostic::error(format!(
                "the text is over the limit of {} MiB",
                MAX_PROJECT_BYTES >> 20
            ))
            .in_file(path, None));
        }
        let document = read::document(text).map_err(|error| error.in_file(path, None))?;
        Ok(Self { path: path.map(Path::to_owned), ..document }.read_from(text.as_bytes()))
    }

    fn read_from(mut self, source: &[u8]) -> Self {
        std::sync::Arc::make_mut(&mut self.layout).source = Some(source.into());
        self
    }

    /// As a file holds it: the very bytes that it was read from, if they still say the same.
    pub fn to_bytes(&self) -> Vec<u8> {
        let text = self.to_ron();
        let says_it = |source: &&[u8]| {
            let reread = text::decode(source).and_then(|decoded| read::document(&decoded));
            reread.is_ok_and(|document| document.to_ron() == text)
        };
        self.layout.source.as_deref().filter(says_it).unwrap_or(text.as_bytes()).to_vec()
    }

    pub fn load(path: &Path) -> Result<Self, Diagnostic> {
        if path.extension().is_some_and(|extension| {
            ["obj", "stl", "ply", "gltf", "glb"].iter().any(|mesh| extension.eq_ignore_ascii_case(mesh))
        }) {
            let advice =
                "this is a mesh, not a project. Drop it on the editor's window, or try `flotsam inspect`";
            return Err(Diagnostic::error(advice).in_file(Some(path), None));
        }
        let bytes = read_limited(path, MAX_PROJECT_BYTES)
            .map_err(|why| Diagnostic::error(why).in_file(Some(path), None))?;
        Self::parse(&text::decode(&bytes).map_err(|error| error.in_file(Some(path), None))?, Some(path))
            .map(|document| document.read_from(&bytes))
    }

    pub fn to_ron(&self) -> String {
        write::document(self)
    }

    /// Writes the project to `path` in one step: a reader sees the old file or the new, never a part.
    pub fn save(&self, path: &Path) -> Result<(), Diagnostic> {
        let write = || {
            // Through a symbolic link, and with the old file's permissions.
            let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let existing = std::fs::metadata(&target).ok().map(|metadata| metadata.permissions());
            if existing.as_ref().is_some_and(std::fs::Permissions::readonly) {
                return Err(std::io::Error::other("the file is read-only"));
            }
            let mut file = temporary_beside(&target)?;
            file.write_all(&self.to_bytes())?;
            existing.map_or(Ok(()), |permissions| file.as_file().set_permissions(permissions))?;
            file.as_file().sync_all()?;
            file.persist(&target).map(drop).map_err(|failed| failed.error)
        };
        write().map_err(|error| Diagnostic::error(format!("cannot save: {error}")).in_file(Some(path), None))
    }
}
