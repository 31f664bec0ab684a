//! Nodes that join descriptions into a run.

mod children;
pub mod coupling;
mod medium;
mod memory;
pub mod preparation;
pub mod readers;
mod setup;
pub mod simulate;
mod simulated;
mod stages;
mod stepper;

use glam::Vec3;
pub use medium::{Matter, Medium};
pub use setup::{FluidSetup, Setup};
pub use simulated::{FluidFrame, Simulated, solver_frame};

use crate::bodies::Id;

const CATEGORY: &str = "Simulation";

/// The user's hold on a body, for a [preview](flotsam_graph::Preview).
#[derive(Clone)]
pub struct Hand {
    pub body: Id,
    /// In the body's own space.
    pub point: Vec3,
    pub target: Vec3,
}

impl Hand {
    /// On a point of the world that `prop` has now, if that is a dynamic body.
    pub fn on(prop: &flotsam_scene::Prop, target: Vec3) -> Option<Self> {
        let body = prop.owner.clone().filter(|_| prop.is_dynamic)?;
        Some(Self { body, point: prop.pose.inverse().apply(target), target })
    }
}
