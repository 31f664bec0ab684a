//! The description of a liquid, and what it will cost.

use glam::{DVec3, Vec3};

use super::sources::Emitter;
use crate::constants::LEAST_VISCOSITY;
use crate::error::{Error, Part};
use crate::geometry::Bounds;
use crate::grid::Domain;

/// Along one axis. Beyond this, 32-bit coordinates are too coarse to place a body within a cell.
const MOST_CELLS: f32 = 131_072.0;
const FEWEST_CELLS: f32 = 3.0;
/// Fields, multigrid levels, transfer blocks and cuts.
const BYTES_PER_CELL: f64 = 260.0;
const VISCOUS_BYTES_PER_CELL: f64 = 200.0;
/// For each cell of liquid, since tiles at the surface are partly empty and have empty neighbours.
const TILE_CELLS: f64 = 1.5;
/// About how many cells longer than a body of liquid its tiles are, along each axis.
const TILE_MARGIN: f64 = 16.0;
/// In a checkpoint: of a level set, and of SPH or MPH.
const SAVED_BYTES_PER_CELL: f64 = 32.0;
const SAVED_BYTES_PER_PARTICLE: f64 = 64.0;
/// Viscosity is solved for if it spreads momentum over more than this share of a cell's area in `√(cell / 9.81)`.
const NOTICEABLE: f32 = 1e-3;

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
    /// Particles carry the impulse (Feng et al. 2023). `flip` is as for [`Self::Flip`], and `blend` is the share of
    /// the impulse's gradient part that a step keeps.
    Impulse { flip: f32, blend: f32 },
    /// There are no particles: the grid carries a level set and the velocity (Foster and Fedkiw 2001).
    LevelSet,
}

/// What may differ between the parts of one liquid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Material {
    /// In Pa·s, when it is emitted.
    pub viscosity: f32,
    /// The viscosity that it ends with, and the seconds that it takes to get there by equal factors.
    pub setting: Option<(f32, f32)>,
    /// In place of the liquid's own. Only a liquid of particles may have several.
    pub density: Option<f32>,
    pub surface_tension: Option<f32>,
    /// In °C, when it is emitted.
    pub temperature: f32,
}

impl Default for Material {
    fn default() -> Self {
        Self { viscosity: 0.0, setting: None, density: None, surface_tension: None, temperature: 20.0 }
    }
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
    /// A cell's side, in metres. A cell starts with two particles along each axis.
    pub cell: f32,
    /// kg/m³.
    pub density: f32,
    /// At least one, and at most [`Self::MOST_MATERIALS`]. Bodies smaller than a cell feel the first.
    pub materials: Vec<Material>,
    /// N/m.
    pub surface_tension: f32,
    /// Navier's slip length in metres: a viscous liquid sticks to walls and bodies at 0, and slides at infinity.
    pub wall_slip: f32,
    /// Whether pressure may not pull on walls and bodies, so that the liquid leaves them freely.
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
    /// If it is [of particles alone](Self::of_particles). `transfer`, `separates` and `volume_correction` are then unused.
    pub particles: Option<crate::particles::Settings>,
}

impl Liquid {
    pub const MOST_MATERIALS: usize = 64;

    /// An empty tank for a liquid as dense as water, with no viscosity.
    pub fn new(tank: Bounds, cell: f32) -> Self {
        Self {
            tank,
            open_sides: [[false; 2]; 3],
            sea_level: f32::NEG_INFINITY,
            flat: false,
            materials: vec![Material::default()],
            surface_tension: 0.0,
            wall_slip: 0.0,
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
            particles: None,
        }
    }

    /// Whether the grid is one cell thick, by choice or because the tank is.
    pub fn is_flat(&self) -> bool {
        self.domain().is_flat()
    }

    pub fn is_level_set(&self) -> bool {
        self.particles.is_none() && self.transfer == Transfer::LevelSet
    }

