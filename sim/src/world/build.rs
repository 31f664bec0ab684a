//! Making a world, with its fluid on the CPU or on a device that the caller supplies.

use std::sync::atomic::AtomicBool;

use super::World;
use super::fluid::Fluid;
use super::grid::GridLiquid;
use crate::error::{Error, Part};
use crate::forces::Forces;
use crate::liquid::Liquid;
use crate::liquid::backend::Backend;
use crate::liquid::cpu::CpuBackend;
use crate::liquid::grid_only::GridBackend;
use crate::particles::kernels::{CpuKernels, Kernels};
use crate::report::Report;
use crate::rigid::Bodies;
use crate::scene::Scene;
use crate::smoke::{self, Smoke};
use crate::{particles, waves};

impl World {
    /// The scene at time 0. Setting `cancel` makes this and [`Self::advance`] return soon.
    pub fn new(scene: Scene, cancel: &AtomicBool) -> Result<Self, Error> {
        let budget = scene.memory_budget;
        let backend = |liquid: &Liquid| -> Result<Box<dyn Backend>, Error> {
            Ok(match liquid.is_level_set() {
                true => Box::new(GridBackend::new(liquid, budget)),
                false => Box::new(CpuBackend::new(liquid, budget)),
            })
        };
        Self::with_backend(scene, backend, cancel)
    }

    /// For a liquid on a grid. Any other fluid goes on the CPU.
    #[doc(hidden)]
    pub fn with_backend(
        scene: Scene,
        backend: impl FnOnce(&Liquid) -> Result<Box<dyn Backend>, Error>,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        if scene.open_water.is_some() {
            return Self::with_waves(
                scene,
                (Box::new(waves::Fourier), Box::<waves::ripples::Cpu>::default()),
                cancel,
            );
        }
        if scene.particles().is_some() {
            return Self::with_kernels(scene, Box::<CpuKernels>::default(), cancel);
        }
        Self::assemble(scene, cancel, |scene, bodies| {
            Ok(match (&scene.smoke, &scene.liquid) {
                (Some(own), _) => {
                    Fluid::Smoke(Box::new(smoke::Solver::on_cpu((scene, bodies), own, cancel)?))
                }
                (_, Some(own)) => {
                    Fluid::Grid(Box::new(GridLiquid::new(own, &scene.bodies, backend(own)?, cancel)?))
                }
                _ => Fluid::Dry,
            })
        })
    }

    /// For smoke.
    #[doc(hidden)]
    pub fn with_smoke<K: smoke::kernels::Kernels>(
        scene: Scene,
        kernels: impl FnOnce(&Smoke) -> Result<K, Error>,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        Self::assemble(scene, cancel, |scene, bodies| {
            let Some(own) = &scene.smoke else { return Ok(Fluid::Dry) };
            Ok(Fluid::Smoke(Box::new(smoke::Solver::on_device((scene, bodies), own, kernels(own)?, cancel)?)))
        })
    }

    /// For open water.
    #[doc(hidden)]
    pub fn with_waves(
        scene: Scene,
        kernels: (Box<dyn waves::Transform>, Box<dyn waves::ripples::Kernels>),
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        Self::assemble(scene, cancel, |scene, _| {
            let Some(own) = &scene.open_water else { return Ok(Fluid::Dry) };
            Ok(Fluid::Waves(Box::new(waves::Solver::new(own, &scene.bodies, kernels, cancel)?)))
        })
    }

    /// For a liquid of particles.
    #[doc(hidden)]
    pub fn with_kernels(scene: Scene, kernels: Box<dyn Kernels>, cancel: &AtomicBool) -> Result<Self, Error> {
        Self::assemble(scene, cancel, |scene, bodies| {
            let Some(own) = scene.liquid.as_ref().zip(scene.particles()) else { return Ok(Fluid::Dry) };
            let mut solver = particles::Solver::new(own, (&scene.bodies, bodies), kernels, cancel)?;
            solver.fill(bodies, cancel)?;
            solver.end_frame(bodies, &mut Report::default())?;
            Ok(Fluid::Particles(Box::new(solver)))
        })
    }

    fn assemble(
        scene: Scene,
        cancel: &AtomicBool,
        fluid: impl FnOnce(&Scene, &Bodies) -> Result<Fluid, Error>,
    ) -> Result<Self, Error> {
        let fluids = [scene.liquid.is_some(), scene.smoke.is_some(), scene.open_water.is_some()];
        if fluids.into_iter().filter(|&is_there| is_there).count() > 1 {
            let why = "a scene has at most one of a liquid, smoke and open water";
            return Err(Error::Invalid(Part::Liquid, why.into()));
        }
        scene.liquid.iter().try_for_each(|liquid| liquid.check(scene.memory_budget))?;
        scene.smoke.iter().try_for_each(|smoke| smoke.check(scene.memory_budget))?;
        scene.open_water.iter().try_for_each(|water| water.check(scene.memory_budget))?;
        let bodies = Bodies::new(&scene, cancel)?;
        let forces = Forces::new(&scene.forces, &scene.bodies, cancel)?;
        Ok(Self { fluid: fluid(&scene, &bodies)?, bodies, forces, scene })
    }
}
