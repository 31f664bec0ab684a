//! Every kind of sky as a panorama on the device, and the backplate.

use std::sync::Arc;

use flotsam_gpu::Gpu;
use flotsam_scene::{Image, Shot, Sky, linear};
use glam::Vec3;
use wgpu::TextureView;

use crate::sky_models::{Daylight, studio, studio_ambient_cube};
use crate::textures::upload_with_mipmaps;
use crate::uniforms::Globals;

/// The radiance of the sun's disc in a clear sky, for each unit of the sun's irradiance.
const SUN_DISC_BRIGHTNESS: f32 = 40.0;
/// The sizes of the panoramas that are drawn: with clouds, without, and of the studio, which has only bands.
const CLOUDY_SIZE: [u32; 2] = [2048, 1024];
const CLEAR_SIZE: [u32; 2] = [512, 256];
const STUDIO_SIZE: [u32; 2] = [4, 128];
/// The size of the panorama that daylight's ambient cube is integrated from.
const AMBIENT_SIZE: [u32; 2] = [64, 32];

/// An image that is equal only to itself.
#[derive(Clone)]
struct SameImage(Arc<Image>);

impl PartialEq for SameImage {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// All that a panorama follows from. The colours are linear.
#[derive(PartialEq)]
enum PanoramaKey {
    Studio(Vec3),
    Plain(Vec3),
    Daylight(Daylight),
    Image(SameImage),
}

struct Panorama {
    key: PanoramaKey,
    texture: TextureView,
    ambient_cube: [Vec3; 6],
}

struct Backplate {
    source: SameImage,
    texture: TextureView,
}

/// It holds the last picture's textures.
#[derive(Default)]
pub(crate) struct SkyCache {
    panorama: Option<Panorama>,
    backplate: Option<Backplate>,
}

impl SkyCache {
    /// Returns the shot's panorama, and fills in the sky's fields of `globals`.
    pub fn panorama(&mut self, gpu: &Gpu, shot: &Shot, globals: &mut Globals) -> TextureView {
        globals.sky_is_visible = (!matches!(shot.sky, Sky::Studio)).into();
        globals.sky_brightness = 1.0;
        let key = match shot.sky {
            Sky::Studio => PanoramaKey::Studio(linear(shot.background)),
            Sky::Plain => PanoramaKey::Plain(linear(shot.background)),
            Sky::Daylight { haze, clouds, brightness } => {
                globals.sky_brightness = brightness;
                globals.sun_disc_brightness = SUN_DISC_BRIGHTNESS * (1.0 - clouds).powi(4);
                let sun = shot.lights.iter().find(|light| light.lamp.is_none()).copied().unwrap_or_default();
                PanoramaKey::Daylight(Daylight { sun: sun.direction(), haze, clouds })
            }
            Sky::Image { ref image, turn, brightness } => {
                globals.sky_brightness = brightness;
                globals.sky_turns = turn / 360.0;
                PanoramaKey::Image(SameImage(image.clone()))
            }
        };
        let cached = self.panorama.take().filter(|last| last.key == key);
        let panorama = self.panorama.insert(cached.unwrap_or_else(|| Panorama::new(gpu, key)));
        globals.ambient_cube = panorama.ambient_cube.map(|face| globals.sky_brightness * face.extend(0.0));
        panorama.texture.clone()
    }

    pub fn backplate(&mut self, gpu: &Gpu, shot: &Shot) -> Option<TextureView> {
        let last = self.backplate.take();
        let source = SameImage(shot.backplate.clone()?);
        let cached = last.filter(|last| last.source == source);
        let backplate = cached.unwrap_or_else(|| Backplate { texture: upload(gpu, &source.0), source });
        Some(self.backplate.insert(backplate).texture.clone())
    }
}

impl Panorama {
    fn new(gpu: &Gpu, key: PanoramaKey) -> Self {
        let (texture, ambient_cube) = match key {
            PanoramaKey::Image(SameImage(ref image)) => (upload(gpu, image), image.lighting().ambient_cube),
            PanoramaKey::Daylight(daylight) => {
                let panorama = |size| Image::panorama(size, |direction| daylight.radiance(direction));
                let size = if daylight.clouds > 0.0 { CLOUDY_SIZE } else { CLEAR_SIZE };
                (upload(gpu, &panorama(size)), panorama(AMBIENT_SIZE).lighting().ambient_cube)
            }
            PanoramaKey::Studio(backdrop) => {
                let image = Image::panorama(STUDIO_SIZE, |direction| studio(direction, backdrop));
                (upload(gpu, &image), studio_ambient_cube(backdrop))
            }
            PanoramaKey::Plain(colour) => (upload(gpu, &Image::panorama([1, 1], |_| colour)), [colour; 6]),
        };
        Self { key, texture, ambient_cube }
    }
}

fn upload(gpu: &Gpu, image: &Image) -> TextureView {
    upload_with_mipmaps(gpu, image.size, vec![image.pixels.iter().map(|pixel| pixel.extend(1.0)).collect()])
}
