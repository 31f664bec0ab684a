//! The cells that thin walls part, as a list for another device.

use glam::{IVec3, Vec3};

use super::parted_tile::{TILE_REACH, centre_of, cube_index};
use super::{Parting, Side, StaticPartings, Wall};
use crate::cut_cells::Obstacle;
use crate::geometry::Bounds;
use crate::grid::{Domain, Tiles, keys_between};

pub struct WallCell<'a> {
    pub place: IVec3,
    /// The set of its closed sides, and those in the order of their bits.
    pub closed: u8,
    pub sides: &'a [Side],
    /// Each obstacle that does not see it at its centre, and where it does.
    pub anchors: Vec<(usize, Vec3)>,
    /// Whether a wall may pass through the cube of centres whose lowest is its own.
    pub is_touched: bool,
}

/// It remembers what static walls part.
#[derive(Default)]
pub struct WallLister(StaticPartings);

impl WallLister {
    /// Calls `visit` on each such cell in the tiles from the first key of `range` to the last.
    pub fn visit(
        &mut self,
        domain: &Domain,
        range: (IVec3, IVec3),
        obstacles: &[Obstacle],
        mut visit: impl FnMut(WallCell),
    ) {
        let reached = |wall: &Obstacle| {
            let (first, last) = domain.tile_range(wall.solid.bounds.grown(TILE_REACH * domain.cell()))?;
            Some(keys_between((first.max(range.0), last.min(range.1))))
        };
        let keys =
            obstacles.iter().filter(|obstacle| obstacle.is_thin_walled()).filter_map(reached).flatten();
        let tiles = Tiles::new(keys.collect(), domain.tile_size().z as usize);
        let parting = Parting::new(domain, &tiles, obstacles, &mut self.0);
        for (tile, parted) in (0..tiles.count()).filter_map(|tile| Some((tile, parting.tile(tile)?))) {
            let mut anchors: Vec<_> = parted.anchors.iter().map(|(&key, &anchor)| (key, anchor)).collect();
            anchors.sort_by_key(|&(key, _)| key);
            let mut anchors = anchors.into_iter().peekable();
            for (within, cell) in tiles.cells_of(tile).enumerate() {
                let own = std::iter::from_fn(|| anchors.next_if(|&((anchored, _), _)| anchored == within));
                let found = WallCell {
                    place: tiles.coordinates(cell),
                    closed: parted.closed[within],
                    sides: if parted.closed[within] == 0 { &[] } else { parted.sides_of(within) },
                    anchors: own.map(|((_, obstacle), anchor)| (obstacle, anchor)).collect(),
                    is_touched: parted.is_touched[cube_index(tiles.offset(cell))],
                };
                if found.closed != 0 || found.is_touched || !found.anchors.is_empty() {
                    visit(found);
                }
            }
        }
    }
}

impl Obstacle {
    /// Whether its thin walls have crossed a cell's centre in the step.
    pub(crate) fn has_passed_over(&self, domain: &Domain, cell: IVec3) -> bool {
        let centre = centre_of(domain, cell);
        Wall::of(self, domain).is_some_and(|wall| wall.crossings(wall.carried(centre), centre).is_some())
    }

    /// In cells: the box to which its thin walls move a particle before they see it. `None` if it has none.
    pub fn sealed_bounds(&self, domain: &Domain) -> Option<Bounds> {
        Wall::of(self, domain).map(|wall| wall.sealed)
    }
}
