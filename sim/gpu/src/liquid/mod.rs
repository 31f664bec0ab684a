//! The FLIP step on a device. Each stage is the twin of one in `flotsam-sim`.

pub(crate) mod air;
pub(crate) mod backend;
pub(crate) mod body_terms;
mod demand;
mod fields;
pub(crate) mod forces;
pub(crate) mod frame;
pub(crate) mod inflow;
pub(crate) mod openings;
pub(crate) mod particles;
pub(crate) mod stages;
mod stress;

pub use demand::Demand;
