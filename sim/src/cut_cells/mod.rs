//! Bodies as a sparse grid sees them: the share of each face and cell that they leave open.

mod boundary;
mod cut_tile;
mod half_cells;
mod obstacle;

pub(crate) use boundary::{Boundary, StaticCuts};
pub(crate) use cut_tile::CutTile;
pub(crate) use obstacle::SubgridBody;
pub use obstacle::{Obstacle, WallModel};
