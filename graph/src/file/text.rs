//! A project's bytes as text.

use super::syntax::Lines;
use crate::diagnostic::Diagnostic;

/// UTF-8, or UTF-16 with a byte-order mark, as Windows editors write it.
pub(super) fn decode(bytes: &[u8]) -> Result<String, Diagnostic> {
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    match text.find(char::REPLACEMENT_CHARACTER).filter(|_| is_damaged) {
        None => Ok(text.into_owned()),
        Some(at) => Err(Lines::new(&text)
            .error(at, format!("this is not {} text. Save the project as UTF-8", encoding.name()))),
    }
}
