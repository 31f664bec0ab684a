//! A document to RON, in a stable order and with its comments.

use indexmap::IndexMap;

use crate::document::{Comments, Document, EntryPath, FORMAT_VERSION, Layout, Node, Param, Wire};
use crate::value::{number_text, quoted};

const INDENT: &str = "    ";
const WIDTH: usize = 110;

enum Item {
    Line(String),
    /// A struct, between `(` and `)`, or a map, between `{` and `}`.
    Group(char, Vec<(String, Item)>),
}

pub(super) fn document(document: &Document) -> String {
    let mut fields = vec![
        ("version".to_owned(), Item::Line(FORMAT_VERSION.to_string())),
        ("timeline".to_owned(), params('(', &document.timeline)),
    ];
    fields.extend(graph(document));
    let mut layout = Layout { comments: document.layout.comments.clone(), ..Layout::default() };
    if !document.groups.is_empty() {
        let groups = document.groups.iter().map(|(name, group)| {
            layout.insert_under(&["groups", name], &group.layout);
            (name.clone(), Item::Group('(', graph(group).into()))
        });
        fields.push(("groups".to_owned(), Item::Group('{', groups.collect())));
    }
    fields.extend(unknown(&document.unknown));
    let mut writer = Writer { layout: &layout, path: Vec::new(), out: String::new() };
    let comments = writer.comments();
    writer.lines(&comments.above);
    writer.item(&Item::Group('(', fields));
    writer.out.push('\n');
    writer.lines(&comments.beside);
    writer.out
}

/// What both a project and a group have.
fn graph(document: &Document) -> [(String, Item); 2] {
    let nodes = document.nodes.iter().map(|(name, value)| (name.clone(), node(value)));
    [
        ("controls".to_owned(), params('{', &document.controls)),
        ("nodes".to_owned(), Item::Group('{', nodes.collect())),
    ]
}

fn params(open: char, params: &IndexMap<String, Param>) -> Item {
    Item::Group(
        open,
        params.iter().map(|(name, param)| (name.clone(), Item::Line(param.to_string()))).collect(),
    )
}

fn unknown(fields: &IndexMap<String, String>) -> impl Iterator<Item = (String, Item)> {
    fields.iter().map(|(name, text)| (name.clone(), Item::Line(text.clone())))
}

fn node(node: &Node) -> Item {
    let wires = |wires: &[Wire]| match wires
        .iter()
        .map(|wire| quoted(&wire.to_string()))
        .collect::<Vec<_>>()
        .as_slice()
    {
        [only] => Item::Line(only.clone()),
        all => Item::Line(format!("[{}]", all.join(", "))),
    };
    let inputs = node.inputs.iter().map(|(port, from)| (port.clone(), wires(from)));
    let fields = [
        ("type", Some(Item::Line(quoted(&node.type_id)))),
        ("params", (!node.params.is_empty()).then(|| params('{', &node.params))),
        ("inputs", (!node.inputs.is_empty()).then(|| Item::Group('{', inputs.collect()))),
        ("bypass", node.bypass.then(|| Item::Line("true".into()))),
        (
            "at",
            node.at.map(|at| Item::Line(format!("({})", at.map(|part| number_text(part.into())).join(", ")))),
        ),
    ];
    let fields = fields.into_iter().filter_map(|(name, item)| Some((name.to_owned(), item?)));
    Item::Group('(', fields.chain(unknown(&node.unknown)).collect())
}

/// A struct's keys must be identifiers, so one that has any other is written as a map.
fn bracket(open: char, entries: &[(String, Item)]) -> char {
    let is_identifier = |key: &str| {
        key.starts_with(|letter: char| letter.is_ascii_alphabetic() || letter == '_')
            && key.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    };
    if entries.iter().all(|(key, _)| is_identifier(key)) { open } else { '{' }
}

fn key_text(open: char, key: &str) -> String {
    if open == '(' { key.to_owned() } else { quoted(key) }
}

fn close_of(open: char) -> char {
    if open == '(' { ')' } else { '}' }
}

fn one_line(item: &Item) -> String {
    match item {
        Item::Line(text) => text.clone(),
        Item::Group(open, entries) => {
            let open = bracket(*open, entries);
            let entries: Vec<_> = entries
                .iter()
                .map(|(key, item)| format!("{}: {}", key_text(open, key), one_line(item)))
                .collect();
            format!("{open}{}{}", entries.join(", "), close_of(open))
        }
    }
}

struct Writer<'a> {
    layout: &'a Layout,
    path: EntryPath,
    out: String,
}

impl<'a> Writer<'a> {
    fn comments(&self) -> Comments {
        self.layout.comments.get(&self.path).cloned().unwrap_or_default()
    }

    /// The comments of the entries within the current one.
    fn inner_comments(&self) -> Vec<(&'a EntryPath, &'a Comments)> {
        let within = self
            .layout
            .comments
            .range(self.path.clone()..)
            .take_while(|(path, _)| path.starts_with(&self.path));
        within.filter(|(path, _)| path.len() > self.path.len()).collect()
    }

    fn lines(&mut self, comments: &[String]) {
        for comment in comments {
            self.out += &format!("{}{comment}\n", INDENT.repeat(self.path.len()));
        }
    }

    fn item(&mut self, item: &Item) {
        let inner = self.inner_comments();
        let mut closing = self.comments().closing;
        let Item::Group(open, entries) = item else { return self.out += &one_line(item) };
        // The project, its nodes and its controls have an entry to a line, which diffs well.
        let depth = self.path.len() - if self.path.len() > 1 && self.path[0] == "groups" { 2 } else { 0 };
        let is_list = depth == 0 || (depth == 1 && *open == '{' && !entries.is_empty());
        let used = self.out.len() - self.out.rfind('\n').unwrap_or(0);
        if !is_list && inner.is_empty() && closing.is_empty() && used + one_line(item).len() <= WIDTH {
            return self.out += &one_line(item);
        }
        let open = bracket(*open, entries);
        self.out += &format!("{open}\n");
        for (key, item) in entries {
            self.path.push(key.clone());
            let comments = self.comments();
            self.lines(&comments.above);
            self.out += &format!("{}{}: ", INDENT.repeat(self.path.len()), key_text(open, key));
            self.item(item);
            self.out += &[",".to_owned()].into_iter().chain(comments.beside).collect::<Vec<_>>().join(" ");
            self.out.push('\n');
            self.path.pop();
        }
        // The comments of an entry that has gone, such as a parameter that was reset, stay in its group.
        for (_, gone) in
            inner.iter().filter(|(path, _)| entries.iter().all(|(key, _)| *key != path[self.path.len()]))
        {
            closing.extend(gone.above.iter().chain(&gone.closing).chain(&gone.beside).cloned());
        }
        self.path.push(String::new());
        self.lines(&closing);
        self.path.pop();
        self.out += &format!("{}{}", INDENT.repeat(self.path.len()), close_of(open));
    }
}
