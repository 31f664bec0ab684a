//! What moves particles without giving them speed: shifting keeps them in order, and a solve corrects their density.

use std::sync::atomic::AtomicBool;

use glam::{Vec3, Vec4};

use super::ParticleSolver;
use super::cloud::for_each_particle;
use super::consistency::burial;
use super::contacts::Contacts;
use super::pressure_system::Goal;
use crate::coupling::Movers;
use crate::error::Error;
use crate::report::Report;
use crate::solver::Substep;

/// In square spacings: `D` in Fick's law for a step's shift, `δx = −D ∇ρ` (Lind et al. 2012).
const SHIFTING: f32 = 0.35;
/// The same under Kondo's weight, which is steeper at short range. More would overshoot, and damp waves.
const CUSPED_SHIFTING: f32 = 0.2;
/// `D` is up to this much more where shear strains the particles' order. For long, so much would overshoot.
const SHEARED_SHIFTING: f32 = 0.1;
/// That is in full where shear alone changes the summed density by this share in a step.
const FULL_SHEAR: f32 = 1e-3;
/// In spacings: the farthest that a particle is shifted in a step.
pub(super) const MAX_SHIFT: f32 = 0.2;
/// The most that a fill of MPH is taken to be compressed already. A softer one sags.
const MAX_PRECOMPRESSION: f32 = 0.005;
/// The steps in which a fill takes up its weight before its first substep.
const SETTLING_STEPS: u32 = 16;

impl ParticleSolver {
    /// Finds the step's shifts, as velocities. Returns the iterations that it took.
    pub(super) fn find_shifts(&mut self, dt: f32, cancel: &AtomicBool) -> Result<u32, Error> {
        let cloud = &mut self.state.cloud;
        let least = if self.kernel.has_cusp() { CUSPED_SHIFTING } else { SHIFTING };
        let fickian = for_each_particle(cloud.count(), |at| {
            let shear = (dt * self.scratch.fits.dilatancies[at].abs() / FULL_SHEAR).min(1.0);
            let rate = (least + shear * SHEARED_SHIFTING) * burial(cloud.tags[at].depth) / dt;
            Vec4::from((-rate * self.neighbourhood.density_gradient(at), 0.0))
        });
        let velocities = std::mem::replace(&mut cloud.velocities, fickian);
        let mut movers = Movers::still(self.scale, self.solids.gains.len());
        let solved = self.project(Goal::Density, dt, &mut movers, &mut Contacts::default(), cancel);
        self.scratch.shifts = std::mem::replace(&mut self.state.cloud.velocities, velocities);
        for at in self.neighbourhood.floes.members() {
            self.scratch.shifts[at] = Vec4::ZERO;
        }
        Ok(solved?.iterations)
    }

    /// Gives liquid that something holds the pressure that it has when it is let go from rest, and the order that goes with
    /// that. Otherwise it would fall freely for a moment. Free bodies count as fixed.
    pub(super) fn settle(&mut self, step: &Substep) -> Result<(), Error> {
        let Substep { bodies, cancel, .. } = *step;
        let gravity = self.scale.vector(step.gravity);
        let is_held = |body: usize| body == step.linked.len() || !bodies.is_free(body);
        let rests = self.neighbourhood.wall_neighbours.iter().any(|wall| is_held(wall.body as usize));
        if gravity == Vec3::ZERO || !rests {
            return Ok(());
        }
        let dt = self.gravity_rate(step.gravity.length()).recip();
        let mut movers = Movers::still(self.scale, self.solids.gains.len());
        for _ in 0..SETTLING_STEPS {
            self.update_neighbourhood(bodies, &mut Report::default())?;
            self.fit(1.0)?;
            self.find_shifts(dt, cancel)?;
            let falling = for_each_particle(self.state.cloud.count(), |at| {
                let acceleration = gravity + self.neighbourhood.inverse_mass(at) * self.consistent_force(at);
                Vec4::from((dt * acceleration, 0.0))
            });
            let velocities = std::mem::replace(&mut self.state.cloud.velocities, falling);
            self.project(Goal::Divergence, dt, &mut movers, &mut Contacts::default(), cancel)?;
            let cloud = &mut self.state.cloud;
            let departure = self.solids.walls.departure(cloud);
            for (position, shift) in cloud.positions.iter_mut().zip(&self.scratch.shifts) {
                *position += (dt * *shift).clamp_length_max(MAX_SHIFT);
            }
            if let Some(law) = self.pressure_law {
                // The fill's volume is what it has under its own weight. It would otherwise start with a lurch.
                for tag in &mut cloud.tags {
                    tag.elastic_pressure = tag.pressure;
                    tag.density_offset = -(tag.pressure / law.stiffness).min(MAX_PRECOMPRESSION);
                }
            }
            self.solids.walls.confine(cloud, &departure, |_| true, |_, _| Vec3::ZERO);
            cloud.velocities = velocities;
            self.neighbourhood.is_fresh = false;
            if cloud.tags.iter().all(|tag| tag.pressure == 0.0) {
                break;
            }
        }
        self.update_neighbourhood(bodies, &mut Report::default())
    }
}
