//! Sparse staggered grids, and the Poisson solver that works on them.
//!
//! Lengths here are in cells. A cell stores its centre's value and those of its three low faces.

mod conjugate_gradient;
pub(crate) mod domain;
mod field;
mod mask;
mod multigrid;
mod poisson;
mod sealed;
mod tiles;

pub(crate) use conjugate_gradient::{ConjugateGradient, Limits, Matrix, Space, Unknowns};
pub(crate) use domain::Domain;
pub(crate) use field::{Around, BLOCK, BLOCK_EDGE, Field, block_index};
pub use mask::Mask;
pub(crate) use multigrid::Seam;
pub(crate) use poisson::Poisson;
pub(crate) use tiles::{EDGE, SLOTS, Tiles, in_slabs, keys_between, slot_of, slot_offset};
