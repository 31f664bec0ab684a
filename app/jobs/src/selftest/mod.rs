//! Testing this machine's GPU, and remembering the verdict. `docs/reference/devices.md` describes both.
//!
//! The checks run in a second process, so that a driver which crashes or hangs takes nothing with it.

pub mod benchmarks;
mod first_use;
mod identity;
pub mod report;
mod self_test;
mod verdicts;
pub mod worker;

pub use first_use::{FirstUseTest, cancel_tests};
pub use identity::AdapterIdentity;
pub use self_test::{SelfTest, TestResults};
pub use verdicts::{TestStatus, VerdictStore};
