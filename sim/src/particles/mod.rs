//! Liquids of particles alone, with no grid: SPH and MPH. The manual's notes on particles describe the methods.
//!
//! Inside this module lengths are in spacings, masses in particles of the liquid's density, and a density is a share of
//! that at rest. The equations use these symbols:
//!
//! - `i` is a particle and `j` each of its neighbours, at the offset `xᵢⱼ = xᵢ − xⱼ` and the distance `r`.
//! - `W` is the smoothing kernel, and `∇Wᵢⱼ` its gradient with respect to `xᵢ`.
//! - `ρᵢ = Σ Wᵢⱼ` is the number density, with the walls' part, and `∇ρᵢ` its gradient with respect to `xᵢ`.
//! - `qᵢ = pᵢ Δt` is a particle's pressure as an impulse, and `Pᵢ` is its [smooth pressure](consistency).

mod advection;
mod artificial_density;
pub(crate) mod cloud;
mod coarse;
mod columns;
mod confinement;
mod conjugate_gradient;
mod consistency;
mod contact_search;
mod contacts;
pub(crate) mod fits;
mod floe_friction;
mod floes;
mod forces;
mod immersion;
pub(crate) mod kernel;
pub(crate) mod kernels;
mod moments;
mod mph;
mod neighbourhood;
pub(crate) mod neighbours;
mod pair_sums;
mod panels;
mod phase_change;
mod pressure;
mod pressure_law;
mod pressure_system;
mod publish;
mod samples;
mod search;
mod settings;
mod shifting;
mod solver;
mod sources;
mod specks;
mod stages;
mod step;
mod surface_integral;
mod surface_tension;
mod thin_walls;
mod upkeep;
mod viscosity;
mod walls;

pub use settings::{Change, Method, ParticleLiquid, Process};
use solver::ParticleSolver;

pub use crate::drive::ChangeState;
