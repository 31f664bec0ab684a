use flotsam_graph::{Choice, Context, Descriptor, Diagnostic, Operation, OptionalInput, ParamSpec};
use flotsam_scene::{Light, PanoramaLighting, Sky};

use super::CATEGORY;
use super::image::LoadedImage;
use crate::{SinglePrecision, ports, warn_unused};

const IMAGE: OptionalInput<LoadedImage> = ports::IMAGE.optional("image");

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Daylight,
    Studio,
    Plain,
}

const KIND: Choice<Kind> =
    Choice::new("kind", &[("daylight", Kind::Daylight), ("studio", Kind::Studio), ("plain", Kind::Plain)]);

/// What a sky wire carries.
pub struct Environment {
    pub sky: Sky,
    /// The sun that was found in an image, for a picture that has no lights.
    pub sun: Option<Light>,
}

pub fn descriptor() -> Descriptor {
    let kind = "`daylight` follows the first sun, down to dusk. `studio` is the render's background with \
        bright bands above, and `plain` that colour alone.";
    Descriptor::new(
        "sky",
        "Sky",
        CATEGORY,
        Operation::per_frame(run, "sky", ports::SKY),
        "What is seen behind the scene, is mirrored in it, and lights it from all round.",
    )
    .input(
        IMAGE,
        "A panorama by latitude and longitude. Its brightest part is the sun, unless a light is wired.",
    )
    .param(ParamSpec::choice(KIND, kind))
    .param(
        ParamSpec::number("haze", 0.25, "", "Pales the sky toward the horizon.")
            .range(0.0, 1.0)
            .animated()
            .only_if("kind", "daylight"),
    )
    .param(
        ParamSpec::number("clouds", 0.3, "", "1 is overcast.")
            .range(0.0, 1.0)
            .animated()
            .only_if("kind", "daylight"),
    )
    .param(
        ParamSpec::number("brightness", 1.0, "", "Multiplies daylight, or the image.")
            .range(0.0, 1e4)
            .animated(),
    )
    .param(
        ParamSpec::number("turn", 0.0, "°", "Turns the image about Y. At 0, its middle is toward -Z.")
            .animated(),
    )
    .preset("Clear", [("haze", 0.15), ("clouds", 0.0)])
    .preset("Fair", [("haze", 0.25), ("clouds", 0.3)])
    .preset("Overcast", [("haze", 0.5), ("clouds", 0.95)])
}

fn run(context: &Context) -> Result<Environment, Diagnostic> {
    let [haze, clouds, brightness, turn] =
        ["haze", "clouds", "brightness", "turn"].map(|name| context.f32(name));
    if let Some(loaded) = context.optional(IMAGE) {
        warn_unused(context, &["kind", "haze", "clouds"], "while an image is wired");
        let PanoramaLighting { sun_direction, sun_irradiance, .. } = loaded.lighting();
        let sun = Light {
            azimuth: sun_direction.x.atan2(sun_direction.z).to_degrees() + turn,
            elevation: sun_direction.y.clamp(-1.0, 1.0).asin().to_degrees(),
            colour: (sun_irradiance / sun_irradiance.max_element().max(1e-20)).powf(1.0 / 2.2),
            intensity: brightness * sun_irradiance.max_element() / Light::DAYLIGHT,
            ..Light::default()
        };
        return Ok(Environment {
            sky: Sky::Image { image: loaded.image.clone(), turn, brightness },
            sun: Some(sun),
        });
    }
    warn_unused(context, &["turn"], "with no image");
    let sky = match context.choice(KIND) {
        Kind::Studio => Sky::Studio,
        Kind::Plain => Sky::Plain,
        Kind::Daylight => {
            return Ok(Environment { sky: Sky::Daylight { haze, clouds, brightness }, sun: None });
        }
    };
    warn_unused(context, &["brightness"], "on this kind, which takes the render's background");
    Ok(Environment { sky, sun: None })
}
