//! The grid liquid behind the world's [`Solver`] trait: the order of one substep.

use std::sync::atomic::AtomicBool;

use glam::Vec3;

use super::Liquid;
use super::backend::{Backend, Step};
use super::bodies::{CouplingHistory, GridSystem, ImmersedBodies, WetObstacles};
use super::solver::{GridLiquid, LiquidState};
use crate::coupling::LinkedBody;
use crate::cut_cells::Obstacle;
use crate::emit::{Discharge, Stream};
use crate::error::{Error, Part};
use crate::frame::Layer;
use crate::report::Report;
use crate::rigid::{Bodies, Island, Wrench};
use crate::solver::{
    Energy, FieldRequest, FlowField, Fluid, Pace, ParticleField, PendingState, Solver, Start, Substep,
    WetBodies, restored, saved_later,
};

/// The most cells that a body's surface may cross in one substep.
const BODY_CFL: f32 = 1.5;
/// In radians: the most that a body turns in a substep of a viscous liquid. That turns with it, and lags by about this share.
const BODY_TURN: f32 = 0.04;
/// In cells: a narrower body makes no whirl that the grid resolves.
const WHIRL_WIDTH: f32 = 10.0;

pub(crate) struct FlipSolver {
    pub liquid: GridLiquid,
    immersed: ImmersedBodies,
    history: CouplingHistory,
    prepared: Option<Prepared>,
}

/// What one part of a substep hands on to the next.
struct Prepared {
    step: Step,
    obstacles: Vec<Obstacle>,
    streams: Vec<Stream>,
    wet: WetObstacles,
}

impl Liquid {
    /// Its solver at time 0, with its particles wherever `backend` keeps them.
    pub fn start_with(&self, backend: Box<dyn Backend>, start: &Start) -> Result<Box<dyn Solver>, Error> {
        let immersed = ImmersedBodies::new(start.linked, self, start.cancel)?;
        let obstacles = immersed.at_start(start.linked);
        let mut liquid = GridLiquid::new(self, &obstacles, backend, start.memory_budget, start.cancel)?;
        liquid.fill(&obstacles, start.cancel)?;
        let history = CouplingHistory::new(start.linked.len());
        Ok(Box::new(FlipSolver { liquid, immersed, history, prepared: None }))
    }
}

impl Solver for FlipSolver {
    fn uses_threads(&self) -> bool {
        self.liquid.backend.uses_threads()
    }

    fn substep_rate(&mut self, mut pace: Pace, _: &mut Report) -> Result<f64, Error> {
        let settings = self.liquid.settings();
        let cap = settings.max_substeps;
        let travel = settings.cfl * settings.cell;
        pace.require(Part::Gravity, self.liquid.wave_rate(pace.gravity()));
        pace.require(Part::Fluid, self.liquid.capillary_rate());
        pace.require(Part::Gravity, self.liquid.bubble_rate(pace.gravity()));
        pace.follow_bodies(self.immersed.resolved(), BODY_CFL * settings.cell);
        if settings.is_viscous() {
            let linked = pace.linked;
            let is_wide = |&body: &usize| {
                linked[body].shape.bounds().size().max_element() > WHIRL_WIDTH * settings.cell
            };
            pace.follow_turns(self.immersed.resolved().filter(is_wide), BODY_TURN);
        }
        pace.follow_jets(&settings.inflows, &settings.domain(), travel);
        pace.follow_paddles(travel, cap);
        pace.require(Part::Fluid, self.liquid.flow_rate());
        Ok(pace.highest(cap)?.into())
    }

    fn energy(&mut self, cancel: &AtomicBool) -> Result<Option<Energy>, Error> {
        self.liquid.energy(cancel).map(Some)
    }

    fn force_span(&self, dt: f32) -> Option<f32> {
        Some(self.liquid.span(dt))
    }

    fn immersed_share(&self, body: usize, linked: &LinkedBody, gravity: Vec3) -> f32 {
        linked.borne_share(self.load_on(body).linear, self.liquid.settings().density, gravity)
    }

    fn field(
        &mut self,
        request: &FieldRequest,
        bodies: &Bodies,
    ) -> Result<Option<Box<dyn FlowField>>, Error> {
        let settings = self.liquid.settings();
        let extent = settings.carried_tank().map_or(settings.tank, |tank| tank.range());
        let mut field = ParticleField::new(request, extent, settings.cell);
        let frame = self.liquid.backend.frame()?;
        let frame = frame.fetch()?;
        field.add(frame.positions().zip(frame.velocities()), frame.particle_volume());
        for obstacle in self.immersed.current(bodies).iter().filter(|obstacle| obstacle.is_resolved()) {
            field.extend_into(&obstacle.solid);
        }
        Ok(Some(Box::new(field)))
    }

