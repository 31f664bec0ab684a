//! Solid things, and what they are made of.

use std::sync::Arc;

use flotsam_core::{Attributes, Bounds, Mesh, Pose};
use glam::Vec3;

use crate::{Geometry, attribute};

/// A body, or any other solid mesh.
#[derive(Clone)]
pub struct Prop {
    pub mesh: Arc<Mesh>,
    /// The box around the mesh, before the pose.
    pub bounds: Bounds,
    pub pose: Pose,
    /// The origin and the axes that it was modelled with, in the mesh's space.
    pub origin: Pose,
    /// If it is a body: how it has moved what it carries since the start.
    pub motion: Pose,
    pub material: Material,
    /// A point in the world, that point's velocity, and the angular velocity about it in radians a second.
    pub pivot: Vec3,
    pub velocity: Vec3,
    pub spin: Vec3,
    /// If its mesh changes from frame to frame: the attributes of its vertices, in the world's space.
    pub deformation: Option<Attributes>,
    /// A body that is not yet born is not drawn, and is hidden in a file.
    pub is_present: bool,
    /// If it is a body: its node, and its index among the bodies which that made.
    pub owner: Option<(Arc<str>, usize)>,
    pub is_dynamic: bool,
}

impl Prop {
    /// A rigid prop at rest.
    pub fn new(mesh: Arc<Mesh>, pose: Pose, material: Material) -> Self {
        let bounds = mesh.bounds();
        Self::with_bounds(mesh, bounds, pose, material)
    }

    /// The same, for a mesh whose bounds are known.
    pub fn with_bounds(mesh: Arc<Mesh>, bounds: Bounds, pose: Pose, material: Material) -> Self {
        Self {
            mesh,
            bounds,
            pose,
            origin: Pose::IDENTITY,
            motion: Pose::IDENTITY,
            material,
            pivot: pose.position,
            velocity: Vec3::ZERO,
            spin: Vec3::ZERO,
            deformation: None,
            is_present: true,
            owner: None,
            is_dynamic: false,
        }
    }

    /// A mesh in the world's space that is made anew in each frame.
    pub fn remeshed(mesh: Mesh, material: Material) -> Self {
        Self {
            deformation: Some(Attributes::default()),
            ..Self::new(Arc::new(mesh), Pose::IDENTITY, material)
        }
    }

    /// Its mesh in the world. A rigid one has the velocities v + ω × r.
    pub fn geometry(&self) -> Geometry {
        let vertices = &self.mesh.positions;
        let attributes = self.deformation.clone().unwrap_or_else(|| {
            let at_origin = self.velocity + self.spin.cross(self.pose.position - self.pivot);
            let velocity = |&vertex: &Vec3| at_origin + self.spin.cross(self.pose.rotation * vertex);
            Attributes::default().with(attribute::VELOCITY, Vec::from_iter(vertices.iter().map(velocity)))
        });
        let positions = vertices.iter().map(|&vertex| self.pose.apply(vertex)).collect();
        Geometry::mesh(positions, self.mesh.triangles.clone(), attributes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Material {
    pub colour: Vec3,
    pub roughness: f32,
    pub metallic: f32,
    /// Whether a mesh's vertex colours, if it has any, take the place of `colour`.
    pub mesh_colours: bool,
    /// The refractive index of glass. `None` is opaque.
    pub glass: Option<f32>,
    /// The light that it emits, as a multiple of its colour.
    pub glow: f32,
    /// How much blotches vary its colour.
    pub mottling: f32,
    /// The size of the blotches along each of its axes, in metres.
    pub grain: Vec3,
}

impl Default for Material {
    fn default() -> Self {
        Self {
            colour: Vec3::new(0.9, 0.45, 0.2),
            roughness: 0.45,
            metallic: 0.0,
            mesh_colours: true,
            glass: None,
            glow: 0.0,
            mottling: 0.0,
            grain: Vec3::splat(0.2),
        }
    }
}

impl Material {
    /// White, and not shiny.
    pub fn matt() -> Self {
        Self { colour: Vec3::ONE, roughness: 1.0, ..Self::default() }
    }
}
