//! The particles as a playback frame.

use std::sync::Arc;

use glam::{DVec3, IVec3, Vec3};
use rayon::prelude::*;

use super::ParticleSolver;
use super::cloud::Tag;
use super::solver::DensityErrors;
use crate::error::Error;
use crate::frame::{Balance, Contact, Layer};
use crate::markers::pressure_map::PressureMap;
use crate::markers::{HeldLiquid, LiquidFrame, Particles};
use crate::report::Report;
use crate::rigid::Bodies;
use crate::solver::Energy;

/// A frame shows at most this many of the contacts that the solver handles itself.
const MAX_CONTACTS: usize = 4096;
const CELLS_PER_SPACING: f32 = 0.5;
/// Positions are held within this share of the grid's extent, so that one on the far wall is still in the last cell.
const JUST_INSIDE: f32 = 0.999_999;

impl ParticleSolver {
    /// The particles, the ledger and the balance.
    pub fn layers(&mut self, bodies: &Bodies) -> Result<Vec<Layer>, Error> {
        self.update_neighbourhood(bodies, &mut Report::default())?;
        let liquid: Arc<dyn HeldLiquid> = Arc::new(self.pack());
        Ok(vec![Layer::typed(liquid), Layer::typed(self.state.ledger), Layer::typed(self.balance())])
    }

    /// An even sample of the contacts that the solver handles itself.
    pub fn shown_contacts(&self) -> impl Iterator<Item = Contact> {
        let stride = self.state.cached_contacts.len().div_ceil(MAX_CONTACTS).max(1);
        self.state
            .cached_contacts
            .iter()
            .step_by(stride)
            .map(|cached| cached.contact(|point| self.scale.world(point)))
    }

    pub(super) fn liquid_energy(&self) -> Energy {
        let cloud = &self.state.cloud;
        let spacing = f64::from(self.scale.spacing);
        let tensions = self.liquid.materials.iter().filter_map(|material| material.surface_tension);
        let mut energy = Energy {
            ledger: self.state.ledger,
            surface_tension: tensions.fold(self.liquid.surface_tension, f32::max),
            ..Energy::default()
        };
        let mut moment = DVec3::ZERO;
        for (index, tag) in cloud.tags.iter().enumerate().filter(|(_, tag)| tag.body().is_none()) {
            let mass = f64::from(self.scale.mass * self.materials[tag.source as usize].mass);
            energy.mass += mass;
            energy.kinetic += 0.5
                * mass
                * f64::from(cloud.velocities[index].truncate().length_squared())
                * spacing
                * spacing;
            moment += mass * cloud.positions[index].truncate().as_dvec3();
        }
        energy.centre = self.scale.origin.as_dvec3() + moment * spacing / energy.mass.max(f64::MIN_POSITIVE);
        energy
    }

    fn balance(&self) -> Balance {
        let cloud = &self.state.cloud;
        let mut balance = Balance::default();
        let latent = self.liquid.latent_heat / self.liquid.heat_capacity;
        let mass_unit = f64::from(self.scale.mass);
        let spacing = f64::from(self.scale.spacing);
        for (index, tag) in cloud.tags.iter().enumerate() {
            balance.compression_energy += f64::from(self.neighbourhood.excesses[index].max(0.0)).powi(2);
            if tag.body().is_some() {
                continue;
            }
            let mass = mass_unit * f64::from(self.materials[tag.source as usize].mass);
            let velocity = cloud.velocities[index].truncate().as_dvec3() * spacing;
            let point = self.scale.origin.as_dvec3() + cloud.positions[index].truncate().as_dvec3() * spacing;
            balance.add(mass, point, velocity);
            let changed = f64::from(tag.latent / latent.max(f32::MIN_POSITIVE));
            balance.frozen_mass += mass * if tag.is_frozen() { 1.0 - changed } else { changed };
        }
        balance.compression_energy *= 0.5
            * f64::from(self.pressure_law.map_or(0.0, |law| law.stiffness))
            * mass_unit
            * spacing
            * spacing;
        let DensityErrors { sum, substeps } = self.state.density_errors;
        balance.density_error =
            if substeps > 0.0 { sum / substeps } else { self.neighbourhood.density_error.into() };
        balance
    }

