//! The memory that a gas's grid takes, and the limits of its size.

use super::{Method, Smoke};
use crate::error::{Error, Part};
use crate::solver::Fluid;

/// Along one axis, and in all. Past the second, a cell's number would not fit in 32 bits with room to spare.
pub(super) const MAX_CELLS_PER_AXIS: i32 = 16_384;
const MAX_CELLS: f64 = 1e9;
/// Velocity, pressure, the multigrid, and the fields that a step makes and drops.
const BYTES_PER_CELL: f64 = 150.0;
/// More for the fields that reflection and the impulse method work in.
const REFLECTION_BYTES_PER_CELL: f64 = 30.0;
const IMPULSE_BYTES_PER_CELL: f64 = 100.0;
/// The neural buffer's features, their frozen copy, their gradient and the optimiser's two moments.
const FEATURE_BYTES_PER_CELL: f64 = 5.0 * 64.0 * 1.34;
/// The buffer is sparse, and usually lacks this share of them.
const UNUSED_FEATURES: f64 = 0.65;
/// A checkpoint's velocity, pressure, smoke and heat.
const SAVED_BYTES_PER_CELL: f64 = 24.0;
/// More for each of fuel and the colours, with the copies that advection makes.
const SCALAR_BYTES_PER_CELL: f64 = 10.0;
/// A particle of the Particle Flow Maps, and how many a cell has in a flat grid and in a deep one.
const MAP_PARTICLE_BYTES: f64 = 104.0;
const MAP_PARTICLES_2D: f64 = 16.0;
const MAP_PARTICLES_3D: f64 = 8.0;
/// A tracer's position in the solver and in frames, and the stamps that respawn it.
const TRACER_BYTES: u64 = 48;

impl Smoke {
    /// The bytes that the method keeps of the past, at their most.
    pub fn history_bytes(&self) -> u64 {
        let velocity = 4.0 * self.dimensions() as f64;
        // A map has a position and a column of its Jacobian for each face, and there are two maps.
        let maps = 12.0 * velocity + 4.0 * velocity;
        let per_cell = match self.method {
            Method::Stable | Method::MacCormack | Method::Reflection => 0.0,
            Method::Impulse { .. } => 8.0 + velocity,
            Method::Leapfrog { steps } | Method::Neural { steps, batches: 0 } => {
                maps + f64::from(steps) * velocity
            }
            Method::Neural { .. } => maps + FEATURE_BYTES_PER_CELL,
            Method::Particles { .. } => {
                MAP_PARTICLE_BYTES * if self.is_flat() { MAP_PARTICLES_2D } else { MAP_PARTICLES_3D }
            }
        };
        (per_cell * self.cell_count()) as u64
    }

    /// About how many bytes the solver needs.
    pub fn estimated_bytes(&self) -> u64 {
        let fuel = if self.has_fuel() { 1 } else { 0 };
        let colours = if self.one_colour().is_none() { 3 } else { 0 };
        let extra_scalars = fuel + colours;
        let correction = match self.method {
            Method::Reflection => REFLECTION_BYTES_PER_CELL,
            Method::Impulse { .. } => IMPULSE_BYTES_PER_CELL,
            Method::Neural { batches: 1.., .. } => -UNUSED_FEATURES * FEATURE_BYTES_PER_CELL,
            _ => 0.0,
        };
        let fields =
            (BYTES_PER_CELL + SCALAR_BYTES_PER_CELL * extra_scalars as f64 + correction) * self.cell_count();
        ((fields + self.history_bytes() as f64) as u64).saturating_add(TRACER_BYTES * u64::from(self.tracers))
    }

    /// About how large a checkpoint is.
    pub(super) fn saved_bytes(&self) -> u64 {
        let velocity = 4.0 * self.dimensions() as f64;
        let history = match self.method {
            Method::Stable | Method::MacCormack | Method::Reflection | Method::Impulse { .. } => 0.0,
            // The past velocities, and what the maps start from.
            Method::Leapfrog { steps } | Method::Neural { steps, batches: 0 } => {
                f64::from(steps + 4) * velocity
            }
            Method::Neural { .. } => 4.0 * velocity,
            Method::Particles { .. } => self.history_bytes() as f64 / self.cell_count(),
        };
        ((SAVED_BYTES_PER_CELL + history) * self.cell_count()) as u64
    }

    /// Refuses a grid that needs more than `budget` bytes, or has too many cells.
    pub(super) fn check_size(&self, budget: u64) -> Result<(), Error> {
        let invalid = |why: String| Err(Error::Invalid(Part::Fluid, why));
        let cells = self.cells();
        let [needed, history, budget] =
            [self.estimated_bytes(), self.history_bytes(), budget].map(|bytes| bytes as f64 / 1e6);
        if needed > budget && needed - history <= budget {
            return invalid(format!(
                "this method's history needs about {history:.0} MB, which makes {needed:.0} MB in all, and the budget is \
                 {budget:.0} MB. Use a larger cell, or a method that keeps less, such as `maccormack`"
            ));
        }
        if needed > budget {
            return invalid(format!(
                "the smoke needs about {needed:.0} MB of memory, {history:.0} MB of it for the method's history, and the \
                 budget is {budget:.0} MB. Use a larger cell, or a smaller tank"
            ));
        }
        if cells.max_element() > MAX_CELLS_PER_AXIS || self.cell_count() > MAX_CELLS {
            return invalid(format!(
                "the limit is {MAX_CELLS_PER_AXIS} cells along a side, and a billion in all. Use a larger cell"
            ));
        }
        Ok(())
    }

    /// Refuses a grid that the gas has spread over, if that is too large.
    pub(super) fn check_spread(&self, budget: u64) -> Result<(), Error> {
        if self.estimated_bytes() <= budget && self.cell_count() <= MAX_CELLS {
            return Ok(());
        }
        let [x, y, z] = self.tank.size().to_array();
        let [needed, budget] = [self.estimated_bytes(), budget].map(|bytes| bytes as f64 / 1e6);
        let why = format!(
            "the smoke, the forces and the moving bodies need a grid of {x:.1} × {y:.1} × {z:.1} m, which takes about \
             {needed:.0} MB of memory, and the budget is {budget:.0} MB. Use a larger cell, a smaller tank, or `fading`"
        );
        Err(Error::Invalid(Part::Fluid, why))
    }
}
