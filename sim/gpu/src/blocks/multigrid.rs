//! The levels of a multigrid hierarchy, and its V-cycle.

use flotsam_sim::Error;
use flotsam_sim::device::constants::{FIRST_RELAXATION, SECOND_RELAXATION};

use super::tiles::{Keys, Tiles};
use crate::runtime::{Bindings, Buffer, Work};

/// A grid's matrix, and room to relax on it.
pub(crate) struct Level {
    /// The caller writes the finest level's off-diagonals.
    pub matrix: Buffer,
    /// What the diagonal has beyond the sum of the off-diagonals.
    pub extra_diagonal: Buffer,
    pub solution: Buffer,
    spare: Buffer,
}

impl Level {
    fn new(work: &Work) -> Result<Self, Error> {
        let array = |stride| work.array("the pressure's equations", stride);
        Ok(Self { matrix: array(16)?, extra_diagonal: array(4)?, solution: array(4)?, spare: array(4)? })
    }

    fn fit(&mut self, cells: usize) -> Result<(), Error> {
        [&mut self.matrix, &mut self.extra_diagonal, &mut self.solution, &mut self.spare]
            .into_iter()
            .try_for_each(|buffer| buffer.fit(cells))
    }

    fn bindings(&self, tiles: &Tiles) -> Bindings {
        [tiles.bindings(), bind![matrix: self.matrix, extra_diagonal: self.extra_diagonal]].concat()
    }
}

struct Coarse {
    tiles: Tiles,
    level: Level,
    rhs: Buffer,
}

pub(crate) struct Multigrid {
    pub finest: Level,
    coarser: Vec<Coarse>,
    /// How many of the coarser levels are in use.
    depth: usize,
}

impl Multigrid {
    pub fn new(work: &Work) -> Result<Self, Error> {
        Ok(Self { finest: Level::new(work)?, coarser: Vec::new(), depth: 0 })
    }

    /// The coarser levels that shrink `keys` to two cells.
    pub fn depth_for(keys: Keys) -> usize {
        let span = 8 * keys.size().max_element() as usize;
        std::iter::successors(Some(span), |span| Some(span.div_ceil(2))).take_while(|&span| span > 2).count()
    }

    /// Builds `depth` coarser grids under `tiles`, which lie within `keys`.
    pub fn arrange(
        &mut self,
        work: &mut Work,
        tiles: &Tiles,
        mut keys: Keys,
        depth: usize,
    ) -> Result<(), Error> {
        self.finest.fit(tiles.cells_for(tiles.capacity()))?;
        while self.coarser.len() < depth {
            let rhs = work.array("the pressure's equations", 4)?;
            self.coarser.push(Coarse {
                tiles: Tiles::new(work, tiles.depth())?,
                level: Level::new(work)?,
                rhs,
            });
        }
        self.depth = depth;
        let mut finer = tiles;
        for coarse in &mut self.coarser[..depth] {
            keys = coarse.tiles.coarsen(work, finer, keys)?;
            let cells = coarse.tiles.cells_for(coarse.tiles.capacity());
            coarse.level.fit(cells)?;
            coarse.rhs.fit(cells)?;
            finer = &coarse.tiles;
        }
        Ok(())
    }

    /// Derives every level's matrix from the finest one's off-diagonals and extra diagonal.
    pub fn coarsen(&self, work: &mut Work, tiles: &Tiles) {
        let mut finer = tiles;
        let mut fine = self.finest.bindings(tiles);
        work.run("multigrid.sum_diagonal", tiles.each_cell(), &[&fine]);
        for Coarse { tiles, level, .. } in &self.coarser[..self.depth] {
            let bindings = level.bindings(tiles);
            work.run(
                "multigrid.clear_level",
                tiles.each_cell(),
                &[&bind![result: level.extra_diagonal], &bindings],
            );
            work.run(
                "multigrid.coarsen",
                finer.each_tile(),
                &[&bind![coarse_matrix: level.matrix, coarse: level.extra_diagonal], &fine],
            );
            work.run("multigrid.sum_diagonal", tiles.each_cell(), &[&bindings]);
            finer = tiles;
            fine = bindings;
        }
    }

    /// Sets the finest level's `solution` to an approximate inverse of the matrix times `rhs`.
    pub fn cycle(&self, work: &mut Work, tiles: &Tiles, rhs: &Buffer) {
        cycle(work, tiles, &self.finest, rhs, &self.coarser[..self.depth]);
    }
}

fn cycle(work: &mut Work, tiles: &Tiles, level: &Level, rhs: &Buffer, coarser: &[Coarse]) {
    let Level { solution, spare, .. } = level;
    let bindings = [level.bindings(tiles), bind![rhs: rhs, result: solution, operand: solution]].concat();
    work.run("multigrid.relax_from_zero", tiles.each_cell(), &[&bindings]);
    if let Some((coarse, rest)) = coarser.split_first() {
        work.run("multigrid.restrict_residual", tiles.each_tile(), &[&bind![coarse: coarse.rhs], &bindings]);
        cycle(work, &coarse.tiles, &coarse.level, &coarse.rhs, rest);
        work.run(
            "multigrid.add_correction",
            tiles.each_cell(),
            &[&bind![coarse: coarse.level.solution], &bindings],
        );
    }
    work.run(
        "multigrid.relax",
        tiles.each_cell(),
        &[&bind![weight: SECOND_RELAXATION, result: spare], &bindings],
    );
    work.run(
        "multigrid.relax",
        tiles.each_cell(),
        &[&bind![weight: FIRST_RELAXATION, operand: spare], &bindings],
    );
}
