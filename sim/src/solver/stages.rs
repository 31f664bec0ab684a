//! What a solver says of its work, for the plan. The order that runs is plain code, and tests hold these lists to it.

use crate::coupling::LinkedBody;
use crate::report::Stage;

/// What decides which stages a fluid has, besides its own settings.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub bodies: &'a [LinkedBody],
    /// Whether any force besides gravity acts on fluids.
    pub has_forces: bool,
    /// Whether a liquid is a wall to some gas of the scene.
    pub has_liquid_walls: bool,
}

/// The stages that a solver times with [`Report::lap`](crate::Report::lap), by the [`Solver`](super::Solver) method in
/// which each does most of its work. Each is listed once.
#[derive(Clone, Debug, Default)]
pub struct Stages {
    pub prepare: Vec<Stage>,
    pub solve: Vec<Stage>,
    pub advect: Vec<Stage>,
    /// Those of the stages above that stay on the CPU when the fluid is on a GPU.
    pub without_kernel: Vec<Stage>,
    /// Those that it leaves out there.
    pub skipped_on_gpu: Vec<Stage>,
    /// The bytes of a frame that a reader on a GPU needs.
    pub frame_bytes: u64,
    /// The main memory that the readers of its frames need, in bytes, besides [its own](super::Fluid::memory).
    pub reader_memory: u64,
}

/// The stages whose conditions hold.
pub(crate) fn those_that_run<const N: usize>(stages: [(Stage, bool); N]) -> Vec<Stage> {
    stages.into_iter().filter_map(|(stage, runs)| runs.then_some(stage)).collect()
}
