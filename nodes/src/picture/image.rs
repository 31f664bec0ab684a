use std::sync::{Arc, OnceLock};

use flotsam_formats::Image;
use flotsam_graph::{Context, Descriptor, Diagnostic, Operation, ParamSpec};
use glam::Vec3;

use super::CATEGORY;
use crate::ports;

pub struct Picture {
    pub image: Arc<Image>,
    sun: OnceLock<(Vec3, Vec3)>,
}

impl Picture {
    /// As a panorama: the direction to its brightest part, and what white that faces it looks like.
    pub fn sun(&self) -> (Vec3, Vec3) {
        *self.sun.get_or_init(|| self.image.lighting().1)
    }
}

pub fn descriptor() -> Descriptor {
    Descriptor::new(
        "image",
        "Image",
        CATEGORY,
        Operation::once(run, "image", ports::IMAGE),
        "A picture from a file, for a sky or a backplate.",
    )
    .param(ParamSpec::path("path", Image::EXTENSIONS, "An EXR, HDR, PNG or JPEG file."))
}

fn run(context: &Context) -> Result<Picture, Diagnostic> {
    let (path, bytes) = context.file("path");
    let image = Image::read(bytes)
        .map_err(|why| Diagnostic::error(format!("{}: {why}", path.display())).on_field("path"))?;
    Ok(Picture { image: Arc::new(image), sun: OnceLock::new() })
}