    /// The liquid's particles on a grid whose cells are two spacings wide. Those that stand for bodies are left out.
    fn pack(&self) -> LiquidFrame {
        let cloud = &self.state.cloud;
        let scale = self.scale;
        let domain = self.domain_around(|| scale.bounds(&cloud.positions));
        let shift = scale.local(domain.origin).round();
        let size = domain.tile_size();
        let in_cells = |index: usize| {
            let cells = CELLS_PER_SPACING * (cloud.positions[index].truncate() - shift);
            let cells = if scale.is_flat { cells.with_z(0.5) } else { cells };
            cells.clamp(Vec3::ZERO, domain.extent * JUST_INSIDE)
        };
        let liquid = (0..cloud.count()).into_par_iter().filter(|&index| cloud.tags[index].body().is_none());
        let mut order: Vec<Sorted> = liquid
            .map(|index| Sorted { tile: in_cells(index).as_ivec3() / size, index: index as u32 })
            .collect();
        order.par_sort_by_key(|Sorted { tile, .. }| (tile.y, tile.z, tile.x));
        let tiles = || order.chunk_by(|a, b| a.tile == b.tile);
        let counts: Vec<(IVec3, usize)> = tiles().map(|run| (run[0].tile, run.len())).collect();
        let in_tile = |particle: &Sorted| in_cells(particle.index as usize) - domain.corner(particle.tile);
        let tag = |particle: &Sorted| &cloud.tags[particle.index as usize];
        // Position, velocity and, if there are several, the source.
        let channels = if self.materials.len() > 1 { 7 } else { 6 };
        let particles = Particles::from_values(channels, &counts, |place, channel| match channel {
            0..3 => in_tile(&order[place])[channel],
            3..6 => CELLS_PER_SPACING * cloud.velocities[order[place].index as usize][channel - 3],
            _ => tag(&order[place]).source as f32,
        });

        // A cell's pressure is the mean of its particles'. Pressure over density is a length squared over a time squared.
        let mut pressures = Vec::new();
        for run in tiles() {
            let mut cells = vec![(0.0, 0.0f32); size.element_product() as usize];
            for particle in run {
                let cell = in_tile(particle).as_ivec3().min(size - 1);
                let (sum, count) = &mut cells[(cell.x + size.x * (cell.y + size.y * cell.z)) as usize];
                *sum += CELLS_PER_SPACING
                    * CELLS_PER_SPACING
                    * (tag(particle).pressure + self.surface_head(particle.index as usize));
                *count += 1.0;
            }
            pressures.extend(cells.into_iter().map(|(sum, count)| sum / count.max(1.0)));
        }
        let keys: Vec<IVec3> = counts.iter().map(|(key, _)| *key).collect();
        let pressure = if self.state.density_errors.substeps > 0.0 {
            PressureMap::new(&self.liquid.lattice(), self.liquid.density, 1.0, &keys, &pressures)
        } else {
            PressureMap::default()
        };

        let tags = order.iter().map(tag);
        let ids: Vec<u32> = tags.clone().map(|tag| tag.id).collect();
        let frame = LiquidFrame::new(domain, &particles, pressure)
            .with_ids(&ids)
            .without_grid(self.liquid.wall_cell(), tags.clone().map(Tag::is_frozen))
            .with_thin_walls(self.solids.walls.has_thin());
        let has_heat = self.liquid.changes.iter().any(|change| change.start.temperature.is_some());
        if has_heat { frame.with_temperatures(tags.map(|tag| tag.temperature).collect()) } else { frame }
    }
}

/// A particle in a frame's order.
struct Sorted {
    /// The key of the tile that it is in.
    tile: IVec3,
    /// Its place in the solver's arrays.
    index: u32,
}
