//! Neural Flow Maps (Deng et al. 2023): each step marches back through all the velocities since the last reset.

use super::grid_maps::Origin;
use super::{Archive, Scheme, Shelf};
use crate::error::{Error, check_cancel};
use crate::report::Stage;
use crate::smoke::cpu::Cpu;
use crate::smoke::flow::{Flow, Step};
use crate::smoke::kernels::{Kernels, Order};
use crate::smoke::lattice::Lattice;
use crate::smoke::neural::NeuralField;
use crate::smoke::{History, Smoke};

/// A map is reset early once it draws some length out to this many times. Its impulse would be too fine for the grid.
const TANGLED: f32 = 3.5;

enum Buffer {
    Plain(Vec<Vec<Vec<f32>>>),
    Neural(Box<NeuralField>),
}

pub(super) struct NeuralMaps {
    lattice: Lattice,
    steps: usize,
    origin: Option<Origin<Cpu>>,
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
            self.dts.clear();
            match &mut self.buffer {
                Buffer::Plain(frames) => frames.clear(),
                Buffer::Neural(field) => field.forget(),
            }
        }
        let mut origin = self.origin.take().unwrap_or_else(|| Origin::new(&mut flow.kernels, &flow.velocity));
        let middle = flow.midpoint(step)?;
        let kernels = &mut flow.kernels;
        let mut backward = kernels.identity();
        kernels.march(&mut backward, &middle, -step.dt, Order::Fourth);
        for (frame, dt) in self.dts.iter().enumerate().rev() {
            check_cancel(step.cancel)?;
            match &self.buffer {
                Buffer::Plain(frames) => kernels.march(&mut backward, &frames[frame], -dt, Order::Fourth),
                Buffer::Neural(field) => {
                    kernels.march(&mut backward, &field.recall(frame), -dt, Order::Fourth)
                }
            }
        }
        kernels.march(&mut origin.forward, &middle, step.dt, Order::Fourth);
        let impulse = origin.bring(kernels, &backward);
        kernels.lap(Stage::FlowMaps, step.report);

        // Nothing will march through the last step of a cycle again.
        let goes_on = self.dts.len() + 1 < self.steps && Cpu::stretch(&backward) < TANGLED;
        if goes_on {
            self.dts.push(step.dt);
            match &mut self.buffer {
                Buffer::Plain(frames) => frames.push(middle.clone()),
                Buffer::Neural(field) => {
                    field.learn(&middle, kernels.measure(&middle)?.top_speed, step.cancel)?
                }
            }
            kernels.lap(Stage::Training, step.report);
        }
        let gained =
            flow.arrive((impulse, middle), |kernels, own, plain| kernels.mend(own, &backward, plain), step)?;
        if let Some(gained) = gained.filter(|_| goes_on) {
            origin.gain(&mut flow.kernels, &gained, 1.0);
            self.origin = Some(origin);
        }
        Ok(())
    }

    fn forget(&mut self) {
        self.origin = None;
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
        archive.array(&[self.origin.is_some().into()]);
        archive.array(&self.dts);
        self.origin.iter().try_for_each(|origin| origin.save(kernels, archive))?;
        match &self.buffer {
            Buffer::Plain(frames) => frames.iter().flatten().for_each(|field| archive.array(field)),
            Buffer::Neural(field) => field.save(archive),
        }
        Ok(())
    }

    fn restore(&mut self, kernels: &mut Cpu, shelf: &mut Shelf) -> Result<(), Error> {
        let has_origin = shelf.array(1)?[0] > 0.0;
        self.dts = shelf.any()?;
        self.origin = has_origin.then(|| Origin::restore(kernels, shelf)).transpose()?;
        match &mut self.buffer {
            Buffer::Plain(frames) => {
                *frames = self.dts.iter().map(|_| shelf.vector(kernels, 1)).collect::<Result<_, _>>()?
            }
            Buffer::Neural(field) => field.restore(shelf)?,
        }
        Ok(())
    }
}
