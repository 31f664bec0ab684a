//! Nodes that describe smoke.

mod boundaries;
pub mod currents;
pub mod material;
pub mod solver;
mod solver_params;
pub mod validation;
pub mod wall;

const CATEGORY: &str = "Smoke";
