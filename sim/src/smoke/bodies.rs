//! The bodies' side of a step: their predicted poses, their coupling to the pressure, and drag on sub-grid
//! bodies.

use glam::{Quat, Vec3};

use super::Smoke;
use super::flow::Flow;
use super::kernels::{Kernels, Stamp};
use super::lattice::Kind;
use super::solids::Placement;
use crate::coupling::drift::GasDrag;
use crate::coupling::{Coupling, Movers, Scale};
use crate::error::Error;
use crate::geometry::Pose;
use crate::rigid::{Bodies, CoupledBody, Island, IslandContacts, Motion, Wrench};
use crate::solver::{Contacts, Fluid, Substep, WetBodies};

/// In cells: bodies this near to where they are heading count as touching.
const CONTACT_MARGIN: f32 = 0.1;
/// The sum of the reactions on one face is at most this many times the largest. Many bodies in one cell must
/// not take more from it than brings it to their speed.
const MAX_REACTION_GAIN: f32 = 2.0;

/// A free body that is too small for the grid.
struct SubgridBody {
    body: usize,
    /// In cells.
    position: Vec3,
}

pub(super) fn scale(smoke: &Smoke) -> Scale {
    let domain = smoke.domain();
    let is_flat = smoke.is_flat();
    let origin = if is_flat { domain.origin.with_z(smoke.tank.centre().z) } else { domain.origin };
    Scale { origin, spacing: smoke.cell, mass: smoke.density * domain.cell_volume(), is_flat }
}

/// Where the bodies will be after `dt`, if they keep their velocities or reach their `targets`.
pub(super) fn placements(scale: Scale, bodies: &Bodies, targets: &[Pose], dt: f32) -> Vec<Option<Placement>> {
    let placement = |(body, &target): (usize, &Pose)| {
        let frame = bodies.body(body);
        let pose = match bodies.motion(body)? {
            Motion::Static => frame.pose,
            Motion::Keyframed => target,
            Motion::Dynamic => {
                let rotation = Quat::from_scaled_axis(dt * frame.spin);
                let position =
                    frame.centre + dt * frame.velocity + rotation * (frame.pose.position - frame.centre);
                Pose { position, rotation: rotation * frame.pose.rotation }
            }
        };
        Some(Placement { pose, centre: scale.local(pose.after(frame.pose.inverse()).apply(frame.centre)) })
    };
    targets.iter().enumerate().map(placement).collect()
}

impl<K: Kernels> Flow<K> {
    /// The bodies that the gas's pressure will push, and the changes of velocity that the `drags` on the
    /// others make.
    pub(super) fn wet_bodies(&self, step: &Substep, drags: &[Wrench]) -> WetBodies {
        let scale = scale(&self.smoke);
        let bordering = self.solids.bordering_cells();
        let pushed = (0..bordering.len()).filter(|&body| is_pushed(step, body, &bordering));
        let kick = |(index, drag): (usize, &Wrench)| {
            let body = &step.linked[index];
            (index, step.dt * body.link.strength / body.mass() * scale.in_plane(drag.linear))
        };
        WetBodies {
            bodies: pushed.map(|body| CoupledBody { body, contacts: IslandContacts::All }).collect(),
            contacts: Contacts::InIslands(CONTACT_MARGIN * scale.spacing),
            gravity: None,
            kicks: drags.iter().enumerate().filter(|(_, drag)| drag.linear != Vec3::ZERO).map(kick).collect(),
        }
    }

    /// The bodies as the step's solves see them. Those in the `islands` have felt their buoyancy.
    pub(super) fn coupled_movers(&self, step: &Substep, mut islands: Vec<Island>) -> Movers {
        let Substep { dt, gravity, linked, .. } = *step;
        let scale = scale(&self.smoke);
        let bordering = self.solids.bordering_cells();
        let mut movers = Movers::new(scale, step.bodies, &step.after.poses, dt);
        let diffusion = dt * self.kinematic_viscosity();
        for island in &mut islands {
            for member in 0..island.members.len() {
                let body = island.members[member];
                let twist = island.twists[member];
                let description = &linked[body];
                let mover = &mut movers.all[body];
                mover.is_linked = true;
                mover.gain = if is_pushed(step, body, &bordering) { description.link.strength } else { 0.0 };
                let displaced = self.smoke.density * self.displacement.volumes[body] / scale.mass;
                mover.taken.linear = -dt * displaced * scale.vector(gravity);
                // Viscous drag lags a step. Mass that comes and goes with the body's velocity keeps that
                // stable.
                let viscous_mass =
                    2.0 * diffusion.min(diffusion.sqrt()) * bordering[body] * scale.mass * mover.gain;
                island.add_added_mass(member, (viscous_mass - description.mass()).max(0.0), &twist);
            }
        }
        movers.join(islands, |_| Wrench::default());
        movers
    }

