//! The passes of one picture: shadows, the water's far side, solids, the water, volumes, and the finish.

use std::sync::Arc;

use flotsam_formats::{Camera, Shot};
use flotsam_gpu::Gpu;
use flotsam_sim::geometry::{Mesh, Primitive, Shape};
use glam::{Mat4, Vec3};
use wgpu::util::DeviceExt;

use crate::meshes::{DeviceMesh, Meshes};
use crate::pipelines::{DEPTH_FORMAT, DISTANCE_FORMAT, LIGHT_FORMAT, PICTURE_FORMAT, Pipelines};
use crate::set::tank_parts;
use crate::uniforms::{Globals, Object, haze};
use crate::volumes::Volumes;

/// The largest alignment of dynamic offsets that WebGPU allows a device to ask for.
const OBJECT_STRIDE: usize = 256;
/// Larger pictures are not supersampled: the memory would be great and the gain small.
const MOST_SUPERSAMPLED_PIXELS: u32 = 2560 * 1440;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quality {
    /// For a software driver in the viewport.
    Quick,
    /// Four samples to a pixel, and finer shadows.
    Fine,
}

struct Targets {
    size: [u32; 2],
    solids: wgpu::TextureView,
    with_water: wgpu::TextureView,
    water_back: wgpu::TextureView,
    depth: wgpu::TextureView,
    picture: wgpu::TextureView,
    for_water: wgpu::BindGroup,
    for_finish: wgpu::BindGroup,
}

pub struct Renderer {
    gpu: Gpu,
    quality: Quality,
    pipelines: Pipelines,
    shadow_map: wgpu::TextureView,
    compare: wgpu::Sampler,
    smooth: wgpu::Sampler,
    volumes: Volumes,
    cube: Arc<Mesh>,
    meshes: Meshes,
    targets: Option<Targets>,
}

impl Renderer {
    pub fn new(gpu: &Gpu, quality: Quality) -> Self {
        let device = gpu.device();
        let pipelines = Pipelines::new(device);
        let shadow_map =
            texture(device, [if quality == Quality::Fine { 2048 } else { 768 }; 2], DEPTH_FORMAT);
        let cube = Shape::primitive(Primitive::Box { size: Vec3::ONE }).mesh().clone();
        Self {
            gpu: gpu.clone(),
            quality,
            pipelines,
            shadow_map,
            compare: sampler(device, Some(wgpu::CompareFunction::GreaterEqual)),
            smooth: sampler(device, None),
            volumes: Volumes::new(gpu),
            cube,
            meshes: Meshes::default(),
            targets: None,
        }
    }

    /// Draws `shot` from `camera`, and returns the picture: `Rgba8Unorm` that holds sRGB.
    pub fn draw(&mut self, shot: &Shot, camera: Camera, size: [u32; 2]) -> &wgpu::TextureView {
        let size = size.map(|side| side.clamp(1, self.gpu.device().limits().max_texture_dimension_2d));
        let targets =
            self.targets.take().filter(|targets| targets.size == size).unwrap_or_else(|| self.targets(size));
        let drawn = [targets.depth.texture().width(), targets.depth.texture().height()];
        let globals = Globals::new(shot, camera, drawn, self.shadow_map.texture().width(), drawn == size);
        let (mut objects, [props, set, waters]) = self.objects(shot, camera.position);
        let mut volumes = self.volumes.upload(shot);
        volumes.sort_by(|a, b| b.distance(camera.position).total_cmp(&a.distance(camera.position)));
        let haze = haze(shot).and_then(|haze| volumes.iter().find(|own| Arc::ptr_eq(&own.volume, haze)));
        let (view, sampler) = (wgpu::BindingResource::TextureView, wgpu::BindingResource::Sampler);
        let haze = haze.map_or(&self.volumes.blank, |own| &own.textures[2]);
        let shadows = [view(&self.shadow_map), sampler(&self.compare), view(haze), sampler(&self.smooth)];
        let shadows = bind(self.gpu.device(), &self.pipelines.shadows, shadows);

        let (first_volume, stride) = (objects.len(), if self.quality == Quality::Fine { 0.8 } else { 1.6 });
        objects.extend(volumes.iter().map(|own| Object::volume(&own.volume, stride)));
        let uniforms = self.uniforms(&globals, &objects);

        let mut encoder = self.gpu.device().create_command_encoder(&Default::default());
        let draw_all =
            |pass: &mut wgpu::RenderPass, pipeline: &wgpu::RenderPipeline, meshes: &[(usize, DeviceMesh)]| {
                pass.set_pipeline(pipeline);
                for (object, mesh) in meshes {
                    pass.set_bind_group(0, &uniforms, &[(object * OBJECT_STRIDE) as u32]);
                    mesh.draw(pass);
                }
            };
        let cover = |pass: &mut wgpu::RenderPass, pipeline: &wgpu::RenderPipeline| {
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, &uniforms, &[0]);
            pass.draw(0..3, 0..1);
        };
        let (pipelines, depth) = (&self.pipelines, Some(&targets.depth));
        draw_all(&mut begin(&mut encoder, None, Some(&self.shadow_map), true), &pipelines.shadow, &props);
        draw_all(
            &mut begin(&mut encoder, Some(&targets.water_back), depth, true),
            &pipelines.water_back,
            &waters,
        );

