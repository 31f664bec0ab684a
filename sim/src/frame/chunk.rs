//! Frame layout 8: self-describing chunks, in postcard's encoding.
//!
//! After the layout's number comes a list of chunks. A chunk is a solver's id, a tag, a version and a list of
//! attributes. An attribute is a name, the code of its type, and its values as one run of bytes.

use std::borrow::Cow;

use bytemuck::{NoUninit, Pod};
use flotsam_core::{Array, Attributes, Element, SolverId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Bakes outlive releases, so a new layout needs a new number, and a reader for each that was released. New tags,
/// versions, attributes and types need no new layout.
pub(super) const LAYOUT: u8 = 8;

/// Why stored bytes cannot be read as a frame.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("it has frame layout {0}, which this Flotsam does not know")]
    UnknownLayout(u8),
    #[error("its layer `{tag}` has version {version}, and this Flotsam reads up to version {known}")]
    NewerLayer { tag: &'static str, version: u32, known: u32 },
    #[error("its layer `{0}` is damaged")]
    DamagedLayer(&'static str),
    #[error("it is damaged or cut short")]
    Damaged,
}

pub(super) struct Chunk {
    /// Bodies, joints and contacts belong to no solver, and have the default.
    pub solver: SolverId,
    pub tag: String,
    pub version: u32,
    pub attributes: Attributes,
}

#[derive(Serialize, Deserialize)]
struct StoredFrame<'a> {
    layout: u8,
    #[serde(borrow)]
    chunks: Vec<StoredChunk<'a>>,
}

#[derive(Serialize, Deserialize)]
struct StoredChunk<'a> {
    solver: usize,
    tag: &'a str,
    version: u32,
    attributes: Vec<StoredAttribute<'a>>,
}

#[derive(Serialize, Deserialize)]
struct StoredAttribute<'a> {
    name: &'a str,
    type_code: u8,
    #[serde(borrow, serialize_with = "crate::bytes::serialize")]
    bytes: Cow<'a, [u8]>,
}

// The codes of the types. Values are little-endian, and a flag is a byte.
const BOOL: u8 = 0;
const U8: u8 = 1;
const I16: u8 = 2;
const I32: u8 = 3;
const U32: u8 = 4;
const F32: u8 = 5;
const F64: u8 = 6;
const VEC3: u8 = 7;
const DVEC3: u8 = 8;
// These two mostly hold small counts and tiles' keys, so they are stored as postcard's lists of varints.
const U64: u8 = 9;
const IVEC3: u8 = 10;

impl<'a> StoredAttribute<'a> {
    fn new(name: &'a str, array: &'a Array) -> Self {
        fn raw<T: NoUninit>(values: &[T]) -> Cow<'_, [u8]> {
            Cow::Borrowed(bytemuck::cast_slice(values))
        }
        fn varints<T: Serialize>(values: &[T]) -> Cow<'_, [u8]> {
            Cow::Owned(postcard::to_stdvec(values).expect("integers are plain data"))
        }
        let (type_code, bytes) = match array {
            Array::Bool(values) => (BOOL, raw(values)),
            Array::U8(values) => (U8, raw(values)),
            Array::I16(values) => (I16, raw(values)),
            Array::I32(values) => (I32, raw(values)),
            Array::U32(values) => (U32, raw(values)),
            Array::F32(values) => (F32, raw(values)),
            Array::F64(values) => (F64, raw(values)),
            Array::Vec3(values) => (VEC3, raw(values)),
            Array::DVec3(values) => (DVEC3, raw(values)),
            Array::U64(values) => (U64, varints(values)),
            Array::IVec3(values) => (IVEC3, varints(values)),
        };
        Self { name, type_code, bytes }
    }

    /// `None` if its type is unknown.
    fn to_array(&self) -> Result<Option<Array>, FrameError> {
        fn raw<T: Element + Pod>(bytes: &[u8]) -> Result<Array, FrameError> {
            crate::bytes::to_values::<T>(bytes).map(Array::from).ok_or(FrameError::Damaged)
        }
        fn varints<T: Element + DeserializeOwned>(bytes: &[u8]) -> Result<Array, FrameError> {
            parse::<Vec<T>>(bytes).map(Array::from)
        }
        let bytes = &*self.bytes;
        Ok(Some(match self.type_code {
            BOOL => bytes.iter().map(|&byte| byte != 0).collect(),
            U8 => raw::<u8>(bytes)?,
            I16 => raw::<i16>(bytes)?,
            I32 => raw::<i32>(bytes)?,
            U32 => raw::<u32>(bytes)?,
            F32 => raw::<f32>(bytes)?,
            F64 => raw::<f64>(bytes)?,
            VEC3 => raw::<glam::Vec3>(bytes)?,
            DVEC3 => raw::<glam::DVec3>(bytes)?,
            U64 => varints::<u64>(bytes)?,
            IVEC3 => varints::<glam::IVec3>(bytes)?,
            _ => return Ok(None),
        }))
    }
}

/// Reads one value that takes up all of `bytes`.
pub(super) fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, FrameError> {
    match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => Ok(value),
        _ => Err(FrameError::Damaged),
    }
}

pub(super) fn write(chunks: &[Chunk]) -> Vec<u8> {
    let chunks = chunks.iter().map(|chunk| StoredChunk {
        solver: chunk.solver.0,
        tag: &chunk.tag,
        version: chunk.version,
        attributes: chunk.attributes.iter().map(|(name, array)| StoredAttribute::new(name, array)).collect(),
    });
    let frame = StoredFrame { layout: LAYOUT, chunks: chunks.collect() };
    postcard::to_stdvec(&frame).expect("a frame holds only plain data")
}

/// Attributes of unknown types are skipped.
pub(super) fn read(bytes: &[u8]) -> Result<Vec<Chunk>, FrameError> {
    let read_chunk = |stored: StoredChunk| {
        let mut attributes = Attributes::default();
        for attribute in &stored.attributes {
            if let Some(array) = attribute.to_array()? {
                attributes.insert(attribute.name.to_owned(), array);
            }
        }
        Ok(Chunk {
            solver: SolverId(stored.solver),
            tag: stored.tag.into(),
            version: stored.version,
            attributes,
        })
    };
    parse::<StoredFrame>(bytes)?.chunks.into_iter().map(read_chunk).collect()
}
