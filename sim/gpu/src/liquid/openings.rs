//! A step's inflows and drains, as the kernels see them.

use flotsam_sim::device::constants::INFLOW_DRAG;
use flotsam_sim::device::{Obstacle, Openings};
use flotsam_sim::rigid::Motion;
use glam::Vec3;

shared_struct! {
    Opening in "openings" { velocity: Vec3, shape: u32, head_loss: f32, weight: f32, most_flow: f32, _after_flow: u32 }
}

#[derive(Clone, Default)]
pub(crate) struct PlacedOpenings {
    pub inflows: Vec<Opening>,
    pub drains: Vec<Opening>,
    /// They follow the bodies in the list of obstacles.
    pub shapes: Vec<Obstacle>,
}

impl PlacedOpenings {
    pub fn new(openings: &Openings, bodies: usize, is_viscous: bool) -> Self {
        let mut placed = Self::default();
        let weight = if is_viscous { 1.0 + INFLOW_DRAG } else { 1.0 };
        for stream in &openings.streams {
            let shape = (bodies + placed.shapes.len()) as u32;
            let most_flow = if stream.pumps { stream.velocity.abs().element_sum() } else { 0.0 };
            placed.inflows.push(Opening {
                velocity: stream.velocity,
                shape,
                weight,
                most_flow,
                ..Opening::default()
            });
            placed.shapes.push(Obstacle::at_rest(0, Motion::Static, stream.shape().clone()));
        }
        for outlet in &openings.outlets {
            let shape = (bodies + placed.shapes.len()) as u32;
            placed.drains.push(Opening { shape, head_loss: outlet.head_loss, ..Opening::default() });
            let mut swollen = Obstacle::at_rest(0, Motion::Static, outlet.solid.clone());
            swollen.dilation = outlet.swelling;
            placed.shapes.push(swollen);
        }
        placed
    }
}
