//! Rigid bodies as other programs take them: a mesh about its modelled origin, and a transform.

use std::sync::Arc;

use flotsam_core::Attributes;
use flotsam_scene::{Camera, Content, Geometry, Prop, Shot, Space, attribute, linear};
use glam::{DQuat, DVec3, U8Vec3, Vec3};

/// In the file's space, without its offset. It has 64 bits, since a body's origin may be far from its mesh.
#[derive(Clone, Copy)]
pub(super) struct Transform {
    pub translation: DVec3,
    pub rotation: DQuat,
}

impl Transform {
    pub fn of_camera(camera: &Camera, space: Space) -> Self {
        Self {
            translation: space.vector_f64(camera.position.as_dvec3()),
            rotation: space.camera_orientation(camera),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Body<'a> {
    pub name: &'a str,
    pub prop: &'a Prop,
}

/// The props whose meshes never change, present or not.
pub(super) fn bodies(shot: &Shot) -> impl Iterator<Item = Body<'_>> {
    shot.objects.iter().filter_map(|object| match &object.content {
        Content::Prop(prop) if prop.deformation.is_none() => Some(Body { name: &object.name, prop }),
        _ => None,
    })
}

impl Body<'_> {
    pub fn transform(self, space: Space) -> Transform {
        let Prop { pose, origin, .. } = self.prop;
        let [rotation, origin_rotation] = [pose, origin].map(|pose| pose.rotation.as_dquat().normalize());
        let position = pose.position.as_dvec3() + rotation * origin.position.as_dvec3();
        Transform {
            translation: space.vector_f64(position),
            rotation: space.rotation() * rotation * origin_rotation * space.rotation().inverse(),
        }
    }

    /// The mesh's vertices about its modelled origin.
    pub fn positions(self, space: Space) -> Vec<Vec3> {
        let Prop { mesh, origin, .. } = self.prop;
        let inverse = origin.rotation.inverse();
        mesh.positions.iter().map(|&position| space.vector(inverse * (position - origin.position))).collect()
    }

    /// A normal for each corner of each triangle, in the modelled axes.
    pub fn corner_normals(self, space: Space) -> Vec<Vec3> {
        let inverse = self.prop.origin.rotation.inverse();
        self.prop.mesh.corner_normals().into_iter().map(|normal| space.direction(inverse * normal)).collect()
    }

    /// Whether the mesh's colours take the place of its material's.
    pub fn has_mesh_colours(self) -> bool {
        let Prop { mesh, material, .. } = self.prop;
        material.mesh_colours && !(mesh.colours.is_empty() && mesh.face_colours.is_empty())
    }

    /// A linear colour for each corner of each triangle, unless it has only its material's.
    pub fn corner_colours(self) -> Option<Vec<Vec3>> {
        let Prop { mesh, material, .. } = self.prop;
        let colour = |(corner, &vertex): (usize, &u32)| {
            let of_face = mesh.face_colours.get(corner / 3).copied().flatten();
            let of_face = of_face.map(|bytes| U8Vec3::from(bytes).as_vec3() / 255.0);
            linear(of_face.or(mesh.colours.get(vertex as usize).copied()).unwrap_or(material.colour))
        };
        self.has_mesh_colours()
            .then(|| mesh.triangles.as_flattened().iter().enumerate().map(colour).collect())
    }
}

/// The bodies that are present as one mesh, or `None` if the shot has no bodies at all. The attribute `body`
/// is the index of each vertex's body.
pub fn merged_bodies(shot: &Shot) -> Option<Geometry> {
    bodies(shot).next()?;
    let mut positions = Vec::new();
    let mut triangles = Vec::new();
    let mut velocities = Vec::<Vec3>::new();
    let mut indices = Vec::new();
    for (index, body) in bodies(shot).enumerate().filter(|(_, body)| body.prop.is_present) {
        let geometry = body.prop.geometry();
        let first = positions.len() as u32;
        triangles.extend(body.prop.mesh.triangles.iter().map(|corners| corners.map(|corner| first + corner)));
        velocities.extend(geometry.velocities().unwrap_or_default());
        positions.extend(Arc::unwrap_or_clone(geometry.positions));
        indices.resize(positions.len(), index as f32);
    }
    let attributes = Attributes::default().with(attribute::VELOCITY, velocities).with("body", indices);
    Some(Geometry::mesh(positions, triangles, attributes))
}
