//! Testing this machine's GPU, and remembering the verdict. `docs/pipeline.md` describes both.
//!
//! The checks run in a second process, so that a driver which crashes or hangs takes nothing with it.

pub mod benchmarks;
mod candidate;
mod probation;
pub mod report;
mod trial;
mod verdicts;
pub mod worker;

pub use candidate::Candidate;
pub use probation::{Probation, end_trials};
pub use trial::{Findings, Trial};
pub use verdicts::{Standing, Verdicts};
