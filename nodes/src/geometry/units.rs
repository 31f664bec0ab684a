//! The units and axes of a file, for the nodes that read one.

use flotsam_formats::Source;
use flotsam_graph::{Choice, Companion, Context, Descriptor, Gizmo, ParamSpec};
use glam::{DMat3, DVec3};

pub use super::import::in_file;

const METRES_PER_UNIT: Choice<f64> = Choice::new(
    "units",
    &[
        ("unknown", 1.0),
        ("m", 1.0),
        ("cm", 0.01),
        ("mm", 0.001),
        ("km", 1000.0),
        ("in", 0.0254),
        ("ft", 0.3048),
    ],
);

/// `None` leaves it to the file's format.
const IS_Z_UP: Choice<Option<bool>> =
    Choice::new("up_axis", &[("auto", None), ("y", Some(false)), ("z", Some(true))]);

pub fn with_file(descriptor: Descriptor, extensions: &'static [&'static str]) -> Descriptor {
    let descriptor = descriptor
        .companions(|path, bytes| {
            let named = flotsam_formats::companions(path, bytes).into_iter();
            named.map(|file| Companion { name: file.name, is_keyed: file.has_geometry }).collect()
        })
        .param(ParamSpec::path("path", extensions, "The file to read. It reloads when it changes."));
    with_units(descriptor)
}

pub fn with_units(descriptor: Descriptor) -> Descriptor {
    descriptor
        .param(ParamSpec::choice(METRES_PER_UNIT, "The file's unit of length. `unknown` counts as metres."))
        .param(
            ParamSpec::number("scale", 1.0, "", "Multiplies the size, on top of `units`.")
                .at_least(1e-12)
                .gizmo(Gizmo::Scale),
        )
        .param(ParamSpec::choice(
            IS_Z_UP,
            "The file's axis that points up. `auto` is Z for STL and for a PLY file from Blender, and else \
             Y.",
        ))
}

pub fn source<'a>(context: &'a Context) -> Source<'a> {
    let (path, bytes) = context.file("path");
    Source { path, bytes, companions: context.companions(), cancel: context.cancel }
}

/// The metres in one of the file's units.
pub fn metres(context: &Context) -> f64 {
    context.number("scale") * context.choice(METRES_PER_UNIT)
}

/// The rotation from the file's axes to the world's.
pub fn turn(context: &Context, is_usually_z_up: bool) -> DMat3 {
    if context.choice(IS_Z_UP).unwrap_or(is_usually_z_up) {
        DMat3::from_cols(DVec3::X, DVec3::NEG_Z, DVec3::Y)
    } else {
        DMat3::IDENTITY
    }
}
