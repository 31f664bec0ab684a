//! The description of a liquid on a grid, and what it will cost.

use glam::{DVec3, Vec3};

use super::backend::Backend;
use super::bodies::needs_drag;
use super::cpu::CpuBackend;
use super::grid_only::LevelSetBackend;
use crate::constants::PARTICLE_REACH;
use crate::coupling::{Coupling, CouplingMethod, LinkedBody};
use crate::emit::{Emitter, Material, MemoryCost, Seeding};
use crate::error::{Error, Part};
use crate::geometry::Bounds;
use crate::grid::Domain;
use crate::markers::particles::{GAUGE, GRADIENT, VELOCITY};
use crate::rigid::{Enclosure, Motion};
use crate::solver::{CpuOnly, Fluid, Memory, Phase, Solver, Stages, Start, Surroundings};
use crate::tank::CarriedTank;
use crate::versions::{Component, Version};

/// Along one axis. Beyond this, 32-bit coordinates are too coarse to place a body within a cell.
const MAX_CELLS: f32 = 131_072.0;
/// In cells: how far a body may carry a tank along each axis. The grid reaches that far, and is empty but for the tank.
pub(super) const CARRIED_RANGE: f32 = 16_384.0;
/// Fields, multigrid levels, transfer blocks and cuts.
const BYTES_PER_CELL: f64 = 260.0;
const VISCOUS_BYTES_PER_CELL: f64 = 200.0;
/// For each cell of liquid, since tiles at the surface are partly empty and have empty neighbours.
const TILE_CELLS: f64 = 1.5;
/// About how many cells longer than a body of liquid its tiles are, along each axis.
const TILE_MARGIN: f64 = 16.0;
/// What a level set's checkpoint takes.
const SAVED_BYTES_PER_CELL: f64 = 32.0;
/// In cells: with surface tension, tiles reach this far from a particle, for the blur before curvature.
const CURVATURE_REACH: f32 = 3.5;

/// How velocity passes between particles and the grid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transfer {
    /// Particles take the grid's velocity: calm and viscous.
    Pic,
    /// Particles take the grid's change in velocity (Zhu and Bridson 2005). The number is the share
    /// that stays FLIP over the time `0.5 √(cell / 9.81)`, so damping does not depend on the step.
    Flip(f32),
    /// Particles also carry the velocity's gradient (Jiang et al. 2015): lively, without noise.
    Apic,
    /// Particles carry the impulse (Feng et al. 2023). `flip` is as for [`Self::Flip`], and `blend` is the
    /// share of the impulse's gradient part that a step keeps.
    Impulse { flip: f32, blend: f32 },
    /// There are no particles: the grid carries a level set and the velocity (Foster and Fedkiw 2001).
    LevelSet,
}

#[derive(Clone)]
pub struct Liquid {
    /// Bodies meet its floor and its walls, which go on upward.
    pub tank: Bounds,
    /// Whether its low and its high side along each axis let liquid and bodies out.
    pub open_sides: [[bool; 2]; 3],
    /// Below this height the open sides keep the liquid in, as a sea outside would.
    pub sea_level: f32,
    /// Makes the grid one cell thick in Z, however deep the tank is.
    pub flat: bool,
    /// Whether a body is to [carry](crate::Scene::carry_tank) the tank.
    pub is_carried: bool,
    /// A cell's side, in metres. A cell starts with two particles along each axis.
    pub cell: f32,
    /// kg/m³.
    pub density: f32,
    /// At least one, and at most [`Material::MOST`]. Bodies smaller than a cell feel the first.
    pub materials: Vec<Material>,
    /// N/m.
    pub surface_tension: f32,
    /// Navier's slip length in metres: a viscous liquid sticks to walls and bodies at 0, and slides at
    /// infinity.
    pub wall_slip: f32,
    /// In radians, through the liquid: the angle at which tension makes its surface meet walls and bodies.
    pub contact_angle: f32,
    /// The sand roughness of the tank's floor and walls, in metres. At 0 they have no such drag.
    pub tank_roughness: f32,
    /// Whether the liquid parts from every wall and body, and not just from those that outside air reaches.
    pub separates: bool,
    pub transfer: Transfer,
    /// The most cells that liquid may cross in one step; at most 6.
    pub cfl: f32,
    /// The most steps in one call of [`World::advance`](crate::World::advance).
    pub max_substeps: u32,
    /// The factor by which the pressure solve shrinks its error.
    pub tolerance: f32,
    /// The share of the error in particle density that each step removes.
    pub volume_correction: f32,
    pub seed: u32,
    /// Filled once, at the start.
    pub fills: Vec<Emitter>,
    /// Liquid comes and goes through these while it runs.
    pub inflows: Vec<Emitter>,
}

