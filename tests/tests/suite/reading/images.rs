//! EXR and HDR files.

use std::io::Cursor;

use exr::meta::BlockDescription;
use exr::meta::attribute::SampleType;
use exr::prelude::{
    AnyChannel, AnyChannels, Compression, FlatSamples, IntegerBounds, LineOrder, MetaData, Vec2,
    WritableImage,
};
use flotsam_formats::encode_exr;
use flotsam_scene::Image;
use glam::{Vec3, vec3};

use super::sample;

/// Reads an EXR of 2 × 1 pixels in a display window of 3 × 1. Each channel has its place in `names` as its value, from 1.
fn exr_with(names: &[&str]) -> Result<Image, String> {
    let channel =
        |(place, name): (u8, &&str)| AnyChannel::new(*name, FlatSamples::F32(vec![place.into(); 2]));
    let mut image =
        exr::image::Image::from_channels((2, 1), AnyChannels::sort((1..).zip(names).map(channel).collect()));
    image.attributes.display_window = IntegerBounds::new(Vec2(-1, 0), Vec2(3, 1));
    let mut file = Cursor::new(Vec::new());
    image.write().to_buffered(&mut file).unwrap();
    flotsam_formats::read_image(file.get_ref())
}

#[test]
fn the_picture_is_found_among_an_exr_file_s_layers_and_channels() {
    let cases: [(&[&str], Vec3); 5] = [
        (&["A.R", "A.G", "A.B", "R", "G", "B"], vec3(4.0, 5.0, 6.0)),
        (
            &["L.AO.R", "L.AO.G", "L.AO.B", "L.Combined.R", "L.Combined.G", "L.Combined.B"],
            vec3(4.0, 5.0, 6.0),
        ),
        (&["N.Y", "sky.blue", "sky.green", "sky.red"], vec3(4.0, 3.0, 2.0)),
        (&["A", "Y"], Vec3::splat(2.0)),
        (&["Z"], Vec3::ONE),
    ];
    for (names, light) in cases {
        assert_eq!(exr_with(names).unwrap().pixels, [Vec3::ZERO, light, light], "{names:?}");
    }
    assert!(exr_with(&["U", "V"]).err().unwrap().contains("no R, G and B"));
    assert!(exr_with(&["Y", "RY", "BY"]).err().unwrap().contains("chroma"));
}

#[test]
fn blender_s_multilayer_exr_a_grey_one_and_an_hdr_with_another_signature_are_read() {
    let read =
        |name: &str| flotsam_formats::read_image(&std::fs::read(sample(name)).unwrap()).unwrap().pixels;
    // Blender 3 rendered nothing into one part, and Blender 5 a plain sky into a part for each pass.
    assert!(read("blender_multilayer.exr").iter().all(|&pixel| pixel == Vec3::ZERO));
    assert_eq!(read("blender_passes.exr"), [vec3(0.25, 0.5, 2.0); 16]);
    let grey = read("luminance.exr");
    assert!(
        grey.iter().all(|pixel| *pixel == Vec3::splat(pixel.x)) && grey.iter().any(|pixel| pixel.x > 0.0)
    );
    let hdr = std::fs::read(sample("rgbe_signature.hdr")).unwrap();
    let usual = [b"#?RADIANCE", &hdr["#?RGBE".len()..]].concat();
    assert_eq!(
        flotsam_formats::read_image(&hdr).unwrap().pixels,
        flotsam_formats::read_image(&usual).unwrap().pixels
    );
}

#[test]
fn an_exr_is_written_as_halves_in_zipped_scan_lines_from_the_top() {
    let light: Vec<Vec3> = (0..70 * 40).map(|at| vec3((at % 70) as f32, (at / 70) as f32, 0.125)).collect();
    let file = encode_exr(70, 40, &light).unwrap();
    let header = &MetaData::read_from_buffered(&file[..], true).unwrap().headers[0];
    assert!(header.channels.list.iter().all(|channel| channel.sample_type == SampleType::F16));
    assert_eq!(header.compression, Compression::ZIP16);
    assert_eq!(header.blocks, BlockDescription::ScanLines);
    assert_eq!(header.line_order, LineOrder::Increasing);
    assert_eq!(flotsam_formats::read_image(&file).unwrap().pixels, light);
}
