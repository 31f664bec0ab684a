//! The description of a gas.

use glam::{IVec3, Vec3};

use super::Current;
use crate::coupling::LinkedBody;
use crate::emit::{Emitter, EmitterKind};
use crate::error::{Error, Part};
use crate::geometry::Bounds;
use crate::grid::Domain;
use crate::rigid::Enclosure;
use crate::solver::{CpuOnly, FieldRequest, Fluid, Memory, Phase, Solver, Stages, Start, Surroundings};
use crate::tank::CarriedTank;
use crate::versions::{Component, Version};

const MIN_CELLS_PER_AXIS: i32 = 4;
/// In cells. A thinner tank would round to one cell, so it is flat.
const MIN_3D_DEPTH: f32 = 1.5;
/// A body cuts the grid if its resolved share is above this.
const MIN_RESOLVED_SHARE: f32 = 0.5;

/// How the velocity is advected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// Semi-Lagrangian (Stam 1999).
    Stable,
    /// The same, with its error estimated and removed (Selle et al. 2008).
    MacCormack,
    /// Advection-reflection (Zehnder et al. 2018), with MacCormack's scheme.
    Reflection,
    /// The gauge method of Feng et al. A step keeps the share `blend` of the impulse's gradient part.
    Impulse { blend: f32 },
    /// Neural Flow Maps (Deng et al. 2023), reset every `steps`. The velocities between resets are learned in
    /// up to `batches` a step; with none, they are kept as they are.
    Neural { steps: u32, batches: u32 },
    /// Particle Flow Maps (Zhou et al. 2024), with the steps of the long map and of the short.
    Particles { steps: u32, short_steps: u32 },
    /// Leapfrog Flow Maps (Sun et al. 2025), in cycles of `steps`.
    Leapfrog { steps: u32 },
}

impl Method {
    /// The CFL number that suits it.
    pub fn usual_cfl(self) -> f32 {
        match self {
            Self::Reflection => 3.0,
            Self::Stable | Self::MacCormack => 2.0,
            Self::Impulse { .. } | Self::Leapfrog { .. } | Self::Particles { .. } => 1.0,
            Self::Neural { .. } => 0.5,
        }
    }
}

/// A side of the tank.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    /// A wall that gas slides along.
    Slip,
    /// A wall that viscous gas sticks to, which moves along itself at this velocity.
    Stick(Vec3),
    Open,
    /// Gas that leaves comes back through the opposite side, which must be periodic too.
    Periodic,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pressure {
    /// Multigrid conjugate gradients, until the velocity's error is this share of the velocity.
    Multigrid { tolerance: f32 },
    /// So many Jacobi sweeps. Steps in which the gas pushes a body use the multigrid.
    Jacobi { sweeps: u32 },
}

/// What an emitter gives off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GasMaterial {
    pub smoke: f32,
    /// In kelvin over the gas around it.
    pub heat: f32,
    pub fuel: f32,
    /// In sRGB.
    pub colour: Vec3,
}

impl Default for GasMaterial {
    fn default() -> Self {
        Self { smoke: 1.0, heat: 0.0, fuel: 0.0, colour: Vec3::splat(0.8) }
    }
}

/// How fuel burns. The amounts are for each unit of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fire {
    /// The heat at which it starts, and the share that then burns in a second.
    pub ignition: f32,
    pub rate: f32,
    pub heat: f32,
    pub soot: f32,
    /// The volume that it adds, as a share of its own.
    pub expansion: f32,
}

impl Default for Fire {
    fn default() -> Self {
        Self { ignition: 250.0, rate: 8.0, heat: 1500.0, soot: 0.3, expansion: 1.0 }
    }
}

