//! One project under several values: wedges and comparisons.

mod compare;
mod page;
mod sheet;
mod sweep;
mod tables;
mod wedge;

pub use compare::Comparison;
pub use page::{ComparedRun, VolumeLoss};
use serde::{Deserialize, Serialize};
pub use sweep::{Axis, Sweep};
pub use wedge::{Outputs, Variant, Wedge, WedgeReport};

use crate::probes::Readings;

/// What came of baking one variant.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RunResult {
    pub error: Option<String>,
    pub state_hash: String,
    pub particles: u64,
    /// The wall time in the solvers, if one run made all the frames.
    pub seconds: Option<f64>,
    pub readings: Readings,
}
