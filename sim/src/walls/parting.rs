//! The faces of a whole grid that thin walls close, and what that does to its boundary.

use std::sync::Arc;

use glam::{IVec3, Vec3};
use rustc_hash::FxHashMap;

use super::nook::{CORNERS, corner_offset};
use super::parted_tile::{CUBES, cube_index};
use super::{PartedTile, Side};
use crate::constants::{FILM, MIN_TRUSTED_CAPACITY};
use crate::crew;
use crate::cut_cells::{Boundary, Obstacle};
use crate::grid::{Domain, SLOTS, Tiles, slot_offset};
use crate::rigid::Motion;

/// The parted tiles that only static bodies came near in the last step.
pub(crate) type StaticPartings = FxHashMap<IVec3, Option<Arc<PartedTile>>>;

/// It is empty if there are no thin walls.
#[derive(Clone, Default)]
pub(crate) struct Parting {
    /// By tile.
    tiles: Vec<Option<Arc<PartedTile>>>,
    /// Whether a tile or any of its neighbours is parted.
    is_near: Vec<bool>,
}

/// A closed side of one of the grid's cells.
pub(crate) struct WallFace {
    pub cell: usize,
    pub side: Side,
    /// What the wall has closed of the area that solids left open.
    pub area: f32,
    /// The liquid between the centre and the wall, which moves with the wall across the face. It is negative in a film.
    pub attached: f32,
}

impl Parting {
    pub fn new(domain: &Domain, tiles: &Tiles, obstacles: &[Obstacle], cache: &mut StaticPartings) -> Self {
        if obstacles.iter().all(|obstacle| obstacle.sheet.is_none()) {
            return Self::default();
        }
        let part = |_, &key: &IVec3| {
            let near = PartedTile::near(domain, key, obstacles);
            let is_static = near.iter().all(|&index| obstacles[index].motion == Motion::Static);
            match cache.get(&key) {
                _ if near.is_empty() => (None, false),
                Some(known) if is_static => (known.clone(), true),
                _ => (PartedTile::new(domain, key, obstacles, &near).map(Arc::new), is_static),
            }
        };
        let (parted, is_static): (Vec<_>, Vec<bool>) =
            crew::map(tiles.keys().iter(), 1, part).into_iter().unzip();
        let kept = (0..tiles.count()).filter(|&tile| is_static[tile]);
        *cache = kept.map(|tile| (tiles.key(tile), parted[tile].clone())).collect();
        let is_parted = |tile: usize| parted.get(tile).is_some_and(Option::is_some);
        let is_near = |tile: usize| (0..SLOTS).any(|slot| is_parted(tiles.neighbour(tile, slot)));
        Self { is_near: (0..tiles.count()).map(is_near).collect(), tiles: parted }
    }

    pub fn is_empty(&self) -> bool {
        self.tiles.is_empty()
    }

    pub fn is_near(&self, tile: usize) -> bool {
        self.is_near.get(tile) == Some(&true)
    }

    pub(super) fn tile(&self, tile: usize) -> Option<&PartedTile> {
        self.tiles.get(tile)?.as_deref()
    }

    /// The set of a cell's sides that are closed.
    #[inline]
    pub fn closed(&self, tiles: &Tiles, cell: usize) -> u8 {
        let (tile, within) = tiles.split(cell);
        self.tile(tile).map_or(0, |parted| parted.closed[within])
    }

    pub fn sides_of(&self, tiles: &Tiles, cell: usize) -> &[Side] {
        let (tile, within) = tiles.split(cell);
        self.tile(tile).map_or(&[], |parted| parted.sides_of(within))
    }

    /// Whether a wall may pass through one of a tile's cubes of centres.
    pub(super) fn touches(&self, tile: usize, cube: IVec3) -> bool {
        self.tile(tile).is_some_and(|parted| parted.is_touched[cube_index(cube)])
    }

