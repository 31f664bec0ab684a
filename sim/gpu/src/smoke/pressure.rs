//! Solves a [`PressureSystem`] on the shared multigrid.

use std::sync::atomic::{AtomicBool, Ordering};

use flotsam_sim::Error;
use flotsam_sim::device::constants::{MOST_ITERATIONS, ROUGH_TOLERANCE};
use flotsam_sim::device::smoke::{BodyTerms, Kind, PressureSolution, PressureSystem};
use flotsam_sim::smoke::Pressure;
use glam::{IVec3, Vec3};

use super::runner::{Field, Runner, vector};
use crate::blocks::poisson::{Phase, Poisson, Progress, Solution, Terms};
use crate::blocks::tiles::{Keys, Tiles};
use crate::runtime::{Bindings, Buffer, LANES, Launch, Work};

/// The iterations recorded for the first solve.
const FIRST_ITERATION_BUDGET: u32 = 6;
/// A later solve records this many more than the last one took, so that it rarely has to start again.
const SPARE_ITERATIONS: u32 = 3;
/// The components of a wrench or a twist.
const DEGREES_OF_FREEDOM: usize = 6;

shared_struct! {
    JacobianEntry in "gas_pressure" { linear: Vec3, cell: u32, angular: Vec3, slot: u32 }
}

shared_struct! {
    Slot in "gas_pressure" { first_entry: u32, entries: u32, first_slot: u32, slots: u32, first_mobility: u32 }
}

pub(super) struct PressureSolver {
    tiles: Tiles,
    poisson: Poisson,
    solution: Solution,
    /// Of a tile, and of the tiles in the box.
    size: IVec3,
    counts: IVec3,
    /// How many iterations to record for a solve: a few more than the last took.
    iteration_budget: u32,
}

impl PressureSolver {
    pub fn new(runner: &mut Runner) -> Result<Self, Error> {
        let work = &mut runner.work;
        let size = IVec3::new(8, 8, if runner.lattice.dimensions == 3 { 8 } else { 1 });
        let keys = Keys(IVec3::ZERO, (runner.lattice.cells - 1) / size);
        let mut tiles = Tiles::new(work, size.z as u32)?;
        tiles.fill(work, keys)?;
        let mut poisson = Poisson::new(work)?;
        let mut solution = Solution::new(work)?;
        poisson.arrange(work, &tiles, keys)?;
        solution.values.fit(tiles.cells_for(keys.count()))?;
        Ok(Self {
            tiles,
            poisson,
            solution,
            size,
            counts: keys.size(),
            iteration_budget: FIRST_ITERATION_BUDGET,
        })
    }

    fn cells(&self) -> usize {
        self.tiles.cells_for(self.counts.element_product() as usize)
    }

    /// Builds the matrix from the open fraction of each face.
    pub fn assemble(&mut self, runner: &mut Runner, openings: &[Field]) {
        let bindings =
            bind![off_diagonals: self.poisson.multigrid.finest.matrix, result: self.poisson.dirichlet];
        runner.run("gas_pressure.assemble", self.cells(), [bindings, vector(openings)].concat());
        self.poisson.prepare(&mut runner.work, &self.tiles, None);
    }

    pub fn solve(
        &mut self,
        runner: &mut Runner,
        system: PressureSystem<Field>,
        cancel: &AtomicBool,
    ) -> Result<PressureSolution<Field>, Error> {
        let bodies = (!system.bodies.blocks.is_empty()).then(|| self.upload_bodies(runner, system.bodies));
        let (iterations, has_converged) = loop {
            runner.run(
                "gas_pressure.to_tiles",
                self.cells(),
                bind![source: system.rhs.buffer, result: self.poisson.rhs()],
            );
            runner.check()?;
            let tolerance = match system.method {
                Pressure::Jacobi { sweeps } if bodies.is_none() => {
                    self.poisson.sweep(&mut runner.work, &self.tiles, sweeps, &self.solution);
                    break (sweeps, true);
                }
                Pressure::Multigrid { tolerance } => tolerance,
                _ => ROUGH_TOLERANCE,
            };
            self.poisson.least_energy = system.reference_energy as f32;
            let terms = bodies.as_ref().map(|bodies| bodies as &dyn Terms);
            self.poisson.solve(
                &mut runner.work,
                &self.tiles,
                terms,
                tolerance,
                self.iteration_budget,
                &self.solution,
            );
            let progress: Progress = runner.fetch(&self.solution.progress, 1)?[0];
            if cancel.load(Ordering::Relaxed) {
                return Err(Error::Cancelled);
            }
            if !progress.is_unfinished() || self.iteration_budget >= MOST_ITERATIONS {
                self.iteration_budget = (progress.iterations + SPARE_ITERATIONS).min(MOST_ITERATIONS);
                break (progress.iterations, progress.has_converged());
            }
            self.iteration_budget = (2 * self.iteration_budget).min(MOST_ITERATIONS);
        };
        let potential =
            runner.make("gas_pressure.from_tiles", Some(Kind::Pressure), bind![source: self.solution.values]);
        Ok(PressureSolution { potential, iterations, has_converged })
    }

