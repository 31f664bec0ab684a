//! Textures: those that passes draw into, and those that are filled from main memory.

use std::collections::HashMap;

use flotsam_gpu::Gpu;
use glam::Vec4;
use half::f16;
use half::slice::HalfFloatSliceExt;
use wgpu::util::DeviceExt;
use wgpu::{TextureFormat, TextureUsages, TextureView, TextureViewDimension};

pub(crate) const HDR: TextureFormat = TextureFormat::Rgba16Float;
/// Depth is reversed: 1 is near and 0 is infinitely far.
pub(crate) const DEPTH: TextureFormat = TextureFormat::Depth32Float;
/// A depth that a shader has worked out.
pub(crate) const SCALAR: TextureFormat = TextureFormat::R32Float;
/// The shader encodes sRGB itself, as egui expects.
pub(crate) const DISPLAY: TextureFormat = TextureFormat::Rgba8Unorm;

fn descriptor(
    [width, height, layers]: [u32; 3],
    format: TextureFormat,
    usage: TextureUsages,
) -> wgpu::TextureDescriptor<'static> {
    wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: layers },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: usage | TextureUsages::TEXTURE_BINDING,
        view_formats: &[],
    }
}

pub(crate) fn as_array(view: &TextureView) -> TextureView {
    view.texture().create_view(&wgpu::TextureViewDescriptor {
        dimension: Some(TextureViewDimension::D2Array),
        ..Default::default()
    })
}

pub(crate) fn layer(view: &TextureView, layer: u32) -> TextureView {
    view.texture().create_view(&wgpu::TextureViewDescriptor {
        dimension: Some(TextureViewDimension::D2),
        base_array_layer: layer,
        array_layer_count: Some(1),
        ..Default::default()
    })
}

/// What passes draw into, by name. Each is made when it is first needed.
#[derive(Default)]
pub(crate) struct Targets(HashMap<&'static str, TextureView>);

impl Targets {
    pub fn get(
        &mut self,
        gpu: &Gpu,
        name: &'static str,
        size: [u32; 3],
        format: TextureFormat,
    ) -> TextureView {
        let copies = if format == DEPTH { TextureUsages::empty() } else { TextureUsages::COPY_SRC };
        let wanted = descriptor(size, format, TextureUsages::RENDER_ATTACHMENT | copies);
        let cached = self.0.remove(name).filter(|last| last.texture().size() == wanted.size);
        let texture =
            cached.unwrap_or_else(|| gpu.device().create_texture(&wanted).create_view(&Default::default()));
        self.0.entry(name).or_insert(texture).clone()
    }
}

/// Uploads layers of one size, each with its chain of box-filtered mipmaps.
pub(crate) fn upload_with_mipmaps(gpu: &Gpu, size: [u32; 2], layers: Vec<Vec<Vec4>>) -> TextureView {
    let mut wanted = descriptor([size[0], size[1], layers.len() as u32], HDR, TextureUsages::empty());
    wanted.mip_level_count = size[0].max(size[1]).ilog2() + 1;
    let mut halves = Vec::new();
    for mut texels in layers {
        let mut size = size.map(|side| side as usize);
        for _ in 0..wanted.mip_level_count {
            let first = halves.len();
            halves.resize(first + 4 * texels.len(), f16::ZERO);
            halves[first..].convert_from_f32_slice(bytemuck::cast_slice(&texels));
            texels = halved(size, &texels);
            size = half_size(size);
        }
    }
    let texture = gpu.device().create_texture_with_data(
        gpu.queue(),
        &wanted,
        wgpu::util::TextureDataOrder::LayerMajor,
        bytemuck::cast_slice(&halves),
    );
    texture.create_view(&Default::default())
}

fn half_size(size: [usize; 2]) -> [usize; 2] {
    size.map(|side| (side / 2).max(1))
}

fn halved([width, height]: [usize; 2], texels: &[Vec4]) -> Vec<Vec4> {
    let [columns, rows] = half_size([width, height]);
    // An odd side skips one texel in its middle, so that nothing slides toward a corner.
    let pair = |index: usize, side: usize| {
        let first = if side % 2 == 1 && 4 * index >= side { 2 * index + 1 } else { 2 * index };
        [first, first + 1].map(|source| source.min(side - 1))
    };
    let mean = |index: usize| {
        let [left, right] = pair(index % columns, width);
        let sources = pair(index / columns, height).into_iter();
        sources.map(|row| texels[left + width * row] + texels[right + width * row]).sum::<Vec4>() / 4.0
    };
    (0..columns * rows).map(mean).collect()
}
