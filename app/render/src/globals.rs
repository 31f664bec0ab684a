//! What all passes of one sample share, worked out from the shot.

use std::sync::Arc;

use flotsam_core::Bounds;
use flotsam_scene::{Camera, Ground, Image, Material, Shot, Sky, Volume, linear};
use glam::{UVec2, Vec3, Vec3Swizzles};

use crate::constants::{GroundKind, LightKind, PlateKind};
use crate::draw_list::main_water;
use crate::quality::QualitySettings;
use crate::set::{FLOOR_THICKNESS, round_length};
use crate::uniforms::{Globals, Light, View};

/// The indices of the first views. Those of the shadow maps follow from `FIRST_SHADOW_VIEW` on.
pub(crate) const EYE_VIEW: usize = 0;
pub(crate) const MIRROR_VIEW: usize = 1;
pub(crate) const TOP_VIEW: usize = 2;
pub(crate) const FIRST_SHADOW_VIEW: usize = 3;

/// A lamp has six shadow maps, so they have at most this many texels a side, or half that with several lamps.
const LAMP_SHADOW_SIDE: u32 = 2048;
/// Suns' shadows cover the tanks and this many scene sizes around them.
const SHADOW_MARGIN: f32 = 0.25;
/// With no tank, they reach this many of the camera's distances from its target.
const SHADOW_REACH: f32 = 1.3;
/// A sun's map has a radius of this share of that region's diagonal.
const SHADOW_RADIUS: f32 = 0.52;
/// The occlusion's radius, as a share of the scene's size or of the camera's distance, whichever is less.
const OCCLUSION_RADIUS: f32 = 0.08;

/// How fast a solid ground fades into a studio's backdrop and into any other sky, in 1 / (scene size)².
const STUDIO_GROUND_FADE: f32 = 0.01;
const OUTDOOR_GROUND_FADE: f32 = 1e-4;
/// The studio's floor has at least this many lines along the scene's size.
const FLOOR_LINES: f32 = 4.0;

/// Half the water map's side, as a share of the tanks' width, or of the camera's distance over the sea.
const TANK_MAP_RADIUS: f32 = 0.62;
const SEA_MAP_RADIUS: f32 = 0.6;
/// A tall tank counts as at least this share of its height wide.
const MIN_TANK_WIDTH: f32 = 0.2;
/// The sea's map is centred this share of the way from the camera to its target.
const SEA_MAP_AHEAD: f32 = 0.75;
/// The deepest caustics, as a share of the tanks' height, or as an optical depth in the sea.
const TANK_CAUSTIC_DEPTH: f32 = 0.6;
const SEA_CAUSTIC_DEPTH: f32 = 3.0;

/// Water of this optical depth hides the sea's bed.
const OPAQUE_DEPTH: f32 = 7.0;
const SAND_COLOUR: Vec3 = Vec3::new(0.76, 0.7, 0.56);
const SAND_MOTTLING: f32 = 0.25;
/// The size of the sand's blotches, as a share of the sea's depth.
const SAND_GRAIN: f32 = 0.3;

pub(crate) struct SampleUniforms {
    /// All but the sky's fields, which come with its texture.
    pub globals: Globals,
    pub views: Vec<View>,
    pub shadow_side: u32,
    pub ground: Option<Ground>,
}

/// The square that the water map covers.
struct WaterRegion {
    centre: Vec3,
    radius: f32,
    caustic_depth: f32,
}

