//! Makes a uniform pressure exert no force.
//!
//! The solves push with the symmetric sum `Σ (pᵢ + pⱼ) ∇Wᵢⱼ`. That is not zero for a uniform pressure, so particles would lock
//! like sand, the harder the deeper they lie. Each particle therefore carries a *smooth pressure* `P`, which follows the
//! solved one. Before a solve, the symmetric sum of `P` is given back, and its fitted gradient acts instead. Only `p − P` is
//! left to the symmetric sum, and the solve stays symmetric.

use glam::{DMat3, DVec3, Vec3, Vec4};

use super::ParticleSolver;
use super::cloud::{CHUNK, for_each_particle};
use super::shifting::MAX_SHIFT;
use super::walls::REST_DISTANCE;
use crate::coupling::{Mover, Movers};
use crate::crew;
use crate::error::Error;
use crate::geometry::outer;
use crate::rigid::Wrench;
use crate::solver::Substep;

/// The share of the way to the solved pressure that `P` goes in a step. Near 1, noise in the pressure would feed itself.
const FOLLOWING: f32 = 0.5;
/// It goes all the way to a pressure that has fallen under this share of it. What is left of a blow would throw the body back.
const COLLAPSE_SHARE: f32 = 0.5;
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
/// In spacings. A change of the dilatancy moves all the liquid above, so its pressure grows as the square of the depth, and would
/// stir up more of it. Deeper than this, the dilatancy is therefore followed more slowly, by that square.
const STEADYING_DEPTH: f32 = 15.0;
/// In steps.
const MAX_DILATANCY_LAG: f32 = 100.0;
/// In hydrostatic gradients: the `|∇P|` from which shallow liquid starts to count as a splash, and from which it does in full.
const SPLASH_STEEPNESS: [f32; 2] = [1.3, 2.0];
/// In spacings: the farthest that the change to a body's force would move it in a step by itself. It is explicit, so a light
/// body could otherwise be shot away from the liquid that must follow it.
const MAX_CORRECTED_TRAVEL: f32 = 0.1;
/// It may always be this share of all that presses on the body, since the solve can take that much pressure away.
const MAX_CORRECTED_SHARE: f32 = 0.5;
/// A body is a piston if its wet surface, as a vector, is over this share of its wet area.
const PISTON_SHARE: f32 = 0.1;
/// In square spacings: the inertia that each particle has of itself, so that a line of them has an inverse.
const PARTICLE_INERTIA: f64 = 0.01;

fn ramp([from, to]: [f32; 2], value: f32) -> f32 {
    ((value - from) / (to - from)).clamp(0.0, 1.0)
}

impl ParticleSolver {
    /// Fits the velocities and the smooth pressures, and brings the second up to date. See [`Fits::noise`](super::fits::Fits::noise) for `spared`.
    pub(super) fn fit(&mut self, spared: f32) -> Result<(), Error> {
        let cloud = &mut self.state.cloud;
        let mut values = for_each_particle(cloud.count(), |at| {
            let tag = &cloud.tags[at];
            let has_collapsed = tag.pressure < COLLAPSE_SHARE * tag.smooth_pressure;
            let following = if has_collapsed { 1.0 } else { FOLLOWING };
            cloud.velocities[at]
                .with_w(tag.smooth_pressure + following * (tag.pressure - tag.smooth_pressure))
        });
        // A floe that touches no liquid has none to keep from locking.
        self.neighbourhood.floes.dry_members().for_each(|at| values[at].w = 0.0);
        let is_wide = self.is_wide;
        let gravity = self.state.gravity;
        let fits = &mut self.scratch.fits;
        self.kernels.fit(&values, spared, self.scale.is_flat, fits)?;
        crew::map(cloud.tags.chunks_mut(CHUNK), 1, |part, tags| {
            for (tag, at) in tags.iter_mut().zip(part * CHUNK..) {
                let own = values[at].w;
                let rise = fits.gradients[at].w;
                let trust = fits.errors[at].w;
                tag.smooth_pressure = (own + SMOOTHING * rise).max(0.0);
                tag.fit = at as u32 + 1;
                tag.steepness = fits.pressure_gradient(tag).length();
                let depth = tag.smooth_pressure / tag.steepness.max(f32::MIN_POSITIVE);
                tag.depth = trust * depth.min(BURIED_DEPTHS[1]);
                let head = tag.smooth_pressure / tag.steepness.max(gravity).max(f32::MIN_POSITIVE);
                let lag = (1.0 + (head / STEADYING_DEPTH).powi(2)).min(MAX_DILATANCY_LAG);
                // The wide kernel's sum is near enough to the true divergence.
                tag.dilatancy += if is_wide { 0.0 } else { (fits.dilatancies[at] - tag.dilatancy) / lag };
                let to_mean = own + rise - tag.pressure;
                tag.pressure =
                    (tag.pressure + GUESS_SMOOTHING * ramp(SURFACE_DEPTHS, tag.depth) * to_mean).max(0.0);
            }
        });
        Ok(())
    }

    /// So it is if walls seal it in, or if its surface tension holds it together.
    pub(super) fn is_pressed_all_over(&self) -> bool {
        self.state.cloud.tags.iter().all(|tag| tag.smooth_pressure > 0.0)
    }