    /// By cube of a tile: whether a wall may pass through it, or closes a side of any of its cells.
    pub(super) fn parted_cubes(&self, tiles: &Tiles, tile: usize) -> [bool; CUBES] {
        let mut is_parted = self.tile(tile).map_or([false; CUBES], |parted| parted.is_touched);
        let last = tiles.size() - 1;
        for slot in 0..SLOTS {
            let Some(parted) = self.tile(tiles.neighbour(tile, slot)) else { continue };
            let shift = slot_offset(slot) * tiles.size();
            for cell in parted.sides.iter().map(|side| shift + tiles.offset(side.cell)) {
                if cell.cmpge(IVec3::NEG_ONE).all() && cell.cmple(last + 1).all() {
                    let cubes = (0..CORNERS)
                        .map(|corner| (cell - corner_offset(corner)).max(IVec3::NEG_ONE).min(last));
                    cubes.for_each(|cube| is_parted[cube_index(cube)] = true);
                }
            }
        }
        is_parted
    }

    /// Where an obstacle sees a cell, if that is not its centre.
    pub(super) fn anchor(&self, tiles: &Tiles, cell: usize, obstacle: usize) -> Option<Vec3> {
        let (tile, within) = tiles.split(cell);
        self.tile(tile)?.anchors.get(&(within, obstacle)).copied()
    }

    /// Each cell that has closed sides, with those.
    pub fn cells(&self, tiles: &Tiles) -> impl Iterator<Item = (usize, &[Side])> {
        let parted =
            self.tiles.iter().enumerate().filter_map(|(tile, parted)| Some((tile, parted.as_ref()?)));
        parted.flat_map(move |(tile, parted)| {
            let cells = parted.sides.chunk_by(|a, b| a.cell == b.cell);
            cells.map(move |sides| (tiles.cells_of(tile).start + sides[0].cell, sides))
        })
    }

    /// The wall whose sliver a cell's low face across `axis` has most of.
    pub fn owner(&self, tiles: &Tiles, cell: usize, axis: usize) -> Option<usize> {
        let sides =
            [cell, tiles.step(cell, axis, false)].into_iter().flat_map(|cell| self.sides_of(tiles, cell));
        let along = sides.filter(|side| side.axis != axis);
        along.max_by(|a, b| a.sliver().abs().total_cmp(&b.sliver().abs())).map(|side| side.obstacle)
    }

    /// Closes the faces, and gives each cell its slivers. Returns the closed sides in the order of their cells.
    ///
    /// A closed face leaves the tank, as its own walls do. Along each axis, a cell's weights then sum to its true volume: a
    /// sliver across the axis goes to the closed face, and each of the two faces has half of any other.
    pub fn apply(&self, domain: &Domain, tiles: &Tiles, boundary: &mut Boundary) -> Vec<WallFace> {
        let face_of =
            |cell: usize, side: &Side| if side.is_high { tiles.step(cell, side.axis, true) } else { cell };
        let mut faces = Vec::new();
        for (cell, sides) in self.cells(tiles) {
            let slivers: Vec3 = sides.iter().map(|side| side.sliver() * Vec3::AXES[side.axis]).sum();
            let surplus = 0.5 * (slivers.element_sum() - slivers).max(Vec3::splat(FILM - 1.0));
            boundary.capacity[cell] *= (1.0 + slivers).max(Vec3::ZERO).element_product();
            // The cells beside a film take its particles, so its own density would show air.
            if sides.iter().any(|side| side.is_film) {
                boundary.capacity[cell] = boundary.capacity[cell].min(MIN_TRUSTED_CAPACITY);
            }
            (0..3).for_each(|axis| {
                boundary.surplus[axis][cell] = added(boundary.surplus[axis][cell], surplus[axis])
            });
            for &side in sides {
                let place = tiles.coordinates(cell) + i32::from(side.is_high) * IVec3::AXES[side.axis];
                let is_inner = domain.has_face(place, side.axis);
                let open = if is_inner { boundary.open[side.axis][face_of(cell, &side)] } else { 1.0 };
                let area = (open - side.gap).max(0.0);
                faces.push(WallFace {
                    cell,
                    side,
                    area,
                    attached: area * (0.5 + side.sliver() + surplus[side.axis]),
                });
            }
        }
        for WallFace { cell, side, .. } in faces.iter().filter(|face| !face.side.is_high) {
            let closed = (boundary.open[side.axis][*cell] - side.gap).max(0.0);
            boundary.open[side.axis][*cell] -= closed;
            boundary.inside[side.axis][*cell] -= closed;
        }
        faces
    }
}

/// The sum of two surpluses, which leaves a face at least a film.
fn added(solid: f32, sliver: f32) -> f32 {
    (solid + sliver).max(solid.min(0.5 * (FILM - 1.0)))
}
