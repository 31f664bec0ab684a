//! Nodes that make, place and copy shapes.

pub mod array;
pub mod clip;
mod import;
mod inspect;
mod memory;
pub mod mesh_import;
mod moves;
mod placed;
pub mod primitives;
pub mod scatter;
mod sequence;
mod split;
pub mod transform;
pub mod units;

use flotsam_graph::{Choice, Diagnostic};

pub use inspect::{Inspection, inspect};
use memory::reserve_copies;
pub use placed::{Move, Placed, Shapes};
pub use sequence::MeshSequence;

/// Whether an imported mesh is a shell. `None` leaves it to the mesh.
pub const TREAT_AS: Choice<Option<bool>> =
    Choice::new("treat_as", &[("auto", None), ("solid", Some(false)), ("shell", Some(true))]);

const CATEGORY: &str = "Shapes";

/// The longest side that a shape may have, in metres.
const LENGTHS: std::ops::RangeInclusive<f64> = 1e-5..=1e5;

/// Refuses a shape whose mass would not fit the solvers' numbers.
fn check_size(longest_side: f64) -> Result<(), Diagnostic> {
    if LENGTHS.contains(&longest_side) {
        Ok(())
    } else {
        Err(Diagnostic::error(format!(
            "the shape would be {longest_side:.3e} m long; it must be from 0.01 mm to 100 km"
        )))
    }
}
