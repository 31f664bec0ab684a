//! The air's part in a step: what the host is told of the cells, and what it decides.

use std::sync::atomic::AtomicBool;

use bytemuck::{Pod, Zeroable};
use flotsam_sim::device::{AirPlan, GridCells, TileCells};
use flotsam_sim::{Error, Stage};
use glam::{IVec3, Vec3};

use super::stages::Stages;
use crate::runtime::{Bindings, Buffer, Launch, Work};

/// The volume fraction that marks a pocket's cells.
const TRAPPED: f32 = -1.0;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct PackedTile {
    key: [i32; 4],
    cells: TileCells,
}

/// Some cells on the device.
pub(crate) struct CellList {
    buffer: Buffer,
    pub count: usize,
}

impl CellList {
    fn new(work: &Work) -> Result<Self, Error> {
        Ok(Self { buffer: work.array("the air", 4)?, count: 0 })
    }

    fn set(&mut self, work: &mut Work, cells: &[u32]) -> Result<(), Error> {
        self.count = cells.len();
        if !cells.is_empty() {
            self.buffer.fit(cells.len())?;
            work.upload(&self.buffer, 0, cells);
        }
        Ok(())
    }

    pub fn run(&self, work: &mut Work, kernel: &'static str, bindings: &[&Bindings]) {
        let list = bind![listed: self.buffer, listed_count: self.count as u32];
        work.run(kernel, Launch::items(self.count), &[&[&list], bindings].concat());
    }
}

pub(crate) struct AirBuffers {
    packed_tiles: Buffer,
    scratch: CellList,
    pub separable: CellList,
    /// A cell of each pocket, and the volume that the pocket lacks.
    first_cells: CellList,
    shortfalls: Buffer,
    /// How many separable cells the last pass has held or let go.
    changes: Buffer,
}

impl AirBuffers {
    pub fn new(work: &Work) -> Result<Self, Error> {
        Ok(Self {
            packed_tiles: work.array("the air", size_of::<PackedTile>())?,
            scratch: CellList::new(work)?,
            separable: CellList::new(work)?,
            first_cells: CellList::new(work)?,
            shortfalls: work.array("the air", 4)?,
            changes: work.array("the air", 4)?,
        })
    }
}

impl Stages {
    /// Waits for the kinds of the cells of the grid's `count` tiles.
    pub fn read_cells(&mut self, count: usize, cancel: &AtomicBool) -> Result<GridCells, Error> {
        self.work.begin(Stage::Air.name());
        self.air.packed_tiles.fit(count.max(1))?;
        self.on_cells(&["air.pack_cells"], &bind![packed_tiles: self.air.packed_tiles]);
        let (received, _) = self.work.wait(&[(&self.air.packed_tiles, 0..count)], cancel)?;
        let tiles: Vec<PackedTile> = received.items(0);
        Ok(GridCells {
            keys: tiles.iter().map(|tile| IVec3::from_slice(&tile.key)).collect(),
            tiles: tiles.iter().map(|tile| tile.cells).collect(),
        })
    }

    pub fn read_vacancies(&mut self, cells: &[u32], cancel: &AtomicBool) -> Result<Vec<f32>, Error> {
        let shared = self.bindings();
        self.air.scratch.set(&mut self.work, cells)?;
        self.air.scratch.run(&mut self.work, "air.read_vacancies", &[&shared]);
        Ok(self.work.wait(&[(&self.air.scratch.buffer, 0..cells.len())], cancel)?.0.items(0))
    }

    /// Waits for how much of the room around each point is liquid.
    pub fn sample_wetness(&mut self, sample_points: &[Vec3], cancel: &AtomicBool) -> Result<Vec<f32>, Error> {
        let points = sample_points.iter().map(|point| point.extend(0.0).to_array());
        self.sample_points.fit(sample_points.len())?;
        self.work.upload(&self.sample_points, 0, &points.collect::<Vec<_>>());
        let bindings = [
            bind![sample_points: self.sample_points, sample_count: sample_points.len() as u32],
            self.bindings(),
        ]
        .concat();
        self.work.run("occupancy.sample_wetness", Launch::items(sample_points.len()), &[&bindings]);
        let (received, _) = self.work.wait(&[(&self.sample_points, 0..sample_points.len())], cancel)?;
        Ok(received.items::<[f32; 4]>(0).iter().map(|sample| sample[3]).collect())
    }

    fn set_fractions(&mut self, cells: &[u32], fraction: f32) -> Result<(), Error> {
        let shared = self.bindings();
        self.air.scratch.set(&mut self.work, cells)?;
        self.air.scratch.run(&mut self.work, "air.set_fractions", &[&bind![new_fraction: fraction], &shared]);
        Ok(())
    }

    pub fn fill_voids(&mut self, plan: &AirPlan) -> Result<(), Error> {
        self.set_fractions(&plan.voids, 1.0)
    }

    /// Makes each pocket one unknown of the solves. The pockets' volume fractions are lost, so the faces come first.
    pub fn trap_air(&mut self, plan: &AirPlan) -> Result<(), Error> {
        let pockets: Vec<&[u32]> = plan.pockets.iter().map(|pocket| &pocket.cells[..]).collect();
        self.set_fractions(&pockets.concat(), TRAPPED)?;
        self.poisson.tie(&mut self.work, &pockets)?;
        self.air.separable.set(&mut self.work, &plan.separable)?;
        self.air
            .first_cells
            .set(&mut self.work, &pockets.iter().map(|cells| cells[0]).collect::<Vec<_>>())?;
        if !pockets.is_empty() {
            let shortfalls: Vec<f32> = plan.pockets.iter().map(|pocket| pocket.shortfall).collect();
            self.air.shortfalls.fit(shortfalls.len())?;
            self.work.upload(&self.air.shortfalls, 0, &shortfalls);
        }
        Ok(())
    }

    /// Marks where the last solve has the liquid part from walls. Waits, and returns whether that needs another solve.
    pub fn find_separated(&mut self, were_held: bool, cancel: &AtomicBool) -> Result<bool, Error> {
        self.air.changes.fit(1)?;
        self.work.upload(&self.air.changes, 0, &[0u32]);
        let bindings =
            [bind![changes: self.air.changes, were_held: u32::from(were_held)], self.bindings()].concat();
        self.air.separable.run(&mut self.work, "air.find_separated", &[&bindings]);
        let (received, has_halted) = self.work.wait(&[(&self.air.changes, 0..1)], cancel)?;
        Ok(!has_halted && received.first::<u32>(0) > 0)
    }

    /// Adds the volume that each pocket has lost to the volume correction's right side.
    pub fn add_shortfalls(&mut self) {
        let bindings = [bind![shortfalls: self.air.shortfalls], self.bindings()].concat();
        self.air.first_cells.run(&mut self.work, "air.add_shortfalls", &[&bindings]);
    }
}
