//! Which steps keep the particles in order, by fitting, damping and shifting them.
//!
//! A few drops of fast spray can make the steps far shorter than the bulk of the liquid needs. It then hardly changes from one
//! to the next, so some steps use the last fits again, and leave the damping and the shifts to a later one.

use serde::{Deserialize, Serialize};

use super::ParticleSolver;

/// Upkeep is due once this share of the longest step that gravity, pressure and tension allow has passed.
const DUE_SHARE: f32 = 0.5;
/// A step that is under this share of that is brief.
const BRIEF_SHARE: f32 = 0.35;
/// The most steps in a row that go without it.
const MAX_SKIPPED: u32 = 2;

/// What has passed since the last upkeep.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Neglect {
    seconds: f32,
    steps: u32,
}

impl ParticleSolver {
    /// The steps a second that the bulk of the liquid needs under `gravity`.
    fn bulk_rate(&self, gravity: f32) -> f32 {
        self.gravity_rate(gravity).max(self.pressure_rate()).max(self.capillary_rate())
    }

    /// Whether this step goes without upkeep, or is far shorter than the bulk needs.
    pub(super) fn is_brief(&self, dt: f32) -> bool {
        self.state.neglect.steps > 0
            || dt * self.bulk_rate(self.state.gravity * self.scale.spacing) < BRIEF_SHARE
    }

    /// If this step is one of upkeep, the seconds that it makes up for.
    pub(super) fn upkeep(&mut self, dt: f32, gravity: f32) -> Option<f32> {
        let rate = self.bulk_rate(gravity);
        let error = self.neighbourhood.density_error + self.neighbourhood.dilation;
        let Neglect { seconds, steps } = &mut self.state.neglect;
        *seconds += dt;
        *steps += 1;
        // A run that is resumed has no fits, so no frame starts with old ones.
        let is_first = self.state.density_errors.substeps <= 1.0;
        let is_due = *seconds * rate >= DUE_SHARE || *steps > MAX_SKIPPED || error > self.liquid.tolerance;
        // Without upkeep, particles may have to be put back out of a body. Only a tank could take that impulse.
        let is_adrift = !self.liquid.has_tank && !self.neighbourhood.wall_neighbours.is_empty();
        (is_adrift || is_due || is_first || self.is_published_mph)
            .then(|| std::mem::take(&mut self.state.neglect).seconds)
    }
}
