//! The names of rendered files.

use std::path::PathBuf;

/// A node's name as the start of a file's name. No two names give the same, and none leaves the folder.
pub(super) fn prefix(node: &str) -> String {
    let safe = |c: char| {
        if c.is_alphanumeric() || c == '_' { c.to_string() } else { format!("-{:x}-", u32::from(c)) }
    };
    node.chars().map(safe).collect::<String>() + "."
}

/// The folder, with its separator, and the name.
pub(super) fn split(pattern: &str) -> (&str, &str) {
    pattern.split_at(pattern.rfind(std::path::is_separator).map_or(0, |at| at + 1))
}

/// The name's last run of `#` becomes the frame, padded to its length.
pub(super) fn file_name(pattern: &str, prefix: &str, frame: i32) -> PathBuf {
    let (folder, name) = split(pattern);
    let Some((before, after)) = name.rsplit_once('#') else {
        return format!("{folder}{prefix}{name}").into();
    };
    let stem = before.trim_end_matches('#');
    format!("{folder}{prefix}{stem}{frame:0width$}{after}", width = before.len() - stem.len() + 1).into()
}
