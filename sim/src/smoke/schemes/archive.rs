//! Arrays of numbers on their way into a checkpoint and out of one.

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::smoke::kernels::{Kernels, Vector};
use crate::smoke::lattice::Lattice;

#[derive(Clone, Serialize, Deserialize)]
struct Array(#[serde(with = "crate::bytes")] Vec<f32>);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Archive(Vec<Array>);

impl Archive {
    pub fn array(&mut self, values: &[f32]) {
        self.0.push(Array(values.to_vec()));
    }

    pub fn fields<'a, K: Kernels>(
        &mut self,
        kernels: &mut K,
        fields: impl IntoIterator<Item = &'a K::Field>,
    ) -> Result<(), Error> {
        fields.into_iter().try_for_each(|field| kernels.read(field, |values| self.array(values)))
    }
}

/// Gives an archive's arrays back in the order that they went in.
pub struct ArchiveReader {
    arrays: std::vec::IntoIter<Array>,
    pub lattice: Lattice,
}

impl ArchiveReader {
    pub fn new(archive: Archive, lattice: Lattice) -> Self {
        Self { arrays: archive.0.into_iter(), lattice }
    }

    pub fn is_empty(&self) -> bool {
        self.arrays.len() == 0
    }

    /// The next array, whatever its length.
    pub fn next_array(&mut self) -> Result<Vec<f32>, Error> {
        self.arrays.next().map(|array| array.0).ok_or(Error::ForeignCheckpoint)
    }

    pub fn array(&mut self, length: usize) -> Result<Vec<f32>, Error> {
        Some(self.next_array()?).filter(|values| values.len() == length).ok_or(Error::ForeignCheckpoint)
    }

    /// With `per_face` numbers for a face.
    pub fn vector<K: Kernels>(&mut self, kernels: &mut K, per_face: usize) -> Result<Vector<K>, Error> {
        self.lattice.axes().map(|_| Ok(kernels.upload(self.array(per_face * self.lattice.length)?))).collect()
    }
}
