//! A multigrid V-cycle for the seven-point Laplacian, symmetric so that it can precondition CG.
//!
//! Cells merge in twos along each axis. Coarse weights are half the sums of the fine ones, which
//! follows cut cells and the free surface with no geometry of its own. Smoothing is Chebyshev-Jacobi.

use fearless_simd::{Simd, f32x16, prelude::*};
use glam::IVec3;

use super::field::{Around, LAYER};
use super::{EDGE, Field, Space, Tiles, slot_offset};
use crate::constants::{FIRST_RELAXATION, SECOND_RELAXATION};
use crate::simd::{Lanes, floats, floats_mut, splat, vectorised};

const HALF: usize = EDGE / 2;

/// A link between cells that are not neighbours, as across a periodic side. The Dirichlet terms hold its diagonal.
#[derive(Clone, Copy)]
pub(crate) struct Seam {
    pub cells: [usize; 2],
    pub weight: f32,
}

/// The matrix of one level: the `weights` of each cell's low faces, and its `dirichlet` term.
pub(super) struct Level {
    pub tiles: Tiles,
    pub weights: [Field; 3],
    pub dirichlet: Field,
    pub seams: Vec<Seam>,
    diagonal: Field,
    inverse_diagonal: Field,
    /// The tiles that have any unknown. Fields stay zero on the others.
    pub live: Vec<u32>,
}

/// One tile's rows of a level's matrix.
pub(super) struct Rows<'a> {
    weights: [Around<'a>; 3],
    diagonal: &'a [Lanes],
}

impl Rows<'_> {
    /// Hands `take` the number of each vector, `x` there, and the matrix times `x` there.
    #[inline(always)]
    pub fn times<S: Simd>(&self, simd: S, x: Around, take: impl FnMut(usize, f32x16<S>, f32x16<S>)) {
        match self.diagonal.len() {
            LAYER => self.layers::<S, 1>(simd, x, take),
            _ => self.layers::<S, EDGE>(simd, x, take),
        }
    }

    /// With the depth known, no index is checked and no branch is left within a layer.
    #[inline(always)]
    fn layers<S: Simd, const DEPTH: usize>(
        &self,
        simd: S,
        x: Around,
        mut take: impl FnMut(usize, f32x16<S>, f32x16<S>),
    ) {
        let count = LAYER * DEPTH;
        let [a, b, c] = self.weights;
        let rows = Self {
            weights: [a.sized(count), b.sized(count), c.sized(count)],
            diagonal: &self.diagonal[..count],
        };
        let x = x.sized(count);
        for z in 0..DEPTH {
            for i in (0..LAYER).map(|y| LAYER * z + y) {
                let mut around = rows.along(simd, &x, 0, i) + rows.along(simd, &x, 1, i);
                if DEPTH > 1 {
                    around += rows.along(simd, &x, 2, i);
                }
                take(i, x.at(simd, i), rows.diagonal[i].load(simd) * x.at(simd, i) - around);
            }
        }
    }

    #[inline(always)]
    fn along<S: Simd>(&self, simd: S, x: &Around, axis: usize, i: usize) -> f32x16<S> {
        let weights = &self.weights[axis];
        weights
            .at(simd, i)
            .mul_add(x.below(simd, axis, i), weights.above(simd, axis, i) * x.above(simd, axis, i))
    }
}

impl Level {
    pub fn new(tiles: Tiles, weights: [Field; 3], dirichlet: Field) -> Self {
        let mut diagonal = Field::zeros(&tiles);
        let mut inverse_diagonal = Field::zeros(&tiles);
        let are_live = tiles.update([&mut diagonal, &mut inverse_diagonal], |tile, [diagonal, inverse]| {
            let [x, y, z] = weights.each_ref().map(|weights| weights.around(&tiles, tile));
            vectorised!(|simd| {
                let mut largest = splat(simd, 0.0);
                for (i, dirichlet) in dirichlet.tile(tile).iter().enumerate() {
                    let low = x.at(simd, i) + y.at(simd, i) + z.at(simd, i);
                    let high = x.above(simd, 0, i) + y.above(simd, 1, i) + z.above(simd, 2, i);
                    let sum = dirichlet.load(simd) + low + high;
                    diagonal[i].store(sum);
                    inverse[i].store(sum.simd_gt(0.0).select(sum.recip(), splat(simd, 0.0)));
                    largest = largest.max(sum);
                }
                largest.reduce_max() > 0.0
            })
        });
        let live = tiles.chosen(&are_live);
        Self { tiles, weights, dirichlet, seams: Vec::new(), diagonal, inverse_diagonal, live }
    }

