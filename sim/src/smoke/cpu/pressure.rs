//! The pressure's equations on the tiles of the shared multigrid, with the bodies that give way.

use std::sync::atomic::AtomicBool;

use glam::IVec3;

use crate::constants::{MOST_ITERATIONS, ROUGH_TOLERANCE};
use crate::error::Error;
use crate::grid::{
    ConjugateGradient, Domain, EDGE, Field, Limits, Matrix, Poisson, Seam, Space, Tiles, Unknowns,
    keys_between,
};
use crate::rigid::{Twist, Wrench};
use crate::simd::{floats, floats_mut};
use crate::smoke::kernels::{Cut, Yielding};
use crate::smoke::lattice::{Kind, Lattice};
use crate::smoke::{Pressure, Side};

/// In faces: a body that could change a sealed region's volume by less is taken not to.
const BALANCED: f32 = 1e-2;

pub(super) struct Equations {
    lattice: Lattice,
    /// All that the box has, so a cell's place among them needs no search.
    tiles: Tiles,
    counts: IVec3,
    poisson: Poisson,
}

fn place(tiles: &Tiles, counts: IVec3, cell: IVec3) -> usize {
    let key = cell / tiles.size();
    let within = cell % tiles.size();
    (key.x + counts.x * (key.z + counts.z * key.y)) as usize * tiles.cells_per_tile()
        + within.dot(IVec3::new(1, 8, 64)) as usize
}

impl Equations {
    pub fn new(lattice: &Lattice, domain: &Domain, cuts: &[Cut]) -> Self {
        let cells = lattice.cells;
        let counts = domain.last_tile() + 1;
        let tiles =
            Tiles::new(keys_between((IVec3::ZERO, counts - 1)).collect(), domain.tile_size().z as usize);
        let at = |cell: IVec3| place(&tiles, counts, cell);
        let mut links = [0, 1, 2].map(|axis| domain.open_faces(&tiles, axis));
        let mut on_sides = rustc_hash::FxHashMap::default();
        for &Cut { cell, axis, open, .. } in cuts {
            if cell[axis] % cells[axis] == 0 {
                on_sides.insert((axis, cell), open);
            } else {
                links[axis][at(cell)] = open;
            }
        }
        let mut anchor = Field::zeros(&tiles);
        let mut seams = Vec::new();
        for axis in lattice.axes() {
            let along = IVec3::AXES[axis];
            let open = |face| on_sides.get(&(axis, face)).copied().unwrap_or(1.0);
            for low in keys_between((IVec3::ZERO, (cells - 1) * (1 - along))) {
                let high = low + (cells - 1) * along;
                if lattice.is_periodic(axis) && open(low) > 0.0 {
                    seams.push(Seam { cells: [at(low), at(high)], weight: open(low) });
                }
                for (end, (cell, face)) in [(low, low), (high, high + along)].into_iter().enumerate() {
                    if lattice.sides[axis][end] == Side::Open {
                        anchor[at(cell)] += 2.0 * open(face);
                    }
                }
            }
        }
        let poisson = Poisson::with_seams(&tiles, links, anchor, seams);
        Self { lattice: *lattice, tiles, counts, poisson }
    }

    pub fn solve(
        &mut self,
        excess: &[f32],
        yielding: Yielding,
        (pressure, squares): (Pressure, f64),
        cancel: &AtomicBool,
    ) -> Result<(Vec<f32>, u32, bool), Error> {
        let mut rhs = self.tiled(excess);
        self.poisson.balance(&mut rhs);
        let tolerance = match pressure {
            Pressure::Jacobi { sweeps } if yielding.blocks.is_empty() => {
                let solution = self.poisson.sweep(&rhs, sweeps, cancel)?;
                return Ok((self.dense(&solution), sweeps, true));
            }
            Pressure::Jacobi { .. } => ROUGH_TOLERANCE,
            Pressure::Multigrid { tolerance } => tolerance,
        };
        let touches =
            yielding.touches.iter().map(|touch| (place(&self.tiles, self.counts, touch.cell), touch));
        let touches: Vec<_> = touches.map(|(at, touch)| (at, touch.body, touch.push)).collect();
        let bodies =
            yielding.blocks.iter().flat_map(|block| &block.obstacles).max().map_or(0, |last| last + 1);
        let is_lopsided = self.poisson.floating.iter().any(|region| {
            let within = touches.iter().filter(|(at, ..)| region.binary_search(at).is_ok());
            let mut sums = vec![glam::Vec3::ZERO; bodies];
            within
                .filter(|(_, body, _)| *body < bodies)
                .for_each(|(_, body, push)| sums[*body] += push.linear);
            sums.iter().any(|sum| sum.length() > BALANCED)
        });
        let mut descent = ConjugateGradient::relative_to(squares);
        let live = self.poisson.live();
        let mut matrix = WithBodies {
            poisson: &mut self.poisson,
            tiles: &self.tiles,
            touches,
            yielding,
            bodies,
            is_lopsided,
        };
        let rhs = Unknowns { fields: vec![rhs], extra: Vec::new() };
        let (iterations, is_enough) = descent.solve(
            &mut matrix,
            Space { tiles: &self.tiles, live: &live },
            rhs,
            Limits { tolerance, most_iterations: MOST_ITERATIONS },
            cancel,
        )?;
        let mut solution = descent.x.and_then(|mut x| x.fields.pop()).expect("a solve leaves a solution");
        if is_lopsided {
            self.poisson.balance(&mut solution);
        }
        Ok((self.dense(&solution), iterations, is_enough))
    }

