//! The one fluid of a world, and what every kind of fluid must answer.

use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

use super::grid::GridLiquid;
use crate::coupling::Exchange;
use crate::error::{Error, Part};
use crate::frame::Frame;
use crate::liquid::LiquidState;
use crate::pace::Pace;
use crate::report::Report;
use crate::rigid::{Bodies, Wrench};
use crate::scene::Scene;
use crate::{particles, smoke, waves};

/// The most cells that a body's surface may cross in one step.
const BODY_CFL: f32 = 1.5;

pub(super) enum Fluid {
    Dry,
    Grid(Box<GridLiquid>),
    Particles(Box<particles::Solver>),
    Smoke(Box<dyn smoke::Stepper>),
    Waves(Box<waves::Solver>),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Saved {
    Dry,
    Grid(Exchange, LiquidState),
    Particles(particles::State),
    Smoke(smoke::State),
    Waves(waves::State),
}

impl Fluid {
    pub fn uses_threads(&self) -> bool {
        match self {
            Self::Dry => false,
            Self::Grid(grid) => grid.solver.backend.uses_threads(),
            _ => true,
        }
    }

    /// The steps a second that present speeds need.
    pub fn rate(
        &mut self,
        mut pace: Pace,
        world: (&Scene, &Bodies),
        report: &mut Report,
    ) -> Result<f64, Error> {
        let (scene, bodies) = world;
        let gravity = pace.drives.iter().map(|drive| drive.gravity.length()).fold(0.0, f32::max);
        let (rate, was_slowed) = match (&mut *self, &scene.liquid, &scene.smoke) {
            (Self::Grid(grid), Some(liquid), _) => {
                let GridLiquid { solver, immersion, .. } = &mut **grid;
                pace.rates =
                    vec![(Part::Gravity, solver.wave_rate(gravity)), (Part::Liquid, solver.ripple_rate())];
                pace.follow_bodies(world, immersion.resolved(), BODY_CFL * liquid.cell);
                let (rate, most) = pace.with_sources(scene, liquid)?;
                let was_slowed = solver.limit_rate(most)?;
                (rate.max(solver.flow_rate()), was_slowed)
            }
            (Self::Particles(solver), Some(liquid), _) => {
                pace.rates = solver.rates(gravity);
                let obstacles = (0..scene.bodies.len()).filter(|&body| scene.bodies[body].is_obstacle());
                pace.follow_bodies(world, obstacles, liquid.cfl * liquid.cell);
                let (rate, most) = pace.with_sources(scene, liquid)?;
                let was_slowed = solver.limit_rate(most);
                (rate.max(solver.flow_rate()), was_slowed)
            }
            (Self::Smoke(solver), _, Some(smoke)) => solver.rate(pace, world, smoke.max_substeps)?,
            (Self::Waves(solver), ..) => return Ok(f64::from(solver.longest_step(bodies)).recip()),
            _ => return Ok(f64::from(bodies.longest_step()).recip()),
        };
        if was_slowed {
            let what = if scene.smoke.is_some() { "gas" } else { "liquid" };
            report.warn(Part::Liquid, &format!("some {what} was slowed down to stay within `max_substeps`"));
        }
        Ok(rate.into())
    }

    pub fn end_frame(
        &mut self,
        bodies: &Bodies,
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        match self {
            Self::Dry => Ok(()),
            Self::Grid(grid) => grid.solver.settle(&grid.immersion.current(bodies), report, cancel),
            Self::Particles(particles) => particles.end_frame(bodies, report),
            Self::Smoke(smoke) => smoke.end_frame(),
            Self::Waves(waves) => waves.end_frame(bodies.time()),
        }
    }

    /// Adds itself, and its forces, to a frame of the bodies.
    pub fn publish(&mut self, bodies: &Bodies, frame: &mut Frame) -> Result<(), Error> {
        let forces: Vec<Wrench> = match self {
            Self::Dry => Vec::new(),
            Self::Grid(grid) => {
                frame.liquid = Some(grid.solver.backend.frame()?);
                frame.ledger = Some(grid.solver.ledger);
                (0..)
                    .zip(&mut frame.bodies)
                    .for_each(|(index, body)| body.velocity += grid.exchange.lead_of(index));
                (0..frame.bodies.len()).map(|index| grid.exchange.force_on(index)).collect()
            }
            Self::Particles(particles) => particles.publish(bodies, frame)?.to_vec(),
            Self::Smoke(smoke) => {
                let (own, forces) = smoke.frame()?;
                frame.smoke = Some(own.into());
                forces.to_vec()
            }
            Self::Waves(waves) => {
                let (own, forces) = waves.frame(bodies.time())?;
                frame.waves = Some(own.into());
                forces
            }
        };
        for (body, force) in frame.bodies.iter_mut().zip(forces) {
            body.liquid_force = force.linear;
            body.liquid_torque = force.angular;
        }
        Ok(())
    }

    pub fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        match self {
            Self::Dry => {}
            Self::Grid(grid) => grid.solver.digest(digest),
            Self::Particles(particles) => particles.digest(digest),
            Self::Smoke(smoke) => digest(&smoke.digest()),
            Self::Waves(waves) => digest(&waves.digest()),
        }
    }

    /// What it returns may wait for a device.
    pub fn save(&mut self) -> Result<Box<dyn FnOnce() -> Result<Saved, Error> + Send>, Error> {
        let saved = match self {
            Self::Dry => Saved::Dry,
            Self::Grid(grid) => {
                let exchange = grid.exchange.clone();
                let collect = grid.solver.save()?;
                return Ok(Box::new(|| Ok(Saved::Grid(exchange, collect()?))));
            }
            Self::Particles(particles) => Saved::Particles(particles.save()),
            Self::Smoke(smoke) => Saved::Smoke(smoke.save()?),
            Self::Waves(waves) => Saved::Waves(waves.save()?),
        };
        Ok(Box::new(|| Ok(saved)))
    }

    pub fn restore(&mut self, saved: Saved, bodies: &Bodies, cancel: &AtomicBool) -> Result<(), Error> {
        match (self, saved) {
            (Self::Dry, Saved::Dry) => Ok(()),
            (Self::Grid(grid), Saved::Grid(exchange, state))
                if exchange.bodies() == grid.exchange.bodies() =>
            {
                grid.exchange = exchange;
                grid.solver.restore(state, &grid.immersion.current(bodies), cancel)
            }
            (Self::Particles(particles), Saved::Particles(state)) => particles.restore(state),
            (Self::Smoke(smoke), Saved::Smoke(state)) => smoke.restore(state),
            (Self::Waves(waves), Saved::Waves(state)) => waves.restore(state, bodies.time()),
            _ => Err(Error::ForeignCheckpoint),
        }
    }
}
