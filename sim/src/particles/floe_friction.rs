//! Coulomb's friction of floes on walls, on bodies and on each other, at the last step's pressures.
//!
//! It acts before the solve, so that pressure answers its torque. The sweeps take that answer as given, and let no floe tip.

use glam::Vec3;

use super::ParticleSolver;
use super::floes::FloeMotion;
use crate::coupling::{LinkedBody, Movers};
use crate::rigid::Wrench;

/// The Gauss-Seidel sweeps of a step.
const SWEEPS: u32 = 8;

#[derive(Clone, Copy)]
enum Partner {
    /// The tank comes after the bodies.
    Body(usize),
    Floe(usize),
}

/// Where a floe's particle presses on something.
struct Rub {
    floe: usize,
    partner: Partner,
    point: Vec3,
    normal: Vec3,
    /// `μ` times the normal impulse.
    limit: f32,
    /// On the floe.
    impulse: Vec3,
}

impl ParticleSolver {
    fn rubs(&mut self, dt: f32, linked: &[LinkedBody]) -> Vec<Rub> {
        let cloud = &self.state.cloud;
        let impulse = |at: usize| dt * cloud.tags[at].pressure;
        let friction = self.liquid.floe_friction;
        let floes = self.neighbourhood.floes.by_particle(cloud.count());
        let mut rubs = Vec::new();
        let mut add = |at: usize, floe: usize, partner: Partner, normal: Vec3, limit: f32| {
            let point = cloud.positions[at].truncate();
            rubs.extend((limit > 0.0).then_some(Rub {
                floe,
                partner,
                point,
                normal,
                limit,
                impulse: Vec3::ZERO,
            }));
        };
        for wall in &self.neighbourhood.wall_neighbours {
            let at = wall.particle as usize;
            let Some(floe) = floes[at] else { continue };
            let mean =
                linked.get(wall.body as usize).map_or(friction, |body| 0.5 * (friction + body.friction));
            // The consistent force carries the pressure from the particle to the wall. MPH as published has none.
            let slope = self.scratch.fits.pressure_gradient(&cloud.tags[at]).dot(wall.normal);
            let pressed = (impulse(at) - dt * wall.distance * slope) * wall.gradient.length();
            add(at, floe, Partner::Body(wall.body as usize), wall.normal, mean * pressed);
        }
        let Some(cpu) = self.kernels.on_cpu() else { return rubs };
        for (at, floe) in floes.iter().enumerate().filter_map(|(at, floe)| Some((at, (*floe)?))) {
            // All that the floe with the next lower number does to this particle is one contact.
            let lower = |other: usize| floes[other].filter(|&other_floe| other_floe < floe);
            let Some(partner) = cpu.gradients.of(at).filter_map(lower).max() else { continue };
            let push = |other: usize| {
                let offset = (cloud.positions[at] - cloud.positions[other]).truncate();
                -(impulse(at) + impulse(other))
                    * self.kernel.slope(offset.length())
                    * offset.normalize_or_zero()
            };
            let pushed: Vec3 =
                cpu.gradients.of(at).filter(|&other| floes[other] == Some(partner)).map(push).sum();
            add(at, floe, Partner::Floe(partner), pushed.normalize_or_zero(), friction * pushed.length());
        }
        rubs
    }

    pub(super) fn rub_floes(&mut self, dt: f32, linked: &[LinkedBody], movers: &mut Movers) {
        if self.neighbourhood.floes.is_empty() {
            return;
        }
        let mut rubs = self.rubs(dt, linked);
        let cloud = &mut self.state.cloud;
        let motions = || self.neighbourhood.floes.motions(&cloud.positions, &cloud.velocities);
        let mut untipped = motions();
        for _ in 0..SWEEPS {
            rubs.iter_mut().for_each(|rub| rub.relax(&mut untipped, movers));
            movers.respond();
        }
        let mut floes = motions();
        for Rub { floe, partner, point, impulse, .. } in rubs {
            floes[floe].push(point, impulse);
            if let Partner::Floe(other) = partner {
                floes[other].push(point, -impulse);
            }
        }
        self.neighbourhood.floes.set_motions(&floes, &cloud.positions, &mut cloud.velocities);
    }
}

impl Rub {
    /// Stops the slip, as far as the limit allows.
    fn relax(&mut self, floes: &mut [FloeMotion], movers: &mut Movers) {
        let Self { floe, partner, point, normal, .. } = *self;
        let partner_velocity = match partner {
            Partner::Body(body) => movers.all[body].velocity_at(point),
            Partner::Floe(other) => floes[other].velocity_at(point),
        };
        let slip = (floes[floe].velocity_at(point) - partner_velocity).reject_from_normalized(normal);
        let along = slip.normalize_or_zero();
        let partner_mobility = match partner {
            Partner::Body(body) => {
                let mover = &movers.all[body];
                mover.gain * mover.yielding(Wrench::at(point - mover.centre, along))
            }
            Partner::Floe(other) => floes[other].mobility(floes[other].level(point, normal), along),
        };
        let stopping =
            -slip / (floes[floe].mobility(floes[floe].level(point, normal), along) + partner_mobility);
        let change = (self.impulse + stopping).clamp_length_max(self.limit) - self.impulse;
        self.impulse += change;
        floes[floe].push(floes[floe].level(point, normal), change);
        match partner {
            Partner::Body(body) => {
                let mover = &mut movers.all[body];
                let reaction = Wrench::at(point - mover.centre, -change);
                mover.taken = mover.taken.plus(1.0, reaction);
                if mover.answers() {
                    mover.twist = mover.twist.plus(1.0, mover.answer(reaction));
                }
            }
            Partner::Floe(other) => floes[other].push(floes[other].level(point, normal), -change),
        }
    }
}
