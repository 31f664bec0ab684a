//! Which tiles of a grid exist, and who their neighbours are.

use glam::{IVec3, Vec3};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Field;
use crate::crew::{self, Schedule};
use crate::simd::{Lanes, WIDTH, floats_mut};

/// Cells along a tile's edge.
pub(crate) const EDGE: usize = 8;
/// A tile and its 26 neighbours.
pub(crate) const SLOTS: usize = 27;
const STRIDES: [usize; 3] = [1, EDGE, EDGE * EDGE];
/// Below this many cells a task costs less than handing it to another thread.
const CELLS_PER_TASK: usize = 2048;

pub(crate) fn slot_of(offset: IVec3) -> usize {
    (offset + 1).dot(IVec3::new(1, 3, 9)) as usize
}

pub(crate) fn slot_offset(slot: usize) -> IVec3 {
    IVec3::new(slot as i32 % 3, slot as i32 / 3 % 3, slot as i32 / 9) - 1
}

/// Which of three tiles a block coordinate falls in, and where.
#[inline(always)]
fn unpad(i: usize, size: usize) -> (usize, usize) {
    match i {
        0 => (0, size - 1),
        _ if i > size => (2, 0),
        _ => (1, i - 1),
    }
}

/// Every key in a box, from the bottom up.
pub(crate) fn keys_between((first, last): (IVec3, IVec3)) -> impl Iterator<Item = IVec3> {
    (first.y..=last.y).flat_map(move |y| {
        (first.z..=last.z).flat_map(move |z| (first.x..=last.x).map(move |x| IVec3::new(x, y, z)))
    })
}

/// The places of some keys in the order that threads share them out. Slabs across Z meet in the fewest cache lines, and
/// a thread that has the same slab in every pass finds it in its own cache.
pub(crate) fn in_slabs(keys: impl Iterator<Item = IVec3>) -> Vec<u32> {
    let mut slab_order: Vec<(i32, u32)> = keys.map(|key| key.z).zip(0..).collect();
    slab_order.sort_unstable();
    slab_order.into_iter().map(|(_, place)| place).collect()
}

/// Tiles of 8 × 8 × `depth` cells, from the bottom up. One more tile, the void, stands for all that
/// are missing: every field is zero there, so stencils need no branches.
#[derive(Clone)]
pub(crate) struct Tiles {
    keys: Vec<IVec3>,
    places: FxHashMap<IVec3, u32>,
    neighbours: Vec<[u32; SLOTS]>,
    /// Every tile [`in_slabs`], and then the void.
    slab_order: Vec<u32>,
    depth: usize,
}

impl Tiles {
    pub fn new(mut keys: Vec<IVec3>, depth: usize) -> Self {
        let mut seen = FxHashSet::default();
        keys.retain(|key| seen.insert(*key));
        keys.sort_unstable_by_key(|key| (key.y, key.z, key.x));
        let void = keys.len() as u32;
        let places: FxHashMap<IVec3, u32> = keys.iter().copied().zip(0..).collect();
        let around = |key: &IVec3| {
            std::array::from_fn(|slot| places.get(&(*key + slot_offset(slot))).copied().unwrap_or(void))
        };
        let neighbours = keys.iter().map(around).chain([[void; SLOTS]]).collect();
        let slab_order = in_slabs(keys.iter().copied()).into_iter().chain([void]).collect();
        Self { keys, places, neighbours, slab_order, depth }
    }

