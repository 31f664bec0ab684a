//! The description of a liquid of particles, and what it will cost.

use std::sync::Arc;

use super::kernels::CpuKernels;
use crate::coupling::{LinkedBody, Scale};
use crate::drive::{ChangeState, FluidDrive};
use crate::emit::{Emitter, Material, MemoryCost, Seeding};
use crate::error::Error;
use crate::geometry::{Bounds, Pose, Shape};
use crate::grid::Domain;
use crate::rigid::Enclosure;
use crate::solver::{CpuOnly, Fluid, Memory, Phase, Solver, Stages, Start, Surroundings};
use crate::tank::CarriedTank;
use crate::versions::{Component, Version};

/// Emitters and frames lay particles out in the cells of a lattice, with this many along each side of one.
pub(super) const SPACINGS_PER_CELL: f32 = 2.0;
/// The most cells of that lattice along one axis. Beyond this, 32-bit coordinates are too coarse.
const MAX_CELLS: f32 = 120_000.0;
/// What a particle takes in a checkpoint.
const SAVED_BYTES_PER_PARTICLE: f64 = 96.0;
/// The particles twice over while they are sorted, the solves' arrays and a frame.
const BYTES_PER_PARTICLE: f64 = 600.0;
/// What a neighbour takes in a list.
const BYTES_PER_PAIR: f64 = 4.5;
/// About how many neighbours a particle has under the spline, under the wide kernel, and under MPH's viscous kernel.
const SPLINE_NEIGHBOURS: f64 = 32.0;
const WIDE_NEIGHBOURS: f64 = 100.0;
const MPH_VISCOUS_NEIGHBOURS: f64 = 180.0;
/// About how many times as many neighbours attract a particle as press on it.
const COHESIVE_RATIO: f64 = 7.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// Divergence-free smoothed particle hydrodynamics (Bender and Koschier 2017).
    Sph,
    /// Moving particle hydrodynamics (Kondo 2021). Its two constants are in Pa and in Pa·s; `None` picks one to suit the scene.
    Mph { bulk_modulus: Option<f32>, bulk_viscosity: Option<f32> },
}

/// What a [`Change`] does. Temperatures are in °C.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Process {
    /// Liquid at or below the state's temperature becomes solid, and swells by this share of its volume.
    Freeze { swelling: f32 },
    /// Solid at or above it becomes liquid.
    Melt,
    /// Closes the gap to it at this rate, in 1/s. With no region, it reaches only what the air does.
    Heat { rate: f32 },
}

/// Something that freezes, melts or heats the particles.
#[derive(Clone)]
pub struct Change {
    pub process: Process,
    /// `None` is everywhere.
    pub region: Option<Arc<Shape>>,
    pub start: ChangeState,
}

impl Change {
    /// Active, and at any temperature.
    pub fn new(process: Process, region: Option<(Arc<Shape>, Pose)>) -> Self {
        let (region, pose) = region.unzip();
        let start = ChangeState { pose: pose.unwrap_or(Pose::IDENTITY), is_active: true, temperature: None };
        Self { process, region, start }
    }
}

#[derive(Clone)]
pub struct ParticleLiquid {
    pub method: Method,
    /// Bodies meet its floor and its walls, which go on upward.
    pub tank: Bounds,
    /// Without one the liquid goes anywhere, and `tank` only bounds its fills.
    pub has_tank: bool,
    /// Whether the tank's low and its high side along each axis let liquid and bodies out.
    pub open_sides: [[bool; 2]; 3],
    /// Below this height the open sides keep the liquid in, as a sea outside would.
    pub sea_level: f32,
    /// Makes it one particle thick in Z, however deep the tank is.
    pub flat: bool,
    /// Whether a body is to [carry](crate::Scene::carry_tank) the tank. It then does not count as `has_tank`.
    pub is_carried: bool,
    /// The distance between particles at rest, in metres.
    pub spacing: f32,
    /// kg/m³.
    pub density: f32,
    /// At least one, and at most [`Material::MOST`].
    pub materials: Vec<Material>,
    /// N/m.
    pub surface_tension: f32,
    /// Navier's slip length in metres: a viscous liquid sticks to walls and bodies at 0, and slides at infinity.
    pub wall_slip: f32,
    /// The most spacings that a particle may cross in one step.
    pub cfl: f32,
    /// The most steps in one call of [`World::advance`](crate::World::advance).
    pub max_substeps: u32,
    /// The mean error of density that the pressure solve leaves.
    pub tolerance: f32,
    pub seed: u32,
    pub fills: Vec<Emitter>,
    pub inflows: Vec<Emitter>,
    /// In seconds. Gravity, pressure and speed may shorten a step further.
    pub longest_step: Option<f32>,
    /// A viscosity that acts only on the particles' noise, in units of
    /// `√(9.81 spacing³ + spacing × tension / density)`.
    pub damping: f32,
    /// Whether particles reach three spacings, with four times the neighbours. In a flat tank they always do.
    pub is_wide: bool,
    /// Whether SPH weighs neighbours as MPH does.
    pub has_mph_weights: bool,
    /// Whether SPH's contacts come from an artificial density, and whether MPH is stepped as published even where it is held.
    pub is_as_published: bool,
    pub most_iterations: u32,
    /// In radians, where the surface meets a wall: 0 wets it fully.
    pub contact_angle: f32,
    /// The thermal diffusivity, in m²/s.
    pub diffusivity: f32,
    /// Of melting, in J/kg.
    pub latent_heat: f32,
    /// In J/(kg·K).
    pub heat_capacity: f32,
    /// Coulomb's coefficient of floes. On a body, its mean with the body's counts.
    pub floe_friction: f32,
    pub changes: Vec<Change>,
}

