//! What a liquid's inflows and drains do in each step, whichever solver it has.

use std::sync::atomic::AtomicBool;

use glam::{DVec3, Vec3};

use super::metered::Meter;
use super::outlet::{Outlet, SurfaceSample};
use super::{Discharge, Emitter, EmitterKind, EmitterState, MemoryCost, Seeding, SpawnedParticles, Stream};
use crate::cut_cells::Obstacle;
use crate::error::{Error, Part};
use crate::geometry::{Pose, Primitive, Shape, Solid};
use crate::grid::Domain;
use crate::report::Report;

/// In cells: how far past its mouth a nozzle steers the liquid.
const BARREL: f32 = 2.0;
/// Inflows stop when liquid and bodies take up this share of the tank.
const FULL: f64 = 0.98;
/// They pump until this share of that is taken up.
const PUMPED_SHARE: f64 = 0.75;
/// Bodies are taken to fill at most this share of it, since their volumes may overlap.
const MOST_SOLID: f64 = 0.9;
/// A metered inflow is blocked if under this share of its particles find room, in a step with at least so many due.
const BLOCKED_SHARE: f64 = 0.9;
const BLOCKED_LEAST_DUE: f64 = 8.0;

/// In cells: how far around a carried tank its exits take away liquid.
const EXIT_REACH: f32 = 2048.0;

/// A shape in which particles vanish.
#[derive(Clone)]
pub struct Sink {
    pub solid: Solid,
    /// Whether it is an open side of the tank, and not a drain.
    pub is_exit: bool,
    /// The metres that are added to it all round.
    pub margin: f32,
}

impl Sink {
    pub(crate) fn exit(solid: Solid) -> Self {
        Self { solid, is_exit: true, margin: 0.0 }
    }

    /// In metres; negative inside.
    pub(crate) fn distance(&self, point: Vec3) -> f32 {
        self.solid.distance(point) - self.margin
    }

    pub(crate) fn holds(&self, point: Vec3) -> bool {
        self.solid.bounds.grown(self.margin).contains(point) && self.distance(point) < 0.0
    }
}

/// What comes and goes in a step.
#[derive(Clone, Default)]
pub struct Traffic {
    pub streams: Vec<Stream>,
    pub spawned: Vec<SpawnedParticles>,
    pub sinks: Vec<Sink>,
}

/// One substep of a liquid of `count` particles.
#[derive(Clone, Copy)]
pub(crate) struct SupplyStep<'a> {
    pub domain: &'a Domain,
    /// Of the inflows, at its start and at its end.
    pub states: [&'a [EmitterState]; 2],
    pub dt: f32,
    pub count: usize,
}

struct Inflow {
    emitter: Emitter,
    /// The shape in which it acts on the liquid that is there.
    reach: Solid,
    meter: Meter,
    /// Of a drain on a grid.
    surface: Vec<SurfaceSample>,
    /// Of that drain in this substep, in metres.
    swelling: f32,
}

pub(crate) struct Supply {
    inflows: Vec<Inflow>,
    seed: u32,
    memory: MemoryCost,
    /// In bytes.
    budget: u64,
    /// The particles that fill the tank around the bodies.
    room: f64,
    /// How far each stream's particles have drifted, in cells. A metered inflow counts its particles in `x`.
    pub drifts: Vec<DVec3>,
    /// Of the last substep, for the inflows that are [accounted](Emitter::is_accounted).
    pub discharges: Vec<Discharge>,
    /// The share of its space by which a stream's particle may stray from its lattice.
    jitter: f32,
    /// Of a carried tank, each with its pose at the start.
    exits: Vec<(Solid, Pose)>,
}

