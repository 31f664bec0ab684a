//! What a liquid decides between steps, on whichever device its particles are.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use glam::{DVec3, Vec3};
use serde::{Deserialize, Serialize};

use super::backend::{Backend, Sink, Step, Traffic};
use super::fill::fill;
use super::inflow::Stream;
use super::metered::Meter;
use super::{Emitter, Ledger, Liquid, Particles, Spout, Tap, Transfer};
use crate::coupling::Obstacle;
use crate::error::{Error, Part};
use crate::geometry::{Bounds, Pose, Primitive, Shape, Solid};
use crate::grid::Domain;
use crate::report::Report;

/// The longest step, as a share of `√(cell / gravity)`. Beyond 1, the shortest surface waves grow.
const WAVE_STEP: f32 = 0.7;
/// Likewise of `√(density × cell³ / tension)`, for ripples.
const RIPPLE_STEP: f32 = 0.6;
/// In cells: how far past its mouth a nozzle steers the liquid.
const BARREL: f32 = 2.0;
/// A frame is left as it is once the liquid has this share of its volume.
const SETTLED: f64 = 0.99;
/// The run warns if it cannot be given this share, and lacks this many cells. A thin sheet on a wall lacks less.
const SQUEEZED: f64 = 0.75;
const SQUEEZED_CELLS: f64 = 150.0;
/// Inflows stop when liquid and bodies take up this share of the tank.
const FULL: f64 = 0.98;

#[derive(Serialize, Deserialize)]
pub(crate) struct LiquidState {
    particles: Arc<Particles>,
    drifts: Vec<DVec3>,
    last_step: f32,
    ledger: Ledger,
}

pub(crate) struct Solver {
    pub backend: Box<dyn Backend>,
    settings: Liquid,
    domain: Domain,
    pub ledger: Ledger,
    /// For each inflow, the shape in which it acts on the liquid that is there.
    inflows: Vec<(Solid, Meter)>,
    exits: Vec<Sink>,
    /// The particles that fill the tank around the bodies.
    room: f64,
    /// How far each stream's particles have drifted, in cells. A metered inflow counts its particles in `x`.
    drifts: Vec<DVec3>,
    last_step: f32,
}

impl Solver {
    pub fn new(
        settings: &Liquid,
        obstacles: &[Obstacle],
        backend: Box<dyn Backend>,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let domain = settings.domain();
        let within =
            |obstacle: &Obstacle| f64::from(obstacle.solid.volume_in(settings.tank) / domain.cell_volume());
        let (cells, solid_cells) = (
            domain.extent.as_dvec3().element_product(),
            obstacles.iter().filter(|own| own.is_resolved()).map(within).sum::<f64>(),
        );
        Ok(Self {
            backend,
            settings: settings.clone(),
            domain,
            ledger: Ledger::default(),
            exits: exits(settings, cancel)?,
            inflows: settings
                .inflows
                .iter()
                .map(|inflow| Ok((reach_of(inflow, &domain, cancel)?, Meter::new(inflow))))
                .collect::<Result<_, _>>()?,
            room: FULL * (cells - solid_cells.min(0.9 * cells)) * f64::from(settings.particles_per_cell()),
            drifts: vec![DVec3::ZERO; settings.inflows.len()],
            last_step: 0.0,
        })
    }

    /// Adds the liquid that is there at the start.
    pub fn fill(&mut self, obstacles: &[Obstacle], cancel: &AtomicBool) -> Result<(), Error> {
        let particles = Particles::new(self.settings.channels())
            .resorted(self.domain.tile_size(), &fill(&self.settings, obstacles, cancel)?);
        self.ledger.emitted = particles.count() as f64 * self.settings.particle_volume();
        self.backend.load(particles, obstacles, cancel)
    }

    pub fn settings(&self) -> &Liquid {
        &self.settings
    }

    pub fn digest(&self, digest: &mut dyn FnMut(&[u8])) {
        digest(bytemuck::cast_slice(&self.drifts));
        self.backend.digest(digest);
    }

    /// The state as it is now, to be collected later.
    pub fn save(&mut self) -> Result<impl FnOnce() -> Result<LiquidState, Error> + Send + use<>, Error> {
        let (particles, drifts, last_step) = (self.backend.particles()?, self.drifts.clone(), self.last_step);
        let ledger = self.ledger;
        Ok(move || Ok(LiquidState { particles: particles()?, drifts, last_step, ledger }))
    }