impl Liquid {
    /// An empty tank for a liquid as dense as water, with no viscosity.
    pub fn new(tank: Bounds, cell: f32) -> Self {
        Self {
            tank,
            open_sides: [[false; 2]; 3],
            sea_level: f32::NEG_INFINITY,
            flat: false,
            is_carried: false,
            materials: vec![Material::default()],
            surface_tension: 0.0,
            wall_slip: 0.0,
            contact_angle: std::f32::consts::FRAC_PI_2,
            tank_roughness: 0.0,
            separates: false,
            cell,
            density: 1000.0,
            transfer: Transfer::Flip(0.97),
            cfl: 3.0,
            max_substeps: 256,
            tolerance: 1e-3,
            volume_correction: 0.7,
            seed: 0,
            fills: Vec::new(),
            inflows: Vec::new(),
        }
    }

    /// The host sorts the air, so a GPU must send it every cell's kind and wait. One plain block of liquid alone is
    /// spared that, since it holds no air and nothing brings any.
    pub fn has_air_on_gpu(&self, has_obstacles: bool) -> bool {
        let is_one_block = matches!(&self.fills[..], [fill] if fill.shape.as_primitive().is_some());
        has_obstacles || self.separates || !self.inflows.is_empty() || !is_one_block
    }

    /// Whether a body is thin-walled on its grid.
    pub fn is_thin_wall(&self, body: &LinkedBody) -> bool {
        body.link.is_obstacle() && body.shape.is_thin_walled(self.cell, self.is_flat())
    }

    /// Whether it meets thin-walled bodies as they are. Where a method needs them to have a volume, they are all padded.
    pub fn has_thin_walls(&self, bodies: &[LinkedBody]) -> bool {
        let needs_volume = |body: &LinkedBody| {
            let is_rigid_fluid =
                body.link.method == CouplingMethod::RigidFluid && body.motion == Motion::Dynamic;
            is_rigid_fluid || (body.deforms && self.is_thin_wall(body))
        };
        let has_plain_particles = matches!(self.transfer, Transfer::Flip(_) | Transfer::Pic | Transfer::Apic);
        has_plain_particles && !bodies.iter().any(needs_volume)
    }

    /// Whether it does so, and any of the bodies is one.
    pub fn meets_thin_walls(&self, bodies: &[LinkedBody]) -> bool {
        self.has_thin_walls(bodies) && bodies.iter().any(|body| self.is_thin_wall(body))
    }

    pub fn is_level_set(&self) -> bool {
        self.transfer == Transfer::LevelSet
    }

    /// Whether any of it is viscous enough to show on its grid.
    pub fn is_viscous(&self) -> bool {
        self.materials.iter().any(|material| material.is_viscous(self.density, self.cell))
    }

    /// For each material: its viscosity in cells² a second when it is fresh and when it has set, and the
    /// share of the way that it goes in a second.
    pub fn viscosities(&self) -> Vec<[f32; 3]> {
        self.materials.iter().map(|material| material.viscosities(self.density, self.cell)).collect()
    }

    /// Each material's density over the liquid's own; `None` if they are all the same.
    pub fn relative_densities(&self) -> Option<Vec<f32>> {
        let ratio = |material: &Material| material.density.map_or(1.0, |density| density / self.density);
        let differs = self.is_tagged() && self.materials.iter().any(|material| ratio(material) != 1.0);
        differs.then(|| self.materials.iter().map(ratio).collect())
    }

    /// Whether particles carry their source and their age, as the whole and the fraction of a last channel.
    pub fn is_tagged(&self) -> bool {
        self.materials.len() > 1 || self.materials.iter().any(|material| material.setting.is_some())
    }

