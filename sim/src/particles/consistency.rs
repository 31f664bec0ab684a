//! Makes a uniform pressure exert no force.
//!
//! The solves push with the symmetric sum `Σ (pᵢ + pⱼ) ∇Wᵢⱼ`. That is not zero for a uniform pressure, so particles would lock
//! like sand, the harder the deeper they lie. Each particle therefore carries a *smooth pressure* `P`, which follows the
//! solved one. Before a solve, the symmetric sum of `P` is given back, and its fitted gradient acts instead. Only `p − P` is
//! left to the symmetric sum, and the solve stays symmetric.

use glam::{DMat3, DVec3, Vec3, Vec4};

use super::ParticleSolver;
use super::cloud::{CHUNK, for_each_particle};
use super::walls::REST_DISTANCE;
use crate::coupling::LinkedBody;
use crate::coupling::{Mover, Movers};
use crate::crew;
use crate::error::Error;
use crate::geometry::outer;
use crate::rigid::{Bodies, Wrench};

/// The share of the way to the solved pressure that `P` goes in a step. Near 1, noise in the pressure would feed itself.
const FOLLOWING: f32 = 0.5;
/// The share of the way to their neighbours' mean that `P` and the next solve's first guess then go.
const SMOOTHING: f32 = 0.85;
const GUESS_SMOOTHING: f32 = 0.3;
/// In spacings. A particle's depth is `P / |∇P|`. Up to the first of these, `Σ ∇Wᵢⱼ` shows a real surface, and from the second
/// on only disorder.
const SURFACE_DEPTHS: [f32; 2] = [1.0, 2.5];
/// The same under the wide kernel. It sees the surface from the second layer too, whose sum would then push that layer twice.
const WIDE_SURFACE_DEPTHS: [f32; 2] = [0.5, 1.0];
/// The same for counting as buried. Shifting any nearer to the surface would lift that.
const BURIED_DEPTHS: [f32; 2] = [1.5, 3.0];
/// In spacings: the farthest that the change to a body's force would move it in a step by itself. It is explicit, so a light
/// body could otherwise be shot away from the liquid that must follow it.
const MAX_CORRECTED_TRAVEL: f32 = 0.1;
/// A body is a piston if its wet surface, as a vector, is over this share of its wet area.
const PISTON_SHARE: f32 = 0.1;
/// In square spacings: the inertia that each particle has of itself, so that a line of them has an inverse.
const PARTICLE_INERTIA: f64 = 0.1;

fn ramp([from, to]: [f32; 2], value: f32) -> f32 {
    ((value - from) / (to - from)).clamp(0.0, 1.0)
}

impl ParticleSolver {
    /// Fits the velocities and the smooth pressures, and brings the second up to date. See [`Fits::noise`](super::fits::Fits::noise) for `spared`.
    pub(super) fn fit(&mut self, spared: f32) -> Result<(), Error> {
        let cloud = &mut self.state.cloud;
        let values = for_each_particle(cloud.count(), |at| {
            let tag = &cloud.tags[at];
            cloud.velocities[at]
                .with_w(tag.smooth_pressure + FOLLOWING * (tag.pressure - tag.smooth_pressure))
        });
        let fits = &mut self.scratch.fits;
        self.kernels.fit(&values, spared, self.scale.is_flat, fits)?;
        crew::map(cloud.tags.chunks_mut(CHUNK), 1, |part, tags| {
            for (tag, at) in tags.iter_mut().zip(part * CHUNK..) {
                let (own, rise, trust) = (values[at].w, fits.gradients[at].w, fits.errors[at].w);
                tag.smooth_pressure = (own + SMOOTHING * rise).max(0.0);
                tag.steepness = fits.pressure_gradient(at).length();
                let depth = tag.smooth_pressure / tag.steepness.max(f32::MIN_POSITIVE);
                tag.depth = trust * depth.min(BURIED_DEPTHS[1]);
                let to_mean = own + rise - tag.pressure;
                tag.pressure =
                    (tag.pressure + GUESS_SMOOTHING * ramp(SURFACE_DEPTHS, tag.depth) * to_mean).max(0.0);
            }
        });
        Ok(())
    }

    /// Nothing sets the level of the pressure in a sealed liquid, unless it bears a free body as a piston. That level would
    /// creep upward, so the least pressure is taken off all of it.
    pub(super) fn release_sealed(&mut self, movers: &Movers) {
        let tags = &mut self.state.cloud.tags;
        if self.pressure_law.is_some() || tags.iter().any(|tag| tag.smooth_pressure == 0.0) {
            return;
        }
        let mut areas = vec![(Vec3::ZERO, 0.0); movers.all.len()];
        for wall in &self.neighbourhood.wall_neighbours {
            let (net, whole) = &mut areas[wall.body as usize];
            *net += wall.gradient;
            *whole += wall.gradient.length();
        }
        let is_piston = |(mover, (net, whole)): (&Mover, (Vec3, f32))| {
            mover.island.is_some() && net.length() > PISTON_SHARE * whole
        };
        if movers.all.iter().zip(areas).any(is_piston) {
            return;
        }
        let least = tags.iter().map(|tag| tag.smooth_pressure).fold(f32::INFINITY, f32::min);
        for tag in tags {
            tag.smooth_pressure -= least;
            tag.pressure = (tag.pressure - least).max(0.0);
        }
    }