    pub fn restore(
        &mut self,
        state: LiquidState,
        obstacles: &[Obstacle],
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let fits = state.particles.channels() == self.settings.channels()
            && state.drifts.len() == self.inflows.len();
        if !(fits && state.particles.is_consistent()) {
            return Err(Error::ForeignCheckpoint);
        }
        (self.drifts, self.last_step, self.ledger) = (state.drifts, state.last_step, state.ledger);
        self.backend.load(Arc::unwrap_or_clone(state.particles), obstacles, cancel)
    }

    /// The steps a second that surface waves need under `gravity`.
    pub fn wave_rate(&self, gravity: f32) -> f32 {
        (gravity / self.domain.cell()).sqrt() / WAVE_STEP
    }

    /// Likewise under its surface tension. Viscosity damps the shortest ripples (Galusinski and Vigneaux 2008).
    pub fn ripple_rate(&self) -> f32 {
        let (&Liquid { surface_tension, density, .. }, cell) = (&self.settings, self.domain.cell());
        if surface_tension <= 0.0 {
            return 0.0;
        }
        let thinnest =
            self.settings.viscosities().iter().map(|own| own[0].min(own[1])).fold(f32::MAX, f32::min);
        let creeping = 0.5 * thinnest * density * cell.powi(3) / surface_tension;
        let ringing = RIPPLE_STEP * (density * cell.powi(3) / surface_tension).sqrt();
        (creeping + creeping.hypot(ringing)).recip()
    }

    /// The steps a second that the fastest particle needs.
    pub fn flow_rate(&self) -> f32 {
        self.backend.census().top_speed / self.settings.cfl
    }

    /// Slows the particles that would need more than `rate` steps a second; says if there were any.
    pub fn limit_rate(&mut self, rate: f32) -> Result<bool, Error> {
        let too_fast = self.flow_rate() > 1.001 * rate;
        if too_fast {
            self.backend.limit_speed(rate * self.settings.cfl)?;
        }
        Ok(too_fast)
    }

    /// Starts a step of `dt`. `is_last` says that a frame follows it.
    pub fn start_step(&mut self, dt: f32, gravity: Vec3, is_last: bool) -> Step {
        let (cell, span) = (self.domain.cell(), 0.5 * (std::mem::replace(&mut self.last_step, dt) + dt));
        let gravity = if self.domain.is_flat() { gravity.with_z(0.0) } else { gravity } * (span / dt / cell);
        let kept = match self.settings.transfer {
            Transfer::Flip(share) => share.powf(dt / (0.5 * (cell / 9.81).sqrt())),
            Transfer::Pic | Transfer::Apic => 0.0,
        };
        Step { dt, span, gravity, kept, weighs_static: is_last }
    }

    fn has_room(&self) -> bool {
        (self.backend.census().count as f64) < self.room
    }

    /// The inflows that steer the liquid in this step.
    pub fn streams(&mut self, [before, after]: [&[Spout]; 2]) -> Vec<Stream> {
        let mut streams = Vec::new();
        for (index, inflow) in
            self.settings.inflows.iter().enumerate().filter(|(index, _)| before[*index].open)
        {
            let spouts = [before[index], after[index]];
            let stream = |spouts| {
                Stream::new(
                    &self.domain,
                    &self.inflows[index].0,
                    (inflow.shape.reach(), inflow.inherit),
                    spouts,
                    self.last_step,
                )
            };
            let barrel = |spout: Spout| Spout {
                pose: spout.pose.after(Pose::at(0.5 * BARREL * self.domain.cell() * Vec3::Y)),
                velocity: spout.velocity + Vec3::Y * inflow.outward_speed(spout.flow, &self.domain),
                ..spout
            };
            if inflow.tap == Tap::Stream {
                let (stream, seed) = (stream(spouts), self.settings.seed.wrapping_add(index as u32 + 1));
                self.drifts[index] += stream.drift.as_dvec3();
                let (drifted, source) = (self.drifts[index], inflow.source as u8);
                streams.push(Stream { drifted, seed, source, emits: self.has_room(), ..stream });
            } else if inflow.tap == Tap::Nozzle && before[index].flow > 0.0 {
                streams.push(Stream { emits: false, ..stream(spouts.map(barrel)) });
            }
        }
        streams
    }

