//! The `flotsam` program: its command line and its editor.

mod cli;
mod editor;
mod export;
mod farm;
mod film;
mod gate;
mod machine;
mod names;
mod packing;
mod probes;
mod product;
mod selftest;
mod shot;
mod study;
mod system_fonts;
mod units;

pub use cli::run;
pub use editor::{Editor, Settings};
pub use machine::GpuTrust;
