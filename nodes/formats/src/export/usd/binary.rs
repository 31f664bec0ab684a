//! `.usdc`, USD's crate format, of version 0.8: values first, as they come, and then the tables that say what they are.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use super::layer::{Attribute, Encoding, Layer, Stored, Value};

const HEAD_BYTES: u64 = 88;
/// In a value's 64 bits, above its type in bits 48 to 55 and its place in the file, or itself, below those.
const ARRAY: u64 = 1 << 63;
const INLINED: u64 = 1 << 62;
const COMPRESSED: u64 = 1 << 61;
/// Readers take a shorter array for uncompressed.
const LEAST_COMPRESSED: usize = 16;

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
    PathListOp = 34,
    TokenVector = 41,
    Specifier = 42,
    Variability = 44,
    TimeSamples = 46,
    DoubleVector = 48,
}

#[derive(Clone, Copy)]
enum Spec {
    Attribute = 1,
    Prim = 6,
    Root = 7,
    Relationship = 8,
}

fn inlined(kind: Type, payload: u32) -> u64 {
    INLINED | (kind as u64) << 48 | u64::from(payload)
}

/// One LZ4 block, after a 0 that says that there are no more, and all after their length.
fn squeezed(bytes: &[u8]) -> Vec<u8> {
    let block = lz4_flex::compress(bytes);
    [&(block.len() as u64 + 1).to_le_bytes()[..], &[0], &block].concat()
}

/// As differences: the commonest, two bits for the width of each, and those that are not the commonest.
fn squeezed_integers(numbers: &[u32]) -> Vec<u8> {
    let mut widths = vec![0; numbers.len().div_ceil(4)];
    let mut steps = Vec::new();
    let mut last = 0;
    for (at, &number) in numbers.iter().enumerate() {
        let step = number.wrapping_sub(std::mem::replace(&mut last, number)) as i32;
        let (code, bytes) = match step {
            0 => (0, 0),
            -0x80..0x80 => (1, 1),
            -0x8000..0x8000 => (2, 2),
            _ => (3, 4),
        };
        widths[at / 4] |= code << (2 * (at % 4));
        steps.extend(&step.to_le_bytes()[..bytes]);
    }
    squeezed(&[&[0; 4][..], &widths, &steps].concat())
}

fn count(count: usize) -> [u8; 8] {
    (count as u64).to_le_bytes()
}

pub(super) struct Binary {
    out: BufWriter<File>,
    length: u64,
    tokens: HashMap<String, u32>,
    strings: Vec<u32>,
    /// Each a name and a value.
    fields: (Vec<u32>, Vec<u64>),
    field_sets: Vec<u32>,
    /// In depth-first order: each path's last name, which is negated for a property, and the way to the next.
    paths: (Vec<u32>, Vec<u32>),
    /// For each path: where its fields start, and what it is.
    specs: (Vec<u32>, Vec<u32>),
    times: HashMap<Vec<i32>, u64>,
}

/// What follows a path in the list.
const LEAF: i32 = -2;
const ONLY_CHILD: i32 = -1;
const ONLY_SIBLING: i32 = 0;

impl Binary {
    pub fn new(out: File) -> io::Result<Self> {
        let (strings, fields, field_sets, paths, specs, times) = Default::default();
        // The first token cannot be negated, so it names nothing.
        let tokens = HashMap::from([(";-)".to_owned(), 0)]);
        let mut own = Self {
            out: BufWriter::new(out),
            length: 0,
            tokens,
            strings,
            fields,
            field_sets,
            paths,
            specs,
            times,
        };
        own.write(&[&[0; HEAD_BYTES as usize]])?;
        Ok(own)
    }

