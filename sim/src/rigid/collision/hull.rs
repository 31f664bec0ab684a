//! Convex hulls as colliders.
//!
//! Parry merges faces that meet at under 1.5°, so a fine mesh's hull would have hardly any, and a body would rock on
//! single points of it. Such a hull is cut into wedges around its middle. Together they are the very same solid, and
//! each has sharp edges and brings its own points of contact.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;

use glam::Vec3;
use rapier3d::parry::shape::SharedShape;
use rapier3d::parry::transformation::try_convex_hull;

use super::decompose::{CONVEX_DIRECTIONS, outermost};
use crate::error::Error;
use crate::geometry::extremes::{FEW_POINTS, hull_points};
use crate::geometry::{Bounds, Form, Pose, Product, Shape};

/// The hull of `points`, which are first given any `thickness` of a shell. `None` if they are too degenerate.
pub(super) fn around(points: Vec<Vec3>, thickness: f32, place: Pose) -> Option<SharedShape> {
    let points: Vec<Vec3> =
        thickened(points, thickness)?.into_iter().map(|point| place.apply(point)).collect();
    let (corners, faces) = try_convex_hull(&points).ok()?;
    SharedShape::convex_mesh(corners, &faces)
}

/// A shape's hull, whole or in wedges.
pub(super) fn of_shape(shape: &Shape, place: Pose, cancel: &AtomicBool) -> Result<Vec<SharedShape>, Error> {
    let thickness = shape.thickness().unwrap_or(0.0);
    let points: Vec<Vec3> = match shape.form() {
        Form::Mesh { derived, scale } if derived.mesh.positions.len() > FEW_POINTS => {
            let outline =
                derived.get(Product::HullPoints, || hull_points(&derived.mesh.positions, cancel))?;
            outline.iter().map(|point| point * scale).collect()
        }
        _ => return Ok(around(shape.mesh().positions.clone(), thickness, place).into_iter().collect()),
    };
    let points = hull_points(&thickened(points, thickness).unwrap_or_default(), cancel)?;
    // Rounding can defeat parry where many corners are nearly in one plane, and fewer are then the next best.
    let collider = |corners: Vec<Vec3>| {
        around(corners.clone(), 0.0, place)
            .or_else(|| around(outermost(corners, CONVEX_DIRECTIONS), 0.0, place))
    };
    Ok(wedges(&points).unwrap_or_else(|| vec![points]).into_iter().filter_map(collider).collect())
}

/// The corners of each wedge. It has the middle, and the hull's faces toward one quarter of a side of its box. `None` if
/// the hull has few corners, or cannot be found.
fn wedges(points: &[Vec3]) -> Option<Vec<Vec<Vec3>>> {
    let (corners, faces) =
        try_convex_hull(points).ok().filter(|(corners, _)| corners.len() > CONVEX_DIRECTIONS)?;
    let middle = corners.iter().sum::<Vec3>() / corners.len() as f32;
    let size = Bounds::around(corners.iter().copied()).size();
    let mut members: BTreeMap<_, BTreeSet<u32>> = BTreeMap::new();
    for face in faces {
        let centre = face.iter().map(|&corner| corners[corner as usize]).sum::<Vec3>() / 3.0;
        let toward = (centre - middle) / size;
        members.entry((toward.abs().max_position(), toward.is_negative_bitmask())).or_default().extend(face);
    }
    let wedge =
        |numbers: BTreeSet<u32>| numbers.into_iter().map(|at| corners[at as usize]).chain([middle]).collect();
    Some(members.into_values().map(wedge).collect())
}

/// Moves copies of the points to both sides of the plane that they are nearest to.
fn thickened(points: Vec<Vec3>, thickness: f32) -> Option<Vec<Vec3>> {
    if thickness <= 0.0 {
        return Some(points);
    }
    let first = *points.first()?;
    let farthest = |measure: &dyn Fn(Vec3) -> Vec3| {
        points.iter().map(|point| measure(point - first)).max_by(|a, b| a.length().total_cmp(&b.length()))
    };
    let along = farthest(&|offset| offset)?;
    let normal = farthest(&|offset| offset.cross(along))?.try_normalize()?;
    Some(points.iter().flat_map(|point| [-0.5, 0.5].map(|side| point + side * thickness * normal)).collect())
}
