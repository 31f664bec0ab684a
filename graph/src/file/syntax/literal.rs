//! Where RON's words, numbers and texts start and end. Each function takes the rest of the file.

use unicode_ident::{is_xid_continue, is_xid_start};

use super::Form;

pub(super) fn starts_word(first: char) -> bool {
    is_xid_start(first) || first.is_alphabetic() || first == '_'
}

/// As in a raw identifier, `.`, `+` and `-` are part of it, so a wire needs no quotes.
pub(super) fn word(rest: &str) -> &str {
    let is_within =
        |letter: char| is_xid_continue(letter) || letter.is_alphanumeric() || ".+-".contains(letter);
    &rest[..rest.find(|letter| !is_within(letter)).unwrap_or(rest.len())]
}

/// A byte such as `b'a'` and a range count as numbers too.
pub(super) fn starts_number(rest: &str) -> bool {
    let head = word(rest).split("..").next().unwrap_or_default();
    rest.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first))
        || rest.starts_with("b'")
        || matches!(without_float_suffix(head), "inf" | "NaN")
}

/// A number, or a range with both its ends.
pub(super) fn number_token(rest: &str) -> &str {
    let mut length = 0;
    loop {
        length += word(&rest[length..]).len();
        let token = &rest[..length];
        let after = &rest[length..];
        match character_length(after) {
            Some(byte) if token.ends_with('b') => length += byte,
            _ if token.ends_with("..") && after.starts_with('=') => length += 1,
            _ => return token,
        }
    }
}

fn without_float_suffix(token: &str) -> &str {
    token.strip_suffix("f32").or_else(|| token.strip_suffix("f64")).unwrap_or(token)
}

/// A decimal is read in 64 bits whatever its suffix, so `0.1f32` is the same as `0.1`.
pub(super) fn number(token: &str) -> Option<Form> {
    if let Ok(number) = without_float_suffix(token).replace('_', "").parse() {
        return Some(Form::Number(number));
    }
    Some(match ron::from_str(token).ok()? {
        ron::Value::Number(number) => Form::Number(number.into_f64()),
        _ => Form::Other,
    })
}

/// Whether a string starts here: plain or raw, and of characters or of bytes.
pub(super) fn starts_text(rest: &str) -> bool {
    let rest = rest.strip_prefix('b').unwrap_or(rest);
    rest.strip_prefix('r').map_or(rest, |raw| raw.trim_start_matches('#')).starts_with('"')
}

/// A string's length, with its prefix and its quotes; `None` if it is never closed.
pub(super) fn text_length(rest: &str) -> Option<usize> {
    let start = rest.find('"')? + 1;
    let prefix = &rest[..start - 1];
    if prefix.contains('r') {
        let close = format!("\"{}", prefix.trim_start_matches(['b', 'r']));
        return Some(start + rest[start..].find(&close)? + close.len());
    }
    let mut at = start;
    loop {
        match rest.as_bytes().get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// The length of one character or one escape between single quotes, with the quotes.
pub(super) fn character_length(rest: &str) -> Option<usize> {
    const LONGEST: usize = r"\u{10ffff}'".len();
    let inside = rest.strip_prefix('\'')?;
    let first = inside.chars().next()?;
    // Neither the first character nor one that is escaped can be the closing quote.
    let skipped = if first == '\\' { 2 } else { first.len_utf8() };
    let close = inside.bytes().take(LONGEST).skip(skipped).position(|byte| byte == b'\'')?;
    Some(1 + skipped + close + 1)
}