#[derive(Clone)]
pub struct Smoke {
    /// The grid is the nearest whole number of cells, on the same floor. Bodies meet its walls, which go on
    /// upward.
    pub tank: Bounds,
    /// The low and the high side along each axis.
    pub sides: [[Side; 2]; 3],
    /// Makes the grid one cell thick in Z, however deep the tank is.
    pub flat: bool,
    /// The tank that a body is to carry. See [`Self::carried`].
    pub carried: Option<CarriedTank>,
    /// Whether the tank only stands for the open air. See [`Self::unbounded`].
    pub is_unbounded: bool,
    pub cell: f32,
    pub method: Method,
    pub pressure: Pressure,
    /// Of the gas, in kg/m³ and Pa·s.
    pub density: f32,
    pub viscosity: f32,
    /// The share of its density that the gas loses for each kelvin, and gains for each unit of smoke.
    pub expansion: f32,
    pub weight: f32,
    /// The rates at which smoke and heat fade, in 1/s.
    pub fading: f32,
    pub cooling: f32,
    /// The ε of Fedkiw, Stam and Jensen 2001.
    pub confinement: f32,
    pub fire: Fire,
    /// The most cells that gas may cross in one step.
    pub cfl: f32,
    /// The most steps in one call of [`World::advance`](crate::World::advance). If the gas needs more, the run stops.
    pub max_substeps: u32,
    /// By an emitter's `source`. There is at least one.
    pub materials: Vec<GasMaterial>,
    pub fills: Vec<Emitter>,
    pub inflows: Vec<Emitter>,
    /// They add to the velocity at the start.
    pub currents: Vec<Current>,
    /// How many passive tracers the gas carries, and the seconds until each respawns.
    pub tracers: u32,
    pub tracer_life: f32,
}

impl Smoke {
    /// A closed tank of still air.
    pub fn new(tank: Bounds, cell: f32) -> Self {
        Self {
            tank,
            sides: [[Side::Slip; 2]; 3],
            flat: false,
            carried: None,
            is_unbounded: false,
            cell,
            method: Method::Reflection,
            pressure: Pressure::Multigrid { tolerance: 1e-3 },
            density: crate::constants::AIR_DENSITY,
            viscosity: 0.0,
            expansion: 0.0034,
            weight: 0.0,
            fading: 0.0,
            cooling: 0.0,
            confinement: 0.0,
            fire: Fire::default(),
            cfl: Method::Reflection.usual_cfl(),
            max_substeps: 2000,
            materials: vec![GasMaterial::default()],
            fills: Vec::new(),
            inflows: Vec::new(),
            currents: Vec::new(),
            tracers: 0,
            tracer_life: 3.0,
        }
    }

    pub fn cells(&self) -> IVec3 {
        let cells = (self.tank.size() / self.cell).round().as_ivec3();
        if self.is_flat() { cells.with_z(1) } else { cells }
    }

    pub fn cell_count(&self) -> f64 {
        self.cells().as_dvec3().element_product()
    }

    pub fn domain(&self) -> Domain {
        let depth = if self.is_flat() { self.tank.size().z } else { self.cell };
        let spacing = Vec3::splat(self.cell).with_z(depth);
        let extent = self.cells().as_vec3();
        let origin = (self.tank.centre() - 0.5 * spacing * extent).with_y(self.tank.min.y);
        Domain { origin, spacing, extent }
    }

    pub(crate) fn dimensions(&self) -> usize {
        if self.is_flat() { 2 } else { 3 }
    }

    pub fn has_open_side(&self) -> bool {
        self.sides[..self.dimensions()].as_flattened().contains(&Side::Open)
    }

    pub(super) fn is_periodic(&self) -> bool {
        self.sides[..self.dimensions()].as_flattened().contains(&Side::Periodic)
    }

    /// Whether the grid sees a body's shape. One that is too small only drifts.
    pub fn resolves(&self, body: &LinkedBody) -> bool {
        body.link.is_obstacle() && body.shape.resolved_share(self.cell, self.is_flat()) > MIN_RESOLVED_SHARE
    }

