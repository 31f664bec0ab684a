//! Open water on the device.

use std::sync::Arc;

use bytemuck::Zeroable;
use flotsam_core::waves::{Term, Tile};
use flotsam_gpu::Gpu;
use flotsam_scene::{Ocean, Ripples};
use glam::{Vec2, Vec4, vec2, vec4};
use wgpu::{BindingResource, TextureView};

use crate::recorder::{bind, buffer};
use crate::textures::{as_array, upload_with_mipmaps};
use crate::uniforms::{View, WaveTerm, Waves};

/// The scale of the grid's rings is at least this many times the near plane's distance.
const MIN_RING_SCALE: f32 = 20.0;
/// The spokes are spread more evenly by this much for each radian of half the view's width.
const EVENNESS_PER_RADIAN: f32 = 0.45;
const MIN_EVENNESS: f32 = 0.05;
/// The greatest square of a ripple's slope that is stored, which keeps it within 16 bits.
const MAX_SQUARED_SLOPE: f32 = 1e3;

/// It holds the last picture's ocean.
#[derive(Default)]
pub(crate) struct OceanCache(Option<Uploaded>);

struct Uploaded {
    source: Option<Arc<Ocean>>,
    tile_displacements: TextureView,
    tile_slopes: TextureView,
    ripples: TextureView,
    waves: Waves,
}

impl OceanCache {
    /// With no ocean, the group has no waves.
    pub fn bind(
        &mut self,
        gpu: &Gpu,
        layout: &wgpu::BindGroupLayout,
        ocean: Option<&Arc<Ocean>>,
        view: &View,
        [spokes, rings]: [u32; 2],
    ) -> wgpu::BindGroup {
        let cached =
            self.0.take().filter(|last| last.source.as_ref().map(Arc::as_ptr) == ocean.map(Arc::as_ptr));
        let uploaded = self.0.insert(cached.unwrap_or_else(|| upload(gpu, ocean)));
        let eye_height = (view.eye.y - ocean.map_or(0.0, |ocean| ocean.level)).abs();
        // An eye that looks straight down sees all round itself.
        let evenness = EVENNESS_PER_RADIAN * view.right.length().atan() + view.forward.y.powi(2);
        let waves = Waves {
            spokes: spokes as f32,
            rings: rings as f32,
            ring_scale: eye_height.max(uploaded.waves.significant_height).max(MIN_RING_SCALE * view.near),
            spoke_evenness: evenness.clamp(MIN_EVENNESS, 1.0),
            ..uploaded.waves
        };
        let uniform = buffer(gpu.device(), bytemuck::bytes_of(&waves), wgpu::BufferUsages::UNIFORM);
        let textures = [&uploaded.tile_displacements, &uploaded.tile_slopes, &uploaded.ripples];
        let resources = textures.map(BindingResource::TextureView).into_iter();
        bind(gpu.device(), layout, 0, resources.chain([uniform.as_entire_binding()]))
    }
}

fn upload(gpu: &Gpu, ocean: Option<&Arc<Ocean>>) -> Uploaded {
    let blank = upload_with_mipmaps(gpu, [1, 1], vec![vec![Vec4::ZERO]]);
    let mut uploaded = Uploaded {
        source: ocean.cloned(),
        tile_displacements: as_array(&blank),
        tile_slopes: as_array(&blank),
        ripples: blank,
        waves: Waves { patch_size: Vec2::splat(1e-9), ..Waves::zeroed() },
    };
    let Some(ocean) = ocean else { return uploaded };
    let waves = &mut uploaded.waves;
    let swell = &ocean.swell;
    if let Some(side) = swell.tiles.iter().map(|tile| tile.side).max() {
        let tiles: Vec<Tile> = swell.tiles.iter().map(|tile| resampled(tile, side)).collect();
        let upload_layers = |layers| as_array(&upload_with_mipmaps(gpu, [side; 2], layers));
        uploaded.tile_slopes = upload_layers(tiles.iter().map(tile_slopes).collect());
        uploaded.tile_displacements = upload_layers(tiles.into_iter().map(|tile| tile.samples).collect());
    }
    if let Some(ripples) = &ocean.ripples {
        waves.patch_corner = ripples.patch.corner;
        waves.patch_size = ripples.patch.size();
        uploaded.ripples = upload_with_mipmaps(gpu, ripples.patch.cells.into(), vec![ripple_texels(ripples)]);
    }
    waves.tile_count = swell.tiles.len() as i32;
    waves.term_count = swell.terms.len() as i32;
    waves.significant_height = ocean.significant_height;
    for (size, tile) in waves.tile_sizes.iter_mut().zip(&swell.tiles) {
        size.x = tile.size;
    }
    for (slot, term) in waves.terms.iter_mut().zip(&swell.terms) {
        *slot = match *term {
            Term::Wave { vector, phase, amplitude, push } => WaveTerm {
                wave_vector: vector,
                offset: vec2(phase, 0.0),
                amplitude,
                horizontal_amplitude: push,
                ..WaveTerm::default()
            },
            Term::Noise { vector, offset, amplitude } => {
                WaveTerm { wave_vector: vector, offset, amplitude, is_noise: 1, ..WaveTerm::default() }
            }
        };
    }
    uploaded
}

/// The layers of a texture all have one size.
fn resampled(tile: &Tile, side: u32) -> Tile {
    if side == tile.side {
        return tile.clone();
    }
    let sample =
        |index: u32| tile.at(vec2((index % side) as f32, (index / side) as f32) * tile.size / side as f32);
    Tile { size: tile.size, side, samples: (0..side * side).map(sample).collect() }
}

/// By central differences of the displacement D: ∂Dy/∂x, ∂Dy/∂z, the sum of their squares, and the
/// compression −∂Dx/∂x − ∂Dz/∂z.
fn tile_slopes(Tile { size, side, samples }: &Tile) -> Vec<Vec4> {
    let scale = 0.5 * *side as f32 / size;
    let side = *side as usize;
    let count = samples.len();
    let texel = |index: usize| {
        let x = index % side;
        let row = index - x;
        let along_x = scale * (samples[row + (x + 1) % side] - samples[row + (x + side - 1) % side]);
        let along_z = scale * (samples[(index + side) % count] - samples[(index + count - side) % count]);
        vec4(along_x.y, along_z.y, along_x.y.powi(2) + along_z.y.powi(2), -along_x.x - along_z.z)
    };
    (0..count).map(texel).collect()
}

/// The two slopes by central differences, the sum of their squares, and the height.
fn ripple_texels(Ripples { patch, heights }: &Ripples) -> Vec<Vec4> {
    let texel = |index: usize| {
        let [x, z] = [1, patch.cells.x as usize].map(|step| {
            let next = heights.get(index + step).unwrap_or(&0.0);
            (next - heights[index.saturating_sub(step)]) / (2.0 * patch.cell)
        });
        vec4(x, z, (x * x + z * z).min(MAX_SQUARED_SLOPE), heights[index])
    };
    (0..heights.len()).map(texel).collect()
}
