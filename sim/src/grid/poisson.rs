//! A Laplacian on a sparse grid, with its multigrid preconditioner.
//!
//! Its row for cell `i` is `(A x)ᵢ = aᵢ xᵢ + Σⱼ wᵢⱼ (xᵢ − xⱼ)`, over the six neighbours `j`. `w` is the
//! weight of the face between two cells, and `a` is the Dirichlet term, which ties a cell to zero. A region
//! of cells with no such term is sealed: its solution is fixed only up to a constant.
//!
//! Connected cells can be tied, so that they share one unknown and the sum of their rows. With `Π` the mean over each
//! tied group and `B` the V-cycle, the preconditioner is then `Π B Π`, which keeps every iterate uniform over a group.

use std::ops::Range;
use std::sync::atomic::AtomicBool;

use fearless_simd::prelude::*;

use super::conjugate_gradient::{ConjugateGradient, Limits, Matrix, Space, Unknowns};
use super::multigrid::{Level, Multigrid, Seam};
use super::sealed::{joined, sealed_regions};
use super::{Field, Tiles};
use crate::constants::JACOBI_WEIGHT;
use crate::error::{Error, check_cancel};
use crate::simd::{splat, vectorised};

pub(crate) struct Poisson {
    level: Level,
    multigrid: Multigrid,
    /// The sorted cells of each region whose pressure is fixed only up to a constant. One is tied to zero.
    pub floating: Vec<Vec<usize>>,
    /// The other sealed regions, whose constant only the dense terms fix.
    held: Vec<Vec<usize>>,
    /// The cells of each group that has one unknown.
    pub tied: Vec<Vec<usize>>,
}

impl Poisson {
    /// `weights` are those of each cell's low faces. `diagonal` stands in for terms that are too dense to
    /// hold, and `is_held` says whether they fix a sealed region's constant. A cell with no term at all is
    /// not an unknown.
    pub fn new(
        tiles: &Tiles,
        weights: [Field; 3],
        mut dirichlet: Field,
        diagonal: &[(usize, f32)],
        is_held: impl Fn(&[usize]) -> bool,
    ) -> Self {
        let (held, floating): (Vec<_>, Vec<_>) =
            sealed_regions(tiles, &weights, &dirichlet).into_iter().partition(|region| is_held(region));
        // With a right side that sums to zero, pinning one cell only picks the constant.
        floating.iter().for_each(|region| dirichlet[region[region.len() - 1]] += 1.0);
        diagonal.iter().for_each(|&(cell, entry)| dirichlet[cell] += entry);
        let level = Level::new(tiles.clone(), weights, dirichlet);
        Self { multigrid: Multigrid::new(&level), level, floating, held, tied: Vec::new() }
    }

    /// A matrix with no dense terms, and with weights between cells that are not neighbours.
    pub fn with_seams(tiles: &Tiles, weights: [Field; 3], mut dirichlet: Field, seams: Vec<Seam>) -> Self {
        let floating = joined(sealed_regions(tiles, &weights, &dirichlet), &seams);
        // The GPU pins the first cell too, which Jacobi's unfinished sweeps can tell from the last.
        floating.iter().for_each(|region| dirichlet[region[0]] += 1.0);
        seams.iter().for_each(|seam| seam.cells.iter().for_each(|&cell| dirichlet[cell] += seam.weight));
        let mut level = Level::new(tiles.clone(), weights, dirichlet);
        level.seams = seams;
        Self { multigrid: Multigrid::new(&level), level, floating, held: Vec::new(), tied: Vec::new() }
    }

    /// A rough solution, by so many Jacobi sweeps.
    pub fn sweep(&self, rhs: &Field, sweeps: u32, cancel: &AtomicBool) -> Result<Field, Error> {
        let [mut solution, mut spare] = [(); 2].map(|()| Field::zeros(&self.level.tiles));
        for _ in 0..sweeps {
            check_cancel(cancel)?;
            self.level.relax(JACOBI_WEIGHT, rhs, &solution, &mut spare);
            std::mem::swap(&mut solution, &mut spare);
        }
        Ok(solution)
    }

    /// The tiles that have any unknown.
    pub fn live(&self) -> Vec<u32> {
        self.level.live.clone()
    }

    /// Makes a right side sum to zero over each floating region.
    pub fn balance(&self, rhs: &mut Field) {
        remove_means(&self.floating, rhs);
    }

    /// Solves without the dense terms, so nothing leaves any sealed region. It goes to a tolerance, or for at most some
    /// iterations, and also returns how many it took.
    pub fn solve(
        &mut self,
        tiles: &Tiles,
        mut rhs: Field,
        limits: Limits,
        cancel: &AtomicBool,
    ) -> Result<(Field, u32), Error> {
        self.balance(&mut rhs);
        remove_means(&self.held, &mut rhs);
        let mut solver = ConjugateGradient::default();
        let live = self.live();
        let rhs = Unknowns { fields: vec![rhs], extra: Vec::new() };
        let (iterations, _) = solver.solve(self, Space { tiles, live: &live }, rhs, limits, cancel)?;
        Ok((solver.x.and_then(|mut x| x.fields.pop()).expect("a solve leaves a solution"), iterations))
    }
}

