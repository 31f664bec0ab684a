//! Everything in one frame's picture. Colours are sRGB, from 0 to 1.

mod blur;
mod camera;
mod effects;
mod light;
mod points;
mod section;
mod water;

use std::sync::Arc;

pub use camera::Camera;
pub use effects::{Effects, Preset};
use flotsam_sim::geometry::{Bounds, Mesh, Pose};
use glam::Vec3;
pub use light::{Lamp, Light, Sky};
pub use points::{Dot, Points, Style};
pub use section::SectionPlane;
pub use water::{Ocean, Water, WaterMaterial, WaterMesh};

use crate::{Image, Volume};

#[derive(Clone)]
pub struct Shot {
    /// Width and height in pixels, for files.
    pub size: [u32; 2],
    /// `None` frames the whole scene.
    pub camera: Option<Camera>,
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
    pub ocean: Option<Arc<Ocean>>,
    pub points: Vec<Arc<Points>>,
    pub sky: Sky,
    pub ground: Option<Ground>,
    /// It is seen in place of the sky.
    pub backplate: Option<Arc<Image>>,
    pub effects: Effects,
    /// The simulated seconds from one frame to the next.
    pub frame_seconds: f32,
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
            ocean: None,
            points: Vec::new(),
            sky: Sky::Studio,
            ground: None,
            backplate: None,
            effects: Effects::default(),
            frame_seconds: 1.0 / 24.0,
        }
    }
}

impl Shot {
    pub const MOST_LIGHTS: usize = 8;

    /// The box around all that is drawn; a cubic metre if that is nothing.
    pub fn bounds(&self) -> Bounds {
        let props = self.props.iter().map(|prop| prop.bounds.moved(prop.pose));
        let tanks = self.tanks.iter().copied().chain(self.waters.iter().map(|water| water.surface.tank()));
        props
            .chain(tanks)
            .chain(self.points.iter().filter_map(|points| points.tank))
            .reduce(|a, b| a.union(b))
            .or_else(|| self.ocean.as_ref().map(|ocean| ocean.bounds()))
            .unwrap_or(Bounds::new(Vec3::new(-0.5, 0.0, -0.5), Vec3::new(0.5, 1.0, 0.5)))
    }

    /// What stays put while bodies fly about: the tanks, or the open water's patch, or else everything.
    pub fn stage(&self) -> Bounds {
        let tanks = self.tanks.iter().copied().reduce(|a, b| a.union(b));
        tanks.or_else(|| self.ocean.as_ref().map(|ocean| ocean.bounds())).unwrap_or_else(|| self.bounds())
    }

    /// The shot's camera, or one that sees its stage.
    pub fn view(&self) -> Camera {
        self.camera.unwrap_or_else(|| Camera::framing(self.stage()))
    }
}

/// A level plane that reaches the horizon.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ground {
    pub height: f32,
    pub material: Material,
    /// The side of its tiles, in metres; 0 for none.
    pub tile: f32,
    /// Whether only the shadows on it are drawn, over the sky or the backplate.
    pub shadows_only: bool,
}

/// A place that explains the simulation.
#[derive(Clone, Copy, Debug, PartialEq)]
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
pub struct Prop {
    pub mesh: Arc<Mesh>,
    /// Of the mesh, before the pose.
    pub bounds: Bounds,
    pub pose: Pose,
    pub material: Material,
    /// For motion blur: the velocity of the point `pivot`, and the spin about it in radians a second.
    pub velocity: Vec3,
    pub pivot: Vec3,
    pub spin: Vec3,
    /// If it is a body: its node, and its place among what that made.
    pub owner: Option<(Arc<str>, usize)>,
    pub is_dynamic: bool,
}

impl Prop {
    pub fn new(shape: &flotsam_sim::geometry::Shape, pose: Pose, material: Material) -> Self {
        Self::still(shape.mesh().clone(), shape.bounds(), pose, material)
    }

    pub fn of_mesh(mesh: Arc<Mesh>, pose: Pose, material: Material) -> Self {
        Self::still(mesh.clone(), mesh.bounds(), pose, material)
    }

    fn still(mesh: Arc<Mesh>, bounds: Bounds, pose: Pose, material: Material) -> Self {
        Self {
            mesh,
            bounds,
            pose,
            material,
            velocity: Vec3::ZERO,
            pivot: pose.position,
            spin: Vec3::ZERO,
            owner: None,
            is_dynamic: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Material {
    pub colour: Vec3,
    pub roughness: f32,
    pub metallic: f32,
    /// Whether a mesh's own vertex colours, if it has any, take the place of `colour`.
    pub mesh_colours: bool,
    /// The refractive index of glass. `None` is opaque.
    pub glass: Option<f32>,
    /// The light that it gives off, as a multiple of its colour.
    pub glow: f32,
    /// How much blotches vary its colour, and their size along each of its axes, in metres.
    pub mottling: f32,
    pub grain: Vec3,
}

impl Default for Material {
    fn default() -> Self {
        Self {
            colour: Vec3::new(0.9, 0.45, 0.2),
            roughness: 0.45,
            metallic: 0.0,
            mesh_colours: true,
            glass: None,
            glow: 0.0,
            mottling: 0.0,
            grain: Vec3::splat(0.2),
        }
    }
}