impl SampleUniforms {
    pub fn new(shot: &Shot, camera: Camera, size: [u32; 2], quality: &QualitySettings, sample: u32) -> Self {
        let stage = shot.stage();
        let effects = quality.effects;
        let scene_size = stage.size().length().max(1e-6);
        let distance = camera.position.distance(camera.target);
        let mut globals = Globals {
            background: linear(shot.background),
            exposure: shot.exposure.exp2(),
            scene_size,
            screen_size: UVec2::from(size).as_vec2(),
            shadow_strength: effects.shadows,
            occlusion_strength: effects.occlusion,
            occlusion_radius: OCCLUSION_RADIUS * scene_size.min(distance),
            is_full_quality: quality.is_full.into(),
            is_filmic: effects.is_filmic.into(),
            reflection_strength: effects.reflections,
            refraction_strength: effects.refraction,
            shaft_strength: effects.shafts,
            glint_strength: effects.glints,
            smooths_edges: (sample == 0).into(),
            plate_kind: PlateKind::None as u32,
            ..Globals::default()
        };
        if let Some(smoke) = shading_volume(shot) {
            globals.has_smoke = 1;
            globals.smoke_min = smoke.bounds.min;
            globals.smoke_max = smoke.bounds.max;
        }
        let shadow_side = match shot.lights.iter().filter(|light| light.lamp.is_some()).count() {
            0 => quality.shadow_side,
            1 => quality.shadow_side.min(LAMP_SHADOW_SIDE),
            _ => quality.shadow_side.min(LAMP_SHADOW_SIDE / 2),
        };
        let views = vec![View::of_camera(camera, size, scene_size, sample); FIRST_SHADOW_VIEW];
        let mut uniforms =
            Self { globals, views, shadow_side, ground: shot.ground.or_else(|| sea_bed(shot)) };

        // Shadows are sharpest if they cover no more than the tanks, or than the camera attends to.
        let wanted = match shot.tanks.is_empty() {
            true => Bounds::around([camera.target]).grown(SHADOW_REACH * distance),
            false => stage.grown(SHADOW_MARGIN * scene_size),
        };
        let bounds = shot.bounds();
        let shadowed =
            Some(bounds.intersection(wanted)).filter(|region| !region.is_empty()).unwrap_or(bounds);
        uniforms.set_lights(shot, shadowed);
        uniforms.set_water(shot, camera, quality);
        uniforms.set_ground(shot, stage);
        if let Some(plate) = &shot.backplate {
            uniforms.set_backplate(plate);
        }
        uniforms
    }

    fn set_lights(&mut self, shot: &Shot, shadowed: Bounds) {
        let radius = SHADOW_RADIUS * shadowed.size().length().max(1e-6);
        self.globals.shadow_texel = 2.0 * radius / self.shadow_side as f32;
        let unused = Light { kind: LightKind::None as u32, first_shadow_map: -1.0, ..Light::default() };
        self.globals.lights.fill(unused);
        for (index, (light, slot)) in shot.lights.iter().zip(&mut self.globals.lights).enumerate() {
            let casts_shadows = self.globals.shadow_strength > 0.0 && light.shadows.unwrap_or(index == 0);
            slot.colour = flotsam_scene::Light::DAYLIGHT * light.intensity * linear(light.colour);
            let shadow_views = if let Some(lamp) = light.lamp {
                slot.kind = LightKind::Lamp as u32;
                slot.position = lamp.position;
                slot.facing = lamp.facing.unwrap_or_default();
                slot.size = lamp.radius;
                View::of_lamp(lamp.position, self.globals.scene_size).collect()
            } else {
                let view = View::of_sun(light.direction(), shadowed.centre(), radius);
                slot.kind = LightKind::Sun as u32;
                slot.to_shadow = view.to_clip;
                slot.position = light.direction();
                slot.size = (0.5 * light.softness).to_radians().tan();
                vec![view]
            };
            if casts_shadows {
                slot.first_shadow_map = (self.views.len() - FIRST_SHADOW_VIEW) as f32;
                self.views.extend(shadow_views);
            }
        }
    }

