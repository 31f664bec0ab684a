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
    Progress in "poisson" { state: u32, iterations: u32, energy: f32, threshold: f32, beta: f32, alpha: f32 }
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
    DotResidual,
    UpdateDirection,
    Multiply,
    UpdateSolution,
}

/// A dense part of the matrix, whose diagonal the rows hold, and any more unknowns.
pub(crate) trait Terms {
    /// The terms' diagonal; `None` if the sparse rows do not hold it.
    fn diagonal(&self) -> Option<&Buffer>;

    /// Calls `add_push` of `regions.wgsl` for each cell that has terms.
    fn push_on_regions(&self, work: &mut Work, regions: &Bindings);

    /// Sets `result` to the terms without their diagonal, times `operand`.
    fn apply(&self, work: &mut Work, operand: &Buffer, result: &Buffer);

    /// Does for the extra unknowns what the solver has just done for the pressure.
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
        work.decide("poisson.halt_if_unfinished", &[&bind![progress: self.progress]]);
    }
}

pub(crate) struct Poisson {
    pub multigrid: Multigrid,
    /// The Dirichlet part of the diagonal. The caller writes this, the finest matrix's off-diagonals, and the
    /// right side.
    pub dirichlet: Buffer,
    /// A number for each layer of each tile.
    pub partial_sums: Buffer,
    /// The tolerance is relative to the first energy, or to this if it is larger.
    pub least_energy: f32,
    /// The groups of cells that share one unknown, as `ties.wgsl` lists them.
    groups: Buffer,
    group_count: usize,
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
            dirichlet: array(4)?,
            partial_sums: array(4)?,
            least_energy: 0.0,
            groups: array(4)?,
            group_count: 0,
            labels: array(4)?,
            regions: array(24)?,
            direction: array(4)?,
            product: array(4)?,
        })
    }

    /// Makes room for a solve on `tiles`, which lie within `keys`.
    pub fn arrange(&mut self, work: &mut Work, tiles: &Tiles, keys: Keys) -> Result<(), Error> {
        let cells = tiles.cells_for(tiles.capacity());
        let Self { dirichlet, labels, regions, direction, product, .. } = &mut *self;
        [dirichlet, labels, regions, direction, product]
            .into_iter()
            .try_for_each(|buffer| buffer.fit(cells))?;
        self.partial_sums.fit(cells / 64)?;
        self.group_count = 0;
        self.multigrid.arrange(work, tiles, keys)
    }

    /// The right side. A solve overwrites it with the residual.
    pub fn rhs(&self) -> &Buffer {
        &self.multigrid.finest.rhs
    }

    /// Gives each of the `groups` of connected cells one unknown, until the grid is arranged anew.
    pub fn tie(&mut self, work: &mut Work, groups: &[&[u32]]) -> Result<(), Error> {
        self.group_count = groups.len();
        if !groups.is_empty() {
            let mut list = vec![groups.len() as u32 + 1];
            groups.iter().for_each(|cells| list.push(list[list.len() - 1] + cells.len() as u32));
            list.extend(groups.concat());
            self.groups.fit(list.len())?;
            work.upload(&self.groups, 0, &list);
        }
        Ok(())
    }

    fn average_groups(&self, work: &mut Work, tiles: &Tiles, field: &Buffer) {
        let bindings = bind![groups: self.groups, group_count: self.group_count as u32, averaged: field];
        work.run("ties.average", Launch::Groups(self.group_count), &[&bindings, &tiles.bindings()]);
    }

    fn bindings(&self, tiles: &Tiles, has_terms: bool) -> Bindings {
        let level = &self.multigrid.finest;
        let bindings = bind![
            matrix: level.matrix, extra_diagonal: level.extra_diagonal, preconditioned: level.solution,
            dirichlet: self.dirichlet,
            residual: self.rhs(), partial_sums: self.partial_sums, labels: self.labels, regions: self.regions,
            direction: self.direction, operand: self.direction, product: self.product,
            has_terms: u32::from(has_terms),
        ];
        [bindings, tiles.bindings()].concat()
    }

    /// Completes the matrix, and pins the regions whose pressure is fixed only up to a constant.
    pub fn prepare(&mut self, work: &mut Work, tiles: &Tiles, terms: Option<&dyn Terms>) {
        let bindings = self.bindings(tiles, terms.is_some());
        work.run("sealed.label_columns", tiles.each_tile(), &[&bindings]);
        work.run("sealed.join", tiles.each_cell(), &[&bindings]);
        work.run("sealed.flatten_labels", tiles.each_cell(), &[&bindings]);
        if let Some(terms) = terms {
            terms.push_on_regions(work, &bindings);
        }
        // Without terms the kernel ignores their diagonal, but must still be given one.
        let diagonal = bind![term_diagonal: terms.and_then(Terms::diagonal).unwrap_or(&self.product)];
        work.run("sealed.pin", tiles.each_cell(), &[&diagonal, &bindings]);
        self.multigrid.coarsen(work, tiles);
    }

    /// A rough solution, by so many Jacobi sweeps.
    pub fn sweep(&self, work: &mut Work, tiles: &Tiles, sweeps: u32, solution: &Solution) {
        let bindings = [
            self.bindings(tiles, false),
            bind![solution: solution.values, rhs: self.rhs(), weight: JACOBI_WEIGHT],
        ]
        .concat();
        for kernel in ["sealed.clear_sums", "sealed.sum_residual", "sealed.remove_means", "poisson.start"] {
            work.run(kernel, tiles.each_cell(), &[&bindings]);
        }
        // Both start at zero, and the last sweep must write the solution.
        for left in (0..sweeps).rev() {
            let [from, to] = if left % 2 == 0 {
                [&self.direction, &solution.values]
            } else {
                [&solution.values, &self.direction]
            };
            work.run("multigrid.relax", tiles.each_cell(), &[&bind![operand: from, result: to], &bindings]);
        }
    }

    /// Iterates, at most `rounds` times, until the error's energy norm has shrunk by `tolerance`. `terms`
    /// are those given to [`Self::prepare`], or none to leave only their diagonal, and let nothing out of a
    /// sealed region.
    pub fn solve(
        &self,
        work: &mut Work,
        tiles: &Tiles,
        terms: Option<&dyn Terms>,
        tolerance: f32,
        rounds: u32,
        solution: &Solution,
    ) {
        let request =
            Request { tolerance, least_energy: self.least_energy, has_terms: terms.is_some().into() };
        let bindings = [
            self.bindings(tiles, terms.is_some()),
            bind![request: request, solution: solution.values, progress: solution.progress],
        ]
        .concat();
        let cells = tiles.each_cell();
        work.decide("poisson.reset", &[&bindings]);
        for kernel in ["sealed.clear_sums", "sealed.sum_residual", "sealed.remove_means", "poisson.start"] {
            work.run(kernel, cells, &[&bindings]);
        }
        let follow = |work: &mut Work, phase: Phase| {
            if let Some(terms) = terms {
                terms.follow(work, phase, &bindings);
            }
        };
        work.gate = Gate::HaltOrConvergence;
        for _ in 0..rounds {
            self.average_groups(work, tiles, self.rhs());
            self.multigrid.cycle(work, tiles);
            self.average_groups(work, tiles, &self.multigrid.finest.solution);
            work.run("poisson.dot_residual", cells, &[&bindings]);
            follow(work, Phase::DotResidual);
            work.decide("poisson.check_convergence", &[&bindings]);
            work.run("poisson.update_direction", cells, &[&bindings]);
            follow(work, Phase::UpdateDirection);
            if let Some(terms) = terms {
                terms.apply(work, &self.direction, &self.product);
            }
            work.run("poisson.multiply", cells, &[&bindings]);
            follow(work, Phase::Multiply);
            work.run("poisson.find_step_length", Launch::ONCE, &[&bindings]);
            work.run("poisson.update_solution", cells, &[&bindings]);
            follow(work, Phase::UpdateSolution);
        }
        work.gate = Gate::Halt;
    }
}
