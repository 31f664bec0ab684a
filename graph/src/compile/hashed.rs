//! What a plan knows of the bytes that it was made from.

use std::path::Path;

use super::{Key, Task};

impl Key {
    pub(crate) fn of_file(bytes: &[u8]) -> Self {
        Self::of(|hasher| hasher.bytes(bytes))
    }
}

impl Task {
    /// Each file that it has read, with [`Key::of_file`].
    pub(crate) fn hashed_files(&self) -> impl Iterator<Item = (&Path, Key)> {
        let named = self.files.iter().map(|(_, file)| file);
        let whole = named.chain(self.companions.iter().map(|(_, file)| file));
        let numbered = self.sequences.iter().flat_map(|(_, sequence)| sequence.files());
        let whole = whole.map(|file| (file.path.as_path(), file.hash));
        whole.chain(numbered.map(|file| (file.path.as_path(), file.hash)))
    }
}
