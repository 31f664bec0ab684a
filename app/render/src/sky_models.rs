//! The radiance of the procedural skies. They are made to look right, and are no measured models.

use glam::{Vec2, Vec3, Vec3Swizzles, vec2, vec3};

/// The optical depths of clean air straight up, for red, green and blue.
const RAYLEIGH_DEPTH: Vec3 = vec3(0.045, 0.105, 0.26);
/// The optical depth of the aerosols straight up: with no haze, and what the thickest haze adds.
const CLEAR_MIE_DEPTH: f32 = 0.004;
const HAZE_MIE_DEPTH: f32 = 0.25;
/// Henyey and Greenstein's g for the aerosols.
const MIE_ANISOTROPY: f32 = 0.65;
/// The air mass is 1 / (sine of the elevation + this), which keeps it finite at the horizon.
const HORIZON_SOFTENING: f32 = 0.08;
/// The share of the sun's optical depth that lies above where its light is scattered, at the horizon.
const SUN_PATH_SHARE: f32 = 0.35;
const SKY_GAIN: f32 = 1.3;
/// What the sky is multiplied by under the horizon.
const GROUND_ALBEDO: Vec3 = vec3(0.3, 0.29, 0.26);

/// The cloud layer's height, in cells of its noise.
const CLOUD_HEIGHT: f32 = 1.6;
/// A cloud's density is the noise, plus `CLOUD_COVER` times the cloudiness, less `CLOUD_THRESHOLD`.
const CLOUD_COVER: f32 = 0.75;
const CLOUD_THRESHOLD: f32 = 0.42;
/// In cells: how far towards the sun a cloud looks for its own shadow.
const CLOUD_SHADOW_STEP: f32 = 0.15;
/// The optical depth of a cloud of density 1.
const CLOUD_EXTINCTION: f32 = 3.2;
/// The radiance of a cloud's shaded side, and the gain of its lit side.
const CLOUD_SHADE: Vec3 = vec3(0.06, 0.07, 0.09);
const CLOUD_GAIN: f32 = 1.35;
const OVERCAST_TINT: Vec3 = vec3(0.85, 0.92, 1.0);
const CLOUD_OCTAVES: usize = 6;
/// Each octave's cells are the last one's times this, as complex numbers, and it has this share of its
/// amplitude.
const OCTAVE_STEP: Vec2 = vec2(1.7, 1.2);
const OCTAVE_GAIN: f32 = 0.52;

/// The studio's bands have this colour and this radiance.
const SOFTBOX_COLOUR: Vec3 = vec3(0.92, 0.96, 1.0);
const SOFTBOX_GAIN: f32 = 2.6;
/// The irradiance of the studio on a surface that faces up.
const STUDIO_TOP_LIGHT: Vec3 = vec3(0.44, 0.47, 0.51);

fn smoothstep(low: f32, high: f32, value: f32) -> f32 {
    let t = ((value - low) / (high - low)).clamp(0.0, 1.0);
    t * t * (3.0 - 2.0 * t)
}

/// The backdrop's colour all round, and bright bands above, which give water its shape.
pub(crate) fn studio(direction: Vec3, backdrop: Vec3) -> Vec3 {
    let band = smoothstep(0.45, 0.55, direction.y) - 0.6 * smoothstep(0.75, 0.85, direction.y);
    1.2 * backdrop + SOFTBOX_COLOUR * (0.55 * smoothstep(-0.1, 0.5, direction.y) + SOFTBOX_GAIN * band)
}

