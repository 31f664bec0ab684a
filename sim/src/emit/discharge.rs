//! The account of what an inflow gave off, for its supply and for its parent's recoil.

use glam::Vec3;

use crate::rigid::Wrench;

/// What one inflow gave off in one substep.
#[derive(Clone, Copy, Debug)]
pub struct Discharge {
    /// Among its fluid's.
    pub inflow: usize,
    /// Where the inflow is at the substep's end.
    pub origin: Vec3,
    /// In m³.
    pub volume: f64,
    /// The volume times its velocity relative to the inflow, and the moment of that about `origin`.
    pub flux: Wrench,
}

impl Discharge {
    /// Of nothing yet.
    pub fn new(inflow: usize, origin: Vec3) -> Self {
        Self { inflow, origin, volume: 0.0, flux: Wrench::default() }
    }

    /// Counts `volume` m³ that leave `point` with a `velocity` relative to the inflow.
    pub fn add(&mut self, volume: f64, point: Vec3, velocity: Vec3) {
        self.volume += volume;
        self.flux = self.flux.plus(volume as f32, Wrench::at(point - self.origin, velocity));
    }
}
