//! The render pipelines, and the layouts of what they bind.

use std::collections::HashMap;

use wgpu::{BlendFactor, CompareFunction, TextureFormat, TextureViewDimension as Dimension};

use crate::draw_list::SpriteInstance;
use crate::meshes::Vertex;
use crate::textures::{DEPTH, DISPLAY, HDR, SCALAR};

const SHADERS: &str = concat!(
    include_str!("shaders/common.wgsl"),
    include_str!("shaders/noise.wgsl"),
    include_str!("shaders/shadows.wgsl"),
    include_str!("shaders/lighting.wgsl"),
    include_str!("shaders/solids.wgsl"),
    include_str!("shaders/optics.wgsl"),
    include_str!("shaders/sea.wgsl"),
    include_str!("shaders/caustics.wgsl"),
    include_str!("shaders/points.wgsl"),
    include_str!("shaders/volume.wgsl"),
    include_str!("shaders/finish.wgsl"),
);

pub(crate) fn shader_source() -> String {
    crate::constants::wgsl() + SHADERS
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum DepthMode {
    /// The pass has no depth target.
    None,
    /// The nearest depth is kept.
    Write,
    /// The farthest depth is kept.
    Farthest,
    /// Only what an earlier pass found to be nearest is drawn.
    Test,
    /// The pass has a depth target, which is neither tested nor written.
    Ignore,
}

/// A way to draw: the shaders' entry points, and what becomes of their results.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Technique {
    vertex: &'static str,
    fragment: Option<&'static str>,
    formats: &'static [TextureFormat],
    depth: DepthMode,
    /// What the new colour and the old are multiplied by.
    blend: Option<[BlendFactor; 2]>,
    cull: Option<wgpu::Face>,
}

const fn technique(
    vertex: &'static str,
    fragment: &'static str,
    formats: &'static [TextureFormat],
    depth: DepthMode,
) -> Technique {
    Technique { vertex, fragment: Some(fragment), formats, depth, blend: None, cull: None }
}

const fn screen(fragment: &'static str, formats: &'static [TextureFormat]) -> Technique {
    technique("screen_vertex", fragment, formats, DepthMode::None)
}

/// Porter and Duff's operator, for premultiplied colours.
const OVER: Option<[BlendFactor; 2]> = Some([BlendFactor::One, BlendFactor::OneMinusSrcAlpha]);

impl Technique {
    pub const DEPTH: Self = Self { fragment: None, ..technique("mesh_vertex", "", &[], DepthMode::Write) };
    pub const BACK_FACES: Self = Self { cull: Some(wgpu::Face::Front), ..Self::DEPTH };
    pub const BEAD_DEPTH: Self = technique("sphere_vertex", "bead_depth", &[], DepthMode::Write);
    pub const GROUND_DEPTH: Self = technique("screen_vertex", "ground_depth", &[], DepthMode::Write);

    pub const WATER_MAP_SEA: Self = technique("screen_vertex", "water_map_sea", &[HDR], DepthMode::Ignore);
    pub const WATER_MAP_HULL: Self = technique("mesh_vertex", "water_map_hull", &[HDR], DepthMode::Write);
    pub const WATER_MAP_LIQUID: Self = technique("mesh_vertex", "water_map_liquid", &[HDR], DepthMode::Write);
    pub const CAUSTICS: Self = Self {
        blend: Some([BlendFactor::One; 2]),
        ..technique("caustic_vertex", "caustic_focus", &[HDR], DepthMode::None)
    };

    pub const BACKDROP: Self = technique("screen_vertex", "backdrop", &[HDR], DepthMode::Ignore);
    pub const SOLID: Self = technique("mesh_vertex", "solid", &[HDR], DepthMode::Test);
    pub const MIRRORED: Self = technique("mesh_vertex", "solid", &[HDR], DepthMode::Write);
    pub const BEAD: Self = technique("sphere_vertex", "bead", &[HDR], DepthMode::Test);

    pub const LAYER: Self = technique("mesh_vertex", "layer_gbuffer", &[HDR, HDR], DepthMode::Write);
    pub const SEA: Self = technique("sea_vertex", "sea_gbuffer", &[HDR, HDR], DepthMode::Write);
    pub const LID: Self = technique("mesh_vertex", "lid_gbuffer", &[HDR, HDR], DepthMode::Write);
    pub const SPLAT: Self = technique("sphere_vertex", "splat", &[HDR, HDR], DepthMode::Write);
    pub const SPLAT_FAR: Self = technique("sphere_vertex", "splat_far", &[], DepthMode::Farthest);
    pub const SMOOTH_ACROSS: Self = screen("smooth_across", &[SCALAR]);
    pub const SMOOTH_DOWN: Self = screen("smooth_down", &[SCALAR]);
    pub const SPLAT_NORMALS: Self = screen("splat_normals", &[HDR]);
    pub const COMPOSITE_LIQUID: Self = screen("composite_liquid", &[HDR, SCALAR]);
    pub const COMPOSITE_SEA: Self = screen("composite_sea", &[HDR, SCALAR]);

    pub const MIST: Self = Self { blend: OVER, ..technique("mist_vertex", "mist", &[HDR], DepthMode::None) };
    pub const VOLUME: Self = Self { blend: OVER, ..screen("volume", &[HDR]) };
    pub const ACCUMULATE: Self = Self {
        blend: Some([BlendFactor::Constant, BlendFactor::OneMinusConstant]),
        ..screen("accumulate", &[HDR])
    };
    pub const FINISH: Self = screen("finish", &[DISPLAY]);
}

