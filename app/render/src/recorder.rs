//! Records passes, with all that their shaders may read bound.

use bytemuck::Pod;
use wgpu::util::DeviceExt;
use wgpu::{BindGroup, BindingResource, TextureView};

use crate::items::{Geometry, Item};
use crate::pipelines::{Brush, Pipelines};

/// The largest alignment of dynamic offsets that WebGPU allows a device to ask for.
const STRIDE: usize = 256;

pub(crate) fn bind<'a>(
    device: &wgpu::Device,
    layout: &wgpu::BindGroupLayout,
    first: u32,
    resources: impl IntoIterator<Item = BindingResource<'a>>,
) -> BindGroup {
    let entries: Vec<_> = (first..)
        .zip(resources)
        .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource })
        .collect();
    device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
}

pub(crate) fn buffer(device: &wgpu::Device, contents: &[u8], usage: wgpu::BufferUsages) -> wgpu::Buffer {
    device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
}

/// Uniforms of which a draw picks one.
pub(crate) struct Spaced(wgpu::Buffer, u64);

impl Spaced {
    pub fn new<T: Pod>(device: &wgpu::Device, all: &[T]) -> Self {
        let mut bytes = vec![0; all.len() * STRIDE];
        for (slot, own) in bytes.chunks_exact_mut(STRIDE).zip(all) {
            slot[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(own));
        }
        Self(buffer(device, &bytes, wgpu::BufferUsages::UNIFORM), size_of::<T>() as u64)
    }

    pub fn binding(&self) -> BindingResource<'_> {
        BindingResource::Buffer(wgpu::BufferBinding {
            buffer: &self.0,
            offset: 0,
            size: wgpu::BufferSize::new(self.1),
        })
    }
}

/// What a pass reads of earlier ones. `shaders/common.wgsl` describes them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Results<'a> {
    pub light: Option<&'a TextureView>,
    pub solid_depth: Option<&'a TextureView>,
    pub nearest_depth: Option<&'a TextureView>,
    pub layer_depth: Option<&'a TextureView>,
    pub form: Option<&'a TextureView>,
    pub tint: Option<&'a TextureView>,
    pub other: Option<&'a TextureView>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Pass<'a> {
    pub colours: &'a [&'a TextureView],
    /// With what it is cleared to. With nothing, it is only read.
    pub depth: Option<(&'a TextureView, Option<f32>)>,
    /// Whether the colours are drawn over, and not cleared.
    pub keeps: bool,
    /// The place of the view that it draws from.
    pub view: usize,
    pub reads: Results<'a>,
    /// Of the blend that takes a running mean.
    pub weight: f64,
}

pub(crate) struct Recorder<'a> {
    pub device: &'a wgpu::Device,
    pub pipelines: &'a mut Pipelines,
    pub encoder: wgpu::CommandEncoder,
    pub uniforms: BindGroup,
    pub lighting: BindGroup,
    pub waves: BindGroup,
    pub blank: TextureView,
}

impl Recorder<'_> {
    pub fn run(&mut self, pass: Pass, strokes: &[(Brush, &[Item])]) {
        let Results { light, solid_depth, nearest_depth, layer_depth, form, tint, other } = pass.reads;
        let read = [light, solid_depth, nearest_depth, layer_depth, form, tint, other];
        let results = bind(
            self.device,
            &self.pipelines.results,
            0,
            read.map(|own| BindingResource::TextureView(own.unwrap_or(&self.blank))),
        );
        let load =
            if pass.keeps { wgpu::LoadOp::Load } else { wgpu::LoadOp::Clear(wgpu::Color::TRANSPARENT) };
        let store = wgpu::StoreOp::Store;
        let attached = |&view| {
            Some(wgpu::RenderPassColorAttachment {
                view,
                depth_slice: None,
                resolve_target: None,
                ops: wgpu::Operations { load, store },
            })
        };
        let mut drawing = self.encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &pass.colours.iter().map(attached).collect::<Vec<_>>(),
            depth_stencil_attachment: pass.depth.map(|(view, clear)| {
                wgpu::RenderPassDepthStencilAttachment {
                    view,
                    depth_ops: clear
                        .map(|value| wgpu::Operations { load: wgpu::LoadOp::Clear(value), store }),
                    stencil_ops: None,
                }
            }),
            ..Default::default()
        });
        drawing.set_blend_constant(wgpu::Color {
            r: pass.weight,
            g: pass.weight,
            b: pass.weight,
            a: pass.weight,
        });
        (1..)
            .zip([&self.lighting, &results, &self.waves])
            .for_each(|(index, group)| drawing.set_bind_group(index, group, &[]));
        for (brush, items) in strokes.iter().filter(|(_, items)| !items.is_empty()) {
            drawing.set_pipeline(self.pipelines.get(*brush));
            for Item { object, geometry } in *items {
                drawing.set_bind_group(
                    0,
                    &self.uniforms,
                    &[pass.view, *object].map(|place| (place * STRIDE) as u32),
                );
                match geometry {
                    Geometry::Screen => drawing.draw(0..3, 0..1),
                    Geometry::Mesh(mesh) => mesh.draw(&mut drawing),
                    Geometry::Volume(voxels) => {
                        drawing.set_bind_group(3, voxels, &[]);
                        drawing.draw(0..3, 0..1);
                    }
                    Geometry::Sprites(sprites, count) => {
                        drawing.set_vertex_buffer(0, sprites.slice(..));
                        drawing.draw(0..4, 0..*count);
                    }
                    Geometry::Grid(indices, copies) => {
                        drawing.set_index_buffer(indices.slice(..), wgpu::IndexFormat::Uint32);
                        drawing.draw_indexed(0..(indices.size() / 4) as u32, 0, 0..*copies);
                    }
                }
            }
        }
    }
}
