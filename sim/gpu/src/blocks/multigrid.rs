//! The levels of a multigrid hierarchy, and its V-cycle. The coarsest levels are the [`Bottom`].

use flotsam_sim::Error;
use flotsam_sim::device::constants::{FIRST_RELAXATION, SECOND_RELAXATION};

use super::bottom::{Bottom, CellBox};
use super::tiles::{Keys, Tiles};
use crate::runtime::{Bindings, Buffer, Work};

/// A grid's matrix, and room to relax on it.
pub(crate) struct Level {
    /// The caller writes the finest level's off-diagonals.
    pub matrix: Buffer,
    /// What the diagonal has beyond the sum of the off-diagonals.
    pub extra_diagonal: Buffer,
    pub rhs: Buffer,
    pub solution: Buffer,
    spare: Buffer,
}

impl Level {
    pub fn new(work: &Work) -> Result<Self, Error> {
        let array = |stride| work.array("the pressure's equations", stride);
        Ok(Self {
            matrix: array(16)?,
            extra_diagonal: array(4)?,
            rhs: array(4)?,
            solution: array(4)?,
            spare: array(4)?,
        })
    }

    pub fn fit(&mut self, cells: usize) -> Result<(), Error> {
        [&mut self.matrix, &mut self.extra_diagonal, &mut self.rhs, &mut self.solution, &mut self.spare]
            .into_iter()
            .try_for_each(|buffer| buffer.fit(cells))
    }

    pub fn bindings(&self) -> Bindings {
        bind![
            matrix: self.matrix, extra_diagonal: self.extra_diagonal, rhs: self.rhs, result: self.solution,
            operand: self.solution,
        ]
    }
}

struct Coarse {
    tiles: Tiles,
    level: Level,
}

/// A level on tiles, with what its kernels need of the next coarser one.
struct Rung<'a> {
    tiles: &'a Tiles,
    level: &'a Level,
    coarse: &'a Level,
    bindings: Bindings,
}

pub(crate) struct Multigrid {
    pub finest: Level,
    coarser: Vec<Coarse>,
    /// How many of the coarser levels are in use.
    depth: usize,
    bottom: Bottom,
}

impl Multigrid {
    pub fn new(work: &Work) -> Result<Self, Error> {
        Ok(Self { finest: Level::new(work)?, coarser: Vec::new(), depth: 0, bottom: Bottom::new(work)? })
    }

    /// Builds the coarser grids under `tiles`, which lie within `keys`.
    pub fn arrange(&mut self, work: &mut Work, tiles: &Tiles, mut keys: Keys) -> Result<(), Error> {
        self.finest.fit(tiles.cells_for(tiles.capacity()))?;
        self.depth = 0;
        while !self.bottom.fit_under(keys, tiles.depth()) {
            if self.depth == self.coarser.len() {
                self.coarser
                    .push(Coarse { tiles: Tiles::new(work, tiles.depth())?, level: Level::new(work)? });
            }
            let (above, below) = self.coarser.split_at_mut(self.depth);
            let coarse = &mut below[0];
            keys = keys.halved();
            coarse.tiles.coarsen(work, above.last().map_or(tiles, |finer| &finer.tiles), keys)?;
            coarse.level.fit(coarse.tiles.cells_for(coarse.tiles.capacity()))?;
            self.depth += 1;
        }
        Ok(())
    }

    /// From the finest down.
    fn rungs<'a>(&'a self, tiles: &'a Tiles) -> Vec<Rung<'a>> {
        let coarser = &self.coarser[..self.depth];
        let levels = coarser.iter().map(|coarse| (&coarse.tiles, &coarse.level));
        let rung = |(index, (tiles, level)): (usize, (&'a Tiles, &'a Level))| {
            let (coarse, coarse_box) = match coarser.get(index) {
                Some(coarse) => (&coarse.level, CellBox::default()),
                None => (&self.bottom.level, self.bottom.top()),
            };
            let bindings = [tiles.bindings(), level.bindings(), bind![coarse_box: coarse_box]].concat();
            Rung { tiles, level, coarse, bindings }
        };
        [(tiles, &self.finest)].into_iter().chain(levels).enumerate().map(rung).collect()
    }

    /// Derives every level's matrix from the finest one's off-diagonals and extra diagonal.
    pub fn coarsen(&self, work: &mut Work, tiles: &Tiles) {
        let rungs = self.rungs(tiles);
        for Rung { tiles, level, bindings, .. } in &rungs[1..] {
            let extra = bind![result: level.extra_diagonal];
            work.run("multigrid.clear_level", tiles.each_cell(), &[&extra, bindings]);
        }
        self.bottom.clear(work);
        for Rung { tiles, coarse, bindings, .. } in &rungs {
            let coarse = bind![coarse_matrix: coarse.matrix, coarse: coarse.extra_diagonal];
            work.run("multigrid.coarsen", tiles.each_tile(), &[&coarse, bindings]);
        }
        self.bottom.coarsen(work);
    }

    /// Sets the finest level's `solution` to an approximate inverse of the matrix times its `rhs`.
    pub fn cycle(&self, work: &mut Work, tiles: &Tiles) {
        let rungs = self.rungs(tiles);
        for Rung { tiles, coarse, bindings, .. } in &rungs {
            work.run("multigrid.relax_from_zero", tiles.each_cell(), &[bindings]);
            work.run(
                "multigrid.restrict_residual",
                tiles.each_tile(),
                &[&bind![coarse: coarse.rhs], bindings],
            );
        }
        self.bottom.cycle(work);
        for Rung { tiles, level, coarse, bindings } in rungs.iter().rev() {
            let first = bind![weight: SECOND_RELAXATION, coarse: coarse.solution, result: level.spare];
            work.run("multigrid.correct_and_relax", tiles.each_cell(), &[&first, bindings]);
            let second = bind![weight: FIRST_RELAXATION, operand: level.spare];
            work.run("multigrid.relax", tiles.each_cell(), &[&second, bindings]);
        }
    }
}
