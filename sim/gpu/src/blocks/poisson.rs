//! Multigrid-preconditioned conjugate gradients, with no read-back: the host records as many iterations
//! as it expects, and the device skips those that it does not need.

use flotsam_sim::Error;
use flotsam_sim::device::constants::JACOBI_WEIGHT;

use super::multigrid::Multigrid;
use super::tiles::{Keys, Tiles};
use crate::runtime::{Bindings, Buffer, Gate, Launch, Work};

const ITERATING: u32 = 0;
const CONVERGED: u32 = 1;

shared_struct! {
    Progress in "poisson" { state: u32, iterations: u32, energy: f32, goal: f32, kept: f32, length: f32 }
}

shared_struct! {
    Request in "poisson" { tolerance: f32, least_energy: f32, has_terms: u32 }
}

impl Progress {
    pub fn is_unfinished(&self) -> bool {
        self.state == ITERATING
    }

    pub fn has_converged(&self) -> bool {
        self.state == CONVERGED
    }
}

/// The parts of an iteration.
pub(crate) enum Phase {
    Measure,
    Turn,
    Multiply,
    Descend,
}

/// A dense part of the matrix, whose diagonal the rows hold, and any more unknowns.
pub(crate) trait Terms {
    /// `None` if the rows do not hold it.
    fn diagonal(&self) -> Option<&Buffer>;

    /// Calls `add_push` of `regions.wgsl` for each cell that has terms.
    fn push_on_regions(&self, work: &mut Work, regions: &Bindings);

    /// Sets `result` to the terms without their diagonal, times `operand`.
    fn apply(&self, work: &mut Work, operand: &Buffer, result: &Buffer);

    /// Does for its own unknowns what the solver has just done for the first.
    fn follow(&self, work: &mut Work, phase: Phase, solver: &Bindings);
}

/// An unknown field, and how the search for it went.
pub(crate) struct Solution {
    pub values: Buffer,
    /// Holds a [`Progress`].
    pub progress: Buffer,
}

impl Solution {
    pub fn new(work: &Work) -> Result<Self, Error> {
        Ok(Self {
            values: work.array("the pressures", 4)?,
            progress: work.array("the pressures", size_of::<Progress>())?,
        })
    }

    pub fn halt_if_unfinished(&self, work: &mut Work) {
        work.run("poisson.halt_if_unfinished", Launch::ONCE, &[&bind![progress: self.progress]]);
        work.refresh();
    }
}

pub(crate) struct Poisson {
    pub multigrid: Multigrid,
    /// What ties each cell to zero. The caller writes this, the finest matrix's links, and the right side.
    pub vents: Buffer,
    /// A solve uses it up.
    pub rhs: Buffer,
    /// A number for each layer of each tile.
    pub parts: Buffer,
    /// An error also counts as small once it is so beside this.
    pub least_energy: f32,
    labels: Buffer,
    regions: Buffer,
    direction: Buffer,
    product: Buffer,
}

impl Poisson {
    pub fn new(work: &Work) -> Result<Self, Error> {
        let array = |stride| work.array("the pressure's equations", stride);
        Ok(Self {
            multigrid: Multigrid::new(work)?,
            vents: array(4)?,
            rhs: array(4)?,
            parts: array(4)?,
            least_energy: 0.0,
            labels: array(4)?,
            regions: array(24)?,
            direction: array(4)?,
            product: array(4)?,
        })
    }

    /// Makes room for a solve on `tiles`, which lie within `keys`, with `depth` coarser levels.
    pub fn arrange(&mut self, work: &mut Work, tiles: &Tiles, keys: Keys, depth: usize) -> Result<(), Error> {
        let cells = tiles.cells_for(tiles.capacity());
        let Self { vents, rhs, labels, regions, direction, product, .. } = &mut *self;
        [vents, rhs, labels, regions, direction, product]
            .into_iter()
            .try_for_each(|buffer| buffer.fit(cells))?;
        self.parts.fit(cells / 64)?;
        self.multigrid.arrange(work, tiles, keys, depth)
    }

