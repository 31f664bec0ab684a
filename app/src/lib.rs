//! The `flotsam` program: its command line and its editor.

mod cli;
mod editor;
mod farm;

use flotsam_jobs::{
    export, film, gate, machine, names, packing, product, selftest, shot, system_fonts, units,
};

pub use cli::run;
pub use editor::{Editor, Settings};
pub use machine::GpuTrust;
