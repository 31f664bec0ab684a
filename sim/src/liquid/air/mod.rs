//! The air around a liquid and in it. The host follows it for every backend.
//!
//! - *Outside air* is at zero pressure. The liquid may part from the walls that it reaches.
//! - A *pocket* is air that is cut off from it. It keeps its volume, and has one unknown pressure (Goldade, Aanjaneya and
//!   Batty 2020). The volume correction takes out what the volume drifts by.
//! - A *void* is a pocket that is too small for the grid. It counts as liquid, and the volume correction closes it. At zero
//!   pressure it would implode, and shoot out a jet.

mod cells;
mod pockets;
mod regions;
mod tracking;

use std::cmp::Reverse;
use std::f32::consts::PI;

pub use cells::{GridCells, TileCells};
pub(super) use pockets::Pockets;
use regions::{AirMap, Region};
use serde::{Deserialize, Serialize};
use tracking::TrackedPocket;

use super::Liquid;
use super::backend::TileRange;
use crate::cut_cells::Obstacle;
use crate::emit::Outlet;
use crate::error::Error;
use crate::grid::Mask;

/// A pocket has at least so many cells. A new one also has a cell that does not touch the liquid.
const MIN_POCKET_CELLS: usize = 12;
/// In cells: a narrower pocket is not worth shorter steps, since the grid does not show its shape.
const MIN_BUBBLE_DIAMETER: f32 = 6.0;
/// In cells: how far along a wall outside air can get under the liquid in a step.
const SEPARATION_REACH: u32 = 3;
/// In cells: the grid is kept this far around a pocket, so that it still covers it a step later.
const POCKET_MARGIN: i32 = 4;
/// A pocket whose box has more tiles than this counts as outside air.
const MAX_POCKET_TILES: i64 = 8192;
/// The most of a pocket's volume that the volume correction restores in a step.
const MAX_RESTORED_SHARE: f32 = 0.4;

/// What the air does in one step. Cells are numbered as [`GridCells`] has them, and are in order.
#[derive(Clone, Debug, Default)]
pub struct AirPlan {
    pub pockets: Vec<Pocket>,
    pub voids: Vec<u32>,
    /// The wet cells in which the liquid may part from a wall.
    pub separable: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct Pocket {
    pub cells: Vec<u32>,
    /// In cells: the volume that it has lost by drift.
    pub shortfall: f32,
}

/// What lasts from step to step.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Air {
    pockets: Vec<TrackedPocket>,
    /// The tiles that each pocket needs.
    pub tile_ranges: Vec<TileRange>,
}

/// The grid at the start of a step.
pub(crate) struct AirInput<'a> {
    pub liquid: &'a Liquid,
    pub cells: &'a GridCells,
    pub obstacles: &'a [Obstacle],
    pub outlets: &'a [Outlet],
}

impl Air {
    /// In cells: the volume of the pockets.
    pub fn trapped(&self) -> f32 {
        self.pockets.iter().map(|pocket| pocket.volume).sum()
    }

    /// In cells: the diameter of a ball or a disc with the volume of the smallest pocket that the grid resolves.
    pub fn smallest_bubble(&self, is_flat: bool) -> Option<f32> {
        let diameter = |pocket: &TrackedPocket| match is_flat {
            true => (4.0 / PI * pocket.volume).sqrt(),
            false => (6.0 / PI * pocket.volume).cbrt(),
        };
        self.pockets.iter().map(diameter).filter(|&diameter| diameter >= MIN_BUBBLE_DIAMETER).reduce(f32::min)
    }

