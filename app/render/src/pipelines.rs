//! The render pipelines, and the layouts of what they bind.

use crate::meshes::Vertex;

pub(crate) const SHADERS: &str = concat!(
    include_str!("shaders/common.wgsl"),
    include_str!("shaders/solids.wgsl"),
    include_str!("shaders/water.wgsl"),
    include_str!("shaders/volume.wgsl"),
    include_str!("shaders/finish.wgsl"),
);
/// Linear light, with the distance from the eye in alpha.
pub(crate) const LIGHT_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba16Float;
pub(crate) const DISTANCE_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::R16Float;
/// Depth is reversed: 1 is near and 0 is infinitely far.
pub(crate) const DEPTH_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Depth32Float;
/// The shader encodes sRGB itself, as egui expects.
pub(crate) const PICTURE_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;

pub(crate) struct Pipelines {
    /// Groups 0 to 3: uniforms, shadows, earlier passes' results, and a volume.
    pub uniforms: wgpu::BindGroupLayout,
    pub shadows: wgpu::BindGroupLayout,
    pub results: wgpu::BindGroupLayout,
    pub voxels: wgpu::BindGroupLayout,
    pub shadow: wgpu::RenderPipeline,
    pub water_back: wgpu::RenderPipeline,
    pub solid: wgpu::RenderPipeline,
    pub backdrop: wgpu::RenderPipeline,
    pub water: wgpu::RenderPipeline,
    pub volume: wgpu::RenderPipeline,
    pub finish: wgpu::RenderPipeline,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        let group = |types: &[wgpu::BindingType]| {
            let entry = |(binding, &ty)| wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::VERTEX_FRAGMENT,
                ty,
                count: None,
            };
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: None,
                entries: &(0..).zip(types).map(entry).collect::<Vec<_>>(),
            })
        };
        let uniform = |has_dynamic_offset| wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Uniform,
            has_dynamic_offset,
            min_binding_size: None,
        };
        let texture = |sample_type, view_dimension| wgpu::BindingType::Texture {
            sample_type,
            view_dimension,
            multisampled: false,
        };
        let [colour, deep] = [wgpu::TextureViewDimension::D2, wgpu::TextureViewDimension::D3]
            .map(|dimension| texture(wgpu::TextureSampleType::Float { filterable: true }, dimension));
        let smooth = wgpu::BindingType::Sampler(wgpu::SamplerBindingType::Filtering);
        let uniforms = group(&[uniform(false), uniform(true)]);
        let shadows = group(&[
            texture(wgpu::TextureSampleType::Depth, wgpu::TextureViewDimension::D2),
            wgpu::BindingType::Sampler(wgpu::SamplerBindingType::Comparison),
            deep,
            smooth,
        ]);
        let (results, voxels) = (group(&[colour, colour, smooth]), group(&[deep; 3]));

        let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: Some("shot"),
            source: wgpu::ShaderSource::Wgsl(SHADERS.into()),
        });
        let groups = [Some(&uniforms), Some(&shadows), Some(&results), Some(&voxels)];
        let pipeline = |vertex: &str,
                        fragment: Option<(&str, wgpu::TextureFormat)>,
                        group_count: usize,
                        cull_mode: Option<wgpu::Face>| {
            let layout = wgpu::PipelineLayoutDescriptor {
                label: None,
                bind_group_layouts: &groups[..group_count],
                immediate_size: 0,
            };
            let mut target: [Option<wgpu::ColorTargetState>; 1] = [fragment.map(|(_, format)| format.into())];
            // A volume is blended over what is there, and finds its own end from the distances of that.
            let is_volume = group_count == groups.len();
            if let ([Some(target)], true) = (&mut target, is_volume) {
                (target.blend, target.write_mask) =
                    (Some(wgpu::BlendState::PREMULTIPLIED_ALPHA_BLENDING), wgpu::ColorWrites::COLOR);
            }
            let depth = wgpu::DepthStencilState {
                format: DEPTH_FORMAT,
                depth_write_enabled: Some(true),
                depth_compare: Some(wgpu::CompareFunction::GreaterEqual),
                stencil: Default::default(),
                bias: Default::default(),
            };
            device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
                label: Some(fragment.map_or(vertex, |(name, _)| name)),
                layout: Some(&device.create_pipeline_layout(&layout)),
                vertex: wgpu::VertexState {
                    module: &module,
                    entry_point: Some(vertex),
                    compilation_options: Default::default(),
                    buffers: if vertex == "whole_screen" { &[] } else { &[Some(Vertex::LAYOUT)] },
                },
                fragment: fragment.map(|(name, _)| wgpu::FragmentState {
                    module: &module,
                    entry_point: Some(name),
                    compilation_options: Default::default(),
                    targets: &target,
                }),
                primitive: wgpu::PrimitiveState { cull_mode, ..Default::default() },
                depth_stencil: fragment
                    .is_none_or(|(_, format)| format != PICTURE_FORMAT && !is_volume)
                    .then_some(depth),
                multisample: Default::default(),
                multiview_mask: None,
                cache: None,
            })
        };
        Self {
            shadow: pipeline("from_light", None, 1, None),
            water_back: pipeline(
                "from_eye",
                Some(("water_back", DISTANCE_FORMAT)),
                1,
                Some(wgpu::Face::Front),
            ),
            solid: pipeline("from_eye", Some(("solid", LIGHT_FORMAT)), 2, None),
            backdrop: pipeline("whole_screen", Some(("backdrop", LIGHT_FORMAT)), 2, None),
            water: pipeline("from_eye", Some(("water", LIGHT_FORMAT)), 3, Some(wgpu::Face::Back)),
            volume: pipeline("whole_screen", Some(("volume", LIGHT_FORMAT)), 4, None),
            finish: pipeline("whole_screen", Some(("finish", PICTURE_FORMAT)), 3, None),
            uniforms,
            shadows,
            results,
            voxels,
        }
    }
}
