//! Anything that is made from a run's frames: pictures, exported files, tables.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use flotsam_graph::{Diagnostic, Plan};

use crate::shot::Moment;

pub trait Product {
    /// The frames that it is to be given, those that only lead up to its own included.
    fn needed(&self) -> RangeInclusive<i32>;

    /// Takes each of those in turn. After a fault of the GPU's it must be able to take that frame again.
    fn add(&mut self, moment: &mut Moment) -> Result<(), Diagnostic>;

    /// Returns the files that it has written.
    fn finish(&mut self) -> Result<Vec<PathBuf>, Diagnostic>;
}

/// `frames`, and those before that `nodes` remember.
pub fn with_lead_in(plan: &Plan, nodes: &[usize], frames: &RangeInclusive<i32>) -> RangeInclusive<i32> {
    (frames.start() - plan.lead_in(nodes)).max(plan.timeline.start)..=*frames.end()
}

/// A sentence about written files, which are `kind`.
pub fn wrote(files: &[PathBuf], kind: &str) -> String {
    match files {
        [] => "Wrote nothing".into(),
        [only] => format!("Wrote {}", only.display()),
        [first, .., last] => {
            format!("Wrote {} {kind}, {} to {}", files.len(), first.display(), last.display())
        }
    }
}