    /// `vacancies` gives the volume that the liquid leaves free in each of some cells.
    pub fn plan(
        &mut self,
        AirInput { liquid, cells, obstacles, outlets }: AirInput,
        vacancies: impl FnOnce(&[u32]) -> Result<Vec<f32>, Error>,
    ) -> Result<AirPlan, Error> {
        let mut map = AirMap::new(liquid, cells, obstacles, outlets);
        let tile_count = map.grid.count();
        let wet = |tile: usize| cells.tiles.get(tile).map_or(Mask::EMPTY, |cells| cells.wet);
        let shore: Vec<Mask> = (0..tile_count).map(|tile| map.beside(tile, wet) & !wet(tile)).collect();
        let (outside, enclosed): (Vec<_>, Vec<_>) =
            map.regions(&shore).into_iter().partition(|region| region.is_outside);
        let size = |region: &Region| region.parts.values().map(|cells| cells.count()).sum::<usize>();
        let is_resolved = |region: &Region| {
            let is_offshore = |(&tile, &cells): (&usize, &Mask)| {
                shore.get(tile).is_none_or(|&shore| !(cells & !shore).is_empty())
            };
            // A bubble that is drawn out into a ring or a cap is still there.
            let was_pocket = || self.pockets.iter().any(|pocket| pocket.overlaps(&map, region));
            size(region) >= MIN_POCKET_CELLS && (region.parts.iter().any(is_offshore) || was_pocket())
        };
        let (mut pockets, voids): (Vec<_>, Vec<_>) = enclosed.into_iter().partition(is_resolved);
        // A lid of one cell bursts. A pocket that held under it would blow it out at many times the liquid's speed.
        for pocket in pockets.extract_if(.., |pocket| map.is_barely_covered(pocket)).collect::<Vec<_>>() {
            map.open_to_outside(&pocket);
        }
        // In a closed vessel, only differences in pressure count. So its largest pocket stands for the outside, and makes room
        // for what flows in.
        if outside.is_empty() || !liquid.inflows.is_empty() {
            pockets.sort_by_key(|pocket| Reverse(size(pocket)));
            pockets.retain(|pocket| {
                let is_sealed = !map.reaches_outside(pocket);
                if is_sealed {
                    map.open_to_outside(pocket);
                }
                !is_sealed
            });
        }

        self.tile_ranges.clear();
        pockets.retain(|pocket| {
            let range @ (first, last) = map.tile_range(pocket, POCKET_MARGIN);
            let is_affordable = (last - first + 1).as_i64vec3().element_product() <= MAX_POCKET_TILES;
            self.tile_ranges.extend(is_affordable.then_some(range));
            // One that reaches past the grid's tiles is held from the next step on.
            is_affordable && pocket.parts.keys().all(|&tile| tile < tile_count)
        });
        let mut volumes = measure(&map, &pockets, vacancies)?;
        // A void that has broken off a pocket gives its air back only as it closes.
        for void in &voids {
            let key = map.key(*void.parts.keys().next().expect("a region has a cell"));
            let is_beside = |pocket: &Region| {
                let (first, last) = map.tile_range(pocket, POCKET_MARGIN);
                key.cmpge(first).all() && key.cmple(last).all()
            };
            if let Some(pocket) = pockets.iter().position(is_beside) {
                volumes[pocket] += size(void) as f32;
            }
        }
        self.pockets = tracking::follow(&self.pockets, &map, &pockets, &volumes);

        let planned = |((region, volume), tracked): ((&Region, f32), &TrackedPocket)| {
            let most = MAX_RESTORED_SHARE * volume;
            Pocket {
                cells: numbered(&map, parts(region)),
                shortfall: ((1.0 + tracked.drift) * tracked.volume - volume).clamp(-most, most),
            }
        };
        let mut voids = numbered(&map, voids.iter().flat_map(parts).filter(|&(tile, _)| tile < tile_count));
        voids.sort_unstable();
        Ok(AirPlan {
            pockets: pockets.iter().zip(volumes).zip(&self.pockets).map(planned).collect(),
            voids,
            separable: separable(&map, liquid.separates),
        })
    }
}

fn parts(region: &Region) -> impl Iterator<Item = (usize, Mask)> {
    region.parts.iter().map(|(&tile, &cells)| (tile, cells))
}

/// The numbers of some tiles' cells.
fn numbered(map: &AirMap, parts: impl Iterator<Item = (usize, Mask)>) -> Vec<u32> {
    let per_tile = map.grid.cells_per_tile();
    parts.flat_map(|(tile, cells)| cells.cells().map(move |cell| (tile * per_tile + cell) as u32)).collect()
}

/// The pockets' volumes, in cells. The particles' density is blurred, so a part of each shows in the wet cells around it.
fn measure(
    map: &AirMap,
    pockets: &[Region],
    vacancies: impl FnOnce(&[u32]) -> Result<Vec<f32>, Error>,
) -> Result<Vec<f32>, Error> {
    if pockets.is_empty() {
        return Ok(Vec::new());
    }
    let lists: Vec<Vec<u32>> = pockets.iter().map(|pocket| numbered(map, map.with_shell(pocket))).collect();
    let mut values = vacancies(&lists.concat())?.into_iter();
    Ok(lists.iter().map(|cells| values.by_ref().take(cells.len()).sum::<f32>().max(0.0)).collect())
}

/// The wet cells at walls and bodies that outside air reaches in a step. It reaches all of the tank's top.
/// With `everywhere`, they are all the wet cells at walls and bodies.
fn separable(map: &AirMap, everywhere: bool) -> Vec<u32> {
    let at_wall = |tile: usize| {
        let cells = map.cells(tile);
        let clear_across = |axis: usize| {
            let upper = map.cells(map.grid.beside(tile, axis, true));
            cells.clear[axis] & cells.clear[axis].shifted_down(upper.clear[axis], axis)
        };
        cells.wet & !(0..map.axes()).map(clear_across).fold(cells.wet, |all, clear| all & clear)
    };
    let tile_count = map.grid.count();
    let at_walls: Vec<(usize, Mask)> =
        (0..tile_count).map(|tile| (tile, at_wall(tile))).filter(|(_, cells)| !cells.is_empty()).collect();
    if everywhere {
        return numbered(map, at_walls.into_iter());
    }
    let mut reached: Vec<Mask> = (0..=tile_count).map(|tile| map.outside(tile)).collect();
    for _ in 0..SEPARATION_REACH {
        let gained = |&(tile, cells): &(usize, Mask)| cells & map.beside(tile, |tile| reached[tile]);
        let gains: Vec<Mask> = at_walls.iter().map(gained).collect();
        at_walls.iter().zip(gains).for_each(|(&(tile, _), gain)| reached[tile] |= gain);
    }
    let found =
        |&(tile, cells): &(usize, Mask)| (tile, cells & (reached[tile] | map.top_layer(map.key(tile))));
    numbered(map, at_walls.iter().map(found))
}
