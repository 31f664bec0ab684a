//! The executor. It runs a plan's tasks, for the editor and the command line alike. A simulation is one
//! opaque task: the order of the stages within a step is its own affair.

mod evaluator;
mod foreign;
mod lineage;
mod pipeline;
mod preview;
mod program;
mod runner;
mod track;
mod trail;
mod writer;

pub use evaluator::Evaluator;
pub(crate) use lineage::branch_origin;
pub use pipeline::{Pipeline, Stage, Transfer};
pub use preview::Preview;
pub use program::{Memo, Program};
pub use runner::{Event, Purpose, Request, RunStats, Runner};
