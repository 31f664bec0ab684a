//! Waves that are worked out at each point: Gerstner's, and layers of noise. The renderer has a twin of [`Term::at`].

use std::f32::consts::TAU;

use glam::{DVec2, UVec2, Vec2, Vec3};

use super::{Gerstner, Noise, OpenWater};

/// The root of the mean square of `noise`, and the cells after which it repeats.
const NOISE_RMS: f32 = 0.1761;
const NOISE_PERIOD: f64 = 256.0;
/// Of each Gerstner wave, and of each octave, as a share of the one before.
const SHORTER: [f32; 2] = [0.73, 0.47];

/// One of them at one instant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    /// Its angle is `vector · place + phase`. `push` is the amplitude of its sideways motion.
    Wave { vector: Vec2, phase: f32, amplitude: f32, push: f32 },
    /// A place is in the noise's cell `vector × place + offset`, as complex numbers.
    Noise { vector: Vec2, offset: Vec2, amplitude: f32 },
}

impl Term {
    /// How far it moves the water from its place of rest.
    #[inline]
    pub(super) fn at(self, rest: Vec2) -> Vec3 {
        match self {
            Self::Wave { vector, phase, amplitude, push } => {
                let (sin, cos) = (vector.dot(rest) + phase).sin_cos();
                let aside = -push * sin * vector.normalize_or_zero();
                Vec3::new(aside.x, amplitude * cos, aside.y)
            }
            Self::Noise { vector, offset, amplitude } => {
                amplitude * noise(vector.rotate(rest) + offset) * Vec3::Y
            }
        }
    }
}

/// Perlin's gradient noise, with his quintic fade.
fn noise(place: Vec2) -> f32 {
    let low = place.floor();
    let along = place - low;
    let corner = |step: Vec2| {
        let cell = (low + step).as_ivec2().as_uvec2() & 255;
        let mixed = cell.x.wrapping_mul(0x9e37_79b1) ^ cell.y.wrapping_mul(0x85eb_ca77);
        let hash = (mixed ^ (mixed >> 15)).wrapping_mul(0x2c1b_3c6d);
        ((UVec2::new(hash >> 16, hash >> 24) & 255).as_vec2() / 127.5 - 1.0).dot(along - step)
    };
    let fade = along * along * along * (along * (6.0 * along - 15.0) + 10.0);
    let [near, far] =
        [Vec2::ZERO, Vec2::Y].map(|step| corner(step) + fade.x * (corner(step + Vec2::X) - corner(step)));
    near + fade.y * (far - near)
}

/// Shares that fall by `ratio`, and whose squares sum to 1.
fn shares(count: u32, ratio: f32) -> impl Iterator<Item = (i32, f32)> {
    let norm = (0..count as i32).map(|number| ratio.powi(2 * number)).sum::<f32>().sqrt();
    (0..count as i32).map(move |number| (number, ratio.powi(number) / norm))
}

impl Gerstner {
    pub(super) fn terms(&self, water: &OpenWater, time: f64) -> Vec<Term> {
        let mut random = fastrand::Rng::with_seed(self.seed.into());
        // All are equally steep. Together they must not turn the surface over.
        let first = shares(self.count, SHORTER[0]).next().map_or(0.0, |(_, share)| share);
        let choppiness =
            self.choppiness.min(self.wavelength / (TAU * 0.5 * self.height * first * self.count as f32));
        let term = |(number, share): (i32, f32)| {
            let wavenumber = TAU / (self.wavelength * SHORTER[0].powi(number));
            let side = [-1.0, 1.0][number as usize % 2];
            let turn =
                self.direction + f32::from(number > 0) * side * self.spread * (0.25 + 0.75 * random.f32());
            let start = f64::from(number > 0 || self.seed > 0) * random.f64();
            let phase = TAU * (start - f64::from(water.frequency(wavenumber) / TAU) * time).fract() as f32;
            let amplitude = 0.5 * self.height * share;
            Term::Wave {
                vector: wavenumber * Vec2::new(turn.sin(), turn.cos()),
                phase,
                amplitude,
                push: choppiness * amplitude,
            }
        };
        shares(self.count, SHORTER[0]).map(term).collect()
    }
}

impl Noise {
    /// An octave is two layers that drift across each other, so that it changes and does not just slide.
    pub(super) fn terms(&self, water: &OpenWater, time: f64) -> Vec<Term> {
        let mut random = fastrand::Rng::with_seed(self.seed.into());
        let octave = |(number, share): (i32, f32)| {
            // A crest and a trough take about two cells.
            let cell = 0.5 * self.wavelength * SHORTER[1].powi(number);
            let way = TAU * random.f32();
            let cells_a_second = 2.0 * self.speed * water.frequency(0.5 * TAU / cell) / TAU;
            [0.0, 0.9].map(|turn| {
                let drift = DVec2::from_angle((-2.5 * turn + 0.3).into()) * f64::from(cells_a_second) * time;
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
