//! A picture as the mean of samples, each of which draws the whole shot.

use std::collections::HashMap;
use std::sync::Arc;

use flotsam_formats::{Camera, Shot};
use flotsam_gpu::Gpu;
use flotsam_sim::geometry::{Mesh, Primitive, Shape};
use glam::{Mat4, Vec3};
use wgpu::{BindingResource, TextureView};

use crate::detail::{Detail, Quality};
use crate::globals::{EYE, SHADOWS, Setting, haze};
use crate::items::{Geometry, Item, Items};
use crate::meshes::Meshes;
use crate::ocean::Oceans;
use crate::passes::Passes;
use crate::pipelines::{Brush, Pipelines, VOXELS_FROM};
use crate::recorder::{Pass, Recorder, Spaced, bind};
use crate::sky::Skies;
use crate::textures::{DEPTH, LIGHT, PICTURE, Targets, as_array};
use crate::uniforms::Object;
use crate::volumes::Volumes;

/// Of caustics, at as many depths.
const SLICES: u32 = 4;

/// One of a picture's samples.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub number: u32,
    /// Whether things have moved since the one before, and whether the picture is to be shown after it.
    pub has_moved: bool,
    pub is_shown: bool,
}

pub struct Renderer {
    gpu: Gpu,
    quality: Quality,
    is_software: bool,
    pipelines: Pipelines,
    /// For shadows, for what is clamped, and for what repeats.
    samplers: [wgpu::Sampler; 3],
    cube: Arc<Mesh>,
    meshes: Meshes,
    volumes: Volumes,
    skies: Skies,
    oceans: Oceans,
    grids: HashMap<([u32; 2], u32), Geometry>,
    targets: Targets,
    /// The mean of the samples so far, in linear light; that as it is shown; and how many they are.
    last: Option<([TextureView; 2], u32)>,
}

impl Renderer {
    pub fn new(gpu: &Gpu, quality: Quality) -> Self {
        let device = gpu.device();
        let linear = wgpu::FilterMode::Linear;
        let sampler = |compare, edge| {
            device.create_sampler(&wgpu::SamplerDescriptor {
                address_mode_u: edge,
                address_mode_v: edge,
                mag_filter: linear,
                min_filter: linear,
                mipmap_filter: wgpu::MipmapFilterMode::Linear,
                compare,
                ..Default::default()
            })
        };
        let clamp = wgpu::AddressMode::ClampToEdge;
        Self {
            gpu: gpu.clone(),
            quality,
            is_software: device.adapter_info().device_type == wgpu::DeviceType::Cpu,
            pipelines: Pipelines::new(device),
            samplers: [
                sampler(Some(wgpu::CompareFunction::GreaterEqual), clamp),
                sampler(None, clamp),
                sampler(None, wgpu::AddressMode::Repeat),
            ],
            cube: Shape::primitive(Primitive::Box { size: Vec3::ONE }).mesh().clone(),
            meshes: Meshes::default(),
            volumes: Volumes::new(gpu),
            skies: Skies::default(),
            oceans: Oceans::default(),
            grids: HashMap::new(),
            targets: Targets::default(),
            last: None,
        }
    }

    /// Draws one sample of `shot` from `camera`, and returns the picture: `Rgba8Unorm` that holds sRGB.
    pub fn draw(&mut self, shot: &Shot, camera: Camera, size: [u32; 2]) -> &TextureView {
        &self.add(shot, (camera, size), Sample { number: 0, has_moved: true, is_shown: true })[1]
    }

    /// Adds a sample to the picture that [`Self::draw`] last gave for the same arguments, unless it has enough. Says whether it did.
    pub fn refine(&mut self, shot: &Shot, camera: Camera, size: [u32; 2]) -> bool {
        let number = self
            .last
            .as_ref()
            .map(|(_, count)| *count)
            .filter(|count| *count < self.detail(shot, (camera, size)).samples);
        number
            .map(|number| self.add(shot, (camera, size), Sample { number, has_moved: false, is_shown: true }))
            .is_some()
    }

    pub(crate) fn detail(&self, shot: &Shot, framing: (Camera, [u32; 2])) -> Detail {
        Detail::new(self.quality, self.is_software, shot.effects, framing)
    }

    fn grid(&mut self, cells: [u32; 2], copies: u32, object: usize) -> Item {
        self.grids.retain(|own, _| own.0 == cells || own.1 != copies);
        Item {
            object,
            geometry: self
                .grids
                .entry((cells, copies))
                .or_insert_with(|| Geometry::grid(self.gpu.device(), cells, copies))
                .clone(),
        }
    }

    /// From the farthest to the nearest, and the light within the one that shades solids.
    fn volumes(
        &mut self,
        shot: &Shot,
        eye: Vec3,
        stride: f32,
        items: &mut Items,
    ) -> (Vec<Item>, TextureView) {
        let mut volumes = self.volumes.upload(shot);
        volumes.sort_by(|a, b| b.distance(eye).total_cmp(&a.distance(eye)));
        let haze = haze(shot).and_then(|haze| volumes.iter().find(|own| Arc::ptr_eq(&own.volume, haze)));
        let listed = volumes.iter().map(|own| Item {
            object: items.add(Object::volume(&own.volume, stride)),
            geometry: Geometry::Volume(bind(
                self.gpu.device(),
                &self.pipelines.voxels,
                VOXELS_FROM,
                own.textures.iter().map(BindingResource::TextureView),
            )),
        });
        (listed.collect(), haze.map_or(&self.volumes.blank, |own| &own.textures[2]).clone())
    }

