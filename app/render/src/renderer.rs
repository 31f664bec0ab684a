//! A picture as the mean of samples, each of which draws the whole shot.

use std::collections::HashMap;
use std::sync::Arc;

use flotsam_core::Mesh;
use flotsam_gpu::Gpu;
use flotsam_scene::{Camera, Shot};
use glam::{Mat4, Vec3};
use wgpu::{BindGroup, BindingResource, TextureView};

use crate::draw_list::{Draw, DrawList, Primitives};
use crate::globals::{EYE_VIEW, FIRST_SHADOW_VIEW, SampleUniforms, shading_volume};
use crate::meshes::MeshCache;
use crate::ocean::OceanCache;
use crate::passes::Passes;
use crate::pipelines::{FIRST_VOLUME_BINDING, Pipelines, Technique};
use crate::quality::{Quality, QualitySettings};
use crate::recorder::{DynamicUniforms, Pass, Recorder, bind, buffer};
use crate::sky::SkyCache;
use crate::textures::{DEPTH, DISPLAY, HDR, Targets, as_array};
use crate::uniforms::{Globals, Object, View};
use crate::volumes::VolumeCache;

/// The depths at which caustics are gathered. Each takes one channel of their texture.
const CAUSTIC_SLICES: u32 = 4;
/// The cells in each step of a ray through a volume, at full quality and in a draft.
const FULL_MARCH_STEP: f32 = 1.0;
const DRAFT_MARCH_STEP: f32 = 1.6;

/// One of a picture's samples.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub number: u32,
    /// Whether things have moved since the sample before, so that the shadow maps are stale.
    pub has_moved: bool,
    /// Whether the picture is to be displayed after it.
    pub is_shown: bool,
}

/// The samples so far.
pub(crate) struct Accumulation {
    /// Their mean radiance.
    pub mean: TextureView,
    /// The mean after tone mapping, as of the last sample that was shown.
    pub display: TextureView,
    samples: u32,
}

pub struct Renderer {
    gpu: Gpu,
    quality: Quality,
    is_software: bool,
    pipelines: Pipelines,
    /// The shadow, clamp and repeat samplers, in the order of their bindings.
    samplers: [wgpu::Sampler; 3],
    cube: Arc<Mesh>,
    meshes: MeshCache,
    volumes: VolumeCache,
    sky: SkyCache,
    ocean: OceanCache,
    /// The last grid with each number of instances, and its cells.
    grids: HashMap<u32, ([u32; 2], Primitives)>,
    targets: Targets,
    accumulation: Option<Accumulation>,
}

impl Renderer {
    pub fn new(gpu: &Gpu, quality: Quality) -> Self {
        let device = gpu.device();
        let sampler = |compare, address_mode| {
            device.create_sampler(&wgpu::SamplerDescriptor {
                address_mode_u: address_mode,
                address_mode_v: address_mode,
                mag_filter: wgpu::FilterMode::Linear,
                min_filter: wgpu::FilterMode::Linear,
                mipmap_filter: wgpu::MipmapFilterMode::Linear,
                compare,
                ..Default::default()
            })
        };
        Self {
            gpu: gpu.clone(),
            quality,
            is_software: device.adapter_info().device_type == wgpu::DeviceType::Cpu,
            pipelines: Pipelines::new(device),
            samplers: [
                sampler(Some(wgpu::CompareFunction::GreaterEqual), wgpu::AddressMode::ClampToEdge),
                sampler(None, wgpu::AddressMode::ClampToEdge),
                sampler(None, wgpu::AddressMode::Repeat),
            ],
            cube: Arc::new(Mesh::cuboid(Vec3::ONE)),
            meshes: MeshCache::default(),
            volumes: VolumeCache::new(gpu),
            sky: SkyCache::default(),
            ocean: OceanCache::default(),
            grids: HashMap::new(),
            targets: Targets::default(),
            accumulation: None,
        }
    }

    /// Draws one sample of `shot` from `camera`, and returns the picture: `Rgba8Unorm` that holds sRGB.
    pub fn draw(&mut self, shot: &Shot, camera: Camera, size: [u32; 2]) -> &TextureView {
        &self.add_sample(shot, camera, size, Sample { number: 0, has_moved: true, is_shown: true }).display
    }

    /// Adds a sample to the picture that [`Self::draw`] last gave for the same arguments, unless it has
    /// enough. Returns whether it did.
    pub fn refine(&mut self, shot: &Shot, camera: Camera, size: [u32; 2]) -> bool {
        match self.accumulation {
            Some(Accumulation { samples, .. }) if samples < self.settings(shot, camera, size).samples => {
                self.add_sample(
                    shot,
                    camera,
                    size,
                    Sample { number: samples, has_moved: false, is_shown: true },
                );
                true
            }
            _ => false,
        }
    }

    pub(crate) fn settings(&self, shot: &Shot, camera: Camera, size: [u32; 2]) -> QualitySettings {
        QualitySettings::new(self.quality, self.is_software, shot.effects, camera, size)
    }

    fn grid(&mut self, cells: [u32; 2], instances: u32, object: usize) -> Draw {
        let primitives = match self.grids.remove(&instances) {
            Some((cached_cells, primitives)) if cached_cells == cells => primitives,
            _ => Primitives::grid(self.gpu.device(), cells, instances),
        };
        self.grids.insert(instances, (cells, primitives.clone()));
        Draw { object, primitives }
    }

