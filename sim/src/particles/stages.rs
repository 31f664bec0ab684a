//! The stages of a substep of SPH or MPH.

use super::ParticleLiquid;
use crate::coupling::LinkedBody;
use crate::markers::LiquidFrame;
use crate::report::Stage;
use crate::solver::{Stages, those_that_run};

/// The particles stay in main memory. Only the stages that go over their pairs have kernels.
pub(super) fn list(liquid: &ParticleLiquid, bodies: &[LinkedBody]) -> Stages {
    let is_projected = !liquid.is_published_mph(bodies);
    Stages {
        prepare: vec![Stage::Binning, Stage::Neighbours, Stage::Walls],
        // As published, MPH finds its viscous stress and its pressure in one solve.
        solve: those_that_run([
            (Stage::Forces, true),
            (Stage::Shifting, is_projected),
            (Stage::Viscosity, is_projected && liquid.is_viscous()),
            (Stage::Pressure, true),
        ]),
        advect: vec![Stage::Advection],
        without_kernel: vec![Stage::Binning, Stage::Walls, Stage::Advection],
        frame_bytes: LiquidFrame::position_bytes(liquid.estimated_particles()),
        ..Stages::default()
    }
}
