//! A shot redrawn as a solver sees it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use flotsam_core::{Mesh, Pose};
use flotsam_graph::{Data, Diagnostic};
use flotsam_scene::{Content, Marker, Material, Prop, Shot};
use flotsam_sim::rigid::Motion;
use glam::Vec3;

use super::bodies::PALETTE;
use super::plain::downcast_all;
use crate::graphics::diagnose;
use crate::simulation::Simulated;

/// Parts have the palette's colours, mixed with this share of this grey.
const GREY_SHARE: f32 = 0.4;
const GREY: Vec3 = Vec3::splat(0.7);
const ROUGHNESS: f32 = 0.9;
/// With no tank, an obstacle is sampled this many cells beyond its bounds.
const OBSTACLE_MARGIN: f32 = 4.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ViewMode {
    #[default]
    Picture,
    /// The bodies' collision shapes, with a colour for each convex part.
    Colliders,
    /// The bodies as each fluid's grid sees them.
    Liquid,
}

struct Part {
    mesh: Arc<Mesh>,
    pose: Pose,
}

impl ViewMode {
    /// `frames` are the results of simulate nodes. Any mode but the picture leaves out the fluids, and marks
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
        let mut redrawn = Shot { objects: Vec::new(), camera: Some(shot.view()), ..Shot::clone(&shot) };
        for simulated in downcast_all::<Simulated>(frames) {
            let mut parts = match self {
                Self::Colliders => colliders(&simulated, cancel)?,
                _ => obstacles(&simulated, cancel)?,
            };
            parts.retain(|part| !part.mesh.triangles.is_empty());
            for (Part { mesh, pose }, &colour) in parts.into_iter().zip(PALETTE.iter().cycle()) {
                let colour = Vec3::from(colour).lerp(GREY, GREY_SHARE);
                let material = Material { colour, roughness: ROUGHNESS, ..Material::default() };
                redrawn.add("part", Content::Prop(Prop::new(mesh, pose, material)));
            }
            redrawn.markers.extend(markers(&simulated));
        }
        Ok(Arc::new(redrawn))
    }
}

fn colliders(simulated: &Simulated, cancel: &AtomicBool) -> Result<Vec<Part>, Diagnostic> {
    let Simulated { setup, frame, skins } = simulated;
    let colliders = setup.colliders(cancel)?;
    let mut shared_meshes = HashMap::new();
    let mut parts = Vec::new();
    for (index, (body, state)) in setup.scene.bodies.iter().zip(&frame.bodies).enumerate() {
        if !state.is_present {
            continue;
        }
        if let Some((shape, _)) = skins.get(&index) {
            parts.push(Part { mesh: shape.mesh().clone(), pose: state.pose });
            continue;
        }
        let is_unique = body.proxy.is_some() || body.motion != Motion::Dynamic;
        let key = (Arc::as_ptr(&body.shape), body.collider, is_unique.then_some(index));
        let meshes: &Vec<Arc<Mesh>> = shared_meshes
            .entry(key)
            .or_insert_with(|| colliders.meshes(index).into_iter().map(Arc::new).collect());
        parts.extend(meshes.iter().map(|mesh| Part { mesh: mesh.clone(), pose: state.pose }));
    }
    Ok(parts)
}

fn obstacles(simulated: &Simulated, cancel: &AtomicBool) -> Result<Vec<Part>, Diagnostic> {
    let mut parts = Vec::new();
    for fluid in simulated.fluids() {
        let settings = &fluid.setup.medium.fluid;
        let Some(cell) = settings.barrier_cell() else { continue };
        let walls = fluid.liquid().ok().map(|liquid| liquid.wall_model());
        for (shape, pose) in fluid.solids() {
            if walls.is_some_and(|walls| walls.is_thin(shape, settings.is_flat())) {
                parts.push(Part { mesh: shape.mesh().clone(), pose });
                continue;
            }
            let region = match settings.enclosure() {
                Some(_) => settings.extent(),
                None => shape.bounds().moved(pose).grown(OBSTACLE_MARGIN * cell),
            };
            let mesh = shape.sampled(pose, region, cell, cancel).map_err(|error| diagnose(&error))?;
            parts.push(Part { mesh: Arc::new(mesh), pose: Pose::IDENTITY });
        }
    }
    Ok(parts)
}

fn markers(Simulated { setup, frame, .. }: &Simulated) -> impl Iterator<Item = Marker> {
    let bodies = setup.scene.bodies.iter().zip(&frame.bodies);
    let dynamic = bodies.filter(|(body, state)| body.motion == Motion::Dynamic && state.is_present);
    let contacts = frame.contacts.iter().map(|contact| match contact.is_colliding {
        true => Marker::Colliding(contact.point),
        false => Marker::Resting(contact.point),
    });
    let joints = frame.joints.iter().filter(|joint| joint.is_active);
    let joints = joints.map(|joint| Marker::Joint { anchors: joint.anchors, axis: joint.axis });
    dynamic.map(|(_, state)| Marker::Centre(state.centre)).chain(contacts).chain(joints)
}
