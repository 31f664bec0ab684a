//! A shot as draws on the device, sorted by the passes that take them.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use flotsam_core::{Bounds, Mesh};
use flotsam_gpu::Gpu;
use flotsam_scene::{PointStyle, Points, Prop, Shot, Sprite, Water, WaterMaterial};
use glam::Vec3;

use crate::constants::LayerKind;
use crate::meshes::{IndexedMesh, MeshCache};
use crate::recorder::buffer;
use crate::set::tank_parts;
use crate::uniforms::Object;

/// The seconds of its flight that half a streak shows.
const STREAK_SECONDS: f32 = 0.008;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SpriteInstance {
    centre: Vec3,
    radius: f32,
    streak: Vec3,
    colour: [u8; 4],
}

impl SpriteInstance {
    pub const LAYOUT: wgpu::VertexBufferLayout<'static> = wgpu::VertexBufferLayout {
        array_stride: size_of::<Self>() as u64,
        step_mode: wgpu::VertexStepMode::Instance,
        attributes: &wgpu::vertex_attr_array![0 => Float32x3, 1 => Float32, 2 => Float32x3, 3 => Unorm8x4],
    };
}

#[derive(Clone)]
pub(crate) enum Primitives {
    /// One triangle that covers the screen.
    Screen,
    Mesh(IndexedMesh),
    /// The screen's triangle, with a volume's textures.
    Volume(wgpu::BindGroup),
    Sprites {
        instances: wgpu::Buffer,
        count: u32,
    },
    /// A lattice whose vertices a shader places.
    Grid {
        indices: wgpu::Buffer,
        instances: u32,
    },
}

impl Primitives {
    pub fn grid(device: &wgpu::Device, [across, down]: [u32; 2], instances: u32) -> Self {
        let corners = [0, 1, across + 1, 1, across + 2, across + 1];
        let quad = |cell: u32| corners.map(|corner| cell + cell / across + corner);
        let indices: Vec<u32> = (0..across * down).flat_map(quad).collect();
        Self::Grid {
            indices: buffer(device, bytemuck::cast_slice(&indices), wgpu::BufferUsages::INDEX),
            instances,
        }
    }

    /// As many of the points as one buffer holds, or `None` if there is nothing to draw.
    fn sprites(device: &wgpu::Device, points: &Points) -> Option<Self> {
        let streak_seconds = if points.style == PointStyle::Streaks { STREAK_SECONDS } else { 0.0 };
        let instance = |Sprite { position, velocity, radius, colour }| SpriteInstance {
            centre: position,
            radius,
            streak: streak_seconds * velocity,
            colour,
        };
        let is_mist = matches!(points.style, PointStyle::Mist | PointStyle::Streaks);
        let visible = points.sprites().filter(|sprite| !is_mist || sprite.colour[3] > 0);
        let capacity = device.limits().max_buffer_size as usize / size_of::<SpriteInstance>();
        let instances: Vec<SpriteInstance> = visible.take(capacity).map(instance).collect();
        (!instances.is_empty()).then(|| Self::Sprites {
            instances: buffer(device, bytemuck::cast_slice(&instances), wgpu::BufferUsages::VERTEX),
            count: instances.len() as u32,
        })
    }
}

#[derive(Clone)]
pub(crate) struct Draw {
    /// The index of its uniforms.
    pub object: usize,
    pub primitives: Primitives,
}

impl Draw {
    pub fn screen(object: usize) -> [Self; 1] {
        [Self { object, primitives: Primitives::Screen }]
    }
}

/// All the glass of one refractive index and roughness.
pub(crate) struct GlassLayer {
    pub draws: Vec<Draw>,
    /// The uniforms that it is composited with before the water, and again after it.
    pub before_water: usize,
    pub after_water: usize,
}

#[derive(Default)]
pub(crate) struct DrawList {
    pub objects: Vec<Object>,
    pub props: Vec<Draw>,
    /// The tanks, which cast no shadow.
    pub set: Vec<Draw>,
    pub glass: Vec<GlassLayer>,
    pub liquids: Vec<Draw>,
    pub splats: Vec<Draw>,
    pub beads: Vec<Draw>,
    pub mist: Vec<Draw>,
    pub hulls: Vec<Draw>,
    pub lids: Vec<Draw>,
    /// The uniforms of the [main water](main_water).
    pub main_water: usize,
}

