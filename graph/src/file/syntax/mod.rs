//! RON text to a tree that keeps positions and comments.

mod literal;
mod tree;

use std::ops::Range;

use crate::diagnostic::Diagnostic;

pub(super) use tree::{Entry, Form, Tree};

/// As deep as the `ron` crate reads.
const MAX_DEPTH: usize = 128;

/// Parsed text: its one value, and the span of every comment, in order.
pub(super) struct Syntax {
    pub root: Tree,
    pub comments: Vec<Range<usize>>,
}

/// Turns byte offsets into lines and columns.
pub(super) struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, starts: [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect() }
    }

    pub fn position(&self, offset: usize) -> (usize, usize) {
        let line = self.starts.partition_point(|&start| start <= offset);
        let before = &self.text[self.starts[line - 1]..offset];
        // Counting characters along one enormous line for every entry would take quadratic time.
        (line, 1 + if before.len() > 1000 { before.len() } else { before.chars().count() })
    }

    pub fn error(&self, offset: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).in_file(None, Some(self.position(offset)))
    }
}

pub(super) fn parse(lines: &Lines) -> Result<Syntax, Diagnostic> {
    let mut parser = Parser { lines, at: 0, comments: Vec::new() };
    if parser.peek()?.is_none() {
        return Err(parser.error("the file is empty"));
    }
    let root = parser.tree(0)?;
    match parser.peek()? {
        None => Ok(Syntax { root, comments: parser.comments }),
        Some(found) => Err(parser.error(format!("expected the end of the file, found {}", shown(found)))),
    }
}

/// A character, for a message.
fn shown(found: char) -> String {
    match found {
        '\0' => "a NUL character. If the file is UTF-16 with no byte-order mark, save it as UTF-8".into(),
        '"' | '\'' | '\\' => format!("`{found}`"),
        _ => format!("`{}`", found.escape_debug()),
    }
}

/// RON's blanks include the marks of writing direction, and pasted text has zero-width spaces and byte-order marks.
fn is_blank(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
}