        let mut pass = begin(&mut encoder, Some(&targets.solids), depth, true);
        pass.set_bind_group(1, &shadows, &[]);
        draw_all(&mut pass, &pipelines.solid, &[props, set].concat());
        cover(&mut pass, &pipelines.backdrop);
        drop(pass);

        let (from, to) = (targets.solids.texture(), targets.with_water.texture());
        encoder.copy_texture_to_texture(from.as_image_copy(), to.as_image_copy(), from.size());
        let mut pass = begin(&mut encoder, Some(&targets.with_water), depth, false);
        pass.set_bind_group(1, &shadows, &[]);
        pass.set_bind_group(2, &targets.for_water, &[]);
        draw_all(&mut pass, &pipelines.water, &waters);
        drop(pass);

        if !volumes.is_empty() {
            encoder.copy_texture_to_texture(to.as_image_copy(), from.as_image_copy(), from.size());
            let mut pass = begin(&mut encoder, Some(&targets.with_water), None, false);
            pass.set_pipeline(&pipelines.volume);
            pass.set_bind_group(1, &shadows, &[]);
            pass.set_bind_group(2, &targets.for_water, &[]);
            for (object, volume) in (first_volume..).zip(&volumes) {
                pass.set_bind_group(0, &uniforms, &[(object * OBJECT_STRIDE) as u32]);
                pass.set_bind_group(
                    3,
                    &bind(self.gpu.device(), &pipelines.voxels, volume.textures.each_ref().map(view)),
                    &[],
                );
                pass.draw(0..3, 0..1);
            }
        }

