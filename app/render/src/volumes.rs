//! Volumes as textures, with the shadows that they cast on themselves.

use std::sync::Arc;

use flotsam_gpu::Gpu;
use flotsam_scene::{Shot, Volume};
use glam::{IVec3, UVec3, Vec3};
use half::f16;
use wgpu::util::DeviceExt;
use wgpu::{TextureFormat, TextureView};

/// The shares of the optical depth that shade the sun and the sky. They are under 1, since light that has
/// been scattered goes on.
const SUN_SHADOW_DENSITY: f32 = 0.6;
const SKY_SHADOW_DENSITY: f32 = 0.35;
/// The directions that the sky's light comes from, each with its share.
const SKY_DIRECTIONS: [(Vec3, f32); 5] =
    [(Vec3::Y, 0.4), (Vec3::X, 0.15), (Vec3::NEG_X, 0.15), (Vec3::Z, 0.15), (Vec3::NEG_Z, 0.15)];

#[derive(Clone)]
pub(crate) struct DeviceVolume {
    pub source: Arc<Volume>,
    to_sun: Vec3,
    pub scattering: TextureView,
    pub emission: TextureView,
    /// The shares of the first light and of the sky's light that reach each cell.
    pub lighting: TextureView,
}

pub(crate) struct VolumeCache {
    gpu: Gpu,
    /// One white cell, which stands in for a texture that a volume does not have.
    blank: TextureView,
    /// The volumes of the last picture.
    volumes: Vec<DeviceVolume>,
}

impl VolumeCache {
    pub fn new(gpu: &Gpu) -> Self {
        let blank = texture(gpu, UVec3::ONE, TextureFormat::Rg8Unorm, &[255; 2]);
        Self { gpu: gpu.clone(), blank, volumes: Vec::new() }
    }

    pub fn upload(&mut self, shot: &Shot) {
        let upload = |volume: &Arc<Volume>| {
            let to_sun = shot.lights.first().map_or(Vec3::Y, |light| match light.lamp {
                Some(lamp) => (lamp.position - volume.bounds.centre()).normalize_or(Vec3::Y),
                None => light.direction(),
            });
            let cached = self.find(volume).filter(|last| last.to_sun == to_sun);
            cached.cloned().unwrap_or_else(|| self.textures(volume, to_sun))
        };
        self.volumes = shot.volumes().filter(|volume| !volume.is_empty()).map(upload).collect();
    }

    fn find(&self, volume: &Arc<Volume>) -> Option<&DeviceVolume> {
        self.volumes.iter().find(|uploaded| Arc::ptr_eq(&uploaded.source, volume))
    }

    pub fn back_to_front(&self, eye: Vec3) -> Vec<&DeviceVolume> {
        let distance = |volume: &DeviceVolume| volume.source.bounds.centre().distance(eye);
        let mut volumes: Vec<&DeviceVolume> = self.volumes.iter().collect();
        volumes.sort_by(|a, b| distance(b).total_cmp(&distance(a)));
        volumes
    }

    /// With no volume, everything is fully lit.
    pub fn lighting_of(&self, volume: Option<&Arc<Volume>>) -> &TextureView {
        volume.and_then(|volume| self.find(volume)).map_or(&self.blank, |uploaded| &uploaded.lighting)
    }

    fn textures(&self, volume: &Arc<Volume>, to_sun: Vec3) -> DeviceVolume {
        let upload = |format, bytes: &[u8]| match bytes.is_empty() {
            true => self.blank.clone(),
            false => texture(&self.gpu, volume.cells, format, bytes),
        };
        let upload_colours =
            |texels: &[[f16; 4]]| upload(TextureFormat::Rgba16Float, bytemuck::cast_slice(texels));
        let lighting = if volume.is_sheet() { Vec::new() } else { lighting(volume, to_sun) };
        DeviceVolume {
            source: volume.clone(),
            to_sun,
            scattering: upload_colours(volume.scattering()),
            emission: upload_colours(volume.emission()),
            lighting: upload(TextureFormat::Rg8Unorm, lighting.as_flattened()),
        }
    }
}

fn texture(gpu: &Gpu, cells: UVec3, format: TextureFormat, bytes: &[u8]) -> TextureView {
    let descriptor = wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: cells.x, height: cells.y, depth_or_array_layers: cells.z },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D3,
        format,
        usage: wgpu::TextureUsages::TEXTURE_BINDING,
        view_formats: &[],
    };
    gpu.device()
        .create_texture_with_data(gpu.queue(), &descriptor, Default::default(), bytes)
        .create_view(&Default::default())
}

