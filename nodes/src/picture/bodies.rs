//! A simulation's bodies as props, with their names and materials.

use std::collections::HashMap;
use std::sync::Arc;

use flotsam_core::Attributes;
use flotsam_graph::Diagnostic;
use flotsam_scene::{Content, Material, Object, Prop, attribute};
use flotsam_sim::BodyFrame;
use flotsam_sim::geometry::Shape;
use flotsam_sim::rigid::Motion;
use glam::Vec3;

use super::material::MaterialAssignment;
use crate::simulation::{Setup, Simulated};

/// The colours that bodies with no material take in turn.
pub(super) const PALETTE: [[f32; 3]; 5] =
    [[0.92, 0.5, 0.22], [0.86, 0.3, 0.3], [0.45, 0.72, 0.4], [0.66, 0.48, 0.82], [0.93, 0.86, 0.7]];
/// The colour of a static body with no material.
const STATIC_COLOUR: Vec3 = Vec3::splat(0.66);

/// An object for each body, whether it is present or not.
pub fn objects(
    simulated: &Simulated,
    assignments: &[Arc<MaterialAssignment>],
) -> Result<Vec<Object>, Diagnostic> {
    let mut objects = Vec::new();
    let materials = materials(simulated, assignments)?;
    for (index, name) in names(&simulated.setup).into_iter().enumerate() {
        let described = &simulated.setup.bodies[index];
        let skin = simulated.skins.get(&index);
        let prop = Prop {
            origin: described.placed.pivot,
            motion: described.body.motion_to(simulated.frame.bodies[index].pose),
            deformation: skin
                .map(|(_, velocities)| Attributes::default().with(attribute::VELOCITY, velocities.clone())),
            owner: Some(described.id.clone()),
            is_dynamic: described.body.motion == Motion::Dynamic,
            ..moving_prop(simulated.shape(index), &simulated.frame.bodies[index], materials[index])
        };
        objects.push(Object { name, content: Content::Prop(prop) });
    }
    Ok(objects)
}

pub(super) fn moving_prop(shape: &Shape, state: &BodyFrame, material: Material) -> Prop {
    Prop {
        pivot: state.centre,
        velocity: state.velocity,
        spin: state.spin,
        is_present: state.is_present,
        ..Prop::with_bounds(shape.mesh().clone(), shape.bounds(), state.pose, material)
    }
}

/// A body has its node's name if that made only one. Otherwise it has its name from the mesh file if that is
/// unique, or else a number.
fn names(setup: &Setup) -> Vec<Arc<str>> {
    let mut per_node = HashMap::<&str, usize>::new();
    let mut per_name = HashMap::<[&str; 2], usize>::new();
    for body in &setup.bodies {
        *per_node.entry(&body.id.0).or_default() += 1;
        *per_name.entry([&body.id.0, &body.placed.name]).or_default() += 1;
    }
    let names = setup.bodies.iter().map(|body| {
        let (node, number) = &body.id;
        let in_file: &str = &body.placed.name;
        if per_node[&**node] == 1 {
            node.clone()
        } else if per_name[&[&**node, in_file]] == 1 && !in_file.is_empty() {
            in_file.into()
        } else {
            format!("{node}_{number}").into()
        }
    });
    names.collect()
}

/// A body takes the last assignment that names it, or else the last that names none.
fn materials(
    simulated: &Simulated,
    assignments: &[Arc<MaterialAssignment>],
) -> Result<Vec<Material>, Diagnostic> {
    let Simulated { setup, frame, .. } = simulated;
    let fallback = assignments.iter().rposition(|assignment| assignment.bodies.is_empty());
    let mut chosen = Vec::new();
    let mut materials = Vec::new();
    for (index, described) in setup.bodies.iter().enumerate() {
        let naming = assignments.iter().rposition(|assignment| assignment.bodies.contains(&described.id));
        let choice = naming.or(fallback);
        chosen.push(choice);
        materials.push(match choice {
            Some(choice) => assignments[choice].material,
            None if described.body.motion == Motion::Static => {
                Material { colour: STATIC_COLOUR, ..Material::default() }
            }
            None => Material { colour: PALETTE[index % PALETTE.len()].into(), ..Material::default() },
        });
    }
    for (choice, assignment) in assignments.iter().enumerate() {
        let Some(ramp) = &assignment.ramp else { continue };
        let is_ramped = |&index: &usize| chosen[index] == Some(choice) && frame.bodies[index].is_present;
        let ramped: Vec<usize> = (0..materials.len()).filter(is_ramped).collect();
        for (&index, colour) in ramped.iter().zip(ramp.of_bodies(&frame.bodies, &ramped)?) {
            materials[index].colour = colour;
            materials[index].mesh_colours = false;
        }
    }
    Ok(materials)
}
