//! The pressure in a playback frame.

use std::sync::Arc;

use flotsam_core::Attributes;
use glam::{IVec3, Vec3};

use crate::frame::grid::are_tile_keys;
use crate::grid::{Domain, Tiles};
use crate::simd::largest;

/// A solve whose values are all zero is quantised as if this were the largest, so that the scale is finite.
const MIN_PEAK: f32 = 1e-20;
/// A point is in the liquid if wet cells have more than this share of its interpolation weights.
const MIN_WET_WEIGHT: f32 = 0.3;
/// In cells. A point this far outside the box still counts as on its wall.
const WALL_TOLERANCE: f32 = 1e-3;

/// The tiles that have any pressure, in 16 bits a cell.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PressureMap {
    /// From the bottom up.
    keys: Arc<Vec<IVec3>>,
    codes: Arc<Vec<i16>>,
    /// The pascals that a code of 1 stands for; 0 before the first step.
    unit: f32,
    /// The mean and the peak over the frame's substeps, if the solver has kept them.
    summaries: Option<Arc<[PressureMap; 2]>>,
}

/// The attributes that hold a map's keys, codes and unit.
type Names = [&'static str; 3];
const LAST: Names = ["pressure_tile_key", "pressure_code", "pressure_unit"];
const SUMMARIES: [Names; 2] = [
    ["mean_pressure_tile_key", "mean_pressure_code", "mean_pressure_unit"],
    ["peak_pressure_tile_key", "peak_pressure_code", "peak_pressure_unit"],
];

impl PressureMap {
    /// From a solve's `values` on the tiles `keys`, which acted for `span` seconds. A value is p·span /
    /// (ρ·cell²).
    pub fn new(domain: &Domain, density: f32, span: f32, keys: &[IVec3], values: &[f32]) -> Self {
        Self::quantised(domain, density * domain.cell() * domain.cell() / span, keys, values)
    }

    /// From `values` of which 1 is so many `pascals`.
    pub(super) fn quantised(domain: &Domain, pascals: f32, keys: &[IVec3], values: &[f32]) -> Self {
        let scale = f32::from(i16::MAX) / largest(values).max(MIN_PEAK);
        let cells_per_tile = domain.tile_size().element_product() as usize;
        let mut wet_keys = Vec::new();
        let mut codes = Vec::new();
        for (key, values) in keys.iter().zip(values.chunks(cells_per_tile)) {
            if largest(values) > 0.0 {
                wet_keys.push(*key);
                codes.extend(values.iter().map(|value| (value * scale) as i16));
            }
        }
        Self { keys: Arc::new(wet_keys), codes: Arc::new(codes), unit: pascals / scale, summaries: None }
    }

    pub(super) fn with_summaries(self, mean: Self, peak: Self) -> Self {
        Self { summaries: Some(Arc::new([mean, peak])), ..self }
    }

    /// The mean and the peak over the frame's substeps.
    pub(crate) fn summaries(&self) -> Option<&[Self; 2]> {
        self.summaries.as_deref()
    }

    /// The pressure at a point in cells. Cells with no pressure are air or solid, and do not count.
    pub(crate) fn at(&self, domain: &Domain, point: Vec3) -> Option<f32> {
        let tiles = Tiles::new(self.keys.to_vec(), domain.tile_size().z as usize);
        let interpolate = |point: Vec3| {
            let mut sum = 0.0;
            let mut wet_weight = 0.0;
            for (cell, weight) in tiles.around(point, Vec3::splat(0.5)) {
                if let Some(&code) = self.codes.get(cell).filter(|code| **code != 0) {
                    sum += weight * f32::from(code);
                    wet_weight += weight;
                }
            }
            if wet_weight > MIN_WET_WEIGHT { sum / wet_weight } else { 0.0 }
        };
        // Within half a cell of a wall, the pressure is extrapolated linearly from farther in.
        let inner = point.max(Vec3::splat(0.5)).min(domain.cells().as_vec3() - 0.5);
        let extrapolated = || self.unit * (2.0 * interpolate(inner) - interpolate(2.0 * inner - point));
        let is_inside = Vec3::ZERO.cmple(point + WALL_TOLERANCE).all()
            && (point - WALL_TOLERANCE).cmple(domain.extent).all();
        (self.unit > 0.0).then(|| if is_inside { extrapolated() } else { 0.0 })
    }

    pub(crate) fn add_to(&self, attributes: Attributes) -> Attributes {
        let summaries = self.summaries.iter().flat_map(|maps| maps.iter().zip(SUMMARIES));
        std::iter::once((self, LAST)).chain(summaries).fold(
            attributes,
            |attributes, (map, [keys, codes, unit])| {
                attributes
                    .with(keys, map.keys.clone())
                    .with(codes, map.codes.clone())
                    .with_value(unit, map.unit)
            },
        )
    }

    pub(crate) fn from_attributes(attributes: &Attributes) -> Option<Self> {
        let read = |[keys, codes, unit]: Names| {
            Some(Self {
                keys: attributes.shared(keys).filter(|keys| are_tile_keys(keys))?,
                codes: attributes.shared(codes)?,
                unit: attributes.value(unit)?,
                summaries: None,
            })
        };
        Some(match SUMMARIES.map(read) {
            [Some(mean), Some(peak)] => read(LAST)?.with_summaries(mean, peak),
            _ => read(LAST)?,
        })
    }
}
