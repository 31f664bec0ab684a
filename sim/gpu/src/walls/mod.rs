//! Thin walls in a liquid's step. The host finds the faces that they part, which are few, and the device does the rest.

use std::sync::atomic::AtomicBool;

use flotsam_sim::device::{self, AirPlan, AttachedLiquid, Obstacle, WallLister, WallReading};
use flotsam_sim::{Error, Stage};
use glam::{IVec3, Vec3};

use crate::blocks::tiles::Keys;
use crate::liquid::stages::Stages;
use crate::runtime::{Bindings, Buffer, Launch, Work};

/// The parts of a cell's word; see `parted.wgsl`.
const TOUCHED: u32 = 64;
const ANCHOR_SHIFT: u32 = 8;
const PLACE_SHIFT: u32 = 10;
const MAX_ANCHORS: usize = (1 << (PLACE_SHIFT - ANCHOR_SHIFT)) - 1;
const MAX_SIDES: usize = 1 << (u32::BITS - PLACE_SHIFT);

shared_struct! {
    WallCell in "parting" { place: IVec3, word: u32 }
}

shared_struct! {
    Side in "parted" {
        normal: Vec3, distance: f32,
        obstacle: u32, gap: f32, is_film: u32, area: f32,
        travel: Vec3, slip: f32,
    }
}

shared_struct! {
    Reading in "parting" { cell: u32, is_wet: u32, attached: f32, vacancy: f32 }
}

pub(crate) struct Walls {
    lister: WallLister,
    cells: Buffer,
    sides: Buffer,
    readings: Buffer,
    sidings: Buffer,
    cell_count: usize,
    /// By place in `sides`: the cell and its side, or `None` for an anchor.
    listed: Vec<Option<(IVec3, device::Side)>>,
}

impl Walls {
    pub fn new(work: &Work) -> Result<Self, Error> {
        let array = |stride| work.array("the thin walls", stride);
        Ok(Self {
            lister: WallLister::default(),
            cells: array(size_of::<WallCell>())?,
            sides: array(size_of::<Side>())?,
            readings: array(size_of::<Reading>())?,
            sidings: array(size_of::<[u32; 2]>())?,
            cell_count: 0,
            listed: Vec::new(),
        })
    }

    /// Whether any comes near the tiles that were last parted.
    pub fn are_near(&self) -> bool {
        self.cell_count > 0
    }

    pub fn bindings(&self) -> Bindings {
        bind![sides: self.sides, sidings: self.sidings, has_sidings: u32::from(self.are_near())]
    }
}

impl Stages {
    /// Sends the device the cells that thin walls part within `keys`.
    pub fn list_walls(&mut self, Keys(first, last): Keys, obstacles: &[Obstacle]) -> Result<(), Error> {
        let Walls { lister, listed, .. } = &mut self.walls;
        let mut cells = Vec::new();
        let mut sides = Vec::new();
        listed.clear();
        lister.visit(&self.domain, (first, last), obstacles, |cell| {
            let anchors = &cell.anchors[..cell.anchors.len().min(MAX_ANCHORS)];
            let sets = u32::from(cell.closed) | (u32::from(cell.is_touched) * TOUCHED);
            let word = sets | (anchors.len() as u32) << ANCHOR_SHIFT | (sides.len() as u32) << PLACE_SHIFT;
            cells.push(WallCell { place: cell.place, word });
            for &side @ device::Side { normal, distance, obstacle, gap, is_film, .. } in cell.sides {
                let obstacle = obstacle as u32;
                sides.push(Side {
                    normal,
                    distance,
                    obstacle,
                    gap,
                    is_film: is_film.into(),
                    ..Side::default()
                });
                listed.push(Some((cell.place, side)));
            }
            for &(obstacle, anchor) in anchors {
                sides.push(Side { normal: anchor, obstacle: obstacle as u32, ..Side::default() });
                listed.push(None);
            }
        });
        if sides.len() >= MAX_SIDES {
            return Err(Error::Device("thin walls close more faces than a GPU can work on".into()));
        }
        self.walls.cell_count = cells.len();
        if self.walls.are_near() {
            self.walls.cells.fit(cells.len())?;
            self.walls.sides.fit(sides.len())?;
            self.walls.sidings.fit(self.particles.capacity())?;
            self.work.upload(&self.walls.cells, 0, &cells);
            self.work.upload(&self.walls.sides, 0, &sides);
        }
        Ok(())
    }

    /// Runs kernels on every cell, if any thin wall is near.
    pub fn at_walls(&mut self, kernels: &[&'static str], bindings: &Bindings) {
        if self.walls.are_near() {
            self.on_cells(kernels, bindings);
        }
    }

    /// Closes the faces in cells that solids have been cut out of.
    pub fn part_cells(&mut self) {
        let count = self.walls.cell_count;
        let list = bind![wall_cells: self.walls.cells, wall_cell_count: count as u32];
        self.work.run("parting.mark", Launch::items(count), &[&list, &self.bindings()]);
        let openings = bind![closed_openings: self.fields.openings];
        self.at_walls(&["parting.measure_sides", "parting.close_faces"], &openings);
    }

    /// Adds the particles near thin walls to the grid. The flow's buffers are free until it is solved.
    pub fn add_sided_particles(&mut self) {
        let sums = bind![coarse_sums: self.fields.flow, fine_sums: self.fields.spare_flow];
        self.at_walls(&["sided_sums.clear", "sided_sums.scatter", "sided_sums.add_to_grid"], &sums);
    }

    /// Waits for the liquid that moves with the walls.
    pub fn read_attached(
        &mut self,
        obstacles: &[Obstacle],
        air: &AirPlan,
        cancel: &AtomicBool,
    ) -> Result<Vec<AttachedLiquid>, Error> {
        let count = self.walls.listed.len();
        if count == 0 {
            return Ok(Vec::new());
        }
        self.work.begin(Stage::CutCells.name());
        self.walls.readings.fit(count)?;
        self.work.upload(&self.walls.readings, 0, &vec![Reading::default(); count]);
        self.on_cells(&["parting.read_sides"], &bind![readings: self.walls.readings]);
        let (received, _) = self.work.wait(&[(&self.walls.readings, 0..count)], cancel)?;
        // The host numbers cells without the void.
        let void = self.tiles.cells_for(0) as u32;
        let attached = |(listed, reading): (&Option<(IVec3, device::Side)>, Reading)| {
            let (place, side) = listed.as_ref()?;
            let reading = WallReading {
                attached: reading.attached,
                vacancy: reading.vacancy,
                is_wet: reading.is_wet != 0,
                meets_air: air.separable.binary_search(&reading.cell.checked_sub(void)?).is_ok(),
            };
            AttachedLiquid::at_wall(*place, side, reading, obstacles)
        };
        Ok(self.walls.listed.iter().zip(received.items(0)).filter_map(attached).collect())
    }

    /// Runs a kernel on each of `count` particles.
    pub fn on_particles(&mut self, kernel: &'static str, count: usize) {
        let bindings = bind![particle_count: count as u32, source: self.fields.flow];
        self.work.run(kernel, Launch::items(count), &[&bindings, &self.bindings()]);
    }
}
