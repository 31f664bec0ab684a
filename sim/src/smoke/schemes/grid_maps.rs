//! What maps on the grid keep between resets.

use super::{Archive, ArchiveReader};
use crate::error::Error;
use crate::smoke::kernels::{Kernels, MAP_ENTRY_LENGTH, Order, Vector, VectorKernels};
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

pub(super) struct StoredStep<K: Kernels> {
    pub dt: f32,
    /// At its middle.
    pub velocity: Vector<K>,
}

/// The steps since a map began.
pub(super) struct StepHistory<K: Kernels>(pub Vec<StoredStep<K>>);

impl<K: Kernels> Default for StepHistory<K> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Kernels> StepHistory<K> {
    pub fn march_back(self, kernels: &mut K, map: &mut [K::Field]) {
        for stored in self.0.into_iter().rev() {
            kernels.march(map, &stored.velocity, -stored.dt, Order::Second);
        }
    }

    pub fn save(&self, kernels: &mut K, archive: &mut Archive) -> Result<(), Error> {
        archive.array(&self.0.iter().map(|stored| stored.dt).collect::<Vec<_>>());
        archive.fields(kernels, self.0.iter().flat_map(|stored| &stored.velocity))
    }

    pub fn restore(kernels: &mut K, reader: &mut ArchiveReader) -> Result<Self, Error> {
        let times = reader.next_array()?;
        let stored = |dt: f32| Ok(StoredStep { dt, velocity: reader.vector(kernels, 1)? });
        times.into_iter().map(stored).collect::<Result<_, _>>().map(Self)
    }
}
