//! The waves that nothing disturbs, at any time and place.

use std::f32::consts::TAU;

use super::spectrum::{Cascade, significant_height, ticks};
use super::{OpenWater, Swell, Transform, Waves};
use crate::error::Error;
use crate::solver::Fluid;

/// A square this many wavelengths wide holds a fair sample of waves that have no tile.
const SAMPLE_WAVELENGTHS: f32 = 16.0;

/// Open water with its spectra worked out.
pub struct Sea {
    water: OpenWater,
    cascades: Vec<Cascade>,
}

impl Sea {
    pub fn new(water: OpenWater) -> Result<Self, Error> {
        water.check(u64::MAX)?;
        let cascades = |waves: &Waves| {
            if let Waves::Spectrum(spectrum) = waves { spectrum.cascades(&water) } else { Vec::new() }
        };
        Ok(Self { cascades: water.waves.iter().flat_map(cascades).collect(), water })
    }

    pub fn water(&self) -> &OpenWater {
        &self.water
    }

    /// Four times the root of the mean square of its elevation, as described.
    pub fn significant_height(&self) -> f32 {
        let square = |waves: &Waves| match waves {
            Waves::Spectrum(_) => 0.0,
            Waves::Noise(noise) => noise.height.powi(2),
            Waves::Gerstner(gerstner) => 2.0 * gerstner.height.powi(2),
        };
        (significant_height(&self.cascades).powi(2) + self.water.waves.iter().map(square).sum::<f32>()).sqrt()
    }

    /// The side of a square that holds a fair sample of its waves, in metres; 0 if it has none.
    pub fn extent(&self) -> f32 {
        let others = self.water.waves.iter().filter(|waves| !matches!(waves, Waves::Spectrum(_)));
        self.cascades
            .iter()
            .map(|cascade| cascade.size)
            .chain(others.map(|waves| SAMPLE_WAVELENGTHS * self.water.wavelength(waves)))
            .fold(0.0, f32::max)
    }

    /// The peak wavelength of each kind of its waves.
    fn wavelengths(&self) -> impl Iterator<Item = f32> {
        self.water.waves.iter().map(|waves| self.water.wavelength(waves))
    }

    /// The longest of the peak wavelengths, in metres.
    pub(super) fn longest_wavelength(&self) -> f32 {
        self.wavelengths().fold(0.0, f32::max)
    }

    /// The shortest of the peak periods, in seconds.
    pub(super) fn shortest_period(&self) -> f32 {
        self.wavelengths()
            .map(|length| TAU / self.water.frequency(TAU / length))
            .fold(f32::INFINITY, f32::min)
    }

    /// The samples in all of its tiles.
    pub fn samples(&self) -> u64 {
        self.cascades.iter().map(|cascade| u64::from(cascade.side).pow(2)).sum()
    }

    pub fn at(&self, time: f64, transform: &mut dyn Transform) -> Result<Swell, Error> {
        let terms = |waves: &Waves| match waves {
            Waves::Spectrum(_) => Vec::new(),
            Waves::Noise(noise) => noise.terms(&self.water, time),
            Waves::Gerstner(gerstner) => gerstner.terms(&self.water, time),
        };
        Ok(Swell {
            tiles: transform.tiles(&self.cascades, ticks(time))?,
            terms: self.water.waves.iter().flat_map(terms).collect(),
        })
    }
}
