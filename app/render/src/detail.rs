//! How much work a picture gets.

use flotsam_formats::{Camera, Effects, Preset};

/// What a shot that leaves its preset open is drawn with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quality {
    /// For a software driver in the viewport.
    Quick,
    /// Every effect, and several samples to a pixel.
    Fine,
}

#[derive(Clone, Copy)]
pub(crate) struct Detail {
    pub is_full: bool,
    /// The shot's, less those that a draft leaves out.
    pub effects: Effects,
    pub samples: u32,
    /// Texels along a shadow map and along the water's cover.
    pub shadow_side: u32,
    pub cover_side: u32,
    /// Spokes and rings.
    pub sea_grid: [u32; 2],
}

impl Detail {
    pub fn new(
        quality: Quality,
        is_software: bool,
        mut effects: Effects,
        (camera, size): (Camera, [u32; 2]),
    ) -> Self {
        let is_full =
            effects.preset == Preset::Full || (effects.preset == Preset::Auto && quality == Quality::Fine);
        if !is_full {
            effects.occlusion = 0.0;
            effects.caustics = 0.0;
            effects.shafts = 0.0;
        }
        let is_blurred = effects.shutter > 0.0 || camera.aperture > 0.0;
        let usual =
            if is_full { [16, 4][usize::from(is_software)] * [1, 4][usize::from(is_blurred)] } else { 1 };
        let side = size[0].max(size[1]).clamp(128, 2048) / if is_full { 1 } else { 2 };
        Self {
            is_full,
            effects,
            samples: effects.samples.unwrap_or(usual).max(1),
            shadow_side: (3 * side / 2).next_power_of_two().clamp(256, 4096),
            cover_side: (side / if is_software { 2 } else { 1 }).next_multiple_of(64),
            sea_grid: [side / 5, side / 4].map(|count| count.next_multiple_of(32)),
        }
    }
}
