//! Smoke, heat and fire on a staggered grid that fills its tank.
//! `docs/methods/smoke.md` describes the methods.
//!
//! Inside this module lengths are in cells, and a mass is in cells of gas.

mod bodies;
mod buoyancy;
pub(crate) mod cpu;
mod currents;
mod flow;
mod frame;
mod gauges;
pub(crate) mod kernels;
pub(crate) mod lattice;
mod liquid_wall;
mod neural;
mod scalars;
mod schemes;
mod settings;
mod solids;
mod solver;
mod sources;
mod stages;
mod tracers;
mod window;

pub use currents::Current;
pub use frame::{History, Quantity, SmokeFrame};
pub use settings::{Fire, GasMaterial, Method, Pressure, Side, Smoke};
