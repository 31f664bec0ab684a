//! `.usda`. Values come frame by frame and are written attribute by attribute, so they wait in a file between.

use std::fmt::{Display, Write as _};
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use super::layer::{Encoding, Layer, Stored, Value};

pub(super) struct Text {
    out: BufWriter<File>,
    waiting: BufWriter<File>,
    length: u64,
}

fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|own| match own {
        '"' | '\\' => format!("\\{own}"),
        _ if own.is_ascii_control() => format!("\\x{:02x}", own as u8),
        _ => own.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn listed<T: Display>(items: impl IntoIterator<Item = T>, [open, close]: [char; 2]) -> String {
    let mut text = String::from(open);
    for (at, item) in items.into_iter().enumerate() {
        write!(text, "{}{item}", if at > 0 { ", " } else { "" }).ok();
    }
    text.push(close);
    text
}

const TUPLE: [char; 2] = ['(', ')'];
const LIST: [char; 2] = ['[', ']'];

impl Text {
    pub fn new(out: File, waiting: File) -> Self {
        Self { out: BufWriter::new(out), waiting: BufWriter::new(waiting), length: 0 }
    }

    fn value(&mut self, [start, length]: Stored) -> io::Result<()> {
        let waiting = self.waiting.get_mut();
        let mut bytes = vec![0; length as usize];
        waiting.seek(SeekFrom::Start(start))?;
        waiting.read_exact(&mut bytes)?;
        self.out.write_all(&bytes)
    }

    fn prim(&mut self, layer: &Layer, index: usize, parent: &str) -> io::Result<()> {
        let prim = &layer.prims[index];
        let indent = "    ".repeat(parent.matches('/').count());
        let path = format!("{parent}/{}", prim.name);
        write!(self.out, "\n{indent}def {} {}", prim.kind, quoted(&prim.name))?;
        if let Some(name) = &prim.display_name {
            write!(self.out, " (displayName = {})", quoted(name))?;
        }
        writeln!(self.out, "\n{indent}{{")?;
        for own in &prim.attributes {
            let declared = format!(
                "{indent}    {}{} {}",
                if own.is_uniform() { "uniform " } else { "" },
                own.kind,
                own.name
            );
            write!(self.out, "{declared}")?;
            if let Some(default) = own.default_value() {
                write!(self.out, " = ")?;
                self.value(default)?;
            }
            own.interpolation
                .map_or(Ok(()), |kind| write!(self.out, " (interpolation = {})", quoted(kind)))?;
            if own.has_time_samples() {
                write!(self.out, "\n{declared}.timeSamples = {{")?;
                for &(frame, stored) in &own.samples {
                    write!(self.out, "\n{indent}        {frame}: ")?;
                    self.value(stored)?;
                    write!(self.out, ",")?;
                }
                write!(self.out, "\n{indent}    }}")?;
            }
            writeln!(self.out)?;
        }
        for (name, child) in &prim.relationships {
            writeln!(self.out, "{indent}    rel {name} = <{path}/{}>", layer.prims[*child].name)?;
        }
        prim.children.iter().try_for_each(|&child| self.prim(layer, child, &path))?;
        writeln!(self.out, "{indent}}}")
    }
}

impl Encoding for Text {
    fn store(&mut self, value: Value) -> io::Result<Stored> {
        let text = match value {
            Value::Token(own) => quoted(own),
            Value::Asset(own) => format!("@{own}@"),
            Value::Float(own) => own.to_string(),
            Value::Float2(own) => listed(own.to_array(), TUPLE),
            Value::Double3(own) => listed(own.to_array(), TUPLE),
            Value::Quat(own) => listed([own.w, own.x, own.y, own.z], TUPLE),
            Value::Tokens(all) => listed(all.iter().map(|own| quoted(own)), LIST),
            Value::Ints(all) => listed(all, LIST),
            Value::Longs(all) => listed(all, LIST),
            Value::Floats(all) => listed(all, LIST),
            Value::Float3s(all) => listed(
                all.iter().map(|own| {
                    std::fmt::from_fn(move |out| write!(out, "({}, {}, {})", own.x, own.y, own.z))
                }),
                LIST,
            ),
        };
        self.waiting.write_all(text.as_bytes())?;
        self.length += text.len() as u64;
        Ok([self.length - text.len() as u64, text.len() as u64])
    }

    fn finish(mut self: Box<Self>, layer: &Layer) -> io::Result<()> {
        self.waiting.flush()?;
        writeln!(self.out, "#usda 1.0\n(\n    defaultPrim = {}", quoted(&layer.prims[0].name))?;
        layer.numbers.iter().try_for_each(|(name, number)| writeln!(self.out, "    {name} = {number}"))?;
        writeln!(self.out, "    upAxis = {}\n)", quoted(layer.up_axis))?;
        self.prim(layer, 0, "")?;
        self.out.flush()
    }
}
