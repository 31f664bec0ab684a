use flotsam_graph::{Context, Descriptor, Diagnostic, ParamSpec};
use flotsam_sim::waves::{Noise, Waves};

use super::{Kind, Layer, layer, seed_param, wired};
use crate::SinglePrecision;

pub fn descriptor() -> Descriptor {
    layer("noise_waves", "Noise Waves", run, "Fractal noise that never repeats, for ponds and harbours.")
        .param(
            ParamSpec::number(
                "height",
                0.03,
                "m",
                "The significant height: four times the root of the mean square.",
            )
            .range(0.0, 100.0)
            .live(),
        )
        .param(
            ParamSpec::number("wavelength", 1.5, "m", "The wavelength of the largest bumps.")
                .range(0.001, 1e4)
                .live(),
        )
        .param(
            ParamSpec::integer(
                "octaves",
                4,
                "The number of layers. Each has bumps about half as long as the one before.",
            )
            .range(1.0, 8.0)
            .live(),
        )
        .param(
            ParamSpec::number("gain", 0.4, "", "The height of each octave, as a share of the one before.")
                .range(0.0, 1.0)
                .live(),
        )
        .param(
            ParamSpec::number("speed", 0.5, "", "With 1, bumps drift as fast as real waves of their size.")
                .range(0.0, 10.0)
                .live(),
        )
        .param(seed_param().live())
}

fn run(context: &Context) -> Result<Layer, Diagnostic> {
    let noise = Noise {
        height: context.f32("height"),
        wavelength: context.f32("wavelength"),
        gain: context.f32("gain"),
        speed: context.f32("speed"),
        octaves: context.number("octaves") as u32,
        seed: context.number("seed") as u32,
    };
    if noise.octaves == 1 {
        crate::warn_unused(context, &["gain"], "on one octave");
    }
    Ok(wired(context, Kind::Swell(Waves::Noise(noise))))
}
