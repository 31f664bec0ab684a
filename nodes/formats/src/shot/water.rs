//! Liquids and open water.

use std::sync::Arc;

use flotsam_gpu::DeviceMesh;
use flotsam_sim::geometry::{Bounds, Mesh};
use flotsam_sim::surface::Surface;
use flotsam_sim::waves::{Sea, Swell, WaveFrame};
use glam::{Vec2, Vec3};

use super::Prop;

/// A liquid's surface, on the device that meshed it.
#[derive(Clone)]
pub enum WaterMesh {
    Host(Arc<Surface>),
    Device(Arc<DeviceMesh>),
}

impl WaterMesh {
    /// The box whose walls close it.
    pub fn tank(&self) -> Bounds {
        match self {
            Self::Host(surface) => surface.tank,
            Self::Device(mesh) => mesh.tank(),
        }
    }

    /// In main memory. It waits if the mesh is on the GPU.
    pub fn fetch(&self) -> Result<Arc<Surface>, flotsam_sim::Error> {
        match self {
            Self::Host(surface) => Ok(surface.clone()),
            Self::Device(mesh) => mesh.fetch(&false.into()).map(Arc::new),
        }
    }
}

#[derive(Clone)]
pub struct Water {
    pub surface: WaterMesh,
    pub material: WaterMaterial,
}

impl Water {
    pub fn new(surface: WaterMesh, material: WaterMaterial) -> Self {
        Self { surface, material }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WaterMaterial {
    /// What white looks like through `depth` metres of it.
    pub colour: Vec3,
    /// `None` suits it to the size of the tank.
    pub depth: Option<f32>,
    /// It scatters `1 − e^(−2 murk)` of the light in that depth.
    pub murk: f32,
    pub refractive_index: f32,
}

impl Default for WaterMaterial {
    fn default() -> Self {
        Self { colour: Vec3::new(0.36, 0.76, 0.9), depth: None, murk: 0.12, refractive_index: 1.33 }
    }
}

/// Open water at one instant.
#[derive(Clone)]
pub struct Ocean {
    pub sea: Arc<Sea>,
    pub frame: Arc<WaveFrame>,
    pub swell: Swell,
    pub material: WaterMaterial,
    /// How readily crests whiten; 0 for never.
    pub foam: f32,
    /// Hulls that keep the water out, each with the lid that would close it.
    pub hollows: Vec<(Prop, Arc<Mesh>)>,
}

impl Ocean {
    pub fn new(sea: Arc<Sea>, frame: Arc<WaveFrame>, swell: Swell) -> Self {
        Self { sea, frame, swell, material: WaterMaterial::default(), foam: 1.0, hollows: Vec::new() }
    }

    /// Of the surface at a place along X and Z.
    pub fn height(&self, place: Vec2) -> f32 {
        self.sea.water().level + self.swell.elevation(place) + self.frame.ripple(place)
    }

    /// The patch of ripples, or else a few waves.
    pub fn bounds(&self) -> Bounds {
        let water = self.sea.water();
        let half = Vec2::splat((0.1 * self.sea.extent()).max(2.0));
        let (corner, size) =
            self.frame.patch().map_or((-half, 2.0 * half), |patch| (patch.corner, patch.size()));
        let low = Vec3::new(corner.x, water.level, corner.y);
        let rise = 0.05 * size.max_element() * Vec3::Y;
        Bounds::new(low - rise, low + rise + Vec3::new(size.x, 0.0, size.y))
    }
}
