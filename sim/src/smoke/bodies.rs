//! The bodies' side of a step: where they will be, how they give way, and what the gas does to those that it flows through.

use glam::{Quat, Vec3};

use super::Smoke;
use super::flow::Flow;
use super::kernels::{Kernels, Stamp};
use super::lattice::Kind;
use super::solids::Placing;
use crate::coupling::drift::GasDrag;
use crate::coupling::{Coupling, Movers, Scale};
use crate::error::Error;
use crate::geometry::Pose;
use crate::rigid::{Bodies, CoupledBody, Island, Motion, Wrench};
use crate::solver::{Contacts, Fluid, Substep, WetBodies};

/// In cells: bodies this near to where they are heading count as touching.
const TOUCHING: f32 = 0.1;

pub(super) fn scale(smoke: &Smoke) -> Scale {
    let domain = smoke.domain();
    let is_flat = smoke.is_flat();
    let origin = if is_flat { domain.origin.with_z(smoke.tank.centre().z) } else { domain.origin };
    Scale { origin, spacing: smoke.cell, mass: smoke.density * domain.cell_volume(), is_flat }
}

/// Where the bodies will be after `dt`, if they keep their velocities or reach their `targets`.
pub(super) fn placings(scale: Scale, bodies: &Bodies, targets: &[Pose], dt: f32) -> Vec<Placing> {
    let placing = |(body, &target): (usize, &Pose)| {
        let frame = bodies.body(body);
        let pose = match bodies.motion(body)? {
            Motion::Static => frame.pose,
            Motion::Keyframed => target,
            Motion::Dynamic => {
                let turn = Quat::from_scaled_axis(dt * frame.spin);
                let position =
                    frame.centre + dt * frame.velocity + turn * (frame.pose.position - frame.centre);
                Pose { position, rotation: turn * frame.pose.rotation }
            }
        };
        Some((pose, scale.local(pose.after(frame.pose.inverse()).apply(frame.centre))))
    };
    targets.iter().enumerate().map(placing).collect()
}

impl<K: Kernels> Flow<K> {
    /// For each body, how many cells of gas it borders.
    fn touch_counts(&self, bodies: usize) -> Vec<f32> {
        let mut touches = vec![0.0; bodies];
        self.solids.touches.iter().for_each(|touch| touches[touch.body] += 1.0);
        touches
    }

    /// The bodies that the gas's pressure will push, and the changes of velocity that the `drags` on the others make.
    pub(super) fn wet_bodies(&self, step: &Substep, drags: &[Wrench]) -> WetBodies {
        let scale = scale(&self.smoke);
        let touches = self.touch_counts(step.linked.len());
        let pushed = (0..touches.len()).filter(|&body| is_pushed(step, body, &touches));
        let kick = |(index, drag): (usize, &Wrench)| {
            let body = &step.linked[index];
            (index, step.dt * body.link.strength / body.mass() * scale.in_plane(drag.linear))
        };
        WetBodies {
            bodies: pushed.map(|body| CoupledBody { body, is_subgrid: false }).collect(),
            contacts: Contacts::InIslands(TOUCHING * scale.spacing),
            gravity: None,
            kicks: drags.iter().enumerate().filter(|(_, drag)| drag.linear != Vec3::ZERO).map(kick).collect(),
        }
    }

    /// The bodies as the step's solves see them. Those in the `islands` have felt their buoyancy.
    pub(super) fn enlist(&self, step: &Substep, mut islands: Vec<Island>) -> Movers {
        let Substep { dt, gravity, linked: described, .. } = *step;
        let scale = scale(&self.smoke);
        let touches = self.touch_counts(described.len());
        let mut movers = Movers::new(scale, step.bodies, &step.after.poses, dt);
        let spread = dt * self.viscosity();
        for island in &mut islands {
            for member in 0..island.members.len() {
                let body = island.members[member];
                let twist = island.twists[member];
                let own = &described[body];
                let mover = &mut movers.all[body];
                mover.is_linked = true;
                mover.gain = if is_pushed(step, body, &touches) { own.link.strength } else { 0.0 };
                let displaced = self.smoke.density * own.shape.mass().volume as f32 / scale.mass;
                mover.taken.linear = -dt * displaced * scale.vector(gravity);
                // Viscous drag lags a step. Mass that comes and goes with the body's velocity keeps that stable.
                let grip = 2.0 * spread.min(spread.sqrt()) * touches[body] * scale.mass * mover.gain;
                island.add_added_mass(member, (grip - own.mass()).max(0.0), &twist);
            }
        }
        movers.join(islands, |_| Wrench::default());
        movers
    }

