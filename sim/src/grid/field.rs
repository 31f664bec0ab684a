//! One number for each cell of a sparse grid, and ways to read a cell's neighbours.

use std::ops::{Index, IndexMut};

use fearless_simd::{Simd, f32x16, mask32x16, prelude::*};

use super::{EDGE, Tiles};
use crate::arrays::in_pieces;
use crate::simd::{Lanes, floats, floats_mut};

/// A block is a tile with one more cell on every side.
pub(crate) const BLOCK_EDGE: usize = EDGE + 2;
pub(crate) const BLOCK: usize = BLOCK_EDGE.pow(3);
/// A vector holds two rows, so a layer of a tile is four vectors.
pub(super) const LAYER: usize = 4;
/// The lanes of a vector that are the first of a row, and those that are the last.
const ROW_STARTS: u64 = 0x0101;
const ROW_ENDS: u64 = 0x8080;

#[inline(always)]
pub(crate) const fn block_index(x: usize, y: usize, z: usize) -> usize {
    x + BLOCK_EDGE * (y + BLOCK_EDGE * z)
}

/// A value for each cell of some [`Tiles`], and zeros for the void. The default has no cells at all.
#[derive(Clone, Default)]
pub(crate) struct Field {
    lanes: Vec<Lanes>,
    per_tile: usize,
}

impl Field {
    pub fn zeros(tiles: &Tiles) -> Self {
        let [zeros] = tiles.compute(|_, [_]| {});
        zeros
    }

    /// See [`Tiles::compute`].
    pub(super) fn made<const N: usize>(
        tiles: &Tiles,
        kernel: impl Fn(usize, [&mut [Lanes]; N]) + Sync,
    ) -> [Self; N] {
        let per_tile = tiles.lanes_per_tile();
        let fill = |tile: usize, out: [&mut [Lanes]; N]| {
            if tile < tiles.count() {
                kernel(tile, out);
            }
        };
        in_pieces(&vec![per_tile; tiles.count() + 1], tiles.schedule_with_void(), fill)
            .0
            .map(|lanes| Self { lanes, per_tile })
    }

    /// A clone that all threads make.
    pub fn copied(&self, tiles: &Tiles) -> Self {
        let [copy] = tiles.compute(|tile, [out]| out.copy_from_slice(self.tile(tile)));
        copy
    }

    /// Every cell's value, without the void.
    pub fn values(&self) -> &[f32] {
        floats(&self.lanes[..self.lanes.len() - self.per_tile])
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        let count = self.lanes.len() - self.per_tile;
        floats_mut(&mut self.lanes[..count])
    }

    #[inline(always)]
    pub fn tile(&self, tile: usize) -> &[Lanes] {
        &self.lanes[tile * self.per_tile..][..self.per_tile]
    }

    pub fn tiles_mut(&mut self) -> std::slice::ChunksExactMut<'_, Lanes> {
        self.lanes.chunks_exact_mut(self.per_tile)
    }

    #[inline(always)]
    pub fn around(&self, tiles: &Tiles, tile: usize) -> Around<'_> {
        let centre = self.tile(tile);
        let mut low = [centre; 3];
        let mut high = [centre; 3];
        for axis in 0..3 {
            low[axis] = self.tile(tiles.beside(tile, axis, false));
            high[axis] = self.tile(tiles.beside(tile, axis, true));
        }
        Around { centre, low, high }
    }

    /// The row `(y, z)` of a tile's block.
    #[inline(always)]
    pub fn block_row(&self, tiles: &Tiles, tile: usize, y: usize, z: usize) -> [f32; BLOCK_EDGE] {
        let [before, first, after] = tiles.block_row(tile, y, z);
        let mut row = [self[before]; BLOCK_EDGE];
        row[1..=EDGE].copy_from_slice(self.row(first));
        row[EDGE + 1] = self[after];
        row
    }

    /// A tile's row, from its `first` cell.
    #[inline(always)]
    pub fn row(&self, first: usize) -> &[f32; EDGE] {
        &floats(&self.lanes).as_chunks().0[first / EDGE]
    }
}

impl Index<usize> for Field {
    type Output = f32;

    #[inline(always)]
    fn index(&self, cell: usize) -> &f32 {
        &floats(&self.lanes)[cell]
    }
}

impl IndexMut<usize> for Field {
    #[inline(always)]
    fn index_mut(&mut self, cell: usize) -> &mut f32 {
        &mut floats_mut(&mut self.lanes)[cell]
    }
}

