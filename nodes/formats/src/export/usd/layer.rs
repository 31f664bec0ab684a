//! A USD layer whose values go to disk as soon as they are given, so that a long shot takes little memory.

use std::io;

use bytemuck::{bytes_of, cast_slice};
use glam::{DVec3, Quat, Vec2, Vec3};

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Token(&'a str),
    Asset(&'a str),
    Float(f32),
    Float2(Vec2),
    Double3(DVec3),
    Quat(Quat),
    Tokens(&'a [&'a str]),
    Ints(&'a [i32]),
    Int64s(&'a [i64]),
    Floats(&'a [f32]),
    Doubles(&'a [f64]),
    Int3s(&'a [[i32; 3]]),
    Float3s(&'a [[f32; 3]]),
    Double3s(&'a [[f64; 3]]),
}

impl<'a> Value<'a> {
    pub fn vectors(vectors: &'a [Vec3]) -> Self {
        Self::Float3s(cast_slice(vectors))
    }

    fn hash(self) -> blake3::Hash {
        match self {
            Self::Token(text) | Self::Asset(text) => blake3::hash(text.as_bytes()),
            Self::Float(number) => blake3::hash(bytes_of(&number)),
            Self::Float2(vector) => blake3::hash(bytes_of(&vector)),
            Self::Double3(vector) => blake3::hash(bytes_of(&vector)),
            Self::Quat(rotation) => blake3::hash(bytes_of(&rotation)),
            Self::Tokens(tokens) => blake3::hash(tokens.join(" ").as_bytes()),
            Self::Ints(numbers) => blake3::hash(cast_slice(numbers)),
            Self::Int64s(numbers) => blake3::hash(cast_slice(numbers)),
            Self::Floats(numbers) => blake3::hash(cast_slice(numbers)),
            Self::Doubles(numbers) => blake3::hash(cast_slice(numbers)),
            Self::Int3s(vectors) => blake3::hash(cast_slice(vectors)),
            Self::Float3s(vectors) => blake3::hash(cast_slice(vectors)),
            Self::Double3s(vectors) => blake3::hash(cast_slice(vectors)),
        }
    }
}

/// What an [`Encoding`] finds a stored value again by.
pub(super) type Handle = [u64; 2];

/// Text or binary.
pub(super) trait Encoding: Send {
    fn store(&mut self, value: Value) -> io::Result<Handle>;

    fn finish(self: Box<Self>, layer: &Layer) -> io::Result<()>;
}

/// How an attribute is written whose samples are all the same.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Timing {
    /// As a default value.
    Default,
    /// As time samples.
    Samples,
    /// As both. Stitching joins only time samples, and a reader that asks for no time sees only a default.
    Both,
}

#[derive(Clone, Copy)]
pub(super) struct Declaration<'a> {
    type_name: &'static str,
    name: &'a str,
    interpolation: Option<&'static str>,
}

impl<'a> Declaration<'a> {
    pub const fn new(type_name: &'static str, name: &'a str) -> Self {
        Self { type_name, name, interpolation: None }
    }

    /// Says which parts of the prim each have a value.
    pub fn over(self, interpolation: &'static str) -> Self {
        Self { interpolation: Some(interpolation), ..self }
    }
}

pub(super) struct TimeSample {
    pub frame: i32,
    pub value: Handle,
}

pub(super) struct Attribute {
    pub name: String,
    pub type_name: &'static str,
    pub interpolation: Option<&'static str>,
    pub samples: Vec<TimeSample>,
    pub timing: Timing,
    /// The last sample's value has this hash. The same value again is not stored twice.
    last_hash: blake3::Hash,
}

impl Attribute {
    pub fn is_uniform(&self) -> bool {
        ["xformOpOrder", "subdivisionScheme"].contains(&&*self.name)
    }

    pub fn default_value(&self) -> Option<Handle> {
        let first = self.samples.first().filter(|_| self.timing != Timing::Samples)?.value;
        self.samples.iter().all(|sample| sample.value == first).then_some(first)
    }

    pub fn has_time_samples(&self) -> bool {
        self.timing == Timing::Both || self.default_value().is_none()
    }
}

#[derive(Default)]
pub(super) struct Prim {
    pub name: String,
    /// The name as the user wrote it, if that is another.
    pub display_name: Option<String>,
    pub type_name: &'static str,
    pub attributes: Vec<Attribute>,
    /// Each relationship's name, with the child that it points at.
    pub relationships: Vec<(String, usize)>,
    pub children: Vec<usize>,
}

pub(super) struct Layer {
    /// The first is the root, and the default prim.
    pub prims: Vec<Prim>,
    pub up_axis: &'static str,
    pub metadata: Vec<(&'static str, f64)>,
}

impl Prim {
    /// Adds a time sample to an attribute, which is declared if it is new.
    pub fn set(
        &mut self,
        Declaration { type_name, name, interpolation }: Declaration,
        frame: i32,
        value: Value,
        encoding: &mut dyn Encoding,
    ) -> io::Result<&mut Attribute> {
        let hash = value.hash();
        let attribute = match self.attributes.iter().position(|attribute| attribute.name == name) {
            Some(index) => &mut self.attributes[index],
            None => self.attributes.push_mut(Attribute {
                name: name.to_owned(),
                type_name,
                interpolation,
                samples: Vec::new(),
                timing: Timing::Default,
                last_hash: hash,
            }),
        };
        let value = match attribute.samples.last() {
            Some(last) if attribute.last_hash == hash => last.value,
            _ => encoding.store(value)?,
        };
        attribute.samples.push(TimeSample { frame, value });
        attribute.last_hash = hash;
        Ok(attribute)
    }
}
