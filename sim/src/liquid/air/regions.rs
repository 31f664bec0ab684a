//! Finds the connected regions of dry cells that touch the liquid, and whether each is open to the outside.
//!
//! It is a flood fill, a tile at a time. A region may go on into tiles that the grid has left out. Those are cut only when
//! the fill gets there, the highest first, so a region that is open to the sky is known for it after a few tiles.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use glam::IVec3;
use rustc_hash::FxHashMap;

use super::cells::{GridCells, TileCells};
use crate::cut_cells::Obstacle;
use crate::emit::Outlet;
use crate::grid::{Domain, Mask, Tiles, keys_between};
use crate::liquid::Liquid;

/// A region that fills more left-out tiles than this is so roomy that it counts as the outside.
const MAX_VOID_TILES: usize = 2048;

/// Connected dry cells.
#[derive(Default)]
pub(super) struct Region {
    /// By tile of the [`AirMap`].
    pub parts: BTreeMap<usize, Mask>,
    pub is_outside: bool,
}

struct Tile {
    key: IVec3,
    cells: TileCells,
    /// The dry cells that no region has yet.
    unvisited: Mask,
    outside: Mask,
    /// The cells through which air comes and goes.
    vents: Mask,
}

/// A step of the fill into a tile that has not been cut yet. The highest comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Crossing {
    height: i32,
    from: usize,
    axis: usize,
    is_upward: bool,
}

/// The grid's tiles in their order, and then the left-out ones that the fill has reached.
pub(super) struct AirMap<'a> {
    liquid: &'a Liquid,
    domain: Domain,
    obstacles: &'a [Obstacle],
    pub grid: Tiles,
    tiles: Vec<Tile>,
    void_places: FxHashMap<IVec3, usize>,
    /// The highest layer of tiles that has any liquid or body.
    skyline: i32,
}

impl<'a> AirMap<'a> {
    pub fn new(liquid: &'a Liquid, cells: &GridCells, obstacles: &'a [Obstacle], outlets: &[Outlet]) -> Self {
        let domain = liquid.domain();
        let body_tops = obstacles.iter().filter_map(|obstacle| domain.tile_range(obstacle.solid.bounds));
        let skyline =
            body_tops.map(|(_, last)| last).chain(cells.keys.last().copied()).map(|key| key.y).max();
        let mut map = Self {
            liquid,
            domain,
            obstacles,
            grid: Tiles::new(cells.keys.clone(), domain.tile_size().z as usize),
            tiles: Vec::with_capacity(cells.keys.len()),
            void_places: FxHashMap::default(),
            skyline: skyline.unwrap_or(0),
        };
        for (&key, &cells) in cells.keys.iter().zip(&cells.tiles) {
            map.add_tile(key, cells);
        }
        for outlet in outlets {
            for (cell, _) in outlet.cells_inside(&domain, &map.grid) {
                let (tile, within) = map.grid.split(cell);
                map.tiles[tile].vents.insert(within);
            }
        }
        map
    }

    fn add_tile(&mut self, key: IVec3, cells: TileCells) {
        let corner = key * self.domain.tile_size();
        let mut vents = self.top_layer(key);
        let open_sides = self.liquid.open_sides.as_flattened().iter().enumerate();
        for (side, _) in open_sides.filter(|(_, is_open)| **is_open && !self.liquid.is_carried) {
            let axis = side / 2;
            let mut low = IVec3::ZERO;
            let mut high = self.domain.cells();
            match side % 2 {
                0 => high[axis] = 1,
                _ => low[axis] = high[axis] - 1,
            }
            if axis < self.axes() {
                vents |= Mask::between(low - corner, high - corner);
            }
        }
        self.tiles.push(Tile { key, cells, unvisited: !cells.wet, outside: Mask::EMPTY, vents });
    }

    /// A tile's cells at the top of the tank, which keeps liquid in but lets air through.
    pub fn top_layer(&self, key: IVec3) -> Mask {
        let end = self.domain.cells() - key * self.domain.tile_size();
        Mask::between(IVec3::Y * (end.y - 1), end)
    }

    pub fn axes(&self) -> usize {
        if self.domain.is_flat() { 2 } else { 3 }
    }

    pub fn key(&self, tile: usize) -> IVec3 {
        self.tiles[tile].key
    }

