//! What a file says beyond its values: comments, and where each entry is.

use std::collections::BTreeMap;

/// The keys that lead to an entry, such as `nodes`, `duck`, `params`, `density`.
pub(crate) type EntryPath = Vec<String>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Comments {
    pub above: Vec<String>,
    /// At the end of the entry's last line.
    pub beside: Vec<String>,
    /// Within the entry, after all that it holds.
    pub closing: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    pub(crate) comments: BTreeMap<EntryPath, Comments>,
    pub(crate) positions: BTreeMap<EntryPath, (usize, usize)>,
    /// The file as it was read, which is what is saved for as long as it says the same.
    pub(crate) source: Option<std::sync::Arc<[u8]>>,
}

/// Positions and blanks are no part of what a document says.
impl PartialEq for Layout {
    fn eq(&self, other: &Self) -> bool {
        self.comments == other.comments
    }
}

impl Layout {
    pub fn position(&self, path: &[&str]) -> Option<(usize, usize)> {
        self.positions.get(&path.iter().map(|&key| key.to_owned()).collect::<EntryPath>()).copied()
    }

    /// Forgets where an entry was: its value no longer comes from the file.
    pub fn forget_position(&mut self, path: &[&str]) {
        self.positions.retain(|entry, _| entry != path);
    }

    /// Takes out the comments of an entry and of all within it, with their paths from there on.
    pub fn take(&mut self, entry: &[&str]) -> Self {
        let is_within =
            |path: &EntryPath, _: &mut Comments| path.len() >= entry.len() && path[..entry.len()] == *entry;
        let taken = self
            .comments
            .extract_if(.., is_within)
            .map(|(path, comments)| (path[entry.len()..].to_vec(), comments));
        Self { comments: taken.collect(), ..Self::default() }
    }

    /// Puts the comments of `other` under an entry.
    pub fn insert_under(&mut self, entry: &[&str], other: &Self) {
        let under =
            |path: &EntryPath| entry.iter().map(|&key| key.to_owned()).chain(path.iter().cloned()).collect();
        self.comments.extend(other.comments.iter().map(|(path, comments)| (under(path), comments.clone())));
    }

    /// Moves all comments of a removed node to above its `successor`, or else to the end of the nodes.
    pub fn hand_over_comments(&mut self, name: &str, successor: Option<&str>) {
        let left = self
            .take(&["nodes", name])
            .comments
            .into_values()
            .flat_map(|comments| [comments.above, comments.closing, comments.beside]);
        let lines: Vec<String> = left.flatten().collect();
        if !lines.is_empty() {
            let comments = self
                .comments
                .entry(["nodes"].into_iter().chain(successor).map(str::to_owned).collect())
                .or_default();
            if successor.is_some() { &mut comments.above } else { &mut comments.closing }.splice(..0, lines);
        }
    }

    /// Follows a node that is renamed, or removed if `to` is `None`.
    pub fn move_node(&mut self, name: &str, to: Option<&str>) {
        fn moved<T>(entries: BTreeMap<EntryPath, T>, name: &str, to: Option<&str>) -> BTreeMap<EntryPath, T> {
            let follow = |(mut path, value): (EntryPath, T)| {
                if path.len() > 1 && path[0] == "nodes" && path[1] == name {
                    path[1] = to?.to_owned();
                }
                Some((path, value))
            };
            entries.into_iter().filter_map(follow).collect()
        }
        self.comments = moved(std::mem::take(&mut self.comments), name, to);
        self.positions = moved(std::mem::take(&mut self.positions), name, to);
    }
}
