//! What a liquid's inflows and drains do in each step, whichever solver it has.

use std::sync::atomic::AtomicBool;

use glam::{DVec3, Vec3};

use super::metered::Meter;
use super::{Emitter, EmitterKind, EmitterState, MemoryCost, Seeding, SpawnedParticles, Stream};
use crate::cut_cells::Obstacle;
use crate::error::{Error, Part};
use crate::geometry::{Pose, Primitive, Shape, Solid};
use crate::grid::Domain;
use crate::report::Report;

/// In cells: how far past its mouth a nozzle steers the liquid.
const BARREL: f32 = 2.0;
/// Inflows stop when liquid and bodies take up this share of the tank.
const FULL: f64 = 0.98;
/// Bodies are taken to fill at most this share of it, since their volumes may overlap.
const MOST_SOLID: f64 = 0.9;
/// A metered inflow is blocked if under this share of its particles find room, in a step with at least so many due.
const BLOCKED_SHARE: f64 = 0.9;
const BLOCKED_LEAST_DUE: f64 = 8.0;

/// A shape in which particles vanish.
#[derive(Clone)]
pub struct Sink {
    pub solid: Solid,
    /// Whether it is an open side of the tank, and not a drain.
    pub is_exit: bool,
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
        let cells = domain.extent.as_dvec3().element_product();
        let solid_cells = solids.map(within).sum::<f64>();
        let room =
            FULL * (cells - solid_cells.min(MOST_SOLID * cells)) * f64::from(domain.particles_per_cell());
        let inflow = |emitter: &Emitter| {
            Ok(Inflow {
                emitter: emitter.clone(),
                reach: reach_of(emitter, &domain, cancel)?,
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
        })
    }

    /// Refuses so many particles if they are over the budget.
    pub fn afford(&self, particles: usize) -> Result<(), Error> {
        self.memory.afford(particles, 0, self.budget)
    }

    /// The inflows that steer the liquid in a substep.
    pub fn streams(&mut self, step: SupplyStep) -> Vec<Stream> {
        let SupplyStep { domain, states: [before, after], dt, count } = step;
        let mut streams = Vec::new();
        for (index, inflow) in self.inflows.iter().enumerate().filter(|(index, _)| before[*index].open) {
            let emitter = &inflow.emitter;
            let states = [before[index], after[index]];
            let stream = |states| Stream::new(domain, &inflow.reach, emitter, states, dt);
            let in_barrel = |state: EmitterState| EmitterState {
                pose: state.pose.after(Pose::at(0.5 * BARREL * domain.cell() * Vec3::Y)),
                velocity: state.velocity + Vec3::Y * emitter.outward_speed(state.flow, domain),
                ..state
            };
            if emitter.kind == EmitterKind::Stream {
                let stream = stream(states);
                self.drifts[index] += stream.drift.as_dvec3();
                streams.push(Stream {
                    drifted: self.drifts[index],
                    seed: self.seed.wrapping_add(index as u32 + 1),
                    source: emitter.source as u8,
                    emits: (count as f64) < self.room,
                    ..stream
                });
            } else if emitter.kind == EmitterKind::Nozzle && before[index].flow > 0.0 {
                streams.push(Stream { emits: false, ..stream(states.map(in_barrel)) });
            }
        }
        streams
    }

    /// What comes and goes at the end of that substep, with the bodies in their new places.
    pub fn traffic(
        &mut self,
        step: SupplyStep,
        obstacles: &[Obstacle],
        streams: Vec<Stream>,
        report: &mut Report,
    ) -> Result<Traffic, Error> {
        let SupplyStep { domain, states: [before, after], dt, count } = step;
        let mut traffic = Traffic { streams, spawned: Vec::new(), sinks: Vec::new() };
        for (index, inflow) in self.inflows.iter().enumerate().filter(|(index, _)| before[*index].open) {
            let states = [before[index], after[index]];
            if inflow.emitter.kind == EmitterKind::Drain {
                traffic.sinks.push(Sink { solid: inflow.reach.at(after[index].pose), is_exit: false });
            } else if count as f64 >= self.room {
                report.warn(Part::Inflow(index), "the tank is full, so the inflow has stopped");
            } else if inflow.emitter.kind != EmitterKind::Stream {
                let volume = 0.5 * (before[index].flow + after[index].flow).max(0.0) * dt;
                let more = (f64::from(volume) / domain.particle_volume()).min(self.room - count as f64);
                self.afford(count.saturating_add(more as usize))?;
                let due = [self.drifts[index].x, self.drifts[index].x + more];
                let emitted = inflow.meter.emit(&inflow.emitter, domain, states, dt, due, obstacles);
                let placed: usize = emitted.iter().map(|(_, particles)| particles.len()).sum();
                if more >= BLOCKED_LEAST_DUE && (placed as f64) < BLOCKED_SHARE * more {
                    report.warn(
                        Part::Inflow(index),
                        "a body or the tank's wall blocks a part of it, so it gives less than its `flow`",
                    );
                }
                self.drifts[index].x = due[1];
                traffic.spawned.extend(emitted);
            }
        }
        Ok(traffic)
    }
}

/// The shape in which an inflow steers or drains the liquid.
fn reach_of(inflow: &Emitter, domain: &Domain, cancel: &AtomicBool) -> Result<Solid, Error> {
    let radius = inflow.radius();
    let height = BARREL * domain.cell();
    match inflow.kind {
        EmitterKind::Nozzle => {
            Shape::primitive(Primitive::Cylinder { radius, height }).solid(domain.cell(), cancel)
        }
        // Particles would jump over a thinner drain.
        EmitterKind::Drain => Ok(inflow.shape.barrier(domain.cell(), domain.is_flat(), cancel)?.solid),
        EmitterKind::Stream | EmitterKind::Surface(_) => inflow.shape.solid(domain.cell(), cancel),
    }
}
