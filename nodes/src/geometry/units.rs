//! The units and axes of a file, for the nodes that read one.

use flotsam_formats::Source;
use flotsam_graph::{Companion, Context, Descriptor, ParamSpec};
use glam::{DMat3, DVec3};

pub use super::import::in_file;

pub fn with_file(descriptor: Descriptor, extensions: &'static [&'static str]) -> Descriptor {
    let descriptor = descriptor
        .companions(|path, bytes| {
            let named = flotsam_formats::companions(path, bytes).into_iter();
            named.map(|file| Companion { name: file.name, is_keyed: file.has_geometry }).collect()
        })
        .param(ParamSpec::path("path", extensions, "The file. It reloads when it changes."));
    with_units(descriptor)
}

pub fn with_units(descriptor: Descriptor) -> Descriptor {
    descriptor
        .param(ParamSpec::choice(
            "units",
            &["unknown", "m", "cm", "mm", "km", "in", "ft"],
            "The file's. Unknown ones are taken for metres.",
        ))
        .param(ParamSpec::number("scale", 1.0, "", "A further factor.").at_least(1e-12))
        .param(ParamSpec::choice(
            "up_axis",
            &["auto", "y", "z"],
            "The file's axis that points up. `auto` is Z for STL and for a PLY file from Blender, and else Y.",
        ))
}

pub fn source<'a>(context: &'a Context) -> Source<'a> {
    let (path, bytes) = context.file("path");
    Source { path, bytes, companions: context.companions(), cancel: context.cancel }
}

/// In one of the file's units.
pub fn metres(context: &Context) -> f64 {
    let units = [("cm", 0.01), ("mm", 0.001), ("km", 1000.0), ("in", 0.0254), ("ft", 0.3048)];
    context.number("scale")
        * units.iter().find(|(name, _)| *name == context.text("units")).map_or(1.0, |(_, metres)| *metres)
}

/// From the file's axes to the world's.
pub fn turn(context: &Context, is_usually_z_up: bool) -> DMat3 {
    match (context.text("up_axis"), is_usually_z_up) {
        ("z", _) | ("auto", true) => DMat3::from_cols(DVec3::X, DVec3::NEG_Z, DVec3::Y),
        _ => DMat3::IDENTITY,
    }
}
