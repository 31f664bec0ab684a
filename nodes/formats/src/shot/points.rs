//! Things that are too many and too small for meshes.

use flotsam_sim::geometry::Bounds;
use glam::{Vec3, Vec4};

use super::WaterMaterial;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dot {
    pub position: Vec3,
    pub velocity: Vec3,
    pub radius: f32,
    /// And its opacity.
    pub colour: [u8; 4],
}

impl Dot {
    pub fn new(position: Vec3, velocity: Vec3, radius: f32, colour: Vec4) -> Self {
        Self { position, velocity, radius, colour: colour.to_array().map(|part| (255.0 * part + 0.5) as u8) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// Opaque balls.
    Beads,
    /// Soft and see-through.
    Mist,
    /// The same, drawn out along their velocity.
    Streaks,
    /// Balls that are smoothed into one surface on the screen. Their colours tint it, by their opacity.
    Liquid(WaterMaterial),
}

#[derive(Clone)]
pub struct Points {
    pub dots: Vec<Dot>,
    pub style: Style,
    /// Of the liquid that they are.
    pub tank: Option<Bounds>,
}

impl Points {
    pub fn new(dots: Vec<Dot>, style: Style) -> Self {
        Self { dots, style, tank: None }
    }
}
