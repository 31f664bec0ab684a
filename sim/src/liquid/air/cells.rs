//! What a backend tells the host about its cells, so that the host can follow the air.

use bytemuck::{Pod, Zeroable};
use glam::IVec3;

use crate::cut_cells::{CutTile, Obstacle};
use crate::grid::{Domain, Mask};
use crate::markers::Occupancy;
use crate::walls::PartedTile;

/// The kinds of a tile's cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct TileCells {
    pub wet: Mask,
    /// The cells whose low face across each axis is open at all.
    pub open: [Mask; 3],
    /// Those whose low face across each axis is wholly open.
    pub clear: [Mask; 3],
}

impl TileCells {
    /// Of each of the tiles.
    fn all(Occupancy { tiles, boundary, level, .. }: &Occupancy) -> Vec<Self> {
        tiles.update([], |tile, []| {
            let faces_over = |share| boundary.open.each_ref().map(|open| Mask::over(share, open.tile(tile)));
            Self {
                wet: Mask::over(0.0, level.wet.tile(tile)),
                open: faces_over(0.0),
                clear: faces_over(1f32.next_down()),
            }
        })
    }

    /// Of a tile that has no liquid, and that the grid has left out.
    pub(super) fn of_void(domain: &Domain, key: IVec3, obstacles: &[Obstacle]) -> Self {
        let corner = key * domain.tile_size();
        let mut open = IVec3::AXES.map(|first| Mask::between(first - corner, domain.cells() - corner));
        if let Some(cut) =
            CutTile::new(domain, key, obstacles, &CutTile::near(domain, key, obstacles, |_| true))
        {
            let count = domain.tile_size().element_product() as usize;
            for (open, area) in open.iter_mut().zip(&cut.area) {
                *open = *open & Mask::from_fn(count, |cell| area[cell] > 0.0);
            }
        }
        let parted = PartedTile::new(domain, key, obstacles, &PartedTile::near(domain, key, obstacles));
        let mut closed = [Mask::EMPTY; 3];
        for side in
            parted.iter().flat_map(|parted| &parted.sides).filter(|side| !side.is_high && side.gap == 0.0)
        {
            closed[side.axis].insert(side.cell);
        }
        Self { open: [0, 1, 2].map(|axis| open[axis] & !closed[axis]), ..Self::default() }
    }
}

/// A backend's tiles, from the bottom up. Cells are numbered through them in that order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GridCells {
    pub keys: Vec<IVec3>,
    pub tiles: Vec<TileCells>,
}

impl GridCells {
    pub(crate) fn of(occupancy: &Occupancy) -> Self {
        Self { keys: occupancy.tiles.keys().to_vec(), tiles: TileCells::all(occupancy) }
    }
}
