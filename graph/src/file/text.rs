//! A project's bytes as text.

use crate::diagnostic::Diagnostic;

/// UTF-8, or UTF-16 as some Windows editors write it.
pub(super) fn decode(bytes: &[u8]) -> Result<String, Diagnostic> {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
        String::from_utf16(&units)
            .map_err(|_| Diagnostic::error("the file is not valid UTF-16. Save it as UTF-8"))
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        [1..=127, 0, ..] => wide(bytes, u16::from_le_bytes),
        [0, 1..=127, ..] => wide(bytes, u16::from_be_bytes),
        _ => str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
            let lines = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n');
            let position = (lines.clone().count(), lines.clone().next_back().map_or(0, <[u8]>::len) + 1);
            Diagnostic::error("this is not UTF-8 text. Save the project as UTF-8")
                .in_file(None, Some(position))
        }),
    }
}
