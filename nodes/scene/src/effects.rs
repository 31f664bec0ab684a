//! The renderer's settings for one picture.

/// How much of the renderer a picture gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Preset {
    /// As much as suits the driver.
    #[default]
    Auto,
    /// One sample, hard shadows, and no occlusion, caustics or shafts.
    Draft,
    Full,
}

/// Each number is a strength, and 0 skips the work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Effects {
    pub preset: Preset,
    /// The samples in each pixel. `None` suits them to the preset.
    pub samples: Option<u32>,
    /// The share of a frame for which the shutter is open, in files.
    pub shutter: f32,
    /// Whether highlights roll off. Otherwise they clip.
    pub is_filmic: bool,
    pub shadows: f32,
    pub occlusion: f32,
    /// The reflection of the scene in water. The sky is always reflected.
    pub reflections: f32,
    pub refraction: f32,
    pub caustics: f32,
    pub shafts: f32,
    pub glints: f32,
}

impl Default for Effects {
    fn default() -> Self {
        Self {
            preset: Preset::Auto,
            samples: None,
            shutter: 0.0,
            is_filmic: true,
            shadows: 1.0,
            occlusion: 1.0,
            reflections: 1.0,
            refraction: 1.0,
            caustics: 1.0,
            shafts: 1.0,
            glints: 1.0,
        }
    }
}