    /// Why no GPU can step it, whatever its bodies.
    pub fn needs_cpu(&self) -> Option<&'static str> {
        match self.transfer {
            Transfer::Impulse { .. } => Some("no GPU kernel carries the impulse"),
            Transfer::LevelSet => Some("no GPU kernel carries a level set"),
            _ => None,
        }
    }

    /// Whether the side that faces along `outward` is open.
    pub(crate) fn is_open(&self, outward: Vec3) -> bool {
        self.open_sides[outward.abs().max_position()][usize::from(outward.element_sum() > 0.0)]
    }

    /// Whether any of it is viscous enough to show on its grid.
    pub fn is_viscous(&self) -> bool {
        let most =
            self.viscosities().into_iter().flat_map(|[fresh, set, _]| [fresh, set]).fold(0.0, f32::max);
        most * (self.cell / 9.81).sqrt() > NOTICEABLE
    }

    /// For each material: its viscosity in cells² a second when it is fresh and when it has set, and the share of the
    /// way that it goes in a second.
    #[doc(hidden)]
    pub fn viscosities(&self) -> Vec<[f32; 3]> {
        let of = |material: &Material| {
            let (set, seconds) = material.setting.unwrap_or((material.viscosity, f32::INFINITY));
            let [fresh, set] =
                [material.viscosity, set].map(|own| own / (self.density * self.cell * self.cell));
            let least = (1e-4 * fresh.max(set)).max(LEAST_VISCOSITY);
            [fresh.max(least), set.max(least), seconds.recip()]
        };
        self.materials.iter().map(of).collect()
    }

    /// Whether particles carry their source and their age, as the whole and the fraction of a last channel.
    #[doc(hidden)]
    pub fn is_tagged(&self) -> bool {
        self.materials.len() > 1 || self.materials.iter().any(|material| material.setting.is_some())
    }

    /// How many cells below and above a particle must exist.
    #[doc(hidden)]
    pub fn reach(&self) -> [f32; 2] {
        if self.surface_tension > 0.0 { [3.5, 3.5] } else { [0.5, 1.5] }
    }

    /// The volume that a particle stands for, in m³.
    pub fn particle_volume(&self) -> f64 {
        f64::from(self.domain().cell_volume() / self.particles_per_cell())
    }

    /// About how many particles the fills make.
    pub fn estimated_particles(&self) -> f64 {
        let filled = |fill: &Emitter| {
            let bounds = fill.shape.bounds().moved(fill.pose);
            f64::from(bounds.intersection(self.tank).volume()).min(fill.shape.mass().volume)
        };
        let volume = self.fills.iter().map(filled).sum::<f64>().min(f64::from(self.tank.volume()));
        volume / self.domain().spacing.as_dvec3().element_product() * f64::from(self.particles_per_cell())
    }

    /// About how many bytes the solver needs at the start.
    pub fn estimated_bytes(&self) -> u64 {
        let particles = self.estimated_particles();
        self.bytes(particles, TILE_CELLS * particles / f64::from(self.particles_per_cell()))
    }

    /// The same once it moves, and inflows have added so many m³.
    pub fn estimated_bytes_with(&self, added: f64) -> u64 {
        let particles = self.estimated_particles_with(added);
        // A shallow liquid has far more empty cells around it than a deep one.
        let extent = self.domain().extent.as_dvec3();
        let cells_around = |fill: &Emitter| {
            let bounds = fill.shape.bounds().moved(fill.pose);
            let size = (bounds.intersection(self.tank).size() / self.cell).as_dvec3().max(DVec3::ZERO);
            let solidity = (fill.shape.mass().volume / f64::from(bounds.volume())).min(1.0);
            solidity * (size + TILE_MARGIN).min(extent).element_product()
        };
        let around_fills = self.fills.iter().map(cells_around).sum::<f64>().min(extent.element_product());
        self.bytes(particles, around_fills.max(TILE_CELLS * particles / f64::from(self.particles_per_cell())))
    }

    /// About how large a checkpoint is once inflows have added so many m³.
    pub fn saved_bytes_with(&self, added: f64) -> u64 {
        let each = match self.particles {
            Some(_) => SAVED_BYTES_PER_PARTICLE,
            None if self.is_level_set() => SAVED_BYTES_PER_CELL / f64::from(self.particles_per_cell()),
            // Its channels and its id.
            None => 4.0 * (self.channels() + 1) as f64,
        };
        (each * self.estimated_particles_with(added)) as u64
    }

    fn estimated_particles_with(&self, added: f64) -> f64 {
        let at_start = self.estimated_particles();
        let full =
            if self.has_tank() { f64::from(self.tank.volume()) / self.particle_volume() } else { f64::MAX };
        (at_start + added / self.particle_volume()).min(full).max(at_start)
    }

    /// Refuses a grid that is too coarse, too fine, or that needs more than `budget` bytes.
    pub fn check(&self, budget: u64) -> Result<(), Error> {
        let domain = self.domain();
        let counts = if domain.is_flat() { domain.extent.with_z(FEWEST_CELLS) } else { domain.extent };
        let (name, each, most) =
            if self.particles.is_some() { ("spacing", 2.0, 120_000.0) } else { ("cell", 1.0, MOST_CELLS) };

        let invalid = |why: String| Err(Error::Invalid(Part::Liquid, why));
        if !(counts.x >= FEWEST_CELLS && counts.y >= FEWEST_CELLS) {
            return invalid(format!(
                "the tank must be at least {} {name}s wide and high. Use a smaller {name}",
                each * FEWEST_CELLS
            ));
        }
        let mut sources = self.fills.iter().chain(&self.inflows).map(|emitter| emitter.source).chain([0]);
        if self.materials.len() > Self::MOST_MATERIALS || sources.any(|source| source >= self.materials.len())
        {
            return invalid(format!(
                "a liquid has from 1 to {} materials, and each emitter one of those",
                Self::MOST_MATERIALS
            ));
        }
        if self.is_level_set() && self.is_tagged() {
            return invalid(
                "a level set holds one material, which does not set. Use another `transfer`".into(),
            );
        }
        match self.estimated_bytes() {
            needed if needed > budget => Err(Error::OutOfMemory { needed, budget }),
            _ if counts.max_element() > most => invalid(format!(
                "the tank is {:.0} {name}s long, and the limit is {}. Use a larger {name}",
                each * counts.max_element(),
                each * most
            )),
            _ => Ok(()),
        }
    }

    #[doc(hidden)]
    pub fn domain(&self) -> Domain {
        Domain::new(self.tank, self.cell, self.flat)
    }

    #[doc(hidden)]
    pub fn particles_per_cell(&self) -> f32 {
        super::particles::per_cell(&self.domain())
    }

    /// Position, velocity, for APIC the velocity's gradient, for the impulse its gradient part, and any tag.
    #[doc(hidden)]
    pub fn channels(&self) -> usize {
        usize::from(self.is_tagged())
            + match self.transfer {
                Transfer::Apic => 15,
                Transfer::Impulse { .. } => 9,
                _ => 6,
            }
    }

    #[doc(hidden)]
    pub fn afford(&self, particles: usize, cells: usize, budget: u64) -> Result<(), Error> {
        match self.bytes(particles as f64, cells as f64) {
            needed if needed > budget => Err(Error::OutOfMemory { needed, budget }),
            _ => Ok(()),
        }
    }

    /// Particles exist twice while they are sorted, and again in a checkpoint and a frame.
    pub(crate) fn bytes(&self, particles: f64, cells: f64) -> u64 {
        if self.particles.is_some() {
            return (particles * self.bytes_per_particle()) as u64;
        }
        let per_cell = BYTES_PER_CELL + VISCOUS_BYTES_PER_CELL * f64::from(self.is_viscous());
        (particles * (12.0 * self.channels() as f64 + 28.0) + cells * per_cell) as u64
    }
}
