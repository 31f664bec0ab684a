//! Nodes that describe smoke.

pub mod currents;
pub mod material;
pub mod solver;
pub mod trouble;
pub mod wall;

const CATEGORY: &str = "Smoke";