    fn prepare(&mut self, substep: &Substep, report: &mut Report) -> Result<WetBodies, Error> {
        let Self { liquid, immersed, .. } = self;
        let step = liquid.start_step(substep.dt, substep.gravity, substep.is_last);
        immersed.reshape(&substep.before.morphs, substep.linked, substep.cancel)?;
        let mut obstacles = immersed.heading_for(substep.bodies, &substep.after.poses, substep.dt);
        if !substep.force_fields.is_empty() {
            liquid.backend.apply_forces(substep.force_fields, step.span, &obstacles, report)?;
        }
        let is_rough = liquid.settings().tank_roughness > 0.0
            || obstacles.iter().any(|obstacle| obstacle.roughness > 0.0);
        let wall_drag = match is_rough && !liquid.settings().is_level_set() {
            true => liquid.backend.drag_on_walls(&obstacles, step.span)?,
            false => Vec::new(),
        };
        let openings = liquid.openings(substep.emitters(), &obstacles);
        let system = GridSystem { liquid, obstacles: &mut obstacles, step, report, cancel: substep.cancel };
        let (mut wet, request) = WetObstacles::assemble(system, immersed, substep, &openings)?;
        wet.wall_drag = wall_drag;
        self.prepared = Some(Prepared { step, obstacles, streams: openings.streams, wet });
        Ok(request)
    }

    fn solve(
        &mut self,
        substep: &Substep,
        islands: &mut Vec<Island>,
        report: &mut Report,
    ) -> Result<(), Error> {
        let Self { liquid, immersed, history, prepared } = self;
        let Prepared { step, obstacles, wet, .. } = prepared.as_mut().expect("the substep was prepared");
        let system = GridSystem { liquid, obstacles, step: *step, report, cancel: substep.cancel };
        *islands = history.solve(system, immersed, substep, wet, std::mem::take(islands))?;
        liquid.backend.finish(obstacles, report, substep.cancel)?;
        // A device times its own stages, and the bodies' lap must not count the wait for it.
        report.start_lap();
        Ok(())
    }

    fn advect(&mut self, substep: &Substep, report: &mut Report) -> Result<(), Error> {
        let Prepared { obstacles, streams, .. } = self.prepared.take().expect("the substep was prepared");
        self.immersed.reshape(&substep.after.morphs, substep.linked, substep.cancel)?;
        let obstacles = self.immersed.moved_from(substep.bodies, &obstacles);
        self.liquid.advect(
            &obstacles,
            streams,
            substep.emitters(),
            substep.tank_motion(),
            report,
            substep.cancel,
        )
    }

    fn end_frame(&mut self, bodies: &Bodies, report: &mut Report, cancel: &AtomicBool) -> Result<(), Error> {
        self.liquid.redistribute(&self.immersed.current(bodies), report, cancel)
    }

    fn discharges(&self) -> &[Discharge] {
        &self.liquid.supply.discharges
    }

    fn load_on(&self, body: usize) -> Wrench {
        self.history.force_on(body)
    }

    fn velocity_lead(&self, body: usize) -> Vec3 {
        self.history.lead_of(body)
    }

    fn publish(&mut self, _bodies: &Bodies) -> Result<Vec<Layer>, Error> {
        Ok(vec![Layer::typed(self.liquid.backend.frame()?), Layer::typed(self.liquid.ledger)])
    }

    fn particle_count(&self) -> usize {
        self.liquid.backend.statistics().count
    }

    fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        self.liquid.digest(digest);
    }

    fn save(&mut self) -> Result<PendingState, Error> {
        let history = self.history.clone();
        let collect = self.liquid.save()?;
        Ok(saved_later(|| Ok((history, collect()?))))
    }

    fn restore(&mut self, saved: &[u8], bodies: &Bodies, cancel: &AtomicBool) -> Result<(), Error> {
        let (history, state): (CouplingHistory, LiquidState) = restored(saved)?;
        if history.bodies() != self.history.bodies() {
            return Err(Error::ForeignCheckpoint);
        }
        self.history = history;
        self.liquid.restore(state, &self.immersed.current(bodies), cancel)
    }
}
