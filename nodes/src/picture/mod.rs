//! Nodes that make frames into pictures. None of them changes a simulation or its cache.

pub mod bodies;
pub mod camera;
pub mod camera_import;
pub mod carried;
pub mod colour_ramp;
pub mod fluid;
pub mod ground;
pub mod image;
pub mod light;
pub mod liquid_particles;
pub mod liquid_surface;
pub mod material;
pub mod meshing;
pub mod open_water_surface;
pub mod plain;
pub mod render;
pub mod shape_view;
pub mod sky;
pub mod smoke_slice;
pub mod smoke_volume;
mod view_mode;
pub mod water_material;
pub mod whitewater;

use std::sync::Arc;

use flotsam_graph::Context;
use flotsam_scene::{Ocean, Points, Water};
use flotsam_sim::geometry::Pose;
use flotsam_sim::whitewater::DiffuseParticle;
use fluid::FluidId;
pub use plain::default_shot;
pub use view_mode::ViewMode;

use crate::simulation::FluidFrame;

const CATEGORY: &str = "Picture";

/// What a surface wire carries.
pub struct FluidSurface {
    /// The name of the node that made it.
    pub name: Arc<str>,
    pub fluid: FluidId,
    pub kind: SurfaceKind,
}

pub enum SurfaceKind {
    Mesh(Water),
    /// A point for each of the liquid's particles, in their order.
    Particles(Points),
    /// A point for each diffuse particle. The next frame goes on from `particles`.
    Whitewater {
        points: Points,
        particles: Vec<DiffuseParticle>,
        /// Of the solids, which the next frame needs.
        poses: Vec<Pose>,
    },
    OpenWater {
        ocean: Arc<Ocean>,
        rain: Points,
    },
}

impl FluidSurface {
    fn new(context: &Context, fluid: FluidFrame, kind: SurfaceKind) -> Self {
        Self { name: context.name().into(), fluid: FluidId::of(fluid), kind }
    }
}

/// A 32-bit default as a parameter's, without the noise that widening it would show.
pub fn tidy(number: f32) -> f64 {
    (f64::from(number) * 1e4).round() / 1e4
}
