//! What emitters need to know of a liquid, whichever solver it has.

use glam::{IVec3, Vec3};

use super::{Emitter, Material};
use crate::error::{Error, Part};
use crate::geometry::Bounds;
use crate::grid::Domain;
use crate::tank::CarriedTank;

/// Along the width and the height of a tank.
const FEWEST_CELLS: f32 = 3.0;

/// A particle that has yet to join the others. Its position is relative to its tile.
#[derive(Clone, Copy)]
pub struct SpawnedParticle {
    pub position: Vec3,
    pub velocity: Vec3,
    pub source: u8,
}

/// A tile's key, and the new particles in it.
pub type SpawnedParticles = (IVec3, Vec<SpawnedParticle>);

/// The bytes that a solver takes.
#[derive(Clone, Copy)]
pub(crate) struct MemoryCost {
    pub per_particle: f64,
    pub per_cell: f64,
}

impl MemoryCost {
    pub fn bytes(self, particles: f64, cells: f64) -> u64 {
        (particles * self.per_particle + cells * self.per_cell) as u64
    }

    pub fn afford(self, particles: usize, cells: usize, budget: u64) -> Result<(), Error> {
        match self.bytes(particles as f64, cells as f64) {
            needed if needed > budget => Err(Error::OutOfMemory { needed, budget }),
            _ => Ok(()),
        }
    }
}

/// The lattice that a liquid's particles are born on, and the emitters that bear them.
pub(crate) struct Seeding<'a> {
    pub domain: Domain,
    pub tank: Bounds,
    /// Whether the tank holds the liquid in, and does not just bound its fills.
    pub has_walls: bool,
    /// If a body carries the tank, the lattice goes on beyond that.
    pub carried: Option<CarriedTank>,
    /// Whether no grid will carry the particles, so that they must start evenly spaced and clear of the bodies.
    pub is_gridless: bool,
    pub seed: u32,
    pub fills: &'a [Emitter],
    pub inflows: &'a [Emitter],
    pub memory: MemoryCost,
}

impl Seeding<'_> {
    /// About how many particles the fills make.
    pub fn filled_particles(&self) -> f64 {
        let filled = |fill: &Emitter| {
            let bounds = fill.shape.bounds().moved(fill.pose);
            f64::from(bounds.intersection(self.tank).volume()).min(fill.shape.mass().volume)
        };
        let volume = self.fills.iter().map(filled).sum::<f64>().min(f64::from(self.tank.volume()));
        volume / self.domain.spacing.as_dvec3().element_product()
            * f64::from(self.domain.particles_per_cell())
    }

    /// About how many there are once the inflows have added so many m³.
    pub fn particles_with(&self, added_volume: f64) -> f64 {
        let at_start = self.filled_particles();
        let each = self.domain.particle_volume();
        let full = if self.has_walls { f64::from(self.tank.volume()) / each } else { f64::MAX };
        (at_start + added_volume / each).min(full).max(at_start)
    }

    /// Refuses a tank that is too small. The user sets a `unit` of length, and a cell is `units_per_cell` of them.
    pub fn check_least_size(&self, unit: &str, units_per_cell: f32) -> Result<(), Error> {
        if self.domain.extent.x >= FEWEST_CELLS && self.domain.extent.y >= FEWEST_CELLS {
            return Ok(());
        }
        let fewest = units_per_cell * FEWEST_CELLS;
        let why = format!("the tank must be at least {fewest} {unit}s wide and high. Use a smaller {unit}");
        Err(Error::Invalid(Part::Fluid, why))
    }

    /// Refuses a tank that is over `most_cells` long.
    pub fn check_most_size(&self, unit: &str, units_per_cell: f32, most_cells: f32) -> Result<(), Error> {
        let longest = self.domain.extent.max_element();
        if longest <= most_cells {
            return Ok(());
        }
        let [length, limit] = [longest, most_cells].map(|cells| units_per_cell * cells);
        let why =
            format!("the tank is {length:.0} {unit}s long, and the limit is {limit}. Use a larger {unit}");
        Err(Error::Invalid(Part::Fluid, why))
    }

    pub fn check_materials(&self, materials: &[Material]) -> Result<(), Error> {
        let mut sources = self.fills.iter().chain(self.inflows).map(|emitter| emitter.source).chain([0]);
        if materials.len() <= Material::MOST && sources.all(|source| source < materials.len()) {
            return Ok(());
        }
        let why =
            format!("a liquid has from 1 to {} materials, and each emitter one of those", Material::MOST);
        Err(Error::Invalid(Part::Fluid, why))
    }
}
