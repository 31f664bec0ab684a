//! Nodes that describe a liquid.

pub mod changes;
pub mod emitters;
pub mod flip_solver;
pub mod fluid;
pub mod material;
pub mod metered;
pub mod particle_solvers;
pub mod particle_validation;
pub mod source;
pub mod tank;
pub mod validation;
pub mod wave_maker;

const CATEGORY: &str = "Liquid";
