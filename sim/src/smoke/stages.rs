//! The stages of a gas's substep.

use super::scalars::Scalar;
use super::{Method, Smoke};
use crate::report::Stage;
use crate::solver::{Stages, Surroundings, those_that_run};

/// The schemes advect and project in one, so nothing is timed after the bodies have moved.
pub(super) fn list(smoke: &Smoke, surroundings: Surroundings) -> Stages {
    let has_maps = !matches!(
        smoke.method,
        Method::Stable | Method::MacCormack | Method::Reflection | Method::Impulse { .. }
    );
    Stages {
        prepare: those_that_run([(
            Stage::CutCells,
            surroundings.has_liquid_walls || !surroundings.bodies.is_empty(),
        )]),
        solve: those_that_run([
            (Stage::Advection, true),
            (Stage::Forces, true),
            (Stage::Viscosity, smoke.viscosity > 0.0),
            (Stage::Pressure, true),
            (Stage::Emission, true),
            (Stage::FlowMaps, has_maps),
            (Stage::Training, matches!(smoke.method, Method::Neural { .. })),
        ]),
        without_kernel: vec![Stage::CutCells],
        ..Stages::default()
    }
}

impl Smoke {
    /// How many scalar fields the gas carries: smoke, and any heat, fuel and colours.
    pub fn scalar_field_count(&self) -> usize {
        Scalar::all(self).count()
    }
}
