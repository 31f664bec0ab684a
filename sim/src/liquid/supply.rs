//! What a liquid's inflows and drains do in each step, whichever solver it has.

use std::sync::atomic::AtomicBool;

use glam::{DVec3, Vec3};

use super::backend::{Sink, Traffic};
use super::inflow::Stream;
use super::metered::Meter;
use super::{Emitter, EmitterKind, EmitterState, Liquid};
use crate::coupling::Obstacle;
use crate::error::{Error, Part};
use crate::geometry::{Pose, Primitive, Shape, Solid};
use crate::grid::Domain;
use crate::report::Report;

/// In cells: how far past its mouth a nozzle steers the liquid.
const BARREL: f32 = 2.0;
/// Inflows stop when liquid and bodies take up this share of the tank.
const FULL: f64 = 0.98;

pub(crate) struct Supply {
    settings: Liquid,
    /// For each inflow, the shape in which it acts on the liquid that is there.
    inflows: Vec<(Solid, Meter)>,
    /// The particles that fill the tank around the bodies.
    room: f64,
    /// How far each stream's particles have drifted, in cells. A metered inflow counts its particles in `x`.
    pub drifts: Vec<DVec3>,
}

impl Supply {
    pub fn new<'a>(
        settings: &Liquid,
        solids: impl Iterator<Item = &'a Solid>,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let domain = settings.domain();
        let within = |solid: &Solid| f64::from(solid.volume_in(settings.tank) / domain.cell_volume());
        let cells = domain.extent.as_dvec3().element_product();
        let solid_cells = solids.map(within).sum::<f64>();
        let room = FULL * (cells - solid_cells.min(0.9 * cells)) * f64::from(settings.particles_per_cell());
        let inflow = |inflow: &Emitter| Ok((reach_of(inflow, &domain, cancel)?, Meter::new(inflow)));
        Ok(Self {
            settings: settings.clone(),
            inflows: settings.inflows.iter().map(inflow).collect::<Result<_, Error>>()?,
            room: if settings.has_tank() { room } else { f64::INFINITY },
            drifts: vec![DVec3::ZERO; settings.inflows.len()],
        })
    }

    /// The inflows that steer a liquid of `count` particles in a step of `dt`.
    pub fn streams(
        &mut self,
        domain: &Domain,
        ([before, after], dt): ([&[EmitterState]; 2], f32),
        count: usize,
    ) -> Vec<Stream> {
        let mut streams = Vec::new();
        for (index, inflow) in
            self.settings.inflows.iter().enumerate().filter(|(index, _)| before[*index].open)
        {
            let emitter_states = [before[index], after[index]];
            let stream = |emitter_states| {
                Stream::new(
                    domain,
                    &self.inflows[index].0,
                    (inflow.shape.reach(), inflow.inherit),
                    emitter_states,
                    dt,
                )
            };
            let barrel = |spout: EmitterState| EmitterState {
                pose: spout.pose.after(Pose::at(0.5 * BARREL * domain.cell() * Vec3::Y)),
                velocity: spout.velocity + Vec3::Y * inflow.outward_speed(spout.flow, domain),
                ..spout
            };
            if inflow.kind == EmitterKind::Stream {
                let stream = stream(emitter_states);
                let seed = self.settings.seed.wrapping_add(index as u32 + 1);
                self.drifts[index] += stream.drift.as_dvec3();
                let drifted = self.drifts[index];
                let source = inflow.source as u8;
                streams.push(Stream { drifted, seed, source, emits: (count as f64) < self.room, ..stream });
            } else if inflow.kind == EmitterKind::Nozzle && before[index].flow > 0.0 {
                streams.push(Stream { emits: false, ..stream(emitter_states.map(barrel)) });
            }
        }
        streams
    }

    /// What comes and goes at the end of that step, with the bodies in their new places. `budget` is in bytes.
    pub fn traffic(
        &mut self,
        (domain, obstacles, streams): (&Domain, &[Obstacle], Vec<Stream>),
        ([before, after], dt): ([&[EmitterState]; 2], f32),
        (count, budget): (usize, u64),
        report: &mut Report,
    ) -> Result<Traffic, Error> {
        let mut traffic = Traffic { streams, spawned: Vec::new(), sinks: Vec::new() };
        for (index, inflow) in
            self.settings.inflows.iter().enumerate().filter(|(index, _)| before[*index].open)
        {
            let (solid, meter) = &self.inflows[index];
            let emitter_states = [before[index], after[index]];
            if inflow.kind == EmitterKind::Drain {
                traffic.sinks.push(Sink { solid: solid.at(emitter_states[1].pose), is_exit: false });
            } else if count as f64 >= self.room {
                report.warn(Part::Inflow(index), "the tank is full, so the inflow has stopped");
            } else if inflow.kind != EmitterKind::Stream {
                let more = f64::from(0.5 * (emitter_states[0].flow + emitter_states[1].flow).max(0.0) * dt)
                    / self.settings.particle_volume();
                let more = more.min(self.room - count as f64);
                self.settings.afford(count.saturating_add(more as usize), 0, budget)?;
                let due = [self.drifts[index].x, self.drifts[index].x + more];
                let emitted = meter.emit((inflow, domain), (emitter_states, dt), due, obstacles);
                if more >= 8.0 && emitted.iter().map(|(_, own)| own.len() as f64).sum::<f64>() < 0.9 * more {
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
