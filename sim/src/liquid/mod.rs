//! A liquid on a sparse staggered grid. `docs/methods/flip.md` describes the method.
//!
//! Inside this module lengths are in cells, and a particle's position is relative to its tile.

mod advect;
pub(crate) mod air;
pub(crate) mod backend;
mod bodies;
mod circulation;
pub(crate) mod cpu;
mod densities;
mod dilation;
mod extrapolate;
mod forces;
pub(crate) mod grid_only;
mod impulse;
mod matrix;
mod momentum;
pub(crate) mod openings;
mod pressure;
mod projection;
mod roughness;
mod settings;
mod solver;
mod stages;
mod step;
mod stretching;
mod tension;
mod to_particles;
mod viscosity;
pub(crate) mod walls;

use pressure::Faces;
pub use settings::{Liquid, Transfer};
#[cfg(test)]
pub(crate) use step::FlipSolver;

pub use crate::emit::{Emitter, EmitterKind, EmitterState, Ledger, Material};
pub use crate::markers::{HeldLiquid, LiquidFrame, QuantisedParticles};
