//! Open water: waves that reach the horizon, a patch of ripples, and the bodies on them.
//! `docs/methods/open-water.md` has the methods.

mod bed;
mod field;
pub(crate) mod fourier;
mod frame;
mod hull;
mod immersion;
mod keyframes;
mod rain;
mod ripple_field;
pub(crate) mod ripples;
mod sea;
mod settings;
mod solver;
pub(crate) mod spectrum;
mod stages;
mod terms;
mod wake;

pub use flotsam_core::waves::{Patch, Swell, Term, Tile};
pub use fourier::{Fourier, Transform};
pub use frame::WaveFrame;
pub use ripples::CellHeight;
pub use sea::Sea;
pub use settings::{Gerstner, Noise, OpenWater, Ripples, Spectrum, Waves};