    /// How many cells below and above a particle must exist.
    pub fn reach(&self) -> [f32; 2] {
        if self.surface_tension > 0.0 { [CURVATURE_REACH; 2] } else { PARTICLE_REACH }
    }

    /// The volume that a particle stands for, in m³.
    pub fn particle_volume(&self) -> f64 {
        self.domain().particle_volume()
    }

    /// About how many particles the fills make.
    pub fn estimated_particles(&self) -> f64 {
        self.seeding().filled_particles()
    }

    /// About how many bytes the solver needs at the start.
    pub fn estimated_bytes(&self) -> u64 {
        let particles = self.estimated_particles();
        self.memory_cost().bytes(particles, TILE_CELLS * particles / f64::from(self.particles_per_cell()))
    }

    /// About how many bytes it needs once it moves, and inflows have added so many m³.
    fn estimated_bytes_with(&self, added: f64) -> u64 {
        let particles = self.seeding().particles_with(added);
        // A shallow liquid has far more empty cells around it than a deep one.
        let extent = self.domain().extent.as_dvec3();
        let cells_around = |fill: &Emitter| {
            let bounds = fill.shape.bounds().moved(fill.pose);
            let size = (bounds.intersection(self.tank).size() / self.cell).as_dvec3().max(DVec3::ZERO);
            let solidity = (fill.shape.mass().volume / f64::from(bounds.volume())).min(1.0);
            solidity * (size + TILE_MARGIN).min(extent).element_product()
        };
        let around_fills = self.fills.iter().map(cells_around).sum::<f64>().min(extent.element_product());
        self.memory_cost()
            .bytes(particles, around_fills.max(TILE_CELLS * particles / f64::from(self.particles_per_cell())))
    }

    /// About how large a checkpoint is once inflows have added so many m³.
    fn saved_bytes_with(&self, added: f64) -> u64 {
        let each = match self.is_level_set() {
            true => SAVED_BYTES_PER_CELL / f64::from(self.particles_per_cell()),
            // Its channels and its id.
            false => 4.0 * (self.channels() + 1) as f64,
        };
        (each * self.seeding().particles_with(added)) as u64
    }

    pub(super) fn seeding(&self) -> Seeding<'_> {
        Seeding {
            domain: self.domain(),
            tank: self.tank,
            has_walls: true,
            carried: self.carried_tank(),
            is_gridless: false,
            seed: self.seed,
            fills: &self.fills,
            inflows: &self.inflows,
            memory: self.memory_cost(),
        }
    }

    pub fn domain(&self) -> Domain {
        let tank = Domain::new(self.tank, self.cell, self.flat);
        if !self.is_carried {
            return tank;
        }
        let margin = Vec3::splat(CARRIED_RANGE).with_z(if tank.is_flat() { 0.0 } else { CARRIED_RANGE });
        Domain { origin: tank.world(-margin), extent: tank.extent.ceil() + 2.0 * margin, ..tank }
    }

    pub fn particles_per_cell(&self) -> f32 {
        self.domain().particles_per_cell()
    }

    /// Position, velocity, for APIC the velocity's gradient, for the impulse its gradient part, and any tag.
    pub fn channels(&self) -> usize {
        let motion = match self.transfer {
            Transfer::Apic => GRADIENT + 9,
            Transfer::Impulse { .. } => GAUGE + 3,
            _ => VELOCITY + 3,
        };
        if self.is_tagged() { motion + 1 } else { motion }
    }

    pub fn afford(&self, particles: usize, cells: usize, budget: u64) -> Result<(), Error> {
        self.memory_cost().afford(particles, cells, budget)
    }

    /// Particles exist twice while they are sorted, and again in a checkpoint and a frame.
    pub(super) fn memory_cost(&self) -> MemoryCost {
        let viscous = if self.is_viscous() { VISCOUS_BYTES_PER_CELL } else { 0.0 };
        MemoryCost { per_particle: 12.0 * self.channels() as f64 + 28.0, per_cell: BYTES_PER_CELL + viscous }
    }

    /// Why no GPU kernel couples it to a body, if none does.
    fn cpu_coupling(&self, body: &LinkedBody) -> Option<&'static str> {
        match (body.link.direction, body.motion) {
            (Coupling::FluidMovesBody, Motion::Dynamic) => Some("only the liquid moves it"),
            _ if !body.link.is_obstacle() => None,
            _ if body.roughness > 0.0 => Some("it is rough"),
            _ if body.deforms => Some("it deforms"),
            _ if body.shape.resolved_share(self.cell, self.is_flat()) < 1.0 => {
                Some("it is about as small as a cell")
            }
            _ if needs_drag(body, self) => Some("it is only a few cells across, in a viscous liquid"),
            (Coupling::TwoWay, Motion::Dynamic) if !body.link.method.is_in_matrix() => {
                Some("its coupling is not monolithic")
            }
            _ => None,
        }
    }
}

