//! Meshes and the solids that they mean: repair, mass properties and signed distance.

mod barrier;
pub(crate) mod bvh;
mod derived;
pub(crate) mod distance;
mod edges;
pub(crate) mod extremes;
mod fields;
pub(crate) mod holes;
mod mass;
mod morph;
mod primitive;
mod rays;
mod repair;

mod sampled;
mod sampler;
mod shape;
mod sheet;
mod slivers;

pub(crate) mod solid;
mod union;

use flotsam_core::mesh;
pub use flotsam_core::{Bounds, Mesh, Pose};

pub(crate) use barrier::Patch;
pub use derived::MeshStore;
pub(crate) use derived::{Derived, Product};
pub use holes::{lid, looks_like_a_shell};
pub use mass::MassProperties;
pub(crate) use mass::outer;
pub(crate) use morph::Flex;
pub use morph::{Morph, Morphing};
pub use primitive::Primitive;
pub use repair::{Repaired, repair};
pub(crate) use sampler::SdfSampler;
pub(crate) use shape::Form;
pub use shape::Shape;
pub(crate) use sheet::Crossing;
pub use sheet::Sheet;
pub(crate) use slivers::merge_slivers;
pub(crate) use solid::Solid;
