//! The plain data that Flotsam's solvers, renderer and writers share. It holds no solver and needs no device.

mod attributes;
mod bounds;
mod ids;
pub mod mesh;
mod pose;
pub mod sets;
mod surface;
pub mod waves;

pub use attributes::{Array, Attributes, Element};
pub use bounds::Bounds;
pub use ids::{BodyId, SolverId};
pub use mesh::Mesh;
pub use pose::Pose;
pub use surface::Surface;
