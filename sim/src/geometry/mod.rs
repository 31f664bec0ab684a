//! Meshes and the solids that they mean: repair, mass properties and signed distance.

mod barrier;
mod bounds;
pub(crate) mod bvh;
mod derived;
pub(crate) mod distance;
mod edges;
pub(crate) mod extremes;
mod fields;
pub(crate) mod holes;
mod mass;
mod mesh;
mod morph;
mod pose;
mod primitive;
mod rays;
mod repair;
mod ruler;
mod sampled;
mod shape;
mod slivers;

pub(crate) mod solid;
mod union;

pub(crate) use barrier::Patch;
pub use bounds::Bounds;
pub use derived::MeshStore;
pub(crate) use derived::{Derived, Product};
pub use mass::MassProperties;
pub(crate) use mass::outer;
pub use mesh::Mesh;
pub(crate) use morph::Flex;
pub use morph::{Morph, Morphing};
pub use pose::Pose;
pub use primitive::Primitive;
pub use repair::{Repaired, repair};
pub(crate) use ruler::SdfSampler;
pub(crate) use shape::Form;
pub use shape::Shape;
pub(crate) use slivers::merge_slivers;
pub(crate) use solid::Solid;
