//! `.usdc`, USD's crate format, of version 0.8: values first, as they come, and then the tables that say what
//! they are.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use super::layer::{Attribute, Encoding, Handle, Layer, Value};

/// The file's header, which says where the table of contents is.
const BOOTSTRAP_BYTES: u64 = 88;
const SECTION_NAME_BYTES: usize = 16;
/// The flags of a value's 64 bits. Bits 48 to 55 hold its type, and those below hold its offset or the value
/// itself.
const ARRAY: u64 = 1 << 63;
const INLINED: u64 = 1 << 62;
const COMPRESSED: u64 = 1 << 61;
/// Readers take a shorter array for uncompressed.
const MIN_COMPRESSED_LENGTH: usize = 16;
/// A longer array might not fit in one LZ4 block, which holds less than 2 GiB.
const MAX_COMPRESSED_LENGTH: usize = 400_000_000;

#[derive(Clone, Copy)]
enum Type {
    Int = 3,
    Int64 = 5,
    Float = 8,
    Double = 9,
    String = 10,
    Token = 11,
    Asset = 12,
    Quatf = 17,
    Vec2f = 20,
    Vec3d = 23,
    Vec3f = 24,
    Vec3i = 26,
    PathListOp = 34,
    TokenVector = 41,
    Specifier = 42,
    Variability = 44,
    TimeSamples = 46,
    DoubleVector = 48,
}

#[derive(Clone, Copy)]
enum SpecType {
    Attribute = 1,
    Prim = 6,
    Root = 7,
    Relationship = 8,
}

fn inlined(kind: Type, payload: u32) -> u64 {
    INLINED | (kind as u64) << 48 | u64::from(payload)
}

/// One LZ4 block, after a 0 that says that there are no more, and all after their length.
fn compress(bytes: &[u8]) -> Vec<u8> {
    let block = lz4_flex::compress(bytes);
    [&(block.len() as u64 + 1).to_le_bytes()[..], &[0], &block].concat()
}

/// Delta coding: the common difference, which is always 0 here, two bits for the width of each, and all the
/// others.
fn compress_integers(numbers: &[u32]) -> Vec<u8> {
    let mut widths = vec![0; numbers.len().div_ceil(4)];
    let mut steps = Vec::new();
    let mut last = 0;
    for (index, &number) in numbers.iter().enumerate() {
        let step = number.wrapping_sub(std::mem::replace(&mut last, number)) as i32;
        let (code, bytes) = match step {
            0 => (0, 0),
            -0x80..0x80 => (1, 1),
            -0x8000..0x8000 => (2, 2),
            _ => (3, 4),
        };
        widths[index / 4] |= code << (2 * (index % 4));
        steps.extend(&step.to_le_bytes()[..bytes]);
    }
    compress(&[&[0; 4][..], &widths, &steps].concat())
}

fn count_bytes(count: usize) -> [u8; 8] {
    (count as u64).to_le_bytes()
}

pub(super) struct Binary {
    out: BufWriter<File>,
    length: u64,
    tokens: HashMap<String, u32>,
    strings: Vec<u32>,
    /// Each field's name as a token, and its value.
    field_names: Vec<u32>,
    field_values: Vec<u64>,
    /// Runs of indices of fields, each of which ends in `u32::MAX`.
    field_sets: Vec<u32>,
    /// In depth-first order.
    specs: Vec<Spec>,
    /// The value that holds each list of frames, so that attributes share it.
    times: HashMap<Vec<i32>, u64>,
}

/// A path, and what is there.
struct Spec {
    /// The token of the path's last name, which is negated for a property.
    name: u32,
    /// How far on its next sibling is if it has children too, or else one of the three constants below.
    jump: i32,
    first_field: u32,
    spec_type: SpecType,
}

const LEAF: i32 = -2;
const ONLY_CHILD: i32 = -1;
const ONLY_SIBLING: i32 = 0;

impl Binary {
    pub fn new(out: File) -> io::Result<Self> {
        let mut binary = Self {
            out: BufWriter::new(out),
            length: 0,
            // The first token cannot be negated, so it names nothing.
            tokens: HashMap::from([(";-)".to_owned(), 0)]),
            strings: Vec::new(),
            field_names: Vec::new(),
            field_values: Vec::new(),
            field_sets: Vec::new(),
            specs: Vec::new(),
            times: HashMap::new(),
        };
        binary.write(&[&[0; BOOTSTRAP_BYTES as usize]])?;
        Ok(binary)
    }

    /// Returns the offset at which the parts start.
    fn write(&mut self, parts: &[&[u8]]) -> io::Result<u64> {
        let start = self.length;
        for part in parts {
            self.out.write_all(part)?;
            self.length += part.len() as u64;
        }
        Ok(start)
    }

    fn value(&mut self, kind: Type, parts: &[&[u8]]) -> io::Result<u64> {
        // Readers map arrays straight from the file if they are aligned.
        self.write(&[&[0; 8][..(self.length.next_multiple_of(8) - self.length) as usize]])?;
        Ok((kind as u64) << 48 | self.write(parts)?)
    }

