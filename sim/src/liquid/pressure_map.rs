//! The pressure in a playback frame.

use glam::{IVec3, Vec3};
use serde::{Deserialize, Serialize};

use super::Liquid;
use crate::grid::{Domain, Tiles};
use crate::simd::largest;

/// The tiles that have any pressure, in 16 bits a cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PressureMap {
    /// From the bottom up.
    keys: Vec<IVec3>,
    #[serde(with = "crate::bytes")]
    codes: Vec<i16>,
    /// In pascals; 0 before the first step.
    unit: f32,
}

impl PressureMap {
    /// From a solve's `values` on the tiles `keys`, which acted for `span` seconds.
    pub fn new(liquid: &Liquid, span: f32, keys: &[IVec3], values: &[f32]) -> Self {
        let most = largest(values).max(1e-20);
        let scale = f32::from(i16::MAX) / most;
        let mut map =
            Self { unit: liquid.density * liquid.cell * liquid.cell / (span * scale), ..Self::default() };
        let tiles = keys.iter().zip(values.chunks(liquid.domain().tile_size().element_product() as usize));
        for (key, values) in tiles.filter(|(_, values)| largest(values) > 0.0) {
            map.keys.push(*key);
            map.codes.extend(values.iter().map(|value| (value * scale) as i16));
        }
        map
    }

    /// At a point in cells. Cells with no pressure are air or solid, and do not count.
    pub(super) fn at(&self, domain: &Domain, point: Vec3) -> Option<f32> {
        let tiles = Tiles::new(self.keys.clone(), domain.tile_size().z as usize);
        let between = |point: Vec3| {
            let wet = tiles.around(point, Vec3::splat(0.5)).filter_map(|(cell, weight)| {
                self.codes
                    .get(cell)
                    .filter(|code| **code != 0)
                    .map(|&code| (weight * f32::from(code), weight))
            });
            let (sum, weight) = wet.fold((0.0, 0.0), |all, own| (all.0 + own.0, all.1 + own.1));
            if weight > 0.3 { sum / weight } else { 0.0 }
        };
        // Within half a cell of a wall it goes on as it does farther in.
        let inner = point.max(Vec3::splat(0.5)).min(domain.cells().as_vec3() - 0.5);
        let is_inside = Vec3::ZERO.cmple(point + 1e-3).all() && (point - 1e-3).cmple(domain.extent).all();
        (self.unit > 0.0)
            .then(|| f32::from(is_inside) * self.unit * (2.0 * between(inner) - between(2.0 * inner - point)))
    }
}
