//! A spectrum as the waves that fit on a few periodic tiles. Their sizes have no common multiple, so the sum never repeats.

use std::f32::consts::{PI, TAU};

use bytemuck::{Pod, Zeroable};
use glam::{IVec2, Vec2};

use super::{OpenWater, Spectrum, Waves};

/// In seconds. Frequencies are whole numbers of turns in it, so phases are exact however long a run is.
const EPOCH: f64 = 16_384.0;
/// The units of an angle in a whole turn.
const TURN: f64 = 4_294_967_296.0;
/// JONSWAP's `γ`.
const PEAK_ENHANCEMENT: f32 = 3.3;
/// JONSWAP's `σ`, below the peak and above it.
const PEAK_WIDTHS: [f32; 2] = [0.07, 0.09];
/// The dimensionless fetch at which a sea stops growing, since its peak is then about Pierson and Moskowitz's.
const FULLY_DEVELOPED_FETCH: f32 = 17_000.0;
/// The spreading's power is at least this share of that at the peak.
const MIN_ALIGNMENT_SHARE: f32 = 0.2;
/// The samples along a wave at the peak, on the first tile.
const PEAK_SAMPLES: f32 = 26.0;
/// The samples along the shortest wave on a tile, and on the last tile.
const MIN_SAMPLES: f32 = 6.4;
const LAST_MIN_SAMPLES: f32 = 3.0;
/// Each tile is smaller than the last by this times the root of its samples a side. The odd figure keeps their sizes
/// from having a common multiple.
const CASCADE_RATIO: f32 = 0.3347;
/// How long foam trails a crest, as a share of the peak's period.
const FOAM_LAG: f32 = 0.09;

/// The two waves that go either way along one wavevector. Angles are in 2⁻³² of a turn.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ModePair {
    /// Where the wavevector and its negative are in the grid, X first.
    pub indices: [u32; 2],
    pub phases: [u32; 2],
    pub amplitudes: [f32; 2],
    /// The sideways displacement for a unit of height.
    pub displacement: Vec2,
    /// How much that compresses the surface.
    pub compression: f32,
    /// The frequency, in turns an epoch.
    pub rate: u32,
}

pub struct Cascade {
    /// The tile's side, in metres and in samples.
    pub size: f32,
    pub side: u32,
    /// The highest wavenumber along an axis, in turns a tile.
    pub reach: u32,
    /// In ticks.
    pub foam_lag: u32,
    pub pairs: Vec<ModePair>,
}

/// A time in 2⁻³² of an epoch.
pub fn ticks(seconds: f64) -> u32 {
    (seconds / EPOCH * TURN).round() as i64 as u32
}

impl Spectrum {
    /// The dimensionless fetch `x = g F / U²`, for the wind speed `U`.
    fn dimensionless_fetch(&self, gravity: f32) -> f32 {
        (gravity * self.fetch / (self.wind * self.wind)).min(FULLY_DEVELOPED_FETCH)
    }

    /// `ωₚ = 22 (g / U) x^(−1/3)`, in radians a second.
    pub(super) fn peak(&self, gravity: f32) -> f32 {
        22.0 * gravity / self.wind / self.dimensionless_fetch(gravity).cbrt()
    }

    /// The variance for each unit of frequency:
    ///
    /// `S(ω) = α g² ω⁻⁵ exp(−1.25 (ωₚ / ω)⁴) γ^r Φ`, with `α = 0.076 x^(−0.22)` and `r = exp(−½ ((ω / ωₚ − 1) / σ)²)`.
    ///
    /// `Φ` is Kitaigorodskii's factor for depth, as Thompson and Vincent fit it.
    fn density(&self, water: &OpenWater, frequency: f32) -> f32 {
        let gravity = water.gravity;
        let peak = self.peak(water.gravity);
        let width = if frequency <= peak { PEAK_WIDTHS[0] } else { PEAK_WIDTHS[1] };
        let enhancement = PEAK_ENHANCEMENT.powf((-0.5 * ((frequency / peak - 1.0) / width).powi(2)).exp());
        let deep = (frequency * (water.depth / gravity).sqrt()).min(2.0);
        let shoaling = if deep <= 1.0 { 0.5 * deep * deep } else { 1.0 - 0.5 * (2.0 - deep).powi(2) };
        let tail =
            0.076 * self.dimensionless_fetch(gravity).powf(-0.22) * gravity * gravity / frequency.powi(5);
        tail * (-1.25 * (peak / frequency).powi(4)).exp() * enhancement * shoaling
    }

