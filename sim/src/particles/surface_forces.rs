//! Surface tension, as an attraction between particles, and adhesion to walls.

use std::f32::consts::PI;

use glam::Vec4;

use super::Solver;
use super::cloud::Tag;
use super::kernel::Kernel;
use super::kernels::cohesion;
use super::movers::Movers;
use crate::error::Error;
use crate::rigid::Wrench;

/// The tension that [`cohesion`] gives, as half the work that parts a liquid (Tartakovsky and Panchenko 2016).
fn unit_tension(kernel: &Kernel) -> f32 {
    const PIECES: u32 = 200;
    let (factor, power) = if kernel.is_flat { (1.0 / 3.0, 3) } else { (PI / 8.0, 4) };
    let distances = (0..PIECES).map(|piece| (piece as f32 + 0.5) / PIECES as f32 * 2.0);
    factor * distances.map(|own| cohesion(own) * own.powi(power)).sum::<f32>() * 2.0 / PIECES as f32
}

impl Solver {
    pub(super) fn cohere(&mut self, dt: f32, movers: &mut Movers) -> Result<(), Error> {
        let (cloud, stuffs, unit) = (&mut self.state.cloud, &self.stuffs, unit_tension(&self.kernel));
        if stuffs.iter().all(|stuff| stuff.tension == 0.0) {
            return Ok(());
        }
        let tension = |tag: &Tag| stuffs[tag.source as usize].tension * f32::from(tag.body().is_none());
        let mark = |tag: &Tag| [(dt * tension(tag) / unit).sqrt(), stuffs[tag.source as usize].mass];
        let mut pulls = vec![Vec4::ZERO; cloud.count()];
        self.kernels.cohere(
            &cloud.positions,
            &cloud.tags.iter().map(mark).collect::<Vec<_>>(),
            &mut pulls,
        )?;

        // By Young and Dupré, it takes this share of the tension to lift a layer off a wall: from half a spacing to one.
        let adhesion = 1.0 + self.settings.contact_angle.cos();
        for wet in &self.survey.wets {
            let (at, mover) = (wet.particle as usize, &mut movers.all[wet.body as usize]);
            let pull = dt
                * adhesion
                * tension(&cloud.tags[at])
                * 8.0
                * (1.0 - wet.distance.clamp(0.5, 1.0))
                * wet.share;
            pulls[at] -= (pull * wet.normal).extend(0.0);
            mover.taken =
                mover.taken.plus(pull, Wrench::at(cloud.positions[at].truncate() - mover.centre, wet.normal));
        }
        for (at, (velocity, pull)) in cloud.velocities.iter_mut().zip(pulls).enumerate() {
            *velocity += pull * self.survey.inverse_mass(at);
        }
        Ok(())
    }
}