    /// The second half of a step, with the bodies in their new places. `budget` is in bytes.
    pub fn advect(
        &mut self,
        (obstacles, streams): (&[Obstacle], Vec<Stream>),
        ([before, after], budget): ([&[Spout]; 2], u64),
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let (count, volume) = (self.backend.census().count, self.settings.particle_volume());
        let mut traffic = Traffic { streams, newcomers: Vec::new(), sinks: self.exits.clone() };
        for (index, inflow) in
            self.settings.inflows.iter().enumerate().filter(|(index, _)| before[*index].open)
        {
            let ((solid, meter), spouts) = (&self.inflows[index], [before[index], after[index]]);
            if inflow.tap == Tap::Drain {
                traffic.sinks.push(Sink { solid: solid.at(spouts[1].pose), is_exit: false });
            } else if !self.has_room() {
                report.warn(Part::Inflow(index), "the tank is full, so the inflow has stopped");
            } else if inflow.tap != Tap::Stream {
                let more =
                    f64::from(0.5 * (spouts[0].flow + spouts[1].flow).max(0.0) * self.last_step) / volume;
                let more = more.min(self.room - count as f64);
                self.settings.afford(count.saturating_add(more as usize), 0, budget)?;
                let due = [self.drifts[index].x, self.drifts[index].x + more];
                let emitted = meter.emit((inflow, &self.domain), (spouts, self.last_step), due, obstacles);
                if more >= 8.0 && emitted.iter().map(|(_, own)| own.len() as f64).sum::<f64>() < 0.9 * more {
                    report.warn(
                        Part::Inflow(index),
                        "a body or the tank's wall blocks a part of it, so it gives less than its `flow`",
                    );
                }
                self.drifts[index].x = due[1];
                traffic.newcomers.extend(emitted);
            }
        }
        let [drained, escaped] = self.backend.advect(obstacles, &traffic, report, cancel)?;
        self.ledger.emitted += (self.backend.census().count + drained + escaped - count) as f64 * volume;
        self.ledger.drained += drained as f64 * volume;
        self.ledger.escaped += escaped as f64 * volume;
        self.check_finite()
    }

    /// Liquid that closes a gap at speed overshoots into whatever it meets, and the next step spreads
    /// it out again. Before a frame is shown there is no next step, so this does that much alone.
    pub fn settle(
        &mut self,
        obstacles: &[Obstacle],
        report: &mut Report,
        cancel: &AtomicBool,
    ) -> Result<(), Error> {
        let census = self.backend.census();
        if self.settings.volume_correction == 0.0 || census.top_speed * self.last_step < 0.5 {
            return Ok(());
        }
        let wanted = census.count as f64 / f64::from(self.settings.particles_per_cell());
        let mut settle = |enough: f64| self.backend.settle(enough, obstacles, report, cancel);
        if !settle(SETTLED * wanted)? && !settle((SQUEEZED * wanted).min(wanted - SQUEEZED_CELLS))? {
            report.warn(Part::Liquid, "over a quarter of the liquid has no room and is lost: a source may be running in a full, sealed vessel, or bodies may be crushing it");
        }
        self.check_finite()
    }

    fn check_finite(&self) -> Result<(), Error> {
        if self.backend.census().top_speed.is_finite() { Ok(()) } else { Err(Error::NotFinite(Part::Liquid)) }
    }
}

/// The shape in which an inflow steers or drains the liquid.
fn reach_of(inflow: &Emitter, domain: &Domain, cancel: &AtomicBool) -> Result<Solid, Error> {
    let (radius, height) = (inflow.radius(), BARREL * domain.cell());
    match inflow.tap {
        Tap::Nozzle => Shape::primitive(Primitive::Cylinder { radius, height }).solid(domain.cell(), cancel),
        // Particles would jump over a thinner drain.
        Tap::Drain => Ok(inflow.shape.barrier(domain.cell(), domain.is_flat(), cancel)?.solid),
        Tap::Stream | Tap::Surface(_) => inflow.shape.solid(domain.cell(), cancel),
    }
}

/// The last cell before each open side of the tank, above the sea.
fn exits(liquid: &Liquid, cancel: &AtomicBool) -> Result<Vec<Sink>, Error> {
    let (tank, mut exits) = (liquid.domain().bounds(), Vec::new());
    for (axis, side) in (0..if liquid.is_flat() { 4 } else { 6 }).map(|side| (side / 2, side % 2)) {
        let Bounds { mut min, mut max } = tank.grown(liquid.cell);
        match side {
            0 => max[axis] = tank.min[axis] + liquid.cell,
            _ => min[axis] = tank.max[axis] - liquid.cell,
        }
        min.y = min.y.max(liquid.sea_level);
        if liquid.open_sides[axis][side] && min.y < max.y {
            let solid = Shape::primitive(Primitive::Box { size: max - min }).solid(liquid.cell, cancel)?;
            exits.push(Sink { solid: solid.at(Pose::at(min.midpoint(max))), is_exit: true });
        }
    }
    Ok(exits)
}
