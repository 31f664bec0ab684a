//! What all passes of one sample share, worked out from the shot.

use std::sync::Arc;

use flotsam_formats::{Camera, Ground, Shot, Sky, Volume, linear};
use flotsam_sim::geometry::Bounds;
use glam::{Vec3, Vec3Swizzles, Vec4, vec4};

use crate::detail::Detail;
use crate::items::first_water;
use crate::set::{FLOOR_THICKNESS, round_length};
use crate::uniforms::{Globals, Light, View};

/// What white looks like in a light of intensity 1.
const DAYLIGHT: f32 = 0.8;
/// Water hides all that is this many times its extinction's length away.
const OPAQUE: f32 = 7.0;
const SAND: Vec3 = Vec3::new(0.76, 0.7, 0.56);

/// The places of the first views. The shadows' follow.
pub(crate) const EYE: usize = 0;
pub(crate) const MIRROR: usize = 1;
pub(crate) const ABOVE: usize = 2;
pub(crate) const SHADOWS: usize = 3;

pub(crate) struct Setting {
    pub globals: Globals,
    pub views: Vec<View>,
    pub shadow_side: u32,
    pub ground: Option<Ground>,
}

impl Setting {
    pub fn new(
        shot: &Shot,
        (camera, [width, height]): (Camera, [u32; 2]),
        detail: &Detail,
        sample: u32,
    ) -> Self {
        let stage = shot.stage();
        let effects = detail.effects;
        let size = stage.size().length().max(1e-6);
        let eye = View::of_camera(camera, [width, height], size, sample);
        let lamps = shot.lights.iter().filter(|light| light.lamp.is_some()).count();
        let shadow_side =
            detail.shadow_side.min(if lamps > 0 { 2048 / lamps.min(2) as u32 } else { u32::MAX });
        let mut own = Self {
            globals: Globals::default(),
            views: vec![eye; SHADOWS],
            shadow_side,
            ground: ground(shot),
        };

        // Shadows are sharpest if they cover no more than the tanks, or than the camera attends to.
        let reach = camera.position.distance(camera.target);
        let attended = Bounds::around([camera.target]).grown(1.3 * reach);
        let lit = shot.bounds().intersection(if shot.tanks.is_empty() {
            attended
        } else {
            stage.grown(0.25 * size)
        });
        let lit = if lit.is_empty() { shot.bounds() } else { lit };
        let radius = 0.52 * lit.size().length().max(1e-6);
        own.light(shot, (lit.centre(), radius), size, effects.shadows > 0.0);
        own.water(shot, camera, detail);

        let floor =
            stage.centre().with_y(stage.min.y - FLOOR_THICKNESS * size * f32::from(!shot.tanks.is_empty()));
        let has_floor = shot.show_set
            && shot.ocean.is_none()
            && shot.backplate.is_none()
            && matches!(shot.sky, Sky::Studio);
        let globals = &mut own.globals;
        globals.floor = floor.extend(round_length(size / 4.0));
        globals.ground = match own.ground {
            Some(ground) => vec4(
                ground.height,
                1.0 + f32::from(ground.shadows_only),
                if matches!(shot.sky, Sky::Studio) { 0.01 } else { 1e-4 } * f32::from(shot.ocean.is_none()),
                0.0,
            ),
            None => vec4(floor.y, 3.0 * f32::from(has_floor), 0.0, 0.0),
        };
        globals.background = linear(shot.background).extend(shot.exposure.exp2());
        if let Some(plate) = &shot.backplate {
            // It fills the picture, and what is over is cut off.
            let pixels =
                glam::vec2(width as f32 / plate.size[0] as f32, height as f32 / plate.size[1] as f32);
            let scale = pixels / pixels.max_element();
            globals.plate = vec4(
                scale.x,
                scale.y,
                2.0 - f32::from(plate.is_light),
                (-pixels.max_element().log2()).max(0.0),
            );
        }
        globals.screen = vec4(width as f32, height as f32, 2.0 * radius / shadow_side as f32, size);
        globals.shading =
            vec4(effects.occlusion, 0.08 * size.min(reach), effects.shadows, f32::from(detail.is_full));
        globals.optics = vec4(effects.reflections, effects.refraction, effects.shafts, effects.glints);
        globals.output = vec4(f32::from(effects.is_filmic), f32::from(sample == 0), 0.0, 0.0);
        if let Some(haze) = haze(shot) {
            globals.haze_low = haze.bounds.min.extend(1.0);
            globals.haze_high = haze.bounds.max.extend(1.0);
        }
        own
    }

