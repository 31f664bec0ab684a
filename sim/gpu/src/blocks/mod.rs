//! Building blocks for any solver: scan, sort, sparse grids, multigrid and conjugate gradients, and bodies
//! as distances. Reductions are functions that kernels call, in `reduce.wgsl` and `grid_sum.wgsl`.

pub(crate) mod bottom;
pub(crate) mod domain;
pub(crate) mod force_fields;
pub(crate) mod multigrid;
pub(crate) mod poisson;
pub(crate) mod scan;
pub(crate) mod solids;
pub(crate) mod sort;
pub(crate) mod tiles;
