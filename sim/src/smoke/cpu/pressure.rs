//! Solves a [`PressureSystem`] on the tiles of the shared multigrid.

use std::sync::atomic::AtomicBool;

use glam::{IVec3, Vec3};

use crate::constants::{MOST_ITERATIONS, ROUGH_TOLERANCE};
use crate::coupling::MobilityBlock;
use crate::error::Error;
use crate::grid::{
    ConjugateGradient, Domain, EDGE, Field, Limits, Matrix, Poisson, Seam, Space, Tiles, Unknowns,
    keys_between,
};
use crate::rigid::{Twist, Wrench};
use crate::simd::{floats, floats_mut};
use crate::smoke::kernels::{CutFace, PressureSolution, PressureSystem};
use crate::smoke::lattice::{Kind, Lattice};
use crate::smoke::{Pressure, Side};

/// In faces: a body that could change a sealed region's volume by less is taken not to.
const MIN_NET_AREA: f32 = 1e-2;

pub(super) struct PressureSolver {
    lattice: Lattice,
    /// Every tile of the box, so a cell's index among them needs no search.
    tiles: Tiles,
    counts: IVec3,
    poisson: Poisson,
}

fn tiled_index(tiles: &Tiles, counts: IVec3, cell: IVec3) -> usize {
    let key = cell / tiles.size();
    let within = cell % tiles.size();
    (key.x + counts.x * (key.z + counts.z * key.y)) as usize * tiles.cells_per_tile()
        + within.dot(IVec3::new(1, 8, 64)) as usize
}

impl PressureSolver {
    pub fn new(lattice: &Lattice, domain: &Domain, cuts: &[CutFace]) -> Self {
        let cells = lattice.cells;
        let counts = domain.last_tile() + 1;
        let tiles =
            Tiles::new(keys_between((IVec3::ZERO, counts - 1)).collect(), domain.tile_size().z as usize);
        let index_of = |cell: IVec3| tiled_index(&tiles, counts, cell);
        let mut off_diagonals = [0, 1, 2].map(|axis| domain.open_faces(&tiles, axis));
        let mut on_sides = rustc_hash::FxHashMap::default();
        for &CutFace { cell, axis, open, .. } in cuts {
            if cell[axis] % cells[axis] == 0 {
                on_sides.insert((axis, cell), open);
            } else {
                off_diagonals[axis][index_of(cell)] = open;
            }
        }
        let mut dirichlet = Field::zeros(&tiles);
        let mut seams = Vec::new();
        for axis in lattice.axes() {
            let along = IVec3::AXES[axis];
            let open = |face| on_sides.get(&(axis, face)).copied().unwrap_or(1.0);
            for low in keys_between((IVec3::ZERO, (cells - 1) * (1 - along))) {
                let high = low + (cells - 1) * along;
                if lattice.is_periodic(axis) && open(low) > 0.0 {
                    seams.push(Seam { cells: [index_of(low), index_of(high)], weight: open(low) });
                }
                for (end, (cell, face)) in [(low, low), (high, high + along)].into_iter().enumerate() {
                    if lattice.sides[axis][end] == Side::Open {
                        // The pressure is zero on the face, half a cell away.
                        dirichlet[index_of(cell)] += 2.0 * open(face);
                    }
                }
            }
        }
        let poisson = Poisson::with_seams(&tiles, off_diagonals, dirichlet, seams);
        Self { lattice: *lattice, tiles, counts, poisson }
    }

