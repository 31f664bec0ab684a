//! Nodes that describe smoke.

pub mod currents;
pub mod material;
pub mod solver;
mod trouble;
pub mod wall;

use std::sync::Arc;

use flotsam_graph::Placement;
use flotsam_sim::smoke::Smoke;

use crate::liquid::source::Source;

const CATEGORY: &str = "Smoke";

pub struct Gas {
    pub node: String,
    pub smoke: Smoke,
    placement: Placement,
    /// In the order of the smoke's own lists.
    fills: Vec<Arc<Source>>,
    pub inflows: Vec<Arc<Source>>,
}
