//! Images in linear light, for skies and backplates.

use std::f32::consts::{PI, TAU};

use glam::{DVec3, Vec3};
use rayon::prelude::*;

/// In a panorama, what is this many times as bright as the mean counts as a sun.
const SUN_THRESHOLD: f32 = 12.0;

/// Decodes an sRGB colour.
#[inline]
pub fn linear(srgb: Vec3) -> Vec3 {
    srgb.map(
        |channel| if channel <= 0.04045 { channel / 12.92 } else { ((channel + 0.055) / 1.055).powf(2.4) },
    )
}

pub struct Image {
    pub size: [u32; 2],
    /// Linear colours, in rows from the top.
    pub pixels: Vec<Vec3>,
    /// Whether its file holds radiance, as EXR and HDR do, and not colours for a display.
    pub is_hdr: bool,
}

/// A panorama's light, split into a sun and the rest. Irradiances are divided by π.
#[derive(Clone, Copy)]
pub struct PanoramaLighting {
    /// The irradiance without the sun, on surfaces that face +X, -X, +Y, -Y, +Z and -Z.
    pub ambient_cube: [Vec3; 6],
    pub sun_direction: Vec3,
    pub sun_irradiance: Vec3,
}

/// One pixel of a panorama.
struct Ray {
    direction: Vec3,
    radiance: Vec3,
    /// Its solid angle over 4π.
    share: f32,
}

impl Image {
    /// About the largest finite float of 16 bits.
    pub const MAX_RADIANCE: f32 = 6e4;

    /// An equirectangular panorama of the radiance from each direction.
    pub fn panorama(size: [u32; 2], radiance: impl Fn(Vec3) -> Vec3 + Sync) -> Self {
        let pixels = (0..size[0] * size[1]).into_par_iter().map(|pixel| radiance(direction(size, pixel)));
        Self { size, pixels: pixels.collect(), is_hdr: true }
    }

    fn rays(&self) -> impl Iterator<Item = Ray> {
        (0..).zip(&self.pixels).map(|(pixel, &radiance)| {
            let direction = direction(self.size, pixel);
            let share =
                0.5 * PI * (1.0 - direction.y * direction.y).max(0.0).sqrt() / self.pixels.len() as f32;
            Ray { direction, radiance, share }
        })
    }

    /// Integrates a panorama: E / π = Σ 4 share L cos θ. Radiance over the threshold goes to the sun.
    pub fn lighting(&self) -> PanoramaLighting {
        let mean: f64 = self.rays().map(|ray| f64::from(ray.radiance.max_element() * ray.share)).sum();
        let mut faces = [DVec3::ZERO; 6];
        let mut sun_direction = Vec3::ZERO;
        let mut sun_irradiance = Vec3::ZERO;
        for Ray { direction, radiance, share } in self.rays() {
            let ambient =
                radiance * (SUN_THRESHOLD * mean as f32 / radiance.max_element().max(1e-20)).min(1.0);
            for axis in 0..3 {
                let face = if direction[axis] < 0.0 { 2 * axis + 1 } else { 2 * axis };
                faces[face] += (4.0 * share * direction[axis].abs() * ambient).as_dvec3();
            }
            sun_direction += direction * share * (radiance - ambient).max_element();
            sun_irradiance += 4.0 * share * (radiance - ambient);
        }
        PanoramaLighting {
            ambient_cube: faces.map(|face| face.as_vec3()),
            sun_direction: sun_direction.normalize_or(Vec3::Y),
            sun_irradiance,
        }
    }
}

/// The direction of a panorama's pixel. The middle of the image is towards -Z.
#[inline]
fn direction([width, height]: [u32; 2], pixel: u32) -> Vec3 {
    let azimuth = TAU * (((pixel % width) as f32 + 0.5) / width as f32 - 0.5);
    let from_zenith = PI * ((pixel / width) as f32 + 0.5) / height as f32;
    let (sin, cos) = azimuth.sin_cos();
    let (level, up) = from_zenith.sin_cos();
    Vec3::new(sin * level, up, -cos * level)
}
