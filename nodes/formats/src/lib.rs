//! File formats, and the [`Shot`] that both they and the renderer take.

mod mesh;
mod shot;
mod volume;

pub use mesh::{
    Companion, ImportError, Lens, MESH_EXTENSIONS, Model, Rig, Section, Source, companions, read_mesh,
    read_rig,
};
pub use shot::{Camera, Light, Marker, Material, Prop, Shot, Water, WaterMaterial, WaterMesh};
pub use volume::{Volume, Voxel};

/// A PNG file of `rgba`: rows from the top, four bytes of sRGB to a pixel.
pub fn encode_png(width: u32, height: u32, rgba: &[u8]) -> std::io::Result<Vec<u8>> {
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
