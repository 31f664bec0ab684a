//! A syntax tree to a document. Whether its nodes and values make sense is for the compiler to say.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;

use super::syntax::{Entry, Form, Lines, Tree, parse};
use crate::curve::{Ease, Keyframe};
use crate::diagnostic::Diagnostic;
use crate::document::{
    Comments, Document, EntryPath, FORMAT_VERSION, Layout, MAX_NODES, Node, Param, Wire, check_node_name,
};
use crate::value::Value;

pub(super) fn document(text: &str) -> Result<Document, Diagnostic> {
    let text = text.replace("\r\n", "\n");
    if !text.contains('\r') {
        return read_lines(&text);
    }
    // A lone CR ends a line for editors, but for RON a comment goes on past it.
    read_lines(&text.replace('\r', "\n")).or_else(|error| read_lines(&text).map_err(|_| error))
}

fn read_lines(text: &str) -> Result<Document, Diagnostic> {
    let lines = Lines::new(text);
    let syntax = parse(&lines)?;
    let mut reader = Reader {
        text,
        lines: &lines,
        comments: &syntax.comments,
        layout: Layout::default(),
        path: Vec::new(),
    };
    reader.check_version(&syntax.root)?;
    reader.keep(syntax.root.span.start, |comments| &mut comments.above);

    let mut document = Document::default();
    reader.entries(&syntax.root, "a project", |reader, key, value| {
        match key {
            "version" => {}
            "timeline" => document.timeline = reader.params(value, "the timeline")?,
            "groups" => {
                reader.entries(value, "the groups", |reader, name, value| {
                    let mut group = Document::default();
                    reader.entries(value, "a group", |reader, key, value| match key {
                        "controls" | "nodes" => reader.section(&mut group, key, value),
                        _ => Err(reader
                            .error(value, format!("a group has `controls` and `nodes`, and no `{key}`"))),
                    })?;
                    group.layout = Arc::new(reader.layout.take(&["groups", name]));
                    document.set_group(name, group);
                    Ok(())
                })?
            }
            _ => reader.section(&mut document, key, value)?,
        }
        Ok(())
    })?;
    reader.keep(usize::MAX, |comments| &mut comments.beside);
    // A comment beside a group is read after the group is.
    for (name, group) in &mut document.groups {
        let beside = reader.layout.take(&["groups", name]).comments.remove(&Vec::new()).unwrap_or_default();
        if beside != Comments::default() {
            let comments =
                Arc::make_mut(&mut Arc::make_mut(group).layout).comments.entry(Vec::new()).or_default();
            comments.above.extend(beside.above);
            comments.beside.extend(beside.beside);
        }
    }
    Ok(Document { layout: Arc::new(reader.layout), ..document })
}

/// One parameter from its RON, if that is a form this version knows.
pub(crate) fn parse_param(text: &str) -> Option<Param> {
    param(&parse(&Lines::new(text)).ok()?.root)
}

struct Reader<'a> {
    text: &'a str,
    lines: &'a Lines<'a>,
    /// The comments that no entry has been given yet.
    comments: &'a [Range<usize>],
    layout: Layout,
    path: EntryPath,
}

