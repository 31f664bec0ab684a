//! Liquids of particles alone, with no grid: SPH and MPH. `docs/particles.md` describes the methods.
//!
//! Inside this module lengths are in spacings, and a density is a share of that at rest.

mod changes;
pub(crate) mod cloud;
mod columns;
mod contacts;
mod floes;
mod hulls;
mod implicit;
pub(crate) mod kernel;
pub(crate) mod kernels;
mod moments;
mod mph;
pub(crate) mod neighbours;
mod pressure;
mod publish;
mod samples;
mod search;
mod settings;
mod solver;
mod sources;
mod stages;
mod step;
mod surface_forces;
mod survey;
mod wading;
mod walls;

pub use settings::{Change, Method, ParticleLiquid, Process};
use solver::ParticleSolver;

pub use crate::drive::ChangeState;
