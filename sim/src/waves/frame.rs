//! Open water as a playback frame: the time, from which its waves follow, and the ripples in 16 bits a cell.

use std::sync::Arc;

use flotsam_core::Attributes;
use glam::{UVec2, Vec2};

use super::Patch;
use super::ripple_field::Heights;
use crate::error::Error;
use crate::frame::grid::round_to_i16;
use crate::frame::{LayerData, TypedLayer};

/// In metres. Flat water is quantised as if it had a ripple this high, so that the unit is never zero.
const MIN_AMPLITUDE: f32 = 1e-20;

#[derive(Clone)]
pub struct WaveFrame {
    time: f64,
    patch: Option<Patch>,
    /// The height that a code of 1 stands for, in metres.
    unit: f32,
    codes: Arc<Vec<i16>>,
}

impl WaveFrame {
    pub(super) fn new(time: f64, ripples: Option<Heights>) -> Self {
        let heights = ripples.map_or(&[][..], |ripples| ripples.values);
        // The bits of positive numbers sort as those do, and integers' maxima vectorise.
        let amplitude =
            f32::from_bits(heights.iter().map(|height| height.abs().to_bits()).max().unwrap_or(0));
        let unit = amplitude.max(MIN_AMPLITUDE) / f32::from(i16::MAX);
        let codes = heights.iter().map(|height| round_to_i16(height / unit)).collect();
        Self { time, patch: ripples.map(|ripples| ripples.patch), unit, codes: Arc::new(codes) }
    }

    pub fn time(&self) -> f64 {
        self.time
    }

    /// Where the ripples are, if there are any.
    pub fn patch(&self) -> Option<Patch> {
        self.patch
    }

    /// The ripples' height in each cell, X first.
    pub fn heights(&self) -> impl Iterator<Item = f32> {
        self.codes.iter().map(|&code| self.unit * f32::from(code))
    }

    /// The ripples' height at a place along X and Z.
    pub fn ripple(&self, place: Vec2) -> f32 {
        self.patch.map_or(0.0, |patch| patch.sample(place, |cell| self.unit * f32::from(self.codes[cell])))
    }
}

impl LayerData for Arc<WaveFrame> {
    fn attributes(&self) -> Result<Attributes, Error> {
        let attributes = Attributes::default().with_value("time", self.time);
        let Some(patch) = self.patch else { return Ok(attributes) };
        Ok(attributes
            .with("corner", patch.corner.to_array().to_vec())
            .with_value("cell", patch.cell)
            .with("cells", patch.cells.to_array().to_vec())
            .with("height_code", self.codes.clone())
            .with_value("height_unit", self.unit))
    }
}

impl TypedLayer for Arc<WaveFrame> {
    const TAG: &'static str = "flotsam.waves";
    const VERSION: u32 = 1;

    fn from_attributes(attributes: &Attributes) -> Option<Self> {
        let time = attributes.value("time")?;
        let Some(codes) = attributes.shared("height_code") else {
            return Some(Arc::new(WaveFrame::new(time, None)));
        };
        let patch = Patch {
            corner: Vec2::from_array(attributes.get("corner")?.try_into().ok()?),
            cell: attributes.value("cell").filter(|cell: &f32| *cell > 0.0)?,
            cells: UVec2::from_array(attributes.get("cells")?.try_into().ok()?),
        };
        let unit = attributes.value("height_unit")?;
        let fills_patch =
            !codes.is_empty() && codes.len() as u64 == patch.cells.as_u64vec2().element_product();
        fills_patch.then(|| Arc::new(WaveFrame { time, patch: Some(patch), unit, codes }))
    }
}
