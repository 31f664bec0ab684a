//! Triangles or points with named attributes.

use std::sync::Arc;

use flotsam_core::{Array, Attributes};
use glam::Vec3;

use crate::Error;

/// The attributes that the renderer and the writers understand. Writers pass any other on under its own name.
pub mod attribute {
    /// A `Vec3` in metres. [`Geometry`](crate::Geometry) keeps it apart from the others.
    pub const POSITION: &str = "position";
    /// A `Vec3` in metres for each simulated second.
    pub const VELOCITY: &str = "velocity";
    /// A unit `Vec3`.
    pub const NORMAL: &str = "normal";
    /// A `Vec3` in sRGB.
    pub const COLOUR: &str = "colour";
    /// An `f32` in metres.
    pub const RADIUS: &str = "radius";
    /// A `u32` or a `u64` that a point keeps from frame to frame.
    pub const ID: &str = "id";
}

/// It lies in the world's space. Its clones share their arrays.
#[derive(Clone, Default)]
pub struct Geometry {
    pub positions: Arc<Vec<Vec3>>,
    /// `None` for points.
    pub triangles: Option<Arc<Vec<[u32; 3]>>>,
    /// Each has one value for every position.
    pub attributes: Attributes,
}

impl Geometry {
    pub fn points(positions: Vec<Vec3>, attributes: Attributes) -> Self {
        Self { positions: Arc::new(positions), triangles: None, attributes }
    }

    pub fn mesh(positions: Vec<Vec3>, triangles: Vec<[u32; 3]>, attributes: Attributes) -> Self {
        Self { positions: Arc::new(positions), triangles: Some(Arc::new(triangles)), attributes }
    }

    /// The points that a solver has published. One of the attributes must be their position.
    pub fn from_attributes(mut attributes: Attributes) -> Result<Self, Error> {
        let positions: Arc<Vec<Vec3>> =
            attributes.shared(attribute::POSITION).ok_or("the points have no vector called `position`")?;
        attributes.remove(attribute::POSITION);
        if let Some((name, array)) = attributes.iter().find(|(_, array)| array.len() != positions.len()) {
            return Err(format!("`{name}` has {} values for {} points", array.len(), positions.len()).into());
        }
        Ok(Self { positions, triangles: None, attributes })
    }

    /// Whether it has no triangles or no points.
    pub fn is_empty(&self) -> bool {
        self.triangles.as_ref().map_or(self.positions.is_empty(), |triangles| triangles.is_empty())
    }

    pub fn velocities(&self) -> Option<&[Vec3]> {
        self.attributes.get(attribute::VELOCITY)
    }

    pub fn normals(&self) -> Option<&[Vec3]> {
        self.attributes.get(attribute::NORMAL)
    }

    pub fn colours(&self) -> Option<&[Vec3]> {
        self.attributes.get(attribute::COLOUR)
    }

    pub fn radii(&self) -> Option<&[f32]> {
        self.attributes.get(attribute::RADIUS)
    }

    pub fn has_ids(&self) -> bool {
        matches!(self.attributes.array(attribute::ID), Some(Array::U32(_) | Array::U64(_)))
    }

    pub fn ids(&self) -> Option<Arc<Vec<u64>>> {
        match self.attributes.array(attribute::ID)? {
            Array::U64(ids) => Some(ids.clone()),
            Array::U32(ids) => Some(Arc::new(ids.iter().map(|&id| id.into()).collect())),
            _ => None,
        }
    }

    /// The attributes that none of the methods above gives.
    pub fn custom_attributes(&self) -> impl Iterator<Item = (&str, &Array)> {
        self.attributes.iter().filter(|entry| {
            !matches!(
                entry,
                (attribute::VELOCITY | attribute::NORMAL | attribute::COLOUR, Array::Vec3(_))
                    | (attribute::RADIUS, Array::F32(_))
                    | (attribute::ID, Array::U32(_) | Array::U64(_))
            )
        })
    }
}