    fn light(&mut self, shot: &Shot, region: (Vec3, f32), size: f32, has_shadows: bool) {
        self.globals.lights.fill(Light { colour: Vec4::NEG_W, ..Light::default() });
        for (index, (light, slot)) in shot.lights.iter().zip(&mut self.globals.lights).enumerate() {
            let casts = has_shadows && light.shadows.unwrap_or(index == 0);
            let sun = View::of_sun(light.direction(), region);
            slot.colour = (DAYLIGHT * light.intensity * linear(light.colour)).extend(if casts {
                (self.views.len() - SHADOWS) as f32
            } else {
                -1.0
            });
            if let Some(lamp) = light.lamp {
                slot.place = lamp.position.extend(2.0);
                slot.facing = lamp.facing.unwrap_or_default().extend(lamp.radius);
                self.views.extend(View::of_lamp(lamp.position, size).filter(|_| casts));
            } else {
                slot.to_shadow = sun.to_clip;
                slot.place = light.direction().extend(1.0);
                slot.facing.w = (0.5 * light.softness).to_radians().tan();
                self.views.extend(casts.then_some(sun));
            }
        }
    }

    fn water(&mut self, shot: &Shot, camera: Camera, detail: &Detail) {
        let water = first_water(shot);
        let tanks = shot.waters.iter().map(|own| own.surface.tank()).reduce(|a, b| a.union(b));
        let mut covered = tanks.map(|own| {
            (own.centre(), 0.62 * own.size().xz().max_element().max(0.2 * own.size().y), 0.6 * own.size().y)
        });
        if let Some(ocean) = &shot.ocean {
            let level = ocean.sea.water().level;
            let eye = self.views[EYE].eye.truncate();
            self.globals.sea = vec4(level, 1.0, f32::from(eye.y < ocean.height(eye.xz())), ocean.foam);
            self.globals.sea_extinction = water.extinction().extend(0.0);
            self.views[MIRROR] = self.views[EYE].mirrored(level);
            // The water between the eye and the target, and a little beyond.
            let middle = camera.position.lerp(camera.target, 0.75).with_y(level);
            let depth = ocean.sea.water().depth;
            covered = Some((
                middle,
                0.6 * camera.position.distance(camera.target),
                depth.min(3.0 / water.extinction().min_element()),
            ));
        }
        if let Some((middle, half, depth)) = covered {
            let has_sun =
                shot.lights.first().is_some_and(|light| light.lamp.is_none() && light.elevation > 0.0);
            self.views[ABOVE] = View::from_above(Bounds::around([middle]).grown(half));
            self.globals.cover = (middle - half).with_y(middle.y).extend(2.0 * half);
            self.globals.caustics = vec4(
                detail.effects.caustics * f32::from(has_sun),
                depth,
                water.refractive_index().recip(),
                (detail.cover_side / 2) as f32,
            );
        }
    }
}

/// The shot's own, or else the bed of open water that is shallow enough to show it.
fn ground(shot: &Shot) -> Option<Ground> {
    let is_seen = |depth: f32| depth * first_water(shot).extinction().min_element() < OPAQUE;
    let bed = shot.ocean.as_ref().map(|ocean| ocean.sea.water()).filter(|water| is_seen(water.depth)).map(
        |water| {
            let mut bed = Ground { height: water.level - water.depth, ..Ground::default() };
            bed.material.colour = SAND;
            bed.material.roughness = 1.0;
            bed.material.mottling = 0.25;
            bed.material.grain = Vec3::splat(0.3 * water.depth);
            bed
        },
    );
    shot.ground.or(bed)
}

/// The volume whose shadow falls on solids.
pub(crate) fn haze(shot: &Shot) -> Option<&Arc<Volume>> {
    shot.volumes.iter().find(|volume| !volume.is_empty() && !volume.is_sheet())
}
