//! The render pipelines, and the layouts of what they bind.

use std::collections::HashMap;

use wgpu::{BlendFactor, CompareFunction, TextureFormat, TextureViewDimension as Dimension};

use crate::items::Sprite;
use crate::meshes::Vertex;
use crate::textures::{DEPTH, LIGHT, NUMBER, PICTURE};

pub(crate) const SHADERS: &str = concat!(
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

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Depth {
    None,
    /// The nearest is kept.
    Write,
    Farthest,
    /// Only what an earlier pass found to be nearest is drawn.
    Test,
    Ignore,
}

/// A way to draw: the shaders' entry points, and what becomes of their results.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Brush {
    vertex: &'static str,
    fragment: Option<&'static str>,
    formats: &'static [TextureFormat],
    depth: Depth,
    /// What the new colour and the old are multiplied by.
    blend: Option<[BlendFactor; 2]>,
    cull: Option<wgpu::Face>,
}

const fn brush(
    vertex: &'static str,
    fragment: &'static str,
    formats: &'static [TextureFormat],
    depth: Depth,
) -> Brush {
    Brush { vertex, fragment: Some(fragment), formats, depth, blend: None, cull: None }
}

const fn screen(fragment: &'static str, formats: &'static [TextureFormat]) -> Brush {
    brush("whole_screen", fragment, formats, Depth::None)
}

const OVER: Option<[BlendFactor; 2]> = Some([BlendFactor::One, BlendFactor::OneMinusSrcAlpha]);

impl Brush {
    pub const DEPTH: Self = Self { fragment: None, ..brush("placed", "", &[], Depth::Write) };
    pub const FAR_SIDE: Self = Self { cull: Some(wgpu::Face::Front), ..Self::DEPTH };
    pub const BEAD_DEPTH: Self = brush("ball", "bead_depth", &[], Depth::Write);
    pub const GROUND_DEPTH: Self = brush("whole_screen", "ground_depth", &[], Depth::Write);

    pub const COVER_SEA: Self = brush("whole_screen", "cover_sea", &[LIGHT], Depth::Ignore);
    pub const COVER_HULL: Self = brush("placed", "cover_hull", &[LIGHT], Depth::Write);
    pub const COVER_LIQUID: Self = brush("placed", "cover_liquid", &[LIGHT], Depth::Write);
    pub const CAUSTICS: Self =
        Self { blend: Some([BlendFactor::One; 2]), ..brush("photon", "gather", &[LIGHT], Depth::None) };

    pub const BACKDROP: Self = brush("whole_screen", "backdrop", &[LIGHT], Depth::Ignore);
    pub const SOLID: Self = brush("placed", "solid", &[LIGHT], Depth::Test);
    pub const MIRRORED: Self = brush("placed", "solid", &[LIGHT], Depth::Write);
    pub const BEAD: Self = brush("ball", "bead", &[LIGHT], Depth::Test);

    pub const LAYER: Self = brush("placed", "layer", &[LIGHT, LIGHT], Depth::Write);
    pub const SEA: Self = brush("sea_grid", "sea_layer", &[LIGHT, LIGHT], Depth::Write);
    pub const LID: Self = brush("placed", "lid_layer", &[LIGHT, LIGHT], Depth::Write);
    pub const SPLAT: Self = brush("ball", "splat", &[LIGHT, LIGHT], Depth::Write);
    pub const SPLAT_FAR: Self = brush("ball", "splat_far", &[], Depth::Farthest);
    pub const SMOOTH: [Self; 2] = [screen("smooth_across", &[NUMBER]), screen("smooth_down", &[NUMBER])];
    pub const SPLAT_NORMALS: Self = screen("splat_normals", &[LIGHT]);
    pub const LAY_LIQUID: Self = screen("lay_liquid", &[LIGHT, NUMBER]);
    pub const LAY_SEA: Self = screen("lay_sea", &[LIGHT, NUMBER]);

    pub const MIST: Self = Self { blend: OVER, ..brush("speck", "mist", &[LIGHT], Depth::None) };
    pub const VOLUME: Self = Self { blend: OVER, ..screen("volume", &[LIGHT]) };
    pub const ACCUMULATE: Self = Self {
        blend: Some([BlendFactor::Constant, BlendFactor::OneMinusConstant]),
        ..screen("accumulate", &[LIGHT])
    };
    pub const FINISH: Self = screen("finish", &[PICTURE]);
}

/// The first binding of a volume's textures.
pub(crate) const VOXELS_FROM: u32 = 4;

