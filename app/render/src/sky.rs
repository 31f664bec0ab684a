//! Every kind of sky as a panorama, and the backplate.

use std::sync::Arc;

use flotsam_formats::{Image, Shot, Sky, linear};
use flotsam_gpu::Gpu;
use glam::{Vec2, Vec3, Vec3Swizzles, Vec4, vec3, vec4};

use crate::textures::with_levels;

/// The optical depths of clean air straight up, for red, green and blue, and of the thickest haze.
const AIR: Vec3 = vec3(0.045, 0.105, 0.26);
const HAZE: f32 = 0.25;
/// Henyey and Greenstein's g, for haze.
const FORWARDNESS: f32 = 0.65;

#[derive(Clone)]
pub(crate) struct Panorama {
    pub texture: wgpu::TextureView,
    pub ambient: [Vec3; 6],
}

/// All that a panorama follows from.
#[derive(Clone, Copy, PartialEq)]
enum Recipe {
    Studio(Vec3),
    Plain(Vec3),
    Daylight {
        sun: Vec3,
        haze: f32,
        clouds: f32,
    },
    /// By its address.
    Image(usize),
}

/// Those of the last picture. Holding an image keeps its address from being used for another.
#[derive(Default)]
pub(crate) struct Skies {
    panorama: Option<(Recipe, Panorama, Sky)>,
    plate: Option<(Arc<Image>, wgpu::TextureView)>,
}

impl Skies {
    /// With the shaders' `sky` and `ambient`.
    pub fn panorama(&mut self, gpu: &Gpu, shot: &Shot) -> (wgpu::TextureView, Vec4, [Vec4; 6]) {
        let sun =
            shot.lights.iter().find(|light| light.lamp.is_none()).copied().unwrap_or_default().direction();
        let (recipe, uniform) = match shot.sky {
            Sky::Plain => (Recipe::Plain(linear(shot.background)), vec4(1.0, 0.0, 1.0, 0.0)),
            Sky::Daylight { haze, clouds, brightness } => (
                Recipe::Daylight { sun, haze, clouds },
                vec4(1.0, 0.0, brightness, 40.0 * (1.0 - clouds).powi(4)),
            ),
            Sky::Image { ref image, turn, brightness } => {
                (Recipe::Image(Arc::as_ptr(image).addr()), vec4(1.0, turn / 360.0, brightness, 0.0))
            }
            _ => (Recipe::Studio(linear(shot.background)), Vec4::Z),
        };
        let kept = self.panorama.take().filter(|(own, ..)| *own == recipe);
        let (_, made, _) = self
            .panorama
            .insert(kept.unwrap_or_else(|| (recipe, make(gpu, recipe, &shot.sky), shot.sky.clone())));
        (made.texture.clone(), uniform, made.ambient.map(|own| uniform.z * own.extend(0.0)))
    }

    pub fn plate(&mut self, gpu: &Gpu, shot: &Shot) -> Option<wgpu::TextureView> {
        let kept = self.plate.take();
        let image = shot.backplate.as_ref()?;
        let made = kept
            .filter(|(own, _)| Arc::ptr_eq(own, image))
            .unwrap_or_else(|| (image.clone(), upload(gpu, image)));
        Some(self.plate.insert(made).1.clone())
    }
}

fn upload(gpu: &Gpu, image: &Image) -> wgpu::TextureView {
    with_levels(gpu, image.size, vec![image.pixels.iter().map(|own| own.extend(1.0)).collect()])
}

fn make(gpu: &Gpu, recipe: Recipe, sky: &Sky) -> Panorama {
    let of = |image: &Image| Panorama { texture: upload(gpu, image), ambient: image.lighting().0 };
    match (recipe, sky) {
        (_, Sky::Image { image, .. }) => of(image),
        (Recipe::Daylight { sun, haze, clouds }, _) => {
            let size = if clouds > 0.0 { [2048, 1024] } else { [512, 256] };
            let texture = upload(gpu, &Image::panorama(size, |way| daylight(way, sun, haze, clouds)));
            Panorama {
                texture,
                ambient: Image::panorama([64, 32], |way| daylight(way, sun, haze, clouds)).lighting().0,
            }
        }
        (Recipe::Studio(backdrop), _) => {
            // Its bands are there to be reflected, and would drown the sun's shadows if they lit as brightly.
            let under = 0.16 + 0.5 * backdrop;
            let over = vec3(0.44, 0.47, 0.51);
            let texture = upload(gpu, &Image::panorama([4, 128], |way| studio(way, backdrop)));
            Panorama { texture, ambient: [0.5, 0.5, 1.0, 0.0, 0.5, 0.5].map(|share| under.lerp(over, share)) }
        }
        (Recipe::Plain(colour), _) => {
            Panorama { ambient: [colour; 6], ..of(&Image::panorama([1, 1], |_| colour)) }
        }
        (Recipe::Image(_), _) => unreachable!("the recipe is the sky's"),
    }
}