/// Gives each cell of a group the group's mean.
fn average(groups: &[Vec<usize>], field: &mut Field) {
    for cells in groups {
        let mean = cells.iter().map(|&cell| f64::from(field[cell])).sum::<f64>() / cells.len() as f64;
        cells.iter().for_each(|&cell| field[cell] = mean as f32);
    }
}

fn remove_means(regions: &[Vec<usize>], field: &mut Field) {
    for region in regions {
        // Most regions are a few long runs of cells.
        let runs: Vec<_> = runs(region).collect();
        let sum = |cells: &Range<usize>| {
            let (whole, rest) = field.values()[cells.clone()].as_chunks::<8>();
            let sums = whole.iter().fold([0.0; 8], |sums: [f64; 8], chunk| {
                std::array::from_fn(|i| sums[i] + f64::from(chunk[i]))
            });
            sums.into_iter().chain(rest.iter().map(|&value| f64::from(value))).sum::<f64>()
        };
        let mean = (runs.iter().map(sum).sum::<f64>() / region.len() as f64) as f32;
        runs.into_iter()
            .for_each(|cells| field.values_mut()[cells].iter_mut().for_each(|value| *value -= mean));
    }
}

/// Ranges that cover some sorted cells.
fn runs(mut cells: &[usize]) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let first = *cells.first()?;
        let mut count = 1;
        while cells.get(2 * count - 1) == Some(&(first + 2 * count - 1)) {
            count *= 2;
        }
        cells = &cells[count..];
        Some(first..first + count)
    })
}

/// It acts on the first field alone.
impl Matrix for Poisson {
    fn precondition(&mut self, residual: &mut Unknowns, out: &mut Unknowns) {
        average(&self.tied, &mut residual.fields[0]);
        self.multigrid.cycle(&self.level, &residual.fields[0], &mut out.fields[0]);
        average(&self.tied, &mut out.fields[0]);
    }

    fn multiply(&mut self, x: &Unknowns, out: &mut Unknowns) -> f64 {
        let sums = self.level.space().update([&mut out.fields[0]], |tile, [out]| {
            let rows = self.level.rows(tile);
            let x = x.fields[0].around(&self.level.tiles, tile);
            vectorised!(|simd| {
                let mut sum = splat(simd, 0.0);
                rows.times(
                    simd,
                    x,
                    #[inline(always)]
                    |i, value, product| {
                        out[i].store(product);
                        sum = product.mul_add(value, sum);
                    },
                );
                f64::from(sum.reduce_sum())
            })
        });
        let mut sum: f64 = sums.iter().sum();
        for (cell, term) in self.level.across_seams(&x.fields[0]) {
            out.fields[0][cell] -= term;
            sum -= f64::from(term * x.fields[0][cell]);
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::*;
    use crate::geometry::Bounds;
    use crate::grid::Domain;

    /// Solves for a column of cells fed from the bottom, and returns the solution up its first column.
    fn column(size: Vec3, open_top: bool) -> (Vec<f32>, u32) {
        let bounds = Bounds::new(Vec3::ZERO, size);
        let domain = Domain::new(bounds, 1.0, false);
        let tiles = Tiles::new(domain.tiles_in(bounds).collect(), domain.tile_size().z as usize);
        let cells = domain.cells();
        let layer = |y| {
            domain.separable(&tiles, |axis, i| f32::from(if axis == 1 { i == y } else { i < cells[axis] }))
        };
        let weights = [0, 1, 2].map(|axis| domain.open_faces(&tiles, axis));
        let dirichlet = if open_top { layer(cells.y - 1) } else { Field::zeros(&tiles) };
        let mut poisson = Poisson::new(&tiles, weights, dirichlet, &[], |_| false);
        let (x, iterations) = poisson
            .solve(&tiles, layer(0), Limits { tolerance: 1e-5, most_iterations: 100 }, &false.into())
            .unwrap();
        let up = std::iter::successors(Some(0), |&cell| Some(tiles.step(cell, 1, true)));
        (up.take(cells.y as usize).map(|cell| x[cell]).collect(), iterations)
    }

    #[test]
    fn pressure_is_linear_in_depth_and_iterations_hardly_grow_with_size() {
        for size in [Vec3::splat(12.0), Vec3::splat(64.0), Vec3::new(200.0, 100.0, 1.0)] {
            let (pressure, iterations) = column(size, true);
            for (y, pressure) in pressure.iter().enumerate() {
                assert!((pressure - (size.y - y as f32)).abs() < 1e-2, "{pressure} at {y} in {size}");
            }
            assert!(iterations <= 14, "{iterations} iterations for {size}");
        }
    }

    #[test]
    fn a_sealed_region_spreads_its_net_source_evenly() {
        let (pressure, _) = column(Vec3::splat(10.0), false);
        for y in 1..10 {
            let flux = pressure[y - 1] - pressure[y];
            assert!((flux - (1.0 - y as f32 / 10.0)).abs() < 1e-3, "{flux} at {y}");
        }
    }
}