pub(crate) struct Pipelines {
    device: wgpu::Device,
    module: wgpu::ShaderModule,
    /// Groups 0 to 2: uniforms, lighting, and earlier passes' results. Group 3 is the sea's waves, or else a volume.
    pub uniforms: wgpu::BindGroupLayout,
    pub lighting: wgpu::BindGroupLayout,
    pub results: wgpu::BindGroupLayout,
    pub waves: wgpu::BindGroupLayout,
    pub voxels: wgpu::BindGroupLayout,
    made: HashMap<Brush, wgpu::RenderPipeline>,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        let group = |first: u32, types: &[wgpu::BindingType]| {
            let entry = |(binding, &ty)| wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::VERTEX_FRAGMENT,
                ty,
                count: None,
            };
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: None,
                entries: &(first..).zip(types).map(entry).collect::<Vec<_>>(),
            })
        };
        let [whole, one_of_many] = [false, true].map(|has_dynamic_offset| wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Uniform,
            has_dynamic_offset,
            min_binding_size: None,
        });
        let texture = |sample_type, view_dimension| wgpu::BindingType::Texture {
            sample_type,
            view_dimension,
            multisampled: false,
        };
        let [flat, layered, deep] = [Dimension::D2, Dimension::D2Array, Dimension::D3]
            .map(|dimension| texture(wgpu::TextureSampleType::Float { filterable: true }, dimension));
        let exact = texture(wgpu::TextureSampleType::Float { filterable: false }, Dimension::D2);
        let depths = texture(wgpu::TextureSampleType::Depth, Dimension::D2Array);
        let [compare, smooth] = [wgpu::SamplerBindingType::Comparison, wgpu::SamplerBindingType::Filtering]
            .map(wgpu::BindingType::Sampler);
        Self {
            device: device.clone(),
            module: device.create_shader_module(wgpu::ShaderModuleDescriptor {
                label: Some("shot"),
                source: wgpu::ShaderSource::Wgsl(SHADERS.into()),
            }),
            uniforms: group(0, &[whole, one_of_many, one_of_many]),
            lighting: group(0, &[depths, deep, flat, flat, flat, compare, smooth, smooth]),
            results: group(0, &[flat, exact, exact, exact, exact, exact, exact]),
            waves: group(0, &[layered, layered, flat, whole]),
            voxels: group(VOXELS_FROM, &[deep; 3]),
            made: HashMap::new(),
        }
    }

    /// It is compiled when it is first needed.
    pub fn get(&mut self, brush: Brush) -> &wgpu::RenderPipeline {
        if !self.made.contains_key(&brush) {
            self.made.insert(brush, self.make(brush));
        }
        &self.made[&brush]
    }

    fn make(&self, brush: Brush) -> wgpu::RenderPipeline {
        let groups = [
            &self.uniforms,
            &self.lighting,
            &self.results,
            if brush == Brush::VOLUME { &self.voxels } else { &self.waves },
        ]
        .map(Some);
        let layout =
            wgpu::PipelineLayoutDescriptor { label: None, bind_group_layouts: &groups, immediate_size: 0 };
        let blend = brush.blend.map(|[src_factor, dst_factor]| {
            let both = wgpu::BlendComponent { src_factor, dst_factor, operation: wgpu::BlendOperation::Add };
            wgpu::BlendState { color: both, alpha: both }
        });
        let targets: Vec<_> = brush
            .formats
            .iter()
            .map(|&format| Some(wgpu::ColorTargetState { blend, ..format.into() }))
            .collect();
        let depth = wgpu::DepthStencilState {
            format: DEPTH,
            depth_write_enabled: Some(matches!(brush.depth, Depth::Write | Depth::Farthest)),
            depth_compare: Some(match brush.depth {
                Depth::Farthest => CompareFunction::LessEqual,
                Depth::Ignore => CompareFunction::Always,
                _ => CompareFunction::GreaterEqual,
            }),
            stencil: Default::default(),
            bias: Default::default(),
        };
        let (buffers, topology): (&[_], _) = match brush.vertex {
            "placed" => (&[Some(Vertex::LAYOUT)], wgpu::PrimitiveTopology::TriangleList),
            "ball" | "speck" => (&[Some(Sprite::LAYOUT)], wgpu::PrimitiveTopology::TriangleStrip),
            _ => (&[], wgpu::PrimitiveTopology::TriangleList),
        };
        self.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: brush.fragment.or(Some(brush.vertex)),
            layout: Some(&self.device.create_pipeline_layout(&layout)),
            vertex: wgpu::VertexState {
                module: &self.module,
                entry_point: Some(brush.vertex),
                compilation_options: Default::default(),
                buffers,
            },
            fragment: brush.fragment.map(|name| wgpu::FragmentState {
                module: &self.module,
                entry_point: Some(name),
                compilation_options: Default::default(),
                targets: &targets,
            }),
            primitive: wgpu::PrimitiveState { topology, cull_mode: brush.cull, ..Default::default() },
            depth_stencil: (brush.depth != Depth::None).then_some(depth),
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        })
    }
}
