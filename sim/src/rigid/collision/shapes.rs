//! The parry shape that stands for a body.

use std::sync::atomic::AtomicBool;

use glam::Vec3;
use rapier3d::parry::shape::{SharedShape, TriMeshFlags, TypedShape};

use super::decompose::convex_parts;
use super::hull;
use crate::error::Error;
use crate::geometry::{Bounds, Mesh, Pose, Primitive, Product, Shape};
use crate::rigid::Collider;

/// A shell with more triangles than this is decomposed, and not made of a slab for each.
const MOST_SLABS: usize = 1000;

pub(in crate::rigid) fn to_parry(pose: Pose) -> rapier3d::math::Pose {
    rapier3d::math::Pose::from_parts(pose.position, pose.rotation)
}

/// Whether [`Collider::ConvexParts`] of a shape takes a decomposition.
pub(super) fn needs_decomposing(shape: &Shape) -> bool {
    shape.as_primitive().is_none()
        && (shape.thickness().is_none() || shape.mesh().triangles.len() > MOST_SLABS)
}

/// In the body's axes, on which `shape` sits at `place`. `None` if it is too degenerate to collide.
pub(super) fn build(
    shape: &Shape,
    place: Pose,
    collider: Collider,
    cancel: &AtomicBool,
) -> Result<Option<SharedShape>, Error> {
    let mesh = shape.mesh();
    let Bounds { min, max } = shape.bounds();
    let size = max - min;
    let middle = shape.bounds().centre();
    let farthest = |across: Vec3| {
        mesh.positions.iter().map(|position| ((position - middle) * across).length()).fold(0.0, f32::max)
    };
    let thickness = shape.thickness().unwrap_or(0.0);
    let primitive = match (collider, shape.as_primitive()) {
        (Collider::Box, _) => Some(Primitive::Box { size }),
        (Collider::Sphere, _) => Some(Primitive::Sphere { radius: farthest(Vec3::ONE) }),
        (Collider::Cylinder, _) => {
            Some(Primitive::Cylinder { radius: farthest(Vec3::new(1.0, 0.0, 1.0)), height: size.y })
        }
        (Collider::Triangles, _) => None,
        (_, primitive) => primitive,
    };
    if let Some(primitive) = primitive {
        let convex = of_primitive(primitive);
        let place = place.after(Pose::at(middle));
        let is_centred = place.rotation.is_near_identity() && place.position.length() <= 1e-6 * size.length();
        return Ok(Some(if is_centred {
            convex
        } else {
            SharedShape::compound(vec![(to_parry(place), convex)])
        }));
    }
    let around = |points| hull::around(points, thickness, place);
    let mut hulls: Vec<SharedShape> = match collider {
        Collider::Triangles => return all_triangles(shape, place, cancel),
        Collider::Hull => hull::of_shape(shape, place, cancel)?,
        _ if needs_decomposing(shape) => {
            convex_parts(shape, cancel)?.into_iter().filter_map(around).collect()
        }
        _ => mesh.triangles.iter().filter_map(|&triangle| around(mesh.corners(triangle).to_vec())).collect(),
    };
    Ok(match hulls.len() {
        0 | 1 => hulls.pop(),
        _ => Some(SharedShape::compound(
            hulls.into_iter().map(|hull| (rapier3d::math::Pose::IDENTITY, hull)).collect(),
        )),
    })
}

fn of_primitive(primitive: Primitive) -> SharedShape {
    match primitive {
        Primitive::Box { size } => SharedShape::cuboid(0.5 * size.x, 0.5 * size.y, 0.5 * size.z),
        Primitive::Sphere { radius } => SharedShape::ball(radius),
        Primitive::Cylinder { radius, height } => SharedShape::cylinder(0.5 * height, radius),
    }
}

fn all_triangles(shape: &Shape, place: Pose, cancel: &AtomicBool) -> Result<Option<SharedShape>, Error> {
    let mesh = shape.mesh().clone();
    let make = move || triangles(&mesh, place, &mesh.triangles);
    let made = shape.derived().get_detached(Product::TriangleCollider { place }, cancel, make)?;
    Ok(made.and_then(|made| Option::clone(&made)))
}

pub(in crate::rigid) fn triangles(mesh: &Mesh, place: Pose, kept: &[[u32; 3]]) -> Option<SharedShape> {
    let positions = mesh.positions.iter().map(|&position| place.apply(position)).collect();
    SharedShape::trimesh_with_flags(positions, kept.to_vec(), TriMeshFlags::FIX_INTERNAL_EDGES_TWO_SIDED).ok()
}

/// A mesh for each convex part, or one of the triangles.
pub(super) fn meshes(shape: &SharedShape) -> Vec<Mesh> {
    let (positions, triangles) = match shape.as_typed_shape() {
        TypedShape::Cuboid(cuboid) => cuboid.to_trimesh(),
        TypedShape::Ball(ball) => ball.to_trimesh(24, 12),
        TypedShape::Cylinder(cylinder) => cylinder.to_trimesh(32),
        TypedShape::ConvexPolyhedron(hull) => hull.to_trimesh(),
        TypedShape::TriMesh(mesh) => (mesh.vertices().to_vec(), mesh.indices().to_vec()),
        TypedShape::Compound(compound) => {
            let placed = |(pose, part): &(rapier3d::math::Pose, SharedShape)| {
                let mut of_part = meshes(part);
                of_part
                    .iter_mut()
                    .flat_map(|mesh| &mut mesh.positions)
                    .for_each(|position| *position = *pose * *position);
                of_part
            };
            return compound.shapes().iter().flat_map(placed).collect();
        }
        _ => return Vec::new(),
    };
    vec![Mesh::new(positions, triangles)]
}
