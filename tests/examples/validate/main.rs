//! Runs the validation scenes at full size, and writes their pages of the manual.

mod matrix;
mod plot;
mod published;
mod runs;
mod scenes;
mod sweeps;

use std::error::Error;
use std::path::PathBuf;

use clap::Parser;
use published::Published;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Writes docs/methods/validation.md, which describes the four files of published data.
#[derive(Parser)]
struct Arguments {
    martin_moyce: String,
    greenhow_lin: String,
    ten_cate: String,
    ghia: String,
    /// Writes docs/methods/sweeps.md instead, and fails if a limit is missed.
    #[arg(long, conflicts_with_all = ["keep", "minutes"])]
    sweeps: bool,
    /// Keeps each run in this folder, and reuses those that are there. Empty it when a solver or a scene changes.
    #[arg(long)]
    keep: Option<PathBuf>,
    /// Gives up a run that takes longer than this.
    #[arg(long)]
    minutes: Option<f64>,
}

fn main() -> Outcome {
    let Arguments { martin_moyce, greenhow_lin, ten_cate, ghia, sweeps, keep, minutes } = Arguments::parse();
    let published = Published::read(&[martin_moyce, greenhow_lin, ten_cate, ghia])?;
    if sweeps {
        return if sweeps::write(&published)? { Ok(()) } else { Err("a limit was missed".into()) };
    }
    matrix::write(&scenes::all(&published)?, &runs::Runs { keep, minutes })
}