/// The studio's bands are there to be reflected, and would drown the sun's shadows if they lit as brightly.
pub(crate) fn studio_ambient_cube(backdrop: Vec3) -> [Vec3; 6] {
    let from_below = 0.16 + 0.5 * backdrop;
    [0.5, 0.5, 1.0, 0.0, 0.5, 0.5].map(|upward| from_below.lerp(STUDIO_TOP_LIGHT, upward))
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Daylight {
    /// The direction to the sun.
    pub sun: Vec3,
    pub haze: f32,
    pub clouds: f32,
}

impl Daylight {
    /// Sunlight scattered once by air and aerosols, under one layer of cloud:
    ///
    ///   L = E (τR pR + τM pM) / τ · (1 − exp(−τ m)),   τ = τR + τM
    ///
    /// E is the sunlight that is left where it scatters, and m the air mass along the view. τR and τM are the
    /// optical depths straight up of Rayleigh's and Mie's scattering, and pR and pM their phase functions.
    pub fn radiance(self, direction: Vec3) -> Vec3 {
        const G: f32 = MIE_ANISOTROPY;
        let Self { sun, haze, clouds } = self;
        let air_mass = |sine: f32| 1.0 / (sine.max(0.0) + HORIZON_SOFTENING);
        let cosine = direction.dot(sun);
        let up = direction.y.max(0.0);
        let mie_depth = CLEAR_MIE_DEPTH + HAZE_MIE_DEPTH * haze * haze;
        let depth = RAYLEIGH_DEPTH + mie_depth;
        let daytime = smoothstep(-0.2, 0.1, sun.y);
        let sunlight = daytime * (-SUN_PATH_SHARE * depth * air_mass(sun.y) * (1.0 - 0.7 * up)).exp();
        let halo = (1.0 - G.powi(2)) / (1.0 + G.powi(2) - 2.0 * G * cosine).powf(1.5);
        let rayleigh_phase = 0.85 + 0.35 * cosine * cosine;
        let mie_phase = 0.6 + 0.4 * halo;
        let phase = (RAYLEIGH_DEPTH * rayleigh_phase + mie_depth * mie_phase) / depth;
        let mut radiance = SKY_GAIN * sunlight * phase * (1.0 - (-depth * air_mass(up)).exp());
        if clouds > 0.0 {
            let density = |position: Vec2| {
                let noise = if direction.y > 0.0 { cloud_noise(position) } else { 0.0 };
                noise + CLOUD_COVER * clouds - CLOUD_THRESHOLD
            };
            let position = CLOUD_HEIGHT * direction.xz() / (up + 0.1);
            let here = density(position);
            let sunward = density(position + CLOUD_SHADOW_STEP * sun.xz());
            let shadow = -CLOUD_EXTINCTION * (0.4 * here + 0.6 * sunward).max(0.0) - 0.5 * clouds * clouds;
            let lit = shadow.exp() * (1.0 + 0.1 * halo.min(6.0));
            let cloud = daytime * CLOUD_SHADE + CLOUD_GAIN * sunlight.powf(0.8) * lit;
            // Far clouds merge into the horizon, which is as grey as the sky is overcast.
            let horizon = radiance.lerp(0.55 * sunlight.powf(0.5) * OVERCAST_TINT, clouds * clouds);
            let overhead = radiance.lerp(cloud, smoothstep(0.0, 0.16, here));
            radiance = horizon.lerp(overhead, smoothstep(0.0, 0.13, up));
        }
        radiance * GROUND_ALBEDO.lerp(Vec3::ONE, smoothstep(-0.25, 0.0, direction.y))
    }
}

/// Octaves of value noise, between about -0.4 and 0.4.
fn cloud_noise(start: Vec2) -> f32 {
    let lattice = |corner: Vec2| {
        let mixed = (corner.x as i32 as u32).wrapping_mul(0x9e37_79b1)
            ^ (corner.y as i32 as u32).wrapping_mul(0x85eb_ca77);
        ((mixed ^ (mixed >> 15)).wrapping_mul(0x2c1b_3c6d) >> 8) as f32 / 16_777_216.0 - 0.5
    };
    let mut position = start + 40.0;
    let mut amplitude = 0.6;
    let mut sum = 0.0;
    for _ in 0..CLOUD_OCTAVES {
        let low = position.floor();
        let fade = (position - low).map(|t| smoothstep(0.0, 1.0, t));
        let row = |corner: Vec2| lattice(corner) * (1.0 - fade.x) + lattice(corner + Vec2::X) * fade.x;
        let [near, far] = [low, low + Vec2::Y].map(row);
        sum += amplitude * (near + fade.y * (far - near));
        position = OCTAVE_STEP.rotate(position);
        amplitude *= OCTAVE_GAIN;
    }
    sum
}
