//! Leapfrog Flow Maps (Sun et al. 2025): leapfrog advection finds the velocities of a cycle of steps, and one
//! flow map through them then gives the velocity at its end.

use super::conversion::MAX_IMPULSE_RATIO;
use super::grid_maps::MapOrigin;
use super::{Archive, ArchiveReader, Scheme};
use crate::error::Error;
use crate::report::Stage;
use crate::smoke::flow::{Flow, Projection, Step};
use crate::smoke::kernels::{Advection, Characteristics, Kernels, Order, Vector, VectorKernels};
use crate::smoke::lattice::Kind;

struct StoredStep<K: Kernels> {
    dt: f32,
    /// The time from the instant of its velocity to the step's end.
    lag: f32,
    velocity: Vector<K>,
}

struct Cycle<K: Kernels> {
    origin: MapOrigin<K>,
    history: Vec<StoredStep<K>>,
    /// The last step's change of impulse. By the trapezoidal rule, half is still to be added at that step's
    /// end.
    increment: Vector<K>,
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
        let Cycle { origin, history, increment } = self.cycle.get_or_insert_with(|| Cycle {
            origin: MapOrigin::new(kernels, &flow.velocity),
            history: Vec::new(),
            increment: kernels.zeros_like(&flow.velocity),
        });
        // Coupled bodies are solved for at the step's end, and the gas must be at the same instant.
        let lag = if step.movers.islands.is_empty() { 0.5 * dt } else { 0.0 };
        let (source, advecting, interval) = match &history[..] {
            [] => (&flow.velocity, &flow.velocity, dt - lag),
            [only] => (&only.velocity, &only.velocity, only.lag + dt - lag),
            [.., older, last] => (&older.velocity, &last.velocity, older.lag + last.dt + dt - lag),
        };
        let mut velocity = kernels.advect_maccormack(source, advecting, interval);
        kernels.lap(Stage::Advection, step.report);
        let needs_conversion = flow.needs_conversion(step);
        let advected = needs_conversion.then(|| flow.kernels.copy_all(&velocity));
        flow.force_and_project(&mut velocity, interval, Projection::Main, step)?;
        let has_increment = needs_conversion || flow.smoke.has_heat() || flow.smoke.weight != 0.0;
        if has_increment {
            let mut change = advected.unwrap_or_else(|| flow.buoyancy_increment(dt, step));
            if needs_conversion {
                flow.kernels.scale_add_all(&mut change, -dt / interval, &velocity, dt / interval);
                flow.add_kinetic_gradient(&mut change, &velocity, dt);
                flow.kernels.fill_all_ghosts(&mut change, Kind::Increment);
            }
            flow.kernels.scale_add_all(increment, 1.0, &change, 1.0);
            origin.accumulate(&mut flow.kernels, increment, 0.5);
            *increment = change;
        } else if !history.is_empty() {
            // A force may have acted until the step before.
            *increment = flow.kernels.zeros_like(increment);
        }
        flow.kernels.march(&mut origin.forward, &velocity, dt, Order::Second);
        flow.kernels.lap(Stage::FlowMaps, step.report);
        let correction = flow.kernels.midpoint_correction(&velocity, dt);
        flow.step_scalars(
            &Characteristics { velocity: &velocity, correction: &correction },
            Advection::MacCormack,
            step,
        )?;
        drop(correction);
        flow.velocity = flow.kernels.copy_all(&velocity);
        history.push(StoredStep { dt, lag, velocity });

        let steps = self.steps;
        let Some(Cycle { origin, history, increment }) =
            self.cycle.take_if(|cycle| cycle.history.len() >= steps)
        else {
            return Ok(());
        };
        let kernels = &mut flow.kernels;
        let fallback = std::mem::take(&mut flow.velocity);
        let mut backward = kernels.identity_map();
        for stored in history.into_iter().rev() {
            kernels.march(&mut backward, &stored.velocity, -stored.dt, Order::Second);
        }
        let mut impulse = origin.current_impulse(kernels, &backward);
        kernels.scale_add_all(&mut impulse, 1.0, &increment, 0.5);
        if needs_conversion {
            kernels.blend_fallback(&mut impulse, &backward, &fallback);
        }
        drop((origin, backward));
        kernels.clamp_all(&mut impulse, MAX_IMPULSE_RATIO * step.speed_limit);
        kernels.lap(Stage::FlowMaps, step.report);
        flow.project(&mut impulse, step)?;
        flow.accept(impulse, fallback, step).map(drop)
    }

    fn reset(&mut self) {
        self.cycle = None;
    }

    fn save(&self, kernels: &mut K, archive: &mut Archive) -> Result<(), Error> {
        let history = || self.cycle.iter().flat_map(|cycle| &cycle.history);
        archive.array(&history().flat_map(|stored| [stored.dt, stored.lag]).collect::<Vec<_>>());
        let Some(Cycle { origin, increment, .. }) = &self.cycle else { return Ok(()) };
        origin.save(kernels, archive)?;
        archive.fields(kernels, increment.iter().chain(history().flat_map(|stored| &stored.velocity)))
    }

    fn restore(&mut self, kernels: &mut K, reader: &mut ArchiveReader) -> Result<(), Error> {
        let times = reader.next_array()?;
        self.cycle = None;
        if !times.is_empty() {
            let origin = MapOrigin::restore(kernels, reader)?;
            let increment = reader.vector(kernels, 1)?;
            let stored =
                |&[dt, lag]: &[f32; 2]| Ok(StoredStep { dt, lag, velocity: reader.vector(kernels, 1)? });
            let history = times.as_chunks().0.iter().map(stored).collect::<Result<_, Error>>()?;
            self.cycle = Some(Cycle { origin, history, increment });
        }
        Ok(())
    }
}
