//! Records passes, with all that their shaders may read bound.

use bytemuck::Pod;
use wgpu::util::DeviceExt;
use wgpu::{BindGroup, BindingResource, TextureView};

use crate::draw_list::{Draw, Primitives};
use crate::pipelines::{Pipelines, Technique};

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

/// Uniforms of which each draw picks one, by a dynamic offset.
pub(crate) struct DynamicUniforms {
    buffer: wgpu::Buffer,
    item_size: Option<wgpu::BufferSize>,
}

impl DynamicUniforms {
    pub fn new<T: Pod>(device: &wgpu::Device, items: &[T]) -> Self {
        let mut bytes = vec![0; items.len() * STRIDE];
        for (slot, item) in bytes.chunks_exact_mut(STRIDE).zip(items) {
            slot[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(item));
        }
        Self {
            buffer: buffer(device, &bytes, wgpu::BufferUsages::UNIFORM),
            item_size: wgpu::BufferSize::new(size_of::<T>() as u64),
        }
    }

    pub fn binding(&self) -> BindingResource<'_> {
        BindingResource::Buffer(wgpu::BufferBinding { buffer: &self.buffer, offset: 0, size: self.item_size })
    }
}

/// What a pass reads of earlier ones. `shaders/common.wgsl` describes the textures.
#[derive(Clone, Copy, Default)]
pub(crate) struct PassInputs<'a> {
    pub scene_colour: Option<&'a TextureView>,
    pub solid_depth: Option<&'a TextureView>,
    pub nearest_depth: Option<&'a TextureView>,
    pub layer_depth: Option<&'a TextureView>,
    pub layer_normal: Option<&'a TextureView>,
    pub layer_tint: Option<&'a TextureView>,
    pub layer_extra: Option<&'a TextureView>,
}

#[derive(Clone, Copy)]
pub(crate) struct DepthTarget<'a> {
    pub texture: &'a TextureView,
    /// What it is cleared to. With `None`, it is only read.
    pub clear: Option<f32>,
}

impl<'a> DepthTarget<'a> {
    /// A target that starts infinitely far.
    pub fn cleared(texture: &'a TextureView) -> Option<Self> {
        Some(Self { texture, clear: Some(0.0) })
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Pass<'a> {
    pub colours: &'a [&'a TextureView],
    pub depth: Option<DepthTarget<'a>>,
    /// Whether the colours are drawn over, and not cleared.
    pub keeps_colours: bool,
    /// The index of the view that it draws from.
    pub view: usize,
    pub inputs: PassInputs<'a>,
    pub blend_constant: f64,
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
    pub fn run(&mut self, pass: Pass, batches: &[(Technique, &[Draw])]) {
        let textures = [
            pass.inputs.scene_colour,
            pass.inputs.solid_depth,
            pass.inputs.nearest_depth,
            pass.inputs.layer_depth,
            pass.inputs.layer_normal,
            pass.inputs.layer_tint,
            pass.inputs.layer_extra,
        ];
        let textures = textures.map(|texture| BindingResource::TextureView(texture.unwrap_or(&self.blank)));
        let inputs = bind(self.device, &self.pipelines.inputs, 0, textures);
        let load = if pass.keeps_colours {
            wgpu::LoadOp::Load
        } else {
            wgpu::LoadOp::Clear(wgpu::Color::TRANSPARENT)
        };
        let store = wgpu::StoreOp::Store;
        let attachment = |&view| {
            Some(wgpu::RenderPassColorAttachment {
                view,
                depth_slice: None,
                resolve_target: None,
                ops: wgpu::Operations { load, store },
            })
        };
        let mut render_pass = self.encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &pass.colours.iter().map(attachment).collect::<Vec<_>>(),
            depth_stencil_attachment: pass.depth.map(|DepthTarget { texture: view, clear }| {
                wgpu::RenderPassDepthStencilAttachment {
                    view,
                    depth_ops: clear
                        .map(|value| wgpu::Operations { load: wgpu::LoadOp::Clear(value), store }),
                    stencil_ops: None,
                }
            }),
            ..Default::default()
        });
        let constant = pass.blend_constant;
        render_pass.set_blend_constant(wgpu::Color { r: constant, g: constant, b: constant, a: constant });
        render_pass.set_bind_group(1, &self.lighting, &[]);
        render_pass.set_bind_group(2, &inputs, &[]);
        render_pass.set_bind_group(3, &self.waves, &[]);
        for (technique, draws) in batches.iter().filter(|(_, draws)| !draws.is_empty()) {
            render_pass.set_pipeline(self.pipelines.get(*technique));
            for Draw { object, primitives } in *draws {
                render_pass.set_bind_group(
                    0,
                    &self.uniforms,
                    &[pass.view, *object].map(|index| (index * STRIDE) as u32),
                );
                match primitives {
                    Primitives::Screen => render_pass.draw(0..3, 0..1),
                    Primitives::Mesh(mesh) => mesh.draw(&mut render_pass),
                    Primitives::Volume(volume) => {
                        render_pass.set_bind_group(3, volume, &[]);
                        render_pass.draw(0..3, 0..1);
                    }
                    Primitives::Sprites { instances, count } => {
                        render_pass.set_vertex_buffer(0, instances.slice(..));
                        render_pass.draw(0..4, 0..*count);
                    }
                    Primitives::Grid { indices, instances } => {
                        render_pass.set_index_buffer(indices.slice(..), wgpu::IndexFormat::Uint32);
                        render_pass.draw_indexed(0..(indices.size() / 4) as u32, 0, 0..*instances);
                    }
                }
            }
        }
    }
}