    /// Why it cannot run on a GPU, if it cannot.
    pub fn lacks_kernels(&self) -> Option<&'static str> {
        match self.method {
            Method::Stable | Method::MacCormack | Method::Reflection | Method::Leapfrog { .. } => {
                self.is_periodic().then_some("no GPU kernel solves for pressure across a periodic side")
            }
            _ => Some("this method has no GPU kernels"),
        }
    }

    /// The materials that some emitter gives off.
    pub(crate) fn used_materials(&self) -> impl Iterator<Item = GasMaterial> {
        let emitters =
            self.fills.iter().chain(&self.inflows).filter(|emitter| emitter.kind != EmitterKind::Drain);
        emitters.filter_map(|emitter| self.materials.get(emitter.source).copied())
    }

    pub fn has_fuel(&self) -> bool {
        self.used_materials().any(|material| material.fuel > 0.0)
    }

    pub fn has_heat(&self) -> bool {
        self.has_fuel() || self.used_materials().any(|material| material.heat != 0.0)
    }

    /// The heat for each unit of smoke, if nothing can make that vary.
    pub(super) fn heat_per_smoke(&self) -> Option<f32> {
        let mut ratios = self.used_materials().map(|material| material.heat / material.smoke);
        let first = ratios.next().filter(|ratio| ratio.is_normal())?;
        (ratios.all(|ratio| ratio == first) && self.cooling == self.fading && !self.has_fuel())
            .then_some(first)
    }

    /// The colour of all its smoke, unless that varies.
    pub(crate) fn one_colour(&self) -> Option<Vec3> {
        let mut colours = self
            .used_materials()
            .filter(|material| material.smoke > 0.0 || material.fuel > 0.0)
            .map(|material| material.colour);
        let first = colours.next().unwrap_or(self.materials[0].colour);
        colours.all(|colour| colour == first).then_some(first)
    }
}

impl Fluid for Smoke {
    fn start(&self, start: &Start) -> Result<Box<dyn Solver>, Error> {
        self.start_on_cpu(start)
    }

    fn version(&self) -> Version {
        Component::Smoke.version()
    }

    fn kernel_version(&self) -> Option<Version> {
        Some(Component::SmokeKernels.version())
    }

    fn needs_cpu(&self, _bodies: &[LinkedBody]) -> Option<CpuOnly> {
        self.lacks_kernels().map(CpuOnly::because)
    }

    fn stages(&self, surroundings: Surroundings) -> Stages {
        super::stages::list(self, surroundings)
    }

    fn phase(&self) -> Phase {
        Phase::Gas
    }

    fn extent(&self) -> Bounds {
        self.carried.map_or(self.tank, |tank| tank.bounds)
    }

    fn field_request(&self) -> Option<FieldRequest> {
        Some(FieldRequest { region: self.domain().bounds(), cell: self.cell, is_flat: self.is_flat() })
    }

    fn carried_tank(&self) -> Option<CarriedTank> {
        self.carried
    }

    fn enclosure(&self) -> Option<Enclosure> {
        let open_sides = self.sides.map(|ends| ends.map(|side| matches!(side, Side::Open | Side::Periodic)));
        (self.carried.is_none() && !self.is_unbounded)
            .then(|| Enclosure { bounds: self.domain().bounds(), open_sides })
    }

    /// Whether the grid is one cell thick, by choice or because the tank is.
    fn is_flat(&self) -> bool {
        self.flat || self.tank.size().z < MIN_3D_DEPTH * self.cell
    }

    fn resolution(&self) -> Option<f32> {
        Some(self.cell)
    }

    fn memory(&self, _added_volume: f64) -> Memory {
        let grown = self.likely_grid();
        let at_start = self.first_grid().estimated_bytes();
        Memory { at_start, running: grown.estimated_bytes(), checkpoint: grown.saved_bytes() }
    }

    fn fills(&self) -> &[Emitter] {
        &self.fills
    }

    fn inflows(&self) -> &[Emitter] {
        &self.inflows
    }

    fn emitted_density(&self, _inflow: usize) -> f32 {
        self.density
    }

    fn check(&self, budget: u64) -> Result<(), Error> {
        let invalid = |why: String| Err(Error::Invalid(Part::Fluid, why));
        let cells = if self.is_flat() { self.cells().with_z(MIN_CELLS_PER_AXIS) } else { self.cells() };
        let mut sources = self.fills.iter().chain(&self.inflows).map(|emitter| emitter.source).chain([0]);
        if sources.any(|source| source >= self.materials.len()) {
            return invalid("there must be a material, and each emitter must have one of them".into());
        }
        if self.sides.iter().any(|[low, high]| (*low == Side::Periodic) != (*high == Side::Periodic)) {
            return invalid("the side opposite a periodic one must be periodic too".into());
        }
        if cells.min_element() < MIN_CELLS_PER_AXIS {
            return invalid(format!(
                "the tank must be at least {MIN_CELLS_PER_AXIS} cells each way, or flat. Use a smaller cell"
            ));
        }
        self.first_grid().check_size(budget)
    }
}
