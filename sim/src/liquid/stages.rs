//! The stages of a grid liquid's substep.

use super::Liquid;
use crate::emit::EmitterKind;
use crate::markers::LiquidFrame;
use crate::report::Stage;
use crate::solver::{Stages, Surroundings, those_that_run};

pub(super) fn list(liquid: &Liquid, surroundings: Surroundings) -> Stages {
    let has_particles = !liquid.is_level_set();
    let has_sources = liquid.inflows.iter().any(|inflow| inflow.kind != EmitterKind::Drain);
    let has_sinks = liquid.inflows.iter().any(|inflow| inflow.kind == EmitterKind::Drain)
        || liquid.open_sides.as_flattened().contains(&true);
    let has_obstacles = surroundings.bodies.iter().any(|body| body.link.is_obstacle());
    Stages {
        prepare: those_that_run([
            (Stage::Forces, surroundings.has_forces),
            (Stage::Binning, !has_particles),
            (Stage::ToGrid, has_particles),
            (Stage::CutCells, true),
            (Stage::LevelSet, true),
            (Stage::Air, true),
        ]),
        solve: those_that_run([(Stage::Pressure, true), (Stage::VolumeCorrection, has_particles)]),
        advect: those_that_run([
            (Stage::ToParticles, has_particles),
            (Stage::Advection, !has_particles),
            // A level set is drained as its volume is corrected.
            (Stage::Emission, has_sources || (has_sinks && has_particles)),
            (Stage::Binning, has_particles),
            (Stage::VolumeCorrection, !has_particles),
        ]),
        skipped_on_gpu: those_that_run([(Stage::Air, !liquid.has_air_on_gpu(has_obstacles))]),
        frame_bytes: LiquidFrame::position_bytes(liquid.estimated_particles()),
        ..Stages::default()
    }
}
