//! Smoke, heat and fire on a staggered grid that covers the part of its tank where something happens.
//! `docs/methods/smoke.md` describes the methods.
//!
//! Inside this module lengths are in cells, and a mass is in cells of gas.

mod active;
mod bodies;
mod buoyancy;
mod channel;
mod checkpoint;
mod costs;
pub(crate) mod cpu;
mod currents;
mod cuts;
mod far_field;
mod far_sides;
mod flow;
mod footprint;
mod frame;
mod gauges;
mod hyperviscosity;
pub(crate) mod kernels;
pub(crate) mod lattice;
mod liquid_wall;
mod mapped_scalars;
mod neural;
mod pace;
mod pockets;
mod regions;
mod regrid;
mod scalars;
mod schemes;
mod settings;
mod silhouette;
mod solids;
mod solver;
mod sources;
mod stages;
mod tracers;
mod transport;
mod viscosity;
mod window;

pub use currents::Current;
pub use frame::{History, Quantity, SmokeFrame};
pub use settings::{Fire, GasMaterial, Method, Pressure, Side, Smoke};