    /// The volumes that were last uploaded, from the farthest to the nearest.
    fn volume_draws(&self, eye: Vec3, march_step: f32, list: &mut DrawList) -> Vec<Draw> {
        let mut draws = Vec::new();
        for volume in self.volumes.back_to_front(eye) {
            let textures =
                [&volume.scattering, &volume.emission, &volume.lighting].map(BindingResource::TextureView);
            let group = bind(self.gpu.device(), &self.pipelines.volume, FIRST_VOLUME_BINDING, textures);
            let object = list.add(Object::volume(&volume.source, march_step));
            draws.push(Draw { object, primitives: Primitives::Volume(group) });
        }
        draws
    }

    fn bind_uniforms(&self, globals: &Globals, views: &[View], objects: &[Object]) -> BindGroup {
        let device = self.gpu.device();
        let globals = buffer(device, bytemuck::bytes_of(globals), wgpu::BufferUsages::UNIFORM);
        let views = DynamicUniforms::new(device, views);
        let objects = DynamicUniforms::new(device, objects);
        bind(
            device,
            &self.pipelines.uniforms,
            0,
            [globals.as_entire_binding(), views.binding(), objects.binding()],
        )
    }

    pub(crate) fn add_sample(
        &mut self,
        shot: &Shot,
        camera: Camera,
        size: [u32; 2],
        sample: Sample,
    ) -> &Accumulation {
        let gpu = &self.gpu.clone();
        let device = gpu.device();
        let size = size.map(|side| side.clamp(1, device.limits().max_texture_dimension_2d));
        let quality = self.settings(shot, camera, size);
        let SampleUniforms { mut globals, views, shadow_side, ground } =
            SampleUniforms::new(shot, camera, size, &quality, sample.number);
        let plate = self.sky.backplate(gpu, shot);
        let panorama = self.sky.panorama(gpu, shot, &mut globals);
        self.volumes.upload(shot);

        let mut draws = DrawList::new(gpu, shot, camera.position, &mut self.meshes, &self.cube);
        let march_step = if quality.is_full { FULL_MARCH_STEP } else { DRAFT_MARCH_STEP };
        let volumes = self.volume_draws(camera.position, march_step, &mut draws);
        let ground_object =
            ground.map_or(0, |ground| draws.add(Object::solid(Mat4::IDENTITY, ground.material, ground.tile)));
        let sea = shot.ocean().map(|_| self.grid(quality.sea_grid, 1, draws.main_water));
        let caustic_rays = (globals.caustic_strength > 0.0 && sample.number == 0)
            .then(|| self.grid([globals.caustic_rays as u32; 2], CAUSTIC_SLICES, 0));

        let shadow_count = views.len() - FIRST_SHADOW_VIEW;
        let water_map_size = [quality.water_map_side, quality.water_map_side, 1];
        let mut target = |name, size, format| self.targets.get(gpu, name, size, format);
        let shadows =
            as_array(&target("shadows", [shadow_side, shadow_side, shadow_count.max(1) as u32], DEPTH));
        let water_map = target("water map", water_map_size, HDR);
        let caustics = target("caustics", water_map_size, HDR);
        let blank = target("blank", [1; 3], HDR);
        let no_shadows = as_array(&target("no shadows", [1; 3], DEPTH));

        // A pass cannot have what it draws into bound as well, so each map is bound only once it is done.
        let smoke_shadow = self.volumes.lighting_of(shading_volume(shot));
        let bind_lighting = |shadows: &TextureView, water_map: &TextureView, caustics: &TextureView| {
            let textures =
                [shadows, smoke_shadow, &panorama, water_map, caustics].map(BindingResource::TextureView);
            let samplers = self.samplers.iter().map(BindingResource::Sampler);
            bind(device, &self.pipelines.lighting, 0, textures.into_iter().chain(samplers))
        };
        let with_no_map = bind_lighting(&no_shadows, &blank, &blank);
        let with_water_map = bind_lighting(&no_shadows, &water_map, &blank);
        let with_all_maps = bind_lighting(&shadows, &water_map, &caustics);
        let recorder = Recorder {
            device,
            encoder: device.create_command_encoder(&Default::default()),
            uniforms: self.bind_uniforms(&globals, &views, &draws.objects),
            lighting: with_no_map,
            waves: self.ocean.bind(
                gpu,
                &self.pipelines.waves,
                shot.ocean(),
                &views[EYE_VIEW],
                quality.sea_grid,
            ),
            pipelines: &mut self.pipelines,
            blank,
        };
        let mut passes = Passes { gpu, recorder, targets: &mut self.targets, draws: &draws, size };

        if sample.has_moved {
            passes.shadow_maps(&shadows, shadow_count);
        }
        if sample.number == 0 && globals.water_map_size > 0.0 {
            passes.water_map(&water_map, sea.is_some());
        }
        if let Some(rays) = caustic_rays {
            passes.recorder.lighting = with_water_map;
            let pass = Pass { colours: &[&caustics], ..Pass::default() };
            passes.recorder.run(pass, &[(Technique::CAUSTICS, &[rays])]);
        }
        passes.recorder.lighting = with_all_maps;
        let ground_is_opaque = ground.is_some_and(|ground| !ground.shadows_only);
        let mut composite = passes.solids(ground_object, ground_is_opaque, plate.as_ref());
        passes.layers(&mut composite, sea, quality.effects.reflections > 0.0);
        passes.mist_and_volumes(&composite, &volumes);

        let samples = sample.number + 1;
        let mean = passes.target("mean", HDR);
        let display = passes.target("display", DISPLAY);
        passes.blit(Technique::ACCUMULATE, &composite.colour, &mean, 1.0 / f64::from(samples));
        if sample.is_shown {
            passes.blit(Technique::FINISH, &mean, &display, 1.0);
        }
        gpu.submit(passes.recorder.encoder);
        self.accumulation.insert(Accumulation { mean, display, samples })
    }
}