impl Supply {
    pub fn new<'a>(
        seeding: &Seeding,
        solids: impl Iterator<Item = &'a Solid>,
        budget: u64,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let domain = seeding.domain;
        let within = |solid: &Solid| f64::from(solid.volume_in(seeding.tank) / domain.cell_volume());
        let cells = match seeding.carried {
            Some(tank) => f64::from(tank.bounds.volume() / domain.cell_volume()),
            None => domain.extent.as_dvec3().element_product(),
        };
        let mut exits = Vec::new();
        for exit in seeding.carried.iter().flat_map(|tank| tank.exits(EXIT_REACH * domain.cell())) {
            let solid =
                Shape::primitive(Primitive::Box { size: exit.size() }).solid(domain.cell(), cancel)?;
            exits.push((solid, Pose::at(exit.centre())));
        }
        let solid_cells = solids.map(within).sum::<f64>();
        let room =
            FULL * (cells - solid_cells.min(MOST_SOLID * cells)) * f64::from(domain.particles_per_cell());
        let inflow = |emitter: &Emitter| {
            Ok(Inflow {
                emitter: emitter.clone(),
                reach: reach_of(emitter, seeding, cancel)?,
                surface: match emitter.kind {
                    EmitterKind::Drain if !seeding.is_gridless => SurfaceSample::all(emitter.shape.mesh()),
                    _ => Vec::new(),
                },
                swelling: 0.0,
                meter: Meter::new(emitter),
            })
        };
        Ok(Self {
            inflows: seeding.inflows.iter().map(inflow).collect::<Result<_, Error>>()?,
            seed: seeding.seed,
            memory: seeding.memory,
            budget,
            room: if seeding.has_walls { room } else { f64::INFINITY },
            drifts: vec![DVec3::ZERO; seeding.inflows.len()],
            discharges: Vec::new(),
            exits,
            jitter: if seeding.is_gridless { 0.0 } else { 1.0 },
        })
    }

    /// Refuses so many particles if they are over the budget.
    pub fn afford(&self, particles: usize) -> Result<(), Error> {
        self.memory.afford(particles, 0, self.budget)
    }

    /// Where liquid leaves a carried tank that has had this `motion`.
    pub fn carried_exits(&self, motion: Pose) -> impl Iterator<Item = Sink> {
        self.exits.iter().map(move |(solid, pose)| Sink::exit(solid.at(motion.after(*pose))))
    }

    /// The inflows that steer the liquid in a substep.
    pub fn streams(&mut self, step: SupplyStep) -> Vec<Stream> {
        let SupplyStep { domain, states: [before, after], dt, count } = step;
        let mut streams = Vec::new();
        for index in (0..self.inflows.len()).filter(|&index| before[index].open) {
            let Inflow { emitter, reach, .. } = &self.inflows[index];
            let states = [before[index], after[index]];
            let steering =
                |states| Stream { emits: false, ..Stream::new(domain, reach, emitter, states, dt) };
            let in_barrel = |state: EmitterState| EmitterState {
                pose: state.pose.after(Pose::at(0.5 * BARREL * domain.cell() * Vec3::Y)),
                velocity: state.velocity + Vec3::Y * emitter.outward_speed(state.flow, domain),
                ..state
            };
            match emitter.kind {
                _ if emitter.recoils || count as f64 >= self.room => {}
                EmitterKind::Stream if emitter.is_accounted() => streams.push(steering(states)),
                EmitterKind::Stream => streams.push(self.drift_on(index, step)),
                EmitterKind::Nozzle if before[index].flow > 0.0 => {
                    streams.push(steering(states.map(in_barrel)))
                }
                _ => {}
            }
        }
        streams.iter_mut().for_each(|stream| stream.pumps = (count as f64) < PUMPED_SHARE * self.room);
        streams
    }

    /// The drains of a liquid on a grid, as a substep starts with these `states`.
    pub fn outlets(
        &mut self,
        domain: &Domain,
        states: &[EmitterState],
        obstacles: &[Obstacle],
    ) -> Vec<Outlet> {
        let mut outlets = Vec::new();
        for (inflow, state) in self.inflows.iter_mut().zip(states) {
            if inflow.emitter.kind == EmitterKind::Drain && state.open {
                let outlet = Outlet::new(domain, &inflow.reach, &inflow.surface, state.pose, obstacles);
                inflow.swelling = outlet.swelling * domain.cell();
                outlets.push(outlet);
            }
        }
        outlets
    }

    /// Moves an inflow's lattice of particles through a substep.
    fn drift_on(&mut self, index: usize, step: SupplyStep) -> Stream {
        let Inflow { emitter, reach, .. } = &self.inflows[index];
        let stream =
            Stream::new(step.domain, reach, emitter, step.states.map(|states| states[index]), step.dt);
        self.drifts[index] += stream.drift.as_dvec3();
        Stream {
            drifted: self.drifts[index],
            seed: self.seed.wrapping_add(index as u32 + 1),
            source: emitter.source as u8,
            ..stream
        }
    }

    /// What comes and goes at the end of that substep, with the bodies in their new places.
    pub fn traffic(
        &mut self,
        step: SupplyStep,
        obstacles: &[Obstacle],
        streams: Vec<Stream>,
        report: &mut Report,
    ) -> Result<Traffic, Error> {
        let [before, after] = step.states;
        let mut traffic = Traffic { streams, spawned: Vec::new(), sinks: Vec::new() };
        self.discharges.clear();
        for index in (0..self.inflows.len()).filter(|&index| before[index].open) {
            let Inflow { emitter, reach, swelling, .. } = &self.inflows[index];
            let is_accounted = emitter.is_accounted();
            let mut discharge = Discharge::new(index, after[index].pose.position);
            match emitter.kind {
                EmitterKind::Drain => traffic.sinks.push(Sink {
                    solid: reach.at(after[index].pose),
                    is_exit: false,
                    margin: *swelling,
                }),
                _ if step.count as f64 >= self.room => {
                    report.warn(Part::Inflow(index), "the tank is full, so the inflow has stopped");
                }
                EmitterKind::Stream if is_accounted => {
                    traffic.spawned.extend(self.stream_in(step, obstacles, &mut discharge)?);
                }
                // The solver's own device makes the particles.
                EmitterKind::Stream => {}
                EmitterKind::Nozzle | EmitterKind::Surface(_) => {
                    traffic.spawned.extend(self.meter_in(step, obstacles, &mut discharge, report)?);
                }
            }
            if is_accounted && discharge.volume > 0.0 {
                self.discharges.push(discharge);
            }
        }
        Ok(traffic)
    }

    /// The particles of the metered inflow that the `discharge` is of.
    fn meter_in(
        &mut self,
        step: SupplyStep,
        obstacles: &[Obstacle],
        discharge: &mut Discharge,
        report: &mut Report,
    ) -> Result<Vec<SpawnedParticles>, Error> {
        let SupplyStep { domain, dt, count, .. } = step;
        let index = discharge.inflow;
        let Inflow { emitter, meter, .. } = &self.inflows[index];
        let states @ [before, after] = step.states.map(|states| states[index]);
        let volume = 0.5 * (before.flow + after.flow).max(0.0) * dt;
        let more = (f64::from(volume) / domain.particle_volume()).min(self.room - count as f64);
        self.afford(count.saturating_add(more as usize))?;
        let due = [self.drifts[index].x, self.drifts[index].x + more];
        let emitted = meter.emit(emitter, domain, states, dt, due, obstacles, discharge);
        let placed: usize = emitted.iter().map(|(_, particles)| particles.len()).sum();
        let wanted = more.min(before.particles_left(domain) as f64);
        if wanted >= BLOCKED_LEAST_DUE && (placed as f64) < BLOCKED_SHARE * wanted {
            report.warn(
                Part::Inflow(index),
                "a body or the tank's wall blocks a part of it, so it gives less than its `flow`",
            );
        }
        self.drifts[index].x = due[1];
        Ok(emitted)
    }

    /// The particles of the stream that the `discharge` is of, made here so that each is counted.
    fn stream_in(
        &mut self,
        step: SupplyStep,
        obstacles: &[Obstacle],
        discharge: &mut Discharge,
    ) -> Result<Vec<SpawnedParticles>, Error> {
        let domain = step.domain;
        let [before, after] = step.states.map(|states| states[discharge.inflow]);
        let stream = self.drift_on(discharge.inflow, step);
        let reached = stream.bounds(domain).intersection(domain.bounds()).volume();
        self.afford(step.count.saturating_add((f64::from(reached) / domain.particle_volume()) as usize))?;
        let velocity = Stream::relative_velocity([before, after]);
        let mut spawned = stream.emit(domain, obstacles, self.jitter);
        let mut particles_left = before.particles_left(domain);
        for (key, particles) in &mut spawned {
            particles.truncate(particles_left);
            particles_left -= particles.len();
            for particle in particles {
                let point = domain.world(domain.corner(*key) + particle.position);
                discharge.add(domain.particle_volume(), point, velocity);
            }
        }
        spawned.retain(|(_, particles)| !particles.is_empty());
        Ok(spawned)
    }
}

/// The shape in which an inflow steers or drains the liquid.
fn reach_of(inflow: &Emitter, seeding: &Seeding, cancel: &AtomicBool) -> Result<Solid, Error> {
    let domain = &seeding.domain;
    let radius = inflow.radius();
    let height = BARREL * domain.cell();
    match inflow.kind {
        EmitterKind::Nozzle => {
            Shape::primitive(Primitive::Cylinder { radius, height }).solid(domain.cell(), cancel)
        }
        // Particles would jump over a thinner drain. A grid swells it in each step.
        EmitterKind::Drain if seeding.is_gridless => {
            Ok(inflow.shape.barrier(domain.cell(), domain.is_flat(), cancel)?.solid)
        }
        EmitterKind::Drain | EmitterKind::Stream | EmitterKind::Surface(_) => {
            inflow.shape.solid(domain.cell(), cancel)
        }
    }
}
