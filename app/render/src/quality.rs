//! How much work a picture gets.

use flotsam_scene::{Camera, Effects, Preset};

/// The samples in a pixel at full quality, on a GPU and on a software driver. Any blur multiplies them.
const HARDWARE_SAMPLES: u32 = 16;
const SOFTWARE_SAMPLES: u32 = 4;
const BLUR_SAMPLE_FACTOR: u32 = 4;

/// What a shot that leaves its preset open is drawn with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quality {
    /// For a software driver in the viewport.
    Quick,
    /// Every effect, and several samples to a pixel.
    Fine,
}

#[derive(Clone, Copy)]
pub(crate) struct QualitySettings {
    pub is_full: bool,
    /// The shot's effects, less those that a draft leaves out.
    pub effects: Effects,
    pub samples: u32,
    /// The texels along a shadow map, and along the water map.
    pub shadow_side: u32,
    pub water_map_side: u32,
    /// The spokes and the rings of the sea's grid.
    pub sea_grid: [u32; 2],
}

impl QualitySettings {
    pub fn new(
        quality: Quality,
        is_software: bool,
        effects: Effects,
        camera: Camera,
        size: [u32; 2],
    ) -> Self {
        let is_full =
            effects.preset == Preset::Full || (effects.preset == Preset::Auto && quality == Quality::Fine);
        let is_blurred = effects.shutter > 0.0 || camera.aperture > 0.0;
        let sharp_samples = if is_software { SOFTWARE_SAMPLES } else { HARDWARE_SAMPLES };
        let full_samples = if is_blurred { BLUR_SAMPLE_FACTOR * sharp_samples } else { sharp_samples };
        // The maps and the sea's grid grow with the picture.
        let side = size[0].max(size[1]).clamp(128, 2048) / if is_full { 1 } else { 2 };
        Self {
            is_full,
            effects: match is_full {
                true => effects,
                false => Effects { occlusion: 0.0, caustics: 0.0, shafts: 0.0, ..effects },
            },
            samples: effects.samples.unwrap_or(if is_full { full_samples } else { 1 }).max(1),
            shadow_side: (3 * side / 2).next_power_of_two().clamp(256, 4096),
            water_map_side: (side / if is_software { 2 } else { 1 }).next_multiple_of(64),
            sea_grid: [side / 5, side / 4].map(|count| count.next_multiple_of(32)),
        }
    }
}
