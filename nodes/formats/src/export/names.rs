//! Names that every format takes.

use std::collections::HashSet;

/// In letters, before any number is added.
const MAX_LENGTH: usize = 80;

/// Hands out names of ASCII letters, digits and `_`, no two alike even where case does not count.
#[derive(Default)]
pub struct Identifiers(HashSet<String>);

impl Identifiers {
    /// It never hands out one of the `reserved` names.
    pub(super) fn without(reserved: &[&str]) -> Self {
        Self(reserved.iter().map(|name| name.to_lowercase()).collect())
    }

    /// The name itself if it is plain and still free, or else the nearest that is.
    pub fn unique(&mut self, name: &str) -> String {
        let plain_letter = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '_' };
        let mut plain: String = name.chars().take(MAX_LENGTH).map(plain_letter).collect();
        if !plain.starts_with(|letter: char| !letter.is_ascii_digit()) {
            plain.insert(0, '_');
        }
        // Starting from the count keeps a thousand copies of one name quick.
        let numbered = (self.0.len()..).map(|number| format!("{plain}_{number}"));
        let mut candidates = [plain.clone()].into_iter().chain(numbered);
        candidates.find(|candidate| self.0.insert(candidate.to_lowercase())).unwrap_or_default()
    }
}
