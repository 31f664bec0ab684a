//! A liquid as marker particles in the tiles of a sparse grid, and the fields that follow from them. The FLIP
//! solver works in this form. So do the frames, probes, surfaces and whitewater of every liquid.

mod frame;
pub(crate) mod level_set;
mod measures;
pub(crate) mod occupancy;
pub(crate) mod particles;
pub(crate) mod pressure_map;
pub(crate) mod pressure_record;
pub(crate) mod stencil;
pub(crate) mod to_grid;

pub use frame::{HeldLiquid, LiquidFrame, QuantisedParticles};
pub(crate) use occupancy::Occupancy;
pub(crate) use particles::Particles;
pub(crate) use to_grid::ToGrid;
