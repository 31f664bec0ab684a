//! Thin walls: the account of which faces and particles a surface parts.
//!
//! A wall that is thinner than a cell slips between a grid's nodes, so cut cells cannot hold it. Here it keeps its own
//! triangles. It closes each face whose *link*, the line between the two centres, crosses it (Guendelman, Selle, Losasso and
//! Fedkiw 2005). A particle trades only with the centres on its own side (Hu et al. 2018). The places where links cross then
//! give each cell its true volume.

mod anchors;
mod listing;
mod nook;
mod parted_tile;
mod parting;
mod siding;
mod wall;

pub use listing::{WallCell, WallLister};
pub(crate) use nook::{Layers, Nook};
pub(crate) use parted_tile::PartedTile;
pub use parted_tile::Side;
pub(crate) use parting::{Parting, StaticPartings, WallFace};
pub(crate) use siding::{SidedBucket, Siding, Sidings};
pub(crate) use wall::{Contact, Wall, blocks};
