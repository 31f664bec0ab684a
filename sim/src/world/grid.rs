//! A liquid on a grid together with the bodies in it: the order of one step.

use std::sync::atomic::AtomicBool;

use glam::Vec3;

use crate::coupling::{Exchange, Immersion, Meeting};
use crate::error::Error;
use crate::forces::Stir;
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

    /// `stirs` are the forces on the liquid.
    pub fn step(
        &mut self,
        (scene, bodies): (&Scene, &mut Bodies),
        (step, (dt, gravity, stirs)): (Step, (f32, Vec3, &[Stir])),
        [before, after]: [&Drive; 2],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let Self { solver: liquid, immersion, exchange } = self;
        bodies.reshape(&before.morphs);
        immersion.reshape(&before.morphs, &scene.bodies, cancel)?;
        let mut obstacles = immersion.heading_for(bodies, &after.poses, dt);
        if !stirs.is_empty() {
            liquid.backend.stir(stirs, step.span, &obstacles, report)?;
        }
        let spouts = [&before.spouts[..], &after.spouts];
        let streams = liquid.streams(spouts);
        let meeting = Meeting { liquid, obstacles: &mut obstacles, step, report, cancel };
        let islands = exchange.run(meeting, (immersion, &scene.bodies, bodies), &after.poses, &streams)?;
        liquid.backend.finish(&obstacles, report, cancel)?;
        report.start_lap();
        bodies.step(dt, gravity, [before, after], &islands, cancel)?;
        if !scene.bodies.is_empty() {
            report.lap(Stage::Bodies);
        }
        immersion.reshape(&after.morphs, &scene.bodies, cancel)?;
        let obstacles = immersion.moved_from(bodies, &obstacles);
        liquid.advect((&obstacles, streams), (spouts, scene.memory_budget), report, cancel)
    }
}
