use flotsam_graph::{Context, Descriptor, Diagnostic, ParamSpec};
use flotsam_sim::waves::{Gerstner, Waves};

use super::{Kind, Layer, choppiness_param, direction_param, layer, seed_param, wired};
use crate::SinglePrecision;

pub fn descriptor() -> Descriptor {
    layer(
        "gerstner_waves",
        "Gerstner Waves",
        run,
        "A few waves with sharp crests, each shorter and lower than the one before.",
    )
    .param(
        ParamSpec::number(
            "height",
            0.3,
            "m",
            "The trough-to-crest height of a single wave with the same total energy.",
        )
        .range(0.0, 100.0)
        .live(),
    )
    .param(
        ParamSpec::number("wavelength", 8.0, "m", "The wavelength of the first wave.")
            .range(0.001, 1e4)
            .live(),
    )
    .param(
        ParamSpec::integer("count", 6, "The number of waves. 1 gives straight, even crests.")
            .range(1.0, 32.0)
            .live(),
    )
    .param(direction_param())
    .param(
        ParamSpec::number("spread", 40.0, "°", "The most that a later wave turns away from `direction`.")
            .range(0.0, 180.0)
            .live(),
    )
    .param(choppiness_param())
    .param(seed_param().live())
}

fn run(context: &Context) -> Result<Layer, Diagnostic> {
    let gerstner = Gerstner {
        height: context.f32("height"),
        wavelength: context.f32("wavelength"),
        choppiness: context.f32("choppiness"),
        direction: context.f32("direction").to_radians(),
        spread: context.f32("spread").to_radians(),
        count: context.number("count") as u32,
        seed: context.number("seed") as u32,
    };
    if gerstner.count == 1 {
        crate::warn_unused(context, &["spread", "seed"], "on one wave");
    }
    Ok(wired(context, Kind::Swell(Waves::Gerstner(gerstner))))
}