    /// Drags the free bodies that the grid does not see toward the gas's velocity, and buoys them up. The gas feels
    /// those that are coupled both ways. Returns the forces on all bodies.
    pub(super) fn drag_drifters(&mut self, step: &Substep) -> Result<Vec<Wrench>, Error> {
        let Substep { dt, gravity, linked: described, bodies, .. } = *step;
        let scale = scale(&self.smoke);
        let lattice = self.lattice;
        let drifter = |body: usize| {
            let is_moved = described[body].link.moves_body();
            let place = scale.local(bodies.body(body).centre);
            let is_inside = place.cmpge(Vec3::ZERO).all() && place.cmplt(lattice.cells.as_vec3()).all();
            (is_moved && is_inside && bodies.is_free(body) && !self.solids.has(body)).then_some((body, place))
        };
        let drifters: Vec<(usize, Vec3)> = (0..described.len()).filter_map(drifter).collect();
        let mut forces = vec![Wrench::default(); described.len()];
        let mut winds = vec![Vec3::ZERO; drifters.len()];
        if drifters.is_empty() {
            return Ok(forces);
        }
        let nearest = |axis: usize| -> Vec<u32> {
            let face = |place: Vec3| (place + 0.5 - Kind::Velocity(axis).offset()).as_ivec3();
            drifters.iter().map(|(_, place)| lattice.index(face(*place)) as u32).collect()
        };
        for axis in lattice.axes() {
            let speeds = self.kernels.pick(&self.velocity[axis], &nearest(axis))?;
            winds.iter_mut().zip(speeds).for_each(|(wind, speed)| wind[axis] = speed * scale.spacing);
        }
        let drag =
            GasDrag { density: self.smoke.density, viscosity: self.smoke.viscosity, cell_mass: scale.mass };
        let mut reactions = Vec::new();
        for (&(body, _), wind) in drifters.iter().zip(winds) {
            let own = &described[body];
            let slip = wind - scale.in_plane(bodies.body(body).velocity);
            let impulse = drag.impulse(own, slip, dt);
            let is_felt = f32::from(own.link.direction == Coupling::TwoWay);
            let buoyancy = -gravity * self.smoke.density * own.shape.mass().volume as f32;
            forces[body].linear = impulse / dt + buoyancy;
            reactions.push(-is_felt * scale.vector(impulse) / scale.mass);
        }
        for axis in lattice.axes() {
            let mut pushes: Vec<(u32, f32)> =
                nearest(axis).into_iter().zip(reactions.iter().map(|own| own[axis])).collect();
            pushes.sort_by_key(|(at, _)| *at);
            let stamp = |shared: &[(u32, f32)]| {
                let (sum, most) = shared
                    .iter()
                    .fold((0.0, 0.0f32), |(sum, most), (_, own)| (sum + own, most.max(own.abs())));
                // Many in one cell must not take more from it than brings it to their own speed.
                Stamp { at: shared[0].0, keep: 1.0, add: sum.clamp(-2.0 * most, 2.0 * most) }
            };
            self.reactions[axis] =
                pushes.chunk_by(|a, b| a.0 == b.0).map(stamp).filter(|own| own.add != 0.0).collect();
        }
        Ok(forces)
    }
}

fn is_pushed(step: &Substep, body: usize, touches: &[f32]) -> bool {
    touches[body] > 0.0 && step.bodies.is_free(body) && step.linked[body].link.direction == Coupling::TwoWay
}
