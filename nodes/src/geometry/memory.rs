//! What shapes take of main memory, counted before it is taken.

use std::collections::HashSet;
use std::sync::Arc;

use flotsam_formats::Model;
use flotsam_graph::{Context, Diagnostic};

use super::Placed;

/// What one placed shape takes, with its moves.
const BYTES_PER_COPY: u64 = 250;
/// What a welded mesh takes, which has half as many vertices as triangles.
const BYTES_PER_TRIANGLE: u64 = 18;
/// While a file's mesh is repaired: for each vertex as the file gives it, and for each triangle.
const SCRATCH_PER_VERTEX: u64 = 29;
const SCRATCH_PER_TRIANGLE: u64 = 54;

pub(super) fn reserve_copies(context: &Context, count: usize) -> Result<(), Diagnostic> {
    context.reserve(BYTES_PER_COPY * count as u64, &format!("its {count} shapes"))
}

pub(super) fn reserve_import(context: &Context, model: &Model) -> Result<(), Diagnostic> {
    let triangles = model.triangles.len() as u64;
    let what = format!("its {triangles} triangles");
    context.reserve(BYTES_PER_TRIANGLE * triangles, &what)?;
    let scratch = SCRATCH_PER_VERTEX * model.positions.len() as u64 + SCRATCH_PER_TRIANGLE * triangles;
    context.reserve_scratch(scratch, &what)
}

/// Stretching makes a new mesh of each that differs.
pub(super) fn reserve_stretched(context: &Context, shapes: &[Placed]) -> Result<(), Diagnostic> {
    let mut seen = HashSet::new();
    let distinct = shapes.iter().filter(|placed| seen.insert(Arc::as_ptr(&placed.shape)));
    let triangles: u64 = distinct.map(|placed| placed.shape.mesh().triangles.len() as u64).sum();
    context.reserve(BYTES_PER_TRIANGLE * triangles, &format!("its {triangles} triangles"))
}