impl Reader<'_> {
    fn error(&self, tree: &Tree, message: impl Into<String>) -> Diagnostic {
        self.lines.error(tree.span.start, message)
    }

    /// Reads a section that both projects and groups have, or keeps an unknown one.
    fn section(&mut self, document: &mut Document, key: &str, value: &Tree) -> Result<(), Diagnostic> {
        match key {
            "controls" => document.controls = self.params(value, "the controls")?,
            "nodes" => self.entries(value, "the nodes", |reader, name, value| {
                check_node_name(name).map_err(|why| reader.error(value, why))?;
                if document.nodes.len() == MAX_NODES {
                    return Err(reader.error(value, format!("a project may have at most {MAX_NODES} nodes")));
                }
                document
                    .nodes
                    .insert(name.to_owned(), reader.node(value).map_err(|error| error.on_node(name))?);
                Ok(())
            })?,
            _ => drop(document.unknown.insert(key.to_owned(), self.verbatim(value))),
        }
        Ok(())
    }

    fn check_version(&self, root: &Tree) -> Result<(), Diagnostic> {
        let entries = if let Form::Group { entries, .. } = &root.form { entries.as_slice() } else { &[] };
        let entry = entries.iter().find(|entry| entry.key.as_ref().and_then(name_of) == Some("version"));
        let missing = || {
            self.error(
                root,
                format!("this is not a Flotsam project: one starts with `(version: {FORMAT_VERSION},`"),
            )
        };
        let version = &entry.ok_or_else(missing)?.value;
        match version.form {
            Form::Number(number) if number == f64::from(FORMAT_VERSION) => Ok(()),
            Form::Number(number) if number > f64::from(FORMAT_VERSION) => Err(self.error(
                version,
                format!(
                    "the project has format version {number}, and this Flotsam reads \
                     up to {FORMAT_VERSION}. Use a newer Flotsam"
                ),
            )),
            _ => Err(self.error(version, format!("`version` must be {FORMAT_VERSION}"))),
        }
    }

    /// Gives the current entry the comments that start before `end`.
    fn keep(&mut self, end: usize, place: impl Fn(&mut Comments) -> &mut Vec<String>) {
        for span in self.pass_comments(end) {
            place(self.layout.comments.entry(self.path.clone()).or_default())
                .push(self.text[span.clone()].trim_end().to_owned());
        }
    }

    fn pass_comments(&mut self, end: usize) -> Vec<Range<usize>> {
        let count = self.comments.partition_point(|span| span.start < end);
        self.comments.split_off(..count).unwrap_or_default().to_vec()
    }

    /// The text of a value that is not understood, with its own comments inside it.
    fn verbatim(&mut self, tree: &Tree) -> String {
        self.keep(tree.span.start, |comments| &mut comments.above);
        self.pass_comments(tree.span.end);
        self.text[tree.span.clone()].to_owned()
    }

    /// Calls `read` with each key and value of a struct or map, and notes where they are.
    fn entries(
        &mut self,
        tree: &Tree,
        what: &str,
        mut read: impl FnMut(&mut Self, &str, &Tree) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let Form::Group { open: '(' | '{', entries, .. } = &tree.form else {
            return Err(self.error(tree, format!("expected {what}, as `name: value` pairs in brackets")));
        };
        let mut seen = HashSet::new();
        for Entry { key, value } in entries {
            let named = key.as_ref().and_then(|key| Some((key, name_of(key)?)));
            let (key, name) =
                named.ok_or_else(|| self.error(value, format!("expected `name: value` in {what}")))?;
            if !seen.insert(name) {
                return Err(self.error(key, format!("`{name}` appears twice in {what}")));
            }
            self.path.push(name.to_owned());
            self.layout.positions.insert(self.path.clone(), self.lines.position(key.span.start));
            self.keep(value.span.start, |comments| &mut comments.above);
            read(self, name, value)?;
            self.keep(value.span.end, |comments| &mut comments.above);
            let after = self.text[value.span.end..].trim_start_matches([',', ' ', '\t']);
            self.keep(self.text.len() - after.len() + 1, |comments| &mut comments.beside);
            self.path.pop();
        }
        self.keep(tree.span.end, |comments| &mut comments.closing);
        Ok(())
    }

    fn params(&mut self, tree: &Tree, what: &str) -> Result<IndexMap<String, Param>, Diagnostic> {
        let mut params = IndexMap::new();
        self.entries(tree, what, |reader, name, value| {
            params.insert(
                name.to_owned(),
                param(value).unwrap_or_else(|| Param::Unknown(reader.verbatim(value))),
            );
            Ok(())
        })?;
        Ok(params)
    }

    fn node(&mut self, tree: &Tree) -> Result<Node, Diagnostic> {
        let mut node = Node::default();
        self.entries(tree, "a node", |reader, key, tree| {
            match (key, value(tree), items(tree, '(').as_deref()) {
                ("type", Some(Value::Text(type_id)), _) => node.type_id = type_id,
                ("type", ..) => {
                    return Err(reader.error(tree, "`type` must be the name of a node type, in quotes"));
                }
                ("bypass", Some(Value::Bool(bypass)), _) => node.bypass = bypass,
                ("bypass", ..) => return Err(reader.error(tree, "`bypass` must be true or false")),
                ("at", _, Some([Tree { form: Form::Number(x), .. }, Tree { form: Form::Number(y), .. }]))
                    if x.abs() + y.abs() < 1e7 =>
                {
                    node.at = Some([*x as f32, *y as f32]);
                }
                ("at", ..) => {
                    return Err(reader.error(tree, "`at` must be a place on the canvas, such as (120, 40)"));
                }
                ("params", ..) => node.params = reader.params(tree, "the parameters")?,
                ("inputs", ..) => reader.entries(tree, "the inputs", |reader, port, tree| {
                    let wires = items(tree, '[')
                        .unwrap_or_else(|| vec![tree])
                        .into_iter()
                        .map(|wire| reader.wire(wire));
                    node.inputs.insert(port.to_owned(), wires.collect::<Result<_, _>>()?);
                    Ok(())
                })?,
                _ => drop(node.unknown.insert(key.to_owned(), reader.verbatim(tree))),
            }
            Ok(())
        })?;
        if node.type_id.is_empty() { Err(self.error(tree, "a node needs a `type`")) } else { Ok(node) }
    }

    fn wire(&self, tree: &Tree) -> Result<Wire, Diagnostic> {
        let parts = name_of(tree).and_then(|text| text.split_once('.'));
        let (node, port) = parts
            .ok_or_else(|| self.error(tree, "a wire must name a node and its output, as \"node.port\""))?;
        Ok(Wire::new(node, port))
    }
}

