//! The floor and walls of a carried tank, as a part of its parent's collider.

use glam::Vec3;
use rapier3d::parry::shape::SharedShape;

use super::shapes::{meshes, to_parry, triangles};
use crate::geometry::Pose;

/// Boxes that a body collides with, besides its own shape.
#[derive(Clone, Debug)]
pub struct Lining {
    pub body: usize,
    /// Where each is on the body, and its size.
    pub slabs: Vec<(Pose, Vec3)>,
    /// Whether they take the place of a shape that would fill the tank.
    pub replaces_collider: bool,
}

impl Lining {
    /// The body's `collider` with the slabs.
    pub(super) fn added_to(&self, collider: &SharedShape) -> SharedShape {
        let slab = |&(pose, size): &(Pose, Vec3)| {
            (to_parry(pose), SharedShape::cuboid(0.5 * size.x, 0.5 * size.y, 0.5 * size.z))
        };
        let mut parts: Vec<_> = self.slabs.iter().map(slab).collect();
        if self.replaces_collider {
            return SharedShape::compound(parts);
        }
        // A compound can hold neither another compound nor triangles.
        if collider.as_trimesh().is_some() {
            let mut all = meshes(collider).remove(0);
            for mesh in meshes(&SharedShape::compound(parts)) {
                let first = all.positions.len() as u32;
                all.triangles
                    .extend(mesh.triangles.iter().map(|corners| corners.map(|corner| first + corner)));
                all.positions.extend(mesh.positions);
            }
            return triangles(&all, Pose::IDENTITY, &all.triangles).unwrap_or_else(|| collider.clone());
        }
        match collider.as_compound() {
            Some(compound) => parts.extend_from_slice(compound.shapes()),
            None => parts.push((to_parry(Pose::IDENTITY), collider.clone())),
        }
        SharedShape::compound(parts)
    }
}
