//! A spectrum as the waves that fit on a few periodic tiles. Their sizes have no common multiple, so the sum never repeats.

use std::f32::consts::{PI, TAU};

use bytemuck::{Pod, Zeroable};
use glam::{IVec2, Vec2};

use super::{OpenWater, Spectrum, Waves};

/// In seconds. Frequencies are whole numbers of turns in it, so phases are exact however long a run is.
const EPOCH: f64 = 16_384.0;
const TURN: f64 = 4_294_967_296.0;
const PEAK_ENHANCEMENT: f32 = 3.3;
/// Samples along a wave: at the peak, for the shortest on a tile, and for the shortest on the last tile.
const SAMPLES: [f32; 3] = [26.0, 6.4, 3.0];
/// How long foam trails a crest, as a share of the peak's period.
const FOAM_LAG: f32 = 0.09;

/// The two waves that go either way along one wavevector. Angles are in 2⁻³² of a turn.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ModePair {
    /// Of the wavevector and of its negative, X first.
    pub places: [u32; 2],
    pub phases: [u32; 2],
    pub amplitudes: [f32; 2],
    /// The sideways motion for a unit of height, and how much that squeezes the surface.
    pub push: Vec2,
    pub fold: f32,
    /// Turns in an epoch.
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
    /// The fetch in units of `wind² / gravity`. A sea stops growing at Pierson and Moskowitz's peak.
    fn growth(&self, gravity: f32) -> f32 {
        (gravity * self.fetch / (self.wind * self.wind)).min(17_000.0)
    }

    /// In radians a second.
    pub(super) fn peak(&self, gravity: f32) -> f32 {
        22.0 * gravity / self.wind / self.growth(gravity).cbrt()
    }

    /// Variance for each unit of frequency, with Kitaigorodskii's factor for depth as Thompson and Vincent fit it.
    fn density(&self, water: &OpenWater, frequency: f32) -> f32 {
        let gravity = water.gravity;
        let peak = self.peak(water.gravity);
        let width = if frequency <= peak { 0.07 } else { 0.09 };
        let enhancement = PEAK_ENHANCEMENT.powf((-0.5 * ((frequency / peak - 1.0) / width).powi(2)).exp());
        let deep = (frequency * (water.depth / gravity).sqrt()).min(2.0);
        let shoaling = if deep <= 1.0 { 0.5 * deep * deep } else { 1.0 - 0.5 * (2.0 - deep).powi(2) };
        let tail = 0.076 * self.growth(gravity).powf(-0.22) * gravity * gravity / frequency.powi(5);
        tail * (-1.25 * (peak / frequency).powi(4)).exp() * enhancement * shoaling
    }

    /// The share for each radian of direction. `cosine` is of the angle to the wind.
    fn spreading(&self, over_peak: f32, cosine: f32) -> f32 {
        let power = (self.alignment * over_peak.powf(if over_peak < 1.0 { 5.0 } else { -2.5 }))
            .max(0.2 * self.alignment);
        ((power + 1.0 / PI) / PI).sqrt() / 2.0 * (0.5 + 0.5 * cosine).max(0.0).powf(power)
    }

    pub(super) fn cascades(&self, water: &OpenWater) -> Vec<Cascade> {
        let side = self.resolution as f32;
        let peak = self.peak(water.gravity);
        let wind = Vec2::new(self.direction.sin(), self.direction.cos());
        let mut size = self.size.unwrap_or(water.wavelength(&Waves::Spectrum(*self)) * side / SAMPLES[0]);
        let mut random = fastrand::Rng::with_seed(self.seed.into());
        let mut lowest = 0.0;
        let mut cascades = Vec::new();
        for left in (0..self.cascades).rev() {
            let reach = side / SAMPLES[if left == 0 { 2 } else { 1 }];
            let unit = TAU / size;
            let mut pairs = Vec::new();
            let place = |turns: IVec2| {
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
                let group_speed = (water.frequency(1.01 * wavenumber) - water.frequency(0.99 * wavenumber))
                    / (0.02 * wavenumber);
                let variance = self.density(water, frequency) * group_speed / wavenumber * unit * unit;
                pairs.push(ModePair {
                    places: [turns, -turns].map(place),
                    phases: [random.u32(..), random.u32(..)],
                    amplitudes: [along, -along]
                        .map(|way| (2.0 * variance * self.spreading(frequency / peak, way.dot(wind))).sqrt()),
                    push: self.choppiness * along,
                    fold: self.choppiness * wavenumber,
                    rate: (f64::from(frequency / TAU) * EPOCH).round() as u32,
                });
            }
            let foam_lag = ticks((FOAM_LAG * TAU / peak).into());
            cascades.push(Cascade { size, side: self.resolution, reach: reach as u32, foam_lag, pairs });
            lowest = unit * reach;
            size /= 0.3347 * side.sqrt();
        }
        let gain = self.height.map_or(1.0, |height| height / significant_height(&cascades).max(1e-20));
        cascades
            .iter_mut()
            .flat_map(|own| &mut own.pairs)
            .for_each(|pair| pair.amplitudes = pair.amplitudes.map(|own| gain * own));
        cascades
    }
}

pub(super) fn significant_height(cascades: &[Cascade]) -> f32 {
    let amplitudes = cascades.iter().flat_map(|own| &own.pairs).flat_map(|pair| pair.amplitudes);
    4.0 * amplitudes.map(|own| 0.5 * f64::from(own).powi(2)).sum::<f64>().sqrt() as f32
}
