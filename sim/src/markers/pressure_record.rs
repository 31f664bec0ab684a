//! The mean and the peak of the pressure over a frame's substeps.

use std::collections::BTreeMap;

use glam::IVec3;

use super::pressure_map::PressureMap;
use crate::grid::Domain;
use crate::simd::{largest, vectorised};

/// One tile's cells.
#[derive(Clone)]
struct TileRecord {
    /// In Pa·s.
    impulse: Vec<f32>,
    /// In pascals: the highest so far, and at least 0.
    peak: Vec<f32>,
}

#[derive(Clone, Default)]
pub struct PressureRecord {
    /// By the tile's key as `[y, z, x]`, which sorts from the bottom up.
    tiles: BTreeMap<[i32; 3], TileRecord>,
    seconds: f32,
    /// Of the last whole frame.
    pub map: PressureMap,
}

impl PressureRecord {
    /// Adds a substep. The arguments are those of [`PressureMap::new`].
    pub fn add(&mut self, domain: &Domain, density: f32, span: f32, keys: &[IVec3], values: &[f32]) {
        let cells = domain.tile_size().element_product() as usize;
        let unit = density * domain.cell() * domain.cell();
        let pascals = unit / span;
        self.seconds += span;
        for (key, values) in keys.iter().zip(values.chunks(cells)).filter(|(_, values)| largest(values) > 0.0)
        {
            let empty = || TileRecord { impulse: vec![0.0; cells], peak: vec![0.0; cells] };
            let TileRecord { impulse, peak } = self.tiles.entry([key.y, key.z, key.x]).or_insert_with(empty);
            vectorised!(|_| {
                for ((impulse, peak), value) in impulse.iter_mut().zip(peak.iter_mut()).zip(values) {
                    *impulse += unit * value;
                    *peak = if pascals * value > *peak { pascals * value } else { *peak };
                }
            });
        }
    }

    /// Makes the frame's map from that of its `last` substep, and starts anew.
    pub fn end_frame(&mut self, domain: &Domain, last: PressureMap) {
        let Self { tiles, seconds, .. } = std::mem::take(self);
        let keys: Vec<IVec3> = tiles.keys().map(|&[y, z, x]| IVec3::new(x, y, z)).collect();
        let all = |of: fn(&TileRecord) -> &[f32]| tiles.values().map(of).collect::<Vec<_>>().concat();
        let mean = PressureMap::quantised(domain, seconds.recip(), &keys, &all(|tile| &tile.impulse));
        let peak = PressureMap::quantised(domain, 1.0, &keys, &all(|tile| &tile.peak));
        self.map = last.with_summaries(mean, peak);
    }
}
