//! The waves that nothing disturbs, at any time and place.

use std::f32::consts::TAU;

use super::spectrum::{Cascade, significant_height, ticks};
use super::{OpenWater, Swell, Transform, Waves};
use crate::error::Error;
use crate::solver::Fluid;

/// Open water with its spectra worked out.
pub struct Sea {
    water: OpenWater,
    cascades: Vec<Cascade>,
}

impl Sea {
    pub fn new(water: OpenWater) -> Result<Self, Error> {
        water.check(u64::MAX)?;
        let cascades =
            |waves: &Waves| if let Waves::Spectrum(own) = waves { own.cascades(&water) } else { Vec::new() };
        Ok(Self { cascades: water.waves.iter().flat_map(cascades).collect(), water })
    }

    pub fn water(&self) -> &OpenWater {
        &self.water
    }

    /// Four times the root of the mean square of its elevation, as described.
    pub fn significant_height(&self) -> f32 {
        let square = |waves: &Waves| match waves {
            Waves::Spectrum(_) => 0.0,
            Waves::Noise(own) => own.height.powi(2),
            Waves::Gerstner(own) => 2.0 * own.height.powi(2),
        };
        (significant_height(&self.cascades).powi(2) + self.water.waves.iter().map(square).sum::<f32>()).sqrt()
    }

    /// The side of a square that holds a fair sample of its waves, in metres; 0 if it has none.
    pub fn extent(&self) -> f32 {
        let others = self.water.waves.iter().filter(|own| !matches!(own, Waves::Spectrum(_)));
        self.cascades
            .iter()
            .map(|own| own.size)
            .chain(others.map(|own| 16.0 * self.water.wavelength(own)))
            .fold(0.0, f32::max)
    }

    /// Those of its waves that have the most energy: the longest length, and the shortest period.
    pub(super) fn scales(&self) -> (f32, f32) {
        let lengths = self.water.waves.iter().map(|own| self.water.wavelength(own));
        (
            lengths.clone().fold(0.0, f32::max),
            lengths.map(|own| TAU / self.water.frequency(TAU / own)).fold(f32::INFINITY, f32::min),
        )
    }

    /// The samples in all of its tiles.
    pub fn samples(&self) -> u64 {
        self.cascades.iter().map(|own| u64::from(own.side).pow(2)).sum()
    }

    pub fn at(&self, time: f64, transform: &mut dyn Transform) -> Result<Swell, Error> {
        let terms = |waves: &Waves| match waves {
            Waves::Spectrum(_) => Vec::new(),
            Waves::Noise(own) => own.terms(&self.water, time),
            Waves::Gerstner(own) => own.terms(&self.water, time),
        };
        Ok(Swell {
            tiles: transform.tiles(&self.cascades, ticks(time))?,
            terms: self.water.waves.iter().flat_map(terms).collect(),
        })
    }
}
