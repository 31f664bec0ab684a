//! Drops the triangles of an obstacle that no moving body can get to, after Thakur and Gupta (2012).
//!
//! They compare cross-sections. Here a ball that fits inside the body is rolled through voxels instead:
//! the body can only be where its ball can, and can only touch what lies within its reach of that.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};

use crate::error::Error;
use crate::geometry::{Form, Shape};

const RESOLUTION: u32 = 96;
/// With fewer triangles there is too little to gain.
pub(super) const LEAST_TRIANGLES: usize = 100;

/// A moving body, in the obstacle's own axes.
pub(super) struct Visitor {
    /// Of a ball inside it, at the start.
    pub centre: Vec3,
    pub radius: f32,
    /// From there to its farthest point.
    pub reach: f32,
}

/// The triangles that the visitors may touch.
pub(super) fn reachable(
    shape: &Shape,
    visitors: &[Visitor],
    cancel: &AtomicBool,
) -> Result<Vec<[u32; 3]>, Error> {
    let mesh = shape.mesh();
    let voxel = shape.mesh().bounds().size().max_element() / RESOLUTION as f32;
    let radius = visitors.iter().map(|visitor| visitor.radius).fold(f32::INFINITY, f32::min) / voxel;
    // Voxels cannot tell whether a smaller ball fits through a gap.
    let (Form::Mesh { derived, scale }, 2.0..) = (shape.form(), radius) else {
        return Ok(mesh.triangles.clone());
    };
    let field = derived.padded(RESOLUTION, Some(0.0), 0.0, cancel)?.0;
    let voxel_of = |point: Vec3| {
        ((point / *scale - field.origin) / field.voxel)
            .round()
            .as_ivec3()
            .clamp(IVec3::ZERO, field.counts - 1)
    };

    // The voxels end close to the mesh, so their rim stands for all the space outside.
    let is_rim = |at: &usize| {
        field.voxel_at(*at).min_element() == 0 || (field.voxel_at(*at) + 1).cmpeq(field.counts).any()
    };
    let starts = visitors.iter().map(|visitor| field.index(voxel_of(visitor.centre)));
    let mut waiting: Vec<usize> = (0..field.values.len()).filter(is_rim).chain(starts).collect();
    let mut distances = vec![f32::INFINITY; field.values.len()];
    waiting.iter().for_each(|&at| distances[at] = 0.0);
    while let Some(at) = waiting.pop() {
        for step in IVec3::AXES.into_iter().flat_map(|axis| [axis, -axis]) {
            let next = field.index((field.voxel_at(at) + step).clamp(IVec3::ZERO, field.counts - 1));
            if distances[next] > 0.0 && field.values[next] >= 0.9 * radius - 1.0 {
                distances[next] = 0.0;
                waiting.push(next);
            }
        }
    }
    field.sweep(&mut distances, cancel)?;

    let reach = visitors.iter().map(|visitor| visitor.reach).fold(0.0, f32::max);
    let may_be_touched = |triangle: &&[u32; 3]| {
        let corners = mesh.corners(**triangle);
        let middle = corners.iter().sum::<Vec3>() / 3.0;
        let spread = corners.iter().map(|corner| corner.distance(middle)).fold(0.0, f32::max);
        // Sweeping overestimates a distance by up to a tenth.
        (0.9 * distances[field.index(voxel_of(middle))] - 2.0) * voxel <= reach + spread
    };
    Ok(mesh.triangles.iter().filter(may_be_touched).copied().collect())
}
