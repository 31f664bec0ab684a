//! Nodes that make frames into pictures. None of them changes a simulation or its cache.

pub mod camera;
pub mod camera_import;
pub mod light;
pub mod liquid_surface;
pub mod material;
pub mod render;
mod sight;
pub mod smoke_slice;
pub mod smoke_volume;
pub mod water_material;

pub use render::default_shot;
pub use sight::Sight;

const CATEGORY: &str = "Picture";

/// A default from the shot's own, without the noise that widening a 32-bit number would show.
pub fn tidy(number: f32) -> f64 {
    (f64::from(number) * 1e4).round() / 1e4
}
