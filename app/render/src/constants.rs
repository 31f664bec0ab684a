//! The constants that Rust and the shaders share.

use flotsam_core::waves::Swell;
use flotsam_scene::{Image, Shot};
use glam::{Vec2, vec2};

/// The step of Roberts's R2 sequence, which fills a square evenly however soon it stops.
pub(crate) const R2_STEP: Vec2 = vec2(0.754_877_7, 0.569_840_3);
/// A sun's shadow map is this many times as deep as it is wide.
pub(crate) const SUN_MAP_DEPTH: f32 = 5.0;
/// The near plane of a lamp's shadow maps, in scene sizes.
pub(crate) const LAMP_NEAR: f32 = 1e-3;
/// A water's tint is clamped to these, so that its logarithm is finite and not 0.
pub(crate) const MIN_TINT: f32 = 1e-4;
pub(crate) const MAX_TINT: f32 = 0.99999;

#[derive(Clone, Copy)]
pub(crate) enum LightKind {
    None,
    Sun,
    Lamp,
}

#[derive(Clone, Copy)]
pub(crate) enum PlateKind {
    None,
    /// The backplate holds radiance.
    Radiance,
    /// It holds display colours, which must come out of the tone mapping as they are.
    Display,
}

#[derive(Clone, Copy)]
pub(crate) enum GroundKind {
    None,
    Solid,
    ShadowCatcher,
    Studio,
}

/// What a see-through layer is made of.
#[derive(Clone, Copy)]
pub(crate) enum LayerKind {
    Liquid,
    Glass,
    /// Glass again, where water has been drawn behind it.
    GlassOverWater,
    Particles,
}

/// Their declarations in WGSL.
pub(crate) fn wgsl() -> String {
    let counts = [
        ("MAX_LIGHTS", Shot::MAX_LIGHTS as u32),
        ("MAX_TILES", Swell::MOST_TILES),
        ("MAX_TERMS", Swell::MOST_TERMS),
    ];
    let numbers = [
        ("SUN_MAP_DEPTH", SUN_MAP_DEPTH),
        ("LAMP_NEAR", LAMP_NEAR),
        ("MIN_TINT", MIN_TINT),
        ("MAX_TINT", MAX_TINT),
        ("MAX_RADIANCE", Image::MAX_RADIANCE),
    ];
    let kinds = [
        ("LIGHT_NONE", LightKind::None as u32),
        ("LIGHT_LAMP", LightKind::Lamp as u32),
        ("PLATE_NONE", PlateKind::None as u32),
        ("PLATE_DISPLAY", PlateKind::Display as u32),
        ("GROUND_NONE", GroundKind::None as u32),
        ("GROUND_SOLID", GroundKind::Solid as u32),
        ("GROUND_STUDIO", GroundKind::Studio as u32),
        ("LAYER_LIQUID", LayerKind::Liquid as u32),
        ("LAYER_GLASS", LayerKind::Glass as u32),
        ("LAYER_GLASS_OVER_WATER", LayerKind::GlassOverWater as u32),
    ];
    let mut source = format!("const R2_STEP: vec2f = vec2f({:?}, {:?});\n", R2_STEP.x, R2_STEP.y);
    source.extend(counts.map(|(name, count)| format!("const {name}: i32 = {count};\n")));
    source.extend(numbers.map(|(name, number)| format!("const {name}: f32 = {number:?};\n")));
    source.extend(kinds.map(|(name, kind)| format!("const {name}: u32 = {kind};\n")));
    source
}
