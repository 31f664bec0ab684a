//! A shot redrawn as a solver sees it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_formats::{Marker, Material, Prop, Shot};
use flotsam_graph::{Data, Diagnostic};
use flotsam_sim::geometry::{Mesh, Pose};
use flotsam_sim::rigid::Motion;
use glam::Vec3;

use super::stage::PALETTE;
use crate::graphics::diagnose;
use crate::simulation::Simulated;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sight {
    #[default]
    Picture,
    /// What bodies meet, with a colour for each convex part.
    Colliders,
    /// What the liquid's grid makes of the bodies.
    Liquid,
}

impl Sight {
    /// `frames` are the results of simulate nodes. Any sight but the picture leaves out the water, and marks
    /// contacts, joints and centres of mass.
    pub fn apply(
        self,
        shot: Arc<Shot>,
        frames: &[Data],
        cancel: &AtomicBool,
    ) -> Result<Arc<Shot>, Diagnostic> {
        if self == Self::Picture {
            return Ok(shot);
        }
        let mut seen = Shot::clone(&shot);
        seen.camera = Some(shot.view());
        (seen.props, seen.waters, seen.volumes, seen.points, seen.ocean) = Default::default();
        for simulated in frames.iter().filter_map(|data| data.downcast_ref::<Simulated>()) {
            let parts = if self == Self::Colliders {
                colliders(simulated, cancel)?
            } else {
                obstacles(simulated, cancel)?
            };
            for ((mesh, pose), colour) in
                parts.into_iter().filter(|(mesh, _)| !mesh.triangles.is_empty()).zip(PALETTE.iter().cycle())
            {
                let material = Material {
                    colour: Vec3::from(*colour).lerp(Vec3::splat(0.7), 0.4),
                    roughness: 0.9,
                    ..Material::default()
                };
                seen.props.push(Prop::of_mesh(mesh, pose, material));
            }
            seen.markers.extend(markers(simulated));
        }
        Ok(Arc::new(seen))
    }
}

fn colliders(
    Simulated { setup, frame, skins }: &Simulated,
    cancel: &AtomicBool,
) -> Result<Vec<(Arc<Mesh>, Pose)>, Diagnostic> {
    let colliders = setup.colliders(cancel)?;
    let mut made = HashMap::new();
    let mut parts = Vec::new();
    for (index, (body, at)) in
        setup.scene.bodies.iter().zip(&frame.bodies).enumerate().filter(|(_, (_, at))| at.is_present)
    {
        if let Some((shape, _)) = skins.get(&index) {
            parts.push((shape.mesh().clone(), at.pose));
            continue;
        }
        let is_unique = body.proxy.is_some() || body.motion != Motion::Dynamic;
        let own = made.entry((Arc::as_ptr(&body.shape), body.collider, is_unique.then_some(index)));
        let meshes: &Vec<_> =
            own.or_insert_with(|| colliders.meshes(index).into_iter().map(Arc::new).collect());
        parts.extend(meshes.iter().map(|mesh| (mesh.clone(), at.pose)));
    }
    Ok(parts)
}

fn obstacles(simulated: &Simulated, cancel: &AtomicBool) -> Result<Vec<(Arc<Mesh>, Pose)>, Diagnostic> {
    let mut meshes = Vec::new();
    for fluid in simulated.fluids() {
        let settings = &fluid.setup.medium.fluid;
        let Some(cell) = settings.barrier_cell() else { continue };
        for (shape, pose) in fluid.solids() {
            let around = shape.bounds().moved(pose).grown(4.0 * cell);
            let region = if settings.enclosure().is_some() { settings.extent() } else { around };
            let mesh = shape.sampled(pose, region, cell, cancel).map_err(|error| diagnose(&error))?;
            meshes.push((Arc::new(mesh), Pose::IDENTITY));
        }
    }
    Ok(meshes)
}

fn markers(Simulated { setup, frame, .. }: &Simulated) -> impl Iterator<Item = Marker> {
    let dynamic = setup
        .scene
        .bodies
        .iter()
        .zip(&frame.bodies)
        .filter(|(body, at)| body.motion == Motion::Dynamic && at.is_present);
    let contacts = frame.contacts.iter().map(|contact| {
        if contact.is_colliding { Marker::Colliding(contact.point) } else { Marker::Resting(contact.point) }
    });
    let joints = frame
        .joints
        .iter()
        .filter(|joint| joint.is_active)
        .map(|joint| Marker::Joint { anchors: joint.anchors, axis: joint.axis });
    dynamic.map(|(_, at)| Marker::Centre(at.centre)).chain(contacts).chain(joints)
}
