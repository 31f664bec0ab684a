//! Meshes on the device.

use std::collections::HashMap;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use flotsam_core::Mesh;
use flotsam_gpu::{DeviceMesh, Gpu};
use flotsam_scene::WaterMesh;
use glam::Vec3;

/// Of the vertices that one is split into, only so many are searched for a match.
const MAX_SPLITS_SEARCHED: usize = 128;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Vertex {
    position: Vec3,
    normal: Vec3,
    /// In sRGB. The alpha is 0 if the vertex has no colour.
    colour: [u8; 4],
}

const _: () = assert!(size_of::<Vertex>() == DeviceMesh::VERTEX_BYTES);

impl Vertex {
    pub const LAYOUT: wgpu::VertexBufferLayout<'static> = wgpu::VertexBufferLayout {
        array_stride: size_of::<Self>() as u64,
        step_mode: wgpu::VertexStepMode::Vertex,
        attributes: &wgpu::vertex_attr_array![0 => Float32x3, 1 => Float32x3, 2 => Unorm8x4],
    };
}

#[derive(Clone)]
pub(crate) struct IndexedMesh {
    vertices: wgpu::Buffer,
    indices: wgpu::Buffer,
    triangle_count: u32,
}

impl IndexedMesh {
    /// `None` if there is nothing to draw, or more than the device can hold.
    fn upload(device: &wgpu::Device, vertices: &[Vertex], triangles: &[[u32; 3]]) -> Option<Self> {
        let buffer = |contents: &[u8], usage| {
            let fits = (1..=device.limits().max_buffer_size).contains(&(contents.len() as u64));
            fits.then(|| crate::recorder::buffer(device, contents, usage))
        };
        Some(Self {
            vertices: buffer(bytemuck::cast_slice(vertices), wgpu::BufferUsages::VERTEX)?,
            indices: buffer(bytemuck::cast_slice(triangles), wgpu::BufferUsages::INDEX)?,
            triangle_count: triangles.len() as u32,
        })
    }

    /// Shares the buffers of a mesh that was made on this device. `None` if there is nothing to draw.
    fn share(mesh: &DeviceMesh) -> Option<Self> {
        let (vertices, indices) = mesh.buffers();
        let triangle_count = mesh.triangle_count() as u32;
        (triangle_count > 0).then(|| Self {
            vertices: vertices.clone(),
            indices: indices.clone(),
            triangle_count,
        })
    }

    pub fn draw(&self, pass: &mut wgpu::RenderPass) {
        pass.set_vertex_buffer(0, self.vertices.slice(..));
        pass.set_index_buffer(self.indices.slice(..), wgpu::IndexFormat::Uint32);
        pass.draw_indexed(0..3 * self.triangle_count, 0, 0..1);
    }
}

struct Entry {
    /// Holding the source keeps its address from being used for another.
    _source: Arc<dyn Send + Sync>,
    mesh: Option<IndexedMesh>,
}

/// The meshes of this picture and of the last, by the address of their source.
#[derive(Default)]
pub(crate) struct MeshCache {
    current: HashMap<usize, Entry>,
    previous: HashMap<usize, Entry>,
}

impl MeshCache {
    pub fn start_picture(&mut self) {
        self.previous = std::mem::take(&mut self.current);
    }

    pub fn solid(&mut self, device: &wgpu::Device, mesh: &Arc<Mesh>) -> Option<IndexedMesh> {
        self.get_or_upload(mesh.clone(), || {
            let (vertices, triangles) = split_along_creases(mesh);
            IndexedMesh::upload(device, &vertices, &triangles)
        })
    }

    /// A mesh that is already on this device is drawn where it is.
    pub fn water(&mut self, gpu: &Gpu, mesh: &WaterMesh) -> Option<IndexedMesh> {
        let upload = || {
            let surface = mesh.fetch().ok()?;
            let vertex = |index: usize| Vertex {
                position: surface.positions[index],
                normal: surface.normals[index],
                colour: pack_colour(surface.colours.get(index)),
            };
            let vertices: Vec<Vertex> = (0..surface.positions.len()).map(vertex).collect();
            IndexedMesh::upload(gpu.device(), &vertices, &surface.triangles)
        };
        match mesh {
            WaterMesh::Host(surface) => self.get_or_upload(surface.clone(), upload),
            WaterMesh::Device(surface) => match surface.buffers().downcast_ref::<DeviceMesh>() {
                Some(resident) if resident.is_on(gpu) => IndexedMesh::share(resident),
                _ => self.get_or_upload(surface.clone(), upload),
            },
        }
    }

    fn get_or_upload(
        &mut self,
        source: Arc<dyn Send + Sync>,
        upload: impl FnOnce() -> Option<IndexedMesh>,
    ) -> Option<IndexedMesh> {
        let address = Arc::as_ptr(&source).addr();
        let entry =
            || self.previous.remove(&address).unwrap_or_else(|| Entry { _source: source, mesh: upload() });
        self.current.entry(address).or_insert_with(entry).mesh.clone()
    }
}

fn pack_colour(colour: Option<&Vec3>) -> [u8; 4] {
    colour.map_or([0; 4], |colour| (colour.extend(1.0) * 255.0).round().as_u8vec4().to_array())
}

/// Gives a mesh smooth normals. A vertex is split where its corners differ in normal or in colour.
fn split_along_creases(mesh: &Mesh) -> (Vec<Vertex>, Vec<[u32; 3]>) {
    let normals = mesh.corner_normals();
    let mut corners: Vec<(u32, u32)> = mesh.triangles.as_flattened().iter().copied().zip(0..).collect();
    corners.sort_unstable();

    let mut vertices = Vec::<Vertex>::with_capacity(mesh.positions.len());
    let mut triangles = mesh.triangles.clone();
    for around in corners.chunk_by(|a, b| a.0 == b.0) {
        let source = around[0].0 as usize;
        let first = vertices.len();
        let vertex_colour = pack_colour(mesh.colours.get(source));
        for &(_, corner) in around {
            let face_colour = mesh.face_colours.get(corner as usize / 3).copied().flatten();
            let colour = face_colour.map_or(vertex_colour, |[red, green, blue]| [red, green, blue, 255]);
            let normal = normals[corner as usize];
            let shared = (first..vertices.len().min(first + MAX_SPLITS_SEARCHED))
                .find(|&index| vertices[index].normal == normal && vertices[index].colour == colour);
            triangles.as_flattened_mut()[corner as usize] = shared.unwrap_or_else(|| {
                vertices.push(Vertex { position: mesh.positions[source], normal, colour });
                vertices.len() - 1
            }) as u32;
        }
    }
    (vertices, triangles)
}
