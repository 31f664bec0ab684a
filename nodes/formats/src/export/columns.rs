//! Custom attributes, in the few types that USD, PLY and VTK all have.

use std::borrow::Cow;

use flotsam_core::Array;
use flotsam_scene::Geometry;

use super::Identifiers;

pub(super) enum Numbers<'a> {
    Int(Cow<'a, [i32]>),
    Float(&'a [f32]),
    Double(Cow<'a, [f64]>),
}

/// Its meaning is unknown, so it is written as it is, whatever the file's axes and units.
pub(super) struct Column<'a> {
    pub name: String,
    /// The numbers for each point: 1 or 3.
    pub components: usize,
    pub numbers: Numbers<'a>,
}

fn converted<T: Copy, U: Clone>(values: &[T], convert: impl Fn(T) -> U) -> Cow<'static, [U]> {
    values.iter().copied().map(convert).collect()
}

impl<'a> Column<'a> {
    /// A geometry's custom attributes. None gets one of the names that the format has `reserved`.
    pub fn all(geometry: &'a Geometry, reserved: &[&str]) -> Vec<Self> {
        let mut names = Identifiers::without(reserved);
        geometry.custom_attributes().map(|(name, array)| Self::new(names.unique(name), array)).collect()
    }

    /// Unsigned integers of 32 bits or more become doubles, which hold them exactly up to 2⁵³.
    fn new(name: String, array: &'a Array) -> Self {
        let numbers = match array {
            Array::Bool(values) => Numbers::Int(converted(values, i32::from)),
            Array::U8(values) => Numbers::Int(converted(values, i32::from)),
            Array::I16(values) => Numbers::Int(converted(values, i32::from)),
            Array::I32(values) => Numbers::Int(values[..].into()),
            Array::IVec3(values) => Numbers::Int(Cow::Borrowed(bytemuck::cast_slice(values))),
            Array::F32(values) => Numbers::Float(values),
            Array::Vec3(values) => Numbers::Float(bytemuck::cast_slice(values)),
            Array::U32(values) => Numbers::Double(converted(values, f64::from)),
            Array::U64(values) => Numbers::Double(converted(values, |value| value as f64)),
            Array::F64(values) => Numbers::Double(values[..].into()),
            Array::DVec3(values) => Numbers::Double(Cow::Borrowed(bytemuck::cast_slice(values))),
        };
        let is_vector = matches!(array, Array::IVec3(_) | Array::Vec3(_) | Array::DVec3(_));
        Self { name, components: if is_vector { 3 } else { 1 }, numbers }
    }
}

impl Numbers<'_> {
    /// All three formats call the type this.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Double(_) => "double",
        }
    }

    /// The bytes in a number.
    pub fn size(&self) -> usize {
        if matches!(self, Self::Double(_)) { 8 } else { 4 }
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Int(numbers) => bytemuck::cast_slice(numbers),
            Self::Float(numbers) => bytemuck::cast_slice(numbers),
            Self::Double(numbers) => bytemuck::cast_slice(numbers),
        }
    }

    pub fn to_floats(&self) -> Cow<'_, [f32]> {
        match self {
            Self::Int(numbers) => converted(numbers, |number| number as f32),
            Self::Float(numbers) => Cow::Borrowed(numbers),
            Self::Double(numbers) => converted(numbers, |number| number as f32),
        }
    }
}

/// An id in 32 bits. Whitewater's has its frame of birth in the upper half, which then goes in the top 12
/// bits.
pub(super) fn short_id(id: u64) -> u32 {
    (id as u32).wrapping_add(((id >> 32) as u32) << 20)
}
