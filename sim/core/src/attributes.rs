//! Named, typed, immutable arrays.

use std::borrow::Cow;
use std::sync::Arc;

use glam::{DVec3, IVec3, Vec3};
use indexmap::IndexMap;

/// A type that an [`Array`] can hold.
pub trait Element: Copy {
    fn into_array(values: Arc<Vec<Self>>) -> Array;

    /// `None` if the array holds another type.
    fn from_array(array: &Array) -> Option<&Arc<Vec<Self>>>;
}

macro_rules! arrays {
    ($($variant:ident($element:ty)),* $(,)?) => {
        /// Values of one type. Its clones share them, and making one from a `Vec` copies nothing.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Array {
            $($variant(Arc<Vec<$element>>)),*
        }

        impl Array {
            pub fn len(&self) -> usize {
                match self {
                    $(Self::$variant(values) => values.len()),*
                }
            }

            /// The values at these indices, which must be in range.
            pub fn select(&self, indices: &[usize]) -> Self {
                match self {
                    $(Self::$variant(values) => indices.iter().map(|&index| values[index]).collect()),*
                }
            }
        }

        $(impl Element for $element {
            fn into_array(values: Arc<Vec<Self>>) -> Array {
                Array::$variant(values)
            }

            #[inline]
            fn from_array(array: &Array) -> Option<&Arc<Vec<Self>>> {
                match array {
                    Array::$variant(values) => Some(values),
                    _ => None,
                }
            }
        })*
    };
}

arrays! {
    Bool(bool), U8(u8), I16(i16), I32(i32), U32(u32), U64(u64), F32(f32), F64(f64),
    IVec3(IVec3), Vec3(Vec3), DVec3(DVec3),
}

impl Array {
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// `None` if it holds another type.
    pub fn as_slice<T: Element>(&self) -> Option<&[T]> {
        T::from_array(self).map(|values| values.as_slice())
    }
}

impl<T: Element> From<Vec<T>> for Array {
    fn from(values: Vec<T>) -> Self {
        T::into_array(Arc::new(values))
    }
}

impl<T: Element> From<Arc<Vec<T>>> for Array {
    fn from(values: Arc<Vec<T>>) -> Self {
        T::into_array(values)
    }
}

impl<T: Element> FromIterator<T> for Array {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

/// Arrays under unique names, in the order in which they were added. They may differ in length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attributes(IndexMap<Cow<'static, str>, Array>);

impl Attributes {
    /// Adds an array, or replaces the one that has this name.
    pub fn insert(&mut self, name: impl Into<Cow<'static, str>>, array: impl Into<Array>) {
        self.0.insert(name.into(), array.into());
    }

    pub fn insert_unless_empty(&mut self, name: impl Into<Cow<'static, str>>, array: impl Into<Array>) {
        let array = array.into();
        if !array.is_empty() {
            self.insert(name, array);
        }
    }

    /// Chains [`Self::insert`].
    pub fn with(mut self, name: impl Into<Cow<'static, str>>, array: impl Into<Array>) -> Self {
        self.insert(name, array);
        self
    }

    /// Adds an array of one value.
    pub fn with_value<T: Element>(self, name: impl Into<Cow<'static, str>>, value: T) -> Self {
        self.with(name, vec![value])
    }

    pub fn remove(&mut self, name: &str) -> Option<Array> {
        self.0.shift_remove(name)
    }

    pub fn array(&self, name: &str) -> Option<&Array> {
        self.0.get(name)
    }

    /// `None` if no array has this name and type.
    pub fn get<T: Element>(&self, name: &str) -> Option<&[T]> {
        self.array(name)?.as_slice()
    }

    /// As [`Self::get`], but the values outlive the attributes.
    pub fn shared<T: Element>(&self, name: &str) -> Option<Arc<Vec<T>>> {
        T::from_array(self.array(name)?).cloned()
    }

    /// `None` unless the array has this type and exactly one value.
    pub fn value<T: Element>(&self, name: &str) -> Option<T> {
        match self.get(name)? {
            &[value] => Some(value),
            _ => None,
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Array)> + Clone {
        self.0.iter().map(|(name, array)| (&**name, array))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<N: Into<Cow<'static, str>>> FromIterator<(N, Array)> for Attributes {
    fn from_iter<I: IntoIterator<Item = (N, Array)>>(arrays: I) -> Self {
        arrays.into_iter().fold(Self::default(), |attributes, (name, array)| attributes.with(name, array))
    }
}
