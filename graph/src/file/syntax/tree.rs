//! RON values with the places where they stand in the text.

use std::ops::Range;

pub(in crate::file) struct Tree {
    pub form: Form,
    pub span: Range<usize>,
}

pub(in crate::file) enum Form {
    Number(f64),
    Text(String),
    /// A bare word, such as `true` or `Smooth`.
    Word(String),
    /// RON that no parameter takes: a byte string or a range.
    Other,
    /// Whatever is between `open` and its partner, after a `name` or none.
    Group {
        name: String,
        open: char,
        entries: Vec<Entry>,
    },
}

pub(in crate::file) struct Entry {
    pub key: Option<Tree>,
    pub value: Tree,
}
