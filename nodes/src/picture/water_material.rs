use std::sync::Arc;

use flotsam_formats::WaterMaterial;
use flotsam_graph::{Behaviour, Context, Data, Descriptor, Diagnostic, ParamSpec};

use super::{CATEGORY, tidy};
use crate::Single;
use crate::ports::WATER_MATERIAL;

pub fn descriptor() -> Descriptor {
    let plain = WaterMaterial::default();
    Descriptor::new(
        "water_material",
        "Water Material",
        CATEGORY,
        Behaviour::Frame(run),
        "How a liquid or open water looks.",
    )
    .output("material", WATER_MATERIAL)
    .param(
        ParamSpec::colour(
            "colour",
            plain.colour.to_array().map(tidy),
            "What white looks like through `depth` of it.",
        )
        .animated(),
    )
    .param(
        ParamSpec::number("depth", 0.0, "m", "More is clearer. 0 suits it to the tank, or to the sea.")
            .at_least(0.0)
            .animated(),
    )
    .param(
        ParamSpec::number(
            "murk",
            tidy(plain.murk),
            "",
            "How much light it scatters, which hides what is deep in it.",
        )
        .range(0.0, 1.0)
        .animated(),
    )
    .param(
        ParamSpec::number("refractive_index", tidy(plain.refractive_index), "", "Water is 1.33.")
            .range(1.0, 3.0)
            .animated(),
    )
}

fn run(context: &Context) -> Result<Data, Diagnostic> {
    let material = WaterMaterial {
        colour: context.vec3("colour"),
        depth: Some(context.f32("depth")).filter(|&depth| depth > 0.0),
        murk: context.f32("murk"),
        refractive_index: context.f32("refractive_index"),
    };
    Ok(Arc::new(material))
}