    fn upload_bodies(&self, runner: &mut Runner, terms: BodyTerms) -> Bodies {
        let index = |cell: IVec3| {
            let tile = (cell / self.size).dot(IVec3::new(1, self.counts.x * self.counts.z, self.counts.x));
            ((1 + tile) * self.size.element_product() + (cell % self.size).dot(IVec3::new(1, 8, 64))) as u32
        };
        let mut listed = Vec::new();
        let mut slots = Vec::new();
        let mut mobilities = Vec::new();
        for block in terms.blocks {
            let first_slot = slots.len() as u32;
            let first_mobility = mobilities.len() as u32;
            for &body in &block.obstacles {
                let first_entry = listed.len() as u32;
                let slot = slots.len() as u32;
                let of_body = terms.jacobian.iter().filter(|entry| entry.body == body);
                listed.extend(of_body.map(|entry| JacobianEntry {
                    linear: entry.wrench.linear,
                    cell: index(entry.cell),
                    angular: entry.wrench.angular,
                    slot,
                }));
                let entries = listed.len() as u32 - first_entry;
                slots.push(Slot {
                    first_entry,
                    entries,
                    first_slot,
                    slots: block.obstacles.len() as u32,
                    first_mobility,
                });
            }
            mobilities.extend(&block.matrix);
        }
        let mut order: Vec<u32> = (0..listed.len() as u32).collect();
        order.sort_by_key(|&entry| listed[entry as usize].cell);
        let twists = vec![0.0f32; DEGREES_OF_FREEDOM * slots.len()];
        Bodies {
            cell_count: self.cells(),
            slot_count: slots.len(),
            entry_count: listed.len(),
            jacobian: runner.list(&listed),
            slots: runner.list(&slots),
            mobilities: runner.list::<f32>(&mobilities),
            order: runner.list(&order),
            impulses: runner.list(&twists),
            twists: runner.list(&twists),
        }
    }
}

/// `Jᵀ M⁻¹ J`, in factors. The multigrid does not know of it. `gas_pressure.wgsl` describes the buffers.
struct Bodies {
    cell_count: usize,
    slot_count: usize,
    entry_count: usize,
    jacobian: Field,
    slots: Field,
    mobilities: Field,
    order: Field,
    impulses: Field,
    twists: Field,
}

impl Terms for Bodies {
    fn diagonal(&self) -> Option<&Buffer> {
        None
    }

    fn push_on_regions(&self, _: &mut Work, _: &Bindings) {}

    fn apply(&self, work: &mut Work, operand: &Buffer, result: &Buffer) {
        let bindings = bind![
            jacobian: self.jacobian.buffer,
            slots: self.slots.buffer,
            mobilities: self.mobilities.buffer,
            order: self.order.buffer,
            impulses: self.impulses.buffer,
            twists: self.twists.buffer,
            source: operand,
            result: result,
            value: 0.0f32,
        ];
        let mut run = |kernel: &'static str, lanes_per_item: usize, count: usize| {
            work.run(
                kernel,
                Launch::items(lanes_per_item * count),
                &[&bindings, &bind![count: count as u32]],
            );
        };
        run("fields.fill", 1, self.cell_count);
        run("gas_pressure.apply_jacobian", LANES, self.slot_count);
        run("gas_pressure.apply_mobility", DEGREES_OF_FREEDOM, self.slot_count);
        run("gas_pressure.apply_transpose", 1, self.entry_count);
    }

    fn follow(&self, _: &mut Work, _: Phase, _: &Bindings) {}
}
