//! A set of one tile's cells, as a bit for each.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not};

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use glam::IVec3;
use serde::{Deserialize, Serialize};

use super::EDGE;
use crate::simd::{Lanes, WIDTH, vectorised};

const LAYER_CELLS: usize = EDGE * EDGE;
/// The cells of a layer that have the lowest x.
const FIRST_COLUMN: u64 = 0x0101_0101_0101_0101;
const LAST_COLUMN: u64 = FIRST_COLUMN << (EDGE - 1);

/// A word for each layer across Z. Bit `x + 8 y` of it stands for a cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(transparent)]
pub struct Mask([u64; EDGE]);

impl Mask {
    pub(crate) const EMPTY: Self = Self([0; EDGE]);

    /// The cells in which a tile of a field is over `threshold`.
    pub(crate) fn over(threshold: f32, values: &[Lanes]) -> Self {
        let mut words = [0; EDGE];
        vectorised!(|simd| {
            for (word, layer) in words.iter_mut().zip(values.chunks_exact(LAYER_CELLS / WIDTH)) {
                for (i, values) in layer.iter().enumerate() {
                    *word |= values.load(simd).simd_gt(threshold).to_bitmask() << (WIDTH * i);
                }
            }
        });
        Self(words)
    }

    /// Those of the first `count` cells that are `chosen`.
    pub(crate) fn from_fn(count: usize, chosen: impl Fn(usize) -> bool) -> Self {
        let mut mask = Self::EMPTY;
        (0..count).filter(|&cell| chosen(cell)).for_each(|cell| mask.insert(cell));
        mask
    }

    /// The cells from the offset `low` up to `high`, which is left out. Both may be outside the tile.
    pub(crate) fn between(low: IVec3, high: IVec3) -> Self {
        let [low, high] = [low, high].map(|offset| offset.clamp(IVec3::ZERO, IVec3::splat(EDGE as i32)));
        let row = (low.x..high.x).fold(0, |row, x| row | 1 << x);
        let layer = (low.y..high.y).fold(0, |layer: u64, y| layer | row << (EDGE as i32 * y));
        Self(std::array::from_fn(|z| if (low.z..high.z).contains(&(z as i32)) { layer } else { 0 }))
    }

    pub(crate) fn insert(&mut self, cell: usize) {
        self.0[cell / LAYER_CELLS] |= 1 << (cell % LAYER_CELLS);
    }

    pub(crate) fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    pub(crate) fn count(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// In order.
    pub(crate) fn cells(self) -> impl Iterator<Item = usize> {
        self.0.into_iter().enumerate().flat_map(|(z, mut word)| {
            std::iter::from_fn(move || {
                let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
                word &= word - 1;
                Some(LAYER_CELLS * z + bit)
            })
        })
    }

    /// The cells whose neighbour below them along `axis` is in the set. `lower` is the set in the tile below.
    #[inline(always)]
    pub(crate) fn shifted_up(self, lower: Self, axis: usize) -> Self {
        let [here, lower] = [self.0, lower.0];
        Self(std::array::from_fn(|z| match axis {
            0 => (here[z] << 1 & !FIRST_COLUMN) | (lower[z] >> (EDGE - 1) & FIRST_COLUMN),
            1 => here[z] << EDGE | lower[z] >> (LAYER_CELLS - EDGE),
            _ if z == 0 => lower[EDGE - 1],
            _ => here[z - 1],
        }))
    }

    /// The cells whose neighbour above them along `axis` is in the set. `upper` is the set in the tile above.
    #[inline(always)]
    pub(crate) fn shifted_down(self, upper: Self, axis: usize) -> Self {
        let [here, upper] = [self.0, upper.0];
        Self(std::array::from_fn(|z| match axis {
            0 => (here[z] >> 1 & !LAST_COLUMN) | (upper[z] << (EDGE - 1) & LAST_COLUMN),
            1 => here[z] >> EDGE | upper[z] << (LAYER_CELLS - EDGE),
            _ if z == EDGE - 1 => upper[0],
            _ => here[z + 1],
        }))
    }
}

impl BitAnd for Mask {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|z| self.0[z] & other.0[z]))
    }
}

impl BitOr for Mask {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|z| self.0[z] | other.0[z]))
    }
}

impl BitOrAssign for Mask {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl Not for Mask {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shifts_move_a_box_by_one_cell_and_carry_it_between_tiles() {
        let low = IVec3::new(-3, 2, 5);
        let high = IVec3::new(4, 11, 9);
        for (axis, step) in IVec3::AXES.into_iter().enumerate() {
            let moved = |cells: i32| Mask::between(low + cells * step, high + cells * step);
            assert_eq!(moved(0).shifted_up(moved(8), axis), moved(1));
            assert_eq!(moved(0).shifted_down(moved(-8), axis), moved(-1));
        }
        assert_eq!(Mask::between(low, high).count(), 4 * 6 * 3);
        assert_eq!(Mask::between(IVec3::ONE, IVec3::splat(2)).cells().collect::<Vec<_>>(), [73]);
    }
}
