//! Smoke, fire or a coloured slice, as a box of cells to draw.

use flotsam_sim::geometry::Bounds;
use glam::{UVec3, Vec3};
use half::f16;
use rayon::prelude::*;

/// What one cell does to light that crosses it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Voxel {
    /// It lets `e^−hiding` through.
    pub hiding: f32,
    /// Of what it scatters, in sRGB.
    pub colour: Vec3,
    /// The light that it gives off, which is linear.
    pub glow: Vec3,
}

impl Voxel {
    pub fn new(hiding: f32, colour: Vec3, glow: Vec3) -> Self {
        Self { hiding, colour, glow }
    }
}

/// With one cell along an axis it is a sheet, which lights do not change.
#[derive(Clone)]
pub struct Volume {
    pub bounds: Bounds,
    pub cells: UVec3,
    haze: Vec<[f16; 4]>,
    glow: Vec<[f16; 4]>,
}

impl Volume {
    /// The most cells along a side that every adapter can draw.
    pub const MOST_CELLS: u32 = 2048;

    /// If there are more than [`Self::MOST_CELLS`] along a side, only some are taken.
    pub fn new(bounds: Bounds, cells: UVec3, voxel: impl Fn(UVec3) -> Voxel + Sync) -> Self {
        let every = cells.max_element().div_ceil(Self::MOST_CELLS).max(1);
        let cells = cells.map(|count| count.div_ceil(every));
        let thickness = if cells.min_element() > 1 { every as f32 } else { 1.0 };
        let texel = |vector: Vec3, last: f32| {
            (vector.extend(last) * thickness).to_array().map(|own| f16::from_f32(own.min(6e4)))
        };
        let texels = |at: u32| {
            let own =
                voxel(every * UVec3::new(at % cells.x, at / cells.x % cells.y, at / (cells.x * cells.y)));
            let hiding = own.hiding.clamp(0.0, 50.0);
            (
                if hiding > 0.0 { texel(own.colour.powf(2.2) * hiding, hiding) } else { Default::default() },
                texel(own.glow, 0.0),
            )
        };
        let (haze, mut glow): (Vec<_>, Vec<_>) =
            (0..cells.element_product()).into_par_iter().with_min_len(1024).map(texels).unzip();
        if glow.as_flattened().iter().all(|own| own.to_bits() == 0) {
            glow = Vec::new();
        }
        Self { bounds, cells, haze, glow }
    }

    /// Without the cells whose centres are not `kept`.
    pub(crate) fn only(&self, kept: impl Fn(Vec3) -> bool) -> Self {
        let mut own = self.clone();
        let cells = self.cells;
        for texels in [&mut own.haze, &mut own.glow] {
            for (at, texel) in (0..).zip(texels) {
                let cell = UVec3::new(at % cells.x, at / cells.x % cells.y, at / (cells.x * cells.y));
                if !kept(self.bounds.min + (cell.as_vec3() + 0.5) / cells.as_vec3() * self.bounds.size()) {
                    *texel = Default::default();
                }
            }
        }
        own
    }

    pub fn is_empty(&self) -> bool {
        self.haze.is_empty()
    }

    pub fn is_sheet(&self) -> bool {
        self.cells.min_element() == 1
    }

    /// For each cell, X first: its linear colour times its hiding, and that.
    pub fn haze(&self) -> &[[f16; 4]] {
        &self.haze
    }

    /// Likewise. It is empty if nothing glows.
    pub fn glow(&self) -> &[[f16; 4]] {
        &self.glow
    }
}
