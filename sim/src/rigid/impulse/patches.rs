//! A deforming body for rapier, whose contacts know only rigid motion: patches of it that each move rigidly for a frame.

use glam::{Mat3, Vec3};
use rapier3d::prelude as rapier;
use serde::{Deserialize, Serialize};

use super::Impulse;
use crate::geometry::{Bounds, Mesh, Morphing, Pose, outer};
use crate::rigid::collision::triangles;
use crate::rigid::engine::Model;

/// In sizes: how far a patch may end up from the true surface.
const TOLERANCE: f32 = 0.01;
/// The share of a patch's inertia that is added about every axis, so that corners in one line can be fitted.
const REGULARISATION: f32 = 1e-5;
/// A mesh is halved at most so many times.
const MOST_SPLITS: u32 = 9;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Patches {
    handles: Vec<rapier::RigidBodyHandle>,
    are_still: bool,
}

struct Patch {
    triangles: Vec<[u32; 3]>,
    centre: Vec3,
    velocity: Vec3,
    spin: Vec3,
}

/// The rigid motion that is nearest to that of the corners, and the most that any departs from it, in m/s.
///
/// By least squares, `v` is the mean velocity and `ω = I⁻¹ L`, with the inertia `I` and the angular momentum
/// `L` of unit masses at the corners.
fn fit(mesh: &Mesh, velocities: &[Vec3], seconds: f32, triangles: &[[u32; 3]]) -> (Patch, f32) {
    let corners =
        || triangles.iter().flatten().map(|&at| (mesh.positions[at as usize], velocities[at as usize]));
    let mean = |sum: glam::DVec3| (sum / (3 * triangles.len()) as f64).as_vec3();
    let centre = mean(corners().map(|(position, _)| position.as_dvec3()).sum());
    let velocity = mean(corners().map(|(_, velocity)| velocity.as_dvec3()).sum());
    // A chord of a turn is square to the lever halfway along it.
    let halfway = || {
        corners().map(|(position, of_corner)| {
            let relative = of_corner - velocity;
            (position - centre + 0.5 * seconds * relative, relative)
        })
    };
    let mut inertia = Mat3::ZERO;
    let mut momentum = Vec3::ZERO;
    for (lever, relative) in halfway() {
        inertia += Mat3::IDENTITY * lever.length_squared() - outer(lever.as_dvec3()).as_mat3();
        momentum += lever.cross(relative);
    }
    let size = inertia.x_axis.x + inertia.y_axis.y + inertia.z_axis.z;
    let spin = (inertia / size + Mat3::IDENTITY * REGULARISATION).inverse() * (momentum / size);
    let spin = if spin.is_finite() { spin } else { Vec3::ZERO };
    let error = halfway().map(|(lever, relative)| relative.distance(spin.cross(lever))).fold(0.0, f32::max);
    (Patch { triangles: triangles.to_vec(), centre, velocity, spin }, error)
}

fn divide(mesh: &Mesh, velocities: &[Vec3], seconds: f32, tolerance: f32) -> Vec<Patch> {
    let mut open = vec![(mesh.triangles.clone(), 0)];
    let mut patches = Vec::new();
    while let Some((mut triangles, splits)) = open.pop() {
        let (patch, error) = fit(mesh, velocities, seconds, &triangles);
        if error * seconds <= tolerance || splits == MOST_SPLITS || triangles.len() == 1 {
            patches.push(patch);
            continue;
        }
        let middle = |triangle: &[u32; 3]| mesh.corners(*triangle).iter().sum::<Vec3>();
        let axis = Bounds::around(triangles.iter().map(middle)).size().max_position();
        triangles.sort_by(|a, b| middle(a)[axis].total_cmp(&middle(b)[axis]));
        open.push((triangles.split_off(triangles.len() / 2), splits + 1));
        open.push((triangles, splits + 1));
    }
    patches
}

impl Impulse {
    pub(super) fn patch(&mut self, model: &Model, Morphing { body, morph, along }: &Morphing, seconds: f32) {
        let patches = &mut self.patches[*body];
        let described = &model.bodies[*body];
        if std::mem::replace(&mut patches.are_still, morph.is_still()) && morph.is_still() {
            return;
        }
        for handle in patches.handles.drain(..) {
            self.physics.remove_body(handle);
        }
        let whole = self.physics.bodies[self.handles[*body]].colliders()[0];
        self.physics.colliders[whole].set_enabled(false);
        let mut mesh = morph.mesh(*along);
        mesh.positions.iter_mut().for_each(|position| *position = described.pose.rotation * *position);
        let velocities: Vec<Vec3> =
            morph.velocities().map(|velocity| described.pose.rotation * velocity).collect();
        for patch in divide(&mesh, &velocities, seconds, TOLERANCE * model.size) {
            let corners = patch.triangles.iter().flat_map(|&triangle| mesh.corners(triangle));
            let loose = (0..patch.triangles.len() as u32).map(|at| [3 * at, 3 * at + 1, 3 * at + 2]);
            let part = Mesh::new(corners.collect(), loose.collect());
            let Some(shape) = triangles(&part, Pose::at(-patch.centre), &part.triangles) else { continue };
            let builder = rapier::RigidBodyBuilder::kinematic_velocity_based()
                .translation(described.pose.position + patch.centre)
                .linvel(patch.velocity)
                .angvel(patch.spin);
            let collider = super::collider(model, *body, shape).density(0.0);
            patches.handles.push(self.physics.insert(builder, collider).0);
        }
    }
}