    /// No cells for the void.
    pub fn cells(&self, tile: usize) -> TileCells {
        if tile < self.grid.count() { self.tiles[tile].cells } else { TileCells::default() }
    }

    pub fn outside(&self, tile: usize) -> Mask {
        if tile < self.grid.count() { self.tiles[tile].outside } else { Mask::EMPTY }
    }

    /// The cells of one of the grid's tiles that have an open face to a cell of some `set`, which is given by tile.
    pub fn beside(&self, tile: usize, set: impl Fn(usize) -> Mask) -> Mask {
        let here = set(tile);
        let open = &self.tiles[tile].cells.open;
        let mut found = Mask::EMPTY;
        for (axis, &open) in open.iter().enumerate().take(self.axes()) {
            let [lower, upper] = [false, true].map(|is_upward| self.grid.beside(tile, axis, is_upward));
            let upper_open = self.tiles.get(upper).filter(|_| upper < self.grid.count());
            let from_upper = upper_open.map_or(Mask::EMPTY, |found| set(upper) & found.cells.open[axis]);
            found |= here.shifted_up(set(lower), axis) & open;
            found |= (here & open).shifted_down(from_upper, axis);
        }
        found
    }

    /// Every region that has one of the `shore`'s cells, which are given for each of the grid's tiles.
    pub fn regions(&mut self, shore: &[Mask]) -> Vec<Region> {
        let mut regions = Vec::new();
        for tile in (0..shore.len()).rev() {
            while let Some(first) = (shore[tile] & self.tiles[tile].unvisited).cells().next() {
                let mut seed = Mask::EMPTY;
                seed.insert(first);
                let region = self.flood(tile, seed);
                if region.is_outside {
                    self.open_to_outside(&region);
                }
                regions.push(region);
            }
        }
        regions
    }

    pub fn open_to_outside(&mut self, region: &Region) {
        for (&tile, &cells) in &region.parts {
            self.tiles[tile].outside |= cells;
        }
    }

    /// By tile of the grid: a region's cells, and those that have an open face to one of them.
    pub fn with_shell(&self, region: &Region) -> impl Iterator<Item = (usize, Mask)> {
        let inside = |tile: usize| region.parts.get(&tile).copied().unwrap_or_default();
        let in_grid = || region.parts.range(..self.grid.count()).map(|(&tile, _)| tile);
        let sides = |tile: usize| (0..6).map(move |side| self.grid.beside(tile, side / 2, side % 2 == 1));
        let tiles: BTreeSet<usize> = in_grid().flat_map(sides).chain(in_grid()).collect();
        let in_grid = tiles.into_iter().filter(|&tile| tile < self.grid.count());
        in_grid.map(move |tile| (tile, inside(tile) | self.beside(tile, inside)))
    }

    /// Whether one cell of liquid is anywhere all that parts a region from outside air.
    pub fn is_barely_covered(&self, region: &Region) -> bool {
        self.with_shell(region)
            .any(|(tile, cells)| !(cells & self.beside(tile, |tile| self.outside(tile))).is_empty())
    }

    /// Whether any way through the grid's liquid and pockets leads from a region to outside air.
    pub fn reaches_outside(&self, region: &Region) -> bool {
        let count = self.grid.count();
        let mut reached = vec![Mask::EMPTY; count + 1];
        let mut waiting = BinaryHeap::new();
        for (&tile, &cells) in region.parts.range(..count) {
            reached[tile] = cells;
            waiting.push(tile);
        }
        // The highest tile comes first.
        while let Some(from) = waiting.pop() {
            let sides = (0..6).map(|side| self.grid.beside(from, side / 2, side % 2 == 1));
            for tile in sides.chain([from]).filter(|&tile| tile < count) {
                let gained = self.beside(tile, |tile| reached[tile]) & !reached[tile];
                if !(gained & self.tiles[tile].outside).is_empty() {
                    return true;
                }
                if !gained.is_empty() {
                    reached[tile] |= gained;
                    waiting.push(tile);
                }
            }
        }
        false
    }

