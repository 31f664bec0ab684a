//! The FLIP step on a device. Each stage is the twin of one in `flotsam-sim`.

pub(crate) mod backend;
pub(crate) mod body_terms;
mod demand;
pub(crate) mod forces;
pub(crate) mod frame;
pub(crate) mod inflow;
pub(crate) mod particles;
pub(crate) mod stages;
mod stress;

use std::sync::atomic::AtomicBool;

pub use demand::Demand;
use flotsam_sim::particles::Method;
use flotsam_sim::{Error, Scene, World};

use crate::Gpu;
use crate::particles::GpuKernels;
use crate::smoke::GpuSmoke;
use crate::waves::{GpuFourier, GpuRipples};

impl Gpu {
    /// The scene at time 0, with its fluid on this device. Its bodies stay on the CPU.
    pub fn world(&self, scene: Scene, cancel: &AtomicBool) -> Result<World, Error> {
        if let Some((body, why)) = scene.needs_cpu() {
            return Err(Error::Device(format!("no GPU kernel couples body {body}: {why}")));
        }
        if scene.open_water.is_some() {
            return World::with_waves(
                scene,
                (Box::new(GpuFourier::new(self)?), Box::new(GpuRipples::new(self)?)),
                cancel,
            );
        }
        if scene.smoke.is_some() {
            return World::with_smoke(scene, |smoke| GpuSmoke::new(self, smoke), cancel);
        }
        if let Some(settings) = scene.particles() {
            if settings.method != Method::Sph || !settings.changes.is_empty() {
                return Err(Error::Device("no GPU kernel steps MPH, or freezes, melts or heats".into()));
            }
            return World::with_kernels(scene, Box::new(GpuKernels::new(self)?), cancel);
        }
        if let Some(why) = scene.liquid.as_ref().and_then(|liquid| liquid.needs_cpu()) {
            return Err(Error::Device(why.into()));
        }
        let budget = scene.memory_budget;
        World::with_backend(
            scene,
            |liquid| Ok(Box::new(backend::GpuBackend::new(self, liquid, budget)?)),
            cancel,
        )
    }
}