    /// Returns where they start.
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
        self.value(kind, &[&count(items.len()), bytemuck::cast_slice(items)])
    }

    fn array<T: bytemuck::Pod>(&mut self, kind: Type, items: &[T]) -> io::Result<u64> {
        Ok(ARRAY | if items.is_empty() { (kind as u64) << 48 } else { self.list(kind, items)? })
    }

    fn token(&mut self, text: &str) -> u32 {
        let next = self.tokens.len() as u32;
        *self.tokens.entry(text.replace('\0', " ")).or_insert(next)
    }

    fn word(&mut self, text: &str) -> u64 {
        inlined(Type::Token, self.token(text))
    }

    fn names<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> io::Result<u64> {
        let tokens: Vec<u32> = names.map(|name| self.token(name)).collect();
        self.list(Type::TokenVector, &tokens)
    }

    /// Adds a path, as a leaf for now, and returns its place.
    fn spec(&mut self, name: &str, kind: Spec, fields: &[(&str, u64)]) -> usize {
        let name = self.token(name);
        self.paths.0.push(if matches!(kind, Spec::Attribute | Spec::Relationship) {
            name.wrapping_neg()
        } else {
            name
        });
        self.paths.1.push(LEAF as u32);
        self.specs.0.push(self.field_sets.len() as u32);
        self.specs.1.push(kind as u32);
        for &(name, value) in fields {
            self.field_sets.push(self.fields.0.len() as u32);
            let name = self.token(name);
            self.fields.0.push(name);
            self.fields.1.push(value);
        }
        self.field_sets.push(u32::MAX);
        self.paths.0.len() - 1
    }

    fn adopt(&mut self, parent: usize, children: &[usize]) {
        if !children.is_empty() {
            self.paths.1[parent] = ONLY_CHILD as u32;
        }
        for &[own, next] in children.array_windows() {
            self.paths.1[own] = if next == own + 1 { ONLY_SIBLING as u32 } else { (next - own) as u32 };
        }
    }

    fn attribute(&mut self, attribute: &Attribute) -> io::Result<usize> {
        let mut fields = vec![("typeName", self.word(attribute.kind))];
        fields.extend(attribute.is_uniform().then_some(("variability", inlined(Type::Variability, 1))));
        fields.extend(attribute.interpolation.map(|kind| ("interpolation", self.word(kind))));
        fields.extend(attribute.default_value().map(|[value, _]| ("default", value)));
        if attribute.has_time_samples() {
            fields.push(("timeSamples", self.time_samples(attribute)?));
        }
        Ok(self.spec(&attribute.name, Spec::Attribute, &fields))
    }

    fn time_samples(&mut self, attribute: &Attribute) -> io::Result<u64> {
        let frames: Vec<i32> = attribute.samples.iter().map(|&(frame, _)| frame).collect();
        let values: Vec<u64> = attribute.samples.iter().map(|&(_, [value, _])| value).collect();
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
        let mut fields = vec![("specifier", inlined(Type::Specifier, 0)), ("typeName", self.word(prim.kind))];
        if let Some(name) = &prim.display_name {
            let token = self.token(name);
            fields.push(("displayName", inlined(Type::String, self.strings.len() as u32)));
            self.strings.push(token);
        }
        let properties = prim
            .attributes
            .iter()
            .map(|own| &*own.name)
            .chain(prim.relationships.iter().map(|(name, _)| &**name));
        fields.push(("properties", self.names(properties)?));
        fields.push((
            "primChildren",
            self.names(prim.children.iter().map(|&child| &*layer.prims[child].name))?,
        ));
        let place = self.spec(&prim.name, Spec::Prim, &fields);
        let mut children =
            prim.children.iter().map(|&child| self.prim(layer, child)).collect::<io::Result<Vec<_>>>()?;
        for (name, target) in &prim.relationships {
            let target =
                prim.children.iter().position(|own| own == target).map_or(0, |at| children[at] as u32);
            // The list is explicit, and has items.
            let targets = self.value(Type::PathListOp, &[&[3], &count(1), &target.to_le_bytes()])?;
            children.push(self.spec(
                name,
                Spec::Relationship,
                &[("variability", inlined(Type::Variability, 1)), ("targetPaths", targets)],
            ));
        }
        for own in &prim.attributes {
            children.push(self.attribute(own)?);
        }
        self.adopt(place, &children);
        Ok(place)
    }

    fn tables(&self) -> [(&'static str, Vec<u8>); 6] {
        let mut tokens: Vec<_> = self.tokens.iter().collect();
        tokens.sort_by_key(|(_, place)| **place);
        let text: Vec<u8> = tokens.iter().flat_map(|(own, _)| own.bytes().chain([0])).collect();
        let paths = count(self.paths.0.len());
        let places = squeezed_integers(&(0..self.paths.0.len() as u32).collect::<Vec<_>>());
        let both = |(first, second): &(Vec<u32>, Vec<u32>)| {
            [squeezed_integers(first), squeezed_integers(second)].concat()
        };
        let (names, values) = &self.fields;
        [
            ("TOKENS", [&count(tokens.len())[..], &count(text.len()), &squeezed(&text)].concat()),
            ("STRINGS", [&count(self.strings.len())[..], bytemuck::cast_slice(&self.strings)].concat()),
            (
                "FIELDS",
                [&count(names.len())[..], &squeezed_integers(names), &squeezed(bytemuck::cast_slice(values))]
                    .concat(),
            ),
            ("FIELDSETS", [&count(self.field_sets.len())[..], &squeezed_integers(&self.field_sets)].concat()),
            ("PATHS", [&paths[..], &paths, &places, &both(&self.paths)].concat()),
            ("SPECS", [&paths[..], &places, &both(&self.specs)].concat()),
        ]
    }
}

