//! Open water as a playback frame: the time, from which its waves follow, and the ripples in 16 bits a cell.

use glam::Vec2;
use serde::{Deserialize, Serialize};

use super::Patch;

#[derive(Clone, Serialize, Deserialize)]
pub struct WaveFrame {
    time: f64,
    patch: Option<Patch>,
    unit: f32,
    #[serde(with = "crate::bytes")]
    codes: Vec<i16>,
}

impl WaveFrame {
    pub(super) fn new(time: f64, ripples: Option<(Patch, &[f32])>) -> Self {
        let heights = ripples.map_or(&[][..], |(_, heights)| heights);
        // The bits of positive numbers sort as those do, and whole numbers' maxima vectorise.
        let most = f32::from_bits(heights.iter().map(|own| own.abs().to_bits()).max().unwrap_or(0));
        let unit = most.max(1e-20) / f32::from(i16::MAX);
        // Adding this leaves the nearest whole number in the low bits.
        let codes = heights.iter().map(|own| (own / unit + 12_582_912.0).to_bits() as i16).collect();
        Self { time, patch: ripples.map(|(patch, _)| patch), unit, codes }
    }

    pub fn time(&self) -> f64 {
        self.time
    }

    /// Of the ripples, if there are any.
    pub fn patch(&self) -> Option<Patch> {
        self.patch
    }

    /// The ripples' height in each cell, X first.
    pub fn heights(&self) -> impl Iterator<Item = f32> {
        self.codes.iter().map(|&code| self.unit * f32::from(code))
    }

    /// The same at a place along X and Z.
    pub fn ripple(&self, place: Vec2) -> f32 {
        self.patch.map_or(0.0, |patch| patch.sample(place, |at| self.unit * f32::from(self.codes[at])))
    }
}
