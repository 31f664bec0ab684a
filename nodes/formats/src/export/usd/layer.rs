//! A USD layer whose values are on disk from the moment that they are given, so that a long shot takes little memory.

use std::io;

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
    Ints(&'a [u32]),
    Longs(&'a [u64]),
    Floats(&'a [f32]),
    Float3s(&'a [Vec3]),
}

impl Value<'_> {
    fn hash(self) -> [u8; 16] {
        let of = |bytes: &[u8]| *blake3::hash(bytes).as_bytes().first_chunk().expect("a hash has 32 bytes");
        match self {
            Self::Token(own) | Self::Asset(own) => of(own.as_bytes()),
            Self::Float(own) => of(bytemuck::bytes_of(&own)),
            Self::Float2(own) => of(bytemuck::bytes_of(&own)),
            Self::Double3(own) => of(bytemuck::bytes_of(&own)),
            Self::Quat(own) => of(bytemuck::bytes_of(&own)),
            Self::Tokens(own) => of(own.join(" ").as_bytes()),
            Self::Ints(own) => of(bytemuck::cast_slice(own)),
            Self::Longs(own) => of(bytemuck::cast_slice(own)),
            Self::Floats(own) => of(bytemuck::cast_slice(own)),
            Self::Float3s(own) => of(bytemuck::cast_slice(own)),
        }
    }
}

/// What an [`Encoding`] finds a value again by.
pub(super) type Stored = [u64; 2];

/// Text or binary.
pub(super) trait Encoding: Send {
    fn store(&mut self, value: Value) -> io::Result<Stored>;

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

pub(super) struct Attribute {
    pub name: String,
    pub kind: &'static str,
    pub interpolation: Option<&'static str>,
    pub samples: Vec<(i32, Stored)>,
    pub timing: Timing,
    last: [u8; 16],
}

impl Attribute {
    pub fn is_uniform(&self) -> bool {
        ["xformOpOrder", "subdivisionScheme"].contains(&&*self.name)
    }

    pub fn default_value(&self) -> Option<Stored> {
        let (_, first) = *self.samples.first().filter(|_| self.timing != Timing::Samples)?;
        self.samples.iter().all(|(_, value)| *value == first).then_some(first)
    }

    pub fn has_time_samples(&self) -> bool {
        self.timing == Timing::Both || self.default_value().is_none()
    }
}

#[derive(Default)]
pub(super) struct Prim {
    pub name: String,
    /// As the user wrote it, if that is another.
    pub display_name: Option<String>,
    pub kind: &'static str,
    pub attributes: Vec<Attribute>,
    /// Each with the child that it points at.
    pub relationships: Vec<(String, usize)>,
    pub children: Vec<usize>,
}

pub(super) struct Layer {
    /// The first is the root, and the default.
    pub prims: Vec<Prim>,
    pub up_axis: &'static str,
    pub numbers: Vec<(&'static str, f64)>,
}

impl Prim {
    /// `declared` is a type and a name, and perhaps an interpolation.
    pub fn set(
        &mut self,
        declared: (&'static str, &str, Option<&'static str>),
        (frame, value): (i32, Value),
        encoding: &mut dyn Encoding,
    ) -> io::Result<&mut Attribute> {
        let (kind, name, interpolation) = declared;
        let last = value.hash();
        let place = self.attributes.iter().position(|own| own.name == name).unwrap_or_else(|| {
            let name = name.to_owned();
            let samples = Vec::new();
            self.attributes.push(Attribute {
                name,
                kind,
                interpolation,
                samples,
                timing: Timing::Default,
                last,
            });
            self.attributes.len() - 1
        });
        let own = &mut self.attributes[place];
        let stored = match own.samples.last().filter(|_| own.last == last) {
            Some(&(_, same)) => same,
            None => encoding.store(value)?,
        };
        own.samples.push((frame, stored));
        own.last = last;
        Ok(own)
    }
}
