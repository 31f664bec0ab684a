//! `.usda`. Values come frame by frame and are written attribute by attribute, so they wait in a file
//! between.

use std::fmt::{Display, Write as _};
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use super::layer::{Attribute, Encoding, Handle, Layer, Value};

pub(super) struct Text {
    out: BufWriter<File>,
    spool: BufWriter<File>,
    /// The bytes in the spool.
    length: u64,
}

fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|letter| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if letter.is_ascii_control() => format!("\\x{:02x}", letter as u8),
        _ => letter.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn joined<T: Display>(items: impl IntoIterator<Item = T>, [open, close]: [char; 2]) -> String {
    let mut text = String::from(open);
    for (index, item) in items.into_iter().enumerate() {
        write!(text, "{}{item}", if index > 0 { ", " } else { "" }).ok();
    }
    text.push(close);
    text
}

fn triples<T: Display>(vectors: &[[T; 3]]) -> String {
    joined(vectors.iter().map(|[x, y, z]| std::fmt::from_fn(move |out| write!(out, "({x}, {y}, {z})"))), LIST)
}

const TUPLE: [char; 2] = ['(', ')'];
const LIST: [char; 2] = ['[', ']'];

impl Text {
    pub fn new(out: File, spool: File) -> Self {
        Self { out: BufWriter::new(out), spool: BufWriter::new(spool), length: 0 }
    }

    fn copy_value(&mut self, [start, length]: Handle) -> io::Result<()> {
        let spool = self.spool.get_mut();
        let mut bytes = vec![0; length as usize];
        spool.seek(SeekFrom::Start(start))?;
        spool.read_exact(&mut bytes)?;
        self.out.write_all(&bytes)
    }

    fn attribute(&mut self, attribute: &Attribute, indent: &str) -> io::Result<()> {
        let variability = if attribute.is_uniform() { "uniform " } else { "" };
        let declaration = format!("{indent}    {variability}{} {}", attribute.type_name, attribute.name);
        write!(self.out, "{declaration}")?;
        if let Some(default) = attribute.default_value() {
            write!(self.out, " = ")?;
            self.copy_value(default)?;
        }
        if let Some(interpolation) = attribute.interpolation {
            write!(self.out, " (interpolation = {})", quoted(interpolation))?;
        }
        if attribute.has_time_samples() {
            write!(self.out, "\n{declaration}.timeSamples = {{")?;
            for sample in &attribute.samples {
                write!(self.out, "\n{indent}        {}: ", sample.frame)?;
                self.copy_value(sample.value)?;
                write!(self.out, ",")?;
            }
            write!(self.out, "\n{indent}    }}")?;
        }
        writeln!(self.out)
    }

    fn prim(&mut self, layer: &Layer, index: usize, parent: &str) -> io::Result<()> {
        let prim = &layer.prims[index];
        let indent = "    ".repeat(parent.matches('/').count());
        let path = format!("{parent}/{}", prim.name);
        write!(self.out, "\n{indent}def {} {}", prim.type_name, quoted(&prim.name))?;
        if let Some(name) = &prim.display_name {
            write!(self.out, " (displayName = {})", quoted(name))?;
        }
        writeln!(self.out, "\n{indent}{{")?;
        for attribute in &prim.attributes {
            self.attribute(attribute, &indent)?;
        }
        for (name, child) in &prim.relationships {
            writeln!(self.out, "{indent}    rel {name} = <{path}/{}>", layer.prims[*child].name)?;
        }
        prim.children.iter().try_for_each(|&child| self.prim(layer, child, &path))?;
        writeln!(self.out, "{indent}}}")
    }
}

impl Encoding for Text {
    fn store(&mut self, value: Value) -> io::Result<Handle> {
        let text = match value {
            Value::Token(token) => quoted(token),
            Value::Asset(path) => format!("@{path}@"),
            Value::Float(number) => number.to_string(),
            Value::Float2(vector) => joined(vector.to_array(), TUPLE),
            Value::Double3(vector) => joined(vector.to_array(), TUPLE),
            Value::Quat(rotation) => joined([rotation.w, rotation.x, rotation.y, rotation.z], TUPLE),
            Value::Tokens(tokens) => joined(tokens.iter().map(|token| quoted(token)), LIST),
            Value::Ints(numbers) => joined(numbers, LIST),
            Value::Int64s(numbers) => joined(numbers, LIST),
            Value::Floats(numbers) => joined(numbers, LIST),
            Value::Doubles(numbers) => joined(numbers, LIST),
            Value::Int3s(vectors) => triples(vectors),
            Value::Float3s(vectors) => triples(vectors),
            Value::Double3s(vectors) => triples(vectors),
        };
        self.spool.write_all(text.as_bytes())?;
        self.length += text.len() as u64;
        Ok([self.length - text.len() as u64, text.len() as u64])
    }

    fn finish(mut self: Box<Self>, layer: &Layer) -> io::Result<()> {
        self.spool.flush()?;
        writeln!(self.out, "#usda 1.0\n(\n    defaultPrim = {}", quoted(&layer.prims[0].name))?;
        layer.metadata.iter().try_for_each(|(name, number)| writeln!(self.out, "    {name} = {number}"))?;
        writeln!(self.out, "    upAxis = {}\n)", quoted(layer.up_axis))?;
        self.prim(layer, 0, "")?;
        self.out.flush()
    }
}