impl Fluid for Liquid {
    fn start(&self, start: &Start) -> Result<Box<dyn Solver>, Error> {
        let backend: Box<dyn Backend> = match self.is_level_set() {
            true => Box::new(LevelSetBackend::new(self, start.memory_budget)),
            false => Box::new(CpuBackend::new(self, start.memory_budget)),
        };
        self.start_with(backend, start)
    }

    fn version(&self) -> Version {
        Component::GridLiquid.version()
    }

    fn kernel_version(&self) -> Option<Version> {
        Some(Component::GridLiquidKernels.version())
    }

    fn needs_cpu(&self, bodies: &[LinkedBody]) -> Option<CpuOnly> {
        match self.transfer {
            Transfer::Impulse { .. } => Some(CpuOnly::because("no GPU kernel carries the impulse")),
            Transfer::LevelSet => Some(CpuOnly::because("no GPU kernel carries a level set")),
            _ if self.tank_roughness > 0.0 => Some(CpuOnly::because("no GPU kernel drags on a rough tank")),
            _ if self.relative_densities().is_some() => {
                Some(CpuOnly::because("no GPU kernel has several densities"))
            }
            _ => bodies.iter().enumerate().find_map(|(index, body)| {
                let is_thin = self.is_viscous() && self.is_thin_wall(body) && self.has_thin_walls(bodies);
                let reason =
                    self.cpu_coupling(body).or(is_thin.then_some("viscous liquid drags on its thin walls"))?;
                Some(CpuOnly { body: Some(index), reason })
            }),
        }
    }

    fn stages(&self, surroundings: Surroundings) -> Stages {
        super::stages::list(self, surroundings)
    }

    fn phase(&self) -> Phase {
        Phase::Liquid
    }

    fn extent(&self) -> Bounds {
        self.tank
    }

    fn carried_tank(&self) -> Option<CarriedTank> {
        self.is_carried.then(|| CarriedTank {
            bounds: self.tank,
            open_sides: self.open_sides,
            sea_level: self.sea_level,
            is_flat: self.is_flat(),
            cell: self.cell,
        })
    }

    fn enclosure(&self) -> Option<Enclosure> {
        (!self.is_carried).then_some(Enclosure { bounds: self.tank, open_sides: self.open_sides })
    }

    /// The grid is one cell thick by choice, or because the tank is.
    fn is_flat(&self) -> bool {
        self.domain().is_flat()
    }

    fn resolution(&self) -> Option<f32> {
        Some(self.cell)
    }

    fn check(&self, budget: u64) -> Result<(), Error> {
        let seeding = self.seeding();
        seeding.check_least_size("cell", 1.0)?;
        seeding.check_materials(&self.materials)?;
        if self.is_level_set() && self.is_tagged() {
            let why = "a level set holds one material, which does not set. Use another `transfer`";
            return Err(Error::Invalid(Part::Fluid, why.into()));
        }
        match self.estimated_bytes() {
            needed if needed > budget => Err(Error::OutOfMemory { needed, budget }),
            _ => seeding.check_most_size("cell", 1.0, MAX_CELLS),
        }
    }

    fn memory(&self, added_volume: f64) -> Memory {
        Memory {
            at_start: self.estimated_bytes(),
            running: self.estimated_bytes_with(added_volume),
            checkpoint: self.saved_bytes_with(added_volume),
        }
    }

    fn fills(&self) -> &[Emitter] {
        &self.fills
    }

    fn inflows(&self) -> &[Emitter] {
        &self.inflows
    }

    fn emitted_density(&self, inflow: usize) -> f32 {
        self.density * self.relative_densities().map_or(1.0, |all| all[self.inflows[inflow].source])
    }
}
