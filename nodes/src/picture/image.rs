use std::sync::{Arc, OnceLock};

use flotsam_formats::{IMAGE_EXTENSIONS, read_image};
use flotsam_graph::{Context, Descriptor, Diagnostic, Operation, ParamSpec};
use flotsam_scene::{Image, PanoramaLighting};

use super::CATEGORY;
use crate::ports;

/// What an image wire carries.
pub struct LoadedImage {
    pub image: Arc<Image>,
    lighting: OnceLock<PanoramaLighting>,
}

impl LoadedImage {
    /// Its light as a panorama, which is worked out only once.
    pub fn lighting(&self) -> PanoramaLighting {
        *self.lighting.get_or_init(|| self.image.lighting())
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
    .param(ParamSpec::path("path", IMAGE_EXTENSIONS, "An EXR, HDR, PNG or JPEG file."))
}

fn run(context: &Context) -> Result<LoadedImage, Diagnostic> {
    let (path, bytes) = context.file("path");
    let image = read_image(bytes)
        .map_err(|why| Diagnostic::error(format!("{}: {why}", path.display())).on_field("path"))?;
    Ok(LoadedImage { image: Arc::new(image), lighting: OnceLock::new() })
}
