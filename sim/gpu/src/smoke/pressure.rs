//! The smoke's pressure on the shared multigrid, with the bodies that give way.

use std::sync::atomic::{AtomicBool, Ordering};

use flotsam_sim::Error;
use flotsam_sim::device::constants::{MOST_ITERATIONS, ROUGH_TOLERANCE};
use flotsam_sim::device::smoke::{Kind, Yielding};
use flotsam_sim::smoke::Pressure;
use glam::{IVec3, Vec3};

use super::runner::{Field, Runner, vector};
use crate::blocks::multigrid::Multigrid;
use crate::blocks::poisson::{Phase, Poisson, Progress, Solution, Terms};
use crate::blocks::tiles::{Keys, Tiles};
use crate::runtime::{Bindings, Buffer, LANES, Launch, Work};

shared_struct! {
    Touch in "gas_pressure" { linear: Vec3, cell: u32, angular: Vec3, slot: u32 }
}

shared_struct! {
    Slot in "gas_pressure" { first_touch: u32, touches: u32, first_slot: u32, slots: u32, first_entry: u32 }
}

pub(super) struct Equations {
    tiles: Tiles,
    poisson: Poisson,
    solution: Solution,
    /// Of a tile, and of the tiles in the box.
    size: IVec3,
    counts: IVec3,
    /// How many iterations to record for a solve: a few more than the last took.
    rounds: u32,
}

impl Equations {
    pub fn new(runner: &mut Runner) -> Result<Self, Error> {
        let work = &mut runner.work;
        let size = IVec3::new(8, 8, if runner.lattice.dimensions == 3 { 8 } else { 1 });
        let keys = Keys(IVec3::ZERO, (runner.lattice.cells - 1) / size);
        let mut tiles = Tiles::new(work, size.z as u32)?;
        tiles.fill(work, keys)?;
        let mut poisson = Poisson::new(work)?;
        let mut solution = Solution::new(work)?;
        poisson.arrange(work, &tiles, keys, Multigrid::depth_for(keys))?;
        solution.values.fit(tiles.cells_for(keys.count()))?;
        Ok(Self { tiles, poisson, solution, size, counts: keys.size(), rounds: 6 })
    }

    fn cells(&self) -> usize {
        self.tiles.cells_for(self.counts.element_product() as usize)
    }

    /// `openings` say how open each face is.
    pub fn link(&mut self, runner: &mut Runner, openings: &[Field]) {
        let own = bind![links: self.poisson.multigrid.finest.matrix, result: self.poisson.dirichlet];
        runner.run("gas_pressure.link", self.cells(), [own, vector(openings)].concat());
        self.poisson.prepare(&mut runner.work, &self.tiles, None);
    }

    pub fn solve(
        &mut self,
        runner: &mut Runner,
        (excess, yielding): (&Field, Yielding),
        (pressure, squares): (Pressure, f64),
        cancel: &AtomicBool,
    ) -> Result<(Field, u32, bool), Error> {
        let bodies = (!yielding.blocks.is_empty()).then(|| self.bodies(runner, yielding));
        let (iterations, is_enough) = loop {
            runner.run(
                "gas_pressure.to_tiles",
                self.cells(),
                bind![source: excess.buffer, result: self.poisson.rhs],
            );
            runner.check()?;
            let tolerance = match pressure {
                Pressure::Jacobi { sweeps } if bodies.is_none() => {
                    self.poisson.sweep(&mut runner.work, &self.tiles, sweeps, &self.solution);
                    break (sweeps, true);
                }
                Pressure::Multigrid { tolerance } => tolerance,
                _ => ROUGH_TOLERANCE,
            };
            self.poisson.least_energy = squares as f32;
            let terms = bodies.as_ref().map(|own| own as &dyn Terms);
            self.poisson.solve(&mut runner.work, &self.tiles, terms, tolerance, self.rounds, &self.solution);
            let progress: Progress = runner.fetch(&self.solution.progress, 1)?[0];
            if cancel.load(Ordering::Relaxed) {
                return Err(Error::Cancelled);
            }
            if !progress.is_unfinished() || self.rounds >= MOST_ITERATIONS {
                self.rounds = (progress.iterations + 3).min(MOST_ITERATIONS);
                break (progress.iterations, progress.has_converged());
            }
            self.rounds = (2 * self.rounds).min(MOST_ITERATIONS);
        };
        let potential =
            runner.make("gas_pressure.from_tiles", Some(Kind::Pressure), bind![source: self.solution.values]);
        Ok((potential, iterations, is_enough))
    }

    fn bodies(&self, runner: &mut Runner, Yielding { touches, blocks }: Yielding) -> Bodies {
        let index = |cell: IVec3| {
            let tile = (cell / self.size).dot(IVec3::new(1, self.counts.x * self.counts.z, self.counts.x));
            ((1 + tile) * self.size.element_product() + (cell % self.size).dot(IVec3::new(1, 8, 64))) as u32
        };
        let mut listed = Vec::new();
        let mut slots = Vec::new();
        let mut mobilities = Vec::new();
        for block in blocks {
            let first_slot = slots.len() as u32;
            let first_entry = mobilities.len() as u32;
            for &body in &block.obstacles {
                let first_touch = listed.len() as u32;
                let slot = slots.len() as u32;
                let own = touches.iter().filter(|touch| touch.body == body);
                listed.extend(own.map(|own| Touch {
                    linear: own.push.linear,
                    cell: index(own.cell),
                    angular: own.push.angular,
                    slot,
                }));
                let touches = listed.len() as u32 - first_touch;
                slots.push(Slot {
                    first_touch,
                    touches,
                    first_slot,
                    slots: block.obstacles.len() as u32,
                    first_entry,
                });
            }
            mobilities.extend(&block.matrix);
        }
        let mut order: Vec<u32> = (0..listed.len() as u32).collect();
        order.sort_by_key(|&at| listed[at as usize].cell);
        let twists = vec![0.0f32; 6 * slots.len()];
        Bodies {
            counts: [self.cells(), slots.len(), listed.len()],
            lists: [
                runner.list(&listed),
                runner.list(&slots),
                runner.list::<f32>(&mobilities),
                runner.list(&order),
                runner.list(&twists),
                runner.list(&twists),
            ],
        }
    }
}

/// `Jᵀ M⁻¹ J`, in factors. The multigrid does not know of it.
struct Bodies {
    /// Of cells, slots and touches.
    counts: [usize; 3],
    lists: [Field; 6],
}

impl Terms for Bodies {
    fn diagonal(&self) -> Option<&Buffer> {
        None
    }

    fn push_on_regions(&self, _: &mut Work, _: &Bindings) {}

    fn apply(&self, work: &mut Work, operand: &Buffer, result: &Buffer) {
        let [cells, bodies, touched] = self.counts;
        let [touches, slots, mobilities, order, impulses, twists] =
            self.lists.each_ref().map(|list| &list.buffer);
        let own = bind![
            touches: touches, slots: slots, mobilities: mobilities, order: order, impulses: impulses, twists: twists,
            source: operand, result: result, share: 0.0f32,
        ];
        let kernels = [
            ("fields.fill", cells, cells),
            ("gas_pressure.press", LANES * bodies, bodies),
            ("gas_pressure.give_way", 6 * bodies, bodies),
            ("gas_pressure.displace", touched, touched),
        ];
        for (kernel, lanes, count) in kernels {
            work.run(kernel, Launch::items(lanes), &[&own, &bind![count: count as u32]]);
        }
    }

    fn follow(&self, _: &mut Work, _: Phase, _: &Bindings) {}
}