    /// What `P` lacks. It is 0 at the centres of the top particles, and the true surface is half a spacing above those.
    pub(super) fn surface_head(&self, at: usize) -> f32 {
        let weight = self.state.gravity * self.materials[self.state.cloud.tags[at].source as usize].mass;
        REST_DISTANCE * weight.min(self.state.cloud.tags[at].steepness)
    }

    /// The force on a particle that turns the symmetric sum of `P` into its fitted gradient.
    pub(super) fn consistent_force(&self, at: usize) -> Vec3 {
        let tag = &self.state.cloud.tags[at];
        let depths = if self.liquid.has_wide_kernel() { WIDE_SURFACE_DEPTHS } else { SURFACE_DEPTHS };
        let disorder = ramp(depths, tag.depth) * self.neighbourhood.density_gradient(at);
        let force = 2.0 * tag.smooth_pressure * disorder + self.scratch.fits.errors[at].truncate();
        // Ice that has swollen takes up more room.
        if tag.swollen == 0.0 {
            force
        } else {
            force - tag.swollen.exp_m1() * self.scratch.fits.pressure_gradient(at)
        }
    }

    /// Does the same for the bodies over a step. The forces are not exactly equal and opposite. What is left over goes to
    /// a wall that is held, if the liquid presses on one. Otherwise it is taken back, so that both momenta are kept.
    pub(super) fn press_bodies(
        &mut self,
        dt: f32,
        linked: &[LinkedBody],
        bodies: &Bodies,
        movers: &mut Movers,
    ) {
        let cloud = &self.state.cloud;
        let mut symmetric: Vec<Option<Wrench>> = vec![None; movers.all.len()];
        for wall in &self.neighbourhood.wall_neighbours {
            let (at, body) = (wall.particle as usize, wall.body as usize);
            let pressure = cloud.tags[at].smooth_pressure;
            if pressure > 0.0 {
                let sum = symmetric[body].get_or_insert_default();
                *sum = sum.plus(
                    pressure,
                    Wrench::at(cloud.positions[at].truncate() - movers.all[body].centre, wall.gradient),
                );
            }
        }
        let mut is_held = false;
        let mut left_over = Moments::default();
        for (body, symmetric) in symmetric.into_iter().enumerate() {
            let Some(symmetric) = symmetric else { continue };
            let mover = &mut movers.all[body];
            is_held |= mover.island.is_none();
            let Some(linked) = linked.get(body) else { continue };
            if let Some(integral) = self.surface_integral(body, linked, bodies.body(body).pose, mover.centre)
            {
                let change = integral.plus(-1.0, symmetric);
                let answer = mover.answer(change.times(dt));
                let travel = dt
                    * (answer.linear.length()
                        + answer.angular.length() * linked.shape.bounds().size().length()
                            / (2.0 * self.scale.spacing));
                let change = change.times((MAX_CORRECTED_TRAVEL / travel).min(1.0));
                mover.taken = mover.taken.plus(dt, change);
                left_over.add(mover.centre, change);
            }
        }
        if !is_held {
            for (at, position) in cloud.positions.iter().enumerate() {
                // A shift changes the angular momentum too.
                let momentum = cloud.velocities[at].truncate() / self.neighbourhood.inverse_mass(at);
                let angular = self.scratch.shifts[at].truncate().cross(momentum);
                left_over.add(position.truncate(), Wrench { linear: self.consistent_force(at), angular });
            }
            self.take_back(left_over, dt);
        }
    }

    /// Takes a force and a torque out of the liquid that is pressed or shifted, as a rigid motion.
    fn take_back(&mut self, left_over: Moments, dt: f32) {
        let cloud = &mut self.state.cloud;
        let is_stirred =
            |&at: &usize| cloud.tags[at].smooth_pressure > 0.0 || self.scratch.shifts[at] != Vec4::ZERO;
        let pressed: Vec<usize> = (0..cloud.count()).filter(is_stirred).collect();
        let weighed = || {
            pressed.iter().map(|&at| {
                (
                    cloud.positions[at].truncate().as_dvec3(),
                    f64::from(self.neighbourhood.inverse_mass(at).recip()),
                )
            })
        };
        let total: f64 = weighed().map(|(_, weight)| weight).sum();
        let centre = weighed().map(|(point, weight)| weight * point).sum::<DVec3>() / total;
        let inertia =
            weighed().fold(DMat3::IDENTITY * (PARTICLE_INERTIA * total), |inertia, (point, weight)| {
                let lever = point - centre;
                inertia + (DMat3::IDENTITY * lever.length_squared() - outer(lever)) * weight
            });
        let linear = left_over.force / total;
        let angular = inertia.inverse() * (left_over.torque - centre.cross(left_over.force));
        for (&at, (point, weight)) in pressed.iter().zip(weighed()) {
            let force = (weight * (linear + angular.cross(point - centre))).as_vec3();
            cloud.velocities[at] -= Vec4::from((dt * self.neighbourhood.inverse_mass(at) * force, 0.0));
        }
    }
}

/// How far a particle at this `depth` counts as buried, from 0 to 1.
pub(super) fn burial(depth: f32) -> f32 {
    ramp(BURIED_DEPTHS, depth)
}

/// A sum of forces, and of their torques about the origin.
#[derive(Default)]
struct Moments {
    force: DVec3,
    torque: DVec3,
}

impl Moments {
    fn add(&mut self, point: Vec3, Wrench { linear, angular }: Wrench) {
        self.force += linear.as_dvec3();
        self.torque += angular.as_dvec3() + point.as_dvec3().cross(linear.as_dvec3());
    }
}
