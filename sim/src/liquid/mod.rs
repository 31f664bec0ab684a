//! A liquid on a sparse staggered grid. `docs/solver.md` describes the method.
//!
//! Inside this module lengths are in cells, and a particle's position is relative to its tile.

mod advect;
pub(crate) mod backend;
mod bodies;
pub(crate) mod cpu;
mod extrapolate;
mod forces;
pub(crate) mod grid_only;
mod impulse;
mod matrix;
mod pressure;
mod projection;
mod settings;
mod solver;
mod stages;
mod step;
mod tension;
mod to_particles;
mod viscosity;

use pressure::Faces;
pub use settings::{Liquid, Transfer};
#[cfg(test)]
pub(crate) use step::FlipSolver;

pub use crate::emit::{Emitter, EmitterKind, EmitterState, Ledger, Material};
pub use crate::markers::{HeldLiquid, LiquidFrame, QuantisedParticles};
