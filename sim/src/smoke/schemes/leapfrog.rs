//! Leapfrog Flow Maps (Sun et al. 2025): plain steps find the velocities of a cycle, and one map then redoes it exactly.

use super::grid_maps::Origin;
use super::{Archive, Scheme, Shelf};
use crate::error::Error;
use crate::report::Stage;
use crate::smoke::flow::{Flow, Role, Step};
use crate::smoke::kernels::{Kernels, Order, Vector, Vectors};
use crate::smoke::lattice::Kind;

struct Stride<K: Kernels> {
    dt: f32,
    /// How long before the step's end its velocity is of.
    lag: f32,
    velocity: Vector<K>,
}

struct Cycle<K: Kernels> {
    origin: Origin<K>,
    strides: Vec<Stride<K>>,
    /// What acted in the last step. Half counts at its start and half at its end, which is still to do.
    gained: Vector<K>,
}

pub(super) struct Leapfrog<K: Kernels> {
    steps: usize,
    cycle: Option<Cycle<K>>,
}

impl<K: Kernels> Leapfrog<K> {
    pub fn new(steps: u32) -> Self {
        Self { steps: steps as usize, cycle: None }
    }
}

impl<K: Kernels> Scheme<K> for Leapfrog<K> {
    fn advance(&mut self, flow: &mut Flow<K>, step: &mut Step) -> Result<(), Error> {
        let dt = step.dt;
        let kernels = &mut flow.kernels;
        let Cycle { origin, strides, gained } = self.cycle.get_or_insert_with(|| Cycle {
            origin: Origin::new(kernels, &flow.velocity),
            strides: Vec::new(),
            gained: kernels.zeros_like(&flow.velocity),
        });
        // Bodies that give way are solved for at the step's end, and the gas must be of the same instant.
        let lag = if step.movers.islands.is_empty() { 0.5 * dt } else { 0.0 };
        let (source, by, span) = match &strides[..] {
            [] => (&flow.velocity, &flow.velocity, dt - lag),
            [only] => (&only.velocity, &only.velocity, only.lag + dt - lag),
            [.., older, last] => (&older.velocity, &last.velocity, older.lag + last.dt + dt - lag),
        };
        let mut velocity = kernels.transport(source, by, span);
        kernels.lap(Stage::Advection, step.report);
        let converts = flow.converts(step);
        let advected = converts.then(|| flow.kernels.copies(&velocity));
        flow.settle(&mut velocity, (span, Role::Leading), step)?;
        let has_gains = converts || flow.smoke.has_heat() || flow.smoke.weight != 0.0;
        if has_gains {
            let mut own = advected.unwrap_or_else(|| flow.buoyancy(dt, step));
            if converts {
                flow.kernels.mix_all(&mut own, -dt / span, &velocity, dt / span);
                flow.unstretch(&mut own, &velocity, dt);
                flow.kernels.close_all(&mut own, Kind::Change);
            }
            flow.kernels.mix_all(gained, 1.0, &own, 1.0);
            origin.gain(&mut flow.kernels, gained, 0.5);
            *gained = own;
        } else if !strides.is_empty() {
            // Whatever acted has just stopped, at most.
            *gained = flow.kernels.zeros_like(gained);
        }
        flow.kernels.march(&mut origin.forward, &velocity, dt, Order::Second);
        flow.kernels.lap(Stage::FlowMaps, step.report);
        let bend = flow.kernels.bend(&velocity, dt);
        flow.carry([&velocity, &bend], true, step)?;
        drop(bend);
        flow.velocity = flow.kernels.copies(&velocity);
        strides.push(Stride { dt, lag, velocity });

        let steps = self.steps;
        let Some(Cycle { origin, strides, gained }) =
            self.cycle.take_if(|cycle| cycle.strides.len() >= steps)
        else {
            return Ok(());
        };
        let kernels = &mut flow.kernels;
        let plain = std::mem::take(&mut flow.velocity);
        let mut backward = kernels.identity();
        for stride in strides.into_iter().rev() {
            kernels.march(&mut backward, &stride.velocity, -stride.dt, Order::Second);
        }
        let mut impulse = origin.bring(kernels, &backward);
        kernels.mix_all(&mut impulse, 1.0, &gained, 0.5);
        if converts {
            kernels.mend(&mut impulse, &backward, &plain);
        }
        drop((origin, backward));
        impulse.iter_mut().for_each(|field| kernels.limit(field, 100.0 * step.fastest));
        kernels.lap(Stage::FlowMaps, step.report);
        flow.project(&mut impulse, step)?;
        flow.accept(impulse, plain, step).map(drop)
    }

    fn forget(&mut self) {
        self.cycle = None;
    }

    fn save(&self, kernels: &mut K, archive: &mut Archive) -> Result<(), Error> {
        let strides = || self.cycle.iter().flat_map(|cycle| &cycle.strides);
        archive.array(&strides().flat_map(|own| [own.dt, own.lag]).collect::<Vec<_>>());
        let Some(Cycle { origin, gained, .. }) = &self.cycle else { return Ok(()) };
        origin.save(kernels, archive)?;
        archive.fields(kernels, gained.iter().chain(strides().flat_map(|own| &own.velocity)))
    }

    fn restore(&mut self, kernels: &mut K, shelf: &mut Shelf) -> Result<(), Error> {
        let times = shelf.any()?;
        self.cycle = None;
        if !times.is_empty() {
            let origin = Origin::restore(kernels, shelf)?;
            let gained = shelf.vector(kernels, 1)?;
            let stride = |&[dt, lag]: &[f32; 2]| Ok(Stride { dt, lag, velocity: shelf.vector(kernels, 1)? });
            let strides = times.as_chunks().0.iter().map(stride).collect::<Result<_, Error>>()?;
            self.cycle = Some(Cycle { origin, strides, gained });
        }
        Ok(())
    }
}
