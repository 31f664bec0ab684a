//! The particles as a playback frame.

use glam::{DVec3, IVec3, Vec3};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Solver;
use crate::error::Error;
use crate::frame::Frame;
use crate::liquid::pressure_map::PressureMap;
use crate::liquid::{LiquidFrame, Particles};
use crate::report::Report;
use crate::rigid::{Bodies, Wrench};

/// Exact sums over a liquid's particles, frozen or not, in SI units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Balance {
    pub mass: f64,
    pub frozen_mass: f64,
    pub momentum: DVec3,
    /// About the world's origin.
    pub angular_momentum: DVec3,
    pub kinetic_energy: f64,
    /// Only MPH stores any.
    pub compression_energy: f64,
    /// The mean of how far particles are over their rest density, as a share of it, over the frame's steps.
    pub density_error: f64,
}

impl Balance {
    /// Counts a point of `mass` too.
    pub fn add(&mut self, mass: f64, point: DVec3, velocity: DVec3) {
        self.mass += mass;
        self.momentum += mass * velocity;
        self.angular_momentum += mass * point.cross(velocity);
        self.kinetic_energy += 0.5 * mass * velocity.length_squared();
    }
}

impl Solver {
    /// Adds the liquid to a frame of the bodies, and returns its force on each.
    pub fn publish(&mut self, bodies: &Bodies, frame: &mut Frame) -> Result<&[Wrench], Error> {
        self.survey(bodies, &mut Report::default())?;
        frame.liquid = Some(std::sync::Arc::new(self.pack()) as _);
        frame.ledger = Some(self.state.ledger);
        frame.balance = Some(self.balance());
        let grips = self.state.grips.iter().step_by(self.state.grips.len().div_ceil(4096).max(1));
        frame.contacts.extend(grips.map(|grip| grip.contact(|point| self.scale.world(point))));
        Ok(&self.state.forces)
    }

    fn balance(&self) -> Balance {
        let cloud = &self.state.cloud;
        let mut balance = Balance::default();
        let unit = f64::from(self.scale.mass);
        let spacing = f64::from(self.scale.spacing);
        for (at, tag) in cloud.tags.iter().enumerate() {
            balance.compression_energy += f64::from(self.survey.excesses[at].max(0.0)).powi(2);
            let mass =
                unit * f64::from(self.stuffs[tag.source as usize].mass) * f64::from(tag.body().is_none());
            let velocity = cloud.velocities[at].truncate().as_dvec3() * spacing;
            let point = self.scale.origin.as_dvec3() + cloud.positions[at].truncate().as_dvec3() * spacing;
            balance.add(mass, point, velocity);
            balance.frozen_mass += mass * f64::from(tag.is_frozen());
        }
        balance.compression_energy *= 0.5 * f64::from(self.stiffness()) * unit * spacing * spacing;
        let [sum, steps] = self.state.errors;
        balance.density_error = if steps > 0.0 { sum / steps } else { self.survey.density_error.into() };
        balance
    }

    fn pack(&self) -> LiquidFrame {
        let cloud = &self.state.cloud;
        let scale = self.scale;
        let domain = self.domain_around(|| scale.bounds(&cloud.positions));
        let shift = scale.local(domain.origin).round();
        let size = domain.tile_size();
        let in_cells = |at: usize| {
            let cells = 0.5 * (cloud.positions[at].truncate() - shift);
            if scale.is_flat { cells.with_z(0.5) } else { cells }.clamp(Vec3::ZERO, domain.extent * 0.999_999)
        };
        let liquid = (0..cloud.count()).into_par_iter().filter(|&at| cloud.tags[at].body().is_none());
        let mut order: Vec<(IVec3, u32)> =
            liquid.map(|at| (in_cells(at).as_ivec3() / size, at as u32)).collect();
        order.par_sort_by_key(|(key, _)| (key.y, key.z, key.x));
        let tiles = || order.chunk_by(|a, b| a.0 == b.0);
        let counts: Vec<(IVec3, usize)> = tiles().map(|tile| (tile[0].0, tile.len())).collect();
        let within = |(key, at): (IVec3, u32)| in_cells(at as usize) - domain.corner(key);
        let particles =
            Particles::from_values(6 + usize::from(self.stuffs.len() > 1), &counts, |index, channel| {
                match channel {
                    0..3 => within(order[index])[channel],
                    3..6 => 0.5 * cloud.velocities[order[index].1 as usize][channel - 3],
                    _ => cloud.tags[order[index].1 as usize].source as f32,
                }
            });

        let mut pressures = Vec::new();
        for tile in tiles() {
            let mut cells = vec![(0.0, 0.0f32); size.element_product() as usize];
            for &(key, at) in tile {
                let cell = within((key, at)).as_ivec3().min(size - 1);
                let tag = cloud.tags[at as usize];
                let (sum, count) = &mut cells[cell.dot(IVec3::new(1, 8, 64)) as usize];
                *sum += 0.25 * (tag.pressure + tag.braking);
                *count += 1.0;
            }
            pressures.extend(cells.into_iter().map(|(sum, count)| sum / count.max(1.0)));
        }
        let keys: Vec<IVec3> = counts.iter().map(|(key, _)| *key).collect();
        let has_stepped = self.state.errors[1] > 0.0;
        let pressure = if has_stepped {
            PressureMap::new(&self.liquid, 1.0, &keys, &pressures)
        } else {
            Default::default()
        };
        let frozen = order.iter().map(|(_, at)| cloud.tags[*at as usize].is_frozen());
        let ids: Vec<u32> = order.iter().map(|(_, at)| cloud.tags[*at as usize].id).collect();
        LiquidFrame::new(domain, &particles, pressure)
            .with_ids(&ids)
            .without_grid(self.liquid.barrier_cell(), frozen)
    }
}