    /// Nothing sets the level of the pressure in a sealed liquid, unless it bears a free body as a piston. That level would
    /// creep upward, so the least pressure is taken off all of it.
    pub(super) fn release_sealed(&mut self, movers: &Movers) {
        // Under MPH the compression sets it. A drop's is hardly compressed.
        if (self.pressure_law.is_some() && !self.is_capillary) || !self.is_pressed_all_over() {
            return;
        }
        let tags = &mut self.state.cloud.tags;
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

    /// How far the symmetric sum of a particle's `P` is given back, from 0 at the surface to 1 under it.
    #[inline]
    fn immersion(&self, at: usize) -> f32 {
        ramp(if self.is_wide { WIDE_SURFACE_DEPTHS } else { SURFACE_DEPTHS }, self.state.cloud.tags[at].depth)
    }

    /// How much of a particle's `P` acts on bodies through their [panels](super::surface_integral). The rest acts by the symmetric sum, so
    /// that a splash gives a body all the momentum that it loses.
    pub(super) fn panel_share(&self, at: usize) -> f32 {
        let tag = &self.state.cloud.tags[at];
        let weight = self.state.gravity * self.materials[tag.source as usize].mass;
        let violence = ramp(SPLASH_STEEPNESS, tag.steepness / weight.max(f32::MIN_POSITIVE));
        self.immersion(at).max(1.0 - violence)
    }

    /// The force on a particle that turns the symmetric sum of `P` into its fitted gradient.
    #[inline]
    pub(super) fn consistent_force(&self, at: usize) -> Vec3 {
        let tag = &self.state.cloud.tags[at];
        let disorder = self.immersion(at) * self.neighbourhood.density_gradient(at);
        let force = 2.0 * tag.smooth_pressure * disorder + self.scratch.fits.error(tag);
        // Ice that has swollen takes up more room.
        if tag.swollen == 0.0 {
            force
        } else {
            force - tag.swollen.exp_m1() * self.scratch.fits.pressure_gradient(tag)
        }
    }

    /// Does the same for the bodies over a step. The forces are not exactly equal and opposite. What is left over goes to
    /// a wall that is held, if the liquid presses on one. Otherwise it is taken back, so that both momenta are kept.
    /// Says whether it was held.
    pub(super) fn press_bodies(&mut self, step: &Substep, movers: &mut Movers) -> bool {
        let Substep { dt, linked, bodies, .. } = *step;
        let gravity = self.scale.vector(step.gravity);
        let cloud = &self.state.cloud;
        // For each body: the symmetric sum, and the sum of the sizes of its forces.
        let mut symmetric: Vec<Option<(Wrench, f32)>> = vec![None; movers.all.len()];
        for wall in &self.neighbourhood.wall_neighbours {
            let at = wall.particle as usize;
            let body = wall.body as usize;
            // Of the tank, it matters only whether it is pressed.
            if body == linked.len() && symmetric[body].is_some() {
                if linked.is_empty() {
                    break;
                }
                continue;
            }
            let pressure = cloud.tags[at].smooth_pressure;
            if pressure > 0.0 {
                let (sum, gross) = symmetric[body].get_or_insert_default();
                let lever = cloud.positions[at].truncate() - movers.all[body].centre;
                *sum = sum.plus(pressure * self.panel_share(at), Wrench::at(lever, wall.gradient));
                *gross += pressure * wall.gradient.length();
            }
        }
        let mut is_held = false;
        let mut left_over = Moments::default();
        for (body, symmetric) in symmetric.into_iter().enumerate() {
            let Some((symmetric, gross)) = symmetric else { continue };
            let mover = &mut movers.all[body];
            is_held |= mover.island.is_none();
            let Some(linked) = linked.get(body) else { continue };
            let pose = bodies.body(body).pose;
            if let Some(integral) = self.surface_integral(body, linked, pose, mover.centre, gravity) {
                let change = integral.plus(-1.0, symmetric);
                let radius = 0.5 * linked.shape.bounds().size().length() / self.scale.spacing;
                let answer = mover.answer(change.times(dt));
                let travel = dt * (answer.linear.length() + radius * answer.angular.length());
                let size = change.linear.length() + change.angular.length() / radius;
                let share = (MAX_CORRECTED_TRAVEL / travel).max(MAX_CORRECTED_SHARE * gross / size);
                let change = change.times(share.min(1.0));
                mover.taken = mover.taken.plus(dt, change);
                left_over.add(mover.centre, change);
            }
        }
        if !is_held {
            for (at, position) in cloud.positions.iter().enumerate() {
                left_over.add(
                    position.truncate(),
                    Wrench { linear: self.consistent_force(at), angular: Vec3::ZERO },
                );
            }
            self.take_back(left_over, dt);
        }
        is_held
    }

    /// Takes back the angular momentum that the step's shifts will add, once the velocities are known.
    pub(super) fn take_back_shifts(&mut self, dt: f32) {
        let mut left_over = Moments::default();
        for (at, shift) in self.scratch.shifts.iter().enumerate() {
            let momentum = self.state.cloud.velocities[at].truncate() / self.neighbourhood.inverse_mass(at);
            left_over.torque += shift.clamp_length_max(MAX_SHIFT / dt).truncate().cross(momentum).as_dvec3();
        }
        self.take_back(left_over, dt);
    }

    /// Takes a force and a torque out of the liquid that is pressed or shifted, as a rigid motion.
    fn take_back(&mut self, left_over: Moments, dt: f32) {
        let cloud = &mut self.state.cloud;
        let is_stirred = |&at: &usize| {
            cloud.tags[at].smooth_pressure > 0.0
                || self.scratch.shifts.get(at).is_some_and(|&shift| shift != Vec4::ZERO)
        };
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