    fn tiled(&self, field: &[f32]) -> Field {
        let tiles = &self.tiles;
        let lattice = &self.lattice;
        let [tiled] = tiles.compute(|tile, [out]| {
            let corner = tiles.key(tile) * tiles.size();
            let width = EDGE.min((lattice.cells.x - corner.x) as usize);
            for (row, out) in (0..).zip(floats_mut(out).as_chunks_mut::<EDGE>().0) {
                let cell = corner + IVec3::new(0, row % 8, row / 8);
                if cell.cmplt(lattice.cells).all() {
                    out.copy_from_slice(&field[lattice.index(cell)..][..EDGE]);
                    out[width..].fill(0.0);
                }
            }
        });
        tiled
    }

    fn dense(&self, tiled: &Field) -> Vec<f32> {
        let lattice = &self.lattice;
        let [mut field] = lattice.made(|range, [out]| {
            for (start, cell) in lattice.rows(range.clone()) {
                let (first, within) = self.tiles.split(place(&self.tiles, self.counts, cell));
                let runs = out[start - range.start..].as_chunks_mut::<EDGE>().0;
                for (tile, out) in (first..first + self.counts.x as usize).zip(runs) {
                    out.copy_from_slice(&floats(tiled.tile(tile))[within..][..EDGE]);
                }
            }
        });
        lattice.close(&mut field, Kind::Pressure);
        field
    }
}

/// The Laplacian plus `Jᵀ M⁻¹ J` (Batty et al. 2007).
struct WithBodies<'a> {
    poisson: &'a mut Poisson,
    tiles: &'a Tiles,
    touches: Vec<(usize, usize, Wrench)>,
    yielding: Yielding<'a>,
    bodies: usize,
    /// Whether a body moves in or out of a sealed region. The gas then swells or shrinks evenly, and does not resist.
    is_lopsided: bool,
}

impl WithBodies<'_> {
    /// Adds the terms to `out`, and returns `x` times them.
    fn add_terms(&self, x: &Field, out: &mut Field) -> f64 {
        let touches = || self.touches.iter().filter(|(_, body, _)| *body < self.bodies);
        let mut impulses = vec![Wrench::default(); self.bodies];
        let mut twists = vec![Twist::default(); self.bodies];
        touches().for_each(|&(at, body, push)| impulses[body] = impulses[body].plus(x[at], push));
        for block in self.yielding.blocks {
            let stacked: Vec<f32> =
                block.obstacles.iter().flat_map(|&body| impulses[body].to_array()).collect();
            let row = |row: &[f32]| row.iter().zip(&stacked).map(|(a, b)| a * b).sum::<f32>();
            let answer: Vec<f32> = block.matrix.chunks(stacked.len()).map(row).collect();
            block
                .obstacles
                .iter()
                .zip(answer.as_chunks().0)
                .for_each(|(&body, &own)| twists[body] = Twist::from_array(own));
        }
        touches().for_each(|&(at, body, push)| out[at] += push.power(twists[body]));
        impulses.iter().zip(twists).map(|(impulse, twist)| f64::from(impulse.power(twist))).sum()
    }
}

impl Matrix for WithBodies<'_> {
    fn precondition(&mut self, residual: &Unknowns, out: &mut Unknowns) {
        self.poisson.precondition(residual, out);
    }

    fn multiply(&mut self, x: &Unknowns, out: &mut Unknowns) -> f64 {
        let product = self.poisson.multiply(x, out);
        if !self.is_lopsided {
            return product + self.add_terms(&x.fields[0], &mut out.fields[0]);
        }
        let mut level = x.fields[0].clone();
        let mut terms = Field::zeros(self.tiles);
        self.poisson.balance(&mut level);
        let more = self.add_terms(&level, &mut terms);
        self.poisson.balance(&mut terms);
        terms.values().iter().enumerate().for_each(|(at, term)| out.fields[0][at] += term);
        product + more
    }
}
