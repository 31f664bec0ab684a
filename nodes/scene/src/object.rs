//! The named things of a shot.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::{Error, Geometry, Grids, Ocean, Points, Prop, Volume, Water};

#[derive(Clone)]
pub struct Object {
    /// It is the user's text, and need not be unique.
    pub name: Arc<str>,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Prop(Prop),
    Water(Water),
    Ocean(Arc<Ocean>),
    Points(Points),
    /// Shaded voxels, which are drawn and never written.
    Volume(Arc<Volume>),
    /// Physical fields, which are written and never drawn.
    Grids(Arc<Grids>),
    /// It is neither drawn nor written until it has been [evaluated](Object::evaluate).
    Deferred(Deferred),
}

/// What a file must be able to hold for an object to go into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A mesh that never changes, with a pose in each frame.
    Rigid,
    /// A mesh that is another in each frame.
    Mesh,
    Ocean,
    Points,
    Volume,
    /// Grids that fill one box, as those of smoke do.
    Fields,
    /// A liquid's grids. Optional ones stand in for its mesh in a file that can hold none.
    LevelSet {
        is_optional: bool,
    },
}

/// What a writer asks of a [`Deferred`] object.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Whether the file stores every voxel, so that a sparse grid would leave holes in it.
    pub is_dense: bool,
    pub cancel: &'a AtomicBool,
}

type Evaluate = dyn Fn(Request) -> Result<Content, Error> + Send + Sync;

/// Content that is slow to work out, so that it waits until a format needs it.
#[derive(Clone)]
pub struct Deferred {
    kind: Kind,
    evaluate: Arc<Evaluate>,
}

impl Deferred {
    pub fn new(
        kind: Kind,
        evaluate: impl Fn(Request) -> Result<Content, Error> + Send + Sync + 'static,
    ) -> Self {
        Self { kind, evaluate: Arc::new(evaluate) }
    }
}

impl Object {
    pub fn kind(&self) -> Kind {
        match &self.content {
            Content::Prop(prop) if prop.deformation.is_none() => Kind::Rigid,
            Content::Prop(_) | Content::Water(_) => Kind::Mesh,
            Content::Ocean(_) => Kind::Ocean,
            Content::Points(_) => Kind::Points,
            Content::Volume(_) => Kind::Volume,
            Content::Grids(grids) if grids.cells.is_some() => Kind::Fields,
            Content::Grids(_) => Kind::LevelSet { is_optional: false },
            Content::Deferred(deferred) => deferred.kind,
        }
    }

    /// The same object, with any deferred content worked out.
    pub fn evaluate(&self, request: Request) -> Result<Self, Error> {
        let content = match &self.content {
            Content::Deferred(deferred) => (deferred.evaluate)(request)?,
            ready => ready.clone(),
        };
        Ok(Self { name: self.name.clone(), content })
    }

    /// Its triangles or points in the world, if it has any. This meshes open water, and reads back a mesh
    /// that is on a device.
    pub fn geometry(&self) -> Result<Option<Geometry>, Error> {
        Ok(match &self.content {
            Content::Prop(prop) => Some(prop.geometry()),
            Content::Water(water) => Some(water.geometry()?),
            Content::Ocean(ocean) => Some(ocean.geometry()?),
            Content::Points(points) => Some(points.geometry.clone()),
            Content::Volume(_) | Content::Grids(_) | Content::Deferred(_) => None,
        })
    }
}
