//! A sparse grid's tiles, which the device picks for itself from a box that the host gives.

use flotsam_sim::Error;
use glam::IVec3;

use super::scan::{Scan, clear};
use crate::runtime::{Bindings, Buffer, Launch, Part, Work};

/// As many as a dispatch has workgroups for.
const MAX_TILES: usize = 16 * u16::MAX as usize;
/// The mark that asks for a tile itself.
const WANTED: u32 = 128;
/// The list is counted in blocks the size of its header; a tile takes two.
const BLOCKS_PER_TILE: usize = 2;

shared_struct! {
    Window in "tile_types" { low: IVec3, depth: u32, size: IVec3, capacity: u32 }
}

shared_struct! {
    TileSet in "tile_types" { window: Window, low: IVec3, count: u32, high: IVec3, _after_high: u32 }
}

/// A box of tiles, from the first key to the last.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Keys(pub IVec3, pub IVec3);

impl Keys {
    pub const NONE: Self = Self(IVec3::splat(1 << 28), IVec3::splat(-(1 << 28)));

    pub fn around(keys: impl IntoIterator<Item = IVec3>) -> Self {
        keys.into_iter().fold(Self::NONE, |all, key| all.union(Self(key, key)))
    }

    pub fn is_empty(self) -> bool {
        self.0.cmpgt(self.1).any()
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    pub fn within(self, other: Self) -> Self {
        Some(Self(self.0.max(other.0), self.1.min(other.1)))
            .filter(|shared| !shared.is_empty())
            .unwrap_or(Self::NONE)
    }

    pub fn grown(self, tiles: i32) -> Self {
        Self(self.0 - tiles, self.1 + tiles)
    }

    /// The box of these tiles' parents, or of these cells' on the next coarser grid.
    pub fn halved(self) -> Self {
        Self(self.0 >> 1, self.1 >> 1)
    }

    pub fn size(self) -> IVec3 {
        (self.1 - self.0 + 1).max(IVec3::ZERO)
    }

    pub fn count(self) -> usize {
        self.size().as_u64vec3().element_product() as usize
    }
}

impl TileSet {
    pub fn keys(&self) -> Keys {
        if self.count == 0 { Keys::NONE } else { Keys(self.low, self.high) }
    }
}

pub(crate) struct Tiles {
    list: Buffer,
    table: Buffer,
    pub marks: Buffer,
    scan: Scan,
    window: Window,
    slot: u32,
}

impl Tiles {
    /// `depth` is the layers of cells in a tile.
    pub fn new(work: &mut Work, depth: u32) -> Result<Self, Error> {
        Ok(Self {
            list: work.array("the grid's tiles", size_of::<TileSet>())?,
            table: work.array("the tiles that the liquid spans", 4)?,
            marks: work.array("the tiles that the liquid spans", 4)?,
            scan: Scan::default(),
            window: Window { depth, ..Window::default() },
            slot: work.reserve_slots(2),
        })
    }

    pub fn depth(&self) -> u32 {
        self.window.depth
    }

    pub fn capacity(&self) -> usize {
        self.window.capacity as usize
    }

    /// The items that a field needs for this many tiles and the void.
    pub fn cells_for(&self, tiles: usize) -> usize {
        (tiles + 1) * 64 * self.window.depth as usize
    }

    /// Sets how many tiles a build may find before it halts the work. The present ones are kept.
    pub fn reserve(&mut self, work: &mut Work, capacity: usize) -> Result<(), Error> {
        self.window.capacity = capacity.min(MAX_TILES) as u32;
        work.grow(&mut self.list, 1 + BLOCKS_PER_TILE * (self.window.capacity as usize + 1))
    }

    /// Starts a new set within `keys`, for kernels to mark.
    pub fn open(&mut self, work: &mut Work, keys: Keys) -> Result<(), Error> {
        self.set_window(work, keys)?;
        clear(work, &self.marks, self.window.size.element_product() as usize);
        Ok(())
    }

    fn set_window(&mut self, work: &mut Work, keys: Keys) -> Result<(), Error> {
        let keys = if keys.is_empty() { Keys(IVec3::ZERO, IVec3::ZERO) } else { keys };
        self.marks.fit(keys.count())?;
        work.grow(&mut self.table, keys.count() + 1)?;
        self.window.low = keys.0;
        self.window.size = keys.size();
        Ok(())
    }

    /// Becomes all the tiles within `keys`.
    pub fn fill(&mut self, work: &mut Work, keys: Keys) -> Result<(), Error> {
        if keys.count() > MAX_TILES {
            return Err(Error::Device("the grid has more tiles than a GPU can work on at once".into()));
        }
        self.reserve(work, keys.count())?;
        self.open(work, keys)?;
        work.upload(&self.marks, 0, &vec![WANTED; keys.count()]);
        self.build(work)
    }

    /// Lists the tiles that the marks ask for.
    pub fn build(&mut self, work: &mut Work) -> Result<(), Error> {
        let bindings = self.bindings();
        let entries = self.window.size.element_product() as usize;
        work.run("tile_set.spread_marks", Launch::items(entries), &[&bindings]);
        self.scan.run(work, &self.table, entries)?;
        work.decide("tile_set.count", &[&bindings]);
        work.run("tile_set.list", Launch::items(entries), &[&bindings]);
        work.run("tile_set.measure", Launch::ONCE, &[&bindings]);
        Ok(())
    }

    /// Becomes the tiles of a grid twice as coarse as `finer`. They must lie within `keys`.
    pub fn coarsen(&mut self, work: &mut Work, finer: &Self, keys: Keys) -> Result<(), Error> {
        self.reserve(work, finer.capacity().min(keys.count()))?;
        self.set_window(work, keys)?;
        work.decide("tile_set.coarsen", &[&bind![finer: finer.list], &self.bindings()]);
        Ok(())
    }

    pub fn bindings(&self) -> Bindings {
        bind![tiles: self.list, table: self.table, marks: self.marks, window: self.window, slot: self.slot]
    }

    /// A lane for each cell.
    pub fn each_cell(&self) -> Launch {
        Launch::Slot(self.slot)
    }

    /// A workgroup for each tile.
    pub fn each_tile(&self) -> Launch {
        Launch::Slot(self.slot + 1)
    }

    /// Holds a [`TileSet`].
    pub fn header(&self) -> Part<'_> {
        (&self.list, 0..1)
    }
}
