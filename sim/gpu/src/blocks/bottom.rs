//! The coarsest levels of a multigrid. They are dense, and so small that one workgroup runs their whole cycle.

use flotsam_sim::Error;
use glam::IVec3;

use super::multigrid::Level;
use super::tiles::Keys;
use crate::runtime::{Launch, Work};

/// The cells of all these levels together. Two numbers for each fill the memory that a workgroup is sure to have.
const BOTTOM_CELLS: usize = 2048;
/// The coarsest level is at most this many cells across.
const COARSEST_SPAN: i32 = 2;

shared_struct! {
    CellBox in "cell_box" { low: IVec3, first: u32, size: IVec3, count: u32 }
}

pub(super) struct Bottom {
    /// All of them, end to end from the finest.
    pub level: Level,
    top: CellBox,
    depth: u32,
}

impl Bottom {
    pub fn new(work: &Work) -> Result<Self, Error> {
        let mut level = Level::new(work)?;
        level.fit(BOTTOM_CELLS)?;
        Ok(Self { level, top: CellBox::default(), depth: 0 })
    }

    pub fn top(&self) -> CellBox {
        self.top
    }

    /// Becomes the levels under the tiles in `keys`, which have `layers` of cells. Returns whether they fit.
    pub fn fit_under(&mut self, keys: Keys, layers: u32) -> bool {
        let keys = if keys.is_empty() { Keys(IVec3::ZERO, IVec3::ZERO) } else { keys };
        let tile = IVec3::new(8, 8, layers as i32);
        let top = Keys(keys.0 * tile, (keys.1 + 1) * tile - 1).halved();
        let coarser = |cells: &Keys| (cells.size().max_element() > COARSEST_SPAN).then(|| cells.halved());
        let counts: Vec<usize> = std::iter::successors(Some(top), coarser).map(Keys::count).collect();
        self.top = CellBox { low: top.0, first: 0, size: top.size(), count: counts[0] as u32 };
        self.depth = counts.len() as u32;
        counts.iter().sum::<usize>() <= BOTTOM_CELLS
    }

    fn run(&self, work: &mut Work, kernel: &'static str) {
        work.run(kernel, Launch::ONCE, &[&bind![top: self.top, depth: self.depth], &self.level.bindings()]);
    }

    /// Cells that lie under no tile must be empty.
    pub fn clear(&self, work: &mut Work) {
        self.run(work, "bottom.clear");
    }

    /// Derives all the matrices from the top level's off-diagonals and extra diagonal.
    pub fn coarsen(&self, work: &mut Work) {
        self.run(work, "bottom.coarsen");
    }

    pub fn cycle(&self, work: &mut Work) {
        self.run(work, "bottom.cycle");
    }
}
