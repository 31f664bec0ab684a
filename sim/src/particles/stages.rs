//! The stages of a substep of SPH or MPH.

use super::{Method, ParticleLiquid};
use crate::markers::LiquidFrame;
use crate::report::Stage;
use crate::solver::{Stages, those_that_run};

/// The particles stay in main memory. Only the stages that go over their pairs have kernels.
pub(super) fn list(liquid: &ParticleLiquid) -> Stages {
    let is_sph = liquid.method == Method::Sph;
    Stages {
        prepare: vec![Stage::Binning, Stage::Neighbours, Stage::Walls],
        // MPH finds its viscous stress and its pressure in one solve.
        solve: those_that_run([
            (Stage::Divergence, is_sph),
            (Stage::Forces, true),
            (Stage::Viscosity, is_sph && liquid.is_viscous()),
            (Stage::Pressure, true),
        ]),
        advect: vec![Stage::Advection],
        without_kernel: vec![Stage::Binning, Stage::Walls, Stage::Advection],
        frame_bytes: LiquidFrame::position_bytes(liquid.estimated_particles()),
        ..Stages::default()
    }
}