    /// Returns the mean so far in linear light, and as it is shown.
    pub(crate) fn add(
        &mut self,
        shot: &Shot,
        (camera, size): (Camera, [u32; 2]),
        sample: Sample,
    ) -> &[TextureView; 2] {
        let gpu = &self.gpu.clone();
        let limit = self.gpu.device().limits().max_texture_dimension_2d;
        let device = gpu.device();
        let size = size.map(|side| side.clamp(1, limit));
        let detail = self.detail(shot, (camera, size));
        let Setting { mut globals, views, shadow_side, ground } =
            Setting::new(shot, (camera, size), &detail, sample.number);
        let (panorama, plate);
        plate = self.skies.plate(gpu, shot);
        (panorama, globals.sky, globals.ambient) = self.skies.panorama(gpu, shot);

        let mut items = Items::new(gpu, shot, camera.position, (&mut self.meshes, &self.cube));
        let (volumes, haze) =
            self.volumes(shot, camera.position, if detail.is_full { 1.0 } else { 1.6 }, &mut items);
        let ground = ground.map_or((0, false), |own| {
            (items.add(Object::solid(Mat4::IDENTITY, own.material, own.tile)), !own.shadows_only)
        });
        let sea = shot.ocean.is_some().then(|| self.grid(detail.sea_grid, 1, items.water));
        let photons = (globals.caustics.x > 0.0 && sample.number == 0)
            .then(|| self.grid([globals.caustics.w as u32; 2], SLICES, 0));

        let maps = views.len() - SHADOWS;
        let side = detail.cover_side;
        let mut target = |name, size, format| self.targets.get(gpu, name, size, format);
        let shadows = as_array(&target("shadows", [shadow_side, shadow_side, maps.max(1) as u32], DEPTH));
        let cover = target("cover", [side, side, 1], LIGHT);
        let caustics = target("caustics", [side, side, 1], LIGHT);
        let blank = target("blank", [1; 3], LIGHT);
        let no_shadows = as_array(&target("no shadows", [1; 3], DEPTH));
        // A pass cannot have what it draws into bound as well.
        let [unlit, covered, lit] =
            [[&no_shadows, &blank, &blank], [&no_shadows, &cover, &blank], [&shadows, &cover, &caustics]]
                .map(|[shadows, cover, caustics]| {
                    let textures =
                        [shadows, &haze, &panorama, cover, caustics].map(BindingResource::TextureView);
                    bind(
                        device,
                        &self.pipelines.lighting,
                        0,
                        textures.into_iter().chain(self.samplers.iter().map(BindingResource::Sampler)),
                    )
                });
        let whole =
            crate::recorder::buffer(device, bytemuck::bytes_of(&globals), wgpu::BufferUsages::UNIFORM);
        let spaced_views = Spaced::new(device, &views);
        let objects = Spaced::new(device, &items.objects);
        let recorder = Recorder {
            device,
            encoder: device.create_command_encoder(&Default::default()),
            uniforms: bind(
                device,
                &self.pipelines.uniforms,
                0,
                [whole.as_entire_binding(), spaced_views.binding(), objects.binding()],
            ),
            lighting: unlit,
            waves: self.oceans.bind(
                gpu,
                &self.pipelines.waves,
                shot.ocean.as_ref(),
                (&views[EYE], detail.sea_grid),
            ),
            pipelines: &mut self.pipelines,
            blank,
        };
        let mut passes = Passes { gpu, recorder, targets: &mut self.targets, items: &items, size };

        if sample.has_moved {
            passes.shadows(&shadows, maps);
        }
        if sample.number == 0 && globals.cover.w > 0.0 {
            passes.cover(&cover, sea.is_some());
        }
        if let Some(photons) = photons {
            passes.recorder.lighting = covered;
            passes
                .recorder
                .run(Pass { colours: &[&caustics], ..Pass::default() }, &[(Brush::CAUSTICS, &[photons])]);
        }
        passes.recorder.lighting = lit;
        let mut canvas = passes.solids(ground, plate.as_ref());
        let has_water = sea.is_some() || !items.liquids.is_empty() || !items.splats.is_empty();
        items.glass.iter().for_each(|glass| passes.see_through(&mut canvas, &glass.items, glass.objects[0]));
        sea.into_iter().for_each(|grid| passes.sea(&mut canvas, grid, detail.effects.reflections > 0.0));
        items.liquids.chunks(1).for_each(|liquid| passes.see_through(&mut canvas, liquid, liquid[0].object));
        items.splats.iter().for_each(|balls| passes.splats(&mut canvas, std::array::from_ref(balls)));
        items
            .glass
            .iter()
            .filter(|_| has_water)
            .for_each(|glass| passes.see_through(&mut canvas, &glass.items, glass.objects[1]));
        passes.haze(&canvas, &volumes);

        let mean = passes.target("mean", LIGHT);
        let picture = passes.target("picture", PICTURE);
        passes.copy(Brush::ACCUMULATE, [&canvas.light, &mean], 1.0 / f64::from(sample.number + 1));
        if sample.is_shown {
            passes.copy(Brush::FINISH, [&mean, &picture], 1.0);
        }
        gpu.submit(passes.recorder.encoder);
        &self.last.insert(([mean, picture], sample.number + 1)).0
    }
}