    fn set_water(&mut self, shot: &Shot, camera: Camera, quality: &QualitySettings) {
        let globals = &mut self.globals;
        let water = main_water(shot);
        let region = if let Some(ocean) = shot.ocean() {
            let eye = self.views[EYE_VIEW].eye;
            globals.has_sea = 1;
            globals.sea_level = ocean.level;
            globals.eye_is_under_sea = (eye.y < ocean.height(eye.xz())).into();
            globals.sea_foam = ocean.foam;
            globals.sea_extinction = water.extinction();
            self.views[MIRROR_VIEW] = self.views[EYE_VIEW].mirrored(ocean.level);
            WaterRegion {
                centre: camera.position.lerp(camera.target, SEA_MAP_AHEAD).with_y(ocean.level),
                radius: SEA_MAP_RADIUS * camera.position.distance(camera.target),
                caustic_depth: ocean.depth.min(SEA_CAUSTIC_DEPTH / water.extinction().min_element()),
            }
        } else if let Some(tanks) = shot.waters().map(|water| water.surface.tank()).reduce(|a, b| a.union(b))
        {
            let size = tanks.size();
            WaterRegion {
                centre: tanks.centre(),
                radius: TANK_MAP_RADIUS * size.xz().max_element().max(MIN_TANK_WIDTH * size.y),
                caustic_depth: TANK_CAUSTIC_DEPTH * size.y,
            }
        } else {
            return;
        };
        self.views[TOP_VIEW] = View::from_above(Bounds::around([region.centre]).grown(region.radius));
        globals.water_map_origin = (region.centre - region.radius).with_y(region.centre.y);
        globals.water_map_size = 2.0 * region.radius;
        let has_sun = shot.lights.first().is_some_and(|light| light.lamp.is_none() && light.elevation > 0.0);
        globals.caustic_strength = if has_sun { quality.effects.caustics } else { 0.0 };
        globals.caustic_depth = region.caustic_depth;
        globals.caustic_eta = water.refractive_index.recip();
        globals.caustic_rays = (quality.water_map_side / 2) as f32;
    }

    fn set_ground(&mut self, shot: &Shot, stage: Bounds) {
        let globals = &mut self.globals;
        let is_studio = matches!(shot.sky, Sky::Studio);
        let has_sea = shot.ocean().is_some();
        let tank_floor = if shot.tanks.is_empty() { 0.0 } else { FLOOR_THICKNESS * globals.scene_size };
        globals.floor_centre = stage.centre().with_y(stage.min.y - tank_floor);
        globals.floor_spacing = round_length(globals.scene_size / FLOOR_LINES);
        globals.ground_height = self.ground.map_or(globals.floor_centre.y, |ground| ground.height);
        let kind = match self.ground {
            Some(ground) if ground.shadows_only => GroundKind::ShadowCatcher,
            Some(_) => GroundKind::Solid,
            None if shot.show_set && is_studio && !has_sea && shot.backplate.is_none() => GroundKind::Studio,
            None => GroundKind::None,
        };
        globals.ground_kind = kind as u32;
        if !has_sea {
            globals.ground_fade = if is_studio { STUDIO_GROUND_FADE } else { OUTDOOR_GROUND_FADE };
        }
    }

    /// The backplate fills the picture, and what is over is cut off.
    fn set_backplate(&mut self, plate: &Image) {
        let pixels_per_texel = self.globals.screen_size / UVec2::from(plate.size).as_vec2();
        let magnification = pixels_per_texel.max_element();
        self.globals.plate_scale = pixels_per_texel / magnification;
        self.globals.plate_kind = if plate.is_hdr { PlateKind::Radiance } else { PlateKind::Display } as u32;
        self.globals.plate_level = (-magnification.log2()).max(0.0);
    }
}

/// The bed of open water that is shallow enough to show it.
fn sea_bed(shot: &Shot) -> Option<Ground> {
    let ocean = shot.ocean()?;
    let material = Material {
        colour: SAND_COLOUR,
        roughness: 1.0,
        mottling: SAND_MOTTLING,
        grain: Vec3::splat(SAND_GRAIN * ocean.depth),
        ..Material::default()
    };
    let optical_depth = ocean.depth * main_water(shot).extinction().min_element();
    (optical_depth < OPAQUE_DEPTH).then(|| Ground {
        height: ocean.level - ocean.depth,
        material,
        ..Ground::default()
    })
}

/// The volume whose shadow falls on solids.
pub(crate) fn shading_volume(shot: &Shot) -> Option<&Arc<Volume>> {
    shot.volumes().find(|volume| !volume.is_empty() && !volume.is_sheet())
}
