//! The one place that gives each kind of fluid its GPU kernels.

use std::sync::atomic::AtomicBool;

use flotsam_sim::liquid::Liquid;
use flotsam_sim::particles::ParticleLiquid;
use flotsam_sim::smoke::Smoke;
use flotsam_sim::solver::{CpuOnly, Device, Solver, Start};
use flotsam_sim::waves::OpenWater;
use flotsam_sim::{Error, Fluid, Scene, World};

use crate::Gpu;
use crate::liquid::backend::GpuBackend;
use crate::particles::GpuKernels;
use crate::smoke::GpuSmoke;
use crate::waves::{GpuFourier, GpuRipples};

impl Device for Gpu {
    fn start(&self, fluid: &dyn Fluid, start: &Start) -> Result<Box<dyn Solver>, Error> {
        if let Some(CpuOnly { body, reason }) = fluid.needs_cpu(start.linked) {
            let with_body = |body: usize| format!("no GPU kernel couples body {body}: {reason}");
            return Err(Error::Device(body.map_or(reason.into(), with_body)));
        }
        if let Some(liquid) = fluid.downcast::<Liquid>() {
            liquid.start_with(Box::new(GpuBackend::new(self, liquid, start.memory_budget)?), start)
        } else if let Some(liquid) = fluid.downcast::<ParticleLiquid>() {
            liquid.start_with(Box::new(GpuKernels::new(self)?), start)
        } else if let Some(smoke) = fluid.downcast::<Smoke>() {
            smoke.start_with(GpuSmoke::new(self, &smoke.first_grid())?, start)
        } else if let Some(water) = fluid.downcast::<OpenWater>() {
            water.start_with(Box::new(GpuFourier::new(self)?), Box::new(GpuRipples::new(self)?), start)
        } else {
            Err(Error::Device("it has no GPU kernel".into()))
        }
    }
}

impl Gpu {
    /// The scene at time 0, with all its fluids on this device. Its bodies stay on the CPU.
    pub fn world(&self, scene: Scene, cancel: &AtomicBool) -> Result<World, Error> {
        World::on_devices(scene, |_| self, cancel)
    }
}