    fn flood(&mut self, first: usize, seed: Mask) -> Region {
        let mut region = Region::default();
        let mut entries = vec![(first, seed)];
        let mut crossings = BinaryHeap::new();
        let known_tiles = self.tiles.len();
        loop {
            while let Some((tile, entered)) = entries.pop() {
                let gained = self.fill_tile(tile, entered, &mut region);
                for side in (0..2 * self.axes()).filter(|_| !gained.is_empty()) {
                    let axis = side / 2;
                    let is_upward = side % 2 == 1;
                    let crossing = Crossing { height: self.tiles[tile].key.y, from: tile, axis, is_upward };
                    let height = self.destination(&crossing).y;
                    if self.leaving(&crossing, gained).is_empty() {
                        continue;
                    }
                    match self.find(&crossing) {
                        Some(next) => entries.push((next, self.entering(&crossing, gained, next))),
                        None if region.is_outside => {}
                        None => crossings.push(Crossing { height, ..crossing }),
                    }
                }
            }
            let Some(crossing) = crossings.pop().filter(|_| !region.is_outside) else { return region };
            let key = self.destination(&crossing);
            if key.cmpgt(self.domain.last_tile()).any() {
                continue;
            }
            let next = self.find(&crossing).unwrap_or_else(|| {
                self.void_places.insert(key, self.tiles.len());
                self.add_tile(key, TileCells::of_void(&self.domain, key, self.obstacles));
                self.tiles.len() - 1
            });
            let entered = self.entering(&crossing, region.parts[&crossing.from], next);
            region.is_outside = (key.y > self.skyline && !entered.is_empty())
                || self.tiles.len() - known_tiles > MAX_VOID_TILES;
            entries.push((next, entered));
        }
    }

    /// Adds the dry cells that the `entered` ones lead to within their tile, and returns those that are new.
    fn fill_tile(&mut self, tile: usize, entered: Mask, region: &mut Region) -> Mask {
        let Tile { cells, unvisited, outside, vents, .. } = &mut self.tiles[tile];
        region.is_outside |= !(entered & *outside).is_empty();
        let mut filled = entered & *unvisited;
        let mut before = Mask::EMPTY;
        while filled != before {
            before = filled;
            for (axis, &open) in cells.open.iter().enumerate() {
                let up = filled.shifted_up(Mask::EMPTY, axis) & open;
                let down = (filled & open).shifted_down(Mask::EMPTY, axis);
                filled |= (up | down) & *unvisited;
            }
        }
        if !filled.is_empty() {
            *unvisited = *unvisited & !filled;
            *region.parts.entry(tile).or_default() |= filled;
            region.is_outside |= !(filled & *vents).is_empty();
        }
        filled
    }

    fn destination(&self, crossing: &Crossing) -> IVec3 {
        self.tiles[crossing.from].key + IVec3::AXES[crossing.axis] * if crossing.is_upward { 1 } else { -1 }
    }

    fn find(&self, crossing: &Crossing) -> Option<usize> {
        let key = self.destination(crossing);
        self.grid.find(key).or_else(|| self.void_places.get(&key).copied())
    }

    /// The cells across the tile's side from the `filled` ones, as far as this tile's own faces let air out.
    fn leaving(&self, &Crossing { from, axis, is_upward, .. }: &Crossing, filled: Mask) -> Mask {
        match is_upward {
            true => Mask::EMPTY.shifted_up(filled, axis),
            false => Mask::EMPTY.shifted_down(filled & self.tiles[from].cells.open[axis], axis),
        }
    }

    /// Those of them that the `next` tile's faces let it into.
    fn entering(&self, crossing: &Crossing, filled: Mask, next: usize) -> Mask {
        let leaving = self.leaving(crossing, filled);
        if crossing.is_upward { leaving & self.tiles[next].cells.open[crossing.axis] } else { leaving }
    }

    /// The first and the last key of the tiles within `margin` cells of a region.
    pub fn tile_range(&self, region: &Region, margin: i32) -> (IVec3, IVec3) {
        let size = self.domain.tile_size();
        let mut first = IVec3::MAX;
        let mut last = IVec3::MIN;
        for (&tile, &cells) in &region.parts {
            for offset in keys_between((IVec3::NEG_ONE, IVec3::ONE)) {
                let is_near =
                    !(cells & Mask::between(offset * size - margin, (offset + 1) * size + margin)).is_empty();
                if is_near {
                    first = first.min(self.key(tile) + offset);
                    last = last.max(self.key(tile) + offset);
                }
            }
        }
        (first.max(IVec3::ZERO), last.min(self.domain.last_tile()))
    }
}