    fn list<T: bytemuck::Pod>(&mut self, kind: Type, items: &[T]) -> io::Result<u64> {
        self.value(kind, &[&count_bytes(items.len()), bytemuck::cast_slice(items)])
    }

    fn array<T: bytemuck::Pod>(&mut self, kind: Type, items: &[T]) -> io::Result<u64> {
        Ok(ARRAY | if items.is_empty() { (kind as u64) << 48 } else { self.list(kind, items)? })
    }

    fn token(&mut self, text: &str) -> u32 {
        let next = self.tokens.len() as u32;
        *self.tokens.entry(text.replace('\0', " ")).or_insert(next)
    }

    fn token_value(&mut self, text: &str) -> u64 {
        inlined(Type::Token, self.token(text))
    }

    fn token_vector<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> io::Result<u64> {
        let tokens: Vec<u32> = names.map(|name| self.token(name)).collect();
        self.list(Type::TokenVector, &tokens)
    }

    /// Adds a path, as a leaf for now, and returns its index.
    fn spec(&mut self, name: &str, spec_type: SpecType, fields: &[(&str, u64)]) -> usize {
        let token = self.token(name);
        let is_property = matches!(spec_type, SpecType::Attribute | SpecType::Relationship);
        let name = if is_property { token.wrapping_neg() } else { token };
        self.specs.push(Spec { name, jump: LEAF, first_field: self.field_sets.len() as u32, spec_type });
        for &(name, value) in fields {
            self.field_sets.push(self.field_names.len() as u32);
            let name = self.token(name);
            self.field_names.push(name);
            self.field_values.push(value);
        }
        self.field_sets.push(u32::MAX);
        self.specs.len() - 1
    }

    fn link_children(&mut self, parent: usize, children: &[usize]) {
        if !children.is_empty() {
            self.specs[parent].jump = ONLY_CHILD;
        }
        for &[child, next] in children.array_windows() {
            self.specs[child].jump = if next == child + 1 { ONLY_SIBLING } else { (next - child) as i32 };
        }
    }

    fn attribute(&mut self, attribute: &Attribute) -> io::Result<usize> {
        let mut fields = vec![("typeName", self.token_value(attribute.type_name))];
        fields.extend(attribute.is_uniform().then_some(("variability", inlined(Type::Variability, 1))));
        fields.extend(attribute.interpolation.map(|kind| ("interpolation", self.token_value(kind))));
        fields.extend(attribute.default_value().map(|[value, _]| ("default", value)));
        if attribute.has_time_samples() {
            fields.push(("timeSamples", self.time_samples(attribute)?));
        }
        Ok(self.spec(&attribute.name, SpecType::Attribute, &fields))
    }

    fn time_samples(&mut self, attribute: &Attribute) -> io::Result<u64> {
        let frames: Vec<i32> = attribute.samples.iter().map(|sample| sample.frame).collect();
        let values: Vec<u64> = attribute.samples.iter().map(|sample| sample.value[0]).collect();
        let times = match self.times.get(&frames) {
            Some(&known) => known,
            None => {
                self.list(Type::DoubleVector, &frames.iter().copied().map(f64::from).collect::<Vec<_>>())?
            }
        };
        self.times.insert(frames, times);
        // Each half starts with how far it is to what it holds.
        let head = [8, times, 8, values.len() as u64];
        self.value(Type::TimeSamples, &[bytemuck::cast_slice(&head), bytemuck::cast_slice(&values)])
    }

    fn prim(&mut self, layer: &Layer, index: usize) -> io::Result<usize> {
        let prim = &layer.prims[index];
        let mut fields =
            vec![("specifier", inlined(Type::Specifier, 0)), ("typeName", self.token_value(prim.type_name))];
        if let Some(name) = &prim.display_name {
            let token = self.token(name);
            fields.push(("displayName", inlined(Type::String, self.strings.len() as u32)));
            self.strings.push(token);
        }
        let properties = prim
            .attributes
            .iter()
            .map(|attribute| &*attribute.name)
            .chain(prim.relationships.iter().map(|(name, _)| &**name));
        fields.push(("properties", self.token_vector(properties)?));
        fields.push((
            "primChildren",
            self.token_vector(prim.children.iter().map(|&child| &*layer.prims[child].name))?,
        ));
        let spec = self.spec(&prim.name, SpecType::Prim, &fields);
        let mut children =
            prim.children.iter().map(|&child| self.prim(layer, child)).collect::<io::Result<Vec<_>>>()?;
        for (name, target) in &prim.relationships {
            let target = prim
                .children
                .iter()
                .position(|child| child == target)
                .map_or(0, |index| children[index] as u32);
            // The list is explicit, and has items.
            let targets = self.value(Type::PathListOp, &[&[3], &count_bytes(1), &target.to_le_bytes()])?;
            children.push(self.spec(
                name,
                SpecType::Relationship,
                &[("variability", inlined(Type::Variability, 1)), ("targetPaths", targets)],
            ));
        }
        for attribute in &prim.attributes {
            children.push(self.attribute(attribute)?);
        }
        self.link_children(spec, &children);
        Ok(spec)
    }

