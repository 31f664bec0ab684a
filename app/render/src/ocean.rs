//! Open water on the device.

use std::sync::Arc;

use bytemuck::Zeroable;
use flotsam_formats::Ocean;
use flotsam_gpu::Gpu;
use flotsam_sim::waves::{Term, Tile, WaveFrame};
use glam::{Vec4, vec2, vec4};
use wgpu::BindingResource;

use crate::recorder::{bind, buffer};
use crate::textures::{as_array, with_levels};
use crate::uniforms::{View, Waves};

/// That of the last picture.
#[derive(Default)]
pub(crate) struct Oceans(Option<Uploaded>);

struct Uploaded {
    ocean: Option<Arc<Ocean>>,
    /// The tiles' motion and slopes, and the ripples.
    textures: [wgpu::TextureView; 3],
    waves: Waves,
}

impl Oceans {
    /// With no ocean, it has no waves.
    pub fn bind(
        &mut self,
        gpu: &Gpu,
        layout: &wgpu::BindGroupLayout,
        ocean: Option<&Arc<Ocean>>,
        (eye, grid): (&View, [u32; 2]),
    ) -> wgpu::BindGroup {
        let kept = self.0.take().filter(|own| own.ocean.as_ref().map(Arc::as_ptr) == ocean.map(Arc::as_ptr));
        let Uploaded { textures, waves, .. } = self.0.insert(kept.unwrap_or_else(|| upload(gpu, ocean)));
        let height = (eye.eye.y - ocean.map_or(0.0, |own| own.sea.water().level))
            .abs()
            .max(waves.counts.z)
            .max(20.0 * eye.eye.w);
        let evenness = 0.45 * eye.right.truncate().length().atan() + eye.forward.y.powi(2);
        waves.grid = vec4(grid[0] as f32, grid[1] as f32, height, evenness.clamp(0.05, 1.0));
        let uniform = buffer(gpu.device(), bytemuck::bytes_of(waves), wgpu::BufferUsages::UNIFORM);
        bind(
            gpu.device(),
            layout,
            0,
            textures.iter().map(BindingResource::TextureView).chain([uniform.as_entire_binding()]),
        )
    }
}

fn upload(gpu: &Gpu, ocean: Option<&Arc<Ocean>>) -> Uploaded {
    let mut waves = Waves::zeroed();
    let blank = with_levels(gpu, [1, 1], vec![vec![Vec4::ZERO]]);
    let mut textures = [as_array(&blank), as_array(&blank), blank];
    waves.patch_place = vec4(0.0, 0.0, 1e-9, 1e-9);
    let Some(Ocean { swell, frame, sea, .. }) = ocean.map(|own| &**own) else {
        return Uploaded { ocean: None, textures, waves };
    };
    if let Some(side) = swell.tiles.iter().map(|tile| tile.side).max() {
        let (motions, slopes) = swell
            .tiles
            .iter()
            .map(|tile| enlarged(tile, side))
            .map(|own| (own.samples.clone(), slopes(&own)))
            .unzip();
        [textures[0], textures[1]] =
            [motions, slopes].map(|layers| as_array(&with_levels(gpu, [side; 2], layers)));
    }
    if let Some(patch) = frame.patch() {
        waves.patch_place = vec4(patch.corner.x, patch.corner.y, patch.size().x, patch.size().y);
        textures[2] =
            with_levels(gpu, patch.cells.into(), vec![ripples(frame, patch.cells.x as usize, patch.cell)]);
    }
    waves.counts = vec4(swell.tiles.len() as f32, swell.terms.len() as f32, sea.significant_height(), 0.0);
    waves.tile_sizes.iter_mut().zip(&swell.tiles).for_each(|(size, tile)| size.x = tile.size);
    for (slot, term) in waves.terms.iter_mut().zip(&swell.terms) {
        *slot = match *term {
            Term::Wave { vector, phase, amplitude, push } => {
                [vec4(vector.x, vector.y, phase, 0.0), vec4(amplitude, push, 0.0, 0.0)]
            }
            Term::Noise { vector, offset, amplitude } => {
                [vec4(vector.x, vector.y, offset.x, offset.y), vec4(amplitude, 0.0, 1.0, 0.0)]
            }
        };
    }
    Uploaded { ocean: ocean.cloned(), textures, waves }
}

/// The layers of a texture have one size.
fn enlarged(tile: &Tile, side: u32) -> Tile {
    let sample = |at: u32| tile.at(vec2((at % side) as f32, (at / side) as f32) * tile.size / side as f32);
    let samples =
        if side == tile.side { tile.samples.clone() } else { (0..side * side).map(sample).collect() };
    Tile { size: tile.size, side, samples }
}

/// And their square, and how much the surface is squeezed.
fn slopes(Tile { size, side, samples }: &Tile) -> Vec<Vec4> {
    let scale = 0.5 * *side as f32 / size;
    let side = *side as usize;
    let slope = |at: usize| {
        let x = at % side;
        let row = at - at % side;
        let along_x = scale * (samples[row + (x + 1) % side] - samples[row + (x + side - 1) % side]);
        let along_z = scale
            * (samples[(at + side) % samples.len()] - samples[(at + samples.len() - side) % samples.len()]);
        vec4(along_x.y, along_z.y, along_x.y.powi(2) + along_z.y.powi(2), -along_x.x - along_z.z)
    };
    (0..samples.len()).map(slope).collect()
}

/// The slopes from neighbouring heights, their square, and the height.
fn ripples(frame: &WaveFrame, width: usize, cell: f32) -> Vec<Vec4> {
    let heights: Vec<f32> = frame.heights().collect();
    let texel = |at: usize| {
        let [x, z] = [1, width].map(|step| {
            (heights.get(at + step).unwrap_or(&0.0) - heights[at.saturating_sub(step)]) / (2.0 * cell)
        });
        vec4(x, z, (x * x + z * z).min(1e3), heights[at])
    };
    (0..heights.len()).map(texel).collect()
}
