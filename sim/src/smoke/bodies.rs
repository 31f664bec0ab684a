//! The bodies' side of a step: where they will be, how they give way, and what the gas does to those that it flows through.

use glam::{Quat, Vec3};

use super::Smoke;
use super::flow::Flow;
use super::kernels::{Kernels, Stamp};
use super::lattice::Kind;
use super::solids::Placing;
use crate::Coupling;
use crate::coupling::{Movers, Scale};
use crate::error::Error;
use crate::geometry::Pose;
use crate::rigid::{Bodies, Body, CoupledBody, Motion, Wrench};

/// In cells: bodies this near to where they are heading count as touching.
const TOUCHING: f32 = 0.1;
/// Of a blunt body, for the drag on one that the grid does not see.
const DRAG_COEFFICIENT: f32 = 0.8;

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
    /// The bodies as the step's solves see them. Those that the gas pushes have islands, and have felt their buoyancy.
    pub(super) fn enlist(
        &self,
        (described, bodies): (&[Body], &Bodies),
        (dt, gravity): (f32, Vec3),
        targets: &[Pose],
    ) -> Movers {
        let scale = scale(&self.smoke);
        let mut touches = vec![0.0; described.len()];
        self.solids.touches.iter().for_each(|touch| touches[touch.body] += 1.0);
        let is_pushed = |&body: &usize| {
            touches[body] > 0.0 && bodies.is_free(body) && described[body].coupling == Coupling::TwoWay
        };
        let coupled_bodies: Vec<CoupledBody> = (0..described.len())
            .filter(is_pushed)
            .map(|body| CoupledBody { body, is_speck: false })
            .collect();
        let mut movers = Movers::new(scale, bodies, targets, dt);
        if coupled_bodies.is_empty() {
            return movers;
        }
        let mut islands = bodies.islands(&coupled_bodies, dt, gravity, targets, TOUCHING * scale.spacing);
        let spread = dt * self.viscosity();
        for island in &mut islands {
            for member in 0..island.members.len() {
                let body = island.members[member];
                let twist = island.twists[member];
                let own = &described[body];
                let mover = &mut movers.all[body];
                mover.is_linked = true;
                mover.gain = f32::from(is_pushed(&body)) * own.coupling_strength;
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
    pub(super) fn carry_drifters(
        &mut self,
        (described, bodies): (&[Body], &mut Bodies),
        (dt, gravity): (f32, Vec3),
    ) -> Result<Vec<Wrench>, Error> {
        let scale = scale(&self.smoke);
        let lattice = self.lattice;
        let drifter = |(body, own): (usize, &Body)| {
            let is_moved = matches!(own.coupling, Coupling::TwoWay | Coupling::LiquidMovesBody);
            let place = scale.local(bodies.body(body).centre);
            let is_inside = place.cmpge(Vec3::ZERO).all() && place.cmplt(lattice.cells.as_vec3()).all();
            (is_moved && is_inside && bodies.is_free(body) && !self.solids.has(body)).then_some((body, place))
        };
        let drifters: Vec<(usize, Vec3)> = described.iter().enumerate().filter_map(drifter).collect();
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
        let mut reactions = Vec::new();
        for (&(body, _), wind) in drifters.iter().zip(winds) {
            let own = &described[body];
            let slip = wind - scale.in_plane(bodies.body(body).velocity);
            // A quarter of the area is the mean cross-section, by Cauchy's formula. Stokes's drag is that of a ball with it.
            let section = 0.25 * own.shape.area() as f32;
            let grip = dt
                * (0.5 * self.smoke.density * DRAG_COEFFICIENT * section * slip.length()
                    + 6.0 * self.smoke.viscosity * (std::f32::consts::PI * section).sqrt());
            let is_felt = f32::from(own.coupling == Coupling::TwoWay);
            let impulse =
                slip * grip / (1.0 + grip * (own.coupling_strength / own.mass() + is_felt / scale.mass));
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
        bodies.kick(|body, frame| {
            let gain = dt * described[body].coupling_strength / described[body].mass();
            Wrench {
                linear: frame.velocity + gain * scale.in_plane(forces[body].linear),
                angular: frame.spin,
            }
        });
        Ok(forces)
    }
}
