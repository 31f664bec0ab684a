//! Image files, read and written.

mod openexr;

use std::io::{self, Cursor};

use flotsam_scene::{Image, linear};
use glam::Vec3;
use image::codecs::hdr::HdrDecoder;
use image::{ColorType, DynamicImage, ImageDecoder, ImageReader};
pub use openexr::encode_exr;

pub const IMAGE_EXTENSIONS: &[&str] = &["exr", "hdr", "png", "jpg", "jpeg"];
/// The pixels of a panorama of 16,384 × 8,192.
pub const MAX_IMAGE_PIXELS: u64 = 1 << 27;
/// In pixels: an image with a longer side is scaled down by a box filter.
const MAX_KEPT_SIDE: u32 = 4096;

/// The format is known by the bytes. The error says what is wrong with them.
pub fn read_image(bytes: &[u8]) -> Result<Image, String> {
    let decoded = decode(bytes)?;
    let is_hdr = matches!(decoded.color(), ColorType::Rgb32F | ColorType::Rgba32F);
    let decoded = decoded.into_rgb32f();
    let (width, height) = decoded.dimensions();
    let factor = width.max(height).div_ceil(MAX_KEPT_SIDE);
    let size = [width, height].map(|side| side.div_ceil(factor));
    let radiance = |x: u32, y: u32| {
        let pixel = Vec3::from(decoded.get_pixel(x.min(width - 1), y.min(height - 1)).0);
        match is_hdr {
            true => pixel.map(|channel| if channel > 0.0 { channel.min(Image::MAX_RADIANCE) } else { 0.0 }),
            false => linear(pixel),
        }
    };
    let mean = |pixel: u32| {
        let left = pixel % size[0] * factor;
        let top = pixel / size[0] * factor;
        let block = (0..factor * factor).map(|part| radiance(left + part % factor, top + part / factor));
        block.sum::<Vec3>() / (factor * factor) as f32
    };
    Ok(Image { size, pixels: (0..size[0] * size[1]).map(mean).collect(), is_hdr })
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
        1..=MAX_IMAGE_PIXELS => Ok(()),
        _ => Err(format!("it has {width} × {height} pixels, and the limit is {MAX_IMAGE_PIXELS} in all")),
    }
}

fn unreadable(why: impl std::fmt::Display) -> String {
    format!("the image cannot be read: {why}")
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
