//! Leapfrog Flow Maps (Sun et al. 2025): leapfrog advection finds the velocities of a cycle of steps, and one
//! flow map through them then gives the velocity at its end.
//!
//! The steps of a cycle span different times, so bodies would feel a force that follows the cycle. Among solids every
//! step is therefore one of advection-reflection, and the map is not used in their boundary layers.

use super::grid_maps::{MapOrigin, StepHistory, StoredStep};
use super::reflection::Reflected;
use super::{Archive, ArchiveReader, Scheme};
use crate::error::Error;
use crate::report::Stage;
use crate::smoke::flow::{Flow, MAX_FINITE_SPEED, Projection, Step};
use crate::smoke::kernels::{Kernels, Order, Vector, VectorKernels};
use crate::smoke::lattice::Kind;

struct Cycle<K: Kernels> {
    origin: MapOrigin<K>,
    history: StepHistory<K>,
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
        if self.cycle.is_none() {
            flow.begin_scalar_map();
        }
        let kernels = &mut flow.kernels;
        let Cycle { origin, history, increment } = self.cycle.get_or_insert_with(|| Cycle {
            origin: MapOrigin::new(kernels, &flow.velocity),
            history: StepHistory::default(),
            increment: kernels.zeros_like(&flow.velocity),
        });
        let (mut velocity, interval, midpoint) = if flow.solids.is_empty() {
            let (source, advecting, interval) = match &history.0[..] {
                [] => (&flow.velocity, &flow.velocity, 0.5 * dt),
                [only] => (&only.velocity, &only.velocity, 0.5 * (only.dt + dt)),
                [.., older, last] => (&older.velocity, &last.velocity, 0.5 * (older.dt + dt) + last.dt),
            };
            let advected = kernels.advect_maccormack(source, advecting, interval);
            kernels.lap(Stage::Advection, step.report);
            (advected, interval, None)
        } else {
            let Reflected { midpoint, advected } = flow.advect_and_reflect(step)?;
            (advected, dt, Some(midpoint))
        };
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
        } else if !history.0.is_empty() {
            // A force may have acted until the step before.
            *increment = flow.kernels.zeros_like(increment);
        }
        let midpoint = match midpoint {
            Some(midpoint) => midpoint,
            None => {
                flow.step_scalars(&velocity, step)?;
                flow.kernels.copy_all(&velocity)
            }
        };
        flow.kernels.march(&mut origin.forward, &midpoint, dt, Order::Second);
        flow.kernels.lap(Stage::FlowMaps, step.report);
        flow.velocity = velocity;
        history.0.push(StoredStep { dt, velocity: midpoint });

        let steps = self.steps;
        let Some(Cycle { origin, history, increment }) =
            self.cycle.take_if(|cycle| cycle.history.0.len() >= steps)
        else {
            return Ok(());
        };
        let kernels = &mut flow.kernels;
        let fallback = std::mem::take(&mut flow.velocity);
        let mut backward = kernels.identity_map();
        history.march_back(kernels, &mut backward);
        flow.end_scalar_map(&backward[0])?;
        let kernels = &mut flow.kernels;
        let mut impulse = origin.current_impulse(kernels, &backward);
        kernels.scale_add_all(&mut impulse, 1.0, &increment, 0.5);
        if needs_conversion {
            kernels.blend_fallback(&mut impulse, &backward, &fallback);
        }
        drop((origin, backward));
        if !flow.solids.is_empty() {
            kernels.scale_add_all(&mut impulse, 1.0, &fallback, -1.0);
            for stamps in flow.solids.fades() {
                impulse.iter_mut().for_each(|field| kernels.stamp(field, &stamps));
            }
            kernels.scale_add_all(&mut impulse, 1.0, &fallback, 1.0);
            kernels.fill_all_ghosts(&mut impulse, Kind::Velocity);
        }
        kernels.clamp_all(&mut impulse, MAX_FINITE_SPEED);
        kernels.lap(Stage::FlowMaps, step.report);
        flow.project(&mut impulse, step)?;
        flow.accept(impulse, fallback, step).map(drop)
    }

    fn reset(&mut self) {
        self.cycle = None;
    }

    fn save(&self, kernels: &mut K, archive: &mut Archive) -> Result<(), Error> {
        let Some(Cycle { origin, history, increment }) = &self.cycle else {
            return StepHistory::default().save(kernels, archive);
        };
        history.save(kernels, archive)?;
        origin.save(kernels, archive)?;
        archive.fields(kernels, increment)
    }

    fn restore(&mut self, kernels: &mut K, reader: &mut ArchiveReader) -> Result<(), Error> {
        let history = StepHistory::restore(kernels, reader)?;
        self.cycle = None;
        if !history.0.is_empty() {
            let origin = MapOrigin::restore(kernels, reader)?;
            self.cycle = Some(Cycle { origin, history, increment: reader.vector(kernels, 1)? });
        }
        Ok(())
    }
}
