//! What the two methods with maps on the grid keep between resets.

use super::{Archive, ArchiveReader};
use crate::error::Error;
use crate::smoke::kernels::{Kernels, MAP_ENTRY_LENGTH, Vector, VectorKernels};
use crate::smoke::lattice::Kind;

/// The start of a flow map: the impulse there, and the forward map from there.
pub(super) struct MapOrigin<K: Kernels> {
    /// The velocity at the last reset, and the path integrals of all that has acted since.
    impulse: Vector<K>,
    pub forward: Vector<K>,
}

impl<K: Kernels> MapOrigin<K> {
    pub fn new(kernels: &mut K, velocity: &[K::Field]) -> Self {
        Self { impulse: kernels.copy_all(velocity), forward: kernels.identity_map() }
    }

    /// Adds to the path integral: `m₀ += weight Fᵀ change(φ)`, for the forward map `φ` and its Jacobian `F`.
    pub fn accumulate(&mut self, kernels: &mut K, change: &[K::Field], weight: f32) {
        let pulled = kernels.pull_back(&self.forward, change, Kind::Increment);
        kernels.scale_add_all(&mut self.impulse, 1.0, &pulled, weight);
    }

    /// The impulse now: `m = Tᵀ m₀(ψ)`, for the backward map `ψ` and its Jacobian `T`. Half of the error of
    /// the round trip is subtracted, which is back-and-forth error compensation (BFECC).
    pub fn current_impulse(&self, kernels: &mut K, backward: &[K::Field]) -> Vector<K> {
        let mut impulse = kernels.pull_back(backward, &self.impulse, Kind::Velocity);
        let mut error = kernels.pull_back(&self.forward, &impulse, Kind::Velocity);
        kernels.scale_add_all(&mut error, 0.5, &self.impulse, -0.5);
        kernels.fill_all_ghosts(&mut error, Kind::Increment);
        let error = kernels.pull_back(backward, &error, Kind::Increment);
        kernels.subtract_error(&mut impulse, &error);
        impulse
    }

    pub fn save(&self, kernels: &mut K, archive: &mut Archive) -> Result<(), Error> {
        archive.fields(kernels, self.impulse.iter().chain(&self.forward))
    }

    pub fn restore(kernels: &mut K, reader: &mut ArchiveReader) -> Result<Self, Error> {
        Ok(Self { impulse: reader.vector(kernels, 1)?, forward: reader.vector(kernels, MAP_ENTRY_LENGTH)? })
    }
}