/// A tile of a field and the six that touch its faces, read 16 cells at a time.
#[derive(Clone, Copy)]
pub(crate) struct Around<'a> {
    centre: &'a [Lanes],
    low: [&'a [Lanes]; 3],
    high: [&'a [Lanes]; 3],
}

impl Around<'_> {
    /// A copy of which the compiler knows that all its tiles have `count` vectors.
    #[inline(always)]
    pub fn sized(self, count: usize) -> Self {
        let Self { centre, low: [a, b, c], high: [d, e, f] } = self;
        Self {
            centre: &centre[..count],
            low: [&a[..count], &b[..count], &c[..count]],
            high: [&d[..count], &e[..count], &f[..count]],
        }
    }

    #[inline(always)]
    pub fn at<S: Simd>(&self, simd: S, i: usize) -> f32x16<S> {
        self.centre[i].load(simd)
    }

    /// The values one cell lower along `axis` than those of vector `i`.
    #[inline(always)]
    pub fn below<S: Simd>(&self, simd: S, axis: usize, i: usize) -> f32x16<S> {
        match axis {
            0 => {
                let ends = mask32x16::from_bitmask(simd, ROW_ENDS);
                let (near, far) = ends.select(self.low[0][i].load(simd), self.at(simd, i)).split();
                near.rotate_elements_right::<1>().combine(far.rotate_elements_right::<1>())
            }
            1 => {
                let before =
                    if i.is_multiple_of(LAYER) { &self.low[1][i + LAYER - 1] } else { &self.centre[i - 1] };
                before.load(simd).slide::<EDGE>(self.at(simd, i))
            }
            _ if i < LAYER => self.low[2][i + self.centre.len() - LAYER].load(simd),
            _ => self.at(simd, i - LAYER),
        }
    }

    /// The values one cell higher along `axis` than those of vector `i`.
    #[inline(always)]
    pub fn above<S: Simd>(&self, simd: S, axis: usize, i: usize) -> f32x16<S> {
        match axis {
            0 => {
                let starts = mask32x16::from_bitmask(simd, ROW_STARTS);
                let (near, far) = starts.select(self.high[0][i].load(simd), self.at(simd, i)).split();
                near.rotate_elements_left::<1>().combine(far.rotate_elements_left::<1>())
            }
            1 => {
                let after =
                    if i % LAYER == LAYER - 1 { &self.high[1][i + 1 - LAYER] } else { &self.centre[i + 1] };
                self.at(simd, i).slide::<EDGE>(after.load(simd))
            }
            _ if i + LAYER >= self.centre.len() => self.high[2][i % LAYER].load(simd),
            _ => self.at(simd, i + LAYER),
        }
    }

    /// The sum over the six neighbours.
    #[inline(always)]
    pub fn neighbour_sum<S: Simd>(&self, simd: S, i: usize) -> f32x16<S> {
        (self.below(simd, 0, i) + self.above(simd, 0, i))
            + (self.below(simd, 1, i) + self.above(simd, 1, i))
            + (self.below(simd, 2, i) + self.above(simd, 2, i))
    }
}

#[cfg(test)]
mod tests {
    use glam::IVec3;

    use super::*;
    use crate::grid::slot_offset;
    use crate::simd::{WIDTH, vectorised};

    #[test]
    fn vector_and_scalar_neighbours_agree_with_coordinates() {
        for depth in [1, EDGE] {
            let tiles = Tiles::new((0..27).map(|slot| slot_offset(slot) + 1).collect(), depth);
            let label = |cell: IVec3| cell.dot(IVec3::new(1, 100, 10_000)) as f32;
            let mut field = Field::zeros(&tiles);
            for cell in 0..tiles.count() * tiles.cells_per_tile() {
                field[cell] = label(tiles.coordinates(cell));
            }
            let tile = tiles.find(IVec3::ONE).unwrap();
            let around = field.around(&tiles, tile);
            for (at, axis) in (0..tiles.cells_per_tile()).flat_map(|at| (0..3).map(move |axis| (at, axis))) {
                let cell = tile * tiles.cells_per_tile() + at;
                let expected = [-1, 1].map(|sign| label(tiles.coordinates(cell) + sign * IVec3::AXES[axis]));
                let vectors = vectorised!(|simd| {
                    [
                        around.below(simd, axis, at / WIDTH).to_array(),
                        around.above(simd, axis, at / WIDTH).to_array(),
                    ]
                });
                assert_eq!(vectors.map(|vector| vector[at % WIDTH]), expected);
                assert_eq!([false, true].map(|above| field[tiles.step(cell, axis, above)]), expected);
            }
            assert_eq!(
                field.block_row(&tiles, tile, 0, depth + 1)[0],
                label(IVec3::new(7, 7, 2 * depth as i32))
            );
        }
    }
}
