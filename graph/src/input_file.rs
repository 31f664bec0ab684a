//! A file that a node reads, with the bytes that its cache key is made from.

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::time::SystemTime;

use crate::key::Key;

/// A file that another file names, such as a mesh's materials.
#[derive(Clone, Debug)]
pub struct Companion {
    /// Relative to the file that names it.
    pub name: String,
    /// Whether it can change a simulation. Colours cannot.
    pub is_keyed: bool,
}

pub(crate) struct File {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub hash: Key,
    pub modified: Option<SystemTime>,
    pub companions: OnceLock<Vec<Companion>>,
    pub clip: Mutex<Option<KnownClip>>,
}

/// What was found of a file's animation, and the hashes of the companions that it was read with.
pub(crate) struct KnownClip {
    pub companions: Vec<Key>,
    pub clip: Option<[f64; 2]>,
}