impl Encoding for Binary {
    fn store(&mut self, value: Value) -> io::Result<Stored> {
        let stored = match value {
            Value::Token(own) => self.word(own),
            Value::Asset(own) => inlined(Type::Asset, self.token(own)),
            Value::Float(own) => inlined(Type::Float, own.to_bits()),
            Value::Float2(own) => self.value(Type::Vec2f, &[bytemuck::bytes_of(&own)])?,
            Value::Double3(own) => self.value(Type::Vec3d, &[bytemuck::bytes_of(&own)])?,
            Value::Quat(own) => self.value(Type::Quatf, &[bytemuck::bytes_of(&own)])?,
            Value::Tokens(all) => {
                let tokens: Vec<u32> = all.iter().map(|own| self.token(own)).collect();
                self.array(Type::Token, &tokens)?
            }
            // One block holds less than 2 GiB.
            Value::Ints(all) if (LEAST_COMPRESSED..400_000_000).contains(&all.len()) => {
                ARRAY | COMPRESSED | self.value(Type::Int, &[&count(all.len()), &squeezed_integers(all)])?
            }
            Value::Ints(all) => self.array(Type::Int, all)?,
            Value::Longs(all) => self.array(Type::Int64, all)?,
            Value::Floats(all) => self.array(Type::Float, all)?,
            Value::Float3s(all) => self.array(Type::Vec3f, all)?,
        };
        Ok([stored, 0])
    }

    fn finish(mut self: Box<Self>, layer: &Layer) -> io::Result<()> {
        let root = &*layer.prims[0].name;
        let mut fields = vec![("defaultPrim", self.word(root)), ("upAxis", self.word(layer.up_axis))];
        fields.push(("primChildren", self.names([root].into_iter())?));
        for (name, number) in &layer.numbers {
            fields.push((name, self.value(Type::Double, &[&number.to_le_bytes()])?));
        }
        let top = self.spec("", Spec::Root, &fields);
        let child = self.prim(layer, 0)?;
        self.adopt(top, &[child]);
        let mut contents = count(6).to_vec();
        for (name, table) in self.tables() {
            contents.extend(name.bytes().chain(std::iter::repeat(0)).take(16));
            contents
                .extend([self.write(&[&table])?, table.len() as u64].map(u64::to_le_bytes).as_flattened());
        }
        let contents = self.write(&[&contents])?;
        self.out.rewind()?;
        self.write(&[b"PXR-USDC", &[0, 8, 0, 0, 0, 0, 0, 0], &contents.to_le_bytes()])?;
        self.out.flush()
    }
}
