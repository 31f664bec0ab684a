//! The names of the files that frames are written to.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use flotsam_graph::Numbering;

/// A node's name as a part of a file's name. No two names give the same, and none leaves the folder.
pub fn file_name_part(node: &str) -> String {
    let safe = |c: char| {
        if c.is_alphanumeric() || c == '_' { c.to_string() } else { format!("-{:x}-", u32::from(c)) }
    };
    node.chars().map(safe).collect()
}

/// A path whose last part may have `####`, `$F4` or `%04d` for the frame.
#[derive(Clone)]
pub struct Pattern {
    /// It ends in its separator.
    folder: String,
    name: String,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        let (folder, name) = text.split_at(text.rfind(std::path::is_separator).map_or(0, |at| at + 1));
        Self { folder: folder.to_owned(), name: name.to_owned() }
    }

    pub fn is_numbered(&self) -> bool {
        Numbering::parse(&self.name).is_some()
    }

    /// In lower case.
    pub fn extension(&self) -> String {
        self.name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).unwrap_or_default()
    }

    /// What comes before the number or the extension, and the rest. A separator goes with the rest.
    fn split_stem(&self) -> (&str, &str) {
        let end =
            Numbering::parse(&self.name).map(|numbering| numbering.start().len()).or(self.name.rfind('.'));
        self.name
            .split_at(self.name[..end.unwrap_or(self.name.len())].trim_end_matches(['.', '_', '-']).len())
    }

    pub fn stem(&self) -> &str {
        self.split_stem().0
    }

    /// The pattern for one of several nodes.
    pub fn of_node(&self, node: &str) -> Self {
        Self { name: format!("{}.{}", file_name_part(node), self.name), ..self.clone() }
    }

    /// The pattern for a file beside this one, with another `part` of the scene.
    pub fn of_part(&self, part: &str) -> Self {
        let (stem, rest) = self.split_stem();
        let before = if stem.is_empty() { "" } else { "." };
        let after = if rest.starts_with(['.', '_', '-']) { "" } else { "." };
        Self { name: format!("{stem}{before}{part}{after}{rest}"), ..self.clone() }
    }

    pub fn beside(&self, name: &str) -> PathBuf {
        format!("{}{name}", self.folder).into()
    }

    /// Whether its folder has a file that is not one of its own, but has its stem, any frame number, and one
    /// of `extensions`.
    pub fn has_namesake(&self, extensions: &[&str]) -> bool {
        let is_namesake = |name: &str| {
            let (middle, extension) = name.strip_prefix(self.stem())?.rsplit_once('.')?;
            let frame = match middle {
                "" => None,
                _ => Some(middle.strip_prefix(['.', '_', '-'])?.parse::<i32>().ok()?),
            };
            let is_ours =
                frame.is_some() == self.is_numbered() && self.path(frame.unwrap_or(0)) == self.beside(name);
            Some(!is_ours && extensions.contains(&&*extension.to_lowercase()))
        };
        let mut entries = std::fs::read_dir(self.beside(".")).into_iter().flatten().flatten();
        entries.any(|entry| is_namesake(&entry.file_name().to_string_lossy()) == Some(true))
    }

    /// The files that hold `frames`, each once.
    pub fn paths(&self, frames: RangeInclusive<i32>) -> impl Iterator<Item = PathBuf> {
        frames.take(if self.is_numbered() { usize::MAX } else { 1 }).map(|frame| self.path(frame))
    }

    pub fn path(&self, frame: i32) -> PathBuf {
        self.beside(
            &Numbering::parse(&self.name)
                .map_or_else(|| self.name.clone(), |numbering| numbering.name(frame)),
        )
    }
}
