//! One frame's objects, with the camera and the lights that it is seen by.

use std::sync::Arc;

use flotsam_core::Bounds;
use glam::Vec3;

use crate::{
    Camera, Content, Effects, Image, Light, Material, Object, Ocean, Points, Prop, Sky, Space, Volume, Water,
};

#[derive(Clone)]
pub struct Shot {
    /// A shot for export has the same rigid props and the same grids, in the same order, in every frame.
    pub objects: Vec<Object>,
    pub tanks: Vec<Bounds>,
    /// Only the viewport draws them.
    pub markers: Vec<Marker>,

    /// `None` frames the whole scene in a picture, and leaves an exported file without a camera.
    pub camera: Option<Camera>,
    pub lights: Vec<Light>,
    pub sky: Sky,
    pub ground: Option<Ground>,
    /// It is seen in place of the sky.
    pub backplate: Option<Arc<Image>>,
    pub background: Vec3,
    /// Whether the tanks and a floor under the scene are drawn.
    pub show_set: bool,

    /// The width and the height of a picture file, in pixels.
    pub size: [u32; 2],
    /// In stops.
    pub exposure: f32,
    pub effects: Effects,
    /// The simulated seconds from one frame to the next.
    pub frame_seconds: f32,

    /// The axes and the units of an exported file.
    pub space: Space,
    /// An exported camera's width over its height. `None` takes it from `size`.
    pub aspect: Option<f32>,
}

impl Default for Shot {
    fn default() -> Self {
        Self {
            objects: Vec::new(),
            tanks: Vec::new(),
            markers: Vec::new(),
            camera: None,
            lights: vec![Light::default()],
            sky: Sky::Studio,
            ground: None,
            backplate: None,
            background: Vec3::new(0.36, 0.41, 0.48),
            show_set: true,
            size: [1280, 720],
            exposure: 0.0,
            effects: Effects::default(),
            frame_seconds: 1.0 / 24.0,
            space: Space::default(),
            aspect: None,
        }
    }
}

impl Shot {
    pub const MAX_LIGHTS: usize = 8;

    pub fn add(&mut self, name: impl Into<Arc<str>>, content: Content) {
        self.objects.push(Object { name: name.into(), content });
    }

    /// The props that are present in this frame.
    pub fn props(&self) -> impl Iterator<Item = &Prop> {
        self.objects.iter().filter_map(|object| match &object.content {
            Content::Prop(prop) if prop.is_present => Some(prop),
            _ => None,
        })
    }

    pub fn waters(&self) -> impl Iterator<Item = &Water> {
        self.objects.iter().filter_map(|object| match &object.content {
            Content::Water(water) => Some(water),
            _ => None,
        })
    }

    pub fn points(&self) -> impl Iterator<Item = &Points> {
        self.objects.iter().filter_map(|object| match &object.content {
            Content::Points(points) => Some(points),
            _ => None,
        })
    }

    pub fn volumes(&self) -> impl Iterator<Item = &Arc<Volume>> {
        self.objects.iter().filter_map(|object| match &object.content {
            Content::Volume(volume) => Some(volume),
            _ => None,
        })
    }

    /// The first open water. It reaches the horizon, so a picture shows no other.
    pub fn ocean(&self) -> Option<&Arc<Ocean>> {
        self.objects.iter().find_map(|object| match &object.content {
            Content::Ocean(ocean) => Some(ocean),
            _ => None,
        })
    }

    /// Copies the liquids' meshes to main memory, and leaves out any that cannot be read back.
    pub fn fetch_waters(&mut self) {
        self.objects.retain_mut(|object| match &mut object.content {
            Content::Water(water) => water.surface.move_to_host().is_ok(),
            _ => true,
        });
    }

    /// The box around all that is drawn, or a cubic metre if that is nothing.
    pub fn bounds(&self) -> Bounds {
        let props = self.props().map(|prop| prop.bounds.moved(prop.pose));
        props
            .chain(self.tanks.iter().copied())
            .chain(self.waters().map(|water| water.surface.tank()))
            .chain(self.points().filter_map(|points| points.bounds))
            .reduce(|a, b| a.union(b))
            .or_else(|| self.ocean().map(|ocean| ocean.bounds()))
            .unwrap_or(Bounds::new(Vec3::new(-0.5, 0.0, -0.5), Vec3::new(0.5, 1.0, 0.5)))
    }

    /// What stays put while bodies fly about: the tanks, or the open water's patch, or else everything.
    pub fn stage(&self) -> Bounds {
        let tanks = self.tanks.iter().copied().reduce(|a, b| a.union(b));
        tanks.or_else(|| self.ocean().map(|ocean| ocean.bounds())).unwrap_or_else(|| self.bounds())
    }

    /// The shot's camera, or one that sees its stage.
    pub fn view(&self) -> Camera {
        self.camera.unwrap_or_else(|| Camera::framing(self.stage()))
    }

    /// The camera's width over its height.
    pub fn camera_aspect(&self) -> f32 {
        self.aspect.unwrap_or(self.size[0] as f32 / self.size[1] as f32)
    }
}

/// A level plane that reaches the horizon.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ground {
    pub height: f32,
    pub material: Material,
    /// The side of its tiles in metres, or 0 for none.
    pub tile: f32,
    /// Whether it is a shadow catcher, of which only the shadows are drawn.
    pub shadows_only: bool,
}

/// A point that explains the simulation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Marker {
    /// A body's centre of mass.
    Centre(Vec3),
    /// A contact at which bodies rest.
    Resting(Vec3),
    /// A contact at which bodies collide.
    Colliding(Vec3),
    Joint {
        anchors: [Vec3; 2],
        axis: Vec3,
    },
}