    pub fn space(&self) -> Space<'_> {
        Space { tiles: &self.tiles, live: &self.live }
    }

    /// Each cell of a seam, and what the other adds to its residual.
    pub fn across_seams(&self, x: &Field) -> impl Iterator<Item = (usize, f32)> {
        self.seams
            .iter()
            .flat_map(move |&Seam { cells: [a, b], weight }| [(a, weight * x[b]), (b, weight * x[a])])
    }

    #[inline(always)]
    pub fn rows(&self, tile: usize) -> Rows<'_> {
        let [x, y, z] = &self.weights;
        let tiles = &self.tiles;
        Rows {
            weights: [x.around(tiles, tile), y.around(tiles, tile), z.around(tiles, tile)],
            diagonal: self.diagonal.tile(tile),
        }
    }

    /// One weighted Jacobi sweep: `out = x + ω D⁻¹ (rhs − A x)`, with the `weight` `ω` and the diagonal `D`.
    pub fn relax(&self, weight: f32, rhs: &Field, x: &Field, out: &mut Field) {
        self.space().update([out], |tile, [out]| {
            let rows = self.rows(tile);
            let x = x.around(&self.tiles, tile);
            let rhs = rhs.tile(tile);
            let inverse = self.inverse_diagonal.tile(tile);
            vectorised!(|simd| {
                rows.times(
                    simd,
                    x,
                    #[inline(always)]
                    |i, value, product| {
                        out[i].store(
                            (rhs[i].load(simd) - product).mul_add(inverse[i].load(simd) * weight, value),
                        );
                    },
                );
            });
        });
        self.across_seams(x)
            .for_each(|(cell, term)| out[cell] += weight * self.inverse_diagonal[cell] * term);
    }

    /// [`Self::relax`] from `x = 0`.
    fn relax_from_zero(&self, weight: f32, rhs: &Field, out: &mut Field) {
        self.space().update([out], |tile, [out]| {
            vectorised!(|simd| {
                for ((out, rhs), inverse) in
                    out.iter_mut().zip(rhs.tile(tile)).zip(self.inverse_diagonal.tile(tile))
                {
                    out.store(rhs.load(simd) * inverse.load(simd) * weight);
                }
            });
        });
    }
}

/// A coarser level, how its tiles map to the finer one's, and its work space.
struct Coarse {
    level: Level,
    /// For each tile here, the live finer tiles in it, and the cell here where each of them starts.
    children: Vec<Vec<(usize, usize)>>,
    /// For each finer tile, the cell here where it starts.
    starts: Vec<usize>,
    rhs: Field,
    solution: Field,
    spare: Field,
}

impl Coarse {
    fn below(fine: &Level) -> Self {
        let live = || fine.live.iter().map(|&tile| tile as usize);
        let tiles = Tiles::new(live().map(|tile| fine.tiles.key(tile) / 2).collect(), fine.tiles.depth());
        let mut children = vec![Vec::new(); tiles.count()];
        let mut starts = vec![0; fine.tiles.count()];
        for tile in live() {
            let key = fine.tiles.key(tile);
            let parent = tiles.find(key / 2).expect("every live tile has a parent");
            let start = (key % 2 * HALF as i32).dot(IVec3::new(1, 8, 64)) as usize;
            children[parent].push((tile, start));
            starts[tile] = parent * tiles.cells_per_tile() + start;
        }
        let [x, y, z, dirichlet] = tiles.compute(|tile, [x, y, z, dirichlet]| {
            vectorised!(|_| {
                for &(child, start) in &children[tile] {
                    // Only the faces that leave a merged cell remain: those at even places.
                    merge(fine.weights[0].tile(child), [1, 2, 2], 0.5, &mut floats_mut(x)[start..]);
                    merge(fine.weights[1].tile(child), [2, 1, 2], 0.5, &mut floats_mut(y)[start..]);
                    merge(fine.weights[2].tile(child), [2, 2, 1], 0.5, &mut floats_mut(z)[start..]);
                    merge(fine.dirichlet.tile(child), [2, 2, 2], 0.5, &mut floats_mut(dirichlet)[start..]);
                }
            });
        });
        let [rhs, solution, spare] = std::array::from_fn(|_| Field::zeros(&tiles));
        let mut coarse =
            Self { level: Level::new(tiles, [x, y, z], dirichlet), children, starts, rhs, solution, spare };
        let merged = |seam: &Seam| Seam {
            cells: seam.cells.map(|cell| coarse.parent(fine, cell)),
            weight: 0.5 * seam.weight,
        };
        let mut seams: Vec<Seam> = fine.seams.iter().map(merged).collect();
        seams.sort_by_key(|seam| seam.cells);
        let sum = |same: &[Seam]| Seam { weight: same.iter().map(|seam| seam.weight).sum(), ..same[0] };
        coarse.level.seams = seams.chunk_by(|a, b| a.cells == b.cells).map(sum).collect();
        coarse
    }

    fn parent(&self, fine: &Level, cell: usize) -> usize {
        self.starts[fine.tiles.split(cell).0]
            + (fine.tiles.offset(cell) / 2).dot(IVec3::new(1, 8, 64)) as usize
    }
}