    /// Drags the free bodies that the grid does not see toward the gas's velocity, and buoys them up. The gas
    /// feels those that are coupled both ways. Returns the forces on all bodies.
    pub(super) fn drag_subgrid_bodies(&mut self, step: &Substep) -> Result<Vec<Wrench>, Error> {
        let Substep { dt, gravity, linked, bodies, .. } = *step;
        let scale = scale(&self.smoke);
        let lattice = self.lattice;
        let subgrid_body = |body: usize| {
            let is_moved = linked[body].link.moves_body();
            let position = scale.local(bodies.body(body).centre);
            let is_inside = position.cmpge(Vec3::ZERO).all() && position.cmplt(lattice.cells.as_vec3()).all();
            (is_moved && is_inside && bodies.is_free(body) && !self.solids.has(body))
                .then_some(SubgridBody { body, position })
        };
        let subgrid: Vec<SubgridBody> = (0..linked.len()).filter_map(subgrid_body).collect();
        let mut forces = vec![Wrench::default(); linked.len()];
        if subgrid.is_empty() {
            return Ok(forces);
        }
        let nearest_faces = |axis: usize| -> Vec<u32> {
            let face = |position: Vec3| (position + 0.5 - Kind::Velocity(axis).offset()).as_ivec3();
            subgrid.iter().map(|body| lattice.index(face(body.position)) as u32).collect()
        };
        let mut gas_velocities = vec![Vec3::ZERO; subgrid.len()];
        for axis in lattice.axes() {
            let speeds = self.kernels.gather(&self.velocity[axis], &nearest_faces(axis))?;
            for (velocity, speed) in gas_velocities.iter_mut().zip(speeds) {
                velocity[axis] = speed * scale.spacing;
            }
        }
        let drag =
            GasDrag { density: self.smoke.density, viscosity: self.smoke.viscosity, cell_mass: scale.mass };
        let mut reactions = Vec::new();
        for (&SubgridBody { body, .. }, gas_velocity) in subgrid.iter().zip(gas_velocities) {
            let description = &linked[body];
            let slip = gas_velocity - scale.in_plane(bodies.body(body).velocity);
            let impulse = drag.impulse(description, slip, dt);
            let buoyancy = -gravity * self.smoke.density * self.displacement.volumes[body];
            forces[body].linear = impulse / dt + buoyancy;
            let is_two_way = description.link.direction == Coupling::TwoWay;
            reactions.push(if is_two_way { -scale.vector(impulse) / scale.mass } else { Vec3::ZERO });
        }
        for axis in lattice.axes() {
            let changes = reactions.iter().map(|reaction| reaction[axis]);
            self.reactions[axis] = merge_reactions(nearest_faces(axis).into_iter().zip(changes).collect());
        }
        Ok(forces)
    }
}

/// One stamp for each face, from pairs of a face's index and a change of its velocity.
fn merge_reactions(mut reactions: Vec<(u32, f32)>) -> Vec<Stamp> {
    reactions.sort_by_key(|(index, _)| *index);
    let stamp = |on_face: &[(u32, f32)]| {
        let mut sum = 0.0f32;
        let mut largest = 0.0f32;
        for (_, change) in on_face {
            sum += change;
            largest = largest.max(change.abs());
        }
        let add = sum.clamp(-MAX_REACTION_GAIN * largest, MAX_REACTION_GAIN * largest);
        Stamp { index: on_face[0].0, keep: 1.0, add }
    };
    reactions.chunk_by(|a, b| a.0 == b.0).map(stamp).filter(|stamp| stamp.add != 0.0).collect()
}

pub(super) fn is_pushed(step: &Substep, body: usize, bordering: &[f32]) -> bool {
    bordering[body] > 0.0 && step.bodies.is_free(body) && step.linked[body].link.direction == Coupling::TwoWay
}
