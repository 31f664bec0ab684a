//! Nodes that make frames into pictures. None of them changes a simulation or its cache.

pub mod camera;
pub mod camera_import;
pub mod colour_ramp;
pub mod ground;
pub mod image;
pub mod light;
pub mod liquid_particles;
pub mod liquid_surface;
pub mod material;
pub mod open_water_surface;
pub mod render;
pub mod shape_view;
mod sight;
pub mod sky;
pub mod smoke_slice;
pub mod smoke_volume;
mod stage;
pub mod water_material;
pub mod whitewater;

use std::sync::Arc;

use flotsam_formats::{Ocean, Points, Water};
use flotsam_sim::whitewater::Speck;
pub use sight::Sight;
pub use stage::{default_shot, materials};

const CATEGORY: &str = "Picture";

/// What a surface wire carries.
pub enum Drawn {
    Mesh(Water),
    Particles(Arc<Points>),
    /// With the length, in metres, that their radii are shares of.
    Whitewater(Vec<Speck>, Arc<Points>, f32),
    /// With the rain that is falling on it.
    Sea(Arc<Ocean>, Arc<Points>),
}

/// A default from the shot's own, without the noise that widening a 32-bit number would show.
pub fn tidy(number: f32) -> f64 {
    (f64::from(number) * 1e4).round() / 1e4
}
