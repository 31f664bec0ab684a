//! Where a cache keeps what is the user's data, and where what can be made again.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq)]
pub struct Folders {
    /// Has `baked/` and `takes/`.
    pub bakes: PathBuf,
    /// Has `scratch/` and `packs/`. Bakes and takes in it are found too.
    pub scratch: PathBuf,
}

impl Folders {
    /// Everything in one folder.
    pub fn at(folder: &Path) -> Self {
        Self { bakes: folder.to_owned(), scratch: folder.to_owned() }
    }

    /// The distinct folders that may have bakes. New bakes go to the first.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Path> {
        [self.bakes.as_path()]
            .into_iter()
            .chain((self.scratch != self.bakes).then_some(self.scratch.as_path()))
    }
}
