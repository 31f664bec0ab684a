//! Baking, rendering, exporting and wedging a project, with no window and no command line.

pub mod export;
pub mod film;
pub mod gate;
pub mod machine;
pub mod names;
pub mod packing;
pub mod probes;
pub mod product;
pub mod selftest;
pub mod shot;
pub mod study;
pub mod system_fonts;
pub mod units;

/// Set when the process is asked to stop.
pub static INTERRUPTED: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