impl ParticleLiquid {
    /// An empty tank for a liquid as dense as water, with no viscosity.
    pub fn new(tank: Bounds, spacing: f32, method: Method) -> Self {
        Self {
            method,
            tank,
            has_tank: true,
            open_sides: [[false; 2]; 3],
            sea_level: f32::NEG_INFINITY,
            flat: false,
            is_carried: false,
            spacing,
            density: 1000.0,
            materials: vec![Material::default()],
            surface_tension: 0.0,
            wall_slip: 0.0,
            cfl: 0.4,
            max_substeps: 2000,
            tolerance: 1e-3,
            seed: 0,
            fills: Vec::new(),
            inflows: Vec::new(),
            longest_step: None,
            damping: 0.1,
            is_wide: false,
            has_mph_weights: false,
            is_as_published: false,
            most_iterations: 100,
            contact_angle: std::f32::consts::FRAC_PI_2,
            diffusivity: 1.4e-7,
            latent_heat: 334e3,
            heat_capacity: 4186.0,
            floe_friction: 0.1,
            changes: Vec::new(),
        }
    }

    /// The side of a cell of its lattice, in metres.
    pub fn lattice_cell(&self) -> f32 {
        SPACINGS_PER_CELL * self.spacing
    }

    /// The cells that its emitters and its frames lay particles out in.
    pub fn lattice(&self) -> Domain {
        Domain::new(self.tank, self.lattice_cell(), self.flat)
    }

    /// The volume that a particle stands for, in m³.
    pub fn particle_volume(&self) -> f64 {
        self.lattice().particle_volume()
    }

    /// About how many particles the fills make.
    pub fn estimated_particles(&self) -> f64 {
        self.seeding().filled_particles()
    }

    /// Whether any of it is viscous enough to show at its spacing.
    pub fn is_viscous(&self) -> bool {
        self.materials.iter().any(|material| material.is_viscous(self.density, self.lattice_cell()))
    }

    /// In N/m.
    pub(super) fn most_tension(&self) -> f32 {
        self.materials
            .iter()
            .map(|material| material.surface_tension.unwrap_or(self.surface_tension))
            .fold(0.0, f32::max)
    }

    pub fn has_tension(&self) -> bool {
        self.most_tension() > 0.0
    }

    /// Whether it meets the body by its own triangles.
    pub fn is_thin_wall(&self, body: &LinkedBody) -> bool {
        !body.deforms && body.shape.is_thin_walled(self.spacing, self.is_flat())
    }

    /// The cell, in metres, that the thin parts of other bodies are made watertight for. They become 1.75 times as thick.
    pub fn wall_cell(&self) -> f32 {
        super::walls::barrier_cell(self.has_wide_kernel()) * self.spacing
    }

    pub(super) fn has_wide_kernel(&self) -> bool {
        self.is_wide || self.is_flat()
    }

    /// About how many neighbours a particle has for pressure, for viscosity and for tension.
    pub fn neighbours(&self) -> [f64; 3] {
        let pressure = if self.is_wide && !self.is_flat() { WIDE_NEIGHBOURS } else { SPLINE_NEIGHBOURS };
        let viscosity = if (self.method != Method::Sph || self.has_mph_weights) && !self.is_flat() {
            MPH_VISCOUS_NEIGHBOURS
        } else {
            pressure
        };
        [
            pressure,
            if self.is_viscous() { viscosity } else { 0.0 },
            if self.has_tension() { COHESIVE_RATIO * pressure } else { 0.0 },
        ]
    }