struct Parser<'a> {
    lines: &'a Lines<'a>,
    at: usize,
    comments: Vec<Range<usize>>,
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.lines.text[self.at..]
    }

    fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.lines.error(self.at, message)
    }

    /// The next character that is not blank or in a comment. An attribute such as `#![enable(…)]` is kept as a comment.
    fn peek(&mut self) -> Result<Option<char>, Diagnostic> {
        while self.peek_past_comments()? == Some('#') {
            let start = self.at;
            let comments = self.comments.len();
            self.skip_attribute()?;
            self.comments.truncate(comments);
            self.comments.push(start..self.at);
        }
        Ok(self.rest().chars().next())
    }

    fn peek_past_comments(&mut self) -> Result<Option<char>, Diagnostic> {
        loop {
            self.at = self.lines.text.len() - self.rest().trim_start_matches(is_blank).len();
            let start = self.at;
            let rest = self.rest();
            if rest.starts_with("//") {
                self.at += rest.find('\n').unwrap_or(rest.len());
            } else if rest.starts_with("/*") {
                self.skip_block_comment()?;
            } else {
                return Ok(rest.chars().next());
            }
            self.comments.push(start..self.at);
        }
    }

    fn skip_block_comment(&mut self) -> Result<(), Diagnostic> {
        let bytes = self.rest().as_bytes();
        let mut depth = 1;
        let mut length = 2;
        while depth > 0 {
            let pair =
                bytes.get(length..length + 2).ok_or_else(|| self.error("this comment is never closed"))?;
            match pair {
                b"/*" => depth += 1,
                b"*/" => depth -= 1,
                _ => {
                    length += 1;
                    continue;
                }
            }
            length += 2;
        }
        self.at += length;
        Ok(())
    }

    fn skip_attribute(&mut self) -> Result<(), Diagnostic> {
        let lines = self.lines;
        let start = self.at;
        for mark in ['#', '!', '['] {
            if self.peek_past_comments()? != Some(mark) {
                return Err(lines.error(start, "found `#`; a comment starts with `//`"));
            }
            self.at += 1;
        }
        loop {
            let next = self
                .peek_past_comments()?
                .ok_or_else(|| lines.error(start, "this attribute is never closed"))?;
            let text = literal::starts_text(self.rest()).then(|| literal::text_length(self.rest())).flatten();
            self.at += text.unwrap_or(next.len_utf8());
            if next == ']' {
                return Ok(());
            }
        }
    }

    fn tree(&mut self, depth: usize) -> Result<Tree, Diagnostic> {
        let first = self.peek()?.ok_or_else(|| self.error("the file ends where a value should be"))?;
        let start = self.at;
        let form = match first {
            _ if depth > MAX_DEPTH => {
                return Err(self.error(format!("values nest more than {MAX_DEPTH} deep")));
            }
            '(' | '[' | '{' => self.group(String::new(), first, depth)?,
            _ if literal::starts_text(self.rest()) => self.text()?,
            _ if literal::starts_number(self.rest()) => self.number()?,
            _ if literal::starts_word(first) => self.word(depth)?,
            '\'' if let Some(length) = literal::character_length(self.rest())
                && let Ok(letter) = ron::from_str::<char>(&self.rest()[..length]) =>
            {
                self.at += length;
                Form::Text(letter.into())
            }
            '“' | '”' | '‘' | '’' | '\'' => {
                return Err(self.error(format!("found `{first}`; put text between straight double quotes")));
            }
            _ => return Err(self.error(format!("expected a value, found {}", shown(first)))),
        };
        Ok(Tree { form, span: start..self.at })
    }

    fn number(&mut self) -> Result<Form, Diagnostic> {
        let token = literal::number_token(self.rest());
        let form = literal::number(token).ok_or_else(|| self.error(format!("`{token}` is not a number")))?;
        self.at += token.len();
        Ok(form)
    }

    /// A word, with the group that it names if one follows.
    fn word(&mut self, depth: usize) -> Result<Form, Diagnostic> {
        let raw = self.rest().strip_prefix("r#").filter(|name| !literal::word(name).is_empty());
        let word = literal::word(raw.unwrap_or(self.rest()));
        self.at += word.len() + raw.map_or(0, |_| "r#".len());
        let end = self.at;
        let comments = self.comments.len();
        if self.peek()? == Some('(') {
            return self.group(word.to_owned(), '(', depth);
        }
        self.at = end;
        self.comments.truncate(comments);
        // `r#true` is a name, and no flag.
        Ok(if raw.is_some() { Form::Text(word.to_owned()) } else { Form::Word(word.to_owned()) })
    }

    fn text(&mut self) -> Result<Form, Diagnostic> {
        let rest = self.rest();
        // Text may take several lines, but where a quote was forgotten, the next text's opening one seems to close it.
        let is_closed = |&length: &usize| {
            let next = rest[length..].trim_start_matches(is_blank).chars().next();
            !rest[..length].contains('\n') || next.is_none_or(|next| ",:)]}/".contains(next))
        };
        let length = literal::text_length(rest).filter(is_closed);
        let written = &rest[..length.ok_or_else(|| self.error("this text has no closing quote"))?];
        let form = match written.starts_with('b') {
            true => ron::from_str::<ron::Value>(written).map(|_| Form::Other),
            false => ron::from_str(written).map(Form::Text),
        };
        let form = form.map_err(|error| {
            self.error(format!("cannot read this text: {}. In paths, write `/` for `\\`", error.code))
        })?;
        self.at += written.len();
        Ok(form)
    }

    fn group(&mut self, name: String, open: char, depth: usize) -> Result<Form, Diagnostic> {
        let close = match open {
            '(' => ')',
            '[' => ']',
            _ => '}',
        };
        let opened = self.at;
        let mut entries = Vec::new();
        self.at += 1;
        let mut separated = true;
        loop {
            let lines = self.lines;
            let opened_on = || lines.position(opened).0;
            match self.peek()? {
                None => {
                    return Err(self.error(format!(
                        "the file ends before the `{open}` on line {} is closed",
                        opened_on()
                    )));
                }
                Some(found) if found == close => break,
                Some(found @ (')' | ']' | '}')) => {
                    return Err(self.error(format!(
                        "found `{found}`, but the `{open}` on line {} needs a `{close}`",
                        opened_on()
                    )));
                }
                Some(found) if !separated => {
                    return Err(self.error(format!("expected `,` or `{close}`, found {}", shown(found))));
                }
                Some(_) => {}
            }
            let first = self.tree(depth + 1)?;
            entries.push(match self.take(':')? {
                true => Entry { key: Some(self.as_key(first)), value: self.tree(depth + 1)? },
                false => Entry { key: None, value: first },
            });
            separated = self.take(',')?;
        }
        self.at += 1;
        Ok(Form::Group { name, open, entries })
    }

    /// `inf` and `NaN` are numbers as values, and names as keys.
    fn as_key(&self, tree: Tree) -> Tree {
        let written = &self.lines.text[tree.span.clone()];
        match tree.form {
            Form::Number(_) if written.starts_with(['i', 'N']) => {
                Tree { form: Form::Word(written.into()), ..tree }
            }
            _ => tree,
        }
    }

    fn take(&mut self, wanted: char) -> Result<bool, Diagnostic> {
        let found = self.peek()? == Some(wanted);
        if found {
            self.at += 1;
        }
        Ok(found)
    }
}