/// Sums the first `take` cells along each axis of every 2 × 2 × 2 group of a tile into `coarse`.
#[inline(always)]
fn merge(fine: &[Lanes], take: [usize; 3], scale: f32, coarse: &mut [f32]) {
    for (z, layers) in fine.chunks(EDGE).enumerate() {
        for y in 0..HALF {
            let mut rows = layers[y].0;
            if let (Some(behind), 2) = (layers.get(y + HALF), take[2]) {
                rows = std::array::from_fn(|i| rows[i] + behind.0[i]);
            }
            let row: [f32; EDGE] =
                std::array::from_fn(|x| rows[x] + if take[1] == 2 { rows[x + EDGE] } else { 0.0 });
            let sums: [f32; HALF] = std::array::from_fn(|x| {
                scale * (row[2 * x] + if take[0] == 2 { row[2 * x + 1] } else { 0.0 })
            });
            coarse[EDGE * (y + EDGE * z)..][..HALF].copy_from_slice(&sums);
        }
    }
}

pub(super) struct Multigrid {
    coarser: Vec<Coarse>,
    spare: Field,
}

impl Multigrid {
    pub fn new(finest: &Level) -> Self {
        let mut coarser: Vec<Coarse> = Vec::new();
        let mut span = widest_span(finest);
        while span > 2 {
            coarser.push(Coarse::below(coarser.last().map_or(finest, |coarse| &coarse.level)));
            span = span.div_ceil(2);
        }
        Self { coarser, spare: Field::zeros(&finest.tiles) }
    }

    /// Sets `solution` to an approximate inverse of the matrix times `rhs`.
    pub fn cycle(&mut self, finest: &Level, rhs: &Field, solution: &mut Field) {
        cycle(finest, &mut self.coarser, rhs, solution, &mut self.spare);
    }
}

/// The longest side, in cells, of any group of touching live tiles. Separate puddles need no common level.
fn widest_span(level: &Level) -> usize {
    let mut unseen = vec![false; level.tiles.count() + 1];
    level.live.iter().for_each(|&tile| unseen[tile as usize] = true);
    let mut widest = 0;
    for first in 0..level.tiles.count() {
        if !std::mem::take(&mut unseen[first]) {
            continue;
        }
        let mut low = level.tiles.key(first);
        let mut high = level.tiles.key(first);
        let mut open = vec![first];
        while let Some(tile) = open.pop() {
            for slot in 0..super::SLOTS {
                let next = level.tiles.neighbour(tile, slot);
                if std::mem::take(&mut unseen[next]) {
                    let key = level.tiles.key(tile) + slot_offset(slot);
                    low = low.min(key);
                    high = high.max(key);
                    open.push(next);
                }
            }
        }
        widest = widest.max((high - low + 1).max_element() as usize * EDGE);
    }
    widest
}

fn cycle(level: &Level, coarser: &mut [Coarse], rhs: &Field, solution: &mut Field, spare: &mut Field) {
    level.relax_from_zero(FIRST_RELAXATION, rhs, spare);
    level.relax(SECOND_RELAXATION, rhs, spare, solution);
    if let Some((coarse, rest)) = coarser.split_first_mut() {
        restrict_residual(level, rhs, solution, coarse);
        cycle(&coarse.level, rest, &coarse.rhs, &mut coarse.solution, &mut coarse.spare);
        add_correction(level, coarse, solution);
    }
    level.relax(SECOND_RELAXATION, rhs, solution, spare);
    level.relax(FIRST_RELAXATION, rhs, spare, solution);
}

fn restrict_residual(level: &Level, rhs: &Field, solution: &Field, coarse: &mut Coarse) {
    let parents = &coarse.level.tiles;
    parents.update_some(parents.schedule_of_parents(), [&mut coarse.rhs], |parent, [out]| {
        let mut residual = [Lanes::default(); EDGE * HALF];
        let residual = &mut residual[..level.tiles.lanes_per_tile()];
        for &(tile, start) in &coarse.children[parent] {
            let rows = level.rows(tile);
            let x = solution.around(&level.tiles, tile);
            let rhs = rhs.tile(tile);
            vectorised!(|simd| {
                rows.times(
                    simd,
                    x,
                    #[inline(always)]
                    |i, _, product| residual[i].store(rhs[i].load(simd) - product),
                );
                merge(residual, [2, 2, 2], 1.0, &mut floats_mut(out)[start..]);
            });
        }
    });
    for (cell, term) in level.across_seams(solution) {
        let parent = coarse.parent(level, cell);
        coarse.rhs[parent] += term;
    }
}

fn add_correction(level: &Level, coarse: &Coarse, solution: &mut Field) {
    level.space().update([solution], |tile, [out]| {
        let (parent, start) = coarse.level.tiles.split(coarse.starts[tile]);
        let correction = &floats(coarse.solution.tile(parent))[start..];
        vectorised!(|simd| {
            for (i, (out, diagonal)) in out.iter_mut().zip(level.diagonal.tile(tile)).enumerate() {
                let row = &correction[EDGE * (i % HALF + EDGE * (i / EDGE))..][..HALF];
                let spread = Lanes(std::array::from_fn(|lane| row[lane % EDGE / 2])).load(simd);
                out.store(diagonal.load(simd).simd_gt(0.0).select(out.load(simd) + spread, splat(simd, 0.0)));
            }
        });
    });
}
