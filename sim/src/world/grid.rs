//! A liquid on a grid together with the bodies in it: the order of one step.

use std::sync::atomic::AtomicBool;

use glam::Vec3;

use crate::coupling::{CouplingContext, Exchange, Immersion};
use crate::error::Error;
use crate::forces::ForceField;
use crate::liquid::backend::{Backend, Step};
use crate::liquid::{Liquid, Solver};
use crate::report::{Report, Stage};
use crate::rigid::{Bodies, Body};
use crate::scene::{Drive, Scene};

pub(super) struct GridLiquid {
    pub solver: Solver,
    pub immersion: Immersion,
    pub exchange: Exchange,
}

impl GridLiquid {
    pub fn new(
        liquid: &Liquid,
        bodies: &[Body],
        backend: Box<dyn Backend>,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let immersion = Immersion::new(bodies, liquid, cancel)?;
        let obstacles = immersion.at_start(bodies);
        let mut solver = Solver::new(liquid, &obstacles, backend, cancel)?;
        solver.fill(&obstacles, cancel)?;
        Ok(Self { solver, immersion, exchange: Exchange::new(bodies.len()) })
    }

    /// `force_fields` are the forces on the liquid.
    pub fn step(
        &mut self,
        (scene, bodies): (&Scene, &mut Bodies),
        (step, (dt, gravity, force_fields)): (Step, (f32, Vec3, &[ForceField])),
        [before, after]: [&Drive; 2],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let Self { solver: liquid, immersion, exchange } = self;
        bodies.reshape(&before.morphs);
        immersion.reshape(&before.morphs, &scene.bodies, cancel)?;
        let mut obstacles = immersion.heading_for(bodies, &after.poses, dt);
        if !force_fields.is_empty() {
            liquid.backend.stir(force_fields, step.span, &obstacles, report)?;
        }
        let emitter_states = [&before.emitter_states[..], &after.emitter_states];
        let streams = liquid.streams(emitter_states);
        let meeting = CouplingContext { liquid, obstacles: &mut obstacles, step, report, cancel };
        let islands = exchange.run(meeting, (immersion, &scene.bodies, bodies), &after.poses, &streams)?;
        liquid.backend.finish(&obstacles, report, cancel)?;
        report.start_lap();
        bodies.step(dt, gravity, [before, after], &islands, cancel)?;
        if !scene.bodies.is_empty() {
            report.lap(Stage::Bodies);
        }
        immersion.reshape(&after.morphs, &scene.bodies, cancel)?;
        let obstacles = immersion.moved_from(bodies, &obstacles);
        liquid.advect((&obstacles, streams), (emitter_states, scene.memory_budget), report, cancel)
    }
}
