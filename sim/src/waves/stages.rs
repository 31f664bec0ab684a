//! The stages of open water's substep.

use super::OpenWater;
use crate::coupling::{Coupling, LinkedBody};
use crate::report::Stage;
use crate::rigid::Motion;
use crate::solver::{Stages, Surroundings, those_that_run};

impl OpenWater {
    /// Whether the water works out its load on a body.
    pub fn is_felt_by(body: &LinkedBody) -> bool {
        body.motion != Motion::Static && body.link.direction != Coupling::Off
    }
}

/// The waves are worked out in a substep only for bodies to feel them.
pub(super) fn list(water: &OpenWater, surroundings: Surroundings) -> Stages {
    let has_hulls = surroundings.bodies.iter().any(OpenWater::is_felt_by);
    Stages {
        prepare: those_that_run([
            (Stage::Waves, has_hulls && !water.waves.is_empty()),
            (Stage::Buoyancy, has_hulls),
        ]),
        advect: those_that_run([(Stage::Ripples, water.ripples.is_some())]),
        without_kernel: vec![Stage::Buoyancy],
        reader_memory: water.spectrum_bytes(has_hulls),
        ..Stages::default()
    }
}
