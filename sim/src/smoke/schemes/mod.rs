//! The schemes that advect the velocity through a step.

mod advection;
mod archive;
mod conversion;
mod grid_maps;
mod impulse;
mod leapfrog;
mod neural;
mod particles;
mod reflection;

pub(super) use archive::{Archive, ArchiveReader};

use super::cpu::Cpu;
use super::flow::{Flow, Step};
use super::kernels::{Advection, Kernels};
use super::{History, Method, Smoke};
use crate::error::Error;

pub(super) trait Scheme<K: Kernels>: Send {
    /// Takes the velocity and all that it carries through a step, with one main projection.
    fn advance(&mut self, flow: &mut Flow<K>, step: &mut Step) -> Result<(), Error>;

    /// Drops its history, since the velocity has been changed from outside.
    fn reset(&mut self) {}

    /// Drops its history, since the grid is now that of `smoke`.
    fn regrid(&mut self, _smoke: &Smoke) {
        self.reset();
    }

    fn history(&self) -> History {
        History::default()
    }

    fn save(&self, _kernels: &mut K, _archive: &mut Archive) -> Result<(), Error> {
        Ok(())
    }

    fn restore(&mut self, _kernels: &mut K, _shelf: &mut ArchiveReader) -> Result<(), Error> {
        Ok(())
    }
}

/// `None` if the method needs the CPU.
pub(super) fn on_any<K: Kernels>(smoke: &Smoke) -> Option<Box<dyn Scheme<K>>> {
    match smoke.method {
        Method::Stable => Some(Box::new(advection::AdvectProject(Advection::SemiLagrangian))),
        Method::MacCormack => Some(Box::new(advection::AdvectProject(Advection::MacCormack))),
        Method::Reflection => Some(Box::new(reflection::Reflection)),
        Method::Leapfrog { steps } => Some(Box::new(leapfrog::Leapfrog::new(steps))),
        _ => None,
    }
}

pub(super) fn on_cpu(smoke: &Smoke) -> Box<dyn Scheme<Cpu>> {
    match smoke.method {
        Method::Impulse { blend } => Box::new(impulse::Impulse::new(blend)),
        Method::Neural { steps, batches } => Box::new(neural::NeuralMaps::new(smoke, steps, batches)),
        Method::Particles { steps, short_steps } => {
            Box::new(particles::ParticleMaps::new(steps, short_steps))
        }
        _ => on_any(smoke).expect("the other methods run anywhere"),
    }
}