    /// How many tiles there are, which is also the index of the void.
    pub fn count(&self) -> usize {
        self.keys.len()
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn size(&self) -> IVec3 {
        IVec3::new(EDGE as i32, EDGE as i32, self.depth as i32)
    }

    pub fn cells_per_tile(&self) -> usize {
        EDGE * EDGE * self.depth
    }

    pub fn lanes_per_tile(&self) -> usize {
        self.cells_per_tile() / WIDTH
    }

    pub fn keys(&self) -> &[IVec3] {
        &self.keys
    }

    pub fn key(&self, tile: usize) -> IVec3 {
        self.keys[tile]
    }

    pub fn find(&self, key: IVec3) -> Option<usize> {
        self.places.get(&key).map(|&tile| tile as usize)
    }

    #[inline(always)]
    pub fn neighbour(&self, tile: usize, slot: usize) -> usize {
        self.neighbours[tile][slot] as usize
    }

    /// The tile that shares a face with `tile`, below or above it along `axis`.
    #[inline(always)]
    pub fn beside(&self, tile: usize, axis: usize, above: bool) -> usize {
        let step = [1, 3, 9][axis];
        self.neighbour(tile, if above { SLOTS / 2 + step } else { SLOTS / 2 - step })
    }

    /// For the row `(y, z)` of a tile's block: its first cell, the first of the eight in the middle, and its last.
    #[inline(always)]
    pub fn block_row(&self, tile: usize, y: usize, z: usize) -> [usize; 3] {
        let (side_y, y) = unpad(y, EDGE);
        let (side_z, z) = unpad(z, self.depth);
        let around = &self.neighbours[tile][3 * side_y + 9 * side_z..][..3];
        let start = EDGE * (y + EDGE * z);
        let first = |side: usize| around[side] as usize * self.cells_per_tile() + start;
        [first(0) + EDGE - 1, first(1), first(2)]
    }

    /// The tile of a cell, and the cell's place within it.
    #[inline(always)]
    pub fn split(&self, cell: usize) -> (usize, usize) {
        let cells = self.cells_per_tile();
        (cell >> cells.trailing_zeros(), cell & (cells - 1))
    }

    /// The coordinates within its tile of a cell.
    #[inline(always)]
    pub fn offset(&self, cell: usize) -> IVec3 {
        let (_, at) = self.split(cell);
        IVec3::new((at % EDGE) as i32, (at / EDGE % EDGE) as i32, (at / (EDGE * EDGE)) as i32)
    }

    /// The grid coordinates of a cell.
    pub fn coordinates(&self, cell: usize) -> IVec3 {
        self.keys[self.split(cell).0] * self.size() + self.offset(cell)
    }

    pub fn cells_of(&self, tile: usize) -> std::ops::Range<usize> {
        tile * self.cells_per_tile()..(tile + 1) * self.cells_per_tile()
    }

    /// The cell at grid coordinates, which may be in the void.
    pub fn cell_at(&self, coordinates: IVec3) -> usize {
        let tile = self.find(coordinates.div_euclid(self.size())).unwrap_or(self.count());
        tile * self.cells_per_tile() + coordinates.rem_euclid(self.size()).dot(IVec3::new(1, 8, 64)) as usize
    }

    /// The cell at `offset` from a tile's corner. Past the tile's neighbours, it is in the void.
    #[inline]
    pub fn cell_from(&self, tile: usize, offset: IVec3) -> usize {
        let size = self.size();
        let side = offset >> IVec3::new(3, 3, self.depth.trailing_zeros() as i32);
        let is_near = side.abs().max_element() <= 1;
        let tile = if is_near { self.neighbour(tile, slot_of(side)) } else { self.count() };
        tile * self.cells_per_tile() + (offset - side * size).dot(IVec3::new(1, 8, 64)) as usize
    }

    pub fn is_void(&self, cell: usize) -> bool {
        self.split(cell).0 == self.count()
    }

    /// The eight samples around a point, with their trilinear weights. Samples are at `offset` within their cells.
    pub fn around(&self, point: Vec3, offset: Vec3) -> impl Iterator<Item = (usize, f32)> {
        let at = if self.depth == 1 { (point - offset).with_z(0.0) } else { point - offset };
        let low = at.floor().clamp(Vec3::splat(-1e9), Vec3::splat(1e9)).as_ivec3();
        keys_between((low, low + 1)).map(move |sample| {
            (self.cell_at(sample), (1.0 - (sample.as_vec3() - at).abs()).element_product())
        })
    }

    /// A new field from a function of each cell.
    pub fn map<const N: usize>(&self, value: impl Fn(usize) -> [f32; N] + Sync) -> [Field; N] {
        self.compute(|tile, mut out| {
            for (at, cell) in self.cells_of(tile).enumerate() {
                out.iter_mut().zip(value(cell)).for_each(|(out, value)| floats_mut(out)[at] = value);
            }
        })
    }

    /// The next cell along `axis`, which may be in the void.
    #[inline(always)]
    pub fn step(&self, cell: usize, axis: usize, above: bool) -> usize {
        let (tile, at) = self.split(cell);
        let last = if axis == 2 { self.depth - 1 } else { EDGE - 1 };
        let stride = STRIDES[axis];
        match (at / stride % EDGE, above) {
            (0, false) => self.beside(tile, axis, false) * self.cells_per_tile() + at + last * stride,
            (i, true) if i == last => {
                self.beside(tile, axis, true) * self.cells_per_tile() + at - last * stride
            }
            (_, false) => cell - stride,
            (_, true) => cell + stride,
        }
    }

    /// Runs `kernel` on every tile of `fields` in parallel. Results come back in tile order, so sums
    /// over them do not depend on the number of threads.
    pub fn update<const N: usize, R: Send>(
        &self,
        fields: [&mut Field; N],
        kernel: impl Fn(usize, [&mut [Lanes]; N]) -> R + Sync,
    ) -> Vec<R> {
        self.update_some(self.schedule(&self.slab_order[..self.count()]), fields, kernel)
    }

    /// Like [`Self::update`], on the tiles of a schedule.
    pub(super) fn update_some<const N: usize, R: Send>(
        &self,
        schedule: Schedule,
        fields: [&mut Field; N],
        kernel: impl Fn(usize, [&mut [Lanes]; N]) -> R + Sync,
    ) -> Vec<R> {
        let mut chunks = fields.map(Field::tiles_mut);
        let work =
            (0..self.count()).map(|_| chunks.each_mut().map(|chunks| chunks.next().unwrap_or_default()));
        crew::map(work, schedule, kernel)
    }

    /// The tiles that are `wanted`, [`in_slabs`].
    pub fn chosen(&self, wanted: &[bool]) -> Vec<u32> {
        self.slab_order[..self.count()].iter().copied().filter(|&tile| wanted[tile as usize]).collect()
    }

    /// New fields, which start at zero and are filled by `kernel`.
    pub fn compute<const N: usize>(&self, kernel: impl Fn(usize, [&mut [Lanes]; N]) + Sync) -> [Field; N] {
        Field::made(self, kernel)
    }

    pub(super) fn schedule<'a>(&self, slab_order: &'a [u32]) -> Schedule<'a> {
        Schedule::listed(slab_order, CELLS_PER_TASK / self.cells_per_tile())
    }

    /// For work on each tile that goes over the finer tiles in it.
    pub(super) fn schedule_of_parents(&self) -> Schedule<'_> {
        Schedule::listed(&self.slab_order[..self.count()], CELLS_PER_TASK / 4 / self.cells_per_tile())
    }

    pub(super) fn schedule_with_void(&self) -> Schedule<'_> {
        self.schedule(&self.slab_order)
    }
}