    fn bindings(&self, tiles: &Tiles, has_terms: bool) -> Bindings {
        let level = &self.multigrid.finest;
        let own = bind![
            matrix: level.matrix, anchors: level.anchors, guess: level.solution, vents: self.vents,
            residual: self.rhs, parts: self.parts, labels: self.labels, regions: self.regions,
            direction: self.direction, operand: self.direction, product: self.product,
            has_terms: u32::from(has_terms),
        ];
        [own, tiles.bindings()].concat()
    }

    /// Completes the matrix, and pins the regions whose pressure is fixed only up to a constant.
    pub fn prepare(&mut self, work: &mut Work, tiles: &Tiles, terms: Option<&dyn Terms>) {
        let own = self.bindings(tiles, terms.is_some());
        work.run("sealed.vent_columns", tiles.each_tile(), &[&own]);
        work.run("sealed.join", tiles.each_cell(), &[&own]);
        work.run("sealed.settle_labels", tiles.each_cell(), &[&own]);
        terms.inspect(|terms| terms.push_on_regions(work, &own));
        // Without terms the kernel ignores their diagonal, but must still be given one.
        let diagonal = bind![term_diagonal: terms.and_then(Terms::diagonal).unwrap_or(&self.product)];
        work.run("sealed.pin", tiles.each_cell(), &[&diagonal, &own]);
        self.multigrid.coarsen(work, tiles);
    }

    /// A rough solution, by so many Jacobi sweeps.
    pub fn sweep(&self, work: &mut Work, tiles: &Tiles, sweeps: u32, solution: &Solution) {
        let own = [
            self.bindings(tiles, false),
            bind![solution: solution.values, rhs: self.rhs, weight: JACOBI_WEIGHT],
        ]
        .concat();
        for kernel in ["sealed.clear_sums", "sealed.sum_residual", "sealed.remove_means", "poisson.start"] {
            work.run(kernel, tiles.each_cell(), &[&own]);
        }
        // Both start at zero, and the last sweep must write the solution.
        for left in (0..sweeps).rev() {
            let [from, to] = if left % 2 == 0 {
                [&self.direction, &solution.values]
            } else {
                [&solution.values, &self.direction]
            };
            work.run("multigrid.relax", tiles.each_cell(), &[&bind![operand: from, result: to], &own]);
        }
    }

    /// Iterates, at most `rounds` times, until the error's energy norm has shrunk by `tolerance`. `terms`
    /// are those given to [`Self::prepare`], or none to leave only their diagonal, and let nothing out of a sealed region.
    pub fn solve(
        &self,
        work: &mut Work,
        tiles: &Tiles,
        terms: Option<&dyn Terms>,
        (tolerance, rounds): (f32, u32),
        solution: &Solution,
    ) {
        let request =
            Request { tolerance, least_energy: self.least_energy, has_terms: terms.is_some().into() };
        let own = [
            self.bindings(tiles, terms.is_some()),
            bind![request: request, solution: solution.values, progress: solution.progress],
        ]
        .concat();
        let cells = tiles.each_cell();
        work.run("poisson.reset", Launch::ONCE, &[&own]);
        for kernel in ["sealed.clear_sums", "sealed.sum_residual", "sealed.remove_means", "poisson.start"] {
            work.run(kernel, cells, &[&own]);
        }
        work.gate = Gate::HaltOrConvergence;
        for _ in 0..rounds {
            // A batch starts by refreshing the gates, and short ones let the editor draw in between.
            work.submit();
            self.multigrid.cycle(work, tiles, &self.rhs);
            work.run("poisson.measure_error", cells, &[&own]);
            terms.inspect(|terms| terms.follow(work, Phase::Measure, &own));
            work.run("poisson.judge", Launch::ONCE, &[&own]);
            work.refresh();
            work.run("poisson.turn", cells, &[&own]);
            terms.inspect(|terms| terms.follow(work, Phase::Turn, &own));
            terms.inspect(|terms| terms.apply(work, &self.direction, &self.product));
            work.run("poisson.multiply", cells, &[&own]);
            terms.inspect(|terms| terms.follow(work, Phase::Multiply, &own));
            work.run("poisson.choose_length", Launch::ONCE, &[&own]);
            work.run("poisson.descend", cells, &[&own]);
            terms.inspect(|terms| terms.follow(work, Phase::Descend, &own));
        }
        work.gate = Gate::Halt;
    }
}
