//! How any fluid and the bodies push each other. The manual's notes on coupling describe the methods, and their
//! departures from the papers.

pub(crate) mod drift;
mod island;
pub(crate) mod iterated;
mod link;
mod mobility;
mod monolithic;
mod movers;
mod scale;
pub(crate) mod sphere;

pub(crate) use island::{CoupledIsland, WetMember};
pub use link::{Coupling, CouplingMethod, Link, LinkedBody};
pub(crate) use mobility::FluidSystem;
pub use mobility::{MobilityBlock, SolveResult};
pub(crate) use movers::{Mover, Movers};
pub(crate) use scale::Scale;
