//! Image files, read and written.

mod openexr;

use std::f32::consts::{PI, TAU};
use std::io::{self, Cursor};

use glam::Vec3;
use image::codecs::hdr::HdrDecoder;
use image::{ColorType, DynamicImage, ImageDecoder, ImageReader};
pub use openexr::encode_exr;

/// The side beyond which an image is averaged down.
const LARGEST_KEPT: u32 = 4096;
/// The largest finite number of 16 bits, about.
const BRIGHTEST: f32 = 6e4;
/// In a panorama, what is this many times as bright as the mean counts as a sun.
const SUN: f32 = 12.0;

/// From sRGB.
pub fn linear(srgb: Vec3) -> Vec3 {
    srgb.map(|part| if part <= 0.04045 { part / 12.92 } else { ((part + 0.055) / 1.055).powf(2.4) })
}

/// Linear light, in rows from the top.
pub struct Image {
    pub size: [u32; 2],
    pub pixels: Vec<Vec3>,
    /// Whether its file holds light, as EXR and HDR do, and not colours for a screen.
    pub is_light: bool,
}

impl Image {
    pub const EXTENSIONS: &[&str] = &["exr", "hdr", "png", "jpg", "jpeg"];
    /// A panorama of 16,384 × 8,192.
    pub const MOST_PIXELS: u64 = 1 << 27;

    /// The format is known by the bytes. The error says what is wrong with them.
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let decoded = decode(bytes)?;
        let is_light = matches!(decoded.color(), ColorType::Rgb32F | ColorType::Rgba32F);
        let decoded = decoded.into_rgb32f();
        let (width, height) = decoded.dimensions();
        let every = width.max(height).div_ceil(LARGEST_KEPT);
        let size = [width, height].map(|side| side.div_ceil(every));
        let light = |x: u32, y: u32| {
            let own = Vec3::from(decoded.get_pixel(x.min(width - 1), y.min(height - 1)).0);
            if is_light {
                own.map(|part| if part > 0.0 { part.min(BRIGHTEST) } else { 0.0 })
            } else {
                linear(own)
            }
        };
        let mean = |at: u32| {
            let own = (0..every * every)
                .map(|part| light(at % size[0] * every + part % every, at / size[0] * every + part / every));
            own.sum::<Vec3>() / (every * every) as f32
        };
        Ok(Self { size, pixels: (0..size[0] * size[1]).map(mean).collect(), is_light })
    }

    /// A panorama of what `light` gives for each direction.
    pub fn panorama(size: [u32; 2], light: impl Fn(Vec3) -> Vec3 + Sync) -> Self {
        use rayon::prelude::*;
        Self {
            size,
            pixels: (0..size[0] * size[1]).into_par_iter().map(|at| light(direction(size, at))).collect(),
            is_light: true,
        }
    }

    /// As a panorama: each pixel's direction and light, and the share of all directions that it has.
    fn rays(&self) -> impl Iterator<Item = (Vec3, Vec3, f32)> + Clone {
        (0..).zip(&self.pixels).map(|(at, &light)| {
            let way = direction(self.size, at);
            (way, light, 0.5 * PI * (1.0 - way.y * way.y).max(0.0).sqrt() / self.pixels.len() as f32)
        })
    }

    /// As a panorama: what white looks like in its light, when it faces +X, -X, +Y, -Y, +Z and -Z. The brightest part is left
    /// out of that, and follows as a sun: the direction to it, and what white that faces it looks like.
    pub fn lighting(&self) -> ([Vec3; 6], (Vec3, Vec3)) {
        let mean: f64 = self.rays().map(|(_, light, share)| f64::from(light.max_element() * share)).sum();
        let mut faces = [glam::DVec3::ZERO; 6];
        let mut sun = (Vec3::ZERO, Vec3::ZERO);
        for (way, light, share) in self.rays() {
            let soft = light * (SUN * mean as f32 / light.max_element().max(1e-20)).min(1.0);
            (0..3).for_each(|axis| {
                faces[2 * axis + usize::from(way[axis] < 0.0)] +=
                    (4.0 * share * way[axis].abs() * soft).as_dvec3()
            });
            sun = (sun.0 + way * share * (light - soft).max_element(), sun.1 + 4.0 * share * (light - soft));
        }
        (faces.map(|face| face.as_vec3()), (sun.0.normalize_or(Vec3::Y), sun.1))
    }
}

fn decode(bytes: &[u8]) -> Result<DynamicImage, String> {
    if bytes.starts_with(&openexr::MAGIC) {
        return openexr::decode(bytes).map(DynamicImage::from);
    }
    // In a Radiance file, any program's name may follow these two characters.
    if bytes.starts_with(b"#?") {
        return decode_with(HdrDecoder::new_nonstrict(bytes).map_err(unreadable)?);
    }
    let mut reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format().map_err(unreadable)?;
    if !reader.format().is_some_and(|format| format.reading_enabled()) {
        return Err("it is not an EXR, HDR, PNG or JPEG image".into());
    }
    reader.no_limits();
    decode_with(reader.into_decoder().map_err(unreadable)?)
}

fn decode_with(mut decoder: impl ImageDecoder) -> Result<DynamicImage, String> {
    let (width, height) = decoder.dimensions();
    check_size(width, height)?;
    let orientation = decoder.orientation().map_err(unreadable)?;
    let mut decoded = DynamicImage::from_decoder(decoder).map_err(unreadable)?;
    decoded.apply_orientation(orientation);
    Ok(decoded)
}

fn check_size(width: u32, height: u32) -> Result<(), String> {
    match u64::from(width) * u64::from(height) {
        1..=Image::MOST_PIXELS => Ok(()),
        _ => Err(format!("it has {width} × {height} pixels, and the limit is {} in all", Image::MOST_PIXELS)),
    }
}

fn unreadable(why: impl std::fmt::Display) -> String {
    format!("the image cannot be read: {why}")
}

fn direction([width, height]: [u32; 2], at: u32) -> Vec3 {
    let (sin, cos) = (TAU * (((at % width) as f32 + 0.5) / width as f32 - 0.5)).sin_cos();
    let (level, up) = (PI * ((at / width) as f32 + 0.5) / height as f32).sin_cos();
    Vec3::new(sin * level, up, -cos * level)
}

/// A PNG file of `rgba`: rows from the top, four bytes of sRGB to a pixel.
pub fn encode_png(width: u32, height: u32, rgba: &[u8]) -> io::Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_source_srgb(png::SrgbRenderingIntent::Perceptual);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(rgba)?;
    writer.finish()?;
    Ok(file)
}
