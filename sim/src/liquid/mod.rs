//! A liquid on a sparse staggered grid. `docs/solver.md` describes the method.
//!
//! Inside this module lengths are in cells, and a particle's position is relative to its tile.

mod advect;
pub(crate) mod backend;
pub(crate) mod cpu;
mod extrapolate;
mod fill;
mod flood;
mod frame;
mod gauges;
pub(crate) mod grid_only;
mod impulse;
pub(crate) mod inflow;
mod level_set;
mod matrix;
mod metered;
mod occupancy;
pub(crate) mod particles;
mod pressure;
pub(crate) mod pressure_map;
mod projection;
mod settings;
mod solver;
mod sources;
mod stencil;
mod stirring;
mod supply;
mod tension;
mod to_grid;
mod to_particles;
mod viscosity;

pub(crate) use fill::{fill, scatter};
pub(crate) use frame::{Extras, Gridless, Ids};
pub use frame::{HeldLiquid, LiquidFrame};
pub(crate) use occupancy::Occupancy;
pub(crate) use particles::Particles;
pub(crate) use pressure::Faces;
pub use settings::{Liquid, Material, Transfer};
pub(crate) use solver::{LiquidState, Solver};
pub use sources::{Emitter, EmitterKind, EmitterState, Ledger};
pub(crate) use supply::Supply;
pub(crate) use to_grid::splat_density;
