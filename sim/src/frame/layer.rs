//! What one solver adds to a frame.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use flotsam_core::{Attributes, SolverId};
use glam::Vec3;

use crate::error::Error;

/// The tags of the layers that have a [`TypedLayer`] start with this. No other tag may.
const BUILT_IN_PREFIX: &str = "flotsam.";

/// Named attributes under a tag that says what they mean. Clones share the data.
#[derive(Clone)]
pub struct Layer {
    /// The frame sets this when the layer is added.
    pub solver: SolverId,
    tag: Cow<'static, str>,
    version: u32,
    data: Arc<dyn LayerData>,
}

/// A layer's data, which may still be on the device that made it. Both methods may have to wait for that device.
pub trait LayerData: Any + Send + Sync {
    /// The attributes as they are stored, which may be quantised.
    fn attributes(&self) -> Result<Attributes, Error>;

    /// Its points, if it has any: a `position` in metres and other attributes, each with one value for every point.
    fn points(&self) -> Result<Option<Attributes>, Error> {
        Ok(None)
    }
}

/// Plain attributes are points if they have a `position`. Those of another length are left out of the points.
impl LayerData for Attributes {
    fn attributes(&self) -> Result<Attributes, Error> {
        Ok(self.clone())
    }

    fn points(&self) -> Result<Option<Attributes>, Error> {
        let Some(positions) = self.get::<Vec3>("position") else { return Ok(None) };
        let per_point = self.iter().filter(|(_, array)| array.len() == positions.len());
        Ok(Some(per_point.map(|(name, array)| (name.to_owned(), array.clone())).collect()))
    }
}

/// A built-in layer, as its readers see it. It shares its arrays with the attributes.
pub(crate) trait TypedLayer: LayerData + Sized {
    const TAG: &'static str;
    /// Raise it when an attribute goes or changes its meaning. A new attribute needs no new version.
    const VERSION: u32;

    /// `None` if an attribute is missing or does not fit the others: stored frames may come from anyone.
    fn from_attributes(attributes: &Attributes) -> Option<Self>;
}

impl Layer {
    /// `data` is usually [`Attributes`]. Tags that start with `flotsam.` are kept for the built-in layers.
    pub fn new(tag: impl Into<Cow<'static, str>>, version: u32, data: impl LayerData) -> Self {
        Self { solver: SolverId::default(), tag: tag.into(), version, data: Arc::new(data) }
    }

    pub(crate) fn typed<T: TypedLayer>(data: T) -> Self {
        Self::new(T::TAG, T::VERSION, data)
    }

    pub fn tag(&self) -> &str {
        &self.tag
    }

    pub fn version(&self) -> u32 {
        self.version
    }

    /// Whether it has readers of its own, such as [`Frame::smoke`](super::Frame::smoke).
    pub fn is_built_in(&self) -> bool {
        self.tag.starts_with(BUILT_IN_PREFIX)
    }

    /// See [`LayerData::attributes`].
    pub fn attributes(&self) -> Result<Attributes, Error> {
        self.data.attributes()
    }

    /// See [`LayerData::points`].
    pub fn points(&self) -> Result<Option<Attributes>, Error> {
        self.data.points()
    }

    /// `None` if its data has another type.
    pub fn downcast<T: LayerData>(&self) -> Option<&T> {
        (&*self.data as &dyn Any).downcast_ref()
    }
}
