//! What a PLY file says that it holds.

use crate::mesh::text::{excerpt, is_blank, line_lengths, take_line};
use crate::mesh::{ImportError, error};

/// A type of number, with its size in bytes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scalar {
    Signed(usize),
    Unsigned(usize),
    Float(usize),
}

pub(super) struct Property {
    /// In lower case.
    pub name: String,
    pub scalar: Scalar,
    /// The type of its length, if it is a list.
    pub list: Option<Scalar>,
}

pub(super) struct Element {
    /// In lower case.
    pub name: String,
    pub count: usize,
    pub properties: Vec<Property>,
}

impl Element {
    /// The place of the first property that has one of `names`.
    pub fn find(&self, names: &[&str]) -> Option<usize> {
        self.properties.iter().position(|property| names.contains(&property.name.as_str()))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Text,
    LittleEndian,
    BigEndian,
}

pub(super) struct Header {
    pub elements: Vec<Element>,
    pub encoding: Encoding,
    pub lines: usize,
    /// Whether a comment names Blender, which writes Z up.
    pub is_from_blender: bool,
}

/// Where the body starts, if the file says that it is binary.
pub(super) fn binary_start(file: &[u8]) -> Option<usize> {
    let mut start = 0;
    let mut is_binary = false;
    loop {
        let [end, next] = line_lengths(&file[start..])?;
        let line = file[start..start + end].trim_ascii().to_ascii_lowercase();
        start += next;
        is_binary |=
            line.strip_prefix(b"format").is_some_and(|rest| rest.trim_ascii().starts_with(b"binary"));
        if line.starts_with(b"end_header") {
            return is_binary.then_some(start);
        }
    }
}

impl Header {
    /// Takes the header off the front of `rest`.
    pub fn take(rest: &mut &str) -> Result<Self, ImportError> {
        if !rest.trim_start_matches(is_blank).get(..3).is_some_and(|magic| magic.eq_ignore_ascii_case("ply"))
        {
            return Err(error(1, "this is not a PLY file: it does not start with `ply`"));
        }
        let mut elements = Vec::<Element>::new();
        let mut encoding = None;
        let mut is_from_blender = false;
        let mut line = 0;
        while let Some(written) = take_line(rest) {
            line += 1;
            let lower_case = written.to_ascii_lowercase();
            let words: Vec<_> = lower_case.split(is_blank).filter(|word| !word.is_empty()).collect();
            let scalar = |word| {
                Scalar::named(word)
                    .ok_or_else(|| error(line, format!("`{}` is not a type of number", excerpt(word))))
            };
            match (&words[..], elements.last_mut()) {
                (["format", "ascii", ..], _) => encoding = Some(Encoding::Text),
                (["format", "binary_little_endian", ..], _) => encoding = Some(Encoding::LittleEndian),
                (["format", "binary_big_endian", ..], _) => encoding = Some(Encoding::BigEndian),
                (&["element", name, count], _) => elements.push(Element {
                    name: name.into(),
                    count: count.parse().map_err(|_| error(line, "an element needs a whole count"))?,
                    properties: Vec::new(),
                }),
                (&["property", "list", length, item, name], Some(element)) => {
                    let list = Some(scalar(length)?);
                    element.properties.push(Property { name: name.into(), scalar: scalar(item)?, list });
                }
                (&["property", item, name], Some(element)) => {
                    element.properties.push(Property { name: name.into(), scalar: scalar(item)?, list: None })
                }
                ([keyword @ ("property" | "element" | "format"), ..], _) => {
                    let form = match *keyword {
                        "property" => {
                            "`property TYPE NAME` or `property list TYPE TYPE NAME`, after an `element`"
                        }
                        "element" => "`element NAME COUNT`",
                        _ => "`format` and then `ascii`, `binary_little_endian` or `binary_big_endian`",
                    };
                    return Err(error(
                        line,
                        format!("cannot read `{}`: it must be {form}", excerpt(written)),
                    ));
                }
                (["end_header", ..], _) => {
                    let encoding = encoding.ok_or_else(|| error(line, "the header names no format"))?;
                    return Ok(Self { elements, encoding, lines: line, is_from_blender });
                }
                _ => is_from_blender |= words.contains(&"blender"),
            }
        }
        Err(error(line, "the file ends inside its header"))
    }
}

impl Scalar {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "char" | "int8" => Self::Signed(1),
            "short" | "int16" => Self::Signed(2),
            "int" | "int32" => Self::Signed(4),
            "uchar" | "uint8" => Self::Unsigned(1),
            "ushort" | "uint16" => Self::Unsigned(2),
            "uint" | "uint32" => Self::Unsigned(4),
            "float" | "float32" => Self::Float(4),
            "double" | "float64" => Self::Float(8),
            _ => return None,
        })
    }

    pub fn size(self) -> usize {
        let (Self::Signed(size) | Self::Unsigned(size) | Self::Float(size)) = self;
        size
    }
}
