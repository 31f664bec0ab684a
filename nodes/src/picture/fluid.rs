//! Finding the fluids of several simulations.

use std::sync::Arc;

use flotsam_core::SolverId;

use crate::simulation::{FluidFrame, Matter, Simulated};

/// It tells a project's fluids apart, and holds no frame.
#[derive(PartialEq)]
pub struct FluidId {
    simulation: String,
    solver: SolverId,
}

impl FluidId {
    pub fn of(fluid: FluidFrame) -> Self {
        Self { simulation: fluid.simulated.setup.node.clone(), solver: fluid.setup.id }
    }
}

pub fn fluids_of(simulations: &[Arc<Simulated>], matter: Matter) -> impl Iterator<Item = FluidFrame<'_>> {
    simulations.iter().flat_map(move |simulated| simulated.fluids_of(matter))
}
