//! Which bodies collide as their own surfaces: concave dynamic meshes, and the solids with flat faces that they meet.

use std::sync::Arc;

use glam::Vec3;
use rapier3d::parry::shape::{ShapeType, SharedShape};
use rustc_hash::FxHashMap;

use super::surface::Surface;
use super::{Colliders, DPose, MAGNIFICATION, ManifoldPoint, collider_of, shapes};
use crate::geometry::{Mesh, Pose};
use crate::rigid::{Assembly, Collider};

/// A concave mesh with more triangles collides as its convex parts.
const MOST_TRIANGLES: usize = 50_000;

#[derive(Clone)]
pub(super) struct Exact {
    pub surface: Arc<Surface>,
    /// Only a concave dynamic body has these, for meeting balls and cylinders. They are enlarged if the scene is.
    pub triangles: Option<SharedShape>,
}

impl Colliders {
    /// One for each body, or none at all if no concave dynamic body can use them.
    pub(super) fn find_exact(&self, assembly: &Assembly) -> Vec<Option<Exact>> {
        let bodies = assembly.bodies;
        let is_lined = |index: usize| assembly.linings.iter().any(|lining| lining.body == index);
        let scale = if self.magnified.is_some() { MAGNIFICATION } else { 1.0 };
        let surface_of = |mesh: &Mesh, place: Pose| {
            (mesh.triangles.len() <= MOST_TRIANGLES).then(|| Surface::new(mesh, place).map(Arc::new))?
        };
        let concave = |index: usize| {
            let (shape, place, Collider::ConvexParts) = collider_of(&bodies[index], bodies.len() == 1) else {
                return None;
            };
            let surface = shape.thickness().is_none().then(|| surface_of(shape.mesh(), place))??;
            if !surface.has_valleys && self.shapes[index].as_compound().is_none() {
                return None;
            }
            let enlarged = Pose { position: scale * place.position, ..place };
            let mesh = shape.mesh().scaled(Vec3::splat(scale));
            Some(Exact { surface, triangles: Some(shapes::triangles(&mesh, enlarged, &mesh.triangles)?) })
        };
        let partner = |index: usize| {
            let (shape, place, _) = collider_of(&bodies[index], false);
            let surface = match self.shapes[index].shape_type() {
                ShapeType::Cuboid | ShapeType::ConvexPolyhedron => {
                    surface_of(&self.meshes(index)[0], Pose::IDENTITY)
                }
                ShapeType::TriMesh if shape.thickness().is_none() => surface_of(shape.mesh(), place),
                _ => None,
            };
            Some(Exact { surface: surface?, triangles: None })
        };

        let mut all = vec![None; bodies.len()];
        let mut made = FxHashMap::default();
        let key = |index: usize| Arc::as_ptr(&self.shapes[index].0).cast::<()>();
        let is_rigid = |index: &usize| !bodies[*index].deforms && !is_lined(*index);
        for index in
            (0..bodies.len()).filter(is_rigid).filter(|&index| bodies[index].collider == Collider::Auto)
        {
            all[index] = made.entry(key(index)).or_insert_with(|| concave(index)).clone();
        }
        if all.iter().all(Option::is_none) {
            return Vec::new();
        }
        made.clear();
        for index in (0..bodies.len()).filter(is_rigid) {
            if all[index].is_none() {
                all[index] = made.entry(key(index)).or_insert_with(|| partner(index)).clone();
            }
        }
        all
    }

    /// Whether it is a concave dynamic body that collides as its own surface.
    pub(in crate::rigid) fn is_concave(&self, body: usize) -> bool {
        self.concave(body).is_some()
    }

    /// That of a concave dynamic body.
    pub(super) fn concave(&self, body: usize) -> Option<&Exact> {
        self.exact.get(body)?.as_ref().filter(|exact| exact.triangles.is_some())
    }

    /// In metres: how far a concave dynamic body may move between two searches for its contacts.
    pub(in crate::rigid) fn stride(&self, body: usize) -> Option<f64> {
        self.concave(body).map(|exact| exact.surface.stride())
    }

    /// The contacts of a concave dynamic body with a wall or another surface, if it has any to go by.
    pub(super) fn exact_manifold(
        &self,
        bodies: [usize; 2],
        places @ [first, second]: [DPose; 2],
        margin: f64,
    ) -> Option<Vec<ManifoldPoint>> {
        self.concave(bodies[0]).or(self.concave(bodies[1]))?;
        let surface = &self.exact[bodies[0]].as_ref()?.surface;
        let touches = match self.exact.get(bodies[1]) {
            Some(other) => surface.touches(&other.as_ref()?.surface, places, margin)?,
            None => {
                let inward = first.rotation.inverse();
                let normal = self.walls[bodies[1] - self.exact.len()].normal.as_dvec3();
                surface.touches_wall(inward * (second.origin - first.origin), inward * -normal, margin)
            }
        };
        let in_world = touches.into_iter().map(|touch| ManifoldPoint {
            bodies,
            normal: first.rotation * touch.normal,
            points: touch.points.map(|point| first.origin + first.rotation * point),
            gap: touch.gap,
            deformation_velocity: Default::default(),
        });
        Some(in_world.collect())
    }
}
