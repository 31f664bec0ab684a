//! The `flotsam` program: its command line and its editor.

mod cli;
mod editor;
mod farm;

pub use cli::run;
pub use editor::{Editor, Settings};
pub use flotsam_jobs::machine::GpuTrust;
