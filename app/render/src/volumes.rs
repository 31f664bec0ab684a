//! Volumes as textures, with the shadows that they cast on themselves.

use std::sync::Arc;

use flotsam_formats::{Light, Shot, Volume};
use flotsam_gpu::Gpu;
use glam::{IVec3, UVec3, Vec3};
use half::f16;
use wgpu::util::DeviceExt;

/// Light that has been scattered goes on, so a shadow is thinner than what the smoke hides from the eye.
const SUN_SHADOW: f32 = 0.6;
const SKY_SHADOW: f32 = 0.35;
/// Light from all round is that from above and from the four sides.
const SKY: [(Vec3, f32); 5] =
    [(Vec3::Y, 0.4), (Vec3::X, 0.15), (Vec3::NEG_X, 0.15), (Vec3::Z, 0.15), (Vec3::NEG_Z, 0.15)];

#[derive(Clone)]
pub(crate) struct DeviceVolume {
    pub volume: Arc<Volume>,
    sun: Vec3,
    /// Its haze, its glow, and the light that reaches it.
    pub textures: [wgpu::TextureView; 3],
}

impl DeviceVolume {
    pub fn distance(&self, eye: Vec3) -> f32 {
        self.volume.bounds.centre().distance(eye)
    }
}

pub(crate) struct Volumes {
    gpu: Gpu,
    pub blank: wgpu::TextureView,
    /// Those of the last picture.
    kept: Vec<DeviceVolume>,
}

impl Volumes {
    pub fn new(gpu: &Gpu) -> Self {
        let blank = texture(gpu, UVec3::ONE, wgpu::TextureFormat::Rg8Unorm, &[255; 2]);
        Self { gpu: gpu.clone(), blank, kept: Vec::new() }
    }

    pub fn upload(&mut self, shot: &Shot) -> Vec<DeviceVolume> {
        let sun = |volume: &Volume| {
            let way = |light: &Light| {
                light.lamp.map_or(light.direction(), |lamp| {
                    (lamp.position - volume.bounds.centre()).normalize_or(Vec3::Y)
                })
            };
            shot.lights.first().map_or(Vec3::Y, way)
        };
        let upload = |volume: &Arc<Volume>| {
            let sun = sun(volume);
            let known = self.kept.iter().find(|own| Arc::ptr_eq(&own.volume, volume) && own.sun == sun);
            known.cloned().unwrap_or_else(|| DeviceVolume {
                volume: volume.clone(),
                sun,
                textures: self.textures(volume, sun),
            })
        };
        self.kept = shot.volumes.iter().filter(|volume| !volume.is_empty()).map(upload).collect();
        self.kept.clone()
    }

    fn textures(&self, volume: &Volume, sun: Vec3) -> [wgpu::TextureView; 3] {
        let colours = |texels: &[[f16; 4]]| match texels.is_empty() {
            true => self.blank.clone(),
            false => texture(
                &self.gpu,
                volume.cells,
                wgpu::TextureFormat::Rgba16Float,
                bytemuck::cast_slice(texels),
            ),
        };
        let lit = match volume.is_sheet() {
            true => self.blank.clone(),
            false => texture(
                &self.gpu,
                volume.cells,
                wgpu::TextureFormat::Rg8Unorm,
                lighting(volume, sun).as_flattened(),
            ),
        };
        [colours(volume.haze()), colours(volume.glow()), lit]
    }
}

fn texture(gpu: &Gpu, cells: UVec3, format: wgpu::TextureFormat, bytes: &[u8]) -> wgpu::TextureView {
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
fn lighting(volume: &Volume, sun: Vec3) -> Vec<[u8; 2]> {
    let cells = volume.cells.as_ivec3();
    let hiding = volume.haze().iter().map(|own| own[3].to_f32()).collect::<Vec<_>>();
    let mut sky = vec![0.0; hiding.len()];
    for (way, share) in SKY {
        sky.iter_mut()
            .zip(reaching(&hiding, cells, way, SKY_SHADOW))
            .for_each(|(sum, own)| *sum += share * own);
    }
    let both = reaching(&hiding, cells, sun, SUN_SHADOW).into_iter().zip(sky);
    both.map(|(sun, sky)| [sun, sky].map(|share| (255.0 * share + 0.5) as u8)).collect()
}

/// The share of light from the direction `way` that reaches each cell, found a layer at a time from the lit side.
fn reaching(hiding: &[f32], cells: IVec3, way: Vec3, shadow: f32) -> Vec<f32> {
    let axis = way.abs().max_position();
    let strides = IVec3::new(1, cells.x, cells.x * cells.y);
    let step = way / way[axis].abs();
    let [u, v] = [[1, 2], [0, 2], [0, 1]][axis];
    let corners = [[0, 0], [1, 0], [0, 1], [1, 1]].map(|[i, j]| {
        let [x, y] = [step[u].floor() as i32 + i, step[v].floor() as i32 + j];
        (x, y, (1.0 - (step[u] - x as f32).abs()) * (1.0 - (step[v] - y as f32).abs()))
    });
    let corners: Vec<_> = corners.into_iter().filter(|corner| corner.2 > 0.0).collect();
    let mut shares = vec![1.0; hiding.len()];
    let mut leaving = vec![1.0; (cells[u] * cells[v]) as usize];
    for layer in (0..cells[axis]).map(|layer| if way[axis] > 0.0 { cells[axis] - 1 - layer } else { layer }) {
        let before = leaving.clone();
        for (y, row) in (0..).zip(leaving.chunks_mut(cells[u] as usize)) {
            for (x, leaving) in (0..).zip(row) {
                let from = |&(i, j, weight): &(i32, i32, f32)| {
                    let is_inside = (0..cells[u]).contains(&(x + i)) && (0..cells[v]).contains(&(y + j));
                    weight * if is_inside { before[(x + i + cells[u] * (y + j)) as usize] } else { 1.0 }
                };
                let at = (layer * strides[axis] + x * strides[u] + y * strides[v]) as usize;
                let half =
                    if hiding[at] > 0.0 { (-0.5 * shadow * step.length() * hiding[at]).exp() } else { 1.0 };
                shares[at] = half * corners.iter().map(from).sum::<f32>();
                *leaving = half * shares[at];
            }
        }
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn light_fades_through_even_smoke_by_beers_law_from_any_side() {
        for way in [
            Vec3::Y,
            Vec3::NEG_X,
            Vec3::new(0.3, 0.8, -0.2).normalize(),
            Vec3::new(-0.1, 0.3, -0.9).normalize(),
        ] {
            let middle = reaching(&vec![0.1; 21 * 21 * 21], IVec3::splat(21), way, 1.0)[21 * 21 * 21 / 2];
            assert!((middle / (-0.1 * 10.5 / way.abs().max_element()).exp() - 1.0).abs() < 1e-3, "{way}");
        }
    }
}
