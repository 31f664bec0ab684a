//! The description of a fluid, and the devices that it can run on.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::{FieldRequest, FlowField, Solver, Stages, Surroundings};
use crate::coupling::LinkedBody;
use crate::drive::{Drive, FluidDrive};
use crate::emit::Emitter;
use crate::error::Error;
use crate::geometry::{Bounds, Shape};
use crate::rigid::{Bodies, Enclosure};
use crate::tank::CarriedTank;
use crate::versions::Version;
use flotsam_core::SolverId;

/// All of a fluid that stays the same through a run.
pub trait Fluid: Any + Send + Sync {
    /// Its solver at time 0, on the CPU.
    fn start(&self, start: &Start) -> Result<Box<dyn Solver>, Error>;

    /// Of the code that steps it on the CPU.
    fn version(&self) -> Version;

    /// Of its GPU kernels, if it has any.
    fn kernel_version(&self) -> Option<Version> {
        None
    }

    /// Why no GPU can step it among these bodies, if none can.
    fn needs_cpu(&self, _bodies: &[LinkedBody]) -> Option<CpuOnly> {
        Some(CpuOnly::because("it has no GPU kernel"))
    }

    /// The stages that its solver times in a substep.
    fn stages(&self, surroundings: Surroundings) -> Stages;

    fn phase(&self) -> Phase;

    /// The space that it can reach, in metres. A side may be infinite.
    fn extent(&self) -> Bounds;

    /// Where it needs to know the scene's liquids, if they are walls to it.
    fn field_request(&self) -> Option<FieldRequest> {
        None
    }

    /// The walls that it gives the bodies.
    fn enclosure(&self) -> Option<Enclosure> {
        None
    }

    /// Its tank, if a body is to [carry](crate::Scene::carry_tank) that. It then has no enclosure.
    fn carried_tank(&self) -> Option<CarriedTank> {
        None
    }

    /// Whether it is 2D: bodies then keep to a plane of constant Z.
    fn is_flat(&self) -> bool {
        false
    }

    /// The size of its smallest feature, in metres, if it has a grid or particles.
    fn resolution(&self) -> Option<f32> {
        None
    }

    /// The cell, in metres, for which it makes distance fields of the scene's meshes.
    fn barrier_cell(&self) -> Option<f32> {
        self.resolution()
    }

    /// Refuses settings that cannot work, or that need more than `budget` bytes.
    fn check(&self, _budget: u64) -> Result<(), Error> {
        Ok(())
    }

    /// About what it takes once its inflows have added so many m³.
    fn memory(&self, _added_volume: f64) -> Memory {
        Memory::default()
    }

    /// The emitters that act once, at the start.
    fn fills(&self) -> &[Emitter] {
        &[]
    }

    /// The emitters and drains that act while it runs.
    fn inflows(&self) -> &[Emitter] {
        &[]
    }

    /// Of what one of its inflows gives, in kg/m³. It is needed for those that [recoil](Emitter::recoils).
    fn emitted_density(&self, _inflow: usize) -> f32 {
        0.0
    }

    /// Any other shapes that it uses.
    fn regions(&self) -> Vec<&Arc<Shape>> {
        Vec::new()
    }

    /// Its animated inputs at the start.
    fn initial_drive(&self) -> FluidDrive {
        FluidDrive::of_inflows(self.inflows())
    }
}

/// Liquids are solved before gases, since they bear far more on the bodies that the two share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Liquid,
    Gas,
}

/// In bytes of main memory, on the CPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct Memory {
    pub at_start: u64,
    /// Once it moves and has grown.
    pub running: u64,
    pub checkpoint: u64,
}

/// What keeps a fluid off the GPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CpuOnly {
    /// The body that no GPU kernel couples, if that is the cause.
    pub body: Option<usize>,
    pub reason: &'static str,
}

impl CpuOnly {
    pub fn because(reason: &'static str) -> Self {
        Self { body: None, reason }
    }
}

/// What a solver starts from.
#[derive(Clone, Copy)]
pub struct Start<'a> {
    pub fluid: SolverId,
    pub linked: &'a [LinkedBody],
    pub bodies: &'a Bodies,
    /// The liquids that it [asked for](Fluid::field_request).
    pub liquids: &'a [Box<dyn FlowField>],
    /// With everything where the scene starts it.
    pub drive: &'a Drive,
    /// The most bytes that the fluid may take, at the start and at every step.
    pub memory_budget: u64,
    pub cancel: &'a AtomicBool,
}

/// Somewhere that solvers can run.
pub trait Device {
    fn start(&self, fluid: &dyn Fluid, start: &Start) -> Result<Box<dyn Solver>, Error>;
}

pub struct Cpu;

impl Device for Cpu {
    fn start(&self, fluid: &dyn Fluid, start: &Start) -> Result<Box<dyn Solver>, Error> {
        fluid.start(start)
    }
}

impl dyn Fluid {
    /// Its settings, if it is a fluid of that kind.
    pub fn downcast<T: Fluid>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}
