//! A mesh in device memory.

use std::sync::atomic::AtomicBool;

use flotsam_sim::Error;
use flotsam_sim::geometry::Bounds;
use flotsam_sim::surface::Surface;
use glam::Vec3;

use crate::Gpu;
use crate::runtime::{Buffer, Download};

shared_struct! {
    Vertex in "nets" { position: Vec3, normal: Vec3, colour: u32 }
}

pub struct DeviceMesh {
    pub(super) gpu: Gpu,
    pub(super) vertices: Buffer,
    pub(super) triangles: Buffer,
    pub(super) vertex_count: usize,
    pub(super) triangle_count: usize,
    pub(super) tank: Bounds,
}

impl DeviceMesh {
    /// A position and a normal of three floats each, and four bytes of colour that are zero.
    pub const VERTEX_BYTES: usize = size_of::<Vertex>();

    pub fn is_on(&self, gpu: &Gpu) -> bool {
        self.gpu.is(gpu)
    }

    /// The vertices, and their 32-bit indices.
    pub fn buffers(&self) -> (&wgpu::Buffer, &wgpu::Buffer) {
        (self.vertices.raw(), self.triangles.raw())
    }

    pub fn triangle_count(&self) -> usize {
        self.triangle_count
    }

    /// The box whose walls close the mesh.
    pub fn tank(&self) -> Bounds {
        self.tank
    }

    /// Waits for a copy in main memory.
    pub fn fetch(&self, cancel: &AtomicBool) -> Result<Surface, Error> {
        let parts = [(&self.vertices, 0..self.vertex_count), (&self.triangles, 0..self.triangle_count)];
        let received = Download::start(&self.gpu, &parts)?.wait(cancel)?;
        let mut surface = Surface::empty(self.tank);
        (surface.positions, surface.normals) =
            received.items::<Vertex>(0).iter().map(|vertex| (vertex.position, vertex.normal)).unzip();
        surface.triangles = received.items(1);
        Ok(surface)
    }
}
