//! Waves that are worked out at each point: Gerstner's, and layers of noise.

use std::f32::consts::TAU;

use flotsam_core::waves::Term;
use glam::{DVec2, Vec2};

use super::{Gerstner, Noise, OpenWater};

/// The root of the mean square of a term's noise, and the cells after which it repeats.
const NOISE_RMS: f32 = 0.1761;
const NOISE_PERIOD: f64 = 256.0;
/// The length of each Gerstner wave, and of each octave of noise, as a share of the one before.
const GERSTNER_RATIO: f32 = 0.73;
const OCTAVE_RATIO: f32 = 0.47;
/// A later Gerstner wave turns by at least this share of the spread.
const MIN_TURN: f32 = 0.25;
/// In radians: how far an octave's second layer is turned from its first.
const LAYER_TURN: f32 = 0.9;
/// In its own axes a layer drifts at this angle in radians, less `DRIFT_TURN` times its turn. So the two cross.
const DRIFT_ANGLE: f32 = 0.3;
const DRIFT_TURN: f32 = 2.5;

/// Shares that fall by `ratio`, and whose squares sum to 1.
fn shares(count: u32, ratio: f32) -> impl Iterator<Item = (i32, f32)> {
    let norm = (0..count as i32).map(|number| ratio.powi(2 * number)).sum::<f32>().sqrt();
    (0..count as i32).map(move |number| (number, ratio.powi(number) / norm))
}

impl Gerstner {
    pub(super) fn terms(&self, water: &OpenWater, time: f64) -> Vec<Term> {
        let mut random = fastrand::Rng::with_seed(self.seed.into());
        // All are equally steep. Together they must not turn the surface over.
        let first = shares(self.count, GERSTNER_RATIO).next().map_or(0.0, |(_, share)| share);
        let choppiness =
            self.choppiness.min(self.wavelength / (TAU * 0.5 * self.height * first * self.count as f32));
        let term = |(number, share): (i32, f32)| {
            let wavenumber = TAU / (self.wavelength * GERSTNER_RATIO.powi(number));
            // The first wave goes in the given direction, and the others to each side in turn.
            let side = if number == 0 {
                0.0
            } else if number % 2 == 0 {
                -1.0
            } else {
                1.0
            };
            let turn = self.direction + side * self.spread * (MIN_TURN + (1.0 - MIN_TURN) * random.f32());
            let random_start = random.f64();
            let start = if number > 0 || self.seed > 0 { random_start } else { 0.0 };
            let phase = TAU * (start - f64::from(water.frequency(wavenumber) / TAU) * time).fract() as f32;
            let amplitude = 0.5 * self.height * share;
            Term::Wave {
                vector: wavenumber * Vec2::new(turn.sin(), turn.cos()),
                phase,
                amplitude,
                push: choppiness * amplitude,
            }
        };
        shares(self.count, GERSTNER_RATIO).map(term).collect()
    }
}

impl Noise {
    /// An octave is two layers that drift across each other, so that it changes and does not just slide.
    pub(super) fn terms(&self, water: &OpenWater, time: f64) -> Vec<Term> {
        let mut random = fastrand::Rng::with_seed(self.seed.into());
        let octave = |(number, share): (i32, f32)| {
            // A crest and a trough take about two cells.
            let cell = 0.5 * self.wavelength * OCTAVE_RATIO.powi(number);
            let way = TAU * random.f32();
            let cells_a_second = 2.0 * self.speed * water.frequency(0.5 * TAU / cell) / TAU;
            [0.0, LAYER_TURN].map(|turn| {
                let drift = DVec2::from_angle((-DRIFT_TURN * turn + DRIFT_ANGLE).into())
                    * f64::from(cells_a_second)
                    * time;
                let offset = (NOISE_PERIOD * DVec2::new(random.f64(), random.f64()) + drift)
                    .rem_euclid(DVec2::splat(NOISE_PERIOD));
                let amplitude = 0.25 * self.height * share / (NOISE_RMS * 2f32.sqrt());
                Term::Noise {
                    vector: Vec2::from_angle(way + turn) / cell,
                    offset: offset.as_vec2(),
                    amplitude,
                }
            })
        };
        shares(self.octaves, self.gain).flat_map(octave).collect()
    }
}
