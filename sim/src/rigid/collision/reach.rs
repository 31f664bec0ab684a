//! Drops the triangles of an obstacle that no moving body can get to, after Thakur and Gupta (2012).
//!
//! They compare cross-sections. Here a ball that fits inside the body is rolled through voxels instead:
//! the body can only be where its ball can, and can only touch what lies within its reach of that.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};

use crate::error::Error;
use crate::geometry::{Form, Shape};

/// In voxels. They cannot tell whether a smaller ball fits through a gap.
const LEAST_RADIUS: f32 = 2.0;
/// Fast sweeping overestimates a distance by up to a tenth, which this factor makes up for.
const SWEEP_ERROR: f32 = 0.9;
/// The voxels along the obstacle's longest side.
const RESOLUTION: u32 = 96;
/// With fewer triangles there is too little to gain.
pub(super) const LEAST_TRIANGLES: usize = 100;

/// A ball inside a moving body, along the obstacle's own axes.
pub(super) struct InnerBall {
    /// Where it is at the start.
    pub centre: Vec3,
    pub radius: f32,
    /// From the centre to the body's farthest point.
    pub reach: f32,
}

/// The triangles that the bodies around these balls may touch.
pub(super) fn reachable(
    shape: &Shape,
    balls: &[InnerBall],
    cancel: &AtomicBool,
) -> Result<Vec<[u32; 3]>, Error> {
    let mesh = shape.mesh();
    let voxel = shape.mesh().bounds().size().max_element() / RESOLUTION as f32;
    let radius = balls.iter().map(|ball| ball.radius).fold(f32::INFINITY, f32::min) / voxel;
    let (derived, scale) = match shape.form() {
        Form::Mesh { derived, scale } if radius >= LEAST_RADIUS => (derived, scale),
        _ => return Ok(mesh.triangles.clone()),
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
    let starts = balls.iter().map(|ball| field.index(voxel_of(ball.centre)));
    let mut waiting: Vec<usize> = (0..field.values.len()).filter(is_rim).chain(starts).collect();
    let mut distances = vec![f32::INFINITY; field.values.len()];
    waiting.iter().for_each(|&at| distances[at] = 0.0);
    while let Some(at) = waiting.pop() {
        for step in IVec3::AXES.into_iter().flat_map(|axis| [axis, -axis]) {
            let next = field.index((field.voxel_at(at) + step).clamp(IVec3::ZERO, field.counts - 1));
            if distances[next] > 0.0 && field.values[next] >= SWEEP_ERROR * radius - 1.0 {
                distances[next] = 0.0;
                waiting.push(next);
            }
        }
    }
    field.sweep(&mut distances, cancel)?;

    let reach = balls.iter().map(|ball| ball.reach).fold(0.0, f32::max);
    let may_be_touched = |triangle: &&[u32; 3]| {
        let corners = mesh.corners(**triangle);
        let middle = corners.iter().sum::<Vec3>() / 3.0;
        let spread = corners.iter().map(|corner| corner.distance(middle)).fold(0.0, f32::max);

        (SWEEP_ERROR * distances[field.index(voxel_of(middle))] - 2.0) * voxel <= reach + spread
    };
    Ok(mesh.triangles.iter().filter(may_be_touched).copied().collect())
}