impl DrawList {
    pub fn new(gpu: &Gpu, shot: &Shot, eye: Vec3, meshes: &mut MeshCache, cube: &Arc<Mesh>) -> Self {
        let mut list = Self::default();
        let device = gpu.device();
        meshes.start_picture();
        list.main_water = list.add(main_water(shot));
        for water in shot.waters() {
            let draw = list.mesh(liquid(water), meshes.water(gpu, &water.surface));
            list.liquids.extend(draw);
        }
        for prop in shot.props() {
            let draw = list.mesh(Object::prop(prop), meshes.solid(device, &prop.mesh));
            match prop.material.glass {
                Some(refractive_index) => list.glass_layer(prop, refractive_index).draws.extend(draw),
                None => list.props.extend(draw),
            }
        }
        if shot.show_set {
            for part in shot.tanks.iter().flat_map(|&tank| tank_parts(tank, eye)) {
                let draw = list.mesh(part, meshes.solid(device, cube));
                list.set.extend(draw);
            }
        }
        for hull in shot.ocean().iter().flat_map(|ocean| &ocean.hulls) {
            let shell = list.mesh(Object::prop(&hull.prop), meshes.solid(device, &hull.prop.mesh));
            list.hulls.extend(shell);
            let lid = list.mesh(Object::prop(&hull.prop), meshes.solid(device, &hull.lid));
            list.lids.extend(lid);
        }
        for points in shot.points() {
            let Some(primitives) = Primitives::sprites(device, points) else { continue };
            let object = splatted_liquid(points).map_or(list.main_water, |object| list.add(object));
            let draws = match points.style {
                PointStyle::Beads => &mut list.beads,
                PointStyle::Liquid(_) => &mut list.splats,
                PointStyle::Mist | PointStyle::Streaks => &mut list.mist,
            };
            draws.push(Draw { object, primitives });
        }
        list
    }

    /// Adds uniforms, and returns their index.
    pub fn add(&mut self, object: Object) -> usize {
        self.objects.push(object);
        self.objects.len() - 1
    }

    fn mesh(&mut self, object: Object, mesh: Option<IndexedMesh>) -> Option<Draw> {
        mesh.map(|mesh| Draw { object: self.add(object), primitives: Primitives::Mesh(mesh) })
    }

    /// The layer that a prop of glass belongs in. A new one takes its thickness from this prop.
    fn glass_layer(&mut self, prop: &Prop, refractive_index: f32) -> &mut GlassLayer {
        let roughness = prop.material.roughness;
        let is_alike = |layer: &GlassLayer| {
            let object = &self.objects[layer.before_water];
            object.refractive_index == refractive_index && object.roughness == roughness
        };
        if let Some(index) = self.glass.iter().position(is_alike) {
            return &mut self.glass[index];
        }
        let material = WaterMaterial {
            depth: Some(prop.bounds.size().min_element().max(1e-6)),
            murk: 0.0,
            refractive_index,
            ..WaterMaterial::default()
        };
        let [before_water, after_water] = [LayerKind::Glass, LayerKind::GlassOverWater]
            .map(|kind| self.add(Object { roughness, ..Object::layer(material, prop.bounds, kind) }));
        self.glass.push_mut(GlassLayer { draws: Vec::new(), before_water, after_water })
    }
}

fn liquid(water: &Water) -> Object {
    Object::layer(water.material, water.surface.tank(), LayerKind::Liquid)
}

/// The uniforms of points that are drawn as one liquid, if these are.
fn splatted_liquid(points: &Points) -> Option<Object> {
    let PointStyle::Liquid(material) = points.style else { return None };
    let tank = points.bounds.unwrap_or_else(|| Bounds::around(points.geometry.positions.iter().copied()));
    let particle_radius = points.sprites().next()?.radius;
    Some(Object { particle_radius, ..Object::layer(material, tank, LayerKind::Particles) })
}

/// The ocean, or else the first liquid. It sets how caustics focus, and what bubbles are seen through.
pub(crate) fn main_water(shot: &Shot) -> Object {
    let ocean = shot.ocean().map(|ocean| Object::ocean(ocean));
    ocean
        .or_else(|| shot.waters().next().map(liquid))
        .or_else(|| shot.points().find_map(splatted_liquid))
        .unwrap_or_else(|| Object::layer(WaterMaterial::default(), shot.stage(), LayerKind::Liquid))
}