    pub(super) fn seeding(&self) -> Seeding<'_> {
        let per_particle = BYTES_PER_PARTICLE + BYTES_PER_PAIR * self.neighbours().iter().sum::<f64>();
        Seeding {
            domain: self.lattice(),
            tank: self.tank,
            has_walls: self.has_tank || self.is_carried,
            carried: self.carried_tank(),
            is_gridless: true,
            seed: self.seed,
            fills: &self.fills,
            inflows: &self.inflows,
            memory: MemoryCost { per_particle, per_cell: 0.0 },
        }
    }

    /// The solver's units.
    pub(super) fn scale(&self) -> Scale {
        let is_flat = self.is_flat();
        let origin = if is_flat { self.tank.min.with_z(self.tank.centre().z) } else { self.tank.min };
        Scale { origin, spacing: self.spacing, mass: self.density * self.particle_volume() as f32, is_flat }
    }
}

impl Fluid for ParticleLiquid {
    fn start(&self, start: &Start) -> Result<Box<dyn Solver>, Error> {
        self.start_with(Box::<CpuKernels>::default(), start)
    }

    fn version(&self) -> Version {
        if self.method == Method::Sph { Component::Sph } else { Component::Mph }.version()
    }

    fn kernel_version(&self) -> Option<Version> {
        (self.method == Method::Sph).then(|| Component::SphKernels.version())
    }

    fn needs_cpu(&self, _bodies: &[LinkedBody]) -> Option<CpuOnly> {
        if self.method != Method::Sph {
            Some(CpuOnly::because("no GPU kernel steps MPH"))
        } else {
            (!self.changes.is_empty()).then_some(CpuOnly::because("no GPU kernel freezes, melts or heats"))
        }
    }

    fn stages(&self, surroundings: Surroundings) -> Stages {
        super::stages::list(self, surroundings.bodies)
    }

    fn phase(&self) -> Phase {
        Phase::Liquid
    }

    fn extent(&self) -> Bounds {
        if self.has_tank || self.is_carried {
            self.tank
        } else {
            Bounds::new(glam::Vec3::NEG_INFINITY, glam::Vec3::INFINITY)
        }
    }

    fn carried_tank(&self) -> Option<CarriedTank> {
        self.is_carried.then(|| CarriedTank {
            bounds: self.tank,
            open_sides: self.open_sides,
            sea_level: self.sea_level,
            is_flat: self.is_flat(),
            cell: self.lattice_cell(),
        })
    }

    fn enclosure(&self) -> Option<Enclosure> {
        self.has_tank.then_some(Enclosure { bounds: self.tank, open_sides: self.open_sides })
    }

    fn is_flat(&self) -> bool {
        self.lattice().is_flat()
    }

    fn resolution(&self) -> Option<f32> {
        Some(self.lattice_cell())
    }

    fn barrier_cell(&self) -> Option<f32> {
        Some(self.wall_cell())
    }

    fn check(&self, budget: u64) -> Result<(), Error> {
        let seeding = self.seeding();
        seeding.check_least_size("spacing", SPACINGS_PER_CELL)?;
        seeding.check_materials(&self.materials)?;
        match self.memory(0.0).at_start {
            needed if needed > budget => Err(Error::OutOfMemory { needed, budget }),
            _ => seeding.check_most_size("spacing", SPACINGS_PER_CELL, MAX_CELLS),
        }
    }

    fn memory(&self, added_volume: f64) -> Memory {
        let seeding = self.seeding();
        let particles = seeding.particles_with(added_volume);
        Memory {
            at_start: seeding.memory.bytes(seeding.filled_particles(), 0.0),
            running: seeding.memory.bytes(particles, 0.0),
            checkpoint: (SAVED_BYTES_PER_PARTICLE * particles) as u64,
        }
    }

    fn fills(&self) -> &[Emitter] {
        &self.fills
    }

    fn inflows(&self) -> &[Emitter] {
        &self.inflows
    }

    fn emitted_density(&self, inflow: usize) -> f32 {
        self.materials[self.inflows[inflow].source].density.unwrap_or(self.density)
    }

    fn regions(&self) -> Vec<&Arc<Shape>> {
        self.changes.iter().filter_map(|change| change.region.as_ref()).collect()
    }

    fn initial_drive(&self) -> FluidDrive {
        let changes = self.changes.iter().map(|change| change.start).collect();
        FluidDrive { changes, ..FluidDrive::of_inflows(&self.inflows) }
    }
}
