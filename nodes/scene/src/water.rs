//! The surfaces of liquids.

use std::any::Any;
use std::sync::Arc;

use flotsam_core::{Attributes, Bounds, Surface};
use glam::Vec3;

use crate::{Error, Geometry, attribute};

/// A liquid's mesh that is still on the device which made it.
pub trait DeviceSurface: Send + Sync {
    /// The box whose walls close the mesh.
    fn tank(&self) -> Bounds;

    /// Waits for a copy in main memory.
    fn fetch(&self) -> Result<Surface, Error>;

    /// The device's own handle. A renderer that knows its type draws the mesh where it is.
    fn buffers(&self) -> &dyn Any;
}

#[derive(Clone)]
pub enum WaterMesh {
    Host(Arc<Surface>),
    Device(Arc<dyn DeviceSurface>),
}

impl WaterMesh {
    /// The box whose walls close the mesh.
    pub fn tank(&self) -> Bounds {
        match self {
            Self::Host(surface) => surface.tank,
            Self::Device(mesh) => mesh.tank(),
        }
    }

    /// The mesh in main memory. It waits if the mesh is on a device.
    pub fn fetch(&self) -> Result<Arc<Surface>, Error> {
        match self {
            Self::Host(surface) => Ok(surface.clone()),
            Self::Device(mesh) => mesh.fetch().map(Arc::new),
        }
    }

    pub(crate) fn move_to_host(&mut self) -> Result<(), Error> {
        *self = Self::Host(self.fetch()?);
        Ok(())
    }

    /// Whether its vertices have velocities, which motion blur needs.
    pub fn has_velocities(&self) -> bool {
        matches!(self, Self::Host(surface) if surface.velocities.len() == surface.positions.len())
    }
}

#[derive(Clone)]
pub struct Water {
    pub surface: WaterMesh,
    pub material: WaterMaterial,
}

impl Water {
    pub fn geometry(&self) -> Result<Geometry, Error> {
        let Surface { positions, triangles, normals, velocities, colours, .. } =
            Arc::unwrap_or_clone(self.surface.fetch()?);
        let mut attributes = Attributes::default().with(attribute::NORMAL, normals);
        if velocities.len() == positions.len() {
            attributes.insert(attribute::VELOCITY, velocities);
        }
        if colours.len() == positions.len() && !colours.is_empty() {
            attributes.insert(attribute::COLOUR, colours);
        }
        Ok(Geometry::mesh(positions, triangles, attributes))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WaterMaterial {
    /// What white looks like through `depth` of it.
    pub colour: Vec3,
    /// In metres. `None` suits it to the size of the tank.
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
