//! What the two methods with maps on the grid keep between resets.

use super::{Archive, Shelf};
use crate::error::Error;
use crate::smoke::kernels::{Kernels, Vector, Vectors};
use crate::smoke::lattice::Kind;

/// The numbers that a map has for a face.
const ENTRY: usize = 6;

pub(super) struct Origin<K: Kernels> {
    /// The velocity at the last reset, and the path integrals of all that has acted since.
    impulse: Vector<K>,
    pub forward: Vector<K>,
}

impl<K: Kernels> Origin<K> {
    pub fn new(kernels: &mut K, velocity: &[K::Field]) -> Self {
        Self { impulse: kernels.copies(velocity), forward: kernels.identity() }
    }

    /// Counts `share` of a change of velocity, which acts where the forward map now is.
    pub fn gain(&mut self, kernels: &mut K, change: &[K::Field], share: f32) {
        let pulled = kernels.pull(&self.forward, change, Kind::Change);
        kernels.mix_all(&mut self.impulse, 1.0, &pulled, share);
    }

    /// The impulse now. Half of what it loses on the way here and back again is made up for (BFECC).
    pub fn bring(&self, kernels: &mut K, backward: &[K::Field]) -> Vector<K> {
        let mut impulse = kernels.pull(backward, &self.impulse, Kind::Velocity);
        let mut error = kernels.pull(&self.forward, &impulse, Kind::Velocity);
        kernels.mix_all(&mut error, 0.5, &self.impulse, -0.5);
        kernels.close_all(&mut error, Kind::Change);
        let error = kernels.pull(backward, &error, Kind::Change);
        kernels.correct(&mut impulse, &error);
        impulse
    }

    pub fn save(&self, kernels: &mut K, archive: &mut Archive) -> Result<(), Error> {
        archive.fields(kernels, self.impulse.iter().chain(&self.forward))
    }

    pub fn restore(kernels: &mut K, shelf: &mut Shelf) -> Result<Self, Error> {
        Ok(Self { impulse: shelf.vector(kernels, 1)?, forward: shelf.vector(kernels, ENTRY)? })
    }
}