    fn sections(&self) -> [(&'static str, Vec<u8>); 6] {
        let mut tokens: Vec<_> = self.tokens.iter().collect();
        tokens.sort_by_key(|(_, index)| **index);
        let text: Vec<u8> = tokens.iter().flat_map(|(token, _)| token.bytes().chain([0])).collect();
        let tokens = [&count_bytes(tokens.len())[..], &count_bytes(text.len()), &compress(&text)].concat();
        let strings = [&count_bytes(self.strings.len())[..], bytemuck::cast_slice(&self.strings)].concat();
        let names = compress_integers(&self.field_names);
        let values = compress(bytemuck::cast_slice(&self.field_values));
        let fields = [&count_bytes(self.field_names.len())[..], &names, &values].concat();
        let field_sets =
            [&count_bytes(self.field_sets.len())[..], &compress_integers(&self.field_sets)].concat();

        let count = &count_bytes(self.specs.len())[..];
        let indices = compress_integers(&(0..self.specs.len() as u32).collect::<Vec<_>>());
        let column = |of: fn(&Spec) -> u32| compress_integers(&self.specs.iter().map(of).collect::<Vec<_>>());
        let paths = [count, count, &indices, &column(|spec| spec.name), &column(|spec| spec.jump as u32)];
        let specs =
            [count, &indices, &column(|spec| spec.first_field), &column(|spec| spec.spec_type as u32)];
        [
            ("TOKENS", tokens),
            ("STRINGS", strings),
            ("FIELDS", fields),
            ("FIELDSETS", field_sets),
            ("PATHS", paths.concat()),
            ("SPECS", specs.concat()),
        ]
    }
}

impl Encoding for Binary {
    fn store(&mut self, value: Value) -> io::Result<Handle> {
        let stored = match value {
            Value::Token(token) => self.token_value(token),
            Value::Asset(path) => inlined(Type::Asset, self.token(path)),
            Value::Float(number) => inlined(Type::Float, number.to_bits()),
            Value::Float2(vector) => self.value(Type::Vec2f, &[bytemuck::bytes_of(&vector)])?,
            Value::Double3(vector) => self.value(Type::Vec3d, &[bytemuck::bytes_of(&vector)])?,
            Value::Quat(rotation) => self.value(Type::Quatf, &[bytemuck::bytes_of(&rotation)])?,
            Value::Tokens(tokens) => {
                let indices: Vec<u32> = tokens.iter().map(|token| self.token(token)).collect();
                self.array(Type::Token, &indices)?
            }
            Value::Ints(numbers)
                if (MIN_COMPRESSED_LENGTH..MAX_COMPRESSED_LENGTH).contains(&numbers.len()) =>
            {
                let compressed = compress_integers(bytemuck::cast_slice(numbers));
                ARRAY | COMPRESSED | self.value(Type::Int, &[&count_bytes(numbers.len()), &compressed])?
            }
            Value::Ints(numbers) => self.array(Type::Int, numbers)?,
            Value::Int64s(numbers) => self.array(Type::Int64, numbers)?,
            Value::Floats(numbers) => self.array(Type::Float, numbers)?,
            Value::Doubles(numbers) => self.array(Type::Double, numbers)?,
            Value::Int3s(vectors) => self.array(Type::Vec3i, vectors)?,
            Value::Float3s(vectors) => self.array(Type::Vec3f, vectors)?,
            Value::Double3s(vectors) => self.array(Type::Vec3d, vectors)?,
        };
        Ok([stored, 0])
    }

    fn finish(mut self: Box<Self>, layer: &Layer) -> io::Result<()> {
        let root = &*layer.prims[0].name;
        let mut fields =
            vec![("defaultPrim", self.token_value(root)), ("upAxis", self.token_value(layer.up_axis))];
        fields.push(("primChildren", self.token_vector([root].into_iter())?));
        for (name, number) in &layer.metadata {
            fields.push((name, self.value(Type::Double, &[&number.to_le_bytes()])?));
        }
        let top = self.spec("", SpecType::Root, &fields);
        let child = self.prim(layer, 0)?;
        self.link_children(top, &[child]);
        let sections = self.sections();
        let mut contents = count_bytes(sections.len()).to_vec();
        for (name, section) in sections {
            let start = self.write(&[&section])?;
            contents.extend(name.bytes().chain(std::iter::repeat(0)).take(SECTION_NAME_BYTES));
            contents.extend([start, section.len() as u64].map(u64::to_le_bytes).as_flattened());
        }
        let contents = self.write(&[&contents])?;
        self.out.rewind()?;
        self.write(&[b"PXR-USDC", &[0, 8, 0, 0, 0, 0, 0, 0], &contents.to_le_bytes()])?;
        self.out.flush()
    }
}
