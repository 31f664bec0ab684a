//! Content hashes. Stored bakes are found by these, so what goes into them must never change.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Key(pub [u8; 16]);

impl Key {
    pub fn of(write: impl FnOnce(&mut Hasher)) -> Self {
        let mut hasher = Hasher(blake3::Hasher::new());
        write(&mut hasher);
        let mut key = Self::default();
        hasher.0.finalize_xof().fill(&mut key.0);
        key
    }

    pub fn of_file(bytes: &[u8]) -> Self {
        Self::of(|hasher| hasher.bytes(bytes))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        key.to_string()
    }
}

impl TryFrom<String> for Key {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u128::from_str_radix(&text, 16).map(|number| Self(number.to_be_bytes()))
    }
}

pub(crate) struct Hasher(blake3::Hasher);

impl Hasher {
    /// Hashes bytes with their length, so that neighbours cannot run together.
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.0.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
    }
}
