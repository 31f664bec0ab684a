//! The `flotsam` program: its command line and its editor.

mod cli;
mod editor;
mod film;
mod machine;
mod outputs;
mod shot;
mod units;

pub use cli::run;
pub use editor::{Editor, Settings};