/// A volume's textures follow the sea's bindings, since both are in group 3 of one module.
pub(crate) const FIRST_VOLUME_BINDING: u32 = 4;

pub(crate) struct Pipelines {
    device: wgpu::Device,
    module: wgpu::ShaderModule,
    /// Groups 0 to 2: uniforms, lighting, and what a pass reads of earlier ones. Group 3 is the sea's waves,
    /// or else a volume.
    pub uniforms: wgpu::BindGroupLayout,
    pub lighting: wgpu::BindGroupLayout,
    pub inputs: wgpu::BindGroupLayout,
    pub waves: wgpu::BindGroupLayout,
    pub volume: wgpu::BindGroupLayout,
    compiled: HashMap<Technique, wgpu::RenderPipeline>,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        let group = |first: u32, types: &[wgpu::BindingType]| {
            let entry = |binding, ty| wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::VERTEX_FRAGMENT,
                ty,
                count: None,
            };
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: None,
                entries: &(first..).zip(types).map(|(binding, &ty)| entry(binding, ty)).collect::<Vec<_>>(),
            })
        };
        let [uniform, dynamic_uniform] = [false, true].map(|has_dynamic_offset| wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Uniform,
            has_dynamic_offset,
            min_binding_size: None,
        });
        let texture = |sample_type, view_dimension| wgpu::BindingType::Texture {
            sample_type,
            view_dimension,
            multisampled: false,
        };
        let [image, array, volume] = [Dimension::D2, Dimension::D2Array, Dimension::D3]
            .map(|dimension| texture(wgpu::TextureSampleType::Float { filterable: true }, dimension));
        let unfiltered = texture(wgpu::TextureSampleType::Float { filterable: false }, Dimension::D2);
        let depths = texture(wgpu::TextureSampleType::Depth, Dimension::D2Array);
        let [compare, filter] = [wgpu::SamplerBindingType::Comparison, wgpu::SamplerBindingType::Filtering]
            .map(wgpu::BindingType::Sampler);
        Self {
            device: device.clone(),
            module: device.create_shader_module(wgpu::ShaderModuleDescriptor {
                label: Some("shot"),
                source: wgpu::ShaderSource::Wgsl(shader_source().into()),
            }),
            uniforms: group(0, &[uniform, dynamic_uniform, dynamic_uniform]),
            lighting: group(0, &[depths, volume, image, image, image, compare, filter, filter]),
            inputs: group(
                0,
                &[image, unfiltered, unfiltered, unfiltered, unfiltered, unfiltered, unfiltered],
            ),
            waves: group(0, &[array, array, image, uniform]),
            volume: group(FIRST_VOLUME_BINDING, &[volume; 3]),
            compiled: HashMap::new(),
        }
    }

    /// A pipeline is compiled when it is first needed.
    pub fn get(&mut self, technique: Technique) -> &wgpu::RenderPipeline {
        if !self.compiled.contains_key(&technique) {
            self.compiled.insert(technique, self.compile(technique));
        }
        &self.compiled[&technique]
    }

    fn compile(&self, technique: Technique) -> wgpu::RenderPipeline {
        let groups = [
            &self.uniforms,
            &self.lighting,
            &self.inputs,
            if technique == Technique::VOLUME { &self.volume } else { &self.waves },
        ]
        .map(Some);
        let layout =
            wgpu::PipelineLayoutDescriptor { label: None, bind_group_layouts: &groups, immediate_size: 0 };
        let blend = technique.blend.map(|[src_factor, dst_factor]| {
            let both = wgpu::BlendComponent { src_factor, dst_factor, operation: wgpu::BlendOperation::Add };
            wgpu::BlendState { color: both, alpha: both }
        });
        let targets: Vec<_> = technique
            .formats
            .iter()
            .map(|&format| Some(wgpu::ColorTargetState { blend, ..format.into() }))
            .collect();
        let depth = wgpu::DepthStencilState {
            format: DEPTH,
            depth_write_enabled: Some(matches!(technique.depth, DepthMode::Write | DepthMode::Farthest)),
            depth_compare: Some(match technique.depth {
                DepthMode::Farthest => CompareFunction::LessEqual,
                DepthMode::Ignore => CompareFunction::Always,
                _ => CompareFunction::GreaterEqual,
            }),
            stencil: Default::default(),
            bias: Default::default(),
        };
        let is_sprite = matches!(technique.vertex, "sphere_vertex" | "mist_vertex");
        let buffers: &[_] = match technique.vertex {
            "mesh_vertex" => &[Some(Vertex::LAYOUT)],
            _ if is_sprite => &[Some(SpriteInstance::LAYOUT)],
            _ => &[],
        };
        let topology = match is_sprite {
            true => wgpu::PrimitiveTopology::TriangleStrip,
            false => wgpu::PrimitiveTopology::TriangleList,
        };
        self.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: technique.fragment.or(Some(technique.vertex)),
            layout: Some(&self.device.create_pipeline_layout(&layout)),
            vertex: wgpu::VertexState {
                module: &self.module,
                entry_point: Some(technique.vertex),
                compilation_options: Default::default(),
                buffers,
            },
            fragment: technique.fragment.map(|name| wgpu::FragmentState {
                module: &self.module,
                entry_point: Some(name),
                compilation_options: Default::default(),
                targets: &targets,
            }),
            primitive: wgpu::PrimitiveState { topology, cull_mode: technique.cull, ..Default::default() },
            depth_stencil: (technique.depth != DepthMode::None).then_some(depth),
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        })
    }
}
