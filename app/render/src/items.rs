//! A shot as things on the device, sorted by how they are drawn.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use flotsam_formats::{Dot, Points, Prop, Shot, Style, WaterMaterial};
use flotsam_gpu::Gpu;
use flotsam_sim::geometry::{Bounds, Mesh};
use glam::Vec3;

use crate::meshes::{DeviceMesh, Meshes};
use crate::recorder::buffer;
use crate::set::tank_parts;
use crate::uniforms::{Kind, Object};

/// The seconds of its flight that half a streak shows.
const STREAK: f32 = 0.008;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Sprite {
    centre: Vec3,
    radius: f32,
    streak: Vec3,
    colour: [u8; 4],
}

impl Sprite {
    pub const LAYOUT: wgpu::VertexBufferLayout<'static> = wgpu::VertexBufferLayout {
        array_stride: size_of::<Self>() as u64,
        step_mode: wgpu::VertexStepMode::Instance,
        attributes: &wgpu::vertex_attr_array![0 => Float32x4, 1 => Float32x3, 2 => Unorm8x4],
    };
}

#[derive(Clone)]
pub(crate) enum Geometry {
    Screen,
    Mesh(DeviceMesh),
    Volume(wgpu::BindGroup),
    Sprites(wgpu::Buffer, u32),
    /// The indices of a lattice whose vertices a shader places, and how many times it is drawn.
    Grid(wgpu::Buffer, u32),
}

impl Geometry {
    pub fn grid(device: &wgpu::Device, [across, down]: [u32; 2], copies: u32) -> Self {
        let square =
            |at: u32| [0, 1, across + 1, 1, across + 2, across + 1].map(|corner| at + at / across + corner);
        let indices: Vec<u32> = (0..across * down).flat_map(square).collect();
        Self::Grid(buffer(device, bytemuck::cast_slice(&indices), wgpu::BufferUsages::INDEX), copies)
    }

    fn sprites(device: &wgpu::Device, Points { dots, style, .. }: &Points) -> Option<Self> {
        let streak = if *style == Style::Streaks { STREAK } else { 0.0 };
        let sprite = |dot: &Dot| Sprite {
            centre: dot.position,
            radius: dot.radius,
            streak: streak * dot.velocity,
            colour: dot.colour,
        };
        let sprites: Vec<_> = dots
            .iter()
            .take(device.limits().max_buffer_size as usize / size_of::<Sprite>())
            .map(sprite)
            .collect();
        (!sprites.is_empty()).then(|| {
            Self::Sprites(
                buffer(device, bytemuck::cast_slice(&sprites), wgpu::BufferUsages::VERTEX),
                sprites.len() as u32,
            )
        })
    }
}

#[derive(Clone)]
pub(crate) struct Item {
    /// The place of its uniforms.
    pub object: usize,
    pub geometry: Geometry,
}

impl Item {
    pub fn screen(object: usize) -> [Self; 1] {
        [Self { object, geometry: Geometry::Screen }]
    }
}

/// Glass of one index and roughness, which is one layer.
pub(crate) struct Glazing {
    kind: [f32; 2],
    pub items: Vec<Item>,
    /// For laying it before the water, and after.
    pub objects: [usize; 2],
}

#[derive(Default)]
pub(crate) struct Items {
    pub objects: Vec<Object>,
    pub props: Vec<Item>,
    /// The tanks, which cast no shadow.
    pub set: Vec<Item>,
    pub glass: Vec<Glazing>,
    pub liquids: Vec<Item>,
    pub splats: Vec<Item>,
    pub beads: Vec<Item>,
    pub mist: Vec<Item>,
    pub hulls: Vec<Item>,
    pub lids: Vec<Item>,
    /// The first water's uniforms, which are the ocean's if there is one.
    pub water: usize,
}

impl Items {
    pub fn new(gpu: &Gpu, shot: &Shot, eye: Vec3, (meshes, cube): (&mut Meshes, &Arc<Mesh>)) -> Self {
        let mut items = Self::default();
        let device = gpu.device();
        meshes.start_picture();
        items.water = items.add(first_water(shot));
        for water in &shot.waters {
            let item = items.item(
                Object::water(water.material, water.surface.tank(), Kind::Liquid),
                meshes.water(gpu, &water.surface),
            );
            items.liquids.extend(item);
        }
        for prop in &shot.props {
            let item = items.item(Object::prop(prop), meshes.solid(device, &prop.mesh));
            match prop.material.glass {
                Some(index) => items.glazing(prop, index).items.extend(item),
                None => items.props.extend(item),
            }
        }
        for part in shot.tanks.iter().filter(|_| shot.show_set).flat_map(|&tank| tank_parts(tank, eye)) {
            let item = items.item(part, meshes.solid(device, cube));
            items.set.extend(item);
        }
        for (hull, lid) in shot.ocean.iter().flat_map(|ocean| &ocean.hollows) {
            let [hull, lid] =
                [&hull.mesh, lid].map(|mesh| items.item(Object::prop(hull), meshes.solid(device, mesh)));
            items.hulls.extend(hull);
            items.lids.extend(lid);
        }
        for (points, geometry) in
            shot.points.iter().filter_map(|points| Some((points, Geometry::sprites(device, points)?)))
        {
            let object = splatted(points).map_or(items.water, |object| items.add(object));
            let list = match points.style {
                Style::Beads => &mut items.beads,
                Style::Liquid(_) => &mut items.splats,
                _ => &mut items.mist,
            };
            list.push(Item { object, geometry });
        }
        items
    }

    pub fn add(&mut self, object: Object) -> usize {
        self.objects.push(object);
        self.objects.len() - 1
    }

    fn item(&mut self, object: Object, mesh: Option<DeviceMesh>) -> Option<Item> {
        mesh.map(|mesh| Item { object: self.add(object), geometry: Geometry::Mesh(mesh) })
    }

    fn glazing(&mut self, prop: &Prop, index: f32) -> &mut Glazing {
        let kind = [index, prop.material.roughness];
        let place = self.glass.iter().position(|own| own.kind == kind).unwrap_or_else(|| {
            let material = WaterMaterial {
                depth: Some(prop.bounds.size().min_element().max(1e-6)),
                murk: 0.0,
                refractive_index: index,
                ..WaterMaterial::default()
            };
            let objects = [Kind::Glass, Kind::GlassOverWater]
                .map(|own| self.add(Object::water(material, prop.bounds, own).rough(kind[1])));
            self.glass.push(Glazing { kind, items: Vec::new(), objects });
            self.glass.len() - 1
        });
        &mut self.glass[place]
    }
}

fn splatted(points: &Points) -> Option<Object> {
    let Style::Liquid(material) = points.style else { return None };
    let tank = points.tank.unwrap_or_else(|| Bounds::around(points.dots.iter().map(|dot| dot.position)));
    Some(Object::water(material, tank, Kind::Particles).of_radius(points.dots.first()?.radius))
}

/// The ocean, or else the first liquid. It sets how caustics focus, and what bubbles are seen through.
pub(crate) fn first_water(shot: &Shot) -> Object {
    let ocean = shot.ocean.as_deref().map(Object::ocean);
    let liquid =
        || shot.waters.first().map(|own| Object::water(own.material, own.surface.tank(), Kind::Liquid));
    let particles = || shot.points.iter().find_map(|points| splatted(points));
    ocean
        .or_else(liquid)
        .or_else(particles)
        .unwrap_or_else(|| Object::water(WaterMaterial::default(), shot.stage(), Kind::Liquid))
}
