//! The executor. It runs a plan's tasks, for the editor and the command line alike. A simulation is one
//! opaque task: the order of the stages within a step is its own affair.

mod driver;
mod evaluator;
mod foreign;
mod history;
mod pipeline;
mod preview;
mod program;
mod provenance;
mod request;
mod runner;
mod writer;

pub use evaluator::Evaluator;
pub use pipeline::{Pipeline, Transfer};
pub use preview::Preview;
pub use program::{Memo, Program};
pub use request::{Event, Purpose, Request, RunStats};
pub use runner::Runner;
