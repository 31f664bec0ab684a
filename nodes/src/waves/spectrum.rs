use flotsam_graph::{Context, Descriptor, Diagnostic, ParamSpec};
use flotsam_sim::waves::{Spectrum, Waves};

use super::{Kind, Layer, choppiness_param, direction_param, layer, seed_param, wired};
use crate::SinglePrecision;

/// In metres. `size` may be 0, so its range cannot rule out a vanishing tile.
const SMALLEST_TILE: f32 = 0.01;

pub fn descriptor() -> Descriptor {
    let height = "The significant height, which is the mean of the highest third. 0 follows from the wind, \
        the fetch and the depth.";
    layer(
        "ocean_spectrum",
        "Ocean Spectrum",
        run,
        "A wind sea of thousands of waves: the JONSWAP spectrum, summed by FFT.",
    )
    .param(
        ParamSpec::number("wind", 8.0, "m/s", "The wind's speed. 3 is a breeze, and 20 a gale.")
            .range(0.2, 80.0)
            .live(),
    )
    .param(
        ParamSpec::number(
            "fetch",
            50_000.0,
            "m",
            "The stretch of water that the wind has blown over. More gives longer waves.",
        )
        .range(1.0, 1e7)
        .live(),
    )
    .param(direction_param())
    .param(ParamSpec::number("height", 0.0, "m", height).range(0.0, 100.0).live())
    .param(
        ParamSpec::number(
            "alignment",
            10.0,
            "",
            "How closely the waves keep to one direction. 10 is a wind sea, and 75 a swell with long crests.",
        )
        .range(0.0, 1000.0)
        .live(),
    )
    .param(choppiness_param())
    .param(
        ParamSpec::number(
            "size",
            0.0,
            "m",
            "The size of the largest tile, which repeats. 0 picks a size for the waves.",
        )
        .range(0.0, 1e5)
        .live(),
    )
    .param(
        ParamSpec::integer("resolution", 256, "Samples along a tile: 64, 128, 256, 512 or 1024.")
            .range(64.0, 1024.0)
            .live(),
    )
    .param(
        ParamSpec::integer(
            "cascades",
            3,
            "The number of ever smaller tiles, which add detail and hide the repeats.",
        )
        .range(1.0, 4.0)
        .advanced()
        .live(),
    )
    .param(seed_param().live())
    .preset("Lake", [("wind", 4.0), ("fetch", 2e3), ("choppiness", 0.8)])
    .preset("Breeze", [("wind", 8.0), ("fetch", 5e4), ("choppiness", 1.0)])
    .preset("Gale", [("wind", 20.0), ("fetch", 1e5), ("choppiness", 1.25)])
}

fn run(context: &Context) -> Result<Layer, Diagnostic> {
    let given = |name| Some(context.f32(name)).filter(|value| *value > 0.0);
    let spectrum = Spectrum {
        wind: context.f32("wind"),
        fetch: context.f32("fetch"),
        direction: context.f32("direction").to_radians(),
        height: given("height"),
        size: given("size").map(|size| size.max(SMALLEST_TILE)),
        alignment: context.f32("alignment"),
        choppiness: context.f32("choppiness"),
        resolution: context.number("resolution") as u32,
        cascades: context.number("cascades") as u32,
        seed: context.number("seed") as u32,
    };
    if !spectrum.resolution.is_power_of_two() {
        return Err(Diagnostic::error("it must be 64, 128, 256, 512 or 1024").on_field("resolution"));
    }
    Ok(wired(context, Kind::Swell(Waves::Spectrum(spectrum))))
}
