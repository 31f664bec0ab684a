//! Neural Flow Maps (Deng et al. 2023): each step marches back through all the velocities since the last
//! reset.

use super::grid_maps::MapOrigin;
use super::{Archive, ArchiveReader, Scheme};
use crate::error::{Error, check_cancel};
use crate::report::Stage;
use crate::smoke::cpu::Cpu;
use crate::smoke::flow::{Flow, Step};
use crate::smoke::kernels::{Kernels, Order};
use crate::smoke::lattice::Lattice;
use crate::smoke::neural::NeuralField;
use crate::smoke::{History, Method, Smoke};

/// A map is reset early once it stretches some length by this factor. Its impulse would be too fine for the
/// grid.
const MAX_STRETCH: f32 = 3.5;

enum Buffer {
    Plain(Vec<Vec<Vec<f32>>>),
    Neural(Box<NeuralField>),
}

pub(super) struct NeuralMaps {
    lattice: Lattice,
    steps: usize,
    origin: Option<MapOrigin<Cpu>>,
    /// Of the steps since the reset.
    dts: Vec<f32>,
    buffer: Buffer,
}

impl NeuralMaps {
    pub fn new(smoke: &Smoke, steps: u32, batches: u32) -> Self {
        let lattice = Lattice::of(smoke);
        let buffer = match batches {
            0 => Buffer::Plain(Vec::new()),
            _ => Buffer::Neural(Box::new(NeuralField::new(&lattice, batches))),
        };
        Self { lattice, steps: steps as usize, origin: None, dts: Vec::new(), buffer }
    }
}

impl Scheme<Cpu> for NeuralMaps {
    fn advance(&mut self, flow: &mut Flow<Cpu>, step: &mut Step) -> Result<(), Error> {
        if self.origin.is_none() {
            flow.begin_scalar_map();
            self.dts.clear();
            match &mut self.buffer {
                Buffer::Plain(frames) => frames.clear(),
                Buffer::Neural(field) => field.reset(),
            }
        }
        let mut origin =
            self.origin.take().unwrap_or_else(|| MapOrigin::new(&mut flow.kernels, &flow.velocity));
        let midpoint = flow.midpoint_velocity(step)?;
        let kernels = &mut flow.kernels;
        let mut backward = kernels.identity_map();
        kernels.march(&mut backward, &midpoint, -step.dt, Order::Fourth);
        for (frame, dt) in self.dts.iter().enumerate().rev() {
            check_cancel(step.cancel)?;
            match &self.buffer {
                Buffer::Plain(frames) => kernels.march(&mut backward, &frames[frame], -dt, Order::Fourth),
                Buffer::Neural(field) => {
                    kernels.march(&mut backward, &field.decode(frame), -dt, Order::Fourth)
                }
            }
        }
        kernels.march(&mut origin.forward, &midpoint, step.dt, Order::Fourth);
        let impulse = origin.current_impulse(kernels, &backward);
        kernels.lap(Stage::FlowMaps, step.report);

        // Nothing will march through the last step of a cycle again.
        let cycle_continues = self.dts.len() + 1 < self.steps && Cpu::max_stretch(&backward) < MAX_STRETCH;
        if cycle_continues {
            self.dts.push(step.dt);
            match &mut self.buffer {
                Buffer::Plain(frames) => frames.push(midpoint.clone()),
                Buffer::Neural(field) => {
                    field.train(&midpoint, kernels.norms(&midpoint)?.top_speed, step.cancel)?
                }
            }
            kernels.lap(Stage::Training, step.report);
        }
        let blend = |kernels: &mut Cpu, velocity: &mut [Vec<f32>], fallback: &[Vec<f32>]| {
            kernels.blend_fallback(velocity, &backward, fallback);
        };
        let increment = flow.finish_step(impulse, midpoint, blend, step)?;
        if let Some(increment) = increment.filter(|_| cycle_continues) {
            origin.accumulate(&mut flow.kernels, &increment, 1.0);
            self.origin = Some(origin);
            return Ok(());
        }
        flow.end_scalar_map(&backward[0])
    }

    fn reset(&mut self) {
        self.origin = None;
    }

    fn regrid(&mut self, smoke: &Smoke) {
        if let Method::Neural { steps, batches } = smoke.method {
            *self = Self::new(smoke, steps, batches);
        }
    }

    fn history(&self) -> History {
        let faces = self.lattice.dimensions as u64 * self.lattice.cells.as_u64vec3().element_product();
        let plain_bytes = 4 * faces * self.dts.len() as u64;
        match &self.buffer {
            Buffer::Plain(_) => History { bytes: plain_bytes, plain_bytes, error: 0.0 },
            Buffer::Neural(field) => History { bytes: field.bytes(), plain_bytes, error: field.error() },
        }
    }

    fn save(&self, kernels: &mut Cpu, archive: &mut Archive) -> Result<(), Error> {
        archive.array(&[if self.origin.is_some() { 1.0 } else { 0.0 }]);
        archive.array(&self.dts);
        if let Some(origin) = &self.origin {
            origin.save(kernels, archive)?;
        }
        match &self.buffer {
            Buffer::Plain(frames) => frames.iter().flatten().for_each(|field| archive.array(field)),
            Buffer::Neural(field) => field.save(archive),
        }
        Ok(())
    }

    fn restore(&mut self, kernels: &mut Cpu, reader: &mut ArchiveReader) -> Result<(), Error> {
        let has_origin = reader.array(1)?[0] > 0.0;
        self.dts = reader.next_array()?;
        self.origin = has_origin.then(|| MapOrigin::restore(kernels, reader)).transpose()?;
        match &mut self.buffer {
            Buffer::Plain(frames) => {
                *frames = self.dts.iter().map(|_| reader.vector(kernels, 1)).collect::<Result<_, _>>()?
            }
            Buffer::Neural(field) => field.restore(reader)?,
        }
        Ok(())
    }
}
