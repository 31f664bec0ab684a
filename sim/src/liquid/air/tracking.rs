//! Follows the pockets from step to step, to know the volume that each should have.
//!
//! Old and new pockets that overlap form a family. It keeps its volume, and shares that out by its members' sizes.

use glam::IVec3;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::regions::{AirMap, Region};
use crate::grid::Mask;
use crate::sets::Sets;

/// A family whose volume is off by more than this factor has gained or lost air, and has not just drifted.
const MAX_DRIFT: f32 = 1.6;
/// A step's error in volume is second order, so it keeps its sign. This share of it is expected again, on top of what was.
const LEARNING_RATE: f32 = 0.8;
/// The most drift that is expected in a step, as a share of the volume.
const MAX_EXPECTED_DRIFT: f32 = 0.25;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TrackedPocket {
    /// By the tile's key.
    cells: Vec<(IVec3, Mask)>,
    /// In cells.
    pub volume: f32,
    /// The share of that which the next step is expected to lose.
    pub drift: f32,
}

impl TrackedPocket {
    pub fn overlaps(&self, map: &AirMap, region: &Region) -> bool {
        let shared = |&(key, cells): &(IVec3, Mask)| Some(cells & *region.parts.get(&map.grid.find(key)?)?);
        self.cells.iter().filter_map(shared).any(|cells| !cells.is_empty())
    }
}

/// The `new` pockets, whose `measured` volumes are in cells.
pub(super) fn follow(
    old: &[TrackedPocket],
    map: &AirMap,
    new: &[Region],
    measured: &[f32],
) -> Vec<TrackedPocket> {
    let mut new_in_tile: FxHashMap<usize, Vec<(usize, Mask)>> = FxHashMap::default();
    for (pocket, region) in new.iter().enumerate() {
        for (&tile, &cells) in &region.parts {
            new_in_tile.entry(tile).or_default().push((pocket, cells));
        }
    }
    // The new pockets come first, then the old ones, and then the outside.
    let outside = new.len() + old.len();
    let mut families = Sets::new(outside + 1);
    for (member, pocket) in (new.len()..).zip(old) {
        for &(key, cells) in &pocket.cells {
            let Some(tile) = map.grid.find(key) else { continue };
            let others =
                new_in_tile.get(&tile).into_iter().flatten().copied().chain([(outside, map.outside(tile))]);
            for (other, _) in others.filter(|&(_, other_cells)| !(cells & other_cells).is_empty()) {
                families.join(member, other);
            }
        }
    }
    let mut inherited = vec![0.0; outside + 1];
    let mut found = vec![0.0; outside + 1];
    let mut drifts = vec![0.0; outside + 1];
    for (member, pocket) in (new.len()..).zip(old) {
        inherited[families.find(member)] += pocket.volume;
        drifts[families.find(member)] += pocket.drift * pocket.volume;
    }
    measured.iter().enumerate().for_each(|(member, volume)| found[families.find(member)] += volume);
    let vented = families.find(outside);
    let tracked = |(member, region): (usize, &Region)| {
        let family = families.find(member);
        let ratio: f32 = inherited[family] / found[family];
        let has_drifted = family != vented && (MAX_DRIFT.recip()..MAX_DRIFT).contains(&ratio);
        let drift: f32 = drifts[family] / inherited[family] + LEARNING_RATE * (1.0 - ratio.recip());
        TrackedPocket {
            drift: if has_drifted { drift.clamp(-MAX_EXPECTED_DRIFT, MAX_EXPECTED_DRIFT) } else { 0.0 },
            cells: region.parts.iter().map(|(&tile, &cells)| (map.key(tile), cells)).collect(),
            volume: if has_drifted { ratio * measured[member] } else { measured[member] },
        }
    };
    new.iter().enumerate().map(tracked).collect()
}