fn name_of(tree: &Tree) -> Option<&str> {
    match &tree.form {
        Form::Text(name) | Form::Word(name) => Some(name),
        _ => None,
    }
}

/// The values of a nameless group that has no keys.
fn items(tree: &Tree, bracket: char) -> Option<Vec<&Tree>> {
    match &tree.form {
        Form::Group { name, open, entries } if name.is_empty() && *open == bracket => {
            entries.iter().map(|entry| entry.key.is_none().then_some(&entry.value)).collect()
        }
        _ => None,
    }
}

fn value(tree: &Tree) -> Option<Value> {
    Some(match &tree.form {
        Form::Number(number) => Value::Number(*number),
        Form::Word(word) if word == "true" || word == "false" => Value::Bool(word == "true"),
        Form::Text(text) | Form::Word(text) => Value::Text(text.clone()),
        Form::Other => return None,
        Form::Group { open, .. } => {
            let items = items(tree, *open).filter(|_| *open != '{')?;
            match items.iter().map(|item| &item.form).collect::<Vec<_>>()[..] {
                [&Form::Number(x), &Form::Number(y), &Form::Number(z)] => Value::Vector([x, y, z]),
                _ if *open == '[' => Value::Words(
                    items.iter().map(|item| name_of(item).map(str::to_owned)).collect::<Option<_>>()?,
                ),
                _ => return None,
            }
        }
    })
}

fn param(tree: &Tree) -> Option<Param> {
    match &tree.form {
        Form::Group { name, entries, .. } if !name.is_empty() => match (name.as_str(), entries.as_slice()) {
            ("Expr", [Entry { key: None, value: Tree { form: Form::Text(source), .. } }]) => {
                Some(Param::Expr(source.clone()))
            }
            ("Keys", [Entry { key: None, value }]) => {
                items(value, '[')?.into_iter().map(keyframe).collect::<Option<_>>().map(Param::Keys)
            }
            _ => None,
        },
        _ => value(tree).map(Param::Value),
    }
}

fn keyframe(tree: &Tree) -> Option<Keyframe> {
    let parts = items(tree, '(')?;
    let ease = match parts.get(2..)? {
        [] => Ease::Linear,
        [ease] => [Ease::Linear, Ease::Smooth, Ease::Step]
            .into_iter()
            .find(|known| name_of(ease) == Some(&format!("{known:?}")))?,
        _ => return None,
    };
    let Form::Number(frame) = parts[0].form else { return None };
    Some(Keyframe::new(frame, value(parts[1])?, ease))
}