    pub fn solve(
        &mut self,
        system: PressureSystem<Vec<f32>>,
        cancel: &AtomicBool,
    ) -> Result<PressureSolution<Vec<f32>>, Error> {
        let blocks = system.bodies.blocks;
        let mut rhs = self.tiled(system.rhs);
        self.poisson.balance(&mut rhs);
        let tolerance = match system.method {
            Pressure::Jacobi { sweeps } if blocks.is_empty() => {
                let solution = self.poisson.sweep(&rhs, sweeps, cancel)?;
                return Ok(PressureSolution {
                    potential: self.dense(&solution),
                    iterations: sweeps,
                    has_converged: true,
                });
            }
            Pressure::Jacobi { .. } => ROUGH_TOLERANCE,
            Pressure::Multigrid { tolerance } => tolerance,
        };
        let body_count = blocks.iter().flat_map(|block| &block.obstacles).max().map_or(0, |last| last + 1);
        let entries = system.bodies.jacobian.iter().filter(|entry| entry.body < body_count);
        let jacobian: Vec<TiledEntry> = entries
            .map(|entry| TiledEntry {
                index: tiled_index(&self.tiles, self.counts, entry.cell),
                body: entry.body,
                wrench: entry.wrench,
            })
            .collect();
        let changes_sealed_volume = self.poisson.floating.iter().any(|region| {
            let mut net_areas = vec![Vec3::ZERO; body_count];
            for entry in jacobian.iter().filter(|entry| region.binary_search(&entry.index).is_ok()) {
                net_areas[entry.body] += entry.wrench.linear;
            }
            net_areas.iter().any(|area| area.length() > MIN_NET_AREA)
        });
        let mut solver = ConjugateGradient::relative_to(system.reference_energy);
        let live = self.poisson.live();
        let mut matrix = CoupledMatrix {
            poisson: &mut self.poisson,
            tiles: &self.tiles,
            jacobian,
            blocks,
            body_count,
            changes_sealed_volume,
        };
        let rhs = Unknowns { fields: vec![rhs], extra: Vec::new() };
        let (iterations, has_converged) = solver.solve(
            &mut matrix,
            Space { tiles: &self.tiles, live: &live },
            rhs,
            Limits { tolerance, most_iterations: MOST_ITERATIONS },
            cancel,
        )?;
        let mut solution = solver.x.and_then(|mut x| x.fields.pop()).expect("a solve leaves a solution");
        if changes_sealed_volume {
            self.poisson.balance(&mut solution);
        }
        Ok(PressureSolution { potential: self.dense(&solution), iterations, has_converged })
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
        let [mut field] = lattice.make_fields(|range, [out]| {
            for (start, cell) in lattice.rows(range.clone()) {
                let (first, within) = self.tiles.split(tiled_index(&self.tiles, self.counts, cell));
                let runs = out[start - range.start..].as_chunks_mut::<EDGE>().0;
                for (tile, out) in (first..first + self.counts.x as usize).zip(runs) {
                    out.copy_from_slice(&floats(tiled.tile(tile))[within..][..EDGE]);
                }
            }
        });
        lattice.fill_ghosts(&mut field, Kind::Pressure);
        field
    }
}

/// An entry of `J`, with its cell's index among the tiles.
struct TiledEntry {
    index: usize,
    body: usize,
    wrench: Wrench,
}

/// The Laplacian plus `Jᵀ M⁻¹ J` (Batty et al. 2007).
struct CoupledMatrix<'a> {
    poisson: &'a mut Poisson,
    tiles: &'a Tiles,
    jacobian: Vec<TiledEntry>,
    blocks: &'a [MobilityBlock],
    body_count: usize,
    /// Whether a body moves in or out of a sealed region. The gas then expands or contracts uniformly, and
    /// does not resist.
    changes_sealed_volume: bool,
}

impl CoupledMatrix<'_> {
    /// Adds `Jᵀ M⁻¹ J x` to `out`, and returns its dot product with `x`.
    fn add_terms(&self, x: &Field, out: &mut Field) -> f64 {
        let mut impulses = vec![Wrench::default(); self.body_count];
        for entry in &self.jacobian {
            impulses[entry.body] = impulses[entry.body].plus(x[entry.index], entry.wrench);
        }
        let mut twists = vec![Twist::default(); self.body_count];
        for block in self.blocks {
            let stacked: Vec<f32> =
                block.obstacles.iter().flat_map(|&body| impulses[body].to_array()).collect();
            let row = |row: &[f32]| row.iter().zip(&stacked).map(|(a, b)| a * b).sum::<f32>();
            let response: Vec<f32> = block.matrix.chunks(stacked.len()).map(row).collect();
            for (&body, &twist) in block.obstacles.iter().zip(response.as_chunks().0) {
                twists[body] = Twist::from_array(twist);
            }
        }
        for entry in &self.jacobian {
            out[entry.index] += entry.wrench.power(twists[entry.body]);
        }
        impulses.iter().zip(twists).map(|(impulse, twist)| f64::from(impulse.power(twist))).sum()
    }
}

impl Matrix for CoupledMatrix<'_> {
    fn precondition(&mut self, residual: &mut Unknowns, out: &mut Unknowns) {
        self.poisson.precondition(residual, out);
    }

    fn multiply(&mut self, x: &Unknowns, out: &mut Unknowns) -> f64 {
        let product = self.poisson.multiply(x, out);
        if !self.changes_sealed_volume {
            return product + self.add_terms(&x.fields[0], &mut out.fields[0]);
        }
        let mut zero_mean = x.fields[0].clone();
        let mut terms = Field::zeros(self.tiles);
        self.poisson.balance(&mut zero_mean);
        let body_product = self.add_terms(&zero_mean, &mut terms);
        self.poisson.balance(&mut terms);
        terms.values().iter().enumerate().for_each(|(index, term)| out.fields[0][index] += term);
        product + body_product
    }
}
