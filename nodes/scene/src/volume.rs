//! Smoke, fire or a coloured slice, as a box of cells to draw.

use flotsam_core::Bounds;
use glam::{UVec3, Vec3};
use half::f16;
use rayon::prelude::*;

use crate::Image;

/// A cell with this optical depth is opaque, and none has more.
const MAX_OPTICAL_DEPTH: f32 = 50.0;
/// The gamma that stands in for sRGB's curve.
const GAMMA: f32 = 2.2;

/// What one cell does to light that crosses it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Voxel {
    /// The cell transmits `e^−optical_depth` of the light.
    pub optical_depth: f32,
    /// The colour of what it scatters.
    pub albedo: Vec3,
    /// The linear radiance that it adds.
    pub emission: Vec3,
}

/// With one cell along an axis it is a sheet, which lights do not change.
#[derive(Clone)]
pub struct Volume {
    pub bounds: Bounds,
    pub cells: UVec3,
    scattering: Vec<[f16; 4]>,
    emission: Vec<[f16; 4]>,
}

fn cell_at(index: u32, cells: UVec3) -> UVec3 {
    UVec3::new(index % cells.x, index / cells.x % cells.y, index / (cells.x * cells.y))
}

impl Volume {
    /// The most cells along a side that every adapter can draw.
    pub const MAX_CELLS: u32 = 2048;

    /// If there are more than [`Self::MAX_CELLS`] along a side, only every so many are taken.
    pub fn new(bounds: Bounds, cells: UVec3, voxel: impl Fn(UVec3) -> Voxel + Sync) -> Self {
        let stride = cells.max_element().div_ceil(Self::MAX_CELLS).max(1);
        let cells = cells.map(|count| count.div_ceil(stride));
        let thickness = if cells.min_element() > 1 { stride as f32 } else { 1.0 };
        let texel = |rgb: Vec3, alpha: f32| {
            let channels = (rgb.extend(alpha) * thickness).to_array();
            channels.map(|channel| f16::from_f32(channel.min(Image::MAX_RADIANCE)))
        };
        let texels = |index: u32| {
            let Voxel { optical_depth, albedo, emission } = voxel(stride * cell_at(index, cells));
            let optical_depth = optical_depth.clamp(0.0, MAX_OPTICAL_DEPTH);
            let scattering = match optical_depth > 0.0 {
                true => texel(albedo.powf(GAMMA) * optical_depth, optical_depth),
                false => Default::default(),
            };
            (scattering, texel(emission, 0.0))
        };
        let (scattering, mut emission): (Vec<_>, Vec<_>) =
            (0..cells.element_product()).into_par_iter().with_min_len(1024).map(texels).unzip();
        if emission.as_flattened().iter().all(|channel| channel.to_bits() == 0) {
            emission = Vec::new();
        }
        Self { bounds, cells, scattering, emission }
    }

    /// Clears the cells whose centres do not pass a test.
    pub(crate) fn filtered(&self, keep: impl Fn(Vec3) -> bool) -> Self {
        let mut volume = self.clone();
        for texels in [&mut volume.scattering, &mut volume.emission] {
            for (index, texel) in (0..).zip(texels) {
                let share = (cell_at(index, self.cells).as_vec3() + 0.5) / self.cells.as_vec3();
                if !keep(self.bounds.min + share * self.bounds.size()) {
                    *texel = Default::default();
                }
            }
        }
        volume
    }

    pub fn is_empty(&self) -> bool {
        self.scattering.is_empty()
    }

    pub fn is_sheet(&self) -> bool {
        self.cells.min_element() == 1
    }

    /// For each cell, X first: its linear albedo times its optical depth, and its optical depth.
    pub fn scattering(&self) -> &[[f16; 4]] {
        &self.scattering
    }

    /// For each cell, X first: its emission. It is empty if nothing glows.
    pub fn emission(&self) -> &[[f16; 4]] {
        &self.emission
    }
}
