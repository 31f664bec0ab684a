//! What shapes take of main memory, counted before it is taken.

use flotsam_graph::{Context, Diagnostic};

/// A shape's place on a wire, with its moves.
const BYTES_PER_COPY: u64 = 250;

pub(super) fn reserve_copies(context: &Context, count: usize) -> Result<(), Diagnostic> {
    context.reserve(BYTES_PER_COPY * count as u64, &format!("its {count} shapes"))
}
