//! Everything in one frame's picture. Colours are sRGB, from 0 to 1.

use std::sync::Arc;

use flotsam_gpu::DeviceMesh;
use flotsam_sim::geometry::{Bounds, Mesh, Pose};
use flotsam_sim::surface::Surface;
use glam::Vec3;

use crate::Volume;

#[derive(Clone)]
#[non_exhaustive]
pub struct Shot {
    /// Width and height in pixels, for files.
    pub size: [u32; 2],
    /// `None` frames the whole scene.
    pub camera: Option<Camera>,
    /// The first casts shadows.
    pub lights: Vec<Light>,
    pub props: Vec<Prop>,
    pub waters: Vec<Water>,
    pub volumes: Vec<Arc<Volume>>,
    pub tanks: Vec<Bounds>,
    /// Only the viewport draws them.
    pub markers: Vec<Marker>,
    /// Whether the tanks and a floor under the scene are drawn.
    pub show_set: bool,
    pub background: Vec3,
    /// In stops.
    pub exposure: f32,
}

impl Default for Shot {
    fn default() -> Self {
        Self {
            size: [1280, 720],
            camera: None,
            lights: vec![Light::default()],
            props: Vec::new(),
            waters: Vec::new(),
            volumes: Vec::new(),
            tanks: Vec::new(),
            markers: Vec::new(),
            show_set: true,
            background: Vec3::new(0.36, 0.41, 0.48),
            exposure: 0.0,
        }
    }
}

impl Shot {
    pub const MOST_LIGHTS: usize = 4;

    /// The box around all that is drawn; a cubic metre if that is nothing.
    pub fn bounds(&self) -> Bounds {
        let props = self.props.iter().map(|prop| prop.bounds.moved(prop.pose));
        let tanks = self.tanks.iter().copied().chain(self.waters.iter().map(|water| water.surface.tank()));
        props
            .chain(tanks)
            .reduce(|a, b| a.union(b))
            .unwrap_or(Bounds::new(Vec3::new(-0.5, 0.0, -0.5), Vec3::new(0.5, 1.0, 0.5)))
    }

    /// The shot's camera, or one that sees the tanks, or else everything.
    pub fn view(&self) -> Camera {
        let tanks = || self.tanks.iter().copied().reduce(|a, b| a.union(b));
        self.camera.unwrap_or_else(|| Camera::framing(tanks().unwrap_or_else(|| self.bounds())))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Camera {
    pub position: Vec3,
    pub target: Vec3,
    /// Vertical, in degrees.
    pub field_of_view: f32,
    /// Roughly the top of the picture.
    pub up: Vec3,
}

impl Camera {
    pub fn new(position: Vec3, target: Vec3, field_of_view: f32) -> Self {
        Self { position, target, field_of_view, up: Vec3::Y }
    }

    /// From the front, a little to the right and above.
    pub fn framing(bounds: Bounds) -> Self {
        let away = Vec3::new(0.42, 0.42, 1.0).normalize() * 1.55 * bounds.size().length();
        Self::new(bounds.centre() + away, bounds.centre() - Vec3::Y * 0.1 * bounds.size().y, 35.0)
    }
}

/// Parallel light, like the sun's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Light {
    /// Degrees around Y from +Z towards +X.
    pub azimuth: f32,
    /// Degrees above the horizon.
    pub elevation: f32,
    pub colour: Vec3,
    pub intensity: f32,
}

impl Default for Light {
    fn default() -> Self {
        Self { azimuth: -40.0, elevation: 55.0, colour: Vec3::new(1.0, 0.97, 0.92), intensity: 1.0 }
    }
}

impl Light {
    /// The unit vector from the scene to the light.
    pub fn direction(&self) -> Vec3 {
        let ((sin, cos), (up, level)) =
            (self.azimuth.to_radians().sin_cos(), self.elevation.to_radians().sin_cos());
        Vec3::new(sin * level, up, cos * level)
    }
}

/// A place that explains the simulation.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Marker {
    /// Of mass.
    Centre(Vec3),
    Resting(Vec3),
    Colliding(Vec3),
    Joint {
        anchors: [Vec3; 2],
        axis: Vec3,
    },
}

/// A solid thing in the picture.
#[derive(Clone)]
#[non_exhaustive]
pub struct Prop {
    pub mesh: Arc<Mesh>,
    /// Of the mesh, before the pose.
    pub bounds: Bounds,
    pub pose: Pose,
    pub material: Material,
}

impl Prop {
    pub fn new(shape: &flotsam_sim::geometry::Shape, pose: Pose, material: Material) -> Self {
        Self { mesh: shape.mesh().clone(), bounds: shape.bounds(), pose, material }
    }

    pub fn of_mesh(mesh: Arc<Mesh>, pose: Pose, material: Material) -> Self {
        Self { bounds: mesh.bounds(), mesh, pose, material }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Material {
    pub colour: Vec3,
    pub roughness: f32,
    pub metallic: f32,
    /// Whether a mesh's own vertex colours, if it has any, take the place of `colour`.
    pub mesh_colours: bool,
}

impl Default for Material {
    fn default() -> Self {
        Self { colour: Vec3::new(0.9, 0.45, 0.2), roughness: 0.45, metallic: 0.0, mesh_colours: true }
    }
}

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
#[non_exhaustive]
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
#[non_exhaustive]
pub struct WaterMaterial {
    /// What white looks like through `depth` metres of it.
    pub colour: Vec3,
    /// `None` suits it to the size of the tank.
    pub depth: Option<f32>,
    /// The share of absorbed light that comes back as a haze of `colour`.
    pub murk: f32,
    pub refractive_index: f32,
}

impl Default for WaterMaterial {
    fn default() -> Self {
        Self { colour: Vec3::new(0.36, 0.76, 0.9), depth: None, murk: 0.12, refractive_index: 1.33 }
    }
}