    /// Mitsuyasu's spreading: the share for each radian, in proportion to `cos^2s(θ / 2)`. `s` goes as `(ω / ωₚ)⁵` below
    /// the peak and as `(ω / ωₚ)^(−2.5)` above it. `cosine` is that of the angle `θ` to the wind.
    fn spreading(&self, over_peak: f32, cosine: f32) -> f32 {
        let power = (self.alignment * over_peak.powf(if over_peak < 1.0 { 5.0 } else { -2.5 }))
            .max(MIN_ALIGNMENT_SHARE * self.alignment);
        ((power + 1.0 / PI) / PI).sqrt() / 2.0 * (0.5 + 0.5 * cosine).max(0.0).powf(power)
    }

    pub(super) fn cascades(&self, water: &OpenWater) -> Vec<Cascade> {
        let side = self.resolution as f32;
        let peak = self.peak(water.gravity);
        let wind = Vec2::new(self.direction.sin(), self.direction.cos());
        let mut size = self.size.unwrap_or(water.wavelength(&Waves::Spectrum(*self)) * side / PEAK_SAMPLES);
        let mut random = fastrand::Rng::with_seed(self.seed.into());
        let mut lowest = 0.0;
        let mut cascades = Vec::new();
        for left in (0..self.cascades).rev() {
            let reach = side / if left == 0 { LAST_MIN_SAMPLES } else { MIN_SAMPLES };
            let unit = TAU / size;
            let mut pairs = Vec::new();
            let index = |turns: IVec2| {
                turns.rem_euclid(IVec2::splat(side as i32)).dot(IVec2::new(1, side as i32)) as u32
            };
            let half_plane = (0..=reach as i32).flat_map(|z| {
                (if z == 0 { 1 } else { -reach as i32 }..=reach as i32).map(move |x| IVec2::new(x, z))
            });
            for turns in half_plane {
                let along = turns.as_vec2().normalize();
                let wavenumber = unit * turns.as_vec2().length();
                if wavenumber <= lowest || wavenumber > unit * reach {
                    continue;
                }
                let frequency = water.frequency(wavenumber);
                // `dω/dk`, by a central difference.
                let group_speed = (water.frequency(1.01 * wavenumber) - water.frequency(0.99 * wavenumber))
                    / (0.02 * wavenumber);
                let variance = self.density(water, frequency) * group_speed / wavenumber * unit * unit;
                pairs.push(ModePair {
                    indices: [turns, -turns].map(index),
                    phases: [random.u32(..), random.u32(..)],
                    amplitudes: [along, -along]
                        .map(|way| (2.0 * variance * self.spreading(frequency / peak, way.dot(wind))).sqrt()),
                    displacement: self.choppiness * along,
                    compression: self.choppiness * wavenumber,
                    rate: (f64::from(frequency / TAU) * EPOCH).round() as u32,
                });
            }
            let foam_lag = ticks((FOAM_LAG * TAU / peak).into());
            cascades.push(Cascade { size, side: self.resolution, reach: reach as u32, foam_lag, pairs });
            lowest = unit * reach;
            size /= CASCADE_RATIO * side.sqrt();
        }
        let gain = self.height.map_or(1.0, |height| height / significant_height(&cascades).max(1e-20));
        for pair in cascades.iter_mut().flat_map(|cascade| &mut cascade.pairs) {
            pair.amplitudes = pair.amplitudes.map(|amplitude| gain * amplitude);
        }
        cascades
    }
}

pub(super) fn significant_height(cascades: &[Cascade]) -> f32 {
    let amplitudes = cascades.iter().flat_map(|cascade| &cascade.pairs).flat_map(|pair| pair.amplitudes);
    4.0 * amplitudes.map(|amplitude| 0.5 * f64::from(amplitude).powi(2)).sum::<f64>().sqrt() as f32
}
