//! What the world's guard needs to know of a liquid's energy.

use glam::DVec3;

use crate::emit::Ledger;

/// A liquid at one instant, in SI units.
#[derive(Clone, Copy, Debug, Default)]
pub struct Energy {
    pub mass: f64,
    /// Of its mass.
    pub centre: DVec3,
    pub kinetic: f64,
    pub ledger: Ledger,
    /// The highest that any of it has.
    pub surface_tension: f32,
}
