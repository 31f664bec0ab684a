//! Open water: waves that reach the horizon, a patch of ripples, and the bodies on them. `docs/open-water.md` has the methods.

mod bed;
pub(crate) mod fourier;
mod frame;
mod hull;
mod rain;
pub(crate) mod ripples;
mod sea;
mod settings;
mod solver;
pub(crate) mod spectrum;
mod terms;
mod wake;

pub use fourier::{Fourier, Tile, Transform};
pub use frame::WaveFrame;
pub use ripples::Patch;
pub use sea::{Sea, Swell};
pub use settings::{Gerstner, Noise, OpenWater, Ripples, Spectrum, Waves};
pub(crate) use solver::{Solver, State};
pub use terms::Term;