fn smooth_step(low: f32, high: f32, value: f32) -> f32 {
    let along = ((value - low) / (high - low)).clamp(0.0, 1.0);
    along * along * (3.0 - 2.0 * along)
}

/// The backdrop's colour all round, and bright bands above, which give water its shape.
fn studio(way: Vec3, backdrop: Vec3) -> Vec3 {
    let band = smooth_step(0.45, 0.55, way.y) - 0.6 * smooth_step(0.75, 0.85, way.y);
    1.2 * backdrop + vec3(0.92, 0.96, 1.0) * (0.55 * smooth_step(-0.1, 0.5, way.y) + 2.6 * band)
}

/// Sunlight scattered once by air and haze, under one layer of cloud.
fn daylight(way: Vec3, sun: Vec3, haze: f32, clouds: f32) -> Vec3 {
    let path = |height: f32| 1.0 / (height.max(0.0) + 0.08);
    let cosine = way.dot(sun);
    let up = way.y.max(0.0);
    let dust = 0.004 + HAZE * haze * haze;
    let dusk = smooth_step(-0.2, 0.1, sun.y);
    let sunlight = dusk * (-0.35 * (AIR + dust) * path(sun.y) * (1.0 - 0.7 * up)).exp();
    let halo =
        (1.0 - FORWARDNESS.powi(2)) / (1.0 + FORWARDNESS.powi(2) - 2.0 * FORWARDNESS * cosine).powf(1.5);
    let phases = (AIR * (0.85 + 0.35 * cosine * cosine) + dust * (0.6 + 0.4 * halo)) / (AIR + dust);
    let mut light = 1.3 * sunlight * phases * (1.0 - (-(AIR + dust) * path(up)).exp());
    if clouds > 0.0 {
        let place = 1.6 * way.xz() / (up + 0.1);
        let thickness = |place: Vec2| if way.y > 0.0 { billows(place) } else { 0.0 } + 0.75 * clouds - 0.42;
        let own = thickness(place);
        let sunward = thickness(place + 0.15 * sun.xz());
        let lit = (-3.2 * (0.4 * own + 0.6 * sunward).max(0.0) - 0.5 * clouds * clouds).exp()
            * (1.0 + 0.1 * halo.min(6.0));
        let cloud = dusk * vec3(0.06, 0.07, 0.09) + 1.35 * sunlight.powf(0.8) * lit;
        // Far clouds merge into the horizon, which is as grey as the sky is overcast.
        let far = light.lerp(0.55 * sunlight.powf(0.5) * vec3(0.85, 0.92, 1.0), clouds * clouds);
        light = far.lerp(light.lerp(cloud, smooth_step(0.0, 0.16, own)), smooth_step(0.0, 0.13, up));
    }
    light * vec3(0.3, 0.29, 0.26).lerp(Vec3::ONE, smooth_step(-0.25, 0.0, way.y))
}

/// Octaves of value noise, between about -0.4 and 0.4.
fn billows(start: Vec2) -> f32 {
    let lattice = |place: Vec2| {
        let mixed = (place.x as i32 as u32).wrapping_mul(0x9e37_79b1)
            ^ (place.y as i32 as u32).wrapping_mul(0x85eb_ca77);
        ((mixed ^ (mixed >> 15)).wrapping_mul(0x2c1b_3c6d) >> 8) as f32 / 16_777_216.0 - 0.5
    };
    let mut place = start + 40.0;
    let mut weight = 0.6;
    let mut sum = 0.0;
    for _ in 0..6 {
        let low = place.floor();
        let along = (place - place.floor()).map(|own| smooth_step(0.0, 1.0, own));
        let [near, far] =
            [low, low + Vec2::Y].map(|own| lattice(own) * (1.0 - along.x) + lattice(own + Vec2::X) * along.x);
        place = glam::vec2(1.7, 1.2).rotate(place);
        sum += weight * (near + along.y * (far - near));
        weight *= 0.52;
    }
    sum
}
