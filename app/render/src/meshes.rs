//! Meshes on the device.

use std::collections::HashMap;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use flotsam_formats::WaterMesh;
use flotsam_gpu::Gpu;
use flotsam_sim::geometry::Mesh;

use glam::Vec3;

/// Of the vertices that one is split into, only so many are searched for a match.
const MOST_SHARED: usize = 128;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Vertex {
    position: Vec3,
    normal: Vec3,
    /// sRGB; alpha says whether the mesh has colours at all.
    colour: [u8; 4],
}

const _: () = assert!(size_of::<Vertex>() == flotsam_gpu::DeviceMesh::VERTEX_BYTES);

impl Vertex {
    pub const LAYOUT: wgpu::VertexBufferLayout<'static> = wgpu::VertexBufferLayout {
        array_stride: size_of::<Self>() as u64,
        step_mode: wgpu::VertexStepMode::Vertex,
        attributes: &wgpu::vertex_attr_array![0 => Float32x3, 1 => Float32x3, 2 => Unorm8x4],
    };
}

#[derive(Clone)]
pub(crate) struct DeviceMesh {
    vertices: wgpu::Buffer,
    indices: wgpu::Buffer,
    triangles: u32,
}

impl DeviceMesh {
    /// `None` if there is nothing to draw, or more than the device can hold.
    fn new(device: &wgpu::Device, vertices: &[Vertex], triangles: &[[u32; 3]]) -> Option<Self> {
        let buffer = |contents: &[u8], usage| {
            let fits = (1..=device.limits().max_buffer_size).contains(&(contents.len() as u64));
            fits.then(|| crate::recorder::buffer(device, contents, usage))
        };
        Some(Self {
            vertices: buffer(bytemuck::cast_slice(vertices), wgpu::BufferUsages::VERTEX)?,
            indices: buffer(bytemuck::cast_slice(triangles), wgpu::BufferUsages::INDEX)?,
            triangles: triangles.len() as u32,
        })
    }

    pub fn draw(&self, pass: &mut wgpu::RenderPass) {
        pass.set_vertex_buffer(0, self.vertices.slice(..));
        pass.set_index_buffer(self.indices.slice(..), wgpu::IndexFormat::Uint32);
        pass.draw_indexed(0..3 * self.triangles, 0, 0..1);
    }
}

/// Holding the source keeps its address from being used for another.
type Entry = (Arc<dyn Send + Sync>, Option<DeviceMesh>);

/// The meshes of this picture and the last, by the address of their source.
#[derive(Default)]
pub(crate) struct Meshes {
    current: HashMap<usize, Entry>,
    last: HashMap<usize, Entry>,
}

impl Meshes {
    pub fn start_picture(&mut self) {
        self.last = std::mem::take(&mut self.current);
    }

    pub fn solid(&mut self, device: &wgpu::Device, mesh: &Arc<Mesh>) -> Option<DeviceMesh> {
        self.find(mesh, || {
            let (vertices, triangles) = shade(mesh);
            DeviceMesh::new(device, &vertices, &triangles)
        })
    }

    pub fn water(&mut self, gpu: &Gpu, mesh: &WaterMesh) -> Option<DeviceMesh> {
        let upload = || {
            let surface = mesh.fetch().ok()?;
            let vertex = |(at, (&position, &normal))| Vertex {
                position,
                normal,
                colour: packed(surface.colours.get(at)),
            };
            let vertices: Vec<_> =
                (0usize..).zip(surface.positions.iter().zip(&surface.normals)).map(vertex).collect();
            DeviceMesh::new(gpu.device(), &vertices, &surface.triangles)
        };
        match mesh {
            WaterMesh::Device(made) if made.is_on(gpu) => {
                let (vertices, indices) = made.buffers();
                let triangles = made.triangle_count() as u32;
                (triangles > 0).then(|| DeviceMesh {
                    vertices: vertices.clone(),
                    indices: indices.clone(),
                    triangles,
                })
            }
            WaterMesh::Device(made) => self.find(made, upload),
            WaterMesh::Host(surface) => self.find(surface, upload),
        }
    }

    fn find<T: Send + Sync + 'static>(
        &mut self,
        source: &Arc<T>,
        upload: impl FnOnce() -> Option<DeviceMesh>,
    ) -> Option<DeviceMesh> {
        let address = Arc::as_ptr(source).addr();
        let kept = || self.last.remove(&address).unwrap_or_else(|| (source.clone(), upload()));
        self.current.entry(address).or_insert_with(kept).1.clone()
    }
}

fn packed(colour: Option<&Vec3>) -> [u8; 4] {
    colour.map_or([0; 4], |colour| (colour.extend(1.0) * 255.0).round().to_array().map(|part| part as u8))
}

/// Smooth normals, with vertices split along creases.
fn shade(mesh: &Mesh) -> (Vec<Vertex>, Vec<[u32; 3]>) {
    let normals = mesh.corner_normals();
    let mut corners: Vec<(u32, u32)> = mesh.triangles.as_flattened().iter().copied().zip(0..).collect();
    corners.sort_unstable();

    let mut vertices = Vec::<Vertex>::with_capacity(mesh.positions.len());
    let mut triangles = mesh.triangles.clone();
    for around in corners.chunk_by(|a, b| a.0 == b.0) {
        let source = around[0].0 as usize;
        let first = vertices.len();
        let own_colour = packed(mesh.colours.get(source));
        for &(_, corner) in around {
            let painted = mesh.face_colours.get(corner as usize / 3).copied().flatten();
            let colour = painted.map_or(own_colour, |[red, green, blue]| [red, green, blue, 255]);
            let normal = normals[corner as usize];
            let shared = (first..vertices.len().min(first + MOST_SHARED))
                .find(|&at| (vertices[at].normal, vertices[at].colour) == (normal, colour));
            triangles.as_flattened_mut()[corner as usize] = shared.unwrap_or_else(|| {
                vertices.push(Vertex { position: mesh.positions[source], normal, colour });
                vertices.len() - 1
            }) as u32;
        }
    }
    (vertices, triangles)
}
