//! OpenEXR files, read and written.

use std::io::{self, Cursor};

use exr::meta::header::Header;
use exr::prelude::{
    Encoding, MetaData, ReadChannels, ReadLayers, ReadSpecificChannel, SpecificChannels, Text, Vec2,
    WritableImage,
};
use glam::Vec3;
use half::f16;
use image::{Rgb, Rgb32FImage};

use super::{check_size, unreadable};

pub(super) const MAGIC: [u8; 4] = [0x76, 0x2f, 0x31, 0x01];
/// What renderers call the layer that has the whole picture, in lower case.
const BEAUTY: [&str; 4] = ["combined", "beauty", "rgba", "image"];

/// The channels that make a file's picture.
enum Channels {
    Colour([Text; 3]),
    Grey(Text),
}

impl Channels {
    /// Plain R, G and B, or else a renderer's whole picture, or else the first layer with colours, or else a
    /// grey one.
    fn choose(headers: &[Header]) -> Result<Self, String> {
        let flat = headers.iter().filter(|header| !header.deep);
        let names: Vec<&Text> =
            flat.flat_map(|header| &header.channels.list).map(|channel| &channel.name).collect();
        let find = |wanted: String| {
            names.iter().find(|name| name.to_string().eq_ignore_ascii_case(&wanted)).copied()
        };
        // A channel is called `R`, or `layer.R`.
        let layers_with = |channel: &str| {
            let layer =
                |name: &&Text| Some(name.to_string().to_ascii_lowercase().strip_suffix(channel)?.to_owned());
            let mut layers: Vec<String> = names.iter().filter_map(layer).collect();
            layers.retain(|layer| layer.is_empty() || layer.ends_with('.'));
            layers.sort_by_key(|layer| {
                (!layer.is_empty(), !layer.split('.').any(|part| BEAUTY.contains(&part)))
            });
            layers
        };
        for suffixes in [["r", "g", "b"], ["red", "green", "blue"]] {
            for layer in layers_with(suffixes[0]) {
                if let [Some(red), Some(green), Some(blue)] =
                    suffixes.map(|suffix| find(format!("{layer}{suffix}")))
                {
                    return Ok(Self::Colour([red, green, blue].map(Text::clone)));
                }
            }
        }
        if !layers_with("ry").is_empty() {
            return Err("its colours are stored as luminance and chroma. Save it as RGB".into());
        }
        let luminance = layers_with("y").into_iter().find_map(|layer| find(format!("{layer}y")));
        let only = names.first().copied().filter(|_| names.len() == 1);
        let grey = luminance.or(only).ok_or("it has no R, G and B channels, and no Y channel")?;
        Ok(Self::Grey(grey.clone()))
    }

    fn are_in(&self, header: &Header) -> bool {
        let names = match self {
            Self::Colour(names) => names.as_slice(),
            Self::Grey(name) => std::slice::from_ref(name),
        };
        !header.deep && names.iter().all(|name| header.channels.find_index_of_channel(name).is_some())
    }
}

/// The file's display window, which is black where the file has no data.
pub(super) fn decode(bytes: &[u8]) -> Result<Rgb32FImage, String> {
    let headers = MetaData::read_from_buffered(bytes, false).map_err(unreadable)?.headers;
    let channels = Channels::choose(&headers)?;
    let header = headers.iter().find(|header| channels.are_in(header));
    let header = header.ok_or("its R, G and B channels are in different parts")?;
    let window = header.shared_attributes.display_window;
    let [width, height] =
        [window.size.x(), window.size.y()].map(|side| u32::try_from(side).unwrap_or(u32::MAX));
    check_size(width, height)?;

    let data_corner = header.own_attributes.layer_position;
    let left = i64::from(data_corner.x()) - i64::from(window.position.x());
    let top = i64::from(data_corner.y()) - i64::from(window.position.y());
    let put = move |image: &mut Rgb32FImage, at: Vec2<usize>, light: [f32; 3]| {
        if let [Ok(x), Ok(y)] = [left + at.x() as i64, top + at.y() as i64].map(u32::try_from)
            && let Some(pixel) = image.get_pixel_mut_checked(x, y)
        {
            *pixel = Rgb(light);
        }
    };
    let reader = exr::prelude::read().no_deep_data().largest_resolution_level().specific_channels();
    match channels {
        Channels::Colour([red, green, blue]) => reader
            .required(red)
            .required(green)
            .required(blue)
            .collect_pixels(
                move |_, _| Rgb32FImage::new(width, height),
                move |image, at, light: (f32, f32, f32)| put(image, at, light.into()),
            )
            .first_valid_layer()
            .all_attributes()
            .from_buffered(Cursor::new(bytes))
            .map(|file| file.layer_data.channel_data.pixels),
        Channels::Grey(grey) => reader
            .required(grey)
            .collect_pixels(
                move |_, _| Rgb32FImage::new(width, height),
                move |image, at, light: (f32,)| put(image, at, [light.0; 3]),
            )
            .first_valid_layer()
            .all_attributes()
            .from_buffered(Cursor::new(bytes))
            .map(|file| file.layer_data.channel_data.pixels),
    }
    .map_err(unreadable)
}

/// An OpenEXR file of linear light, in rows from the top. It has what compositors expect: halves, in
/// ZIP-compressed scan lines.
pub fn encode_exr(width: u32, height: u32, light: &[Vec3]) -> io::Result<Vec<u8>> {
    let size = Vec2(width as usize, height as usize);
    if light.len() != size.area() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let channels = SpecificChannels::rgb(|at: Vec2<usize>| {
        let pixel = light[at.flat_index_for_size(size)].min(Vec3::splat(f16::MAX.into()));
        <(f16, f16, f16)>::from(pixel.to_array().map(f16::from_f32))
    });
    let mut file = Cursor::new(Vec::new());
    let image = exr::image::Image::from_encoded_channels(size, Encoding::SMALL_LOSSLESS, channels);
    image.write().to_buffered(&mut file).map_err(io::Error::other)?;
    Ok(file.into_inner())
}