/// The shares of the sun's light and of the sky's that reach each cell.
fn lighting(volume: &Volume, to_sun: Vec3) -> Vec<[u8; 2]> {
    let cells = volume.cells.as_ivec3();
    let optical_depths: Vec<f32> = volume.scattering().iter().map(|texel| texel[3].to_f32()).collect();
    let mut sky = vec![0.0; optical_depths.len()];
    for (direction, share) in SKY_DIRECTIONS {
        let reaching = transmittance(&optical_depths, cells, direction, SKY_SHADOW_DENSITY);
        for (sum, reaching) in sky.iter_mut().zip(reaching) {
            *sum += share * reaching;
        }
    }
    let sun = transmittance(&optical_depths, cells, to_sun, SUN_SHADOW_DENSITY);
    sun.into_iter().zip(sky).map(|(sun, sky)| [sun, sky].map(|share| (255.0 * share + 0.5) as u8)).collect()
}

/// One of the four cells of the slice before that a ray to the light passes between.
struct Tap {
    offset: [i32; 2],
    weight: f32,
}

/// The transmittance T = exp(−density ∫ σt ds) from a light to each cell's centre.
///
/// It sweeps the slices across the light's major axis from the lit side. Each cell interpolates the light
/// that left the slice before, and attenuates it over half its own path on the way in and half on the way
/// out.
fn transmittance(optical_depths: &[f32], cells: IVec3, to_light: Vec3, density: f32) -> Vec<f32> {
    let axis = to_light.abs().max_position();
    let strides = IVec3::new(1, cells.x, cells.x * cells.y);
    let step = to_light / to_light[axis].abs();
    let [u, v] = [[1, 2], [0, 2], [0, 1]][axis];
    let taps = [[0, 0], [1, 0], [0, 1], [1, 1]].map(|[i, j]| {
        let x = step[u].floor() as i32 + i;
        let y = step[v].floor() as i32 + j;
        Tap {
            offset: [x, y],
            weight: (1.0 - (step[u] - x as f32).abs()) * (1.0 - (step[v] - y as f32).abs()),
        }
    });
    let taps: Vec<Tap> = taps.into_iter().filter(|tap| tap.weight > 0.0).collect();
    let mut at_centres = vec![1.0; optical_depths.len()];
    let mut leaving = vec![1.0; (cells[u] * cells[v]) as usize];
    for swept in 0..cells[axis] {
        let slice = if to_light[axis] > 0.0 { cells[axis] - 1 - swept } else { swept };
        let entering = leaving.clone();
        for (y, row) in (0..).zip(leaving.chunks_mut(cells[u] as usize)) {
            for (x, leaving) in (0..).zip(row) {
                let from_tap = |&Tap { offset: [i, j], weight }| {
                    let is_inside = (0..cells[u]).contains(&(x + i)) && (0..cells[v]).contains(&(y + j));
                    weight * if is_inside { entering[(x + i + cells[u] * (y + j)) as usize] } else { 1.0 }
                };
                let cell = (slice * strides[axis] + x * strides[u] + y * strides[v]) as usize;
                let depth = optical_depths[cell];
                let half = if depth > 0.0 { (-0.5 * density * step.length() * depth).exp() } else { 1.0 };
                at_centres[cell] = half * taps.iter().map(from_tap).sum::<f32>();
                *leaving = half * at_centres[cell];
            }
        }
    }
    at_centres
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn light_fades_through_even_smoke_by_beers_law_from_any_side() {
        let oblique = [Vec3::new(0.3, 0.8, -0.2), Vec3::new(-0.1, 0.3, -0.9)].map(Vec3::normalize);
        let optical_depths = vec![0.1; 21 * 21 * 21];
        for to_light in [Vec3::Y, Vec3::NEG_X].into_iter().chain(oblique) {
            let middle = transmittance(&optical_depths, IVec3::splat(21), to_light, 1.0)[21 * 21 * 21 / 2];
            let expected = (-0.1 * 10.5 / to_light.abs().max_element()).exp();
            assert!((middle / expected - 1.0).abs() < 1e-3, "{to_light}");
        }
    }
}
