//! The cells that moving bodies hand over to the gas.
//!
//! A cell that a body uncovers holds nothing, and one whose centre a thin wall has crossed holds the other side's smoke.
//! Each takes the mean of the neighbours that it now opens onto.

use glam::IVec3;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::flow::Flow;
use super::kernels::{Kernels, Stamp};
use super::lattice::Kind;
use super::solids::Solids;
use crate::cut_cells::Obstacle;
use crate::error::Error;
use crate::geometry::Pose;

/// In cells: the deepest layer that is handed over in one step.
const DEEPEST: usize = 4;

/// Where the solids were when they last moved.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Footprint {
    /// By body.
    poses: Vec<Option<Pose>>,
    solid: Vec<IVec3>,
    /// By body: the cells on both sides of its thin walls.
    parted: Vec<Vec<IVec3>>,
}

fn poses(solids: &Solids) -> Vec<Option<Pose>> {
    solids.obstacles.iter().map(|obstacle| Some(obstacle.as_ref()?.placement?.pose)).collect()
}

impl Footprint {
    pub fn of(solids: &Solids) -> Self {
        let parted = |body: usize| {
            let obstacle = solids.obstacles[body].as_ref()?;
            obstacle.thin_walls(Pose::IDENTITY)?;
            Some(obstacle.cuts.iter().flat_map(|cut| [cut.cell, cut.cell - IVec3::AXES[cut.axis]]).collect())
        };
        Self {
            poses: poses(solids),
            solid: solids.solid_cells.iter().map(|stamp| solids.lattice.cell_at(stamp.index)).collect(),
            parted: (0..solids.obstacles.len()).map(|body| parted(body).unwrap_or_default()).collect(),
        }
    }

    /// For a grid whose first cell has moved on by some `cells`.
    pub fn shift(&mut self, cells: IVec3) {
        self.solid.iter_mut().chain(self.parted.iter_mut().flatten()).for_each(|cell| *cell -= cells);
    }

    /// A body's thin walls where the `solids` have them, with their motion from here.
    pub fn walls_since(&self, solids: &Solids, body: usize) -> Option<Obstacle> {
        let obstacle = solids.obstacles[body].as_ref()?;
        let pose = obstacle.placement?.pose;
        let rigid_motion = pose.after(self.poses[body]?.inverse());
        Some(Obstacle { rigid_motion, ..obstacle.thin_walls(pose)? })
    }

    /// The indices of the cells that are handed over on the way to the `next` footprint, which is that of the `solids`.
    fn handed_over(&self, next: &Self, solids: &Solids) -> Vec<u32> {
        let mut cells = self.solid.clone();
        for body in (0..self.poses.len()).filter(|&body| self.poses[body] != next.poses[body]) {
            if let Some(walls) = self.walls_since(solids, body) {
                let beside = self.parted[body].iter().chain(&next.parted[body]);
                cells.extend(beside.filter(|&&cell| walls.has_passed_over(&solids.domain, cell)));
            }
        }
        let lattice = &solids.lattice;
        let in_box = cells.into_iter().filter(|&cell| lattice.contains(cell));
        let mut indices: Vec<u32> = in_box.map(|cell| lattice.index(cell) as u32).collect();
        indices.retain(|&index| !solids.is_solid(index));
        indices.sort_unstable();
        indices.dedup();
        indices
    }
}

/// For each of the sorted `cells`, the nearest others that gas can reach from it.
fn donors(solids: &Solids, cells: &[u32]) -> Vec<Vec<u32>> {
    let lattice = &solids.lattice;
    let neighbours = |index: u32| {
        let cell = lattice.cell_at(index);
        lattice.axes().flat_map(|axis| [(axis, -1), (axis, 1)]).filter_map(move |(axis, way)| {
            let next = cell + way * IVec3::AXES[axis];
            let is_open = || solids.cut_at(cell.max(next), axis).is_none_or(|cut| cut.open > 0.0);
            (lattice.contains(next) && is_open()).then(|| lattice.index(next) as u32)
        })
    };
    let mut known = FxHashMap::<u32, Vec<u32>>::default();
    for _ in 0..DEEPEST {
        let through = |next: u32| match cells.binary_search(&next) {
            Ok(_) => known.get(&next).cloned().unwrap_or_default(),
            Err(_) => vec![next],
        };
        let waiting = cells.iter().filter(|cell| !known.contains_key(cell));
        let layer: Vec<(u32, Vec<u32>)> =
            waiting.map(|&cell| (cell, neighbours(cell).flat_map(through).collect())).collect();
        known.extend(layer.into_iter().filter(|(_, donors)| !donors.is_empty()));
    }
    cells.iter().map(|cell| known.remove(cell).unwrap_or_default()).collect()
}

impl<K: Kernels> Flow<K> {
    /// Refills the cells that the solids have handed over since the last step, and clears those that they have taken.
    pub fn follow_solids(&mut self) -> Result<(), Error> {
        let Self { kernels, solids, footprint, scalars, .. } = self;
        let deforms = solids.obstacles.iter().flatten().any(|obstacle| obstacle.morphing.is_some());
        self.do_solids_move = deforms || solids.has_liquid || poses(solids) != footprint.poses;
        if !self.do_solids_move {
            return Ok(());
        }
        let next = Footprint::of(solids);
        let cells = footprint.handed_over(&next, solids);
        *footprint = next;
        let donors = donors(solids, &cells);
        for (_, field) in scalars {
            let mut values = kernels.gather(field, &donors.concat())?.into_iter();
            let refill = |(&index, donors): (&u32, &Vec<u32>)| {
                let sum: f32 = values.by_ref().take(donors.len()).sum();
                Stamp { index, keep: 0.0, add: sum / donors.len().max(1) as f32 }
            };
            kernels.stamp(field, &cells.iter().zip(&donors).map(refill).collect::<Vec<_>>());
            kernels.stamp(field, &solids.solid_cells);
            kernels.fill_ghosts(field, Kind::Scalar);
        }
        Ok(())
    }
}