        let mut pass = begin(&mut encoder, Some(&targets.picture), None, true);
        pass.set_bind_group(1, &shadows, &[]);
        pass.set_bind_group(2, &targets.for_finish, &[]);
        cover(&mut pass, &pipelines.finish);
        drop(pass);
        self.gpu.queue().submit([encoder.finish()]);
        &self.targets.insert(targets).picture
    }

    /// Every object's uniforms, and the meshes of the props, the set and the waters with their places among them.
    fn objects(&mut self, shot: &Shot, eye: Vec3) -> (Vec<Object>, [Vec<(usize, DeviceMesh)>; 3]) {
        self.meshes.start_picture();
        let (mut objects, mut kinds) = (vec![Object::default()], [const { Vec::new() }; 3]);
        let mut add = |kind: usize, object: Object, mesh: Option<DeviceMesh>| {
            kinds[kind].extend(mesh.map(|mesh| (objects.len(), mesh)));
            objects.push(object);
        };
        for prop in &shot.props {
            let to_world = Mat4::from_rotation_translation(prop.pose.rotation, prop.pose.position);
            add(
                0,
                Object::solid(to_world, prop.material, 0.0),
                self.meshes.solid(self.gpu.device(), &prop.mesh),
            );
        }
        for part in shot.tanks.iter().filter(|_| shot.show_set).flat_map(|&tank| tank_parts(tank, eye)) {
            add(1, part, self.meshes.solid(self.gpu.device(), &self.cube));
        }
        for water in &shot.waters {
            add(2, Object::water(water), self.meshes.water(&self.gpu, &water.surface));
        }
        (objects, kinds)
    }

    fn uniforms(&self, globals: &Globals, objects: &[Object]) -> wgpu::BindGroup {
        let buffer = |contents: &[u8]| {
            self.gpu.device().create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: None,
                contents,
                usage: wgpu::BufferUsages::UNIFORM,
            })
        };
        let mut spaced = vec![0; objects.len() * OBJECT_STRIDE];
        for (slot, object) in spaced.chunks_exact_mut(OBJECT_STRIDE).zip(objects) {
            slot[..size_of::<Object>()].copy_from_slice(bytemuck::bytes_of(object));
        }
        let (globals, objects) = (buffer(bytemuck::bytes_of(globals)), buffer(&spaced));
        let one_object = wgpu::BufferBinding {
            buffer: &objects,
            offset: 0,
            size: wgpu::BufferSize::new(size_of::<Object>() as u64),
        };
        bind(
            self.gpu.device(),
            &self.pipelines.uniforms,
            [globals.as_entire_binding(), wgpu::BindingResource::Buffer(one_object)],
        )
    }

    fn targets(&self, size: [u32; 2]) -> Targets {
        let device = self.gpu.device();
        let has_room = size[0] * size[1] <= MOST_SUPERSAMPLED_PIXELS
            && 2 * size[0].max(size[1]) <= device.limits().max_texture_dimension_2d;
        let drawn = size.map(|side| if self.quality == Quality::Fine && has_room { 2 * side } else { side });
        let [solids, with_water, water_back, depth] =
            [LIGHT_FORMAT, LIGHT_FORMAT, DISTANCE_FORMAT, DEPTH_FORMAT]
                .map(|format| texture(device, drawn, format));

        let [for_water, for_finish] = [&solids, &with_water].map(|light| {
            let [light, back] = [light, &water_back].map(wgpu::BindingResource::TextureView);
            bind(device, &self.pipelines.results, [light, back, wgpu::BindingResource::Sampler(&self.smooth)])
        });
        Targets {
            size,
            solids,
            with_water,
            water_back,
            depth,
            picture: texture(device, size, PICTURE_FORMAT),
            for_water,
            for_finish,
        }
    }
}

fn texture(
    device: &wgpu::Device,
    [width, height]: [u32; 2],
    format: wgpu::TextureFormat,
) -> wgpu::TextureView {
    let copies = if format == DEPTH_FORMAT {
        wgpu::TextureUsages::empty()
    } else {
        wgpu::TextureUsages::COPY_SRC | wgpu::TextureUsages::COPY_DST
    };
    let texture = device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::TEXTURE_BINDING | copies,
        view_formats: &[],
    });
    texture.create_view(&Default::default())
}

fn sampler(device: &wgpu::Device, compare: Option<wgpu::CompareFunction>) -> wgpu::Sampler {
    let linear = wgpu::FilterMode::Linear;
    device.create_sampler(&wgpu::SamplerDescriptor {
        mag_filter: linear,
        min_filter: linear,
        compare,
        ..Default::default()
    })
}

fn bind<const N: usize>(
    device: &wgpu::Device,
    layout: &wgpu::BindGroupLayout,
    resources: [wgpu::BindingResource; N],
) -> wgpu::BindGroup {
    let entries: Vec<_> =
        (0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
    device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
}

fn begin<'a>(
    encoder: &'a mut wgpu::CommandEncoder,
    colour: Option<&wgpu::TextureView>,
    depth: Option<&wgpu::TextureView>,
    clear: bool,
) -> wgpu::RenderPass<'a> {
    fn operations<T>(clear: bool, value: T) -> wgpu::Operations<T> {
        wgpu::Operations {
            load: if clear { wgpu::LoadOp::Clear(value) } else { wgpu::LoadOp::Load },
            store: wgpu::StoreOp::Store,
        }
    }
    let colour = [colour.map(|view| wgpu::RenderPassColorAttachment {
        view,
        depth_slice: None,
        resolve_target: None,
        ops: operations(clear, wgpu::Color::BLACK),
    })];
    encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: if colour[0].is_some() { &colour } else { &[] },
        depth_stencil_attachment: depth.map(|view| wgpu::RenderPassDepthStencilAttachment {
            view,
            depth_ops: Some(operations(clear, 0.0)),
            stencil_ops: None,
        }),
        ..Default::default()
    })
}
