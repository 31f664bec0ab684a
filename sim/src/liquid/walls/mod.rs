//! A grid liquid at [thin walls](crate::walls), on the CPU.

mod collide;
mod friction;
mod terms;
mod transfer;

pub(super) use collide::keep_sides;
pub(super) use friction::Friction;
pub use terms::{AttachedLiquid, WallReading};
pub(super) use terms::{LEVEL_SHEET, add_rows, attached_liquid, slip_flux};
pub(super) use transfer::{SidedFlow, extend_within_sides};
