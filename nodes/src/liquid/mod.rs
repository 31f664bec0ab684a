//! Nodes that describe a liquid.

pub mod emitters;
pub mod flip_solver;
pub mod material;
pub mod metered;
pub mod source;
pub mod tank;
pub mod trouble;
pub mod wave_maker;

const CATEGORY: &str = "Liquid";
